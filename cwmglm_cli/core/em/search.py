"""One search for the maximum with the most evidence, on rows held in memory: starts, then moves."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.data.distinct import some_rows
from cwmglm_cli.core.data.sample import Sample
from cwmglm_cli.core.em.degeneracy import Degeneracy
from cwmglm_cli.core.em.e_step import EStep, Memberships, pass_operations
from cwmglm_cli.core.em.evidence import Evidence
from cwmglm_cli.core.em.levels import retry_level_effects
from cwmglm_cli.core.em.loop import fit_memberships, run_em
from cwmglm_cli.core.em.maxima import SAME_MAXIMUM, Maxima
from cwmglm_cli.core.em.moves import Mover
from cwmglm_cli.core.em.partitions import Partitioner
from cwmglm_cli.core.em.race import Found, Race
from cwmglm_cli.core.em.runs import Runs
from cwmglm_cli.core.em.starts import (
    Partitions,
    given_memberships,
    named_by_labels,
    random_shares,
)
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.rows import Rows

# A pass of all the starts together may take about this many operations.
_PASS_BUDGET = 4e7
_LEAST_SEARCH_ROWS = 3000
_START_PASSES = 2
_EASY_SHARE = 0.25
_RUNNERS_UP = 2
LEADER_TOLERANCE = 1e-3
"""The evidence moves with the parameters, so a leader must be nearer its maximum than the rest."""


@dataclass(frozen=True)
class SearchRows:
    """The rows to search, with all that models of the same variables can share."""

    rows: Rows
    pooled: Array
    """(1, width) the fit of one class."""
    evidence: Evidence
    degeneracy: Degeneracy

    @staticmethod
    def of(model: Model, rows: Rows) -> SearchRows:
        """For any k and covariance model."""
        pooled = _pooled_parameters(model, rows)
        return SearchRows(
            rows, pooled, Evidence.about(model, rows, pooled), Degeneracy(model, rows)
        )

    def narrowed(self, model: Model, number: int = 0) -> SearchRows:
        """As few of the rows as will do for a search; each `number` gets others."""
        if len(self.rows) <= 1.5 * (size := search_size(model)):
            return self
        rows = some_rows(self.rows, size, model.specification.seed * 64 + number)
        return replace(self, rows=rows, degeneracy=Degeneracy(model, rows))

    def restarts(self, model: Model, runs: Runs) -> Runs:
        """New runs from maxima of fewer rows, drawn back from any boundary."""
        return Runs.at(model.shrunk_to_pooled(runs.theta, self.pooled), runs.hits)

    def e_step(self, model: Model) -> EStep:
        """On these rows."""
        return EStep(model, Sample.of(self.rows))

    def race(self, model: Model, found: Found, sample: Sample | None = None) -> Race:
        """A race on these rows, or on the `sample` that they were drawn from."""
        e_step = EStep(model, sample) if sample else self.e_step(model)
        return Race(e_step, self.evidence, self.degeneracy, found)

    def affordable(self, model: Model, wanted: int, least: int, vcov_count: int = 1) -> int:
        """`wanted` runs, or fewer if they are costly or several covariance models need them."""
        affordable = _PASS_BUDGET / pass_operations(model, len(self.rows))
        return max(least, round(min(wanted, affordable) / vcov_count))

    def has_choices(self, model: Model) -> bool:
        """Whether there is more than one way to assign the rows."""
        return model.k > 1 and (self.rows.known is None or bool((self.rows.known < 0).any()))


def search_size(model: Model) -> int:
    """How many rows to search: enough for every class to have many for each of its regressors."""
    widest = max(
        model.normal.size if model.normal else 0, model.regression.width if model.regression else 0
    )
    rows = max(_LEAST_SEARCH_ROWS, model.k * max(300, 20 * widest))
    # Subjects tell more than rows, but a rare class still needs some of its own.
    return max(round(rows / model.codebook.visits**0.5), model.k * 100)


def _pooled_parameters(model: Model, rows: Rows) -> Array:
    """With a diagonal covariance, so that they exist."""
    highest = tuple(sorted(model.specification.order)[-1:])
    single = model.changed(k=1, vcov="VVI", iterate=100, hard=False, omit=(), order=highest)
    e_step, theta = EStep(single, Sample.of(rows)), single.start()[None]
    runs = fit_memberships(e_step, theta, lambda chunk, _: np.ones((1, 1, len(chunk))), 1)
    runs = run_em(e_step, runs, 1e-2) if single.iterative else runs
    return single.start() if runs.failed[0] else np.asarray(runs.theta[0])


def nothing_found(model: Model, vcovs: Sequence[int]) -> Found:
    """Before a search under these covariance models."""
    return {vcov: Maxima.none(model) for vcov in vcovs}


class Stream(IntEnum):
    """The uses of a search, each with random numbers of its own."""

    STARTS, MOVES, MORE_ROWS, NEIGHBOURS, RETRY = range(5)


class Search:
    """Its random numbers depend only on the seed, k and `stream`. It adds to `found`."""

    def __init__(self, searched: SearchRows, model: Model, found: Found, *stream: int) -> None:
        self.searched, self.model, self.found = searched, model, found
        self.race = searched.race(model, found)
        rng = np.random.default_rng([model.specification.seed, model.k, *stream])
        self.partitioner = Partitioner(model, searched.rows, searched.pooled, rng)

    def from_memberships(self, memberships: Memberships, vcovs: Array) -> Runs:
        """A run from each set of memberships."""
        theta = self.model.from_pooled(self.searched.pooled, vcovs)
        return fit_memberships(self.race.e_step, theta, memberships, _START_PASSES)

    def from_partitions(self, labels: Array, vcovs: Array) -> Runs:
        """A run from each partition."""
        if (known := self.searched.rows.known) is not None:
            labels = np.array([named_by_labels(one, known, self.model.k) for one in labels])
        return self.from_memberships(Partitions(labels, self.model.k), vcovs)

    def starts(self, kind: str, count: int) -> Runs:
        """`count` starts of this kind under each covariance model."""
        k, size, models = self.model.k, len(self.searched.rows), np.array(list(self.found))
        vcovs, draw = models.repeat(count), self.partitioner
        if kind == "randompr":
            shares = random_shares(k, size, int(draw.rng.integers(2**32)))
            return self.from_memberships(shares, vcovs)
        partition = {"auto": draw.varied, "kmeans": draw.kmeans, "randomid": draw.random}[kind]
        batch = max(1, 2**22 // (k * size))
        wanted = [min(batch, count - done) for _ in models for done in range(0, count, batch)]
        runs = self.from_partitions(np.vstack([partition(k, some) for some in wanted]), vcovs)
        if self.searched.rows.known is not None:
            runs = Runs.join([runs, self.from_memberships(given_memberships(self.model), models)])
        return runs

    def moves(self, model: Model, parents: Sequence[tuple[int, Array]], count: int) -> Runs:
        """`count` runs near each (covariance model, parameters), which may have k ± 1 classes."""
        fits = model.posteriors(np.array([theta for _, theta in parents]), self.searched.rows)
        movers = (Mover(self.partitioner, *fit) for fit in zip(*fits, strict=True))
        labels = [mover.partitions(self.model.k, count) for mover in movers]
        for vcov, _ in parents:
            self.found[vcov].moves += count
        runs = self.from_partitions(np.vstack(labels), np.repeat([v for v, _ in parents], count))
        runs.hits[:] = 0
        return runs

    def improve(self, count: int, patience: int, rounds: int) -> None:
        """Rounds of about `count` moves, until `patience` in a row find no better maximum.

        The best maximum and two others share each round: a runner-up may lie in another basin.
        """
        [(vcov, maxima)], tried, idle = self.found.items(), Maxima.none(self.model), 0
        self.race.converge(the_best, LEADER_TOLERANCE)
        for _ in range(rounds):
            if not maxima or idle >= patience:
                return
            before, others = maxima.evidence, 1 + np.flatnonzero(~tried.includes(maxima.runs[1:]))
            parents = maxima.runs[np.r_[0, others[: min(_RUNNERS_UP, count // 4)]]]
            tried.add(parents)
            each = -(-count // len(parents))
            self.race.run(self.moves(self.model, [(vcov, one) for one in parents.theta], each))
            self._retry_level_effects(maxima)
            self.race.converge(the_best, LEADER_TOLERANCE)
            if maxima.evidence > before + SAME_MAXIMUM:
                idle = 0
            else:
                idle = patience if _is_easy(maxima) else idle + 1

    def _retry_level_effects(self, maxima: Maxima) -> None:
        """Retry the effects of a factor's levels, which no split or merge of classes reaches."""
        mended = retry_level_effects(self.race.e_step, self.searched.rows, maxima.runs.theta[0])
        if mended is not None:
            maxima.moves += 1
            self.race.run(Runs.at(mended[None], hits=0), stages=False)


def the_best(maxima: Maxima) -> Array:
    """A mask of the one maximum with the most evidence."""
    return maxima.leading(0.0, 1)


def _is_easy(maxima: Maxima) -> bool:
    """Where many of the starts end at the best maximum, there are few others."""
    return bool(maxima.runs.hits[:1].sum() > _EASY_SHARE * (maxima.starts - maxima.moves))
