"""A response has an equation for each argument of its family: predictors first, then extras.

theta holds their coefficients one after another. A constant is an equation with no design.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from cwmglm_cli.core.arrays import Array, packed_positions
from cwmglm_cli.core.codebook import Codebook
from cwmglm_cli.core.parts.base import Parameter
from cwmglm_cli.core.parts.constraints import Constraints
from cwmglm_cli.core.parts.design import Design, DesignMatrix
from cwmglm_cli.core.parts.family import Extra
from cwmglm_cli.core.parts.response import Response
from cwmglm_cli.core.rows import Rows
from cwmglm_cli.core.specification import Specification
from cwmglm_cli.core.terms import Term, variables_of

Matrices = Sequence[DesignMatrix | None]
"""Each equation's design in a chunk of rows."""
_LARGEST_HELD = 200.0


class Equation(NamedTuple):
    block: str
    span: slice
    design: Design | None
    extra: Extra | None = None

    @property
    def width(self) -> int:
        return int(self.span.stop - self.span.start)


class Equations:
    """`coefficient_count` counts the coefficients of the predictors, which share `design`."""

    def __init__(self, response: Response, codebook: Codebook) -> None:
        self.response, self.design = response, Design(codebook.regressors, codebook.variables)
        self._regressors = codebook.regressors
        self.all: list[Equation] = []
        self.width = 0
        for _ in response.predictor_names:
            self._add("glm", self.design)
        self.coefficient_count, self.predictors = self.width, self.all[:]
        for index, extra in enumerate(response.family.extras):
            block, regressors = "dispersion", codebook.dispersion if index == 0 else ()
            if extra.is_probability and codebook.inflate:
                block, regressors = "inflate", codebook.inflate
            self._add(block, Design(regressors, codebook.variables) if regressors else None, extra)
        self.extras = self.all[len(self.predictors) :]
        self.designs = list(dict.fromkeys(one.design for one in self.all if one.design))

    def _add(self, block: str, design: Design | None, extra: Extra | None = None) -> None:
        span = slice(self.width, self.width + (design.width if design else 1))
        self.all.append(Equation(block, span, design, extra))
        self.width = span.stop

    @property
    def units(self) -> Array:
        """(width,) of each coefficient. Those of the extras have none."""
        return np.where(
            np.arange(self.width) < self.coefficient_count, self.response.predictor_scale, 1.0
        )

    def start(self) -> Array:
        """(width,) rough intercepts."""
        theta, response = np.zeros(self.width), self.response
        theta[[one.span.start for one in self.predictors]] = response.rough_intercept
        theta[[one.span.start for one in self.extras]] = response.rough_extras
        return theta

    def constraints(self, s: Specification) -> Constraints:
        """Those that the options ask for."""
        assert s.k is not None
        shared, absent = self._of(s.shared), np.tile(self._of([()] * s.noconstant), (s.k, 1))
        if s.equal_dispersion:
            shared[self.extras[0].span] = True
        if self.response.family.ordered and () in s.shared:
            shared[self.coefficient_count :] = True
        for number, term in s.omit:
            absent[number - 1] |= self._of([term])
        degrees = np.tile([one.degree_in(s.time) for one in self._regressors], len(self.predictors))
        absent[:, : self.coefficient_count] |= (
            degrees > np.array([*map(s.order_of, range(s.k))])[:, None]
        )
        resting = np.zeros(absent.shape)
        if self.response.point is not None:
            absent[0], resting[0] = True, self.start()
        return Constraints(shared, absent, resting)

    def _of(self, terms: Sequence[Term]) -> Array:
        """(width,) which coefficients belong to these terms of the predictors."""
        wanted, found = set(map(variables_of, terms)), np.zeros(self.width, bool)
        own = [one.variables in wanted for one in self._regressors]
        found[: self.coefficient_count] = own * len(self.predictors)
        return found

    def matrices(self, rows: Rows) -> Matrices:
        made = {design: design.matrix(rows) for design in self.designs}
        return [made[one.design] if one.design else None for one in self.all]

    def arguments(self, theta: Array, matrices: Matrices) -> tuple[list[Array], list[Array]]:
        """The linear predictors, and the held extras."""
        values = []
        for one, matrix in zip(self.all, matrices, strict=True):
            values.append(matrix.times(theta[..., one.span]) if matrix else theta[..., one.span])
            if matrix and (extra := one.extra):
                ends = max(extra.low, -_LARGEST_HELD), min(extra.high, _LARGEST_HELD)
                values[-1].clip(*ends, out=values[-1])
        return values[: len(self.predictors)], values[len(self.predictors) :]

    def sums(
        self, z: Array, terms: Iterator[Array], matrices: Matrices, curvature: bool = True
    ) -> Iterator[Array]:
        """By the chain rule, the gradient and then the information's blocks, weighted by z.

        Without `curvature`, the blocks among the predictors are left at 0.
        """
        pairs = [(matrix, None) for matrix in matrices]
        for term, (left, right) in zip(
            terms, [*pairs, *combinations_with_replacement(matrices, 2)], strict=True
        ):
            if left and not curvature and left is right is matrices[0]:
                yield np.zeros((*z.shape[:-1], left.width * (left.width + 1) // 2))
            elif term.shape[-1] == 1:
                yield _products(z, left, right) * term
            elif left or right:
                yield _products(z * term, left, right)
            else:
                yield np.vecdot(z, term)[..., None]

    def grams(self, z: Array, matrices: Matrices) -> Array:
        """(k, width, width) each equation's X'ZX, down the diagonal."""
        grams = np.zeros((len(z), self.width, self.width))
        made = {matrix: _products(z, matrix, matrix) for matrix in set(matrices)}
        for one, matrix in zip(self.all, matrices, strict=True):
            grams[:, one.span, one.span] = made[matrix][:, packed_positions(one.width)]
        return grams

    @cached_property
    def information_positions(self) -> Array:
        """Where each entry of the information lies among the class's weight and its `sums`."""
        positions, used = np.empty((self.width, self.width), np.intp), 1 + self.width
        for left, right in combinations_with_replacement(self.all, 2):
            block = np.arange(left.width * right.width).reshape(left.width, right.width)
            block = used + (packed_positions(left.width) if left.design is right.design else block)
            positions[left.span, right.span], positions[right.span, left.span] = block, block.T
            used = int(block.max()) + 1
        return positions

    @cached_property
    def reported_order(self) -> Array:
        """The column of theta behind each reported number. Cut points follow the slopes."""
        order, first = np.arange(self.width), int(self.response.family.ordered)
        order[: self.coefficient_count] = np.roll(order[: self.coefficient_count], -first)
        return order

    def parameters(self) -> list[Parameter]:
        """The names of the numbers that `report` gives."""
        names = [
            Parameter("glm", prefix + term, wording + (label or term) if wording else label)
            for prefix, wording in self.response.predictor_names
            for term, label in self.design.names
        ]
        if self.response.family.ordered:
            return names[1:] + [Parameter("cut", f"cut{i + 1}") for i in range(len(self.all))]
        for block, _, design, extra in self.extras:
            if design:
                names += [Parameter(block, *name) for name in design.names]
            elif extra:
                names.append(
                    Parameter(block, extra.name, "", "unit" if extra.is_probability else "positive")
                )
        return names

    def report(self, theta: Array) -> Array:
        """Coefficients in the data's units, and constants on their own scales."""
        pieces = []
        for _, span, design, extra in self.all:
            if design:
                pieces.append(design.in_data_units(theta[..., span]))
            elif extra:
                pieces.append(extra.value(theta[..., span]))
        values = np.concatenate(pieces, axis=-1)
        values[..., 0] += self.response.shift
        if self.response.family.ordered:
            values = values[..., self.reported_order]
            values[..., self.coefficient_count - 1] *= -1
            values[..., self.coefficient_count - 1 :] = values[
                ..., self.coefficient_count - 1 :
            ].cumsum(axis=-1)
        return values


def _products(weights: Array, left: DesignMatrix | None, right: DesignMatrix | None) -> Array:
    """Weighted sums of the products of two designs' columns; packed, if they are one design."""
    if left and right:
        if left is right:
            return left.gram(weights)
        sums = np.stack([left.cross(weights * column) for column in right.dense], axis=-1)
        return sums.reshape(*weights.shape[:-1], -1)
    matrix = left or right
    return matrix.cross(weights) if matrix else np.asarray(weights.sum(axis=-1, keepdims=True))
