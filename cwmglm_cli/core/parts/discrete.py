"""Independent Poisson, binomial and multinomial covariates. A blank has features of 0."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from cwmglm_cli.core.arrays import TINY, Array, choose_rows, log_choose, log_factorial
from cwmglm_cli.core.codebook import Variable
from cwmglm_cli.core.parts.base import LinearPart, Parameter, StepControl, TangentSpace, Total
from cwmglm_cli.core.parts.occam import Occam, UnitInformation
from cwmglm_cli.core.rows import Rows

# A class that expects fewer events than this has its rate or probability on the boundary.
_NO_EVENTS = 1e-6
_LEAST_MOVING = 1e-4


class Counted(LinearPart):
    """Parameters are the rates or probabilities as reported, each estimated by a count."""

    def __init__(self, variables: Sequence[Variable]) -> None:
        self.variables = variables
        self.modelled = tuple(variable.name for variable in variables)
        self.width = len(variables)

    def report(self, theta: Array) -> Array:
        return theta

    def occam(self, theta: Array, statistics: Array, prior: UnitInformation | None) -> Occam:
        """A uniform prior: against Jeffreys's, the weight is the product of the theta^(1/2).

        The integral is a product of factorials. Gosper's n! = (n/e)^n (2 pi (n + 1/6))^(1/2) shows
        that a count of 0 is worth a sixth.
        """
        counts, totals = self._counts(statistics), self.totals(statistics)
        return Occam(np.log((counts + 1 / 6) / (totals + 1 / 6)).sum(axis=(1, 2)) / 2)

    def m_step(self, theta: Array, statistics: Array, control: StepControl) -> Array:
        """count / total. A count that an extrapolation took below 0 is reflected."""
        reflected = np.abs(statistics)
        return np.asarray(self._counts(reflected) / (self.totals(reflected) + TINY))

    @abstractmethod
    def totals(self, statistics: Array) -> Array:
        """For each parameter, the rows or trials that its count is out of."""

    def free_count(self, k: int) -> int:
        return k * len(self.variables)

    def shrunk_to_pooled(self, theta: Array, pooled: Array) -> Array:
        blended: Array = 0.99 * theta + 0.01 * pooled
        return blended

    def off_boundary(self, theta: Array) -> Array:
        """EM multiplies each by a factor, so a tiny one looks converged even while it grows."""
        return self._normalised(np.maximum(theta, _LEAST_MOVING))

    def _normalised(self, theta: Array) -> Array:
        return theta

    def _features(self, rows: Rows) -> Array:
        features = np.empty((self.feature_count, len(rows)))
        self.features(rows, features)
        return features

    def _counts(self, statistics: Array) -> Array:
        """The count that each parameter rests on."""
        return statistics[..., : self.width]

    def scores(self, theta: Array, rows: Rows) -> Array:
        scores: Array = self._features(rows)[: self.width] / self._held(theta)[..., None]
        return scores

    def information(self, theta: Array, statistics: Array, total: Total) -> Array:
        curvatures = self._counts(statistics) / self._held(theta) ** 2
        return np.asarray(np.eye(self.width) * curvatures[:, None])

    @staticmethod
    def _held(theta: Array) -> Array:
        """A divisor that stays finite when squared. Parameters so small are undetermined anyway."""
        held: Array = np.maximum(theta, 1e-100)
        return held

    def undetermined(self, theta: Array, statistics: Array, total: Total, slack: float) -> Array:
        empty = np.flatnonzero(self._counts(statistics) < _NO_EVENTS * slack)
        return np.asarray(np.arange(theta.size)[:, None] == empty, float)


class PoissonCovariates(Counted):
    """theta is the means. The features are the counts, then indicators that they are observed."""

    name = "poisson"

    def __init__(self, variables: Sequence[Variable]) -> None:
        super().__init__(variables)
        self.feature_count = 2 * self.width

    def start(self) -> Array:
        return np.array([variable.mean for variable in self.variables])

    def features(self, rows: Rows, out: Array) -> Array:
        counts = rows.matrix(self.modelled)
        out[self.width :] = ~np.isnan(counts)
        np.fmax(counts, 0, out=out[: self.width])
        constant: Array = -log_factorial(out[: self.width]).sum(axis=0)
        return constant

    def coefficients(self, theta: Array) -> Array:
        return np.concatenate([np.log(theta + TINY), -theta], axis=-1)

    def totals(self, statistics: Array) -> Array:
        return statistics[..., self.width :]

    def parameters(self) -> list[Parameter]:
        return [Parameter("poisson", v.name, v.label, "positive") for v in self.variables]

    def scores(self, theta: Array, rows: Rows) -> Array:
        scores: Array = super().scores(theta, rows) - self._features(rows)[self.width :]
        return scores

    def coordinates(self, theta: Array, rows: Rows) -> Array:
        roots: Array = np.sqrt(rows.matrix(self.modelled))
        return roots

    def expect(self, theta: Array, rows: Rows) -> dict[str, Array]:
        means = np.broadcast_to(theta.T[..., None], (self.width, len(theta), len(rows)))
        return dict(zip(self.modelled, means, strict=True))

    def draw(
        self, theta: Array, classes: Array, rows: Rows, rng: np.random.Generator
    ) -> dict[str, Array]:
        return dict(zip(self.modelled, rng.poisson(theta[classes].T), strict=True))


class _Categories(Counted):
    """theta is the probabilities of every category of every variable; the features count them."""

    def __init__(self, variables: Sequence[Variable], sizes: Sequence[int]) -> None:
        super().__init__(variables)
        self.width = self.feature_count = sum(sizes)
        self._owners = np.repeat(np.arange(len(sizes)), sizes)
        self._firsts = np.cumsum([0, *sizes[:-1]])
        self.spans = [slice(a, a + size) for a, size in zip(self._firsts, sizes, strict=True)]

    def start(self) -> Array:
        return 1 / np.bincount(self._owners)[self._owners]

    def coefficients(self, theta: Array) -> Array:
        logs: Array = np.log(theta + TINY)
        return logs

    def totals(self, statistics: Array) -> Array:
        return np.asarray(np.add.reduceat(statistics, self._firsts, axis=-1)[..., self._owners])

    def _normalised(self, theta: Array) -> Array:
        return np.asarray(theta / (self.totals(theta) + TINY))

    def free_count(self, k: int) -> int:
        return k * (self.width - len(self.variables))

    def tangent_space(self, theta: Array, statistics: Array) -> TangentSpace:
        """Each probability trades against its variable's largest."""
        largest = [
            j * self.width + span.start + shares[span].argmax()
            for j, shares in enumerate(theta)
            for span in self.spans
        ]
        partners = np.reshape(largest, (len(theta), -1))[:, self._owners].ravel()
        basis = np.eye(theta.size)
        basis[partners, np.arange(theta.size)] -= 1
        return TangentSpace(np.arange(theta.size), np.delete(basis, largest, axis=1))


