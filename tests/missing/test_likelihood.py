"""`--missing em` against scipy's densities and a direct maximisation."""

from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from cwmglm_cli import InputError, bootstrap, fit, predict, select, show
from cwmglm_cli.core.analysis.model_on_sample import on_own_sample
from cwmglm_cli.core.data.sample import LocalShards
from cwmglm_cli.core.data.table import Source
from cwmglm_cli.core.em.e_step import EStep
from cwmglm_cli.core.parts.base import StepControl
from cwmglm_cli.core.parts.normal.patterns import Completion, Patterns
from cwmglm_cli.core.specification import COVARIANCE_MODELS
from tests.missing.samples import MIXED, NORMAL, by_class, conditional, two_classes, with_blanks
from tests.support import estimates

QUICK = {"missing": "em", "start": "kmeans", "ndraw": 2}
RESPONSE = {"y": "y", "x": "a", **MIXED}


@pytest.fixture(scope="module")
def gappy():
    """Blanks in every kind of covariate and in the response, but none in the regressor."""
    frame = two_classes()
    frame = with_blanks(frame, frame.columns[1:])
    return frame, fit(frame, **RESPONSE, **QUICK, convcrit=1e-9)


@pytest.mark.parametrize("options", [MIXED, RESPONSE | {"vcov": "EVE"}])
def test_no_blanks_gives_exactly_the_ordinary_fit(options):
    ordinary, em = (fit(two_classes(), missing=how, **options) for how in ("drop", "em"))
    assert (em.loglik, em.trace, em.parameters) == (
        ordinary.loglik,
        ordinary.trace,
        ordinary.parameters,
    )


def test_one_class_matches_a_direct_maximisation():
    frame = with_blanks(two_classes(120)[NORMAL], share=0.3).dropna(how="all")
    values, pairs = frame.to_numpy(), list(combinations_with_replacement(range(3), 2))
    seen = ~np.isnan(values)
    groups = [(own, values[(seen == own).all(axis=1)][:, own]) for own in np.unique(seen, axis=0)]

    def cost(point):
        covariance = np.zeros((3, 3))
        for (i, j), entry in zip(pairs, point[3:], strict=True):
            covariance[i, j] = covariance[j, i] = entry
        if np.linalg.eigvalsh(covariance)[0] < 1e-6:
            return 1e9
        return -sum(
            stats.multivariate_normal.logpdf(x, point[:3][own], covariance[np.ix_(own, own)]).sum()
            for own, x in groups
        )

    start = np.r_[frame.mean(), [frame.var().iloc[i] * (i == j) for i, j in pairs]]
    best = optimize.minimize(cost, start, method="BFGS")
    steps = 1e-3 * np.eye(len(start))
    hessian = [
        [sum(s * t * cost(best.x + s * u + t * v) for s in (1, -1) for t in (1, -1)) for u in steps]
        for v in steps
    ]
    errors = np.sqrt(np.diag(np.linalg.inv(np.array(hessian) / 4e-6)))
    result = fit(frame, xnormal=NORMAL, k=1, missing="em", convcrit=1e-10)
    table = result.estimates.query("block != 'prior'")
    assert result.loglik == pytest.approx(-best.fun, abs=1e-6)
    assert table.estimate.to_numpy() == pytest.approx(best.x, abs=1e-4)
    assert table.se.to_numpy() == pytest.approx(errors, rel=1e-3)


@pytest.mark.parametrize("vcov", COVARIANCE_MODELS)
def test_the_likelihood_never_falls_and_is_that_of_the_observed_cells(vcov):
    """The driver refuses a step that falls, so the steps are also taken here without it."""
    frame = with_blanks(two_classes(80), NORMAL, 0.25)
    result = fit(frame, xnormal=NORMAL, vcov=vcov, missing="em", initial="smoker", iterate=2)
    assert result.loglik == pytest.approx(np.log(by_class(result, frame)[0].sum(axis=0)).sum())
    fitted = on_own_sample(result, LocalShards([Source(frame)]))
    e_step, theta, heights = EStep(fitted.model, fitted.sample), fitted.theta[None], []
    for _ in range(25):
        loglik, statistics = e_step(theta)
        theta = fitted.model.m_step(theta, statistics, StepControl(np.ones(1)))
        heights.append(loglik[0])
    assert np.diff([*result.trace, *heights]).min() > -1e-8
    assert heights[-1] > heights[0] + 1


