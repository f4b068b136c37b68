"""Simulated data with known parameters, drawn and scored by scipy alone."""

import numpy as np
import pandas as pd
from scipy import special, stats

from cwmglm_cli.core.data.encoding import encode
from cwmglm_cli.core.data.sample import LocalShards
from cwmglm_cli.core.data.table import Source
from cwmglm_cli.stata.options import specify

INVERSE_LINKS = {
    "identity": lambda eta: eta,
    "log": np.exp,
    "logit": special.expit,
    "probit": special.ndtr,
    "cloglog": lambda eta: -np.expm1(-np.exp(eta)),
    "inverse": lambda eta: 1 / eta,
}


class Inflated:
    def __init__(self, counts, share):
        self.counts, self.share = counts, share

    def logpmf(self, y):
        return np.log(self.share * (y == 0) + (1 - self.share) * self.counts.pmf(y))

    def cdf(self, y):
        return self.share + (1 - self.share) * self.counts.cdf(y)


def _negative_binomial(mean, alpha):
    return stats.nbinom(1 / alpha, 1 / (1 + alpha * mean))


# Each takes the mean of the link, then the family's `dispersion` estimates in order.
SCIPY = {
    "gaussian": lambda mean, variance: stats.norm(mean, np.sqrt(variance)),
    "poisson": stats.poisson,
    "binomial": lambda mean: stats.binom(1, mean),
    "gamma": lambda mean, phi: stats.gamma(1 / phi, scale=mean * phi),
    "igaussian": lambda mean, phi: stats.invgauss(mean * phi, scale=1 / phi),
    "t": lambda mean, scale2, df: stats.t(df, mean, np.sqrt(scale2)),
    "nbinomial": _negative_binomial,
    "nb1": lambda mean, delta: stats.nbinom(mean / delta, 1 / (1 + delta)),
    "lognormal": lambda median, variance: stats.lognorm(np.sqrt(variance), scale=median),
    "weibull": lambda scale, sigma: stats.weibull_min(1 / sigma, scale=scale),
    "beta": lambda mean, phi: stats.beta(mean / phi, (1 - mean) / phi),
    "zip": lambda mean, share: Inflated(stats.poisson(mean), share),
    "zinb": lambda mean, alpha, share: Inflated(_negative_binomial(mean, alpha), share),
}


def log_density(distribution, y):
    return distribution.logpmf(y) if hasattr(distribution, "logpmf") else distribution.logpdf(y)


def study(support, n=400, seed=0, gap=3.0):
    """Two overlapping classes, with a response of the given support and every kind of covariate."""
    rng = np.random.default_rng(seed)
    second = rng.random(n) < 0.4
    x = rng.normal(gap * second, 1.0)
    mean = 4 + 2 * second + 0.3 * (x - gap * second)
    noisy = mean * rng.gamma(3, 1 / 3, n)
    responses = {
        "real": mean + 0.7 * rng.standard_t(4, n),
        "positive": noisy,
        "count": rng.poisson(noisy) * (rng.random(n) > 0.2),
        "successes": (rng.random(n) < mean / 12).astype(int),
        "levels": rng.binomial(2, mean / 12),
        "unit": noisy / (6 + noisy),
    }
    return pd.DataFrame(
        {
            "y": responses[support],
            "x": x,
            "u": rng.normal(0.5 * x, 1 + second) * 3 + 10,
            "v": rng.normal(-0.3 * x, 1.5 - second) / 2,
            "count": rng.poisson(2 + second),
            "flag": (rng.random(n) < 0.3 + 0.3 * second).astype(int),
            "level": rng.binomial(2, 0.3 + 0.3 * second),
            "w": rng.normal(second, 1.0),
            "repeats": rng.integers(1, 4, n),
            "second": second.astype(int),
        }
    )


def encoded(data, **options):
    return encode(LocalShards([Source(data)]), specify(options, list(data.columns)))


def jacobian(function, point, step=1e-5):
    """Central differences; the last axis is the argument's."""
    nudges = step * np.eye(len(point))
    return np.stack([(function(point + h) - function(point - h)) / (2 * step) for h in nudges], -1)


def hessian(function, point, step=1e-3):
    nudges, centre = step * np.eye(len(point)), function(point)

    def bend(h):
        return (function(point + h) + function(point - h) - 2 * centre) / step**2

    alone = np.array([bend(h) for h in nudges])
    result = np.diag(alone)
    for a, b in zip(*np.triu_indices(len(point), 1), strict=True):
        result[a, b] = result[b, a] = (bend(nudges[a] + nudges[b]) - alone[a] - alone[b]) / 2
    return result
