"""Simulated mixtures with a known number of classes, for the `recovery` benchmark."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd


class Design(NamedTuple):
    """`draw(rng, classes)` gives the columns. Regressors are x1, x2, ... and the response is y."""

    name: str
    rows: int
    shares: tuple[float, ...]
    draw: Callable[[np.random.Generator, np.ndarray], dict[str, np.ndarray]]
    options: dict[str, object]

    def sample(self, seed: int) -> pd.DataFrame:
        """The true classes are in the column `truth`."""
        rng = np.random.default_rng([seed, *self.name.encode()])
        classes = rng.choice(len(self.shares), self.rows, p=self.shares)
        return pd.DataFrame(self.draw(rng, classes) | {"truth": classes})


def _named(x):
    return {f"x{number}": column for number, column in enumerate(x.T, 1)}


def _normals(rng, classes, means, spreads=None, correlations=None):
    """Within a class, all pairs of variables have the same correlation."""
    means = np.array(means, float)
    spreads = np.ones(len(means)) if spreads is None else np.array(spreads)
    correlations = np.zeros(len(means)) if correlations is None else correlations
    size = means.shape[1]
    roots = np.array([np.linalg.cholesky(r + (1 - r) * np.eye(size)) for r in correlations])
    noise = np.einsum("nab,nb->na", roots[classes], rng.normal(size=(len(classes), size)))
    return means[classes] + spreads[classes, None] * noise


def _regressions(name, rows, shares, family, coefficients, *, sd=None, trials=1, **covariates):
    """With `covariates`, whose distribution differs by class, a cluster-weighted model."""
    coefficients = np.array(coefficients, float)

    def draw(rng, classes):
        x = _normals(rng, classes, **(covariates or {"means": np.zeros_like(coefficients[:, 1:])}))
        eta = coefficients[classes, 0] + (coefficients[classes, 1:] * x).sum(axis=1)
        if family == "gaussian":
            return _named(x) | {"y": rng.normal(eta, np.array(sd)[classes])}
        if family == "poisson":
            return _named(x) | {"y": rng.poisson(np.exp(eta))}
        return _named(x) | {"y": rng.binomial(trials, 1 / (1 + np.exp(-eta)))}

    options = {"y": "y", "family": family, "xnormal" if covariates else "x": "x*"}
    return Design(name, rows, shares, draw, options | ({"trials": trials} if trials > 1 else {}))


def _normal_mixture(name, rows, shares, **covariates):
    def draw(rng, classes):
        return _named(_normals(rng, classes, **covariates))

    return Design(name, rows, shares, draw, {"xnormal": "x*"})


def _latent_classes(name, rows, shares, patterns, high):
    """An item is 1 with probability `high` where the class's pattern has a 1, else 1 - `high`."""
    chances = np.where([[mark == "1" for mark in pattern] for pattern in patterns], high, 1 - high)

    def draw(rng, classes):
        return _named(rng.binomial(1, chances[classes]))

    return Design(name, rows, shares, draw, {"xbinomial": "x*"})


