"""One battery over every module in `parts/families`, with each of its links."""

import numpy as np
import pandas as pd
import pytest

import cwmglm_cli
from cwmglm_cli.core.analysis.model_on_sample import ModelOnSample, restore
from cwmglm_cli.core.em.e_step import EStep
from cwmglm_cli.core.parts.family import load_family
from cwmglm_cli.core.specification import FAMILIES
from tests.core.simulated import INVERSE_LINKS, SCIPY, encoded, jacobian, log_density, study
from tests.support import estimates

PAIRS = [(name, link) for name in FAMILIES for link in load_family(name).links]
each_link = pytest.mark.parametrize(("family", "link"), PAIRS)
each_family = pytest.mark.parametrize("family", FAMILIES)


def data_for(family, **options):
    return study(load_family(family).support, **options)


def two_classes(data, family, **options):
    return cwmglm_cli.fit(data, y="y", xnormal="x", family=family, initial="second", **options)


def scipy_distribution(fit, data, class_=1):
    coefficients = estimates(fit, "glm", class_=class_)
    link = fit.specification.link or load_family(fit.specification.family).default_link
    mean = INVERSE_LINKS[link](coefficients["_cons"] + coefficients["x"] * data["x"].to_numpy())
    extras = estimates(fit, "dispersion", class_=class_).values()
    return SCIPY[fit.specification.family](mean, *extras)


@each_link
def test_derivatives_match_finite_differences(family, link):
    data = data_for(family, n=150)
    options = {"y": "y", "x": "x", "family": family, "link": link, "k": 1}
    model, theta = restore(cwmglm_cli.fit(data, **options))
    sample, glm = encoded(data, **options).sample, model.regression
    e_step, span = EStep(model, sample), model.span(glm)

    def evaluate(own):
        moved = theta.copy()
        moved[0, span] = own
        fitted = ModelOnSample(model, moved, sample)
        gradient = glm.derivatives(fitted.of(glm)[1])[0][0]
        return e_step(moved[None])[0][0], gradient, glm.information(*fitted.of(glm))[0]

    point = theta[0, span] * 0.97
    _, gradient, information = evaluate(point)
    assert gradient == pytest.approx(jacobian(lambda at: evaluate(at)[0], point), 1e-5, 1e-5)
    assert information == pytest.approx(-jacobian(lambda at: evaluate(at)[1], point), 1e-5, 1e-5)
    assert glm.scores(point[None], sample.rows())[0].sum(axis=1) == pytest.approx(gradient)


@pytest.mark.parametrize(("family", "link"), [pair for pair in PAIRS if pair[0] in SCIPY])
def test_density_and_interval_match_scipy(family, link):
    data = data_for(family)
    fit = cwmglm_cli.fit(data, y="y", x="x", family=family, link=link, k=1)
    distribution, predicted = scipy_distribution(fit, data), cwmglm_cli.predict(fit, data, level=80)
    assert predicted["logdensity"].to_numpy() == pytest.approx(log_density(distribution, data["y"]))
    for end, share in (("y_low", 0.1), ("y_high", 0.9)):
        reached = distribution.cdf(predicted[end].to_numpy())
        if load_family(family).support in ("real", "positive", "unit"):
            assert reached == pytest.approx(share)
        else:
            short = np.where(predicted[end] > 0, distribution.cdf(predicted[end] - 1), 0)
            assert (short < share).all() and (reached >= share).all()


