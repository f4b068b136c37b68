"""The files that figures are written to."""

from pathlib import Path

from cwmglm_cli.core.errors import InputError

SUFFIXES = (".png", ".svg", ".pdf")
SIGNATURE = "Drawn by cwmglm"


def file_format(path: str | Path) -> str:
    """The format that a file's extension names."""
    if (suffix := Path(path).suffix.lower()) not in SUFFIXES:
        raise InputError(
            f"Cannot write a figure to {path}: its name must end in .png, .svg or .pdf."
        )
    return suffix.removeprefix(".")


def is_own_figure(path: Path) -> bool:
    """Whether we wrote this file. A PDF has its metadata at the end, the others at the start."""
    try:
        with path.open("rb") as file:
            start = file.read(4096)
            file.seek(max(0, path.stat().st_size - 2**18))
            return SIGNATURE.encode() in start + file.read()
    except OSError:
        return False
