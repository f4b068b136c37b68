"""A count distribution with a share of extra zeros in each class."""

from collections.abc import Iterator, Sequence

import numpy as np

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.parts.derivatives import at_rows, spliced
from cwmglm_cli.core.parts.families._zeros import WithZeros
from cwmglm_cli.core.parts.family import Extras, Family, Outcome


class ZeroInflated(WithZeros):
    def __init__(self, counts: Family) -> None:
        super().__init__(counts, "inflation")

    def terms(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Iterator[Array]:
        """f(0) = p + (1 - p) g(0), and otherwise f = (1 - p) g (Lambert 1992).

        At a 0, w = (1 - p) g(0) / f(0) is the posterior probability that it is an ordinary count.
        With s and H the score and the information of g, those of f are w s and
        w H - w (1 - w) s s'. The score of logit(p) is 1 - w - p. At other counts w = 1.
        """
        inner = self.inner.terms(outcome, eta, extras[:-1])
        share, zeros, log_density = self.extras[-1].value(extras[-1]), outcome.zeros, next(inner)
        logit, zero_share = at_rows(extras[-1], zeros), at_rows(share, zeros)

        def at_zeros(values: Array, elsewhere: Array | float) -> Array:
            """Only rows of 0 can be extra zeros, so only they need the mixing formulas."""
            return spliced(elsewhere, log_density.shape, (zeros, values))

        counted = log_density.take(zeros, axis=-1)
        odds = np.exp(np.maximum(counted - logit, -500))
        yield at_zeros(logit + np.log1p(odds), log_density) - np.log1p(np.exp(extras[-1]))
        extra = 1 / (1 + odds)
        ordinary, doubt = odds * extra, odds * extra * extra
        firsts = [next(inner) for _ in self.extras]
        zero_firsts = [first.take(zeros, axis=-1) for first in firsts]
        for first, zero_first in zip(firsts, zero_firsts, strict=True):
            yield at_zeros(ordinary * zero_first, first)
        yield at_zeros(extra - zero_share, -share)
        for index, left in enumerate(zero_firsts):
            for right in zero_firsts[index:]:
                second = next(inner)
                yield at_zeros(
                    ordinary * second.take(zeros, axis=-1) - doubt * left * right, second
                )
            yield at_zeros(doubt * left, 0.0)
        yield at_zeros(zero_share * (1 - zero_share) - doubt, share * (1 - share))

    def constant(self, outcome: Outcome) -> Array | float:
        return self.inner.constant(outcome)
