"""A mixture of fewer classes is also one of k classes, in which some are copies of others.

That solution is always there, and has no spike. A maximum is spurious if it has less evidence,
although its likelihood promised decisively more than it has.
"""

import numpy as np

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.em.e_step import EStep
from cwmglm_cli.core.em.evidence import DECISIVE, Evidence
from cwmglm_cli.core.em.maxima import Maxima
from cwmglm_cli.core.em.runs import Runs
from cwmglm_cli.core.em.search import SearchRows
from cwmglm_cli.core.model import Model


def with_copied_classes(model: Model, run: Runs) -> Array:
    """(k, width) the first run's mixture, with its largest classes shared among copies."""
    sizes, copies = run.sizes[0], np.ones(run.sizes.shape[1], int)
    for _ in range(model.k - len(sizes)):
        copies[(sizes / copies).argmax()] += 1
    origins = np.r_[: len(sizes), np.arange(len(sizes)).repeat(copies - 1)]
    theta, span = run.theta[0, origins], model.spans[0]
    theta[:, span] = model.parts[0].shared_among(theta[:, span], copies[origins])
    return model.arrange(theta)


def are_spurious(runs: Runs, nested: Array, evidence: Evidence, e_step: EStep) -> Array:
    """Each run against (runs, k, width) solutions with copied classes, or all against one."""
    if e_step.model.able_to_evaluate(nested) is not e_step.model:
        e_step = e_step.precise
    loglik, statistics = e_step(nested)
    gain = runs.evidence - evidence(e_step, nested, loglik, statistics)
    return np.asarray(gain < np.minimum(0, runs.loglik - loglik - DECISIVE))


def without_a_class(space: SearchRows, model: Model, theta: Array) -> Runs:
    """The maxima that result from dropping a class of `theta`, best first. Named classes stay."""
    labels, fewer = model.specification.labels, model.changed(k=max(1, model.k - 1))
    named = len(model.codebook.variables[labels].levels) if labels else 0
    [vcov], maxima = model.vcovs(theta[None]).tolist(), Maxima.none(fewer)
    if model.k not in (1, named):
        starts = np.array([np.delete(theta, j, axis=0) for j in range(named, model.k)])
        runs = Runs.at(fewer.loosen(fewer.arrange(starts), space.pooled))
        space.race(fewer, {vcov: maxima}).run(runs)
    return maxima.runs
