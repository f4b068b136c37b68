"""Rows of data as the parts read them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cwmglm_cli.core.arrays import Array

Scalings = tuple[tuple[str, float, float], ...]
"""Variables, each with its centre and scale."""


@dataclass(frozen=True)
class Rows:
    """Numeric columns in the data's own units. Text is coded 0, 1, ... and a blank is NaN."""

    columns: Mapping[str, Array]
    positions: Array
    """Each row's place in the source data, from 0."""
    weights: Array | None = None
    known: Array | None = None
    """Each row's known class from 0, or -1."""
    start: int = 0
    """Of a chunk: its first row's index in the rows that it was cut from."""
    products: dict[Scalings, Array] | None = None
    """While a chunk is digested: the products of 1 and some scaled variables, for other parts."""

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

    def matrix(self, names: Sequence[str]) -> Array:
        """A new (variables, rows) array of doubles."""
        return np.array([self.columns[name] for name in names], float).reshape(-1, len(self))

    def amounts(self, source: float | str | None) -> Array:
        """A variable's values or a constant for each row, as trials are given. None means 1."""
        if isinstance(source, str):
            return self[source]
        return np.full(len(self), 1.0 if source is None else float(source))

    def take(self, index: Array | slice) -> "Rows":
        """Some of the rows."""
        return Rows(
            {name: values[index] for name, values in self.columns.items()},
            self.positions[index],
            None if self.weights is None else self.weights[index],
            None if self.known is None else self.known[index],
            index.start or 0 if isinstance(index, slice) else 0,
        )

    def chunks(self, size: int) -> Iterator["Rows"]:
        """Views of consecutive rows, of nearly equal lengths of about `size` at most."""
        count = max(1, -(-len(self) // size))
        # Whole cache lines, but not a power of two, whose strides would collide in the cache.
        step = len(self) // count // 16 * 16 + 24
        return (self.take(slice(first, first + step)) for first in range(0, len(self), step))

    def with_columns(self, columns: Mapping[str, Array]) -> "Rows":
        """The same rows with some columns added or replaced."""
        return replace(self, columns={**self.columns, **columns}, products=None)

    def blanked(self, names: Sequence[str]) -> "Rows":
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

    return Rows(
        {name: np.concatenate([p.columns[name] for p in pieces]) for name in first.columns},
        np.concatenate([piece.positions for piece in pieces]),
        joined("weights"),
        joined("known"),
    )
