"""Refuse, before any work starts, output files that would destroy something."""

import os
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from cwmglm_cli.cli.command import Given
from cwmglm_cli.cli.options import MATRIX_FILES, OUTPUT_FILES
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.long_table import BOOTSTRAP_COLUMNS, ESTIMATE_COLUMNS, POOLED_COLUMNS
from cwmglm_cli.files.reading import DataFile
from cwmglm_cli.files.tables import Reading
from cwmglm_cli.files.writing import TABLE_SUFFIXES, check_target
from cwmglm_cli.output.figures.files import SUFFIXES, is_own_figure
from cwmglm_cli.stata.varlist import listed
from cwmglm_cli.stata.vocabulary import flag

_INPUTS = ("data", "model", "test")


def check_targets(given: Given) -> None:
    """No output is an input or another output, and those that hold no data can be written."""
    taken = {path: "an input" for name in _INPUTS for path in _files(listed(given.get(name)))}
    for name in OUTPUT_FILES:
        if given.get(name) == "":
            raise InputError(f"{flag(name)} is empty: name a file.")
        for path in _files([given.get(name)]):
            if role := next((role for other, role in taken.items() if _same(path, other)), None):
                fix = "Use --write-back, or" if name == "out" and "write_back" in given else "Use"
                raise InputError(f"{flag(name)} {path} is also {role}. {fix} another name.")
            taken[path] = f"the file of {flag(name)}"
    _check_rewritable(given, "save", None, _is_saved_model)
    _check_rewritable(given, "estimates", TABLE_SUFFIXES, _is_estimates_table)
    _check_rewritable(given, "covariance", TABLE_SUFFIXES, _is_covariance_matrix)
    _check_rewritable(given, "plot", SUFFIXES, is_own_figure)
    for name in MATRIX_FILES:
        _check_rewritable(given, name, TABLE_SUFFIXES, lambda path: False)


def _check_rewritable(
    given: Given,
    name: str,
    suffixes: Collection[str] | None,
    is_own_kind: Callable[[Path], bool],
) -> None:
    """Check an option's file, which a rerun may overwrite without `--replace` if it is its kind."""
    if given.get(name) is None:
        return
    if given[name] == "-":
        raise InputError(f"{flag(name)} needs a file. To choose what is printed, use --format.")
    path = Path(given[name]).expanduser()
    check_target(path, replace=True, suffixes=suffixes)
    if not given.get("replace") and path.is_file() and path.stat().st_size:
        check_target(path, replace=is_own_kind(path))


def _files(paths: Iterable[object]) -> list[str]:
    return [os.path.expanduser(str(path)) for path in paths if path and path != "-"]


def _same(first: str, second: str) -> bool:
    if os.path.exists(first) and os.path.exists(second):
        return os.path.isfile(first) and os.path.samefile(first, second)
    return os.path.realpath(first) == os.path.realpath(second)


def _is_saved_model(path: Path) -> bool:
    if not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        return b'"cwmglm model"' in file.read(4096)


def _is_estimates_table(path: Path) -> bool:
    """Whether the file holds one table of estimates, and nothing that a user has added."""
    try:
        with DataFile(path, Reading()).table() as table:
            keys = [name for name in table.columns if name.startswith("at_")]
            own = tuple(name for name in table.columns if name not in keys)
            if own not in [
                ESTIMATE_COLUMNS + more for more in ((), BOOTSTRAP_COLUMNS, POOLED_COLUMNS)
            ]:
                return False
            repeats = table.read(["class", "block", "term", *keys]).duplicated().any()
            return table.is_whole_file and not repeats
    except InputError:
        return False


def _is_covariance_matrix(path: Path) -> bool:
    """Whether the file holds a square matrix with our labels, and nothing else."""
    try:
        with DataFile(path, Reading()).table() as table:
            if table.columns[0] != "parameter" or not table.is_whole_file:
                return False
            names = table.read(["parameter"])["parameter"].astype(str)
            return len(names) == len(table.columns) - 1 and bool(names.str.match(r"\[\d+\]").all())
    except InputError:
        return False
