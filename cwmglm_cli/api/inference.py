"""Bootstrap a fitted model, or compare several."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from cwmglm_cli.api.execution import column_names, execution, sources_of
from cwmglm_cli.api.keywords import documented
from cwmglm_cli.core import limits
from cwmglm_cli.core.analysis.bootstrap import bootstrap_fit
from cwmglm_cli.core.analysis.comparison import compare_fits
from cwmglm_cli.core.analysis.model_on_sample import on_own_sample
from cwmglm_cli.core.errors import InputError, choose
from cwmglm_cli.core.results import Fit, Ranking
from cwmglm_cli.core.runtime import Progress
from cwmglm_cli.core.specification import CRITERIA, DEFAULT_SEED, whole_number
from cwmglm_cli.stata.varlist import Columns


@documented
def bootstrap(
    model: Fit,
    data: pd.DataFrame,
    *,
    reps: int = 250,
    parametric: bool = False,
    cluster: str | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Fit:
    """Bootstrap a model's standard errors.

    Each replicate starts from the estimate, and its classes are matched to the model's.

    Args:
        model: A `Fit`.
        data: What it was fitted to.
        reps: The number of replicates.
        parametric: Draw each replicate from the model, and not from the rows.
        cluster: Resample the clusters of this variable. Default: the model's own, if it has any.

    Returns:
        The `Fit` with new standard errors and tests. Its `estimates` gain the percentile interval,
        as `pct_low` and `pct_high`.
    """
    reps = whole_number("reps", reps, 2, limits.MAX_REPLICATES)
    seed = whole_number("seed", DEFAULT_SEED if seed is None else seed, 0)
    if parametric and cluster:
        raise InputError("--parametric draws independent rows, so it excludes --cluster.")
    specification = model.specification
    if cluster:
        cluster = Columns(column_names(data)).single("cluster", cluster)
        specification = replace(specification, vce="cluster", cluster=cluster)
    with execution(jobs, scheduler, progress):
        sources, _ = sources_of(data, specification)
        fitted = on_own_sample(model, sources, specification=specification)
        cluster = None if parametric else specification.cluster
        return bootstrap_fit(model, fitted, reps, seed, parametric, cluster)


@documented
def compare(
    models: Sequence[Fit] | Mapping[str, Fit],
    data: pd.DataFrame,
    *,
    criterion: str = "bic",
    jobs: int | None = None,
) -> Ranking:
    """Rank models of one sample and response.

    A model that leaves out variables that another describes is charged their one-class fit, with
    the normal ones jointly normal.

    Args:
        models: Two or more `Fit`s. A mapping gives them names.
        data: What they were fitted to.

    Returns:
        A `Ranking`. Its `table()` has a row for each model, and its `fit` is the best.
    """
    criterion = choose("criterion", criterion, CRITERIA)
    if not isinstance(models, Mapping):
        models = {f"model {number}": model for number, model in enumerate(models, 1)}
    if len(models) < 2:
        raise InputError("A comparison needs at least two different models.")
    with execution(jobs):
        samples = {
            name: on_own_sample(model, sources_of(data, model.specification)[0], name)
            for name, model in models.items()
        }
        return compare_fits(models, samples, criterion)
