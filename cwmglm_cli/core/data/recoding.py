"""Match a column to a fitted model's variable by what its values mean, not by how they are stored.

Another file may have other codes for the same labels, the labels as text, or another order.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.codebook import Variable, number_text
from cwmglm_cli.core.data.dates import read_dates, readings
from cwmglm_cli.core.data.roles import Role
from cwmglm_cli.core.data.table import Table, check_domains, recode
from cwmglm_cli.core.data.types import UNITS, as_number, as_numbers, stata_unit
from cwmglm_cli.core.errors import InputError


def roles_to_match(roles: Mapping[str, Role], variables: Mapping[str, Variable]) -> dict[str, Role]:
    """A variable with levels or labels may arrive in any type, and is checked once `matched`."""
    loose = {name for name, variable in variables.items() if variable.named_values}
    return {name: Role() if name in loose else role for name, role in roles.items()}


def matched(
    table: Table,
    roles: Mapping[str, Role],
    variables: Mapping[str, Variable],
    attrs: Mapping[Any, Any],
) -> Table:
    """The table with each of `variables` in the model's own numbers."""
    columns = dict(table.columns)
    for name, variable in variables.items():
        labels = attrs.get("value_labels", {}).get(name, {})
        # Stata's daily dates are the model's own unit, whether or not they were formatted as such.
        daily = stata_unit(attrs.get("stata_formats", {}).get(name)) == "d"
        if name not in table.words and not (daily and not variable.temporal):
            variable = _in_the_same_unit(table, variable)
        if variable.named_values:
            columns[name] = _model_codes(table, variable, labels, roles[name].forgiving)
    words = {name: own for name, own in table.words.items() if name not in variables}
    table = replace(table, columns=columns, words=words, ordered=table.ordered & {*words})
    check_domains(table, {name: roles[name] for name, v in variables.items() if v.named_values})
    return table


def _in_the_same_unit(table: Table, variable: Variable) -> Variable:
    """Levels that were dates in a text file are the same levels when they arrive as dates."""
    name, temporal = variable.name, table.temporal.get(variable.name)
    if temporal == variable.temporal or table.blanks(name).all():
        return variable
    words = [level.name for level in variable.levels]
    if variable.text and temporal == "date" and len(found := readings(words, None)) == 1:
        days = as_numbers(pd.Series(found[0])).tolist()
        levels = (
            replace(one, name=repr(day)) for one, day in zip(variable.levels, days, strict=True)
        )
        return replace(variable, levels=tuple(levels))
    fitted, given = (
        f"{kind}s, in {UNITS[kind]}" if kind else "plain numbers"
        for kind in (variable.temporal, temporal)
    )
    raise InputError(
        f"The model took {name} as {fitted}, but these data have {given}. Give it the same type "
        "in both, or fit the model again on these data."
    )


def _model_codes(
    table: Table, variable: Variable, labels: Mapping[Any, str], forgiving: bool
) -> Array:
    values, words = table.columns[variable.name], table.words.get(variable.name)
    if words is None and not (labels or variable.levels):
        return values
    which, distinct = pd.factorize(values)
    cells: list[Any] = distinct.tolist() if words is None else [words[int(v)] for v in distinct]
    if words and variable.temporal == "date":
        cells = as_numbers(pd.Series(read_dates(variable.name, cells))).tolist()
    meanings = Meanings(variable, labels)
    codes = {str(cell): meanings.code(cell) for cell in cells}
    for cell in () if forgiving else cells:
        if np.isnan(codes[str(cell)]):
            shown = cell if isinstance(cell, str) else number_text(cell)
            raise variable.unseen_level(labels.get(cell, shown))
    return recode(which, [*map(str, cells)], codes)


class Meanings:
    """The model's number for each cell of a column that has these value labels."""

    def __init__(self, variable: Variable, labels: Mapping[Any, str]) -> None:
        self._variable, self._labels, levels = variable, labels, variable.named_values
        self._label_of = {level.value: level.label for level in levels}
        self._by_name = {level.name: level.value for level in levels}
        self._by_label: dict[str, list[float]] = {}
        for level in (level for level in levels if level.label):
            self._by_label.setdefault(level.label, []).append(level.value)
        self._in_use = {label.strip() for label in labels.values()}
        self._numbers = np.array([as_number(v.name) if variable.text else v.value for v in levels])

    def code(self, cell: float | str) -> float:
        """NaN if the model has no such level."""
        stored, label = self._as_stored(cell), self._labels.get(cell, "").strip()
        own = self._label_of.get(stored, "")
        if (label and label == own) or (isinstance(cell, str) and not label):
            return stored
        if not np.isnan(meant := self._named(label, self._variable.text)):
            return meant
        # The same code under another label is another level, as is one whose label has moved.
        differs = own and (label or own in self._in_use)
        return np.nan if differs and self._variable.levels else stored

    def _named(self, word: str, or_by_name: bool) -> float:
        if or_by_name and word in self._by_name:
            return self._by_name[word]
        found = self._by_label.get(word, ())
        return found[0] if len(found) == 1 else np.nan

    def _as_stored(self, cell: float | str) -> float:
        """A number may be a level that was text, such as 01, or had another precision."""
        variable = self._variable
        if isinstance(cell, str) and not np.isnan(named := self._named(cell, True)):
            return named
        number = as_number(cell) if isinstance(cell, str) else cell
        if not variable.levels:
            return number
        # A spreadsheet drops the zeros of 007, but adds none; and 250.10 is not the code 250.1.
        if isinstance(cell, str) and variable.text and not re.fullmatch(r"[1-9]\d{0,14}", cell):
            return np.nan
        matches = np.flatnonzero(self._numbers == number)
        if len(matches) > 1 and not number % 1:
            return self._by_name.get(number_text(number), np.nan)
        if not len(matches) and number % 1:
            matches = np.flatnonzero(self._numbers.astype(np.float32) == np.float32(number))
        return variable.levels[matches[0]].value if len(matches) == 1 else np.nan
