"""A table as a value that any format can render, and the numbers that go in its cells."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

MISSING = "."
INDENT = "  "
"""Before a row's name, it sets the row under the one above."""

Row = Sequence[str] | str
"""A cell for each column; or one string, which is a heading across them all."""


@dataclass(frozen=True)
class Table:
    """All of its text is plain: each renderer escapes it."""

    title: str
    header: Sequence[str]
    """Empty for a list of facts, whose rows are a name and a value."""
    rows: Sequence[Row]
    notes: Sequence[str] = ()
    stubs: int = 1
    """How many columns name the row. They are text; the others hold numbers."""
    remarks: bool = False
    """Whether the last column is text too."""

    @property
    def columns(self) -> int:
        return len(self.header) or 2

    def is_numeric(self, column: int) -> bool:
        """Whether a column holds numbers, which align to the right."""
        is_remark = self.remarks and column == self.columns - 1
        return bool(self.header) and column >= self.stubs and not is_remark


def significant(value: float | None, error: float | None = None) -> str:
    """A number of any size, to at least four significant digits and two of its standard `error`."""
    if value is None or not math.isfinite(value):
        return MISSING
    if value == 0:
        return "0"
    size = math.floor(math.log10(abs(value)))
    resolved = min(size - math.floor(math.log10(error)) + 2, 15) if error else 0
    if size < -4 or size >= max(9, resolved):
        return f"{value:.{min(max(4, resolved), 7 if size < 15 else 4) - 1}e}"
    digits = max(min(max(size + 5, 4), 6), resolved)
    return f"{value:.{max(digits - size - 1, 0)}f}"


def fixed(value: float | None, decimals: int = 3) -> str:
    """A number whose differences matter more than its size, such as a log-likelihood or a share."""
    if value is None or not math.isfinite(value):
        return MISSING
    return f"{value:z.{decimals}f}" if abs(value) < 1e12 else f"{value:.6e}"


def statistic(value: float | None) -> str:
    """A z or chi-square."""
    return f"{value:.1e}" if value and abs(value) >= 1e6 else fixed(value, 2)


def p_value(value: float | None) -> str:
    """A p-value, which is never shown as zero."""
    return "<0.001" if value is not None and value < 0.001 else fixed(value)


def count(value: int | None) -> str:
    """A whole number."""
    return MISSING if value is None else f"{value:,}"


def counted(number: int, noun: str, plural: str = "") -> str:
    """`1 start`, `2 starts`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
