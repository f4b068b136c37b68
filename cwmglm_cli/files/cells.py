"""The type of a column of text cells: numbers in either convention, dates, times, or text."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from string import ascii_lowercase
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.data.dates import is_date, read_time, readings
from cwmglm_cli.core.data.types import as_number
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.files.tables import TEXT, Reading

_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!")
MISSING_TEXT = ("", "NA", ".", *_ERRORS, *(f".{letter}" for letter in ascii_lowercase))
# These are missing among numbers or dates, but among words they may be a level.
MISSING_NUMBER = (*MISSING_TEXT, "NaN", "nan", "N/A", "n/a", "NULL", "<NA>")
FORMULA_GUARD = r"^'('*[=+\-@\t\r])"
"""The apostrophe that keeps a spreadsheet from running a cell."""
text_cells = partial(pa.array, type=pa.large_string())
_OTHER = {".": ",", ",": "."}
_AMBIGUOUS = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
_CODE = r"^(0\d|\+\d{7,}$|-?\d{16,}$)"
LIST_OF_CHOICES = r"^\d+,\d\d?,\d"


def clean(cell: str) -> str:
    return unicodedata.normalize("NFC", cell.strip().replace("\u00a0", " "))


def decimal_mark(cells: pa.Array) -> str | None:
    """The mark that most of these cells' numbers use; None if they do not show it."""
    points, commas = (_shows_mark(cells, mark).sum() for mark in ".,")
    return "," if commas > points else "." if points else None


def plain_numbers(cells: pa.Array, mark: str) -> Array | None:
    """The cells as doubles, if each is a number with this mark and that surely loses nothing."""
    if mark == ",":
        if pc.any(pc.match_substring(cells, ".")).as_py():
            return None
        cells = pc.replace_substring(cells, ",", ".")
    try:
        numbers: Array = cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    # The search for codes is slow, so it skips 0.5 and what is short and starts otherwise.
    zero_first = _as_booleans(pc.starts_with(cells, "0")) & ~_as_booleans(
        pc.starts_with(cells, "0.")
    )
    if matches(cells.filter(pa.array(zero_first | (np.abs(numbers) >= 1e6))), _CODE).any():
        return None
    # 250.1 and 250.10 can both occur only where cells end in 0 and differ in their decimals.
    if (_as_booleans(pc.ends_with(cells, "0")) & (np.floor(numbers) < numbers)).any():
        decimals = pc.subtract(pc.binary_length(cells), pc.find_substring(cells, "."))
        return numbers if pc.min(decimals) == pc.max(decimals) else None
    return numbers


