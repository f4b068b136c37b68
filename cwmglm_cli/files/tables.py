"""What the readers of all formats share."""

import codecs
import importlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import ModuleType
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.extensions import ExtensionArray

from cwmglm_cli.core.errors import CwmglmError, InputError

Array = NDArray[Any]
Column = Array | ExtensionArray
LARGEST_EXACT_INTEGER = 2**53


class Table(Protocol):
    """An open data file."""

    @property
    def columns(self) -> tuple[str, ...]: ...

    @property
    def is_whole_file(self) -> bool:
        """Whether the file has no title, other sheet or the like beside the table."""

    def read(self, names: Sequence[str]) -> pd.DataFrame:
        """These columns as a model needs them: numbers or text."""

    def copy(self) -> pd.DataFrame:
        """Every column as another file needs it."""


def make_frame(
    columns: Mapping[str, Any], rows: int, **attributes: Mapping[str, Any]
) -> pd.DataFrame:
    """A frame over the given arrays, without copying them. Each attribute maps names to values."""
    frame = pd.DataFrame(dict(columns), index=pd.RangeIndex(rows), copy=False)
    for key, by_name in {"variable_labels": {}, "value_labels": {}, **attributes}.items():
        frame.attrs[key] = {name: by_name[name] for name in columns if by_name.get(name)}
    return frame


class Levels:
    """Collects a text column block by block, holding each distinct value once."""

    def __init__(self) -> None:
        self._codes = bytearray()
        self._code_of: dict[Any, int] = {}

    def add(self, values: Array) -> None:
        codes, distinct = pd.factorize(values)
        known = self._code_of
        recode = np.array([known.setdefault(v, len(known)) for v in distinct.tolist()], np.int32)
        self._codes += recode[codes].data

    def truncate(self, rows: int) -> None:
        del self._codes[4 * rows :]

    @property
    def codes(self) -> Array:
        return np.frombuffer(self._codes, np.int32)

    @property
    def values(self) -> list[Any]:
        return list(self._code_of)

    def column(self, to_text: Callable[[Any], str]) -> Column:
        return text_column([to_text(value) for value in self._code_of], self.codes)


def text_column(levels: Sequence[str], codes: Array) -> Column:
    """The level of each code, with blanks missing, in pandas' own type for text."""
    # The extra level makes the type text even if all the others are blank.
    distinct = pd.Series(["text", *(text if text.strip() else np.nan for text in levels)])
    return distinct.array[1:].take(codes)


def model_column(series: "pd.Series[Any]") -> Column:
    """A column of any type as numbers, or else as text."""
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "iuf":
        return np.ascontiguousarray(series.to_numpy())
    if isinstance(series.dtype, pd.CategoricalDtype):
        series = series.astype(object)
    kind = pd.api.types.infer_dtype(series, skipna=True)
    if kind in ("boolean", "integer", "floating", "mixed-integer-float", "decimal", "empty"):
        return series.to_numpy(np.float64, na_value=np.nan)
    try:
        codes, levels = pd.factorize(series)
    except (TypeError, NotImplementedError):
        raise InputError(f"{series.name} holds lists or records, not single values.") from None
    return text_column([*map(str, levels), ""], codes)


def _as_cp1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("cwmglm-cp1252", _as_cp1252)


def decode(raw: bytes) -> str:
    """UTF-8, in which other bytes are cp1252: Stata carries old labels into new files unchanged."""
    return raw.decode("utf-8", "cwmglm-cp1252")


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(
            f"This file format needs the '{extra}' extra: pip install 'cwmglm-cli[{extra}]'."
        ) from None


@contextmanager
def library_errors(prefix: str) -> Iterator[None]:
    """Report whatever a format's library raises: on a damaged file it can be any exception."""
    try:
        yield
    except (CwmglmError, MemoryError, BrokenPipeError):
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        raise InputError(f"{prefix}: {cause}.") from error
