"""How well latent classes reproduce the table of their items, as a whole and pair by pair."""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from cwmglm_cli.core.analysis.model_on_sample import ModelOnSample
from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.data.distinct import hashes
from cwmglm_cli.core.intervals import chi2_tail
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.parts.discrete import BinomialCovariates, MultinomialCovariates
from cwmglm_cli.core.results import BivariateResidual, GoodnessOfFit
from cwmglm_cli.core.rows import Rows

_MOST_CATEGORIES = 400
# Cochran's rule: the chi-square holds if this share of the cells each expect this many.
_FILLED_SHARE, _FILLED = 0.8, 5


def cell_count(model: Model) -> float:
    """How many patterns the modelled variables can form."""
    return math.prod(math.inf if part.by_row else part.cell_count() for part in model.parts)


def has_a_table(model: Model) -> bool:
    """Whether the rows are counts in one table, with one set of probabilities."""
    s = model.specification
    is_finite = all(not part.by_row and math.isfinite(part.cell_count()) for part in model.parts)
    return is_finite and not (s.y or s.concomitant or s.labels or s.pweight or s.hard)


def goodness_of_fit(fitted: ModelOnSample) -> GoodnessOfFit | None:
    """Of the complete rows: G² = 2 sum n log(n / e), and X² = sum n² / e - N, over seen cells."""
    model, posterior = fitted.model, fitted.posterior
    if not has_a_table(model):
        return None
    items = [name for part in model.parts for name in part.modelled]

    def patterns(rows: Rows) -> list[tuple[Array, Array, Array]]:
        values = rows.matrix(items)
        complete = np.flatnonzero(~np.isnan(values).any(axis=0))
        keys, firsts, which = np.unique(hashes(values[:, complete]), True, True)
        logs = posterior(rows.take(complete[firsts]))[1] if len(keys) else np.zeros(0)
        return [(keys, np.bincount(which, rows.row_weights[complete]), logs)]

    pieces = fitted.sample.total(patterns, model.chunk_rows)
    keys, counts, logs = map(np.concatenate, zip(*pieces, strict=True))
    if not len(keys):
        return None
    _, firsts, which = np.unique(keys, True, True)
    counts, n, cells = np.bincount(which, counts), counts.sum(), cell_count(model)
    logs = logs[firsts] + np.log(n)
    g2, x2 = 2 * float(counts @ (np.log(counts) - logs)), float(counts**2 @ np.exp(-logs) - n)
    df = cells - 1 - model.df
    sparse = (logs >= np.log(_FILLED)).sum() < _FILLED_SHARE * cells
    p = chi2_tail(g2, round(df)) if df > 0 and not (sparse or model.blanks) else None
    return GoodnessOfFit(
        max(g2, 0.0), min(max(x2, 0.0), 1e300), min(df, 1e300), round(n), bool(sparse), p
    )


def bivariate_residuals(fitted: ModelOnSample) -> Iterator[BivariateResidual]:
    """For each pair of items, Pearson's X² of their two-way table over its df; the largest first.

    A pair's table is of the rows that have both, and each class expects its share of those.
    """
    model, s = fitted.model, fitted.model.specification
    names, probabilities = list[str](), []
    for part, own in model.split(fitted.theta):
        if isinstance(part, BinomialCovariates | MultinomialCovariates) and not part.by_row:
            for variable, span in zip(part.variables, part.spans, strict=True):
                if len(variable.levels) == span.stop - span.start and (
                    variable.name in s.xmultinomial or s.trials_of.get(variable.name) == 1
                ):
                    names.append(variable.name)
                    probabilities.append(own[:, span])
    ends = np.cumsum([0, *(own.shape[1] for own in probabilities)])
    if s.y or len(names) < 2 or ends[-1] > _MOST_CATEGORIES:
        return
    levels = [model.codebook.variables[name].level_values[:, None] for name in names]

    def tables(rows: Rows, z: Array) -> Array:
        cells = (
            np.vstack([rows[name] == own for name, own in zip(names, levels, strict=True)]) * 1.0
        )
        seen = 1.0 - np.isnan(rows.matrix(names))
        return np.concatenate(
            [(cells * rows.row_weights) @ cells.T, (z[:, None] * seen) @ seen.T], None
        )

    observed, sizes = np.split(fitted.total(tables), [ends[-1] ** 2])
    observed, sizes = observed.reshape(ends[-1], -1), sizes.reshape(model.k, len(names), -1)
    found = []
    for a, b in combinations(range(len(names)), 2):
        expected = probabilities[a].T * sizes[:, a, b] @ probabilities[b]
        gaps = observed[ends[a] : ends[a + 1], ends[b] : ends[b + 1]] - expected
        df = (len(expected) - 1) * (len(expected.T) - 1)
        x2 = float((gaps**2 / np.maximum(expected, 1e-12)).sum())
        found.append(BivariateResidual(names[a], names[b], x2 / df))
    yield from sorted(found, key=lambda one: -one.residual)
