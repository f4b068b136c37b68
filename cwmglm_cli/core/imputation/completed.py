"""The result of `impute`: the user's table with the filled values put into its own columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.codebook import Variable
from cwmglm_cli.core.data.recoding import Meanings
from cwmglm_cli.core.data.types import as_quantity, as_temporal, type_of, typed
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.long_table import NotebookDisplay
from cwmglm_cli.core.results import Fit

NUMBER_COLUMN, ROW_COLUMN = ".imp", ".id"


@dataclass(frozen=True)
class Imputation(NotebookDisplay):
    """Completed data, and the mixture that they came from."""

    data: pd.DataFrame = field(repr=False)
    """With `m`, long: the original rows and then each imputation, numbered in `.imp` and `.id`."""
    fit: Fit = field(repr=False)
    m: int | None
    filled: Mapping[str, int]
    """How many cells of each variable were filled, in each imputation."""
    flags: Mapping[str, str]
    """For each of those variables, the new column that is 1 where it was filled."""
    left_out: Mapping[str, str]
    """Where the variables were inferred: the columns that were not used, each with the reason."""
    warnings: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """What `--format json` prints."""
        own = ("m", "filled", "flags", "left_out", "warnings")
        return self.fit.to_dict() | {name: getattr(self, name) for name in own}


class FilledCells(NamedTuple):
    """The filled cells of one variable."""

    variable: Variable
    place: int
    """Its column's position in the table."""
    rows: Array
    values: Array
    """(imputations, rows), as the model codes them."""
    observed_rows: Array
    observed: Array


def completed_table(
    table: pd.DataFrame, fillings: Sequence[FilledCells], flags: Sequence[str], m: int | None
) -> pd.DataFrame:
    """A new table with the fills and their flags; with `m`, in the long format."""
    count, copies = len(table), 1 + (m or 0)
    result = pd.DataFrame(table, copy=False)  # Without attrs, which pandas copies at every step.
    if m:
        result = result.take(np.tile(np.arange(count), copies)).reset_index(drop=True)
    result, added = result.copy(), {}
    for filling, flag in zip(fillings, flags, strict=True):
        column = _fillable(result.iloc[:, filling.place], filling.variable)
        if m:  # Whatever stood for a blank, such as Stata's .a, is a plain one in the original.
            column = column.copy()
            column.iloc[filling.rows] = None
        rows = (filling.rows + count * np.arange(bool(m), copies)[:, None]).ravel()
        codes = table.attrs.get("value_labels", {}).get(column.name, {})
        result.isetitem(filling.place, _with_values(column, rows, filling, codes))
        added[flag] = np.tile(np.bincount(filling.rows, minlength=count).astype(np.int8), copies)
    result = pd.concat([result, pd.DataFrame(added, index=result.index)], axis=1)
    labels = {
        flag: f"{one.variable.name} was imputed" for flag, one in zip(flags, fillings, strict=True)
    }
    if m:
        result.insert(0, ROW_COLUMN, np.tile(np.arange(1, count + 1), copies))
        result.insert(0, NUMBER_COLUMN, np.arange(copies).repeat(count))
        labels |= {NUMBER_COLUMN: "Imputation; 0 is the original", ROW_COLUMN: "Original row"}
    labels |= table.attrs.get("variable_labels", {})
    result.attrs = {**table.attrs, "variable_labels": labels}
    return result


def _fillable(column: pd.Series[Any], variable: Variable) -> pd.Series[Any]:
    """A quantity is held as plain numbers, if it was sparse, decimal, or text such as 9.50."""
    if isinstance(column.dtype, pd.SparseDtype):
        column = pd.Series(column.to_numpy(), column.index, name=column.name)
    if variable.levels or column.dtype.kind != "O":
        return column
    return as_quantity(typed(column))


