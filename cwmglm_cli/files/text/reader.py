"""Read chosen columns of delimited text, a block of records at a time."""

import io
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from cwmglm_cli.core.errors import InputError
from cwmglm_cli.files import cells, headers
from cwmglm_cli.files.tables import LARGEST_EXACT_INTEGER, Array, Column, Levels, decode, make_frame
from cwmglm_cli.files.text.records import Records
from cwmglm_cli.files.text.stream import HEAD_BYTES, TextStream

Block = dict[int, Array]

_SAMPLE_CELLS = 5000
# Before 3.1, pandas' default parser can be wrong in the last digit.
_OLD_PANDAS = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
_EXACT: dict[str, Any] = {"float_precision": "round_trip"} if _OLD_PANDAS else {}


class TextTable:
    def __init__(self, handle: BinaryIO, name: str, *, header: bool, hints: Sequence[str]) -> None:
        self.stream = TextStream(handle, name)
        self.delimiter = self.stream.find_delimiter(header=header)
        sample = self._sample()
        rows = [[*map(cells.clean, records.cells(row))] for records, row in sample]
        self.header_record: Records | None = None
        self.unnamed_first_column = False
        if header:
            index = headers.header_row(rows, hints, name)
            self.header_record = self._alone(*sample[index])
            self.unnamed_first_column = self._has_row_names(len(rows[index]), sample[index + 1 :])
            names = [""] * self.unnamed_first_column + rows[index]
            self._header = headers.name_columns(names, index + 1, rows[index + 1 :])
            self.data_start = self.header_record.offset + self.header_record.size
        else:
            self._header = headers.without_header(rows)
            self.data_start = self._alone(*sample[self._header.first_data_row]).offset
        self.columns = self._header.names
        self.is_whole_file = self._header.first_data_row == header
        self._body = rows[self._header.first_data_row :]
        self.decimal_mark = cells.decimal_mark(islice(chain(*self._body), _SAMPLE_CELLS))

    @property
    def is_plain_csv(self) -> bool:
        """Commas, UTF-8, decimal points and a full header on the first line."""
        header, stream = self.header_record, self.stream
        if not header or header.offset or self.unnamed_first_column or self.decimal_mark == ",":
            return False
        return self.delimiter == b"," and stream.encoding == "utf_8" and not stream.bom

    def read(self, names: Sequence[str]) -> pd.DataFrame:
        positions = self._header.positions(names, self.stream.name)
        found = self._collect(positions, for_copy=False)
        columns = {
            name: self._model_column(name, found.pop(position))
            for name, position in zip(names, positions, strict=True)
        }
        frame = make_frame(columns, found.rows)
        if last := found.last:
            row = last.filled - 1
            if headers.is_totals_row(last.cells(row), self._body[:-1], frame):
                raise headers.totals_error(self._place(last, row))
        return frame

    def copy(self) -> pd.DataFrame:
        found = self._collect(range(len(self.columns)), for_copy=True)
        columns = {name: self._copied(found.pop(i)) for i, name in enumerate(self.columns)}
        frame = make_frame(columns, found.rows)
        frame.attrs["from_text"] = list(self.columns)
        return frame

    def blocks(self, size: int | None = None) -> Iterator[Records]:
        """The records below the header, each checked to have a field for every column."""
        width = len(self.columns)
        for records in self.stream.scan(self.delimiter, self.data_start, size, width):
            if (row := records.first_ragged(width)) is not None:
                raise InputError(
                    f"{self._place(records, row)} has "
                    f"{records.counts[row]} field(s), but the table has {width} column(s). "
                    "Correct or delete that line; a cell that holds the separator needs quotes."
                )
            yield records

    def _model_column(self, name: str, stored: Array | Levels) -> Column:
        if not isinstance(stored, Levels):
            return stored
        where = partial(self._cell_place, name)
        return cells.interpret(stored.values, stored.codes, self.decimal_mark, where)

    def _copied(self, stored: Array | Levels) -> Column:
        if not isinstance(stored, Levels):
            return cells.whole_as_integers(stored)
        column = cells.interpret_for_copy(stored.values, stored.codes, self.decimal_mark)
        return cells.whole_as_integers(column)

    def _sample(self) -> list[tuple[Records, int]]:
        sample: list[tuple[Records, int]] = []
        for records in self.stream.scan(self.delimiter, size=HEAD_BYTES):
            sample += [(records, row) for row in range(min(len(records), headers.SAMPLE_ROWS))]
            if len(sample) >= 20:
                break
        if not sample:
            raise InputError(f"{self.stream.name} is empty.")
        return sample

    def _alone(self, records: Records, row: int) -> Records:
        begin, end = int(records.begins[row]), int(records.line_ends[row]) + 1
        return Records(records.data[begin:end], self.delimiter, records.offset + begin)

    def _has_row_names(self, width: int, body: Sequence[tuple[Records, int]]) -> bool:
        """Whether every row starts with a name that has no header cell, as R's write.table does."""
        rows = [records.raw_cells(row) for records, row in body]
        if not rows or any(len(row) != width + 1 or row[-1] in (b"", b'""') for row in rows):
            return False
        names = [row[0] for row in rows]
        counted = names == [b"%d" % number for number in range(1, len(rows) + 1)]
        marked = self.delimiter == b"\t" or all(name.startswith(b'"') for name in names)
        return len(set(names)) == len(names) and (counted or marked)

    def _collect(self, positions: Sequence[int], *, for_copy: bool) -> "_Collected":
        """Plain numbers as doubles, and other columns as text."""
        textual = {p for p in positions if any(map(_is_word, _column(self._body, p)))}
        while True:
            found = _Collected(positions, textual)
            for records in filter(len, self.blocks()):
                block = self._parse(records, list(found.numbers), list(found.texts))
                late = {p for p in found.numbers if not _is_plain(block[p])}
                late |= {p for p in found.numbers if for_copy and records.has_codes(p)}
                if late:  # Its earlier cells are needed as text too, so start again.
                    textual |= late
                    break
                found.add(records, block)
            else:
                return found

    def _parse(self, records: Records, numbers: list[int], texts: list[int]) -> Block:
        if not numbers and not texts:
            return {}
        missing: Any = (
            dict.fromkeys(numbers, cells.MISSING_NUMBER) if texts else cells.MISSING_NUMBER
        )
        text = records.tidy()
        try:
            block = pd.read_csv(
                io.BytesIO(text if text.isascii() else decode(text).encode()),
                sep=r"\s+" if self.delimiter == b" " else self.delimiter.decode(),
                decimal="," if self.decimal_mark == "," else ".",
                header=None,
                index_col=False,
                usecols=numbers + texts,
                dtype=dict.fromkeys(texts, object),
                na_values=missing,
                keep_default_na=False,
                skipinitialspace=True,
                low_memory=False,
                **_EXACT,
            )
        except (ValueError, OverflowError):
            block = pd.DataFrame()
        if len(block) != len(records):
            place = self._place(records, 0)
            raise InputError(f"{place}, or one soon after it, cannot be split into cells.")
        return {position: block[position].to_numpy() for position in numbers + texts}

    def _cell_place(self, name: str, row: int) -> str:
        for records in self.blocks():
            if row < len(records):
                break
            row -= len(records)
        return f"{self._place(records, row)}, column {name}"

    def _place(self, records: Records, row: int) -> str:
        return self.stream.place(records.offset + int(records.begins[row]))


