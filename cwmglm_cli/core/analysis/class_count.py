"""The parametric bootstrap of the likelihood ratio between k and k + 1 classes."""

import numpy as np

from cwmglm_cli.core.analysis.simulation import replicate_sample
from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.data.sample import Sample
from cwmglm_cli.core.em.estimation import Maximiser
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.rows import Rows
from cwmglm_cli.core.runtime import map_tasks


def likelihood_ratio(null: float, larger: float) -> float:
    """Twice the gain in log-likelihood; NaN if either is."""
    return float(np.maximum(0.0, 2 * (larger - null)))


def bootstrap_test(
    null: Model, larger: Model, theta: Array, rows: Rows, statistic: float, reps: int
) -> tuple[int, int]:
    """The number of valid replicates, and of those whose ratio reaches `statistic`.

    A replicate gets one whole search, of starts and moves. More would find maxima with more
    evidence, but not ones with higher likelihoods.
    """

    def ratio(number: int) -> float:
        rng = np.random.default_rng([null.specification.seed, null.k, number])
        maximiser = Maximiser(larger, Sample.of(replicate_sample(null, theta, rows, rng)))
        fewer, more = map(maximiser.loglik_of_one_search, (null, larger))
        return likelihood_ratio(fewer, more)

    ratios = np.array(map_tasks(ratio, range(reps), f"Testing {null.k} against {larger.k} classes"))
    return int(np.isfinite(ratios).sum()), int((ratios >= statistic - 1e-4).sum())
