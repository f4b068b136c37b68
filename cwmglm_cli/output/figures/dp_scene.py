"""A Dirichlet-process mixture with the rows that its figures show."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib.lines import Line2D

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.dp.mixtures import Mixtures
from cwmglm_cli.core.dp.posterior import DPResult
from cwmglm_cli.core.dp.prediction import membership_draws, predict_rows
from cwmglm_cli.core.dp.results import DPFit
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.rows import Rows
from cwmglm_cli.output.figures import style
from cwmglm_cli.output.figures.scene import SceneRows, percent, shuffled

_MOST_ROWS = 3_000
_MOST_COLOURED = 16


@dataclass(frozen=True)
class DPScene(SceneRows):
    """A saved model has no memberships, so without a `result` they are predicted."""

    fit: DPFit
    result: DPResult | None = None

    @staticmethod
    def of(fit: DPFit, rows: Rows, own: bool, result: DPResult | None = None) -> DPScene:
        some = rows.take(shuffled(len(rows), _MOST_ROWS))
        return DPScene(Model(fit.specification, fit.codebook), some, len(rows), own, fit, result)

    @cached_property
    def mixtures(self) -> Mixtures:
        return Mixtures.of(self.fit)

    @cached_property
    def clusters(self) -> Array:
        """Each row's cluster in the point partition, from 0."""
        if result := self.result:
            return result.partition[result.positions.searchsorted(self.rows.positions)] - 1
        return predict_rows(self.fit, self.rows, ["map"], 0.025)["map"] - 1

    @property
    def colours(self) -> Array:
        """The index of each row's colour. Beyond the largest few, clusters share a grey."""
        return np.where(self.clusters < _MOST_COLOURED, self.clusters, style.GREY)

    def labels(self) -> Array:
        """(draws, rows) memberships."""
        if result := self.result:
            return result.labels[:, result.positions.searchsorted(self.rows.positions)]
        return membership_draws(self.mixtures, self.rows, self.fit.specification.seed)

    def keys(self) -> list[Line2D]:
        """The entries of a legend of clusters."""
        shares = np.array(self.fit.sizes) / self.fit.n
        named, rest = shares[:_MOST_COLOURED], shares[_MOST_COLOURED:]
        keys = style.class_keys([f"Cluster {j} ({percent(s)})" for j, s in enumerate(named, 1)])
        if len(rest):
            label = f"{len(rest)} more ({percent(rest.sum())})"
            keys.append(Line2D([], [], **style.look(style.GREY, linestyle="none", label=label)))
        return keys

    def memberships_note(self) -> str:
        return "" if self.result else "Each row is placed as a new one would be."
