"""The conditional distribution of blank normal variables, computed once for each pattern.

Given the observed cells, the blanks' precision is a block of the whole precision matrix. Patterns
that begin with the same blanks share the first rows of that block's inverse Cholesky factor, so
they form a tree in which each node adds one blank, and one row, to its parent.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cwmglm_cli.core.arrays import LOG_2PI, Array


class _Depth(NamedTuple):
    """The nodes with the same number of blanks, and the rows that have just those blanks."""

    parents: Array
    blanks: Array
    """(blanks, nodes): the variables that each node lacks."""
    spans: Array
    """(2, nodes): where the rows at or below each node start and stop, in `Patterns.order`."""
    rows: Array
    nodes: Array
    """Each row's node."""
    cells: Array
    """(blanks, rows): where their blanks are in the flattened values."""


class Patterns:
    """A chunk's standardised (d, rows) values, with its blanks grouped by pattern."""

    def __init__(self, values: Array) -> None:
        blank = np.isnan(values)
        self.values, self.observed = values, None
        self.groups: list[_Depth] = []
        if blank.any():
            self.values, self.observed = np.where(blank, 0.0, values), 1.0 - blank
            # In this order the rows below any node are consecutive.
            self.order = np.lexsort(np.packbits(blank, axis=0)[::-1])
            self.groups = list(self._depths(blank[:, self.order]))
            self.spans = np.hstack([depth.spans for depth in self.groups])
            self.cells = np.concatenate([depth.cells.ravel() for depth in self.groups])
            self.slots = self._slots()

    def _depths(self, blank: Array) -> Iterator[_Depth]:
        counts = blank.sum(axis=0)
        variables, offsets = np.nonzero(blank.T)[1], counts.cumsum() - counts
        places = np.flatnonzero(counts)
        above, blanks = np.zeros(len(places), np.intp), np.zeros((0, 1), np.intp)
        while len(places):
            added = variables[offsets[places] + len(blanks)]
            changes = np.r_[True, (above[1:] != above[:-1]) | (added[1:] != added[:-1])]
            firsts, nodes = np.flatnonzero(changes), changes.cumsum() - 1
            blanks = np.vstack([blanks[:, above[firsts]], added[firsts]])
            spans = places[firsts] + np.array([[0], [1]]) * np.bincount(nodes)
            ends = counts[places] == len(blanks)
            rows = self.order[places[ends]]
            cells = blanks[:, nodes[ends]] * len(counts) + rows
            yield _Depth(above[firsts], blanks, spans, rows, nodes[ends], cells)
            places, above = places[~ends], nodes[~ends]

    def _slots(self) -> Array:
        """(d, nodes): each variable's place in the nodes' joined rows of factors; 0 if observed."""
        slots, used = [], 1
        for blanks in (depth.blanks for depth in self.groups):
            slots.append(np.zeros((len(self.values), blanks.shape[1]), np.intp))
            places = used + np.arange(blanks.size).reshape(blanks.shape)
            np.put_along_axis(slots[-1], blanks, places, axis=0)
            used += blanks.size
        return np.hstack(slots)


def _grow(factors: Array, border: Array) -> Array:
    """Inverse Cholesky factors (..., q, q, nodes) of matrices that gain a last row, `border`."""
    size = border.shape[-2]
    solved = np.einsum("...abn,...bn->...an", factors, border[..., :-1, :])
    pivots = border[..., -1, :] - np.einsum("...an,...an->...n", solved, solved)
    grown = np.empty((*border.shape[:-2], size, size, border.shape[-1]))
    grown[..., :-1, :-1, :], grown[..., :-1, -1, :] = factors, 0.0
    grown[..., -1, -1, :] = roots = 1 / np.sqrt(pivots)
    solved *= -roots[..., None, :]
    np.einsum("...abn,...an->...bn", factors, solved, out=grown[..., -1, :-1, :])
    return grown


