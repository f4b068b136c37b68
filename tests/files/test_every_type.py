"""A typed table means the same in every format, and after a copy to every other."""

import io
import json
import shutil

import numpy as np
import pandas as pd
import pytest

import cwmglm_cli
from cwmglm_cli.cli.main import run
from tests.files.typed_tables import WARDS, WRITERS, random_table

TERMS = "i.arm i.ward day stamp clock i.code city score"
TARGETS = ["b.csv", "b.dta", "b.sav", "b.xlsx", "b.parquet"]


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CWMGLM_DEBUG", "1")

    def call(*words):
        code, (out, err) = run([*map(str, words)]), capsys.readouterr()
        assert code == 0, err
        return out

    return call


def least_squares(table):
    """The fitted values and log-likelihood of TERMS, with no code of ours."""
    rows = table.dropna()
    spans = [rows.day - rows.day.min(), rows.stamp - rows.day, rows.clock]
    dummies = pd.get_dummies(rows[["arm", "ward", "code", "city"]].astype(str))
    x = np.column_stack([dummies, *(span / span.max() for span in spans), rows.score]).astype(float)
    fitted = x @ np.linalg.lstsq(x, rows.y)[0]
    loglik = -len(rows) / 2 * (np.log(2 * np.pi * np.mean((rows.y - fitted) ** 2)) + 1)
    return pd.Series(fitted, rows.index).reindex(table.index), loglik


def conditions(table):
    """Each `if`, with the rows that it means."""
    pid, stamp = table.pid[0], table.stamp[1]
    return {
        'day>=td(01may2020) | day<"2019-08-01"': ~table.day.between("2019-08-01", "2020-04-30"),
        f"stamp<=tc({stamp:%d%b%Y %H:%M:%S})": table.stamp <= stamp,
        'year(day)==2020 & clock>"08:30"': (table.day.dt.year == 2020)
        & (table.clock > pd.Timedelta("8.5h")),
        f'pid!={pid} & code!="117"': (table.pid != pid) & (table.code != "117"),
        f'ward=="{WARDS[1]}" | arm=="low" | city=="+ve"': (table.arm == "low")
        | (table.ward.map(table.attrs["value_labels"]["ward"]) == WARDS[1])
        | (table.city == "+ve"),
        "missing(score) | score<9": ~(table.score >= 9),
    }


def assert_same_meaning(command, name, table, *, ordered, labelled=True):
    """Without its labels, a file can be matched only to a model of the same codes."""
    fitted, loglik = least_squares(table)
    words = ["--y", "y", "--x", TERMS, "--k", 1, "--cluster", "pid", "--save", "own.json"]
    result = json.loads(command("fit", name, *words, "--format", "json"))
    assert result["loglik"] == pytest.approx(loglik, abs=1e-6)
    assert cwmglm_cli.load("own.json").clusters == table.dropna().pid.nunique()
    if ordered:
        levels = cwmglm_cli.load("own.json").codebook.variables["arm"].levels
        assert [level.label or level.name for level in levels] == list(table.arm.cat.categories)
    model = "api.json" if labelled else "source.json"
    printed = pd.read_csv(io.StringIO(command("predict", model, name, "--yhat", "p")))
    np.testing.assert_allclose(printed.p, fitted, atol=1e-6)
    for condition, rows in conditions(table).items():
        if "ward" in condition and not labelled:
            continue
        words = ["--xnormal", "y", "--k", 1, "--if", condition, "--format", "json"]
        mean = json.loads(command("fit", name, *words))["estimates"][1]
        assert mean["estimate"] == pytest.approx(table.y[rows].mean()), condition


def test_through_the_api():
    table = random_table(0)
    fitted, loglik = least_squares(table)
    model = cwmglm_cli.fit(table, y="y", x=TERMS, k=1, cluster="pid")
    assert (model.loglik, model.clusters) == (pytest.approx(loglik), table.dropna().pid.nunique())
    np.testing.assert_allclose(cwmglm_cli.predict(model, table).yhat, fitted, atol=1e-6)
    for condition, rows in conditions(table).items():
        assert cwmglm_cli.fit(table, xnormal="y", k=1, if_=condition).n == rows.sum(), condition


@pytest.mark.parametrize("seed", [1, pytest.param(2, marks=pytest.mark.slow)])
@pytest.mark.parametrize("source", WRITERS)
def test_in_every_format_and_after_every_copy(command, tmp_path, source, seed):
    table = random_table([seed, *source.encode()])
    if source.endswith(".rds") and not shutil.which("Rscript"):
        pytest.skip("R is not installed")
    if WRITERS[source](table, tmp_path / source):
        pytest.skip("R's haven, hms or bit64 is not installed")
    cwmglm_cli.save(cwmglm_cli.fit(table, y="y", x=TERMS, k=1), "api.json")
    has_order = not source.endswith((".csv", ".xlsx"))
    assert_same_meaning(command, source, table, ordered=has_order)
    shutil.copyfile("own.json", "source.json")
    for target in TARGETS:
        command("predict", "api.json", source, "--yhat", "copied", "--out", target)
        is_plain = target.endswith((".csv", ".xlsx"))
        kept = {"ordered": has_order and not is_plain}
        kept["labelled"] = not (is_plain and source.endswith((".dta", ".sav", ".rds")))
        assert_same_meaning(command, target, table, **kept)
