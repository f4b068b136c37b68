"""Where work runs and who hears of its progress. Results never depend on either."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from cwmglm_cli.core.processes import can_fork, map_forked
from cwmglm_cli.core.specification import whole_number

Progress = Callable[[str, int, int | None], None]
"""Called with what is being done, how much of it is finished, and the total if that is known."""
Scheduler = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
"""Applies a function to items elsewhere, and yields the results in order."""
_BUFFERED_NUMBERS = 256


class _Pool:
    """Threads that start when they are first needed, and again after `stop`."""

    def __init__(self, size: int) -> None:
        self.size, self.threads = size, ThreadPoolExecutor(size)

    def stop(self) -> None:
        self.threads.shutdown(cancel_futures=True)
        self.threads = ThreadPoolExecutor(self.size)


@dataclass(frozen=True)
class _Runtime:
    pool: _Pool | None = None
    scheduler: Scheduler | None = None
    progress: Progress | None = None
    at_checkpoint: Callable[[], None] | None = None
    stopped: threading.Event = field(default_factory=threading.Event)


_current: ContextVar[_Runtime | None] = ContextVar("runtime", default=None)


@cache
def _blas() -> Any:
    # Freeing one large block makes glibc keep, not return, the memory of a chunk's temporaries.
    np.empty(30 * 2**20, np.uint8)
    return ThreadpoolController()


@contextmanager
def running(
    jobs: int | None = None,
    scheduler: Scheduler | None = None,
    progress: Progress | None = None,
    at_checkpoint: Callable[[], None] | None = None,
) -> Iterator[None]:
    """Run the core on `jobs` cores, with BLAS held to one. An inner use changes nothing.

    `at_checkpoint` is called often, and may raise to end work that is no longer wanted.
    """
    if _current.get() is not None:
        yield
        return
    cores = os.process_cpu_count() or 1
    threads = cores if jobs is None else min(whole_number("jobs", jobs, 1), 4 * cores)
    pool = _Pool(threads) if threads > 1 else None
    runtime = _Runtime(pool, scheduler, progress, at_checkpoint)
    token = _current.set(runtime)
    try:
        # Overflow and NaN are how a run fails; the drivers look for them.
        with _blas().limit(limits=1), np.errstate(all="ignore"):
            # Under a longer buffer, numpy copies what it broadcasts, which halves its speed.
            np.setbufsize(_BUFFERED_NUMBERS)
            yield
    finally:
        _current.reset(token)
        runtime.stopped.set()
        if runtime.pool:
            runtime.pool.stop()


def checkpoint() -> None:
    """End a worker thread's task if its caller has left, as on Ctrl-C."""
    if (runtime := _current.get()) and runtime.stopped.is_set():
        raise CancelledError
    if runtime and runtime.at_checkpoint:
        runtime.at_checkpoint()


def report_progress(description: str, done: int, total: int | None = None) -> None:
    """Tell the listener, if there is one, how far the work has come."""
    if (runtime := _current.get()) and runtime.progress:
        runtime.progress(description, done, total)


def _as_task[T, U](function: Callable[[T], U], item: T) -> U:
    """Run with no pool, so that nested maps cannot wait for their own threads."""
    runtime = _current.get()
    token = _current.set(runtime and replace(runtime, pool=None, scheduler=None, progress=None))
    try:
        checkpoint()
        return function(item)
    finally:
        _current.reset(token)


def _remotely[T, U](function: Callable[[T], U]) -> Callable[[T], U]:
    def task(item: T) -> U:
        with running(jobs=1):
            return function(item)

    return task


def map_threads[T, U](function: Callable[[T], U], items: Sequence[T]) -> Iterator[U]:
    """Results in order, computed on this machine's threads."""
    runtime = _current.get()
    if len(items) == 1:
        yield function(items[0])
    elif runtime is None or runtime.pool is None:
        yield from (_as_task(function, item) for item in items)
    else:
        submit = runtime.pool.threads.submit
        futures = [submit(copy_context().run, _as_task, function, i) for i in items]
        futures.reverse()
        while futures:
            yield futures.pop().result()


def _map_cores[T, U](function: Callable[[T], U], items: Sequence[T], threads: bool) -> Iterator[U]:
    runtime = _current.get()
    if runtime and runtime.pool and len(items) > 1:
        runtime.pool.stop()
        if can_fork():
            return map_forked(
                partial(_as_task, function), items, min(runtime.pool.size, len(items))
            )
    return map_threads(function, items) if threads else map(function, items)


def map_tasks[T, U](
    function: Callable[[T], U], items: Sequence[T], description: str = "", threads: bool = True
) -> list[U]:
    """Results in order of tasks that are worth a process, or a cluster's worker, of their own.

    Where there can be no processes, `threads` stand in. Tasks that are all Python gain nothing.
    """
    runtime = _current.get()
    if runtime and runtime.scheduler:
        pending = runtime.scheduler(_remotely(function), items)
    else:
        pending = _map_cores(function, items, threads)
    results = []
    for result in pending:
        results.append(result)
        if description:
            report_progress(description, len(results), len(items))
    return results
