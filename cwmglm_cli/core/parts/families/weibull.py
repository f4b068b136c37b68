"""The Weibull distribution, as accelerated failure time: log y = eta + sigma · log(exponential).

Its shape is 1/sigma. A coefficient b is a log time ratio, and -b/sigma is the log hazard ratio.
"""

from collections.abc import Iterator, Sequence

import numpy as np
lazy from scipy.special import gammainc, gammaln

from cwmglm_cli.core.arrays import TINY, Array
from cwmglm_cli.core.parts.derivatives import location_scale_terms
from cwmglm_cli.core.parts.family import Extra, Extras, Family, Outcome


def _log_hazard(outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Array:
    """The log of the cumulative hazard, capped where its square would overflow."""
    return np.asarray(np.minimum((outcome.log_y - eta[0]) * np.exp(-extras[0]), 200.0))


class Weibull(Family):
    support = "positive"
    default_link = "log"
    links = ("log",)
    extras = (Extra("sigma"),)
    variance_power = dispersion_exponent = 2
    has_deviance = False

    def terms(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Iterator[Array]:
        """With z = (log y - eta)/sigma: l = z - exp(z) - log sigma - log y, and log S = -exp(z)."""
        z = _log_hazard(outcome, eta, extras)
        hazard = -np.exp(z)
        logs = z + hazard - extras[0], 1 + hazard, hazard
        terms = location_scale_terms(z, np.exp(-extras[0]), 1.0, *logs)
        yield from (next(terms), next(terms), next(terms) - 1)
        yield from terms

    def tail_terms(
        self, outcome: Outcome, eta: Sequence[Array], extras: Extras, upper: bool
    ) -> Iterator[Array]:
        z, rate = _log_hazard(outcome, eta, extras), np.exp(-extras[0])
        hazard = np.maximum(np.exp(z), TINY)
        if upper:
            return location_scale_terms(z, rate, 1.0, *[-hazard] * 3)
        slope = hazard / np.expm1(hazard)
        logs = np.log(-np.expm1(-hazard)), slope, slope * (1 - hazard - slope)
        return location_scale_terms(z, rate, 1.0, *logs)

    def constant(self, outcome: Outcome) -> Array:
        return -outcome.log_y

    def mean(self, eta: Sequence[Array], extras: Extras) -> Array:
        return np.asarray(np.exp(eta[0] + gammaln(1 + np.exp(extras[0]))))

    def variance(self, eta: Sequence[Array], extras: Extras) -> Array:
        return np.asarray((self.mean(eta, extras) * np.exp(extras[0])) ** 2)

    def cdf(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Array:
        return np.asarray(-np.expm1(-np.exp(_log_hazard(outcome, eta, extras))))

    def survival(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Array:
        return np.asarray(np.exp(-np.exp(_log_hazard(outcome, eta, extras))))

    def mean_below(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Array:
        below = gammainc(1 + np.exp(extras[0]), np.exp(_log_hazard(outcome, eta, extras)))
        return np.asarray(self.mean(eta, extras) * below)

    def draw(
        self, rng: np.random.Generator, eta: Sequence[Array], extras: Extras, trials: Array
    ) -> Array:
        return np.asarray(np.exp(eta[0]) * rng.weibull(np.exp(-extras[0]))).clip(TINY)


FAMILY = Weibull()
