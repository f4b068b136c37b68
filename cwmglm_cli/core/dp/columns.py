"""New rows in, and named columns of predictions out."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.data.new_columns import Column
from cwmglm_cli.core.data.new_rows import encode_new, model_inputs
from cwmglm_cli.core.data.table import Source
from cwmglm_cli.core.dp.results import DPFit
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.rows import Rows

EVERYTHING = {"yhat": "yhat", "interval": "y", "map": "cluster", "uncertainty": "uncertainty"}


def read_new_rows(model: Model, source: Source) -> Rows:
    """Those that have every input. The response is blank unless the data have it."""
    if not isinstance(source.frame, pd.DataFrame):
        raise InputError(f"The rows must be a pandas DataFrame, not {type(source.frame).__name__}.")
    inputs, y = model_inputs(model), str(model.specification.y)
    present = y in map(str, source.frame.columns)
    rows = encode_new(source, model, inputs + [y] * present, inputs)
    if not len(rows):
        raise InputError(f"No row to predict has all of {', '.join(inputs) or 'the inputs'}.")
    return rows if present else rows.blanked([y])


def new_rows(fit: DPFit, source: Source) -> Rows:
    """`read_new_rows` for a fit."""
    return read_new_rows(Model(fit.specification, fit.codebook), source)


def named_columns(
    fit: DPFit, found: Mapping[str, Array], names: Mapping[str, str], level: float
) -> Iterator[Column]:
    """The columns of each kind in `names`."""
    y = fit.specification.y
    if "yhat" in names:
        yield names["yhat"], f"Posterior mean of {y}", found["yhat"]
    if "interval" in names:
        for stub, kind, words in (
            (names["yhat"], "credible", f"credible interval of the mean of {y}"),
            (names["interval"], "interval", f"prediction interval of {y}"),
        ):
            for end, values in zip(("low", "high"), found[kind], strict=True):
                yield f"{stub}_{end}", f"{level:g}% {words}, {end} end", values
    if "map" in names:
        yield names["map"], "Cluster in the point partition", pd.array(found["map"], "Int16")
    if "uncertainty" in names:
        own = np.take_along_axis(found["posterior"], found["map"][None] - 1, axis=0)[0]
        yield names["uncertainty"], "One less the probability of its cluster", (1 - own).clip(0, 1)
    if "posterior" in names:
        for number, shares in enumerate(found["posterior"], 1):
            yield f"{names['posterior']}{number}", f"Probability of cluster {number}", shares
