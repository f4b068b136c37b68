"""Many runs at once: those with the least evidence are dropped early, and the rest converge."""

from collections.abc import Callable, Sequence

import numpy as np

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.em.degeneracy import Degeneracy
from cwmglm_cli.core.em.e_step import EStep
from cwmglm_cli.core.em.evidence import DECISIVE, Evidence
from cwmglm_cli.core.em.loop import ROUGH_TOLERANCE, run_em
from cwmglm_cli.core.em.maxima import Maxima
from cwmglm_cli.core.em.runs import Runs

Found = dict[int, Maxima]
"""For one k, the maxima of each covariance model by its number."""

# Each stage's iterations, and the share of its runs that go on.
_STAGES = ((5, 0.4), (8, 0.6), (16, 0.8), (32, 1.0))
_FOLLOWING = ((12, 1.0), (32, 1.0))
_HORIZON = 10
"""A run is given up if this many times its recent gain would still leave it decisively behind."""
_SAME_ROUTE = 1.0
_EXPLAINED_FAILURES = 3


class Race:
    """Runs under several covariance models share each batch, and compete within their own."""

    def __init__(
        self, e_step: EStep, evidence: Evidence, degeneracy: Degeneracy, found: Found
    ) -> None:
        self.e_step, self.model, self.found = e_step, e_step.model, found
        self._evidence, self._degeneracy = evidence, degeneracy
        self.rough = max(ROUGH_TOLERANCE, self.model.specification.convcrit)

    def run(self, runs: Runs, stages: bool = True) -> None:
        """Iterate new runs, drop the laggards after each stage, and record the maxima reached."""
        for vcov in self.model.vcovs(runs.theta).tolist():
            self.found[vcov].starts += 1
        self._through(_STAGES if stages else (), runs)

    def follow(self, runs: Runs) -> None:
        """Iterate maxima of other rows. Only those that fall decisively behind are dropped."""
        self._through(_FOLLOWING if len(runs) > len(self.found) else (), runs)

    def _through(self, stages: Sequence[tuple[int, float]], runs: Runs) -> None:
        dropped: list[Runs] = []
        for passes, share in stages:
            runs = self.advance(runs, self.rough, passes)
            ahead = self._survivors(runs, share)
            dropped.append(runs[~ahead])
            runs = runs[ahead]
        self.advance(runs, self.rough)
        # If all the runs that went on were degenerate, the others get their turn.
        for runs in reversed(dropped):
            wanting = [vcov for vcov, maxima in self.found.items() if not maxima]
            self.advance(runs[np.isin(self.model.vcovs(runs.theta), wanting)], self.rough)

    def converge(self, wanted: Callable[[Maxima], Array], tolerance: float = 0.0) -> None:
        """Take the `wanted` maxima to a fine tolerance, until that changes which they are.

        A run that stopped on a plateau or a boundary may go on to another maximum, or collapse.
        """
        tolerance = max(tolerance, self.model.specification.convcrit)
        while True:
            pending = [
                maxima.withdraw(wanted(maxima) & (maxima.runs.tolerance > tolerance))
                for maxima in self.found.values()
            ]
            if not len(runs := Runs.join(pending)):
                return
            theta = self.model.off_boundary(runs.theta)
            stalled = runs.converged & ~np.isclose(theta, runs.theta).all(axis=(1, 2))
            runs = Runs.join([runs[~stalled], Runs.at(theta[stalled], runs.hits[stalled])])
            self.advance(runs, tolerance)

    def advance(self, runs: Runs, tolerance: float, passes: int | None = None) -> Runs:
        """Iterate; record the runs that end or turn out degenerate, and return the rest."""
        if not len(runs):
            return runs
        runs = run_em(self.e_step, runs, tolerance, passes, evidence=self._evidence)
        vcovs = self.model.vcovs(runs.theta)
        reasons = self._degeneracy.reasons(self.model, runs)
        sound = ~runs.failed & (reasons == "")
        for index in np.flatnonzero(~sound).tolist():
            maxima = self.found[vcovs[index]]
            # Explaining a failure costs a pass, and matters only while nothing has been found.
            if runs.failed[index] and not maxima and maxima.discards.total() < _EXPLAINED_FAILURES:
                reasons[index] = self._degeneracy.failure(self.model, runs[[index]])
            maxima.discards[reasons[index]] += 1
        ended = sound & (runs.tolerance <= tolerance)
        for vcov in np.unique(vcovs).tolist():
            self.found[vcov].operations += self.e_step.operations * np.mean(vcovs == vcov)
            if (own := ended & (vcovs == vcov)).any():
                self.found[vcov].add(runs[own])
        self.e_step.operations = 0.0
        return runs[sound & ~ended]

    def _survivors(self, runs: Runs, share: float) -> Array:
        """Which runs go on: that share of each covariance model's. They take over others' hits."""
        vcovs, ahead = self.model.vcovs(runs.theta), np.zeros(len(runs), bool)
        # A run that is still rising fast is credited with some of its gain to come.
        pace = np.array([trace[-1] - trace[max(-4, -len(trace))] for trace in runs.traces])
        for vcov in np.unique(vcovs).tolist():
            own = np.flatnonzero(vcovs == vcov)
            own = own[np.argsort(-(runs.evidence + pace)[own], kind="stable")]
            # Runs on their way to one maximum share a place, so that the field stays varied.
            firsts = runs[own].alike(_SAME_ROUTE).argmax(axis=1)
            runs.hits[own] = np.bincount(firsts, runs.hits[own], len(own))
            places, own = int(np.ceil(share * len(own))), own[np.unique(firsts)]
            ahead[own[:places]] = True
            # The highest likelihood is what other programs report, so it is followed too.
            ahead[own[np.argsort(-(runs.loglik + pace)[own])[: places // 2]]] = True
            if runs.iterations.min() > _STAGES[0][0]:
                field = Runs.join([self.found[vcov].runs, runs[own]])
                best = field[[int(field.evidence.argmax())]]
                lead = np.maximum(runs.evidence - best.evidence, runs.loglik - best.loglik)
                ahead[own] &= (lead + _HORIZON * pace > -DECISIVE)[own]
        return ahead
