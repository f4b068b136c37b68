"""Fit one model, or choose among many."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

import pandas as pd

from cwmglm_cli.api.execution import Data, column_names, execution, one_sample, opened, sources_of
from cwmglm_cli.core import limits
from cwmglm_cli.core.analysis.fitting import fit_model
from cwmglm_cli.core.data.encoding import encode
from cwmglm_cli.core.data.stacked import imputations
from cwmglm_cli.core.errors import InputError, choose
from cwmglm_cli.core.results import Fit, Ranking
from cwmglm_cli.core.runtime import Progress
from cwmglm_cli.core.specification import CRITERIA, Specification, whole_number
from cwmglm_cli.stata.options import ModelOptions, merge_line, order_grid, specify, specify_grid


def fit(
    data: Data,
    line: str | None = None,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **options: Unpack[ModelOptions],
) -> Fit:
    """Fit a cluster-weighted model.

    The options are the command's, with `if_` and `in_` for `--if` and `--in`; `line` is a Stata
    command line. Raises `InputError` for bad input and `FitError` if no sound fit is found.
    With `scheduler`, `data` may be the path of a Parquet data set, which the workers then read.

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
    """Fit every combination of `k`, `vcov` and `family`, and rank them; `.fit` is the best.

    `lrt` is a number of replicates for the parametric bootstrap test of each k against k + 1.
    With `time`, `order` is the range within which each class's order is chosen.
    """
    from cwmglm_cli.core.analysis.selection import select_model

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
    from cwmglm_cli.core.imputation.pooling import fit_and_pool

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
        for name in ("posterior", "map", "yhat")
        if name in output
    ]
