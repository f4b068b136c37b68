"""One map from free parameters to the classes': theta = B · free.

Each entry of (k, width) theta is a parameter of its class, one that the classes share, or absent.
The Newton step, the information and the degrees of freedom all follow from that.
"""

from collections.abc import Iterator

import numpy as np

from cwmglm_cli.core.arrays import Array, ascent_step, ascent_steps, diagonal


class Constraints:
    """`shared` is (width,). `absent` is (k, width), and there theta stays at `resting`."""

    def __init__(self, shared: Array, absent: Array, resting: Array | float = 0.0) -> None:
        self.shared, self.absent, self._resting = shared & (len(absent) > 1), absent, resting
        self.tied = bool(self.shared.any())
        """Whether the classes must step together."""
        self.active = self.tied or bool(absent.any())
        self.own = ~absent & ~self.shared
        classes, self._columns = np.indices(absent.shape)
        self._sources = np.where(self.shared, (classes * ~absent).max(axis=0), classes)

    def numbers(self, wanted: Array | bool = True) -> Array:
        """(k, width) each wanted entry's free parameter, from 0; or -1."""
        places = np.arange(self.absent.size).reshape(self.absent.shape)
        kept, numbers = ~self.absent & wanted, np.full(places.shape, -1)
        keys = np.where(self.shared, places[0] + places.size, places)
        numbers[kept] = np.unique(keys[kept], return_inverse=True)[1]
        return numbers

    @property
    def free_count(self) -> int:
        return int(self.numbers().max()) + 1

    @property
    def basis(self) -> Array:
        """B, for flattened theta."""
        return lift(self.numbers(), np.eye(self.free_count))

    def independent_groups(self, columns: Array) -> Iterator[Array]:
        """The `numbers` of each set of these columns' parameters that no other set affects."""
        k = len(self.absent)
        for classes in np.ones((1, k), bool) if self.tied else np.eye(k, dtype=bool):
            if (numbers := self.numbers(classes[:, None] & columns)).max() >= 0:
                yield numbers

    def imposed(self, theta: Array) -> Array:
        """(..., k, width) parameters that obey. A shared one has its last holder's value."""
        if not self.active:
            return theta
        return np.where(self.absent, self._resting, theta[..., self._sources, self._columns])

    def pooled(self, values: Array, columns: slice) -> Array:
        """(runs, k, columns) values of a sum over classes, such as a gradient, for each entry."""
        if not self.tied:
            return values
        total = np.where(self.absent[:, columns], 0.0, values).sum(axis=-2, keepdims=True)
        return np.where(self.shared[columns], total, values)

    def common(self, shortening: Array) -> Array:
        """From (runs, k, 1) factors of the classes' steps, ones that keep shared entries equal."""
        return np.asarray(shortening.min(axis=-2, keepdims=True)) if self.tied else shortening

    def ascent_step(self, information: Array, gradient: Array) -> Array:
        """B (B'HB)^-1 B'g, for (runs, k, leading columns) g and each class's block of H."""
        if not self.active:
            return ascent_step(information, gradient)
        width = gradient.shape[-1]
        absent, shared = self.absent[:, :width], self.shared[:width]
        if absent.any():
            gradient = np.where(absent, 0.0, gradient)
            information = np.where(absent[:, None] | absent[..., None], 0.0, information)
            diagonal(information)[...] += absent & ~shared
        if not shared.any():
            return np.where(absent, 0.0, ascent_step(information, gradient))
        return np.where(absent, 0.0, _tied_step(information, gradient, shared))


def _tied_step(information: Array, gradient: Array, is_shared: Array) -> Array:
    """Each class's own parameters o are eliminated first, so the cost is linear in k.

    That leaves the Schur complement sum_j (H_ss - H_so H_oo^-1 H_os) for the shared ones s.
    """
    own, shared = np.flatnonzero(~is_shared), np.flatnonzero(is_shared)
    sides = np.concatenate([information[..., shared], gradient[..., None]], axis=-1)
    solved = sides[..., own, :]
    if len(own):
        solved = ascent_steps(information[..., own[:, None], own], solved)
    schur = (sides[..., shared, :] - sides[..., own, :-1].mT @ solved).sum(axis=-3)
    common = ascent_step(schur[..., :-1], schur[..., -1])[..., None, :]
    step = np.empty(gradient.shape)
    step[..., shared] = common
    step[..., own] = solved[..., -1] - np.vecdot(solved[..., :-1], common[..., None, :])
    return step


UNCONSTRAINED = Constraints(np.zeros(1, bool), np.zeros((1, 1), bool))


def restrict(numbers: Array, blocks: Array) -> Array:
    """B'HB, from each class's (width, width) block of H."""
    total = np.zeros((numbers.max() + 1,) * 2)
    for own, block in zip(numbers, blocks, strict=True):
        kept = np.flatnonzero(own >= 0)
        total[np.ix_(own[kept], own[kept])] += block[np.ix_(kept, kept)]
    return total


def lift(numbers: Array, directions: Array) -> Array:
    """B times (free, count) directions."""
    return np.asarray(np.pad(directions, ((0, 1), (0, 0)))[numbers.ravel()])
