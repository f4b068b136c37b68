"""From encoded data to a fitted Dirichlet-process mixture."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cwmglm_cli.core import limits
from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.data.encoding import Encoded
from cwmglm_cli.core.dp.diagnostics import (
    LEAST_ESS,
    MOST_RHAT,
    diagnose,
    has_mixed,
    is_stuck,
    worst_of,
)
from cwmglm_cli.core.dp.draws import Draws
from cwmglm_cli.core.dp.mixtures import Mixtures
from cwmglm_cli.core.dp.partition import (
    LabelDraws,
    component_counts,
    membership_table,
    point_partition,
)
from cwmglm_cli.core.dp.prediction import mean_draws
from cwmglm_cli.core.dp.results import Diagnostic, DPFit
from cwmglm_cli.core.dp.running import TRACED, Chains, run_chains
from cwmglm_cli.core.dp.settings import Prior, Sampling
from cwmglm_cli.core.dp.starts import likeliest_coefficient_sd
from cwmglm_cli.core.dp.target import Target, build_target
from cwmglm_cli.core.errors import FitError, InputError
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.parts.base import LinearPart
from cwmglm_cli.core.rows import Rows

_WATCHED_ROWS = 16
_TYPICAL_ATOMS = 25
# A nearly empty cluster's rate is lognormal far from its rows, and would swamp the average.
_RATE_HEADROOM = 3.0


class Sampled(NamedTuple):
    """A fit, and what it found about its own rows."""

    fit: DPFit
    rows: Rows
    traces: dict[str, Array]
    labels: Array
    partition: Array
    probabilities: Array


def fit_dp(
    encoded: Encoded, family: str, prior: Prior, sampling: Sampling, may_extend: bool
) -> Sampled:
    """With `may_extend`, the chains double in length until they have mixed."""
    model, rows, inflated = encoded.model, encoded.sample.rows(), family == "zigaussian"
    _check_size(model, len(rows), sampling)
    notes = [*encoded.notes, *_check_response(model, rows, family)]
    parts = [part.name for part in model.parts[1:]] + ["zero"] * inflated
    largest = _largest_predictor(model, rows) if family == "poisson" else None
    try:
        target = _settled_target(model, rows, prior, inflated)
        runs = sampling.doublings(len(rows)) if may_extend else [sampling]
        for chains in run_chains(target, runs, model.specification.seed, parts):
            sampling = chains.sampling
            diagnostics = _diagnostics(model, rows, chains, sampling, largest)
            unmixed = [one for one in diagnostics if not has_mixed(one)]
            if not unmixed or is_stuck(unmixed, runs[-1].iterate / sampling.iterate):
                break
    except np.linalg.LinAlgError:
        raise FitError(
            "The sampler lost its precision. Look for extreme values in the variables, and "
            "transform or remove them."
        ) from None
    partition = point_partition(chains.labels, chains.counts)
    sizes, draws = np.bincount(partition), LabelDraws(chains.labels, chains.counts)
    overlaps = draws.overlaps(partition, len(sizes))
    probabilities = draws.average(membership_table(overlaps, sizes))
    own = probabilities[np.arange(len(rows)), partition]
    notes += _divided_warning(component_counts(overlaps, chains.counts), sizes)
    traces = dict(zip(TRACED, chains.traces, strict=True))
    ks, times = np.unique(traces["k"][:, sampling.burnin :].astype(int), return_counts=True)
    fit = DPFit(
        model.specification,
        model.codebook,
        family,
        target.prior,
        sampling,
        encoded.counts,
        n=len(rows),
        k=len(sizes),
        sizes=tuple(sizes.tolist()),
        certainty=tuple((np.bincount(partition, own) / sizes).tolist()),
        k_posterior=tuple(zip(ks.tolist(), (times / times.sum()).tolist(), strict=True)),
        diagnostics=diagnostics,
        converged=not unmixed,
        draws=Draws.of(chains.counts, chains.atoms, overlaps),
        largest_predictor=largest,
        warnings=(*notes, *([_unmixed_warning(unmixed)] if unmixed else [])),
    )
    return Sampled(fit, rows, traces, chains.labels + 1, partition + 1, probabilities)


def _settled_target(model: Model, rows: Rows, prior: Prior, inflated: bool) -> Target:
    def target_with(name: str, sd: float) -> Target:
        chosen: dict[str, Any] = {name: sd}
        return build_target(model, rows, replace(prior, **chosen), inflated)

    for name in ["coefficient_sd"] + ["zero_sd"] * inflated:
        sd = getattr(prior, name) or likeliest_coefficient_sd(partial(target_with, name))
        prior = (target := target_with(name, sd)).prior
    normal_count = model.normal.size if model.normal else 0
    return replace(target, prior=prior.settled(normal_count, len(rows)))


def _check_size(model: Model, n: int, sampling: Sampling) -> None:
    assert model.regression
    width, normal = model.regression.design.width, model.normal.size if model.normal else 0
    for what, count, limit in (
        ("normal covariates", normal, limits.MAX_DP_NORMAL_VARIABLES),
        ("coefficients in a cluster", width, limits.MAX_DP_COEFFICIENTS),
    ):
        if count > limit:
            raise InputError(f"The model has {count:,} {what}; the limit in dp is {limit:,}.")
    discrete = [p for p in model.parts if isinstance(p, LinearPart) and not p.continuous]
    columns = 2 * width + 2 * normal + sum(part.feature_count for part in discrete)
    kept = sampling.chains * sampling.keep
    atom = (normal + 1) * (2 * normal + width + 1) + model.width
    needed = 32 * n * columns + 3 * kept * n + 16 * kept * _TYPICAL_ATOMS * atom
    needed += 100 * sampling.chains * sampling.iterate
    limits.check_memory(needed, "Sampling this model", "Use fewer variables, or lower --keep.")


def _check_response(model: Model, rows: Rows, family: str) -> Iterator[str]:
    """Refuse a response that cannot be fitted, and note one that seems to want another family."""
    name = str(model.specification.y)
    values, ties = np.unique(rows[name], return_counts=True)
    zeros = ties[values == 0].sum()
    if family == "zigaussian" and not zeros:
        raise InputError(f"{name} is never 0 in the rows used. Use --family gaussian.")
    if family == "zigaussian" and len(values) < 3:
        raise InputError(f"{name} has only one value besides 0. Use --family binomial on 0 and 1.")
    if family == "gaussian" and len(values) == 2:
        yield f"{name} takes only two values; --family binomial may suit it better."
    elif family == "gaussian" and zeros > max(5, 3 * ties[values != 0].max()):
        yield f"{name} is exactly 0 in {zeros:,} rows; --family zigaussian may suit it better."


def _largest_predictor(model: Model, rows: Rows) -> float:
    assert model.regression
    offset = model.regression.response.offset(rows)
    counts = rows[model.regression.modelled[0]]
    rates = np.log(counts) - (0.0 if offset is None else offset)
    return float(rates.max()) + math.log(_RATE_HEADROOM)


def _diagnostics(
    model: Model, rows: Rows, chains: Chains, sampling: Sampling, largest: float | None
) -> tuple[Diagnostic, ...]:
    loglik, *others = map(diagnose, TRACED, chains.traces[..., sampling.burnin :], strict=False)
    watched = np.unique(np.linspace(0, len(rows) - 1, _WATCHED_ROWS).astype(np.intp))
    mixtures = Mixtures(model.specification, model.codebook, chains.counts, chains.atoms, largest)
    means = mean_draws(mixtures, rows.take(watched)).T.reshape(len(watched), sampling.chains, -1)
    yhat = worst_of("yhat", [diagnose("yhat", one) for one in means])
    # The log-likelihood lacks a constant, so its mean says nothing.
    return replace(loglik, mean=None), *others, yhat


def _divided_warning(components: Array, sizes: Array) -> Iterator[str]:
    """Name the clusters whose 95% interval for the number of components rounds to 2 or more."""
    low, median = np.quantile(components, [0.025, 0.5], axis=0)
    listed = "; ".join(
        f"cluster {j + 1} ({sizes[j]:,} rows) into about {median[j]:.1f} components"
        for j in np.flatnonzero(low.round() >= 2)
    )
    if listed:
        yield (
            f"The point partition hides structure. Nearly every draw divides {listed}. They "
            "overlap too much to say which rows are in which. Such a cluster is not one group, "
            "and its parameters are averages. Predictions use every component."
        )


def _unmixed_warning(unmixed: Sequence[Diagnostic]) -> str:
    listed = "; ".join(f"{d.name} has R-hat {d.rhat:.2f} and ESS {d.ess:,.0f}" for d in unmixed)
    return (
        f"The chains have not mixed: {listed}. R-hat should be at most {MOST_RHAT} and the "
        f"effective sample size (ESS) at least {LEAST_ESS}, or the results may change with the "
        "seed. Raise --iterate."
    )
