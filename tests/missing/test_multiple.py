"""Multiple imputation: the draws, their long format, and mice's reading of it."""

import json
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks.harness import has_r_package
from benchmarks.imputation import one_sample, pooled_regression
from cwmglm_cli import InputError, fit, impute
from tests.missing.samples import MIXED, NORMAL, REGIONS, two_classes, with_blanks
from tests.support import estimates


def test_the_long_format_starts_with_the_original_and_keeps_observed_cells():
    frame = with_blanks(two_classes(120)).assign(name=[f"{n:04}" for n in range(120)])
    frame.loc[3, frame.columns[:-1]] = np.nan
    long = impute(frame, m=3, k=2).data
    assert long[".imp"].tolist() == np.arange(4).repeat(120).tolist()
    assert long[".id"].tolist() == list(range(1, 121)) * 4
    original, *copies = (
        rows[frame.columns].reset_index(drop=True) for _, rows in long.groupby(".imp")
    )
    pd.testing.assert_frame_equal(original, frame)
    for copy in copies:
        assert copy.notna().all(axis=None)
        pd.testing.assert_frame_equal(copy.where(frame.notna()), frame)
        assert set(copy.region) == set(REGIONS)
        assert set(copy.smoker) == {0, 1}
        assert copy.visits.isin(range(30)).all()
    assert (copies[0].a != copies[1].a)[frame.a.isna()].mean() > 0.7
    with pytest.raises(InputError, match="already multiply imputed"):
        impute(long, m=2)


def test_the_seed_decides_the_draws_and_the_cores_do_not():
    frame = with_blanks(two_classes(5000))
    one, two, other = (
        impute(frame, m=3, k=2, seed=seed, jobs=jobs).data
        for seed, jobs in ((7, 1), (7, 3), (8, 1))
    )
    pd.testing.assert_frame_equal(one, two, check_exact=True)
    assert not one.equals(other)


def test_draws_have_the_conditional_covariance():
    covariance = np.array([[1, 0.6, 0.5], [0.6, 2, -0.5], [0.5, -0.5, 1.5]])
    values = np.random.default_rng(0).multivariate_normal([0, 0, 0], covariance, 12_000)
    values[6000:, 1:] = np.nan
    long = impute(pd.DataFrame(values, columns=NORMAL), m=4, k=1).data
    drawn = long.query("`.imp` > 0 and b_imputed == 1")[NORMAL]
    assert drawn.cov().to_numpy() == pytest.approx(covariance, abs=0.08)


