"""Searches that reuse the information of many coefficients."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.stats import poisson

import cwmglm_cli
from cwmglm_cli.core.em.e_step import EStep
from cwmglm_cli.core.em.loop import ROUGH_TOLERANCE, run_em
from cwmglm_cli.core.em.runs import Runs
from cwmglm_cli.core.runtime import running
from tests.core.simulated import encoded


def counts(seed, width, rows=600):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(rows, width))).add_prefix("x")
    return data.assign(y=rng.poisson(np.exp(1 + data @ rng.normal(0, 0.2, width))))


def ranked_run(problem, theta):
    with running(1):
        return run_em(EStep(problem.model, problem.sample), Runs.at(theta), ROUGH_TOLERANCE)


@pytest.mark.parametrize("width", [12, 30])
@pytest.mark.parametrize("family", ["poisson", "gaussian", "zinb"])
def test_only_the_coefficients_information_is_reused(family, width):
    problem = encoded(counts(0, width), y="y", x="x*", family=family, k=2)
    model, glm = problem.model, problem.model.regression
    theta = model.start()[None]
    theta[..., model.span(glm)] += np.random.default_rng(1).normal(0, 0.05, (2, glm.width))
    e_step = EStep(model, problem.sample)
    loglik, exact = e_step(theta)
    same_loglik, reused = e_step(theta, earlier=2 * exact)
    (gradient, information), (same_gradient, older) = (
        glm.derivatives(model.statistics_of(glm, one)) for one in (exact, reused)
    )
    information[..., : width + 1, : width + 1] *= 2
    assert same_loglik == loglik
    assert same_gradient == pytest.approx(gradient)
    assert older == pytest.approx(information)


@pytest.mark.parametrize("seed", range(4))
def test_a_ranked_run_reaches_the_maximum_of_statsmodels(seed):
    data = counts(seed, 30)
    problem = encoded(data, y="y", x="x*", family="poisson", k=1)
    run = ranked_run(problem, problem.model.start()[None])
    peer = sm.Poisson(data.y, sm.add_constant(data.drop(columns="y"))).fit(disp=False)
    assert run.loglik[0] == pytest.approx(peer.llf, abs=ROUGH_TOLERANCE)


@pytest.mark.parametrize("seed", range(4))
def test_levels_with_no_events_do_not_stall_a_ranked_run(seed):
    """Their information shrinks at every step. In the limit, each level has its own mean."""
    level = np.minimum(np.arange(600) // 10, 15)
    y = np.random.default_rng(seed).poisson(4.0 * (level > 7))
    problem = encoded(
        pd.DataFrame({"y": y, "g": 15 - level}), y="y", x="i.g", family="poisson", k=1
    )
    run = ranked_run(problem, problem.model.start()[None])
    highest = poisson.logpmf(y, pd.Series(y).groupby(level).transform("mean")).sum()
    assert run.loglik[0] == pytest.approx(highest, abs=ROUGH_TOLERANCE)


@pytest.mark.parametrize("seed", range(4))
def test_a_run_at_a_fixed_point_stops(seed):
    """With hard classes the gain becomes exactly 0."""
    data = counts(seed, 12)
    problem = encoded(data.assign(y=data.y + 50 * (data.index % 2)), y="y", x="x*", k=2, hard=True)
    theta = problem.model.start()[None]
    theta[0, :, problem.model.span(problem.model.regression).start] += [-0.5, 0.5]
    run = ranked_run(problem, theta)
    assert run.converged[0]
    assert run.iterations[0] < 30


@pytest.mark.parametrize("seed", range(3))
def test_a_tight_line_is_not_lost_while_its_variance_shrinks(seed):
    """Its information grows a millionfold, so steps on an older one overshoot."""
    rng = np.random.default_rng(seed)
    data, tight = pd.DataFrame(rng.normal(size=(400, 12))).add_prefix("x"), np.arange(400) < 160
    means = np.where(tight, data @ rng.normal(size=12), data @ rng.normal(size=12))
    data["y"] = rng.normal(means, np.where(tight, 1e-3, 1.0))
    fit = cwmglm_cli.fit(data, y="y", x="x*", k=2, vce="none")
    assert fit.prior == pytest.approx((0.6, 0.4), abs=0.01)
