"""One Markov chain: blocked Gibbs on the untruncated Dirichlet process, with split-merge moves.

Given the partition, the clusters' weights and the leftover mass are Dirichlet, and the leftover is
broken into sticks. A slice variable for each row makes the sticks that matter finite. Only the
least of those variables is kept, so the other rows move almost as freely as without any.
"""

import math
from typing import NamedTuple

import numpy as np

from cwmglm_cli.core import limits
from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.dp import overrelaxation
from cwmglm_cli.core.dp.block import Groups
from cwmglm_cli.core.dp.splitmerge import SplitMerge
from cwmglm_cli.core.dp.target import Target
from cwmglm_cli.core.errors import FitError

_CHUNK_DOUBLES = 60_000
_CYCLE = 8
"""The first of so many sweeps proposes a split or a merge. The others are overrelaxed."""
_CORRELATION = -0.95


class Draw(NamedTuple):
    """A mixture from the posterior, and the rows' memberships of its atoms."""

    weights: Array
    """The last atom stands for all those that were too light for any row to enter."""
    thetas: list[Array]
    labels: Array
    loglik: float
    """Less a constant."""


class Chain:
    """The state is the labels, the clusters' parameters and masses, the scales and alpha."""

    def __init__(self, target: Target, labels: Array, rng: np.random.Generator) -> None:
        self.target, self.labels, self.rng = target, labels.astype(np.int16), rng
        self.alpha = target.prior.alpha or target.prior.shape_of_alpha / target.prior.rate_of_alpha
        self.scales = [block.scales for block in target.blocks]
        groups = Groups.of(target.values, self.labels)
        self.thetas = [block.start(groups) for block in target.blocks]
        self.masses = groups.sizes.astype(float)
        self.sweeps = 0

    @property
    def k(self) -> int:
        """The number of occupied clusters."""
        return len(self.thetas[0])

    def sweep(self) -> Draw:
        """Update everything once."""
        self.draw_hyperparameters()
        if plain := self.sweeps % _CYCLE == 0:
            self.split_or_merge()
        self.sweeps += 1
        return self.draw_mixture_and_labels(0.0 if plain else _CORRELATION)

    def draw_hyperparameters(self) -> None:
        """The blocks' scales; and alpha, by the auxiliary variable of Escobar and West (1995).

        Under a gamma(a, b) prior, draw e ~ beta(alpha + 1, n). Then alpha is gamma with the rate
        r = b - log e, and with the shape a + k or a + k - 1, at odds of (a + k - 1) to n r.
        """
        prior, rng, n = self.target.prior, self.rng, len(self.labels)
        pairs = zip(self.target.blocks, self.thetas, strict=True)
        self.scales = [block.draw_scales(theta, rng) for block, theta in pairs]
        if prior.alpha is None:
            rate = prior.rate_of_alpha - math.log(rng.beta(self.alpha + 1, n))
            shape = prior.shape_of_alpha + self.k - 1
            shape += rng.random() * (shape + n * rate) < shape
            self.alpha = rng.standard_gamma(shape) / rate

    def split_or_merge(self) -> None:
        """One proposal. The masses and conjugate parameters are stale until a plain draw."""
        move = SplitMerge(self.target, self.labels, self.scales, self.rng)
        if move.attempt(self.thetas, self.alpha):
            self._keep_occupied(self.labels, self.thetas)

    def draw_mixture_and_labels(self, correlation: float = 0.0) -> Draw:
        """The weights and parameters given the labels, then the labels given those."""
        target, rng = self.target, self.rng
        groups = Groups.of(target.values, self.labels)
        masses, least, holder = self._masses(groups.sizes, correlation)
        weights, least = masses / (total := masses.sum()), least / total
        thetas = [
            block.draw(theta, groups, scales, len(weights), correlation, rng)
            for block, theta, scales in zip(target.blocks, self.thetas, self.scales, strict=True)
        ]
        labels, loglik = self._allocate([theta[:-1] for theta in thetas], weights[:-1], least)
        labels[holder] = self.labels[holder]
        self.masses = masses.take(self._keep_occupied(labels, thetas))
        return Draw(weights, thetas, labels, loglik)

    def _masses(self, sizes: Array, correlation: float) -> tuple[Array, float, int]:
        """The weights before scaling, the least slice variable, and the row that holds it."""
        rng, alpha = self.rng, self.alpha
        occupied = overrelaxation.gammas(self.masses, sizes, correlation, rng)
        masses, slices = (
            occupied.tolist(),
            rng.random(len(self.labels)) * occupied.take(self.labels),
        )
        holder = int(slices.argmin())
        least, left, light = float(slices[holder]), rng.standard_gamma(alpha), 0.0
        while left > least:
            stick = -left * math.expm1(-rng.standard_exponential() / alpha)
            left -= stick
            if stick > least:
                masses.append(stick)
            else:
                light += stick
        if len(masses) > limits.MAX_DP_CLUSTERS:
            raise FitError(
                f"The sampler reached {len(masses):,} clusters; the limit is "
                f"{limits.MAX_DP_CLUSTERS:,}. Use fewer covariates, or a smaller --prior alpha."
            )
        return np.array([*masses, left + light]), least, holder

    def _allocate(self, thetas: list[Array], weights: Array, least: float) -> tuple[Array, float]:
        """With its own slice variable integrated out, a row sees each weight less the least."""
        values, count = self.target.values, len(weights)
        # By weight, since the atoms' own order tells which of them are occupied.
        order = weights.argsort()
        ranks = order.argsort()
        cumulator = (ranks < np.arange(count + 1)[:, None]) * (weights - least)
        old = ranks.take(self.labels)
        labels, loglik = np.empty(len(self.labels), np.int16), 0.0
        uniform, step = self.rng.random(len(labels)), max(512, _CHUNK_DOUBLES // count)
        for start in range(0, len(labels), step):
            span = slice(start, start + step)
            logs = self.target.log_density(thetas, values[:, span])
            peaks = logs.max(axis=0)
            logs -= peaks
            # Subnormal densities would be slow.
            densities = np.exp(logs.clip(-500.0, 0.0, out=logs), out=logs)
            labels[span] = order.take(
                overrelaxation.categories(old[span], cumulator @ densities, uniform[span])
            )
            loglik += (np.log(weights @ densities) + peaks).sum()
        return labels, float(loglik)

    def _keep_occupied(self, labels: Array, thetas: list[Array]) -> Array:
        occupied = np.bincount(labels).nonzero()[0]
        renumbered = np.empty(len(thetas[0]), np.int16)
        renumbered[occupied] = np.arange(len(occupied))
        self.labels = renumbered.take(labels)
        self.thetas = [theta.take(occupied, axis=0) for theta in thetas]
        return occupied
