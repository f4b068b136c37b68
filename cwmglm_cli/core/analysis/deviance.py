"""The decomposition of the response's deviance between and within classes."""

import numpy as np

from cwmglm_cli.core.analysis.model_on_sample import ModelOnSample
from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.parts.base import over_rows
from cwmglm_cli.core.parts.links import LINKS
from cwmglm_cli.core.parts.regression import Regression
from cwmglm_cli.core.results import ClassDeviance, Deviance
from cwmglm_cli.core.rows import Rows

_NULL_ITERATIONS = 50


def decompose(fitted: ModelOnSample) -> Deviance | None:
    """With D(m) = 2 sum_ij w_i z_ij (l(y_i; y_i) - l(y_i; m)), at each class's own dispersion,

        RWD = D(the class's regression)      WD = D(the class's mean)      TD = D(the overall mean)

    and EWD = WD - RWD, BD = TD - WD (Di Mari, Ingrassia and Punzo 2023). None without a response,
    or for a family that has no saturated model.
    """
    regression = fitted.model.regression
    if regression is None or not regression.has_deviance:
        return None
    theta = fitted.theta[:, fitted.model.span(regression)]
    rivals = np.concatenate([theta[None], _intercepts_only(fitted, regression, theta)])

    def deviances(rows: Rows, z: Array) -> Array:
        cases, _ = regression.digest(rows)
        family, extras = regression.family, regression.equations.arguments(theta, cases.matrices)[1]
        exact = family.inverse_mean(regression.response.targets(cases.outcome))
        eta = [np.broadcast_to(predictor, z.shape) for predictor in exact]
        saturated = next(family.terms(cases.outcome, eta, extras))
        gaps = saturated - regression.evaluate(rivals, cases)[0]
        return np.asarray(2 * np.vecdot(gaps, z if cases.observed is None else z * cases.observed))

    residual, within, total = over_rows(fitted.total)(deviances)
    if not np.isfinite([residual, within, total]).all():
        return None
    local = [
        ClassDeviance(wd, wd - rwd, rwd, _share(wd - rwd, wd))
        for wd, rwd in zip(within.tolist(), residual.tolist(), strict=True)
    ]
    td, wd, rwd = float(total.sum()), float(within.sum()), float(residual.sum())
    return Deviance(td, td - wd, wd - rwd, rwd, _share(wd - rwd, wd), tuple(local))


def _share(part: float, whole: float) -> float | None:
    return max(0.0, part / whole) if whole > 1e-6 else None


def _intercepts_only(fitted: ModelOnSample, regression: Regression, theta: Array) -> Array:
    """(2, k, width): each class at its own mean, then all at the overall one. Dispersions stay."""
    response, family = regression.response, regression.family

    def sums(rows: Rows, z: Array) -> Array:
        cases, _ = regression.digest(rows)
        z = z * cases.outcome.trials * (1.0 if cases.observed is None else cases.observed)
        return np.column_stack(
            [z.sum(axis=1), z @ np.atleast_2d(response.targets(cases.outcome)).T]
        )

    by_class = over_rows(fitted.total)(sums)
    both = np.array([by_class, np.broadcast_to(by_class.sum(axis=0), by_class.shape)])
    means = both[..., 1:] / both[..., :1]
    eta = np.concatenate(
        list(family.inverse_mean(means[..., None] if response.categorical else means)), -1
    )
    if regression.relinked:
        eta = regression.link.predictor(LINKS[family.default_link].mean(eta))
    null = np.array([theta, theta])
    null[..., : regression.coefficient_count] = 0
    null[..., : regression.coefficient_count : regression.design.width] = (
        eta - fitted.model.codebook.offset_mean
    )
    return _fit_intercepts(fitted, regression, null) if response.has_offset else null


def _fit_intercepts(fitted: ModelOnSample, regression: Regression, null: Array) -> Array:
    """With an offset the means have no closed form, so take Newton steps in the intercept."""
    # The overall fit weighs all rows alike, whatever their class's dispersion.
    trial = null.copy()
    trial[1, :, regression.coefficient_count :] = null[1, :, regression.coefficient_count :].mean(
        axis=0
    )

    def statistics(rows: Rows, z: Array) -> Array:
        return regression.evaluate(trial, regression.digest(rows)[0])[1](np.array([z, z]))

    for _ in range(_NULL_ITERATIONS):
        sums = over_rows(fitted.total)(statistics)
        sums[1] = sums[1].sum(axis=0)
        gradient, information = regression.derivatives(sums)
        step = np.nan_to_num(gradient[..., 0] / np.abs(information[..., 0, 0]))
        trial[..., 0] += step.clip(-regression.link.max_step, regression.link.max_step)
        if (step * gradient[..., 0]).max() < 1e-10:
            break
    null[..., 0] = trial[..., 0]
    return null
