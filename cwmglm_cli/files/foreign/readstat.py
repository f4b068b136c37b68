"""SPSS and SAS files, through pyreadstat."""

import re
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyreadstat

from cwmglm_cli.core.data.types import Series, are_days, from_clock, to_clock
from cwmglm_cli.files.dta.names import valid_names
from cwmglm_cli.files.storage import storable
from cwmglm_cli.files.tables import TEXT, Reading, Table, library_errors, make_frame

_SPSS_RESERVED = re.compile("all|and|by|eq|ge|gt|le|lt|ne|not|or|to|with", re.IGNORECASE)
_SPSS_EPOCH = "1582-10-14"
# A display format is all that makes a number a date. Each has its origin, and its unit in seconds.
_SPSS_CLOCKS = {"[AEJS]?DATE|DATETIME|YMDHMS|(Q|MO|WK)YR": (_SPSS_EPOCH, 1), "[DM]?TIME": (None, 1)}
_SAS_DAYS = "(NL)?DATE|(WEEK|WORD)DAT[EX]|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|YYMON"
_SAS_CLOCKS = {
    "DATETIME|DATEAMPM|MDYAMPM|NLDATM|DTDATE|(B|E|IS)8601D[TNZ]": ("1960", 1),
    "TIME|TIMEAMPM|HHMM|MMSS|TOD|(B|E|IS)8601T[MZ]": (None, 1),
    f"{_SAS_DAYS}|MONYY|JULIAN|(B|E|IS)8601DA": ("1960", 86_400),
}


class ReadstatTable(Table):
    def __init__(self, path: Path, reading: Reading) -> None:
        self._path, self._encoding, suffix = path, reading.encoding, path.suffix.lower()[1:]
        self._kind = {"zsav": "sav", "xpt": "xport"}.get(suffix, suffix)
        self._meta = self._load(metadataonly=True)[1]
        self.columns = tuple(self._meta.column_names)

    def read(self, names: Sequence[str], *, for_copy: bool = False) -> pd.DataFrame:
        data, _ = self._load(
            usecols=[*names] or [self.columns[0]], disable_datetime_conversion=True
        )
        frame = make_frame(
            {name: self._typed(name, data[name]) for name in names},
            len(data),
            variable_labels=self._meta.column_names_to_labels,
            value_labels=self._meta.variable_value_labels,
        )
        frame.attrs["notes"] = {"_dta": self._meta.notes} if self._meta.notes else {}
        return frame

    def _typed(self, name: str, series: Series) -> Any:
        if self._meta.readstat_variable_types[name] == "string":
            return series.astype(TEXT).mask(series == "")
        clocks = _SPSS_CLOCKS if self._kind in ("sav", "por") else _SAS_CLOCKS
        form = (self._meta.original_variable_types[name] or "").upper().rstrip("0123456789.")
        clock = next((own for pattern, own in clocks.items() if re.fullmatch(pattern, form)), None)
        return from_clock(series, *clock) if clock else series.astype(float)

    def _load(self, **options: Any) -> Any:
        options |= {"encoding": self._encoding} if self._encoding else {}
        with library_errors(f"Cannot read {self._path}"):
            return getattr(pyreadstat, f"read_{self._kind}")(str(self._path), **options)


def write_sav(frame: pd.DataFrame, path: Path) -> None:
    data = storable(frame, valid_names([*map(str, frame.columns)], _spss_name, str.casefold))
    attributes, data.attrs, formats = data.attrs, {}, {}
    for name in data.columns:
        if (kind := (values := data[name].to_numpy()).dtype.kind) in "mM":
            formats[name] = (
                "TIME12" if kind == "m" else "DATE11" if are_days(values) else "DATETIME20"
            )
            data[name] = to_clock(values, _SPSS_EPOCH, 1)
        elif kind in "iuf":
            formats[name] = "F8.2" if np.nansum(values % 1) else "F8.0"
            data[name] = values.astype(float)
    value_labels = {
        name: {c: text for c, text in labels.items() if isinstance(c, str) != (name in formats)}
        for name, labels in attributes["value_labels"].items()
    }
    notes = [line for note in attributes["notes"].get("_dta", ()) for line in _note_lines(note)]
    pyreadstat.write_sav(
        data,
        str(path),
        column_labels=attributes["variable_labels"],
        variable_value_labels={name: labels for name, labels in value_labels.items() if labels},
        variable_format=formats,
        note=notes or None,
    )


def _note_lines(note: str) -> list[str]:
    """A line holds 80 bytes."""
    return textwrap.wrap(note, 80 // max((len(letter.encode()) for letter in note), default=1))


def _spss_name(name: str) -> str:
    name = re.sub(r"[^\w.]", "_", name).rstrip(".")
    if not name[:1].isalpha() or _SPSS_RESERVED.fullmatch(name):
        name = f"v{name}".replace("v.", "v_", 1)
    return name.encode()[:60].decode(errors="ignore")
