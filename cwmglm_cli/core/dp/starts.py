"""Rough partitions: where a chain starts, and a first guess at how much clusters differ."""

from collections.abc import Callable
from functools import cache

import numpy as np

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.dp.block import Groups
from cwmglm_cli.core.dp.target import Target

_NO_SD, _SMALL_SD, _LARGE_SDS = 0.01, 0.25, (1.0, 4.0)
_PILOT_CELLS = (4, 8, 8, 16)
_ROWS_A_CELL = 25


def starting_labels(places: Array, count: int, rng: np.random.Generator) -> Array:
    """Each row goes to the nearest of `count` random rows, under randomly weighted coordinates."""
    places = places * rng.standard_exponential((len(places), 1)) ** 0.5
    centres = places[:, rng.choice(places.shape[1], min(count, places.shape[1]), replace=False)]
    nearest = (centres.T @ places - (centres**2).sum(axis=0)[:, None] / 2).argmax(axis=0)
    return np.asarray(np.unique(nearest, return_inverse=True)[1], np.int16)


def likeliest_coefficient_sd(target_with: Callable[[float], Target]) -> float:
    """By the evidence when rows are grouped by their covariates alone.

    The small one lets clusters share a regression, so it is for data that favour no variation at
    all. On even a gentle curve it would flatten the mean and shorten its intervals.
    """

    @cache
    def evidence(sd: float) -> float:
        target, rng, total = target_with(sd), np.random.default_rng(0), 0.0
        places = target.places[target.of_covariates]
        for cells in _PILOT_CELLS:
            cells = min(cells, 1 + places.shape[1] // _ROWS_A_CELL)
            groups = Groups.of(target.values, starting_labels(places, cells, rng))
            for block in target.blocks:
                theta = block.start(groups)
                total += block.evidence(theta, slice(None), groups, block.scales, rng).sum()
        return total

    likeliest = max(_LARGE_SDS, key=evidence)
    varies = max(evidence(_SMALL_SD), evidence(likeliest)) > evidence(_NO_SD)
    return likeliest if varies else _SMALL_SD
