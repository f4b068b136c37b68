"""Help, the reference page, exit codes and messages."""

import shlex

import pandas as pd
import pytest

from cwmglm_cli import __version__
from cwmglm_cli.api import fitting
from cwmglm_cli.cli import options
from cwmglm_cli.cli.command import load_command
from cwmglm_cli.cli.main import COMMANDS
from cwmglm_cli.cli.reference import reference
from cwmglm_cli.stata.vocabulary import MODEL_OPTIONS
from tests.support import ROOT

FIT = "fit admissions.dta --y los --family poisson --xnormal age --start kmeans --ndraw 2"


def test_the_reference_page_is_current():
    page = (ROOT / "docs/commands.md").read_text(encoding="utf-8")
    assert page == reference(), "run: python -m cwmglm_cli.cli.reference > docs/commands.md"


def test_fit_offers_every_model_option_of_the_api():
    offered = {option.name for option in (*options.SPECIFICATION, options.RIVAL, options.POOL)}
    assert offered == set(MODEL_OPTIONS) - {"start"}


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_an_example_and_every_option(cwmglm, name):
    assert f"\n  {name} " in cwmglm("--help").out
    code, out, _ = cwmglm(f"{name} --help")
    assert code == 0
    assert f"Examples:\n  cwmglm {name} " in out
    assert all(option.flags.split()[0] in out for option in load_command(name).options)
    prose = [line for line in out.splitlines() if not line.startswith("  cwmglm")]
    assert max(map(len, prose)) <= 80


@pytest.mark.parametrize(
    "name", ["fit", "select", "show", "predict", "bootstrap", "compare", "simulate"]
)
def test_the_examples_run(cwmglm, name):
    cwmglm("fit admissions.dta --y los --x age --family poisson --k 1 --save regressions.json")
    for example in load_command(name).examples:
        outcome = cwmglm("", *shlex.split(example)[1:])
        assert outcome.code == 0, outcome.err


def test_version(cwmglm):
    assert cwmglm("--version") == (0, f"cwmglm {__version__}\n", "")


@pytest.mark.parametrize(
    ("words", "expected"), [("cwmglm boo", "bootstrap"), ("cwmglm fit --family poi", "poisson")]
)
def test_completion(cwmglm, monkeypatch, capsys, words, expected):
    monkeypatch.setenv("_CWMGLM_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", words)
    monkeypatch.setenv("COMP_CWORD", str(words.count(" ")))
    with pytest.raises(SystemExit):
        cwmglm("")
    assert capsys.readouterr().out.split() == [expected]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("", "Commands:"),
        ("fti", "Did you mean fit?"),
        ("fit", "DATA is missing"),
        ("fit admissions.dta", "Nothing to model"),
        ("fit admission.dta --y los", "admissions.dta"),
        ("fit admissions.dta --y los --xnormla age", "--xnormal"),
        ("fit admissions.dta --y los --xnormal aeg", "age"),
        ("fit admissions.dta --y los --family poison", "poisson"),
        ("fit admissions.dta --y los --y cost", "--y is given twice"),
        (f"{FIT} --format jsno", "json"),
        (f"{FIT} --level 0.95", "percentage"),
        (f"{FIT} --level nan", "percentage"),
        (f"{FIT} --jobs many", "--jobs must be a number"),
        (f"{FIT} --jobs 0", "--jobs"),
        (f"{FIT} --k 100000", "from 1 to 100"),
        (f"{FIT} --k 2 --k 3", "select"),
        (f"{FIT} --k", "requires an argument"),
        (f"{FIT} --if __import__('os')", "__import__"),
        ("fit admissions.dta los age", "quotes"),
        ("fit admissions.dta --xnormal age bmi --k 1", "quotes"),
        ("select admissions.dta --y los --family gaussian,poisson", "do not compare"),
        ("select admissions.dta --y los --criterion bci", "bic"),
        ("show admissions.dta", "not a saved model"),
        ("predict model.json penguins.csv", "no variable"),
        ("bootstrap model.json admissions.dta --reps 2.5", "whole number"),
        ("compare model.json model.json", "--data is missing"),
        ("compare model.json --data admissions.dta", "at least two"),
        ("predict model.json admissions.dta --map=", "need a name"),
        ("simulate model.json --n -1", "--n"),
    ],
)
def test_bad_usage_exits_2_with_its_cause(cwmglm, line, words):
    code, out, err = cwmglm(line)
    assert (code, out) == (2, "")
    assert words in err


@pytest.mark.parametrize(
    ("option", "value"),
    [
        *(("--xpoisson", "-3"), ("--xpoisson", "2.5"), ("--xbinomial", "2")),
        *(("--xnormal", "abc"), ("--xnormal", "inf")),
    ],
)
def test_a_bad_value_is_named_with_its_variable_and_row(cwmglm, option, value):
    cells = [str(row % 2) for row in range(40)]
    cells[16] = value
    pd.DataFrame({"id": range(40), "score": cells}).to_csv("bad.csv", index=False)
    code, _, err = cwmglm(f"fit bad.csv {option} score --k 1")
    assert code == 2
    assert "score" in err and value in err
    assert "row 17" in err or "line 18" in err


def test_no_valid_fit_exits_1(cwmglm):
    pd.DataFrame({"x": [0, 1, 2] * 10}).to_csv("ties.csv", index=False)
    code, out, err = cwmglm("fit ties.csv --xnormal x --k 3")
    assert (code, out) == (1, "")
    assert err.startswith("Error: ")


def test_an_unconverged_fit_is_printed_saved_and_exits_3(cwmglm):
    code, out, err = cwmglm(f"{FIT} --k 3 --iterate 2 --save early.json")
    assert code == 3
    assert "NOT CONVERGED" in out
    assert "converge" in err
    assert cwmglm("show early.json") == (code, out, err)


@pytest.mark.parametrize("error", [MemoryError(), ZeroDivisionError("two\nlines")])
def test_an_unexpected_failure_is_one_line(cwmglm, monkeypatch, error):
    def fail(*args, **kwargs):
        raise error

    monkeypatch.delenv("CWMGLM_DEBUG")
    monkeypatch.setattr(fitting, "fit", fail)
    code, out, err = cwmglm(FIT)
    assert (code, out, err.count("\n")) == (1, "", 1)
