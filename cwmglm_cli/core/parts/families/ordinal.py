"""Ordered levels: P(y <= level l) = F(cut_l - x'b), with F logistic or normal.

The first cut is held as minus the intercept, and the others as the logs of the gaps between cuts,
which keeps them in order.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from cwmglm_cli.core.arrays import TINY, Array
from cwmglm_cli.core.parts.families.multinomial import Multinomial
from cwmglm_cli.core.parts.family import Extra, Extras, Outcome
from cwmglm_cli.core.parts.links import LINKS

_NEVER = 1e4


class Ordinal(Multinomial):
    links = ("logit", "probit")
    ordered = True
    has_deviance = False

    def for_levels(self, count: int, link: str) -> Ordinal:
        family = Ordinal()
        # To start with, the levels are equally likely.
        starts = np.log(np.diff(LINKS[link].predictor(np.arange(1, count) / count))).tolist()
        family.extras = tuple(Extra("gap", one, low=np.log(1e-10)) for one in starts)
        family.default_link = link
        return family

    def _cuts(self, eta: Sequence[Array], extras: Extras) -> Array:
        """(..., levels + 1), from minus to plus infinity."""
        zero = np.zeros((*eta[0].shape[:-1], 1))
        cuts = np.concatenate([zero, *map(np.exp, extras)], axis=-1).cumsum(axis=-1)
        return np.concatenate([zero - _NEVER, cuts, zero + _NEVER], axis=-1)

    def terms(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Iterator[Array]:
        """log p, where p = F(u) - F(l) for the cuts above and below y, less eta."""
        y, link, cuts = outcome.y, LINKS[self.default_link], self._cuts(eta, extras)
        upper, lower = cuts.take(y + 1, axis=-1) - eta[0], cuts.take(y, axis=-1) - eta[0]
        # F is symmetric, and keeps its digits on the left.
        side = np.copysign(1.0, -upper - lower)
        upper, lower = side * upper, side * lower
        at_upper, at_lower = link.mean(upper), link.mean(lower)
        p = np.maximum(np.abs(at_upper - at_lower), TINY)
        yield np.log(p)
        (a, a_slope), (b, b_slope) = (
            link.derivatives(upper, at_upper),
            link.derivatives(lower, at_lower),
        )
        a, b, side = a / p, b / p, side / p
        # Minus the second derivatives: in u twice, in u and a shift of both, in that shift twice.
        only_upper = a * a - a_slope * side
        mixed = only_upper - a * b
        shift = a - b
        both = mixed + b_slope * side - b * shift
        # A gap moves u alone for its own level, and both cuts for the levels above.
        gaps = [(np.exp(g), 1.0 * (y == m), 1.0 * (y > m)) for m, g in enumerate(extras, 1)]
        scores = [gap * (a * own + shift * above) for gap, own, above in gaps]
        yield from (-shift, *scores, both)
        crossed = [gap * (mixed * own + both * above) for gap, own, above in gaps]
        yield from (-one for one in crossed)
        for m, (gap, own, above) in enumerate(gaps):
            yield gap * gap * (only_upper * own + both * above) - scores[m]
            yield from (gap * later for later in crossed[m + 1 :])

    def mean(self, eta: Sequence[Array], extras: Extras) -> Array:
        below = LINKS[self.default_link].mean(
            self._cuts(eta, extras)[..., None] - eta[0][..., None, :]
        )
        return np.diff(below, axis=-2)

    def draw(
        self, rng: np.random.Generator, eta: Sequence[Array], extras: Extras, trials: Array
    ) -> Array:
        cuts = np.cumsum([0 * eta[0], *map(np.exp, extras)], axis=0)
        latent = eta[0] + LINKS[self.default_link].predictor(rng.random(len(trials)))
        return np.asarray((cuts < latent).sum(axis=0))


FAMILY = Ordinal()
