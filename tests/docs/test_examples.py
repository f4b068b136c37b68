"""Each example runs. `missing_covariates.py` is tested with `impute`."""

import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from tests.docs.pages import page
from tests.support import ROOT, admissions, recovery


def test_every_example_is_listed():
    scripts = {path.name for path in (ROOT / "examples").glob("[!_]*.*")} - {"README.md"}
    assert scripts == set(re.findall(r" examples/([\w.]+)`", page("examples/README.md")))


def test_the_study_recovers_the_simulation_and_writes_to_a_copy(shell, tmp_path):
    assert "k = 3" in shell("sh examples/admissions_study.sh")
    original = "data/admissions.dta"
    assert (tmp_path / original).read_bytes() == (ROOT / original).read_bytes()

    (folder,) = tmp_path.glob("admissions.*")
    written = pd.read_stata(folder / "admissions.dta", convert_categoricals=False)
    pd.testing.assert_frame_equal(written.iloc[:, :-5], admissions())
    assert (written["class"] == written["group"]).mean() > 0.95
    ratios = pd.read_csv(folder / "rate_ratios.csv").query("block == 'glm' and term == 'age'")
    true_ratios = np.exp([0.02, 0.035, -0.025])
    assert (np.abs(ratios.estimate - true_ratios) < 3 * ratios.se).all()
    assert (folder / "stay.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_the_loop_finds_the_three_simulated_classes(shell):
    output = shell("sh examples/loop_over_k.sh")
    assert "4 models" in output
    assert "k3.json *" in output


def test_the_penguins_agree_with_r(shell):
    """The figures are from glm, nnet's multinom, kmeans and Mclust, by adjustedRandIndex."""
    output = shell("python examples/penguins.py")
    assert re.findall(r"\d\.\d+", output) == ["0.853", "0.890", "0.644", "0.669", "0.874"]
    assert "EEV, k = 3" in output


@pytest.mark.slow
def test_the_sine_is_recovered_to_well_within_the_noise(shell):
    error = re.search(r"RMSE against the curve +([\d.]+)", shell("python examples/dp_sine.py"))
    assert float(error[1]) < 0.3 / 2


def test_r_reads_our_output_and_its_weighted_glm_agrees(shell):
    if not shutil.which("Rscript"):
        pytest.skip("R is not installed")
    if subprocess.run(["Rscript", "-e", "library(jsonlite)"], capture_output=True).returncode:
        pytest.skip("R's jsonlite is not installed")
    table = np.loadtxt(shell("Rscript examples/from_r.R").splitlines()[-3:])
    _, estimate, se, glm_estimate, glm_se = table.T
    np.testing.assert_allclose(estimate, glm_estimate, rtol=1e-3)
    assert (se > glm_se).all()


def test_the_shell_line_of_the_do_file_writes_what_stata_then_reads(shell):
    script = page("examples/from_stata.do")
    (line,) = re.findall(r"^shell (.*)", script, re.M)
    for name, value in re.findall(r'^local (\w+) "(.*)"', script, re.M):
        line = line.replace(f"`{name}'", value)
    shutil.copyfile("data/admissions.dta", "cwm_input.dta")
    shell(line)
    assert {"class", "group", "z1", "z2", "z3"} <= set(pd.read_stata("cwm_classes.dta"))
    listed = pd.read_stata("cwm_estimates.dta").query("block == 'glm'")
    assert listed[["class", "term", "estimate", "se", "ci_low", "ci_high"]].shape == (6, 6)


def test_the_admissions_are_what_their_script_makes(shell):
    shell("rm data/admissions.dta; python examples/make_admissions.py")
    made = pd.read_stata("data/admissions.dta", convert_categoricals=False)
    pd.testing.assert_frame_equal(made, admissions())


def test_the_recovery_study_is_what_its_script_makes(shell):
    shell("rm data/recovery.csv; python examples/make_recovery.py")
    pd.testing.assert_frame_equal(pd.read_csv("data/recovery.csv"), recovery())


def test_the_questionnaire_is_what_its_script_makes(shell):
    shell("rm data/symptoms.csv; python examples/make_symptoms.py")
    assert pd.read_csv("data/symptoms.csv").equals(pd.read_csv(ROOT / "data/symptoms.csv"))
