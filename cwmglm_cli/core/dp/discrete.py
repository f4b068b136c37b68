"""Binary, categorical and count covariates, under conjugate Dirichlet and gamma priors."""

from abc import abstractmethod

import numpy as np

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.dp import overrelaxation
from cwmglm_cli.core.dp.block import Block, Groups, log_gamma
from cwmglm_cli.core.parts.base import StepControl
from cwmglm_cli.core.parts.discrete import (
    BinomialCovariates,
    Counted,
    MultinomialCovariates,
    PoissonCovariates,
)

_WHOLE_STEP = StepControl(np.ones(1))


class _Counted(Block):
    """The prior adds to the part's statistics, and a draw is its M-step on gamma variates."""

    def __init__(self, columns: slice, part: Counted, prior: Array) -> None:
        self.columns, self._part, self._prior = columns, part, prior

    def _posterior(self, groups: Groups, count: int) -> Array:
        statistics = np.zeros((count, len(self._prior)))
        statistics[: len(groups)] = groups.sums(groups.values[self.columns])
        statistics += self._prior
        return statistics

    @abstractmethod
    def _log_normaliser(self, statistics: Array) -> Array:
        """Of the conjugate distribution that has these statistics."""

    def draw(
        self,
        theta: Array,
        groups: Groups,
        scales: Array,
        count: int,
        correlation: float,
        rng: np.random.Generator,
    ) -> Array:
        statistics = self._posterior(groups, count)
        counts = statistics[:, : self._part.width]
        shapes = counts[: len(theta)].copy()
        counts[:] = rng.standard_gamma(counts)
        if correlation:
            # A parameter is a gamma variate over a total that is independent of it.
            old = theta * self._part.totals(statistics[: len(theta)])
            counts[: len(theta)] = overrelaxation.gammas(old, shapes, correlation, rng)
        return self._part.m_step(theta, statistics, _WHOLE_STEP)

    def estimate(self, groups: Groups, scales: Array) -> Array:
        return self._part.m_step(self._prior, self._posterior(groups, len(groups)), _WHOLE_STEP)

    def evidence(
        self, theta: Array, fresh: slice, groups: Groups, scales: Array, rng: np.random.Generator
    ) -> Array:
        normalisers = self._log_normaliser(self._posterior(groups, len(groups) + 1))
        evidence: Array = normalisers[:-1] - normalisers[-1]
        return evidence

    def log_density(self, theta: Array, values: Array) -> Array:
        logs: Array = self._part.coefficients(theta) @ values[self.columns]
        return logs

    def export(self, theta: Array) -> dict[str, Array]:
        return {self._part.name: theta}


class CategoryBlock(_Counted):
    """Each variable's probabilities are Dirichlet, with `weight` on every level."""

    def __init__(
        self, columns: slice, part: BinomialCovariates | MultinomialCovariates, weight: float
    ) -> None:
        super().__init__(columns, part, np.full(part.width, weight))
        self._firsts = [span.start for span in part.spans]

    def _log_normaliser(self, statistics: Array) -> Array:
        totals = np.add.reduceat(statistics, self._firsts, axis=1)
        logs: Array = log_gamma(statistics).sum(axis=1) - log_gamma(totals).sum(axis=1)
        return logs


class RateBlock(_Counted):
    """Each variable's mean is gamma, centred on its overall mean."""

    def __init__(self, columns: slice, part: PoissonCovariates, shape: float) -> None:
        super().__init__(columns, part, np.r_[np.full(part.width, shape), shape / part.start()])

    def _log_normaliser(self, statistics: Array) -> Array:
        shapes, rates = np.hsplit(statistics, 2)
        logs: Array = (log_gamma(shapes) - shapes * np.log(rates)).sum(axis=1)
        return logs
