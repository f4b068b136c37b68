"""Add cells to each record of a text file, leaving the characters that are there alone."""

import codecs
import io
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, repeat

import numpy as np
import pandas as pd

from cwmglm_cli.core.errors import InputError
from cwmglm_cli.files.text.reader import TextTable
from cwmglm_cli.files.text.records import TextFile
from cwmglm_cli.files.text.writer import Dialect

_ROWS_AT_A_TIME = 2**14
Edit = tuple[str, Mapping[int, str]]
"""What to add to a row, and the cells that take the place of its own."""


def appended_text(table: TextTable, columns: pd.DataFrame) -> Iterator[bytes]:
    """The file with `columns` added; one whose name exists takes that column's place.

    `attrs["flags"]` may name, for such a column, another that is 1 in the only rows to rewrite.
    """
    encoder = codecs.getincrementalencoder(table.file.encoding)()
    return map(encoder.encode, _pieces(table, columns))


def _pieces(table: TextTable, columns: pd.DataFrame) -> Iterator[str]:
    file, width = table.file, len(table.columns)
    dialect = Dialect(file.delimiter, table.mark_of_new_cells)
    new = [name for name in columns.columns if name not in table.columns]
    yield file.stream().read(table.header_start)
    if table.header_record:
        names = "".join(file.delimiter + dialect.text(name) for name in new)
        yield _edited(file, table.header_record, width - table.has_row_names, (names, {}))
    nothing: Edit = ((file.delimiter + dialect.missing) * len(new), {})
    own = _edits(table.columns, columns, dialect)
    edits = chain(repeat(nothing, table.skipped), own, repeat(nothing))
    seen, rows = -table.skipped, 0
    for offset, block in file.blocks(table.data_start):
        records = io.StringIO(block, newline="").readlines()
        if '"' in block and any(line.count('"') % 2 for line in records):  # A cell spans lines.
            records = file.records(offset, block)
        for index, record in enumerate(records):
            if (filled := record.strip(file.filler)) or file.is_row(record, width):
                records[index] = _edited(file, record, width, next(edits))
                seen += 1
                rows = seen if filled else rows
        yield "".join(records)
    if rows != len(columns):
        raise InputError(f"{file.name} has {rows} rows, not {len(columns)}.")


def _edits(old: Sequence[str], columns: pd.DataFrame, dialect: Dialect) -> Iterator[Edit]:
    flags, copied = columns.attrs.get("flags", {}), columns.attrs.get("from_text", ())
    bare, new = pd.DataFrame(columns, copy=False), [n for n in columns.columns if n not in old]
    for start in range(0, len(bare), _ROWS_AT_A_TIME):
        block = bare.iloc[start : start + _ROWS_AT_A_TIME]
        added = zip([""] * len(block), *(dialect.cells(block[name]) for name in new), strict=True)
        replaced: dict[int, dict[int, str]] = {}
        for name in (name for name in block.columns if name not in new):
            rows = np.flatnonzero(block[flags[name]]) if name in flags else np.arange(len(block))
            cells = dialect.cells(block[name].iloc[rows], guard=name not in copied)
            for row, cell in zip(rows.tolist(), cells, strict=True):
                replaced.setdefault(row, {})[old.index(name)] = cell
        changes = map(replaced.get, range(len(block)), repeat({}))
        yield from zip(map(dialect.delimiter.join, added), changes, strict=True)


def _edited(file: TextFile, record: str, width: int, edit: Edit) -> str:
    (added, replaced), body = edit, record.rstrip("\r\n\x1a")
    if not replaced and body.count(file.delimiter) == width - 1 and file.delimiter != " ":
        return body + added + record[len(body) :]
    spans = file.spans(body)
    end = spans[width - 1][1]
    record = record[:end] + added + record[end:]
    for position in sorted(replaced, reverse=True):
        record = record[: spans[position][0]] + replaced[position] + record[spans[position][1] :]
    return record
