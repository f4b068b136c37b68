"""Add columns to a user's data, and write new tables."""

import os
import sys
from collections.abc import Collection, Generator, Iterable, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name

import pandas as pd

from cwmglm_cli.core.data.types import BY_COLUMN, as_quantity
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.files.atomic import atomic_write, check_writable, is_stream, locked, write_errors
from cwmglm_cli.files.dta import appender
from cwmglm_cli.files.dta.formats import with_first_days
from cwmglm_cli.files.dta.reader import StataTable
from cwmglm_cli.files.reading import DataFile
from cwmglm_cli.files.storage import check_storable
from cwmglm_cli.files.tables import Table, import_extra, library_errors
from cwmglm_cli.files.text.appender import appended_text
from cwmglm_cli.files.text.reader import TextTable
from cwmglm_cli.files.text.writer import text_blocks

_DELIMITERS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}
# Each module is imported only when its format is written.
_WRITERS = {
    ".dta": "dta.writer:write_dta",
    ".xlsx": "foreign.excel:write_xlsx",
    ".parquet": "foreign.parquet:write_parquet",
    ".sav": "foreign.readstat:write_sav",
}
TABLE_SUFFIXES = (*_DELIMITERS, *_WRITERS)


def check_target(
    path: str | Path, *, replace: bool, suffixes: Collection[str] | None = None
) -> None:
    """Refuse, before any work starts, an output file that could not or should not be written."""
    if str(path) == "-":
        return
    path = Path(path).expanduser()
    with write_errors(path):
        _check_place(path, replace)
    suffix = path.suffix.lower()
    if suffixes is not None and suffix not in suffixes:
        raise InputError(f"Cannot tell the format of {path}. End it in {', '.join(suffixes)}.")
    if suffix == ".xlsx":
        import_extra("openpyxl", "excel")


def _check_place(path: Path, replace: bool) -> None:
    if is_stream(path):
        return
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file.")
    if path.exists() and not replace:
        raise InputError(f"{path} already exists. Add --replace to overwrite it.")
    if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
        raise InputError(f"Cannot write {path}: it is read-only.")
    folder = Path(os.path.realpath(path)).parent
    if not folder.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {folder}.")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise InputError(f"Cannot write {path}: the folder {folder} is read-only.")
    check_writable(path)


def csv_text(frame: pd.DataFrame) -> str:
    """The table as CSV: exact numbers, blanks for missing, and no cell that runs as a formula."""
    return b"".join(text_blocks(with_first_days(frame), ",")).decode()


def write_frame(frame: pd.DataFrame, path: str | Path) -> None:
    """Write a new table in the format of the extension; `-` is CSV on standard output."""
    check_target(path, replace=True, suffixes=TABLE_SUFFIXES)
    path = Path(path)
    suffix = _suffix(path)
    check_storable(frame, suffix)
    frame = frame if suffix == ".dta" else with_first_days(frame)
    if suffix in _DELIMITERS:
        _write_bytes(text_blocks(frame, _DELIMITERS[suffix]), path)
    else:
        with atomic_write(path) as draft, library_errors(f"Cannot write {path}"):
            resolve_name(f"cwmglm_cli.files.{_WRITERS[suffix]}")(frame, draft)


def plan_columns(
    source: DataFile,
    names: Sequence[str],
    *,
    out: str | Path | None,
    write_back: bool,
    replace: bool,
) -> ColumnWriter:
    """Check, before the fit, that columns with these names can be written where they are to go."""
    if write_back and out is not None:
        raise InputError("Give either --out FILE or --write-back, not both.")
    if not write_back and out is None:
        raise InputError("New columns need a place to go. Add --out FILE, or --write-back.")
    if write_back and source.is_piped:
        raise InputError(f"--write-back needs a file, not {source.name}. Use --out FILE.")
    for position, name in enumerate(names):
        if not name or name != name.strip() or not name.isprintable():
            raise InputError(f"{name!r} cannot be the name of a column.")
        if name in names[:position]:
            raise InputError(f"Two new columns are both named {name}. Rename one.")
    target = source.path if out is None else Path(out).expanduser()
    writer = ColumnWriter(source, target, write_back, replace)
    with source.table() as table:
        writer.check(table, names)
        in_place = writer.appends_bytes(table)
    if not in_place:  # What would stop the copy is met now, and not after the fit.
        check_storable(
            source.read_all_for_copy(), _suffix(target), len({*names} - {*source.columns})
        )
    return writer


