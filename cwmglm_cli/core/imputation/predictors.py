"""All the variables as one design matrix, from which each is predicted by the others."""

from collections.abc import Iterator, Mapping
from functools import reduce

import numpy as np

from cwmglm_cli.core.analysis.simulation import modelled_variables
from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.imputation.variables import ImputedVariable
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.rows import Rows
from cwmglm_cli.core.specification import Specification


class Predictors:
    """`analysis` is the user's regression, whose interactions and powers the fills must keep."""

    def __init__(self, model: Model, rows: Rows, is_donor: Array, analysis: Specification) -> None:
        s, self._codebook, self._rows = model.specification, model.codebook, rows
        # Successes are drawn as a share of their trials, and a response as its gap to a limit.
        trials = [*s.trials_of.items(), (s.y, s.trials)]
        self._trials = {n: rows[own] for n, own in trials if isinstance(own, str)}
        self._limits = s.ll, s.ul
        origin = next((own for own in (s.ll, s.ul) if isinstance(own, str)), None)
        self._origins = {s.y: rows[origin]} if origin else {}
        self.columns = {
            name: ImputedVariable(
                self._relative(name, cells), bool(self._codebook.variables[name].levels)
            )
            for name, cells in rows.columns.items()
            if name not in (*self._codebook.omitted, s.labels) and is_donor[~np.isnan(cells)].any()
        }
        if s.labels and rows.known is not None:
            self.columns[s.labels] = ImputedVariable(1.0 * rows.known, categorical=True)
        ends = np.cumsum([1, *(own.predictors.shape[1] for own in self.columns.values())])
        self._spans = dict(
            zip(self.columns, map(slice, ends[:-1], ends[1:], strict=True), strict=False)
        )
        self._width, self._y = int(ends[-1]), analysis.y
        terms = ([atom.variable for atom in term] for term in analysis.x if len(term) > 1)
        self._interactions = [term for term in terms if {*term, analysis.y} <= {*self.columns}]
        present = (name for name in modelled_variables(model) if name in self.columns)
        self.incomplete = [name for name in present if self.columns[name].blank.any()]

    def _relative(self, name: str, cells: Array) -> Array:
        return np.asarray((cells - self._origins.get(name, 0)) / self._trials.get(name, 1))

    def cells(self, name: str, indices: Array) -> Array:
        """The fills that these indices among a variable's values stand for."""
        column = self.columns[name]
        values = column.values[indices]
        if name in self._trials:
            return np.asarray(np.rint(values * self._trials[name][column.blank]))
        if name in self._origins:
            low, high = (
                None if end is None else self._rows.amounts(end)[column.blank]
                for end in self._limits
            )
            return np.asarray((values + self._origins[name][column.blank]).clip(low, high))
        return np.asarray(values)

    def design(self, fills: Mapping[str, Array]) -> Array:
        """(rows, width) with the observed cells, and the observed values nearest to the fills."""
        design = np.ones((len(self._rows), self._width))
        for name, column in self.columns.items():
            design[~column.blank, self._spans[name]] = column.predictors[column.observed]
        for name in self.incomplete:
            self.put(design, name, self.indices(name, fills[name]))
        return design

    def indices(self, name: str, fills: Array) -> Array:
        """The inverse of `cells`."""
        column, cells = self.columns[name], self._rows[name].copy()
        cells[column.blank] = fills
        return column.nearest(self._relative(name, cells)[column.blank])

    def put(self, design: Array, name: str, indices: Array) -> None:
        """Change a variable's fills in the design."""
        column = self.columns[name]
        design[column.blank, self._spans[name]] = column.predictors[indices]

    def others(self, design: Array, name: str) -> Array:
        """What predicts a variable."""
        span = self._spans[name]
        return np.hstack(
            [design[:, : span.start], design[:, span.stop :], *self._products(design, name)]
        )

    def _products(self, design: Array, name: str) -> Iterator[Array]:
        """The analysis's interactions, as they bear on this variable.

        If y's slope on x depends on t, so does x's on y. So the term x#t predicts x by y#t.
        """
        for term in self._interactions:
            partners = [other for other in term if other != name]
            if name in term:
                partners = [*partners, str(self._y)] if partners else []
            blocks = [design[:, self._spans[n]][:, self.columns[n].linear] for n in partners]
            if blocks:
                yield reduce(lambda a, b: (a[:, :, None] * b[:, None]).reshape(len(a), -1), blocks)
