"""The covariance of the estimates, from the information of the whole mixture.

Parameters are flattened class by class. Louis's identity gives the observed information as the
complete-data information less the posterior variance of the scores. The first is held as diagonal
blocks. The second is one matrix, in whose memory the difference is formed and inverted.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import combinations_with_replacement
from operator import iadd

import numpy as np
lazy from scipy.linalg.lapack import dpotrf, dpotri

from cwmglm_cli.core.analysis.free_directions import Block, FreeDirections
from cwmglm_cli.core.analysis.model_on_sample import ModelOnSample
from cwmglm_cli.core.analysis.scores import class_scores, score_chunk_rows, score_products
from cwmglm_cli.core.arrays import Array, diagonal, spans
from cwmglm_cli.core.data.sample import in_groups
from cwmglm_cli.core.model import Model, Posterior
from cwmglm_cli.core.rows import Rows
from cwmglm_cli.core.runtime import checkpoint, map_threads

# A direction that keeps less of its complete-data information than this is not identified.
_LEAST_SHARE = 1e-6
_LARGE = 1500
"""From this many parameters, a copy of their matrix is worth avoiding."""
_NO_DOUBT = 1e-12
_DOUBLES_IN_CACHE = 400_000
_STRIP = 128


@dataclass(frozen=True)
class Covariance:
    """Of the flattened parameters."""

    matrix: Array
    unidentified: Array
    """(parameters, count) directions along which the likelihood is flat or not at a maximum."""
    clusters: int | None = None


def covariance(
    fitted: ModelOnSample, undetermined: list[Array], vce: str | None = None
) -> Covariance:
    """V = H^-1, for the observed information H on the free directions. Hard classes count as known.

    The sandwich is V (sum s s') V · n/(n - 1), over the scores s of the n rows or clusters. By
    default `vce` is the specification's.
    """
    model, free = fitted.model, FreeDirections(fitted, undetermined)
    vce = vce or model.specification.vce
    conditional = vce == "conditional"
    by_part = (
        (part.conditional_information if conditional else part.information)(*fitted.of(part))
        for part in model.parts
    )
    complete = list(free.restrict_blocks(by_part))
    known = conditional or model.specification.hard or model.k == 1
    whole = np.zeros((free.size, free.size)) if known else _minus_missing_information(fitted)
    observed = free.restrict(whole)
    for block in complete:
        observed[block.places] += block.matrix
    (matrix, flat), clusters = _invert(observed, complete), None
    if vce in ("robust", "cluster"):
        meat, count = score_products(fitted)
        matrix = matrix @ free.restrict(meat) @ matrix
        matrix *= count / (count - 1) if count > 1 else np.nan
        clusters = round(count) if vce == "cluster" else None
    return Covariance(free.lift(matrix, whole), free.lift_vectors(flat), clusters)


def _minus_missing_information(fitted: ModelOnSample) -> Array:
    """Minus the posterior variance of the complete-data score (Louis 1982)."""
    in_shard = partial(_sum_shard, fitted.model, fitted.theta, fitted.posterior)
    whole = np.require(
        reduce(iadd, fitted.sample.shards.collect(in_shard)), requirements=["C", "W"]
    )
    _mirror(whole)
    return whole


def _sum_shard(model: Model, theta: Array, posterior: Posterior, rows: Rows) -> Array:
    """Threads share the chunks of rows. With many parameters they share each chunk's work."""

    def summed(chunks: Sequence[Rows]) -> Array:
        whole = np.zeros((theta.size, theta.size))
        for chunk in chunks:
            checkpoint()
            _subtract_variance(model, theta, chunk, posterior(chunk)[0], whole)
        return whole

    chunks = list(rows.chunks(score_chunk_rows(model)))
    groups = in_groups(chunks) if chunks and theta.size < _LARGE else [chunks]
    return reduce(iadd, map_threads(summed, groups))


def _subtract_variance(model: Model, theta: Array, rows: Rows, shares: Array, whole: Array) -> None:
    """From the blocks of `whole` that are on or below the diagonal.

    With s_ij the score of row i in class j, block (j, l) is sum_i w_i c_i s_ij s_il', where c is
    z_j (1 - z_j) if l is j, and else -z_j z_l. With many classes, few rows are in doubt between any
    two.
    """
    if not (doubtful := shares.max(axis=0) < 1 - _NO_DOUBT).any():
        return
    rows, shares = rows.take(doubtful), shares[:, doubtful]
    scores, classes = np.empty((model.k, len(rows), model.width)), spans([model.width] * model.k)

    def fill(some: Rows) -> None:
        scores[:, some.span] = class_scores(model, theta, some).mT

    def subtract(pair: tuple[int, ...]) -> None:
        other, j = pair
        covariances = shares[j] * ((j == other) - shares[other])
        some = np.flatnonzero(np.abs(covariances) > _NO_DOUBT)
        weights = (covariances * rows.row_weights)[some, None]
        left = scores[j].take(some, axis=0)
        # A matrix times its own transpose takes half the arithmetic.
        left *= np.sqrt(weights) if j == other else weights
        right = left if j == other else scores[other].take(some, axis=0)
        whole[classes[j], classes[other]] -= left.T @ right

    list(map_threads(fill, list(rows.chunks(max(1, _DOUBLES_IN_CACHE // theta.size)))))
    list(map_threads(subtract, list(combinations_with_replacement(range(model.k), 2))))


def _mirror(matrix: Array) -> None:
    """Copy the lower triangle to the upper."""
    for first in range(0, len(matrix), _STRIP):
        strip, last = slice(first, first + _STRIP), first + _STRIP
        matrix[strip, last:] = matrix[last:, strip].T
        matrix[strip, strip] = np.tril(matrix[strip, strip]) + np.tril(matrix[strip, strip], -1).T


def _invert(observed: Array, complete: Sequence[Block]) -> tuple[Array, Array]:
    """The inverse on the directions that are identified, and the other directions.

    The solutions of observed · v = share · complete · v give the share of the complete-data
    information that each direction keeps. It is 1 less EM's rate of convergence along v.
    Both arguments are overwritten.
    """
    spread = np.empty(len(observed))
    for directions, matrix in complete:
        # A direction with no information has no scale of its own, and keeps its unit.
        own = np.abs(diagonal(matrix))
        spread[directions] = np.sqrt(np.where(own > 1e-250, own, 1.0))
        _standardise(matrix, spread[directions])
    _standardise(observed, spread)
    own_diagonal = diagonal(observed).copy()
    # tr(observed⁻¹ complete) is the sum of 1/share over the directions, so it bounds the least.
    if _invert_lower(observed) and 0 < _trace(observed, complete) < 1 / _LEAST_SHARE:
        _mirror(observed)
        _standardise(observed, spread)
        return observed, np.zeros((len(spread), 0))
    diagonal(observed)[:] = own_diagonal
    _mirror(observed.T)
    whitener = np.zeros(observed.shape)
    for block in complete:
        values, vectors = np.linalg.eigh(block.matrix)
        whitener[block.places] = vectors / np.sqrt(np.abs(values) + 1e-15)
    shares, turns = np.linalg.eigh(whitener.T @ observed @ whitener)
    axes, sound = whitener @ turns / spread[:, None], shares > _LEAST_SHARE
    return axes[:, sound] / shares[sound] @ axes[:, sound].T, axes[:, ~sound]


def _standardise(matrix: Array, spread: Array) -> None:
    """Divide entry (i, j) by spread_i spread_j. What is not finite becomes 0."""
    for first in range(0, len(matrix), _STRIP):
        strip = matrix[first : first + _STRIP]
        strip /= spread
        strip /= spread[first : first + _STRIP, None]
        strip[~np.isfinite(strip)] = 0


def _trace(lower: Array, blocks: Sequence[Block]) -> float:
    """Of the product of two symmetric matrices. Only the first one's lower triangle is read."""
    total = 0.0
    for block in blocks:
        _mirror(own := lower[block.places])
        total += float(np.vdot(own, block.matrix))
    return total


def _invert_lower(matrix: Array) -> bool:
    """If the matrix is positive definite, put its inverse on and below its diagonal."""
    if len(matrix) < _LARGE:
        try:
            np.linalg.cholesky(matrix)
            np.copyto(matrix, np.linalg.inv(matrix), where=np.tri(len(matrix), dtype=bool))
        except np.linalg.LinAlgError:
            return False
        return True
    # The transpose has the layout that LAPACK reads, so both steps work in place.
    factor, failed = dpotrf(matrix.T, clean=False, overwrite_a=True)
    return not (failed or dpotri(factor, overwrite_c=True)[1])