class _Collected:
    """Columns that grow block by block. Empty rows below the data are a spreadsheet's leftovers."""

    def __init__(self, positions: Sequence[int], textual: set[int]) -> None:
        # A bytearray grows without a second copy.
        self.numbers = {position: bytearray() for position in positions if position not in textual}
        self.texts = {position: Levels() for position in textual}
        self.rows = self._seen = 0
        self.last: Records | None = None

    def add(self, records: Records, block: Block) -> None:
        for position, buffer in self.numbers.items():
            buffer += np.ascontiguousarray(block[position], np.float64).data
        for position, levels in self.texts.items():
            levels.add(block[position])
        if records.filled:
            self.rows, self.last = self._seen + records.filled, records
        self._seen += len(records)

    def pop(self, position: int) -> Array | Levels:
        if position in self.numbers:
            return np.frombuffer(self.numbers.pop(position))[: self.rows]
        self.texts[position].truncate(self.rows)
        return self.texts.pop(position)


def _column(rows: headers.Rows, position: int) -> Iterator[str]:
    return (row[position] for row in rows if position < len(row))


def _is_word(cell: str) -> bool:
    return cell[:1].isalpha() and cell not in cells.MISSING_NUMBER


def _is_plain(values: Array) -> bool:
    """Whether pandas found numbers, and none so long that it may be an identifier."""
    if values.dtype.kind not in "iuf":
        return False
    return not np.fmax.reduce(np.abs(values), initial=0) >= LARGEST_EXACT_INTEGER
