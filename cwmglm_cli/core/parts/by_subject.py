"""A part that counts in each row, as the E-step sees it when the classes are the subjects'.

    log f_j(subject) = sum_t log f_j(row t)

and each row enters the statistics with its subject's posterior.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cwmglm_cli.core.arrays import Array, times, weighted_sums
from cwmglm_cli.core.parts.base import CurvedPart, LinearPart
from cwmglm_cli.core.rows import Rows

# A matrix product handles about this many entries in the time that a row's density takes.
_ENTRIES_A_ROW = 32


class SummedFeatures:
    """A log-density that is linear in a row's features is linear in their sums."""

    def __init__(self, part: LinearPart) -> None:
        self._part, self.key, self.feature_count = part, part.key, part.feature_count
        self.coefficients = part.coefficients

    def features(self, rows: Rows, out: Array) -> Array:
        each = np.empty((self.feature_count, len(rows.each)))
        constant = self._part.features(rows.each, each)
        out[:] = rows.summed(each)
        return rows.summed(np.broadcast_to(constant, each.shape[1]))


class _Digest(NamedTuple):
    own: Any
    summed: Callable[[Array], Array]
    spread: Callable[[Array], Array]


class SummedDensities:
    """Visits at fixed times with counts or scores are mostly alike. Each kind is evaluated once."""

    def __init__(self, part: CurvedPart, visits: float) -> None:
        self._part, self.key, self.passing_cost = part, part.key, part.passing_cost
        self.prepare, self.statistic_count = part.prepare, part.statistic_count
        self.row_cost = round(part.row_cost * visits)
        self.class_cost = round(part.class_cost * visits)

    def digest(self, rows: Rows) -> tuple[_Digest, Array]:
        each, summed, spread = rows.each, rows.summed, rows.spread
        most = min(len(each) // 4, _ENTRIES_A_ROW * len(each) // len(rows))
        if (kinds := _kinds(each, self._part.inputs, most)) is not None:
            examples, subjects = np.empty(kinds.max() + 1, np.intp), spread(np.arange(len(rows)))
            examples[kinds] = np.arange(len(each))
            # How many rows of each kind each subject has.
            cells = np.bincount(kinds * len(rows) + subjects, minlength=len(examples) * len(rows))
            tally = cells.reshape(len(examples), -1).astype(float)
            each, summed, spread = (
                each.take(examples),
                lambda values: times(values, tally),
                lambda values: weighted_sums(values, tally),
            )
        own, constant = self._part.digest(each)
        return _Digest(own, summed, spread), summed(np.broadcast_to(constant, len(each)))

    def evaluate(self, prepared: Array, digest: _Digest) -> tuple[Array, Callable[[Array], Array]]:
        logs, statistics = self._part.evaluate(prepared, digest.own)
        return digest.summed(logs), lambda memberships: statistics(digest.spread(memberships))


def _kinds(rows: Rows, names: Sequence[str], most: int) -> Array | None:
    """Numbers from 0 that rows share if they agree in these variables; None if `most` won't do."""
    kinds = np.zeros(len(rows), np.intp)
    for name in names:
        codes, values = pd.factorize(rows.columns[name], use_na_sentinel=False)
        kinds, distinct = pd.factorize(kinds * len(values) + codes)
        if len(distinct) > most:
            return None
    return kinds
