"""Student's t distribution, with its squared scale and degrees of freedom estimated."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import betaln, digamma, stdtr, zeta

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.parts.family import Extra, Extras, Family, Outcome


class StudentT(Family):
    support = "real"
    default_link = "identity"
    links = ("identity", "log", "inverse")
    # Below 1 degree of freedom there is no mean to regress; at 10,000 it is the normal.
    extras = (Extra("scale2"), Extra("df", start=np.log(10), low=0.0, high=np.log(1e4)))
    variance_power = 0
    exact_tail_slope = True
    has_deviance = False

    def terms(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Iterator[Array]:
        """With r = y - eta and q = r² / (df scale²),

        l = -log B(df/2, 1/2) - log(df scale²)/2 - (df + 1)/2 log(1 + q)
        dl/deta = (df + 1) r / (df scale² (1 + q))
        """
        df = np.exp(extras[1])
        half, power = df / 2, (df + 1) / 2
        precision = np.exp(-extras[0] - extras[1])
        residual = outcome.y - eta[0]
        square = residual * residual * precision
        log_tail = np.log1p(square)
        yield -betaln(half, 0.5) - (extras[0] + extras[1]) / 2 - power * log_tail
        near = 1 / (1 + square)
        far = square * near
        weighted_residual = residual * near * precision
        scale_score = power * far - 0.5
        df_score = half * (digamma(power) - digamma(half) - log_tail) + scale_score
        yield from ((df + 1) * weighted_residual, scale_score, df_score)
        yield (df + 1) * precision * near * (near - far)
        location_scale = (df + 1) * weighted_residual * near
        yield from (location_scale, location_scale - df * weighted_residual)
        scale_scale = power * far * near
        yield from (scale_scale, scale_scale - half * far)
        trigamma_term = half * half * (zeta(2, half) - zeta(2, power))
        yield trigamma_term + scale_score - df_score + scale_scale - df * far

    def variance(self, eta: Sequence[Array], extras: Extras) -> Array:
        return np.asarray(np.exp(extras[0]))

    def cdf(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Array:
        return np.asarray(stdtr(np.exp(extras[1]), (outcome.y - eta[0]) * np.exp(-extras[0] / 2)))

    def survival(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Array:
        return self.cdf(Outcome(-outcome.y), [-eta[0]], extras)

    def mean_below(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Array:
        """eta F(y) - f(y) (df scale² + (y - eta)²) / (df - 1)."""
        df, square = np.exp(extras[1]), (outcome.y - eta[0]) ** 2
        density = np.exp(next(self.terms(outcome, eta, extras)))
        tail_term = density * (df * np.exp(extras[0]) + square) / np.maximum(df - 1, 1e-8)
        return np.asarray(eta[0] * self.cdf(outcome, eta, extras) - tail_term)

    def draw(
        self, rng: np.random.Generator, eta: Sequence[Array], extras: Extras, trials: Array
    ) -> Array:
        return np.asarray(eta[0] + np.exp(extras[0] / 2) * rng.standard_t(np.exp(extras[1])))


FAMILY = StudentT()
