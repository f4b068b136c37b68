"""How hard to search, and on how many of the rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.data.sample import Sample
from cwmglm_cli.core.em.e_step import EStep
from cwmglm_cli.core.em.loop import fit_memberships, run_em
from cwmglm_cli.core.em.runs import Runs
from cwmglm_cli.core.em.search import Search, Standing
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.rows import Rows
from cwmglm_cli.core.runtime import map_tasks

_LEAST_SEARCH_ROWS = 3000
_STARTS_A_TASK = 100
# A pass of all the starts together may take about this many operations.
_PASS_BUDGET = 4e7


def search_size(model: Model, sample: Sample) -> int:
    """How many rows to search: enough for every class to have many for each of its regressors."""
    widest = max(
        model.normal.size if model.normal else 0, model.regression.width if model.regression else 0
    )
    size = max(_LEAST_SEARCH_ROWS, model.k * max(300, 20 * widest))
    return sample.size if sample.size <= 1.5 * size else size


def pooled_parameters(model: Model, rows: Rows) -> Array:
    """(1, width) one class fitted to the rows, with a diagonal covariance so that it exists."""
    single = model.changed(k=1, vcov="VVI", iterate=100, hard=False)
    e_step = EStep(single, Sample.of(rows))
    runs = fit_memberships(
        e_step, single.start()[None], lambda chunk, _: np.ones((1, 1, len(chunk))), 1
    )
    runs = run_em(e_step, runs, 1e-2) if single.iterative else runs
    return single.start() if runs.failed[0] else np.asarray(runs.theta[0])


@dataclass(frozen=True)
class Explorer:
    """The rows to search, shared by all models of the same variables."""

    rows: Rows
    pooled: Array

    @staticmethod
    def of(model: Model, sample: Sample, size: int) -> "Explorer":
        """An explorer of `size` of the sample's rows."""
        rows = sample.miniature(size, model.specification.seed)
        return Explorer(rows, pooled_parameters(model, rows))

    def search(self, model: Model, standings: dict[int, Standing], *stream: int) -> Search:
        """A search whose random numbers depend only on the seed, k and `stream`."""
        rng = np.random.default_rng([model.specification.seed, model.k, *stream])
        return Search(model, self.rows, self.pooled, standings, rng)

    def effort(self, model: Model, wanted: int, least: int, sharers: int = 1) -> int:
        """`wanted` runs, or fewer if they are costly or several covariance models need them."""
        solving = model.regression.width**3 / 30 if model.regression else 0
        by_row = model.row_cost / 2 + (10 if model.blanks else 3) * model.class_cost + 5
        affordable = _PASS_BUDGET / (model.k * (len(self.rows) * by_row + solving))
        return max(least, round(min(wanted, affordable) / sharers))

    def explore(self, model: Model, vcovs: Sequence[int]) -> dict[int, Standing]:
        """Race the starts that the specification asks for, under each covariance model."""
        s = model.specification
        count = s.ndraw or 10
        if s.initialize == "auto" and s.ndraw is None:
            count = self.effort(model, 20 * model.k, 8 if len(vcovs) == 1 else 4, len(vcovs))
        if not has_choices(model, self.rows):
            count = 1

        def race(first: int) -> dict[int, Standing]:
            search = self.search(model, {vcov: Standing() for vcov in vcovs}, 0, first)
            starts = search.starts(s.initialize, min(_STARTS_A_TASK, count - first))
            search.race(starts, heats=s.initialize == "auto" and count > 2)
            return search.standings

        standings, *others = map_tasks(race, range(0, count, _STARTS_A_TASK))
        for other in others:
            for vcov, standing in standings.items():
                standing.absorb(other[vcov])
        return standings

    def improve(self, model: Model, standings: dict[int, Standing]) -> None:
        """Merge and split from the best solutions, under `auto`."""
        if model.specification.initialize == "auto" and has_choices(model, self.rows):
            count = self.effort(model, 12 * model.k, model.k)
            patience = (
                min(4, model.k - 1 + (model.k > 3))
                if count > 3 * model.k
                else _least_patience(model)
            )
            self.search(model, standings, 1).improve(count, patience, rounds=4 * model.k)

    def carry_over(self, model: Model, standings: dict[int, Standing], moves: bool) -> None:
        """Re-rank on these rows what was found on fewer, and look for rarer classes."""
        candidates = [run for standing in standings.values() for run in standing.distinct(3)]
        if not candidates:
            return
        theta = model.loosen(Runs.join(candidates).theta, self.pooled)
        search = self.search(model, {vcov: Standing() for vcov in standings}, 2)
        search.race(Runs.at(theta), heats=False)
        if moves and model.specification.initialize == "auto" and has_choices(model, self.rows):
            search.improve(
                self.effort(model, 4 * model.k, model.k), _least_patience(model), model.k
            )
        for vcov, standing in standings.items():
            standing.succeed(search.standings[vcov])


def _least_patience(model: Model) -> int:
    """Among many classes, one round of moves tries too few of the pairs."""
    return 1 + model.k // 8


def has_choices(model: Model, rows: Rows) -> bool:
    """Whether there is more than one way to assign the rows."""
    return model.k > 1 and (rows.known is None or bool((rows.known < 0).any()))
