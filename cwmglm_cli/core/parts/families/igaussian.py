"""The inverse Gaussian distribution, with variance phi · mean³."""

from collections.abc import Iterator, Sequence

import numpy as np
lazy from scipy.special import log_ndtr

from cwmglm_cli.core.arrays import LOG_2PI, Array
from cwmglm_cli.core.parts.family import Extra, Extras, Family, Outcome
from cwmglm_cli.core.parts.links import normal_cdf


def _standardised(outcome: Outcome, log_mean: Array, log_phi: Array) -> tuple[Array, Array]:
    """z and m, where F(y) = Phi(z) + m.

    With t = y/mean and s = sqrt(phi y), z = (t - 1)/s and m = exp(2/(phi mean)) Phi(-(t + 1)/s).
    """
    root, ratio = np.sqrt(np.exp(-log_phi) / outcome.y), outcome.y * np.exp(-log_mean)
    mirrored = 2 * np.exp(-log_phi - log_mean) + log_ndtr(-root * (ratio + 1))
    return root * (ratio - 1), np.exp(mirrored)


class InverseGaussian(Family):
    support = "positive"
    default_link = "log"
    bounds = (-100.0, 100.0)
    links = ("log", "inverse", "identity")
    extras = (Extra("phi"),)
    variance_power = 3
    exponential = True

    def terms(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Iterator[Array]:
        """With t = y/mean and D/2 = (t - 1)² / (2 phi y),

        l = -log(2 pi phi y³)/2 - D/2
        dl/deta = t (t - 1) / (phi y)          dl/dlog phi = D/2 - 1/2
        """
        ratio = outcome.y * np.exp(-eta[0])
        excess = ratio - 1
        weight = np.exp(-extras[0]) * (1 / outcome.y)
        half_deviance = 0.5 * weight * excess * excess
        yield -0.5 * (extras[0] + LOG_2PI) - half_deviance
        weight = weight * ratio
        score = weight * excess
        yield score
        yield half_deviance - 0.5
        yield from (weight * (ratio + excess), score, half_deviance)

    def constant(self, outcome: Outcome) -> Array:
        return -1.5 * outcome.log_y

    def variance(self, eta: Sequence[Array], extras: Extras) -> Array:
        return np.asarray(np.exp(extras[0] + 3 * eta[0]))

    def cdf(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Array:
        z, mirrored = _standardised(outcome, eta[0], extras[0])
        return np.asarray(normal_cdf(z) + mirrored)

    def survival(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Array:
        z, mirrored = _standardised(outcome, eta[0], extras[0])
        return np.asarray(normal_cdf(-z) - mirrored)

    def mean_below(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Array:
        z, mirrored = _standardised(outcome, eta[0], extras[0])
        return np.asarray(np.exp(eta[0]) * (normal_cdf(z) - mirrored))

    def draw(
        self, rng: np.random.Generator, eta: Sequence[Array], extras: Extras, trials: Array
    ) -> Array:
        return np.asarray(rng.wald(np.exp(eta[0]), np.exp(-extras[0])))


FAMILY = InverseGaussian()
