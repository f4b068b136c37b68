"""Fit one model, or choose among many."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

import pandas as pd

from cwmglm_cli.api.execution import Data, column_names, execution, one_sample, opened, sources_of
from cwmglm_cli.api.keywords import COLUMN_KEYWORDS, documented
from cwmglm_cli.core import limits
from cwmglm_cli.core.analysis.fitting import fit_model
from cwmglm_cli.core.data.encoding import encode
from cwmglm_cli.core.data.stacked import imputations
from cwmglm_cli.core.errors import InputError, choose
from cwmglm_cli.core.results import Fit, Ranking
from cwmglm_cli.core.runtime import Progress
from cwmglm_cli.core.specification import CRITERIA, Specification, whole_number
from cwmglm_cli.stata.options import merge_line, order_grid, specify, specify_grid
from cwmglm_cli.stata.vocabulary import ModelOptions
lazy from cwmglm_cli.core.analysis.selection import select_model
lazy from cwmglm_cli.core.imputation.pooling import fit_and_pool


@documented
def fit(
    data: Data,
    line: str | None = None,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **options: Unpack[ModelOptions],
) -> Fit:
    """Fit a cluster-weighted model, or any of the mixtures that are cases of it.

        p(y, x) = sum_j pi_j p(y | x, class j) p(x | class j)

    `y` and `x` give the regression, and `xnormal` and its like the covariates' distributions.
    Either factor may be left out. A list of variables is a string or a list of strings. Below, a
    flag such as --equal-prior stands for its keyword, `equal_prior`.

    Args:
        data: A DataFrame; or with `scheduler`, the path of a Parquet data set for the workers.
        line: The model in Stata's syntax. It can be mixed with the keywords.

    Returns:
        A `Fit`. Check its `converged` and `warnings`, since neither is printed or raised.

    Raises:
        InputError: The data or an option is bad.
        FitError: No valid fit was found.

    >>> fit(admissions, y="los", family="poisson", xnormal="age", k=3).estimates
    """
    table = opened(data, scheduler)
    given, unheeded = _model_options(line, options)
    specification = specify(given, column_names(table))
    with execution(jobs, scheduler, progress):
        if specification.pool:
            result, notes = _pooled(data, specification)
        else:
            sources, notes = one_sample(table, specification)
            result = fit_model(encode(sources, specification))
    return replace(result, warnings=(*unheeded, *notes, *result.warnings))


@documented
def select(
    data: Data,
    line: str | None = None,
    *,
    criterion: str = "bic",
    lrt: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **options: Unpack[ModelOptions],
) -> Ranking:
    """Fit every combination of class count, covariance model and family, and rank them.

    Args:
        data: As in `fit`.
        line: As in `fit`.
        **options: Those of `fit`, but for `rival` and `pool`. Four take lists: `k` (by default
            "1/5"), `vcov` ("all"), `family`, and `order` ("0/3"), among which each class chooses.
        lrt: Test each k against k + 1 by a parametric bootstrap with this many replicates.

    Returns:
        A `Ranking`. Its `table()` has a row for each model, and its `fit` is the best.

    >>> select(admissions, xnormal="age bmi", k="1/4").table()
    """
    table = opened(data, scheduler)
    given, unheeded = _model_options(line, options)
    base, ks, vcovs, families = specify_grid(given, column_names(table))
    if "k" not in given and (base.labels or base.initial):
        ks = ()
    criterion = choose("criterion", criterion, CRITERIA)
    reps = 0 if lrt is None else whole_number("lrt", lrt, 1, limits.MAX_REPLICATES)
    with execution(jobs, scheduler, progress):
        sources, notes = one_sample(table, base, gathered_by="--lrt" if reps else None)
        ranking = select_model(
            sources, base, ks, vcovs, families, criterion, reps, order_grid(given)
        )
    best = replace(ranking.fit, warnings=(*notes, *ranking.fit.warnings))
    return replace(ranking, fit=best, warnings=(*unheeded, *notes, *ranking.warnings))


def _pooled(data: Data, specification: Specification) -> tuple[Fit, list[str]]:
    if not isinstance(data, pd.DataFrame):
        raise InputError("--pool needs the imputations as a DataFrame.")
    sources, notes = zip(
        *(sources_of(one, specification) for one in imputations(data)), strict=True
    )
    return fit_and_pool(sources, specification), notes[0]


def _model_options(
    line: str | None, options: Mapping[str, Any]
) -> tuple[dict[str, Any], list[str]]:
    """The model's options, and a warning for each new column that was asked for."""
    given, output = merge_line(line, options)
    return given, [
        f"No column was added: call new_columns(fit, data, {name}={output[name]!r})."
        for name in COLUMN_KEYWORDS
        if name in output
    ]
