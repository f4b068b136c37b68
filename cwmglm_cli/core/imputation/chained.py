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
from cwmglm_cli.core.imputation.exact import Fills, Identities
from cwmglm_cli.core.imputation.matching import Donors, drawn_levels
from cwmglm_cli.core.imputation.predictors import Predictors
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.rows import Rows
from cwmglm_cli.core.runtime import checkpoint, map_tasks
from cwmglm_cli.core.specification import Specification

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
    model: Model, theta: Array, rows: Rows, sampling: Sampling, analysis: Specification, m: int
) -> list[Fills]:
    """`m` proper imputations, each the end of its own chain, from the seed of the `analysis`."""
    predictors = Predictors(model, rows, sampling.weights > 0, analysis)
    streams = np.random.SeedSequence(analysis.seed).spawn(m)
    chain = _Equations(model, theta, rows, sampling, predictors).chain
    return map_tasks(chain, streams, "Drawing imputations")


class _Equations:
    def __init__(
        self, model: Model, theta: Array, rows: Rows, sampling: Sampling, predictors: Predictors
    ) -> None:
        self._model, self._theta, self._rows, self._sampling = model, theta, rows, sampling
        self._posterior, self._modelled = model.posterior(theta), modelled_variables(model)
        self._predictors, self._identities = predictors, Identities(model, rows)
        self._observed_shares = self._shares(rows) * (sampling.weights > 0)

    def _shares(self, rows: Rows) -> Array:
        """(k, rows) posteriors. A row that no class can give has them all alike."""
        chunks = [self._posterior(chunk)[0] for chunk in rows.chunks(self._model.chunk_rows)]
        return np.asarray(np.fmax(np.concatenate(chunks, axis=-1), 1e-300))

    def chain(self, stream: np.random.SeedSequence) -> Fills:
        """It starts from the mixture's own draws."""
        rng, rows, predictors = np.random.default_rng(stream), self._rows, self._predictors
        weights, names = self._sampling.bootstrapped(rng), predictors.incomplete
        blanks = {name: np.isnan(rows[name]) for name in self._modelled}
        cells = {name: rows[name].copy() for name in self._modelled}
        if names:
            some = np.any([*blanks.values()], axis=0)
            start = draw_blanks(self._model, self._theta, rows.take(some), rng)[0]
            fills = {name: start[name][blanks[name][some]] for name in names}
            design = predictors.design(fills)
            for name in names:
                cells[name][blanks[name]] = predictors.cells(
                    name, predictors.places(name, fills[name])
                )
        for name in names * (_SWEEPS if len(names) > 1 else 1):
            checkpoint()
            others = predictors.others(design, name)
            places = self._draw(name, others, rows.with_columns(cells), weights, rng)
            predictors.put(design, name, places)
            cells[name][blanks[name]] = predictors.cells(name, places)
        return self._identities.obeyed({name: cells[name][blanks[name]] for name in cells})

    def _draw(
        self, name: str, others: Array, rows: Rows, weights: Array, rng: np.random.Generator
    ) -> Array:
        """New places for one variable's blanks."""
        column = self._predictors.columns[name]
        # The rows of a class with too few donors for a regression go to the other classes.
        fewest = max(_FEWEST_IN_A_CLASS, _DONORS_A_PREDICTOR * others.shape[1])
        classes = np.flatnonzero(self._observed_shares @ ~column.blank >= fewest)
        lends = ~column.blank & (weights > 0)
        own = column.observed[lends[~column.blank]]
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