@dataclass(frozen=True)
class Cells:
    """Reads the columns of one table."""

    reading: Reading
    mark: str
    """The decimal mark that the table shows, or that its separator implies."""
    for_copy: bool
    place: Callable[[int], str]

    def column(self, name: str, cells: pa.Array, as_text: bool) -> Any:
        """`cells` has nulls for the usual missing words, unless quoted."""
        encoded = cells.dictionary_encode()
        codes = encoded.indices.fill_null(-1).to_numpy()
        words = self._cleaned(encoded.dictionary)
        absent = MISSING_NUMBER if self.reading.na_values is None else ()
        present = pc.if_else(pc.is_in(words, pa.array(absent, words.type)), None, words)
        values = None if as_text else self._booleans_or_dates(present)
        if values is None and not matches(present, LIST_OF_CHOICES).any():
            values = self._numbers(name, present, codes, as_text)
        if values is None:
            values = pd.array(pc.replace_substring_regex(words, FORMULA_GUARD, r"\1"), TEXT)
        return values.take(codes, allow_fill=True)

    def _cleaned(self, raw: pa.Array) -> pa.Array:
        words = pc.utf8_trim_whitespace(raw)
        if not pc.all(pc.string_is_ascii(words), min_count=0).as_py():
            words = pa.array([*map(clean, words.to_pylist())], words.type)
        stated = self.reading.na_values
        # A number that means missing in one column may be a value in another, so a copy keeps it.
        listed = [word for word in stated or () if not self.for_copy or np.isnan(as_number(word))]
        missing = pc.is_in(words, pa.array(("", *listed), words.type))
        if stated is None:  # A padded NA was not in quotes.
            usual = pc.is_in(words, pa.array(MISSING_TEXT, words.type))
            missing = pc.or_(missing, pc.and_(usual, pc.not_equal(words, raw)))
        return pc.if_else(missing, None, words)

    def _booleans_or_dates(self, words: pa.Array) -> Any:
        """Dates whose order is unclear stay text, until a model needs them."""
        if not len(filled := words.drop_null()):
            return None
        if len(filled) < 9 and {*pc.utf8_lower(filled).to_pylist()} <= {"true", "false"}:
            return pd.array(pc.equal(pc.utf8_lower(words), "true").to_pylist(), "boolean")
        if is_date(first := filled[0].as_py()):
            found = readings(filled.to_pylist(), self.reading.date_order)
        elif first.count(":") == 2 and None not in (times := [*map(read_time, filled.to_pylist())]):
            found = [np.array(times, "m8[us]")]
        else:
            return None
        places = np.where(matches(words, ""), np.cumsum(matches(words, "")) - 1, -1)
        return pd.array(found[0]).take(places, allow_fill=True) if len(found) == 1 else None

    def _numbers(self, name: str, words: pa.Array, codes: Array, as_text: bool) -> Any:
        """Doubles; or their plain spelling as text, if some are codes or are no number."""
        spelt = pc.replace_substring(pc.replace_substring(words, "\u202f", " "), "−", "-")
        mark = self.reading.decimal or decimal_mark(spelt) or self.mark
        stray = mark == "," and 2 * _shows_mark(spelt, ",").sum() < len(spelt)
        mark = self.mark if stray else mark  # One comma among whole numbers is a slip.
        is_number, counts = matches(spelt, _number(mark)), np.bincount(codes[codes >= 0])
        is_word = matches(words, "") & ~is_number
        if counts[is_word].sum() > (0 if self.for_copy else counts[is_number].sum()):
            return None
        grouped = is_number & matches(spelt, re.escape(_OTHER[mark]))
        unclear = grouped & matches(spelt, f"^{_AMBIGUOUS}$")
        if unclear.any() and not self.reading.decimal and not (grouped & ~unclear).any():
            if self.for_copy:
                return None
            cell, row = spelt[first := int(unclear.argmax())].as_py(), np.argmax(codes == first)
            raise InputError(
                f"{self.place(int(row))}, column {name}: '{cell}' could be "
                f"{cell.replace(',', '.')} or {re.sub('[.,]', '', cell)}. Say which mark is the "
                'decimal one, with --decimal "." or --decimal ",".'
            )
        plain = pc.replace_substring_regex(spelt, f"[{_OTHER[mark]} ']", "")
        plain = pc.if_else(is_number, pc.replace_substring(plain, ",", "."), words)
        if not (as_text or is_word.any()) and not matches(plain, _CODE).any():
            numbers = plain.cast(pa.float64()).to_numpy(zero_copy_only=False)
            fractions = np.floor(numbers) < numbers
            if len(pc.unique(plain.filter(pa.array(fractions)))) == len(
                np.unique(numbers[fractions])
            ):
                return pd.arrays.NumpyExtensionArray(numbers)
        # Spaces within a code, as in a postcode, are not thousands.
        return pd.array(pc.if_else(matches(words, "[.,]"), plain, words), TEXT)


def _number(mark: str) -> str:
    plain = rf"(\d+([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?|inf(inity)?"
    grouped = rf"[1-9]\d{{0,2}}([{_OTHER[mark]} ']\d{{3}})+([{mark}]\d*)?"
    return rf"(?i)^[+-]?({plain}|{grouped})$"


def _shows_mark(cells: pa.Array, mark: str) -> Array:
    """Which are numbers with this decimal mark, and none with the other."""
    marked = matches(cells, "[.,]") & ~matches(cells, f"^{_AMBIGUOUS}$")
    return np.asarray(marked & matches(cells, _number(mark)))


def matches(cells: pa.Array, pattern: str) -> Array:
    """Which cells hold the pattern. A null holds none, not even the empty one."""
    return _as_booleans(pc.match_substring_regex(cells, pattern))


def _as_booleans(truths: pa.Array) -> Array:
    return np.asarray(truths.fill_null(False).to_numpy(zero_copy_only=False))
