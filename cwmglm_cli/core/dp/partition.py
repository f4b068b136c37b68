"""The partition of least posterior expected variation of information, in memory linear in n.

The loss depends on the draws only through their tables of overlaps with the candidate.
"""

from collections.abc import Sequence

import numpy as np

from cwmglm_cli.core import limits
from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.runtime import checkpoint

_DRAWS = (50, 200)
"""The search reads this many draws: the more, unless that is over `_MOST_LABELS` labels."""
_MOST_LABELS = 2_000_000
_CANDIDATES = 12
_REFINED = 2
_MOST_ROUNDS = 40
_LEAST_GAIN = 1e-9


def _n_log_n(counts: Array) -> Array:
    """n log n."""
    terms: Array = counts * np.log(np.maximum(counts, 1))
    return terms


def _n_log_n_increment(counts: Array) -> Array:
    terms: Array = _n_log_n(counts + 1) - _n_log_n(counts)
    return terms


def joining_gains(overlaps: Array, sizes: Array) -> Array:
    """(atoms, k): how much the loss falls if one more row of that atom joins that cluster."""
    gains: Array = 2 * _n_log_n_increment(overlaps) - _n_log_n_increment(sizes)
    return gains


def majority_table(overlaps: Array) -> Array:
    """(atoms, k): 1 at the cluster that holds most of the atom's rows; all 0 for an empty atom."""
    largest = np.arange(overlaps.shape[1]) == overlaps.argmax(axis=1)[:, None]
    table: Array = largest * overlaps.any(axis=1, keepdims=True).astype(float)
    return table


def membership_table(overlaps: Array, sizes: Array) -> Array:
    """(atoms, k): the share of a cluster's rows that an atom holds, if the atom is mostly its.

    Averaged over a row's atoms, it is the row's mean co-clustering with the cluster's rows, less
    the draws in which another cluster has absorbed them. So a row's values sum to at most 1.
    """
    table: Array = majority_table(overlaps) * overlaps / sizes
    return table


def component_counts(overlaps: Array, counts: Array) -> Array:
    """(draws, k) effective numbers of atoms in each cluster: 1 / sum of squared shares, or 0."""
    owned, firsts = majority_table(overlaps) * overlaps, np.cumsum(counts) - counts
    rows, squares = (np.add.reduceat(values, firsts) for values in (owned, owned * owned))
    effective: Array = rows * rows / np.maximum(squares, 1)
    return effective