@dataclass(frozen=True)
class ColumnWriter:
    source: DataFile
    target: Path
    write_back: bool
    replace: bool

    def write(self, columns: pd.DataFrame, quantities: Collection[str] = ()) -> None:
        """Write `columns`, which has one row for each of the source's, and labels in `attrs`.

        The model's `quantities` are numbers in a copy, even if 9.5 and 9.50 made them text.
        """
        lock = locked(self.target) if self.write_back else nullcontext()
        with write_errors(self.target), lock:
            # Windows cannot rename over an open file, so the source is closed before each write.
            with self.source.table() as table:
                stamp = self.source.stamp()
                self.source.check_unchanged(table)
                self.check(table, list(columns.columns))
                in_place = self.appends_bytes(table)
            if in_place:
                with closing(self._blocks(columns, stamp)) as blocks:
                    _write_bytes(blocks, self.target)
            else:
                frame = self.source.read_all_for_copy()
                for name in set(quantities).intersection(frame.attrs.get("from_text", ())):
                    frame[name] = as_quantity(frame[name])
                write_frame(_with_columns(frame, columns), self.target)

    def check(self, table: Table, names: Sequence[str]) -> None:
        in_place = self.appends_bytes(table)
        if self.write_back and not in_place:
            raise InputError(
                f"--write-back works on .dta and text files, and rewriting {self.source.name} "
                "could lose part of it. Use --out FILE."
            )
        if not self.write_back and self._is_source():
            raise InputError(
                f"--out {self.target} is the data file itself. Use --write-back, or another name."
            )
        suffixes = None if in_place else TABLE_SUFFIXES
        check_target(self.target, replace=self.replace or self.write_back, suffixes=suffixes)
        if not self.replace and (clashes := [name for name in names if name in table.columns]):
            raise InputError(
                f"{self.source.name} already has {', '.join(clashes[:5])}. "
                "Choose another name, or add --replace to overwrite."
            )
        if in_place and isinstance(table, StataTable):
            appender.check_new_variables(table.layout, names)
        elif in_place and isinstance(table, TextTable):
            " ".join(names).encode(table.file.encoding)
        elif _suffix(self.target) == ".dta":
            for name in set(names).difference(table.columns):
                appender.check_name(name)

    def _is_source(self) -> bool:
        if self.source.is_piped or str(self.target) == "-":
            return False
        return os.path.exists(self.target) and self.target.samefile(self.source.path)

    def appends_bytes(self, table: Table) -> bool:
        """Whether the target is the source's own format, so that its bytes can be kept."""
        suffix = _suffix(self.target)
        if isinstance(table, StataTable):
            known = table.layout.release.number in appender.APPENDABLE_RELEASES
            return self.write_back or (known and suffix == ".dta")
        if not isinstance(table, TextTable):
            return False
        if str(self.target) == "-":  # What goes down a pipe has to be plain CSV.
            return table.is_plain_csv
        return (
            suffix == _suffix(self.source.path) or _DELIMITERS.get(suffix) == table.file.delimiter
        )

    def _blocks(self, columns: pd.DataFrame, stamp: object) -> Generator[bytes]:
        """The new file. The source is open only until its last block has been taken."""
        with self.source.table() as table:
            if isinstance(table, TextTable):
                yield from appended_text(table, columns)
            elif isinstance(table, StataTable):
                yield from appender.appended_dta(table.layout, columns)
        # An editor takes no lock, so it may have saved the file while we were copying it.
        if self.source.stamp() != stamp:
            raise self.source.changed_error()


def _with_columns(frame: pd.DataFrame, columns: pd.DataFrame) -> pd.DataFrame:
    labels = columns.attrs.get("variable_labels", {})
    for name in columns.columns:
        frame[name] = columns[name].array
    for key in BY_COLUMN:  # A newly labelled column is a new variable.
        frame.attrs[key] = {n: v for n, v in frame.attrs.get(key, {}).items() if n not in labels}
    frame.attrs["variable_labels"] |= labels
    frame.attrs["from_text"] = [n for n in frame.attrs.get("from_text", ()) if n not in columns]
    return frame


def _suffix(path: Path) -> str:
    return ".csv" if str(path) == "-" else path.suffix.lower()


def _write_bytes(blocks: Iterable[bytes], path: Path) -> None:
    if str(path) != "-":
        with atomic_write(path) as draft, draft.open("wb") as out:
            out.writelines(blocks)
    elif hasattr(sys.stdout, "buffer"):
        with write_errors("standard output"):
            sys.stdout.flush()
            sys.stdout.buffer.writelines(blocks)
            sys.stdout.buffer.flush()
    else:  # A notebook's output takes only text.
        sys.stdout.writelines(block.decode(errors="replace") for block in blocks)