def test_blanks_in_every_kind_of_variable_drop_out_of_the_likelihood(gappy):
    frame, result = gappy
    joint, _ = by_class(result, frame)
    assert result.n == len(frame)
    assert result.loglik == pytest.approx(np.log(joint.sum(axis=0)).sum())
    assert result.rows.modelled_blanks == frame.iloc[:, 1:].isna().sum().to_dict()
    # At a maximum, each estimate is the weighted one of the rows that have the variable.
    z = joint[0] / joint.sum(axis=0)
    for block, term, values in (
        ("poisson", "visits", frame.visits),
        ("binomial", "smoker", frame.smoker),
        ("multinomial", "west.region", frame.region.dropna().eq("west")),
    ):
        values = values.dropna()
        mean = np.average(values, weights=z[values.index])
        assert estimates(result, block)[term] == pytest.approx(mean, abs=1e-5)
    rows = frame.dropna(subset="y")
    line = np.polyfit(rows.a, rows.y, 1, w=np.sqrt(z[rows.index]))
    assert [estimates(result, "glm")[term] for term in ("a", "_cons")] == pytest.approx(line, 1e-4)


def test_the_header_reports_what_is_missing(gappy):
    frame, result = gappy
    text = show(result)
    assert f"visits: {frame.visits.isna().sum()}" in " ".join(text.split())


@pytest.mark.parametrize("options", [{"y": "y", "xnormal": "b"}, {"y": "y", "x": "a i.region"}])
def test_a_blank_regressor_is_refused(gappy, options):
    with pytest.raises(InputError, match=r"is a regressor and is missing.*impute --m"):
        fit(gappy[0], missing="em", **options)


def test_select_finds_the_classes():
    frame = with_blanks(two_classes(), NORMAL).dropna(how="all", subset=NORMAL)
    ranking = select(frame, xnormal=NORMAL, k="1/3", vcov="VVI VEE", **QUICK)
    assert (ranking.n, ranking.best.k, ranking.best.vcov) == (len(frame), 2, "VEE")


@pytest.mark.parametrize("parametric", [False, True])
def test_bootstrap_errors_agree_with_the_information(gappy, parametric):
    frame, result = gappy
    resampled = bootstrap(result, frame, reps=60, parametric=parametric)
    ratios = resampled.estimates.se / result.estimates.se
    assert 0.9 < ratios.median() < 1.1
    assert ratios.between(0.6, 1.6).all()


def test_predict_uses_the_observed_cells(gappy):
    frame, result = gappy
    joint, _ = by_class(result, frame)
    found = predict(result, frame)
    assert found.posterior1.to_numpy() == pytest.approx(joint[0] / joint.sum(axis=0))
    assert found.logdensity.to_numpy() == pytest.approx(np.log(joint.sum(axis=0)))
    assert found.yhat.notna().all()


@pytest.mark.parametrize("start", ["auto", "kmeans", "randomid", "randompr"])
def test_starts_work_with_a_blank_in_every_row(start):
    frame = two_classes(400)[NORMAL]
    frame = frame.mask(np.arange(400)[:, None] % 3 == np.arange(3))
    result = fit(frame, xnormal=NORMAL, missing="em", start=start, vce="none")
    assert list(estimates(result, "mean", class_=2).values()) == pytest.approx([3, -2, 2], abs=0.25)


@pytest.mark.parametrize(("size", "share"), [(1, 0.5), (4, 0.6), (9, 0.3), (19, 0.15)])
def test_patterns_give_each_row_its_conditional_distribution(size, share):
    rng = np.random.default_rng(size)
    values = pd.DataFrame(rng.normal(size=(60, size)))
    values = values.mask(rng.random(values.shape) < share).to_numpy()
    roots = rng.normal(size=(2, size, 2 * size))
    means, covariances, z = rng.normal(size=(2, size)), roots @ roots.mT / size, rng.random((2, 60))
    completion = Completion(Patterns(values.T.copy()), means, np.linalg.inv(covariances))
    for j in range(2):
        hidden = np.zeros((size, size))
        for index, row in enumerate(values):
            density, filled, spread = conditional(row, means[j], covariances[j])
            whole = stats.multivariate_normal.logpdf(filled, means[j], covariances[j])
            hidden[np.ix_(np.isnan(row), np.isnan(row))] += z[j, index] * spread
            assert completion.residuals[j, :, index] + means[j] == pytest.approx(filled)
            assert whole + completion.log_correction[j, index] == pytest.approx(np.log(density))
        assert completion.hidden_scatter(z)[j] == pytest.approx(hidden)
