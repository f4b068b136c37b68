"""The mixtures that the sampler kept, packed for a saved model."""

from dataclasses import dataclass

import numpy as np

from cwmglm_cli.core.arrays import Array


@dataclass(frozen=True)
class Draws:
    """The kept mixtures, chain after chain. Their atoms are numbered in one sequence."""

    counts: tuple[int, ...]
    """How many atoms each mixture has. Some hold no rows: they are the new clusters."""
    packed_atoms: bytes
    packed_overlaps: bytes

    @staticmethod
    def of(counts: Array, atoms: Array, overlaps: Array) -> Draws:
        packed = atoms.astype("<f8").tobytes(), overlaps.astype("<i4").tobytes()
        return Draws(tuple(counts.tolist()), *packed)

    @property
    def atoms(self) -> Array:
        """(atoms, width): the model's parameters, weight first; then any logit for zero."""
        return np.frombuffer(self.packed_atoms, "<f8").reshape(sum(self.counts), -1)

    @property
    def overlaps(self) -> Array:
        """(atoms, k): how many rows each atom shares with each cluster of the point partition."""
        return np.frombuffer(self.packed_overlaps, "<i4").reshape(sum(self.counts), -1)
