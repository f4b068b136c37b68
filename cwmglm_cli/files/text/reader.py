"""Read chosen columns of delimited text through Arrow, a block of records at a time."""

from collections.abc import Iterator, Sequence, Set
from contextlib import suppress
from itertools import accumulate, islice
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from pyarrow import csv

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.files import headers
from cwmglm_cli.files.cells import MISSING_TEXT, clean, plain_numbers
from cwmglm_cli.files.grid import Grid
from cwmglm_cli.files.tables import Reading
from cwmglm_cli.files.text.records import HEAD_CHARACTERS, TextFile


class TextTable(Grid):
    is_text = True

    def __init__(self, handle: BinaryIO, name: str, reading: Reading) -> None:
        self.file = file = TextFile(handle, name, reading)
        filled = (pair for pair in self._records(len(file.bom)) if pair[1].strip(file.filler))
        sample = [*islice(filled, 20)]
        sample += islice(filled, headers.SAMPLE_ROWS if sample and sample[-1][0] < 2**16 else 0)
        if not sample:
            raise InputError(f"{name} is empty.")
        fields = [file.fields(record) for _, record in sample]
        rows = [[*map(_unquoted, row)] for row in fields]
        header = headers.find_header(rows, reading, name)
        first, self.has_row_names = header.first_data_row, False
        self.header_record = "" if reading.no_header else sample[first - 1][1]
        self.header_start = sample[first - (not reading.no_header)][0]
        if not reading.no_header and self._are_named(len(rows[first - 1]), fields[first:]):
            header = headers.name_columns(["", *rows[first - 1]], first, rows[first:])
            self.has_row_names = True
        # Semicolons are there because the comma is the decimal mark.
        super().__init__(name, reading, header, rows[first:], "," if file.delimiter == ";" else ".")
        self.origin = "" if file.encoding == "utf-8" else f"encoding {file.encoding}"
        self.data_start = self.header_start + len(self.header_record)

    @property
    def is_plain_csv(self) -> bool:
        """Commas, UTF-8, decimal points and a full header on the first line."""
        odd = self.header_start or self.has_row_names or self.skipped or self.origin
        return not (odd or self.reading.no_header) and self.file.delimiter + self.mark == ",."

    def cells(self, positions: Sequence[int], as_text: Set[int]) -> Iterator[Array | pa.Array]:
        pieces, as_text = {position: list[Any]() for position in positions}, set(as_text)
        skip, empty, width = self.skipped, 0, len(self.columns)
        for offset, block in self.file.blocks(self.data_start):
            table = self._parsed(offset, block, positions)
            table, skip = table.slice(skip), max(0, skip - len(table))
            for position, column in zip(positions, table.columns, strict=True):
                cells = column.combine_chunks()
                numbers = None if position in as_text else plain_numbers(cells, self.mark)
                as_text |= {position} if numbers is None else set()
                pieces[position].append(cells if numbers is None else numbers)
            # Empty rows below the data are a spreadsheet's leftovers.
            content = len(block.rstrip(self.file.filler))
            below = block[content:].splitlines()[bool(content) :]
            empty = (0 if content else empty) + sum(self.file.is_row(one, width) for one in below)
        # A column that turned out to be text needs its earlier cells as text too.
        late = [p for p in positions if p in as_text and isinstance([*pieces[p], 0][0], np.ndarray)]
        again = self.cells(late, as_text)
        for position in positions:
            if position in late:
                yield next(again)
                continue
            own = pieces.pop(position) or [np.zeros(0)]
            column = (np.concatenate if isinstance(own[0], np.ndarray) else pa.concat_arrays)(own)
            yield column[: len(column) - empty]

    def place(self, row: int) -> str:
        records, width = self._records(self.data_start), len(self.columns)
        rows = (offset for offset, record in records if self.file.is_row(record, width))
        return self.file.place(next(islice(rows, row + self.skipped, None)))

    def _records(self, start: int) -> Iterator[tuple[int, str]]:
        for offset, block in self.file.blocks(start, HEAD_CHARACTERS):
            records = self.file.records(offset, block)
            yield from zip(accumulate(map(len, records), initial=offset), records, strict=False)

    def _are_named(self, width: int, body: Sequence[Sequence[str]]) -> bool:
        """Whether every row starts with a name that has no header cell, as R's write.table does."""
        if not body or any(len(row) != width + 1 or row[-1] in ("", '""') for row in body):
            return False
        names = [row[0] for row in body]
        # With commas, the first field may be the whole part of a number with a decimal comma.
        counted = names in ([str(n + first) for n in range(len(body))] for first in (0, 1))
        is_name = self.file.delimiter != "," or counted or not names[0].lstrip("-").isdigit()
        return len(set(names)) == len(names) and is_name

    def _parsed(self, offset: int, block: str, positions: Sequence[int]) -> pa.Table:
        """Arrow takes a block as it is if each line is a whole row, and otherwise once tidied."""
        file, width = self.file, len(self.columns)
        padding = ("  ", "\t", " \r", " \n", "\r ", "\n ") if file.delimiter == " " else (' "',)
        if width > 1 and block[0] != " " and not any(p in block for p in ("\0", "\x1a", *padding)):
            lines = block.count("\n" if "\n" in block else "\r") + (block[-1] not in "\r\n")
            with suppress(pa.ArrowInvalid):
                table = self._arrow(block, file.delimiter, positions)
                if len(table) == lines and ('"' not in block or not block.count('"') % 2):
                    return table
        rows = []
        for record in file.records(offset, block):
            if file.is_row(record, width):
                fields = file.fields(record)
                if len(fields) < width or "".join(fields[width:]).strip('"'):
                    raise InputError(
                        f"{file.place(offset)} has {len(fields)} field(s), but the table has "
                        f"{width} column(s). Correct or delete that line; a cell that holds the "
                        "separator needs quotes, and --delimiter names the separator."
                    )
                rows.append(file.delimiter.join(fields[:width]) or '""')
            offset += len(record)
        return self._arrow("\n".join([*rows, ""]) or "\n", file.delimiter, positions)

    def _arrow(self, text: str, delimiter: str, positions: Sequence[int]) -> pa.Table:
        names, data = [*map(str, range(len(self.columns)))], text.encode()
        wanted = [names[position] for position in positions]
        return csv.read_csv(
            pa.py_buffer(data),
            csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            csv.ParseOptions(delimiter=delimiter, newlines_in_values=True),
            csv.ConvertOptions(
                include_columns=wanted,
                column_types=dict.fromkeys(wanted, pa.large_string()),
                null_values=MISSING_TEXT if self.reading.na_values is None else [""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )


def _unquoted(field: str) -> str:
    return clean(field[1:-1].replace('""', '"') if field[:1] == field[-1:] == '"' else field)
