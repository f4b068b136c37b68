"""Parameters along which the likelihood is flat are flagged, and no others."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cwmglm_cli
from cwmglm_cli.core.em.estimation import Maximiser
from cwmglm_cli.core.em.maxima import Maxima
from cwmglm_cli.core.em.runs import Runs
from cwmglm_cli.core.em.search import the_best
from cwmglm_cli.core.runtime import running
from tests.core.simulated import encoded
from tests.support import estimates, read


def flagged(fit):
    return {(p.class_, p.term) for p in fit.parameters if p.flagged}


def counts_without_events(seed):
    """In the second class nobody who is `exempt` has an event, but the first class hides that."""
    rng = np.random.default_rng(seed)
    second, exempt = rng.random(1500) < 0.3, rng.random(1500) < 0.1
    y = rng.poisson(np.where(second, 2.0 * ~exempt, 5))
    return pd.DataFrame({"y": y, "exempt": exempt * 1, "x": rng.normal(2.5 * second)})


def loglik_with(fit, data, effect):
    """By scipy, with the second class's effect of `exempt` replaced."""
    density = 0
    for j, prior in enumerate(fit.prior, 1):
        glm, spread = estimates(fit, "glm", class_=j), estimates(fit, "cov", class_=j)["x,x"] ** 0.5
        rate = np.exp(glm["_cons"] + (effect if j == 2 else glm["exempt"]) * data.exempt)
        normal = stats.norm.pdf(data.x, estimates(fit, "mean", class_=j)["x"], spread)
        density += prior * normal * stats.poisson.pmf(data.y, rate)
    return np.log(density).sum()


@pytest.mark.parametrize("convcrit", [1e-2, 1e-5, 1e-9])
def test_a_coefficient_is_flagged_just_when_infinity_is_as_good(convcrit):
    finite_and_flat = 0
    for seed in range(12):
        data = counts_without_events(seed)
        fit = cwmglm_cli.fit(
            data, "y exempt, family(poisson) xnormal(x)", ndraw=4, convcrit=convcrit
        )
        loss = fit.loglik - loglik_with(fit, data, -30)
        if loss < 0.1:
            assert flagged(fit) == {(2, "exempt")}
            finite_and_flat += loss > 1e-4
        elif loss > 0.2:
            assert not flagged(fit)
    assert finite_and_flat


def test_a_steep_logit_is_not_flagged():
    rng = np.random.default_rng(0)
    second = rng.random(2000) < 0.4
    x, w = rng.normal(size=2000), rng.normal(6.0 * second)
    y = rng.logistic(size=2000) < np.where(second, 12, -1) * x
    data = pd.DataFrame({"y": y * 1, "x": x, "w": w})
    fit = cwmglm_cli.fit(data, "y x, family(binomial) xnormal(w)")
    assert estimates(fit, "glm", class_=2)["x"] == pytest.approx(12, abs=3)
    assert not flagged(fit)


@pytest.mark.parametrize("seed", range(4))
def test_a_probability_is_zero_flagged_or_has_a_useful_interval(seed):
    rng = np.random.default_rng(seed)
    chances = np.array([[0.8, 0.2, 0.0], [0.15, 0.7, 0.15], [0.0, 0.3, 0.7]])
    classes = rng.integers(3, size=900)
    items = (rng.random((900, 8, 1)) > chances[classes].cumsum(axis=1)[:, None]).sum(axis=-1)
    fit = cwmglm_cli.fit(pd.DataFrame(items).add_prefix("q"), xmultinomial="q*", k=3, ndraw=10)
    table = fit.estimates.assign(flagged=[p.flagged for p in fit.parameters])
    assert (table.estimate == 0).any()
    assert table.flagged[table.estimate < 1e-4].all()
    assert not table.estimate.between(0, 1e-8, inclusive="neither").any()
    assert (table.ci_high / table.estimate).max() < 51
    assert not table.flagged[table.estimate > 0.02].any()


@pytest.mark.slow
def test_the_doctor_visits_have_no_wild_coefficient_unflagged(shared):
    data = read(shared / "data/nmes.csv")
    x = "ib(average).health chronic ib(normal).adl ib(other).region age i.afam i.gender i.married "
    x += "school income i.employed i.insurance i.medicaid"
    fit = cwmglm_cli.fit(data, y="visits", x=x, family="nbinomial", k=2)
    assert fit.loglik == pytest.approx(-12130.63, abs=0.01)
    assert fit.prior == pytest.approx([0.6, 0.4], abs=0.01)
    assert fit.estimates.se.max() < 1


def test_a_probability_that_has_stalled_near_zero_is_no_maximum():
    rng = np.random.default_rng(0)
    chances = np.where(rng.random((2000, 1)) < 0.6, 0.8, [0.03, 0.2, 0.2, 0.2, 0.2, 0.2])
    data = pd.DataFrame(rng.binomial(1, chances)).add_prefix("q")
    problem = encoded(data, xbinomial="q*", k=2)
    model, maxima = problem.model, Maxima.none(problem.model)
    with running(1):
        maximiser = Maximiser(model, problem.sample)
        best = maximiser.estimate(model)
        theta = best.runs.theta[:1].copy()
        theta[0, theta[0, :, 2].argmin(), 1:3] = 1, 1e-200
        race = maximiser.searched.race(model, {int(model.vcovs(theta)[0]): maxima})
        race.run(Runs.at(theta), stages=False)
        assert maxima.runs.loglik[0] < best.loglik - 1
        race.converge(the_best)
    assert maxima.runs.loglik[0] == pytest.approx(best.loglik, abs=1e-3)
