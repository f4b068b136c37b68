"""Escape the optima in which the few rows of a rare level have settled in the wrong classes."""

import numpy as np

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.em.e_step import EStep
from cwmglm_cli.core.em.loop import ROUGH_TOLERANCE, run_em
from cwmglm_cli.core.em.runs import Runs
from cwmglm_cli.core.rows import Rows

_FEWEST_INDICATORS = 5
_PASSES = 12
_FARTHEST_EFFECT = 3.0


def retry_level_effects(e_step: EStep, rows: Rows, theta: Array) -> Array | None:
    """Each level's effects from whichever of some restarts fits that level's rows best.

    Given the other parameters the levels hardly affect each other, so all are retried at once.
    None if there are few levels, or none gains, or subjects tie the rows of several together.
    """
    model, glm = e_step.model, e_step.model.regression
    if glm is None or rows.visits or glm.design.indicators.sum() < _FEWEST_INDICATORS:
        return None
    indicators = np.tile(glm.design.indicators, len(glm.equations.predictors))
    places = model.span(glm).start + np.flatnonzero(indicators)
    effects = theta[:, places]
    if glm.link.max_step < np.inf:
        effects = effects.clip(-_FARTHEST_EFFECT, _FARTHEST_EFFECT)
    # All classes start from one effect of each level: none, or the least, middle or greatest.
    starts = np.array([theta] * 4)
    starts[..., places] = np.array([0 * effects[0], *np.quantile(effects, [0, 0.5, 1], axis=0)])[
        :, None
    ]
    runs = run_em(e_step, Runs.at(model.arrange(starts)), ROUGH_TOLERANCE, _PASSES)
    rivals = np.array([theta, *runs.theta[~runs.failed]])
    spliced = np.array([theta] * len(rivals))
    spliced[..., places] = rivals[..., places]
    densities = model.posteriors(spliced, rows)[1] * rows.row_weights
    chunks = rows.chunks(model.chunk_rows)
    scores = sum(glm.design.matrix(chunk).cross(densities[:, chunk.span]) for chunk in chunks)
    gains = np.tile(scores - np.asarray(scores)[0], len(glm.equations.predictors))[:, indicators]
    if not gains.max() > 0.1:
        return None
    spliced[0][:, places] = rivals[gains.argmax(axis=0), :, places].T
    return np.asarray(spliced[0])
