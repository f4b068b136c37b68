"""EM for a batch of runs, accelerated by SQUAREM, in which the likelihood never falls.

A cycle is two plain steps, which give Aitken's estimate of the gain that remains, and one step
from extrapolated statistics. Every proposal comes out of an M-step, so it obeys the constraints;
one that scores lower is not taken.
"""

from dataclasses import dataclass, fields
from itertools import count

import numpy as np

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.em.e_step import EStep, Memberships
from cwmglm_cli.core.em.runs import Runs
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.parts.base import Effort
from cwmglm_cli.core.parts.normal.structure import SPHERICAL
from cwmglm_cli.core.runtime import report_progress

_CYCLES_BEFORE_MOMENTUM = 8
ROUGH_TOLERANCE = 0.02
"""Enough to rank runs, but not to report one."""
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
    longest_jump: Array
    slowest: Array
    """The most steps that any cycle's rate implied were still needed."""
    anchor: Array
    """The point two cycles ago."""
    allowed: Array
    converged: Array
    failed: Array

    def keep(self, index: Array) -> "_State":
        return _State(*(getattr(self, field.name)[index] for field in fields(self)))


@dataclass(frozen=True)
class _Climber:
    e_step: EStep
    runs: Runs
    tolerance: float
    weights: Array | None
    fixed: Memberships | None

    @property
    def model(self) -> Model:
        return self.e_step.model

    @property
    def sweeps(self) -> int:
        """Inner iterations of a covariance model: as many as cost less than a pass."""
        size = self.model.normal.size if self.model.normal else 1
        worthwhile = min(_MOST_SWEEPS, self.e_step.sample.size // (5000 * size))
        least = _SWEEPS_AT_START if self.fixed else 1
        return min(self.model.specification.iteratexnorm, max(least, worthwhile))

    def evaluate(self, theta: Array, numbers: Array) -> tuple[Array, Array]:
        loglik, statistics = self.e_step(theta, numbers, self.weights, self.fixed)
        point = np.concatenate([theta, statistics], axis=-1)
        valid = np.isfinite(point.sum(axis=(1, 2))) & (statistics[..., 0].min(axis=1) > 1e-8)
        return point, np.where(valid, loglik, np.nan)

    def step(self, state: _State, origin: Array, plain: bool) -> Array:
        """Propose an M-step from `origin`, keep it where it is no worse, and return the gains."""
        width, effort = self.model.width, Effort(state.fraction, self.sweeps)
        theta = self.model.m_step(origin[..., :width], origin[..., width:], effort)
        point, loglik = self.evaluate(theta, state.numbers)
        going = ~self.finished(state)
        gain: Array = loglik - state.loglik
        taken = going & (gain >= 0)
        state.point = np.where(taken[:, None, None], point, state.point)
        state.loglik = np.where(taken, loglik, state.loglik)
        state.allowed = state.allowed - going
        if plain:
            self.review(state, going, gain)
        for number, value in zip(state.numbers[going], state.loglik[going].tolist(), strict=True):
            self.runs.traces[number].append(value)
        return gain

    def review(self, state: _State, going: Array, gain: Array) -> None:
        """A plain step gains, but for rounding, a collapse, or a Newton step that was too long."""
        state.failed |= going & np.isnan(gain)
        rounding = 1e-11 + 2e-15 * np.abs(state.loglik)
        slight = -self.tolerance / 10 - 1e3 * rounding if self.model.iterative else -np.inf
        state.converged |= going & (gain <= rounding) & (gain > slight) & (state.fraction > 0.01)
        state.fraction = np.where(
            gain >= 0, np.minimum(1.0, 2 * state.fraction), state.fraction / 2
        )
        state.allowed[state.fraction < _SMALLEST_FRACTION] = 0

    def cycle(self, state: _State, number: int) -> None:
        points, gains = [state.point], []
        for _ in range(2):
            if self.finished(state).all():
                return
            gains.append(self.step(state, state.point, plain=True))
            points.append(state.point)
        rate = np.where((gains[0] > 0) & (gains[1] > 0), gains[1] / gains[0], np.nan)
        near = gains[1] < self.tolerance * (1 - rate)
        if self.tolerance < ROUGH_TOLERANCE:
            # A jump stirs up fast modes, which hide a slow one from Aitken's rule for a while.
            state.slowest = np.fmax(state.slowest, 1 / np.abs(1 - rate)).clip(max=1e3)
            near &= 10 * state.slowest * gains[1] < self.tolerance
        for index in np.flatnonzero(near & ~state.failed):
            state.converged[index] |= self.has_settled(state.numbers[index])
        if self.finished(state).all() or self.fixed or self.model.specification.hard:
            return
        if number % 2 or number < _CYCLES_BEFORE_MOMENTUM:
            self.jump(state, points, np.nan_to_num(rate))
        else:
            # On a long curved ridge, repeating the last two cycles' move outruns SQUAREM.
            self.step(state, 2 * state.point - state.anchor, plain=False)
        if number % 2 == 0:
            state.anchor = points[2]

    def has_settled(self, number: int) -> bool:
        """Whether the last fifth of the run, jumps included, gained less than the tolerance."""
        trace = self.runs.traces[number]
        window = min(len(trace) - 1, max(3, len(trace) // 5))
        return bool(trace[-1] - trace[-1 - window] < self.tolerance)

    def jump(self, state: _State, points: list[Array], rate: Array) -> None:
        # Gains shrink as the square of the error, and unlike parameters they have no units.
        wanted = 1 / np.maximum(np.abs(1 - np.sqrt(rate)), 1e-6)
        length = wanted.clip(1, state.longest_jump)
        change, bend = points[1] - points[0], points[2] - 2 * points[1] + points[0]
        reach = length[:, None, None]
        gain = self.step(state, points[0] + 2 * reach * change + reach * reach * bend, plain=False)
        grown = np.where(wanted >= state.longest_jump, 4 * state.longest_jump, state.longest_jump)
        state.longest_jump = np.where(gain >= 0, grown, np.maximum(2.0, length / 2))

    @staticmethod
    def finished(state: _State) -> Array:
        finished: Array = state.converged | state.failed | (state.allowed <= 0)
        return finished

    def run_em(self, numbers: Array, allowed: Array) -> None:
        point, loglik = self.evaluate(self.runs.theta[numbers], numbers)
        ones, failed = np.ones(len(numbers)), np.isnan(loglik)
        if self.fixed:
            # A start's diagonal covariance is not spherical, so there any first step is taken.
            loglik[~failed & SPHERICAL[self.model.vcovs(point)]] = -np.inf
        state = _State(
            numbers, point, loglik, ones, 4 * ones, ones, point, allowed, ones == 0, failed
        )
        for number in count():
            self.cycle(state, number)
            if self.e_step.sample.size >= _ROWS_WORTH_REPORTING:
                report_progress("Iterating", len(self.runs.traces[state.numbers[0]]))
            if (finished := self.finished(state)).any():
                self.store(state.keep(finished))
                state = state.keep(~finished)
            if finished.all():
                return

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
    weights: Array | None = None,
    fixed: Memberships | None = None,
) -> Runs:
    """The runs after they converge, fail, or use up `passes` or the model's iteration limit.

    `weights` (runs, rows) replace the rows' own. With `fixed` memberships there is no E-step.
    """
    model = e_step.model
    runs = runs[np.arange(len(runs))]
    for number, trace in enumerate(runs.traces):
        runs.traces[number] = list(trace)
    limit = model.specification.iterate
    allowed = np.full(len(runs), passes or limit)
    allowed = allowed if fixed else np.minimum(allowed, limit - runs.iterations)
    batch = max(1, _BATCH_DOUBLES // (model.k * (model.width + model.statistic_count)))

    def climb_all(e_step: EStep, numbers: Array, allowed: Array) -> None:
        climber = _Climber(e_step, runs, tolerance, weights, fixed)
        for start in range(0, len(numbers), batch):
            some = numbers[start : start + batch]
            climber.run_em(some, allowed[some])

    before, going = runs.iterations, np.flatnonzero(~runs.failed)
    climb_all(e_step, going, allowed)
    # A class too tight for the fast evaluation may still be sound.
    doubtful = going[runs.failed[going]]
    if len(doubtful) and e_step.precise is not e_step:
        left = allowed - (runs.iterations - before)
        climb_all(e_step.precise, doubtful, np.maximum(left, 3 if fixed else 1))
    return runs


def fit_memberships(e_step: EStep, theta: Array, memberships: Memberships, passes: int) -> Runs:
    """Runs whose parameters fit given memberships, after at most `passes` inner iterations."""
    model = e_step.model
    if model.regression and model.regression.relinked:
        passes += _PASSES_FOR_HALVING
    passes = min(passes, model.specification.iterateglm) if model.iterative else 1
    fitted = run_em(e_step, Runs.at(theta), 1e-3, passes, fixed=memberships)
    runs = Runs.at(fitted.theta)
    runs.failed, runs.sizes = fitted.failed, fitted.sizes
    return runs