class BinomialCovariates(_Categories):
    """Each variable has two categories: failure, then success."""

    name = "binomial"

    def __init__(self, variables: Sequence[Variable], trials: Sequence[int | str]) -> None:
        super().__init__(variables, [2] * len(variables))
        self.trials = trials

    def _trials(self, rows: Rows) -> Array:
        return np.array([rows.amounts(source) for source in self.trials])

    def features(self, rows: Rows, out: Array) -> Array | float:
        successes = rows.matrix(self.modelled)
        failures = self._trials(rows) - successes
        np.fmax(failures, 0, out=out[0::2])
        np.fmax(successes + 0 * failures, 0, out=out[1::2])
        if all(source == 1 for source in self.trials):
            return 0.0
        constant: Array = log_choose(out[0::2] + out[1::2], out[1::2]).sum(axis=0)
        return constant

    def parameters(self) -> list[Parameter]:
        return [Parameter("binomial", v.name, v.label, "unit") for v in self.variables]

    def report(self, theta: Array) -> Array:
        return theta[..., 1::2]

    def coordinates(self, theta: Array, rows: Rows) -> Array:
        shares: Array = rows.matrix(self.modelled) / self._trials(rows)
        return shares

    def cell_count(self) -> float:
        return float(np.prod([np.inf if isinstance(n, str) else n + 1.0 for n in self.trials]))

    def expect(self, theta: Array, rows: Rows) -> dict[str, Array]:
        means = self.report(theta).T[..., None] * self._trials(rows)[:, None]
        return dict(zip(self.modelled, means, strict=True))

    def draw(
        self, theta: Array, classes: Array, rows: Rows, rng: np.random.Generator
    ) -> dict[str, Array]:
        trials = self._trials(rows).astype(np.int64)
        drawn = rng.binomial(trials, self.report(theta)[classes].T.clip(max=1))
        return dict(zip(self.modelled, drawn, strict=True))


class MultinomialCovariates(_Categories):
    """Each variable has a category for each level."""

    name = "multinomial"

    def __init__(self, variables: Sequence[Variable]) -> None:
        super().__init__(variables, [len(variable.levels) for variable in variables])

    def features(self, rows: Rows, out: Array) -> float:
        out[:] = 0
        for variable, span in zip(self.variables, self.spans, strict=True):
            numbers = variable.level_numbers(rows[variable.name])
            out[span][numbers, np.arange(len(rows))] = numbers >= 0
        return 0.0

    def parameters(self) -> list[Parameter]:
        return [
            Parameter("multinomial", f"{level.name}.{variable.name}", level.label, "unit")
            for variable in self.variables
            for level in variable.levels
        ]

    def coordinates(self, theta: Array, rows: Rows) -> Array:
        commonest = [span.start + np.argsort(-theta[0, span])[:6] for span in self.spans]
        return np.asarray(self._features(rows)[np.concatenate(commonest)])

    def cell_count(self) -> float:
        return float(np.prod([float(len(variable.levels)) for variable in self.variables]))

    def expect(self, theta: Array, rows: Rows) -> dict[str, Array]:
        shares = np.broadcast_to(theta[..., None], (*theta.shape, len(rows)))
        return {v.name: shares[:, s] for v, s in zip(self.variables, self.spans, strict=True)}

    def draw(
        self, theta: Array, classes: Array, rows: Rows, rng: np.random.Generator
    ) -> dict[str, Array]:
        return {
            variable.name: variable.level_values[choose_rows(theta[classes, span].T, rng)]
            for variable, span in zip(self.variables, self.spans, strict=True)
        }
