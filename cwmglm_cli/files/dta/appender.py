"""Add columns to a .dta file at the byte level.

A round trip through a library loses notes, `xtset` and `stset` settings and the sort order. Here
the lists of variables and each row grow, and every other byte is copied.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd

from cwmglm_cli.core.errors import InputError
from cwmglm_cli.files.dta.layout import BLOCK_BYTES, NUMBERS, STRL, Layout
from cwmglm_cli.files.dta.missing import MISSING
from cwmglm_cli.files.dta.names import stata_name
from cwmglm_cli.files.tables import Array

APPENDABLE_RELEASES = (113, 114, 115, 117, 118, 119)
LONGEST_LABEL = 80
_FORMATS = {"i1": "%8.0g", "i2": "%8.0g", "i4": "%12.0g", "f8": "%10.0g"}

Lists = dict[str, list[bytes]]


@dataclass(frozen=True)
class _Variable:
    name: str
    kind: str
    values: Array
    label: str


def check_new_variables(layout: Layout, names: Sequence[str]) -> None:
    release = layout.release.number
    if release not in APPENDABLE_RELEASES:
        raise InputError(
            f"{layout.name} is a Stata file of release {release}, and columns can be added in "
            "place only to releases 113 to 115 and 117 to 119. Use --out FILE."
        )
    for name in names:
        if name in layout.names and layout.kinds[layout.names.index(name)] == STRL:
            raise InputError(f"{name} is a strL variable and cannot be replaced. Use another name.")
        if name not in layout.names:
            check_name(name, ascii_only=release < 118)
    most = 120_000 if release == 119 else 32_767
    if len({*layout.names, *names}) > most:
        raise InputError(f"{layout.name} cannot hold more than {most:,} variables.")
    _ = layout.tail  # Refuses a file that is damaged past its rows.


def check_name(name: str, *, ascii_only: bool = False) -> None:
    if (valid := stata_name(name, ascii_only=ascii_only)) != name:
        raise InputError(
            f"'{name}' is not a valid Stata name: use up to 32 letters, digits and underscores, "
            f"with no digit first and no reserved word. '{valid}' would do."
        )


def appended_dta(layout: Layout, columns: pd.DataFrame) -> Iterator[bytes]:
    """The file with `columns` added; one whose name exists takes that variable's place."""
    labels = columns.attrs.get("variable_labels", {})
    variables = [
        _Variable(name, *_storage(layout, columns[name]), labels.get(name, ""))
        for name in columns.columns
    ]
    lists = {section: list(entries) for section, entries in layout.lists.items()}
    placed = {_describe(layout, lists, variable): variable for variable in variables}
    row_bytes = sum(
        placed[i].values.itemsize if i in placed else layout.offsets[i + 1] - layout.offsets[i]
        for i in range(len(lists["varnames"]))
    )
    yield _front(layout, lists, row_bytes)
    yield from _rows(layout, placed)
    for start in range(layout.data_end, layout.size, BLOCK_BYTES):
        yield layout.bytes_at(start, min(BLOCK_BYTES, layout.size - start))


def _storage(layout: Layout, series: "pd.Series[Any]") -> tuple[str, Array]:
    """The narrowest Stata type for a column, and the values with NaN still standing for missing."""
    if not pd.api.types.is_numeric_dtype(series):
        texts = np.array([_encode(layout, cell) for cell in series.fillna("")], dtype="S")
        if texts.itemsize > layout.release.longest_string:
            raise InputError(f"The text in {series.name} is too long for {layout.name}.")
        return f"S{texts.itemsize}", texts
    values = series.to_numpy(np.float64, na_value=np.nan)
    if series.dtype.kind in "iub":
        largest = np.fmax.reduce(np.abs(values), initial=0)
        for kind in NUMBERS[:3]:
            if largest < MISSING[kind]:
                return kind, np.where(np.isnan(values), MISSING[kind], values).astype(kind)
    return "f8", values


