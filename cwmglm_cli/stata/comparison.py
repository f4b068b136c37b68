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
_YEARS = range(1850, 2100)
_FIRST_DAY_OF_2050 = 32_873
_TEMPORAL = {"date": "a date", "time": "a time of day", "period": "a count of Stata periods"}


def compare(left: Operand, relation: str, right: Operand) -> Operand:
    """As in Stata, a missing number is greater than any other."""
    holds = _RELATIONS[relation]
    if relation in _ORDERINGS and left.is_text and right.is_text:
        left, right = _ranked(left, right)
    left, right = _in_terms_of(left, right), _in_terms_of(right, left)
    both_numbers = relation in _ORDERINGS and _spells_numbers(left) and _spells_numbers(right)
    if left.is_text and right.is_text and not both_numbers:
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
    return any(map(is_date, _some_words(operand)))


def _spells_numbers(operand: Operand) -> bool:
    """Of a variable. Text in quotes is always text."""
    if not operand.is_text or not operand.values.ndim:
        return False
    return not (np.isnan(to_numbers(operand.values)) & ~operand.missing).any()


def _some_words(operand: Operand) -> list[str]:
    return [word for word in pd.unique(operand.values.ravel())[:50] if word]


def _as_times(operand: Operand) -> Operand:
    times = {word: read_time(word) for word in pd.unique(operand.values.ravel()) if word}
    if wrong := [word for word, time in times.items() if time is None]:
        raise InputError(
            f"In --if, {operand.description} has '{excerpt(wrong[0])}', which is no time."
        )
    seconds = {word: time.total_seconds() for word, time in times.items() if time is not None}
    values = np.vectorize(lambda word: seconds.get(word, np.nan), [float])(operand.values)
    return replace(operand, values=values, temporal="time")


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
    """Text whose order is not the alphabet's: the levels of a category, dates and times."""
    if _spells_dates(left) and _spells_dates(right):
        return left.dates(), right.dates()
    if all(any(read_time(w) is not None for w in _some_words(side)) for side in (left, right)):
        return _as_times(left), _as_times(right)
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
    if other.temporal == "time":
        return _as_times(operand)
    if operand.values.ndim:
        return operand
    text = operand.values.item()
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
    # Without its quotes 2020-03-15 is 2002, and other programs count seconds.
    is_number = one.temporal == "date" and not other.values.ndim and not other.temporal
    size = abs(other.numbers()) if is_number else 0
    if size > _LAST_DAY or (size < _YEARS.stop and (size % 1 or size in _YEARS)):
        raise InputError(
            f"In --if, {one.description} is a date, and {other.numbers():.15g} is a number. Write "
            "td(15mar2020) or tc(15mar2020 14:30). If it was in quotes, the shell removed them."
        )
    if one.temporal == "date" and other.values.ndim and not other.temporal:
        least = np.fmin.reduce(other.numbers(), initial=np.inf)
        if _FIRST_DAY_OF_2050 < least < np.inf:
            raise InputError(
                f"In --if, {other.description} holds numbers from {least:.0f} on, which are not "
                "days since 1960. If they are dates, save them in a date format."
            )
