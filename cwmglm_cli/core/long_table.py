"""The long table of estimates: a row for each parameter, with its test and interval."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

import numpy as np
lazy import pandas as pd

from cwmglm_cli.core.intervals import critical_value, tail_share, two_sided_p

ESTIMATE_COLUMNS = ("class", "block", "term", "estimate", "se", "z", "p", "ci_low", "ci_high")
BOOTSTRAP_COLUMNS, POOLED_COLUMNS = ("pct_low", "pct_high"), ("df", "fmi")
COEFFICIENT_BLOCKS = ("glm", "inflate", "cut", "concomitant")
_RATIO_BLOCKS = ("glm", "inflate", "concomitant", "lincom")


@dataclass(frozen=True)
class Estimate:
    """One parameter of one class."""

    class_: int | None
    """None for the whole mixture."""
    block: str
    term: str
    estimate: float
    se: float | None = None
    label: str = ""
    range: str = "real"
    """`real`, `positive` or `unit`. Intervals keep within it; only `real` ones have z and p."""
    flagged: bool = False
    """On a boundary, separated, or not informed by any row; it has no standard error."""
    df: float | None = None
    """After pooling: the degrees of freedom of its t, and its fraction of missing information."""
    fmi: float | None = None

    @property
    def name(self) -> str:
        """What `lincom` and the covariance matrix call it."""
        return f"[{self.class_}]{'' if self.block == 'glm' else self.block + ':'}{self.term}"


def least_df(parameters: Iterable[Estimate]) -> float | None:
    """The degrees of freedom of a function of pooled estimates: the least of theirs."""
    return min((p.df for p in parameters if p.df), default=None)


class NotebookDisplay:
    """A result that a notebook shows as its tables."""

    def _repr_html_(self) -> str:
        return str(resolve_name("cwmglm_cli.output.html:notebook_html")(self))


class WithEstimates(NotebookDisplay, ABC):
    """A model whose parameters make one long table."""

    @property
    def estimates(self) -> pd.DataFrame:
        """The long table of parameters, with 95% intervals."""
        return self.table()

    def table(self, level: float = 95, eform: bool = False) -> pd.DataFrame:
        """The long table with intervals at a level; with `eform`, rate or odds ratios."""
        frame = pd.DataFrame(self.estimate_rows(level, eform))
        numbers = [name for name in frame.columns[3:] if not name.startswith("at_")]
        classes = {"class": "Int64"} if frame["class"].isna().any() else {}
        return frame.astype(dict.fromkeys(numbers, float) | classes)

    @abstractmethod
    def estimate_rows(self, level: float = 95, eform: bool = False) -> list[dict[str, Any]]:
        """The rows of `table`."""


def _exp(value: float) -> float:
    return math.exp(value) if value < 709 else math.inf


def _interval(parameter: Estimate, width: float) -> tuple[float, float]:
    """A Wald interval on the scale where the parameter is unbounded, carried back.

    `width` is the critical value times the standard error. By the delta method it is width / v for
    the log of a positive v, and width / (v (1 - v)) for the logit of a probability.
    """
    value = parameter.estimate
    if parameter.range == "real":
        return value - width, value + width
    if parameter.range == "positive" and value > 0:
        return value * _exp(-width / value), value * _exp(width / value)
    if parameter.range == "unit" and 0 < value < 1:
        odds_against, spread = (1 - value) / value, width / (value * (1 - value))
        return 1 / (1 + odds_against * _exp(spread)), 1 / (1 + odds_against * _exp(-spread))
    return value, value


def estimate_rows(
    parameters: Sequence[Estimate],
    replicates: Sequence[Sequence[float]] | None,
    level: float,
    eform: bool,
) -> list[dict[str, Any]]:
    """The long table. With `eform` a coefficient b becomes exp(b), with the error exp(b) se(b).

    Its z and p still test b = 0. A bootstrap adds its percentile interval as `pct_low` and
    `pct_high`. Pooling adds `df` and `fmi`, and `z` is then Student's t.
    """
    tail = tail_share(level)
    pooled = any(parameter.df for parameter in parameters)
    percentiles = np.quantile(replicates, [tail, 1 - tail], axis=0).T if replicates else None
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
                shown, _interval(parameter, critical_value(tail, parameter.df) * se)
            )
            if parameter.range == "real":
                numbers["z"] = parameter.estimate / se
                numbers["p"] = two_sided_p(numbers["z"], parameter.df)
        if pooled:
            numbers |= {"df": parameter.df or math.nan, "fmi": parameter.fmi or math.nan}
        numbers = {"estimate": shown(parameter.estimate)} | numbers
        rows.append(
            {"class": parameter.class_, "block": parameter.block, "term": parameter.term}
            | {name: value if math.isfinite(value) else None for name, value in numbers.items()}
        )
    return rows
