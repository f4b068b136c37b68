"""Give the classes of other fits the numbers that they have in a reference fit."""

import numpy as np

from cwmglm_cli.core.arrays import Array, best_assignment
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.rows import Rows

MATCHING_ROWS = 2000


def class_distances(model: Model, reference: Array, others: Array, rows: Rows) -> Array:
    """(others, k, k) squared distances from the reference's posteriors to each other fit's."""
    roots = np.sqrt(rows.row_weights)
    own, shares = (model.posteriors(theta, rows)[0] * roots for theta in (reference, others))
    squares = np.vecdot(own, own)[:, None] + np.vecdot(shares, shares)[:, None]
    return np.asarray(squares - 2 * own @ shares.mT)


def relabelled(model: Model, reference: Array, others: Array, rows: Rows) -> Array:
    """(others, k, width) with the classes in the order whose posteriors are nearest."""
    if model.k == 1 or not len(others):
        return others
    others, distances = others.copy(), class_distances(model, reference, others, rows)
    # Known labels may be too few to hold a class in its place, so those classes can move too.
    for classes in model.changed(labels=None).exchangeable:
        for theta, own in zip(others, distances, strict=True):
            theta[classes] = theta[classes[best_assignment(own[np.ix_(classes, classes)])]]
    return model.arrange(others)
