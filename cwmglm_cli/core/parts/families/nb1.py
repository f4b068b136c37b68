"""The negative binomial distribution with variance mean · (1 + delta)."""

from collections.abc import Iterator, Sequence

import numpy as np

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.parts.families.nbinomial import NegativeBinomial, rising_factorial
from cwmglm_cli.core.parts.family import Extra, Extras, Outcome


class LinearNegativeBinomial(NegativeBinomial):
    bounds = (-100.0, 100.0)
    extras = (Extra("delta", low=np.log(1e-10), high=np.log(1e12)),)
    has_deviance = exact_tail_slope = False

    def size(self, eta: Sequence[Array], extras: Extras) -> Array:
        return np.asarray(np.exp(eta[0] - extras[0]))

    def terms(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Iterator[Array]:
        """log f = rising(y, size) + y eta - (y + size) log(1 + delta), with size = mean / delta."""
        y, size, delta = outcome.y, self.size(eta, extras), np.exp(extras[0])
        rising, slope, curvature = rising_factorial(outcome, size)
        log_inflation, share = np.log1p(delta), delta / (1 + delta)
        at_zero, whole = size * log_inflation, y + size
        yield rising + y * (eta[0] - log_inflation) - at_zero
        slope = slope + at_zero
        yield from (y - slope, slope - whole * share)
        curvature, size_share = at_zero - curvature, size * share
        yield from (curvature, size_share - curvature)
        yield curvature - 2 * size_share + whole * (share / (1 + delta))


FAMILY = LinearNegativeBinomial()
