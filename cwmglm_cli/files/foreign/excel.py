"""Workbooks: read through calamine, and written through openpyxl."""

import posixpath
import re
from collections.abc import Iterator, Sequence, Set
from contextlib import suppress
from datetime import time, timedelta
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import XML
from zipfile import BadZipFile, ZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
lazy from openpyxl.cell import WriteOnlyCell
lazy from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.data.types import are_days, as_text, cell_text, type_of, typed
from cwmglm_cli.core.errors import InputError, choose
from cwmglm_cli.files import headers
from cwmglm_cli.files.cells import MISSING_TEXT, clean, decimal_mark, text_cells
from cwmglm_cli.files.grid import Grid
from cwmglm_cli.files.tables import Reading, import_extra, library_errors

_AUTHOR = "cwmglm"
_RELATIONS = "xl/_rels/workbook.xml.rels"
_FORMULA = rb'<c r="([A-Z]+)(\d+)"(?![^>]*"str")[^>]*><f[^>]*>(?:[^<]*</f>)?'
_WITHOUT_A_RESULT = _FORMULA + rb"(?:<v ?/>|<v></v>)?</c>"


class ExcelTable(Grid):
    """Of the visible sheets that hold the most of the variables asked for, the active one."""

    def __init__(self, path: Path, reading: Reading) -> None:
        self._path, calamine = path, import_extra("python_calamine", "excel")
        with library_errors(f"Cannot read {path}"), calamine.load_workbook(path) as book:
            titles, visible = book.sheet_names, calamine.SheetVisibleEnum.Visible
            shown = [one.name for one in book.sheets_metadata if one.visible == visible]
            if wanted := reading.sheet:
                known = {str(n): title for n, title in enumerate(titles, 1)} | {
                    t: t for t in titles
                }
                shown = [known.get(wanted) or choose("sheet", wanted, titles)]
            sheets = {title: rows for title in shown if (rows := _rows(book, title))}
            tab = re.search(rb'activeTab="(\d+)"', self._part("xl/workbook.xml"))
        if not sheets:
            raise InputError(f"{path} is empty.")
        scores = {title: _hint_score(rows, reading.hints) for title, rows in sheets.items()}
        candidates = [title for title in sheets if scores[title] == max(scores.values())]
        self._sheet = max(
            candidates, key=lambda one: titles.index(one) == int(tab[1] if tab else 0)
        )
        head = [[*map(_text, row)] for _, row in sheets[self._sheet][: headers.SAMPLE_ROWS]]
        self._margin = min(next(i for i, cell in enumerate(row) if cell) for row in head)
        head = [row[self._margin :] for row in head]
        header = headers.find_header(head, reading, str(path))
        body = sheets[self._sheet][header.first_data_row :]
        typed_in = [cell for _, row in body[: len(head)] for cell in row if isinstance(cell, str)]
        super().__init__(str(path), reading, header, head[header.first_data_row :], ".")
        self.mark = reading.decimal or decimal_mark(text_cells(typed_in)) or "."
        self._body, self.origin = body[self.skipped :], f"sheet {self._sheet}"
        self._above = max(dict(sheets[self._sheet][: header.first_data_row]), default=0)
        self.is_whole_file &= len(titles) == 1
        if len(candidates) > 1:
            self.notes = (
                f"Sheet {self._sheet} was read, of {', '.join(candidates)}. See --sheet.",
            )

    def cells(self, positions: Sequence[int], as_text: Set[int]) -> Iterator[Array | pa.Array]:
        # In our own workbooks NA is text, as it is in quotes in a text file.
        is_ours = f">{_AUTHOR}<".encode() in self._part("docProps/core.xml")
        missing = ("",) if is_ours or self.reading.na_values is not None else MISSING_TEXT
        for position in positions:
            values = self._values(position)
            if all(value == "" or type(value) in (int, float) for value in values):
                yield np.array([np.nan if value == "" else value for value in values], float)
                continue
            mark = decimal_mark(text_cells([v for v in values if isinstance(v, str)])) or self.mark
            texts = (_text(v).replace(".", mark) if type(v) is float else _text(v) for v in values)
            yield text_cells([None if text in missing else text for text in texts])

    def read(self, names: Sequence[str], *, for_copy: bool = False) -> pd.DataFrame:
        frame = super().read(names, for_copy=for_copy)
        places = {self.columns.index(name): name for name in names}
        self._check_formulas(places)
        for position, name in places.items() if for_copy else ():
            values = self._values(position)
            if type_of(frame[name]) == "text" and not all(isinstance(v, str) for v in values):
                frame[name] = pd.Series(values, dtype=object).where(frame[name].notna(), None)
        return frame

    def place(self, row: int) -> str:
        return f"Row {self._body[row][0]} of {self._path}"

    def _values(self, position: int) -> list[Any]:
        return [row[position + self._margin] for _, row in self._body]

    def _part(self, name: str) -> bytes:
        """Of an .xlsx file, for what calamine does not tell."""
        with suppress(BadZipFile, KeyError), ZipFile(self._path) as parts:
            return parts.read(name)
        return b""

    def _check_formulas(self, places: dict[int, str]) -> None:
        """A program other than a spreadsheet saves formulas without their results."""
        if not (workbook := self._part("xl/workbook.xml")):
            return
        [sheet] = (e for e in XML(workbook).iterfind(".//{*}sheet") if e.get("name") == self._sheet)
        targets = {e.get("Id"): e.get("Target", "") for e in XML(self._part(_RELATIONS))}
        target = next(targets[value] for key, value in sheet.items() if key.endswith("}id"))
        content = self._part(posixpath.join("/xl", target)[1:])
        for letters, row in re.findall(_WITHOUT_A_RESULT, content):
            column = sum((letter - 64) * 26**i for i, letter in enumerate(letters[::-1])) - 1
            if int(row) > self._above and (name := places.get(column - self._margin)):
                raise InputError(
                    f"Cell {(letters + row).decode()} of {self._path}, in {name}, has a formula "
                    "that was never calculated. Open the workbook in Excel, and save it."
                )


