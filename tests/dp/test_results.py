"""What a run reports, against simulated truth, least squares and brute force."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import cwmglm_cli as cwm
from cwmglm_cli.core.dp.settings import Sampling
from cwmglm_cli.output.dp_views import separation
from examples.dp_sine import simulate

SHORT = {"iterate": 200, "chains": 2, "keep": 200}


def two_lines(n=240, seed=1):
    rng = np.random.default_rng(seed)
    upper = np.arange(n) % 3 == 0
    x = rng.normal(50, 4, n) + 30 * upper
    y = np.where(upper, 400 - 3 * x, 10 + 2 * x) + rng.normal(0, 2, n)
    return pd.DataFrame({"x": x, "y": y, "truth": 1 + upper})


@pytest.fixture(scope="module")
def lines():
    data = two_lines()
    # So small a concentration all but fixes the partition, which least squares takes as known.
    return data, cwm.dp(data, y="y", x="x", iterate=500, chains=2, keep=600, prior={"alpha": 0.05})


def test_the_sine_curve_is_recovered_with_honest_intervals():
    """A short run on one sample; `examples/dp_sine.py 40` gives the default's average."""
    data = simulate(3)
    found = cwm.dp(data, y="y", x="x", iterate=800, chains=2, keep=300).predictions
    curve = np.sin(data.x / 2)
    assert np.sqrt(np.mean((found.yhat - curve) ** 2)) < 0.068
    assert curve.between(found.yhat_low, found.yhat_high).mean() > 0.88
    assert 0.93 < data.y.between(found.y_low, found.y_high).mean() < 0.985


def test_separate_lines_give_their_least_squares_fits(lines):
    data, result = lines
    assert result.partition.tolist() == data.truth.tolist()
    assert result.fit.sizes == (160, 80)
    assert max(result.fit.k_posterior, key=lambda pair: pair[1])[0] == 2
    table = result.fit.estimates.set_index(["class", "block", "term"]).sort_index()
    for number, rows in data.groupby("truth"):
        line, own = stats.linregress(rows.x, rows.y), table.loc[number]
        assert own.estimate["glm", "x"] == pytest.approx(line.slope, abs=line.stderr / 2)
        assert own.estimate["glm", "_cons"] == pytest.approx(
            line.intercept, abs=line.intercept_stderr
        )
        assert own.se["glm", "x"] == pytest.approx(line.stderr, rel=0.2)
        assert own.estimate["mean", "x"] == pytest.approx(rows.x.mean(), abs=0.15)
        assert own.estimate["cov", "x,x"] == pytest.approx(rows.x.var(), rel=0.15)
        assert own.estimate["prior", "prior"] == pytest.approx(len(rows) / 240, abs=0.01)


def test_both_intervals_match_those_of_least_squares(lines):
    data, result = lines
    rows, found = data[data.truth == 1], cwm.predict(result, pd.DataFrame({"x": [52.0]})).iloc[0]
    line = stats.linregress(rows.x, rows.y)
    sd = np.std(rows.y - line.slope * rows.x, ddof=2)
    error = sd * np.sqrt(1 / 160 + (52 - rows.x.mean()) ** 2 / (159 * rows.x.var()))
    assert found.yhat == pytest.approx(line.intercept + 52 * line.slope, abs=error / 2)
    assert found.y_high - found.y_low == pytest.approx(2 * 1.975 * np.hypot(sd, error), rel=0.06)
    assert found.yhat_high - found.yhat_low == pytest.approx(2 * 1.975 * error, rel=0.25)


def test_predictions_ignore_a_rows_response_and_its_neighbours(lines):
    data, result = lines
    means = ["yhat", "yhat_low", "yhat_high", "y_low", "y_high"]
    for other in (data.assign(y=-data.y), data[["x"]], data.iloc[[7]]):
        found = cwm.predict(result.fit, other)
        pd.testing.assert_frame_equal(found[means], result.predictions.loc[other.index, means])
    assert cwm.predict(result.fit, data[["x"]]).cluster.tolist() == data.truth.tolist()


def test_the_draws_agree_with_their_summaries(lines):
    _, result = lines
    new = pd.DataFrame({"x": [48, np.nan, 81]})
    draws, labels = result.mean_draws(new), result.membership_draws(new)
    assert draws.mean(axis=0) == pytest.approx(cwm.predict(result, new).yhat, nan_ok=True)
    assert (labels[:, 1] == 0).all()
    assert np.mean(labels[:, 0] == result.labels[:, 1]) > 0.9
    assert np.mean(labels[:, 2] == result.labels[:, 0]) > 0.9
    together = (result.labels[:, :, None] == result.labels[:, None, :]).mean(axis=0)
    assert result.coclustering() == pytest.approx(together)
    assert result.columns(posterior="p").sum(axis=1).between(0.9, 1).all()


