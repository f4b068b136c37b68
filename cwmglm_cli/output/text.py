"""Tables as text of a given width. A number is never cut or wrapped.

What does not fit gives way in this order: remarks move under their row, decimal points stop lining
up, long names get a line of their own, and the columns continue in a further panel. The layout is
ours because Rich's own tables cut or fold numbers, and take seconds over thousands of rows.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from textwrap import wrap

lazy from rich.cells import cell_len
lazy from rich.style import Style

from cwmglm_cli.output.characters import printable
from cwmglm_cli.output.tables import Table

Line = tuple[str, str]
"""Text, and its Rich style."""

_GAP = 2
_NARROWEST_NAME = 10
_FRACTION = re.compile(r"(?<=\d)(\.\d.*|\D*)$")


def text(tables: Iterable[Table], width: int = 80, styled: bool = False) -> str:
    """The tables, one under another."""
    width = max(width, 40)
    lines = [line for table in tables for line in (*_lines(table, width), ("", ""))][:-1]
    if styled:
        return "".join(Style.parse(style).render(line) + "\n" for line, style in lines)
    return "".join(line + "\n" for line, _ in lines)


def _lines(table: Table, width: int) -> Iterator[Line]:
    yield from _paragraph(table.title, width, "bold")
    yield from _Grid(table, width).lines() if table.header else _facts(table, width)
    for note in table.notes:
        yield from _paragraph(note, width)


def _facts(table: Table, width: int) -> Iterator[Line]:
    names = [_length(row[0]) for row in table.rows if not isinstance(row, str)]
    indent = min(max(names, default=0), width // 3) + _GAP
    for row in table.rows:
        if isinstance(row, str):
            yield from _paragraph(row, width, "bold")
            continue
        name, lines = printable(row[0]), _paragraph(row[1], width, indent=indent)
        if lines and _length(name) + _GAP <= indent:
            lines[0] = _left(name, indent) + lines[0][0][indent:], ""
            yield from lines
        else:
            yield from (*_paragraph(name, width), *lines)


class _Grid:
    """The header is row 0. Headings keep their place among the rows."""

    def __init__(self, table: Table, width: int) -> None:
        self.table, self.width = table, width
        self.rows = (table.header, *table.rows)
        cells = [row for row in self.rows if not isinstance(row, str)]
        self.columns = [list(map(printable, column)) for column in zip(*cells, strict=True)]
        self.remarks = self.columns.pop() if table.remarks else [""] * len(cells)
        self.widths = [max(map(_length, column)) for column in self.columns]
        self._narrow_names()
        self._align_points()

    def _span(self, columns: Iterable[int]) -> int:
        return sum(self.widths[column] + _GAP for column in columns) - _GAP

    def _align_points(self) -> None:
        stubs = self.table.stubs
        aligned = [[name, *_by_point(cells)] for name, *cells in self.columns[stubs:]]
        widths = self.widths[:stubs] + [max(map(_length, column)) for column in aligned]
        if sum(widths) + _GAP * (len(widths) - 1) <= self.width:
            self.columns[stubs:], self.widths = aligned, widths

    def _narrow_names(self) -> None:
        excess = self._span(range(len(self.widths))) - self.width
        if excess > 0 and self.table.stubs:
            room = self.widths[0] - excess
            room = room if room >= _NARROWEST_NAME else self.width // 3
            fitting = [size for size in map(_length, self.columns[0]) if size <= room]
            self.widths[0] = max(fitting, default=0)

    def _panels(self) -> list[list[int]]:
        """As few as fit, and of even size."""
        stubs, numbers = range(self.table.stubs), range(self.table.stubs, len(self.columns))
        panels = [list(stubs)]
        for parts in range(1, len(numbers) + 1):
            size = -(-len(numbers) // parts)
            panels = [[*stubs, *numbers[i : i + size]] for i in range(0, len(numbers), size)]
            if all(self._span(panel) <= self.width for panel in panels):
                break
        return panels

    def lines(self) -> Iterator[Line]:
        *earlier, last = self._panels()
        for panel in earlier:
            yield from self._panel(panel, [""] * len(self.remarks))
            yield "", ""
        yield from self._panel(last, self.remarks)

    def _panel(self, panel: Sequence[int], remarks: Sequence[str]) -> Iterator[Line]:
        span = self._span(panel)
        beside = [r for r in map(_length, remarks) if r and span + _GAP + r <= self.width]
        rule = "─" * (span + (_GAP + max(beside) if beside else 0)), "dim"
        index = 0
        yield rule
        for row in self.rows:
            if isinstance(row, str):
                yield from _paragraph(row, self.width, "bold cyan")
                continue
            yield from self._row(index, panel, remarks[index])
            if index == 0:
                yield rule
            index += 1
        yield rule

    def _row(self, index: int, panel: Sequence[int], remark: str) -> Iterator[Line]:
        cells, style = [], "" if index else "bold"
        for column in panel:
            cell, size = self.columns[column][index], self.widths[column]
            if _length(cell) > size:
                yield from _paragraph(cell, self.width, style)
                cell = ""
            padding = " " * (size - _length(cell))
            cells.append(cell + padding if column < self.table.stubs else padding + cell)
        if not (line := (" " * _GAP).join(cells)).strip() and not remark:
            return
        if _length(line) + _GAP + _length(remark) <= self.width:
            yield (line + " " * _GAP + remark).rstrip(), style
        else:
            yield line.rstrip(), style
            yield from _paragraph(remark if index else "", self.width, indent=2 * _GAP)


def _by_point(cells: Sequence[str]) -> list[str]:
    """Pad on the right, so that right-aligned numbers have their units in one column."""
    tails = [len(found[0]) if (found := _FRACTION.search(cell)) else 0 for cell in cells]
    longest = max(tails, default=0)
    return [
        cell if cell.strip("()").isalpha() else cell + " " * (longest - tail)
        for cell, tail in zip(cells, tails, strict=True)
    ]


def _paragraph(words: str, width: int, style: str = "", indent: int = 0) -> list[Line]:
    words = printable(words)
    room = max((width - indent) * len(words) // max(_length(words), 1), 1)
    lines = wrap(words, room, break_on_hyphens=False)
    return [(" " * indent + line, style) for line in lines]


def _left(cell: str, width: int) -> str:
    return cell + " " * (width - _length(cell))


def _length(cell: str) -> int:
    """In a terminal's cells, of which a Chinese character takes two."""
    if cell.isascii() or max(cell) < "\u0300":
        return len(cell)
    return cell_len(cell)
