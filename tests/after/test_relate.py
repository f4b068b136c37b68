"""Three-step analysis and the fit of latent classes, against algebra, truth, Mplus and poLCA."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import cwmglm_cli as cwm
from tests.support import read, recovery

ITEMS = ["a", "b", "c", "d", "e"]
CHEATING = "LIEEXAM LIEPAPER FRAUD COPYEXAM"


def sample(n, seed=1):
    """Class 2 has the logit x - 0.5, and a mean of y that is higher by 2."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n)
    second = rng.random(n) < special.expit(x - 0.5)
    items = rng.random((n, 5)) < np.where(second, 0.75, 0.25)[:, None]
    kind = np.where(rng.random(n) < np.where(second, 0.7, 0.2), "yes", "no")
    return pd.DataFrame(1 * items, columns=ITEMS).assign(
        x=x, y=2 * second + rng.normal(size=n), kind=kind
    )


def fitted(data, **options):
    return cwm.fit(data, xbinomial=ITEMS, k=2, **options)


def test_means_are_weighted_by_the_inverse_of_the_errors_of_classification():
    data = sample(600)
    fit = fitted(data)
    z = cwm.predict(fit, data).filter(like="posterior").to_numpy()
    assigned = np.eye(2)[z.argmax(1)]
    weights = assigned @ np.linalg.inv(z.T @ assigned / z.sum(0)[:, None])
    found = cwm.relate(fit, data, outcome="y").estimates
    np.testing.assert_allclose(found.estimate, data.y @ weights / weights.sum(0), 1e-7)
    assert set(found.block) == {"outcome"}


def test_the_truth_is_recovered_where_assigned_classes_miss_it():
    data = sample(20_000)
    fit = fitted(data)
    found = pd.concat(
        cwm.relate(fit, data, **asked).estimates
        for asked in ({"outcome": "y kind"}, {"predictors": "x"})
    )
    truth = [0, 2, 0.8, 0.3, 0.2, 0.7, -0.5, 1]
    assert (np.abs(found.estimate - truth) < 3.3 * found.se).all()
    assert data.y.groupby(cwm.predict(fit, data)["map"]).mean()[2] < 1.8


@pytest.mark.parametrize("asked", [{"outcome": "v"}, {"predictors": "v"}])
def test_errors_are_those_of_refitting_both_steps_with_each_row_weighted_up(asked):
    data = sample(3000).assign(v=lambda rows: 1.0 * (rows.x > 0))
    cells = data.groupby([*ITEMS[:4], "v"], as_index=False).size()
    options = {"xbinomial": ITEMS[:4], "k": 2, "convcrit": 1e-11}
    # Unequal items keep every pattern clear of a tie between the classes.
    cells["size"] += 40 * cells.a * cells.b
    fit = cwm.fit(cells, fweight="size", **options)
    cells = cells.join(cwm.new_columns(fit, cells, posterior="z"))

    def again(row):
        moved = cells.assign(size=cells["size"] * 100 + 10 * (cells.index == row))
        refit = cwm.fit(moved, fweight="size", initial="z1 z2", vce="none", **options)
        return cwm.relate(refit, moved, **asked).estimates.estimate.to_numpy()

    influences = (np.array([again(row) for row in cells.index]) - again(-1)) * 10
    expected = np.sqrt(cells["size"] @ influences**2)
    np.testing.assert_allclose(cwm.relate(fit, cells, **asked).estimates.se, expected, 0.02)


def test_cheating_has_mpluss_logit_and_polcas_g2(shared):
    data = read(shared / "data/cheating.csv")
    fit = cwm.fit(data, xmultinomial=CHEATING, k=2)
    assert fit.goodness_of_fit.g2 == pytest.approx(7.7642, abs=1e-3)
    found = cwm.relate(fit, data, predictors="GPA").estimates.set_index("term")
    assert found.estimate.tolist() == pytest.approx([-0.241, -0.698], abs=0.003)
    assert found.se["GPA"] > 0.255


