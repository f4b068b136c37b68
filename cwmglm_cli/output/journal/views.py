"""A journal table as text, Markdown, LaTeX, JSON and CSV."""

import re
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import Any

import pandas as pd

from cwmglm_cli.output.journal.layout import Cell, JournalTable, Line
from cwmglm_cli.output.markup import latex_text
from cwmglm_cli.output.tables import INDENT, Row, Table
from cwmglm_cli.output.view import View


def tables(table: JournalTable, view: View) -> list[Table]:
    """Formats that cannot span columns put a model's figures under its first class."""

    def texts(line: Line) -> list[str]:
        return [text for cell in line.cells for text in (cell.text, *[""] * (cell.span - 1))]

    header = [": ".join(filter(None, own)) for own in zip(*map(texts, table.head), strict=True)]
    rows: list[Row] = [
        line.label
        if line.kind == "section"
        else (INDENT * (line.kind == "level") + line.label, *texts(line))
        for line in (*table.body, Line("section", "Fit"), *table.foot)
    ]
    return [Table(table.title, ("", *header), rows, [table.note] * bool(table.note))]


def record(table: JournalTable, view: View) -> dict[str, Any]:
    """Each model's figures, and the estimates that are shown."""
    return {"models": table.models, "warnings": table.warnings, "estimates": table.estimates}


def frame(table: JournalTable, view: View) -> pd.DataFrame:
    """The estimates that are shown."""
    return pd.DataFrame([*map(dict, table.estimates)])


def latex(table: JournalTable) -> str:
    """A `table` environment, which needs only booktabs."""
    lines = [r"% Needs \usepackage{booktabs}", r"\begin{table}[htbp]", r"\centering", r"\small"]
    lines += [rf"\caption{{{latex_text(table.title)}}}"] * bool(table.title)
    lines += [rf"\begin{{tabular}}{{l{'r' * table.columns}}}", r"\toprule"]
    for part in (table.head, table.body, table.foot):
        lines += [text for line in part for text in _latex_lines(table, line)] + [r"\midrule"]
    lines[-1:] = [r"\bottomrule", r"\end{tabular}"]
    lines += [rf"\par\smallskip{{\footnotesize {latex_text(table.note)}\par}}"] * bool(table.note)
    return "\n".join([*lines, r"\end{table}", ""])


def _latex_lines(table: JournalTable, line: Line) -> Iterator[str]:
    label = latex_text(line.label)
    if line.kind == "section":
        yield rf"\addlinespace\multicolumn{{{table.columns + 1}}}{{l}}{{\textit{{{label}}}}} \\"
        return
    is_text = line.kind in ("models", "heading")
    cells = (_latex_cell(table, cell, is_text) for cell in line.cells)
    yield " & ".join([r"\quad " * (line.kind == "level") + label, *cells]) + r" \\"
    if line.kind == "models" and len(table.head) > 1:
        ends = list(accumulate((cell.span for cell in line.cells), initial=1))
        yield "".join(rf"\cmidrule(lr){{{a + 1}-{b}}}" for a, b in pairwise(ends))


def _latex_cell(table: JournalTable, cell: Cell, is_text: bool) -> str:
    text = latex_text(cell.text)
    text = text if is_text else re.sub(r"(?<!\w)-(?=\d)", "$-$", text)
    if cell.aligned:
        padding = table.padding(cell)
        return text + rf"\phantom{{{padding}}}" * bool(padding)
    return rf"\multicolumn{{{cell.span}}}{{c}}{{{text}}}" if text or cell.span > 1 else ""
