"""Regressors as a standardised matrix, stored in the way that suits its width and sparsity."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array

from cwmglm_cli.core.arrays import (
    Array,
    pack,
    packed_positions,
    pair_products,
    times,
    upper_triangle,
    weighted_sums,
)
from cwmglm_cli.core.codebook import Regressor, Variable
from cwmglm_cli.core.rows import Rows

_WIDEST_WITH_PRODUCTS = 24
_LEADING_COLUMNS = 12


class DesignMatrix:
    """A chunk's (width, rows) design. Weights and coefficients may have any leading axes."""

    def __init__(self, dense: Array) -> None:
        self._dense, self.width = dense, len(dense)

    @property
    def dense(self) -> Array:
        """The matrix itself."""
        return self._dense

    @property
    def leading(self) -> Array:
        """The first few regressors after the intercept."""
        return self.dense[1 : _LEADING_COLUMNS + 1]

    def times(self, coefficients: Array) -> Array:
        """Linear predictors."""
        return times(coefficients, self._dense)

    def fourth_powers(self, directions: Array, weights: Array) -> Array:
        """For (count, equations · width) directions, the weighted sum of each predictor's u^4."""
        squares = self.times(directions.reshape(len(directions), -1, self.width)) ** 2
        return np.asarray((squares * squares).sum(axis=1) @ weights)

    def cross(self, weights: Array) -> Array:
        """Weighted sums of the regressors."""
        return weighted_sums(weights, self._dense)

    def gram(self, weights: Array) -> Array:
        """Weighted sums of the products of regressors, packed."""
        flat = weights.reshape(-1, weights.shape[-1])
        return np.array([self._gram(row) for row in flat]).reshape(*weights.shape[:-1], -1)

    def _gram(self, weights: Array) -> Array:
        if weights.min() < 0:
            return pack((self._dense * weights) @ self._dense.T)
        # A matrix times its own transpose takes half the arithmetic.
        rooted = self._dense * np.sqrt(weights)
        return pack(rooted @ rooted.T)


