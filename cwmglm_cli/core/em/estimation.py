"""From a model and a sample to a converged solution."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cwmglm_cli.core.data.sample import Sample
from cwmglm_cli.core.em.e_step import EStep
from cwmglm_cli.core.em.exploration import Explorer, search_size
from cwmglm_cli.core.em.loop import ROUGH_TOLERANCE, fit_memberships, run_em
from cwmglm_cli.core.em.runs import Runs
from cwmglm_cli.core.em.search import Standing
from cwmglm_cli.core.em.soundness import Grade, Verdict, explain_failure, judge
from cwmglm_cli.core.em.starts import given_memberships
from cwmglm_cli.core.errors import FitError, InputError
from cwmglm_cli.core.limits import check_memory
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.results import SearchReport
from cwmglm_cli.core.runtime import report_progress
from cwmglm_cli.core.specification import COVARIANCE_MODELS

_WIDENING = 10
_RESERVES = 20


@dataclass(frozen=True)
class Solution:
    """One run at its end, and how it was found."""

    run: Runs
    report: SearchReport
    notes: tuple[str, ...] = ()
    doubt: str = ""
    """Why the solution may be spurious, if it may."""

    @property
    def loglik(self) -> float:
        """The objective that the run reached."""
        return float(self.run.loglik[0])

    def under(self, model: Model) -> "Solution":
        """The same solution as one of an equivalent covariance model."""
        number = np.array([COVARIANCE_MODELS.index(model.specification.vcov)])
        return replace(self, run=replace(self.run, theta=model.under(self.run.theta, number)))


def check_size(model: Model, sample: Sample) -> None:
    """Refuse a model that the rows or the memory cannot carry."""
    if model.k > sample.size:
        raise InputError(
            f"{model.k} classes need more than the {sample.size:,} rows that are used."
        )
    needed = 8 * 40 * model.k * (model.width + model.statistic_count)
    check_memory(needed, "Fitting this model", "Use fewer classes, variables or levels.")


class Estimator:
    """Searches some rows, ranks the finds on ten times as many, and converges on them all."""

    def __init__(self, largest: Model, sample: Sample) -> None:
        self.sample = sample
        size = search_size(largest, sample)
        self.explorer = self.wider = Explorer.of(largest, sample, size)
        if size < sample.size:
            rows = sample.miniature(_WIDENING * size, largest.specification.seed)
            self.wider = Explorer(rows, self.explorer.pooled)
        self.in_memory = _WIDENING * size >= sample.size
        """Whether the wider rows are the whole sample."""
        if self.in_memory:
            self.sample = Sample.of(self.wider.rows)

    def estimate(self, model: Model) -> Solution:
        """The best sound solution under the model's own covariance model."""
        vcov = COVARIANCE_MODELS.index(model.specification.vcov)
        if model.specification.initialize == "custom":
            outcome = self.from_initial(model, [vcov])[vcov]
        else:
            report_progress("Racing starts", 0, 3)
            standings = self.explorer.explore(model, [vcov])
            report_progress("Merging and splitting classes", 1, 3)
            self.explorer.improve(model, standings)
            report_progress("Converging", 2, 3)
            outcome = self.finish(model, standings)[vcov]
        if isinstance(outcome, str):
            raise FitError(f"No valid fit with k = {model.k}: {outcome}.{_advice(model)}")
        return outcome

    def from_initial(self, model: Model, vcovs: Sequence[int]) -> dict[int, Solution | str]:
        """The user's own start is followed wherever it leads, short of a collapse."""
        e_step, s = EStep(model, self.sample), model.specification
        theta = model.from_pooled(self.explorer.pooled, np.array(vcovs))
        runs = run_em(
            e_step,
            fit_memberships(e_step, theta, given_memberships(model), s.iterateglm),
            s.convcrit,
        )
        outcomes: dict[int, Solution | str] = {}
        for index, vcov in enumerate(vcovs):
            run = runs[[index]]
            if run.failed[0]:
                outcomes[vcov] = explain_failure(model, self.wider.rows, run)
            else:
                doubt = judge(model, self.wider.rows, run)[0].reason
                outcomes[vcov] = Solution(run, SearchReport(), doubt=doubt)
        return outcomes

    def finish(self, model: Model, standings: dict[int, Standing]) -> dict[int, Solution | str]:
        """For each covariance model, its best finisher at convergence, or why there is none."""
        if model.k == 1 and self.wider is not self.explorer:
            return self.from_initial(model, list(standings))
        if self.wider is not self.explorer:
            if unfound := [vcov for vcov, standing in standings.items() if not standing.finishers]:
                standings = standings | self.wider.explore(model, unfound)
            self.wider.carry_over(model, standings, moves=len(standings) == 1)
        e_step = EStep(model, self.sample)
        best = self._converge(e_step, standings, {v: s.finalists() for v, s in standings.items()})
        # On a flat likelihood the finalists may all drift toward a collapse; others may not.
        unsound = [vcov for vcov in standings if vcov not in best or best[vcov][0].reason]
        others = {v: [run for _, run in standings[v].finishers[1:_RESERVES]] for v in unsound}
        for vcov, (verdict, run) in self._converge(e_step, standings, others).items():
            if vcov not in best or not verdict.reason:
                best[vcov] = verdict, run
        return {
            vcov: self._solution(*best[vcov], standing) if vcov in best else _failure(standing)
            for vcov, standing in standings.items()
        }

    def _converge(
        self, e_step: EStep, standings: dict[int, Standing], entrants: dict[int, list[Runs]]
    ) -> dict[int, tuple[Verdict, Runs]]:
        """For each covariance model, the best entrant that is still sound at convergence."""
        model, tolerance = e_step.model, e_step.model.specification.convcrit
        vcovs = [vcov for vcov, own in entrants.items() for _ in own]
        if not vcovs:
            return {}
        runs = Runs.join([run for own in entrants.values() for run in own])
        if not self.in_memory:
            runs = Runs.at(model.loosen(runs.theta, self.wider.pooled))
        if tolerance < ROUGH_TOLERANCE or not runs.converged.all():
            runs = run_em(e_step, runs, tolerance)
        verdicts = judge(model, self.wider.rows, runs)
        best: dict[int, tuple[Verdict, Runs]] = {}
        for index in sorted(range(len(runs)), key=lambda i: (verdicts[i].grade, -runs.loglik[i])):
            (grade, reason), run = verdicts[index], runs[[index]]
            if run.failed[0]:
                standings[vcovs[index]].discards[explain_failure(model, self.wider.rows, run)] += 1
            elif grade == Grade.SPURIOUS:
                standings[vcovs[index]].discards[reason] += 1
            else:
                best.setdefault(vcovs[index], (verdicts[index], run))
        return best

    def _solution(self, verdict: Verdict, run: Runs, standing: Standing) -> Solution:
        searched = len(self.explorer.rows)
        report = SearchReport(
            standing.starts,
            standing.moves,
            standing.reached_best,
            standing.discards.total(),
            searched if searched < self.sample.size else None,
        )
        height, reason = standing.highest_spurious
        passed_over = f"A solution with a higher likelihood was passed over as spurious: {reason}."
        notes = (passed_over,) if height > standing.loglik + 0.1 else ()
        return Solution(run, report, notes, verdict.reason)


def _failure(standing: Standing) -> str:
    reasons = [reason for reason, _ in standing.discards.most_common() if reason]
    every = "the start" if standing.starts == 1 else f"all {standing.starts} starts"
    if standing.discards.total() < standing.starts:
        every = f"of {standing.starts} starts, all that were followed to the end"
    return f"{every} collapsed; {reasons[0]}" if reasons else f"{every} collapsed"


def _advice(model: Model) -> str:
    options = ["fewer classes (--k)"] if model.k > 1 else []
    if model.normal and model.specification.vcov not in ("EEE", "EEI", "EII"):
        options.append("a covariance that the classes share (--vcov EEE or EII)")
    options += [
        "leaving out outliers (--if)",
        "a discrete distribution for a variable with many ties",
    ]
    return f" Try {', '.join(options[:-1])}, or {options[-1]}." if model.k > 1 else ""
