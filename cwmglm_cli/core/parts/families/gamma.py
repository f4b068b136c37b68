"""The gamma distribution, with variance phi · mean²."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import digamma, gammainc, gammaincc, gammaln, zeta

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.parts.family import Extra, Extras, Family, Outcome


class Gamma(Family):
    support = "positive"
    default_link = "log"
    bounds = (-100.0, 100.0)
    links = ("log", "inverse", "identity")
    extras = (Extra("phi"),)
    variance_power = 2
    exponential = exact_tail_slope = True

    def terms(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Iterator[Array]:
        """With the shape v = 1/phi, t = y/mean and D/2 = v (t - 1 - log t),

        l = v (log v - 1) - log gamma(v) - D/2 - log y
        dl/deta = v (t - 1)          dl/dlog phi = D/2 - v (log v - digamma(v))
        """
        shape, log_shape = np.exp(-extras[0]), -extras[0]
        log_ratio = outcome.log_y - eta[0]
        score = shape * (np.exp(log_ratio) - 1)
        half_deviance = score - shape * log_ratio
        yield shape * (log_shape - 1) - gammaln(shape) - half_deviance
        expected = shape * (log_shape - digamma(shape))
        yield score
        yield half_deviance - expected
        yield score + shape
        yield score
        yield half_deviance + (shape * (shape * zeta(2, shape) - 1) - expected)

    def constant(self, outcome: Outcome) -> Array:
        return -outcome.log_y

    def variance(self, eta: Sequence[Array], extras: Extras) -> Array:
        return np.asarray(np.exp(extras[0] + 2 * eta[0]))

    def cdf(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Array:
        return np.asarray(gammainc(np.exp(-extras[0]), outcome.y * np.exp(-extras[0] - eta[0])))

    def survival(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Array:
        return np.asarray(gammaincc(np.exp(-extras[0]), outcome.y * np.exp(-extras[0] - eta[0])))

    def mean_below(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Array:
        below = gammainc(np.exp(-extras[0]) + 1, outcome.y * np.exp(-extras[0] - eta[0]))
        return np.asarray(np.exp(eta[0]) * below)

    def draw(
        self, rng: np.random.Generator, eta: Sequence[Array], extras: Extras, trials: Array
    ) -> Array:
        return np.asarray(rng.gamma(np.exp(-extras[0]), np.exp(eta[0] + extras[0]))).clip(1e-300)


FAMILY = Gamma()
