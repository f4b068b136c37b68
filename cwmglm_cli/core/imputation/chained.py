"""Multiple imputation by chained equations, within the classes of a mixture.

A variable x is drawn given all the others, in two steps:

    P(x | others) = sum_c P(c | others) P(x | c, others)

The class c of a row that has x is drawn from the mixture's posterior. Both factors are then
regressions on all the others, fitted to those rows. The first also has the mixture's posteriors
without x as predictors. This holds whatever the mixture is, so relations that it lacks survive,
and those that it has, such as a slope that differs by class, are added to them.

Each imputation weights the rows by a Bayesian bootstrap, which carries the regressions' and the
donors' uncertainty.
"""

from dataclasses import dataclass

import numpy as np

from cwmglm_cli.core.analysis.simulation import draw_blanks, modelled_variables
from cwmglm_cli.core.arrays import Array, choose_rows
from cwmglm_cli.core.imputation.columns import Column
from cwmglm_cli.core.imputation.exact import Fills, Identities
from cwmglm_cli.core.imputation.matching import Donors, drawn_levels
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.rows import Rows
from cwmglm_cli.core.runtime import checkpoint, map_tasks

_SWEEPS = 5
_DONORS_A_PREDICTOR, _FEWEST_IN_A_CLASS = 4, 25


@dataclass(frozen=True)
class Sampling:
    """How the rows were sampled."""

    weights: Array
    """0 for a row that may be filled, but lends nothing."""
    clusters: Array

    def bootstrapped(self, rng: np.random.Generator) -> Array:
        return np.asarray(
            self.weights * rng.exponential(size=self.clusters.max() + 1)[self.clusters]
        )


def drawn_fills(
    model: Model, theta: Array, rows: Rows, sampling: Sampling, m: int, seed: int
) -> list[Fills]:
    """`m` proper imputations, each the end of its own chain."""
    equations, streams = _Equations(model, theta, rows, sampling), np.random.SeedSequence(seed)
    return map_tasks(equations.chain, streams.spawn(m), "Drawing imputations")


class _Equations:
    def __init__(self, model: Model, theta: Array, rows: Rows, sampling: Sampling) -> None:
        s, variables = model.specification, model.codebook.variables
        self._model, self._theta, self._rows, self._sampling = model, theta, rows, sampling
        self._posterior, self._modelled = model.posterior(theta), modelled_variables(model)
        # Successes are drawn as a share of their trials.
        trials = dict(zip((*s.xbinomial, s.y), (*s.xbinomial_trials, s.trials), strict=True))
        self._trials = {n: rows[own] for n, own in trials.items() if isinstance(own, str)}
        self._columns = {
            name: Column(cells / self._trials.get(name, 1), bool(variables[name].levels))
            for name, cells in rows.columns.items()
            if name not in (*model.codebook.omitted, s.labels)
            and (sampling.weights[~np.isnan(cells)] > 0).any()
        }
        ends = np.cumsum([1, *(own.predictors.shape[1] for own in self._columns.values())])
        self._spans = dict(zip(self._columns, map(slice, ends, ends[1:]), strict=False))
        self._width = int(ends[-1])
        self._incomplete = [
            n for n in self._modelled if n in self._columns and self._columns[n].blank.any()
        ]
        shares, self._identities = self._shares(rows), Identities(model, rows)
        self._classes = {name: self._large_classes(name, shares) for name in self._incomplete}

    def _shares(self, rows: Rows) -> Array:
        """(k, rows) posteriors. A row that no class can give has them all alike."""
        chunks = [self._posterior(chunk)[0] for chunk in rows.chunks(self._model.chunk_rows)]
        return np.asarray(np.fmax(np.concatenate(chunks, axis=-1), 1e-300))

    def _large_classes(self, name: str, shares: Array) -> Array:
        """Those with enough donors for a regression. The others' rows go to these."""
        sizes = shares @ (~self._columns[name].blank & (self._sampling.weights > 0))
        return np.flatnonzero(sizes >= max(_FEWEST_IN_A_CLASS, _DONORS_A_PREDICTOR * self._width))

    def chain(self, stream: np.random.SeedSequence) -> Fills:
        """It starts from the mixture's own draws."""
        rng, rows = np.random.default_rng(stream), self._rows
        weights, design = self._sampling.bootstrapped(rng), np.ones((len(rows), self._width))
        blank = np.any([np.isnan(rows[name]) for name in self._modelled], axis=0)
        start = (
            draw_blanks(self._model, self._theta, rows.take(blank), rng)[0] if blank.any() else rows
        )
        cells = {name: rows[name].copy() for name in self._incomplete}

        def put(name: str, places: Array) -> None:
            column, trials = self._columns[name], self._trials.get(name)
            design[column.blank, self._spans[name]] = column.predictors[places]
            values = column.values[places]
            cells[name][column.blank] = (
                values if trials is None else np.rint(values * trials[column.blank])
            )

        for name, column in self._columns.items():
            design[~column.blank, self._spans[name]] = column.predictors[column.observed]
        for name in self._incomplete:
            column = self._columns[name]
            scale = self._trials[name][column.blank] if name in self._trials else 1
            put(name, column.nearest(start[name][column.blank[blank]] / scale))
        for name in self._incomplete * (_SWEEPS if len(self._incomplete) > 1 else 1):
            checkpoint()
            put(name, self._draw(name, design, rows.with_columns(cells), weights, rng))
        fills = {name: cells.get(name, rows[name])[np.isnan(rows[name])] for name in self._modelled}
        return self._identities.obeyed(fills)

    def _draw(
        self, name: str, design: Array, rows: Rows, weights: Array, rng: np.random.Generator
    ) -> Array:
        """New places for one variable's blanks."""
        column, classes = self._columns[name], self._classes[name]
        lends = ~column.blank & (weights > 0)
        own, others = column.observed[lends[~column.blank]], np.delete(design, self._spans[name], 1)
        donors, blanks = Donors(others[lends], weights[lends]), others[column.blank]
        if len(classes) < 2:
            return column.draw(donors, own, blanks, rng)
        known = self._shares(rows.take(lends))[classes]
        known = choose_rows(known / known.sum(axis=0), rng)
        without = self._shares(rows.blanked([name]))[classes]
        without = (without[1:] / without.sum(axis=0)).T
        gate = donors._replace(design=np.hstack([donors.design, without[lends]]))
        drawn = drawn_levels(gate, known, np.hstack([blanks, without[column.blank]]), rng)
        places = np.empty(len(blanks), np.intp)
        for j in np.unique(drawn):
            members, wanted = known == j, drawn == j
            places[wanted] = column.draw(donors.take(members), own[members], blanks[wanted], rng)
        return places
