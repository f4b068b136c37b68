"""A DataFrame's columns as checked arrays. Every refusal names the variable, row and value."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.codebook import number_text
from cwmglm_cli.core.data.roles import Domain, Role
from cwmglm_cli.core.errors import InputError, did_you_mean

_LARGEST = 1e100
_LARGEST_COUNT = 1e12


class Source(NamedTuple):
    """One shard of the user's data."""

    frame: pd.DataFrame
    selected: Array | None = None
    """Which rows `if` and `in` leave; None is all."""
    first_row: int = 0


@dataclass(frozen=True)
class Table:
    """The selected rows of one shard. Text is coded by this shard's own `words`."""

    columns: dict[str, Array]
    positions: Array
    words: dict[str, list[str]]

    def where(self, kept: Array) -> "Table":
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
    frame, selected, first_row = source
    selected = None if selected is None or selected.all() else selected
    kind = np.int32 if first_row + len(frame) < 2**31 else np.int64
    positions = np.arange(first_row, first_row + len(frame), dtype=kind)
    table = Table({}, positions if selected is None else positions[selected], {})
    for name, role in roles.items():
        series = _column(frame, name)
        series = series if selected is None else series.iloc[selected]
        table.columns[name], words = _values(name, series, role, table.positions)
        if words is not None:
            table.words[name] = words
    for name, role in roles.items():
        for domain, use in role.domains:
            _check_domain(table, name, domain, use, role)
    return table


def _column(frame: pd.DataFrame, name: str) -> "pd.Series[Any]":
    names = [str(column) for column in frame.columns]
    if name not in names:
        raise InputError(f"The data have no variable {name}.{did_you_mean(name, names)}")
    if names.count(name) > 1:
        raise InputError(f"The data have {names.count(name)} columns named {name}.")
    return frame.iloc[:, names.index(name)]


def _values(
    name: str, series: "pd.Series[Any]", role: Role, positions: Array
) -> tuple[Array, list[str] | None]:
    """Numbers, or codes with the words that they stand for."""
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "iufb":
        values = series.to_numpy()
        return values.view(np.int8) if values.dtype.kind == "b" else values, None
    if series.dtype.kind in "iufb":
        return series.to_numpy(float, na_value=np.nan), None
    if series.dtype.kind in "mM" and role.numeric:
        raise InputError(f"{name} holds dates or times. Turn it into a number, such as days.")
    ordered = isinstance(series.dtype, pd.CategoricalDtype)
    codes, distinct = pd.factorize(series, sort=ordered)
    items = [int(item) if isinstance(item, bool | np.bool_) else item for item in distinct]
    words = [str(item).strip() for item in items]
    numbers = np.array([as_number(word) for word in words])
    worded = np.isnan(numbers) & np.array([word != "" for word in words], bool)
    if not worded.any() and (role.numeric or not any(isinstance(item, str) for item in items)):
        return np.append(numbers, np.nan)[codes], None
    if role.numeric and not (role.binary and np.isnan(numbers).all()):
        row = int(np.append(worded, False)[codes].argmax())
        use = role.domains[0][1]
        advice = f" For categories, write i.{name}." if "regressor" in use else ""
        raise InputError(
            f"{name} has the text '{words[codes[row]]}' in row {positions[row] + 1}, but {use} "
            f"needs numbers.{advice if np.isnan(numbers).all() else ''}"
        )
    kept = [word for word in dict.fromkeys(words) if word]
    kept = kept if ordered else sorted(kept)
    return recode(codes, words, {word: code for code, word in enumerate(kept)}), kept


def recode(codes: Array, words: list[str], new_codes: Mapping[str, float]) -> Array:
    """Codes of `words`, with -1 or NaN for a blank, as `new_codes` has them."""
    lookup = np.array([*(new_codes.get(word, np.nan) for word in words), np.nan])
    return lookup[np.nan_to_num(codes, nan=-1).astype(np.intp)]


def as_number(word: str) -> float:
    """NaN for a word that is not a number."""
    try:
        return np.nan if "_" in word else float(word)
    except ValueError:
        return np.nan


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
    wrong = values <= 0 if domain in ("positive", "trials") else values < 0
    if whole and values.dtype.kind == "f":
        wrong |= np.floor(values) < values
    need = {"positive": "above 0", "share": "0 or more", "trials": "a whole number above 0"}
    if domain != "successes":
        refuse(wrong, need.get(domain, "a whole number of 0 or more"))
    else:
        wrong |= values > (table.columns[trials] if isinstance(trials, str) else np.int64(trials))
        refuse(wrong, "0 or 1" if trials == 1 else f"a whole number from 0 to {trials}")


def _shown(value: float) -> str:
    """Short, unless that would make a fraction look whole."""
    text = number_text(value) if np.isfinite(value) else str(value)
    return repr(value) if value % 1 > 0 and float(text) % 1 == 0 else text
