"""Logistic and Poisson regressions under normal priors, by Metropolis-Hastings on Newton steps."""

from typing import NamedTuple

import numpy as np

from cwmglm_cli.core.arrays import Array, cholesky, diagonal
from cwmglm_cli.core.dp.block import BARELY, Block, Groups
from cwmglm_cli.core.parts.family import Family, Outcome
from cwmglm_cli.core.parts.links import LINKS

_MOST_NEWTON_STEPS = 12


class _Quadratic(NamedTuple):
    """Each cluster's log posterior at some coefficients, and its normal approximation there."""

    height: Array
    peak: Array
    factors: Array
    """Cholesky factors of the precision."""

    def log_density(self, theta: Array, centre: Array, spread: Array | float = 1.0) -> Array:
        """Of the approximation moved to `centre` and narrowed by `spread`, less a constant."""
        whitened = ((theta - centre)[:, None] @ self.factors)[:, 0] / spread
        volume = np.log(self.factors.diagonal(axis1=1, axis2=2)).sum(axis=1)
        logs: Array = volume - np.vecdot(whitened, whitened) / 2
        return logs

    def noise(self, rng: np.random.Generator) -> Array:
        normals = rng.standard_normal((*self.peak.shape, 1))
        return np.linalg.solve(self.factors.mT, normals)[..., 0]


class GlmBlock(Block):
    """Its columns are the design, y, the trials and the offset. theta is the coefficients.

    The scales are the precisions of the coefficients about `centre`.
    """

    def __init__(
        self, columns: slice, name: str, family: Family, centre: Array, sd: float, shape: float
    ) -> None:
        self.columns, self.centre, self.scales = columns, centre, np.full(len(centre), sd**-2)
        self._name, self._family, self._shape = name, family, shape
        self._bounds = family.bounds or (-np.inf, np.inf)

    def _split(self, values: Array) -> tuple[Array, Outcome, Array]:
        own = values[self.columns]
        return own[:-3], Outcome(own[-3], own[-2]), own[-1]

    def _expand(self, theta: Array, groups: Groups, scales: Array, at: Array | None) -> _Quadratic:
        """Around `theta`; or, to begin Newton's method, around the rows' own predictors `at`."""
        design, outcome, offset = self._split(groups.values)
        eta = np.einsum("ar,ar->r", theta.T.repeat(groups.sizes, axis=1), design) + offset
        held = eta.clip(*self._bounds) if at is None else at
        logs, scores, weights = self._family.terms(outcome, [held], self.scales[:0])
        if at is not None:
            scores = scores + weights * (at - eta)
        away = theta - self.centre
        gradient = groups.sums(design * scores) - scales * away
        information = groups.products(design * weights, design, len(groups))
        diagonal(information)[:] = diagonal(information) * (1 + 1e-10) + scales
        step = np.linalg.solve(information, gradient[..., None])[..., 0]
        height = groups.sums(logs) - (away * away) @ scales / 2
        return _Quadratic(height, theta + step, cholesky(information)[0])

    def _laplace(self, groups: Groups, scales: Array, steps: int) -> _Quadratic:
        _, outcome, _ = self._split(groups.values)
        # Half an event keeps the link of every observed value finite.
        exposed = outcome.trials + (self._family.support == "successes")
        first = LINKS[self._family.default_link].predictor((outcome.y + 0.5) / exposed)
        found = self._expand(np.tile(self.centre, (len(groups), 1)), groups, scales, first)
        for _ in range(steps):
            theta, found = found.peak, self._expand(found.peak, groups, scales, None)
            if np.abs((found.peak - theta)[:, None] @ found.factors).max() < 0.5:
                break
        return found

    def draw_scales(self, theta: Array, rng: np.random.Generator) -> Array:
        rates = ((theta - self.centre) ** 2).sum(axis=0) / 2 + self._shape / self.scales
        scales: Array = rng.standard_gamma(self._shape + len(theta) / 2, len(rates)) / rates
        return scales

    def draw(
        self,
        theta: Array,
        groups: Groups,
        scales: Array,
        count: int,
        correlation: float,
        rng: np.random.Generator,
    ) -> Array:
        # A plain draw takes a random share of the Newton step: whole ones suit large clusters.
        kept = correlation or np.maximum(rng.uniform(-0.5, 1, (len(theta), 1)), 0)
        spread = np.sqrt(1 - kept * kept)
        here = self._expand(theta, groups, scales, None)
        forward = here.peak + kept * (theta - here.peak)
        proposed = forward + spread * here.noise(rng)
        there = self._expand(proposed, groups, scales, None)
        backward = there.peak + kept * (proposed - there.peak)
        gain = there.height + there.log_density(theta, backward, spread)
        gain -= here.height + here.log_density(proposed, forward, spread)
        accepted = gain > -rng.standard_exponential(len(theta))
        empty = rng.standard_normal((count - len(theta), len(scales))) / np.sqrt(scales)
        return np.concatenate([np.where(accepted[:, None], proposed, theta), empty + self.centre])

    def estimate(self, groups: Groups, scales: Array) -> Array:
        return self._laplace(groups, scales, 1).peak

    def start(self, groups: Groups) -> Array:
        return self.mode(groups, self.scales * BARELY)

    def mode(self, groups: Groups, scales: Array) -> Array:
        """The coefficients of highest posterior density."""
        return self._laplace(groups, scales, _MOST_NEWTON_STEPS).peak

    def evidence(
        self, theta: Array, fresh: slice, groups: Groups, scales: Array, rng: np.random.Generator
    ) -> Array:
        proposal = self._laplace(groups, scales, _MOST_NEWTON_STEPS)
        theta[fresh] = (proposal.peak + proposal.noise(rng))[fresh]
        height = self._expand(theta, groups, scales, None).height + np.log(scales).sum() / 2
        evidence: Array = height - proposal.log_density(theta, proposal.peak)
        return evidence

    def log_density(self, theta: Array, values: Array) -> Array:
        design, outcome, offset = self._split(values)
        eta = (theta @ design + offset).clip(*self._bounds)
        return next(self._family.terms(outcome, [eta], self.scales[:0]))

    def export(self, theta: Array) -> dict[str, Array]:
        return {self._name: theta}
