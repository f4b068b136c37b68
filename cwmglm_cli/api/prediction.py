"""Columns from a fitted model."""

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from cwmglm_cli.api.execution import column_names, execution, own_source, source_of
from cwmglm_cli.api.keywords import documented
from cwmglm_cli.core import limits
from cwmglm_cli.core.analysis.model_on_sample import on_own_sample, restore
from cwmglm_cli.core.analysis.prediction import predict_rows
from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.codebook import number_text
from cwmglm_cli.core.data.kinds import read_column
from cwmglm_cli.core.data.new_columns import Column, Layout, as_values, wanted_names
from cwmglm_cli.core.data.new_rows import (
    encode_new,
    model_inputs,
    required_inputs,
)
from cwmglm_cli.core.data.sample import LocalShards
from cwmglm_cli.core.data.subjects import as_subjects
from cwmglm_cli.core.data.table import OCCASION, Source
from cwmglm_cli.core.data.wide import lengthened
from cwmglm_cli.core.errors import InputError, choose
from cwmglm_cli.core.intervals import tail_share
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.parts.growth import Growth
from cwmglm_cli.core.results import Fit
from cwmglm_cli.core.rows import Rows
from cwmglm_cli.core.specification import Specification
from cwmglm_cli.stata.values import number, words
lazy from cwmglm_cli.api.dp import predict_dp
lazy from cwmglm_cli.core.dp.posterior import DPResult
lazy from cwmglm_cli.core.dp.results import DPFit


@documented
def predict(
    model: Fit | DPFit | DPResult,
    data: pd.DataFrame,
    *,
    posterior: str | None = None,
    map: str | None = None,
    yhat: str | None = None,
    level: float = 95,
    times: str | Sequence[float] | None = None,
    missing: str | None = None,
    if_: str | None = None,
    in_: str | None = None,
    jobs: int | None = None,
) -> pd.DataFrame:
    """Memberships and predictions for any rows.

    Posteriors and the log-density use a row's response where it has one that the model allows. The
    other columns never do. With repeated rows the posteriors are the subject's, from all of its
    responses in `data`. The means and intervals use its other responses, so those of a row with a
    missing one are forecasts.

    Args:
        model: A `Fit`, or what `dp` returned.
        data: Rows that have the model's covariates.
        level: That of the prediction interval, as a percentage.
        times: With `event`: times for survival probabilities, each in a column like `survival_5`.
        missing: With drop, a row that lacks a covariate gets no prediction; with em, it gets one
            from its other values. Default: the model's own.

    Returns:
        A DataFrame with the data's index, and with any warnings in `attrs["warnings"]`. If any of
        `posterior`, `map` and `yhat` is named, it has just those. Otherwise it has `posterior1..k`,
        `map`, `mean1..k`, `yhat`, `y_low`, `y_high` and `logdensity`. Each random effect adds a
        column such as `re_cons`, and `event` adds `survival`, the probability of no event by the
        row's own time. A model from `dp` gives the columns of `DPResult.predictions`.
    """
    ends = _survival_times(model, times)
    if not isinstance(model, Fit):
        named = {"posterior": posterior, "map": map, "yhat": yhat}
        return predict_dp(model, data, named, level, missing, if_, in_, jobs)
    names = (
        _names(model, posterior, map, yhat) or _names(model, "posterior", "map", None) | _EVERYTHING
    )
    if ends or (model.specification.event and "means" in names):
        names = names | {"survival": "survival"}
    missing = choose("missing", missing or model.specification.missing, ("drop", "em"))
    tail, (mixture, theta) = tail_share(level), restore(model, blanks=True)
    needed = prediction_inputs(model) if missing == "drop" else required_inputs(mixture)
    with execution(jobs):
        source, _ = source_of(data, if_, in_)
        outcomes = mixture.regression.drawn if mixture.regression else ()
        s, own = model.specification, set(column_names(data))
        present = [name for name in outcomes if own.intersection(s.columns_of([name]))]
        rows = encode_new(source, mixture, [*prediction_inputs(model), *present], needed, present)
        rows = rows.blanked([name for name in outcomes if name not in present])
        if not len(rows):
            raise InputError("No row has all of the model's covariates; see --missing em.")
        subjects = as_subjects(rows, s, model.codebook.by_row)
        found = predict_rows(mixture, theta, subjects, names, tail, ends)
        used = present if {"posterior", "map"} & set(names) else []
        warnings = [w for name in used for w in _impossible_responses(source, s, rows, name)]
        if used and len(used) < len(outcomes):
            warnings.append(
                f"The posteriors do not use {used[0]}: they need {' and '.join(outcomes)}."
            )
    layout = Layout(source, s, subjects)
    columns = list(_columns(mixture, layout, found, names, level))
    for end, shares in zip((None, *ends), found.get("survival", ()), strict=False):
        if end is not None:
            name = f"survival_{number_text(end).replace('.', '_')}"
            columns += layout.of_row(name, f"Probability of no event by {number_text(end)}", shares)
        elif "means" in names and outcomes[0] in present:
            columns += layout.of_row(
                "survival", "Probability of no event by the row's time", shares
            )
    frame = layout.frame(columns)
    frame.attrs["warnings"] = warnings
    return frame


