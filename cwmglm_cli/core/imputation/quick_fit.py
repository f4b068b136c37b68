"""A choice of mixture by BIC that costs a few EM runs, where a nearly best one will do."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cwmglm_cli.core.analysis.fitting import assemble, check_information_size
from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.data.distinct import distinct_rows
from cwmglm_cli.core.data.encoding import Encoded
from cwmglm_cli.core.em.estimation import Solution, check_size
from cwmglm_cli.core.em.maxima import Maxima
from cwmglm_cli.core.em.nested import are_spurious
from cwmglm_cli.core.em.runs import Runs
from cwmglm_cli.core.em.search import Search, SearchRows, Stream, nothing_found
from cwmglm_cli.core.errors import FitError
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.parts.normal.structure import equivalent_model, is_nested
from cwmglm_cli.core.results import Fit
from cwmglm_cli.core.runtime import report_progress
from cwmglm_cli.core.specification import COVARIANCE_MODELS

_SEARCH_ROWS = 4000
# BIC tells models apart by many units of log-likelihood, so their fits can be rough.
ROUGH_GAIN_A_ROW = 1e-3
# A class too many is what makes EM slow, so a run that needs more than this seldom wins.
_ROUGH_PASSES = 25
_KMEANS_A_START = 8
_SOME_STARTS = 3
_FAILURES_IN_A_ROW = 3


def quick_fit(encoded: Encoded, ks: Sequence[int], vcovs: Sequence[str], open_ended: bool) -> Fit:
    """Rank rough fits to some of the rows, and converge only the best on them all.

    If `ks` is `open_ended`, they are tried until BIC has stopped improving.
    """
    base, sample = encoded.model, encoded.sample
    check_size(base.changed(k=min(ks)), sample)
    size = max(_SEARCH_ROWS, 50 * (base.normal.size if base.normal else 0))
    rows = distinct_rows(sample.subsample(size, base.specification.seed), base.specification)
    searched, tolerance = SearchRows.of(base, rows), base.specification.convcrit
    rough_gain = ROUGH_GAIN_A_ROW * min(size, sample.n)
    rough = base.changed(convcrit=max(rough_gain, tolerance))
    if open_ended:
        rough = rough.changed(iterate=min(_ROUGH_PASSES, base.specification.iterate))
    ks = [k for k in ks if k <= sample.size]
    for model, maxima in _ranked(searched, rough, ks, vcovs, open_ended):
        model = model.changed(convcrit=tolerance, iterate=base.specification.iterate)
        check_information_size(model)
        number, best = COVARIANCE_MODELS.index(model.specification.vcov), maxima.runs[:1]
        maxima = maxima.tally()
        theta = model.shrunk_to_pooled(
            model.with_vcovs(best.theta, np.array([number])), searched.pooled
        )
        searched.race(model, {number: maxima}, sample).advance(Runs.at(theta, best.hits), tolerance)
        if maxima:
            solution = Solution.of(maxima, size if size < sample.size else None)
            return assemble(replace(encoded, model=model), solution)
    raise FitError(
        "No mixture can be fitted for the imputation: a variance fell to 0 in each one. There are "
        "too few rows, or one variable is a function of others. Try fewer variables, or --vcov EEI."
    )


def _ranked(
    searched: SearchRows, base: Model, ks: Sequence[int], vcovs: Sequence[str], open_ended: bool
) -> list[tuple[Model, Maxima]]:
    """The models whose best maximum is not spurious, in order of BIC = df log n - 2 loglik."""
    n, found = searched.rows.row_weights.sum(), list[tuple[Model, Maxima]]()
    for done, k in enumerate(ks):
        report_progress("Choosing the number of classes", done, len(ks))
        models = [base.changed(k=k, vcov=vcov) for vcov in vcovs]
        fits = _fits(searched, models, 1 if open_ended else _SOME_STARTS)
        sound = [fit for fit in fits if not _is_spurious(searched, *fit, found)]
        found += sound
        found.sort(key=lambda one: one[0].df * math.log(n) - 2 * one[1].runs.loglik[0])
        best = found[0][0].k if found else ks[0]
        if open_ended and k - best >= (1 if sound else _FAILURES_IN_A_ROW):
            break
    return found


def _is_spurious(
    searched: SearchRows, model: Model, maxima: Maxima, smaller: Sequence[tuple[Model, Maxima]]
) -> bool:
    """Against the nested fit of the highest likelihood, as in `select`."""
    vcov = model.specification.vcov
    nested = [own.runs for m, own in smaller if m.k == 1 or is_nested(m.specification.vcov, vcov)]
    if not nested:
        return False
    highest = max(nested, key=lambda runs: runs.loglik[0])
    e_step = searched.e_step(model)
    return bool(are_spurious(maxima.runs[:1], [highest], searched.evidence, e_step)[0])


def _fits(searched: SearchRows, models: Sequence[Model], starts: int) -> list[tuple[Model, Maxima]]:
    """Of models with the same k, whose covariance models share their starts."""
    k, size = models[0].k, models[0].normal.size if models[0].normal else 0
    distinct = {
        COVARIANCE_MODELS.index(equivalent_model(model.specification.vcov, k, size)): model
        for model in reversed(models)
    }
    search = Search(searched, models[0], nothing_found(models[0], list(distinct)), Stream.STARTS)
    labels = np.array([_best_kmeans(search) for _ in range(starts if k > 1 else 1)])
    numbers = np.repeat(list(distinct), len(labels))
    runs = search.from_partitions(np.tile(labels, (len(distinct), 1)), numbers)
    search.race.run(runs, stages=False)
    # An outlier or a rare level can take a centre of k-means for itself.
    if k > 1 and not any(search.found.values()):
        search.race.run(search.starts("auto", 2 * _SOME_STARTS))
    return [(distinct[number], maxima) for number, maxima in search.found.items() if maxima]


def _best_kmeans(search: Search) -> Array:
    """Of several runs of k-means, the one with the largest between-class sum of squares.

    In many dimensions half of them merge two clusters, and EM is far too dear a way to find out.
    """
    normal, k = search.model.normal, search.model.k
    if normal is None or k == 1:
        return np.asarray(search.partitioner.kmeans(k, 1)[0])
    labels = search.partitioner.kmeans(k, _KMEANS_A_START)
    values = np.array(
        [(search.searched.rows[v.name] - v.centre) / v.scale for v in normal.variables]
    ).T
    members = (labels[:, None] == np.arange(k)[:, None]) * search.searched.rows.row_weights
    sums, sizes = members @ np.nan_to_num(values).clip(-4, 4), members @ np.isfinite(values)
    return np.asarray(labels[(sums**2 / (sizes + 1e-300)).sum(axis=(1, 2)).argmax()])
