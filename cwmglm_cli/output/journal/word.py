"""A journal table as a Word document: three rules, and numbers on a decimal tab."""

from pathlib import Path
from typing import Any

from docx import Document
from docx.enum.section import WD_ORIENT
from docx.enum.text import WD_ALIGN_PARAGRAPH, WD_TAB_ALIGNMENT
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Inches, Pt

from cwmglm_cli.output.characters import printable
from cwmglm_cli.output.journal.layout import JournalTable, Line

# In inches, for Times at 10 points.
_DIGIT, _CELL_MARGINS, _PAGE_MARGIN = 0.07, 0.2, 1.0
_WIDEST_LABELS = 2.4


def write_docx(table: JournalTable, path: Path) -> None:
    document = Document()
    document.core_properties.author = document.core_properties.comments = ""
    normal: Any = document.styles["Normal"]
    normal.font.name, normal.font.size = "Times New Roman", Pt(10)
    normal.paragraph_format.space_after, normal.paragraph_format.line_spacing = Pt(1), 1
    title = document.add_paragraph()
    title.add_run(printable(table.title)).bold = True
    title.paragraph_format.keep_with_next, title.paragraph_format.space_after = True, Pt(6)
    widths, tab = _widths(table)
    _fit_page(document.sections[0], sum(widths))
    grid = document.add_table(0, len(widths))
    grid.autofit = False
    for column, width in zip(grid.columns, widths, strict=True):
        column.width = Inches(width)
    for part in (table.head, table.body, table.foot):
        for line in part:
            row = grid.add_row()
            for cell, span in _fill(row.cells, line, tab):
                spans_classes = line.kind == "models" and span > 1 and len(table.head) > 1
                _rule(cell, top=line is table.head[0], bottom=line is part[-1] or spans_classes)
            if part is table.head:
                row._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))
    note = document.add_paragraph()
    note.add_run(printable(table.note)).font.size = Pt(9)
    note.paragraph_format.space_before = Pt(4)
    document.save(str(path))


def _widths(table: JournalTable) -> tuple[list[float], float]:
    """Of the columns; and how far into a cell the decimal point lies."""
    lines = (*table.head, *table.body, *table.foot)
    numbers = [cell for line in lines for cell in line.cells if cell.aligned]
    before = max(len(cell.text.rstrip("*)").partition(".")[0]) for cell in numbers)
    after = max(cell.decimals + len(cell.marks) for cell in numbers)
    letters = [before + after + 1] * table.columns
    for line in table.body:
        for column, cell in enumerate(line.cells):
            letters[column] = max(letters[column], len(cell.text))
    labels = max(len(line.label) + 2 for line in lines if line.kind != "section")
    widths = [min(_WIDEST_LABELS, labels * _DIGIT + _CELL_MARGINS)]
    return widths + [count * _DIGIT + _CELL_MARGINS for count in letters], (before + 0.5) * _DIGIT


def _fit_page(section: Any, width: float) -> None:
    section.left_margin = section.right_margin = Inches(_PAGE_MARGIN)
    if (needed := Inches(width + 2 * _PAGE_MARGIN)) > section.page_width:
        section.orientation = WD_ORIENT.LANDSCAPE
        long_side = min(max(section.page_height, needed), Inches(22))
        section.page_width, section.page_height = long_side, section.page_width


def _fill(cells: Any, line: Line, tab: float) -> list[tuple[Any, int]]:
    """Returns the row's cells after any merging, each with the columns that it spans."""
    first = cells[0].merge(cells[-1]) if line.kind == "section" else cells[0]
    label, filled, column = first.paragraphs[0], [(first, 1)], 1
    label.add_run(printable(line.label)).italic = line.kind == "section" or None
    label.paragraph_format.left_indent = Inches(0.15 * (line.kind == "level"))
    label.paragraph_format.space_before = Pt(5 * (line.kind == "section"))
    for cell in line.cells:
        own = cells[column].merge(cells[column + cell.span - 1]) if cell.span > 1 else cells[column]
        paragraph, column = own.paragraphs[0], column + cell.span
        paragraph.add_run(printable(cell.text))
        if cell.aligned:  # In a table's cell, Word goes to a decimal tab by itself.
            paragraph.paragraph_format.tab_stops.add_tab_stop(Inches(tab), WD_TAB_ALIGNMENT.DECIMAL)
        else:
            paragraph.alignment = WD_ALIGN_PARAGRAPH.CENTER
        filled.append((own, cell.span))
    return filled


def _rule(cell: Any, **sides: bool) -> None:
    borders = OxmlElement("w:tcBorders")
    for side in (side for side, wanted in sides.items() if wanted):
        attributes = {qn("w:val"): "single", qn("w:sz"): "6", qn("w:color"): "000000"}
        borders.append(OxmlElement(f"w:{side}", attributes))
    if len(borders):
        cell._tc.get_or_add_tcPr().append(borders)
