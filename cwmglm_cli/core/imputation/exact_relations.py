"""Blanks that the rest of the row decides: those of a constant, a copy, or a total or its terms."""

import numpy as np

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.rows import Rows

Fills = dict[str, Array]
"""For each variable, a value for each of its blanks in row order; NaN where there is none."""

_EXACT = 1e-4
_MOST_ROWS = 2000


class ExactRelations:
    """The exact linear relations among the covariates, as their complete rows show them."""

    def __init__(self, model: Model, rows: Rows) -> None:
        s, self._codebook, self._rows = model.specification, model.codebook, rows
        # The model leaves out a constant, and a combination of others of its kind.
        self._constants = [name for name in self._codebook.omitted if self._is_constant(name)]
        self._relations: list[tuple[str, list[str], Array]] = []
        for group in (s.xnormal, s.xpoisson, s.xbinomial):
            kept = [name for name in group if name not in self._codebook.omitted]
            omitted = [name for name in group if name not in (*kept, *self._constants)]
            for name in (*self._dependent(kept), *omitted):
                self._relate(name, [other for other in kept if other != name])

    def _is_constant(self, name: str) -> bool:
        """The codebook gives a constant its own size as a scale, or 1 if it is 0."""
        variable = self._codebook.variables[name]
        steady = np.isclose(variable.mean, variable.centre, rtol=1e-9, atol=0)
        return len(variable.levels) == 1 or bool(
            steady and variable.scale == (abs(variable.centre) or 1)
        )

    def _standardised(self, rows: Rows, names: list[str]) -> Array:
        """(rows, 1 + names), with an intercept."""
        variables = [self._codebook.variables[name] for name in names]
        columns = [(rows[v.name] - v.centre) / v.scale for v in variables]
        return np.column_stack([np.ones(len(rows)), *columns])

    def _complete(self, names: list[str]) -> Array:
        values = self._standardised(self._rows, names)
        values = values[~np.isnan(values.sum(axis=1))]
        return np.asarray(values[:: 1 + len(values) // _MOST_ROWS])

    def _dependent(self, names: list[str]) -> list[str]:
        """Those that load on an eigenvector of X'X/n whose eigenvalue is as good as 0."""
        values = self._complete(names)
        if len(values) <= values.shape[1]:
            return []
        eigenvalues, eigenvectors = np.linalg.eigh(values.T @ values / len(values))
        shares = (eigenvectors[1:, eigenvalues < _EXACT**2] ** 2).sum(axis=1)
        return [name for name, share in zip(names, shares, strict=True) if share > _EXACT]

    def _relate(self, name: str, others: list[str]) -> None:
        """Record the regression of an incomplete variable on the others, if it has no residual."""
        values = self._complete([*others, name])
        design, target = values[:, :-1], values[:, -1]
        if len(values) > design.shape[1] and np.isnan(self._rows[name]).any():
            weights = np.linalg.lstsq(design, target)[0]
            if np.abs(design @ weights - target).max() <= _EXACT * target.std():
                self._relations.append((name, others, weights))

    def imposed_on(self, fills: Fills) -> Fills:
        """The fills, changed so that the relations hold, and with those of omitted variables."""
        rows, fills = self._rows, dict(fills)
        for name in self._constants:
            fills[name] = np.full(np.isnan(rows[name]).sum(), self._codebook.variables[name].centre)
        for name, others, weights in self._relations:
            completed = {other: rows[other].copy() for other in others}
            for other, cells in completed.items():
                cells[np.isnan(cells)] = fills[other]
            blank, variable = np.isnan(rows[name]), self._codebook.variables[name]
            exact = self._standardised(rows.with_columns(completed).take(blank), others) @ weights
            exact = variable.centre + variable.scale * exact
            # What observed cells decide is so, even if no other row goes as far.
            decided = np.isfinite(
                self._standardised(rows.take(blank), others)[:, np.abs(weights) > _EXACT].sum(
                    axis=1
                )
            )
            exact = np.rint(exact) if variable.whole else exact
            fills[name] = np.where(decided, exact, variable.possible(exact))
        return fills
