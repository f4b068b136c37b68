"""A table of cells as people lay it out, in a text file or a sheet."""

import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence, Set
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.data.types import LARGEST_EXACT_INTEGER
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.files import totals
from cwmglm_cli.files.cells import (
    FORMULA_GUARD,
    LIST_OF_CHOICES,
    Cells,
    decimal_mark,
    matches,
    text_cells,
)
from cwmglm_cli.files.headers import Header, TextRows, further_header_rows
from cwmglm_cli.files.tables import Reading, Table, make_frame

_LABEL_COLUMNS = 2
_SAMPLE_CELLS = 5000
_YEAR_LAST = r"^\s*(\d\d?\D|\pL{3})"


class Grid(Table):
    """`body` is a sample of the rows below the header."""

    origin = ""
    """Which sheet or encoding was read, if there was a choice."""
    notes: tuple[str, ...] = ()
    is_text = False
    """Whether its cells can go to another text file as they are, with no guard against formulas."""

    def __init__(
        self, name: str, reading: Reading, header: Header, body: TextRows, mark: str
    ) -> None:
        self.name, self.reading, self.header, self.columns = name, reading, header, header.names
        self.is_whole_file = header.first_data_row == (not reading.no_header)
        self.skipped = 0 if reading.no_header else further_header_rows(body)
        """Rows of units or questions, between the names and the data."""
        lists = {i for row in body for i, cell in enumerate(row) if re.match(LIST_OF_CHOICES, cell)}
        cells = [c for row in body for i, c in enumerate(row) if i not in lists][:_SAMPLE_CELLS]
        self.mark = reading.decimal or decimal_mark(text_cells(cells)) or mark
        self.mark_of_new_cells = self.mark if reading.decimal or "," in "".join(cells) else "."

    @abstractmethod
    def cells(self, positions: Sequence[int], as_text: Set[int]) -> Iterator[Array | pa.Array]:
        """Each column's doubles if they are plainly numbers, and else its text."""

    @abstractmethod
    def place(self, row: int) -> str:
        """Where a row of the data is in the file, for a message."""

    def read(self, names: Sequence[str], *, for_copy: bool = False) -> pd.DataFrame:
        wanted = dict(zip(self.header.positions(names, self.name), names, strict=True))
        positions = list(dict.fromkeys([*wanted, *range(min(_LABEL_COLUMNS, len(self.columns)))]))
        reader, notes = Cells(self.reading, self.mark, for_copy, self.place), list(self.notes)
        columns, year_last, plain, labels = dict[str, Any](), [], set(names), dict[int, str]()
        as_text = {p for p, name in wanted.items() if name in self.reading.as_text}
        for position, cells in zip(positions, self.cells(positions, as_text), strict=True):
            name, rows = wanted.get(position), len(cells)
            if isinstance(cells, np.ndarray):
                columns |= {name: cells} if name else {}
                continue
            if not for_copy and position < _LABEL_COLUMNS:
                found = np.flatnonzero(matches(cells, totals.LABEL))
                labels |= zip(found.tolist(), cells.take(found).to_pylist(), strict=True)
            if name:
                columns[name] = reader.column(name, cells, position in as_text)
                if columns[name].dtype.kind == "M" and matches(cells, _YEAR_LAST).any():
                    year_last.append(name)
                plain -= {name} if for_copy and matches(cells, FORMULA_GUARD).any() else set()
        columns = {name: _as_stored(values) for name, values in columns.items()}
        if self.skipped:
            notes.append(f"{self.name} has {self.skipped} more header row(s), which are not data.")
        if not for_copy:
            notes += self._check_totals(columns, labels, rows)
        frame = make_frame(columns, rows)
        frame.attrs["date_orders"] = dict.fromkeys(year_last, self.reading.date_order or "")
        frame.attrs |= {"origin": self.origin, "warnings": notes}
        frame.attrs["from_text"] = sorted(plain) if for_copy and self.is_text else []
        return frame

    def _check_totals(
        self, columns: dict[str, Any], labels: dict[int, str], rows: int
    ) -> list[str]:
        numbers = [np.asarray(v, float) for v in columns.values() if v.dtype.kind in "if"]
        ends = [row for row in labels if not 0 < row < rows - 3]
        lone = [row for row in ends if [*labels.values()].count(labels[row]) == 1]
        with np.errstate(all="ignore"):
            found = totals.total_rows(numbers, sorted(labels), lone)
        if len(found):
            others = f", and the {len(found) - 1:,} more like it" * (len(found) > 1)
            raise InputError(
                f"{self.place(found[0])} is a row of totals, not an observation. Delete it{others}."
            )
        return [f"{self.place(row)} is named like a total, but is read as data." for row in lone]


def _as_stored(values: Any) -> Any:
    """Whole numbers are integers, which other formats tell from doubles."""
    if values.dtype.kind != "f":
        return values
    values = np.asarray(values)
    whole = (values == np.rint(values)).all() and (np.abs(values) < LARGEST_EXACT_INTEGER).all()
    return values.astype(np.int64) if whole else values
