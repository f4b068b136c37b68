"""The covariance of the estimates, from the information of the whole mixture.

Parameters are flattened class by class. Louis's identity gives the observed information as the
complete-data information less the posterior variance of the scores.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from cwmglm_cli.core.analysis.fitted import Fitted
from cwmglm_cli.core.arrays import Array, diagonal, finite_or_zero
from cwmglm_cli.core.model import Model, Posterior
from cwmglm_cli.core.parts.base import TangentSpace
from cwmglm_cli.core.rows import Rows

# A direction that keeps less of its complete-data information than this is not identified.
_LEAST_SHARE = 1e-6
_SIZE_WORTH_SCIPY = 1500
_CERTAIN = 1 - 1e-12


@dataclass(frozen=True)
class Covariance:
    """Of the flattened parameters."""

    matrix: Array
    unidentified: Array
    """(parameters, count) directions along which the likelihood is flat or not at a maximum."""
    clusters: int | None = None


class _FreeDirections:
    """The moves that the constraints allow and that the data determine."""

    def __init__(self, fitted: Fitted, undetermined: list[Array]) -> None:
        model = fitted.model
        flat = np.arange(fitted.theta.size).reshape(fitted.theta.shape)
        self.size = flat.size
        self.places = [flat[:, span].ravel() for span in model.spans]
        spaces = [part.tangent_space(*fitted.of(part)[:2]) for part in model.parts]
        self._spaces = [_without(*pair) for pair in zip(spaces, undetermined, strict=True)]
        counts = [len(c.moving) if c.basis is None else c.basis.shape[1] for c in self._spaces]
        self._ends = np.cumsum(counts)
        self.curvature = np.zeros((self._ends[-1], self._ends[-1]))
        for space, end, count in zip(self._spaces, self._ends, counts, strict=True):
            self.curvature[end - count : end, end - count : end] = space.curvature

    def project(self, matrix: Array) -> Array:
        """Rows for the parameters to rows for the free directions."""
        pieces = []
        for space, places in zip(self._spaces, self.places, strict=True):
            own = matrix[places[space.moving]]
            pieces.append(own if space.basis is None else space.basis.T @ own)
        return np.vstack(pieces)

    def lift(self, matrix: Array) -> Array:
        """Rows for the free directions to rows for the parameters."""
        lifted = np.zeros((self.size, matrix.shape[1]))
        pieces = np.split(matrix, self._ends[:-1])
        for space, places, own in zip(self._spaces, self.places, pieces, strict=True):
            lifted[places[space.moving]] = own if space.basis is None else space.basis @ own
        return lifted

    def restrict(self, matrix: Array) -> Array:
        """A symmetric matrix on the free directions."""
        return self.project(self.project(matrix).T)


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


def covariance(fitted: Fitted, undetermined: list[Array], vce: str | None = None) -> Covariance:
    """By default under the specification's `vce`. Hard classes count as known."""
    model, free = fitted.model, _FreeDirections(fitted, undetermined)
    vce, whole = vce or model.specification.vce, np.zeros((free.size, free.size))
    for part, places in zip(model.parts, free.places, strict=True):
        measure = part.conditional_information if vce == "conditional" else part.information
        whole[np.ix_(places, places)] = measure(*fitted.of(part))
    observed = complete = free.restrict(whole) - free.curvature
    if vce != "conditional" and not model.specification.hard and model.k > 1:
        lost = partial(_lost_information, model, fitted.theta, fitted.posterior)
        observed = complete - free.restrict(fitted.sample.total(lost, score_chunk_rows(model)))
    matrix, flat = _invert(observed, complete)
    clusters = None
    if vce in ("robust", "cluster"):
        meat, count = _meat(fitted)
        matrix = (
            matrix @ free.restrict(meat) @ matrix * (count / (count - 1) if count > 1 else np.nan)
        )
        clusters = round(count) if vce == "cluster" else None
    return Covariance(free.lift(free.lift(matrix).T), free.lift(flat), clusters)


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
    shares = posterior(rows)[0]
    doubtful = shares.max(axis=0) < _CERTAIN
    if not doubtful.any():
        return np.zeros((theta.size, theta.size))
    rows, shares = rows.take(doubtful), shares[:, doubtful]
    scores = class_scores(model, theta, rows)
    # Negligible shares would fill the products with slow subnormal numbers.
    roots = np.sqrt(np.where(shares > 1e-40, shares, 0.0))[:, None]
    scores *= roots * np.sqrt(rows.row_weights)
    within = scores @ scores.mT
    scores *= roots
    means = scores.reshape(theta.size, -1)
    between: Array = means @ means.T
    np.einsum("jajb->jab", between.reshape(*theta.shape, *theta.shape))[:] -= within
    return np.negative(between, out=between)


def _invert(observed: Array, complete: Array) -> tuple[Array, Array]:
    """The inverse on the directions that are identified, and the other directions."""
    spread = np.sqrt(np.abs(diagonal(complete))) + 1e-150
    units = np.outer(spread, spread)
    observed, complete = finite_or_zero(observed / units), finite_or_zero(complete / units)
    if (inverse := _inverse_if_above(observed, _LEAST_SHARE * complete)) is not None:
        return inverse / units, np.zeros((len(spread), 0))
    values, vectors = np.linalg.eigh(complete)
    whitener = vectors / np.sqrt(np.abs(values) + 1e-15)
    shares, turns = np.linalg.eigh(whitener.T @ observed @ whitener)
    directions, sound = whitener @ turns / spread[:, None], shares > _LEAST_SHARE
    return directions[:, sound] / shares[sound] @ directions[:, sound].T, directions[:, ~sound]


def _inverse_if_above(matrix: Array, floor: Array) -> Array | None:
    """The inverse, if the matrix less `floor` is positive definite."""
    if len(matrix) < _SIZE_WORTH_SCIPY:
        try:
            np.linalg.cholesky(matrix - floor)
            return np.linalg.inv(matrix)
        except np.linalg.LinAlgError:
            return None
    from scipy.linalg.lapack import dpotrf, dpotri

    # The transposes are the same symmetric matrices, in the layout that LAPACK need not copy.
    if dpotrf((matrix - floor).T, overwrite_a=True, clean=False)[1]:
        return None
    upper: Array = dpotri(dpotrf(matrix.T)[0], overwrite_c=True)[0]
    diagonal(upper)[:] /= 2
    return np.asarray(upper + upper.T)


def weighted_scores(model: Model, theta: Array, rows: Rows, memberships: Array) -> Array:
    """(theta.size, rows) derivatives of the mixture's log-density, times the rows' weights."""
    scores = class_scores(model, theta, rows)
    scores *= np.where(memberships > 1e-40, memberships, 0.0)[:, None]
    for part, own in model.split(theta):
        scores[:, model.span(part)] += part.shared_scores(own, rows) * rows.row_weights
    return scores.reshape(theta.size, -1)


def _meat(fitted: Fitted) -> tuple[Array, float]:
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
