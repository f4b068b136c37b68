"""A DataFrame's columns as checked arrays. Every refusal names the variable, row and value."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.codebook import number_text
from cwmglm_cli.core.data.dates import is_date, read_dates
from cwmglm_cli.core.data.roles import Domain, Role
from cwmglm_cli.core.data.types import (
    Series,
    as_number,
    as_numbers,
    in_order,
    type_of,
    typed,
)
from cwmglm_cli.core.errors import InputError, did_you_mean

OCCASION = ""
"""The column that says which occasion of wide data a row is. No variable has that name."""
_LARGEST = 1e100
_LARGEST_COUNT = 1e12


class Source(NamedTuple):
    """One shard of the user's data."""

    frame: pd.DataFrame
    selected: Array | None = None
    """Which rows `if` and `in` leave; None is all."""
    first_row: int = 0
    occasions: int = 1
    """Of wide data made long: how many rows of the frame come from each of the user's."""


@dataclass(frozen=True)
class Table:
    """The selected rows of one shard. Text is coded by this shard's own `words`."""

    columns: dict[str, Array]
    positions: Array
    words: dict[str, list[str]] = field(default_factory=dict)
    ordered: set[str] = field(default_factory=set)
    """The categories: their `words` are in an order of their own, and some may not occur."""
    temporal: dict[str, str] = field(default_factory=dict)
    """`date` or `time`, for the columns that hold those."""

    def where(self, kept: Array) -> Table:
        """The rows that are `kept`, with no copy if that is all of them."""
        if kept.all():
            return self
        columns = {name: values[kept] for name, values in self.columns.items()}
        return replace(self, columns=columns, positions=self.positions[kept])

    def blanks(self, name: str) -> Array:
        """Which rows lack this variable."""
        values = self.columns[name]
        return np.isnan(values) if values.dtype.kind == "f" else np.zeros(len(values), bool)


