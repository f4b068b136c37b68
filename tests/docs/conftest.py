import os
import shutil
import subprocess
import sysconfig

import pytest

from tests.support import ROOT


@pytest.fixture
def shell(tmp_path, monkeypatch):
    """Runs a script in a copy of the project's data and examples, and returns what it prints."""
    for folder in ("data", "examples"):
        shutil.copytree(ROOT / folder, tmp_path / folder, copy_function=shutil.copyfile)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("PYTHONUTF8", "1")

    def run(script):
        done = subprocess.run(["sh", "-ec", script], capture_output=True, encoding="utf-8")
        assert done.returncode == 0, f"{script}\n{done.stdout}\n{done.stderr}"
        return done.stdout

    return run
