"""What the readers of all formats share."""

import importlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Protocol

import numpy as np
import pandas as pd
lazy from chardet import detect

from cwmglm_cli.core.data.types import as_number, as_text, typed
from cwmglm_cli.core.errors import CwmglmError, InputError

PARQUET_SUFFIXES = (".parquet", ".pq")
TEXT = pd.StringDtype("pyarrow", np.nan)


@dataclass(frozen=True)
class Reading:
    """What the user says about a file, named as the options are. None leaves it to the file."""

    no_header: bool = False
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    na_values: tuple[str, ...] | None = None
    date_order: str | None = None
    hints: tuple[str, ...] = ()
    """The variable names as the user typed them, which find a header under a title."""
    as_text: tuple[str, ...] = ()
    """The columns that a fitted model knows as text, however their cells look in this file."""


class Table(Protocol):
    """An open data file."""

    columns: tuple[str, ...]
    is_whole_file: bool = True
    """Whether the file has no title, other sheet or the like beside the table."""

    def read(self, names: Sequence[str], *, for_copy: bool = False) -> pd.DataFrame:
        """Typed columns. `for_copy` leaves as it is what a model would have to refuse."""


def make_frame(
    columns: Mapping[str, Any], rows: int, **described: Mapping[str, Any]
) -> pd.DataFrame:
    """A frame over the given arrays, without copying them. Each keyword maps names to values."""
    frame = pd.DataFrame(dict(columns), index=pd.RangeIndex(rows), copy=False)
    for key, by_name in {"variable_labels": {}, "value_labels": {}, **described}.items():
        frame.attrs[key] = {name: by_name[name] for name in columns if by_name.get(name)}
    return frame


def for_a_model(frame: pd.DataFrame, na_values: Sequence[str] | None = None) -> pd.DataFrame:
    """Typed columns, without the cells whose word, number or label is among `na_values`."""
    attrs, frame.attrs = frame.attrs, {}
    for name in frame.columns:
        frame[name] = series = typed(frame[name])
        if na_values:
            labels, numbers = attrs["value_labels"].get(name, {}), [*map(as_number, na_values)]
            codes = [code for code, label in labels.items() if label in na_values]
            numbers += np.array(numbers, "f4").tolist() if series.dtype == np.float32 else []
            cells = as_text(series) if series.dtype.kind in "mM" else series
            listed = cells.isin([*codes, *na_values, *numbers]) & series.notna()
            frame[name] = series.mask(listed) if listed.any() else series
    frame.attrs = attrs | ({} if na_values is None else {"na_values": tuple(na_values)})
    return frame


def encoding_of(sample: bytes, choices: Sequence[str], otherwise: str) -> str:
    """UTF-8 wherever the bytes are valid in it."""
    if sample.isascii() and b"\0" not in sample:  # Spares most commands the import.
        return "utf-8"
    settings: Any = {"include_encodings": choices, "no_match_encoding": None}
    found = detect(sample, max_bytes=len(sample), compat_names=False, **settings)
    return found["encoding"] or otherwise


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(
            f"This file format needs the '{extra}' extra: pip install \"cwmglm-cli[{extra}]\"."
        ) from None


@contextmanager
def library_errors(prefix: str) -> Iterator[None]:
    """Report whatever a format's library raises: on a damaged file it can be any exception."""
    try:
        yield
    except CwmglmError, MemoryError, BrokenPipeError:
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        advice = " Name its encoding with --encoding." * ("encod" in cause or "codec" in cause)
        raise InputError(f"{prefix}: {cause}.{advice}") from error