def _encode(layout: Layout, cell: object) -> bytes:
    """Before release 118 Stata has no Unicode, but it carries UTF-8 along unharmed."""
    if isinstance(cell, bytes):
        return cell
    if layout.release.number < 118:
        with suppress(UnicodeEncodeError):
            return str(cell).encode("cp1252")
    return str(cell).encode()


def _describe(layout: Layout, lists: Lists, variable: _Variable) -> int:
    """Enter a variable in the lists, and return its position."""
    sizes = layout.release.entry_bytes
    code = next(code for code, kind in layout.release.kinds.items() if kind == variable.kind)
    texts = {
        "formats": _FORMATS.get(variable.kind, f"%{max(9, variable.values.itemsize)}s"),
        "value_label_names": "",
        "variable_labels": variable.label[:LONGEST_LABEL],
    }
    if variable.name in layout.names:
        position = layout.names.index(variable.name)
        _unsort(layout, lists["sortlist"], position)
        if not variable.label and layout.kinds[position] in NUMBERS and variable.kind in NUMBERS:
            texts = {}  # New values of the same variable, which keeps its labels and format.
    else:
        position = len(lists["varnames"])
        texts["varnames"] = variable.name
        for section, entries in lists.items():
            entries.append(bytes(sizes[section]))
    lists["variable_types"][position] = code.to_bytes(sizes["variable_types"], layout.order)
    for section, text in texts.items():
        entry = _encode(layout, text)[: sizes[section] - 1]
        lists[section][position] = entry.ljust(sizes[section], b"\0")
    return position


def _unsort(layout: Layout, keys: list[bytes], position: int) -> None:
    """End the sort order before a variable whose values change: Stata trusts it unchecked."""
    numbers = [int.from_bytes(key, layout.order) for key in keys]
    if position + 1 in numbers[: [*numbers, 0].index(0)]:
        first = numbers.index(position + 1)
        keys[first:] = [bytes(len(key)) for key in keys[first:]]


def _front(layout: Layout, lists: Lists, row_bytes: int) -> bytes:
    """Everything before the first row."""
    header = bytearray(layout.bytes_at(0, layout.header_end))
    count = len(lists["varnames"]).to_bytes(layout.release.index_bytes, layout.order)
    header[layout.count_at : layout.count_at + len(count)] = count
    start = layout.characteristics_start
    characteristics = layout.bytes_at(start, layout.data_start - start)
    sections = [_tagged(layout, name, b"".join(entries)) for name, entries in lists.items()]
    if not layout.release.tagged:
        return b"".join([header, *sections, characteristics])
    sizes = [
        len(header),
        len(_tagged(layout, "map", bytes(14 * 8))),
        *map(len, sections),
        len(characteristics) - len("<data>"),
        len("<data></data>") + layout.rows * row_bytes,
        layout.tail.labels_start - layout.data_end - len("</data>"),
        layout.tail.labels_end - layout.tail.labels_start,
        len("</stata_dta>"),
    ]
    starts = b"".join(at.to_bytes(8, layout.order) for at in accumulate(sizes, initial=0))
    return b"".join([header, _tagged(layout, "map", starts), *sections, characteristics])


def _tagged(layout: Layout, name: str, content: bytes) -> bytes:
    return (
        f"<{name}>".encode() + content + f"</{name}>".encode() if layout.release.tagged else content
    )


def _rows(layout: Layout, placed: dict[int, _Variable]) -> Iterator[bytes]:
    last = len(layout.names)
    for rows, raw in layout.blocks():
        old = np.frombuffer(raw, np.uint8).reshape(-1, layout.row_bytes)
        pieces, copied = [], 0
        for position, variable in sorted(placed.items()):
            pieces.append(old[:, copied : layout.offsets[min(position, last)]])
            copied = layout.offsets[min(position + 1, last)]
            values = variable.values[rows]
            if variable.kind == "f8":
                values = np.where(np.abs(values) < MISSING["f8"], values, MISSING["f8"])
            stored = np.ascontiguousarray(values, layout.dtype(variable.kind))
            pieces.append(stored.view(np.uint8).reshape(len(old), -1))
        yield np.hstack([*pieces, old[:, copied:]]).tobytes()
