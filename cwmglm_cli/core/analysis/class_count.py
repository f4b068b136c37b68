"""The parametric bootstrap of the likelihood ratio between k and k + 1 classes."""

from typing import Any

import numpy as np

from cwmglm_cli.core.analysis.simulation import replicate_sample
from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.data.sample import Sample
from cwmglm_cli.core.em.estimation import Maximiser
from cwmglm_cli.core.em.search import LEADER_TOLERANCE
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.rows import Rows
from cwmglm_cli.core.runtime import map_tasks

_REACH_A_PARAMETER = 10
_FEW_STARTS = {"initialize": "kmeans", "ndraw": 3, "convcrit": 0.1}


def likelihood_ratio(null: float, larger: float) -> float:
    """Twice the gain in log-likelihood; NaN if either is."""
    return float(np.maximum(0.0, 2 * (larger - null)))


def bootstrap_test(
    null: Model, larger: Model, theta: Array, rows: Rows, statistic: float, reps: int
) -> tuple[int, int]:
    """The number of valid replicates, and of those whose ratio reaches `statistic`.

    A replicate gets one whole search, of starts and moves. More would find maxima with more
    evidence, but not ones with higher likelihoods. Under the null, a ratio averages about two for
    each added parameter, so a few starts show when `statistic` is out of any search's reach.
    """
    tolerance = max(null.specification.convcrit, LEADER_TOLERANCE)
    reach = _REACH_A_PARAMETER * (larger.df - null.df + 2)

    def ratio(maximiser: Maximiser, **options: Any) -> float:
        fewer, more = (maximiser.one_search(m.changed(**options)) for m in (null, larger))
        if not (fewer and more):
            return np.nan
        return likelihood_ratio(fewer.runs.loglik[0], more.runs.loglik[0])

    def replicate(number: int) -> float:
        rng = np.random.default_rng([null.specification.seed, null.k, number])
        maximiser = Maximiser(larger, Sample.of(replicate_sample(null, theta, rows, rng)))
        if statistic > reach and (rough := ratio(maximiser, **_FEW_STARTS)) + reach < statistic:
            return rough
        return ratio(maximiser, convcrit=tolerance)

    task = f"Testing {null.k} against {larger.k} classes"
    ratios = np.array(map_tasks(replicate, range(reps), task))
    return int(np.isfinite(ratios).sum()), int((ratios >= statistic - 1e-4).sum())
