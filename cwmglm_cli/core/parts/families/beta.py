"""The beta distribution, with variance mean (1 - mean) phi / (1 + phi). 1/phi is its precision."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import betainc, expit

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.parts.derivatives import log_gamma_terms
from cwmglm_cli.core.parts.family import Extra, Extras, Family, Outcome


def _shapes(eta: Sequence[Array], extras: Extras) -> tuple[Array, Array]:
    odds = np.exp(eta[0])
    b = np.exp(-extras[0]) / (1 + odds)
    return b * odds, b


class Beta(Family):
    support = "unit"
    default_link = "logit"
    bounds = (-100.0, 100.0)
    links = ("logit", "probit", "cloglog")
    extras = (Extra("phi"),)
    variance_power = 1
    has_deviance = False

    def terms(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Iterator[Array]:
        """With the shapes a = mean/phi and b = (1 - mean)/phi (Ferrari and Cribari-Neto 2004),

        l = (a - 1) log y + (b - 1) log(1 - y) - log B(a, b)
        dl/deta = a b / (a + b) · (logit(y) - digamma(a) + digamma(b))
        """
        (a, b), precision = _shapes(eta, extras), np.exp(-extras[0])
        log_y, log_rest = outcome.log_y, np.log1p(-outcome.y)
        of_a, of_b, of_sum = map(log_gamma_terms, (a, b, precision))
        yield of_sum[0] - of_a[0] - of_b[0] + a * log_y + b * log_rest
        score_a, score_b = log_y - of_a[1], log_rest - of_b[1]
        slope = a * b / precision
        mean_score = slope * (score_a - score_b)
        dispersion_score = -(a * score_a + b * score_b + precision * of_sum[1])
        yield from (mean_score, dispersion_score)
        curve_a, curve_b = of_a[2], of_b[2]
        yield slope * slope * (curve_a + curve_b) - mean_score * (b - a) / precision
        curve_a, curve_b = a * curve_a, b * curve_b
        yield mean_score - slope * (curve_a - curve_b)
        yield dispersion_score + a * curve_a + b * curve_b - precision**2 * of_sum[2]

    def constant(self, outcome: Outcome) -> Array:
        return np.asarray(-outcome.log_y - np.log1p(-outcome.y))

    def variance(self, eta: Sequence[Array], extras: Extras) -> Array:
        return np.asarray(expit(eta[0]) * expit(-eta[0]) * expit(extras[0]))

    def cdf(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Array:
        return np.asarray(betainc(*_shapes(eta, extras), outcome.y))

    def survival(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Array:
        return self.cdf(Outcome(1 - outcome.y), [-eta[0]], extras)

    def mean_below(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Array:
        a, b = _shapes(eta, extras)
        return np.asarray(expit(eta[0]) * betainc(a + 1, b, outcome.y))

    def draw(
        self, rng: np.random.Generator, eta: Sequence[Array], extras: Extras, trials: Array
    ) -> Array:
        return np.asarray(rng.beta(*_shapes(eta, extras))).clip(1e-300, 1 - 2**-53)


FAMILY = Beta()
