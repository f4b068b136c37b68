"""Standard errors against numerical derivatives of likelihoods written here with scipy."""

import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, special, stats

import cwmglm_cli
from cwmglm_cli.core.analysis import information
from cwmglm_cli.core.analysis.model_on_sample import ModelOnSample, restore
from cwmglm_cli.core.specification import COVARIANCE_MODELS
from tests.core.simulated import encoded, hessian, jacobian, study
from tests.support import estimates, parameter_table

NAMES = ["x", "u", "v"]
UPPER = np.triu_indices(3)


def fitted_covariance(fit, class_):
    entries = estimates(fit, "cov", class_=class_)
    return np.array(
        [[entries.get(f"{a},{b}", entries.get(f"{b},{a}", 0)) for b in NAMES] for a in NAMES]
    )


class Decomposed:
    """Two classes around a fit, in log volumes, log shapes and angles shared as the model says."""

    def __init__(self, fit, model):
        self.model, self.fit = model, fit
        covariances = [fitted_covariance(fit, j) for j in (1, 2)]
        self.axes = [np.linalg.eigh(covariances[j * (model[2] == "V")])[1] for j in (0, 1)]
        self.axes = [np.eye(3)] * 2 if model[2] == "I" else self.axes
        self.logs = [
            np.log(np.diag(d.T @ s @ d)) for d, s in zip(self.axes, covariances, strict=True)
        ]
        self.counts = ["IEV".index(letter) * n for letter, n in zip(model, (1, 2, 3), strict=True)]
        self.means = [list(estimates(fit, "mean", class_=j).values()) for j in (1, 2)]
        self.size = 7 + sum(self.counts)

    def parameters(self, point):
        pieces = np.split(point[7:], np.cumsum(self.counts)[:-1])
        for j in (0, 1):
            volume, shape, angles = (
                np.resize(piece, 2 * n).reshape(2, n)[j]
                for piece, n in zip(pieces, (1, 2, 3), strict=True)
            )
            turn = np.zeros((3, 3))
            turn[np.triu_indices(3, 1)] = angles
            axes = self.axes[j] @ linalg.expm(turn - turn.T)
            variances = np.exp(self.logs[j] + volume + np.r_[shape, -shape.sum()])
            mean = self.means[j] + point[1 + 3 * j : 4 + 3 * j]
            yield self.fit.prior[j] + (-1) ** j * point[0], mean, axes * variances @ axes.T

    def loglik(self, point, patterns):
        total = 0
        classes = list(self.parameters(point))
        for seen, values in patterns:
            density = 0
            for prior, mean, covariance in classes:
                own, residuals = covariance[np.ix_(seen, seen)], values - mean[seen]
                distances = np.vecdot(residuals @ np.linalg.inv(own), residuals)
                density += prior * np.exp(-distances / 2) / np.sqrt(np.linalg.det(2 * np.pi * own))
            total += np.log(density).sum()
        return total

    def reported(self, point):
        classes = list(self.parameters(point))
        entries = np.diag_indices(3) if self.model[2] == "I" else UPPER
        return np.concatenate(
            [[c[0] for c in classes], *(np.r_[c[1], c[2][entries]] for c in classes)]
        )


@pytest.mark.parametrize(
    ("model", "blanks"),
    [*((model, False) for model in COVARIANCE_MODELS), ("VVV", True), ("EVE", True)],
)
def test_observed_information_under_each_covariance_model(model, blanks):
    data = study("real", n=200)
    if blanks:
        data.loc[::5, "u"] = data.loc[::10, "v"] = np.nan
    fit = cwmglm_cli.fit(
        data, xnormal=NAMES, vcov=model, initial="second", convcrit=1e-10, missing="em"
    )
    chart, cells = Decomposed(fit, model), data[NAMES].to_numpy()
    values = [
        (seen, cells[np.ix_((np.isnan(cells) != seen).all(axis=1), seen)])
        for seen in np.unique(~np.isnan(cells), axis=0)
    ]
    origin = np.zeros(chart.size)
    assert chart.size == fit.df
    assert chart.loglik(origin, values) == pytest.approx(fit.loglik, abs=1e-7)
    assert np.abs(jacobian(lambda at: chart.loglik(at, values), origin)).max() < 1e-2
    covariance = np.linalg.inv(-hessian(lambda at: chart.loglik(at, values), origin))
    slopes = jacobian(chart.reported, origin)
    assert fit.estimates["se"].to_numpy() == pytest.approx(
        np.sqrt(np.diag(slopes @ covariance @ slopes.T)), 2e-3
    )


