"""Columns of results, lined up with the rows of the user's data."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.codebook import Variable
from cwmglm_cli.core.data.roles import Role
from cwmglm_cli.core.data.table import OCCASION, Source, read_table
from cwmglm_cli.core.data.types import as_temporal
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.rows import Rows
from cwmglm_cli.core.specification import Specification

Column = tuple[str, str, Any]
"""A name, a label, and a value for each row that was used."""


def wanted_names(
    posterior: str | None = None, map: str | None = None, yhat: str | None = None
) -> dict[str, str]:
    """The kinds of column that were given a name."""
    given = {"posterior": posterior, "map": map, "yhat": yhat}
    return {kind: name for kind, name in given.items() if name}


def as_values(variable: Variable, codes: Array) -> Array:
    """A variable's values as the user has them: words for text, integers where all are whole."""
    if variable.text:
        names = np.array([level.name for level in variable.levels], object)
        return np.asarray(names[codes.astype(np.intp)])
    if variable.temporal:
        return as_temporal(codes, variable.temporal)
    whole = (np.abs(codes) < 2**53).all() and (codes % 1 == 0).all()
    return codes.astype(np.int64) if whole else codes


class Layout:
    """Where the results for some rows, and for their subjects, belong in the user's data."""

    def __init__(self, source: Source, s: Specification, rows: Rows) -> None:
        self._rows, self._occasions, self._index = rows, s.occasions, source.frame.index
        self.positions, self.owners = rows.positions, np.arange(len(rows))
        """The data's rows that belong to one of `rows`, and which that is."""
        if s.id:  # A subject's rows that were dropped for a blank are still its own.
            table = read_table(source, {s.id: Role()})
            keys = pd.Index(table.columns[s.id])
            owners = pd.Index(keys[table.positions.searchsorted(rows.positions)]).get_indexer(keys)
            self.positions, self.owners = table.positions[owners >= 0], owners[owners >= 0]

    def of_subject(self, name: str, label: str, values: Any) -> Column:
        """A column that has one value in all the rows of a subject."""
        return name, label, values[self.owners] if self._rows.visits else values

    def of_row(self, name: str, label: str, values: Array) -> Iterator[Column]:
        """One column, or in wide data one for each occasion."""
        each = self._rows.each
        if self._occasions == 1:
            yield name, label, pd.Series(values, each.positions) if self._rows.visits else values
            return
        for t in range(self._occasions):
            own = each[OCCASION] == t
            column = pd.Series(values[own], each.positions[own])
            yield f"{name}_{t + 1}", f"{label}, occasion {t + 1}", column

    def frame(self, columns: Iterable[Column]) -> pd.DataFrame:
        return as_frame(columns, self.positions, self._index)


def as_frame(columns: Iterable[Column], positions: Array, index: pd.Index[Any]) -> pd.DataFrame:
    """Rows that are not at `positions` keep their place, with blanks."""
    values, labels = {}, {}
    for name, label, column in columns:
        if name in values:
            raise InputError(f"Two new columns are both named {name}. Rename one.")
        values[name], labels[name] = column, label
    frame = pd.DataFrame(values, index=positions, copy=False)
    frame = frame if len(positions) == len(index) else frame.reindex(range(len(index)))
    frame.index = index
    frame.attrs["variable_labels"] = labels
    return frame
