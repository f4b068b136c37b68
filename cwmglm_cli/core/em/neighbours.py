"""In a grid, each cell also starts from the solutions of its neighbours."""

from collections.abc import Iterator

import numpy as np

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.em.effort import improve
from cwmglm_cli.core.em.race import Found
from cwmglm_cli.core.em.runs import Runs
from cwmglm_cli.core.em.search import Search, SearchRows, Stream, nothing_found
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.specification import COVARIANCE_MODELS


def share(searched: SearchRows, models: dict[int, Model], found: dict[int, Found], k: int) -> Found:
    """One k's maxima, after starts from those of k ± 1 and of its own leading covariance models."""
    model, column = models[k], nothing_found(models[k], list(found[k]))
    for vcov, maxima in column.items():
        maxima.absorb(found[k][vcov])
    if not searched.has_choices(model):
        return column
    search, batches = Search(searched, model, column, Stream.NEIGHBOURS), []
    count = searched.affordable(model, 6 * k, 2, len(column))
    for other in (other for other in (k - 1, k + 1) if other in found):
        if parents := list(_parents(found[other], column)):
            batches.append(search.moves(models[other], parents, count))
    if len(column) > 1 and len(leaders := _leaders(model, column)):
        labels = model.posteriors(leaders, searched.rows)[0].argmax(axis=1).astype(np.int8)
        vcovs = np.repeat(list(column), len(labels))
        batches.append(search.from_partitions(np.tile(labels, (len(column), 1)), vcovs))
    if batches:
        search.race.run(Runs.join(batches))
    if wanting := {vcov: maxima for vcov, maxima in column.items() if not maxima}:
        retry = Search(searched, model, wanting, Stream.RETRY)
        retry.race.run(retry.starts("auto", searched.affordable(model, 40 * k, 12, len(wanting))))
    for vcov, maxima in column.items() if len(column) <= 2 else ():
        improve(searched, model, {vcov: maxima})
    return column


def _parents(neighbour: Found, column: Found) -> Iterator[tuple[int, Array]]:
    """For each covariance model, the neighbour's solution under it, or else its highest."""
    fitted = {vcov: maxima for vcov, maxima in neighbour.items() if maxima}
    for vcov in column if fitted else ():
        maxima = fitted.get(vcov) or max(fitted.values(), key=lambda one: one.runs.loglik[0])
        yield vcov, maxima.runs.theta[0]


def _leaders(model: Model, column: Found) -> Array:
    """The solutions of the two covariance models with the least AIC."""

    def aic(vcov: int) -> float:
        return float(model.changed(vcov=COVARIANCE_MODELS[vcov]).df - column[vcov].runs.loglik[0])

    ranked = sorted((vcov for vcov, maxima in column.items() if maxima), key=aic)
    return np.array([column[vcov].runs.theta[0] for vcov in ranked[:2]])
