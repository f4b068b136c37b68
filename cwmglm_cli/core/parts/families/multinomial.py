"""The multinomial logit. y is the level's index; each level but the first has a predictor."""

from collections.abc import Iterator, Sequence

import numpy as np

from cwmglm_cli.core.arrays import Array, choose_rows, normalise_logs
from cwmglm_cli.core.parts.family import Extras, Family, Outcome


def _shares(eta: Sequence[Array]) -> tuple[Array, Array]:
    """Each level's probability, on a new first axis, and the log of the sum of the odds."""
    logs = np.stack([np.zeros_like(eta[0]), *eta])
    return logs, normalise_logs(logs.reshape(len(logs), -1)).reshape(eta[0].shape)


class Multinomial(Family):
    """Means are probabilities, with the levels on axis -2."""

    support = "levels"
    default_link = "logit"
    links: tuple[str, ...] = ("logit",)

    def terms(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Iterator[Array]:
        shares, log_total = _shares(eta)
        chosen = [(outcome.y == level + 1).astype(float) for level in range(len(eta))]
        log_density = -log_total
        for indicator, predictor in zip(chosen, eta, strict=True):
            log_density += indicator * predictor
        yield log_density
        shares = shares[1:]
        for indicator, share in zip(chosen, shares, strict=True):
            yield indicator - share
        for index, share in enumerate(shares):
            yield share * (1 - share)
            negated = -share
            yield from (negated * later for later in shares[index + 1 :])

    def mean(self, eta: Sequence[Array], extras: Extras) -> Array:
        return np.moveaxis(_shares(eta)[0], 0, -2)

    def inverse_mean(self, mean: Array) -> Sequence[Array]:
        base, *others = np.moveaxis(np.log(mean.clip(1e-20)), -2, 0)
        return [level - base for level in others]

    def variance(self, eta: Sequence[Array], extras: Extras) -> Array:
        shares = self.mean(eta, extras)
        return np.asarray((shares * (1 - shares)).sum(axis=-2))

    def cdf(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Array:
        shares = self.mean(eta, extras)
        reached = np.arange(shares.shape[-2])[:, None] <= outcome.y
        return np.asarray((shares * reached).sum(axis=-2))

    def draw(
        self, rng: np.random.Generator, eta: Sequence[Array], extras: Extras, trials: Array
    ) -> Array:
        return choose_rows(self.mean(eta, extras), rng)


FAMILY = Multinomial()
