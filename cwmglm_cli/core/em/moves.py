"""Partitions near a maximum, from which EM may reach another.

Maxima differ in three common ways, and each has a move: in which classes are one and which are two;
in which class takes a region, as where regressions cross; and in a few influential rows.
"""

import numpy as np

from cwmglm_cli.core.arrays import Array, choose_rows
from cwmglm_cli.core.em.partitions import Partitioner

_MANY_CLASSES = 6
_TIGHT_CHANCE = 0.2
# Of a merge and split, a swap, a scramble, and a thinning of the rows.
_CHANCES = (0.45, 0.2, 0.1, 0.25)


class Mover:
    """The moves from one maximum, given its (k, rows) posteriors and its rows' log-densities."""

    def __init__(self, partitioner: Partitioner, posteriors: Array, densities: Array) -> None:
        self._partitioner, self._rng = partitioner, partitioner.rng
        self._posteriors, self._densities, self._k = posteriors, densities, len(posteriors)
        # With many classes, chance seldom pairs the most redundant with the most diffuse.
        sizes = posteriors.sum(axis=1)
        self._redundant = np.argsort(-np.log1p(-posteriors.clip(max=1 - 1e-12)).sum(axis=1))
        self._diffuse = np.argsort(posteriors @ densities / sizes - np.log(sizes))

    def partitions(self, k: int, count: int) -> Array:
        """(count, rows) partitions into k classes: as many as there are, or one more or fewer."""
        rng, held = self._rng, self._k
        partitions = np.tile(choose_rows(self._posteriors, rng).astype(np.int8), (count, 1))
        kinds = rng.choice(len(_CHANCES), count, p=_CHANCES) * (k == held)
        turns = iter(rng.permuted(np.tile(np.arange(held), -(-count // held))).tolist())
        for labels, kind in zip(partitions, kinds, strict=True):
            if kind == 0:
                self._merge_and_split(labels, k, next(turns))
            else:
                (self._swap, self._scramble, self._partitioner.thin)[kind - 1](labels)
        return partitions

    def _swap(self, labels: Array) -> None:
        """In one region, two classes trade their rows."""
        exchange, pair = np.arange(self._k), self._rng.choice(self._k, 2, replace=False)
        exchange[pair] = pair[::-1]
        region = self._partitioner.region()
        labels[region] = exchange[labels[region]]

    def _scramble(self, labels: Array) -> None:
        """In one region, the rows are dealt afresh."""
        region = self._partitioner.region()
        labels[region] = self._rng.integers(self._k, size=region.sum())

    def _merge_and_split(self, labels: Array, k: int, freed: int) -> None:
        """Dissolve one class into the others, split one in two, or do both."""
        rng, held, split = self._rng, self._k, self._partitioner.split
        heir, guided = None, held >= _MANY_CLASSES and rng.random() < 0.6
        if guided:
            freed = self._early(self._diffuse if k > held else self._redundant)
        if k <= held:
            heir = self._dissolve(labels, freed)
        if k < held:
            labels[labels == k] = freed
        elif rng.random() < _TIGHT_CHANCE and len(tight := self._partitioner.tightest()):
            labels[tight] = held if k > held else freed
        elif k > held:
            split(labels, freed, held, self._densities)
        else:
            other = int(freed + rng.integers(1, k)) % k
            if guided:
                other, heir = self._early(self._diffuse[self._diffuse != freed]), None
            split(labels, other if heir is None else heir, freed, self._densities)

    def _early(self, ranked: Array) -> int:
        return int(ranked[min(self._rng.geometric(0.35), len(ranked)) - 1])

    def _dissolve(self, labels: Array, freed: int) -> int | None:
        """Empty a class. If it went whole to its closest neighbour, that may be split anew."""
        members = np.flatnonzero(labels == freed)
        others = self._posteriors[:, members] + 1e-300
        others[freed] = 0
        others /= others.sum(axis=0)
        if self._rng.random() < 0.6 or not len(members):
            labels[members] = choose_rows(others, self._rng)
            return None
        labels[members] = heir = int(others.sum(axis=1).argmax())
        return heir if self._rng.random() < 0.7 else None
