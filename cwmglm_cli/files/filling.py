"""Write a copy of a data file with some blank cells filled, and with the columns that flag them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cwmglm_cli.files.dta.layout import STRL, field_text
from cwmglm_cli.files.dta.missing import nan_tags
from cwmglm_cli.files.dta.reader import StataTable
from cwmglm_cli.files.reading import DataFile
from cwmglm_cli.files.tables import Table
from cwmglm_cli.files.text.reader import TextTable
from cwmglm_cli.files.text.records import Records
from cwmglm_cli.files.text.writer import Style
from cwmglm_cli.files.writing import ColumnWriter, write_frame


def write_filled(
    source: DataFile, completed: pd.DataFrame, flags: Mapping[str, str], out: str | Path
) -> None:
    """`completed` has every column, and `flags` names the flag of each one that was filled.

    In the source's own format the other bytes are kept, as they are when columns are added.
    """
    _Filler(source, Path(out).expanduser(), False, True, completed, flags).fill()


@dataclass(frozen=True)
class _Filler(ColumnWriter):
    completed: pd.DataFrame
    flags: Mapping[str, str]

    def fill(self) -> None:
        with self.source.table() as table:
            columns = self._changed_columns(table) if self._appends_bytes(table) else None
        if columns is None:
            write_frame(self.completed, self.target)
        else:
            self.write(columns)

    def _changed_columns(self, table: Table) -> pd.DataFrame | None:
        """None if replacing a Stata variable would lose more than writing a new file does."""
        bare, flags = pd.DataFrame(self.completed, copy=False), list(self.flags.values())
        columns, labelled = bare[flags].copy(), flags
        for name in self.flags if isinstance(table, StataTable) else ():
            assert isinstance(table, StataTable)
            column, kind = bare[name], table.kind(name)
            if kind == STRL or (column.dtype == float and nan_tags(column.to_numpy()).any()):
                return None
            if kind.startswith("S"):
                column = _as_stored(table, name, column, bare[self.flags[name]] == 1)
            whole = kind.startswith("i") and (column % 1 == 0).all()
            columns[name] = column.astype(np.int64) if whole else column
            labelled = labelled if column.dtype.kind in "iuf" else [*labelled, name]
        labels = self.completed.attrs["variable_labels"]
        columns.attrs["variable_labels"] = {name: labels.get(name, "") for name in labelled}
        return columns

    def _appended(self, table: Table, columns: pd.DataFrame) -> Iterator[bytes]:
        if isinstance(table, TextTable) and self.flags:
            table = _FilledText(table, pd.DataFrame(self.completed, copy=False), self.flags)
        return super()._appended(table, columns)


def _as_stored(
    table: StataTable, name: str, column: "pd.Series[Any]", filled: "pd.Series[bool]"
) -> "pd.Series[Any]":
    """Observed cells keep their bytes, whatever their encoding, and a fill copies its level's."""
    cells = table.text_bytes(name)
    spelt = {field_text(cell): cell for cell in set(cells)}
    cells[filled] = [spelt.get(text, text) for text in column[filled]]
    return pd.Series(cells, column.index, object, name)


class _FilledText(TextTable):
    """A text file as it reads once the flagged cells, and no others, are rewritten."""

    def __init__(self, table: TextTable, completed: pd.DataFrame, flags: Mapping[str, str]) -> None:
        vars(self).update(vars(table))
        self._completed, self._flags = completed, flags

    def blocks(self, size: int | None = None) -> Iterator[Records]:
        style, seen = Style(self.delimiter, self.decimal_mark or ".", self.stream.encode), 0
        for records in super().blocks(size):
            block = self._completed.iloc[seen : seen + len(records)]
            edits: list[tuple[int, int, bytes]] = []
            for name, flag in self._flags.items():
                rows, place = np.flatnonzero(block[flag]), self.columns.index(name)
                spans = records.field_starts(place)[rows], records.field_ends(place)[rows]
                cells = style.cells(block[name].iloc[rows], guard=False)
                edits += zip(spans[0].tolist(), spans[1].tolist(), cells, strict=True)
            pieces: list[bytes] = []
            copied = 0
            for start, end, cell in sorted(edits):
                pieces += records.data[copied:start], cell
                copied = end
            pieces.append(records.data[copied : records.size])
            yield Records(b"".join(pieces), self.delimiter, records.offset, len(self.columns))
            seen += len(records)
