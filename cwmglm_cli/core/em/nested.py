"""A mixture of fewer classes is also one of k classes, in which some are copies of others.

That solution is always there, and has no spike. A maximum is spurious if its gain over it is
decisively smaller in evidence than in likelihood, and either

- it has less evidence than the copies have, or
- BIC would prefer it to the fewer classes, but its evidence is decisively short of BIC's penalty.
"""

from collections.abc import Sequence

import numpy as np

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.em.e_step import EStep
from cwmglm_cli.core.em.evidence import DECISIVE, Evidence
from cwmglm_cli.core.em.maxima import Maxima
from cwmglm_cli.core.em.runs import Runs
from cwmglm_cli.core.em.search import SearchRows
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.specification import COVARIANCE_MODELS

_FEW_STARTS = 6


def _with_copied_classes(model: Model, run: Runs) -> Array:
    """(k, width) the first run's mixture, with its largest classes shared among copies."""
    sizes, copies = run.sizes[0], np.ones(run.sizes.shape[1], int)
    if model.specification.pointmass is not None:
        sizes = np.r_[0, sizes[1:]]
    for _ in range(model.k - len(sizes)):
        copies[(sizes / copies).argmax()] += 1
    origins = np.r_[: len(sizes), np.arange(len(sizes)).repeat(copies - 1)]
    theta, span = run.theta[0, origins], model.spans[0]
    theta[:, span] = model.parts[0].shared_among(theta[:, span], copies[origins])
    return model.arrange(theta)


def embedded(model: Model, inners: Sequence[Runs], vcovs: Array) -> Array:
    """(runs, k, width) the first run of each of `inners`, under these covariance models."""
    return model.with_vcovs(np.array([_with_copied_classes(model, one) for one in inners]), vcovs)


def are_spurious(runs: Runs, fewer: Sequence[Runs], evidence: Evidence, e_step: EStep) -> Array:
    """Each run against its own fit of `fewer` classes, or all against one."""
    model, vcovs = e_step.model, e_step.model.vcovs(runs.theta[: len(fewer)])
    nested = embedded(model, fewer, vcovs)
    if model.able_to_evaluate(nested) is not model:
        e_step = e_step.precise
    loglik, statistics = e_step(nested)
    promised = runs.loglik - loglik
    gained = runs.evidence - evidence(e_step, nested, loglik, statistics)
    larger = [model.changed(vcov=COVARIANCE_MODELS[vcov]) for vcov in vcovs]
    added = [
        m.df - m.changed(k=one.theta.shape[1]).df for m, one in zip(larger, fewer, strict=True)
    ]
    penalty = np.array(added) / 2 * np.log(e_step.sample.n)
    least = np.where(promised > penalty, np.maximum(0, penalty - DECISIVE), 0.0)
    return np.asarray(gained < np.minimum(least, promised - DECISIVE))


def without_a_class(searched: SearchRows, model: Model, theta: Array) -> Runs:
    """The maxima that result from dropping a class of `theta`, best first. Named classes stay."""
    named, fewest = model.named_classes, model.specification.fewest_classes
    fewer = model.changed(k=max(fewest, model.k - 1))
    if model.k in (fewest, named):
        return Maxima.none(fewer).runs
    [vcov] = model.vcovs(theta[None]).tolist()

    starts = np.array([np.delete(theta, j, axis=0) for j in range(named, model.k)])
    runs = Runs.at(fewer.shrunk_to_pooled(fewer.arrange(starts), searched.pooled))
    sifted, maxima = Maxima.none(fewer), Maxima.none(fewer)
    # Many starts are first sifted on few rows.
    if len(runs) > _FEW_STARTS and (narrow := searched.narrowed(model)) is not searched:
        narrow.race(fewer, {vcov: sifted}).run(runs)
    race = searched.race(fewer, {vcov: maxima})
    race.run(searched.restarts(fewer, sifted.promising()) if sifted else runs)
    return maxima.runs
