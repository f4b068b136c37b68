"""Forked workers, for tasks made of many small numpy calls, which threads cannot overlap."""

import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any
lazy from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
lazy from multiprocessing import current_process, get_context

PAINTER_THREAD = "cwmglm progress"
"""The name of a thread that takes no lock that a worker needs."""
_inherited: list[Callable[[int], Any]] = []


def can_fork() -> bool:
    """Forking is safe only on Linux, and only while no other thread could hold a lock."""
    alone = sum(thread.name != PAINTER_THREAD for thread in threading.enumerate()) == 1
    return sys.platform == "linux" and alone and not current_process().daemon


def map_forked[T, U](function: Callable[[T], U], items: Sequence[T], workers: int) -> Iterator[U]:
    """Results in order. The workers inherit the function and its data, so neither is copied."""
    lifeline, held = os.pipe()
    inheritance = (lambda index: function(items[index]), lifeline, held)
    pool = ProcessPoolExecutor(workers, get_context("fork"), _adopt, inheritance)
    try:
        # Python warns of the idle threads of BLAS and Arrow, which both look after their own forks.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            futures = [pool.submit(_run, index) for index in range(len(items))]
        for future in futures:
            yield future.result()
    except BrokenProcessPool:
        raise MemoryError("a worker process was killed") from None
    finally:
        os.close(held)
        os.close(lifeline)
        pool.shutdown()


def _adopt(task: Callable[[int], Any], lifeline: int, held: int) -> None:
    """A worker ends as soon as its parent lets go of the pipe, even if the parent was killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    os.close(held)
    _inherited.append(task)

    def watch() -> None:
        os.read(lifeline, 1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _run(index: int) -> Any:
    return _inherited[-1](index)
