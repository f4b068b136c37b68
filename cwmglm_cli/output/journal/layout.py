"""A journal table as a value that each format can set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pkgutil import resolve_name
from typing import Any, Literal, NamedTuple


class Cell(NamedTuple):
    """A number lines up on its decimal point, unless it spans columns. Text is centred."""

    content: str | float = ""
    decimals: int = 0
    marks: str = ""
    """Stars, or `()` around a standard error."""
    span: int = 1
    grouped: bool = False
    """Whether thousands are set apart."""

    @property
    def aligned(self) -> bool:
        return not isinstance(self.content, str) and self.span == 1

    @property
    def text(self) -> str:
        if isinstance(self.content, str):
            return self.content
        digits = f"{self.content:z{',' * self.grouped}.{self.decimals}f}"
        return f"({digits})" if self.marks == "()" else digits + self.marks


class Line(NamedTuple):
    kind: Literal["models", "heading", "section", "term", "level", "error"]
    label: str
    cells: Sequence[Cell] = ()


@dataclass(frozen=True)
class JournalTable:
    """What `table` returns. A notebook shows it."""

    title: str
    head: Sequence[Line] = field(repr=False)
    body: Sequence[Line] = field(repr=False)
    foot: Sequence[Line] = field(repr=False)
    note: str = field(repr=False)
    models: Sequence[Mapping[str, Any]] = field(repr=False)
    estimates: Sequence[Mapping[str, Any]] = field(repr=False)
    """The rows that are shown, in full, each with its `model`."""
    warnings: tuple[str, ...] = ()

    @property
    def columns(self) -> int:
        """Apart from that of the labels."""
        return sum(cell.span for cell in self.head[0].cells)

    @cached_property
    def _tails(self) -> tuple[int, int, bool]:
        cells = [cell for line in (*self.body, *self.foot) for cell in line.cells if cell.aligned]
        stars = max(cell.marks.count("*") for cell in cells)
        return max(cell.decimals for cell in cells), stars, any(c.marks == "()" for c in cells)

    def padding(self, cell: Cell) -> str:
        """What a right-aligned number lacks, unseen, of the longest tail after a decimal point."""
        decimals, stars, brackets = self._tails
        digits = "." * (not cell.decimals) + "0" * (decimals - cell.decimals)
        return (
            digits + "*" * (stars - cell.marks.count("*")) + ")" * (brackets and cell.marks != "()")
        )

    def _repr_html_(self) -> str:
        return str(
            resolve_name("cwmglm_cli.output.html:rendered")("journal", table=self, page=False)
        )
