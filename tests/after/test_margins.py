"""Margins against statsmodels with one class, and against `predict` and the bootstrap with more."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import cwmglm_cli as cwm
from cwmglm_cli.core.analysis.delta import from_bytes
from cwmglm_cli.core.analysis.model_on_sample import restore
from cwmglm_cli.core.parts.family import load_family
from tests.core.simulated import study
from tests.support import admissions, recovery

FAMILIES = "beta binomial gamma gaussian igaussian lognormal nb1 nbinomial poisson t weibull"
CASES = [
    *({"family": family} for family in FAMILIES.split()),
    *({"family": family, "inflate": "w"} for family in ("zip", "zinb")),
    {"family": "poisson", "ul": 4},
    {"family": "gaussian", "ll": 0},
    {"family": "lognormal", "dispersion": "w"},
    {"family": "nbinomial", "hurdle": True, "inflate": "x"},
]


def block(result, name):
    table = result.estimates
    return table[table["block"] == name]


@pytest.fixture(scope="module")
def data():
    return admissions().astype({"age": float, "severity": float})


@pytest.fixture(scope="module")
def weighted(data):
    return cwm.fit(data, y="los", family="poisson", xnormal="age", x="age severity", k=3)


@pytest.mark.parametrize(
    ("y", "family", "peer"),
    [
        ("los", "poisson", smf.poisson),
        ("readmit", "binomial", smf.logit),
        ("visits", "nbinomial", smf.negativebinomial),
        ("ward", "multinomial", smf.mnlogit),
    ],
)
def test_one_class_has_statsmodels_effects(data, y, family, peer):
    expected = peer(f"{y} ~ age + severity", data).fit(method="newton", disp=0).get_margeff()
    fit = cwm.fit(data, y=y, family=family, x="age severity", k=1)
    found = block(cwm.margins(fit, data, dydx="age severity"), "dydx").dropna(subset="class")
    np.testing.assert_allclose(found.estimate, expected.margeff.ravel(), rtol=1e-4)
    np.testing.assert_allclose(found.se, expected.margeff_se.ravel(), rtol=1e-3)


def test_a_factor_takes_statsmodels_discrete_change(data):
    peer = smf.logit("readmit ~ age + female", data).fit(disp=0).get_margeff(dummy=True)
    fit = cwm.fit(data, y="readmit", family="binomial", x="age i.female", k=1)
    found = cwm.margins(fit, data, dydx="female").estimates.iloc[0]
    assert found.term == "1.female"
    assert (found.estimate, found.se) == pytest.approx((peer.margeff[1], peer.margeff_se[1]), 1e-4)


def test_powers_and_interactions_follow_their_variable(data):
    peer = smf.ols("cost ~ age * female + I(age**2)", data).fit()
    terms = ["age", "age:female", "I(age ** 2)"]
    slopes = np.array([1, data.female.mean(), 2 * 60])
    fit = cwm.fit(data, y="cost", x="c.age##c.age c.age##i.female", k=1)
    found = cwm.margins(fit, data, dydx="age", at="age=60").estimates.iloc[0]
    variance = slopes @ peer.cov_params().loc[terms, terms] @ slopes * peer.df_resid / len(data)
    assert (found.estimate, found.se) == pytest.approx(
        (slopes @ peer.params[terms], variance**0.5), 1e-5
    )


@pytest.mark.parametrize("options", CASES, ids=lambda options: "-".join(map(str, options.values())))
def test_effects_and_their_errors_are_the_slopes_of_predictions(options):
    rows = study(load_family(options["family"]).support)
    fit = cwm.fit(rows, y="y", x="x w", k=1, **options)
    model, theta = restore(fit)

    def effect(at):
        moved = replace(fit, theta={p.name: own.tolist() for p, own in model.split(at)})
        ends = (cwm.predict(moved, rows.assign(x=rows.x + h), yhat="m") for h in (1e-3, -1e-3))
        return (next(ends).m - next(ends).m).mean() / 2e-3

    steps = 1e-4 * np.eye(theta.size)[1:, None]
    gradient = np.r_[0, [(effect(theta + step) - effect(theta - step)) / 2e-4 for step in steps]]
    found = cwm.margins(fit, rows, dydx="x").estimates.iloc[0]
    assert found.estimate == pytest.approx(effect(theta), 1e-4)
    variance = gradient @ from_bytes(fit.theta_covariance) @ gradient
    assert found.se == pytest.approx(variance**0.5, 1e-3)


def test_margins_are_averages_of_predictions(data, weighted):
    z = cwm.predict(weighted, data).filter(like="posterior").to_numpy()
    held = cwm.predict(weighted, data.assign(age=60.0))
    by_class = (z * held.filter(like="mean").to_numpy()).sum(0) / z.sum(0)
    found = cwm.margins(weighted, data, at={"age": 60}).estimates
    np.testing.assert_allclose(found.estimate, [*by_class, held.yhat.mean()], 1e-7)
    assert found["class"].isna().tolist() == [False, False, False, True]
    assert (found.at_age == 60).all()


def test_a_covariate_acts_through_the_regressions_and_the_classes(data, weighted):
    up, down = (cwm.predict(weighted, data.assign(age=data.age + h)).yhat for h in (0.01, -0.01))
    result = cwm.margins(weighted, data, dydx="age severity")
    whole = block(result, "dydx").set_index("term").query("`class`.isna()").estimate
    parts = block(result, "part").set_index("term").estimate
    assert whole["age"] == pytest.approx((up - down).mean() / 0.02, 1e-4)
    assert list(parts.index) == ["age:regressions", "age:classes"]
    assert parts.sum() == pytest.approx(whole["age"])


@pytest.mark.slow
def test_errors_of_a_mixture_are_the_bootstraps(data):
    options = {"y": "los", "family": "poisson", "xnormal": "age severity", "k": 3}
    fit = cwm.fit(data, **options)
    resampled = cwm.bootstrap(fit, data, reps=600, parametric=True, seed=1)
    for asked in ({"dydx": "age severity"}, {"at": "severity=6"}):
        by_formula, by_draws = (cwm.margins(f, data, **asked).estimates for f in (fit, resampled))
        np.testing.assert_allclose(by_formula.se, by_draws.se, rtol=0.15)
    means = [block(one, "response").se for one in (fit, resampled)]
    np.testing.assert_allclose(*means, rtol=0.15)


def test_the_fit_reports_each_classs_mean(data, weighted):
    z = cwm.predict(weighted, data).filter(like="posterior").to_numpy()
    # A Poisson regression with an intercept reproduces its weighted mean.
    np.testing.assert_allclose(block(weighted, "response").estimate, data.los @ z / z.sum(0), 1e-5)


def test_frequency_weights_are_repeated_rows(data):
    rows = data.assign(times=1 + data.id % 3)
    long = rows.loc[rows.index.repeat(rows.times)]
    options = {"y": "los", "family": "poisson", "xnormal": "age", "k": 2}
    short = cwm.margins(cwm.fit(rows, fweight="times", **options), rows, dydx="age", if_="female")
    repeated = cwm.margins(cwm.fit(long, **options), long, dydx="age", if_="female")
    assert short.n == repeated.n == long.female.sum()
    pd.testing.assert_frame_equal(short.estimates, repeated.estimates, rtol=2e-3, atol=1e-5)


def test_a_linear_growth_curve_has_its_slope_as_the_effect_of_time():
    visits = recovery()
    fit = cwm.fit(visits, y="mobility", id="patient", time="month", order=1, random="month", k=2)
    slopes = block(fit, "glm").query("term == 'month'")
    found = cwm.margins(fit, visits, dydx="month").estimates.dropna(subset="class")
    np.testing.assert_allclose(found[["estimate", "se"]], slopes[["estimate", "se"]], 1e-5)


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"dydx": "bmi"}, "takes the model's covariates: age, severity"),
        ({"dydx": "c.age#c.severity"}, "takes variables"),
        ({"at": "age=1(1)100 severity=1(1)100"}, "10,000 margins"),
        ({"at": "age=old"}, "old"),
        ({"if_": "age > 1000"}, "No row"),
    ],
)
def test_a_bad_request_is_named(data, weighted, asked, cause):
    with pytest.raises(cwm.InputError, match=cause):
        cwm.margins(weighted, data, **asked)


def test_other_data_are_refused(data, weighted):
    with pytest.raises(cwm.InputError, match="fitted"):
        cwm.margins(weighted, data.iloc[:500])


@pytest.mark.parametrize("x", ["i.ward##i.female", "ib2.ward##i.female", "ward#female"])
def test_a_margin_in_an_empty_cell_is_left_out(data, x):
    rows = data.query("ward != 3 or female == 0")
    fit = cwm.fit(rows, y="cost", x=x, k=1)
    result = cwm.margins(fit, rows, at="ward=2 3 female=1")
    assert result.estimates.estimate.tolist() == pytest.approx(
        [rows.query("ward == 2 and female == 1").cost.mean()] * 2, 1e-5
    )
    assert "Not estimable: ward=3 female=1." in result.warnings[0]
    with pytest.raises(cwm.InputError, match="Not estimable"):
        cwm.margins(fit, rows, dydx="female")
    assert not cwm.margins(fit, rows, dydx="female", if_="ward != 3").warnings


def test_an_inverse_link_without_an_intercept_has_its_errors(data):
    fit = cwm.fit(data, y="cost", family="gamma", link="inverse", x="age", noconstant=True, k=1)
    slope, mean = block(fit, "glm").iloc[0], block(fit, "response").iloc[0]
    assert mean.se / mean.estimate == pytest.approx(slope.se / slope.estimate, 1e-5)
