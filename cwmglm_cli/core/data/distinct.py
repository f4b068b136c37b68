"""Rows that a model cannot tell apart, as one weighted row each."""

from dataclasses import replace

import numpy as np

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.data.sample import Sample, scramble
from cwmglm_cli.core.rows import Rows
from cwmglm_cli.core.specification import Specification


def distinct_rows(rows: Rows, specification: Specification) -> Rows:
    """In an order that depends on their values alone. Each has the position of its first copy."""
    bits = _bits(rows.each.matrix(specification.likelihood_variables))
    if rows.visits:
        # A subject's rows are in no order, so two sums of their hashes stand for them.
        bits = rows.summed(np.array([_hashes(bits, seed) for seed in (1, 2)]))
    keys = _hashes(bits, 0)
    order = np.argsort(keys, kind="stable")
    bits = bits[:, order]
    firsts = np.flatnonzero(np.r_[True, (bits[:, 1:] != bits[:, :-1]).any(axis=0)])
    weights = np.add.reduceat(rows.row_weights[order], firsts)
    return replace(rows.take(order[firsts]), weights=None if (weights == 1).all() else weights)


def hashes(values: Array) -> Array:
    """For (variables, rows) values, a 64-bit number that only equal rows share."""
    return _hashes(_bits(values), 0)


def _bits(values: Array) -> Array:
    """Adding 0 turns -0 into 0."""
    return np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64)


def _hashes(bits: Array, seed: int) -> Array:
    keys = np.full(bits.shape[1], seed, np.uint64)
    for column in bits:
        keys = scramble(scramble(keys) ^ column)
    return keys


def some_rows(rows: Rows, size: int, seed: int) -> Rows:
    """A `subsample` of distinct rows, which depends on their order and not on their positions."""
    some = Sample.of(replace(rows, positions=np.arange(len(rows)))).subsample(size, seed)
    return replace(some, positions=rows.positions[some.positions])
