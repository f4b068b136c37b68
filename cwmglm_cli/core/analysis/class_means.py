"""Each class's mean response, which every fit reports as the block `response`."""

import numpy as np

from cwmglm_cli.core.analysis.delta import standard_errors
from cwmglm_cli.core.analysis.margins import Scenario, margins
from cwmglm_cli.core.analysis.model_on_sample import ModelOnSample
from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.long_table import Estimate
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.rows import Rows


def outcome_terms(model: Model) -> list[tuple[str, str]]:
    """The term and label of the response, or of each of its levels."""
    assert model.regression is not None
    y = model.regression.response.variable
    if model.regression.response.categorical:
        return [(f"{level.name}.{y.name}", level.label) for level in y.levels]
    return [(y.name, y.label)]


def class_means(fitted: ModelOnSample, covariance: Array | None) -> tuple[list[Estimate], Array]:
    """With their (means, theta.size) gradients, or none. The cured have no mean time."""
    model, glm = fitted.model, fitted.model.regression
    if glm is None:
        return [], np.zeros((0, fitted.theta.size))
    found = margins(fitted, [Scenario()], covariance is not None, of_mixture=False)[0, : model.k]
    support, s = glm.family.support, model.specification
    is_share = support in ("levels", "unit") or (support == "successes" and s.trials in (None, 1))
    estimates, kept = [], np.isfinite(found[..., 0])
    for j, outcome in np.argwhere(kept).tolist():
        value, gradient = float(found[j, outcome, 0]), found[j, outcome, 1:]
        se = 0.0 if covariance is None else float(standard_errors(gradient, covariance))
        scale = "real" if support == "real" else "unit" if is_share else "positive"
        # A point mass is known exactly, and an interval on a boundary would be all or nothing.
        room = np.inf if scale == "real" else min(value, 1 - value) if is_share else value
        known = (j == 0 and glm.response.point is not None) or not 0 < se < 2 * room
        term, label = outcome_terms(model)[outcome]
        estimates.append(
            Estimate(j + 1, "response", term, value, None if known else se, label, scale)
        )
    return estimates, found[kept][:, 1:]


def replicated_means(model: Model, thetas: Array, rows: Rows) -> Array:
    """(replicates, k, outcomes) the same averages at other parameters, in batches for speed."""
    glm = model.regression
    assert glm is not None

    def sums(theta: Array, chunk: Rows) -> Array:
        z = chunk.spread(model.posterior(theta)(chunk)[0] * chunk.row_weights)
        means = glm.means(theta[..., model.span(glm)], chunk.each)
        means = means.reshape(*z.shape[:2], -1, z.shape[-1])
        return np.concatenate([z.sum(axis=-1)[..., None], np.vecdot(means, z[:, :, None])], -1)

    batch = max(1, 2**18 // (model.k * model.class_cost * min(len(rows), model.chunk_rows)))
    totals = np.concatenate(
        [
            np.sum([sums(thetas[i : i + batch], c) for c in rows.chunks(model.chunk_rows)], axis=0)
            for i in range(0, len(thetas), batch)
        ]
    )
    return np.asarray(totals[..., 1:] / totals[..., :1])
