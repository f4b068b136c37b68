"""What the model expects of the response, beside what the rows hold."""

from typing import NamedTuple

import numpy as np

from cwmglm_cli.core.arrays import Array, choose_rows
from cwmglm_cli.core.parts.links import LINKS
from cwmglm_cli.output.figures.scene import Scene

_MOST_EVALUATIONS = 4_000_000
_SMALLEST_TAIL = 1e-15

normal_quantile = LINKS["probit"].predictor


class Residuals(NamedTuple):
    classes: Array
    fitted: Array
    values: Array


def quantile_residuals(scene: Scene) -> Residuals:
    """Dunn and Smyth's: Phi^-1(u), with u uniform between F(y-) and F(y).

    If the model is right they are standard normal, in every family. For a censored time u runs up
    to 1. Each row's class is drawn from its posterior: the most probable would cut off the tails.
    """
    rng, response, distribution = np.random.default_rng(0), scene.glm.response, scene.distribution
    classes, y = choose_rows(scene.posteriors, rng), response.seen(scene.rows)
    own = classes, np.arange(len(y))
    low, high = distribution.cdf_before(y)[own], distribution.cdf(y)[own]
    if response.event:
        high[scene.rows[response.event] == 0] = 1
    below = high - rng.random(len(y)) * (high - low)
    values = normal_quantile(below.clip(_SMALLEST_TAIL, 1 - _SMALLEST_TAIL))
    return Residuals(classes, distribution.means()[own], values)


def expected_counts(scene: Scene, uppers: Array) -> Array:
    """(k, bins) observations that each class expects above one of `uppers` and up to the next."""
    some = scene.first(max(2_000, _MOST_EVALUATIONS // (len(uppers) * scene.fit.k)))
    weights, cdf = some.shares * some.weights, some.distribution.cdf
    below = [np.vecdot(weights, cdf(np.full(len(some.rows), top))) for top in uppers]
    return np.diff(below, axis=0).T.clip(0)


def outcome_probabilities(scene: Scene) -> tuple[Array, Array]:
    """(outcomes, rows) probabilities given the covariates, and the observed proportions."""
    glm = scene.glm
    expected = np.einsum("kr,k...r->...r", scene.shares, scene.distribution.means())
    observed = glm.response.targets(glm.response.outcome(scene.rows))
    expected = expected / scene.rows.amounts(glm.response.trials)
    return np.atleast_2d(expected), np.atleast_2d(observed)
