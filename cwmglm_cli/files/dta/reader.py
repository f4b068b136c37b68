"""Read chosen columns of a .dta file, a block of rows at a time.

pandas decodes every column of every row that it reads, which is too slow for a wide file.
"""

from collections.abc import Sequence
from typing import BinaryIO

import numpy as np
import pandas as pd

from cwmglm_cli.core.errors import InputError
from cwmglm_cli.files.dta.layout import ALIAS, NUMBERS, STRL, Layout, field_text
from cwmglm_cli.files.dta.missing import MISSING, is_missing, to_tagged_nan
from cwmglm_cli.files.tables import Array, Column, Levels, make_frame


class StataTable:
    is_whole_file = True

    def __init__(self, handle: BinaryIO, name: str) -> None:
        self.layout = Layout(handle, name)
        self.columns = self.layout.names
        self._position = {name: position for position, name in enumerate(self.columns)}

    def read(self, names: Sequence[str]) -> pd.DataFrame:
        return self._frame(names, for_copy=False)

    def copy(self) -> pd.DataFrame:
        names = [name for name in self.columns if self.kind(name) != ALIAS]
        frame = self._frame(names, for_copy=True)
        frame.attrs["stata_formats"] = self._entries("formats", names)
        frame.attrs["data_label"] = self.layout.label
        return frame

    def kind(self, name: str) -> str:
        return self.layout.kinds[self._position[name]]

    def text_bytes(self, name: str) -> Array:
        """The cells of a fixed-width text variable, as the file has them."""
        stored = self._stored([name])[name]
        assert isinstance(stored, Levels)
        return np.array(stored.values, object)[stored.codes]

    def _frame(self, names: Sequence[str], *, for_copy: bool) -> pd.DataFrame:
        stored = self._stored(names)
        columns = {name: self._decode(name, stored.pop(name), for_copy) for name in names}
        labels = {
            name: self._value_labels(table, for_copy)
            for name, table in self._entries("value_label_names", names).items()
            if table and self.kind(name) in NUMBERS
        }
        return make_frame(
            columns,
            self.layout.rows,
            variable_labels=self._entries("variable_labels", names),
            value_labels=labels,
        )

    def _entries(self, section: str, names: Sequence[str]) -> dict[str, str]:
        entries = self.layout.lists[section]
        return {name: field_text(entries[self._position[name]]) for name in names}

    def _value_labels(self, table: str, for_copy: bool) -> dict[float, str]:
        labels = self.layout.tail.value_labels.get(table, {})
        return {code: text for code, text in labels.items() if for_copy or code < MISSING["i4"]}

    def _stored(self, names: Sequence[str]) -> dict[str, Array | Levels]:
        layout = self.layout
        columns: dict[str, Array | Levels] = {}
        for name in names:
            if (kind := self.kind(name)) == ALIAS:
                raise InputError(f"{name} is an alias into another frame. Use frunalias in Stata.")
            columns[name] = np.empty(layout.rows, kind) if kind in NUMBERS else Levels()
        row = np.dtype(
            {
                "names": list(names),
                "formats": [layout.dtype(self.kind(name)) for name in names],
                "offsets": [layout.offsets[self._position[name]] for name in names],
                "itemsize": layout.row_bytes,
            }
        )
        for rows, raw in layout.blocks():
            block = np.frombuffer(raw, row)
            for name, column in columns.items():
                if isinstance(column, Levels):
                    column.add(block[name].astype(object))
                else:
                    column[rows] = block[name]
        return columns

    def _decode(self, name: str, stored: Array | Levels, for_copy: bool) -> Column:
        if isinstance(stored, Levels):
            return stored.column(self._strl if self.kind(name) == STRL else field_text)
        missing = is_missing(stored, self.layout.release.number)
        if not missing.any():
            return stored
        if for_copy:
            with np.errstate(invalid="ignore"):
                values = stored.astype(np.float64)
            modern = self.layout.release.number >= 113
            values[missing] = to_tagged_nan(stored[missing]) if modern else np.nan
        else:
            values = stored.astype(np.promote_types(stored.dtype, np.float32), copy=False)
            values[missing] = np.nan
        return values

    def _strl(self, reference: int) -> str:
        if not reference:
            return ""
        layout = self.layout
        split = 4 if layout.release.number == 117 else 3 if layout.release.index_bytes == 4 else 2
        raw = reference.to_bytes(8, layout.order)
        key = int.from_bytes(raw[:split], layout.order), int.from_bytes(raw[split:], layout.order)
        if key not in layout.tail.strls:
            raise layout.damaged("a long string is absent")
        return field_text(layout.bytes_at(*layout.tail.strls[key]))
