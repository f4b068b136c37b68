"""The few types that a column can have, and how pandas holds each.

| Type | pandas | In a model |
| --- | --- | --- |
| number | any numeric or boolean type | itself |
| identifier | integers too long for a double | its digits, as text |
| category | `Categorical` of text | its levels, in their order |
| date | `datetime64` with no zone: the local clock | days since 1960-01-01 |
| time | `timedelta64`: a time of day, or a duration | seconds |
| text | strings | its levels, sorted |

Numbers with value labels stay numbers, as in Stata. `attrs` holds what describes the columns.
"""

import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any, Literal

import numpy as np
import pandas as pd

from cwmglm_cli.core.arrays import Array

type Series = pd.Series[Any]
ColumnType = Literal["number", "identifier", "category", "date", "time", "text"]

LARGEST_EXACT_INTEGER = 2**53
UNITS = {"date": "days since 1960-01-01", "time": "seconds"}
CLOCKS = {"date": ("1960", 86_400), "time": (None, 1)}
"""The origin and the unit, in seconds."""
BY_COLUMN = ("variable_labels", "value_labels", "stata_formats", "notes", "bases", "date_orders")
"""The keys of `attrs` that map column names to something."""


def typed(series: Series) -> Series:
    """A column of any pandas type as one of ours. Lists and records are left as they are."""
    dtype = series.dtype
    if isinstance(dtype, pd.DatetimeTZDtype):
        return series.dt.tz_localize(None)
    if isinstance(dtype, pd.PeriodDtype):
        return pd.Series(series.dt.to_timestamp())
    if isinstance(dtype, pd.CategoricalDtype):
        return _category(series)
    if dtype.kind in "iufb" or isinstance(dtype, pd.StringDtype):
        return series
    if isinstance(dtype, np.dtype) and dtype.kind in "mM":
        return series
    return _from_objects(pd.Series(series.to_numpy(object), series.index, object, series.name))


def stata_unit(form: str | None) -> str:
    """The letter of a Stata format of time, such as d for %td and m for %tm; else nothing."""
    found = re.match(r"%-?(?:t([a-zC])|(d))", form or "")
    return (found[1] or found[2]).lower() if found else ""


def type_of(series: Series) -> ColumnType:
    """Of a column that is `typed`."""
    kind = series.dtype.kind
    if kind in "iu" and np.dtype(series.dtype.type).itemsize == 8 and series.notna().any():
        too_long = max(-int(series.min()), int(series.max())) > LARGEST_EXACT_INTEGER
        return "identifier" if too_long else "number"
    if isinstance(series.dtype, pd.CategoricalDtype):
        return "category"
    return (
        "number" if kind in "iufb" else "date" if kind == "M" else "time" if kind == "m" else "text"
    )


def as_numbers(series: Series) -> Array:
    """A number, date or time in the model's unit, with NaN for a blank."""
    if series.dtype.kind not in "mM":
        return series.to_numpy(float, na_value=np.nan)
    return to_clock(series.to_numpy(), *CLOCKS[type_of(series)])


def as_temporal(numbers: Array, temporal: str) -> Array:
    """The inverse of `as_numbers`."""
    return from_clock(numbers, *CLOCKS[temporal])


def from_clock(counts: Any, origin: str | None, seconds: float) -> Array:
    """Counts of so many `seconds` as dates from an `origin`, or without one as times.

    A count that no calendar reaches becomes a blank.
    """
    microseconds = np.rint(np.asarray(counts, float) * (seconds * 1e6))
    times = np.where(np.abs(microseconds) < 4e18, microseconds, np.nan).astype("m8[us]")
    return np.asarray(times + np.datetime64(origin, "us") if origin else times)


def to_clock(values: Array, origin: str | None, seconds: float) -> Array:
    """The inverse of `from_clock`."""
    values = values.astype(f"{values.dtype.kind}8[us]")  # Nanoseconds span only 584 years.
    spans = values - np.datetime64(origin, "us") if values.dtype.kind == "M" else values
    return np.asarray(spans / np.timedelta64(round(seconds * 1e6), "us"))


def are_days(dates: Array) -> bool:
    """Whether none has a time of day."""
    return not np.nansum(to_clock(dates, *CLOCKS["date"]) % 1)


def as_text(series: Series) -> Series:
    """Each cell as it is written in a text file. Dates are in ISO form."""
    if series.dtype == object:  # `factorize` would take 1 and True for one value.
        return series.map(cell_text, na_action="ignore")
    codes, distinct = pd.factorize(series)
    texts = np.array([*map(cell_text, distinct.tolist()), None], object)
    return pd.Series(texts[codes], series.index, object, series.name)


def cell_text(value: object) -> str:
    """One cell of `as_text`."""
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    if isinstance(value, pd.Timedelta):
        minutes, seconds = divmod(abs(value.total_seconds()), 60)
        clock = f"{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:09.6f}".rstrip("0").rstrip(
            "."
        )
        return "-" * (value.total_seconds() < 0) + clock
    return str(value).removesuffix(" 00:00:00") if isinstance(value, datetime) else str(value)


def as_number(word: str) -> float:
    """NaN for a word that is not a number."""
    try:
        return np.nan if "_" in word else float(word)
    except ValueError:
        return np.nan


def as_quantity(series: Series) -> Series:
    """Text that spells numbers as those; anything else as it is."""
    if type_of(series) != "text":
        return series
    numbers = series.map(lambda cell: as_number(str(cell))).astype(float)
    return numbers if numbers.isna().equals(series.isna()) else series


def in_order(words: Iterable[str]) -> list[str]:
    """Sorted: by value if all are numbers, as codes such as 007 are."""
    ordered = sorted(words)
    numeric = not any(np.isnan(as_number(word)) for word in ordered)
    return sorted(ordered, key=as_number) if numeric else ordered


def _category(series: Series) -> Series:
    levels = pd.Series(series.cat.categories)
    if pd.api.types.infer_dtype(levels) == "string":
        return series
    if levels.dtype.kind in "iufbmM" and levels.is_monotonic_increasing:
        return typed(series.astype(object))
    words = as_text(levels)
    return series.cat.rename_categories(words.tolist()) if words.is_unique else as_text(series)


def _from_objects(series: Series) -> Series:
    series = series.where(series.notna(), None)
    kind = pd.api.types.infer_dtype(series)
    if kind in ("integer", "decimal") and all(value % 1 == 0 for value in series.dropna()):
        whole = [None if value is None else int(value) for value in series]
        fits = all(abs(value or 0) < 2**63 for value in whole)
        exact = pd.Series(whole, series.index, "Int64" if fits else object, series.name)
        return exact if fits else as_text(exact)
    if kind in ("floating", "mixed-integer-float", "decimal", "empty"):
        return series.astype(float)
    if kind == "boolean":
        return series.astype("boolean")
    if kind in ("date", "datetime", "datetime64"):
        clocks = [v.replace(tzinfo=None) if isinstance(v, datetime) else v for v in series]
        return pd.Series(np.array(clocks, "datetime64[us]"), series.index, name=series.name)
    if kind in ("time", "timedelta", "timedelta64"):
        return pd.to_timedelta(series.map(str, na_action="ignore"))
    is_plain = kind == "string" or not all(map(pd.api.types.is_scalar, series))
    return series if is_plain else as_text(series)
