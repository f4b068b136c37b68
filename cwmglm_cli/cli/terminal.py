"""Standard output carries the result. Messages and progress go to standard error."""

import os
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TextIO

lazy from rich import console, progress

from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.processes import PAINTER_THREAD
from cwmglm_cli.output.characters import encodable, printable
lazy from cwmglm_cli.core.runtime import Progress

_QUIET_SECONDS = 0.7


def write(text: str, encoding: str | None = None) -> None:
    """Print a result: in `encoding` if it is a document, or else as the reader can show it."""
    try:
        if encoding and hasattr(sys.stdout, "buffer"):
            sys.stdout.buffer.write(text.encode(encoding, "replace"))
        else:
            sys.stdout.write(_readable(text, sys.stdout))
        sys.stdout.flush()
    except BrokenPipeError:
        abandon(sys.stdout)
    except OSError as error:
        abandon(sys.stdout)
        raise InputError(f"Cannot write standard output: {error.strerror}.") from None


def say(message: str) -> None:
    """Print a message on standard error."""
    if sys.stderr is None:
        return
    text = "\n".join(map(printable, message.split("\n")))
    try:
        print(_readable(text, sys.stderr), file=sys.stderr, flush=True)
    except OSError:
        abandon(sys.stderr)


def _readable(text: str, stream: TextIO) -> str:
    """On Windows, what reads a pipe may take it for any code page, so our own marks are ASCII."""
    return encodable(text, stream.encoding, sys.platform == "win32" and not stream.isatty())


def warn(warnings: Iterable[str]) -> None:
    """Print each distinct warning."""
    for warning in dict.fromkeys(warnings):
        say(f"Warning: {warning}")


def abandon(stream: TextIO) -> None:
    """Discard what is left for a stream that failed, which Python would complain of at exit."""
    with suppress(OSError, ValueError), open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


@contextmanager
def progress_bar() -> Iterator[Progress | None]:
    """The API's `progress` argument. A bar appears only on a terminal, and only for long work."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield None
        return
    state: list[Any] = ["Working", 0, None]
    finished = threading.Event()

    def listen(description: str, done: int, total: int | None) -> None:
        state[:] = description, done, total

    painter = threading.Thread(None, _paint, PAINTER_THREAD, (state, finished), daemon=True)
    painter.start()
    try:
        yield listen
    finally:
        finished.set()
        painter.join()


def _paint(state: list[Any], finished: threading.Event) -> None:
    if finished.wait(_QUIET_SECONDS):
        return
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TextColumn("{task.fields[count]}"),
        progress.TimeElapsedColumn(),
    )
    screen = console.Console(stderr=True)
    with progress.Progress(
        *columns, console=screen, transient=True, auto_refresh=False, redirect_stdout=False
    ) as bar:
        task = bar.add_task("", total=None, count="")
        while not finished.wait(0.1):
            description, done, total = state
            bar.tasks[0].total, bar.tasks[0].finished_time = total, None  # A new stage may start.
            count = f"{done:,}/{total:,}" if total else f"{done:,}" if done else ""
            bar.update(task, description=description, completed=done, count=count, refresh=True)
