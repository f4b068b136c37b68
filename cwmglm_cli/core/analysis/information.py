"""The covariance of the estimates, from the information of the whole mixture.

Parameters are flattened class by class. Louis's identity gives the observed information as the
complete-data information less the posterior variance of the scores.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import product
from operator import iadd

import numpy as np
lazy from scipy.linalg.lapack import dpotrf, dpotri

from cwmglm_cli.core.analysis.model_on_sample import ModelOnSample
from cwmglm_cli.core.arrays import Array, diagonal, spans, upper_triangle
from cwmglm_cli.core.model import Model, Posterior
from cwmglm_cli.core.parts.base import TangentSpace
from cwmglm_cli.core.rows import Rows

# A direction that keeps less of its complete-data information than this is not identified.
_LEAST_SHARE = 1e-6
_SIZE_WORTH_SCIPY = 1500
_NO_DOUBT = 1e-12


@dataclass(frozen=True)
class Covariance:
    """Of the flattened parameters."""

    matrix: Array
    unidentified: Array
    """(parameters, count) directions along which the likelihood is flat or not at a maximum."""
    clusters: int | None = None


class _FreeDirections:
    """The moves that the constraints allow and that the data determine: the columns of B."""

    def __init__(self, fitted: ModelOnSample, undetermined: list[Array]) -> None:
        model = fitted.model
        flat = np.arange(fitted.theta.size).reshape(fitted.theta.shape)
        self.size = flat.size
        by_part = [flat[:, span].ravel() for span in model.spans]
        spaces = [part.tangent_space(*fitted.of(part)[:2]) for part in model.parts]
        self._spaces = [_without(*pair) for pair in zip(spaces, undetermined, strict=True)]
        counts = [len(c.moving) if c.basis is None else c.basis.shape[1] for c in self._spaces]
        self.count = sum(counts)
        self._blocks = [
            (places[space.moving], space.basis, span)
            for places, space, span in zip(by_part, self._spaces, spans(counts), strict=True)
        ]

    def lift(self, matrix: Array) -> Array:
        """B M: rows for the free directions to rows for the parameters."""
        lifted = np.zeros((self.size, matrix.shape[1]))
        for places, basis, span in self._blocks:
            lifted[places] = matrix[span] if basis is None else basis @ matrix[span]
        return lifted

    def restrict(self, matrix: Array) -> Array:
        """B'M B: a symmetric matrix on the free directions."""
        restricted = np.empty((self.count, self.count))
        for (rows, left, down), (columns, right, across) in product(self._blocks, repeat=2):
            restricted[down, across] = _between(left, matrix[np.ix_(rows, columns)], right)
        return restricted

    def complete_information(self, by_part: Iterable[Array]) -> Array:
        """From each part's own, less what the curvature of its constraints takes away."""
        whole = np.zeros((self.count, self.count))
        for own, space, (_, basis, span) in zip(by_part, self._spaces, self._blocks, strict=True):
            whole[span, span] = _between(basis, own[np.ix_(space.moving, space.moving)], basis)
            whole[span, span] -= space.curvature
        return whole


def _between(left: Array | None, matrix: Array, right: Array | None) -> Array:
    """L'M R, where None is the identity."""
    matrix = matrix if left is None else left.T @ matrix
    return matrix if right is None else np.asarray(matrix @ right)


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


def covariance(
    fitted: ModelOnSample, undetermined: list[Array], vce: str | None = None
) -> Covariance:
    """V = H^-1, for the observed information H on the free directions. Hard classes count as known.

    The sandwich is V (sum s s') V · n/(n - 1), over the scores s of the n rows or clusters. By
    default `vce` is the specification's.
    """
    model, free = fitted.model, _FreeDirections(fitted, undetermined)
    vce = vce or model.specification.vce
    matrix, flat = _invert(*_informations(fitted, free, vce == "conditional"))
    clusters = None
    if vce in ("robust", "cluster"):
        meat, count = _meat(fitted)
        matrix = (
            matrix @ free.restrict(meat) @ matrix * (count / (count - 1) if count > 1 else np.nan)
        )
        clusters = round(count) if vce == "cluster" else None
    matrix = free.lift(matrix)
    return Covariance(free.lift(matrix.T), free.lift(flat), clusters)


def _informations(
    fitted: ModelOnSample, free: _FreeDirections, conditional: bool
) -> tuple[Array, Array]:
    """The observed and the complete-data information, on the free directions."""
    model = fitted.model
    complete = free.complete_information(
        (part.conditional_information if conditional else part.information)(*fitted.of(part))
        for part in model.parts
    )
    if conditional or model.specification.hard or model.k == 1:
        return complete.copy(), complete
    lost = partial(_lost_information, model, fitted.theta, fitted.posterior)
    missing = free.restrict(_joined(fitted.sample.total(lost, score_chunk_rows(model), iadd)))
    return np.subtract(complete, missing, out=missing), complete


