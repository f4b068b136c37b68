"""The `cwmglm` command: its registry, and the one place where errors become exit codes."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Sequence
from types import FrameType

import typer

from cwmglm_cli.cli.parsing import parse
from cwmglm_cli.cli.terminal import abandon, say
from cwmglm_cli.core.errors import FitError, InputError

# Each name is a module of this package that holds a `@command` of that name. Only the one that
# runs is imported.
COMMANDS = {
    "fit": "Fit one model and print its tables.",
    "select": "Rank a grid of class counts, covariance models and families.",
    "show": "Print a saved model's tables again.",
    "predict": "Memberships and predictions for any rows.",
    "bootstrap": "Bootstrap standard errors and intervals.",
    "compare": "Rank saved models, with criteria made comparable.",
    "margins": "Predictive margins and average marginal effects.",
    "lincom": "Functions of the estimates, with standard errors.",
    "test": "A joint Wald test of hypotheses about the estimates.",
    "relate": "Relate the classes to outcomes or predictors, in three steps.",
    "table": "One table for a journal: Word, LaTeX, HTML, Markdown or Excel.",
    "simulate": "Draw rows from a saved model.",
    "impute": "Fill missing values from a mixture.",
    "dp": "A Dirichlet-process mixture of regressions, with no k to choose.",
    "plot": "Draw one figure of a saved model.",
    "report": "Write one HTML page of tables, figures and diagnostics.",
}
NO_FIT, BAD_INPUT = 1, 2
_SECONDS_TO_UNWIND = 0.6


class _Stopped(SystemExit):
    """A signal asked us to stop."""

    def __init__(self, number: int) -> None:
        super().__init__(128 + number)
        self.number = number


def main() -> None:
    """Run the command line as a process of its own."""
    # The engine has its own threads, and starting those of BLAS takes longer than a small fit.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(200_000)  # Imports make many objects and little garbage.
    if sys.stdout is None:  # Closed, as by >&-.
        sys.stdout = open(os.devnull, "w")  # noqa: SIM115
    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)
    try:
        code = run(sys.argv[1:])
    except _Stopped as stop:
        # A shell leaves its loop only if the command dies of the signal.
        signal.signal(stop.number, signal.SIG_DFL)
        signal.raise_signal(stop.number)
        raise
    gc.freeze()  # Spares the interpreter a last walk over pandas.
    sys.exit(code)


def run(arguments: Sequence[str]) -> int:
    """Run one command line and return its exit code."""
    try:
        return parse(COMMANDS, arguments)()
    except BrokenPipeError:
        abandon(sys.stdout)
        return 0
    except typer.TyperException as error:
        return _fail(BAD_INPUT, error.format_message())
    except InputError as error:
        return _fail(BAD_INPUT, str(error))
    except FitError as error:
        return _fail(NO_FIT, str(error))
    except MemoryError:
        return _fail(NO_FIT, "Out of memory. Try fewer rows, variables or classes, or --jobs 1.")
    except Exception as error:
        if os.environ.get("CWMGLM_DEBUG"):
            raise
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        return _fail(NO_FIT, f"Unexpected {cause}. Set CWMGLM_DEBUG=1 to see where, and report it.")


def _fail(code: int, message: str) -> int:
    say(f"Error: {message}")
    return code


def _stop(number: int, _: FrameType | None) -> None:
    """Unwind, which removes partial files, but do not wait long for a busy worker thread."""
    signal.signal(number, signal.SIG_IGN)
    deadline = threading.Timer(_SECONDS_TO_UNWIND, os._exit, [128 + number])
    deadline.daemon = True
    deadline.start()
    raise _Stopped(number)
