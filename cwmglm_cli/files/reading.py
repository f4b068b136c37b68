"""Open a data file, and read the columns that a model needs."""

import os
import shutil
import sys
import tempfile
import weakref
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import islice
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, BinaryIO

import pandas as pd

from cwmglm_cli.core.errors import InputError, did_you_mean
from cwmglm_cli.files.atomic import is_stream
from cwmglm_cli.files.tables import PARQUET_SUFFIXES, Reading, Table, for_a_model, library_errors

# The formats that a library opens by name. Each module is imported only when it is needed.
_TABLES = {
    "parquet:ParquetTable": PARQUET_SUFFIXES,
    "excel:ExcelTable": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    "readstat:ReadstatTable": (".sav", ".zsav", ".por", ".sas7bdat", ".xpt"),
    "rds:RdsTable": (".rds",),
}
_UNREAD_FORMATS = {
    ".numbers": "Save it as .xlsx or .csv.",
    **dict.fromkeys((".rdata", ".rda"), "Save the data frame with saveRDS."),
    **dict.fromkeys((".gz", ".bz2", ".xz", ".zip"), "Unpack it, or pipe it in as -."),
}


class DataFile:
    """A file in the format of its extension; `-` is delimited text on standard input.

    It remembers what was read, so that a writer can tell if that has changed.
    """

    def __init__(self, path: str | Path, reading: Reading) -> None:
        self.path = path = Path(path).expanduser()
        self.is_piped = str(path) == "-" or is_stream(path)
        self.name = "standard input" if str(path) == "-" else str(path)
        self.origin = ""
        """The sheet, or an encoding other than UTF-8. Known once columns have been read."""
        self._reading = reading
        self._spool = self._spool_pipe() if self.is_piped else None
        self._read: dict[Hashable, pd.Series[Any]] = {}
        self._kept: dict[tuple[str, object], Any] = {}
        self._stamp = self.stamp()
        with self.table() as table:
            self.columns: tuple[str, ...] = table.columns

    def read(self, names: Sequence[str] | None = None) -> pd.DataFrame:
        """Typed columns, with their labels in `attrs`."""
        with self.table() as table:
            wanted = list(dict.fromkeys(self.columns if names is None else names))
            if absent := sorted(set(wanted).difference(table.columns)):
                suggestion = did_you_mean(absent[0], table.columns)
                raise InputError(f"{self.name} has no variable '{absent[0]}'.{suggestion}")
            frame = for_a_model(table.read(wanted), self._reading.na_values)
        if not len(frame):
            raise InputError(f"{self.name} has no rows of data.")
        self.origin = frame.attrs.get("origin", "")
        self._read = dict(pd.DataFrame(frame, copy=False).items()) | self._read
        return frame

    def read_all_for_copy(self) -> pd.DataFrame:
        """Every column, in the rows of `read`. Numbers that `--na-values` lists stay numbers."""
        with self.table() as table:
            self.check_unchanged(table)
            copy: pd.DataFrame = self._once(
                "copy", lambda: table.read(table.columns, for_copy=True)
            )
        return copy.copy(deep=False)

    @contextmanager
    def table(self) -> Iterator[Table]:
        """The file as it is now. Another run may have added columns since it was opened."""
        suffix = ".parquet" if self.path.is_dir() else self.path.suffix.lower()
        kind = next((kind for kind, suffixes in _TABLES.items() if suffix in suffixes), None)
        if suffix in _UNREAD_FORMATS:
            raise InputError(f"Cannot read {suffix} files ({self.path}). {_UNREAD_FORMATS[suffix]}")
        try:
            if kind and not self._spool and self.path.stat():
                opener = resolve_name(f"cwmglm_cli.files.foreign.{kind}")
                yield self._once("table", lambda: opener(self.path, self._reading))
                return
            with nullcontext(self._spool) if self._spool else self.path.open("rb") as handle:
                handle.seek(0)
                is_stata = suffix == ".dta" or handle.read(11) == b"<stata_dta>"
                kind = "dta.reader:StataTable" if is_stata else "text.reader:TextTable"
                yield resolve_name(f"cwmglm_cli.files.{kind}")(handle, self.name, self._reading)
        except BrokenPipeError:
            raise
        except UnicodeEncodeError as error:
            text = error.object[error.start : error.end]
            raise InputError(
                f"The encoding of {self.name} has no '{text}'. Use another format."
            ) from None
        except UnicodeError:
            stated = self._reading.encoding or "UTF-8, UTF-16 or cp1252"
            raise InputError(
                f"{self.name} is not text in {stated}. Name its encoding, as in --encoding cp1250. "
                "Other formats are known by their extension, such as .dta, .xlsx or .sav."
            ) from None
        except FileNotFoundError:
            others = (path.name for path in islice(self.path.parent.glob("*.*"), 1000))
            advice = did_you_mean(self.path.name, others)
            raise InputError(f"There is no file {self.path}.{advice}") from None
        except OSError as error:
            raise InputError(f"Cannot read {self.name}: {error.strerror or error}.") from error

    def check_unchanged(self, table: Table) -> None:
        """Refuse `table` unless the columns that were read still hold the same values."""
        if self.stamp() == self._stamp:
            return
        if self._read and set(self._read) <= set(table.columns):
            frame = for_a_model(table.read([*map(str, self._read)]), self._reading.na_values)
            if all(frame[name].equals(old) for name, old in self._read.items()):
                return
        raise self.changed_error()

    def changed_error(self) -> InputError:
        return InputError(
            f"{self.name} changed after it was read, so the results may not match its rows. "
            "Nothing was written. Run the command again."
        )

    def _once(self, what: str, make: Callable[[], Any]) -> Any:
        """Made again only if the file has changed."""
        if (key := (what, self.stamp())) not in self._kept:
            self._kept[key] = make()
        return self._kept[key]

    def _spool_pipe(self) -> BinaryIO:
        """A pipe can be read once only, so keep it in a nameless file."""
        is_input = str(self.path) == "-"
        if is_input and (sys.stdin is None or sys.stdin.isatty()):
            raise InputError("- reads CSV from standard input, but nothing is piped in.")
        with library_errors(f"Cannot read {self.name}"):
            spool = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, spool.close)
            with nullcontext(sys.stdin.buffer) if is_input else self.path.open("rb") as pipe:
                shutil.copyfileobj(pipe, spool)
        return spool

    def stamp(self) -> tuple[int, ...] | None:
        """Changes whenever the file does."""
        if self.is_piped or not os.path.exists(self.path):
            return None
        status = self.path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
