"""The binomial distribution."""

from collections.abc import Iterator, Sequence

import numpy as np
lazy from scipy.special import betainc

from cwmglm_cli.core.arrays import Array, log_choose
from cwmglm_cli.core.parts.family import Extras, Family, Outcome


class Binomial(Family):
    support = "successes"
    default_link = "logit"
    bounds = (-600.0, 600.0)
    links = ("logit", "probit", "cloglog", "log", "identity")
    exponential = True

    def terms(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Iterator[Array]:
        odds = np.exp(eta[0])
        yield outcome.y * eta[0] - outcome.trials * np.log1p(odds)
        failure = 1 / (1 + odds)
        success = odds * failure
        # Written on both sides, so that a probability near 1 keeps its digits.
        yield outcome.y * failure - (outcome.trials - outcome.y) * success
        yield outcome.trials * success * failure

    def constant(self, outcome: Outcome) -> Array | float:
        return (
            log_choose(outcome.trials, outcome.y) if isinstance(outcome.trials, np.ndarray) else 0.0
        )

    def variance(self, eta: Sequence[Array], extras: Extras) -> Array:
        return np.asarray(self.mean(eta, extras) * self.mean([-eta[0]], extras))

    def cdf(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Array:
        spare = outcome.trials - outcome.y
        below = betainc(np.maximum(spare, 1), outcome.y + 1, self.mean([-eta[0]], extras))
        return np.asarray(np.where(spare > 0, below, 1.0))

    def draw(
        self, rng: np.random.Generator, eta: Sequence[Array], extras: Extras, trials: Array
    ) -> Array:
        return np.asarray(rng.binomial(trials.astype(np.int64), self.mean(eta, extras)))


FAMILY = Binomial()
