"""Many runs at once: those with the least evidence are dropped early, and the rest converge."""

from collections.abc import Callable

import numpy as np

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.em.degeneracy import Degeneracy
from cwmglm_cli.core.em.e_step import EStep
from cwmglm_cli.core.em.evidence import Evidence
from cwmglm_cli.core.em.loop import ROUGH_TOLERANCE, run_em
from cwmglm_cli.core.em.maxima import Maxima
from cwmglm_cli.core.em.runs import Runs

Found = dict[int, Maxima]
"""For one k, the maxima of each covariance model by its number."""

# Each stage's iterations, and the share of its runs that go on.
_STAGES = ((6, 0.4), (9, 0.4), (18, 0.5))
_SAME_ROUTE = 1.0
_EXPLAINED_FAILURES = 3


class Race:
    """Runs under several covariance models share each batch, and compete within their own."""

    def __init__(
        self, e_step: EStep, evidence: Evidence, degeneracy: Degeneracy, found: Found
    ) -> None:
        self.e_step, self.model, self.found = e_step, e_step.model, found
        self._evidence, self._degeneracy = evidence, degeneracy
        self._tolerance = self.model.specification.convcrit
        self.rough = max(ROUGH_TOLERANCE, self._tolerance)

    def run(self, runs: Runs, stages: bool = True) -> None:
        """Iterate new runs, drop the laggards after each stage, and record the maxima reached."""
        for vcov in self.model.vcovs(runs.theta).tolist():
            self.found[vcov].starts += 1
        dropped: list[Runs] = []
        for passes, share in _STAGES if stages else ():
            runs = self.advance(runs, self.rough, passes)
            ahead = self._ahead(runs, share)
            dropped.append(runs[~ahead])
            runs = runs[ahead]
        self.advance(runs, self.rough)
        # If all the runs that went on were degenerate, the others get their turn.
        for runs in reversed(dropped):
            wanting = [vcov for vcov, maxima in self.found.items() if not maxima]
            self.advance(runs[np.isin(self.model.vcovs(runs.theta), wanting)], self.rough)

    def converge(self, wanted: Callable[[Maxima], Array]) -> None:
        """Take the `wanted` maxima to the full tolerance, until that changes which they are.

        A run that stopped on a plateau may go on to another maximum, or collapse.
        """
        while True:
            pending = [
                maxima.withdraw(wanted(maxima) & (maxima.runs.tolerance > self._tolerance))
                for maxima in self.found.values()
            ]
            if not len(runs := Runs.join(pending)):
                return
            self.advance(runs, self._tolerance)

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

    def _ahead(self, runs: Runs, share: float) -> Array:
        """Which runs go on: that share of each covariance model's, by evidence."""
        vcovs, ahead = self.model.vcovs(runs.theta), np.zeros(len(runs), bool)
        # A run that is still rising fast is credited with some of its gain to come.
        pace = np.array([trace[-1] - trace[max(-4, -len(trace))] for trace in runs.traces])
        for vcov in np.unique(vcovs):
            own = np.flatnonzero(vcovs == vcov)
            own = own[np.argsort(-(runs.evidence + pace)[own], kind="stable")]
            # Runs on their way to one maximum share a place, so that the field stays varied.
            first = own[~np.tril(runs[own].alike(_SAME_ROUTE), -1).any(axis=1)]
            ahead[first[: int(np.ceil(share * len(own)))]] = True
        return ahead
