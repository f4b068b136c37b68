"""Options that meet each other, or a later command."""

import numpy as np
import pandas as pd
import pytest

import cwmglm_cli
from cwmglm_cli import InputError
from tests.core.awkward import random_model
from tests.core.simulated import study
from tests.support import estimates


@pytest.mark.parametrize(
    "options", [{"y": "y", "x": "x", "family": "poisson"}, {"xbinomial": "flag", "xpoisson": "y"}]
)
def test_select_without_normal_variables(options):
    data = study("count")
    ranking = cwmglm_cli.select(data, **options, k="1/2")
    assert [(model.k, model.vcov) for model in ranking.models] == [(1, None), (2, None)]
    assert ranking.models[1].loglik >= cwmglm_cli.fit(data, **options).loglik - 1e-3


def test_select_follows_the_labels_by_default():
    data = study("real").assign(known=lambda frame: frame.index % 7)
    assert {m.k for m in cwmglm_cli.select(data, xnormal="x", initial="known").models} == {7}
    assert cwmglm_cli.select(data, xnormal="x", labels="known", vcov="EEE").best.k == 7


def test_random_models_save_and_predict_their_own_likelihood(tmp_path):
    checked = 0
    for seed in range(1000, 1030):
        data, options = random_model(seed)
        options |= dict.fromkeys(("labels", "fweight", "pweight")) | {"ndraw": 6}
        try:
            fit = cwmglm_cli.fit(data, **options, jobs=1)
        except cwmglm_cli.CwmglmError:
            continue
        cwmglm_cli.save(fit, tmp_path / "model.json")
        assert cwmglm_cli.load(tmp_path / "model.json") == fit
        used = data[cwmglm_cli.new_columns(fit, data, map="class")["class"].notna()]
        logs = cwmglm_cli.predict(fit, used)["logdensity"]
        logs = logs.groupby(used["id"]).first() if options.get("id") else logs
        assert logs.sum() == pytest.approx(fit.loglik)
        checked += 1
    assert checked > 15


def test_parametric_bootstrap_redraws_labels():
    data = study("real")
    fit = cwmglm_cli.fit(data, xnormal="x", labels="second")
    share = data["second"].mean()
    drawn = cwmglm_cli.bootstrap(fit, data, parametric=True, reps=200)
    expected = np.sqrt(share * (1 - share) / len(data))
    assert estimates(drawn, "prior", "se")["prior"] == pytest.approx(expected, rel=0.2)


def test_a_blank_regressor_gives_no_prediction():
    data = study("real")
    fit = cwmglm_cli.fit(data, y="y", x="x")
    predicted = cwmglm_cli.predict(fit, data.head(2).assign(x=[np.nan, 1]))
    assert predicted.iloc[0].isna().all() and predicted.iloc[1].notna().all()


def test_simulation_weighs_the_rows_of_a_table():
    table = pd.DataFrame({"x": [0, 0, 1, 1], "y": [0, 1, 0, 1], "n": [900, 80, 10, 10]})
    fit = cwmglm_cli.fit(table, y="y", x="x", family="binomial", fweight="n", k=1)
    assert cwmglm_cli.simulate(fit, data=table)["x"].value_counts().tolist() == [980, 20]
    means = cwmglm_cli.simulate(fit, 20_000, data=table)[["x", "y"]].mean().tolist()
    assert means == pytest.approx([0.02, 0.09], abs=0.006)


def test_a_variable_with_two_roles_is_not_drawn():
    fit = cwmglm_cli.fit(study("real"), y="y", x="i.count", xpoisson="count", k=1)
    with pytest.raises(InputError, match="count has a distribution"):
        cwmglm_cli.simulate(fit, 10)


@pytest.mark.parametrize("vcov", ["VVV", "EEE"])
def test_variables_that_are_never_seen_together(vcov):
    data = study("real")
    data.loc[:199, "x"] = data.loc[200:, "u"] = np.nan
    fit = cwmglm_cli.fit(data, xnormal="x u", missing="em", k=1, vcov=vcov)
    errors = estimates(fit, "cov", "se")
    assert errors["x,u"] is None
    assert errors["x,x"] == pytest.approx(data["x"].var(ddof=0) * np.sqrt(2 / 200), rel=1e-3)


