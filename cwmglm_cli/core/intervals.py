"""Tests and confidence intervals from estimates and their standard errors."""

import math
from collections.abc import Callable, Sequence
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np

from cwmglm_cli.core.errors import InputError

if TYPE_CHECKING:
    from cwmglm_cli.core.results import BootstrapReport, Estimate

_RATIO_BLOCKS = ("glm", "inflate", "concomitant")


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


def _exp(value: float) -> float:
    return math.exp(value) if value < 709 else math.inf


def _interval(parameter: "Estimate", width: float) -> tuple[float, float]:
    """Symmetric on the scale where the parameter is unbounded."""
    value = parameter.estimate
    if parameter.range == "real":
        return value - width, value + width
    if parameter.range == "positive" and value > 0:
        return value * _exp(-width / value), value * _exp(width / value)
    if parameter.range == "unit" and 0 < value < 1:
        against, spread = (1 - value) / value, width / (value * (1 - value))
        return 1 / (1 + against * _exp(spread)), 1 / (1 + against * _exp(-spread))
    return value, value


def estimate_rows(
    parameters: Sequence["Estimate"], bootstrap: "BootstrapReport | None", level: float, eform: bool
) -> list[dict[str, Any]]:
    """The long table. A bootstrap adds its percentile interval as `pct_low` and `pct_high`."""
    tail = tail_share(level)
    multiplier = -NormalDist().inv_cdf(tail)
    percentiles = (
        np.quantile(bootstrap.replicates, [tail, 1 - tail], axis=0).T if bootstrap else None
    )
    rows = []
    for index, parameter in enumerate(parameters):
        ratio = eform and parameter.block in _RATIO_BLOCKS
        shown: Callable[[float], float] = _exp if ratio else float
        numbers = dict.fromkeys(("se", "z", "p", "ci_low", "ci_high"), math.nan)
        if percentiles is not None:
            ends = map(shown, percentiles[index]) if parameter.se else (math.nan, math.nan)
            numbers["pct_low"], numbers["pct_high"] = ends
        if se := parameter.se:
            numbers["se"] = se * shown(parameter.estimate) if ratio else se
            numbers["ci_low"], numbers["ci_high"] = map(
                shown, _interval(parameter, multiplier * se)
            )
            if parameter.range == "real":
                numbers["z"] = parameter.estimate / se
                numbers["p"] = math.erfc(abs(numbers["z"]) / math.sqrt(2))
        numbers = {"estimate": shown(parameter.estimate)} | numbers
        rows.append(
            {"class": parameter.class_, "block": parameter.block, "term": parameter.term}
            | {name: value if math.isfinite(value) else None for name, value in numbers.items()}
        )
    return rows
