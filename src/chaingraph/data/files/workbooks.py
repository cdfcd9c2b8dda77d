"""Excel and OpenDocument workbooks."""

import io
import re
from numbers import Integral
from zipfile import ZipFile, is_zipfile

import pandas as pd

from chaingraph.data.files.layout import Head, without_footer
from chaingraph.data.files.raw import FileOptions, Raw
from chaingraph.data.variable import as_level
from chaingraph.errors import DataError, listing, suggestion

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_MERGED_DOWN = rb'number-rows-spanned="(?!1")'


def read_workbook(content: bytes, name: str, options: FileOptions) -> Raw:
    import python_calamine as calamine

    try:
        book = calamine.load_workbook(io.BytesIO(content))
        shown = [
            s.name
            for s in book.sheets_metadata
            if s.typ == calamine.SheetTypeEnum.WorkSheet
            and s.visible == calamine.SheetVisibleEnum.Visible
        ]
        filled = [
            title
            for title in shown
            if book.get_sheet_by_name(title, load_merged_cells=False).height > 1
        ]
        merges = not _is_open_document(content)  # the library finds none in those
        title = _chosen(book.sheet_names, filled, name, options.sheet)
        sheet = book.get_sheet_by_name(title, load_merged_cells=merges)
        cells = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    except calamine.CalamineError as error:
        raise DataError(
            f"Cannot read {name} as a workbook: {error}. Save it again, without a password."
        ) from error
    if not merges and re.search(_MERGED_DOWN, ZipFile(io.BytesIO(content)).read("content.xml")):
        raise DataError(
            f"{name} has cells that are merged downwards, which cannot be read from this format. "
            "Save it as .xlsx, or unmerge them and fill each row."
        )
    rows = [
        [cell.value if isinstance(cell, calamine.CellError) else cell for cell in row]
        for row in cells
    ]
    head = Head.of(([str(as_level(cell)) for cell in row] for row in rows), options)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges if merges else ():
        for row in rows[top + 1 : bottom + 1] if top > head.number and left == right else ():
            row[left] = rows[top][left]  # a value that is merged downwards holds in each row
    body = [
        row
        for number, row in enumerate(rows, start=1)
        if number > head.number + 1 and number not in options.skip
    ]
    frame = pd.DataFrame(body, dtype=object).set_axis(head.names, axis="columns")
    frame, notes = without_footer(frame.mask(frame == ""), options)
    return Raw(frame, [*head.notes, *notes], typed=False)


def _is_open_document(content: bytes) -> bool:
    file = io.BytesIO(content)
    return is_zipfile(file) and "content.xml" in ZipFile(file).namelist()


def _chosen(titles: list[str], filled: list[str], name: str, sheet: object) -> str:
    if sheet is None:
        if len(filled) > 1:
            raise DataError(
                f"{name} has the sheets {listing(map(repr, filled))}. Choose one with `sheet` "
                "(--sheet)."
            )
        return (filled or titles)[0]
    if sheet in titles:
        return str(sheet)
    if (
        isinstance(sheet, Integral | str)
        and str(sheet).isdecimal()
        and 1 <= int(sheet) <= len(titles)
    ):
        return titles[int(sheet) - 1]
    raise DataError(
        f"{name} has no sheet {sheet!r}. {suggestion(sheet, titles)} Numbers count from 1."
    )
