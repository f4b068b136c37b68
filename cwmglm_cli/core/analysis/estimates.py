"""The reported parameters, their standard errors by the delta method, and tests across classes."""

from collections.abc import Callable
from itertools import compress

import numpy as np

from cwmglm_cli.core.analysis.boundaries import FLAT_LOGLIK
from cwmglm_cli.core.analysis.delta import joint_test
from cwmglm_cli.core.analysis.information import Covariance
from cwmglm_cli.core.analysis.model_on_sample import ModelOnSample
from cwmglm_cli.core.arrays import Array, diagonal
from cwmglm_cli.core.long_table import Estimate, least_df
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.parts.base import Parameter, Part
from cwmglm_cli.core.parts.discrete import Counted
from cwmglm_cli.core.parts.regression import Regression
from cwmglm_cli.core.results import Fit, WaldTest

_STEP = 1e-30
_NUDGED_TOGETHER = 64


def reported_values(model: Model, theta: Array) -> Array:
    """(..., parameters) the values of the estimates, in their order."""
    reports = [part.report(own)[..., part.reported(model.k)] for part, own in model.split(theta)]
    return np.concatenate(reports, axis=-1)


def _jacobians(part: Part, theta: Array) -> Array:
    """(k, reported, width) derivatives of the report, by a complex step: f' = Im f(x + ih) / h.

    Nothing is subtracted, so h can be tiny and the result is exact to rounding.
    """
    jacobians = np.empty((len(theta), len(part.parameters()), part.width))
    for first in range(0, part.width, _NUDGED_TOGETHER):
        nudges = 1j * _STEP * np.eye(min(_NUDGED_TOGETHER, part.width - first), part.width, first)
        for own, slopes in zip(theta, jacobians, strict=True):
            slopes[:, first : first + len(nudges)] = part.report(own + nudges).imag.T / _STEP
    return jacobians


def _errors(jacobians: Array, covariance: Array, places: Array) -> Array:
    """(k, reported) sqrt(J V J'). Most estimates depend on one parameter, and need no product."""
    variances = np.empty(jacobians.shape[:2])
    for own, slopes, found in zip(places, jacobians, variances, strict=True):
        found[:] = slopes**2 @ covariance[own, own]
        if (mixed := np.count_nonzero(slopes, axis=1) > 1).any():
            found[mixed] = np.vecdot(slopes[mixed] @ covariance[np.ix_(own, own)], slopes[mixed])
    return np.asarray(np.sqrt(variances))


def reported_jacobian(model: Model, theta: Array) -> Array:
    """(parameters, theta.size) the derivatives of `reported_values`."""
    pieces = []
    for part, own in model.split(theta):
        classes, places = np.nonzero(part.reported(model.k))
        pieces.append(slopes := np.zeros((len(classes), *theta.shape)))
        slopes[range(len(classes)), classes, model.span(part)] = _jacobians(part, own)[
            classes, places
        ]
    return np.concatenate(pieces).reshape(-1, theta.size)


def _touched(jacobians: Array, directions: Array) -> Array:
    """(k, reported) whether a parameter changes along any of the (k·width, count) directions."""
    k, _, width = jacobians.shape
    by_class = directions.reshape(k, width, directions.shape[1])
    changes = np.abs(jacobians @ by_class)
    sizes = np.sqrt(np.vecdot(jacobians, jacobians))[..., None] * np.linalg.norm(directions, axis=0)
    return np.asarray((changes > 1e-3 * sizes).any(axis=-1))


def _next_to_boundary(names: list[Parameter], values: Array, errors: Array) -> Array:
    """Whether the log-likelihood at 0, or at a probability of 1, is as good as at the estimate.

    At a distance d it falls by about d² / (2 se²), which is compared with `FLAT_LOGLIK`.
    """
    ranges = np.array([name.range for name in names])
    distances = np.where(ranges == "unit", np.minimum(values, 1 - values), values)
    return np.asarray((ranges != "real") & (distances**2 < 2 * FLAT_LOGLIK * errors**2))


