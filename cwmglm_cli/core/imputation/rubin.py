"""Rubin's rules: one result from the fits of m imputations.

The estimate is their mean. With W the mean of their variances, and B the variance between them,

    T = W + (1 + 1/m) B        lambda = (1 + 1/m) B / T
    1/df = lambda² / (m - 1) + (v + 3) / ((v + 1) v (1 - lambda))        (Barnard and Rubin 1999)
    fmi = lambda + 2 (1 - lambda) / (df + 3)

where v is the degrees of freedom that complete data would have: n less the coefficients, or else
the clusters or subjects less 1. In the code lambda is `missing_share`, and v is `complete_df`.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cwmglm_cli.core.analysis.bootstrap import covariance_of
from cwmglm_cli.core.analysis.delta import as_bytes, from_bytes
from cwmglm_cli.core.analysis.estimates import equality_tests
from cwmglm_cli.core.analysis.model_on_sample import restore
from cwmglm_cli.core.analysis.uncertainty import Uncertainty, has_errors
from cwmglm_cli.core.long_table import COEFFICIENT_BLOCKS, Estimate
from cwmglm_cli.core.results import Fit

_AVERAGED = ("loglik", "loglik_complete", "entropy", "prior", "mean_posteriors")


def pooled(fits: Sequence[Fit]) -> Fit:
    """One `Fit` from fits whose classes are in one order. Its figures of fit are their means."""
    first, m = fits[0], len(fits)
    model, thetas = restore(first)[0], np.array([restore(fit)[1] for fit in fits])
    coefficients = _coefficient_count(first)
    n, clusters = round(np.mean([fit.n for fit in fits])), first.clusters or first.n_subjects
    complete_df = max(1, clusters - 1 if clusters else n - coefficients)
    # A t interval goes with the residual variance over n - p, as in least squares, and not over n.
    s = first.specification
    is_linear = s.y and s.family == "gaussian" and s.vce == "oim" and s.ll is s.ul is None
    correction = n / max(1, n - coefficients) if is_linear else 1.0
    by_parameter = zip(*(fit.parameters for fit in fits), strict=True)
    result = replace(
        first,
        parameters=tuple(_pooled_estimate(own, complete_df, correction) for own in by_parameter),
        theta={p.key: _as_tuples(own) for p, own in model.split(thetas.mean(axis=0))},
        imputations=m,
        n=n,
        **{name: _mean(getattr(fit, name) for fit in fits) for name in _AVERAGED},
        criteria={name: _mean(fit.criteria[name] for fit in fits) for name in first.criteria},
        sizes=tuple(map(round, _mean(fit.sizes for fit in fits))),
        converged=all(fit.converged for fit in fits),
        identified=all(fit.identified for fit in fits),
        deviance=None,
        goodness_of_fit=None,
        bivariate_residuals=(),
        wald=(),
        warnings=tuple(_common_warnings(fits)),
    )
    if not (has_errors(result) and all(fit.theta_covariance for fit in fits)):
        return replace(result, theta_covariance=b"")
    within = sum(from_bytes(fit.theta_covariance) for fit in fits) / m
    slopes = np.mean([np.frombuffer(fit.response_slopes, "<f8") for fit in fits], axis=0)
    result = replace(
        result,
        theta_covariance=as_bytes(within * correction + (1 + 1 / m) * covariance_of(thetas)),
        response_slopes=slopes.astype("<f8").tobytes(),
    )
    return replace(result, wald=equality_tests(result, model, Uncertainty.of(result).covariance))


def _coefficient_count(fit: Fit) -> int:
    """A shared coefficient is listed under each class, with one value, and counts once."""
    listed = (p for p in fit.parameters if p.block in COEFFICIENT_BLOCKS)
    return len({(p.block, p.term, p.estimate) for p in listed})


def _as_tuples(values: Any) -> Any:
    """Nested, with None for NaN."""
    if np.ndim(values):
        return tuple(map(_as_tuples, values))
    return None if np.isnan(values) else float(values)


def _mean(values: Iterable[Any]) -> Any:
    return _as_tuples(np.array([*values], float).mean(axis=0))


def _pooled_estimate(own: Sequence[Estimate], complete_df: int, correction: float) -> Estimate:
    values, m = np.array([p.estimate for p in own]), len(own)
    mean = replace(own[0], estimate=float(values.mean()), flagged=any(p.flagged for p in own))
    if not all(errors := [p.se or 0 for p in own]):
        return replace(mean, se=None)
    within = np.mean(np.square(errors)) * (correction if mean.block in ("glm", "response") else 1)
    between = (1 + 1 / m) * values.var(ddof=1)
    missing_share = float(between / (within + between))
    observed_df = (
        (complete_df + 1) / (complete_df + 3) * complete_df * max(1 - missing_share, 1e-12)
    )
    df = 1 / (missing_share**2 / (m - 1) + 1 / observed_df)
    fmi = missing_share + 2 * (1 - missing_share) / (df + 3)
    return replace(mean, se=float(np.sqrt(within + between)), df=df, fmi=fmi)


def _common_warnings(fits: Sequence[Fit]) -> Iterator[str]:
    """One of each kind, whatever its figures."""
    if len(sizes := sorted({fit.n for fit in fits})) > 1:
        yield (
            f"The sample has from {sizes[0]:,} to {sizes[-1]:,} observations, so it depends on the "
            "imputed values. The counts of rows are those of the first imputation."
        )
    kinds: dict[str, dict[int, str]] = {}
    for number, fit in enumerate(fits):
        for warning in fit.warnings:
            kinds.setdefault(re.sub(r"[-\d.,]+", "", warning), {})[number] = warning
    for own in kinds.values():
        share = f" (In {len(own)} of the {len(fits)} imputations.)"
        yield next(iter(own.values())) + share * (len(own) < len(fits))