def test_subjects_count_once_and_pairs_are_tested():
    visits = recovery()
    fit = cwm.fit(visits, y="pain", id="patient", time="month", order=1, k=3)
    result = cwm.relate(fit, visits, outcome="age")
    first_only = visits.assign(age=visits.age.where(~visits.patient.duplicated()))
    pd.testing.assert_frame_equal(
        result.estimates, cwm.relate(fit, first_only, outcome="age").estimates
    )
    assert result.n == 400
    assert [(t.classes, t.df) for t in result.tests] == [
        (None, 2),
        *(((a, b), 1) for a, b in itertools.combinations((1, 2, 3), 2)),
    ]
    with pytest.raises(cwm.InputError, match="mobility varies within the subject"):
        cwm.relate(fit, visits, outcome="mobility")


@pytest.mark.parametrize(
    ("options", "asked", "cause"),
    [
        ({}, {"outcome": "a"}, "helped to form the classes"),
        ({}, {}, "either --outcome"),
        ({"hard": True}, {"outcome": "y"}, "--hard"),
    ],
)
def test_what_cannot_be_related_is_named(options, asked, cause):
    data = sample(300)
    with pytest.raises(cwm.InputError, match=cause):
        cwm.relate(fitted(data, **options), data, **asked)


def test_one_class_has_the_tests_of_independence():
    data = sample(2000)
    fit = cwm.fit(data, xbinomial=ITEMS[:3], k=1)
    table = stats.contingency.crosstab(data.a, data.b, data.c).count
    g2 = stats.chi2_contingency(table, lambda_="log-likelihood")
    found = fit.goodness_of_fit
    assert (found.g2, found.df, found.p) == pytest.approx((g2.statistic, g2.dof, g2.pvalue))
    assert found.x2 == pytest.approx(stats.chi2_contingency(table).statistic)
    for pair in fit.bivariate_residuals:
        two_way = pd.crosstab(data[pair.first], data[pair.second])
        expected = stats.chi2_contingency(two_way, correction=False).statistic
        assert pair.residual == pytest.approx(expected)


def test_a_dependent_pair_stands_out_and_the_bootstrap_rejects():
    data = sample(3000)
    right = cwm.bootstrap(fitted(data), data, reps=99, parametric=True)
    # The table is full, so the chi-square holds.
    assert right.goodness_of_fit.p_bootstrap == pytest.approx(right.goodness_of_fit.p, abs=0.06)
    data["e"] = data.e.where(data.index % 8 > 0, data.d)
    wrong = cwm.bootstrap(fitted(data), data, reps=99, parametric=True)
    largest = wrong.bivariate_residuals[0]
    assert (largest.first, largest.second) == ("d", "e")
    assert wrong.goodness_of_fit.p_bootstrap == 0.01


def test_the_clusters_of_a_bootstrap_count(cwmglm):
    fit, relate = "fit admissions.dta --xnormal age --k 2", "admissions.dta --outcome cost"
    cwmglm(f"{fit} --cluster hospital --save clustered.json")
    cwmglm(f"{fit} --save plain.json")
    cwmglm("bootstrap plain.json admissions.dta --reps 10 --cluster hospital --save again.json")
    clustered, again, plain = (
        [
            row["se"]
            for row in cwmglm(f"relate {name}.json {relate} --format json").json["estimates"]
        ]
        for name in ("clustered", "again", "plain")
    )
    assert again == pytest.approx(clustered, 1e-3)
    assert again != pytest.approx(plain, 0.05)


def test_the_base_is_a_level_of_the_rows_that_are_used():
    data = sample(900).assign(g=np.arange(900) % 3)
    fit = fitted(data := data.assign(x=data.x.where(data.g > 0)))
    assert cwm.relate(fit, data, predictors="x i.g").estimates.term.tolist() == [
        "_cons",
        "x",
        "2.g",
    ]
