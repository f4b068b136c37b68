"""Model options, against algebra and against simple algorithms written here."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cwmglm_cli
from cwmglm_cli import InputError
from cwmglm_cli.core.specification import COVARIANCE_MODELS
from tests.core.simulated import study
from tests.support import COVID, MEASUREMENTS, admissions, estimates, penguins, read


@pytest.mark.parametrize("vcov", COVARIANCE_MODELS)
@pytest.mark.parametrize("start", ["kmeans", "randomid", "randompr"])
def test_likelihood_never_falls(vcov, start):
    options = {"y": "y", "family": "poisson", "xnormal": "x u v", "k": 2, "vce": "none"}
    fit = cwmglm_cli.fit(study("count"), **options, vcov=vcov, initialize=start, ndraw=1)
    assert fit.converged and len(fit.trace) == fit.iterations
    assert (np.diff(fit.trace) > -1e-9).all()
    assert fit.trace[-1] == pytest.approx(fit.loglik, abs=1e-7)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("k", "best"), [(2, -9803.3825), (3, -9399.3293), (4, -9123.0023)])
def test_search_reaches_the_best_known_optimum(shared, k, best, seed):
    """The benchmark `search` tries 20 seeds."""
    fit = cwmglm_cli.fit(read(shared / "data/covid.dta"), **COVID, k=k, seed=seed, vce="none")
    assert fit.loglik == pytest.approx(best, abs=2e-3)


def test_search_separates_crossing_regressions():
    rng = np.random.default_rng(3)
    truth, x = rng.integers(3, size=600), rng.normal(size=600)
    y = np.array([2, -2, 0])[truth] * x + rng.normal(size=600) / 3
    fit = cwmglm_cli.fit(pd.DataFrame({"y": y, "x": x}), y="y", x="x", k=3)
    slopes = sorted(estimates(fit, "glm", class_=j)["x"] for j in (1, 2, 3))
    assert slopes == pytest.approx([-2, 0, 2], abs=0.1)


def test_iteration_limit_is_kept_and_reported():
    fit = cwmglm_cli.fit(admissions(), xnormal="age severity", k=3, iterate=3)
    assert (fit.converged, fit.iterations) == (False, 3)
    assert "Raise --iterate" in fit.warnings[0]


def test_results_do_not_depend_on_jobs():
    data = study("count", n=60_000)
    options = {"y": "y", "family": "poisson", "xnormal": "x u", "ndraw": 8, "cluster": "repeats"}
    assert cwmglm_cli.fit(data, **options, jobs=1) == cwmglm_cli.fit(data, **options, jobs=3)


def test_a_selection_does_not_depend_on_jobs():
    options = {"xnormal": MEASUREMENTS, "k": "2/4", "vcov": "EEE VVV", "vce": "none"}
    one, two = (cwmglm_cli.select(penguins(), **options, jobs=jobs) for jobs in (1, 2))
    assert one == two


def test_custom_starts_keep_their_order():
    data = penguins()
    fit = cwmglm_cli.fit(data, xnormal=MEASUREMENTS, initial="species", truth="species")
    assert fit.class_labels == ("Adelie", "Chinstrap", "Gentoo")
    assert np.argmax(fit.truth.counts, axis=1).tolist() == [0, 1, 2]
    shares = pd.get_dummies(data["species"], prefix="p", dtype=float)
    again = cwmglm_cli.fit(data.join(shares), xnormal=MEASUREMENTS, initial="p_*")
    assert again.prior == pytest.approx(fit.prior)


def test_hard_equal_spherical_classes_are_kmeans():
    data = penguins()[["bill_length_mm", "bill_depth_mm"]]
    fit = cwmglm_cli.fit(data, xnormal="bill*", k=3, vcov="EII", hard=True, equal_prior=True)
    centres = np.array([list(estimates(fit, "mean", class_=j).values()) for j in (1, 2, 3)])
    distances = ((data.to_numpy()[:, None] - centres) ** 2).sum(axis=-1)
    assert data.groupby(distances.argmin(axis=1)).mean().to_numpy() == pytest.approx(centres)
    assert (cwmglm_cli.predict(fit, data)["map"] == distances.argmin(axis=1) + 1).all()
    assert (fit.prior, fit.df) == (pytest.approx([1 / 3] * 3), 7)
    from scipy.cluster.vq import kmeans2

    rivals = (kmeans2(data.to_numpy(), 3, 50, minit="++", seed=seed) for seed in range(20))
    least = min(((data.to_numpy() - means[labels]) ** 2).sum() for means, labels in rivals)
    assert distances.min(axis=1).sum() <= least + 1e-6


def test_all_labels_known_is_discriminant_analysis():
    data = penguins()
    fit = cwmglm_cli.fit(data, xnormal=MEASUREMENTS, labels="species")
    loglik = 0
    for _, group in data.groupby("species")[MEASUREMENTS.split()]:
        density = stats.multivariate_normal(group.mean(), group.cov(ddof=0))
        loglik += (density.logpdf(group) + np.log(len(group) / len(data))).sum()
    assert (fit.k, fit.loglik) == (3, pytest.approx(loglik))


def test_some_labels_pin_their_rows_and_name_the_classes():
    data = study("real", gap=2).assign(known=lambda f: f["second"].where(f.index % 5 == 0))
    data["known"] = 1 - data["known"]
    fit = cwmglm_cli.fit(data, xnormal="x", labels="known")
    densities = np.array(
        [
            prior
            * stats.norm.pdf(
                data["x"],
                estimates(fit, "mean", class_=j)["x"],
                estimates(fit, "cov", class_=j)["x,x"] ** 0.5,
            )
            for j, prior in enumerate(fit.prior, 1)
        ]
    )
    allowed = np.array([data["known"] != 1, data["known"] != 0])
    assert fit.loglik == pytest.approx(np.log((densities * allowed).sum(axis=0)).sum())
    assert fit.prior[0] < fit.prior[1]
    own = cwmglm_cli.new_columns(fit, data, posterior="z")
    assert own["z2"][::5].tolist() == data["known"][::5].tolist()


def test_sampling_weights_have_no_scale():
    data = study("real").assign(big=lambda frame: frame["repeats"] * 1234.5)
    fits = [
        cwmglm_cli.fit(data, y="y", xnormal="x", convcrit=1e-9, **weights)
        for weights in ({"pweight": "repeats"}, {"pweight": "big"}, {"fweight": "repeats"})
    ]
    pd.testing.assert_frame_equal(fits[0].estimates, fits[1].estimates, rtol=1e-4)
    assert fits[0].estimates["estimate"].to_numpy() == pytest.approx(
        fits[2].estimates["estimate"], 1e-4
    )
    assert (fits[0].n, fits[0].specification.vce) == (len(data), "robust")


def test_binomial_covariates_with_trials():
    data = study("real").assign(tries=lambda frame: frame["repeats"] + 2)
    fit = cwmglm_cli.fit(data, xbinomial="level:2 repeats:tries", k=1)
    shares = data["level"].mean() / 2, data["repeats"].sum() / data["tries"].sum()
    loglik = stats.binom.logpmf(data["level"], 2, shares[0]) + stats.binom.logpmf(
        data["repeats"], data["tries"], shares[1]
    )
    assert tuple(estimates(fit, "binomial").values()) == pytest.approx(shares)
    assert fit.loglik == pytest.approx(loglik.sum())


def test_deviance_with_an_exposure():
    data = study("count").assign(time=lambda frame: frame["repeats"] / 7)
    fit = cwmglm_cli.fit(data, y="y", xnormal="x", family="poisson", exposure="time")
    predicted, y, time = (
        cwmglm_cli.predict(fit, data),
        data["y"].to_numpy(),
        data["time"].to_numpy(),
    )
    z, means = (predicted.filter(regex=name).to_numpy().T for name in ("posterior", "^mean"))

    def deviance(mean):
        return 2 * (z * (stats.poisson.logpmf(y, y) - stats.poisson.logpmf(y, mean))).sum(axis=1)

    within = deviance((z @ y / (z @ time))[:, None] * time)
    assert [one.wd for one in fit.deviance.local] == pytest.approx(within)
    assert [one.rwd for one in fit.deviance.local] == pytest.approx(deviance(means))
    assert fit.deviance.td == pytest.approx(deviance(y.sum() / time.sum() * time).sum())


def test_yhat_ignores_the_response_and_criteria_follow_their_formulas():
    data = admissions()
    fit = cwmglm_cli.fit(data, y="los", family="poisson", xnormal="age", k=3)
    seen, blind = (cwmglm_cli.predict(fit, rows) for rows in (data, data.drop(columns="los")))
    z, prior_z = (frame.filter(like="posterior").to_numpy() for frame in (seen, blind))
    assert seen["yhat"].to_numpy() == pytest.approx(
        (prior_z * seen.filter(regex="^mean")).sum(axis=1)
    )
    assert fit.criteria["bic"] == pytest.approx(-2 * fit.loglik + 14 * np.log(1000))
    assert fit.criteria["icl"] == pytest.approx(
        fit.criteria["bic"] - 2 * np.log(z.max(axis=1)).sum()
    )
    assert fit.entropy == pytest.approx(1 - stats.entropy(z, axis=1).mean() / np.log(3))


def test_a_wide_factor_equals_least_squares():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"f": rng.integers(60, size=900), "x": rng.normal(size=900)})
    data["y"] = data["f"] % 3 + data["x"] + rng.normal(size=900)
    design = np.column_stack([np.ones(900), data["x"], pd.get_dummies(data["f"], drop_first=True)])
    coefficients, [squares], *_ = np.linalg.lstsq(design, data["y"])
    errors = np.sqrt(np.diag(np.linalg.inv(design.T @ design)) * squares / 900)
    wide = data.join(pd.DataFrame(design[:, 2:]).add_prefix("d"))
    for x in ("x i.f", "x d*"):
        fit = cwmglm_cli.fit(wide, y="y", x=x, k=1)
        assert list(estimates(fit, "glm").values()) == pytest.approx(coefficients)
        assert list(estimates(fit, "glm", "se").values()) == pytest.approx(errors)


def test_many_normal_variables_match_the_closed_form():
    values = np.random.default_rng(0).normal(size=(400, 30)).cumsum(axis=1)
    fit = cwmglm_cli.fit(pd.DataFrame(values).add_prefix("x"), xnormal="x*", k=1)
    density = stats.multivariate_normal(values.mean(axis=0), np.cov(values.T, ddof=0))
    assert fit.loglik == pytest.approx(density.logpdf(values).sum())
    assert list(estimates(fit, "mean", "se").values()) == pytest.approx(stats.sem(values, ddof=0))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": "los", "family": "poisson", "link": "logit"}, "takes --link log or identity"),
        ({"y": "los", "exposure": "age"}, "--exposure needs the log link"),
        ({"y": "los", "trials": 3}, "--trials is for the binomial"),
        ({"xnormal": "age", "k": 100_000}, "from 1 to 100"),
        ({"xnormal": "age", "xmultinomial": "cost"}, "too many for categories"),
        ({"xnormal": "age", "labels": "group", "k": 2}, "holds 3 classes"),
        ({"xnormal": "age", "in_": "1/2", "k": 3}, "more than the 2 rows"),
        ({"xnormal": "age", "if_": "age<0"}, "No rows satisfy"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        cwmglm_cli.fit(admissions(), **options)


def five_classes(n):
    rng = np.random.default_rng(0)
    truth = rng.integers(5, size=n)
    return pd.DataFrame({"x": rng.normal(np.array([12, 0, 24, 6, 18])[truth]), "truth": truth})


def test_a_few_labels_name_the_classes_of_many_rows():
    data = five_classes(100_000)
    data["known"] = data["truth"].where(data.groupby("truth").cumcount() < 2)
    fit = cwmglm_cli.fit(data, xnormal="x", labels="known", vce="none")
    means = [estimates(fit, "mean", class_=j)["x"] for j in range(1, 6)]
    assert means == pytest.approx([12, 0, 24, 6, 18], abs=0.05)


def test_a_class_of_few_heavy_rows_is_found():
    data = five_classes(400_000).assign(count=1)
    data.loc[:39, ["x", "count"]] = np.c_[np.linspace(-12, -8, 40), np.full(40, 2000)]
    fit = cwmglm_cli.fit(data, xnormal="x", fweight="count", k=6, vce="none")
    assert 80_000 in fit.sizes
    assert min(fit.sizes) > 78_000
