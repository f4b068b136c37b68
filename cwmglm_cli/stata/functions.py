"""The functions that an `if` expression may call, with Stata's meaning."""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cwmglm_cli.core.data.types import as_numbers, as_temporal
from cwmglm_cli.core.errors import InputError, did_you_mean
from cwmglm_cli.stata.comparison import compare
from cwmglm_cli.stata.operands import Array, Operand, computed, connect, to_numbers
from cwmglm_cli.stata.parsing import excerpt


class Function(NamedTuple):
    apply: Callable[..., Operand]
    least: int = 1
    most: float = 1


def call(name: str, arguments: list[Operand]) -> Operand:
    if name not in FUNCTIONS:
        raise InputError(
            f"--if has no function {excerpt(name)}().{did_you_mean(excerpt(name), FUNCTIONS)} "
            f"The functions are: {', '.join(sorted(FUNCTIONS))}."
        )
    apply, least, most = FUNCTIONS[name]
    if not least <= len(arguments) <= most:
        wanted = {least: "", math.inf: " or more"}.get(most, f" or {most}")
        raise InputError(f"{name}() takes {least}{wanted} argument(s), not {len(arguments)}.")
    return apply(*arguments)


def _numeric(formula: Callable[..., Any], least: int = 1, most: float = 1) -> Function:
    def apply(*arguments: Operand) -> Operand:
        return computed(formula(*(each.numbers() for each in arguments)), *arguments)

    return Function(apply, least, most)


def _textual(formula: Callable[..., Any], takes: str = "t", gives: type = object) -> Function:
    """`takes` has a letter an argument: t for text, n for a number."""

    def apply(*arguments: Operand) -> Operand:
        values = [
            each.text() if kind == "t" else each.numbers()
            for kind, each in zip(takes, arguments, strict=True)
        ]
        result = np.frompyfunc(formula, len(takes), 1)(*values)
        return computed(np.asarray(result, dtype=gives), *arguments)

    return Function(apply, len(takes), len(takes))


def _missing(*arguments: Operand) -> Operand:
    return computed(reduce(np.logical_or, (each.missing for each in arguments)), *arguments)


def _inlist(value: Operand, *members: Operand) -> Operand:
    return connect((compare(value, "==", member) for member in members), decisive=True)


def _inrange(value: Operand, low: Operand, high: Operand) -> Operand:
    """A missing number is in no range, and a missing bound leaves its side open."""
    above, below = (compare(a, "<=", b).values != 0 for a, b in ((low, value), (value, high)))
    inside = above & below if value.is_text else ~value.missing & (above | low.missing) & below
    return computed(inside, value, low, high)


def _cond(test: Operand, if_true: Operand, if_false: Operand) -> Operand:
    true, doubtful = test.truth()
    otherwise = if_false.text() if if_true.is_text else if_false.numbers()
    doubtful = doubtful | np.where(true, if_true.doubtful, if_false.doubtful)
    return Operand(np.where(true, if_true.values, otherwise), doubtful=doubtful)


def _round(value: Array, unit: Array | float = 1.0) -> Array:
    """Halves go up, whatever their sign."""
    return np.where(unit == 0, value, np.floor(value / np.abs(unit) + 0.5) * np.abs(unit))


def _calendar(part: Callable[[pd.DatetimeIndex], Any]) -> Function:
    def formula(days: Array) -> Array:
        dates = pd.DatetimeIndex(as_temporal(days.ravel(), "date"))
        return np.asarray(part(dates), float).reshape(days.shape)

    return _numeric(formula)


def _mdy(*fields: Operand) -> Operand:
    month, day, year = np.broadcast_arrays(*(field.numbers() for field in fields))
    parts = pd.DataFrame({"year": year.ravel(), "month": month.ravel(), "day": day.ravel()})
    days = as_numbers(pd.to_datetime(parts, errors="coerce")).reshape(day.shape)
    return replace(computed(days, *fields), temporal="date")


def _dofc(moment: Operand) -> Operand:
    """The day of a date with a time. A plain number is Stata's milliseconds."""
    days = moment.numbers() / (1 if moment.temporal or moment.is_text else 86_400_000)
    return replace(computed(np.floor(days), moment), temporal="date")


def _substr(text: str, start: float, length: float) -> str:
    if not 1 <= abs(start) <= len(text) or length < 1:
        return ""
    rest = text[int(start) - (start > 0) :]
    return rest[: int(length)] if math.isfinite(length) else rest


def _ascii_case(change: Callable[[str], str]) -> Function:
    """Stata's lower() and upper() leave accented letters alone."""
    return _textual(lambda text: re.sub("[A-Za-z]+", lambda word: change(word[0]), text))


FUNCTIONS = {
    **dict.fromkeys(("missing", "mi"), Function(_missing, 1, math.inf)),
    "inlist": Function(_inlist, 2, math.inf),
    "inrange": Function(_inrange, 3, 3),
    "cond": Function(_cond, 3, 3),
    **dict.fromkeys(("ln", "log"), _numeric(np.log)),
    "log10": _numeric(np.log10),
    "exp": _numeric(np.exp),
    "sqrt": _numeric(np.sqrt),
    "abs": _numeric(np.abs),
    "floor": _numeric(np.floor),
    "ceil": _numeric(np.ceil),
    "int": _numeric(np.trunc),
    "float": _numeric(lambda value: value.astype(np.float32)),
    "round": _numeric(_round, 1, 2),
    "mod": _numeric(lambda x, y: np.where(y > 0, x - y * np.floor(x / y), np.nan), 2, 2),
    "min": _numeric(lambda *values: reduce(np.fmin, values), 2, math.inf),
    "max": _numeric(lambda *values: reduce(np.fmax, values), 2, math.inf),
    "year": _calendar(lambda dates: dates.year),
    "quarter": _calendar(lambda dates: dates.quarter),
    "month": _calendar(lambda dates: dates.month),
    "day": _calendar(lambda dates: dates.day),
    "dow": _calendar(lambda dates: (dates.dayofweek + 1) % 7),
    "hh": _calendar(lambda dates: dates.hour),
    "mdy": Function(_mdy, 3, 3),
    "dofc": Function(_dofc),
    **dict.fromkeys(("lower", "strlower"), _ascii_case(str.lower)),
    **dict.fromkeys(("upper", "strupper"), _ascii_case(str.upper)),
    **dict.fromkeys(("trim", "strtrim"), _textual(lambda text: text.strip(" "))),
    **dict.fromkeys(("length", "strlen"), _textual(len, gives=float)),
    "strpos": _textual(lambda text, part: text.find(part) + 1, "tt", float),
    "strmatch": _textual(
        lambda text, glob: fnmatchcase(text, glob.replace("[", "[[]")), "tt", float
    ),
    "substr": _textual(_substr, "tnn"),
    "real": Function(lambda text: computed(to_numbers(text.text()), text)),
}
