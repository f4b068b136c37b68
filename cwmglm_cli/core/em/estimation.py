"""From a model and a sample to the maximum that is reported, and its rivals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.data.distinct import distinct_rows
from cwmglm_cli.core.data.sample import Sample
from cwmglm_cli.core.em.e_step import EStep
from cwmglm_cli.core.em.effort import MOST_OPERATIONS, search_until_agreed, whole_search
from cwmglm_cli.core.em.evidence import DECISIVE
from cwmglm_cli.core.em.loop import fit_memberships
from cwmglm_cli.core.em.maxima import Maxima
from cwmglm_cli.core.em.nested import are_spurious, without_a_class
from cwmglm_cli.core.em.race import Found
from cwmglm_cli.core.em.runs import Runs
from cwmglm_cli.core.em.search import (
    SearchRows,
    nothing_found,
    search_size,
    the_best,
)
from cwmglm_cli.core.em.starts import given_memberships
from cwmglm_cli.core.errors import FitError, InputError
from cwmglm_cli.core.limits import check_memory
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.results import SearchReport
from cwmglm_cli.core.runtime import report_progress
from cwmglm_cli.core.specification import COVARIANCE_MODELS

_MOST_RIVALS = 5
_WIDENING = 10


@dataclass(frozen=True)
class Solution:
    """The maxima that compete, by decreasing evidence, and how they were found."""

    runs: Runs
    report: SearchReport
    spurious: frozenset[int] = frozenset()
    """Which of them are, by `nested.are_spurious`."""
    operations: float = 0.0
    """What the search cost."""
    cut_short: bool = False
    """Whether a larger budget would have bought more searches."""

    @staticmethod
    def of(maxima: Maxima, searched_rows: int | None) -> Solution:
        """The best maximum alone."""
        report = SearchReport(
            starts=maxima.starts,
            moves=maxima.moves,
            reached_best=max(1, int(maxima.runs.hits[0])),
            discarded=maxima.discards.total(),
            rows=searched_rows,
            searches=maxima.searches,
            agreeing=maxima.agreeing,
        )
        return Solution(maxima.runs[:1], report)

    @property
    def loglik(self) -> float:
        """The objective that the first reached."""
        return float(self.runs.loglik[0])

    @property
    def theta(self) -> Array:
        """(k, width) the first's parameters."""
        return np.asarray(self.runs.theta[0])

    def under(self, model: Model) -> Solution:
        """The same solution as one of an equivalent covariance model."""
        numbers = np.full(len(self.runs), COVARIANCE_MODELS.index(model.specification.vcov))
        return replace(
            self, runs=replace(self.runs, theta=model.with_vcovs(self.runs.theta, numbers))
        )


def check_size(model: Model, sample: Sample) -> None:
    """Refuse a model that the rows or the memory cannot carry."""
    if model.k > max(sample.size, round(sample.n)):
        used = f"{sample.size:,} {model.specification.unit}s"
        raise InputError(f"{model.k} classes need more than the {used} that are used.")
    needed = 8 * 40 * model.k * (model.width + model.statistic_count)
    check_memory(needed, "Fitting this model", "Use fewer classes, variables or levels.")


def _competing(maxima: Maxima) -> Array:
    """Those near the best in evidence, and the one with the highest likelihood."""
    highest = maxima.runs.loglik == maxima.runs.loglik.max(initial=-np.inf)
    return np.asarray(maxima.leading(DECISIVE, 1 + _MOST_RIVALS) | highest)


