"""Dates and times that are written as text."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.errors import InputError

DATE_ORDERS = ("dmy", "mdy")
_MONTHS = "january february march april may june july august september october november december"
_CLOCK = r"(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([ap]m)?"
_ZONE = r" ?(?:z|utc|[+-]\d\d(?::?\d\d)?)"
_STAMP = re.compile(rf"(.+?)(?:(?:t|,? +|:){_CLOCK}(?:{_ZONE})?)?", re.ASCII)
_TIME = re.compile(r"(-?)(\d{1,6}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?([ap]m)?", re.ASCII)
_ISO = r"[12]\d{3}-\d\d-\d\d([ T]\d\d:\d\d:\d\d(\.\d{1,6})?)?"
# Each form, with the order of its three fields; "" is as --date-order says.
_FORMS = (
    (r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", "ymd"),
    (r"(\d\d?)[-/.](\d\d?)[-/.](\d{4})", ""),
    (r"(\d\d?)/(\d\d?)/(\d\d)", ""),
    (r"(\d\d?)[-/ ]?([a-z]{3,9})[-/, ]*(\d{4})", "dmy"),
    (r"(\d\d?)[-/ ]([a-z]{3,9})[-/ ](\d\d)", "dmy"),
    (r"([a-z]{3,9})\.? (\d\d?),? (\d{4})", "mdy"),
)


def read_date(text: str, order: str) -> datetime | None:
    """The local clock: any time zone is left out. Two digits of a year mean 1930 to 2029."""
    if len(text) > 48 or not (stamp := _STAMP.fullmatch(text.strip().lower())):
        return None
    day, hour, minute, second, half = stamp.groups("0")
    hours = _hours(hour, half)
    for form, own in _FORMS:
        if found := re.fullmatch(form, day, re.ASCII):
            field = dict(zip(own or order, found.groups(), strict=True))
            year = int(field["y"]) if len(field["y"]) == 4 else 1930 + (int(field["y"]) - 30) % 100
            named = (n for n, name in enumerate(_MONTHS.split(), 1) if name.startswith(field["m"]))
            with suppress(ValueError, OverflowError):
                month = next(named, 0) or int(field["m"])
                moment = datetime(year, month, int(field["d"]), hours, int(minute))
                return moment + timedelta(seconds=float(second))
    return None


def read_time(text: str) -> timedelta | None:
    """Hours and minutes, with or without seconds."""
    if not (found := _TIME.fullmatch(text.strip().lower())):
        return None
    sign, hour, minutes, seconds, half = found.groups("0")
    time = timedelta(hours=_hours(hour, half), minutes=int(minutes), seconds=float(seconds))
    return -time if sign else time


def _hours(hour: str, half: str) -> int:
    return int(hour) if half == "0" else int(hour) % 12 + 12 * (half == "pm")


def is_date(text: str) -> bool:
    """In either order of day and month."""
    return any(read_date(text, order) for order in DATE_ORDERS)


def readings(words: Sequence[str], order: str | None) -> list[Array]:
    """The distinct ways in which all the words are dates: none, one, or two if that is unclear."""
    if not len(words) or not is_date(words[0]):
        return []
    if len(words) > 1000 and (texts := pd.Series(words)).str.fullmatch(_ISO).all():
        with suppress(ValueError):
            return [texts.to_numpy(object).astype("datetime64[us]")]
    found = [
        [read_date(word, one) for word in words] for one in ([order] if order else DATE_ORDERS)
    ]
    distinct = found[:1] if found[0] == found[-1] else found
    return [np.array(dates, "datetime64[us]") for dates in distinct if None not in dates]


def read_dates(name: str, words: Sequence[str], order: str | None = None) -> Array:
    """The one reading of a variable's words, or a message."""
    if len(found := readings(words, order)) == 1:
        return found[0]
    if found:
        example = words[int(np.argmax(found[0] != found[1]))]
        raise InputError(
            f"In {name}, '{example}' could have the day or the month first. Say which with "
            "--date-order dmy or --date-order mdy."
        )
    if wrong := next((word for word in words if not is_date(word)), None):
        raise InputError(f"{name} has the text '{wrong[:40]}' where a date is needed.")
    raise InputError(
        f"The dates in {name} do not all have the day first, or all the month, as --date-order "
        "would say. Write them as 2020-03-15."
    )
