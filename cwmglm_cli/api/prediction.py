"""Columns and rows from a fitted model."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cwmglm_cli.api.execution import column_names, execution, own_source, source_of
from cwmglm_cli.core import limits
from cwmglm_cli.core.analysis.fitted import on_own_sample, restore
from cwmglm_cli.core.analysis.prediction import predict_rows
from cwmglm_cli.core.analysis.simulation import draw_rows, modelled_variables, unmodelled_inputs
from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.codebook import Variable, number_text
from cwmglm_cli.core.data.kinds import read_column
from cwmglm_cli.core.data.new_columns import Column, as_frame, wanted_names
from cwmglm_cli.core.data.new_rows import (
    encode_new,
    model_inputs,
    required_inputs,
)
from cwmglm_cli.core.data.sample import LocalShards
from cwmglm_cli.core.data.table import Source
from cwmglm_cli.core.data.types import as_temporal, in_order
from cwmglm_cli.core.errors import InputError, choose
from cwmglm_cli.core.intervals import tail_share
from cwmglm_cli.core.limits import check_memory
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.results import Fit
from cwmglm_cli.core.rows import Rows
from cwmglm_cli.core.specification import DEFAULT_SEED, whole_number
from cwmglm_cli.stata.rows import with_weight
from cwmglm_cli.stata.values import number, words

if TYPE_CHECKING:
    from cwmglm_cli.core.dp.posterior import DPResult
    from cwmglm_cli.core.dp.results import DPFit


def predict(
    model: "Fit | DPFit | DPResult",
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
    """Predictions for any rows, with the data's index.

    The columns are `posterior1..k`, `map`, `mean1..k`, `yhat`, `y_low`, `y_high` and `logdensity`;
    or, if any of `posterior`, `map` and `yhat` is given, just those, under those names. Posteriors
    and the log-density use a row's response where it has one that the model allows (`attrs`
    has `warnings` about the others); the other columns never do. A row
    with a blank covariate or regressor gets blanks, unless `missing` (by default the model's own)
    is `em`. A model from `dp` gives the columns of `DPResult.predictions`.

    A model with `event` adds `survival`, the probability of no event by the row's own time, and a
    column such as `survival_5` for each of `times`.
    """
    ends = _survival_times(model, times)
    if not isinstance(model, Fit):
        from cwmglm_cli.api.dp import predict_dp

        named = {"posterior": posterior, "map": map, "yhat": yhat}
        return predict_dp(model, data, named, level, missing, if_, in_, jobs)
    names = (
        _names(model, posterior, map, yhat) or _names(model, "posterior", "map", None) | _EVERYTHING
    )
    if ends or (model.specification.event and "means" in names):
        names = names | {"survival": "survival"}
    missing = choose("missing", missing or model.specification.missing, ("drop", "em"))
    tail, (fitted, theta) = tail_share(level), restore(model, blanks=True)
    needed = prediction_inputs(model) if missing == "drop" else required_inputs(fitted)
    with execution(jobs):
        source, _ = source_of(data, if_, in_)
        outcomes = fitted.regression.drawn if fitted.regression else ()
        present = [name for name in outcomes if name in column_names(data)]
        rows = encode_new(source, fitted, [*prediction_inputs(model), *present], needed, present)
        rows = rows.blanked([name for name in outcomes if name not in present])
        if not len(rows):
            raise InputError("No row has all of the model's covariates; see --missing em.")
        found = predict_rows(fitted, theta, rows, names, tail, ends)
        used = present if {"posterior", "map"} & set(names) else []
        warnings = [w for name in used for w in _impossible_responses(source, rows, name)]
        if used and len(used) < len(outcomes):
            warnings.append(
                f"The posteriors do not use {used[0]}: they need {' and '.join(outcomes)}."
            )
    columns = list(_columns(fitted, found, names, level))
    for end, shares in zip((None, *ends), found.get("survival", ()), strict=False):
        if end is not None:
            name = f"survival_{number_text(end).replace('.', '_')}"
            columns.append((name, f"Probability of no event by {number_text(end)}", shares))
        elif "means" in names and outcomes[0] in present:
            columns.append(("survival", "Probability of no event by the row's time", shares))
    frame = as_frame(columns, rows.positions, data.index)
    frame.attrs["warnings"] = warnings
    return frame


def _survival_times(model: "Fit | DPFit | DPResult", times: object) -> list[float]:
    if times is None:
        return []
    if not (isinstance(model, Fit) and model.specification.event):
        raise InputError("--times gives survival probabilities, and needs a model with --event.")
    ends = list(dict.fromkeys(float(number("times", word)) for word in words(times)))
    if not (0 < len(ends) <= limits.MAX_SURVIVAL_TIMES and all(0 < end < np.inf for end in ends)):
        raise InputError(f"--times takes from 1 to {limits.MAX_SURVIVAL_TIMES} numbers above 0.")
    return ends


def _impossible_responses(source: Source, rows: Rows, y: str) -> Iterator[str]:
    given = ~np.isnan(read_column(Source(source.frame), y)[0][rows.positions])
    if len(positions := rows.positions[given & np.isnan(rows[y])]):
        yield (
            f"In {len(positions):,} of the rows, the first being row {positions[0] + 1}, {y} has a "
            "value that the model does not allow. It is taken as missing there."
        )


def new_columns(
    model: Fit,
    data: pd.DataFrame,
    *,
    posterior: str | None = None,
    map: str | None = None,
    yhat: str | None = None,
    jobs: int | None = None,
) -> pd.DataFrame:
    """What `fit --posterior --map --yhat` adds to the model's own data.

    Unlike in `predict`, known labels count, and rows outside the estimation sample get blanks.
    """
    names = _names(model, posterior, map, yhat)
    with execution(jobs):
        source, _ = own_source(data, model.specification)
        fitted = on_own_sample(model, LocalShards([source]))
        rows = fitted.sample.rows()
        found = predict_rows(fitted.model, fitted.theta, rows, names)
    return as_frame(_columns(fitted.model, found, names, 95), rows.positions, data.index)


def prediction_inputs(model: "Fit | DPFit") -> list[str]:
    """The columns that `predict` needs. It also reads the response, if the data have it."""
    return model_inputs(Model(model.specification, model.codebook))


def simulate(
    model: Fit,
    n: int | None = None,
    *,
    data: pd.DataFrame | None = None,
    seed: int | None = None,
) -> pd.DataFrame:
    """`n` rows drawn from the model, with the true class in the column `class`.

    Regressors, offsets and the like that the model gives no distribution come from `data`: `n` of
    its complete rows drawn with replacement, or without `n` each of them once. The
    model's weights count where `data` has them.
    """
    fitted, theta = restore(model)
    inputs = unmodelled_inputs(fitted)
    names = [*inputs, *modelled_variables(fitted)]
    rng = np.random.default_rng(whole_number("seed", DEFAULT_SEED if seed is None else seed, 0))
    if n is not None:
        n = whole_number("n", n, 1, limits.MAX_SIMULATED_ROWS)
        check_memory(24 * n * (len(names) + 2), f"Simulating {n:,} rows", "Draw them in parts.")
    if data is None and inputs:
        raise InputError(
            f"The model gives no distribution for {', '.join(inputs)}. "
            "Give rows to take their values from with --data."
        )
    with execution():
        rows = Rows({}, np.arange(n or model.n)) if data is None else _inputs(fitted, data, n, rng)
        drawn, classes = draw_rows(fitted, theta, rows, rng)
    variables = [model.codebook.variables[name] for name in names]
    columns = [(v.name, v.label, as_values(v, drawn[v.name])) for v in variables]
    stub = "class"
    while stub in names:
        stub += "_"
    columns.append((stub, "Simulated class", classes + 1))
    frame = pd.DataFrame({name: values for name, _, values in columns})
    for v in (v for v in variables if v.text):
        # An order of the levels that sorting would not give back needs a type that holds it.
        if (order := [level.name for level in v.levels]) != in_order(order):
            frame[v.name] = pd.Categorical(frame[v.name], order)
    frame.attrs["variable_labels"] = {name: label for name, label, _ in columns if label}
    frame.attrs["value_labels"] = {
        v.name: labels
        for v in variables
        if (labels := {x.name if v.text else x.value: x.label for x in v.named_values if x.label})
    }
    return frame


def _inputs(model: Model, data: pd.DataFrame, n: int | None, rng: np.random.Generator) -> Rows:
    s, names = model.specification, unmodelled_inputs(model)
    data = with_weight(data, s)
    weight = [name for name in [s.weight] if name and name in column_names(data)]
    rows = encode_new(source_of(data, None, None)[0], model, names + weight, names + weight)
    weights = rows[weight[0]] if weight else np.ones(len(rows))
    if not weights.any():
        raise InputError(f"No row of the data has all of {', '.join(names + weight)}.")
    if n is not None:
        return rows.take(rng.choice(len(rows), n, p=weights / weights.sum()))
    if s.fweight:
        whole_number("n", weights.sum(), 1, limits.MAX_SIMULATED_ROWS)
        return rows.take(np.arange(len(rows)).repeat(weights.astype(int)))
    return rows


def as_values(variable: Variable, codes: Array) -> Array:
    """A variable's values as the user has them: words for text, integers where all are whole."""
    if variable.text:
        return np.array([level.name for level in variable.levels], object)[codes.astype(np.intp)]
    if variable.temporal:
        return as_temporal(codes, variable.temporal)
    whole = (np.abs(codes) < 2**53).all() and (codes % 1 == 0).all()
    return codes.astype(np.int64) if whole else codes


_EVERYTHING = {"means": "mean", "yhat": "yhat", "interval": "y", "logdensity": "logdensity"}


def _names(model: Fit, posterior: str | None, map: str | None, yhat: str | None) -> dict[str, str]:
    if yhat and not model.specification.y:
        raise InputError("--yhat needs a model with a response (--y).")
    if yhat and model.specification.event and model.specification.pointmass is not None:
        raise InputError("A cure model has no mean time for --yhat. Use `predict --times`.")
    return wanted_names(posterior, map, yhat)


def _columns(
    model: Model, found: Mapping[str, Array], names: Mapping[str, str], level: float
) -> Iterator[Column]:
    y, glm = model.specification.y, model.regression
    for j, shares in enumerate(found.get("posterior", ()), 1):
        yield f"{names['posterior']}{j}", f"Posterior probability of class {j}", shares
    if "map" in found:
        yield names["map"], "Most probable class", pd.array(found["map"].astype(int), "Int16")
    if glm and glm.response.categorical and "yhat" in found:
        variable, shares = glm.response.variable, found["yhat"]
        if "means" in found:
            for one, own in zip(variable.levels, shares, strict=True):
                yield f"p_{one.name}", f"Probability that {y} is {one.label or one.name}", own
        likeliest = as_values(variable, variable.level_values[shares.argmax(axis=0)])
        yield (
            names["yhat"],
            f"Most probable {y}",
            pd.Series(likeliest).mask(np.isnan(shares[0])).to_numpy(),
        )
    elif "yhat" in found:
        for j, means in enumerate(found.get("means", ()), 1):
            yield f"{names['means']}{j}", f"Mean of {y} in class {j}", means
        yield names["yhat"], f"Predicted mean of {y}", found["yhat"]
        for end, values in zip(("low", "high"), found.get("interval", ()), strict=False):
            yield f"y_{end}", f"{level:g}% prediction interval of {y}, {end} end", values
    if "logdensity" in found:
        yield names["logdensity"], "Log-density of the row", found["logdensity"]