def test_separate_groups_are_certain_and_hide_nothing(lines):
    fit = lines[1].fit
    assert fit.certainty == pytest.approx((1, 1), abs=0.02)
    assert fit.components == pytest.approx((1, 1))
    assert not any("hides" in warning for warning in fit.warnings)


def test_a_cluster_of_overlapping_components_is_not_called_certain():
    """Counts from five overlapping rates, which no partition can tell apart."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"y": rng.poisson(rng.choice([2, 5, 9, 14, 20], 1000))})
    result = cwm.dp(data, y="y", x="none", family="poisson", iterate=600, chains=2, keep=200)
    mates = result.partition[:, None] == result.partition
    together = (result.coclustering() * mates).sum(axis=1) / mates.sum(axis=1)
    own, largest = 1 - result.predictions.uncertainty, result.partition == 1
    assert (own <= together + 1e-9).all()
    assert result.fit.certainty[0] == pytest.approx(together[largest].mean(), abs=0.05)
    assert cwm.predict(result.fit, data).uncertainty[largest].mean() == pytest.approx(
        1 - together[largest].mean(), abs=0.05
    )
    assert any("hides structure" in w and "cluster 1 " in w for w in result.fit.warnings)
    assert "not on the clusters" in separation(result.fit)[0]


def test_a_run_that_was_doubled_is_the_run_of_that_length(monkeypatch):
    data, verdicts = two_lines(30), iter([False] * 4 + [True] * 4)
    short = Sampling.of(40, None, 2, 20)
    direct = cwm.dp(data, y="y", x="x", iterate=80, chains=2, keep=20).fit
    monkeypatch.setattr(Sampling, "of", lambda *_: short)
    monkeypatch.setattr("cwmglm_cli.core.dp.fitting.has_mixed", lambda _: next(verdicts))
    doubled = cwm.dp(data, y="y", x="x").fit
    assert (doubled.sampling, doubled.draws) == (direct.sampling, direct.draws)


def test_a_saved_model_predicts_the_same_and_holds_no_rows(lines, tmp_path):
    data, result = lines
    cwm.save(result.fit, tmp_path / "dp.json")
    loaded = cwm.load(tmp_path / "dp.json")
    assert loaded == result.fit
    pd.testing.assert_frame_equal(cwm.predict(loaded, data[:9]), cwm.predict(result, data[:9]))
    assert not np.isin(data[["x", "y"]], loaded.draws.atoms).any()
    assert len(loaded.draws.atoms) < 15 * 600


def test_saving_the_result_saves_its_model(lines, tmp_path):
    data, result = lines
    cwm.save(result, tmp_path / "dp.json")
    assert cwm.load(tmp_path / "dp.json") == result.fit
    with pytest.raises(cwm.InputError, match="A DataFrame cannot be saved"):
        cwm.save(data, tmp_path / "dp.json")


def test_results_do_not_depend_on_units():
    data = two_lines(90)
    moved = data.assign(x=data.x * 2.0**-20, y=data.y * 2.0**20 + 2.0**33)
    first, second = (cwm.dp(each, y="y", x="x", **SHORT) for each in (data, moved))
    assert (first.labels == second.labels).all()
    assert (second.mean_draws() - 2.0**33) / 2.0**20 == pytest.approx(first.mean_draws(), rel=1e-6)


def test_results_do_not_depend_on_jobs():
    data = two_lines(9000)
    one, two = (cwm.dp(data, y="y", x="x", iterate=12, chains=2, jobs=jobs) for jobs in (1, 2))
    assert one.fit == two.fit
    assert not one.fit.converged
    assert "have not mixed" in one.fit.warnings[-1]


@pytest.mark.parametrize(("bend", "varies"), [(0, False), (0.15, True)])
def test_even_a_gentle_curve_gets_the_prior_of_many_pieces(bend, varies):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"a": rng.normal(size=500), "b": rng.normal(size=500)})
    data["y"] = rng.normal(data.a + bend * (data.a**2 + data.a * data.b))
    prior = cwm.dp(data, y="y", x="a b", iterate=10, chains=1).fit.prior
    assert (prior.alpha_shape, prior.alpha_rate) == ((8, 0.5) if varies else (2, 4))


def test_a_logistic_curve_that_bends():
    rng = np.random.default_rng(0)
    x = rng.uniform(-3, 3, 600)
    chance = special.expit(x**2 - 3)
    data = pd.DataFrame({"x": x, "y": np.where(rng.random(600) < chance, "yes", "no")})
    found = cwm.dp(data, y="y", x="x", family="binomial", **SHORT).predictions
    assert np.sqrt(np.mean((found.yhat - chance) ** 2)) < 0.06
    assert (found.y_high[chance > 0.2] == 1).all()
    assert (found.y_low[chance < 0.8] == 0).all()


def test_counts_with_an_exposure():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=300), "days": rng.uniform(5, 50, 300)})
    mean = data.days * np.exp(0.4 * data.x)
    data["y"] = rng.poisson(mean)
    result = cwm.dp(data, y="y", x="x", family="poisson", exposure="days", **SHORT)
    found = result.predictions
    assert np.median(np.abs(found.yhat / mean - 1)) < 0.03
    assert np.median(np.abs(found.y_high - stats.poisson.ppf(0.975, mean))) <= 1
    ratio = result.fit.table(eform=True).query("block == 'glm' and term == 'x'").iloc[0]
    assert ratio.ci_low < np.exp(0.4) < ratio.ci_high < 1.6


def test_zeros_have_their_own_logit():
    rng = np.random.default_rng(0)
    x = rng.normal(size=600)
    zero, level = special.expit(2.5 * x - 1), 100 + 10 * x
    data = pd.DataFrame({"x": x, "y": (rng.random(600) > zero) * rng.normal(level, 5)})
    result = cwm.dp(data, y="y", x="x", family="zigaussian", **SHORT)
    found = result.predictions
    assert np.sqrt(np.mean((found.yhat - (1 - zero) * level) ** 2)) < 4
    assert (found.y_low[zero > 0.1] == 0).all()
    assert found.y_low[zero < 0.004].median() > 50
    expected = level + 5 * stats.norm.ppf(1 - 0.025 / np.maximum(1 - zero, 0.05))
    assert np.median(np.abs(found.y_high - expected)[zero < 0.8]) < 1.5
    assert "zero" in set(result.fit.estimates.block)


def test_types_are_inferred_unless_they_are_given():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 3, (5, 60))
    data = pd.DataFrame({"y": rng.normal(size=60), "age": rng.normal(size=60), "visits": codes[0]})
    data = data.assign(flag=codes[1] % 2, sex=codes[1] // 2 + 1, ward=codes[2], site=codes[3])
    data["town"] = np.array(["a", "b", "c"])[codes[4]]
    data.attrs["value_labels"] = {"site": {0: "north", 1: "south", 2: "east"}}
    x = "age visits flag sex i.ward site town"
    fit = cwm.dp(data, y="y", x=x, xpoisson="visits", iterate=10, chains=1).fit
    assert fit.to_dict()["covariates"] == {
        "xnormal": ("age",),
        "xpoisson": ("visits",),
        "xbinomial": ("flag",),
        "xmultinomial": ("sex", "ward", "site", "town"),
    }
    assert {"2.site", "c.town", "sex"} <= set(fit.estimates.query("block == 'glm'").term)


@pytest.mark.parametrize("seed", range(16))
def test_awkward_data_give_finite_ordered_predictions(seed):
    rng = np.random.default_rng(seed)
    family, n = ("gaussian", "binomial", "poisson", "zigaussian")[seed % 4], rng.choice([5, 40, 90])
    x = rng.normal(size=n)
    x[0] *= 10.0 ** rng.choice([0, 4, 9])
    y = {
        "gaussian": np.where(np.arange(n) == 1, 1e9, x) if seed % 8 else 2 * x,
        "binomial": 1 * (x > np.median(x)),
        "poisson": rng.poisson(10.0 ** rng.choice([0, 6]), n) + np.arange(n) % 2,
        "zigaussian": np.arange(n) % 2 * rng.lognormal(0, 3, n),
    }[family]
    data = pd.DataFrame({"y": y, "x": x, "twin": x, "flat": 1, "score": np.arange(n) % 3})
    data["spike"] = np.where(np.arange(n) % 5, 0, rng.normal(size=n))
    terms = rng.choice(["x twin flat", "none", "c.x##i.score", "spike score x"])
    found = cwm.dp(data, y="y", x=str(terms), family=family, iterate=40, chains=2).predictions
    assert np.isfinite(found.to_numpy(float)).all()
    assert (found.y_low <= found.y_high).all()
    assert (found.yhat_low <= found.yhat_high).all()