def read_table(source: Source, roles: Mapping[str, Role]) -> Table:
    """The variables that have roles, checked against them."""
    frame, selected, first_row, occasions = source
    selected = None if selected is None or selected.all() else selected
    kind = np.int32 if first_row + len(frame) < 2**31 else np.int64
    positions = np.arange(len(frame), dtype=kind)
    positions = positions if selected is None else positions[selected]
    columns = {OCCASION: positions % occasions} if occasions > 1 else {}
    table = Table(columns, first_row + (positions // occasions if columns else positions))
    for name, role in roles.items():
        series = column_of(frame, name)
        series = typed(series if selected is None else series.iloc[selected])
        table.columns[name] = _values(table, name, series, role)
    check_domains(table, roles)
    return table


def column_of(frame: pd.DataFrame, name: str) -> Series:
    """The one column of this name."""
    if (names := frame.columns).inferred_type != "string" or names.hasnans:
        names = pd.Index([str(column) for column in names])
    if name not in names:
        raise InputError(f"The data have no variable {name}.{did_you_mean(name, names)}")
    if not isinstance(place := names.get_loc(name), int):
        raise InputError(f"The data have {len(names[place])} columns named {name}.")
    return without_attrs(frame).iloc[:, place]


def without_attrs(frame: pd.DataFrame) -> pd.DataFrame:
    """Each column that is taken would get a deep copy of them."""
    return pd.DataFrame(frame, copy=False) if frame.attrs else frame


def check_domains(table: Table, roles: Mapping[str, Role]) -> None:
    """Refuse a value that a variable's uses do not allow."""
    for name, role in roles.items():
        for domain, use in role.domains:
            _check_domain(table, name, domain, use, role)


def _values(table: Table, name: str, series: Series, role: Role) -> Array:
    """Numbers, or the codes of words. What they stand for is entered in the table."""
    kind = type_of(series)
    if kind in ("date", "time"):
        table.temporal[name] = kind
    elif kind != "number" and not (kind == "identifier" and role.numeric):
        return _word_values(table, name, series, role)
    elif isinstance(series.dtype, np.dtype):
        values = series.to_numpy()
        return values.view(np.int8) if values.dtype.kind == "b" else values
    return as_numbers(series)


def _word_values(table: Table, name: str, series: Series, role: Role) -> Array:
    try:
        codes, distinct = pd.factorize(series)
    except TypeError:
        raise InputError(f"{name} holds lists or records, not single values.") from None
    words = [str(item).strip() for item in distinct.tolist()]
    kept = [word for word in dict.fromkeys(words) if word]
    numbers = np.array([as_number(word) for word in kept] if role.numeric else [])
    # Of a category's two levels the second counts as 1, whatever they spell.
    levels = [*series.cat.categories] if type_of(series) == "category" else []
    if role.binary and len(levels) == 2 and levels != ["0", "1"]:
        numbers[:] = np.nan
    if not kept or (role.numeric and not np.isnan(numbers).any()):
        return recode(codes, words, dict(zip(kept, numbers, strict=True)))
    if role.numeric and is_date(kept[0]):
        table.temporal[name] = "date"
        days = as_numbers(pd.Series(read_dates(name, kept)))
        return recode(codes, words, dict(zip(kept, days, strict=True)))
    if role.numeric and not (role.binary and np.isnan(numbers).all()):
        word, use = kept[int(np.isnan(numbers).argmax())], role.domains[0][1]
        row = table.positions[int(np.argmax(recode(codes, words, {word: 1}) == 1))]
        advice = "" if np.isnan(numbers).all() else " If it means missing, list it in --na-values."
        advice += f" For categories, write i.{name}." * ("regressor" in use)
        raise InputError(
            f"{name} has the text '{word}' in row {row + 1}, but {use} needs numbers.{advice}"
        )
    if type_of(series) == "category":
        table.ordered.add(name)
        kept = [word for word in dict.fromkeys(map(str.strip, series.cat.categories)) if word]
    table.words[name] = kept = kept if name in table.ordered else in_order(kept)
    return recode(codes, words, {word: code for code, word in enumerate(kept)})


def recode(codes: Array, words: list[str], new_codes: Mapping[str, float]) -> Array:
    """Codes of `words`, with -1 or NaN for a blank, as `new_codes` has them."""
    lookup = np.array([*(new_codes.get(word, np.nan) for word in words), np.nan])
    return lookup[np.nan_to_num(codes, nan=-1).astype(np.intp)]


def _check_domain(table: Table, name: str, domain: Domain, use: str, role: Role) -> None:
    values, trials = table.columns[name], role.trials
    if name in table.words or not len(values):
        return
    low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))

    def refuse(wrong: Array, need: str) -> None:
        if role.forgiving:
            table.columns[name] = np.where(wrong, np.nan, table.columns[name])
        elif wrong.any():
            row = int(wrong.argmax())
            raise InputError(
                f"{name} is {_shown(float(values[row]))} in row {table.positions[row] + 1}, "
                f"but {use} must be {need}."
            )

    whole = domain in ("count", "successes", "trials")
    largest = _LARGEST_COUNT if whole else _LARGEST
    if max(-low, high) > largest:
        refuse(np.abs(values.astype(float)) > largest, f"finite, and no larger than {largest:g}")
    if domain == "real":
        return
    wrong = values <= 0 if domain in ("positive", "unit", "trials") else values < 0
    if whole and values.dtype.kind == "f":
        wrong |= np.floor(values) < values
    if domain in ("unit", "entry"):
        wrong |= values >= 1 if domain == "unit" else values > 0
    if role.masses:
        wrong &= ~np.isin(values, role.masses)
    for limit, beyond in zip(role.limits, (np.less_equal, np.greater_equal), strict=True):
        if limit is not None and not whole:
            wrong &= ~beyond(values, table.columns[limit] if isinstance(limit, str) else limit)
    if role.floor is not None:
        refuse(values <= role.floor, f"above {role.floor} under --truncate {role.floor}")
    need = {"positive": "above 0", "share": "0 or more", "trials": "a whole number above 0"}
    need |= {"unit": "between 0 and 1, and neither", "entry": "0: delayed entry is not offered"}
    if domain in ("positive", "unit") and use.endswith(" response") and low == 0:
        need[domain] += ". If zeros are true values, add --hurdle"
    if domain != "successes":
        refuse(wrong, need.get(domain, "a whole number of 0 or more"))
    else:
        wrong |= values > (table.columns[trials] if isinstance(trials, str) else np.int64(trials))
        refuse(wrong, "0 or 1" if trials == 1 else f"a whole number from 0 to {trials}")


def _shown(value: float) -> str:
    """Short, unless that would make a fraction look whole."""
    text = number_text(value) if np.isfinite(value) else str(value)
    return repr(value) if value % 1 > 0 and float(text) % 1 == 0 else text
