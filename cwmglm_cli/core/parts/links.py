"""Link functions: eta = link(mean)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
lazy from scipy.special import ndtr, ndtri

from cwmglm_cli.core.arrays import LOG_2PI, Array

# Means past e^100 are absurd, and capping them keeps their products with shares finite.
_LARGEST_LOG = 100.0
_SMALLEST_MEAN = 1e-40


@dataclass(frozen=True)
class Link:
    """The formulas of one link."""

    name: str
    predictor: Callable[[Array], Array]
    """eta = g(mean)."""
    mean: Callable[[Array], Array]
    """The inverse link."""
    complement: Callable[[Array], Array]
    """1 - mean, without cancellation near 1."""
    derivatives: Callable[[Array, Array], tuple[Array | float, Array | float]]
    """The first and second derivatives of the mean, given eta and the mean."""
    max_step: float = np.inf
    """How far one Newton step may move eta, where eta has no units."""


def _exp(eta: Array) -> Array:
    result: Array = np.exp(eta.clip(-_LARGEST_LOG, _LARGEST_LOG))
    return result


def _logistic(eta: Array) -> Array:
    return np.asarray(1 / (1 + _exp(-eta)))


def _logistic_derivatives(eta: Array, mean: Array) -> tuple[Array, Array]:
    slope = mean * _logistic(-eta)
    return slope, slope * (1 - 2 * mean)


def normal_cdf(value: Array) -> Array:
    """The standard normal distribution function."""
    result: Array = ndtr(value)
    return result


def _normal_quantile(mean: Array) -> Array:
    result: Array = ndtri(mean)
    return result


def _probit_derivatives(eta: Array, mean: Array) -> tuple[Array, Array]:
    density = np.exp(-(eta * eta + LOG_2PI) / 2)
    return density, -eta * density


def _cloglog_derivatives(eta: Array, mean: Array) -> tuple[Array, Array]:
    hazard = _exp(eta)
    slope = hazard * np.exp(-hazard)
    return slope, slope * (1 - hazard)


LINKS = {
    link.name: link
    for link in (
        Link("identity", lambda m: m, lambda e: e, lambda e: 1 - e, lambda e, m: (1.0, 0.0)),
        Link("log", np.log, _exp, lambda e: -np.expm1(e), lambda e, m: (m, m), 3.0),
        Link(
            "logit",
            lambda m: np.log(m / (1 - m)),
            _logistic,
            lambda e: _logistic(-e),
            _logistic_derivatives,
            4.0,
        ),
        Link(
            "probit",
            _normal_quantile,
            normal_cdf,
            lambda e: normal_cdf(-e),
            _probit_derivatives,
            2.0,
        ),
        Link(
            "cloglog",
            lambda m: np.log(-np.log1p(-m)),
            lambda e: -np.expm1(-_exp(e)),
            lambda e: np.exp(-_exp(e)),
            _cloglog_derivatives,
            2.0,
        ),
        Link(
            "inverse",
            lambda m: 1 / m,
            lambda e: 1 / e,
            lambda e: 1 - 1 / e,
            lambda e, m: (-m * m, 2 * m * m * m),
        ),
    )
}


def relink(eta: Array, link: Link, scale: str) -> tuple[Array, Array | float, Array | float]:
    """A predictor moved to a family's own `scale`, with its first two derivatives in `eta`.

    A mean outside the family's range stays at the edge, where it has no slope.
    """
    mean = link.mean(eta)
    slope, curvature = link.derivatives(eta, mean)
    if scale == "identity":
        return mean, slope, curvature
    # The log is the log of the mean; the logit is that less the log of its complement.
    sides = [(mean, 1.0)] if scale == "log" else [(mean, 1.0), (link.complement(eta), -1.0)]
    value = first = second = np.zeros(())
    inside = np.ones((), bool)
    for side, sign in sides:
        inside = inside & (side > _SMALLEST_MEAN)
        held = np.maximum(side, _SMALLEST_MEAN)
        relative = slope / held
        value = value + sign * np.log(held)
        first = first + relative
        second = second + curvature / held - sign * relative * relative
    return value, first * inside, second * inside
