"""Runs that are no maxima to rank: a class is empty, has collapsed, or sits on a tied value.

Evidence cannot rule out ties. They are real point masses, so a density that shrinks onto one earns
any prior's price, and says nothing of the classes.
"""

from collections.abc import Iterator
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
_FEW_ROWS = 2.5
_EMPTY = "a class lost all its rows"
_POSTERIOR_DOUBLES = 2_000_000


class _Values(NamedTuple):
    """One continuous variable."""

    distinct: Array
    order: Array
    """The observed rows by increasing value."""
    firsts: Array
    """Where each distinct value begins among them."""

    @staticmethod
    def of(values: Array) -> _Values:
        order = values.argsort()[: np.count_nonzero(~np.isnan(values))]
        distinct, firsts = np.unique(values[order], return_index=True)
        return _Values(distinct, order, firsts)

    def tally(self, weights: Array) -> Array:
        """Each distinct value's share of the observed rows' (..., rows) weights."""
        sums = np.add.reduceat(weights.take(self.order, axis=-1), self.firsts, axis=-1)
        return np.asarray(sums / sums.sum(axis=-1, keepdims=True))

    def variance(self, shares: Array) -> Array:
        deviations = self.distinct - (shares @ self.distinct)[..., None]
        return np.asarray(np.vecdot(shares, deviations * deviations))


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
        return [*map(_Values.of, columns)]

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
        batch = max(1, _POSTERIOR_DOUBLES // (model.k * model.class_cost * len(self._rows.each)))
        for first in range(0, len(suspects), batch):
            some = suspects[first : first + batch]
            weights = model.posteriors(runs.theta[some], self._rows)[0] * self._rows.row_weights
            for variable in np.flatnonzero(suspect[some].any(axis=(0, 1))).tolist():
                places, classes = np.nonzero(suspect[some, :, variable])
                least = shared[some[places], classes, variable] / _SHRINKAGE
                for index, reason in self._ties(variable, weights[places, classes], least):
                    run, j = some[places[index]], classes[index]
                    if runs.sizes[run, j] < _FEW_ROWS:
                        reason = self._onto_rows(weights[places[index], j], runs.sizes[run, j])
                    reasons[run] = reasons[run] or reason
        return reasons

    def _ties(self, variable: int, weights: Array, least: Array) -> Iterator[tuple[int, str]]:
        """The classes that are nearly all on one value, with a small variance above `least`."""
        x, name = self._variables[variable], self._names[variable]
        shares = x.tally(self._spread(variable, weights))
        for index in np.flatnonzero(shares.max(axis=1, initial=0) > _TIED_SHARE).tolist():
            if least[index] <= x.variance(shares[index]) < self._overall[1, variable] / _SHRINKAGE:
                value = x.distinct[shares[index].argmax()]
                yield index, f"a class shrank onto the tied value {value:.6g} of {name}"

    def failure(self, model: Model, run: Runs) -> str:
        """What became of one run that failed, from its last valid parameters."""
        if model.k == 1:
            return "the rows are fitted exactly: too few, or one variable is a function of others"
        smallest, size = int(run.sizes[0].argmin()), float(run.sizes[0].min())
        if size < 0.5:
            return _EMPTY
        if size < _FEW_ROWS:
            posteriors = model.posteriors(run.theta[0], self._rows)[0]
            return self._onto_rows(posteriors[smallest] * self._rows.row_weights, size)
        fell = f"a class's variance fell to 0 (the smallest class had {_counted(size, self._unit)})"
        return self.reasons(model, replace(run, failed=~run.failed))[0] or fell

    def _onto_rows(self, weights: Array, size: float) -> str:
        row = self._rows.positions[weights.argmax()]
        return f"a class shrank onto {_counted(size, self._unit)} (row {row + 1})"


def _counted(size: float, unit: str) -> str:
    return f"1 {unit}" if round(size) == 1 else f"{size:,.0f} {unit}s"
