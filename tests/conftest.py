import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session", autouse=True)
def one_core_a_worker(worker_id):
    """With a worker on every core, forking only costs time. Tests of it ask for `jobs`."""
    with pytest.MonkeyPatch.context() as patch:
        if worker_id != "master":
            patch.setattr(os, "process_cpu_count", lambda: 1)
            patch.setenv("PYTHON_CPU_COUNT", "1")
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of outside data and answers that sits beside the checkout."""
    folder = ROOT.parent / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the outside data in ../shared is absent")
    return folder
