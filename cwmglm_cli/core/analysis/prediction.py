"""Memberships, means and intervals for any rows."""

from collections.abc import Collection, Sequence

import numpy as np

from cwmglm_cli.core.arrays import Array, dot
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.rows import Rows
from cwmglm_cli.core.runtime import checkpoint, map_threads


def predict_rows(
    model: Model,
    theta: Array,
    rows: Rows,
    wanted: Collection[str],
    tail: float = 0.025,
    times: Sequence[float] = (),
) -> dict[str, Array]:
    """Those of `posterior`, `map`, `logdensity`, `means`, `yhat` and `interval` that are wanted.

    Only the first three use a row's response. Rows are on the last axis. `survival` is the
    probability of no event by the row's own time, and then by each of `times`.
    """
    posterior, glm = model.posterior(theta), model.regression
    if glm:
        others = [(part, own) for part, own in model.split(theta) if part is not glm]
        blind = model.with_parts([part for part, _ in others])
        from_covariates = blind.posterior(np.hstack([own for _, own in others]))
        coefficients = theta[:, model.span(glm)]

    def predict(chunk: Rows) -> dict[str, Array]:
        checkpoint()
        found = {}
        if {"posterior", "map", "logdensity"} & set(wanted):
            found["posterior"], found["logdensity"] = posterior(chunk)
            found["posterior"][found["posterior"] < 1e-200] = 0
            found["map"] = found["posterior"].argmax(axis=0) + 1
        if glm and {"means", "yhat", "interval", "survival"} & set(wanted):
            shares = from_covariates(Rows(chunk.columns, chunk.positions))[0]
            distribution = glm.distribution(coefficients, chunk)
            found["means"] = distribution.means()
            found["yhat"] = np.einsum("kr,k...r->...r", shares, found["means"])
            if "interval" in wanted and not glm.response.categorical:
                found["interval"] = np.array(
                    [distribution.quantiles(shares, p) for p in (tail, 1 - tail)]
                )
            if "survival" in wanted:
                ends = [chunk[glm.modelled[0]], *(np.full(len(chunk), time) for time in times)]
                found["survival"] = 1 - dot(
                    shares, np.array([*map(distribution.cdf, ends)]), axis=1
                )
        return {name: values for name, values in found.items() if name in wanted}

    results: dict[str, Array] = {}
    chunks = list(rows.chunks(model.chunk_rows))
    for chunk, found in zip(chunks, map_threads(predict, chunks), strict=True):
        for name, values in found.items():
            if name not in results:
                results[name] = np.empty((*values.shape[:-1], len(rows)))
            results[name][..., chunk.span] = values
    return results