class Maximiser:
    """Searches some rows, ranks the finds on ten times as many, and converges on them all.

    Equal rows are searched as one weighted row, in an order of their own. So neither the order of
    the data, nor whether they come as frequency weights, changes what is found.
    """

    def __init__(self, largest: Model, sample: Sample) -> None:
        size = _WIDENING * search_size(largest)
        self.in_memory = sample.size <= size
        """Whether `searched` holds the whole sample."""
        # The maxima are ranked on these rows, so they are the same whatever the seed.
        rows = distinct_rows(sample.subsample(size, 0), largest.specification)
        self.searched = SearchRows.of(largest, rows)
        self.sample = Sample.of(rows) if self.in_memory else sample
        narrow = len(self.searched.narrowed(largest).rows)
        self._searched_size = None if self.in_memory and narrow == len(rows) else narrow

    def estimate(self, model: Model) -> Solution:
        """`solve`, but a failure is an error."""
        if isinstance(outcome := self.solve(model), str):
            raise FitError(f"No valid fit with k = {model.k}: {outcome}.{_advice(model)}")
        return outcome

    def one_search(self, model: Model, number: int = 0, known: Runs | None = None) -> Maxima:
        """What `whole_search` finds, with the best converged."""
        vcov = COVARIANCE_MODELS.index(model.specification.vcov)
        if model.k == 1:
            return self.from_initial(model, [vcov])[vcov]
        maxima = whole_search(self.searched, model, vcov, number, known)
        return self.finish(model, {vcov: maxima})[vcov]

    def solve(self, model: Model, budget: float = MOST_OPERATIONS) -> Solution | str:
        """The solution, or why there is none."""
        vcov = COVARIANCE_MODELS.index(model.specification.vcov)
        if model.specification.initialize == "custom" or model.k == 1:
            maxima = self.from_initial(model, [vcov])[vcov]
        else:
            maxima = search_until_agreed(self.searched, model, vcov, budget)
            report_progress("Converging", 0)
            maxima = self.finish(model, {vcov: maxima}, _competing)[vcov]
        if isinstance(best := self.outcome(maxima), str):
            return best
        runs = maxima.runs[_competing(maxima)]
        spurious = np.zeros(len(runs), bool)
        if len(fewer := without_a_class(self.searched, model, best.theta)):
            spurious = are_spurious(
                runs, [fewer], self.searched.evidence, EStep(model, self.sample)
            )
        # A maximum that is there only for its high likelihood must at least not be spurious.
        kept = ~spurious | (runs.evidence >= maxima.evidence - DECISIVE)
        report = replace(
            best.report, spurious_loglik=None if kept.all() else float(runs.loglik.max())
        )
        places = frozenset(np.flatnonzero(spurious[kept]).tolist())
        return Solution(runs[kept], report, places, maxima.operations, maxima.cut_short)

    def from_initial(self, model: Model, vcovs: Sequence[int]) -> Found:
        """The user's own start is followed wherever it leads, short of a collapse."""
        s = model.specification
        race = self.searched.race(model, nothing_found(model, vcovs), self.sample)
        theta = model.from_pooled(self.searched.pooled, np.array(vcovs))
        starts = fit_memberships(race.e_step, theta, given_memberships(model), s.iterateglm)
        for maxima in race.found.values():
            maxima.starts = 1
        race.advance(starts, s.convcrit)
        return race.found

    def finish(
        self, model: Model, found: Found, wanted: Callable[[Maxima], Array] = the_best
    ) -> Found:
        """What was found in `searched`, with the `wanted` maxima converged on all the rows."""
        if self.in_memory:
            race = self.searched.race(model, found)
        else:
            entrants = Runs.join([maxima.runs[wanted(maxima)] for maxima in found.values()])
            tallies = {vcov: maxima.tally() for vcov, maxima in found.items()}
            race = self.searched.race(model, tallies, self.sample)
            restarts = self.searched.restarts(model, entrants)
            # Rivals are ranked roughly first, since on all the rows most fall far behind.
            if len(entrants) > len(found):
                race.follow(restarts)
            else:
                race.advance(restarts, model.specification.convcrit)
        race.converge(wanted)
        return race.found

    def outcome(self, maxima: Maxima) -> Solution | str:
        """The best maximum alone, or why there is none."""
        return Solution.of(maxima, self._searched_size) if maxima else _failure(maxima)


def _failure(maxima: Maxima) -> str:
    """Why a search found no maximum."""
    reasons = [reason for reason, _ in maxima.discards.most_common() if reason]
    every = "the start" if maxima.starts == 1 else f"all {maxima.starts} starts"
    if maxima.discards.total() < maxima.starts:
        every = f"of {maxima.starts} starts, all that were followed to the end"
    return f"{every} collapsed; {reasons[0]}" if reasons else f"{every} collapsed"


def _advice(model: Model) -> str:
    if model.specification.pointmass is not None and model.k == 2:
        return " If the data need no point mass, its share is 0: try --k 1 without --pointmass."
    y = model.regression.response.variable if model.regression else None
    if y and y.whole and y.bounds == (0, 1) and model.specification.family == "gaussian":
        return f" {y.name} is always 0 or 1: try --family binomial."
    options = ["fewer classes (--k)"] if model.k > 1 else []
    if model.normal and model.specification.vcov not in ("EEE", "EEI", "EII"):
        options.append("a covariance that the classes share (--vcov EEE or EII)")
    options += [
        "leaving out outliers (--if)",
        "a discrete distribution for a variable with many ties",
    ]
    return f" Try {', '.join(options[:-1])}, or {options[-1]}." if model.k > 1 else ""
