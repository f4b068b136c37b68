"""`fit --pool`, against mice, Rubin's formulas and simulated truth."""

import json
import subprocess

import numpy as np
import pandas as pd
import pytest

import cwmglm_cli as cwm
from benchmarks.harness import has_r_package
from tests.cli.conftest import cwmglm as cwmglm
from tests.missing.samples import two_classes, with_blanks
from tests.support import estimates, parameter_table


def crossing_lines(rows, seed=0):
    """y is 2x in 60% of the rows, and -2x in the others."""
    rng = np.random.default_rng(seed)
    x, slopes = rng.normal(size=rows), np.where(rng.random(rows) < 0.6, 2, -2)
    return pd.DataFrame({"x": x, "y": rng.normal(slopes * x, 0.5)})


def stacked(copies):
    return pd.concat(
        [one.assign(**{".imp": j}) for j, one in enumerate(copies, 1)], ignore_index=True
    )


@pytest.mark.parametrize(
    ("y", "family"), [("y", "gaussian"), ("visits", "poisson"), ("smoker", "binomial")]
)
def test_one_class_is_mices_pool(cwmglm, y, family):
    if not (has_r_package("mice") and has_r_package("jsonlite")):
        pytest.skip("R with mice and jsonlite is not installed")
    with_blanks(two_classes(120)).to_csv("gappy.csv", index=False)
    assert cwmglm("impute gappy.csv --m 6 --out long.csv").code == 0
    script = f"""
        imputed <- mice::as.mids(read.csv("long.csv", stringsAsFactors = TRUE))
        pooled <- mice::pool(with(imputed, glm({y} ~ a + region, {family}, epsilon = 1e-14)))
        table <- cbind(summary(pooled, conf.int = TRUE), fmi = pooled$pooled$fmi)
        cat(jsonlite::toJSON(table, digits = NA))
    """
    expected = pd.DataFrame(json.loads(subprocess.check_output(["Rscript", "-e", script])))
    found = cwmglm(
        f"fit long.csv --y {y} --family {family} --x a --x region --k 1 --pool --format json"
    ).json
    table = pd.DataFrame(found["estimates"]).query("block == 'glm'")
    names = {
        "estimate": "estimate",
        "se": "std.error",
        "df": "df",
        "p": "p.value",
        "ci_high": "97.5 %",
        "fmi": "fmi",
    }
    np.testing.assert_allclose(table[[*names]], expected[[*names.values()]], 1e-4, 1e-7)
    assert (found["n"], found["imputations"]) == (120, 6)


def test_a_mixture_of_regressions_is_recovered_with_blank_regressors():
    whole = crossing_lines(1000)
    long = cwm.impute(with_blanks(whole, share=0.2), m=5).data
    pooled, full = (cwm.fit(rows, y="y", x="x", k=2, pool=rows is long) for rows in (long, whole))
    found, expected = parameter_table(pooled), parameter_table(full)
    assert (np.abs(found.estimate - expected.estimate) < 2.5 * found.se).all()
    assert (found.se > expected.se).all()
    assert found.fmi.between(0.02, 0.95).all()


def test_classes_are_matched_when_their_sizes_trade_places(tmp_path):
    rng, copies = np.random.default_rng(0), []
    for larger in (95, 110, 90, 115):
        first = np.arange(200) < larger
        copies.append(
            pd.DataFrame(
                {
                    "w": rng.normal(size=200),
                    "x": (x := rng.normal(size=200)),
                    "y": rng.normal(np.where(first, 9 + x, -x)),
                }
            )
        )
    options = {"y": "y", "x": "x", "concomitant": "w", "k": 2, "vce": "robust"}
    pooled = cwm.fit(
        stacked(copies), "y x, pool", **{k: v for k, v in options.items() if k not in "yx"}
    )
    fits = [cwm.fit(one, **options) for one in copies]
    high = [
        max((1, 2), key=lambda j, fit=fit: estimates(fit, "glm", class_=j)["_cons"]) for fit in fits
    ]
    assert high == [2, 1, 2, 1]
    values, errors = (
        np.array([estimates(fit, "glm", field, j)["x"] for fit, j in zip(fits, high, strict=True)])
        for field in ("estimate", "se")
    )
    total = np.mean(errors**2) + 1.25 * values.var(ddof=1)
    cwm.save(pooled, tmp_path / "pooled.json")
    slope = cwm.lincom(cwm.load(tmp_path / "pooled.json"), "[1]x").estimates.iloc[0]
    assert (slope.estimate, slope.se) == pytest.approx((values.mean(), total**0.5), 1e-4)
    assert slope.p == pytest.approx(pooled.estimates.query("term == 'x'").p.iloc[0], 1e-6)
    assert cwm.test(pooled, "[1]x = [2]x").p == pytest.approx(pooled.wald[1].p)
    assert "Rubin" in cwm.show(cwm.table(pooled))
    with pytest.raises(cwm.InputError, match="pooled over 4 imputations"):
        cwm.margins(pooled, copies[0])


