"""The negative binomial distribution, with variance mean + alpha · mean²."""

from collections.abc import Iterator, Sequence

import numpy as np
lazy from scipy.special import betainc

from cwmglm_cli.core.arrays import Array, log_factorial
from cwmglm_cli.core.parts.derivatives import log_gamma_terms
from cwmglm_cli.core.parts.family import Extra, Extras, Family, Outcome

_SERIES_FROM = 1e3
_MOST_SUMMED = 16


def rising_factorial(outcome: Outcome, size: Array) -> list[Array]:
    """R = log(gamma(y + size) / gamma(size) / size^y), and its two derivatives in -log(size).

    With one size for all rows, each distinct count is computed once. Otherwise small counts take
    the sum R = sum_{j < y} log(1 + j/size), which is several times as quick as gamma functions.
    """
    if size.shape[-1] == 1:
        return outcome.by_count(lambda counts: _by_gamma(counts, size))
    if len(outcome.y) == 1:  # One count for all rows, as at a truncation.
        return _by_gamma(outcome.y, size) if outcome.y[0] else [np.zeros(size.shape)] * 3
    order, places, y = outcome.descending
    size, terms = size.take(order, axis=-1), np.zeros((3, *size.shape))
    large, *above = (-y).searchsorted(-np.arange(_MOST_SUMMED, 0, -1)).tolist()
    terms[..., :large] = _by_gamma(y[:large], size[..., :large])
    for j, stop in enumerate(reversed(above), 1):
        if stop > large:
            ratio, (value, slope, curvature) = j / size[..., large:stop], terms[..., large:stop]
            value += np.log1p(ratio)
            rest = 1 + ratio
            ratio /= rest
            slope += ratio
            curvature += ratio / rest
    return list(terms.take(places, axis=-1))


def _by_gamma(y: Array, size: Array) -> list[Array]:
    """Near the Poisson limit the differences cancel, so Stirling's series takes over."""
    whole = y + size
    logs, slopes, curvatures = (
        upper - lower
        for upper, lower in zip(log_gamma_terms(whole), log_gamma_terms(size), strict=True)
    )
    gap = size * slopes
    exact = [logs - y * np.log(size), y - gap, gap + size * size * curvatures]
    if not (size >= _SERIES_FROM).any():
        return exact
    growth, share = np.log1p(y / size), y / whole
    late = share * (2 * (1 - share) ** 2 + 2 - share)
    series = [
        (whole - 0.5) * growth - y - share / (12 * size),
        y - size * growth - share / 2 - share * (2 - share) / (12 * size),
        size * (growth - share) - share * (1 - share) / 2 - late / (12 * size),
    ]
    return [np.where(size < _SERIES_FROM, *pair) for pair in zip(exact, series, strict=True)]


class NegativeBinomial(Family):
    support = "count"
    default_link = "log"
    bounds = (-600.0, 100.0)
    links = ("log", "identity")
    exact_tail_slope = True
    extras = (Extra("alpha", start=-1.0, low=np.log(1e-10), high=np.log(1e6)),)

    def terms(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Iterator[Array]:
        """With size = 1/alpha and R the `rising_factorial`,

        l = R + y eta - (y + size) log(1 + alpha mean) - log y!
        dl/deta = (y - mean) / (1 + alpha mean)
        """
        y, size = outcome.y, np.exp(-extras[0])
        rising, rising_slope, rising_curvature = rising_factorial(outcome, size)
        excess = np.exp(eta[0] + extras[0])
        log_inflation = np.log1p(excess)
        whole = y + size
        yield rising + y * eta[0] - whole * log_inflation
        deflation = 1 / (1 + excess)
        share = excess * deflation
        posterior_mean = whole * share
        log_inflation *= size
        score = y - posterior_mean
        yield from (score, rising_slope + log_inflation - posterior_mean)
        posterior_mean *= deflation
        yield from (posterior_mean, share * score)
        yield log_inflation - 2 * size * share + posterior_mean - rising_curvature

    def constant(self, outcome: Outcome) -> Array:
        return -log_factorial(outcome.y)

    def size(self, eta: Sequence[Array], extras: Extras) -> Array:
        """The shape of the gamma distribution of the Poisson rates."""
        return np.asarray(np.exp(-extras[0]))

    def variance(self, eta: Sequence[Array], extras: Extras) -> Array:
        return np.asarray(np.exp(eta[0]) + np.exp(2 * eta[0]) / self.size(eta, extras))

    def cdf(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Array:
        size, above = self.size(eta, extras), self.survival(outcome, eta, extras)
        # Near the Poisson limit this argument rounds to 1, so it serves only in the lower tail.
        below = betainc(size, outcome.y + 1, size / (size + np.exp(eta[0])))
        return np.where(above < 0.999, 1 - above, below)

    def survival(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Array:
        size, mean = self.size(eta, extras), np.exp(eta[0])
        return np.asarray(betainc(outcome.y + 1, size, mean / (size + mean)))

    def mean_below(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Array:
        size, mean = self.size(eta, extras), np.exp(eta[0])
        above = betainc(np.maximum(outcome.y, 1), size + 1, mean / (size + mean))
        return np.asarray(mean * (1 - above) * (outcome.y > 0))

    def draw(
        self, rng: np.random.Generator, eta: Sequence[Array], extras: Extras, trials: Array
    ) -> Array:
        size = self.size(eta, extras)
        return np.asarray(rng.poisson(np.minimum(rng.gamma(size, np.exp(eta[0]) / size), 1e18)))


FAMILY = NegativeBinomial()
