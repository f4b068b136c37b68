"""The EM loop, for a batch of runs. The likelihood never falls.

    repeat:   theta     = m_step(theta, T)
              loglik, T = e_step(theta)

Two such iterations are followed by one from extrapolated statistics T: SQUAREM (Varadhan and
Roland 2008). Its proposal too comes out of an M-step, so it obeys the constraints, and it is taken
only if it is no worse.
"""

from dataclasses import dataclass
from itertools import count

import numpy as np

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.em.e_step import EStep, Memberships
from cwmglm_cli.core.em.evidence import Evidence
from cwmglm_cli.core.em.runs import Runs
from cwmglm_cli.core.parts.base import Effort
from cwmglm_cli.core.parts.normal.structure import SPHERICAL
from cwmglm_cli.core.runtime import report_progress

ROUGH_TOLERANCE = 0.02
"""Enough to rank runs, but not to report one."""
_CYCLES_BEFORE_MOMENTUM = 8
_SWEEPS_AT_START = 5
_MOST_SWEEPS = 20
_PASSES_FOR_HALVING = 6
_BATCH_DOUBLES = 4_000_000
_SMALLEST_FRACTION = 2.0**-20
_ROWS_WORTH_REPORTING = 100_000


@dataclass
class _State:
    """The runs that are still going."""

    numbers: Array
    point: Array
    """(runs, k, width + statistics): the best parameters so far, then the statistics at them."""
    loglik: Array
    fraction: Array
    """The share of its Newton step that the next M-step takes."""
    longest_extrapolation: Array
    slowest: Array
    """The largest 1/(1 - rate) of any cycle: how many steps like the last may remain."""
    anchor: Array
    """The point two cycles ago."""
    iterations_left: Array
    converged: Array
    failed: Array

    @property
    def finished(self) -> Array:
        return np.asarray(self.converged | self.failed | (self.iterations_left <= 0))

    def keep(self, index: Array) -> "_State":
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

    def run(self, numbers: Array, iterations: Array) -> Array:
        """Cycle until every run has finished. Returns the statistics at their last parameters."""
        state = self.start(numbers, iterations)
        statistics = np.empty((len(numbers), self.model.k, self.model.statistic_count))
        for cycle in count():
            self.cycle(state, cycle)
            if self.e_step.sample.size >= _ROWS_WORTH_REPORTING:
                report_progress("Iterating", len(self.runs.traces[state.numbers[0]]))
            if (finished := state.finished).any():
                done, state = state.keep(finished), state.keep(~finished)
                statistics[numbers.searchsorted(done.numbers)] = done.point[..., self.model.width :]
                self.store(done)
            if finished.all():
                break
        return statistics

    def cycle(self, state: _State, cycle: int) -> None:
        """Two plain iterations, the test of convergence, and one extrapolated iteration."""
        points, gains = [state.point], []
        for _ in range(2):
            if (finished := state.finished).all():
                return
            gains.append(self.iterate(state, state.point))
            points.append(state.point)
            self.check_gain(state, ~finished, gains[-1])
        rate = np.where((gains[0] > 0) & (gains[1] > 0), gains[1] / gains[0], np.nan)
        self.test_convergence(state, gains[1], rate)
        if state.finished.all() or self.fixed or self.model.specification.hard:
            return
        if cycle % 2 or cycle < _CYCLES_BEFORE_MOMENTUM:
            self.squarem(state, points, np.nan_to_num(rate))
        else:
            # On a long curved ridge, repeating the last two cycles' move outruns SQUAREM.
            self.iterate(state, 2 * state.point - state.anchor)
        if cycle % 2 == 0:
            state.anchor = points[2]

    def iterate(self, state: _State, origin: Array) -> Array:
        """An M-step from `origin` and an E-step, kept where they do no worse. Returns the gains."""
        width, going = self.model.width, ~state.finished
        effort = Effort(state.fraction, self.sweeps)
        theta = self.model.m_step(origin[..., :width], origin[..., width:], effort)
        point, loglik = self.expect(theta, state.numbers)
        gain: Array = loglik - state.loglik
        taken = going & (gain >= 0)
        state.point = np.where(taken[:, None, None], point, state.point)
        state.loglik = np.where(taken, loglik, state.loglik)
        state.iterations_left = state.iterations_left - going
        traces = self.runs.traces[state.numbers[going]]
        for trace, value in zip(traces, state.loglik[going].tolist(), strict=True):
            trace.append(value)
        return gain

    def expect(self, theta: Array, numbers: Array) -> tuple[Array, Array]:
        """The E-step: the point, and its log-likelihood, which is NaN if a class has collapsed."""
        loglik, statistics = self.e_step(theta, numbers, self.weights, self.fixed)
        point = np.concatenate([theta, statistics], axis=-1)
        valid = np.isfinite(point.sum(axis=(1, 2))) & (statistics[..., 0].min(axis=1) > 1e-8)
        return point, np.where(valid, loglik, np.nan)

    def check_gain(self, state: _State, going: Array, gain: Array) -> None:
        """In theory a plain iteration gains. There are three ways in which it does not.

        NaN is a collapse. A loss within rounding is convergence. A larger loss comes from a Newton
        step that was too long, so the next is halved.
        """
        state.failed |= going & np.isnan(gain)
        rounding = 1e-11 + 2e-15 * np.abs(state.loglik)
        slight = -self.tolerance / 10 - 1e3 * rounding if self.model.iterative else -np.inf
        state.converged |= going & (gain <= rounding) & (gain > slight) & (state.fraction > 0.01)
        state.fraction = np.where(
            gain >= 0, np.minimum(1.0, 2 * state.fraction), state.fraction / 2
        )
        state.iterations_left[state.fraction < _SMALLEST_FRACTION] = 0

    def test_convergence(self, state: _State, gain: Array, rate: Array) -> None:
        """Aitken's rule: gains that shrink by `rate` add up to gain / (1 - rate)."""
        near = gain < self.tolerance * (1 - rate)
        if self.tolerance < ROUGH_TOLERANCE:
            # Extrapolation stirs up fast modes, which hide a slow one from the rule for a while.
            state.slowest = np.fmax(state.slowest, 1 / np.abs(1 - rate)).clip(max=1e3)
            near &= 10 * state.slowest * gain < self.tolerance
        for index in np.flatnonzero(near & ~state.failed):
            # The last fifth of the run, extrapolations included, must have gained as little.
            trace = self.runs.traces[state.numbers[index]]
            window = min(len(trace) - 1, max(3, len(trace) // 5))
            state.converged[index] |= trace[-1] - trace[-1 - window] < self.tolerance

    def squarem(self, state: _State, points: list[Array], rate: Array) -> None:
        """Iterate from p0 + 2 a r + a² v, where r = p1 - p0 and v = p2 - 2 p1 + p0.

        The length a is 1/(1 - sqrt(rate)): gains shrink as the square of the error, and unlike
        the parameters they have no units.
        """
        wanted, longest = 1 / np.abs(1 - np.sqrt(rate)).clip(1e-6), state.longest_extrapolation
        length = wanted.clip(1, longest)
        a, r, v = (
            length[:, None, None],
            points[1] - points[0],
            points[2] - 2 * points[1] + points[0],
        )
        gain = self.iterate(state, points[0] + 2 * a * r + a * a * v)
        grown = np.where(wanted >= longest, 4 * longest, longest)
        state.longest_extrapolation = np.where(gain >= 0, grown, np.maximum(2.0, length / 2))

    def start(self, numbers: Array, iterations: Array) -> _State:
        point, loglik = self.expect(self.runs.theta[numbers], numbers)
        ones, failed = np.ones(len(numbers)), np.isnan(loglik)
        if self.fixed:
            # A start's diagonal covariance is not spherical, so there any first step is taken.
            loglik[~failed & SPHERICAL[self.model.vcovs(point)]] = -np.inf
        return _State(
            numbers, point, loglik, ones, 4 * ones, ones, point, iterations, ones == 0, failed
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