def row_logliks(point, data):
    """A concomitant logit, a Poisson, a binomial and a multinomial covariate, and a Poisson GLM."""
    second = special.expit(point[0] + point[1] * data["w"].to_numpy())
    density = 0
    for prior, own in zip((1 - second, second), point[2:].reshape(2, 6), strict=True):
        rate, share, low, middle, intercept, slope = own
        density = density + (
            prior
            * stats.poisson.pmf(data["count"], rate)
            * stats.bernoulli.pmf(data["flag"], share)
            * np.array([low, middle, 1 - low - middle])[data["level"]]
            * stats.poisson.pmf(data["y"], np.exp(intercept + slope * data["x"]))
        )
    return np.log(density)


@pytest.mark.parametrize(
    "options", [{}, {"vce": "robust"}, {"cluster": "site"}, {"pweight": "repeats"}], ids=str
)
def test_errors_of_a_model_with_every_discrete_part(options):
    data = study("count").assign(site=lambda frame: frame.index % 40)
    model = {"y": "y", "x": "x", "family": "poisson", "concomitant": "w", "convcrit": 1e-10}
    model |= {"xpoisson": "count", "xbinomial": "flag", "xmultinomial": "level"}
    fit = cwmglm_cli.fit(data, **model, **options)
    table = parameter_table(fit).query("term != '2.level'")
    table = pd.concat([table.iloc[:2], table.iloc[2:].sort_values("class", kind="stable")])
    point = table["estimate"].to_numpy()
    weights = (
        data["repeats"].to_numpy() / data["repeats"].mean()
        if "pweight" in options
        else np.ones(len(data))
    )
    assert weights @ row_logliks(point, data) == pytest.approx(fit.loglik)
    covariance = np.linalg.inv(-hessian(lambda at: weights @ row_logliks(at, data), point, 1e-4))
    if options:
        scores = pd.DataFrame(weights[:, None] * jacobian(lambda at: row_logliks(at, data), point))
        sums = scores.groupby(data["site"] if "cluster" in options else data.index).sum().to_numpy()
        covariance = covariance @ sums.T @ sums @ covariance * len(sums) / (len(sums) - 1)
    assert table["se"].to_numpy() == pytest.approx(np.sqrt(np.diag(covariance)), rel=2e-3)
    contrast = np.eye(len(point))[7] - np.eye(len(point))[13]
    statistic = (contrast @ point) ** 2 / (contrast @ covariance @ contrast)
    assert fit.wald[1].chi2 == pytest.approx(statistic, rel=5e-3)
    assert fit.wald[1].p == pytest.approx(stats.chi2.sf(statistic, 1), rel=5e-2)


@pytest.mark.parametrize("df", range(1, 12))
def test_chi_square_tail(df):
    from cwmglm_cli.core.intervals import chi2_tail

    points = [0, 0.3, 7.0, 90.0]
    assert [chi2_tail(x, df) for x in points] == pytest.approx(stats.chi2.sf(points, df), rel=1e-10)


@pytest.mark.parametrize(
    "options", [{}, {"vcov": "EVE", "vce": "robust"}, {"vcov": "VEI", "concomitant": "v"}]
)
def test_large_matrices_are_inverted_like_small_ones(monkeypatch, options):
    fit = partial(cwmglm_cli.fit, study("real"), y="y", xnormal="x u", **options)
    usual = fit().estimates
    for name, value in {"_LARGE": 0, "_STRIP": 5, "_DOUBLES_IN_CACHE": 1000}.items():
        monkeypatch.setattr(information, name, value)
    pd.testing.assert_frame_equal(fit(jobs=2).estimates, usual)


def test_a_large_matrix_can_show_that_a_model_is_not_identified(monkeypatch):
    monkeypatch.setattr(information, "_LARGE", 0)
    assert not cwmglm_cli.fit(study("successes"), y="y", x="flag", family="binomial").identified


def test_the_covariance_of_many_parameters_is_held_only_once(monkeypatch):
    rng = np.random.default_rng(0)
    group = np.arange(1200) % 6
    data = pd.DataFrame(rng.normal(size=(1200, 20)) + 3 * np.eye(20)[group]).add_prefix("x")
    data, options = data.assign(group=group), {"xnormal": "x*", "k": 6, "initial": "group"}
    model, theta = restore(cwmglm_cli.fit(data, **options, vce="none"))
    fitted = ModelOnSample(model, theta, encoded(data, **options).sample)
    monkeypatch.setattr(information, "_LARGE", 0)
    tracemalloc.start()
    try:
        found = information.covariance(fitted, fitted.undetermined(), "oim")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert not found.unidentified.size
    assert peak < 2.5 * found.matrix.nbytes
