"""Two ways to evaluate the normal part: from products of the variables, or from residuals."""

from collections.abc import Callable, Sequence

import numpy as np

from cwmglm_cli.core.arrays import (
    Array,
    diagonal,
    multiplicities,
    pack,
    packed_positions,
    pair_products,
    sweep,
    unpack,
    upper_triangle,
)
from cwmglm_cli.core.codebook import Variable
from cwmglm_cli.core.parts.base import CurvedPart, LinearPart, Part
from cwmglm_cli.core.parts.normal.part import Normal
from cwmglm_cli.core.parts.normal.patterns import Completion, Patterns
from cwmglm_cli.core.rows import Rows

_MOST_WITH_PRODUCTS = 24


class ProductNormal(Normal, LinearPart):
    """The features are 1, the variables and their products."""

    # Products cancel for a class that is tight and far from the centre; residuals then serve.
    _least_variance = 1e-8

    def __init__(self, variables: Sequence[Variable], model: str) -> None:
        super().__init__(variables, model, blanks=False)
        self.feature_count = self.width
        self._scalings = tuple((v.name, v.centre, v.scale) for v in variables)

    def features(self, rows: Rows, out: Array) -> float:
        out[0] = 1
        pair_products(self._standardised(rows, out[1 : 1 + self.size]), out[1 + self.size :])
        if rows.products is not None:
            rows.products[self._scalings] = out
        return -self._log_scale

    def coefficients(self, theta: Array) -> Array:
        """Sweeping [[0, mu'], [mu, Sigma]] gives Q, with log f = peak + (1, x)' Q (1, x) / 2."""
        size, flat = self.size, theta.reshape(-1, self.width).T
        bordered = flat.take(packed_positions(size + 1) - 1, axis=0)
        bordered[0, 0] = 0
        variances = bordered.diagonal()[:, 1:].copy()
        peaks = self._peaks(flat[:size].T, variances, sweep(bordered, 1).T)
        weights = bordered[upper_triangle(size + 1)].T * (multiplicities(size + 1) / 2)
        weights[:, 0] += peaks
        return np.asarray(weights.reshape(theta.shape))

    def _moments(self, theta: Array, statistics: Array) -> tuple[Array, Array]:
        return _mean_and_scatter(statistics, self.size)

    def precise(self) -> Part:
        part = ResidualNormal(self.variables, self.model, blanks=False)
        return part.in_each_row() if self.by_row else part


class ResidualNormal(Normal, CurvedPart):
    """Sums are about each class's current mean. It suits blanks and many variables too."""

    _least_variance = 1e-26

    def __init__(self, variables: Sequence[Variable], model: str, blanks: bool) -> None:
        super().__init__(variables, model, blanks)
        self.iterative = True
        self.row_cost = 2 * self.size
        self.class_cost = 2 * self.size

    def statistic_count(self, k: int) -> int:
        return self.width

    def digest(self, rows: Rows) -> tuple[Patterns, Array | float]:
        patterns = Patterns(self._standardised(rows))
        if patterns.observed is None:
            return patterns, -self._log_scale
        return patterns, -np.log(self._scales) @ patterns.observed

    def prepare(self, theta: Array) -> Array:
        means, whiteners, peaks = self._whiteners(theta)
        flat = whiteners.reshape(*peaks.shape, -1)
        return np.concatenate([means, flat, peaks[..., None]], axis=-1)

    def evaluate(self, prepared: Array, digest: Patterns) -> tuple[Array, Callable[[Array], Array]]:
        size = self.size
        whiteners = prepared[..., size:-1].reshape(*prepared.shape[:-1], size, size)
        precisions = whiteners.mT @ whiteners if digest.groups else whiteners
        completion = Completion(digest, prepared[..., :size], precisions)
        residuals = completion.residuals
        work = whiteners @ residuals
        distances = np.einsum("...ar,...ar->...r", work, work)

        def statistics(memberships: Array) -> Array:
            roots = np.sqrt(memberships)[..., None, :]
            np.multiply(residuals, roots, out=work)
            scatter = pack(work @ work.mT + completion.hidden_scatter(memberships))
            sizes = memberships.sum(axis=-1, keepdims=True)
            return np.concatenate([sizes, (work @ roots.mT)[..., 0], scatter], axis=-1)

        return prepared[..., -1:] + completion.log_correction - distances / 2, statistics

    def _moments(self, theta: Array, statistics: Array) -> tuple[Array, Array]:
        shift, scatter = _mean_and_scatter(statistics, self.size)
        # After a long move of the mean, rounding could leave a tight class's variance negative.
        diagonal(scatter)[:] += 1e-13 * shift * shift
        return theta[..., : self.size] + shift, scatter


def _mean_and_scatter(sums: Array, size: int) -> tuple[Array, Array]:
    """From the weighted sums of 1, of the variables and of their products."""
    averages = sums[..., 1:] / sums[..., :1]
    means = averages[..., :size]
    return means, unpack(averages[..., size:]) - means[..., None] * means[..., None, :]


def normal_part(variables: Sequence[Variable], model: str, blanks: bool) -> Normal:
    """The faster of the two evaluations that can handle these variables."""
    if blanks or len(variables) > _MOST_WITH_PRODUCTS:
        return ResidualNormal(variables, model, blanks)
    return ProductNormal(variables, model)
