"""Forked workers run in a fresh interpreter, since a test runner has threads of its own."""

import os
import signal
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="workers are forked on Linux only")

PRELUDE = """
import os, time
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.runtime import map_tasks, running
"""


def start(program):
    command = [sys.executable, "-c", PRELUDE + program]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_results_keep_their_order_and_errors_their_kind():
    program = """
def refuse(item):
    raise InputError("no")
with running(jobs=2):
    parent = os.getpid()
    print(map_tasks(lambda item: (item * item, os.getpid() != parent), range(3)))
    try:
        map_tasks(refuse, range(4))
    except InputError as error:
        print(error)
"""
    assert start(program).communicate(timeout=60) == ("[(0, True), (1, True), (4, True)]\nno\n", "")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_workers_end_with_their_parent(number):
    # A test run that is a background job passes on an ignored SIGINT.
    program = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
with running(jobs=2):
    map_tasks(lambda _: (os.write(1, b"busy\\n"), time.sleep(600)), range(2))
"""
    process = start(program)
    assert [process.stdout.readline() for _ in range(2)] == ["busy\n"] * 2
    os.kill(process.pid, number)
    # The pipes close only when the workers, which share them, have gone too.
    process.communicate(timeout=60)
    assert process.returncode == -number