class Completion:
    """Residuals from (..., d) means, with each blank at its conditional expectation."""

    def __init__(self, patterns: Patterns, means: Array, precisions: Array) -> None:
        self._patterns = patterns
        self.residuals: Array = patterns.values - means[..., None]
        self.log_correction: Array | float = 0.0
        """What turns the density of the completed row into that of its observed cells."""
        self._factors: list[Array] = []
        """By depth: (..., q, q, nodes) F, where F'F is the blanks' conditional covariance."""
        if patterns.observed is not None:
            self.residuals *= patterns.observed
            self._factorise(precisions)
            self._complete(precisions)

    def _factorise(self, precisions: Array) -> None:
        *leading, size, count = self.residuals.shape
        entries = precisions.reshape(*leading, -1)
        factors, logs = np.zeros((*leading, 0, 0, 1)), np.zeros((*leading, 1))
        by_row, places, used = [logs], np.zeros(count, np.intp), 1
        for parents, blanks, _, rows, nodes, _ in self._patterns.groups:
            factors = _grow(factors.take(parents, -1), entries.take(blanks[-1] * size + blanks, -1))
            logs = logs.take(parents, -1) + np.log(factors[..., -1, -1, :]) + LOG_2PI / 2
            self._factors.append(factors)
            by_row.append(logs)
            places[rows] = used + nodes
            used += len(parents)
        self.log_correction = np.concatenate(by_row, axis=-1).take(places, -1)

    def _complete(self, precisions: Array) -> None:
        """Put E[r_m | r_o] = -P_mm^-1 P_mo r_o in the missing cells m, with P the precision."""
        size, count = self.residuals.shape[-2:]
        pulls = (-precisions @ self.residuals).reshape(-1, size * count)
        shifts = []
        for depth, factors in self._by_depth():
            own = factors.reshape(-1, *factors.shape[-3:]).take(depth.nodes, -1)
            whitened = np.einsum("kabr,kbr->kar", own, pulls.take(depth.cells, -1))
            shifts.append(np.einsum("kabr,kar->kbr", own, whitened).reshape(len(own), -1))
        # One class at a time is several times faster than indexing them all at once.
        for cells, shift in zip(
            self.residuals.reshape(pulls.shape), np.hstack(shifts), strict=True
        ):
            cells[self._patterns.cells] = shift

    def _by_depth(self) -> Iterator[tuple[_Depth, Array]]:
        return zip(self._patterns.groups, self._factors, strict=True)

    def hidden_scatter(self, memberships: Array) -> Array | float:
        """The weighted sum of the blanks' conditional covariances, as (..., d, d).

        A covariance is the sum of the squares of its factor's rows, one for each node above it.
        """
        if not self._factors:
            return 0.0
        patterns, (*leading, count) = self._patterns, memberships.shape
        running = np.zeros((*leading, count + 1))
        memberships.take(patterns.order, -1).cumsum(axis=-1, out=running[..., 1:])
        weights = running.take(patterns.spans[1], -1) - running.take(patterns.spans[0], -1)
        lasts = [factors[..., -1, :, :].reshape(*leading, -1) for factors in self._factors]
        spread = np.concatenate([running[..., :1], *lasts], axis=-1).take(patterns.slots, -1)
        spread *= np.sqrt(weights)[..., None, :]
        scatter: Array = spread @ spread.mT
        return scatter

    def observed_precisions(self, precisions: Array) -> tuple[Array, Array]:
        """(k, patterns, d, d) precisions of the observed variables, and each row's pattern.

        Pattern 0 is the complete one.
        """
        k, size, count = self.residuals.shape
        explained, numbers = [np.zeros((k, 1, size, size))], np.zeros(count, np.intp)
        for depth, factors in self._by_depth():
            present, pattern = np.unique(depth.nodes, return_inverse=True)
            numbers[depth.rows] = pattern + sum(block.shape[1] for block in explained)
            own = np.moveaxis(factors[..., present], -1, 1)
            roots = own @ precisions[:, depth.blanks[:, present].T]
            explained.append(roots.mT @ roots)
        return precisions[:, None] - np.concatenate(explained, axis=1), numbers

    def draw(self, classes: Array, rng: np.random.Generator) -> Array:
        """(d, rows) residuals for each row's class, with the blanks drawn."""
        drawn: Array = self.residuals[classes, :, np.arange(len(classes))].T.copy()
        for depth, factors in self._by_depth():
            own = factors[classes[depth.rows], :, :, depth.nodes]
            noise = rng.standard_normal(depth.cells.shape)
            drawn.ravel()[depth.cells] += np.einsum("rab,ar->br", own, noise)
        return drawn
