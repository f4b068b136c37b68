"""The moves that the constraints allow and that the data determine: the columns of a matrix B.

A matrix over 5,000 parameters takes 200 MB. So each free direction takes the place of one of its
part's parameters, and matrices pass between the two forms in their own memory.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from cwmglm_cli.core.analysis.model_on_sample import ModelOnSample
from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.parts.base import TangentSpace


class Block(NamedTuple):
    """One diagonal block of a matrix on the free directions."""

    directions: Array
    """They increase, so that its lower triangle lies in that of the whole."""
    matrix: Array

    @property
    def places(self) -> tuple[Array, ...]:
        """Where it lies in the whole."""
        return np.ix_(self.directions, self.directions)


class FreeDirections:
    """Parameters are flattened class by class."""

    def __init__(self, fitted: ModelOnSample, undetermined: list[Array]) -> None:
        model, self.size = fitted.model, fitted.theta.size
        flat = np.arange(self.size).reshape(fitted.theta.shape)
        self._spaces: list[tuple[TangentSpace, Array]] = []
        # Of each part that has a basis: its moving parameters, the basis, and the places it takes.
        self._mixed: list[tuple[Array, Array, Array]] = []
        for part, span, directions in zip(model.parts, model.spans, undetermined, strict=True):
            space = _without(part.tangent_space(*fitted.of(part)[:2]), directions)
            own = flat[:, span].ravel()
            places = own[space.moving] if space.basis is None else own[: space.basis.shape[1]]
            self._spaces.append((space, places))
            if space.basis is not None:
                self._mixed.append((own[space.moving], space.basis, places))
        self._places = np.sort(np.concatenate([places for _, places in self._spaces]))

    def restrict(self, matrix: Array) -> Array:
        """B'M B, which overwrites the start of the C-ordered `matrix`."""
        for side in (matrix, matrix.T):
            for moving, basis, places in self._mixed:
                side[places] = basis.T @ side[moving]
        count = len(self._places)
        restricted = matrix.reshape(-1)[: count * count].reshape(count, count)
        for row, place in zip(restricted, self._places, strict=True):
            row[:] = matrix[place, self._places]
        return restricted

    def lift(self, restricted: Array, out: Array) -> Array:
        """B M B'. `restricted` may lie at the start of `out`, so its last row moves first."""
        for row, place in zip(restricted[::-1], self._places[::-1], strict=True):
            out[place, self._places] = row.copy()
        for side in (out, out.T):
            self._spread(side)
        return out

    def lift_vectors(self, vectors: Array) -> Array:
        """B V, for columns V."""
        lifted = np.zeros((self.size, vectors.shape[1]))
        lifted[self._places] = vectors
        self._spread(lifted)
        return lifted

    def _spread(self, matrix: Array) -> None:
        """From rows in the places of the free directions to a row for each parameter."""
        matrix[np.setdiff1d(np.arange(self.size), self._places)] = 0
        for moving, basis, places in self._mixed:
            rows, matrix[places] = basis @ matrix[places], 0
            matrix[moving] = rows

    def restrict_blocks(self, by_part: Iterable[Array]) -> Iterator[Block]:
        """B'M B less the curvature of the constraints, from each part's diagonal blocks of M."""
        for blocks, (space, places) in zip(by_part, self._spaces, strict=True):
            directions = self._places.searchsorted(places)
            numbers, within = np.divmod(space.moving, blocks.shape[-1])
            owns = [np.flatnonzero(numbers == number) for number in range(len(blocks))]
            moved = (
                block[np.ix_(within[own], within[own])]
                for block, own in zip(blocks, owns, strict=True)
            )
            if (basis := space.basis) is None:
                yield from map(Block, (directions[own] for own in owns), moved, strict=True)
            else:
                terms = (basis[i].T @ one @ basis[i] for i, one in zip(owns, moved, strict=True))
                yield Block(directions, sum(terms, -np.asarray(space.curvature)))


def _without(space: TangentSpace, directions: Array) -> TangentSpace:
    """Hold one coordinate fixed for each independent direction that is undetermined."""
    if not directions.size:
        return space
    own = directions[space.moving]
    own = own if space.basis is None else np.linalg.lstsq(space.basis, own)[0]
    own = own / np.abs(own).max(axis=0)
    kept = np.ones(len(own), bool)
    while np.abs(own).max() > 1e-3:
        row, column = np.unravel_index(np.abs(own).argmax(), own.shape)
        own = own - np.outer(own[:, column], own[row] / own[row, column])
        kept[row] = False
    if space.basis is None:
        return TangentSpace(space.moving[kept])
    curvature = np.broadcast_to(space.curvature, (len(kept), len(kept)))[np.ix_(kept, kept)]
    return TangentSpace(space.moving, space.basis[:, kept], curvature)
