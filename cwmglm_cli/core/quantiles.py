"""Quantiles of a distribution that is known only by its distribution function."""

from collections.abc import Callable
from typing import Any

import numpy as np
lazy from scipy.optimize.elementwise import find_root

from cwmglm_cli.core.arrays import Array

_MOST_STEPS = 200


def invert_cdf(
    cdf: Callable[[Array, Array], Array], level: float, centre: Array, spread: Array, whole: bool
) -> Array:
    """For each row, the least y at which `cdf(y, row numbers)` reaches `level`."""
    known = np.flatnonzero(np.isfinite(centre + spread))
    ends = np.full((2, len(centre)), np.nan)
    for end, sign in zip(ends, (-1, 1), strict=True):
        index, reach = known, 2.5
        while len(index) and reach < 1e30:
            end[index] = centre[index] + sign * reach * (spread[index] + whole)
            end[index] = np.rint(end[index]) if whole else end[index]
            index, reach = index[(cdf(end[index], index) < level) == (sign > 0)], 3 * reach
    low, high = ends
    if not whole:

        def shortfall(y: Array, /, *numbers: Any, **_: Any) -> Array:
            return cdf(y, numbers[0].astype(np.intp)) - level

        bracket = low[known], high[known]
        slack = 1e-10 * min(level, 1 - level)
        high[known] = find_root(shortfall, bracket, args=(known,), tolerances={"fatol": slack}).x
        return np.asarray(high)
    for _ in range(_MOST_STEPS):
        if not len(index := np.flatnonzero(high - low > 1)):
            break
        middle = np.floor((low[index] + high[index]) / 2)
        ends[(cdf(middle, index) >= level).astype(np.intp), index] = middle
    return np.asarray(high + 0.0)