def _hint_score(rows: Sequence[tuple[int, list[Any]]], hints: Sequence[str]) -> tuple[int, bool]:
    return max(headers.hints_held([*map(_text, r)], hints) for _, r in rows[:20]), len(rows) > 5


def _rows(book: Any, title: str) -> list[tuple[int, list[Any]]]:
    """Those with content, by number. A merged cell fills its rows, and a number its columns too."""
    sheet = book.get_sheet_by_name(title, load_merged_cells=not book.path.lower().endswith(".ods"))
    rows = sheet.to_python(skip_empty_area=False)
    numbered = [(n, row) for n, row in enumerate(rows, 1) if any(map(_text, row))]
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        for value in (value for row in rows[top : top + 1] for value in row[left : left + 1]):
            for row in rows[top : bottom + 1]:
                end = left + 1 if isinstance(value, str) else min(right + 1, len(row))
                row[left:end] = [value] * (end - left)
    return numbered


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return clean(cell_text(pd.Timedelta(cell) if isinstance(cell, timedelta) else cell))


def write_xlsx(frame: pd.DataFrame, path: Path) -> None:
    book = import_extra("openpyxl", "excel").Workbook(write_only=True)
    book.properties.creator = _AUTHOR
    sheet = book.create_sheet("data")
    columns = [_column(series) for _, series in pd.DataFrame(frame, copy=False).items()]
    try:
        sheet.append([_cell(sheet, str(name)) for name in frame.columns])
        for row in zip(*columns, strict=True):
            sheet.append([_cell(sheet, value) for value in row])
    finally:
        sheet.close()
    book.save(path)


def _column(series: pd.Series[Any]) -> pd.Series[Any]:
    if pd.api.types.infer_dtype(series).startswith("mixed"):  # A sheet's own cells.
        return series
    kind = type_of(series := typed(series))
    if kind == "date" and are_days(series.to_numpy()):
        return pd.Series(series.dt.date)
    return as_text(series) if kind == "identifier" else series


def _cell(sheet: Any, value: Any) -> Any:
    value = value.item() if isinstance(value, np.number | np.bool_) else value
    if pd.isna(value) is True:
        return None
    # Excel has no earlier dates.
    if isinstance(value, bool | time | timedelta) or getattr(value, "year", 0) > 1900:
        return value
    text = ILLEGAL_CHARACTERS_RE.sub(lambda found: f"_x{ord(found[0]):04X}_", cell_text(value))
    # Left alone, openpyxl takes =1+1 for a formula and rounds numbers to 16 digits.
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "n" if isinstance(value, int | float) and np.isfinite(value) else "s"
    return cell
