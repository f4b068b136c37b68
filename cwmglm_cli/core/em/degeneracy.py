"""Runs that are no maxima to rank: a class is empty, has collapsed, or sits on a tied value.

Evidence cannot rule out ties. They are real point masses, so a density that shrinks onto one earns
any prior's price, and says nothing of the classes.
"""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.em.runs import Runs
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.rows import Rows

# A class sits on a tie if, without the tied rows, its variance would be this many times as large.
_SHRINKAGE = 10
_TIED_SHARE = 1 - 1 / _SHRINKAGE
_EMPTY = "a class lost all its rows"
_POSTERIOR_DOUBLES = 2_000_000


class _Values(NamedTuple):
    """One continuous variable."""

    distinct: Array
    which: Array
    """Each row's place among the distinct values; a blank comes after them."""

    def tally(self, weights: Array) -> Array:
        """Each distinct value's share of the observed rows' weight."""
        sums = np.bincount(self.which, weights, len(self.distinct) + 1)[:-1]
        return np.asarray(sums / sums.sum())

    def variance(self, shares: Array) -> float:
        return float(shares @ (self.distinct - shares @ self.distinct) ** 2)


class Degeneracy:
    """Judges runs on `rows`, which may be a subsample of those that they were fitted to."""

    def __init__(self, model: Model, rows: Rows) -> None:
        self._parts = [part for part in model.parts if part.continuous]
        self._names = [name for part in self._parts for name in part.modelled]
        self._rows, self._by_row = rows, [*map(model.is_by_row, self._names)]
        self._unit = model.specification.unit

    def _spread(self, variable: int, weights: Array) -> Array:
        """A weight for each of a variable's values."""
        return self._rows.spread(weights) if self._by_row[variable] else weights

    @cached_property
    def _variables(self) -> list[_Values]:
        columns = (
            x
            for part in self._parts
            for x in part.measurements(self._rows.each if part.by_row else self._rows)
        )
        distinct = ((np.unique(x[~np.isnan(x)]), x) for x in columns)
        return [_Values(values, values.searchsorted(x)) for values, x in distinct]

    @cached_property
    def _overall(self) -> Array:
        """(2, variables) the share of each one's commonest value, and its variance."""
        weights = self._rows.row_weights
        tallies = ((x, x.tally(self._spread(v, weights))) for v, x in enumerate(self._variables))
        return np.array([(shares.max(initial=0), x.variance(shares)) for x, shares in tallies]).T

    def reasons(self, model: Model, runs: Runs) -> Array:
        """For each run, why it is degenerate, or nothing. Failed runs are not looked into."""
        reasons = np.where(runs.sizes.min(axis=1) < 0.5, _EMPTY, "").astype(object)
        if model.k == 1 or not self._names:
            return reasons
        commonest, overall = self._overall
        parts = [part.variances(own) for part, own in model.split(runs.theta) if part.continuous]
        fitted = np.concatenate(parts, axis=-1)
        # A class's share of the subjects says nothing of its share of the rows.
        shares = runs.shares[..., None] * (self._rows.visits is None)
        suspect = (_TIED_SHARE * shares < commonest) & (_SHRINKAGE * fitted < overall)
        suspects = np.flatnonzero(suspect.any(axis=(1, 2)) & (reasons == "") & ~runs.failed)
        # A fitted variance like the other classes' is shared, and need not have followed its rows
        # down: then it counts only if the rows' own variance is not far below it.
        shared = fitted * (
            _SHRINKAGE * fitted > np.einsum("rk,rkv->rv", runs.shares, fitted)[:, None]
        )
        batch = max(1, _POSTERIOR_DOUBLES // (model.k * model.class_cost * len(self._rows)))
        for first in range(0, len(suspects), batch):
            some = suspects[first : first + batch]
            weights = model.posteriors(runs.theta[some], self._rows)[0] * self._rows.row_weights
            for place, j, variable in np.argwhere(suspect[some]).tolist():
                run = some[place]
                least = shared[run, j, variable] / _SHRINKAGE
                reasons[run] = reasons[run] or self._tie(variable, weights[place, j], least)
        return reasons

    def _tie(self, variable: int, weights: Array, least: float) -> str:
        """Whether nearly all of a class is on one value, with a small variance above `least`."""
        x = self._variables[variable]
        shares = x.tally(self._spread(variable, weights))
        if not shares.max() > _TIED_SHARE:
            return ""
        if not least <= x.variance(shares) < self._overall[1, variable] / _SHRINKAGE:
            return ""
        value = x.distinct[shares.argmax()]
        return f"a class shrank onto the tied value {value:.6g} of {self._names[variable]}"

    def failure(self, model: Model, run: Runs) -> str:
        """What became of one run that failed, from its last valid parameters."""
        if model.k == 1:
            return "the rows are fitted exactly: too few, or one variable is a function of others"
        smallest, size = int(run.sizes[0].argmin()), float(run.sizes[0].min())
        if size < 0.5:
            return _EMPTY
        if size < 2.5:
            row = self._rows.positions[
                model.posteriors(run.theta[0], self._rows)[0][smallest].argmax()
            ]
            return f"a class shrank onto {_counted(size, self._unit)} (row {row + 1})"
        fell = f"a class's variance fell to 0 (the smallest class had {_counted(size, self._unit)})"
        return self.reasons(model, replace(run, failed=~run.failed))[0] or fell


def _counted(size: float, unit: str) -> str:
    return f"1 {unit}" if round(size) == 1 else f"{size:,.0f} {unit}s"
