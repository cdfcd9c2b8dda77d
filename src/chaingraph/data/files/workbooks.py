"""Excel and OpenDocument workbooks."""

import io
import re
import zlib
from numbers import Integral
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile, is_zipfile

import pandas as pd

from chaingraph.data.files.extents import check_unpacked, excel_extent, open_document_extents
from chaingraph.data.files.layout import Head, without_footer
from chaingraph.data.files.raw import FileOptions, Raw
from chaingraph.data.variable import as_level
from chaingraph.errors import DataError, listing, suggestion

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_MERGED_DOWN = rb'number-rows-spanned="(?!1")'


def read_workbook(content: bytes, name: str, options: FileOptions) -> Raw:
    import python_calamine as calamine

    def loaded(title: str, merges: bool) -> Any:
        # The library holds every cell up to the farthest, so that is measured first.
        if archive and "xl/workbook.xml" in archive.namelist():
            excel_extent(archive, title).check(title)
        return book.get_sheet_by_name(title, load_merged_cells=merges)

    try:
        archive = ZipFile(io.BytesIO(content)) if is_zipfile(io.BytesIO(content)) else None
        if archive:
            check_unpacked(sum(member.file_size for member in archive.infolist()), name)
        merges = not (archive and "content.xml" in archive.namelist())  # none are found in .ods
        if archive and not merges:
            _check_open_document(archive.read("content.xml"), name)
        book = calamine.load_workbook(io.BytesIO(content))
        shown = [
            s.name
            for s in book.sheets_metadata
            if s.typ == calamine.SheetTypeEnum.WorkSheet
            and s.visible == calamine.SheetVisibleEnum.Visible
        ]
        choosing = options.sheet is None and len(shown) > 1
        filled = [title for title in shown if not choosing or loaded(title, False).height > 1]
        title = _chosen(book.sheet_names, filled, name, options.sheet)
        sheet = loaded(title, merges)
        cells = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    except (calamine.CalamineError, BadZipFile, zlib.error, ParseError, KeyError) as error:
        raise DataError(
            f"Cannot read {name} as a workbook: {error}. Save it again, without a password."
        ) from error
    cells = _trimmed(cells)
    rows = [
        [cell.value if isinstance(cell, calamine.CellError) else cell for cell in row]
        for row in cells
    ]
    head = Head.of(([str(as_level(cell)) for cell in row] for row in rows), options)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges if merges else ():
        for row in rows[top + 1 : bottom + 1] if top > head.number else ():
            # A value that is merged downwards holds in each row, but a block of prose makes none.
            if left < len(row) and (left == right or not _is_blank(row)):
                row[left] = rows[top][left]
    body = [
        row
        for number, row in enumerate(rows, start=1)
        if number > head.number + 1 and number not in options.skip
    ]
    frame = pd.DataFrame(body, dtype=object).set_axis(head.names, axis="columns")
    frame, notes = without_footer(frame.mask(frame == ""), options)
    return Raw(
        frame,
        [*head.notes, *notes],
        typed=False,
        variable_labels=head.labels,
        personal=head.personal,
    )


def _check_open_document(content: bytes, name: str) -> None:
    for title, extent in open_document_extents(content):
        extent.check(title)
    if re.search(_MERGED_DOWN, content):
        raise DataError(
            f"{name} has cells that are merged downwards, which cannot be read from this format. "
            "Save it as .xlsx, or unmerge them and fill each row."
        )


def _is_blank(cells: list[Any]) -> bool:
    return cells.count("") == len(cells) or not "".join(map(str, cells)).strip()


def _trimmed(rows: list[list[Any]]) -> list[list[Any]]:
    """Return the rows without the blank cells below and beside the last values."""
    while rows and _is_blank(rows[-1]):
        rows.pop()
    width = len(rows[0]) if rows else 0
    while width and _is_blank([row[width - 1] for row in rows]):
        width -= 1
    return [row[:width] for row in rows]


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
