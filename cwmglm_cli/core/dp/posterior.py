"""What `dp` returns: the fit, with what it found about the rows that it was given."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.data.new_columns import as_frame, wanted_names
from cwmglm_cli.core.data.table import Source
from cwmglm_cli.core.dp.columns import EVERYTHING, named_columns, new_rows
from cwmglm_cli.core.dp.mixtures import Mixtures
from cwmglm_cli.core.dp.partition import coclustering
from cwmglm_cli.core.dp.prediction import mean_draws, membership_draws, predict_rows
from cwmglm_cli.core.dp.results import DPFit
from cwmglm_cli.core.intervals import tail_share
from cwmglm_cli.core.rows import Rows
from cwmglm_cli.core.runtime import running


@dataclass(frozen=True, eq=False)
class DPResult:
    """Arrays cover the rows that were used, whose places in the data are `positions`."""

    fit: DPFit
    """The summaries and the kept mixtures: what `save` writes and `predict` reads."""
    rows: Rows = field(repr=False)
    traces: Mapping[str, Array] = field(repr=False)
    """(chains, iterate) of `loglik` (less a constant), `k` and `alpha`, burn-in included."""
    labels: Array = field(repr=False)
    """(kept draws, rows) memberships from 1. A number means nothing from one draw to the next."""
    partition: Array = field(repr=False)
    """Each row's cluster, from 1, in the point partition."""
    probabilities: Array = field(repr=False)
    """(rows, k): each row's probability of belonging to each of those clusters."""
    index: pd.Index = field(repr=False)
    level: float = 95
    jobs: int | None = field(default=None, repr=False)
    test_predictions: pd.DataFrame | None = field(default=None, repr=False)

    @property
    def positions(self) -> Array:
        """Of the rows used, in the data, from 0."""
        return self.rows.positions

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """For the data's own rows, with its index, and blank where a row was not used.

        `yhat` with its credible interval `yhat_low` and `yhat_high`; the prediction interval
        `y_low` and `y_high`; `cluster`, and the `uncertainty` of that.
        """
        return self.columns()

    def columns(
        self, *, posterior: str | None = None, map: str | None = None, yhat: str | None = None
    ) -> pd.DataFrame:
        """Only the named columns; or, if none is named, `predictions`."""
        names = wanted_names(posterior, map, yhat) or EVERYTHING
        found = {"map": self.partition, "posterior": self.probabilities.T}
        if "yhat" in names:
            with running(self.jobs):
                wanted = names.keys() - {"map"}
                found |= predict_rows(self.fit, self.rows, wanted, tail_share(self.level))
        columns = named_columns(self.fit, found, names, self.level)
        return as_frame(columns, self.positions, self.index).copy()  # Not a view of the result.

    def mean_draws(self, data: pd.DataFrame | None = None) -> Array:
        """(kept draws, rows) of the expected response, chain after chain.

        At the rows used; or at every row of `data`, with NaN where it lacks a covariate.
        """
        with running(self.jobs):
            rows = self.rows if data is None else new_rows(self.fit, Source(data))
            return _placed(mean_draws(Mixtures.of(self.fit), rows), rows, data, np.nan)

    def membership_draws(self, data: pd.DataFrame | None = None) -> Array:
        """`labels`; or those of the rows of `data`, numbered alike, with 0 for a blank row."""
        if data is None:
            return self.labels
        with running(self.jobs):
            rows = new_rows(self.fit, Source(data))
            labels = membership_draws(Mixtures.of(self.fit), rows, self.fit.specification.seed)
        return _placed(labels + 1, rows, data, 0)

    def coclustering(self, rows: Array | None = None) -> Array:
        """For each pair of the rows used, or of some of them, the probability of one cluster."""
        return coclustering(self.labels if rows is None else self.labels[:, rows])

    def to_dict(self, level: float | None = None, eform: bool = False) -> dict[str, Any]:
        """What `--format json` prints."""
        return self.fit.to_dict(level or self.level, eform)


def _placed(draws: Array, rows: Rows, data: pd.DataFrame | None, blank: float) -> Array:
    if data is None or len(rows) == len(data):
        return draws
    placed = np.full((len(draws), len(data)), blank, draws.dtype)
    placed[:, rows.positions] = draws
    return placed
