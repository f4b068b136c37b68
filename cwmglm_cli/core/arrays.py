"""Numerical helpers for batches of small problems, where one bad member must not end the rest."""

import math
from collections.abc import Sequence
from functools import cache
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from scipy.optimize import linear_sum_assignment

Array = NDArray[Any]

TINY = 1e-300
SINGLE_ROUNDING = 2e-7
LOG_2PI = math.log(2 * math.pi)
_TABLED_FACTORIALS = 1024
_SMALL_PRODUCT = 900_000


def spans(widths: Sequence[int], first: int = 0) -> list[slice]:
    """Slices of these widths, one after another."""
    return [slice(*ends) for ends in pairwise(accumulate(widths, initial=first))]


@cache
def upper_triangle(size: int) -> tuple[Array, Array]:
    """Row and column of each entry of a symmetric matrix that is packed row by row."""
    rows, columns = np.triu_indices(size)
    return rows, columns


@cache
def packed_positions(size: int) -> Array:
    """Where each entry of a symmetric matrix lies in its packed form."""
    rows, columns = upper_triangle(size)
    positions = np.empty((size, size), np.intp)
    positions[rows, columns] = positions[columns, rows] = np.arange(len(rows))
    return positions


@cache
def multiplicities(size: int) -> Array:
    """How often each packed entry occurs in its matrix: once on the diagonal, otherwise twice."""
    rows, columns = upper_triangle(size)
    return np.where(rows == columns, 1.0, 2.0)


def pack(matrices: Array) -> Array:
    """The upper triangles of symmetric matrices on the last two axes."""
    rows, columns = upper_triangle(matrices.shape[-1])
    return matrices[..., rows, columns]


def unpack(packed: Array) -> Array:
    """The inverse of `pack`."""
    return packed.take(packed_positions(math.isqrt(2 * packed.shape[-1])), axis=-1)


def diagonal(matrices: Array) -> Array:
    """A writable view of the diagonals."""
    view: Array = np.einsum("...ii->...i", matrices)
    return view


def pair_products(values: Array, out: Array) -> Array:
    """Fill `out` with the products of each pair of rows of `values`, in packed order."""
    start = 0
    for index, row in enumerate(values):
        stop = start + len(values) - index
        np.multiply(row, values[index:], out=out[start:stop])
        start = stop
    return out


def dot(left: Array, right: Array, axis: int) -> Array:
    """Sums of products along an axis other than the last, where `vecdot` would stride slowly."""
    sums: Array = (left * right).sum(axis=axis)
    return sums


