"""The normal distribution."""

from collections.abc import Iterator, Sequence

import numpy as np
lazy from scipy.special import erfcx

from cwmglm_cli.core.arrays import LOG_2PI, Array
from cwmglm_cli.core.parts.derivatives import location_scale_terms
from cwmglm_cli.core.parts.family import Extra, Extras, Family, Outcome, Support
from cwmglm_cli.core.parts.links import normal_cdf


class Gaussian(Family):
    support: Support = "real"
    default_link = "identity"
    links: tuple[str, ...] = ("identity", "log", "inverse")
    extras = (Extra("variance"),)
    variance_power = 0
    exponential = least_squares = True

    def terms(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Iterator[Array]:
        """With r = y - eta and v = exp(held): l = -log(2 pi v)/2 - r²/(2v).

        Its scores are r/v and r²/(2v) - 1/2. Minus its second derivatives are 1/v, r/v and r²/(2v).
        """
        precision = np.exp(-extras[0])
        half_square = self._normal_values(outcome) - eta[0]
        score = half_square * precision
        half_square *= score
        half_square *= 0.5
        yield -0.5 * (extras[0] + LOG_2PI) - half_square
        yield score
        yield half_square - 0.5
        yield from (precision, score, half_square)

    def variance(self, eta: Sequence[Array], extras: Extras) -> Array:
        return np.asarray(np.exp(extras[0]))

    def cdf(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Array:
        return normal_cdf(self._z(outcome, eta, extras))

    def _z(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Array:
        return np.asarray((self._normal_values(outcome) - eta[0]) * np.exp(-extras[0] / 2))

    def _normal_values(self, outcome: Outcome) -> Array:
        return outcome.y

    def survival(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Array:
        return normal_cdf(-self._z(outcome, eta, extras))

    def mean_below(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Array:
        z = self._z(outcome, eta, extras)
        return np.asarray(eta[0] * normal_cdf(z) - np.exp((extras[0] - z * z - LOG_2PI) / 2))

    def tail_terms(
        self, outcome: Outcome, eta: Sequence[Array], extras: Extras, upper: bool
    ) -> Iterator[Array]:
        # Phi(w) = exp(-w²/2) · scaled / 2 keeps its digits far into the tail. Past 30 it is 1.
        z, sign = self._z(outcome, eta, extras), -1 if upper else 1
        w = np.minimum(sign * z, 30.0)
        scaled = erfcx(-np.sqrt(0.5) * w)
        mills = sign * np.sqrt(2 / np.pi) / scaled
        logs = np.log(scaled / 2) - w * w / 2, mills, -mills * (z + mills)
        return location_scale_terms(z, np.exp(-extras[0] / 2), 0.5, *logs)

    def draw(
        self, rng: np.random.Generator, eta: Sequence[Array], extras: Extras, trials: Array
    ) -> Array:
        return np.asarray(rng.normal(eta[0], np.exp(extras[0] / 2)))


FAMILY = Gaussian()
