"""A real `dask scheduler` and `dask worker` processes, all bound to the loopback address."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

from tests.support import ROOT

_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the cluster did not reach the expected state"
        time.sleep(0.02)
    return value


class Processes:
    """`client` is the tests' own view of the cluster."""

    def __init__(self, folder):
        self.folder, self.started, self.workers, self.client = folder, [], [], None

    def start(self, workers):
        from distributed import Client

        file = self.folder / "scheduler.json"
        self.scheduler = self._dask("scheduler", "--port", "0", "--scheduler-file", file)
        self.workers = [self._worker("--scheduler-file", file) for _ in range(workers)]
        wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        self.client = Client(self.address, set_as_default=False)
        self.wait_for_workers()

    def wait_for_workers(self):
        wait_until(lambda: len(self.client.nthreads()) == len(self.workers))

    def replace_a_worker(self):
        """Kill the oldest without warning, and start another."""
        self.workers.pop(0).kill()
        self.workers.append(self._worker(self.address))

    def task_count(self):
        return self.client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))

    def busy_threads(self):
        return sum(self.client.run(lambda dask_worker: len(dask_worker.active_threads)).values())

    def wait_until_busy(self):
        wait_until(self.busy_threads)

    def wait_until_idle(self):
        wait_until(lambda: not self.task_count() and not self.busy_threads(), 20)

    def _worker(self, *where):
        local = ("--local-directory", self.folder)
        return self._dask("worker", *where, "--nthreads", "1", "--no-nanny", *local)

    def _dask(self, *arguments):
        with (self.folder / f"{len(self.started)}.log").open("w") as log:
            command = [sys.executable, "-m", "dask", *map(str, arguments), *_LOOPBACK]
            environment = os.environ | {"PYTHONPATH": str(ROOT)}
            self.started.append(subprocess.Popen(command, stdout=log, stderr=log, env=environment))
        return self.started[-1]


@contextmanager
def _cluster(folder, workers):
    pytest.importorskip("distributed", reason="the dask extra is not installed")
    processes = Processes(folder)
    try:
        processes.start(workers)
        yield processes
    finally:
        if processes.client:
            processes.client.close()
        for process in processes.started:
            process.kill()
            process.wait()


# Idle workers poll, so they must not outlive this folder's tests.
@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    with _cluster(tmp_path_factory.mktemp("cluster"), workers=2) as processes:
        yield processes


@pytest.fixture
def lone_scheduler(tmp_path):
    with _cluster(tmp_path, workers=0) as processes:
        yield processes
