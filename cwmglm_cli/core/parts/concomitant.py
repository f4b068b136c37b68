"""Class probabilities that follow a multinomial logit in the row's concomitant variables."""

from collections.abc import Callable

import numpy as np

from cwmglm_cli.core.arrays import Array, normalise_logs, unpack, upper_triangle
from cwmglm_cli.core.parts.base import CurvedPart, Parameter, StepControl, TangentSpace, Total
from cwmglm_cli.core.parts.design import Design, DesignMatrix
from cwmglm_cli.core.parts.newton import (
    INFINITE_MOVE,
    bounded_step,
    flat_directions,
    weak_directions,
)
from cwmglm_cli.core.parts.occam import Occam, UnitInformation, mean_products, toward_mode
from cwmglm_cli.core.rows import Rows


class Concomitant(CurvedPart):
    """theta is the class's coefficients on the standardised design; class 1 is the base."""

    name = "concomitant"
    iterative = True

    def __init__(self, design: Design) -> None:
        self.design = design
        self.width = design.width
        self.row_cost = design.row_cost

    def start(self) -> Array:
        return np.zeros(self.width)

    def statistic_count(self, k: int) -> int:
        return self.width + k * self.width * (self.width + 1) // 2

    def digest(self, rows: Rows) -> tuple[DesignMatrix, float]:
        return self.design.matrix(rows), 0.0

    def evaluate(
        self, prepared: Array, digest: DesignMatrix
    ) -> tuple[Array, Callable[[Array], Array]]:
        """log pi_j = x'b_j - log sum_h exp(x'b_h). With the weights w and the posteriors z,

        gradient_j     = sum w (z_j - pi_j) x
        information_jh = sum w pi_j ([j = h] - pi_h) x x'
        """
        predictors = digest.times(prepared)
        priors = predictors.copy()
        predictors -= normalise_logs(priors)[:, None]

        def statistics(memberships: Array) -> Array:
            runs, k, _ = priors.shape
            expected = priors * memberships.sum(axis=1, keepdims=True)
            pairs = np.zeros((runs, k, k, len(upper_triangle(self.width)[0])))
            for j in range(1, k):
                weights = -priors[:, j:] * expected[:, j, None]
                weights[:, 0] += expected[:, j]
                pairs[:, j, j:] = pairs[:, j:, j] = digest.gram(weights)
            gradient = digest.cross(memberships - expected)
            return np.concatenate([gradient, pairs.reshape(runs, k, -1)], axis=-1)

        return predictors, statistics

    def _information(self, statistics: Array) -> Array:
        *runs, k, _ = statistics.shape
        blocks = unpack(statistics[..., self.width :].reshape(*runs, k, k, -1))
        return blocks.swapaxes(-3, -2).reshape(*runs, k * self.width, k * self.width)

    def m_step(self, theta: Array, statistics: Array, control: StepControl) -> Array:
        runs, k, width = theta.shape
        moved = theta.copy()
        if k > 1:
            information = self._information(statistics)[:, width:, width:]
            gradient = statistics[:, 1:, :width].reshape(runs, -1)
            step = bounded_step(information, gradient, k - 1, width, max_step=3.0)
            moved[:, 1:] += (control.step_length[:, None] * step).reshape(runs, k - 1, width)
        return moved

    def unit_information(self, pooled: Array, total: Total) -> UnitInformation:
        return UnitInformation(np.zeros(self.width), mean_products(self._gram(total)))

    def occam(self, theta: Array, statistics: Array, prior: UnitInformation | None) -> Occam:
        """A normal weight with the information of 1/k of a row, whichever class is the base."""
        assert prior is not None
        runs, k, width = theta.shape
        precision = np.kron(np.eye(k - 1) - 1 / k, prior.precision) / k**2
        free = theta[:, 1:].reshape(runs, 1, -1)
        slope = -free @ precision
        gradient = statistics[:, 1:, :width].reshape(free.shape) + slope
        curvature = self._information(statistics)[:, None, width:, width:] + precision
        occam = toward_mode(np.vecdot(free, slope) / 2, gradient, curvature, slice(None))
        step = np.pad(np.reshape(occam.step, (runs, k - 1, width)), ((0, 0), (1, 0), (0, 0)))
        return occam._replace(step=step)

    def _gram(self, total: Total) -> Array:
        return unpack(total(lambda rows, z: self.design.matrix(rows).gram(z.sum(axis=0))))

    def arrange(self, theta: Array) -> Array:
        relative: Array = theta - theta[..., :1, :]
        return relative

    def shrunk_to_pooled(self, theta: Array, pooled: Array) -> Array:
        return np.where(self.design.indicators, theta.clip(-4, 4), theta)

    def shared_among(self, theta: Array, copies: Array) -> Array:
        shifted: Array = theta - np.outer(np.log(copies), np.arange(self.width) == 0)
        return shifted

    def free_count(self, k: int) -> int:
        return (k - 1) * self.width

    def parameters(self) -> list[Parameter]:
        return [Parameter("concomitant", term, label) for term, label in self.design.names]

    def reported(self, k: int) -> Array:
        return np.asarray(super().reported(k) & (np.arange(k) > 0)[:, None])

    def report(self, theta: Array) -> Array:
        return self.design.in_data_units(theta)

    def scores(self, theta: Array, rows: Rows) -> Array:
        return np.broadcast_to(self.design.matrix(rows).dense, (*theta.shape, len(rows)))

    def shared_scores(self, theta: Array, rows: Rows) -> Array:
        matrix = self.design.matrix(rows)
        priors = matrix.times(theta)
        normalise_logs(priors)
        shared: Array = -priors[:, None] * matrix.dense
        return shared

    def information(self, theta: Array, statistics: Array, total: Total) -> Array:
        return self._information(statistics)[None]

    def tangent_space(self, theta: Array, statistics: Array) -> TangentSpace:
        return TangentSpace(np.arange(self.width, theta.size))

    def profile_moves(self, theta: Array, statistics: Array, total: Total) -> Array:
        def fourth_powers(directions: Array) -> Array:
            return total(
                lambda rows, z: self.design.matrix(rows).fourth_powers(directions, rows.row_weights)
            )

        k, width = theta.shape
        if k == 1:
            return super().profile_moves(theta, statistics, total)
        information, gram = self._information(statistics)[width:, width:], self._gram(total)
        weak = weak_directions(information, np.kron(np.eye(k - 1), gram), fourth_powers)
        profile_moves = INFINITE_MOVE * np.pad(weak, ((0, 0), (width, 0))).reshape(-1, k, width)
        return np.concatenate([profile_moves, -profile_moves])

    def undetermined(self, theta: Array, statistics: Array, total: Total, slack: float) -> Array:
        k, width = theta.shape
        if k == 1:
            return np.zeros((width, 0))
        gram, information = self._gram(total), self._information(statistics)[width:, width:]
        flat = flat_directions(information, np.kron(np.eye(k - 1), gram), 1e-9 * slack)
        return np.vstack([np.zeros((width, flat.shape[1])), flat])

    def coordinates(self, theta: Array, rows: Rows) -> Array:
        return self.design.matrix(rows).leading