# fmt: off
TUNED = (
    _regressions("Two lines", 80, (0.5, 0.5), "gaussian",
                 [[1.5, 1, 0.5, 0], [-1.5, -1, 0.5, 1]], sd=[0.8, 0.8]),
    _regressions("One line", 60, (1,), "gaussian", [[0, 1, 0.5, -0.5]], sd=[1]),
    _regressions("Three Poisson regressions", 300, (0.4, 0.35, 0.25), "poisson",
                 [[0.5, 0.5, 0], [2, -0.4, 0.2], [3, 0.2, -0.2]]),
    _regressions("Two logits, 8 trials", 120, (0.6, 0.4), "binomial",
                 [[-1, 1, 0], [1, -0.5, 0.8]], trials=8),
    _normal_mixture("Three normal clusters", 90, (0.4, 0.35, 0.25),
                    means=[[0, 0], [4.5, 0], [1, 5]], spreads=[1, 0.7, 1.3],
                    correlations=[0.6, -0.5, 0]),
    _regressions("Cluster-weighted lines", 100, (0.6, 0.4), "gaussian",
                 [[0, 1, -1], [2, -1, 0.5]], sd=[1, 0.7], means=[[0, 0], [2, 1.5]],
                 correlations=[0.3, -0.3]),
    _regressions("Cluster-weighted logits", 150, (0.5, 0.5), "binomial",
                 [[0, 1.5, -1], [3, -1.5, 0.5]], means=[[0, 0], [3, 2.5]]),
    _latent_classes("Three latent classes", 400, (0.5, 0.3, 0.2),
                    ["000000", "111000", "111111"], 0.85),
    _regressions("A tight line in a wide one", 240, (0.92, 0.08), "gaussian",
                 [[0, 1], [0, -1]], sd=[1, 0.02]),
    _normal_mixture("Four normal clusters", 160, (0.35, 0.3, 0.2, 0.15),
                    means=[[0, 0, 0], [5, 0, 1], [0, 5, -1], [4, 4, 5]],
                    spreads=[1.2, 0.8, 1, 0.6], correlations=[0.5, 0, -0.3, 0.3]),
    _normal_mixture("One normal cluster", 60, (1,), means=[[0, 0, 0, 0]], correlations=[0.5]),
)
LEFT_ALONE = (
    _regressions("Three lines", 150, (0.4, 0.3, 0.3), "gaussian",
                 [[0, 2, 0], [3, -1, 1], [-3, 0, -1]], sd=[0.6, 0.8, 0.7]),
    _regressions("Two unequal lines", 120, (0.75, 0.25), "gaussian",
                 [[0, 1, 1, 0, 0, -1], [4, -1, 1, 1, 0, 0]], sd=[1, 0.5]),
    _regressions("One Poisson regression", 100, (1,), "poisson", [[1, 0.5, -0.3, 0]]),
    _regressions("Two logits, 1 trial", 1000, (0.5, 0.5), "binomial",
                 [[1, 4, 0], [-1, -1, 4]]),
    _regressions("Cluster-weighted counts", 240, (0.45, 0.35, 0.2), "poisson",
                 [[1, 0.4, 0], [2.8, -0.3, 0.2], [0, 0.2, 0.4]],
                 means=[[0, 0], [2.5, 0], [0.5, 3.5]], spreads=[1, 0.8, 0.8]),
    _latent_classes("Four latent classes", 1000, (0.4, 0.3, 0.2, 0.1),
                    ["00000000", "11110000", "00001111", "11111111"], 0.8),
    _normal_mixture("A tight cluster in a wide one", 300, (0.93, 0.07),
                    means=[[0, 0], [0.5, 1]], spreads=[1, 0.03]),
    _normal_mixture("Two long clusters", 120, (0.6, 0.4),
                    means=[[0, 0, 0, 0, 0], [3, -1, 2, -2, 0]], correlations=[0.6, 0.3]),
    _normal_mixture("Three round clusters", 90, (0.4, 0.3, 0.3),
                    means=[[0, 0, 0, 0, 0, 0], [3, 3, 0, 0, 1, 0], [0, 1, 3, 3, 0, -2]]),
    _regressions("One cluster-weighted line", 80, (1,), "gaussian", [[1, 1, -0.5, 0]], sd=[1],
                 means=[[0, 0, 0]], correlations=[0.4]),
    _regressions("Four cluster-weighted lines", 240, (0.3, 0.3, 0.2, 0.2), "gaussian",
                 [[0, 1, 0], [2, -1, 1], [-2, 0, 1], [5, 0.5, -1]], sd=[1, 0.8, 1.2, 0.6],
                 means=[[0, 0], [3.5, 0], [0, 3.5], [4, 4]], correlations=[0.5, 0, -0.4, 0.3]),
)
# fmt: on
DESIGNS = {design.name: design for design in (*TUNED, *LEFT_ALONE)}