@pytest.mark.parametrize("alpha", [1e-2, 9e-4, 1e-6])
def test_negative_binomial_near_the_poisson_limit(alpha):
    from cwmglm_cli.core.parts.family import Outcome

    family, y = load_family("nbinomial"), np.arange(0.0, 60)

    def terms(held):
        return list(family.terms(Outcome(y), [np.full(60, 3.0)], held[:, None]))

    held = np.log([alpha])
    density = terms(held)[0] + family.constant(Outcome(y))
    assert density == pytest.approx(SCIPY["nbinomial"](np.exp(3), alpha).logpmf(y), abs=1e-7)
    assert terms(held)[2] == pytest.approx(
        jacobian(lambda at: terms(at)[0], held, 1e-3)[:, 0], 1e-4, 1e-9
    )
    assert terms(held)[5] == pytest.approx(
        -jacobian(lambda at: terms(at)[2], held, 1e-3)[:, 0], 1e-4, 1e-9
    )


@each_link
def test_likelihood_never_falls(family, link):
    options = {"y": "y", "xnormal": "x", "family": family, "link": link, "k": 2}
    fit = cwmglm_cli.fit(data_for(family), **options, initialize="randomid", ndraw=1, seed=0)
    assert fit.converged
    assert (np.diff(fit.trace) >= 0).all()
    assert fit.trace[-1] == pytest.approx(fit.loglik)


@each_family
@pytest.mark.parametrize("vce", ["oim", "robust", "conditional"])
def test_frequency_weights_equal_repeated_rows(family, vce):
    data = data_for(family)
    options = {"xpoisson": "count", "xmultinomial": "level", "x": "x", "vce": vce, "convcrit": 1e-9}
    weighted = two_classes(data, family, fweight="repeats", **options)
    repeated = two_classes(data.loc[data.index.repeat(data["repeats"])], family, **options)
    assert (weighted.n, weighted.sizes) == (repeated.n, repeated.sizes)
    assert weighted.criteria == pytest.approx(repeated.criteria, abs=1e-2)
    assert weighted.entropy == pytest.approx(repeated.entropy, abs=1e-5)
    for column in ("estimate", "se"):
        pd.testing.assert_series_equal(
            weighted.estimates[column], repeated.estimates[column], rtol=2e-3, atol=1e-4
        )


@each_link
def test_refit_of_draws_recovers_the_parameters(family, link):
    truth = two_classes(data_for(family, n=1500, gap=4), family, link=link)
    drawn = cwmglm_cli.simulate(truth, 8000, seed=1).rename(columns={"class": "second"})
    refit = two_classes(drawn, family, link=link).estimates
    errors = (refit["estimate"] - truth.estimates["estimate"]) / refit["se"]
    assert errors.notna().sum() >= len(errors) - 1
    assert errors.abs().max() < 4


@each_family
def test_works_in_every_command(family, tmp_path):
    data = data_for(family, gap=5)
    ranking = cwmglm_cli.select(data, y="y", xnormal="x", family=family, k="1/2", vcov="VVV")
    assert ranking.best.k == 2
    cwmglm_cli.save(ranking.fit, tmp_path / "model.json")
    loaded = cwmglm_cli.load(tmp_path / "model.json")
    assert loaded == ranking.fit
    assert cwmglm_cli.predict(loaded, data)["logdensity"].sum() == pytest.approx(loaded.loglik)
    assert (loaded.deviance is not None) == load_family(family).has_deviance
    for parametric, vce in ((False, "robust"), (True, "oim")):
        errors = cwmglm_cli.bootstrap(loaded, data, reps=30, parametric=parametric).estimates
        analytic = cwmglm_cli.fit(data, y="y", xnormal="x", family=family, vce=vce).estimates
        ratios = (errors["se"] / analytic["se"])[errors["block"] == "glm"]
        assert 0.6 < ratios.median() < 1.6


def test_the_gamma_functions_match_scipy():
    from scipy import special

    from cwmglm_cli.core.parts.derivatives import log_gamma_terms

    x = np.geomspace(1e-40, 1e30, 5000)
    expected = special.gammaln(x), special.digamma(x), special.polygamma(1, x)
    for found, exact, error in zip(
        log_gamma_terms(x), expected, (1e-12, 1e-11, 2e-10), strict=True
    ):
        assert found == pytest.approx(exact, rel=1e-13, abs=error)
