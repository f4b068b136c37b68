"""The scores: derivatives of each row's log-density, and their sums of products."""

import numpy as np

from cwmglm_cli.core.analysis.model_on_sample import ModelOnSample
from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.rows import Rows


def score_chunk_rows(model: Model) -> int:
    """How many rows' scores to hold at a time."""
    size = model.k * model.width
    rows = max(400_000 // size, min(size, 1024)) / model.codebook.visits
    return max(1, round(min(rows, max(model.chunk_rows, min(size, 1024)))))


def class_scores(model: Model, theta: Array, rows: Rows) -> Array:
    """(k, width, rows) derivatives of each class's log-density. A subject's sums its rows'."""
    scores = [
        rows.summed(part.scores(own, rows.each)) if part.by_row else part.scores(own, rows)
        for part, own in model.split(theta)
    ]
    return np.concatenate(scores, axis=1)


def weighted_scores(model: Model, theta: Array, rows: Rows, memberships: Array) -> Array:
    """(theta.size, rows) derivatives of the mixture's log-density, times the rows' weights."""
    scores = class_scores(model, theta, rows)
    scores *= np.where(memberships > 1e-40, memberships, 0.0)[:, None]
    for part, own in model.split(theta):
        scores[:, model.span(part)] += part.shared_scores(own, rows) * rows.row_weights
    return scores.reshape(theta.size, -1)


def score_products(fitted: ModelOnSample) -> tuple[Array, float]:
    """The sum of the outer products of the rows' or clusters' scores, and how many there are."""
    model, theta, memberships = fitted.model, fitted.theta, fitted.memberships
    cluster, repeated = model.specification.cluster, bool(model.specification.fweight)

    def scores_of(rows: Rows) -> Array:
        return weighted_scores(model, theta, rows, memberships(rows))

    def products(rows: Rows) -> Array:
        scores = scores_of(rows) / (np.sqrt(rows.row_weights) if repeated else 1.0)
        return np.asarray(scores @ scores.T)

    if not cluster:
        return fitted.sample.total(products, score_chunk_rows(model)), fitted.sample.n
    pieces = fitted.sample.total(
        lambda rows: _by_cluster([(rows.columns[cluster], scores_of(rows))]),
        score_chunk_rows(model),
        lambda left, right: left + right if len(left) < 32 else _by_cluster(left + right),
    )
    [(identifiers, sums)] = _by_cluster(pieces)
    return sums @ sums.T, len(identifiers)


def _by_cluster(pieces: list[tuple[Array, Array]]) -> list[tuple[Array, Array]]:
    """Identifiers with their columns of scores, merged so that each occurs once."""
    identifiers = np.concatenate([own for own, _ in pieces])
    order = np.argsort(identifiers, kind="stable")
    distinct, firsts = np.unique(identifiers[order], return_index=True)
    scores = np.hstack([own for _, own in pieces])[:, order]
    return [(distinct, np.add.reduceat(scores, firsts, axis=1))]
