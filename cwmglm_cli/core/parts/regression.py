"""The GLM of the response, for any family and link."""

from collections.abc import Callable, Iterator
from copy import copy
from itertools import islice
from typing import NamedTuple, Self

import numpy as np

from cwmglm_cli.core.arrays import Array, unpack
from cwmglm_cli.core.codebook import Codebook
from cwmglm_cli.core.parts import regression_boundaries as boundaries
from cwmglm_cli.core.parts.base import CurvedPart, Parameter, StepControl, TangentSpace, Total
from cwmglm_cli.core.parts.censoring import observed_constant, observed_terms
from cwmglm_cli.core.parts.design import DesignMatrix
from cwmglm_cli.core.parts.distribution import Distribution
from cwmglm_cli.core.parts.equations import Equations, Matrices
from cwmglm_cli.core.parts.family import Outcome
from cwmglm_cli.core.parts.links import LINKS, relink
from cwmglm_cli.core.parts.occam import Occam, UnitInformation, mean_products
from cwmglm_cli.core.parts.regression_occam import regression_occam
from cwmglm_cli.core.parts.regression_step import RegressionStep
from cwmglm_cli.core.parts.response import Response
from cwmglm_cli.core.rows import Rows
from cwmglm_cli.core.specification import Specification

# The log of 0, but small enough that a start which ignores it keeps its objective's digits.
_COSTLY_COEFFICIENTS = 12
_IMPOSSIBLE = -1e9


class Cases(NamedTuple):
    """A chunk, as the GLM reads it."""

    matrices: Matrices
    outcome: Outcome
    offset: Array | None
    observed: Array | None
    """1 where the family has a response and its regressors to describe, else 0. None is all."""
    point_mass: Array | None = None
    """(2, rows): the log-density in class 1, and what to add to it in the others."""

    @property
    def matrix(self) -> DesignMatrix:
        """The design of the predictors."""
        assert self.matrices[0] is not None
        return self.matrices[0]

    def counted(self, z: Array) -> Array:
        """(..., classes, rows) weights, less those that tell nothing of the family's parameters."""
        z = z if self.observed is None else z * self.observed
        if self.point_mass is not None and z.shape[-2] > 1:
            z[..., 0, :] = 0
        return z


