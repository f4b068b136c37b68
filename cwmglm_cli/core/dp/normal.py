"""Normal covariates and the linear regression, under conjugate normal-inverse-Wishart priors.

Both are chains of regressions: each modelled column on the columns before it in its system. So one
Cholesky factor of one block-diagonal matrix of products gives every draw and every evidence.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cwmglm_cli.core.arrays import Array, pack
from cwmglm_cli.core.dp import overrelaxation
from cwmglm_cli.core.dp.block import Block, Groups, log_gamma

# Keeps the products of wild outliers positive definite, at about the size of their rounding error.
_RIDGE = 1e-12


class System(NamedTuple):
    """Consecutive columns: regressors, the first being 1, then the variables that they explain.

    All are 0 in a row that the system does not cover.
    """

    regressors: int
    explained: int
    coefficient_sd: float
    sd: float
    df: float


class Pooled(NamedTuple):
    """The response's column is (y - coefficients·x) / scale."""

    coefficients: Array
    scale: float


class NormalBlock(Block):
    """theta is (clusters, explained, columns): it turns a row into independent standard normals.

    The scales are the diagonal of the prior's matrix of products. The columns `rounding` hold, for
    each explained variable, the variance that rounding hides. It keeps clusters off ties.
    """

    def __init__(
        self,
        columns: slice,
        rounding: slice,
        systems: Sequence[System],
        shape: float,
        pooled: Pooled | None,
    ) -> None:
        self.columns, self._shape, self._pooled = columns, shape, pooled
        widths = [system.regressors + system.explained for system in systems]
        owner = np.repeat(np.arange(len(systems)), widths)
        self._ones = np.cumsum([0, *widths])[owner]
        index = np.arange(len(owner))
        rank = index - self._ones - np.array([system.regressors for system in systems])[owner]
        sd, df, spread = np.array([(s.sd, s.df, s.coefficient_sd) for s in systems])[owner].T
        self.scales = np.where(rank >= 0, df * sd**2, spread**-2)
        self._explained = own = np.flatnonzero(rank >= 0)
        self._own_ones, self._df = self._ones[own], (df + rank)[own]
        together = owner[:, None] == owner
        self._mask = together + _RIDGE * np.eye(len(owner))
        self._earlier = (together & (index < index[:, None]))[own].T.astype(float)
        self._pivots = np.eye(len(owner))[:, own]
        self._powers = self._earlier.sum(axis=1) + self._pivots @ self._df
        self._rounding = rounding
        self._halves = np.full(len(own), -0.5)

    def _posterior(self, groups: Groups, scales: Array, count: int) -> tuple[Array, Array]:
        """Cholesky factors of the posterior products, and each explained column's rows."""
        values = groups.values[self.columns]
        products = groups.products(values, values, count)
        diagonals = products.reshape(count, -1)[:, :: len(values) + 1]
        sizes = diagonals.take(self._ones, axis=1)
        products *= self._mask
        diagonals += scales
        diagonals[: len(groups)] += groups.sums(groups.values[self._rounding]) @ self._pivots.T
        return np.linalg.cholesky(products), sizes.take(self._explained, axis=1)

    def draw_scales(self, theta: Array, rng: np.random.Generator) -> Array:
        flat = theta.reshape(-1, theta.shape[-1])
        rates = np.vecdot(flat.T, flat.T) / 2 + self._shape / self.scales
        scales: Array = rng.standard_gamma(self._powers * (len(theta) / 2) + self._shape) / rates
        return scales

    def draw(
        self,
        theta: Array,
        groups: Groups,
        scales: Array,
        count: int,
        correlation: float,
        rng: np.random.Generator,
    ) -> Array:
        factors, sizes = self._posterior(groups, scales, count)
        # Bartlett's decomposition: factors' theta' is normal, but for chi variates at the pivots.
        noise, k = rng.standard_normal((count, *self._earlier.shape)), len(theta)
        shapes = (sizes + self._df) / 2
        halves = rng.standard_gamma(shapes)
        if correlation:
            old = theta @ factors[:k]
            noise[:k] = overrelaxation.normals(old.mT, correlation, rng)
            chi = np.vecdot(old, self._pivots.T)
            halves[:k] = overrelaxation.gammas(chi * chi / 2, shapes[:k], correlation, rng)
        noise *= self._earlier
        noise += np.sqrt(2 * halves)[:, None] * self._pivots
        return np.linalg.solve(factors.mT, noise).mT

    def estimate(self, groups: Groups, scales: Array) -> Array:
        factors, sizes = self._posterior(groups, scales, len(groups))
        return np.linalg.solve(factors.mT, np.sqrt(sizes + self._df)[:, None] * self._pivots).mT

    def evidence(
        self, theta: Array, fresh: slice, groups: Groups, scales: Array, rng: np.random.Generator
    ) -> Array:
        """The normal-inverse-Wishart marginal likelihood, less (n/2) log pi for each variable.

        With L the diagonal of the posterior's Cholesky factor, it is the sum of

            log gamma((n + df)/2) - log gamma(df/2) - n log L      over the explained columns
            -power · log(L / sqrt(scale))                          over all columns

        A column's power is its own df, if any, plus the explained columns after it in its system.
        """
        factors, sizes = self._posterior(groups, scales, len(groups))
        logs = np.log(factors.diagonal(axis1=1, axis2=2))
        prior = self._powers @ np.log(scales) / 2 - log_gamma(self._df / 2).sum()
        own = log_gamma((sizes + self._df) / 2) - sizes * (logs @ self._pivots)
        evidence: Array = prior + own.sum(axis=1) - logs @ self._powers
        return evidence

    def log_density(self, theta: Array, values: Array) -> Array:
        count, explained, width = theta.shape
        rounding, values = values[self._rounding], values[self.columns]
        squares = theta.swapaxes(0, 1).reshape(-1, width) @ values
        squares *= squares
        peaks, precisions = np.log(np.vecdot(theta, self._pivots.T)), (theta * theta).sum(axis=1)
        factors = np.concatenate([peaks, precisions.take(self._explained, axis=1) / -2], axis=1)
        logs: Array = factors @ np.concatenate([values.take(self._own_ones, axis=0), rounding])
        logs += (self._halves @ squares.reshape(explained, -1)).reshape(count, -1)
        return logs

    def export(self, theta: Array) -> dict[str, Array]:
        found, own = {}, self._explained
        if self._pooled:
            coefficients, scale = self._pooled
            sd = scale / theta[:, -1, -1:]
            moved = coefficients - sd * theta[:, -1, self._ones[-1] : -1]
            found["glm"], own = np.hstack([moved, 2 * np.log(sd)]), own[:-1]
        if len(own):
            roots = np.linalg.inv(theta[:, : len(own), own])
            means = -np.vecdot(roots, theta[:, None, np.arange(len(own)), self._ones[own]])
            # The last place is for the covariance model's number, which only EM reads.
            found["normal"] = np.hstack([means, pack(roots @ roots.mT), np.zeros((len(means), 1))])
        return found
