"""Multiple imputation by chained equations, within the classes of a mixture.

A variable x is drawn given all the others, in two steps:

    P(x | others) = sum_c P(c | others) P(x | c, others)

The class c of a row that has x is drawn from the mixture's posterior. Both factors are then
regressions on all the others, fitted to those rows. The first also has the mixture's posteriors
without x as predictors. This holds whatever the mixture is, so relations that it lacks survive,
and those that it has, such as a slope that differs by class, are added to them.

Each regression's draws are by predictive mean matching. Each imputation weights the rows by a
Bayesian bootstrap, which carries the regressions' and the donors' uncertainty.
"""

from dataclasses import dataclass

import numpy as np

from cwmglm_cli.core.analysis.simulation import draw_blanks, modelled_variables
from cwmglm_cli.core.arrays import Array, choose_rows
from cwmglm_cli.core.imputation.exact_relations import ExactRelations, Fills
from cwmglm_cli.core.imputation.mean_matching import Donors, drawn_levels
from cwmglm_cli.core.imputation.predictors import Predictors
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.rows import Rows
from cwmglm_cli.core.runtime import checkpoint, map_tasks
from cwmglm_cli.core.specification import Specification

_SWEEPS = 5
_DONORS_A_PREDICTOR, _FEWEST_IN_A_CLASS = 4, 25


@dataclass(frozen=True)
class SampleDesign:
    """How the rows were sampled."""

    weights: Array
    """0 for a row that may be filled, but is no donor."""
    clusters: Array
    """Each row's, from 0. Without clusters, each row is one."""

    def bootstrap_weights(self, rng: np.random.Generator) -> Array:
        """The Bayesian bootstrap: each cluster's weights times one standard exponential draw."""
        return np.asarray(
            self.weights * rng.exponential(size=self.clusters.max() + 1)[self.clusters]
        )


def drawn_fills(
    model: Model,
    theta: Array,
    rows: Rows,
    sample_design: SampleDesign,
    analysis: Specification,
    m: int,
) -> list[Fills]:
    """`m` proper imputations, each the end of its own chain, from the seed of the `analysis`."""
    predictors = Predictors(model, rows, sample_design.weights > 0, analysis)
    streams = np.random.SeedSequence(analysis.seed).spawn(m)
    chain = _ChainedEquations(model, theta, rows, sample_design, predictors).chain
    return map_tasks(chain, streams, "Drawing imputations")


class _ChainedEquations:
    def __init__(
        self,
        model: Model,
        theta: Array,
        rows: Rows,
        sample_design: SampleDesign,
        predictors: Predictors,
    ) -> None:
        self._model, self._theta, self._rows = model, theta, rows
        self._sample_design = sample_design
        self._posterior, self._modelled = model.posterior(theta), modelled_variables(model)
        self._predictors, self._relations = predictors, ExactRelations(model, rows)
        self._observed_shares = self._shares(rows) * (sample_design.weights > 0)

    def _shares(self, rows: Rows) -> Array:
        """(k, rows) posteriors. A row that no class can give has them all alike."""
        chunks = [self._posterior(chunk)[0] for chunk in rows.chunks(self._model.chunk_rows)]
        return np.asarray(np.fmax(np.concatenate(chunks, axis=-1), 1e-300))

    def chain(self, stream: np.random.SeedSequence) -> Fills:
        """One imputation: the mixture's own draws, then sweeps over the incomplete variables."""
        rng, rows, predictors = np.random.default_rng(stream), self._rows, self._predictors
        weights, names = self._sample_design.bootstrap_weights(rng), predictors.incomplete
        blanks = {name: np.isnan(rows[name]) for name in self._modelled}
        cells = {name: rows[name].copy() for name in self._modelled}
        if names:
            some = np.any([*blanks.values()], axis=0)
            start = draw_blanks(self._model, self._theta, rows.take(some), rng)[0]
            fills = {name: start[name][blanks[name][some]] for name in names}
            design = predictors.design(fills)
            for name in names:
                cells[name][blanks[name]] = predictors.cells(
                    name, predictors.indices(name, fills[name])
                )
        for name in names * (_SWEEPS if len(names) > 1 else 1):
            checkpoint()
            others = predictors.others(design, name)
            indices = self._draw(name, others, rows.with_columns(cells), weights, rng)
            predictors.put(design, name, indices)
            cells[name][blanks[name]] = predictors.cells(name, indices)
        return self._relations.imposed_on({name: cells[name][blanks[name]] for name in cells})

    def _draw(
        self, name: str, others: Array, rows: Rows, weights: Array, rng: np.random.Generator
    ) -> Array:
        """Draw a class for each missing cell, and then the index of a value from its donors."""
        column = self._predictors.columns[name]
        # The rows of a class with too few donors for a regression go to the other classes.
        fewest = max(_FEWEST_IN_A_CLASS, _DONORS_A_PREDICTOR * others.shape[1])
        classes = np.flatnonzero(self._observed_shares @ ~column.blank >= fewest)
        is_donor = ~column.blank & (weights > 0)
        own = column.observed[is_donor[~column.blank]]
        donors, blanks = Donors(others[is_donor], weights[is_donor]), others[column.blank]
        if len(classes) < 2:
            return column.draw(donors, own, blanks, rng)
        donor_classes = self._shares(rows.take(is_donor))[classes]
        donor_classes = choose_rows(donor_classes / donor_classes.sum(axis=0), rng)
        shares_without = self._shares(rows.blanked([name]))[classes]
        shares_without = (shares_without[1:] / shares_without.sum(axis=0)).T
        class_model = donors._replace(design=np.hstack([donors.design, shares_without[is_donor]]))
        drawn = drawn_levels(
            class_model, donor_classes, np.hstack([blanks, shares_without[column.blank]]), rng
        )
        indices = np.empty(len(blanks), np.intp)
        for j in np.unique(drawn):
            members, wanted = donor_classes == j, drawn == j
            indices[wanted] = column.draw(donors.take(members), own[members], blanks[wanted], rng)
        return indices
