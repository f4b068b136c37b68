"""Rows of data as the parts read them.

The unit that has a class is a subject, and a row is a subject of one. Under `--id` there is one of
the `Rows` for each subject, with what it has just once, and its `visits` hang below it. So chunks,
subsamples, weights and resamples keep subjects whole without knowing of them.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cwmglm_cli.core.arrays import Array

Scalings = tuple[tuple[str, float, float], ...]
"""Variables, each with its centre and scale."""


@dataclass(frozen=True)
class Visits:
    """The rows of some subjects, one subject after another."""

    rows: Rows
    counts: Array
    """How many each subject has: one or more."""

    @cached_property
    def bounds(self) -> Array:
        """Where each subject's rows start, and where the last one's end."""
        return np.asarray(np.r_[0, self.counts.cumsum()])

    def take(self, index: Array | slice) -> Visits:
        """Those of some of the subjects."""
        counts = self.counts[index]
        if isinstance(index, slice):
            first, last, _ = index.indices(len(self.counts))
            return Visits(self.rows.take(slice(self.bounds[first], self.bounds[last])), counts)
        shifts = self.bounds[:-1][index] - (counts.cumsum() - counts)
        return Visits(self.rows.take(shifts.repeat(counts) + np.arange(counts.sum())), counts)


@dataclass(frozen=True)
class Rows:
    """Numeric columns in the data's own units. Text is coded 0, 1, ... and a blank is NaN."""

    columns: Mapping[str, Array]
    positions: Array
    """Each row's place in the source data, from 0. A subject has that of its first row."""
    weights: Array | None = None
    known: Array | None = None
    """Each row's known class from 0, or -1."""
    start: int = 0
    """Of a chunk: its first row's index in the rows that it was cut from."""
    products: dict[Scalings, Array] | None = None
    """While a chunk is digested: the products of 1 and some scaled variables, for other parts."""
    visits: Visits | None = None

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, name: str) -> Array:
        return self.columns[name].astype(float, copy=False)

    @property
    def span(self) -> slice:
        """The indices that this chunk covers."""
        return slice(self.start, self.start + len(self))

    @property
    def row_weights(self) -> Array:
        """The weights, or ones."""
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def each(self) -> Rows:
        """A row for each visit, with its subject's weight. Without subjects, these rows."""
        if self.visits is None:
            return self
        weights = None if self.weights is None else self.spread(self.weights)
        return replace(self.visits.rows, weights=weights)

    def summed(self, values: Array) -> Array:
        """From values for `each` row, on the last axis, to the subjects' sums."""
        if self.visits is None:
            return values
        return np.asarray(np.add.reduceat(values, self.visits.bounds[:-1], axis=-1))

    def spread(self, values: Array) -> Array:
        """From the subjects' values, on the last axis, to a copy for `each` row."""
        return values if self.visits is None else values.repeat(self.visits.counts, axis=-1)

    def matrix(self, names: Sequence[str]) -> Array:
        """A new (variables, rows) array of doubles."""
        return np.array([self.columns[name] for name in names], float).reshape(-1, len(self))

    def amounts(self, source: float | str | None) -> Array:
        """A variable's values or a constant for each row, as trials are given. None means 1."""
        if isinstance(source, str):
            return self[source]
        return np.full(len(self), 1.0 if source is None else float(source))

    def take(self, index: Array | slice) -> Rows:
        """Some of the rows."""
        return Rows(
            {name: values[index] for name, values in self.columns.items()},
            self.positions[index],
            None if self.weights is None else self.weights[index],
            None if self.known is None else self.known[index],
            index.start or 0 if isinstance(index, slice) else 0,
            visits=self.visits and self.visits.take(index),
        )

    def chunks(self, size: int) -> Iterator[Rows]:
        """Views of consecutive rows, of nearly equal lengths of about `size` at most."""
        count = max(1, -(-len(self) // size))
        # Whole cache lines, but not a power of two, whose strides would collide in the cache.
        step = len(self) // count // 16 * 16 + 24 if size >= 24 else size
        return (self.take(slice(first, first + step)) for first in range(0, len(self), step))

    def with_columns(self, columns: Mapping[str, Array]) -> Rows:
        """The same rows with some columns added or replaced. Any visits get copies."""
        rows = replace(self, columns={**self.columns, **columns}, products=None)
        if self.visits is None:
            return rows
        return rows.with_each({name: self.spread(values) for name, values in columns.items()})

    def with_each(self, columns: Mapping[str, Array]) -> Rows:
        """`with_columns`, for columns that have a value for `each` row."""
        if self.visits is None:
            return self.with_columns(columns)
        return replace(
            self, visits=replace(self.visits, rows=self.visits.rows.with_columns(columns))
        )

    def blanked(self, names: Sequence[str]) -> Rows:
        """The same rows with these variables unobserved."""
        return self.with_columns({name: np.full(len(self), np.nan) for name in names})


def join_rows(pieces: Sequence[Rows]) -> Rows:
    """The pieces one after another."""
    first = pieces[0]
    if len(pieces) == 1:
        return first

    def joined(field: str) -> Array | None:
        arrays = [getattr(piece, field) for piece in pieces]
        return None if arrays[0] is None else np.concatenate(arrays)

    visits = None
    if own := [piece.visits for piece in pieces if piece.visits]:
        visits = Visits(join_rows([v.rows for v in own]), np.concatenate([v.counts for v in own]))
    return Rows(
        {name: np.concatenate([p.columns[name] for p in pieces]) for name in first.columns},
        np.concatenate([piece.positions for piece in pieces]),
        joined("weights"),
        joined("known"),
        visits=visits,
    )
