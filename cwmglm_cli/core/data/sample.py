"""The estimation sample: rows that may lie on several machines, seen through sums over chunks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import Any, Protocol

import numpy as np

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.rows import Rows, join_rows
from cwmglm_cli.core.runtime import checkpoint, map_threads

_CHUNK_GROUPS = 16
_GOLDEN = 0x9E3779B97F4A7C15


class Shards[T](Protocol):
    """Pieces of data in a fixed order, wherever they are held."""

    def map[U](self, function: Callable[[T], U]) -> Shards[U]:
        """New pieces, which stay where the old ones are."""

    def collect[U](self, function: Callable[[T], U]) -> list[U]:
        """A small result from each piece, brought here."""


@dataclass(frozen=True)
class LocalShards[T](Shards[T]):
    """Pieces held in this process."""

    pieces: Sequence[T]

    def map[U](self, function: Callable[[T], U]) -> Shards[U]:
        pieces: LocalShards[Any] = LocalShards(self.collect(function))
        return pieces

    def collect[U](self, function: Callable[[T], U]) -> list[U]:
        return [function(piece) for piece in self.pieces]


def in_groups[T](items: Sequence[T], most: int = _CHUNK_GROUPS) -> list[Sequence[T]]:
    """Consecutive groups. They ignore the number of threads, so sums keep one order."""
    count = min(most, len(items))
    return [items[i * len(items) // count : (i + 1) * len(items) // count] for i in range(count)]


def _fold_chunks[T](
    function: Callable[[Rows], T], combine: Callable[[T, T], T], size: int, rows: Rows
) -> list[T]:
    def one(chunk: Rows) -> T:
        checkpoint()
        return function(chunk)

    groups = in_groups(list(rows.chunks(size)))
    folded = map_threads(lambda group: reduce(combine, map(one, group)), groups)
    return [reduce(combine, folded)] if groups else []


@dataclass(frozen=True)
class Sample:
    """The rows that estimation uses."""

    shards: Shards[Rows]
    extents: tuple[tuple[int, int], ...]
    """Of each shard: the source position of its first row, and its number of rows."""
    n: float
    """The number of observations: the total weight of the rows, or of the subjects."""

    @staticmethod
    def of(rows: Rows) -> Sample:
        """Rows held in this process."""
        return Sample.across(LocalShards([rows]))

    @staticmethod
    def across(shards: Shards[Rows]) -> Sample:
        """Rows held anywhere."""
        facts = shards.collect(_extent_and_weight)
        return Sample(shards, tuple(extent for extent, _ in facts), sum(n for _, n in facts))

    @property
    def size(self) -> int:
        """The number of rows."""
        return sum(count for _, count in self.extents)

    def total[T](
        self, function: Callable[[Rows], T], chunk_rows: int, combine: Callable[[T, T], T] = add
    ) -> T:
        """The sum of a function over all chunks."""
        by_shard = self.shards.collect(partial(_fold_chunks, function, combine, chunk_rows))
        return reduce(combine, (value for values in by_shard for value in values))

    def rows(self, most: int | None = None, seed: int = 0) -> Rows:
        """All the rows, or a random `most` of them that does not depend on the sharding."""
        if most is None or most >= self.size:
            return join_rows(self.shards.collect(lambda rows: rows))
        chosen = np.sort(np.random.default_rng(seed).choice(self.size, most, replace=False))
        indices, before = {}, 0
        for first, count in self.extents:
            if count:
                indices[first] = chosen[(chosen >= before) & (chosen < before + count)] - before
            before += count
        return join_rows(self.shards.collect(partial(_take, indices)))

    def subsample(self, size: int, seed: int) -> Rows:
        """About `size` rows on which a fit resembles the whole sample's, each weighing 1 or more.

        Heavy rows are likelier to be in it, and so are labelled ones, which name the classes.
        """
        facts = self.shards.collect(_is_weighted_and_known_count)
        known = sum(count for _, count in facts)
        if size >= self.size or not (known or any(weighted for weighted, _ in facts)):
            return self.rows(size, seed)
        thin = partial(_thin, size / self.n, size / max(known, 1), seed)
        return join_rows(self.shards.collect(thin))


def _is_weighted_and_known_count(rows: Rows) -> tuple[bool, int]:
    return rows.weights is not None, 0 if rows.known is None else int((rows.known >= 0).sum())


def _thin(rate: float, known_rate: float, seed: int, rows: Rows) -> Rows:
    expected = rate * rows.row_weights
    chances = (
        expected if rows.known is None else np.maximum(expected, known_rate * (rows.known >= 0))
    )
    kept = noise(rows.positions, seed) < chances
    return replace(rows.take(kept), weights=np.maximum(expected[kept], 1.0))


def scramble(numbers: Array) -> Array:
    """A one-to-one map of 64-bit integers, after which neighbours have nothing in common."""
    for _ in range(2):
        numbers = (numbers ^ numbers >> np.uint64(32)) * np.uint64(_GOLDEN)
    return numbers


def noise(positions: Array, seed: int) -> Array:
    """Uniform numbers that depend on a row's position alone, and so not on the sharding."""
    state = (positions.astype(np.uint64) + np.uint64(seed % 2**31 << 32)) * np.uint64(_GOLDEN)
    return np.asarray(scramble(state) / 2.0**64)


def _extent_and_weight(rows: Rows) -> tuple[tuple[int, int], float]:
    weight = len(rows) if rows.weights is None else rows.weights.sum()
    return (int(rows.positions[0]) if len(rows) else -1, len(rows)), float(weight)


def _take(indices: dict[int, Array], rows: Rows) -> Rows:
    return rows.take(indices[int(rows.positions[0])]) if len(rows) else rows
