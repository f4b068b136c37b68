"""Read chosen columns of a .dta file, a block of rows at a time.

pandas decodes every column of every row that it reads, which is too slow for a wide file.
"""

import re
from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.files.dta.formats import typed_by_format
from cwmglm_cli.files.dta.layout import ALIAS, NUMBERS, STRL, Layout
from cwmglm_cli.files.dta.missing import MISSING, with_nans
from cwmglm_cli.files.tables import TEXT, Reading, Table, make_frame


class StataTable(Table):
    def __init__(self, handle: BinaryIO, name: str, reading: Reading) -> None:
        self.layout = Layout(handle, name, reading.encoding)
        self.columns = self.layout.names
        if not self.layout.row_bytes:
            raise InputError(f"{name} has no variables.")
        self._position = {name: position for position, name in enumerate(self.columns)}

    def read(self, names: Sequence[str], *, for_copy: bool = False) -> pd.DataFrame:
        names = [name for name in names if not (for_copy and self.kind(name) == ALIAS)]
        layout, stored, formats = self.layout, self.stored(names), self._entries("formats", names)
        labels = {
            name: {_code(c): text for c, text in layout.tail.value_labels.get(table, {}).items()}
            for name, table in self._entries("value_label_names", names).items()
            if table and self.kind(name) in NUMBERS
        }
        notes, bases = dict[str, list[str]](), {}
        for (owner, key), text in sorted(layout.characteristics(), key=lambda one: len(one[0][1])):
            if re.fullmatch(r"note[1-9]\d*", key):
                notes.setdefault(owner, []).append(text)
            elif key == "_fv_base" and (named := re.fullmatch(r"(\d+)|last|frequent|none", text)):
                bases[owner] = "=" * bool(named[1]) + text
        frame = make_frame(
            {name: self._typed(name, stored.pop(name), formats[name]) for name in names},
            layout.rows,
            variable_labels=self._entries("variable_labels", names),
            value_labels=labels,
            stata_formats={n: f for n, f in formats.items() if self.kind(n) in NUMBERS},
            bases=bases,
        )
        others = ", ".join(sorted(layout.encodings - {"utf-8"}))
        frame.attrs |= {"notes": notes, "data_label": layout.label}
        frame.attrs["origin"] = others and f"encoding {others}"
        return frame

    def kind(self, name: str) -> str:
        return self.layout.kinds[self._position[name]]

    def stored(self, names: Sequence[str]) -> dict[str, Array]:
        """Numbers as the file has them, and text as bytes that equal cells share."""
        layout, shared = self.layout, dict[bytes, bytes]()
        if aliases := [name for name in names if self.kind(name) == ALIAS]:
            raise InputError(
                f"{aliases[0]} is an alias into another frame. Use frunalias in Stata."
            )
        kinds = {name: self.kind(name) for name in names}
        columns = {
            n: np.empty(layout.rows, k if k in NUMBERS else object) for n, k in kinds.items()
        }
        row = np.dtype(
            {
                "names": list(names),
                "formats": [*map(layout.dtype, kinds.values())],
                "offsets": [layout.offsets[self._position[name]] for name in names],
                "itemsize": layout.row_bytes,
            }
        )
        for rows, raw in layout.blocks():
            block = np.frombuffer(raw, row)
            for name, column in columns.items():
                if kinds[name] in NUMBERS:
                    column[rows] = block[name]
                    continue
                codes, distinct = pd.factorize(block[name].astype(object))
                texts = map(self._strl, distinct) if kinds[name] == STRL else distinct
                cells = [shared.setdefault(own := text.partition(b"\0")[0], own) for text in texts]
                column[rows] = np.array(cells, object)[codes]
        return columns

    def _entries(self, section: str, names: Sequence[str]) -> dict[str, str]:
        entries = self.layout.lists[section]
        return {name: self.layout.text(entries[self._position[name]]) for name in names}

    def _typed(self, name: str, stored: Array, form: str) -> Any:
        if self.kind(name) in NUMBERS:
            return typed_by_format(with_nans(stored, self.layout.release.number), form)
        codes, distinct = pd.factorize(stored)
        texts = [text if text.strip() else None for text in self.layout.texts(distinct.tolist())]
        return pd.array(texts, TEXT).take(codes)

    def _strl(self, reference: int) -> bytes:
        if not reference:
            return b""
        layout = self.layout
        split = 4 if layout.release.number == 117 else 3 if layout.release.index_bytes == 4 else 2
        raw = reference.to_bytes(8, layout.order)
        key = int.from_bytes(raw[:split], layout.order), int.from_bytes(raw[split:], layout.order)
        if key not in layout.tail.strls:
            raise layout.damaged("a long string is absent")
        return layout.bytes_at(*layout.tail.strls[key])


def _code(number: float) -> float | str:
    """The labels of .a to .z are kept under those names."""
    return number if number <= MISSING["i4"] else f".{chr(96 + int(number - MISSING['i4']))}"
