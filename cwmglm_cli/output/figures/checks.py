"""What the model expects of the response, beside what the rows hold."""

from typing import NamedTuple

import numpy as np

from cwmglm_cli.core.analysis.prediction import predict_rows
from cwmglm_cli.core.arrays import Array, choose_rows
from cwmglm_cli.core.parts.links import LINKS
from cwmglm_cli.output.figures.scene import Scene

_MOST_EVALUATIONS = 4_000_000
_SMALLEST_TAIL = 1e-15

normal_quantile = LINKS["probit"].apply


class Residuals(NamedTuple):
    classes: Array
    fitted: Array
    values: Array


def quantile_residuals(scene: Scene) -> Residuals:
    """Dunn and Smyth's, which are standard normal in every family if the model is right.

    Each row's class is drawn from its posterior: the most probable class would cut off the tails.
    """
    rng, y = np.random.default_rng(0), scene.rows[scene.y.name]
    classes = choose_rows(scene.posteriors, rng)
    own = classes, np.arange(len(y))
    below = scene.response_cdf(y)[own]
    if not scene.glm.continuous:
        below -= rng.random(len(y)) * (below - scene.response_cdf(y - 1)[own])
    values = normal_quantile(below.clip(_SMALLEST_TAIL, 1 - _SMALLEST_TAIL))
    return Residuals(classes, scene.glm.means(scene.coefficients, scene.rows)[own], values)


def expected_counts(scene: Scene, uppers: Array) -> Array:
    """(k, bins) observations that each class expects above one of `uppers` and up to the next."""
    some = scene.first(max(2_000, _MOST_EVALUATIONS // (len(uppers) * scene.fit.k)))
    weights = some.shares * some.weights
    below = [np.vecdot(weights, some.response_cdf(np.full(len(some.rows), top))) for top in uppers]
    return np.diff(below, axis=0).T.clip(0)


def outcome_probabilities(scene: Scene) -> tuple[Array, Array]:
    """(outcomes, rows) probabilities given the covariates, and the observed proportions."""
    glm = scene.glm
    expected = predict_rows(scene.model, scene.theta, scene.rows, ["yhat"])["yhat"]
    observed = glm.response.targets(glm.response.outcome(scene.rows))
    expected = expected / scene.rows.amounts(glm.response.trials)
    return np.atleast_2d(expected), np.atleast_2d(observed)
