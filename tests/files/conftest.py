import shutil
import subprocess

import pandas as pd
import pytest

from cwmglm_cli.files.writing import plan_columns
from tests.support import open_data


@pytest.fixture
def add_columns():
    """Open, read, plan and write, as a command does. Without `out` it writes back."""

    def add(path, columns, *, out=None, replace=False, labels=None, **opening):
        columns = pd.DataFrame(columns)
        columns.attrs["variable_labels"] = labels or {}
        source = open_data(path, **opening)
        source.read(source.columns[:1])
        names = list(columns.columns)
        plan_columns(source, names, out=out, write_back=out is None, replace=replace).write(columns)

    return add


@pytest.fixture
def text_file(tmp_path):
    def write(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def run_r(tmp_path):
    """Run R code in the test's folder, with a package loaded."""

    def run(package, code):
        if not shutil.which("Rscript"):
            pytest.skip("R is not installed")
        script = tmp_path / "script.R"
        script.write_text(f"if (!require({package})) quit(status = 77)\n{code}")
        done = subprocess.run(["Rscript", script], cwd=tmp_path, capture_output=True, text=True)
        if done.returncode == 77:
            pytest.skip(f"R's {package} is not installed")
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
