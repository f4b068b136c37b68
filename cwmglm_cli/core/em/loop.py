"""The EM loop, for a batch of runs. The likelihood never falls.

    repeat:   theta     = m_step(point + beta (point - previous point))
              loglik, T = e_step(theta)
              point     = theta, T          unless loglik fell; then the next beta is 0

That is Nesterov's momentum with restarts (O'Donoghue and Candès 2015), on the statistics T. Every
proposal comes out of an M-step, so it obeys the constraints. With beta = 0 it is plain EM.

A wide GLM's information costs most of a pass, and only scales the Newton step. So runs that are
to be ranked keep it for several iterations, as in Shamanskii's method.
"""

from dataclasses import dataclass

import numpy as np

from cwmglm_cli.core.arrays import SINGLE_ROUNDING, Array
from cwmglm_cli.core.em.e_step import EStep, Memberships
from cwmglm_cli.core.em.evidence import Evidence
from cwmglm_cli.core.em.runs import Runs
from cwmglm_cli.core.parts.base import StepControl
from cwmglm_cli.core.parts.normal.structure import SPHERICAL
from cwmglm_cli.core.runtime import report_progress

ROUGH_TOLERANCE = 0.02
"""Enough to rank runs, but not to report one."""
# A little more momentum than is best on a quadratic gets away from saddles sooner.
_BOLDNESS = 1.3
_MOST_GAINS_TO_COME = 1000
_SWEEPS_AT_START = 5
_MOST_SWEEPS = 20
_PASSES_FOR_HALVING = 6
_LONGEST_REUSE = 7
_BATCH_DOUBLES = 4_000_000
_SHORTEST_STEP = 2.0**-20
_ROWS_WORTH_REPORTING = 100_000


@dataclass
class _State:
    """The runs that are still going."""

    numbers: Array
    point: Array
    """(runs, k, width + statistics): the best parameters so far, then the statistics at them."""
    previous: Array
    loglik: Array
    gain: Array
    """Of the last iteration that was kept."""
    momentum: Array
    """The next beta."""
    streak: Array
    """The iterations that were kept, halved at each that was not."""
    step_length: Array
    """The share of its Newton step that the next M-step takes."""
    iterations_left: Array
    age: Array
    """For how many iterations the point's information has been reused."""
    converged: Array
    failed: Array

    @property
    def finished(self) -> Array:
        return np.asarray(self.converged | self.failed | (self.iterations_left <= 0))

    def keep(self, index: Array) -> _State:
        return _State(*(values[index] for values in vars(self).values()))


