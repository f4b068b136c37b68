"""A cluster gives the results that one machine gives."""

import numpy as np
import pandas as pd
import pytest

import cwmglm_cli as cwm
from cwmglm_cli.core import limits
from cwmglm_cli.core.data import sample
from tests.support import admissions, recovery

MODEL = {"y": "los", "family": "poisson", "xnormal": "age", "k": 2}


@pytest.fixture(scope="module")
def data():
    """The admissions, with text and blanks that only some shards hold."""
    frame = admissions().iloc[:900]
    rng, row = np.random.default_rng(1), np.arange(900)
    words = np.where(row < 600, rng.choice(["south", "west"], 900), "east")
    frame["site"] = pd.Series(words).where(row >= 300)
    frame["gappy"] = frame["bmi"].where((row < 600) & (row % 7 > 0))
    frame["weight"], frame["group"] = rng.integers(1, 4, 900), row % 40
    return frame


@pytest.fixture(scope="module")
def parquet(data, tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "admissions.parquet"
    data.to_parquet(path, row_group_size=300)
    return path


def assert_same_fit(ours, local):
    assert (ours.rows, ours.n, ours.df, ours.sizes) == (local.rows, local.n, local.df, local.sizes)
    assert ours.loglik == pytest.approx(local.loglik, abs=1e-5)
    columns = ["class", "block", "term", "estimate", "se"]
    pd.testing.assert_frame_equal(
        ours.estimates[columns], local.estimates[columns], rtol=1e-4, atol=1e-6
    )


def test_starts_cells_and_replicates_are_identical(cluster, data):
    def results(**where):
        fit = cwm.fit(data, ndraw=110, initialize="randomid", **MODEL, **where)
        ranking = cwm.select(data, xnormal="age bmi", k="1/2", vcov="EEE VVV", lrt=2, **where)
        return fit, ranking, cwm.bootstrap(fit, data, reps=130, **where)

    with pytest.importorskip("distributed").get_task_stream(cluster.client) as stream:
        remote = results(scheduler=cluster.address)
    assert remote == results()
    assert len(stream.data) >= 8


@pytest.mark.parametrize(
    "options",
    [
        MODEL | {"x": "age i.site", "xbinomial": "female", "truth": "ward"},
        MODEL | {"if_": 'site != "west" & _n < _N - 50', "in_": "101/-20", "fweight": "weight"},
        MODEL | {"in_": "350/590", "vce": "robust"},
        {"y": "cost", "family": "gamma", "x": "age", "k": 1, "cluster": "group"},
        {"xnormal": "age gappy", "xmultinomial": "site", "missing": "em", "pweight": "weight"},
    ],
)
def test_a_fit_on_shards(cluster, data, parquet, options):
    assert_same_fit(
        cwm.fit(parquet, scheduler=cluster.address, **options), cwm.fit(data, **options)
    )


def test_a_selection_on_shards(cluster, data, parquet):
    options = {"xnormal": "age bmi", "k": "1/2", "vcov": "EEI VVV", "lrt": 2}
    ours = cwm.select(str(parquet), scheduler=cluster.address, **options)
    local = cwm.select(data, **options)
    pd.testing.assert_frame_equal(ours.table(), local.table(), rtol=1e-6)
    assert [test.p for test in ours.lrt] == [test.p for test in local.lrt]
    assert_same_fit(ours.fit, local.fit)


def test_only_a_subsample_leaves_the_workers(cluster, tmp_path, monkeypatch):
    rng = np.random.default_rng(2)
    second = rng.random(90_000) < 0.3
    frame = pd.DataFrame({"x": rng.normal(4.0 * second), "year": np.repeat([1, 2, 10], 30_000)})
    frame["y"] = rng.normal(np.where(second, -frame["x"], frame["x"]) + frame["year"])
    frame.to_parquet(tmp_path, partition_cols=["year"])
    options = {"y": "y", "xnormal": "x", "x": "x i.year"}
    local, gathered, join_rows = cwm.fit(frame, **options), [], sample.join_rows
    monkeypatch.setattr(
        sample, "join_rows", lambda pieces: gathered.append(join_rows(pieces)) or gathered[-1]
    )
    assert_same_fit(cwm.fit(tmp_path, scheduler=cluster.address, **options), local)
    assert max(map(len, gathered)) == 30_000


def test_a_note_on_missing_values_says_which_rows_it_counts(cluster, data, parquet):
    fit = cwm.fit(parquet, scheduler=cluster.address, xnormal="age", k=1, if_="gappy > 0")
    count = data["gappy"].iloc[:300].isna().sum()
    assert fit.warnings[0].startswith(f"In rows 1 to 300 alone, --if selects {count} rows with")


def test_a_refusal_names_the_row_of_the_whole_data_set(cluster, data, tmp_path):
    path = tmp_path / "negative.parquet"
    data.assign(los=data["los"].mask(data.index.isin([450, 800]), -1)).to_parquet(
        path, row_group_size=300
    )
    with pytest.raises(cwm.InputError, match="los is -1 in row 451,"):
        cwm.fit(path, scheduler=cluster.address, **MODEL)


def test_no_rows_are_refused(cluster, data, parquet, tmp_path):
    with pytest.raises(cwm.InputError, match="No rows satisfy"):
        cwm.fit(parquet, scheduler=cluster.address, if_="age < 0", **MODEL)
    data.iloc[:0].to_parquet(tmp_path / "empty.parquet")
    with pytest.raises(cwm.InputError, match="no rows"):
        cwm.fit(tmp_path / "empty.parquet", scheduler=cluster.address, **MODEL)


def test_a_test_that_would_gather_too_many_rows_is_refused(cluster, parquet, monkeypatch):
    monkeypatch.setattr(limits, "MAX_WORKING_BYTES", 1000)
    with pytest.raises(cwm.InputError, match="--lrt needs all 900 rows on this machine"):
        cwm.select(parquet, scheduler=cluster.address, xnormal="age", lrt=9)


def test_words_in_one_shard_and_numbers_in_the_others_are_refused(cluster, data, tmp_path):
    sex = data["female"].astype(int).astype(str).where(data.index < 600, "unknown")
    data.assign(sex=sex).to_parquet(path := tmp_path / "mixed.parquet", row_group_size=300)
    with pytest.raises(cwm.InputError, match="sex has numbers in some rows and text in others"):
        cwm.fit(path, scheduler=cluster.address, xbinomial="sex", **MODEL)


def test_chains_are_identical(cluster, data, monkeypatch):
    monkeypatch.setattr("cwmglm_cli.core.dp.running._LEAST_VALUES_FOR_THREADS", 0)
    options = {"y": "glucose", "x": "age", "iterate": 40, "burnin": 20, "chains": 2}
    with pytest.importorskip("distributed").get_task_stream(cluster.client) as stream:
        remote = cwm.dp(data.iloc[:150], scheduler=cluster.address, **options)
    assert remote.to_dict() == cwm.dp(data.iloc[:150], **options).to_dict()
    assert len(stream.data) >= 2


def test_imputations_are_identical(cluster, data):
    options = {"xnormal": "age gappy", "k": 2, "vcov": "VVV", "m": 3}
    remote = cwm.impute(data, scheduler=cluster.address, **options)
    assert remote.data.equals(cwm.impute(data, **options).data)


@pytest.mark.parametrize("shuffled", [False, True])
def test_subjects_may_span_shards(cluster, tmp_path, shuffled):
    visits = (
        recovery().query("patient <= 150").assign(patient=lambda d: "P" + d["patient"].astype(str))
    )
    visits = visits.sample(frac=1, random_state=0) if shuffled else visits
    visits.to_parquet(path := tmp_path / "visits.parquet", row_group_size=311, index=False)
    options = {"y": "mobility", "id": "patient", "time": "month", "random": "month", "order": 1}
    options |= {"xnormal": "age", "k": 2}
    assert_same_fit(cwm.fit(path, scheduler=cluster.address, **options), cwm.fit(visits, **options))
