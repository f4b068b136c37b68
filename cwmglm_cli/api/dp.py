"""Dirichlet-process mixtures of regressions."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from cwmglm_cli.api.execution import column_names, execution, one_sample, source_of
from cwmglm_cli.api.keywords import documented
from cwmglm_cli.core.data.encoding import encode, mentioning_lost_rows
from cwmglm_cli.core.data.kinds import DISTRIBUTIONS
from cwmglm_cli.core.data.new_columns import as_frame, wanted_names
from cwmglm_cli.core.data.table import Source
from cwmglm_cli.core.dp.columns import EVERYTHING, named_columns, new_rows, read_new_rows
from cwmglm_cli.core.dp.covariates import with_inferred_covariates
from cwmglm_cli.core.dp.fitting import fit_dp
from cwmglm_cli.core.dp.partition import check_coclustering_size
from cwmglm_cli.core.dp.posterior import DPResult
from cwmglm_cli.core.dp.prediction import predict_rows
from cwmglm_cli.core.dp.results import DPFit
from cwmglm_cli.core.dp.settings import DP_COVARIANCE_MODELS, DP_FAMILIES, Prior, Sampling
from cwmglm_cli.core.errors import InputError, choose
from cwmglm_cli.core.intervals import tail_share
from cwmglm_cli.core.runtime import Progress
from cwmglm_cli.core.specification import Specification
from cwmglm_cli.stata.options import specify
from cwmglm_cli.stata.varlist import Varlist


@documented
def dp(
    data: pd.DataFrame,
    *,
    y: str | None = None,
    x: Varlist | None = None,
    xnormal: Varlist | None = None,
    xbinomial: Varlist | None = None,
    xmultinomial: Varlist | None = None,
    xpoisson: Varlist | None = None,
    family: str | None = None,
    vcov: str | None = None,
    offset: str | None = None,
    exposure: str | None = None,
    trials: int | str | None = None,
    if_: str | None = None,
    in_: str | None = None,
    iterate: int | None = None,
    burnin: int | None = None,
    chains: int | None = None,
    keep: int | None = None,
    prior: Prior | Mapping[str, float] | Iterable[str] | None = None,
    test: pd.DataFrame | None = None,
    coclustering: bool = False,
    level: float = 95,
    seed: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> DPResult:
    """Sample a Dirichlet-process mixture of regressions, with no number of clusters to choose.

    Args:
        data: A DataFrame.
        y: The response.
        x: Regressors, as in `fit`. A variable that no other keyword names is given a distribution
            that suits its values.
        family: gaussian, binomial, poisson or zigaussian. Default: gaussian.
        vcov: The covariance model of the normal covariates: VVV or VVI. Default: VVV.
        iterate: Sweeps of each chain, burn-in included. Default: doubled until the chains mix.
        burnin: Sweeps to discard. Default: a quarter of them.
        chains: Chains, from dispersed starts. Default: 4.
        keep: Draws of all chains that predictions rest on. Default: 1000.
        prior: Settings of the priors, as {"alpha": 1} or "alpha=1".
        test: Rows to predict. They play no part in the fit.
        coclustering: Refuse now, and not after the wait, too many rows for `coclustering()`.
        level: That of credible and prediction intervals, as a percentage.

    Returns:
        A `DPResult`. Check its `fit.converged` before using it.

    >>> dp(train, y="cost", x="age i.ward", family="zigaussian", test=new).test_predictions
    """
    options = {"y": y, "x": x, "xnormal": xnormal, "xbinomial": xbinomial, "xpoisson": xpoisson}
    options |= {"xmultinomial": xmultinomial, "vcov": vcov, "if_": if_, "in_": in_}
    more = {"offset": offset, "exposure": exposure, "trials": trials, "seed": seed}
    specification, family = specify_dp({**options, **more, "family": family}, column_names(data))
    sampling, priors = Sampling.of(iterate, burnin, chains, keep), Prior.of(prior)
    tail_share(level)  # Refuses a bad level before the wait.
    with execution(jobs, scheduler, progress):
        specification = with_inferred_covariates(specification, source_of(data, if_, in_)[0])
        sources, notes = one_sample(data, specification)
        encoded = encode(sources, specification)
        # What would be refused at the end is refused before the wait.
        if coclustering:
            check_coclustering_size(encoded.counts.used)
        if test is not None:
            read_new_rows(encoded.model, Source(test))
        with mentioning_lost_rows(encoded.counts):
            sampled = fit_dp(encoded, family, priors, sampling, iterate is None and burnin is None)
        fit = replace(sampled.fit, warnings=(*notes, *sampled.fit.warnings))
        tested = None if test is None else predict_dp(fit, test, {}, level)
    return DPResult(fit, *sampled[1:], data.index, level, jobs, tested)


def specify_dp(options: Mapping[str, Any], columns: Sequence[str]) -> tuple[Specification, str]:
    """The model that the options describe before any type is inferred, and its family."""
    family = choose("family", options.get("family") or "gaussian", DP_FAMILIES)
    if options.get("y") is None:
        raise InputError("dp needs a response: give one with --y.")
    if all(options.get(name) is None for name in ("x", *DISTRIBUTIONS)):
        raise InputError("dp needs covariates: give them with --x, or write --x none.")
    if family == "zigaussian" and (options.get("offset") or options.get("exposure")):
        raise InputError("The zigaussian family takes no --offset or --exposure.")
    vcov = choose("vcov", options.get("vcov") or "VVV", DP_COVARIANCE_MODELS)
    settled = {"family": family.removeprefix("zi"), "vcov": vcov, "k": 1}
    return specify({**options, **settled}, columns), family


def predict_dp(
    model: DPFit | DPResult,
    data: pd.DataFrame,
    named: Mapping[str, str | None],
    level: float,
    missing: str | None = None,
    if_: str | None = None,
    in_: str | None = None,
    jobs: int | None = None,
) -> pd.DataFrame:
    """`predict` for a Dirichlet-process mixture. `named` has `posterior`, `map` and `yhat`."""
    fit = model.fit if isinstance(model, DPResult) else model
    if not isinstance(fit, DPFit):
        raise InputError(f"predict needs a fitted model, not a {type(fit).__name__}. Try its .fit.")
    if choose("missing", missing or "drop", ("drop", "em")) == "em":
        raise InputError("A model from dp has no --missing em. Fill them with `impute`.")
    names = wanted_names(**named) or EVERYTHING
    wanted = {"map" if kind == "posterior" else kind for kind in names}
    with execution(jobs):
        rows = new_rows(fit, source_of(data, if_, in_)[0])
        found = predict_rows(fit, rows, wanted, tail_share(level))
    return as_frame(named_columns(fit, found, names, level), rows.positions, data.index)