def test_bootstrap_counts_replicates_without_a_rare_indicator():
    data = study("real").assign(rare=lambda frame: (frame.index < 2).astype(int))
    result = cwmglm_cli.bootstrap(cwmglm_cli.fit(data, y="y", x="x rare", k=1), data, reps=300)
    assert result.bootstrap.failed == pytest.approx(300 * np.exp(-2), abs=18)


def test_bootstrap_of_an_unidentified_model_gives_no_errors():
    data = study("successes")
    fit = cwmglm_cli.fit(data, y="y", x="flag", family="binomial", vce="none")
    result = cwmglm_cli.bootstrap(fit, data, reps=20)
    assert result.estimates["se"].isna().all()
    assert any("not identified" in warning for warning in result.warnings)


@pytest.mark.slow
def test_rare_levels_do_not_trap_the_search():
    rng = np.random.default_rng(0)
    truth, site = (rng.random(8000) < 0.4) * 1, np.minimum(rng.zipf(1.5, 8000), 80)
    y = rng.poisson(np.exp(0.5 + 1.2 * truth + rng.normal(0, 0.5, 81)[site]))
    data = pd.DataFrame({"truth": truth, "site": site, "x": rng.normal(2 * truth), "y": y})
    options = {"y": "y", "family": "poisson", "x": "i.site", "xnormal": "x", "vce": "none"}
    informed = cwmglm_cli.fit(data, **options, initial="truth")
    assert cwmglm_cli.fit(data, **options).loglik > informed.loglik - 3


def test_a_small_labelled_class_is_not_spurious():
    data = study("real", n=60).assign(known=[1] * 30 + [2] * 26 + [3] * 4)
    data.loc[56:, "x"] = [5, 5.1, 5.15, 4.9]
    fit = cwmglm_cli.fit(data, xnormal="x u", labels="known")
    assert estimates(fit, "mean", class_=3)["x"] == pytest.approx(5.0375)


def test_one_class_with_a_variable_that_rarely_varies():
    data = study("real", n=100_000).assign(sparse=lambda frame: (frame.index < 3) * 1.0)
    fit = cwmglm_cli.fit(data, xnormal="x sparse", k=1)
    assert estimates(fit, "mean")["sparse"] == pytest.approx(3e-5)


def test_duplicate_categories_are_omitted():
    data = study("real").assign(
        twin=lambda f: 5 - f["level"], word=lambda f: f["flag"].map({0: "n", 1: "y"})
    )
    fit = cwmglm_cli.fit(data, xnormal="x", xbinomial="flag", xmultinomial="level twin word")
    assert (fit.codebook.omitted, fit.df) == (("twin", "word"), 11)


def test_huge_cluster_identifiers_stay_apart():
    data = study("real").assign(site=lambda frame: 10**17 + frame.index % 40)
    assert cwmglm_cli.fit(data, xnormal="x", cluster="site").clusters == 40


def test_new_rows_may_spell_levels_in_another_way():
    data = study("real")
    data["code"] = data["level"].map({0: "01", 1: "02", 2: "3+"})
    data["dose"] = (data["repeats"] / 10).astype(np.float32)
    data.attrs["value_labels"] = {"flag": {0.0: "male", 1.0: "female"}}
    fit = cwmglm_cli.fit(data, xnormal="x", xbinomial="flag", xmultinomial="code dose")
    rows = data[data["level"] < 2]
    respelt = rows.assign(
        code=rows["level"] + 1,
        dose=rows["repeats"] / 10,
        flag=rows["flag"].map({0: "male", 1: "female"}),
    )
    pd.testing.assert_frame_equal(cwmglm_cli.predict(fit, respelt), cwmglm_cli.predict(fit, rows))


def test_a_request_for_columns_points_to_new_columns():
    fit = cwmglm_cli.fit(study("real"), "y x, k(2) xn(x) posterior(z)")
    assert "new_columns(fit, data, posterior='z')" in fit.warnings[0]
