"""Predictive mean matching (Little 1988): a row borrows from a donor whose prediction is close.

So the regression need only order the rows rightly. The donors supply the link and the spread.
"""

from typing import NamedTuple

import numpy as np

from cwmglm_cli.core.arrays import Array

_MOST_DONORS, _FEWEST_DONORS = 10, 3
_TIE_BREAK = 1e-9


class Donors(NamedTuple):
    """The rows that have a variable."""

    design: Array
    """(rows, predictors), of about unit scale, with the intercept first."""
    weights: Array

    def take(self, index: Array) -> Donors:
        return Donors(self.design[index], self.weights[index])

    def coefficients(self, target: Array) -> Array:
        """Ridge regression: (X'WX + r I)^-1 X'W target, with the intercept left free.

        For n rows and p predictors r = sum(w) (p/n)³, which matters only as p nears n.
        """
        rows, width = self.design.shape
        weighted = self.design.T * self.weights
        gram = weighted @ self.design
        gram.flat[width + 1 :: width + 1] += gram[0, 0] * ((width / rows) ** 3 + 1e-9)
        return np.linalg.solve(gram, weighted @ target)

    def match(self, target: Array, design: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """A donor for each row of `design`, and that row's prediction less the donor's.

        It is drawn, by weight, from the 3 to 10 donors whose predictions are nearest.
        """
        coefficients = self.coefficients(target)
        own, wanted = (
            rows @ coefficients + _TIE_BREAK * rng.random(len(rows))
            for rows in (self.design, design)
        )
        order = np.argsort(own)
        own, ends = own[order], np.concatenate([[0], self.weights[order].cumsum()])
        count = min(_MOST_DONORS, max(_FEWEST_DONORS, len(own) // 5), len(own))
        # The nearest `count` move up by one as the row passes the middle of those at their ends.
        first = ((own[:-count] + own[count:]) / 2).searchsorted(wanted)
        places = ends[first] + rng.random(len(wanted)) * (ends[first + count] - ends[first])
        chosen = (ends.searchsorted(places, "right") - 1).clip(max=len(own) - 1)
        return order[chosen], wanted - own[chosen]


def drawn_numbers(donors: Donors, values: Array, design: Array, rng: np.random.Generator) -> Array:
    """Local residual draws: yhat + (y - yhat) of the donor.

    Unlike the donor's own value, that reaches where donors are scarce.
    """
    chosen, differences = donors.match(values, design, rng)
    return np.asarray(values[chosen] + differences)


def drawn_levels(donors: Donors, levels: Array, design: Array, rng: np.random.Generator) -> Array:
    """A binary tree of matches: to the upper or lower half of the levels, then within that half."""
    present = np.flatnonzero(np.bincount(levels))
    drawn = np.full(len(design), present[0])
    if len(present) > 1 and len(design):
        upper = levels >= present[len(present) // 2]
        goes_up = upper[donors.match(1.0 * upper, design, rng)[0]]
        if len(present) == 2:
            return np.asarray(present[1 * goes_up])
        for own, rows in ((upper, goes_up), (~upper, ~goes_up)):
            drawn[rows] = drawn_levels(donors.take(own), levels[own], design[rows], rng)
    return drawn