def _block_rows(count: int, features: int, rows: int) -> int:
    """How many rows to multiply at a time, or 0 for all.

    BLAS has kernels for small products that are two to three times as fast on thin matrices.
    """
    block = min(_SMALL_PRODUCT // (count * features), 1000) // 8 * 8
    return block if block >= 200 and count * features * rows > _SMALL_PRODUCT else 0


def _in_blocks(matrix: Array, block: int) -> Array:
    """A (blocks, height, block) view of as many columns as fill whole blocks."""
    whole = matrix[:, : matrix.shape[1] // block * block]
    return whole.reshape(len(matrix), -1, block).swapaxes(0, 1)


def times(stack: Array, matrix: Array) -> Array:
    """(..., features) coefficients times a (features, rows) matrix."""
    flat, rows = stack.reshape(-1, stack.shape[-1]), matrix.shape[1]
    product, done = np.empty((len(flat), rows)), 0
    if block := _block_rows(*flat.shape, rows):
        np.matmul(flat, _in_blocks(matrix, block), out=_in_blocks(product, block))
        done = rows - rows % block
    np.matmul(flat, matrix[:, done:], out=product[:, done:])
    return product.reshape(*stack.shape[:-1], rows)


def weighted_sums(weights: Array, matrix: Array) -> Array:
    """(..., features) sums over the rows of (..., rows) weights times a (features, rows) matrix."""
    rows = weights.shape[-1]
    flat = weights.reshape(-1, rows)
    block = _block_rows(len(flat), len(matrix), rows)
    done = rows - rows % block if block else 0
    sums: Array = flat[:, done:] @ matrix[:, done:].T
    if block:
        sums += (_in_blocks(flat, block) @ _in_blocks(matrix, block).mT).sum(axis=0)
    return sums.reshape(*weights.shape[:-1], -1)


def block_diagonal(blocks: Array) -> Array:
    """One matrix with the (k, p, p) `blocks` down its diagonal."""
    count, size, _ = blocks.shape
    whole = np.zeros((count, size, count, size))
    whole[np.arange(count), :, np.arange(count), :] = blocks
    return whole.reshape(count * size, count * size)


def cholesky(matrices: Array) -> tuple[Array, Array]:
    """Lower factors, and which matrices have one. The others get the identity."""
    valid = np.isfinite(matrices.sum(axis=(-2, -1)))
    if valid.all():
        try:
            return np.linalg.cholesky(matrices), valid
        except np.linalg.LinAlgError:
            pass
    identity = np.eye(matrices.shape[-1])
    spread = np.sqrt(np.abs(diagonal(matrices))) + TINY
    correlations = matrices / spread[..., None] / spread[..., None, :]
    valid = np.isfinite(correlations.sum(axis=(-2, -1)))
    correlations = np.where(valid[..., None, None], correlations, identity)
    valid &= np.linalg.eigvalsh(correlations)[..., 0] > 4e-15 * len(identity)
    return np.linalg.cholesky(np.where(valid[..., None, None], matrices, identity)), valid


def sweep(matrices: Array, first: int = 0) -> Array:
    """Sweep (..., q, q, batch) symmetric matrices in place, on every row from `first`.

    [[c, b'], [b, A]] becomes [[c - b'A⁻¹b, b'A⁻¹], [A⁻¹b, -A⁻¹]] (Goodnight 1979). Returns the
    (..., rows, batch) pivots, whose product is |A|. With the batch last, many small matrices take
    a fraction of the time that LAPACK needs for them one by one.
    """
    pivots = np.empty(matrices.shape[:-3] + matrices.shape[-2:])
    for a in range(first, matrices.shape[-2]):
        column = matrices[..., a, :, :].copy()
        pivots[..., a, :] = column[..., a, :]
        reciprocal = 1 / column[..., a, :]
        row = column * reciprocal[..., None, :]
        matrices -= column[..., None, :] * row[..., None, :, :]
        matrices[..., a, :, :] = matrices[..., a, :] = row
        matrices[..., a, a, :] = -reciprocal
    return pivots[..., first:, :]


def finite_or_zero(values: Array) -> Array:
    """A copy that LAPACK accepts."""
    return np.where(np.isfinite(values), values, 0.0)


def ascent_step(information: Array, gradient: Array) -> Array:
    """Newton's step, turned uphill along any direction of the wrong curvature."""
    return ascent_steps(information, gradient[..., None])[..., 0]


def ascent_steps(information: Array, gradients: Array) -> Array:
    """`ascent_step` for each column of `gradients`."""
    spread = np.sqrt(np.abs(diagonal(information))) + 1e-150
    scaled = finite_or_zero(information / spread[..., None] / spread[..., None, :]).clip(-1e6, 1e6)
    diagonal(scaled)[...] += 1e-14 * scaled.shape[-1]
    target = gradients / spread[..., None]
    try:
        np.linalg.cholesky(scaled)
        step = np.linalg.solve(scaled, target)
    except np.linalg.LinAlgError:
        values, vectors = np.linalg.eigh(scaled)
        # A nearly flat direction of a non-concave function says little about the distance to go.
        floor = np.where(values[..., :1] < -1e-8, 1e-3, 1e-13)
        step = vectors @ (vectors.mT @ target / np.maximum(np.abs(values), floor)[..., None])
    result: Array = step / spread[..., None]
    return result


def normalise_logs(logs: Array, weights: Array | float = 1.0, single: bool = False) -> Array:
    """Turn logs on axis -2 into shares of `weights`, in place; return the logs of their sums.

    With `single`, exp and log work in single precision, which most processors do four times as
    fast. The logs of the sums are then off by up to `SINGLE_ROUNDING`.
    """
    peak: Array = logs.max(axis=-2)
    shares = np.empty(logs.shape, np.float32) if single else logs
    np.subtract(logs, peak[..., None, :], out=shares)
    # Shares below e^-500 would be subnormal in later products, which is slow.
    np.exp(shares if single else shares.clip(-500.0, 0.0, out=shares), out=shares)
    total = shares.sum(axis=-2)
    if single:
        np.add(shares, np.exp(-500.0), out=logs)
    logs *= np.divide(weights, total, dtype=float)[..., None, :]
    peak += np.log(total, out=total)
    return peak


def choose_rows(shares: Array, rng: np.random.Generator) -> Array:
    """For each column of `shares`, a row number drawn with those probabilities."""
    cumulative = shares.cumsum(axis=0)
    drawn: Array = (cumulative[:-1] < rng.random(shares.shape[1]) * cumulative[-1]).sum(axis=0)
    return drawn


def best_assignment(costs: Array) -> Array:
    """For each row, its own column, so that the total cost is least."""
    nearest: Array = costs.argmin(axis=1)
    if len(set(nearest)) == len(nearest):
        return nearest
    return np.asarray(linear_sum_assignment(costs)[1])


@cache
def _log_factorials() -> Array:
    return np.array([math.lgamma(count + 1) for count in range(_TABLED_FACTORIALS)])


def log_factorial(counts: Array) -> Array:
    """log(n!) of whole numbers. It spares small jobs the import of scipy.special."""
    if counts.max(initial=0) < _TABLED_FACTORIALS:
        return _log_factorials().take(counts.astype(np.intp))
    large = np.maximum(counts, _TABLED_FACTORIALS)
    stirling = (large + 0.5) * np.log(large) - large + LOG_2PI / 2
    stirling += 1 / (12 * large) - 1 / (360 * large**3)
    tabled = counts < _TABLED_FACTORIALS
    return np.where(tabled, log_factorial(np.where(tabled, counts, 0)), stirling)


def log_choose(trials: Array, successes: Array) -> Array:
    """The log of the binomial coefficient."""
    ways: Array = log_factorial(trials) - log_factorial(successes)
    ways -= log_factorial(trials - successes)
    return ways
