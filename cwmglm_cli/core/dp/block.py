"""The interface of a block: some of a model's parts, with their prior and their updates.

A block is stateless. It reads its own `columns` of one (columns, rows) matrix. Its parameters
`theta` have the clusters on their first axis, and `scales` are its learned prior precisions.
"""

import math
from abc import ABC, abstractmethod
from itertools import accumulate, pairwise

import numpy as np

from cwmglm_cli.core.arrays import Array

BARELY = 0.002
"""The share of the prior precision under which a chain starts, so that its clusters can differ."""


class Groups:
    """Rows sorted by cluster, so that each cluster's are one slice. No cluster is empty."""

    def __init__(self, values: Array, sizes: Array) -> None:
        self.values, self.sizes = values, sizes
        self.ends = list(accumulate(sizes.tolist(), initial=0))

    @staticmethod
    def of(values: Array, labels: Array) -> Groups:
        """From labels 0, 1, ... in a small integer type, which numpy sorts in linear time."""
        return Groups(values.take(labels.argsort(kind="stable"), axis=1), np.bincount(labels))

    def __len__(self) -> int:
        return len(self.sizes)

    def sums(self, values: Array) -> Array:
        """(clusters, ...) sums over the last axis."""
        return np.asarray(np.add.reduceat(values, self.ends[:-1], axis=-1).T)

    def products(self, left: Array, right: Array, count: int) -> Array:
        """Each cluster's `left @ right.T`, followed by zeros up to `count` clusters."""
        products, right = np.zeros((count, len(left), len(right))), right.T
        for out, (start, stop) in zip(products, pairwise(self.ends), strict=False):
            np.dot(left[:, start:stop], right[start:stop], out=out)
        return products


class Block(ABC):
    """What the sampler may ask of any block."""

    columns: slice
    scales: Array = np.zeros(0)
    """The prior means of the scales."""

    def start(self, groups: Groups) -> Array:
        """Parameters from which a chain can begin."""
        return self.estimate(groups, self.scales * BARELY)

    def draw_scales(self, theta: Array, rng: np.random.Generator) -> Array:
        """The scales given the occupied clusters' parameters."""
        return self.scales

    @abstractmethod
    def draw(
        self,
        theta: Array,
        groups: Groups,
        scales: Array,
        count: int,
        correlation: float,
        rng: np.random.Generator,
    ) -> Array:
        """New parameters of the occupied clusters, then draws from the prior up to `count`.

        `correlation` is as in `overrelaxation`.
        """

    @abstractmethod
    def estimate(self, groups: Groups, scales: Array) -> Array:
        """Central parameters, which depend on nothing but the arguments."""

    @abstractmethod
    def evidence(
        self, theta: Array, fresh: slice, groups: Groups, scales: Array, rng: np.random.Generator
    ) -> Array:
        """Each cluster's log marginal likelihood, less terms that are the same in any partition.

        Where that has no closed form, `theta[fresh]` is overwritten with proposals, and the result
        is prior times likelihood over proposal density, at `theta`.
        """

    @abstractmethod
    def log_density(self, theta: Array, values: Array) -> Array:
        """A new (clusters, rows) array, less terms that are the same in all clusters."""

    @abstractmethod
    def export(self, theta: Array) -> dict[str, Array]:
        """The parameters as the model's parts hold them, under the parts' names."""


def log_gamma(values: Array) -> Array:
    """For a few numbers. It spares small jobs the import of scipy.special."""
    return np.array(list(map(math.lgamma, values.ravel().tolist()))).reshape(values.shape)
