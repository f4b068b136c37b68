"""The delta method: the covariance of any smooth function of the parameters is J V J'."""

import io
from collections.abc import Callable

import numpy as np

from cwmglm_cli.core.arrays import Array, diagonal, unpack
from cwmglm_cli.core.derived import JointTest
from cwmglm_cli.core.intervals import chi2_tail, f_tail

_STEP_IN_ERRORS = 1e-4
_REDUNDANT = 1e-12


def as_bytes(covariance: Array) -> bytes:
    """The upper triangle, row by row, as little-endian doubles."""
    stored = io.BytesIO()
    stored.writelines(row[i:].astype("<f8").tobytes() for i, row in enumerate(covariance))
    return stored.getvalue()


def from_bytes(stored: bytes) -> Array:
    """The inverse of `as_bytes`."""
    return unpack(np.frombuffer(stored, "<f8").astype(float))


def jacobian(
    function: Callable[[Array], Array], theta: Array, covariance: Array, wanted: Array | None = None
) -> Array:
    """(..., theta.size) central differences, each over a small part of a standard error.

    Only the (k, width) `wanted` parameters are moved.
    """
    steps = _STEP_IN_ERRORS * np.sqrt(diagonal(covariance).clip(0))
    steps = np.minimum(steps, 1e-4 * np.maximum(np.abs(theta.ravel()), 1))
    slopes = np.zeros((*np.shape(function(theta)), theta.size))
    for place in np.flatnonzero((steps > 0) & (True if wanted is None else wanted.ravel())):
        nudge = np.where(np.arange(theta.size) == place, steps[place], 0).reshape(theta.shape)
        slopes[..., place] = (function(theta + nudge) - function(theta - nudge)) / 2 / steps[place]
    return slopes


def standard_errors(slopes: Array, covariance: Array) -> Array:
    """Of the quantities whose `jacobian` this is."""
    return np.asarray(np.sqrt(np.vecdot(slopes @ covariance, slopes).clip(0)))


def joint_test(
    term: str, values: Array, covariance: Array, denominator_df: float | None = None
) -> JointTest:
    """Wald's test that all the values v are 0: chi2 = v' V^+ v, on the rank of V.

    There is no statistic if they have no variance in a direction in which they are not 0. With
    `denominator_df` degrees of freedom for the covariance, p is that of chi2 / df as an F.
    """
    errors = np.sqrt(diagonal(covariance).clip(0))
    if not (np.isfinite(covariance).all() and (varies := errors > 0).any()):
        return JointTest(term, None, len(values), None)
    errors = errors[varies]
    sizes, axes = np.linalg.eigh(covariance[np.ix_(varies, varies)] / np.outer(errors, errors))
    kept = sizes > _REDUNDANT * sizes[-1]
    along = values[varies] / errors @ axes
    if np.abs(along[~kept]).sum() > 1e-7 * np.abs(along).sum() or np.any(
        np.abs(values[~varies]) > 1e-9
    ):
        return JointTest(term, None, len(values), None)
    statistic = float((along[kept] ** 2 / sizes[kept]).sum())
    df = int(kept.sum())
    p = f_tail(statistic / df, df, denominator_df) if denominator_df else chi2_tail(statistic, df)
    return JointTest(term, statistic, df, p)
