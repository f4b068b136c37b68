"""Stata's dates and times are numbers with a display format."""

import re
from typing import Any

import numpy as np
import pandas as pd

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.data.types import are_days, from_clock, stata_unit, to_clock

_MONTHS_A_PERIOD = {"m": 1, "q": 3, "h": 6}


def clock_of(form: str) -> tuple[str | None, float] | None:
    """The origin and the unit in seconds, if the format is that of a date or a time."""
    if stata_unit(form) == "d":
        return "1960", 86_400
    if stata_unit(form) == "c":
        details = form.lstrip("%-")[2:]
        shows_no_date = details and not re.search("[CcYyJjNnDdqw]|[Mm]on", details)
        return None if shows_no_date else "1960", 1e-3
    return None


def typed_by_format(values: Array, form: str) -> Array:
    return from_clock(values, *clock) if (clock := clock_of(form)) else values


def as_stata_numbers(dates: Array, form: str) -> tuple[Array, str]:
    """Dates or times as Stata's numbers, in `form` if that can show them."""
    daily = dates.dtype.kind == "M" and are_days(dates)
    if not (clock := clock_of(form)) or (clock[1] > 1 and not daily):
        form = "%td" if daily else "%tc" if dates.dtype.kind == "M" else "%tcHH:MM:SS"
    return to_clock(dates, *(clock_of(form) or (None, 1))), form


def with_first_days(frame: pd.DataFrame) -> pd.DataFrame:
    """For other formats, a Stata month, quarter or half-year becomes its first day."""
    frame = frame.copy(deep=False)
    for name, form in frame.attrs.pop("stata_formats", {}).items():
        if (length := _MONTHS_A_PERIOD.get(stata_unit(form))) and name in frame:
            months: Any = np.floor(frame[name].to_numpy(float)) * length
            if not (np.abs(months) > 20_000).any():  # Otherwise some are codes, not dates.
                frame[name] = (np.datetime64("1960-01") + months.astype("m8[M]")).astype("M8[us]")
    return frame
