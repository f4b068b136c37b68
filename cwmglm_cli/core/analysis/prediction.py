"""Memberships, means and intervals for any rows."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from cwmglm_cli.core.arrays import Array, dot, normalise_logs
from cwmglm_cli.core.model import Model, Posterior
from cwmglm_cli.core.parts.growth import Growth
from cwmglm_cli.core.rows import Rows
from cwmglm_cli.core.runtime import checkpoint, map_threads

_OF_SUBJECTS = {"posterior", "map", "logdensity", "effects"}


def before_the_response(model: Model, theta: Array) -> Posterior:
    """The class probabilities given the covariates alone. Known classes do not count."""
    covariates = model.without_response()
    posterior = covariates.posterior(theta[..., : covariates.width])
    return lambda rows: posterior(replace(rows, known=None))


def predict_rows(
    model: Model,
    theta: Array,
    rows: Rows,
    wanted: Collection[str],
    tail: float = 0.025,
    times: Sequence[float] = (),
) -> dict[str, Array]:
    """Those that are wanted, with the subjects or the rows on the last axis.

    A subject has `posterior`, `map`, `logdensity` and random `effects`. A row has `means`, `yhat`,
    `interval` and `survival`, which use its subject's other responses but never its own. `survival`
    is the probability of no event by the row's own time, and then by each of `times`.
    """
    posterior, glm = model.posterior(theta), model.regression
    if glm:
        from_covariates, coefficients = before_the_response(model, theta), theta[:, model.span(glm)]

    def predict(chunk: Rows) -> dict[str, Array]:
        checkpoint()
        found = {}
        if _OF_SUBJECTS & set(wanted):
            found["posterior"], found["logdensity"] = posterior(chunk)
            found["posterior"][found["posterior"] < 1e-200] = 0
            found["map"] = found["posterior"].argmax(axis=0) + 1
        if isinstance(glm, Growth) and "effects" in wanted:
            by_class = glm.integrated(coefficients, chunk).effects
            effects = dot(found["posterior"][:, None], by_class, axis=0)
            found["effects"] = glm.random.in_data_units(effects.T).T
        if glm and set(wanted) - _OF_SUBJECTS:
            shares = from_covariates(chunk)[0]
            if chunk.visits:
                distribution, others = glm.given_other_rows(coefficients, chunk)
                normalise_logs(shares := chunk.spread(np.log(shares)) + others)
            else:
                distribution = glm.distribution(coefficients, chunk)
            found["means"] = distribution.means()
            found["yhat"] = np.einsum("kr,k...r->...r", shares, found["means"])
            if "interval" in wanted and not glm.response.categorical:
                found["interval"] = np.array(
                    [distribution.quantiles(shares, p) for p in (tail, 1 - tail)]
                )
            if "survival" in wanted:
                own = chunk.each[glm.modelled[0]]
                ends = [own, *(np.full(len(own), time) for time in times)]
                ended = np.array([*map(distribution.cdf, ends)])
                found["survival"] = 1 - dot(shares, ended, axis=1)
        return {name: values for name, values in found.items() if name in wanted}

    results: dict[str, Array] = {}
    filled = dict.fromkeys(wanted, 0)
    for found in map_threads(predict, list(rows.chunks(model.chunk_rows))):
        for name, values in found.items():
            if name not in results:
                count = len(rows if name in _OF_SUBJECTS else rows.each)
                results[name] = np.empty((*values.shape[:-1], count))
            results[name][..., filled[name] : filled[name] + values.shape[-1]] = values
            filled[name] += values.shape[-1]
    return results