def _with_values(
    column: pd.Series[Any], rows: Array, filling: FilledCells, labels: Mapping[Any, str]
) -> Any:
    """The column with the fills, in its own type unless that would change a value."""
    values, variable = filling.values.ravel(), filling.variable
    if variable.temporal or type_of(typed(column)) == "date":
        return _with_dates(column, rows, filling)
    if column.dtype.kind in "iuf" and (labels or not variable.text):
        return _with_numbers(column, rows, _in_own_codes(values, variable, labels))
    cells = column.to_numpy(object, copy=True)
    cells[rows] = _as_cells(column, cells, filling)
    if isinstance(column.dtype, pd.CategoricalDtype):
        unseen = pd.Index(cells[rows]).difference(column.dtype.categories)
        return pd.Categorical(cells, [*column.dtype.categories, *unseen], column.dtype.ordered)
    keeps_type = column.dtype.kind not in "iuf"
    return pd.Series(cells, column.index, column.dtype if keeps_type else object)


def _with_dates(column: pd.Series[Any], rows: Array, filling: FilledCells) -> Any:
    """Dates that are whole days stay so, and times keep their zone."""
    has_zone = column.dtype.kind == "M" and column.dt.tz is not None
    zoned: Any = pd.DatetimeIndex(column).array.copy() if has_zone else None
    if type_of(column := typed(column)) not in ("date", "time"):
        raise InputError(f"{column.name} holds dates as text. Make them dates to impute them.")
    values, dates = filling.values.ravel(), column.dt.as_unit("us").to_numpy(copy=True)
    whole = not (filling.observed % 1).any()
    dates[rows] = as_temporal(np.rint(values) if whole else values, type_of(column))
    if zoned is None:
        return dates
    # An hour that the clocks repeat is taken as the later one, and one that they skip as the next.
    local = pd.DatetimeIndex(dates[rows]).as_unit(zoned.dtype.unit)
    zoned[rows] = local.tz_localize(zoned.dtype.tz, False, "shift_forward")
    return zoned


def _in_own_codes(values: Array, variable: Variable, labels: Mapping[Any, str]) -> Array:
    """The table may have other codes for the levels than the model has."""
    if not labels or not variable.levels:
        return values
    meanings = Meanings(variable, labels)
    unlabelled = [] if variable.text else variable.level_values.tolist()
    own = {
        meanings.code(code): code for code in (*unlabelled, *labels) if not isinstance(code, str)
    }
    for level in variable.levels:
        if level.value not in own and level.value in values:
            raise InputError(
                f"A missing {variable.name} would be filled with '{level.label or level.name}', "
                "for which the data have no code. Add that label to the variable."
            )
    return np.array([own[value] for value in values.tolist()], float)


def _with_numbers(column: pd.Series[Any], rows: Array, values: Array) -> Any:
    array = column.array.copy()
    if column.dtype.kind in "iu":
        room = np.iinfo(_numpy_type(array))
        if (values % 1).any() or values.min() < room.min or values.max() > room.max:
            exact = not (column.abs() > 2**53).any()
            array = column.astype("Float64" if exact else object).array
    array[rows] = values.astype(_numpy_type(array))
    return array


def _numpy_type(array: Any) -> Any:
    return array.dtype.numpy_dtype


def _as_cells(column: pd.Series[Any], cells: Array, filling: FilledCells) -> Array:
    """A value that the column already holds is written as it is there: TRUE, 007 or a word."""
    known, firsts = np.unique(filling.observed, return_index=True)
    spelt = dict(zip(known.tolist(), cells[filling.observed_rows[firsts]], strict=True))
    has_words = any(isinstance(cell, str) and cell[:1].isalpha() for cell in spelt.values())
    for level in filling.variable.levels:
        if filling.variable.text or (level.label and has_words):
            spelt.setdefault(level.value, level.name if filling.variable.text else level.label)
    if column.dtype.kind == "b":
        spelt = {0.0: False, 1.0: True}
    values = filling.values.ravel().tolist()
    return np.array([spelt.get(v, v if v % 1 else int(v)) for v in values], object)