def score_chunk_rows(model: Model) -> int:
    """How many rows' scores to hold at a time."""
    size = model.k * model.width
    rows = max(400_000 // size, min(size, 2048)) / model.codebook.visits
    return max(1, round(min(rows, max(model.chunk_rows, min(size, 2048)))))


def class_scores(model: Model, theta: Array, rows: Rows) -> Array:
    """(k, width, rows) derivatives of each class's log-density. A subject's sums its rows'."""
    scores = [
        rows.summed(part.scores(own, rows.each)) if part.by_row else part.scores(own, rows)
        for part, own in model.split(theta)
    ]
    return np.concatenate(scores, axis=1)


def _lost_information(model: Model, theta: Array, posterior: Posterior, rows: Rows) -> Array:
    """The missing information of Louis (1982): the posterior variance of the complete-data score.

    It comes as (pairs of classes, width, width) blocks. With s_ij the score of row i in class j,
    block (j, l) is sum_i w_i c_i s_ij s_il', where c is z_j (1 - z_j) if l is j, and else -z_j z_l.
    With many classes, few rows are in doubt between any two.
    """
    shares, (first, second) = posterior(rows)[0], upper_triangle(model.k)
    blocks = np.zeros((len(first), model.width, model.width))
    if not (doubtful := shares.max(axis=0) < 1 - _NO_DOUBT).any():
        return blocks
    rows, shares = rows.take(doubtful), shares[:, doubtful]
    scores = np.ascontiguousarray(class_scores(model, theta, rows).mT)
    for block, j, other in zip(blocks, first.tolist(), second.tolist(), strict=True):
        covariances = shares[j] * ((j == other) - shares[other])
        some = np.flatnonzero(np.abs(covariances) > _NO_DOUBT)
        weights = (covariances * rows.row_weights)[some, None]
        left = scores[j].take(some, axis=0)
        # A matrix times its own transpose takes half the arithmetic.
        left *= np.sqrt(weights) if j == other else weights
        np.matmul(left.T, left if j == other else scores[other].take(some, axis=0), out=block)
    return blocks


def _joined(blocks: Array) -> Array:
    """The symmetric matrix of which these are the upper blocks."""
    k, width = math.isqrt(2 * len(blocks)), blocks.shape[-1]
    whole, (first, second) = np.empty((k, width, k, width)), upper_triangle(k)
    whole[second, :, first], whole[first, :, second] = blocks.mT, blocks
    return whole.reshape(k * width, -1)


def _invert(observed: Array, complete: Array) -> tuple[Array, Array]:
    """The inverse on the directions that are identified, and the other directions.

    The solutions of observed · v = share · complete · v give the share of the complete-data
    information that each direction keeps. It is 1 less EM's rate of convergence along v.
    Both arguments are overwritten.
    """
    spread = np.sqrt(np.abs(diagonal(complete))) + 1e-150
    for matrix in (observed, complete):
        matrix /= spread
        matrix /= spread[:, None]
        matrix[~np.isfinite(matrix)] = 0
    # tr(observed⁻¹ complete) is the sum of 1/share over the directions, so it bounds the least.
    inverse = _positive_inverse(observed)
    if inverse is not None and 0 < np.vdot(inverse, complete) < 1 / _LEAST_SHARE:
        inverse /= spread
        inverse /= spread[:, None]
        return inverse, np.zeros((len(spread), 0))
    values, vectors = np.linalg.eigh(complete)
    whitener = vectors / np.sqrt(np.abs(values) + 1e-15)
    shares, turns = np.linalg.eigh(whitener.T @ observed @ whitener)
    directions, sound = whitener @ turns / spread[:, None], shares > _LEAST_SHARE
    return directions[:, sound] / shares[sound] @ directions[:, sound].T, directions[:, ~sound]


def _positive_inverse(matrix: Array) -> Array | None:
    """The inverse, if the matrix is positive definite."""
    if len(matrix) < _SIZE_WORTH_SCIPY:
        try:
            np.linalg.cholesky(matrix)
            return np.linalg.inv(matrix)
        except np.linalg.LinAlgError:
            return None
    # The transpose is the same symmetric matrix, in the layout that LAPACK reads.
    factor, failed = dpotrf(matrix.T)
    if failed:
        return None
    lower: Array = dpotri(factor, overwrite_c=True)[0].T
    for row in range(len(lower)):
        lower[row, row:] = lower[row:, row]
    return lower


def weighted_scores(model: Model, theta: Array, rows: Rows, memberships: Array) -> Array:
    """(theta.size, rows) derivatives of the mixture's log-density, times the rows' weights."""
    scores = class_scores(model, theta, rows)
    scores *= np.where(memberships > 1e-40, memberships, 0.0)[:, None]
    for part, own in model.split(theta):
        scores[:, model.span(part)] += part.shared_scores(own, rows) * rows.row_weights
    return scores.reshape(theta.size, -1)


def _meat(fitted: ModelOnSample) -> tuple[Array, float]:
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
