"""Rows drawn from a fitted model."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cwmglm_cli.api.execution import execution, source_of, weight_column
from cwmglm_cli.api.keywords import documented
from cwmglm_cli.core import limits
from cwmglm_cli.core.analysis.model_on_sample import restore
from cwmglm_cli.core.analysis.simulation import draw_rows, modelled_variables, unmodelled_inputs
from cwmglm_cli.core.data.new_columns import as_values
from cwmglm_cli.core.data.new_rows import encode_new
from cwmglm_cli.core.data.subjects import as_subjects
from cwmglm_cli.core.data.table import OCCASION, column_of
from cwmglm_cli.core.data.types import in_order
from cwmglm_cli.core.data.wide import widened
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.limits import check_memory
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.results import Fit
from cwmglm_cli.core.rows import Rows
from cwmglm_cli.core.specification import DEFAULT_SEED, whole_number
from cwmglm_cli.stata.rows import with_weight


@documented
def simulate(
    model: Fit,
    n: int | None = None,
    *,
    data: pd.DataFrame | None = None,
    seed: int | None = None,
) -> pd.DataFrame:
    """Draw rows from a model.

    With repeated rows it draws subjects, which bring their visits with them. Those that are
    resampled are numbered from 1.

    Args:
        model: A `Fit`.
        n: Rows, or subjects, to draw. Default: as many as `data` has, or the model had.
        data: Supplies the regressors, offsets and the like that the model gives no distribution:
            `n` of its complete rows drawn with replacement, or without `n` each of them once. The
            model's weights count where it has them.

    Returns:
        A DataFrame, with the true class in the column `class`.
    """
    (mixture, theta), s = restore(model), model.specification
    inputs = unmodelled_inputs(mixture)
    names = [*inputs, *modelled_variables(mixture)]
    rng = np.random.default_rng(whole_number("seed", DEFAULT_SEED if seed is None else seed, 0))
    if n is not None:
        n = whole_number("n", n, 1, limits.MAX_SIMULATED_ROWS)
        count = round(n * model.codebook.visits)
        check_memory(24 * count * (len(names) + 2), f"Simulating {count:,} rows", "Draw fewer.")
    if data is None and (lacking := s.columns_of(inputs)):
        raise InputError(
            f"The model gives no distribution for {', '.join(lacking)}. "
            "Give rows to take their values from with --data."
        )
    if data is None:
        data, n = pd.DataFrame(index=range(n or model.n_units)), None
    with execution():
        rows, copied = _inputs(mixture, data, n, rng)
        drawn, classes = draw_rows(mixture, theta, rows, rng)
    stub = "class"
    while stub in (*names, *s.columns_of(names)):
        stub += "_"
    frame, numbers = _frame(model, drawn.each, names), drawn.spread(np.arange(len(drawn)))
    if s.id:
        own = column_of(data, s.id).take(drawn.each.positions).to_numpy()
        frame.insert(0, s.id, numbers + 1 if copied else own)
    frame[stub] = drawn.spread(classes) + 1
    frame.attrs["variable_labels"][stub] = "Simulated class"
    if not s.wide:
        return frame
    return widened(frame, s, numbers * len(data) + drawn.each.positions, drawn.each[OCCASION])


def _frame(model: Fit, rows: Rows, names: list[str]) -> pd.DataFrame:
    """With the variables' types and labels."""
    variables = [model.codebook.variables[name] for name in names if name != model.specification.id]
    frame = pd.DataFrame({v.name: as_values(v, rows[v.name]) for v in variables})
    for v in (v for v in variables if v.text):
        # An order of the levels that sorting would not give back needs a type that holds it.
        if (order := [level.name for level in v.levels]) != in_order(order):
            frame[v.name] = pd.Categorical(frame[v.name], order)
    frame.attrs["variable_labels"] = {v.name: v.label for v in variables if v.label}
    frame.attrs["value_labels"] = {
        v.name: labels
        for v in variables
        if (labels := {x.name if v.text else x.value: x.label for x in v.named_values if x.label})
    }
    return frame


def _inputs(
    model: Model, data: pd.DataFrame, n: int | None, rng: np.random.Generator
) -> tuple[Rows, bool]:
    """The rows or subjects to draw for, and whether some may be copies."""
    s, names = model.specification, unmodelled_inputs(model)
    data = with_weight(data, s)
    weight = weight_column(data, s)
    rows = encode_new(source_of(data, None, None)[0], model, names + weight, names + weight)
    rows = replace(rows, weights=rows[weight[0]] if weight else None)
    if not rows.row_weights.any():
        raise InputError(f"No row of the data has all of {', '.join(names + weight)}.")
    rows = as_subjects(rows, s, model.codebook.by_row)
    weights = rows.row_weights
    if n is not None:
        return rows.take(rng.choice(len(rows), n, p=weights / weights.sum())), True
    if s.fweight and weight:
        whole_number("n", rows.each.row_weights.sum(), 1, limits.MAX_SIMULATED_ROWS)
        return rows.take(np.arange(len(rows)).repeat(weights.astype(int))), True
    return rows, False
