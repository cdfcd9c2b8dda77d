"""Tables as a workbook or as CSV. Words stay words, and a lone figure is a number."""

import csv
import io
import re
import textwrap
from collections.abc import Sequence
from typing import Any

from chaingraph.errors import TooLargeError
from chaingraph.report.office.cells import INDENT, Cell, Sheet

_MOST_CHARACTERS, _MOST_ROWS = 32_767, 1_048_576  # that Excel holds in a cell and in a sheet
_WIDEST = 60  # characters
_LINE = 15  # points


def as_csv(sheets: Sequence[Sheet]) -> bytes:
    """Return one table by itself, or several, each under its caption and before an empty line."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    for sheet in sheets:
        rows = [list(map(Cell, sheet.headings)), *sheet.rows]
        if len(sheets) > 1:
            rows = [[Cell(sheet.caption)], *rows, []]
        writer.writerows(map(_field, row) for row in rows)
    return text.getvalue().encode("utf-8-sig")  # without the mark, Excel guesses the encoding


def _field(cell: Cell) -> str | float:
    if cell.value is not None:
        return int(cell.value) if cell.value.is_integer() and "." not in cell.text else cell.value
    # A spreadsheet would run text that starts so, even within quotation marks.
    guard = "'" if re.match(r"\s*[-+=@]", cell.typeset) else ""
    return (INDENT if cell.is_indented else "") + guard + cell.typeset


def as_xlsx(sheets: Sequence[Sheet]) -> bytes:
    """Return a workbook with a sheet for each table."""
    from openpyxl import Workbook  # most runs write none, and should not wait for the import

    book = Workbook()
    book.remove(book.active)
    book.properties.creator = None
    for place, sheet in enumerate(sheets, start=1):
        _fill(book.create_sheet(f"Table {place}"), sheet)
    book.save(content := io.BytesIO())
    return content.getvalue()


def _fill(page: Any, sheet: Sheet) -> None:
    from openpyxl.styles import Alignment, Border, Font, Side
    from openpyxl.utils import get_column_letter

    last, on_right = len(sheet.rows) + 2, sheet.on_right
    if last >= _MOST_ROWS:
        raise TooLargeError(f"{sheet.caption} has too many rows for a sheet.", "Save it as .csv.")
    widths = [min(width, _WIDEST) + 4 for width in sheet.widths]
    rule, bold = Side("thin"), Font(name="Calibri", size=11, bold=True)
    for row, cells in enumerate([sheet.heading_cells, *sheet.rows], start=2):
        for column, cell in enumerate(cells):
            target = _put(page.cell(row, column + 1), cell)
            target.alignment = Alignment(
                "right" if on_right[column] else "left",
                "bottom" if row == 2 else "top",
                wrap_text=True,
                indent=int(cell.is_indented),
            )
            if row == 2:
                target.font, target.border = bold, Border(top=rule, bottom=rule)
            elif row == last:
                target.border = Border(bottom=rule)
    for row, text in ((1, sheet.caption), (last + 1, sheet.footnotes)):
        if text:
            _put(page.cell(row, 1), Cell(text)).alignment = Alignment(
                vertical="top", wrap_text=True
            )
            page.merge_cells(start_row=row, end_row=row, start_column=1, end_column=len(widths))
            # Merged cells do not grow with their text.
            page.row_dimensions[row].height = _LINE * (1 + len(text) // sum(widths)) + 4
    page.cell(1, 1).font = bold
    lines = (len(textwrap.wrap(h, w - 3)) for h, w in zip(sheet.headings, widths, strict=True))
    page.row_dimensions[2].height = _LINE * max(1, *lines) + 4
    for column, width in enumerate(widths, start=1):
        page.column_dimensions[get_column_letter(column)].width = width
    page.freeze_panes, page.print_title_rows = "A3", "2:2"
    page.sheet_view.showGridLines = False
    page.sheet_properties.pageSetUpPr.fitToPage, page.page_setup.fitToHeight = True, 0


def _put(target: Any, cell: Cell) -> Any:
    if cell.value is not None:
        target.value, target.number_format = cell.value, cell.number_format
    elif cell.text:
        # Excel reads _x0041_ as a letter, unless its first sign is itself written in that way.
        text = re.sub(r"_(?=x[0-9A-Fa-f]{4}_)", "_x005F_", cell.typeset)
        if len(text) > _MOST_CHARACTERS:
            raise TooLargeError(
                f"The text that starts {cell.text[:30]!r} is too long for a spreadsheet's cell.",
                "Save the table as .docx or .csv.",
            )
        # The type makes it text now, and the prefix keeps it so after the cell is edited.
        target.value = text
        target.data_type, target.quotePrefix = "s", True
    return target
