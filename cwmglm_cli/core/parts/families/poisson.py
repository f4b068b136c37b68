"""The Poisson distribution."""

from collections.abc import Iterator, Sequence

import numpy as np
lazy from scipy.special import pdtr, pdtrc

from cwmglm_cli.core.arrays import Array, log_factorial
from cwmglm_cli.core.parts.family import Extras, Family, Outcome


class Poisson(Family):
    support = "count"
    default_link = "log"
    bounds = (-600.0, 100.0)
    links = ("log", "identity")
    exponential = exact_tail_slope = True

    def terms(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Iterator[Array]:
        mean = np.exp(eta[0])
        log_density = outcome.y * eta[0]
        log_density -= mean
        yield log_density
        yield outcome.y - mean
        yield mean

    def constant(self, outcome: Outcome) -> Array:
        return -log_factorial(outcome.y)

    def variance(self, eta: Sequence[Array], extras: Extras) -> Array:
        return self.mean(eta, extras)

    def cdf(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Array:
        return np.asarray(pdtr(outcome.y, np.exp(eta[0])))

    def survival(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Array:
        return np.asarray(pdtrc(outcome.y, np.exp(eta[0])))

    def mean_below(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Array:
        below = self.cdf(Outcome(np.maximum(outcome.y - 1, 0)), eta, extras)
        return np.asarray(np.exp(eta[0]) * below * (outcome.y > 0))

    def draw(
        self, rng: np.random.Generator, eta: Sequence[Array], extras: Extras, trials: Array
    ) -> Array:
        return np.asarray(rng.poisson(np.exp(eta[0]).clip(max=1e18)))


FAMILY = Poisson()
