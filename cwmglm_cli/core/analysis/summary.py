"""What the posteriors say: likelihoods, entropy, sizes and agreement with a truth."""

import math
from dataclasses import dataclass

import numpy as np

from cwmglm_cli.core.analysis.model_on_sample import ModelOnSample
from cwmglm_cli.core.arrays import Array, dot
from cwmglm_cli.core.em.e_step import modal_indicators
from cwmglm_cli.core.results import CrossTable
from cwmglm_cli.core.rows import Rows


@dataclass(frozen=True)
class Summary:
    """Sums over the sample."""

    n: float
    loglik: float
    z_log_z: float
    log_modal: float
    by_class: Array
    """(modal class, class) sums of posteriors."""
    by_truth: Array
    """(modal class, level) weights."""

    @property
    def sizes(self) -> tuple[int, ...]:
        """The weight of each modal class."""
        return tuple(round(size) for size in self.by_class.sum(axis=1).tolist())

    def priors(self, fitted: ModelOnSample) -> tuple[float, ...]:
        """The class probabilities; under a concomitant model, the mean posteriors."""
        varying = fitted.model.specification.concomitant
        return tuple(
            (self.by_class.sum(axis=0) / self.n if varying else fitted.theta[:, 0]).tolist()
        )

    @property
    def entropy(self) -> float | None:
        """Mplus's: 1 when every row is certain of its class."""
        k = len(self.by_class)
        return 1 + self.z_log_z / (self.n * math.log(k)) if k > 1 else None

    @property
    def mean_posteriors(self) -> tuple[tuple[float | None, ...], ...]:
        """For each modal class, its rows' mean posteriors."""
        return tuple(
            tuple(value / sum(row) if any(row) else None for value in row)
            for row in self.by_class.tolist()
        )


def summarise(fitted: ModelOnSample) -> Summary:
    """One pass over the sample."""
    model, posterior = fitted.model, fitted.posterior
    truth = model.codebook.variables.get(model.specification.truth or "")
    k, levels = model.k, len(truth.levels) if truth else 0

    def sums(rows: Rows) -> Array:
        (shares, densities), weights = posterior(rows), rows.row_weights
        modal = modal_indicators(shares) * weights
        z_log_z = dot(shares, np.log(shares), axis=0)
        scalars = np.array([densities, z_log_z, np.log(shares.max(axis=0))]) @ weights
        crossed = []
        if truth:
            numbers = truth.level_numbers(rows[truth.name]) + 1
            crossed = [np.bincount(numbers, row, levels + 1)[1:] for row in modal]
        return np.concatenate([scalars, (modal @ shares.T).ravel(), *crossed])

    total = fitted.sample.total(sums, model.chunk_rows)
    loglik, z_log_z, log_modal = total[:3].tolist()
    by_class, by_truth = total[3 : 3 + k * k].reshape(k, k), total[3 + k * k :].reshape(k, levels)
    return Summary(fitted.sample.n, loglik, z_log_z, log_modal, by_class, by_truth)


def cross_table(fitted: ModelOnSample, summary: Summary) -> CrossTable | None:
    """The classes against the `truth` variable, if there is one."""
    if not (name := fitted.model.specification.truth):
        return None
    levels = tuple(
        level.label or level.name for level in fitted.model.codebook.variables[name].levels
    )
    counts = tuple(tuple(round(count) for count in row) for row in summary.by_truth.tolist())
    return CrossTable(name, levels, counts)


def adjusted_rand_index(counts: Array) -> float:
    """Hubert and Arabie's (1985), from a cross-table: (T - R C / N) / ((R + C)/2 - R C / N).

    T, R, C and N count the pairs that share a cell, a row, a column, and the table.
    """

    def pairs(sizes: Array) -> float:
        return float((sizes * (sizes - 1.0) / 2).sum())

    down, across = pairs(counts.sum(axis=1)), pairs(counts.sum(axis=0))
    chance = down * across / max(pairs(counts.sum()), 1)
    room = (down + across) / 2 - chance
    return (pairs(counts) - chance) / room if room else 1.0
