"""Two parts: a logit says whether the response is 0, and a family without zeros gives the rest."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.parts.families._zeros import WithZeros
from cwmglm_cli.core.parts.family import Extras, Family, Outcome


class Hurdle(WithZeros):
    def __init__(self, positive: Family) -> None:
        super().__init__(positive, "zeros")

    def _positive(self, outcome: Outcome) -> Outcome:
        """With a stand-in for each 0, whose terms are then multiplied by 0."""
        return Outcome(np.where(outcome.y == 0, 0.5 if self.support == "unit" else 1.0, outcome.y))

    def terms(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Iterator[Array]:
        """f(0) = p, and otherwise f = (1 - p) g, where g has no zeros (Mullahy 1986)."""
        zero, count = 1.0 * (outcome.y == 0), len(self.extras)
        kept, share = 1 - zero, self.extras[-1].value(extras[-1])
        inner = (t * kept for t in self.inner.terms(self._positive(outcome), eta, extras[:-1]))
        yield next(inner) + (zero * extras[-1] - np.log1p(np.exp(extras[-1])))
        yield from islice(inner, count)
        yield zero - share
        for index in range(count):
            yield from islice(inner, count - index)
            yield np.zeros(1)  # The parts have no parameter in common.
        yield share * (1 - share)

    def constant(self, outcome: Outcome) -> Array:
        return np.asarray(self.inner.constant(self._positive(outcome)) * (outcome.y != 0))
