"""Constrained mixtures, against likelihoods that are written out and differenced here."""

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, stats

import cwmglm_cli as cwm
from cwmglm_cli.core.parts.constraints import Constraints
from tests.core.simulated import hessian, jacobian
from tests.support import parameter_table

# For each class: which free parameter is its intercept, its two slopes and its variance.
LAYOUTS = {
    "shared slope": ({"shared": "w"}, [[0, 1, 2, 3], [4, 5, 2, 6]]),
    "shared intercept": ({"shared": "_cons"}, [[0, 1, 2, 3], [0, 4, 5, 6]]),
    "equal dispersion": ({"equal_dispersion": True}, [[0, 1, 2, 3], [4, 5, 6, 3]]),
    "no intercept": ({"noconstant": True}, [[None, 0, 1, 2], [None, 3, 4, 5]]),
    "left out": ({"omit": "2:w"}, [[0, 1, 2, 3], [4, 5, None, 6]]),
    "all at once": (
        {"omit": "1:_cons", "shared": "w", "equal_dispersion": True},
        [[None, 0, 1, 2], [3, 4, 1, 2]],
    ),
}


def sample(layout, n=600):
    rng = np.random.default_rng(3)
    free = np.zeros(8)
    for places, values in zip(layout[::-1], [(4, -1, 0.7, 1.5), (1, 2, 0.5, 1)], strict=True):
        free[[7 if place is None else place for place in places]] = values
    own = by_class(free[:7], layout)[1 * (rng.random(n) < 0.35)].T
    x, w = rng.normal(3, 1.5, n), rng.normal(10, 2, n)
    y = rng.normal(own[0] + own[1] * x + own[2] * w, own[3] ** 0.5)
    return pd.DataFrame({"y": y, "x": x, "w": w}), free[:7]


def by_class(free, layout):
    return np.array([[0 if place is None else free[place] for place in own] for own in layout])


@pytest.mark.parametrize("name", LAYOUTS)
def test_the_estimate_is_the_maximum_and_its_errors_come_from_the_whole_likelihood(name):
    options, layout = LAYOUTS[name]
    data, truth = sample(layout)
    fit = cwm.fit(data, y="y", x="x w", k=2, convcrit=1e-9, **options)
    places = [place for own in layout for place in own if place is not None]
    rows = parameter_table(fit).query("block != 'prior'")
    point = np.r_[np.zeros(max(places) + 1), fit.prior[0]]
    point[places] = rows.estimate

    def loglik(at):
        densities = [
            stats.norm.pdf(data.y, a + b * data.x + c * data.w, variance**0.5)
            for a, b, c, variance in by_class(at, layout)
        ]
        return np.log(np.array([at[-1], 1 - at[-1]]) @ densities).sum()

    assert (fit.loglik, fit.df) == (pytest.approx(loglik(point)), len(point))
    assert np.abs(jacobian(loglik, point, 1e-6)).max() < 0.01
    errors = np.linalg.inv(-hessian(loglik, point, 1e-4)).diagonal() ** 0.5
    assert rows.se.to_numpy() == pytest.approx(errors[places], 2e-3)
    assert (np.abs(rows.estimate - truth[places]) < 4 * rows.se).all()
    terms = zip(("_cons", "x", "w"), *layout, strict=False)
    assert [t.term for t in fit.wald] == [t for t, a, b in terms if None not in (a, b) and a != b]


@pytest.mark.parametrize("seed", range(20))
def test_the_step_solves_the_system_of_the_free_parameters(seed):
    rng = np.random.default_rng(seed)
    k, width = rng.integers(2, 5), rng.integers(1, 6)
    absent = (rng.random((k, width)) < 0.25) & (np.arange(k) > 0)[:, None]
    constraints = Constraints(rng.random(width) < 0.5, absent)
    roots, gradient = rng.normal(size=(k, width, 12)), rng.normal(size=(k, width))
    basis, whole = constraints.basis, linalg.block_diag(*roots @ roots.mT)
    expected = basis @ np.linalg.solve(basis.T @ whole @ basis, basis.T @ gradient.ravel())
    step = constraints.ascent_step((roots @ roots.mT)[None], gradient[None])
    assert step.ravel() == pytest.approx(expected)
    assert (constraints.imposed(step) == step).all()


def test_every_level_can_stand_in_for_the_intercept():
    data = sample(LAYOUTS["left out"][1])[0].assign(g=lambda frame: frame.index % 3)
    options = {"y": "y", "x": "ibn.g", "k": 1, "noconstant": True}
    found = cwm.fit(data, **options).estimates.query("block == 'glm'").estimate
    assert found.tolist() == pytest.approx(data.groupby("g").y.mean().tolist())


def test_a_shared_coefficient_that_separates_is_flagged_in_every_class():
    rng = np.random.default_rng(0)
    rare, rates = 1 * (np.arange(400) < 20), rng.choice([2, 15], 400)
    data = pd.DataFrame({"y": rng.poisson(rates) * (1 - rare), "rare": rare})
    fit = cwm.fit(data, y="y", x="i.rare", family="poisson", shared="rare", k=2)
    assert [(p.class_, p.term) for p in fit.parameters if p.flagged] == [
        (1, "1.rare"),
        (2, "1.rare"),
    ]


def test_a_column_that_one_class_needs_is_not_dropped_as_collinear():
    data = sample(LAYOUTS["left out"][1])[0].assign(g=lambda frame: frame.index % 3)
    with pytest.raises(cwm.InputError, match=r"2\.g is collinear with a term that class 2 leaves"):
        cwm.fit(data, y="y", x="ibn.g", omit="2:_cons")
