"""Counts that are seen only above a floor: f(y) / P(Y > floor)."""

from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement, islice

import numpy as np

from cwmglm_cli.core.arrays import TINY, Array
from cwmglm_cli.core.parts.family import Extras, Family, Outcome
from cwmglm_cli.core.quantiles import invert_cdf

_REDRAWS = 12


class Truncated(Family):
    support = "count"
    has_deviance = False

    def __init__(self, counts: Family, floor: int) -> None:
        self.counts, self._floor = counts, Outcome(np.full(1, float(floor)))
        self.default_link, self.links, self.extras = (
            counts.default_link,
            counts.links,
            counts.extras,
        )
        # The chance of passing the floor is about mean^(floor + 1), and must not underflow.
        self.bounds = (-200.0 / (floor + 1), 100.0)

    def terms(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Iterator[Array]:
        terms = zip(
            self.counts.terms(outcome, eta, extras), self._passing(eta, extras), strict=True
        )
        return (term - passing for term, passing in terms)

    def _passing(self, eta: Sequence[Array], extras: Extras) -> Iterator[Array]:
        """The terms of log P(Y > floor). At a floor of 0 that is log(1 - f(0))."""
        if self._floor.y[0]:
            yield from self.counts.tail_terms(self._floor, eta, extras, upper=True)
            return
        at_zero = self.counts.terms(self._floor, eta, extras)
        passing = np.maximum(-np.expm1(next(at_zero)), TINY)
        yield np.log(passing)
        odds = 1 / passing - 1
        scores = list(islice(at_zero, 1 + len(extras)))
        yield from (-odds * score for score in scores)
        for left, right in combinations_with_replacement(scores, 2):
            yield odds * (left * (right / passing) - next(at_zero))

    def constant(self, outcome: Outcome) -> Array | float:
        return self.counts.constant(outcome)

    def _given_seen(self, values: Array, eta: Sequence[Array], extras: Extras) -> Array:
        return np.asarray(values / np.maximum(self.counts.survival(self._floor, eta, extras), TINY))

    def mean(self, eta: Sequence[Array], extras: Extras) -> Array:
        unseen = self.counts.mean_below(self._floor, eta, extras)
        mean = self._given_seen(self.counts.mean(eta, extras) - unseen, eta, extras)
        return np.asarray(np.maximum(mean, self._floor.y + 1))

    def variance(self, eta: Sequence[Array], extras: Extras) -> Array:
        return self.counts.variance(eta, extras)

    def survival(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Array:
        above = self.counts.survival(Outcome(np.maximum(outcome.y, self._floor.y)), eta, extras)
        return self._given_seen(above, eta, extras)

    def cdf(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Array:
        return 1 - self.survival(outcome, eta, extras)

    def mean_below(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Array:
        ends = Outcome(np.maximum(outcome.y, self._floor.y)), self._floor
        below, unseen = (self.counts.mean_below(end, eta, extras) for end in ends)
        return self._given_seen(below - unseen, eta, extras)

    def draw(
        self, rng: np.random.Generator, eta: Sequence[Array], extras: Extras, trials: Array
    ) -> Array:
        """By drawing again; and where that seldom passes the floor, by inversion."""
        drawn, waiting = np.zeros(len(trials)), np.arange(len(trials))

        def of(index: Array) -> tuple[list[Array], list[Array]]:
            return [eta[0][index]], [extra[index] for extra in extras]

        for _ in range(_REDRAWS):
            drawn[waiting] = self.counts.draw(rng, *of(waiting), trials[waiting])
            waiting = waiting[drawn[waiting] <= self._floor.y]
        levels, centre = rng.random(len(waiting)), np.full(len(waiting), self._floor.y[0])

        def excess(y: Array, index: Array) -> Array:
            return np.asarray(self.cdf(Outcome(y), *of(waiting[index])) - levels[index])

        drawn[waiting] = invert_cdf(excess, 0.0, centre, 0 * centre, whole=True)
        return drawn