def test_unrelated_classes_are_not_pooled():
    rng, copies = np.random.default_rng(0), []
    for name in "abcd":
        rows = pd.DataFrame(rng.normal(size=(200, 4)), columns=[*"abcd"])
        copies.append(rows.assign(**{name: rows[name] + 8 * (np.arange(200) % 2 - 0.5)}))
    with pytest.raises(cwm.FitError, match="classes cannot be matched"):
        cwm.fit(stacked(copies), xnormal="a b c d", k=2, pool=True)


@pytest.mark.parametrize("file", ["long.csv", "long.dta", "long.sav"])
def test_stacked_imputations_need_pooling_or_a_choice(cwmglm, file):
    assert cwmglm(f"impute admissions.dta --xnormal age --xnormal bmi --m 2 --out {file}").code == 0
    for command in ("fit", "select", "dp --iterate 20"):
        refused = cwmglm(f"{command} {file} --y age --x bmi")
        assert (refused.code, "--pool" in refused.err) == (2, True)
    advice = refused.err.split('"')[1]
    for choice in (["--if", advice], ["--pool"]):
        assert cwmglm(f"fit {file} --y age --x bmi --k 1 --format json", *choice).json["n"] == 1000


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda long: long.drop(columns=".imp"), "no such column"),
        (lambda long: long[long[".imp"] == 1], "2 to 1,000 imputations"),
        (lambda long: long[1:], "from 49 to 50 rows"),
    ],
)
def test_other_data_are_refused(change, cause):
    with pytest.raises(cwm.InputError, match=cause):
        cwm.fit(change(stacked([crossing_lines(50)] * 3)), y="y", x="x", k=1, pool=True)


def test_equal_imputations_of_subjects_have_the_errors_of_one():
    rows = two_classes(160).assign(subject=np.arange(160) % 8)
    options = {"y": "y", "x": "a b c", "id": "subject", "k": 1}
    pooled, one = cwm.fit(stacked([rows, rows]), pool=True, **options), cwm.fit(rows, **options)
    ratio = estimates(pooled, "glm", "se")["a"] / estimates(one, "glm", "se")["a"]
    assert ratio == pytest.approx((160 / 156) ** 0.5)


@pytest.mark.parametrize("order", [1, -1])
def test_a_term_that_one_imputation_lacks_is_named(order):
    copies = [crossing_lines(50).assign(q=np.arange(50) < count) for count in (0, 3)]
    with pytest.raises(cwm.InputError, match=r"In imputation 2: .* in q"):
        cwm.fit(stacked(copies[::order]), y="y", x="x q", k=1, pool=True)


def test_a_shared_coefficient_costs_one_degree_of_freedom():
    rng, n = np.random.default_rng(0), 40
    rows = pd.DataFrame(rng.normal(size=(n, 3)), columns=["a", "b", "c"])
    rows["y"] = rng.normal(rows.sum(axis=1) + 10 * (np.arange(n) < 25))
    options = {"y": "y", "x": "a b c", "shared": "a b c", "k": 2}
    single = cwm.fit(rows, **options).estimates.query("block == 'glm'")
    pooled = cwm.fit(stacked([rows] * 3), pool=True, **options).estimates.query("block == 'glm'")
    residual_df = n - 3 - 2
    np.testing.assert_allclose(pooled.se, single.se * np.sqrt(n / residual_df), 1e-3)
    np.testing.assert_allclose(pooled.df, residual_df * (residual_df + 1) / (residual_df + 3))


def test_a_rerun_overwrites_its_own_pooled_estimates(cwmglm):
    stacked([crossing_lines(50, seed) for seed in range(2)]).to_csv("long.csv", index=False)
    for _ in range(2):
        assert cwmglm("fit long.csv --y y --x x --k 1 --pool --estimates e.csv").code == 0
