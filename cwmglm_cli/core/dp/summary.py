"""The parameters of each cluster of the point partition, matched to atoms draw by draw."""

import math
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from cwmglm_cli.core.arrays import Array, pack
from cwmglm_cli.core.dp.draws import Draws
from cwmglm_cli.core.dp.partition import majority_table
from cwmglm_cli.core.intervals import tail_share
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.parts.base import Parameter


def _names(model: Model, draws: Draws) -> list[Parameter]:
    """The numbers that describe one cluster. Block `zero` is the logit of P(y = 0)."""
    names = [parameter for part in model.parts for parameter in part.parameters()]
    if draws.atoms.shape[1] > model.width:
        names += [name._replace(block="zero") for name in names if name.block == "glm"]
    return names


def _reported(model: Model, atoms: Array) -> Array:
    reported = [part.report(theta) for part, theta in model.split(atoms)]
    if model.regression and atoms.shape[1] > model.width:
        reported.append(model.regression.design.in_data_units(atoms[:, model.width :]))
    return np.hstack(reported)


def _matched_weights(draws: Draws) -> Iterator[Array]:
    """For each cluster, the weights of the atoms that have most of their rows in it.

    In a draw where none has, it gets its share of the atom that holds most of its rows.
    """
    overlaps, weights = draws.overlaps, draws.atoms[:, 0]
    owned = majority_table(overlaps) * weights[:, None]
    for start, stop in pairwise(accumulate(draws.counts, initial=0)):
        for cluster in np.flatnonzero(~owned[start:stop].any(axis=0)):
            atom = start + overlaps[start:stop, cluster].argmax()
            owned[atom, cluster] = weights[atom] * overlaps[atom, cluster] / overlaps[atom].sum()
    return iter(owned.T)


def _pooled(model: Model, draws: Draws, weights: Array) -> Array:
    """(draws, width) weighted means. The spread of the atoms' means adds to the covariances."""
    atoms, counts = draws.atoms, np.array(draws.counts)
    firsts = np.cumsum(counts) - counts
    totals = np.add.reduceat(weights, firsts)
    shares = (weights / totals.repeat(counts))[:, None]
    pooled: Array = np.add.reduceat(shares * atoms, firsts)
    pooled[:, 0] = totals
    if normal := model.normal:
        span = model.span(normal)
        means = slice(span.start, span.start + normal.size)
        away = atoms[:, means] - pooled[:, means].repeat(counts, axis=0)
        between = shares * pack(away[:, :, None] * away[:, None])
        pooled[:, means.stop : span.stop - 1] += np.add.reduceat(between, firsts)
    return pooled


def estimate_rows(model: Model, draws: Draws, level: float, eform: bool) -> list[dict[str, Any]]:
    """The long table. There is no z or p: the clusters were found in the same data."""
    tail, names = tail_share(level), _names(model, draws)
    logs = ("zero",) if model.specification.family == "gaussian" else ("glm",)
    ratios = np.array([eform and name.block in logs for name in names])
    rows = []
    for cluster, weights in enumerate(_matched_weights(draws), 1):
        values = _reported(model, _pooled(model, draws, weights))
        ends, spreads = np.quantile(values, [0.5, tail, 1 - tail], axis=0), values.std(0, ddof=1)
        with np.errstate(over="ignore"):
            ends[:, ratios] = np.exp(ends[:, ratios])
            spreads[ratios] *= ends[0, ratios]
        for name, sd, (median, low, high) in zip(names, spreads, ends.T, strict=True):
            numbers = {"estimate": median, "se": sd, "z": math.nan, "p": math.nan}
            numbers |= {"ci_low": low, "ci_high": high}
            rows.append(
                {"class": cluster, "block": name.block, "term": name.term}
                | {key: float(x) if math.isfinite(x) else None for key, x in numbers.items()}
            )
    return rows
