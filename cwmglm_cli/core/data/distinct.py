"""Rows that a model cannot tell apart, as one weighted row each."""

from dataclasses import replace

import numpy as np

from cwmglm_cli.core.data.sample import Sample, scramble
from cwmglm_cli.core.rows import Rows
from cwmglm_cli.core.specification import Specification


def distinct_rows(rows: Rows, specification: Specification) -> Rows:
    """In an order that depends on their values alone. Each has the position of its first copy."""
    keys = np.zeros(len(rows), np.uint64)
    values = rows.matrix(specification.likelihood_variables) + 0.0  # Adding 0 turns -0 into 0.
    bits = np.where(np.isnan(values), np.inf, values).view(np.uint64)
    for column in bits:
        keys = scramble(scramble(keys) ^ column)
    order = np.argsort(keys, kind="stable")
    bits = bits[:, order]
    firsts = np.flatnonzero(np.r_[True, (bits[:, 1:] != bits[:, :-1]).any(axis=0)])
    weights = np.add.reduceat(rows.row_weights[order], firsts)
    return replace(rows.take(order[firsts]), weights=None if (weights == 1).all() else weights)


def some_rows(rows: Rows, size: int, seed: int) -> Rows:
    """A `miniature` of distinct rows, which depends on their order and not on their positions."""
    some = Sample.of(replace(rows, positions=np.arange(len(rows)))).miniature(size, seed)
    return replace(some, positions=rows.positions[some.positions])