class _NarrowMatrix(DesignMatrix):
    """With the products of regressors at hand, all runs and classes share one matrix product."""

    def __init__(self, dense: Array, products: Array | None = None) -> None:
        super().__init__(dense)
        self._products = products

    def gram(self, weights: Array) -> Array:
        if self._products is None:
            width, rows = self._dense.shape
            self._products = pair_products(self._dense, np.empty((width * (width + 1) // 2, rows)))
        return weighted_sums(weights, self._products)


class _SparseMatrix(DesignMatrix):
    """Mostly indicators: each term has at most one entry in a row."""

    def __init__(self, columns: Array, values: Array, width: int) -> None:
        self._columns, self._values, self.width = columns, values, width
        self._matrix = self._compressed(columns, values, width)

    @staticmethod
    def _compressed(columns: Array, values: Array, width: int) -> Any:
        terms, rows = columns.shape
        starts = np.arange(rows + 1) * terms
        return csr_array((values.T.ravel(), columns.T.ravel(), starts), shape=(rows, width))

    @staticmethod
    def _apply(matrix: Any, stack: Array) -> Array:
        product = matrix @ stack.reshape(-1, stack.shape[-1]).T
        return np.ascontiguousarray(product.T).reshape(*stack.shape[:-1], -1)

    @cached_property
    def _products(self) -> Any:
        first, second = upper_triangle(len(self._columns))
        return self._compressed(
            packed_positions(self.width)[self._columns[first], self._columns[second]],
            self._values[first] * self._values[second],
            self.width * (self.width + 1) // 2,
        ).T

    @property
    def dense(self) -> Array:
        dense: Array = self._matrix.T.toarray(order="C")
        return dense

    def times(self, coefficients: Array) -> Array:
        return self._apply(self._matrix, coefficients)

    def cross(self, weights: Array) -> Array:
        return self._apply(self._matrix.T, weights)

    def gram(self, weights: Array) -> Array:
        return self._apply(self._products, weights)


class _Term:
    """The consecutive regressors that multiply the same variables."""

    def __init__(
        self, members: Sequence[tuple[int, Regressor]], variables: Mapping[str, Variable]
    ) -> None:
        self.first, self.regressor = members[0]
        atoms = self.regressor.atoms
        self.continuous = [name for name, level in atoms if level is None]
        self.factors = [variables[name] for name, level in atoms if level is not None]
        self.columns = np.zeros([len(factor.levels) for factor in self.factors], np.intp)
        self.multipliers = np.zeros(self.columns.shape)
        for column, regressor in members:
            cell = tuple(level for _, level in regressor.atoms if level is not None)
            self.columns[cell], self.multipliers[cell] = column, 1 / regressor.scale

    def entries(self, rows: Rows, out: Array) -> Array | int:
        """Write each row's one entry to `out`, and return the column that it belongs in."""
        out[:] = rows.columns[self.continuous[0]] if self.continuous else 1
        if self.regressor.origin:
            out -= self.regressor.origin
            out **= len(self.continuous)
        else:
            for name in self.continuous[1:]:
                out *= rows.columns[name]
        if not self.factors:
            if self.continuous:
                out -= self.regressor.centre
                out *= 1 / self.regressor.scale
            return self.first
        cell = tuple(factor.level_numbers(rows[factor.name]) for factor in self.factors)
        out *= self.multipliers[cell]
        out[np.min(cell, axis=0) < 0] = np.nan
        columns: Array = self.columns[cell]
        return columns


class Design:
    """The regressors of one equation, intercept first. Only continuous terms are centred."""

    def __init__(self, regressors: Sequence[Regressor], variables: Mapping[str, Variable]) -> None:
        self.width = len(regressors)
        self.names = [regressor_name(regressor, variables) for regressor in regressors]
        self.variables = tuple(dict.fromkeys(name for r in regressors for name, _ in r.atoms))
        self.indicators = np.array(
            [bool(r.atoms) and all(level is not None for _, level in r.atoms) for r in regressors]
        )
        self._centres = np.array([regressor.centre for regressor in regressors])
        self._scales = np.array([regressor.scale for regressor in regressors])
        self._expansion = _binomial_expansion(regressors)
        shapes = groupby(
            enumerate(regressors), lambda item: [(v, i is None) for v, i in item[1].atoms]
        )
        self._terms = [_Term(list(members), variables) for _, members in shapes]
        plain = [r for r in regressors if len(r.atoms) == 1 and r.atoms[0][1] is None]
        scalings = tuple((r.atoms[0][0], r.centre, r.scale) for r in plain)
        self._scalings = scalings if len(plain) == self.width - 1 else ()
        terms = len(self._terms)
        self._narrow = self.width <= _WIDEST_WITH_PRODUCTS
        self._sparse = not self._narrow and self.width > 6 * terms
        stored = terms if self._sparse else self.width
        self.row_cost = stored * (stored + 3) // 2 if self._narrow or self._sparse else stored

    def matrix(self, rows: Rows) -> DesignMatrix:
        """The design of these rows. A blank in any variable leaves NaN in its row."""
        # By default the regressors are the normal covariates, whose products are already made.
        if rows.products and (products := rows.products.get(self._scalings)) is not None:
            return _NarrowMatrix(products[: self.width], products)
        values = np.empty((len(self._terms), len(rows)))
        columns = [term.entries(rows, out) for term, out in zip(self._terms, values, strict=True)]
        if self._sparse:
            indices = np.array([np.broadcast_to(column, len(rows)) for column in columns])
            return _SparseMatrix(indices, values, self.width)
        if any(term.factors for term in self._terms):
            entries, values = values, np.zeros((self.width, len(rows)))
            row_numbers = np.arange(len(rows))
            for column, entry in zip(columns, entries, strict=True):
                # Base levels point at column 0, with an entry of 0 or NaN.
                values[column, slice(None) if isinstance(column, int) else row_numbers] += entry
        return _NarrowMatrix(values) if self._narrow else DesignMatrix(values)

    def in_data_units(self, coefficients: Array) -> Array:
        """Coefficients on the regressors as the user wrote them."""
        slopes: Array = coefficients / self._scales
        slopes[..., 0] -= slopes @ self._centres
        return slopes if self._expansion is None else slopes @ self._expansion


def _binomial_expansion(regressors: Sequence[Regressor]) -> Array | None:
    """From coefficients of the powers (x - origin)^d to those of the x^e; None without origins."""
    if not any(one.origin for one in regressors):
        return None
    places = {one.atoms: place for place, one in enumerate(regressors)}
    expansion = np.eye(len(regressors))
    for row, one in zip(expansion, regressors, strict=True):
        for lower in range(degree := len(one.atoms) * bool(one.origin)):
            share = math.comb(degree, lower) * (-one.origin) ** (degree - lower)
            row[places[one.atoms[:lower]]] = share
    return expansion


def regressor_name(regressor: Regressor, variables: Mapping[str, Variable]) -> tuple[str, str]:
    """Stata's name for a regressor, such as `2.ward#c.age`, and its wording with labels."""
    if not regressor.atoms:
        return "_cons", ""
    names, labels = [], []
    for name, index in regressor.atoms:
        variable = variables[name]
        if index is None:
            names.append(f"c.{name}" if len(regressor.atoms) > 1 else name)
            labels.append(variable.label)
        else:
            names.append(f"{variable.levels[index].name}.{name}")
            labels.append(variable.levels[index].label)
    worded = [label or name for label, name in zip(labels, names, strict=True)]
    return "#".join(names), " × ".join(worded) if any(labels) else ""
