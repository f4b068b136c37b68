"""What is drawn agrees with algebra, scipy or the simulated truth."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cwmglm_cli as cwm
from cwmglm_cli.api.plots import _own_scene
from cwmglm_cli.output.figures.checks import quantile_residuals
from tests.figures.looking import drawn, note, points
from tests.support import admissions, estimates, penguins


def test_curves_follow_the_coefficients_at_the_stated_values(stays):
    figure = cwm.plot(*stays, against="age", at="severity=4, ward=3")
    assert "severity = 4, ward = 3" in note(figure)
    for j in (1, 2, 3):
        b, (age, mean) = (
            estimates(stays[0], "glm", class_=j),
            drawn(figure, f"curve-{j}")[0].get_data(),
        )
        assert mean == pytest.approx(
            np.exp(b["_cons"] + b["age"] * age + 4 * b["severity"] + b["3.ward"])
        )


def test_other_regressors_can_be_at_the_mean_and_the_commonest_level(stays):
    model, data = stays
    at = {"severity": round(float(data.severity.mean()), 2), "ward": data.ward.mode()[0]}
    overall, given = (
        cwm.plot(model, data, against="age", at="mean"),
        cwm.plot(model, data, against="age", at=at),
    )
    assert note(overall) == note(given)
    assert drawn(overall, "curve-2")[0].get_ydata() == pytest.approx(
        drawn(given, "curve-2")[0].get_ydata()
    )


def test_trajectories_can_be_at_the_overall_means():
    rng, subject = np.random.default_rng(0), np.arange(240) // 4
    data = pd.DataFrame({"id": subject, "t": np.arange(240) % 4, "x": 4.0 * (subject % 2)})
    data["x"] += np.tile([-1, 1, 1, -1], 60)
    data["y"] = rng.normal(data.t + data.x + 10 * (subject % 2))
    model = cwm.fit(data, y="y", x="x", id="id", time="t", order=1, k=2)
    own, overall, given = (
        drawn(cwm.plot(model, data, kind="trajectories", at=at), "curve-1")[0].get_ydata()
        for at in (None, "mean", "x=2")
    )
    assert overall == pytest.approx(given)
    assert np.abs(own - overall).min() > 1


def test_the_two_kinds_of_means_exclude_each_other(stays):
    with pytest.raises(cwm.InputError, match="class or mean, not both"):
        cwm.plot(*stays, at="class mean")


@pytest.mark.parametrize("at", ["ward=1", "class ward=1"])
def test_each_class_holds_its_own_means(stays, at):
    figure = cwm.plot(*stays, against="age", at=at)
    b, means = estimates(stays[0], "glm", class_=3), estimates(stays[0], "mean", class_=3)
    age, mean = drawn(figure, "curve-3")[0].get_data()
    eta = b["_cons"] + b["age"] * age + b["severity"] * means["severity"]
    assert mean == pytest.approx(np.exp(eta), rel=1e-4)


def test_a_factor_on_the_axis_shows_each_level_s_mean():
    data = penguins()
    figure = cwm.plot(cwm.fit(data, y="body_mass_g", x="i.species", k=1), data)
    means = data.groupby("species").body_mass_g.mean()
    assert [label.get_text() for label in figure.axes[0].get_xticklabels()] == list(means.index)
    assert drawn(figure, "curve-1")[0].get_ydata() == pytest.approx(means.to_numpy())


@pytest.mark.parametrize(
    ("options", "per", "inverse"),
    [
        ({"y": "missed", "family": "binomial", "trials": "doses"}, "doses", stats.logistic.cdf),
        ({"y": "visits", "family": "poisson", "exposure": "followup"}, "followup", np.exp),
        ({"y": "visits", "family": "poisson", "offset": "log_time"}, "followup", np.exp),
    ],
)
def test_trials_and_exposures_put_points_and_curves_on_one_scale(options, per, inverse):
    data = admissions().eval("log_time = log(followup)")
    model = cwm.fit(data, x="age", k=1, **options)
    figure, b = cwm.plot(model, data), estimates(model, "glm")
    age, mean = drawn(figure, "curve-1")[0].get_data()
    assert mean == pytest.approx(inverse(b["_cons"] + b["age"] * age))
    rates = np.sort(data[options["y"]] / data[per])
    assert np.sort(points(figure.axes[0])[:, 1]) == pytest.approx(rates, rel=1e-5)


def test_ellipses_and_densities_are_those_of_each_class(stays):
    model, figure = stays[0], cwm.plot(*stays, "pairs", level=90)
    for j in (1, 2, 3):
        mean = list(estimates(model, "mean", class_=j).values())
        first, both, second = estimates(model, "cov", class_=j).values()
        offsets = drawn(figure, f"ellipse-{j}")[0].get_xydata() - mean
        distances = np.vecdot(offsets @ np.linalg.inv([[first, both], [both, second]]), offsets)
        assert distances == pytest.approx(stats.chi2.ppf(0.9, 2))
        age, density = drawn(figure, f"density-{j}")[0].get_data()
        assert density == pytest.approx(
            model.prior[j - 1] * stats.norm.pdf(age, mean[0], first**0.5)
        )


def test_intervals_are_the_exponentiated_normal_ones(stays):
    figure = cwm.plot(stays[0], kind="coefficients", variables="age", level=80, eform=True)
    b, se = (estimates(stays[0], "glm", field, 2)["age"] for field in ("estimate", "se"))
    (interval,) = drawn(figure, "interval-2")
    assert interval.get_xdata() == pytest.approx(np.exp(stats.norm.interval(0.8, b, se)))


def test_profiles_of_known_classes_are_their_standardised_means():
    data = penguins()
    model = cwm.fit(
        data, y="body_mass_g", xnormal="bill_depth_mm", xbinomial="sex", labels="species"
    )
    numbers, shares = drawn(cwm.plot(model, data, "profiles"), "profile-3")
    columns, gentoo = data[["body_mass_g", "bill_depth_mm"]], data.species == "Gentoo"
    expected = (columns[gentoo].mean() - columns.mean()) / columns.std(ddof=0)
    assert numbers.get_ydata() == pytest.approx(expected.to_numpy())
    assert shares.get_ydata() == pytest.approx([(data.sex[gentoo] == "male").mean()])


def test_rootogram_hangs_weighted_counts_from_the_poisson_ones():
    table = pd.DataFrame({"y": range(6), "count": [30, 41, 22, 0, 5, 2]})
    axes = cwm.plot(
        cwm.fit(table, y="y", family="poisson", k=1, fweight="count"), table, "rootogram"
    ).axes[0]
    expected = 100 * stats.poisson.pmf(table.y, table.y @ table["count"] / 100)
    assert [bar.get_height() ** 2 for bar in axes.patches] == pytest.approx(list(table["count"]))
    assert [(bar.get_y() + bar.get_height()) ** 2 for bar in axes.patches] == pytest.approx(
        expected
    )


def test_distribution_expects_the_normal_s_counts_far_from_zero():
    data = pd.DataFrame({"y": np.random.default_rng(1).normal(1e6, 3, 400)})
    axes = cwm.plot(cwm.fit(data, y="y", k=1), data).axes[0]
    (expected, edges, _), (observed, _, _) = (patch.get_data() for patch in axes.patches)
    assert expected == pytest.approx(
        400 * np.diff(stats.norm.cdf(edges, data.y.mean(), data.y.std(ddof=0)))
    )
    assert observed == pytest.approx(np.histogram(data.y, edges)[0])


def test_calibration_of_a_saturated_model_lies_on_the_line():
    data = admissions()
    model = cwm.fit(data, y="readmit", family="binomial", x="i.ward", k=1)
    predicted, observed = drawn(cwm.plot(model, data, "calibration"), "groups")[0].get_data()
    assert len(predicted) == 4
    assert observed == pytest.approx(predicted, abs=1e-6)


def test_uncertainty_counts_every_row_once(stays):
    model, (left, right) = stays[0], cwm.plot(*stays, "uncertainty").axes
    counts = [(patch.get_data().values - patch.get_data().baseline).sum() for patch in left.patches]
    assert counts == pytest.approx(model.sizes)
    assert right.images[0].get_array().data == pytest.approx(np.array(model.mean_posteriors))


@pytest.mark.parametrize(
    "options",
    [
        {"y": "los", "family": "poisson"},
        {"y": "glucose", "family": "t"},
        {"y": "cost", "family": "gamma"},
        {"y": "cost", "family": "igaussian"},
        {"y": "missed", "family": "binomial", "trials": 30},
        {"y": "visits", "family": "zinb"},
    ],
    ids=lambda options: options["family"],
)
def test_residuals_of_the_true_model_are_standard_normal(options):
    settings = {"xnormal": "age", "k": 2, "ndraw": 2, "vce": "none"} | options
    data = cwm.simulate(cwm.fit(admissions(), **settings), 4000)
    residuals = quantile_residuals(_own_scene(cwm.fit(data, **settings), data))
    assert stats.kstest(residuals.values, "norm").pvalue > 0.01


def test_selection_has_a_line_for_each_distinct_model():
    ranking = cwm.select(admissions(), xnormal="age", k="1/3", ndraw=2, criterion="aic")
    figure = cwm.plot(ranking)
    lines = {line.get_label(): line for line in figure.axes[0].lines if not line.get_gid()}
    assert sorted(name[0] for name in lines) == ["E", "V"]
    for name, line in lines.items():
        models = [model for model in ranking.models if model.vcov == name]
        assert line.get_ydata() == pytest.approx([2 * m.df - 2 * m.loglik for m in models])
    assert drawn(figure, "best")[0].get_ydata() == min(min(x.get_ydata()) for x in lines.values())
