"""Replace a file in one step, so that a failure leaves the old content whole."""

import os
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

lazy from filelock import FileLock

from cwmglm_cli.core.errors import InputError


@contextmanager
def atomic_write(path: str | Path) -> Iterator[Path]:
    """Give a temporary file with the extension of `path`, and put it in place on success.

    A symbolic link stays a link, and an existing file keeps its permissions.
    """
    path = Path(path).expanduser()
    with write_errors(path), _termination_as_exit():
        place = _pipe_copy if is_stream(path) else _rename
        with place(path) as draft:
            yield draft


@contextmanager
def write_errors(path: str | Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        in_use = isinstance(error, PermissionError) and sys.platform == "win32"
        advice = " If another program has it open, close it there." * in_use
        raise InputError(f"Cannot write {path}: {error.strerror or error}.{advice}") from error


def check_writable(path: Path) -> None:
    """Fail now if the name is invalid, the folder takes no file, or a program holds this one."""
    if path.exists():
        path.open("r+b").close()
    trial = Path(os.path.realpath(path)).with_name(
        f".cwmglm-{os.urandom(6).hex()}{path.name[-50:]}"
    )
    trial.touch(exist_ok=False)
    trial.unlink()


def is_stream(path: Path) -> bool:
    """Whether `path` is a pipe or a device, which can be written to but must not be replaced."""
    return path.is_fifo() or path.is_char_device()


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait for other runs that are rewriting `path`, and hold them off meanwhile."""
    if sys.platform == "win32":  # An open file cannot be replaced there, so lock a stand-in.
        with FileLock(Path(tempfile.gettempdir(), f"cwmglm-{path.resolve().name}.lock")):
            yield
    else:
        import fcntl

        while True:
            with path.open("r+b") as handle:
                fcntl.flock(handle, fcntl.LOCK_EX)
                # The run that we waited for may have put a new file under this name.
                if os.path.samestat(os.fstat(handle.fileno()), path.stat()):
                    yield
                    return


@contextmanager
def _rename(path: Path) -> Iterator[Path]:
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".cwmglm-{os.urandom(6).hex()}{path.suffix}")
    try:
        # A draft of private data is private too, until it takes the old file's permissions.
        draft.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        yield draft
        with draft.open("r+b") as handle:
            os.fsync(handle.fileno())
        if target.exists():
            _copy_permissions(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _pipe_copy(path: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, f"draft{path.suffix}")
        yield draft
        with draft.open("rb") as content, path.open("wb") as pipe:
            shutil.copyfileobj(content, pipe)


def _copy_permissions(old: Path, new: Path) -> None:
    if sys.platform != "win32":
        status = old.stat()
        for owner in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(OSError):  # Only root may give a file away.
                os.chown(new, *owner)
    with suppress(PermissionError):  # Some network drives have no permissions to set.
        shutil.copystat(old, new)
        os.utime(new)


@contextmanager
def _termination_as_exit() -> Iterator[None]:
    """Let `kill` unwind the stack, so that the draft is removed."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
