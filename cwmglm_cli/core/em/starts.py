"""Memberships for EM to start from."""

import numpy as np

from cwmglm_cli.core.arrays import Array, best_assignment
from cwmglm_cli.core.em.e_step import Memberships
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.rows import Rows


class Partitions:
    """(runs, rows) classes, as memberships. A row of class -1 is left out.

    A trace of every row keeps each probability off 0, which EM could never leave. It is a tenth of
    a row in all, and far less in a small class, which may be so tight that a tenth would widen it.
    """

    def __init__(self, labels: Array, k: int) -> None:
        self._labels, self._classes = labels, np.arange(k, dtype=np.int8)[:, None]
        sizes = 1.0 + np.array([np.count_nonzero(labels == j, axis=1) for j in range(k)]).T
        relative = np.minimum(1.0, sizes / sizes.mean(axis=1, keepdims=True))
        self._traces = 0.1 * relative[..., None] ** 2 / labels.shape[1]

    def __call__(self, rows: Rows, numbers: Array) -> Array:
        own = self._labels[numbers, None, rows.span] == self._classes
        memberships: Array = own + self._traces[numbers]
        return memberships


def named_by_labels(partition: Array, known: Array, k: int) -> Array:
    """The partition with its classes renumbered to agree best with the known ones."""
    both = (partition >= 0) & (known >= 0)
    agreement = np.bincount((partition.astype(np.intp) * k + known)[both], minlength=k * k)
    return np.asarray(np.r_[best_assignment(-agreement.reshape(k, k)), -1][partition], np.int8)


def random_shares(k: int, size: int, seed: int) -> Memberships:
    """Uniformly drawn memberships, scaled to sum to 1."""

    def memberships(rows: Rows, numbers: Array) -> Array:
        drawn = [np.random.default_rng([seed, n]).random((k, size))[:, rows.span] for n in numbers]
        shares: Array = drawn / np.sum(drawn, axis=1, keepdims=True)
        return shares

    return memberships


def given_memberships(model: Model) -> Memberships:
    """The user's `initial` classes or probabilities, or else known labels. A blank has no say."""
    names = model.specification.initial

    def memberships(rows: Rows, numbers: Array) -> Array:
        if model.k == 1:
            shares = np.ones((1, len(rows)))
        elif len(names) > 1:
            shares = np.nan_to_num(rows.matrix(names))
            shares /= np.maximum(shares.sum(axis=0), 1e-300)
        else:
            classes = rows.known
            if names:
                classes = model.codebook.variables[names[0]].level_numbers(rows[names[0]])
            shares = np.asarray(classes == np.arange(model.k)[:, None], float)
        return np.asarray(np.tile(np.maximum(shares, 1e-9), (len(numbers), 1, 1)))

    return memberships
