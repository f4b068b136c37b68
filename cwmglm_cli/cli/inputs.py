"""Open a command's data and saved models, and read only the columns that it needs."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

lazy import pandas as pd

from cwmglm_cli.api.keywords import COLUMN_KEYWORDS
from cwmglm_cli.cli.command import Given
from cwmglm_cli.cli.terminal import warn
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.results import Fit
from cwmglm_cli.core.specification import Specification
from cwmglm_cli.stata.expression import is_expression, variables_in, with_full_names
from cwmglm_cli.stata.options import merge_line, name_hints, needed_columns
from cwmglm_cli.stata.values import names_in
from cwmglm_cli.stata.varlist import Columns, listed
from cwmglm_cli.stata.vocabulary import MODEL_OPTIONS, OUTPUT_OPTIONS, READING_OPTIONS, flag
lazy from cwmglm_cli.api.reading import reading_of
lazy from cwmglm_cli.api.sharding import ParquetData
lazy from cwmglm_cli.core.codebook import Codebook
lazy from cwmglm_cli.core.data.types import BY_COLUMN
lazy from cwmglm_cli.core.dp.results import DPFit
lazy from cwmglm_cli.files.models import load
lazy from cwmglm_cli.files.reading import DataFile
lazy from cwmglm_cli.files.shards import is_parquet


def model_options(given: Given) -> dict[str, Any]:
    """The model that the flags and the Stata line give. The line's output options join `given`."""
    flags = {
        name: given[name]
        for name in (*MODEL_OPTIONS, *OUTPUT_OPTIONS, *READING_OPTIONS)
        if name in given
    }
    options, output = merge_line(given.get("stata_line"), flags, reads=True)
    if given.get("out") is None and not given.get("write_back"):
        # A pasted line should run, though here no data set is in memory to take its columns.
        for name in COLUMN_KEYWORDS:
            if given.get(name) is None and output.pop(name, None):
                warn([f"{name}() is ignored. Add --out FILE or --write-back to keep its columns."])
    given.update(output)
    return options


def open_source(
    given: Given, hints: Sequence[str] | Mapping[str, Any] = (), codebook: Codebook | None = None
) -> DataFile:
    """The command's DATA. `hints` are variable names, or the model options that hold them.

    A fitted model's `codebook` says which columns are text, and what meant missing.
    """
    reading = reading_of(given, name_hints(hints) if isinstance(hints, Mapping) else hints)
    if codebook:
        as_text = tuple(name for name, variable in codebook.variables.items() if variable.text)
        missing = codebook.na_values if reading.na_values is None else reading.na_values
        reading = replace(reading, as_text=as_text, na_values=missing)
    for text in map(str, listed(given.get("na_values"))):
        if re.fullmatch(r"[^\W\d][^\d,\"]*( +[a-z][\w']*)+", text):
            warn([f"--na-values {text} is a list of words. For one phrase, put a comma after it."])
    given["source"] = source = DataFile(given["data"], reading)
    return source


def open_for_model(given: Given, model: Fit | DPFit) -> DataFile:
    """The command's DATA, to be read as a saved model's own data were."""
    return open_source(given, model.specification.columns, model.codebook)


def read_sample(
    source: DataFile, *specifications: Specification, extra: Iterable[str] = ()
) -> pd.DataFrame:
    """The columns that the models read, and the `extra` ones."""
    needed = [name for each in specifications for name in needed_columns(each, source.columns)]
    return read_columns(source, [*needed, *extra])


def read_own_sample(source: DataFile, model: Fit, extra: Iterable[str] = ()) -> pd.DataFrame:
    """With the clusters of a bootstrap that may have to be run again."""
    again = model.bootstrap.cluster if model.bootstrap and not model.theta_covariance else None
    return read_sample(source, model.specification, extra=[*extra, *filter(None, [again])])


def optional_data(given: Given, model: Fit) -> pd.DataFrame | None:
    """The model's columns of `--data`, if that was given."""
    if given["data"] is None:
        return None
    return read_own_sample(open_for_model(given, model), model)


def if_columns(given: Given, source: DataFile) -> list[str]:
    """Those that `--if` reads. Their names there are spelt out, since only they will be read."""
    if not (given["if_"] or "").strip():
        return []
    given["if_"] = with_full_names(given["if_"], Columns(source.columns))
    return variables_in(given["if_"], Columns(source.columns))


def read_unless_sharded(
    given: Given, source: DataFile, specification: Specification
) -> pd.DataFrame | None:
    """`read_sample`, or None if a cluster's workers are to read the rows and keep them."""
    if given.get("scheduler") is not None and not source.is_piped and is_parquet(source.path):
        wanting_rows = [
            name for name in (*COLUMN_KEYWORDS, "plot", "na_values") if given.get(name)
        ] + ["pool"] * specification.pool
        if not wanting_rows:
            return None
        ParquetData(source.path).check_fits_here(specification, flag(wanting_rows[0]))
    return read_sample(source, specification)


def read_columns(source: DataFile, names: Iterable[str]) -> pd.DataFrame:
    """Columns in the file's order, on which ranges depend. `Age` serves for an absent `age`."""
    spelt = {name: spelling_in(source, name) or name for name in names}
    position = {name: index for index, name in enumerate(source.columns)}
    frame = source.read(sorted(set(spelt.values()), key=lambda name: position.get(name, -1)))
    for name, own in spelt.items():
        if name != own:
            frame[name] = frame[own]
            for key in BY_COLUMN:
                if own in frame.attrs.get(key, {}):
                    frame.attrs[key][name] = frame.attrs[key][own]
    warn(frame.attrs.get("warnings", ()))
    return frame


def weight_columns(source: DataFile, specification: Specification) -> list[str]:
    """Those that the model's weight needs; none if the data lack one."""
    if not (weight := specification.weight) or weight in source.columns:
        return [weight] if weight else []
    return columns_if_present(source, weight) if is_expression(weight) else []


def columns_if_present(source: DataFile, expression: str | None) -> list[str]:
    """Those that an expression reads; none if the data lack one."""
    try:
        return variables_in(expression, Columns(source.columns)) if expression else []
    except InputError:
        return []


def present_in(source: DataFile, names: Iterable[str]) -> list[str]:
    """Those of `names` that the data have, in any case."""
    return [name for name in names if spelling_in(source, name)]


def spelling_in(source: DataFile, name: str) -> str | None:
    """The column called `name`, or the only one that differs from it just in case."""
    if name in source.columns:
        return name
    matches = [column for column in source.columns if column.casefold() == name.casefold()]
    return matches[0] if len(matches) == 1 else None


def load_model(path: str) -> Any:
    """A saved model of any kind."""
    return load(Path(path).expanduser())


def load_fit(path: str, class_names: str | None = None) -> Fit:
    """A model that `fit`, `select` or `bootstrap` saved."""
    if not isinstance(model := load_model(path), Fit):
        raise InputError(f"This command needs a model from fit or select, and {path} is not one.")
    return model if class_names is None else model.named(names_in(class_names))
