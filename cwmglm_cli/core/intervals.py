"""The tail probabilities behind intervals and tests."""

import math

import numpy as np

from cwmglm_cli.core.errors import InputError


def tail_share(level: float) -> float:
    """The probability beyond each end of an interval. `level` is a percentage, as in Stata."""
    if not 10 <= level <= 99.99:
        raise InputError(f"--level is a percentage from 10 to 99.99, such as 95; not {level:g}.")
    return (1 - level / 100) / 2


def chi2_tail(statistic: float, df: int) -> float:
    """The upper tail of a chi-square, by its finite series; scipy is slow to import."""
    half = max(statistic, 1e-300) / 2
    powers = np.arange(df % 2 / 2, df / 2).tolist()
    terms = (math.exp(power * math.log(half) - half - math.lgamma(power + 1)) for power in powers)
    return min(1.0, sum(terms) + (math.erfc(math.sqrt(half)) if df % 2 else 0.0))