def _survival_times(model: Fit | DPFit | DPResult, times: object) -> list[float]:
    if times is None:
        return []
    if not (isinstance(model, Fit) and model.specification.event):
        raise InputError("--times gives survival probabilities, and needs a model with --event.")
    ends = list(dict.fromkeys(float(number("times", word)) for word in words(times)))
    if not (0 < len(ends) <= limits.MAX_SURVIVAL_TIMES and all(0 < end < np.inf for end in ends)):
        raise InputError(f"--times takes from 1 to {limits.MAX_SURVIVAL_TIMES} numbers above 0.")
    return ends


def _impossible_responses(source: Source, s: Specification, rows: Rows, y: str) -> Iterator[str]:
    cells = rows.positions * s.occasions + rows.columns.get(OCCASION, 0)
    given = ~np.isnan(read_column(lengthened(Source(source.frame), s), y)[0][cells])
    if len(positions := rows.positions[given & np.isnan(rows[y])]):
        yield (
            f"In {len(positions):,} of the rows, the first being row {positions[0] + 1}, {y} has a "
            "value that the model does not allow. It is taken as missing there."
        )


@documented
def new_columns(
    model: Fit,
    data: pd.DataFrame,
    *,
    posterior: str | None = None,
    map: str | None = None,
    yhat: str | None = None,
    jobs: int | None = None,
) -> pd.DataFrame:
    """What `cwmglm fit --posterior --map --yhat` adds to the model's own data.

    Unlike in `predict`, known labels count, and rows outside the estimation sample get missing
    values. A subject's class fills all of its rows that the model's `if_` and `in_` select.

    Args:
        model: A `Fit`.
        data: What it was fitted to.

    Returns:
        A DataFrame of the columns that are named, with the data's index.
    """
    names = _names(model, posterior, map, yhat)
    with execution(jobs):
        source, _ = own_source(data, model.specification)
        fitted = on_own_sample(model, LocalShards([source]))
        rows = fitted.sample.rows()
        found = predict_rows(fitted.model, fitted.theta, rows, names)
    layout = Layout(source, model.specification, rows)
    return layout.frame(_columns(fitted.model, layout, found, names, 95))


def prediction_inputs(model: Fit | DPFit) -> list[str]:
    """The variables that `predict` needs. It also reads the response, if the data have it."""
    return model_inputs(Model(model.specification, model.codebook))


_EVERYTHING = {"means": "mean", "yhat": "yhat", "interval": "y", "logdensity": "logdensity"}
_EVERYTHING |= {"effects": "re"}


def _names(model: Fit, posterior: str | None, map: str | None, yhat: str | None) -> dict[str, str]:
    if yhat and not model.specification.y:
        raise InputError("--yhat needs a model with a response (--y).")
    if yhat and model.specification.event and model.specification.pointmass is not None:
        raise InputError("A cure model has no mean time for --yhat. Use `predict --times`.")
    return wanted_names(posterior, map, yhat)


def _columns(
    model: Model, layout: Layout, found: Mapping[str, Array], names: Mapping[str, str], level: float
) -> Iterator[Column]:
    of_subject, glm = layout.of_subject, model.regression
    for j, shares in enumerate(found.get("posterior", ()), 1):
        yield of_subject(f"{names['posterior']}{j}", f"Posterior probability of class {j}", shares)
    if "map" in found:
        modal = pd.array(found["map"].astype(int), "Int16")
        yield of_subject(names["map"], "Most probable class", modal)
    for column in _response_columns(model, found, names, level) if "yhat" in found else ():
        yield from layout.of_row(*column)
    if isinstance(glm, Growth):
        for (term, _), effects in zip(glm.random.names, found.get("effects", ()), strict=False):
            name = "_".join(re.findall(r"[^\W_]+", re.sub(r"(^|#)c\.", "#", term)))
            yield of_subject(f"{names['effects']}_{name}", f"Random effect of {term}", effects)
    if "logdensity" in found:
        label = f"Log-density of the {model.specification.unit}"
        yield of_subject(names["logdensity"], label, found["logdensity"])


def _response_columns(
    model: Model, found: Mapping[str, Array], names: Mapping[str, str], level: float
) -> Iterator[Column]:
    y, glm = model.specification.y, model.regression
    if glm and glm.response.categorical:
        variable, shares = glm.response.variable, found["yhat"]
        if "means" in found:
            for one, own in zip(variable.levels, shares, strict=True):
                yield f"p_{one.name}", f"Probability that {y} is {one.label or one.name}", own
        likeliest = pd.Series(as_values(variable, variable.level_values[shares.argmax(axis=0)]))
        yield names["yhat"], f"Most probable {y}", likeliest.mask(np.isnan(shares[0])).to_numpy()
        return
    for j, means in enumerate(found.get("means", ()), 1):
        yield f"{names['means']}{j}", f"Mean of {y} in class {j}", means
    yield names["yhat"], f"Predicted mean of {y}", found["yhat"]
    for end, values in zip(("low", "high"), found.get("interval", ()), strict=False):
        yield f"y_{end}", f"{level:g}% prediction interval of {y}, {end} end", values
