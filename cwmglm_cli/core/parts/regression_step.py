"""The GLM's M-step: one Newton step under the constraints, kept to where the formulas hold."""

import numpy as np

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.parts.constraints import Constraints
from cwmglm_cli.core.parts.equations import Equations
from cwmglm_cli.core.parts.newton import bounded_step

# A dispersion this far below the response's own has fitted its rows to rounding error.
_LOG_COLLAPSE = np.log(1e-24)
_LONGEST_EXTRA_STEP = 2.0


class RegressionStep:
    """Parameters are `count` coefficients and then those of the family's held extras."""

    def __init__(self, equations: Equations, constraints: Constraints) -> None:
        self._equations, self._constraints = equations, constraints
        response, family = equations.response, equations.response.family
        self._count = count = equations.coefficient_count
        self._scaled_deviance = (
            family.exponential and response.continuous and not response.censored
        ) and equations.width == count + 1
        self._quadratic = self._scaled_deviance and family.least_squares and not response.relinked
        self.exact = self._quadratic and not constraints.shared[:count].any()
        """Whether one step reaches the maximum, as in least squares."""
        widths = [count, *(one.width for one in equations.extras)]
        owners = np.repeat(np.arange(len(widths)), widths)
        self._together = owners[:, None] == owners
        self.low, self.high = np.outer([-np.inf, np.inf], np.ones(equations.width))
        for _, span, design, extra in equations.extras:
            if extra and not design:
                self.low[span], self.high[span] = extra.low, extra.high

    def __call__(
        self, theta: Array, sizes: Array, gradient: Array, information: Array, step_length: Array
    ) -> Array:
        """(runs, k, width) parameters after each run's `step_length` of its step."""
        response, count = self._equations.response, self._count
        if self._scaled_deviance:
            step = self._with_dispersion(gradient, information, sizes)
        elif response.family.extras:
            step = self._with_extras(theta[..., count:], gradient, information)
        else:
            step = self._newton(gradient, information)
        if response.link.name == "inverse" and not response.has_offset:
            self._stop_short_of_pole(theta[..., :count], step[..., :count], information)
        moved = self._constraints.imposed(theta + step_length[:, None, None] * step)
        if response.family.extras:
            moved.clip(self.low, self.high, out=moved)
        if response.continuous:
            floor = response.rough_extras[0] + _LOG_COLLAPSE / response.family.dispersion_exponent
            moved[moved[..., count] < floor] = np.nan
        return moved

    def _newton(self, gradient: Array, information: Array) -> Array:
        equations = self._equations
        max_step = np.inf if self._quadratic else equations.response.link.max_step
        shape = len(equations.predictors), equations.design.width
        return bounded_step(information, gradient, *shape, max_step, self._constraints)

    def _stop_short_of_pole(self, coefficients: Array, step: Array, information: Array) -> None:
        """The mean is infinite at a predictor of 0, which so moves by at most half of itself."""
        own = information[..., : self._count, : self._count]
        size, move = (np.einsum("...a,...ab,...b", v, own, v) for v in (coefficients, step))
        step *= self._constraints.common(np.fmin(1.0, np.sqrt(np.abs(size / move)) / 2)[..., None])

    def _with_dispersion(self, gradient: Array, information: Array, sizes: Array) -> Array:
        """A Newton step of the coefficients; given them, the dispersion phi has a closed form.

        Let D be the weighted deviance over the present phi. The likelihood equation sets D/2 to
        its expectation, so log phi moves by log(D/2 / E[D/2]). E[D/2] is half the class's size,
        which makes this exact; but for the gamma it is size · v (log v - digamma(v)), at the
        present v = 1/phi.
        """
        slope, curvature = gradient[..., :-1], information[..., :-1, :-1]
        step, half_deviance = self._newton(slope, curvature), information[..., -1, -1]
        # This lies between a half and the whole of the size, but cancels at a very poor fit.
        expected = (half_deviance - gradient[..., -1]).clip(sizes / 2, sizes)
        if self._quadratic:
            # A class gains g's - s'Hs/2, and at its own maximum Hs = g.
            curved_step = slope if self.exact else np.vecdot(curvature, step[..., None, :])
            left = half_deviance - np.vecdot(step, slope - curved_step / 2)
            left = np.where(left < -1e-9 * half_deviance, np.nan, left)
            half_deviance = np.maximum(left, 1e-13 * half_deviance)
        found, expected = (
            self._constraints.pooled(one[..., None], slice(-1, None))
            for one in (half_deviance, expected)
        )
        return np.concatenate([step, np.log(found / expected)], axis=-1)

    def _with_extras(self, extras: Array, gradient: Array, information: Array) -> Array:
        """Extras that press on a bound stay there, and the rest move a limited way."""
        count, held = self._count, np.zeros(gradient.shape, bool)
        low, high = self.low[count:], self.high[count:]
        falling = self._constraints.pooled(gradient[..., count:], slice(count, None)) < 0
        held[..., count:] = np.where(falling, extras <= low, extras >= high)
        if held.any():
            crossed = held[..., None] | held[..., None, :]
            information = np.where(crossed, np.eye(gradient.shape[-1]), information)
            gradient = np.where(held, 0.0, gradient)
        step = self._newton(gradient, information)
        wanted = step[..., count:]
        allowed = (extras + self._shortened(wanted)).clip(low, high) - extras
        cut = (np.abs(allowed - wanted) > 1e-9).any(axis=-1)
        if (runs := cut.any(axis=-1)).any():
            # Each step assumed the whole move of the others, and may go downhill without it.
            # Taken apart, each goes uphill at any length.
            apart = information[runs]
            apart[cut[runs]] *= self._together
            step[runs] = self._newton(gradient[runs], apart)
            wanted[:] = self._shortened(wanted)
        return step

    def _shortened(self, steps: Array) -> Array:
        """Each extra's equation keeps its direction."""
        extras = self._equations.extras
        starts = [one.span.start - self._count for one in extras]
        longest = np.maximum.reduceat(np.abs(steps), starts, axis=-1)
        factors = np.fmin(1.0, _LONGEST_EXTRA_STEP / longest)
        return np.asarray(steps * factors.repeat([one.width for one in extras], axis=-1))
