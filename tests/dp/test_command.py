"""`cwmglm dp`, and `show` and `predict` on what it saves."""

import io
import json
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cwmglm_cli as cwm
from tests.cli.conftest import cwmglm as cwmglm
from tests.dp.test_results import two_lines

RUN = "dp train.csv --y y --x x,kind --iterate 40 --chains 2"
COLUMNS = ["yhat", "yhat_low", "yhat_high", "y_low", "y_high", "cluster", "uncertainty"]


@pytest.fixture
def train(cwmglm):
    data = two_lines(60).assign(kind=["[red]a[/]", "b"] * 30)
    data.loc[4, "x"] = np.nan
    data.to_csv("train.csv", index=False)
    data[["kind", "x"]][:6].to_csv("test.csv", index=False)
    return data


def test_a_short_run_prints_its_results_and_says_that_it_has_not_mixed(cwmglm, train):
    code, out, err = cwmglm(RUN)
    assert code == 3
    assert "have not mixed" in err
    for text in ("NOT MIXED", "59 used of 60", "[red]a[/]", "Regression of y by cluster"):
        assert text in out


def test_a_default_run_mixes(cwmglm, train):
    found = cwmglm("dp train.csv --y y --x x --chains 2 --format json").json
    assert (found["converged"], found["k"], found["sizes"]) == (True, 2, [39, 20])
    assert sum(row["probability"] for row in found["k_posterior"]) == pytest.approx(1)


def test_test_rows_the_saved_model_and_the_api_agree(cwmglm, train):
    shown = cwmglm(f"{RUN} --test test.csv --test-out out.csv --save dp.json --format json").out
    written = pd.read_csv("out.csv")
    assert list(written) == ["kind", "x", *COLUMNS]
    assert written.cluster.isna().tolist() == [False] * 4 + [True, False]
    assert written.cluster[0] not in written.cluster[[1, 2, 5]].tolist()
    predicted = pd.read_csv(io.StringIO(cwmglm("predict dp.json test.csv").out))
    pd.testing.assert_frame_equal(predicted, written[COLUMNS])
    data = pd.read_csv("train.csv")
    direct = cwm.dp(data, y="y", x="x kind", iterate=40, chains=2).predictions
    assert direct.yhat[:6].tolist() == pytest.approx(written.yhat.tolist(), nan_ok=True)
    assert json.loads(cwmglm("show dp.json --format json").out) == json.loads(shown)
    for format_, text in (("csv", "ci_high"), ("latex", "toprule"), ("markdown", "| Term")):
        assert text in cwmglm(f"show dp.json --format {format_}").out
    assert cwmglm("simulate dp.json --n 3").code == 2


def test_write_back_keeps_every_byte(cwmglm, train):
    before = Path("train.csv").read_text().splitlines()
    cwmglm(f"{RUN} --posterior p --map group --yhat fitted --write-back --in 1/50")
    after = Path("train.csv").read_text().splitlines()
    assert all(new.startswith(f"{old},") for old, new in zip(before, after, strict=True))
    data = pd.read_csv("train.csv")
    assert set(data) - set(train) == {
        "fitted",
        "group",
        *(f"p{j:.0f}" for j in data.group.dropna()),
    }
    assert data.index[data.fitted.isna()].tolist() == [4, *range(50, 60)]


def test_the_matrices_name_their_rows(cwmglm, train):
    files = "--draws d.csv --memberships m.csv --coclustering c.csv --out all.csv"
    cwmglm(f"{RUN} --test test.csv {files}")
    draws, labels, together = (pd.read_csv(f"{name}.csv", index_col="row") for name in "dmc")
    yhat = pd.read_csv("all.csv").yhat.dropna()
    own = draws[draws.pop("test") == 0]
    assert (own.index - 1).tolist() == yhat.index.tolist()
    assert own.mean(axis=1).tolist() == pytest.approx(yhat.tolist())
    labels = labels[labels.pop("test") == 0]
    assert labels.shape == (59, 60)
    assert together.loc[2, "row6"] == pytest.approx((labels.loc[2] == labels.loc[6]).mean())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--x x", "--y"),
        ("--y y", "--x"),
        ("--y y --x xx", "Did you mean x"),
        ("--y y --x x --family gamma", "zigaussian"),
        ("--y y --x x --family zigaussian", "never 0"),
        ("--y y --x x --family poisson", "in row 1"),
        ("--y y --x x --vcov EEE", "VVV, VVI"),
        ("--y y --x x --iterate 100 --burnin 100", "counts the burn-in"),
        ("--y y --x x --iterate 1e9", "1,000,000"),
        ("--y y --x x --chains 0", "--chains"),
        ("--y y --x x --prior alfa=1", "Did you mean alpha"),
        ("--y y --x x --prior alpha", "needs a number"),
        ("--y y --x x --prior residual_df=nan", "residual_df must be"),
        ("--y y --x x --test test.csv", "--test-out"),
        ("--y y --x x --test-out out.csv", "needs --test"),
        ("--y y --x x --test test.csv --test-out train.csv --replace", "also an input"),
        ("--y y --x x --draws train.csv --replace", "also an input"),
        ("--y y --x x --draws penguins.csv", "--replace"),
        ("--y y --x x,truth --test test.csv --test-out out.csv", "truth"),
        ("--y y --x x --yhat truth --write-back", "already has truth"),
        ("--y y --x x --yhat fitted", "--out"),
    ],
)
def test_bad_input_is_refused_before_any_work(cwmglm, train, arguments, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    code, out, err = cwmglm(f"dp train.csv {arguments}")
    assert (code, out) == (2, "")
    assert message in " ".join(err.split())
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_file_that_is_written_back_may_hold_the_test_rows(cwmglm, train):
    assert cwmglm(f"{RUN} --write-back --test train.csv --test-out out.csv").code in (0, 3)
    pd.testing.assert_series_equal(pd.read_csv("out.csv").yhat, pd.read_csv("train.csv").yhat)


def test_an_unseen_level_is_named(train):
    with pytest.raises(cwm.InputError, match="level 'c'"):
        cwm.dp(train, y="y", x="x kind", test=train.assign(kind="c"), iterate=1_000_000)


def test_a_large_coclustering_matrix_is_refused_at_once():
    with pytest.raises(cwm.InputError, match="limit of 5,000"):
        cwm.dp(two_lines(5001), y="y", x="x", coclustering=True, iterate=1_000_000)


def test_memory_is_linear_in_the_rows():
    def peak(n):
        data = two_lines(n)
        tracemalloc.start()
        cwm.dp(data, y="y", x="x", iterate=12, chains=1, jobs=1).columns(map="c", yhat="m")
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    peak(100)
    assert peak(100_000) < min(4.5 * peak(25_000), 100e6)
