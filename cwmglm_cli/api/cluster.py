"""A Dask cluster as the core sees it: somewhere to run tasks, and to keep shards."""

import logging
import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from importlib import import_module, metadata
from typing import Any

from cwmglm_cli.core.data.sample import Shards
from cwmglm_cli.core.errors import FitError, InputError
from cwmglm_cli.core.runtime import checkpoint, running

_DISTRIBUTION = "cwmglm-cli"
_CONNECT_SECONDS = 2
_WORKER_SECONDS = 5
_POLL_SECONDS = 0.2
_LARGE_FUNCTION_BYTES = 2**20


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
    """The cluster at `address`. Leaving, as on Ctrl-C, cancels its tasks and frees its shards."""
    try:
        import dask.config

        distributed = import_module("distributed")
    except ImportError:
        raise InputError(
            f"--scheduler needs the 'dask' extra: pip install '{_DISTRIBUTION}[dask]'."
        ) from None
    with ExitStack() as stack:
        # What Dask would log or warn of here is either intended or raised as one message.
        logger = logging.getLogger("distributed.client")
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL + 1)
        threshold = {"distributed.admin.large-graph-warning-threshold": "1 TB"}
        stack.enter_context(dask.config.set(threshold))
        try:
            # Only the first contact is impatient: later a busy scheduler may be slow to answer.
            distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False).close()
            client = distributed.Client(address, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise InputError(
                f"Cannot reach a Dask scheduler at '{address}': {str(error).rstrip('.')}. Give "
                "the address that `dask scheduler` prints, such as tcp://HOST:8786."
            ) from None
        stack.callback(client.close)
        try:
            _check_workers(client, address)
            yield Cluster(client)
        except distributed.KilledWorker:
            raise FitError(
                "One task ended several Dask workers in turn, most likely for lack of memory. "
                "Give each worker more, or write the data with smaller row groups."
            ) from None
        except Exception:
            if client.status == "running":
                raise
            raise FitError(f"The connection to the Dask scheduler at {address} was lost.") from None


def _check_workers(client: Any, address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=_WORKER_SECONDS)
    except TimeoutError:
        raise InputError(
            f"The Dask scheduler has no workers. Start some with `dask worker {address}`, or wait "
            "until they have left the queue."
        ) from None
    ours = metadata.version(_DISTRIBUTION)
    for worker, theirs in client.run(metadata.version, _DISTRIBUTION, on_error="return").items():
        # Any other error is a worker that has just died, which Dask makes up for.
        if isinstance(theirs, str | ImportError) and theirs != ours:
            raise InputError(
                f"The Dask worker at {worker} lacks {_DISTRIBUTION} {ours}. Start the scheduler "
                "and the workers from the same environment as this command."
            )


@dataclass(frozen=True)
class Cluster:
    """Every task can be computed again from its inputs, so a worker may be lost at any time."""

    client: Any

    def schedule[T, U](self, function: Callable[[T], U], items: Sequence[T]) -> Iterator[U]:
        """The core's `Scheduler`: results in order."""
        for future in self._submit_items("task", function, items):
            yield _finished(future).result()

    def load[T, U](self, function: Callable[[T], U], items: Sequence[T]) -> Shards[U]:
        """Shards that the workers make, and keep."""
        futures = self._submit_items("load", function, items)
        return ClusterShards(self, futures, futures)

    def submit(self, name: str, function: Callable[[Any], Any], *inputs: Sequence[Any]) -> Any:
        """Futures of `function` on each of the first inputs. Other inputs only place the task."""
        sent = _packed(function)
        if len(sent) > _LARGE_FUNCTION_BYTES:
            # As a task of its own, a function that holds rows reaches each worker once.
            sent = self.client.submit(bytes, sent, pure=False)
        count = len(inputs[0])
        return self.client.map(_work, [sent] * count, *inputs, key=f"cwmglm-{name}", pure=False)

    def _submit_items[T](self, name: str, function: Callable[[T], Any], items: Sequence[T]) -> Any:
        return self.submit(name, lambda item: function(pickle.loads(item)), [*map(_packed, items)])


@dataclass(frozen=True)
class ClusterShards[T](Shards[T]):
    """The core's `Shards`, as futures."""

    cluster: Cluster
    futures: Sequence[Any]
    origins: Sequence[Any]
    """The frames that were read. Dask knows their size, and so brings tasks to them."""

    def map[U](self, function: Callable[[T], U]) -> Shards[U]:
        futures = self.cluster.submit("map", function, self.futures, self.origins)
        return ClusterShards(self.cluster, futures, self.origins)

    def collect[U](self, function: Callable[[T], U]) -> list[U]:
        futures = self.cluster.submit("collect", function, self.futures, self.origins)
        return list(self.cluster.client.gather([*map(_finished, futures)]))


def _packed(value: object) -> bytes:
    """Bytes, in which Dask will not look for tasks or keys."""
    return bytes(import_module("cloudpickle").dumps(value))


def _finished(future: Any) -> Any:
    """Wait in short spells, so that a thread notices when its caller has left."""
    while not future.done():
        checkpoint()
        with suppress(TimeoutError):
            future.exception(timeout=_POLL_SECONDS)
    if future.status != "finished":
        future.result()
    return future


def _work(function: bytes, item: Any, *_: Any) -> Any:
    """What every task runs on its worker."""
    from distributed import Reschedule, get_worker

    worker = get_worker()
    task = worker.state.tasks.get(worker.get_current_task())

    def leave_if_cancelled() -> None:
        # Dask cannot interrupt a thread. Unlike an error, this is harmless if it changes its mind.
        if task and task.state == "cancelled":
            raise Reschedule

    with running(jobs=1, at_checkpoint=leave_if_cancelled):
        return pickle.loads(function)(item)
