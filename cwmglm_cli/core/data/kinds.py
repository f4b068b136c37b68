"""Guess a column's distribution from its values, for models whose variables are not named."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.data.dates import is_date
from cwmglm_cli.core.data.roles import Role
from cwmglm_cli.core.data.table import Source, column_of, read_table
from cwmglm_cli.core.data.types import as_number, stata_unit, type_of, typed

DISTRIBUTIONS = ("xnormal", "xpoisson", "xbinomial", "xmultinomial")

_MOST_CODES = 10
_MOST_WORDS = 50
_ROWS_A_CODE = 5
_LEAST_COUNT_VALUES = 6
_LARGEST_COUNT_MEAN = 10
_IDENTIFIER_NAME = r"(?i:(.*[\W_])?id([\W_].*)?)|.*[a-z](ID|Id)"


def read_column(source: Source, name: str) -> tuple[Array, list[str] | None]:
    """The selected rows as numbers with NaN for blanks, and the words if they code text."""
    table = read_table(source, {name: Role()})
    return table.columns[name].astype(float, copy=False), table.words.get(name)


def is_coded(source: Source, name: str, distinct: Array) -> bool:
    """Whether the file says that each of these numbers stands for a category."""
    labels = source.frame.attrs.get("value_labels", {}).get(name, {})
    declared = isinstance(column_of(source.frame, name).dtype, pd.CategoricalDtype)
    return bool(len(distinct)) and (declared or set(distinct.tolist()) <= set(labels))


def categorical_kind(distinct: Array, coded: bool) -> str | None:
    """The distribution of numbers that can only be categories: codes, or just two values."""
    if distinct.tolist() == [0, 1]:
        return "xbinomial"
    return "xmultinomial" if coded or len(distinct) == 2 else None


def column_kind(source: Source, name: str) -> str:
    """One of `DISTRIBUTIONS`, or else the reason to leave the column out."""
    column_type = type_of(typed(column_of(source.frame, name)))
    period = stata_unit(source.frame.attrs.get("stata_formats", {}).get(name))
    if column_type in ("date", "time") or period:
        return "dates"
    values, words = read_column(source, name)
    complete, values = not np.isnan(values).any(), values[~np.isnan(values)]
    if not len(values):
        return "always missing"
    if words is not None:
        return _text_kind([words[int(code)] for code in values], column_type)
    distinct = np.unique(values)
    if len(distinct) == 1:
        return "xnormal"
    if len(distinct) > 2 and (distinct % 1).any():
        return _by_recurrence(values, distinct)
    coded = is_coded(source, name, distinct)
    if len(distinct) <= _MOST_WORDS and (kind := categorical_kind(distinct, coded)):
        return kind
    if len(distinct) > _MOST_CODES and coded:
        return "an identifier"
    return _whole_kind(name, values, distinct, complete)


def _text_kind(cells: list[str], column_type: str) -> str:
    counts = Counter(cells)
    words = [word for word in counts if np.isnan(as_number(word))]
    if words and all(map(is_date, counts)):
        return "dates"
    many = len(counts) > _MOST_CODES
    if many and 0 < 2 * sum(counts[word] for word in words) < len(cells):
        return f"numbers mixed with text such as '{words[0][:20]}'"
    if many and not words and column_type != "category":
        codes = any(re.match(r"[+0]\d|\d{16}", word) for word in counts)
        return "an identifier" if codes else "xnormal"
    if len(counts) > max(2, min(_MOST_WORDS, len(cells) / 2)):
        return "an identifier or free text"
    return "xmultinomial"


def _whole_kind(name: str, values: Array, distinct: Array, complete: bool) -> str:
    unique = complete and len(distinct) == len(values)
    serial = unique and (np.ptp(distinct) == len(values) - 1 or (np.diff(values) > 0).all())
    if re.fullmatch(_IDENTIFIER_NAME, name) or (serial and len(values) > _MOST_CODES):
        return "an identifier"
    mean = values.mean()
    # A rating from 0 to 10 is not a count: it has no thin tail, and nothing may be drawn past it.
    thin_tail = mean < min(_LARGEST_COUNT_MEAN, distinct[-1] / 3)
    if distinct[0] == 0 and len(distinct) >= _LEAST_COUNT_VALUES and thin_tail:
        return "xpoisson"
    return _by_recurrence(values, distinct)


def _by_recurrence(values: Array, distinct: Array) -> str:
    few = len(distinct) <= min(_MOST_CODES + 1, len(values) / _ROWS_A_CODE)
    return "xmultinomial" if few else "xnormal"
