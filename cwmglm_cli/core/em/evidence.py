"""The evidence of a local maximum: the one criterion by which maxima of a model are ranked.

With free variances the likelihood is unbounded, and its highest maximum is often a few rows that
happen to line up. The evidence is a lower bound on the log marginal likelihood. For posteriors z,

    evidence = sum_j log integral prod_i (pi_j f_j(row i))^z_ij p(theta) dtheta - sum z log z
             = loglik + the log Occam factor of each part,

since loglik = Q(estimate) - sum z log z. It only ranks: no estimate is moved by the priors.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.data.sample import Sample
from cwmglm_cli.core.em.e_step import EStep
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.parts.occam import UnitInformation
from cwmglm_cli.core.rows import Rows

STRONG, DECISIVE = math.log(20), math.log(150)
"""Differences in evidence: Bayes factors of 20 and 150, as Kass and Raftery (1995) grade them."""
_SHARE_POWER = 1.5
"""The weight of the class shares is their product to this power."""
_NEAR_THE_MODE = 0.5
_MOST_NEWTON_STEPS = 16


class _Laplace(NamedTuple):
    """The approximation at one point for each run, and the way from there to the mode."""

    theta: Array
    evidence: Array
    log_posterior: Array
    step: Array
    distance: Array


@dataclass(frozen=True)
class Evidence:
    """The priors, which all models of the same variables share."""

    priors: tuple[UnitInformation | None, ...]
    """For each part."""

    @staticmethod
    def about(model: Model, rows: Rows, pooled: Array) -> Evidence:
        """Priors centred on the (1, width) fit of one class."""

        def total(function: Callable[[Rows, Array], Array]) -> Array:
            return Sample.of(rows).total(
                lambda chunk: function(chunk, chunk.row_weights[None]), model.chunk_rows
            )

        parts = model.split(pooled)
        return Evidence(tuple(p.unit_information(own, p.own_total(total)) for p, own in parts))

    def __call__(self, e_step: EStep, theta: Array, loglik: Array, statistics: Array) -> Array:
        """The evidence of each run, from the E-step at its parameters.

        Laplace's approximation belongs at the posterior mode. That is next to the estimate, unless
        a coefficient is separated or a class is tiny; then Newton's method goes there, with z held.
        """
        if e_step.model.k == 1:
            return loglik
        best = self._approximate(e_step.model, theta.copy(), loglik, statistics)
        fraction = np.ones(len(theta))
        for _ in range(_MOST_NEWTON_STEPS):
            if not len(far := np.flatnonzero(best.distance > _NEAR_THE_MODE)):
                break
            moved = best.theta[far] + fraction[far, None, None] * best.step[far]
            trial = self._approximate(e_step.model, moved, *e_step(moved, posteriors_at=theta[far]))
            better = trial.log_posterior > best.log_posterior[far]
            for held, tried in zip(best, trial, strict=True):
                held[far[better]] = tried[better]
            fraction[far] = np.where(better, np.minimum(1, 1.5 * fraction[far]), fraction[far] / 2)
        return np.where(np.isfinite(best.evidence), best.evidence, -np.inf)

    def _approximate(self, model: Model, theta: Array, bound: Array, statistics: Array) -> _Laplace:
        """`bound` is Q(theta) - sum z log z."""
        log_posterior, (gain, distance) = bound.copy(), np.zeros((2, len(theta)))
        steps = np.zeros(theta.shape)
        for part, span, prior in zip(model.parts, model.spans, self.priors, strict=True):
            occam = part.occam(theta[..., span], model.statistics_of(part, statistics), prior)
            log_posterior += occam.log_factor
            gain += occam.gain
            steps[..., span] = occam.step
            distance = np.maximum(distance, occam.distance)
        if not model.specification.equal_prior:
            sizes = statistics[..., 0]
            log_posterior += _SHARE_POWER * np.log(sizes / sizes.mean(axis=1)[:, None]).sum(axis=1)
        # Far from the mode, the gain that a Newton step promises may be much too large.
        evidence = log_posterior + np.where(distance > _NEAR_THE_MODE, 0.0, gain)
        return _Laplace(theta, evidence, log_posterior, steps, distance)
