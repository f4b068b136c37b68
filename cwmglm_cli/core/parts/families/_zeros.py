"""What zero inflation and hurdles share: a 0 with some probability, or else another family."""

from collections.abc import Sequence

import numpy as np

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.parts.family import Extra, Extras, Family, Outcome


class WithZeros(Family):
    """The inner family's extras come first, then the logit of that probability."""

    has_deviance = False

    def __init__(self, inner: Family, name: str) -> None:
        self.inner, self.support, self.default_link = inner, inner.support, inner.default_link
        self.links, self.bounds = inner.links, inner.bounds
        self.variance_power = inner.variance_power
        self.dispersion_exponent = inner.dispersion_exponent
        self.extras = (*inner.extras, Extra(name, -1.5, low=-23.0, high=23.0, is_probability=True))

    def _shares(self, extras: Extras) -> tuple[Array, Array]:
        """The probability, and its complement."""
        return self.extras[-1].value(extras[-1]), self.extras[-1].value(-extras[-1])

    def mean(self, eta: Sequence[Array], extras: Extras) -> Array:
        return np.asarray(self._shares(extras)[1] * self.inner.mean(eta, extras[:-1]))

    def variance(self, eta: Sequence[Array], extras: Extras) -> Array:
        (share, rest), mean = self._shares(extras), self.inner.mean(eta, extras[:-1])
        return np.asarray(rest * (self.inner.variance(eta, extras[:-1]) + share * mean**2))

    def cdf(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Array:
        (share, rest), below = self._shares(extras), self.inner.cdf(outcome, eta, extras[:-1])
        return np.asarray(share * (outcome.y >= 0) + rest * below)

    def survival(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Array:
        (share, rest), above = self._shares(extras), self.inner.survival(outcome, eta, extras[:-1])
        return np.asarray(share * (outcome.y < 0) + rest * above)

    def mean_below(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Array:
        return np.asarray(
            self._shares(extras)[1] * self.inner.mean_below(outcome, eta, extras[:-1])
        )

    def draw(
        self, rng: np.random.Generator, eta: Sequence[Array], extras: Extras, trials: Array
    ) -> Array:
        values = self.inner.draw(rng, eta, extras[:-1], trials)
        return np.where(rng.random(values.shape) < self._shares(extras)[0], 0, values)
