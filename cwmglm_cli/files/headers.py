"""Find the column names among the first rows of a text file or a sheet."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import islice
from statistics import median_high

from cwmglm_cli.core.data.dates import is_date
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.files.cells import FORMULA_GUARD, MISSING_NUMBER
from cwmglm_cli.files.tables import Reading

SAMPLE_ROWS = 200
_NUMBER = re.compile(r"[+-]?[.,]?\d[\d.,]*([eE][+-]?\d+)?")

TextRows = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Header:
    first_data_row: int
    names: tuple[str, ...]
    repeated: frozenset[str] = frozenset()

    def positions(self, names: Sequence[str], file: str) -> list[int]:
        if len(names) < len(self.names) and (unclear := self.repeated.intersection(names)):
            raise InputError(
                f"{file} has several columns named {min(unclear)}. Rename all but one."
            )
        position = {name: index for index, name in enumerate(self.names)}
        return [position[name] for name in names]


def find_header(rows: TextRows, reading: Reading, file: str) -> Header:
    """The names, and where the data begin."""
    if reading.no_header:
        first = next((index for index, row in enumerate(rows) if not _is_comment(row)), 0)
        width = Counter(map(len, rows[first:])).most_common(1)[0][0]
        return name_columns([""] * width, first, rows[first:])
    index = _header_row(rows, reading.hints, file)
    return name_columns(rows[index], index + 1, rows[index + 1 :])


def _header_row(rows: TextRows, hints: Sequence[str], file: str) -> int:
    """The first row that holds the most of the variables asked for, and spans the table."""
    filled = [sum(map(bool, row)) for row in rows]
    usual = median_high(filled[-50:])
    widest = max(map(len, rows[len(rows) // 2 :]))

    has_number = [any(map(_NUMBER.fullmatch, row)) for row in rows] + [False]

    def rank(index: int) -> tuple[int, ...]:
        row = rows[index]
        indexed = len(row) > 1 and not row[0] and all(row[1:])  # As R and pandas write it.
        spans = usual < 2 * (filled[index] + indexed) <= 2 * widest and not _is_comment(row)
        if not (matches := hints_held(row, hints)):
            return 0, spans
        exact = {cell.casefold() for cell in row} & {hint.casefold() for hint in hints}
        return matches, spans, not has_number[index], len(exact), has_number[index + 1]

    # Once several rows of numbers have passed, the header has too.
    data = [index for index in range(len(rows)) if filled[index] > 2 and has_number[index]]
    best = max(range(data[10] if len(data) > 10 else len(rows)), key=rank)
    cells = [cell for cell in rows[best] if cell]
    values = all(cell in MISSING_NUMBER or _NUMBER.fullmatch(cell) for cell in cells)
    if values and not set(cells) & set(hints):
        raise InputError(
            f"{file} starts with numbers, not column names. "
            "With --no-header its columns are named v1, v2, ..."
        )
    return best


def hints_held(row: Sequence[str], hints: Sequence[str]) -> int:
    cells = [cell.casefold() for cell in row if cell]
    patterns = {hint.casefold().replace("~", "*") + "*" for hint in hints if hint.strip("*?~")}
    inexact = patterns - {f"{cell}*" for cell in cells}
    matched = sum(any(fnmatchcase(cell, pattern) for cell in cells) for pattern in inexact)
    return len(patterns) - len(inexact) + matched


def name_columns(cells: Sequence[str], first_data_row: int, body: TextRows) -> Header:
    """A blank or a repeated name becomes v1, v2, ... by its place, as in Stata."""
    # A filled column past the last name counts only if the header has a blank cell for it.
    width = max([_extent(cells), *(min(_extent(row), len(cells)) for row in body)])
    counts = Counter(cells[:width])
    names: dict[str, None] = {}
    for position, cell in enumerate(cells[:width], 1):
        name = re.sub(FORMULA_GUARD, r"\1", cell)
        if not name or name in names:
            name = f"v{position}"
            while name in counts:
                name += "_"
        names[name] = None
    repeated = frozenset(name for name, count in counts.items() if name and count > 1)
    return Header(first_data_row, tuple(names), repeated)


def further_header_rows(body: TextRows) -> int:
    """How many rows under the names give units or questions: words above numbers and dates."""

    def is_value(cell: str) -> bool:
        return bool(_NUMBER.fullmatch(cell)) or is_date(cell)

    def holds_values(place: int) -> bool:
        cells = {row[place] for row in body[3:20] if place < len(row)}.difference(MISSING_NUMBER)
        return bool(cells) and all(map(is_value, cells))

    for count, row in enumerate(body[:3]):
        words = (i for i, cell in enumerate(row) if cell not in MISSING_NUMBER and holds_values(i))
        recurs = (c and [c] == later[i : i + 1] for later in body[3:] for i, c in enumerate(row))
        if any(map(is_value, row)) or any(recurs) or len([*islice(words, 2)]) < 2:
            return count
    return len(body[:3])


def _extent(row: Sequence[str]) -> int:
    return next((index for index in range(len(row), 0, -1) if row[index - 1]), 0)


def _is_comment(row: Sequence[str]) -> bool:
    return row[0].startswith(("# ", "##", "sep=", "```"))
