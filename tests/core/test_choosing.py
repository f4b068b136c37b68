"""select, compare, the bootstrap and the test of k."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cwmglm_cli
from cwmglm_cli import InputError
from cwmglm_cli.core.analysis import class_count
from tests.core.simulated import study
from tests.core.test_references import OWN
from tests.support import MEASUREMENTS, ROOT, admissions, penguins, read


def test_penguin_grid_is_nested_and_no_worse_than_mclust():
    ranking = cwmglm_cli.select(penguins(), xnormal=MEASUREMENTS, k="1/4")
    cells = {(model.k, model.vcov): model.loglik for model in ranking.models}
    assert len(cells) == 56
    for ((k, inner), low), ((more, outer), high) in itertools.permutations(cells.items(), 2):
        if k <= more and all(
            "IEV".index(a) <= "IEV".index(b) for a, b in zip(inner, outer, strict=True)
        ):
            assert high >= low - 1e-5
    assert ranking.best.criteria["bic"] == min(model.criteria["bic"] for model in ranking.models)
    assert ranking.fit.loglik == pytest.approx(ranking.best.loglik)
    complete = read(ROOT / "data/penguins.csv")
    third = {
        m.vcov: m.loglik for m in cwmglm_cli.select(complete, xnormal=MEASUREMENTS, k=3).models
    }
    for case in (case for case in OWN if "mclust" in case["source"]):
        expected = case["expect"].get("loglik") or case["expect"]["loglik_at_least"]
        assert third[case["options"]["vcov"]] >= expected - 2e-3


def test_multinorm_picks_three_unconstrained_classes(shared):
    best = cwmglm_cli.select(read(shared / "data/multinorm.dta"), xnormal="x1 x2").best
    assert (best.k, best.vcov) == (3, "VVV")


def test_unfittable_cells_keep_their_row():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 6))).add_prefix("x")
    ranking = cwmglm_cli.select(data, xnormal="x*", k="1/7")
    last = ranking.models[-1]
    assert (len(ranking.models), last.k, last.vcov) == (98, 7, "VVV")
    assert last.loglik is None and "collapsed" in last.status
    assert (ranking.best.k, ranking.best.status) == (1, "ok")


def test_a_count_is_not_ranked_against_a_density():
    with pytest.raises(InputError, match="poisson and gaussian do not compare"):
        cwmglm_cli.select(admissions(), y="los", family="poisson gaussian")


def test_compare_charges_the_variables_that_a_model_leaves_out():
    data = admissions()
    shared = {"y": "los", "family": "poisson", "x": "age", "k": 3}
    weighted = cwmglm_cli.fit(data, **shared, xnormal="age", xpoisson="comorbid")
    regressions = cwmglm_cli.fit(data, **shared)
    ranking = cwmglm_cli.compare({"fmr": regressions, "cwm": weighted}, data)
    age, count = data["age"].astype(float), data["comorbid"]
    charge = stats.norm.logpdf(age, age.mean(), age.std(ddof=0)) + stats.poisson.logpmf(
        count, count.mean()
    )
    assert ranking.models[0].loglik == pytest.approx(regressions.loglik + charge.sum())
    assert ranking.models[0].df == regressions.df + 3
    assert ranking.best.name == "cwm"
    with pytest.raises(InputError, match="different samples"):
        cwmglm_cli.compare([weighted, cwmglm_cli.fit(data, **shared, in_="2/l")], data)


def test_students_prefer_the_cluster_weighted_model(shared):
    data = read(shared / "data/students.dta")
    lines = {
        "fmr": "weight height heightf, k(2)",
        "cwm": "weight height heightf, k(2) xn(height heightf) eee",
    }
    fits = {name: cwmglm_cli.fit(data, line) for name, line in lines.items()}
    assert cwmglm_cli.compare(fits, data).best.name == "cwm"


def opposite_slopes():
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    return pd.DataFrame({"x": x, "y": np.tile([2, -2], 200) * x + rng.normal(size=400)})


@pytest.mark.parametrize("parametric", [False, True])
def test_bootstrap_matches_labels_of_equal_classes(parametric):
    data = opposite_slopes()
    fit = cwmglm_cli.fit(data, y="y", x="x")
    one, three = (
        cwmglm_cli.bootstrap(fit, data, reps=150, parametric=parametric, jobs=j) for j in (1, 3)
    )
    assert one == three and one.bootstrap.failed == 0
    assert one.estimates["se"].to_numpy() == pytest.approx(fit.estimates["se"], rel=0.3)
    slopes = one.estimates.query("term == 'x'")
    assert (slopes["pct_low"] * slopes["pct_high"] > 2).all()


def test_relabelling_undoes_a_permutation():
    from cwmglm_cli.core.analysis.bootstrap import Resampler
    from cwmglm_cli.core.analysis.model_on_sample import restore
    from tests.core.simulated import encoded

    options = {"y": "los", "family": "poisson", "xnormal": "age", "k": 3}
    model, theta = restore(cwmglm_cli.fit(admissions(), **options))
    resampler = Resampler(model, theta, encoded(admissions(), **options).sample.rows(), 0)
    shuffled = theta[list(itertools.permutations(range(3)))]
    assert resampler._relabel(shuffled) == pytest.approx(np.tile(theta, (6, 1, 1)))


def test_cluster_bootstrap_sees_through_duplicated_rows():
    data = opposite_slopes()
    copies = data.loc[data.index.repeat(4)].reset_index(names="unit")
    errors = cwmglm_cli.bootstrap(
        cwmglm_cli.fit(copies, y="y", x="x"), copies, cluster="unit", reps=200
    )
    assert errors.estimates["se"].to_numpy() == pytest.approx(
        cwmglm_cli.fit(data, y="y", x="x").estimates["se"], rel=0.3
    )


def test_failed_replicates_are_counted():
    data = opposite_slopes().assign(rare=lambda frame: (frame.index < 2).astype(int))
    result = cwmglm_cli.bootstrap(cwmglm_cli.fit(data, y="y", x="x i.rare", k=1), data, reps=300)
    assert result.bootstrap.failed == pytest.approx(300 * np.exp(-2), abs=18)
    assert f"{result.bootstrap.failed} of 300 replicates failed" in result.warnings[-1]


def test_bootstrap_refuses_other_data():
    data = opposite_slopes()
    fit = cwmglm_cli.fit(data, y="y", x="x")
    for other in (data.iloc[1:], data.assign(y=data["y"].mask(data.index == 5, 0.0))):
        with pytest.raises(InputError, match="not the data that the model was fitted to"):
            cwmglm_cli.bootstrap(fit, other)
    assert cwmglm_cli.bootstrap(fit, data.iloc[::-1], reps=5).n == 400


def test_likelihood_ratio_test_finds_two_classes():
    ranking = cwmglm_cli.select(
        study("real", n=150, gap=5), xnormal="x", k="1/3", vcov="EEE", lrt=19
    )
    first, second = ranking.lrt
    assert (first.valid, first.exceedances, first.p) == (19, 0, 1 / 20)
    assert second.p == (1 + second.exceedances) / (1 + second.valid) > 0.05


@pytest.mark.slow
def test_a_ratio_out_of_reach_is_counted_as_full_searches_count_it(monkeypatch):
    data, options = study("real", n=300, gap=8), {"xnormal": "x", "k": "1/2", "vcov": "VVV"}
    [quick] = cwmglm_cli.select(data, **options, lrt=5).lrt
    assert quick.statistic > 150
    monkeypatch.setattr(class_count, "_REACH_A_PARAMETER", np.inf)
    assert (quick,) == cwmglm_cli.select(data, **options, lrt=5).lrt


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.slow
def test_intervals_cover_the_truth(family):
    """A small version of the coverage benchmark."""
    covered = {"oim": [], "robust": [], "bootstrap": []}
    for seed in range(60):
        rng = np.random.default_rng(seed)
        second = (rng.random(500) < 0.4).astype(int)
        x = rng.normal(2.0 * second)
        eta = np.array([1.0, 2.0])[second] + np.array([0.4, -0.2])[second] * x
        y = rng.poisson(np.exp(eta)) if family == "poisson" else rng.normal(eta, 0.5)
        data = pd.DataFrame({"y": y, "x": x, "second": second})
        options = {"y": "y", "xnormal": "x", "family": family, "initial": "second"}
        fits = {vce: cwmglm_cli.fit(data, **options, vce=vce) for vce in ("oim", "robust")}
        fits["bootstrap"] = cwmglm_cli.bootstrap(fits["oim"], data, reps=40, seed=seed)
        for name, fit in fits.items():
            rows = [row for row in fit.estimate_rows() if row["block"] == "glm"]
            covered[name] += [
                r["ci_low"] < t < r["ci_high"] for r, t in zip(rows, [1, 0.4, 2, -0.2], strict=True)
            ]
    assert all(0.89 < np.mean(hits) < 0.995 for hits in covered.values())


def correlated_regressors():
    rng = np.random.default_rng(0)
    x = rng.multivariate_normal(np.zeros(3), 0.9 + 0.1 * np.eye(3), 500)
    y = np.tile([2, -2], 250) * (1 + x[:, 0]) + x[:, 1] + rng.normal(size=500)
    return pd.DataFrame(x, columns=list("abc")).assign(y=y)


def test_compare_charges_normal_variables_jointly_and_given_those_that_a_model_has():
    data = correlated_regressors()
    normal = {"none": None, "a": "a", "bc": "b c", "all": "a b c"}
    fits = {name: cwmglm_cli.fit(data, "y a b c", xnormal=x) for name, x in normal.items()}

    def one_class(names):
        x = data[names.split()]
        return stats.multivariate_normal.logpdf(x, x.mean(), x.cov(ddof=0)).sum()

    charges = {name: one_class("a b c") - (one_class(x) if x else 0) for name, x in normal.items()}
    ranking = cwmglm_cli.compare(fits, data)
    assert ranking.best.name == "none"
    for model, df in zip(ranking.models, [9, 7, 4, 0], strict=True):
        assert model.loglik == pytest.approx(fits[model.name].loglik + charges[model.name])
        assert model.df == fits[model.name].df + df
    # No one model need hold all the variables.
    apart = cwmglm_cli.compare({name: fits[name] for name in ("a", "bc")}, data)
    assert [m.loglik for m in apart.models] == pytest.approx(
        [m.loglik for m in ranking.models[1:3]]
    )


def test_compare_gives_statas_bic_for_correlated_regressors(shared):
    data = read(shared / "data/correlated.csv")
    fits = {option: cwmglm_cli.fit(data, y="y", **{option: "a b"}) for option in ("x", "xnormal")}
    best = cwmglm_cli.compare(fits, data).best
    assert (best.name, best.criteria["bic"]) == ("x", pytest.approx(4464.03, abs=0.01))


def test_compare_refuses_normal_variables_that_are_one():
    data = correlated_regressors().assign(double=lambda frame: 2 * frame["a"])
    fits = [cwmglm_cli.fit(data, "y a, k(1)", xnormal=name) for name in ("a", "double")]
    with pytest.raises(InputError, match="a, double have no joint normal"):
        cwmglm_cli.compare(fits, data)


def test_a_parametric_bootstrap_names_a_response_that_is_also_trials():
    data = admissions().query("doses > 0")
    fit = cwmglm_cli.fit(data, "doses age, family(poisson) xbinomial(missed:doses)", ndraw=2)
    with pytest.raises(InputError, match="doses has a distribution"):
        cwmglm_cli.bootstrap(fit, data, parametric=True)


def test_huge_weights_are_refused_by_name_where_each_observation_is_drawn():
    data = pd.DataFrame({"y": range(10), "people": 30_000_000})
    options = {"y": "y", "family": "poisson", "fweight": "people"}
    fit = cwmglm_cli.fit(data, **options)
    with pytest.raises(InputError, match="weights in people total 300,000,000"):
        cwmglm_cli.bootstrap(fit, data, parametric=True)
    with pytest.raises(InputError, match="weights in people total 300,000,000"):
        cwmglm_cli.select(data, **options, k="1/2", lrt=19)
    assert cwmglm_cli.bootstrap(fit, data, reps=10).bootstrap.failed == 0
