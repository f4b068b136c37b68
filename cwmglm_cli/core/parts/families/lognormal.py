"""The lognormal distribution. The predictor is the mean of log y, but the density is of y."""

from collections.abc import Sequence

import numpy as np

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.parts.families.gaussian import Gaussian
from cwmglm_cli.core.parts.family import Extras, Outcome
from cwmglm_cli.core.parts.links import normal_cdf


class Lognormal(Gaussian):
    support = "positive"
    default_link = "log"
    links = ("log",)
    variance_power = 2
    has_deviance = False

    def _normal_values(self, outcome: Outcome) -> Array:
        return outcome.log_y

    def constant(self, outcome: Outcome) -> Array:
        return -outcome.log_y

    def mean(self, eta: Sequence[Array], extras: Extras) -> Array:
        return np.asarray(np.exp(eta[0] + np.exp(extras[0]) / 2))

    def variance(self, eta: Sequence[Array], extras: Extras) -> Array:
        return np.asarray(self.mean(eta, extras) ** 2 * np.expm1(np.exp(extras[0])))

    def mean_below(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Array:
        below = normal_cdf(self._z(outcome, eta, extras) - np.exp(extras[0] / 2))
        return np.asarray(self.mean(eta, extras) * below)

    def draw(
        self, rng: np.random.Generator, eta: Sequence[Array], extras: Extras, trials: Array
    ) -> Array:
        return np.asarray(np.exp(super().draw(rng, eta, extras, trials)))


FAMILY = Lognormal()
