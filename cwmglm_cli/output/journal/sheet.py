"""A journal table as a workbook. Numbers keep all their digits; formats add stars and brackets."""

from pathlib import Path

from openpyxl import Workbook
from openpyxl.styles import Alignment, Border, Font, Side
from openpyxl.utils import get_column_letter

from cwmglm_cli.output.characters import printable
from cwmglm_cli.output.journal.layout import Cell, JournalTable


def write_xlsx(table: JournalTable, path: Path) -> None:
    book = Workbook()
    sheet, rule, last = book.active, Side("thin"), table.columns + 1
    sheet.title, sheet.sheet_view.showGridLines, book.properties.creator = "Table", False, ""

    def put(row: int, column: int, content: str | float, span: int = 1) -> None:
        cell = sheet.cell(row, column)
        if isinstance(content, str) and content:
            # Left alone, openpyxl takes =1+1 for a formula.
            cell.value, cell.data_type = printable(content), "s"
        elif not isinstance(content, str):
            cell.value = content
        if span > 1:
            sheet.merge_cells(None, row, column, row, column + span - 1)

    put(row := 1, 1, table.title, last)
    sheet.cell(1, 1).font = Font(bold=True)
    ruled, widths = [1], [12] * (last + 1)
    for part in (table.head, table.body, table.foot):
        for line in part:
            put(row := row + 1, 1, line.label)
            sheet.cell(row, 1).font = Font(italic=line.kind == "section")
            sheet.cell(row, 1).alignment = Alignment("left", indent=line.kind == "level")
            column, widths[1] = 2, max(widths[1], len(line.label) + 4)
            for cell in line.cells:
                put(row, column, cell.content, cell.span)
                sheet.cell(row, column).alignment = Alignment("right" if cell.aligned else "center")
                sheet.cell(row, column).number_format = _number_format(table, cell)
                widths[column] = max(widths[column], (len(cell.text) + 8) // cell.span)
                column += cell.span
        ruled.append(row)
    for number in ruled:
        for column in range(1, last + 1):
            sheet.cell(number, column).border = Border(bottom=rule)
    put(row + 1, 1, table.note, last)
    sheet.cell(row + 1, 1).alignment = Alignment(vertical="top", wrap_text=True)
    sheet.row_dimensions[row + 1].height = 15 * (1 + len(table.note) // sum(widths[1:]))
    for column, width in enumerate(widths[1:], 1):
        sheet.column_dimensions[get_column_letter(column)].width = min(width, 60)
    book.save(path)


def _number_format(table: JournalTable, cell: Cell) -> str:
    """An underscore leaves room for the character after it."""
    if isinstance(cell.content, str):
        return "@"
    digits = ("#,##0" if cell.grouped else "0") + ("." + "0" * cell.decimals) * bool(cell.decimals)
    marked = (
        f'"("{digits}")"' if cell.marks == "()" else digits + f'"{cell.marks}"' * bool(cell.marks)
    )
    return marked + "".join(f"_{unseen}" for unseen in table.padding(cell) * cell.aligned)
