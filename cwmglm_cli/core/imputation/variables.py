"""A variable in the chained equations: how it predicts the others, and how it is drawn."""

from statistics import NormalDist

import numpy as np

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.imputation.mean_matching import Donors, drawn_levels, drawn_numbers

_SKEWED = 1.0
_KNOTS = 200


class ImputedVariable:
    """Only its distinct observed `values` are drawn, so a cell is held as an index among them."""

    def __init__(self, cells: Array, categorical: bool) -> None:
        self.blank = np.isnan(cells)
        self.values, self.observed, counts = np.unique(cells[~self.blank], False, True, True)
        self.categorical = categorical or len(self.values) <= 2
        # (values, predictors). A number's last predictor is the scale on which it is drawn.
        self.predictors = (
            np.eye(len(self.values))[:, 1:]
            if self.categorical
            else _standard_and_normal_scores(self.values, counts)
        )

    @property
    def linear(self) -> slice:
        """Its predictors, without the normal scores."""
        return slice(None if self.categorical else 1)

    def nearest(self, numbers: Array, scale: Array | None = None) -> Array:
        """The indices of the observed values that are closest."""
        scale = self.values if scale is None else scale
        return np.asarray(((scale[:-1] + scale[1:]) / 2).searchsorted(numbers))

    def draw(self, donors: Donors, own: Array, design: Array, rng: np.random.Generator) -> Array:
        """Indices for the rows of `design`, from donors whose indices are `own`."""
        if self.categorical:
            return drawn_levels(donors, own, design, rng)
        scale = self.predictors[:, -1]
        return self.nearest(drawn_numbers(donors, scale[own], design, rng), scale)


def _standard_and_normal_scores(values: Array, counts: Array) -> Array:
    """The standardised values; and if their absolute skewness is 1 or more, normal scores too.

    A normal score is Phi^-1((midrank - 1/2) / n), interpolated between knots. With both, it
    matters little whether the analysis takes the variable or its logarithm.
    """
    shares = counts / counts.sum()
    standard = (values - shares @ values) / np.ptp(values)
    standard /= np.sqrt(shares @ standard**2)
    if abs(shares @ standard**3) < _SKEWED:
        return np.reshape(standard, (-1, 1))
    ranks = shares.cumsum() - shares / 2
    normal = NormalDist()
    knots = np.linspace(normal.inv_cdf(ranks[0]), normal.inv_cdf(ranks[-1]), _KNOTS)
    return np.column_stack([standard, np.interp(ranks, [*map(normal.cdf, knots)], knots)])
