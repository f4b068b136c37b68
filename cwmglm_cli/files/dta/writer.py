"""A new .dta file, of release 118: an empty one, to which the appender adds every column."""

import io
import struct
from collections.abc import Mapping
from itertools import repeat, starmap
from pathlib import Path
from string import ascii_lowercase
from typing import Any

import numpy as np
import pandas as pd

from cwmglm_cli.files.dta.appender import LONGEST_LABEL, appended_dta, tagged
from cwmglm_cli.files.dta.layout import Layout, Release
from cwmglm_cli.files.dta.missing import MISSING
from cwmglm_cli.files.dta.names import stata_name, valid_names
from cwmglm_cli.files.storage import storable

_RELEASE = Release(118)
_LETTER_CODES = {f".{letter}": MISSING["i4"] + n for n, letter in enumerate(ascii_lowercase, 1)}


def write_dta(frame: pd.DataFrame, path: Path) -> None:
    data = storable(frame, valid_names([*map(str, frame.columns)], stata_name))
    described, data.attrs = data.attrs, {}
    strls, tables = list[tuple[int, int, bytes]](), {}
    for number, name in enumerate(data.columns, 1):
        if data[name].dtype.kind in "iuf":
            tables[name] = _label_table(name, described["value_labels"].get(name, {}))
        elif data[name].dtype.kind == "O":
            codes, texts = pd.factorize(data[name])
            cells = [text.encode() for text in texts]
            if max(map(len, cells), default=0) > _RELEASE.longest_string:
                # A long string is stored once, and its rows refer to the first that has it.
                firsts = np.unique(codes, return_index=True)[1] + 1
                strls += zip(firsts.tolist(), repeat(number), cells)
                data[name] = (firsts[codes].astype(np.uint64) << 16) + number
                described.setdefault("strls", []).append(name)
    data.attrs = described | {"label_tables": [name for name, table in tables.items() if table]}
    label = described["data_label"][:LONGEST_LABEL].encode()
    header = {
        "release": b"118",
        "byteorder": b"LSF",
        "K": bytes(2),
        "N": struct.pack("<Q", len(data)),
        "label": struct.pack("<H", len(label)) + label,
        "timestamp": b"\0",
    }
    sections = {
        "header": tagged(header),
        "map": bytes(14 * 8),
        **{name: bytes(2 * (name == "sortlist")) for name in _RELEASE.entry_bytes},
        "characteristics": _characteristics(described),
        "data": b"",
        "strls": b"".join(starmap(_long_string, sorted(strls))),
        "value_labels": b"".join(tables.values()),
    }
    empty = Layout(io.BytesIO(tagged({"stata_dta": tagged(sections)})), str(path))
    with path.open("wb") as out:
        out.writelines(appended_dta(empty, data))


def _name(name: str) -> bytes:
    return name.encode().ljust(_RELEASE.entry_bytes["varnames"], b"\0")


def _long_string(row: int, variable: int, text: bytes) -> bytes:
    return b"GSO" + struct.pack("<IQBI", variable, row, 130, len(text) + 1) + text + b"\0"


def _label_table(name: str, labels: Mapping[Any, str]) -> bytes:
    """Named after its variable. Only whole numbers and .a to .z can have labels."""
    coded = {_LETTER_CODES.get(code, code): text for code, text in labels.items()}
    codes = sorted(c for c in coded if not isinstance(c, str) and c % 1 == 0 and abs(c) < 2**31)
    texts = [coded[code].encode() + b"\0" for code in codes]
    sizes = [*map(len, texts)]
    numbers = [len(codes), sum(sizes), *np.cumsum([0, *sizes])[:-1], *codes]
    table = np.array(numbers, "<i4").tobytes() + b"".join(texts)
    content = struct.pack("<I", len(table)) + _name(name) + bytes(3) + table
    return tagged({"lbl": content}) if codes else b""


def _characteristics(described: Mapping[Any, Any]) -> bytes:
    entries = [(name, "_fv_base", base.lstrip("=")) for name, base in described["bases"].items()]
    for name, notes in described["notes"].items():
        texts = [str(len(notes)), *notes] if notes else []
        entries += [(name, f"note{number}", text) for number, text in enumerate(texts)]
    contents = (_name(owner) + _name(key) + text.encode() + b"\0" for owner, key, text in entries)
    return b"".join(tagged({"ch": struct.pack("<I", len(one)) + one}) for one in contents)
