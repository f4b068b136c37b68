"""Comparisons in an `if` expression: both sides are first brought to one type."""

import operator
from dataclasses import replace

import numpy as np
import pandas as pd

from cwmglm_cli.core.data.dates import is_date, read_time
from cwmglm_cli.core.data.types import LARGEST_EXACT_INTEGER
from cwmglm_cli.core.errors import InputError, did_you_mean
from cwmglm_cli.stata.operands import Array, Operand, computed, to_numbers
from cwmglm_cli.stata.parsing import excerpt

_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_RELATIONS = {"==": operator.eq, "!=": operator.ne, "~=": operator.ne, **_ORDERINGS}
_LAST_DAY = 2_936_549  # 31 December 9999
_FIRST_DAY_OF_2050 = 32_873
_TEMPORAL = {"date": "a date", "time": "a time of day", "period": "a count of Stata periods"}


def compare(left: Operand, relation: str, right: Operand) -> Operand:
    """As in Stata, a missing number is greater than any other."""
    holds = _RELATIONS[relation]
    if relation in _ORDERINGS and left.is_text and right.is_text:
        left, right = _ranked(left, right)
    left, right = _in_terms_of(left, right), _in_terms_of(right, left)
    if left.is_text and right.is_text:
        return computed(holds(left.values, right.values), left, right)
    left, right = _as_numbers(left), _as_numbers(right)
    _check_units(left, right)
    _check_units(right, left)
    absent = left.missing | right.missing
    found = holds(_exact(left), _exact(right))
    result = np.where(absent, holds(left.missing, right.missing), found)
    # Comparing with `.` itself asks about missing values, so they come as no surprise.
    asked = any(side.values.ndim == 0 and side.missing for side in (left, right))
    doubtful = left.doubtful | right.doubtful | (absent & (not asked))
    return Operand(result.astype(float), doubtful=doubtful)


def _as_numbers(operand: Operand) -> Operand:
    """It stays text if it spells numbers, since those may be too long for a double."""
    if operand.is_text and operand.values.ndim and _spells_dates(operand):
        return operand.dates()
    numbers = operand.numbers()
    long = operand.is_text and (np.abs(numbers) >= LARGEST_EXACT_INTEGER).any()
    return operand if long else replace(operand, values=numbers)


def _spells_dates(operand: Operand) -> bool:
    return is_date(next(filter(None, operand.values.flat), ""))


def _exact(operand: Operand) -> Array:
    """Python's integers where doubles would merge identifiers."""
    if operand.is_text:
        pairs = zip(operand.values, operand.numbers().tolist(), strict=True)
        return np.array([int(word) if word.isdecimal() else value for word, value in pairs], object)
    if operand.description.isdecimal() and not operand.values.ndim:
        long = operand.values >= LARGEST_EXACT_INTEGER
        return np.array(int(operand.description), object) if long else operand.values
    return operand.values


def _ranked(left: Operand, right: Operand) -> tuple[Operand, Operand]:
    """Text whose order is not the alphabet's: the levels of a category, and dates."""
    if _spells_dates(left) and _spells_dates(right):
        return left.dates(), right.dates()
    if not (levels := left.levels or right.levels):
        return left, right

    def ranks(side: Operand) -> Operand:
        places = (
            pd.Index(levels).get_indexer(pd.Index(side.values.ravel())).reshape(side.values.shape)
        )
        if ((places < 0) & ~side.missing).any():
            raise InputError(
                f"In --if, {side.description} is not among the levels {', '.join(levels[:12])}."
            )
        return replace(side, values=np.where(places < 0, np.nan, places), labels={})

    return ranks(left), ranks(right)


def _in_terms_of(operand: Operand, other: Operand) -> Operand:
    """Text beside a date or a time is one, and a label stands for its code."""
    if not operand.is_text:
        return operand
    if other.temporal == "date":
        return operand.dates(other.date_order)
    if operand.values.ndim:
        return operand
    text = operand.values.item()
    if other.temporal == "time" and (time := read_time(text)) is not None:
        return Operand(np.array(time.total_seconds()), temporal="time")
    codes = [code for code, label in other.labels.items() if label == text]
    if other.is_text:
        is_label = len(codes) == 1 and text not in other.labels
        return Operand(np.array(codes[0], object)) if is_label else operand
    if not other.labels:
        return operand
    if not codes:
        raise InputError(
            f'{other.description} has no value labelled "{excerpt(text)}".'
            + did_you_mean(excerpt(text), other.labels.values())
        )
    code = to_numbers(np.array(codes[0], dtype=object))
    if len(codes) > 1 or not abs(code) < np.inf:
        raise InputError(
            f'"{excerpt(text)}" does not label one number of {other.description}. '
            "Compare with the number, or use missing()."
        )
    return Operand(code)


def _check_units(one: Operand, other: Operand) -> None:
    if one.temporal and other.temporal and one.temporal != other.temporal:
        raise InputError(
            f"In --if, {one.description} is {_TEMPORAL[one.temporal]} and {other.description} is "
            f"{_TEMPORAL[other.temporal]}, so they do not compare."
        )
    if one.temporal == "date" and not other.values.ndim and abs(other.numbers()) > _LAST_DAY:
        raise InputError(
            f"In --if, {one.description} counts days from 1960, and {other.description} is past "
            "any date. Write td(15mar2020) or tc(15mar2020 14:30)."
        )
    if one.temporal == "date" and other.values.ndim and not other.temporal:
        least = np.fmin.reduce(other.numbers(), initial=np.inf)
        if _FIRST_DAY_OF_2050 < least < np.inf:
            raise InputError(
                f"In --if, {other.description} holds numbers from {least:.0f} on, which are not "
                "days since 1960. If they are dates, save them in a date format."
            )
