"""Add columns to a .dta file at the byte level.

A round trip through a library loses notes, `xtset` and `stset` settings and the sort order. Here
the lists of variables and each row grow, and every other byte is copied.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain
from typing import Any

import numpy as np
import pandas as pd

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.files.dta.formats import as_stata_numbers
from cwmglm_cli.files.dta.layout import BLOCK_BYTES, NUMBERS, STRL, Layout
from cwmglm_cli.files.dta.missing import MISSING, with_codes
from cwmglm_cli.files.dta.names import stata_name

APPENDABLE_RELEASES = (113, 114, 115, 117, 118, 119)
LONGEST_LABEL = 80
_FORMATS = dict(zip(NUMBERS, ("%8.0g", "%8.0g", "%12.0g", "%9.0g", "%10.0g"), strict=True))

Lists = dict[str, list[bytes]]


@dataclass(frozen=True)
class _Variable:
    name: str
    kind: str
    values: Array
    texts: dict[str, str]
    """Its entries in the lists of formats, label tables and labels, as far as they change."""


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
    if layout.rows != len(columns):
        raise InputError(f"{layout.name} has {layout.rows} rows, not {len(columns)}.")
    bare = pd.DataFrame(columns, copy=False)  # Without attrs, which pandas copies at every step.
    variables = [_variable(layout, bare[name], columns.attrs) for name in bare.columns]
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


def _variable(layout: Layout, series: pd.Series[Any], described: Mapping[Any, Any]) -> _Variable:
    name, values = str(series.name), series.to_numpy()
    old = layout.names.index(name) if name in layout.names else None
    label = described.get("variable_labels", {}).get(name, "")
    # New values of the same variable keep its labels and its format.
    is_number = series.dtype.kind != "O"
    same = old is not None and not label and (layout.kinds[old] in NUMBERS) == is_number
    form = layout.text(layout.lists["formats"][old or 0]) if same else ""
    form = described.get("stata_formats", {}).get(name, form)
    if name in described.get("strls", ()):
        kind = STRL
    elif not is_number:
        values = _encoded(layout, series.to_numpy(object, na_value="").tolist())
        if values.itemsize > layout.release.longest_string:
            raise InputError(f"The text in {name} is too long for {layout.name}.")
        kind = f"S{values.itemsize}"
    else:
        if series.dtype.kind in "mM":
            values, form = as_stata_numbers(values, form)
        else:
            values = values if series.dtype == float else series.to_numpy(float, na_value=np.nan)
        values = with_codes(values, kind := _narrowest(values, series.dtype == np.float32))
    texts = {"formats": form or _FORMATS.get(kind, f"%{max(9, values.itemsize)}s")}
    if not same:
        texts["value_label_names"] = name * (name in described.get("label_tables", ()))
        texts["variable_labels"] = label[:LONGEST_LABEL]
    return _Variable(name, kind, values, texts)


def _narrowest(values: Array, single: bool) -> str:
    largest = np.fmax.reduce(np.abs(values), initial=0)
    fitting = [kind for kind in NUMBERS[:3] if largest < MISSING[kind]]
    whole = fitting and not (np.floor(values) < values).any()
    return fitting[0] if whole else "f4" if single else "f8"


def _encoded(layout: Layout, cells: Sequence[object]) -> Array:
    """Before release 118 Stata has no Unicode, but it carries UTF-8 along unharmed."""
    text = "".join({cell for cell in cells if isinstance(cell, str)})
    western = layout.release.number < 118 and len(text.encode("cp1252", "ignore")) == len(text)
    encoding = layout.encoding or ("cp1252" if western else "utf-8")
    return np.array([c if isinstance(c, bytes) else str(c).encode(encoding) for c in cells], "S")


def _describe(layout: Layout, lists: Lists, variable: _Variable) -> int:
    """Enter a variable in the lists, and return its position."""
    sizes, texts = layout.release.entry_bytes, variable.texts
    code = next(code for code, kind in layout.release.kinds.items() if kind == variable.kind)
    if variable.name in layout.names:
        position = layout.names.index(variable.name)
        _unsort(layout, lists["sortlist"], position)
    else:
        position, texts = len(lists["varnames"]), texts | {"varnames": variable.name}
        for section, entries in lists.items():
            entries.append(bytes(sizes[section]))
    lists["variable_types"][position] = code.to_bytes(sizes["variable_types"], layout.order)
    for section, text in texts.items():
        entry = _encoded(layout, [text])[0][: sizes[section] - 1]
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
    if not layout.release.tagged:
        return b"".join([header, *chain(*lists.values()), characteristics])
    sections = [tagged({name: b"".join(entries)}) for name, entries in lists.items()]
    sizes = [
        len(header),
        len(tagged({"map": bytes(14 * 8)})),
        *map(len, sections),
        len(characteristics) - len("<data>"),
        len("<data></data>") + layout.rows * row_bytes,
        layout.tail.labels_start - layout.data_end - len("</data>"),
        layout.tail.labels_end - layout.tail.labels_start,
        len("</stata_dta>"),
    ]
    starts = b"".join(at.to_bytes(8, layout.order) for at in accumulate(sizes, initial=0))
    return b"".join([header, tagged({"map": starts}), *sections, characteristics])


def tagged(sections: Mapping[str, bytes]) -> bytes:
    return b"".join(b"<%b>%b</%b>" % (n.encode(), text, n.encode()) for n, text in sections.items())


def _rows(layout: Layout, placed: dict[int, _Variable]) -> Iterator[bytes]:
    last = len(layout.names)
    for rows, raw in layout.blocks(sum(one.values.itemsize for one in placed.values())):
        old = np.frombuffer(raw, np.uint8).reshape(rows.stop - rows.start, layout.row_bytes)
        pieces, copied = [], 0
        for position, variable in sorted(placed.items()):
            pieces.append(old[:, copied : layout.offsets[min(position, last)]])
            copied = layout.offsets[min(position + 1, last)]
            stored = np.ascontiguousarray(variable.values[rows], layout.dtype(variable.kind))
            pieces.append(stored.view(np.uint8).reshape(len(old), -1))
        yield np.hstack([*pieces, old[:, copied:]]).tobytes()
