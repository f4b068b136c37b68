"""The tail probabilities behind intervals and tests."""

import math
from statistics import NormalDist

import numpy as np
lazy from scipy.special import fdtrc, stdtrit

from cwmglm_cli.core.errors import InputError


def tail_share(level: float) -> float:
    """The probability beyond each end of an interval. `level` is a percentage, as in Stata."""
    if not 10 <= level <= 99.99:
        raise InputError(f"--level is a percentage from 10 to 99.99, such as 95; not {level:g}.")
    return (1 - level / 100) / 2


def critical_value(tail: float, df: float | None) -> float:
    """How many standard errors an interval reaches: by Student's t if there are `df`."""
    if df is None:
        return -NormalDist().inv_cdf(tail)
    return -float(stdtrit(df, tail))


def two_sided_p(z: float, df: float | None) -> float:
    """The two-sided p of a z; or with `df` of a t, whose square is an F(1, df)."""
    return math.erfc(abs(z) / math.sqrt(2)) if df is None else f_tail(z * z, 1, df)


def f_tail(statistic: float, df: int, denominator_df: float) -> float:
    """The upper tail of an F."""
    return float(fdtrc(df, denominator_df, statistic))


def chi2_tail(statistic: float, df: int) -> float:
    """The upper tail of a chi-square, by its finite series; scipy is slow to import.

    With h = statistic/2, it sums exp(-h) h^a / a! over a = 0, 1, ... below df/2. For odd df the a
    are 1/2, 3/2, ..., and erfc(sqrt(h)) is added.
    """
    half = max(statistic, 1e-300) / 2
    powers = np.arange(df % 2 / 2, df / 2).tolist()
    terms = (math.exp(power * math.log(half) - half - math.lgamma(power + 1)) for power in powers)
    return min(1.0, sum(terms) + (math.erfc(math.sqrt(half)) if df % 2 else 0.0))