@pytest.mark.parametrize("clustered", [False, True])
def test_imputations_carry_the_uncertainty_of_the_parameters(clustered):
    """Draws from the estimate alone would give the mean of 2,000 of them a variance of s²/2,000."""
    observed = np.random.default_rng(0).normal(size=50)
    column = np.r_[observed.repeat(10 if clustered else 1), np.full(2000, np.nan)]
    frame = pd.DataFrame({"a": column, "site": np.arange(len(column)) // 10})
    long = impute(frame, xnormal="a", k=1, m=150, cluster="site" if clustered else None).data
    means = long.query("`.imp` > 0 and a_imputed == 1").groupby(".imp").a.mean()
    assert means.var() == pytest.approx(observed.var() * (1 / 50 + 1 / 2000), rel=0.35)


def test_sampling_weights_shape_the_draws():
    frame = pd.DataFrame({"a": np.r_[np.linspace(0, 1, 500), [np.nan] * 500]})
    frame["w"] = frame.a.fillna(1)
    long = impute(frame, xnormal="a", k=1, pweight="w", m=10).data
    assert long.query("a_imputed == 1").a.mean() == pytest.approx(2 / 3, abs=0.02)


def test_a_saved_regression_with_blank_regressors_is_refitted_jointly():
    frame = with_blanks(two_classes(), ["a", "y"])
    model = fit(frame, y="y", x="a", start="kmeans", **MIXED)
    result = impute(frame, model=model, m=2)
    assert (result.fit.k, result.fit.specification.xnormal) == (2, (*NORMAL, "y"))
    assert result.data[300:].notna().all(axis=None)


def test_a_binary_regressor_keeps_its_effect():
    """One class, which BIC prefers here, would halve it."""
    shifts = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        frame = pd.DataFrame({"b": rng.integers(2, size=400)})
        frame["y"] = rng.normal(0.4 * frame.b)
        frame = with_blanks(frame, "y", 0.5, seed)
        pooled = pooled_regression(impute(frame, m=10).data, "y", ["b"])[0][1]
        shifts.append(pooled - np.diff(frame.groupby("b").y.mean())[0])
    assert abs(np.mean(shifts)) < 0.06


@pytest.mark.slow
def test_pooled_intervals_cover():
    """`python -m benchmarks imputation` runs many more samples."""
    design = "Clustered regressors; blanks at random given y"
    estimates, reaches = np.array([one_sample(seed, design) for seed in range(20)]).swapaxes(0, 1)
    scores = (estimates - [1, 1, -0.5]) / reaches
    assert np.mean(np.abs(scores) < 1) > 0.87
    assert 0.38 < scores.std() < 0.66


def test_mice_takes_the_long_format(impute_command):
    if not (has_r_package("mice") and has_r_package("jsonlite")):
        pytest.skip("R with mice and jsonlite is not installed")
    frame = with_blanks(two_classes())
    frame.to_csv("gappy.csv", index=False)
    assert impute_command("gappy.csv --m 5 --k 2 --out long.csv")[0] == 0
    script = """
        imputed <- mice::as.mids(read.csv("long.csv", stringsAsFactors = TRUE))
        pooled <- summary(mice::pool(with(imputed, lm(y ~ a + smoker))), conf.int = TRUE)
        cat(jsonlite::toJSON(digits = NA, list(
            estimate = pooled$estimate, high = pooled[["97.5 %"]],
            region = mice::complete(imputed, 5)$region)))
    """
    found = json.loads(subprocess.check_output(["Rscript", "-e", script]))
    long = pd.read_csv("long.csv")
    estimates, reaches = pooled_regression(long, "y", ["a", "smoker"])
    assert found["estimate"] == pytest.approx(estimates)
    assert found["high"] == pytest.approx(estimates + reaches)
    assert found["region"] == long.region[-len(frame) :].tolist()


def awkward_variables(rows=600):
    rng = np.random.default_rng(0)
    z = rng.normal(size=rows)
    frame = pd.DataFrame(
        {"z": z, "bill": np.exp(z + rng.normal(size=rows)), "tries": 1 + np.arange(rows) % 9}
    )
    return frame.assign(
        age=np.rint(50 + 9 * z + 5 * rng.normal(size=rows)),
        spent=np.maximum(0, z + rng.normal(size=rows)),
        grade=np.digitize(z + rng.normal(size=rows), [0, 1]) / 2,
        won=rng.binomial(frame.tries, 1 / (1 + np.exp(-z))),
    )


def test_draws_are_values_that_the_variable_takes_and_as_skewed():
    whole = awkward_variables()
    frame = with_blanks(whole, ["bill", "age", "spent", "grade"], 0.3)
    long = impute(frame.drop(columns=["tries", "won"]), m=10).data.query("`.imp` > 0")
    for name in ("bill", "age", "spent", "grade"):
        drawn = long[name][long[f"{name}_imputed"] == 1]
        assert drawn.isin(frame[name]).all()
        assert stats.ks_2samp(drawn, whole[name][frame[name].isna()]).statistic < 0.1


@pytest.mark.parametrize("m", [None, 3])
def test_fills_keep_to_the_range_and_to_the_trials(m):
    frame = with_blanks(awkward_variables(), ["bill", "age", "spent", "won"], 0.3)
    done = impute(frame, xnormal="z bill age spent", xbinomial="won:tries", k=1, m=m).data[-600:]
    assert done.bill.between(frame.bill.min(), frame.bill.max()).all()
    assert (done.spent >= 0).all()
    assert (done[["age", "won"]] % 1 == 0).all(axis=None)
    assert done.won.between(0, done.tries).all()


def test_relations_among_categories_survive():
    """Five independent pairs, which it would take 32 classes to carry."""
    rng = np.random.default_rng(0)
    first = rng.integers(2, size=(2000, 5))
    second = np.where(rng.random(first.shape) < 0.25, 1 - first, first)
    whole = pd.DataFrame(np.hstack([first, second])).add_prefix("v")
    long = impute(with_blanks(whole, share=0.3), m=5).data.query("`.imp` > 0")
    found, expected = (np.diag(rows[whole.columns].corr(), 5) for rows in (long, whole))
    assert found == pytest.approx(expected, abs=0.06)
    assert found.mean() == pytest.approx(expected.mean(), abs=0.025)


@pytest.mark.parametrize("blank", ["y", "x"])
def test_an_interaction_of_the_analysis_survives(blank):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"t": rng.integers(2, size=2000), "x": rng.normal(size=2000)})
    frame = with_blanks(frame.assign(y=rng.normal(frame.t * frame.x)), blank, 0.4)
    options = {"y": "y", "x": "i.t##c.x", "k": 1}
    pooled = fit(impute(frame, m=5, **options).data, pool=True, **options)
    assert estimates(pooled, "glm")["1.t#c.x"] == pytest.approx(1, abs=0.13)


def test_small_known_classes_and_a_rows_own_limit_shape_the_draws():
    rng, groups = np.random.default_rng(0), np.arange(90) % 3
    frame = with_blanks(pd.DataFrame({"v": rng.normal(10 * groups), "g": groups}), "v", 0.3)
    drawn = impute(frame, xnormal="v", labels="g", m=3).data.query("v_imputed == 1")
    assert drawn.groupby("g").v.mean().tolist() == pytest.approx([0, 10, 20], abs=1)
    frame = pd.DataFrame({"z": rng.normal(size=600), "low": rng.normal(size=600)})
    frame = with_blanks(frame.assign(y=np.maximum(frame.low, rng.normal(frame.z))), "y", 0.3)
    drawn = impute(frame, y="y", x="z", ll="low", k=1, m=3).data[600:].query("y_imputed == 1")
    assert (drawn.y >= drawn.low).all()
    assert (drawn.y == drawn.low).mean() == pytest.approx(0.5, abs=0.1)