class Regression(CurvedPart):
    """theta is each equation's coefficients on its standardised design.

    The statistics are the class's weight, the gradient, and the entries of the information.
    """

    name = "glm"
    _with_curvature = True

    def __init__(self, specification: Specification, codebook: Codebook, blanks: bool) -> None:
        self.response = response = Response(specification, codebook, blanks)
        self.equations = equations = Equations(response, codebook)
        self.constraints = equations.constraints(specification)
        self.family, self.link, self.design = response.family, response.link, equations.design
        self.modelled, self.continuous = (response.variable.name,), response.continuous
        self.variables = tuple(dict.fromkeys(n for d in equations.designs for n in d.variables))
        """The regressors of all the equations."""
        self.coefficient_count, self.width = equations.coefficient_count, equations.width
        self.row_cost = sum(design.row_cost for design in equations.designs) + 2
        self.class_cost = 3 + 2 * len(equations.all)
        self.relinked = response.relinked
        plain = len(equations.designs) == 1 and not response.censored and response.point is None
        self.has_deviance = self.family.has_deviance and plain and specification.free_intercepts
        self._step = RegressionStep(equations, self.constraints)
        self.iterative = not self._step.exact
        self._statistic_count = int(equations.information_positions.max()) + 1

    @property
    def inputs(self) -> tuple[str, ...]:
        return (*self.response.outcomes, *self.response.inputs, *self.variables)

    def start(self) -> Array:
        theta = self.equations.start()
        if self.relinked and self.constraints.absent[-1, 0]:
            # A predictor of 0 may be outside the family's range, so the slopes stand in.
            theta[1 : self.coefficient_count] = theta[0] / max(1, self.coefficient_count - 1)
        return theta

    def statistic_count(self, k: int) -> int:
        return self._statistic_count

    def digest(self, rows: Rows) -> tuple[Cases, Array | float]:
        response, point_mass = self.response, None
        observed = response.observed(rows, self.variables)
        if observed is not None:
            rows = response.filled(rows, self.variables)
        if response.has_point_mass:
            possible, certain = response.at_point(rows)
            present = np.ones(len(rows)) if observed is None else observed
            point_mass = _IMPOSSIBLE * present * np.array([~possible, certain])
            rows, observed = response.without(rows, certain), present * ~certain
        outcome = response.outcome(rows)
        constant = observed_constant(self.family, outcome)
        constant = constant if observed is None else constant * observed
        if point_mass is not None:
            point_mass[0] -= constant
        matrices = self.equations.matrices(rows)
        return Cases(matrices, outcome, response.offset(rows), observed, point_mass), constant

    def _predict(
        self, theta: Array, matrices: Matrices, offset: Array | None
    ) -> tuple[list[Array], list[Array], Array | float, Array | float]:
        """Predictors on the family's scale, the extras, and the former's derivatives in eta."""
        eta, extras = self.equations.arguments(theta, matrices)
        if offset is not None:
            eta[0] += offset
        if self.relinked:
            moved, slope, curvature = relink(eta[0], self.link, self.family.default_link)
            return [moved], extras, slope, curvature
        if self.family.bounds:
            eta[0].clip(*self.family.bounds, out=eta[0])
        return eta, extras, 1.0, 0.0

    def distribution(self, theta: Array, rows: Rows) -> Distribution:
        """Of the response, in each class and row: NaN where a regressor is blank."""
        response = self.response
        eta, extras, *_ = self._predict(theta, self.equations.matrices(rows), response.offset(rows))
        trials = rows.amounts(response.trials)
        return Distribution(response, eta, extras, trials, *response.limits(rows))

    def given_other_rows(self, theta: Array, rows: Rows) -> tuple[Distribution, Array]:
        """Each row's distribution given its subject's other rows, and their log-density."""
        logs = self.evaluate(theta, self.digest(rows.each)[0])[0]
        return self.distribution(theta, rows.each), rows.spread(rows.summed(logs)) - logs

    def given_draws(
        self, theta: Array, classes: Array, rows: Rows, rng: np.random.Generator
    ) -> Distribution:
        """Each row's distribution, with any random effects drawn from their posterior."""
        return self.distribution(theta, rows.each)

    def _terms(self, theta: Array, cases: Cases, exact: bool = False) -> Iterator[Array]:
        """The family's terms, with derivatives in the linear predictor.

        The family's own predictor is t(eta), so dl/deta = l' t' and -d²l/deta² = -l'' t'² - l' t''.
        Unless `exact`, the last term is left out, as in Gauss-Newton: it makes steps erratic.
        """
        eta, extras, slope, curvature = self._predict(theta, cases.matrices, cases.offset)
        terms = observed_terms(self.family, cases.outcome, eta, extras)
        if self.relinked:
            yield next(terms)
            yield (score := next(terms)) * slope
            yield from islice(terms, len(extras))
            yield next(terms) * slope * slope - (score * curvature if exact else 0)
            yield from (term * slope for term in islice(terms, len(extras)))
        yield from terms

    def evaluate(
        self, prepared: Array, digest: Cases, exact: bool = False
    ) -> tuple[Array, Callable[[Array], Array]]:
        terms = self._terms(prepared, digest, exact)

        def statistics(memberships: Array) -> Array:
            z = digest.counted(memberships)
            sums = self.equations.sums(z, terms, digest.matrices, self._with_curvature)
            return np.concatenate([z.sum(axis=-1, keepdims=True), *sums], axis=-1)

        logs = next(terms) if digest.observed is None else next(terms) * digest.observed
        if digest.point_mass is not None and logs.shape[-2] > 1:
            logs += digest.point_mass[1]
            logs[..., 0, :] = digest.point_mass[0]
        return logs, statistics

    @property
    def has_costly_curvature(self) -> bool:
        """Whether the coefficients' information takes a good part of a pass."""
        return self.coefficient_count >= _COSTLY_COEFFICIENTS

    @property
    def curvature_positions(self) -> Array:
        """Where that information lies among the statistics."""
        count = self.coefficient_count
        return np.unique(self.equations.information_positions[:count, :count])

    def without_curvature(self) -> Self:
        """A quicker copy that leaves it out."""
        quicker = copy(self)
        quicker._with_curvature = False
        return quicker

    def derivatives(self, statistics: Array) -> tuple[Array, Array]:
        """The gradient and the information matrix that the statistics hold."""
        gradient = statistics[..., 1 : 1 + self.width]
        return gradient, statistics.take(self.equations.information_positions, axis=-1)

    def m_step(self, theta: Array, statistics: Array, control: StepControl) -> Array:
        return self._step(
            theta, statistics[..., 0], *self.derivatives(statistics), control.step_length
        )

    def unit_information(self, pooled: Array, total: Total) -> UnitInformation:
        """An average row's information at the pooled fit, less what overdispersion takes away."""

        def sums(rows: Rows, z: Array) -> Array:
            cases, _ = self.digest(rows)
            statistics, z = self.evaluate(pooled, cases)[1](z), cases.counted(z)
            score = next(islice(self._terms(pooled, cases), 1, None))
            squares = np.vecdot(z, score * score)
            return np.concatenate([statistics[0], squares, cases.matrix.gram(z)[0]])

        statistics, squares, gram = np.split(total(sums), self._statistic_count + np.arange(2))
        intercepts = np.arange(0, self.coefficient_count, self.design.width)
        weights = self.derivatives(statistics)[1][np.ix_(intercepts, intercepts)]
        weights /= statistics[0] * np.fmax(1.0, squares / weights[0, 0])
        precision = np.kron(weights, mean_products(unpack(gram)))
        return UnitInformation(pooled[0], precision)

    def occam(self, theta: Array, statistics: Array, prior: UnitInformation | None) -> Occam:
        assert prior is not None
        derivatives = self.derivatives(statistics)
        return regression_occam(self.equations, self.constraints, prior, theta, *derivatives)

    def free_count(self, k: int) -> int:
        return self.constraints.free_count if self.constraints.active else k * self.width

    def parameters(self) -> list[Parameter]:
        return self.equations.parameters()

    def reported(self, k: int) -> Array:
        return np.asarray(~self.constraints.absent[:, self.equations.reported_order])

    def contrasts(self) -> Iterator[tuple[int, str, Array]]:
        """The place and term of each coefficient that may differ, with the classes that have it."""
        own = self.constraints.own[:, self.equations.reported_order]
        for place, (name, classes) in enumerate(zip(self.parameters(), own.T, strict=True)):
            if name.block == "glm" and classes.sum() > 1:
                yield place, name.term, np.flatnonzero(classes)

    def report(self, theta: Array) -> Array:
        return self.equations.report(theta)

    def arrange(self, theta: Array) -> Array:
        return self.constraints.imposed(theta)

    def tangent_space(self, theta: Array, statistics: Array) -> TangentSpace:
        basis = self.constraints.basis if self.constraints.active else None
        return TangentSpace(np.arange(theta.size), basis)

    def scores(self, theta: Array, rows: Rows) -> Array:
        cases, _ = self.digest(rows)
        firsts = zip(cases.matrices, islice(self._terms(theta, cases), 1, None), strict=False)
        dense = {matrix: matrix.dense if matrix else 1.0 for matrix in set(cases.matrices)}
        scores = np.concatenate([first[:, None] * dense[m] for m, first in firsts], axis=1)
        if cases.observed is not None:
            scores *= cases.counted(np.ones((len(theta), len(rows))))[:, None]
        return scores

    def information(self, theta: Array, statistics: Array, total: Total) -> Array:
        if self.relinked:
            statistics = total(
                lambda rows, z: self.evaluate(theta, self.digest(rows)[0], True)[1](z)
            )
        return self.derivatives(statistics)[1]

    def conditional_information(self, theta: Array, statistics: Array, total: Total) -> Array:
        """As R's `glm` with weights: expected information, and Pearson's dispersion over n - p."""
        information = self.derivatives(statistics)[1]
        if self.response.categorical or not self.has_deviance or self.constraints.active:
            return self.information(theta, statistics, total)

        def sums(rows: Rows, z: Array) -> Array:
            cases, _ = self.digest(rows)
            outcome, z, count = cases.outcome, cases.counted(z), cases.counted(rows.row_weights)
            eta, extras, slope, _ = self._predict(theta, cases.matrices, cases.offset)
            mean, variance = self.family.mean(eta, extras), self.family.variance(eta, extras)
            slope = slope * LINKS[self.family.default_link].derivatives(eta[0], mean)[0]
            pearson = np.vecdot(z, (outcome.y - mean) ** 2 / variance)
            gram = cases.matrix.gram(z * outcome.trials * slope * slope / variance)
            return np.column_stack([np.full(len(z), count.sum()), pearson, gram])

        summed = total(sums)
        expected = unpack(summed[:, 2:])
        if self.continuous:
            expected *= ((summed[:, 0] - self.coefficient_count) / summed[:, 1])[:, None, None]
        information[:, self.coefficient_count :, : self.coefficient_count] = 0
        information[:, : self.coefficient_count, self.coefficient_count :] = 0
        information[:, : self.coefficient_count, : self.coefficient_count] = expected
        return information

    def _curvatures(self, statistics: Array, total: Total) -> boundaries.Curvatures:
        def grams(rows: Rows, z: Array) -> Array:
            cases, _ = self.digest(rows)
            return self.equations.grams(cases.counted(z), cases.matrices)

        information = self.derivatives(statistics)[1]
        return boundaries.Curvatures(self.equations, self.constraints, total(grams), information)

    def profile_moves(self, theta: Array, statistics: Array, total: Total) -> Array:
        def fourth_powers(directions: Array) -> Array:
            def sums(rows: Rows, z: Array) -> Array:
                cases, _ = self.digest(rows)
                weights = cases.counted(rows.row_weights[None])[0]
                return cases.matrix.fourth_powers(directions, weights)

            return total(sums)

        # A single class has no other to take the rows that contradict it. And along an infinite
        # cut, a direction found far out is not that at the estimate.
        if len(theta) == 1 or self._infinite_cuts(theta, total).size:
            return super().profile_moves(theta, statistics, total)
        return boundaries.profile_moves(self._curvatures(statistics, total), fourth_powers)

    def undetermined(self, theta: Array, statistics: Array, total: Total, slack: float) -> Array:
        margin = 1e-6 + np.log(slack)
        ends = (theta < self._step.low + margin) | (theta > self._step.high - margin)
        found = boundaries.undetermined(self._curvatures(statistics, total), ends, 1e-9 * slack)
        return np.hstack([found, self._infinite_cuts(theta, total)])

    def _infinite_cuts(self, theta: Array, total: Total) -> Array:
        if not self.family.ordered:
            return np.zeros((theta.size, 0))

        def by_level(rows: Rows, z: Array) -> Array:
            cases, _ = self.digest(rows)
            return np.asarray(
                cases.counted(z / rows.row_weights) @ self.response.targets(cases.outcome).T
            )

        return boundaries.infinite_cuts(self.equations, self.constraints, theta, total(by_level))

    def shrunk_to_pooled(self, theta: Array, pooled: Array) -> Array:
        reach = np.full(self.width, np.inf)
        for _, span, design, extra in self.equations.all:
            if design:
                reach[span][design.indicators] = (
                    LINKS["logit"].max_step if extra else self.link.max_step
                )
        return self.arrange(theta.clip(pooled - reach, pooled + reach))

    def measurements(self, rows: Rows) -> list[Array]:
        return [self.response.measurements(rows.each)]

    def coordinates(self, theta: Array, rows: Rows) -> Array:
        cases, _ = self.digest(rows)
        count = len(self.equations.predictors)
        residuals = np.vstack(list(islice(self._terms(theta, cases), 1, 1 + count)))
        # Heavy tails would leave all but a few rows at one point.
        residuals = np.arcsinh(residuals / (np.abs(residuals).mean(axis=1, keepdims=True) + 1e-300))
        y = cases.outcome.y / cases.outcome.trials
        if self.family.support == "positive":
            y = np.log(np.maximum(y, y.min(where=y > 0, initial=self.response.stand_in) / 2))
        y, leading = np.sqrt(y) if self.family.support == "count" else y, cases.matrix.leading
        return np.vstack([y, residuals, residuals[0] * leading, leading[:2]])

    def cell_count(self) -> float:
        return np.inf if self.variables else self.response.cell_count

    def means(self, theta: Array, rows: Rows) -> Array:
        """Each class's (k, rows) expected response, or its (k, levels, rows) probabilities."""
        return self.distribution(theta, rows).means()

    def expect(self, theta: Array, rows: Rows) -> dict[str, Array]:
        return {self.modelled[0]: self.means(theta, rows)}

    @property
    def drawn(self) -> tuple[str, ...]:
        return self.response.outcomes

    def draw(
        self, theta: Array, classes: Array, rows: Rows, rng: np.random.Generator
    ) -> dict[str, Array]:
        return self.response.recorded(self.distribution(theta, rows).draw(classes, rng, 1)[0], rng)
