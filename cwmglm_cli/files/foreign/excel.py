"""Excel workbooks, through openpyxl."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import date
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cwmglm_cli.core.errors import InputError
from cwmglm_cli.files import cells, headers
from cwmglm_cli.files.foreign.storage import is_mixed, storable
from cwmglm_cli.files.tables import Column, import_extra, library_errors, make_frame

MOST_ROWS, MOST_COLUMNS, LONGEST_CELL = 1_048_575, 16_384, 32_767


class ExcelTable:
    """The sheet that holds the most of the variables asked for; or the first with a table."""

    def __init__(self, path: Path, *, header: bool, hints: Sequence[str]) -> None:
        self._path = path
        with self._workbook() as book:
            heads = {sheet.title: _head(sheet) for sheet in book.worksheets}
        samples = {title: [[*map(_text, row)] for row in head] for title, head in heads.items()}
        if not any(samples.values()):
            raise InputError(f"{path} is empty.")

        def rank(title: str) -> tuple[bool, int, bool]:
            rows = samples[title]
            held = max((headers.hints_held(row, hints) for row in rows[:20]), default=0)
            return bool(rows), held, len(rows) > 5

        self._sheet = max(samples, key=rank)
        self._mark = _decimal_mark(cell for row in heads[self._sheet] for cell in row)
        rows = samples[self._sheet]
        self._margin = min(next(i for i, cell in enumerate(row) if cell) for row in rows)
        width = max(map(len, rows)) - self._margin
        rows = [[*row[self._margin :], *[""] * width][:width] for row in rows]
        if header:
            index = headers.header_row(rows, hints, str(path))
            self._header = headers.name_columns(rows[index], index + 1, rows[index + 1 :])
        else:
            self._header = headers.without_header(rows)
        self.columns = self._header.names
        self.is_whole_file = len(samples) == 1 and self._header.first_data_row == header
        self._body = rows[self._header.first_data_row :]

    def read(self, names: Sequence[str]) -> pd.DataFrame:
        stored, numbers, last = self._cells(self._header.positions(names, str(self._path)))
        columns = {
            name: _model_column(values, self._mark, partial(self._place, numbers, name))
            for name, values in zip(names, stored, strict=True)
        }
        frame = make_frame(columns, len(numbers))
        if headers.is_totals_row(last, self._body[:-1], frame):
            raise headers.totals_error(f"Row {numbers[-1]} of {self._path}")
        return frame

    def copy(self) -> pd.DataFrame:
        stored, numbers, _ = self._cells(range(len(self.columns)))
        columns = [pd.Series(values, dtype=object).infer_objects() for values in stored]
        return make_frame(dict(zip(self.columns, columns, strict=True)), len(numbers))

    def _place(self, numbers: list[int], name: str, row: int) -> str:
        return f"Row {numbers[row]} of {self._path}, column {name}"

    def _cells(self, positions: Sequence[int]) -> tuple[list[list[Any]], list[int], list[str]]:
        """The cells of these columns, the sheet's number for each row, and the last row."""
        stored: list[list[Any]] = [[] for _ in positions]
        numbers: list[int] = []
        row: Sequence[Any] = ()
        with self._workbook() as book:
            for number, full in islice(_rows(book[self._sheet]), self._header.first_data_row, None):
                numbers.append(number)
                row = full[self._margin :]
                for values, position in zip(stored, positions, strict=True):
                    values.append(row[position] if position < len(row) else None)
        return stored, numbers, [*map(_text, row)]

    @contextmanager
    def _workbook(self) -> Iterator[Any]:
        openpyxl = import_extra("openpyxl", "excel")
        with (
            library_errors(f"Cannot read {self._path}"),
            warnings.catch_warnings(action="ignore"),  # They are about styles, which we ignore.
            closing(openpyxl.load_workbook(self._path, read_only=True, data_only=True)) as book,
        ):
            yield book


def _rows(sheet: Any) -> Iterator[tuple[int, Sequence[Any]]]:
    sheet.reset_dimensions()  # Some programs record a wrong size, which would cut the data short.
    for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
        if any(map(_text, row)):
            yield number, row


def _decimal_mark(values: Iterable[object]) -> str | None:
    """The convention of the numbers that were typed as text."""
    return cells.decimal_mark(_text(value) for value in values if isinstance(value, str))


def _head(sheet: Any) -> list[Sequence[Any]]:
    return [row for _, row in islice(_rows(sheet), headers.SAMPLE_ROWS)]


def _text(cell: object) -> str:
    return "" if cell is None else cells.clean(str(cell))


def _model_column(values: list[Any], sheet_mark: str | None, where: Callable[[int], str]) -> Column:
    if all(value is None or isinstance(value, int | float) for value in values):
        return np.array(values, np.float64)
    mark = _decimal_mark(values) or sheet_mark
    texts = [
        str(value).replace(".", mark or ".") if isinstance(value, float) else _text(value)
        for value in values
    ]
    codes, levels = pd.factorize(np.array(texts, dtype=object))
    return cells.interpret(levels.tolist(), codes, mark, where)


def check_size(rows: int, columns: int) -> None:
    if rows > MOST_ROWS or columns > MOST_COLUMNS:
        raise InputError(
            f"An Excel sheet holds {MOST_ROWS:,} rows and {MOST_COLUMNS:,} columns, and this "
            f"table has {rows:,} and {columns:,}. Use .csv, .dta or .parquet."
        )


def write_xlsx(frame: pd.DataFrame, path: Path) -> None:
    check_size(*frame.shape)
    book = import_extra("openpyxl", "excel").Workbook(write_only=True)
    sheet = book.create_sheet("data")
    bare = pd.DataFrame(frame, copy=False)
    columns = [bare.iloc[:, position] for position in range(bare.shape[1])]
    values = [column if is_mixed(column) else storable(column) for column in columns]
    try:
        sheet.append([_cell(sheet, str(name)) for name in frame.columns])
        for row in zip(*values, strict=True):
            sheet.append([_cell(sheet, value) for value in row])
    finally:
        sheet.close()
    book.save(path)


def _cell(sheet: Any, value: Any) -> Any:
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    value = value.item() if isinstance(value, np.number | np.bool_) else value
    if pd.isna(value) is True:
        return None
    if isinstance(value, date) and value.year >= 1900:  # Excel has no earlier dates.
        return value
    if isinstance(value, bool) or (hasattr(value, "hour") and not isinstance(value, date)):
        return value
    text = ILLEGAL_CHARACTERS_RE.sub(lambda found: f"_x{ord(found[0]):04X}_", str(value))
    if len(text) > LONGEST_CELL:
        raise InputError(f"An Excel cell holds {LONGEST_CELL:,} characters. Use another format.")
    # Left alone, openpyxl takes =1+1 for a formula and rounds numbers to 16 digits.
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "n" if isinstance(value, int | float) and np.isfinite(value) else "s"
    return cell