class LabelDraws:
    """(draws, rows) labels from 0, with the number of atoms in each draw."""

    def __init__(self, labels: Array, counts: Array) -> None:
        self.labels, self._counts = labels, counts
        self._firsts = np.cumsum(counts) - counts

    def overlaps(self, partition: Array, k: int) -> Array:
        """(atoms, k) counts of rows."""
        tables, step = [], max(1, 50_000 // len(partition))
        for start in range(0, len(self.labels), step):
            span = slice(start, start + step)
            cells = self.labels[span] + (self._firsts[span, None] - self._firsts[start])
            cells *= k
            cells += partition
            tables.append(np.bincount(cells.ravel(), minlength=self._counts[span].sum() * k))
        return np.concatenate(tables).reshape(-1, k)

    def average(self, table: Array) -> Array:
        """(rows, columns): for each row, the mean over draws of its atom's line of `table`."""
        total = np.zeros((self.labels.shape[1], table.shape[1]))
        for labels, first in zip(self.labels, self._firsts.tolist(), strict=True):
            total += table[first:].take(labels, axis=0)
        return total / len(self.labels)

    def loss(self, partition: Array) -> float:
        """n times the expected variation of information, less a constant.

            sum_c n_c log n_c - 2 E[sum_ac n_ac log n_ac]

        n_c counts the rows of cluster c, and n_ac those of them in a draw's atom a. See Wade
        and Ghahramani (2018).
        """
        sizes = np.bincount(partition)
        shared = _n_log_n(self.overlaps(partition, len(sizes))).sum() / len(self.labels)
        return float(_n_log_n(sizes).sum() - 2 * shared)


def point_partition(labels: Array, counts: Array) -> Array:
    """Labels from 0 by decreasing size: the best of some draws, improved by moves and merges."""
    chosen = _evenly(len(labels), int(np.clip(_MOST_LABELS // labels.shape[1], *_DRAWS)))
    draws = LabelDraws(labels[chosen], counts[chosen])
    starts = [_compact(draws.labels[index]) for index in _evenly(len(chosen), _CANDIDATES)]
    refined = [_refine(draws, start) for start in sorted(starts, key=draws.loss)[:_REFINED]]
    best = min([np.zeros(labels.shape[1], np.intp), *refined], key=draws.loss)
    order = np.lexsort([np.unique(best, return_index=True)[1], -np.bincount(best)])
    by_size: Array = order.argsort()[best]
    return by_size


def _evenly(count: int, most: int) -> Array:
    return np.arange(min(count, most)) * count // min(count, most)


def _compact(labels: Array) -> Array:
    compact: Array = (np.cumsum(np.bincount(labels) > 0) - 1)[labels]
    return compact


def _refine(draws: LabelDraws, partition: Array) -> Array:
    loss = draws.loss(partition)
    for _ in range(_MOST_ROUNDS):
        checkpoint()
        before = loss
        partition, loss = _move_rows(draws, partition, loss)
        # Merges cannot be undone, so they wait until the boundaries have about settled.
        if before - loss < 1e-3 * len(partition):
            partition = _merge_clusters(draws, partition)
            loss = draws.loss(partition)
        if before - loss < 2e-4 * len(partition):
            break
    return partition


def _move_rows(draws: LabelDraws, partition: Array, loss: float) -> tuple[Array, float]:
    """Every row that would gain alone moves; if together they lose, only those that gain most."""
    sizes = np.bincount(partition)
    overlaps, k = draws.overlaps(partition, len(sizes)), len(sizes)
    tables = np.hstack([joining_gains(overlaps, sizes), joining_gains(overlaps - 1, sizes - 1)])
    averages, rows = draws.average(tables), np.arange(len(partition))
    gains = averages[:, :k] - averages[rows, k + partition, None]
    gains[rows, partition] = 0
    homes, gains = gains.argmax(axis=1), gains.max(axis=1)
    movers = np.argsort(-gains, kind="stable")[: np.count_nonzero(gains > _LEAST_GAIN)]
    while len(movers):
        moved = partition.copy()
        moved[movers] = homes[movers]
        if (lower := draws.loss(moved)) < loss - _LEAST_GAIN:
            return _compact(moved), lower
        movers = movers[: len(movers) // 2]
    return partition, loss


def _merge_clusters(draws: LabelDraws, partition: Array) -> Array:
    """Best pair first, among the pairs that most often share an atom."""
    sizes = np.bincount(partition)
    overlaps = draws.overlaps(partition, len(sizes)).T.astype(float)
    homes = np.arange(len(sizes))
    while True:
        affinity = np.triu(overlaps @ overlaps.T / np.maximum(np.outer(sizes, sizes), 1), 1)
        pairs = np.argsort(-affinity, axis=None)[: min(16, np.count_nonzero(affinity))]
        first, second = np.unravel_index(pairs, affinity.shape)
        shared = _merge_gain(overlaps[first], overlaps[second]).sum(axis=1) / len(draws.labels)
        gains = 2 * shared - _merge_gain(sizes[first], sizes[second])
        if gains.max(initial=0) < _LEAST_GAIN:
            return _compact(homes[partition])
        kept, gone = first[gains.argmax()], second[gains.argmax()]
        homes[homes == gone] = kept
        for counts in (sizes, overlaps):
            counts[kept], counts[gone] = counts[kept] + counts[gone], 0


def _merge_gain(first: Array, second: Array) -> Array:
    terms: Array = _n_log_n(first + second) - _n_log_n(first) - _n_log_n(second)
    return terms


def check_coclustering_size(n: int) -> None:
    """Refuse a matrix of too many rows."""
    if n > limits.MAX_COCLUSTERING_ROWS:
        raise InputError(
            f"A co-clustering matrix of {n:,} rows is past the limit of "
            f"{limits.MAX_COCLUSTERING_ROWS:,}. Use the membership draws, or fewer rows."
        )


def coclustering(labels: Sequence[Array] | Array) -> Array:
    """(rows, rows): the share of draws in which two rows are in one cluster."""
    check_coclustering_size(n := len(labels[0]))
    together = np.zeros((n, n))
    for start in range(0, len(labels), 64):
        sets = [one == np.unique(one)[:, None] for one in labels[start : start + 64]]
        members = np.concatenate(sets, dtype=np.float32)
        together += members.T @ members
    together /= len(labels)
    return together
