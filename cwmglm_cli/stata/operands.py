"""The values that an expression works on, and Stata's rules for comparing them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cwmglm_cli.core.data.dates import is_date, read_dates, readings
from cwmglm_cli.core.data.table import column_of
from cwmglm_cli.core.data.types import (
    BY_COLUMN,
    as_numbers,
    as_temporal,
    as_text,
    stata_unit,
    type_of,
    typed,
)
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.stata.parsing import excerpt

Array = NDArray[Any]


@dataclass(frozen=True)
class Operand:
    """Floats with NaN for missing, or text with "" for missing. A constant has no axis."""

    values: Array
    description: str = "an expression"
    labels: Mapping[Any, str] = field(default_factory=dict)
    doubtful: Array = field(default_factory=lambda: np.array(False))
    """The rows whose value rests on ranking a missing value above all numbers."""
    temporal: str = ""
    """`date` for days since 1960, `time` for seconds, `period` for Stata's months and the like."""
    levels: tuple[str, ...] = ()
    """The order of a category."""
    date_order: str | None = None
    """If its file wrote the year last: `dmy` or `mdy` as the user said, or else empty."""

    @property
    def is_text(self) -> bool:
        return bool(self.values.dtype == object)

    @property
    def missing(self) -> Array:
        return np.asarray(self.values == "" if self.is_text else np.isnan(self.values))

    def numbers(self) -> Array:
        if not self.is_text:
            return self.values
        if not self.values.ndim:
            raise InputError(f"In --if, {self.description} is text where a number is needed.")
        numbers = to_numbers(self.values)
        if not len(rows := np.flatnonzero(np.isnan(numbers) & ~self.missing)):
            return numbers  # Codes such as 007.
        if is_date(cell := self.values[rows[0]]):
            return self.dates().values
        raise InputError(
            f"In --if, {self.description} is text (row {rows[0] + 1} is '{excerpt(cell)}') where a "
            "number is needed. Compare it with text in double quotes, or convert it with real()."
        )

    def text(self) -> Array:
        if self.temporal in ("date", "time") and self.values.ndim and self.date_order is None:
            cells = as_text(pd.Series(as_temporal(self.values, self.temporal)))
            return cells.to_numpy(object, na_value="")
        if not self.is_text:
            kind = "a date (see year() and month())" if self.temporal == "date" else "a number"
            raise InputError(f"In --if, {self.description} is {kind} where text is needed.")
        return self.values

    def dates(self, order: str | None = None) -> Operand:
        """Text as the dates that it spells."""
        words = [word for word in pd.unique(self.values.ravel()) if word]
        if not self.values.ndim and words and len(readings(words, order)) != 1:
            raise InputError(
                f'In --if, {self.description} is not one clear date. Write it as "2020-03-15" or '
                "td(15mar2020)."
            )
        days: Any = (
            as_numbers(pd.Series(read_dates(self.description, words, order))) if words else []
        )
        found = pd.Series(days, words, float).reindex(self.values.ravel()).to_numpy()
        return replace(self, values=found.reshape(self.values.shape), temporal="date")

    def truth(self) -> tuple[Array, Array]:
        """Where this is true, as anything but zero is; and where that is doubtful."""
        return self.numbers() != 0, self.doubtful | self.missing


def computed(values: Any, *inputs: Operand) -> Operand:
    """The result of an operation on `inputs`. As in Stata, what is not finite is missing."""
    values = np.asarray(values)
    if values.dtype.kind in "OU":
        values = values.astype(object)
    else:
        values = np.where(np.isfinite(values), values, np.nan).astype(float)
    doubtful = np.array(False)
    for operand in inputs:
        doubtful = doubtful | operand.doubtful
    return Operand(values, doubtful=doubtful)


def read_column(frame: pd.DataFrame, name: str) -> Operand:
    column = typed(column_of(frame, name))
    kind, own = type_of(column), {key: frame.attrs.get(key, {}).get(name) for key in BY_COLUMN}
    labels = own["value_labels"] or {}
    operand = Operand(np.array(np.nan), name, labels, date_order=own["date_orders"])
    if kind in ("date", "time"):
        return replace(operand, values=as_numbers(column), temporal=kind)
    if kind == "number":
        period = stata_unit(own["stata_formats"]) in ("w", "m", "q", "h")
        return replace(operand, values=as_numbers(column), temporal="period" * period)
    levels = tuple(column.cat.categories) if kind == "category" else ()
    cells = column if isinstance(column.dtype, pd.StringDtype) else as_text(column)
    return replace(operand, values=cells.to_numpy(object, na_value=""), levels=levels)


def to_numbers(text: Array) -> Array:
    """The numbers that the texts spell, with NaN for the others."""
    numbers = pd.to_numeric(pd.Series(np.ravel(text), dtype=object), errors="coerce")
    return numbers.to_numpy(dtype=float).reshape(np.shape(text))


def connect(operands: Iterable[Operand], *, decisive: bool) -> Operand:
    """`|` (decided by any true operand) or `&` (by any false one)."""
    decided = surely = doubtful = np.array(False)
    for operand in operands:
        true, doubt = operand.truth()
        decided = decided | (true == decisive)
        surely = surely | ((true == decisive) & ~doubt)
        doubtful = doubtful | doubt
    return Operand(np.asarray(decided == decisive, dtype=float), doubtful=doubtful & ~surely)
