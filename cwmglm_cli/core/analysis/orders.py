"""Choose each class's order in time, as users of `traj` do by hand.

From the fit at the highest order, one class at a time takes whichever order suits the criterion
best, until none changes. Each trial starts from the present classes, so it takes few iterations.
The leaders then get the search of `fit`, and if that finds other classes the choice starts again.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from typing import NamedTuple

import numpy as np

from cwmglm_cli.core.analysis.model_on_sample import ModelOnSample
from cwmglm_cli.core.analysis.ranking import NOT_CONVERGED, OK, candidate_of, ranked
from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.data.encoding import Encoded
from cwmglm_cli.core.em.e_step import EStep
from cwmglm_cli.core.em.estimation import Maximiser, Solution
from cwmglm_cli.core.em.loop import fit_memberships, run_em
from cwmglm_cli.core.em.runs import Runs
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.results import Candidate
from cwmglm_cli.core.runtime import report_progress
from cwmglm_cli.core.specification import Specification

_TOLERANCE, _START_PASSES = 1e-3, 4
_LEADERS = 2


class _Trial(NamedTuple):
    candidate: Candidate
    fitted: ModelOnSample


@dataclass
class OrderSearch:
    """`encode` gives what `fit` would estimate for a specification."""

    allowed: Sequence[int]
    criterion: str
    encode: Callable[[Specification], Encoded]

    def __post_init__(self) -> None:
        self.final: list[tuple[Candidate, Encoded, Solution]] = []

    def candidates(
        self, cells: Sequence[Candidate], tops: Sequence[ModelOnSample]
    ) -> list[Candidate]:
        """Models beside the `cells`, with lower orders than the `tops` among those."""
        report_progress("Choosing the orders", 0)
        firsts = [self._descend(top, top) for top in tops]
        found = {_key(one): (one, top) for one, top in zip(firsts, tops, strict=True)}
        done = set(map(_key, cells))
        found = {key: pair for key, pair in found.items() if key not in done}
        while pending := [
            _key(one)
            for one in ranked([*cells, *(one for one, _ in found.values())], self.criterion)[
                :_LEADERS
            ]
            if _key(one) not in done
        ]:
            done.add(key := pending[0])
            rough, top = found[key]
            encoded = self.encode(replace(top.model.specification, order=rough.order or ()))
            solution = Maximiser(encoded.model, encoded.sample).solve(encoded.model)
            if isinstance(solution, str):
                found[key] = replace(rough, status=solution), top
                continue
            fitted = ModelOnSample(encoded.model, solution.theta, encoded.sample)
            status = OK if solution.runs.converged[0] else NOT_CONVERGED
            found[key] = replace(candidate_of(fitted, status), vcov=rough.vcov), top
            self.final.append((found[key][0], encoded, solution))
            if abs(solution.loglik - (rough.loglik or 0)) > 0.1:
                again = self._descend(top, fitted)
                if _key(again) not in done:
                    found.setdefault(_key(again), (again, top))
        return [one for one, _ in found.values()]

    def _score(self, trial: _Trial) -> float:
        score = trial.candidate.criteria[self.criterion]
        return np.inf if score is None else score

    def _descend(self, top: ModelOnSample, start: ModelOnSample) -> Candidate:
        """From the classes and orders of `start`. The codebook of `top` has every power."""
        s = start.model.specification
        best = _refit(top, start, s.orders or ()) or _Trial(candidate_of(top, OK), top)
        tried, first = {best.candidate.order}, int(s.pointmass is not None)
        idle, classes = 0, cycle(range(first, top.model.k))
        while idle < top.model.k - first:
            j, held = next(classes), best.candidate.order or ()
            others = {(*held[:j], order, *held[j + 1 :]) for order in self.allowed} - tried
            trials = (_refit(best.fitted, best.fitted, orders) for orders in sorted(others))
            winner = min([best, *filter(None, trials)], key=self._score)
            best, idle, tried = winner, 1 + idle * (winner is best), tried | others
        # Larger classes come first, as in any other model.
        named, orders = top.model.named_classes, np.array(best.candidate.order)
        orders[named:] = orders[named:][np.argsort(-best.fitted.statistics[named:, 0])]
        return replace(best.candidate, order=tuple(orders.tolist()))


def _key(candidate: Candidate) -> tuple[object, ...]:
    """Models whose orders differ only in sequence are one."""
    return candidate.family, candidate.vcov, tuple(sorted(candidate.order or ()))


def _refit(near: ModelOnSample, classes: ModelOnSample, orders: tuple[int, ...]) -> _Trial | None:
    """None if the other options need a higher order, or if a class is lost."""
    try:
        model = near.model.changed(order=orders)
    except InputError:
        return None
    e_step, posterior = EStep(model, near.sample), classes.posterior
    start: Array = model.arrange(near.theta)[None]
    runs = fit_memberships(e_step, start, lambda rows, _: posterior(rows)[0][None], _START_PASSES)
    runs = run_em(e_step, Runs.at(runs.theta), _TOLERANCE)
    if runs.failed[0] or runs.sizes.min() < 0.5:
        return None
    fitted = ModelOnSample(model, runs.theta[0], near.sample)
    return _Trial(candidate_of(fitted, OK), fitted)
