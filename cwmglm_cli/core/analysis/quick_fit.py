"""A choice of mixture by BIC that costs a few EM runs, where a nearly best one will do."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from cwmglm_cli.core.analysis.fitting import assemble, check_information_size
from cwmglm_cli.core.analysis.simulation import modelled_variables
from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.data.encoding import Encoded
from cwmglm_cli.core.em.e_step import EStep
from cwmglm_cli.core.em.estimation import Solution, check_size
from cwmglm_cli.core.em.exploration import Explorer
from cwmglm_cli.core.em.loop import run_em
from cwmglm_cli.core.em.runs import Runs
from cwmglm_cli.core.em.search import Search, Standing
from cwmglm_cli.core.em.soundness import Grade, judge
from cwmglm_cli.core.errors import FitError
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.parts.normal.structure import equivalent_model
from cwmglm_cli.core.results import Fit, SearchReport
from cwmglm_cli.core.runtime import report_progress
from cwmglm_cli.core.specification import COVARIANCE_MODELS

_SEARCH_ROWS = 4000
# BIC tells models apart by many units of log-likelihood, so their fits can be rough.
_ROUGH_GAIN_A_ROW = 1e-3
# A class too many is what makes EM slow, so a run that needs more than this seldom wins.
_ROUGH_PASSES = 25
_KMEANS_A_START = 8
_SOME_STARTS = 3
_FAILURES_IN_A_ROW = 3
# With fewer observed cells than this, BIC rewards classes that fit their rows almost exactly.
_CELLS_A_PARAMETER = 4


def quick_fit(encoded: Encoded, ks: Sequence[int], vcovs: Sequence[str], open_ended: bool) -> Fit:
    """Rank rough fits to some of the rows, and converge only the best on them all.

    If `ks` is `open_ended`, they are tried until BIC has stopped improving.
    """
    base, sample = encoded.model, encoded.sample
    check_size(base.changed(k=min(ks)), sample)
    size = max(_SEARCH_ROWS, 50 * (base.normal.size if base.normal else 0))
    explorer, tolerance = Explorer.of(base, sample, size), base.specification.convcrit
    rough = base.changed(convcrit=max(_ROUGH_GAIN_A_ROW * len(explorer.rows), tolerance))
    if open_ended:
        rough = rough.changed(iterate=min(_ROUGH_PASSES, base.specification.iterate))
    ks = [k for k in ks if k <= sample.size]
    for model, standing in _ranked(explorer, rough, ks, vcovs, open_ended):
        model = model.changed(convcrit=tolerance, iterate=base.specification.iterate)
        check_information_size(model)
        number = np.array([COVARIANCE_MODELS.index(model.specification.vcov)])
        theta = model.loosen(model.under(standing.distinct(1)[0].theta, number), explorer.pooled)
        run = run_em(EStep(model, sample), Runs.at(theta), tolerance)
        if not run.failed[0] and judge(model, explorer.rows, run)[0].grade == Grade.SOUND:
            tally = standing.starts, 0, standing.reached_best, standing.discards.total()
            report = SearchReport(*tally, size if size < sample.size else None)
            return assemble(replace(encoded, model=model), Solution(run, report))
    raise FitError(
        "No mixture can be fitted to fill the blanks: a variance fell to 0 in each one. There are "
        "too few rows, or one variable is a function of others. Try fewer variables, or --vcov EEI."
    )


def _ranked(
    explorer: Explorer, base: Model, ks: Sequence[int], vcovs: Sequence[str], open_ended: bool
) -> list[tuple[Model, Standing]]:
    weights = explorer.rows.row_weights
    cells = np.isfinite(explorer.rows.matrix(modelled_variables(base))).sum(axis=0) @ weights
    found: list[tuple[Model, Standing]] = []
    for done, k in enumerate(ks):
        report_progress("Choosing the number of classes", done, len(ks))
        models = [base.changed(k=k, vcov=vcov) for vcov in vcovs]
        if open_ended and done:
            models = [model for model in models if model.df * _CELLS_A_PARAMETER <= cells]
        sound = list(_sound_fits(explorer, models, 1 if open_ended else _SOME_STARTS))
        found += sound
        found.sort(key=lambda one: one[0].df * math.log(weights.sum()) - 2 * one[1].loglik)
        best = found[0][0].k if found else ks[0]
        if open_ended and k - best >= (1 if sound else _FAILURES_IN_A_ROW):
            break
    return found


def _sound_fits(
    explorer: Explorer, models: Sequence[Model], starts: int
) -> Iterator[tuple[Model, Standing]]:
    """Of models with the same k, whose covariance models share their starts."""
    if not models:
        return
    k, size = models[0].k, models[0].normal.size if models[0].normal else 0
    distinct = {
        COVARIANCE_MODELS.index(equivalent_model(model.specification.vcov, k, size)): model
        for model in reversed(models)
    }
    standings = {number: Standing() for number in distinct}
    search = explorer.search(models[0], standings, 0)
    labels = np.array([_tight_partition(search) for _ in range(starts if k > 1 else 1)])
    numbers = np.repeat(list(distinct), len(labels))
    search.race(search.from_partitions(np.tile(labels, (len(distinct), 1)), numbers), heats=False)
    # An outlier or a rare level can take a centre of k-means for itself.
    if k > 1 and not any(standing.sound for standing in standings.values()):
        search.race(search.starts("auto", 2 * _SOME_STARTS))
    yield from ((distinct[n], standing) for n, standing in standings.items() if standing.sound)


def _tight_partition(search: Search) -> Array:
    """Of several runs of k-means, the one that explains most of the normal variables' variance.

    In many dimensions half of them merge two clusters, and EM is far too dear a way to find out.
    """
    normal, k = search.model.normal, search.model.k
    if normal is None or k == 1:
        return np.asarray(search.partitioner.kmeans(k, 1)[0])
    labels = search.partitioner.kmeans(k, _KMEANS_A_START)
    values = np.array([(search.rows[v.name] - v.centre) / v.scale for v in normal.variables]).T
    members = (labels[:, None] == np.arange(k)[:, None]) * search.rows.row_weights
    sums, sizes = members @ np.nan_to_num(values).clip(-4, 4), members @ np.isfinite(values)
    return np.asarray(labels[(sums**2 / (sizes + 1e-300)).sum(axis=(1, 2)).argmax()])
