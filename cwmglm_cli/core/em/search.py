"""The search for the best sound optimum on rows held in memory: starts raced, then moves."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.data.sample import Sample
from cwmglm_cli.core.em.e_step import EStep, Memberships
from cwmglm_cli.core.em.levels import mend_levels
from cwmglm_cli.core.em.loop import ROUGH_TOLERANCE, fit_memberships, run_em
from cwmglm_cli.core.em.runs import Runs
from cwmglm_cli.core.em.soundness import Grade, explain_failure, judge
from cwmglm_cli.core.em.starts import (
    Partitioner,
    Partitions,
    given_memberships,
    named_by_labels,
    random_shares,
)
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.rows import Rows

# Each heat's passes, and the share of its runs that go on.
_HEATS = ((6, 0.4), (9, 0.4), (18, 0.5))
_SAME_OPTIMUM = 0.1
_CLOSE = 0.5
_SAME_SHARES = 0.01
_SAME_ROUTE = 1.0
_EASY_SHARE = 0.25
_START_PASSES = 2


@dataclass
class Standing:
    """What the search has found under one covariance model."""

    finishers: list[tuple[Grade, Runs]] = field(default_factory=list)
    """Best first."""
    starts: int = 0
    moves: int = 0
    discards: Counter[str] = field(default_factory=Counter)
    highest_spurious: tuple[float, str] = (-np.inf, "")
    earlier_hits: int = 0
    """How many more runs had reached the best optimum on fewer rows."""

    @property
    def loglik(self) -> float:
        """Of the best finisher."""
        return float(self.finishers[0][1].loglik[0]) if self.finishers else -np.inf

    @property
    def sound(self) -> bool:
        """Whether a sound optimum has been found."""
        return bool(self.finishers) and self.finishers[0][0] == Grade.SOUND

    @property
    def reached_best(self) -> int:
        """How many runs ended at the best optimum."""
        gaps = [abs(run.loglik[0] - self.loglik) for _, run in self.finishers]
        return self.earlier_hits + sum(bool(gap < _SAME_OPTIMUM) for gap in gaps)

    def absorb(self, other: "Standing") -> None:
        """Add what another search of the same rows found."""
        self.starts += other.starts
        self.moves += other.moves
        self.discards += other.discards
        self.highest_spurious = max(self.highest_spurious, other.highest_spurious)
        self.finishers += other.finishers
        self.sort()

    def succeed(self, later: "Standing") -> None:
        """Take the finishers of a search on more rows, whose likelihoods are on another scale."""
        self.earlier_hits = self.reached_best - 1 if later.finishers else 0
        self.starts += later.moves
        self.moves += later.moves
        self.discards += later.discards
        self.finishers, self.highest_spurious = later.finishers, later.highest_spurious

    def sort(self) -> None:
        """Put the best finisher first."""
        self.finishers.sort(key=lambda item: (item[0], -item[1].loglik[0]))

    def finalists(self) -> list[Runs]:
        """The best, and any other optimum close enough to pass it on the way to convergence."""
        return [run for run in self.distinct(3) if run.loglik[0] > self.loglik - _CLOSE]

    def distinct(self, count: int) -> list[Runs]:
        """The best few different optima of the best grade."""
        chosen: list[Runs] = []
        for grade, run in self.finishers:
            new = not chosen or run.loglik[0] < chosen[-1].loglik[0] - _SAME_OPTIMUM
            if new and grade == self.finishers[0][0] and len(chosen) < count:
                chosen.append(run)
        return chosen


class Search:
    """Runs under several covariance models share each batch, and race within their own model."""

    def __init__(
        self,
        model: Model,
        rows: Rows,
        pooled: Array,
        standings: dict[int, Standing],
        rng: np.random.Generator,
    ) -> None:
        self.model, self.rows, self.pooled = model, rows, pooled
        self.e_step = EStep(model, Sample.of(rows))
        self.partitioner = Partitioner(model, rows, pooled, rng)
        self.standings = standings
        self.tolerance = max(ROUGH_TOLERANCE, model.specification.convcrit)

    def begin(self, memberships: Memberships, vcovs: Array) -> Runs:
        """A run from each set of memberships."""
        theta = self.model.from_pooled(self.pooled, vcovs)
        return fit_memberships(self.e_step, theta, memberships, _START_PASSES)

    def from_partitions(self, labels: Array, vcovs: Array) -> Runs:
        """A run from each partition."""
        if self.rows.known is not None:
            labels = np.array(
                [named_by_labels(one, self.rows.known, self.model.k) for one in labels]
            )
        return self.begin(Partitions(labels, self.model.k), vcovs)

    def starts(self, kind: str, count: int) -> Runs:
        """`count` starts of this kind under each covariance model."""
        k, models = self.model.k, np.array(list(self.standings))
        vcovs, draw = models.repeat(count), self.partitioner
        if kind == "randompr":
            return self.fit_memberships(
                random_shares(k, len(self.rows), int(draw.rng.integers(2**32))), vcovs
            )
        partition = {"auto": draw.varied, "kmeans": draw.kmeans, "randomid": draw.random}[kind]
        batch = max(1, 2**22 // (k * len(self.rows)))
        wanted = [min(batch, count - done) for _ in models for done in range(0, count, batch)]
        runs = self.from_partitions(np.vstack([partition(k, some) for some in wanted]), vcovs)
        if self.rows.known is not None:
            runs = Runs.join([runs, self.begin(given_memberships(self.model), models)])
        return runs

    def moves(self, model: Model, parents: list[tuple[int, Array]], count: int) -> Runs:
        """`count` runs near each (covariance model, parameters), which may have k ± 1 classes."""
        labels = [
            self.partitioner.moved(*model.posteriors(theta, self.rows), self.model.k, count)
            for _, theta in parents
        ]
        for vcov, _ in parents:
            self.standings[vcov].moves += count
        return self.from_partitions(np.vstack(labels), np.repeat([v for v, _ in parents], count))

    def improve(self, count: int, patience: int, rounds: int) -> None:
        """Merge and split from the best until `patience` rounds in a row gain nothing."""
        idle = dict.fromkeys(self.standings, 0)
        for _ in range(rounds):
            active = {v: s for v, s in self.standings.items() if s.finishers and idle[v] < patience}
            if not active:
                return
            before = {vcov: standing.loglik for vcov, standing in active.items()}
            # After a fruitless round the runner-up, which may lie in another basin, gets a turn.
            parents = [(v, s.distinct(1 + idle[v] % 2)[-1].theta[0]) for v, s in active.items()]
            self.race(self.moves(self.model, parents, count))
            self._mend_levels(list(active.values()))
            for vcov, standing in active.items():
                idle[vcov] = 0 if standing.loglik > before[vcov] + _SAME_OPTIMUM else idle[vcov] + 1
                # Where much of everything tried ends at the best, the likelihood has few optima.
                if idle[vcov] and standing.reached_best > _EASY_SHARE * standing.starts:
                    idle[vcov] = patience

    def _mend_levels(self, standings: list[Standing]) -> None:
        """Retry the effects of a factor's levels, which no split or merge of classes reaches."""
        for standing in standings:
            best = standing.finishers[0][1].theta[0]
            if (mended := mend_levels(self.e_step, self.rows, best)) is not None:
                standing.moves += 1
                self.race(Runs.at(mended[None]), heats=False)

    def race(self, runs: Runs, heats: bool = True) -> None:
        """Iterate the runs, dropping the laggards after each heat, and record those that finish."""
        for vcov in self.model.vcovs(runs.theta):
            self.standings[vcov].starts += 1
        reserves: list[Runs] = []
        for passes, share in _HEATS if heats else ():
            runs = self._retire(run_em(self.e_step, runs, self.tolerance, passes), final=False)
            leading = self._leading(runs, share)
            reserves.append(runs[~leading])
            runs = runs[leading]
        self._retire(run_em(self.e_step, runs, self.tolerance), final=True)
        # Runs that head for a collapse lead the race; if they were all, the others get their turn.
        for runs in reversed(reserves):
            wanting = [vcov for vcov, standing in self.standings.items() if not standing.sound]
            runs = runs[np.isin(self.model.vcovs(runs.theta), wanting)]
            self._retire(run_em(self.e_step, runs, self.tolerance), final=True)

    def _leading(self, runs: Runs, share: float) -> Array:
        vcovs, leading = self.model.vcovs(runs.theta), np.zeros(len(runs), bool)
        pace = np.array([trace[-1] - trace[max(-4, -len(trace))] for trace in runs.traces])
        for vcov in np.unique(vcovs):
            own = np.flatnonzero(vcovs == vcov)
            # A run that is still rising fast is credited with some of its gain to come.
            own = own[np.argsort(-(runs.loglik + pace)[own], kind="stable")]
            # Runs on their way to one optimum share a place, so that the heat stays varied.
            shares = np.sort(runs.sizes[own]) / runs.sizes[own].sum(axis=1, keepdims=True)
            alike = np.abs(shares[:, None] - shares).max(axis=-1) < _SAME_SHARES
            alike &= np.abs(runs.loglik[own, None] - runs.loglik[own]) < _SAME_ROUTE
            first = own[~np.tril(alike, -1).any(axis=1)]
            leading[first[: int(np.ceil(share * len(own)))]] = True
        return leading

    def _retire(self, runs: Runs, final: bool) -> Runs:
        """Record the runs that are over, and return the rest."""
        vcovs = self.model.vcovs(runs.theta)
        for index in np.flatnonzero(runs.failed).tolist():
            standing = self.standings[vcovs[index]]
            # Explaining costs a pass, and matters only while nothing sound has been found.
            explained = not standing.finishers and standing.discards.total() < 3
            reason = explain_failure(self.model, self.rows, runs[[index]]) if explained else ""
            standing.discards[reason] += 1
        runs, vcovs = runs[~runs.failed], vcovs[~runs.failed]
        over = runs.converged | final | (runs.iterations >= self.model.specification.iterate)
        for index, (grade, reason) in enumerate(judge(self.model, self.rows, runs)):
            standing = self.standings[vcovs[index]]
            if grade == Grade.SPURIOUS or (grade == Grade.DOUBTFUL and over[index]):
                found = (float(runs.loglik[index]), reason)
                standing.highest_spurious = max(standing.highest_spurious, found)
            if grade == Grade.SPURIOUS:
                standing.discards[reason] += 1
                over[index] = True
            elif over[index]:
                standing.finishers.append((grade, runs[[index]]))
        for standing in self.standings.values():
            standing.sort()
        return runs[~over]