class _Loop:
    """Iterates some of `runs`, and writes their outcome back."""

    def __init__(
        self,
        e_step: EStep,
        runs: Runs,
        tolerance: float,
        weights: Array | None,
        fixed: Memberships | None,
    ) -> None:
        self.e_step, self.runs, self.tolerance = e_step, runs, tolerance
        self.weights, self.fixed = weights, fixed
        self.model = model = e_step.model
        # A covariance model gets as many inner iterations as cost less than a pass.
        cheap = e_step.sample.size // (5000 * (model.normal.size if model.normal else 1))
        sweeps = max(_SWEEPS_AT_START if fixed else 1, min(_MOST_SWEEPS, cheap))
        self.sweeps = min(model.specification.iteratexnorm, sweeps)
        # Runs that are only to be ranked may round, by less than they are allowed to fall short.
        ranking = tolerance >= ROUGH_TOLERANCE > model.specification.convcrit
        self.single = ranking and SINGLE_ROUNDING * e_step.sample.n < tolerance / 2
        self.reuses = ranking and bool(model.regression and model.regression.has_costly_curvature)

    def run(self, numbers: Array, iterations: Array) -> Array:
        """Iterate until all have finished. Returns the statistics at their last parameters."""
        state = self.start(numbers, iterations)
        statistics = np.empty((len(numbers), self.model.k, self.model.statistic_count))
        while True:
            if (finished := state.finished).any():
                done, state = state.keep(finished), state.keep(~finished)
                statistics[numbers.searchsorted(done.numbers)] = done.point[..., self.model.width :]
                self.store(done)
            if not len(state.numbers):
                return statistics
            self.iterate(state)
            if self.e_step.sample.size >= _ROWS_WORTH_REPORTING:
                report_progress("Iterating", len(self.runs.traces[state.numbers[0]]))

    def iterate(self, state: _State) -> None:
        """An M-step and an E-step, kept where they do no worse."""
        width, origin = self.model.width, state.point
        if state.momentum.any():
            origin = origin + state.momentum[:, None, None] * (origin - state.previous)
        control = StepControl(state.step_length, self.sweeps)
        theta = self.model.m_step(origin[..., :width], origin[..., width:], control)
        reusing = self.reuses and self.may_reuse(state)
        point, loglik = self.expect(theta, state.numbers, state.point if reusing else None)
        gain = loglik - state.loglik
        kept, rounding = gain >= 0, 1e-11 + 2e-15 * np.abs(loglik)
        # Only a step on fresh information shows that a run can go no further.
        fresh = state.age == 0
        state.step_length = np.minimum(1.0, state.step_length * (1 + kept))
        if not (rose := gain > rounding).all() and (idle := ~rose & (state.momentum == 0)).any():
            if (stale := idle & ~fresh).any():
                renewed, _ = self.expect(state.point[stale, :, :width], state.numbers[stale])
                state.point[stale], state.age[stale], kept[stale] = renewed, 0, False
            self.check_idle(state, idle & fresh, gain, rounding)
        if self.reuses:
            state.age[kept] = (state.age[kept] + 1) * reusing
        if not kept.all():
            point[~kept], loglik[~kept] = state.point[~kept], state.loglik[~kept]
        state.previous, state.point, state.loglik = state.point, point, loglik
        state.iterations_left = state.iterations_left - 1
        for trace, value in zip(self.runs.traces[state.numbers], loglik.tolist(), strict=True):
            trace.append(value)
        rate = gain / state.gain
        self.test_convergence(state, np.where(rose & fresh, gain, np.nan), rate)
        if not (self.fixed or self.model.specification.hard):
            self.set_momentum(state, rose, rate)
        state.gain = np.where(rose, gain, state.gain)

    def may_reuse(self, state: _State) -> bool:
        """The longer runs have gone on, the less their information changes.

        It is renewed near a run's end: for the test of convergence, and for the evidence.
        """
        done = len(self.runs.traces[state.numbers[0]])
        young = state.age.max() < min(1 + done // 2, _LONGEST_REUSE)
        ending = (state.gain < self.tolerance) | (state.iterations_left == 1)
        return bool(young and state.step_length.min() == 1 and not ending.any())

    def expect(
        self, theta: Array, numbers: Array, earlier: Array | None = None
    ) -> tuple[Array, Array]:
        """The E-step: the point, and its log-likelihood, which is NaN if a class has collapsed.

        The information is that of the `earlier` point, if one is given.
        """
        earlier = None if earlier is None else earlier[..., self.model.width :]
        loglik, statistics = self.e_step(
            theta, numbers, self.weights, self.fixed, single=self.single, earlier=earlier
        )
        point = np.concatenate([theta, statistics], axis=-1)
        valid = np.isfinite(point.sum(axis=(1, 2))) & (statistics[..., 0].min(axis=1) > 1e-8)
        return point, np.where(valid, loglik, np.nan)

    def check_idle(self, state: _State, idle: Array, gain: Array, rounding: Array) -> None:
        """In theory a plain iteration gains. There are three ways in which it does not.

        NaN is a collapse. A loss within rounding is convergence. A larger loss comes from a Newton
        step that was too long, so the next is halved.
        """
        state.failed |= idle & np.isnan(gain)
        slight = -self.tolerance / 10 - 1e3 * rounding if self.model.iterative else -np.inf
        state.converged |= idle & (gain > slight) & (state.step_length > 0.01)
        state.step_length[idle & (gain < 0)] /= 2
        state.iterations_left[state.step_length < _SHORTEST_STEP] = 0

    def test_convergence(self, state: _State, gain: Array, rate: Array) -> None:
        """Aitken's rule: gains that shrink by `rate` add up to gain / (1 - rate).

        A fast mode can hide a slow one from the rule. So the last fifth of the run must have gained
        less than the tolerance too, and a tolerance for reporting is met ten times over.
        """
        fine = self.tolerance < ROUGH_TOLERANCE
        allowed = self.tolerance / (10 if fine else 1)
        for index in np.flatnonzero(gain < allowed * (1 - rate)).tolist():
            trace = self.runs.traces[state.numbers[index]]
            # Gains all but vanish near a saddle. A run of t iterations with momentum shows that
            # plain EM may need t² more gains like the last.
            if fine and gain[index] * min(len(trace) ** 2, _MOST_GAINS_TO_COME) >= allowed:
                continue
            window = min(len(trace) - 1, max(3, len(trace) // 5))
            state.converged[index] |= trace[-1] - trace[-1 - window] < allowed

    @staticmethod
    def set_momentum(state: _State, rose: Array, rate: Array) -> None:
        """Errors shrink by e = sqrt(rate), and the beta that suits that is e / (2 - e).

        It is held under streak / (streak + 1/2), so that a run gathers speed while its steps hold.
        """
        state.streak = np.where(rose, state.streak + 1, state.streak / 2)
        shrinkage = np.sqrt(np.fmin(rate, 1.0))
        suited = np.where(state.momentum > 0, _BOLDNESS * shrinkage / (2 - shrinkage), 1.0)
        state.momentum = np.where(rose, np.fmin(suited, state.streak / (state.streak + 0.5)), 0.0)

    def start(self, numbers: Array, iterations: Array) -> _State:
        point, loglik = self.expect(self.runs.theta[numbers], numbers)
        zeros, failed = np.zeros(len(numbers)), np.isnan(loglik)
        if self.fixed:
            # A start's diagonal covariance is not spherical, so there any first step is taken.
            loglik[~failed & SPHERICAL[self.model.vcovs(point)]] = -np.inf
        return _State(
            numbers=numbers,
            point=point,
            previous=point,
            loglik=loglik,
            gain=zeros * np.nan,
            momentum=zeros,
            streak=zeros,
            step_length=zeros + 1,
            iterations_left=iterations,
            age=zeros.astype(int),
            converged=zeros > 0,
            failed=failed,
        )

    def store(self, state: _State) -> None:
        runs, numbers, width = self.runs, state.numbers, self.model.width
        runs.theta[numbers], runs.sizes[numbers] = state.point[..., :width], state.point[..., width]
        runs.loglik[numbers] = np.where(state.failed, -np.inf, state.loglik)
        runs.converged[numbers], runs.failed[numbers] = state.converged, state.failed


def run_em(
    e_step: EStep,
    runs: Runs,
    tolerance: float,
    passes: int | None = None,
    *,
    weights: Array | None = None,
    fixed: Memberships | None = None,
    evidence: Evidence | None = None,
) -> Runs:
    """The runs after they converge, fail, or use up `passes` or the model's iteration limit.

    `weights` (runs, rows) replace the rows' own. With `fixed` memberships only the M-step repeats.
    With `evidence`, each run's is computed where it stops.
    """
    model = e_step.model
    runs = runs[np.arange(len(runs))]
    for number, trace in enumerate(runs.traces):
        runs.traces[number] = list(trace)
    limit, before = model.specification.iterate, runs.iterations
    allowed = np.full(len(runs), passes or limit)
    allowed = allowed if fixed else np.minimum(allowed, limit - before)
    batch = max(1, _BATCH_DOUBLES // (model.k * (model.width + model.statistic_count)))

    def run_batches(e_step: EStep, numbers: Array, allowed: Array) -> None:
        loop = _Loop(e_step, runs, tolerance, weights, fixed)
        for start in range(0, len(numbers), batch):
            some = numbers[start : start + batch]
            statistics = loop.run(some, allowed[some])
            if evidence and len(valid := some[~runs.failed[some]]):
                runs.evidence[valid] = evidence(
                    e_step, runs.theta[valid], runs.loglik[valid], statistics[~runs.failed[some]]
                )

    going = np.flatnonzero(~runs.failed)
    run_batches(e_step, going, allowed)
    # A class too tight for the fast evaluation may still be a true one.
    if len(collapsed := going[runs.failed[going]]) and e_step.precise is not e_step:
        left = allowed - (runs.iterations - before)
        run_batches(e_step.precise, collapsed, np.maximum(left, 3 if fixed else 1))
    over = runs.converged | (passes is None) | (runs.iterations >= limit)
    runs.tolerance = np.where(over, tolerance, np.inf)
    return runs


def fit_memberships(e_step: EStep, theta: Array, memberships: Memberships, passes: int) -> Runs:
    """Runs whose parameters fit given memberships, after at most `passes` M-steps."""
    model = e_step.model
    # Where first steps may be too long, a start with none taken would leave its classes alike.
    if (glm := model.regression) and (glm.relinked or glm.response.censored):
        passes += _PASSES_FOR_HALVING
    passes = min(passes, model.specification.iterateglm) if model.iterative else 1
    fitted = run_em(e_step, Runs.at(theta), 1e-3, passes, fixed=memberships)
    runs = Runs.at(fitted.theta)
    runs.failed, runs.sizes = fitted.failed, fitted.sizes
    return runs
