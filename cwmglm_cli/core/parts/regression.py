"""The GLM of the response, for any family and link."""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from cwmglm_cli.core.arrays import Array, block_diagonal, packed_positions, unpack
from cwmglm_cli.core.parts.base import CurvedPart, Effort, Parameter, Total
from cwmglm_cli.core.parts.design import Design, DesignMatrix
from cwmglm_cli.core.parts.family import Outcome
from cwmglm_cli.core.parts.links import LINKS, relink
from cwmglm_cli.core.parts.newton import FAR, flat_directions, weak_directions
from cwmglm_cli.core.parts.occam import Occam, UnitInformation, mean_products
from cwmglm_cli.core.parts.regression_occam import regression_occam
from cwmglm_cli.core.parts.regression_step import RegressionStep
from cwmglm_cli.core.parts.response import Response
from cwmglm_cli.core.rows import Rows


class Cases(NamedTuple):
    """A chunk, as the GLM reads it."""

    matrix: DesignMatrix
    outcome: Outcome
    offset: Array | None
    observed: Array | None
    """1 where the response and its regressors are there, else 0. None means all rows."""


class Regression(CurvedPart):
    """theta is each equation's coefficients on the standardised design, then the held extras.

    The statistics are the class's weight, the gradient, and the entries of the information.
    """

    name = "glm"

    def __init__(self, response: Response, design: Design) -> None:
        self.response, self.design = response, design
        self.family, self.link = response.family, response.link
        self.modelled = (response.variable.name,)
        self.continuous = self.family.variance_power is not None
        self.equations = response.equations
        self.slopes = self.equations * design.width
        self.width = self.slopes + len(self.family.extras)
        self.row_cost = design.row_cost + 2
        self.class_cost = 3 + 2 * (self.equations + len(self.family.extras))
        self.relinked = self.link.name != self.family.scale
        """Whether the link is not the family's own, so that a step can leave the mean's range."""
        self.separable = self.link.reach < np.inf and not self.continuous
        """Whether a coefficient at infinity can predict outcomes with certainty."""
        self._step = RegressionStep(response, design.width)
        self.iterative = not self._step.exact
        self._argument_count = self.equations + len(self.family.extras)
        self._statistic_count = int(self._information_positions.max()) + 1

    def start(self) -> Array:
        theta = np.zeros(self.width)
        theta[: self.slopes : self.design.width] = self.response.rough_intercept
        theta[self.slopes :] = self.response.rough_extras
        return theta

    def statistic_count(self, k: int) -> int:
        return self._statistic_count

    def digest(self, rows: Rows) -> tuple[Cases, Array | float]:
        observed = self.response.observed(rows, self.design.variables)
        if observed is not None:
            rows = self.response.filled(rows, self.design.variables)
        outcome = self.response.outcome(rows)
        constant = self.family.constant(outcome)
        cases = Cases(self.design.matrix(rows), outcome, self.response.offset(rows), observed)
        return cases, constant if observed is None else constant * observed

    def split(self, theta: Array) -> tuple[list[Array], Array]:
        """Each equation's coefficients, and the extras with a last axis for the rows."""
        width = self.design.width
        coefficients = [theta[..., first : first + width] for first in range(0, self.slopes, width)]
        extras = theta[..., self.slopes :, None]
        return coefficients, extras.transpose(-2, *range(theta.ndim - 1), -1)

    def _predict(
        self, coefficients: list[Array], matrix: DesignMatrix, offset: Array | None
    ) -> tuple[list[Array], Array | float, Array | float]:
        """Predictors on the family's scale, and their derivatives in the link's."""
        eta = [matrix.times(equation) for equation in coefficients]
        if offset is not None:
            eta[0] += offset
        if self.relinked:
            moved, slope, bend = relink(eta[0], self.link, self.family.scale)
            return [moved], slope, bend
        if self.family.bounds:
            eta[0].clip(*self.family.bounds, out=eta[0])
        return eta, 1.0, 0.0

    def predictors(self, theta: Array, rows: Rows) -> tuple[list[Array], Array]:
        """Arguments for the family's formulas: NaN where a regressor is blank."""
        coefficients, extras = self.split(theta)
        matrix, offset = self.design.matrix(rows), self.response.offset(rows)
        return self._predict(coefficients, matrix, offset)[0], extras

    def _terms(self, theta: Array, cases: Cases, exact: bool = False) -> Iterator[Array]:
        """The family's terms, with derivatives in the linear predictor.

        Unless `exact`, the information leaves out the link's bend, which makes steps erratic.
        """
        coefficients, extras = self.split(theta)
        eta, slope, bend = self._predict(coefficients, cases.matrix, cases.offset)
        terms = self.family.terms(cases.outcome, eta, extras)
        if self.relinked:
            yield next(terms)
            yield (pull := next(terms)) * slope
            yield from islice(terms, len(extras))
            yield next(terms) * slope * slope - (pull * bend if exact else 0)
            yield from (term * slope for term in islice(terms, len(extras)))
        yield from terms

    def evaluate(
        self, prepared: Array, digest: Cases, exact: bool = False
    ) -> tuple[Array, Callable[[Array], Array]]:
        terms, observed = self._terms(prepared, digest, exact), digest.observed
        matrix = digest.matrix

        def statistics(memberships: Array) -> Array:
            z = memberships if observed is None else memberships * observed
            sums = [z.sum(axis=-1, keepdims=True)]
            for term, designs in zip(terms, self._designs_per_term, strict=True):
                if designs == 0:
                    sums.append(np.vecdot(z, term)[..., None])
                elif term.shape[-1] == 1:
                    sums.append((matrix.gram if designs == 2 else matrix.cross)(z) * term)
                else:
                    sums.append((matrix.gram if designs == 2 else matrix.cross)(z * term))
            return np.concatenate(sums, axis=-1)

        return next(terms) if observed is None else next(terms) * observed, statistics

    @cached_property
    def _designs_per_term(self) -> list[int]:
        """For each derivative, how many of its arguments are predictors rather than extras."""
        kinds = [int(index < self.equations) for index in range(self._argument_count)]
        return kinds + [left + right for i, left in enumerate(kinds) for right in kinds[i:]]

    @cached_property
    def _information_positions(self) -> Array:
        """Where each entry of the information matrix lies in the statistics."""
        width = self.design.width
        starts = [*range(0, self.slopes, width), *range(self.slopes, self.width + 1)]
        positions = np.empty((self.width, self.width), np.intp)
        used = 1 + self.width
        for left in range(self._argument_count):
            for right in range(left, self._argument_count):
                down, across = slice(*starts[left : left + 2]), slice(*starts[right : right + 2])
                block = np.arange(down.stop - down.start)[:, None]
                block = packed_positions(width) if right < self.equations else block
                positions[down, across], positions[across, down] = used + block, used + block.T
                used += int(block.max()) + 1
        return positions

    def derivatives(self, statistics: Array) -> tuple[Array, Array]:
        """The gradient and the information matrix that the statistics hold."""
        gradient = statistics[..., 1 : 1 + self.width]
        return gradient, statistics.take(self._information_positions, axis=-1)

    def m_step(self, theta: Array, statistics: Array, effort: Effort) -> Array:
        return self._step(theta, statistics[..., 0], *self.derivatives(statistics), effort.fraction)

    def unit_information(self, pooled: Array, total: Total) -> UnitInformation:
        """An average row's information at the pooled fit, less what overdispersion takes away."""

        def sums(rows: Rows, z: Array) -> Array:
            cases, _ = self.digest(rows)
            statistics = self.evaluate(pooled, cases)[1](z)
            z = z if cases.observed is None else z * cases.observed
            score = next(islice(self._terms(pooled, cases), 1, None))
            squares = np.vecdot(z, score * score)
            return np.concatenate([statistics[0], squares, cases.matrix.gram(z)[0]])

        statistics, squares, gram = np.split(total(sums), self._statistic_count + np.arange(2))
        intercepts = np.arange(0, self.slopes, self.design.width)
        weights = self.derivatives(statistics)[1][np.ix_(intercepts, intercepts)]
        weights /= statistics[0] * np.fmax(1.0, squares / weights[0, 0])
        precision = np.kron(weights, mean_products(unpack(gram)))
        return UnitInformation(pooled[0], precision)

    def occam(self, theta: Array, statistics: Array, unit: UnitInformation | None) -> Occam:
        assert unit is not None
        return regression_occam(self.response, unit, theta, *self.derivatives(statistics))

    def free_count(self, k: int) -> int:
        return k * self.width

    def parameters(self) -> list[Parameter]:
        coefficients = [
            Parameter("glm", prefix + term, wording + (label or term) if wording else label)
            for prefix, wording in self.response.equation_names
            for term, label in self.design.names
        ]
        return coefficients + [
            Parameter("dispersion", extra.name, range="unit" if extra.unit else "positive")
            for extra in self.family.extras
        ]

    def report(self, theta: Array) -> Array:
        coefficients, extras = self.split(theta)
        reported = [self.design.in_data_units(equation) for equation in coefficients]
        reported[0][..., 0] += self.response.shift
        reported += [e.value(held) for e, held in zip(self.family.extras, extras, strict=True)]
        return np.concatenate(reported, axis=-1)

    def scores(self, theta: Array, rows: Rows) -> Array:
        cases, _ = self.digest(rows)
        firsts = list(islice(self._terms(theta, cases), 1, 1 + self._argument_count))
        dense = cases.matrix.dense
        pieces = [first[:, None] * dense for first in firsts[: self.equations]]
        scores = np.concatenate(pieces + [f[:, None] for f in firsts[self.equations :]], axis=1)
        return scores if cases.observed is None else scores * cases.observed

    def information(self, theta: Array, statistics: Array, total: Total) -> Array:
        if self.relinked:
            statistics = total(
                lambda rows, z: self.evaluate(theta, self.digest(rows)[0], True)[1](z)
            )
        return block_diagonal(self.derivatives(statistics)[1])

    def conditional_information(self, theta: Array, statistics: Array, total: Total) -> Array:
        """As R's `glm` with weights: expected information, and Pearson's dispersion over n - p."""
        information = self.derivatives(statistics)[1]
        if self.response.categorical or not self.family.has_deviance:
            return self.information(theta, statistics, total)

        def sums(rows: Rows, z: Array) -> Array:
            (matrix, outcome, offset, observed), _ = self.digest(rows)
            counted = rows.row_weights if observed is None else rows.row_weights * observed
            z = z if observed is None else z * observed
            coefficients, extras = self.split(theta)
            eta, slope, _ = self._predict(coefficients, matrix, offset)
            mean, variance = self.family.mean(eta, extras), self.family.variance(eta, extras)
            slope = slope * LINKS[self.family.scale].slopes(eta[0], mean)[0]
            pearson = np.vecdot(z, (outcome.y - mean) ** 2 / variance)
            gram = matrix.gram(z * outcome.trials * slope * slope / variance)
            return np.column_stack([np.full(len(z), counted.sum()), pearson, gram])

        summed = total(sums)
        expected = unpack(summed[:, 2:])
        if self.continuous:
            expected *= ((summed[:, 0] - self.slopes) / summed[:, 1])[:, None, None]
        information[:, self.slopes :, : self.slopes] = 0
        information[:, : self.slopes, self.slopes :] = 0
        information[:, : self.slopes, : self.slopes] = expected
        return block_diagonal(information)

    def _class_grams(self, total: Total) -> Array:
        def sums(rows: Rows, z: Array) -> Array:
            cases, _ = self.digest(rows)
            return cases.matrix.gram(z if cases.observed is None else z * cases.observed)

        return unpack(total(sums))

    def pushes(self, theta: Array, statistics: Array, total: Total) -> Array:
        def fourth_powers(directions: Array) -> Array:
            def sums(rows: Rows, z: Array) -> Array:
                cases, _ = self.digest(rows)
                weights = rows.row_weights * (1.0 if cases.observed is None else cases.observed)
                return cases.matrix.fourth_powers(directions, weights)

            return total(sums)

        if len(theta) == 1:  # A single class has no other to take the rows that contradict it.
            return super().pushes(theta, statistics, total)
        grams = [np.kron(np.eye(self.equations), gram) for gram in self._class_grams(total)]
        informations = self.derivatives(statistics)[1][:, : self.slopes, : self.slopes]
        far = FAR * (self.response.variable.scale if self.link.name == "identity" else 1.0)
        pushes = []
        for j, own in enumerate(informations if self.separable else grams):
            for direction in weak_directions(own, np.sum(grams, axis=0), fourth_powers):
                pushes.append(np.zeros(theta.shape))
                pushes[-1][j, : self.slopes] = far * direction
        return np.array([*pushes, *(-push for push in pushes)])

    def undetermined(self, theta: Array, statistics: Array, total: Total, slack: float) -> Array:
        grams = self._class_grams(total)
        average = grams.sum(axis=0) / statistics[:, 0].sum()
        informations = self.derivatives(statistics)[1]
        each = np.eye(self.equations)
        found = []
        for index, (gram, information) in enumerate(zip(grams, informations, strict=True)):
            # No rows in a direction; or rows whose outcomes it predicts with certainty.
            flat = [np.kron(each, flat_directions(gram, average, 1e-9 * slack))]
            if self.separable:
                reference = np.kron(each, gram + 1e-9 * average)
                coefficients = information[: self.slopes, : self.slopes]
                flat.append(flat_directions(coefficients, reference, 1e-9 * slack))
            extras = theta[index, self.slopes :]
            margin = 1e-6 + np.log(slack)
            ends = (extras < self._step.low + margin) | (extras > self._step.high - margin)
            slopes = np.hstack(flat)
            directions = np.zeros((len(theta), self.width, slopes.shape[1] + ends.sum()))
            directions[index, : self.slopes, : slopes.shape[1]] = slopes
            directions[index, self.slopes :, slopes.shape[1] :] = np.eye(len(ends))[:, ends]
            found.append(directions.reshape(theta.size, directions.shape[-1]))
        return np.hstack(found)

    def loosen(self, theta: Array, pooled: Array) -> Array:
        reach = np.full(self.width, np.inf)
        reach[: self.slopes][np.tile(self.design.indicators, self.equations)] = self.link.reach
        loosened: Array = theta.clip(pooled - reach, pooled + reach)
        return loosened

    def coordinates(self, theta: Array, rows: Rows) -> Array:
        cases, _ = self.digest(rows)
        residuals = np.vstack(list(islice(self._terms(theta, cases), 1, 1 + self.equations)))
        # Heavy tails would leave all but a few rows at one point.
        residuals = np.arcsinh(residuals / (np.abs(residuals).mean(axis=1, keepdims=True) + 1e-300))
        y = cases.outcome.y / cases.outcome.trials
        y = {"count": np.sqrt, "positive": np.log}.get(self.family.support, np.asarray)(y)
        leading = cases.matrix.leading
        return np.vstack([y, residuals, residuals[0] * leading, leading[:2]])

    def cell_count(self) -> float:
        return np.inf if self.design.width > 1 else self.response.cell_count

    def means(self, theta: Array, rows: Rows) -> Array:
        """Each class's (k, rows) expected response, or its (k, levels, rows) probabilities."""
        mean = self.family.mean(*self.predictors(theta, rows))
        return np.asarray(mean * rows.amounts(self.response.trials) + self.response.shift)

    def expect(self, theta: Array, rows: Rows) -> dict[str, Array]:
        return {self.modelled[0]: self.means(theta, rows)}

    def draw(
        self, theta: Array, classes: Array, rows: Rows, rng: np.random.Generator
    ) -> dict[str, Array]:
        return {self.modelled[0]: self.replicates(theta, classes, rows, rng, 1)[0]}

    def replicates(
        self, theta: Array, classes: Array, rows: Rows, rng: np.random.Generator, count: int
    ) -> Array:
        """(count, rows) draws of the response, given each row's class."""
        eta, extras = self.predictors(theta, rows)
        which = np.tile(np.arange(len(rows)), count)
        own, trials = classes[which], rows.amounts(self.response.trials)[which]
        drawn = self.family.draw(rng, [one[own, which] for one in eta], extras[:, own, 0], trials)
        return self.response.values(drawn).reshape(count, -1)