def tabulate(
    fitted: ModelOnSample, undetermined: list[Array], covariance: Covariance | None
) -> tuple[tuple[Estimate, ...], tuple[WaldTest, ...]]:
    """Every parameter of every class, and a test of each coefficient's equality."""
    model, k = fitted.model, fitted.model.k
    flat = np.arange(fitted.theta.size).reshape(fitted.theta.shape)
    estimates: list[Estimate] = []
    tests: list[WaldTest] = []
    for (part, own), directions in zip(model.split(fitted.theta), undetermined, strict=True):
        values, names, places = part.report(own), part.parameters(), flat[:, model.span(part)]
        errors, flagged = np.full(values.shape, np.nan), np.zeros(values.shape, bool)
        if covariance or directions.size:
            jacobians = _jacobians(part, own)
            flagged = _touched(jacobians, directions)
        if covariance:
            errors = _errors(jacobians, covariance.matrix, places)
            unidentified = covariance.unidentified / np.linalg.norm(covariance.unidentified, axis=0)
            shifts = unidentified[places.ravel()]
            flagged |= _touched(jacobians, shifts[:, np.linalg.norm(shifts, axis=0) > 1e-3])
            flagged |= (errors == 0) & bool(directions.size)
            flagged |= _next_to_boundary(names, values, errors)
            errors[flagged] = np.nan
        if isinstance(part, Counted):
            values = np.where(
                flagged & (np.abs(values - values.round()) < 1e-8), values.round(), values
            )
        if covariance and isinstance(part, Regression) and k > 1:
            blocks = covariance.matrix[places[:, None, :, None], places[None, :, None, :]]
            across = np.vecdot(jacobians[:, None] @ blocks, jacobians[None]).transpose(2, 0, 1)
            diagonal(across)[:] = errors.T**2
            tests += [
                wald_test(term, values[classes, place], across[place][np.ix_(classes, classes)])
                for place, term, classes in part.contrasts()
            ]
        estimates += [
            Estimate(
                j + 1,
                n.block,
                n.term,
                value,
                se if 0 < se < np.inf else None,
                n.label,
                n.range,
                flag,
            )
            for j, reported in enumerate(part.reported(k))
            for n, value, se, flag in compress(
                zip(
                    names, values[j].tolist(), errors[j].tolist(), flagged[j].tolist(), strict=True
                ),
                reported,
            )
        ]
    return tuple(estimates), tuple(tests)


def equality_tests(
    fit: Fit, model: Model, covariance: Callable[[Array], Array]
) -> tuple[WaldTest, ...]:
    """From a finished fit. `covariance` gives that of some combinations of its parameters."""
    if not (glm := model.regression):
        return ()
    # The regression's estimates come last, but for the mean responses.
    reported, end = glm.reported(fit.k), sum(p.block != "response" for p in fit.parameters)
    places, tests = end - reported.sum() + reported.cumsum().reshape(reported.shape) - 1, []
    for place, term, classes in glm.contrasts():
        own = [fit.parameters[i] for i in places[classes, place]]
        matrix = covariance(1.0 * (places[classes, place, None] == np.arange(len(fit.parameters))))
        matrix = matrix if all(p.se for p in own) else matrix * np.nan
        values = np.array([p.estimate for p in own])
        tests.append(wald_test(term, values, matrix, least_df(own)))
    return tuple(tests)


def wald_test(
    term: str, values: Array, covariance: Array, denominator_df: float | None = None
) -> WaldTest:
    """That a coefficient's values in some classes are equal."""
    df = len(values) - 1
    contrasts = np.hstack([-np.ones((df, 1)), np.eye(df)])
    test = joint_test(
        term, contrasts @ values, contrasts @ covariance @ contrasts.T, denominator_df
    )
    return (
        WaldTest(term, test.chi2, df, test.p) if test.df == df else WaldTest(term, None, df, None)
    )
