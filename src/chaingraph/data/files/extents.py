"""Limits on what a small file may grow to, which are checked before the memory is taken."""

import io
import posixpath
import re
from collections.abc import Iterator
from typing import IO, NamedTuple
from xml.etree import ElementTree
from zipfile import ZipFile

from chaingraph.errors import TooLargeError

MOST_UNPACKED = 10**9  # bytes
MOST_SPANNED = 1_000_000  # cells of a sheet that is nearly empty
_SPARSE = 100  # cells for each that has a value
_BLOCK = 2**24
_EXCEL_CELL = re.compile(rb"""<(?:\w+:)?c\s[^>]*?\br=["']([A-Z]+)(\d+)[^>]*(?<!/)>(?!</)""")
_OPEN_TAG = re.compile(rb"<table:(table|table-row|table-cell|covered-table-cell)(?=[\s/>])([^>]*)>")


class Extent(NamedTuple):
    """The last row and column of a sheet that have a value, from 1, and how many cells have one."""

    rows: int
    columns: int
    filled: int

    def check(self, title: str) -> None:
        if self.rows * self.columns > max(MOST_SPANNED, _SPARSE * self.filled):
            raise TooLargeError(
                f"The sheet {title!r} reaches to row {self.rows:,} and column {self.columns:,}, "
                f"but has only {self.filled:,} values. The limit for so empty a sheet is "
                f"{MOST_SPANNED:,} cells.",
                "Delete the stray cells beyond the table, or copy the table to a new workbook.",
            )


def unpacked(stream: IO[bytes] | io.BufferedIOBase, name: str) -> bytes:
    blocks, size = [], 0
    with stream:
        while block := stream.read(_BLOCK):
            check_unpacked(size := size + len(block), name)
            blocks.append(block)
    return b"".join(blocks)


def check_unpacked(size: int, name: str) -> None:
    if size > MOST_UNPACKED:
        raise TooLargeError(
            f"{name} unpacks to over {MOST_UNPACKED / 10**9:g} GB, which is the limit.",
            "Save the table as Parquet, which need not fit in memory, or else unpack it first.",
        )


def excel_extent(archive: ZipFile, title: str) -> Extent:
    """Measure a sheet by its cells. The size that it states counts empty ones, and may be wrong."""
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    [path, *_] = (
        posixpath.normpath(posixpath.join("/xl", targets[link]))[1:]
        for sheet in sheets
        for key, link in sheet.items()
        if sheet.get("name") == title and key.endswith("}id")
    )
    rows, letters, filled = 0, {b""}, 0
    for cell in _EXCEL_CELL.finditer(archive.read(path)):
        rows, filled = max(rows, int(cell[2])), filled + 1
        letters.add(cell[1])
    columns = max(sum((a - 64) * 26**k for k, a in enumerate(word[::-1])) for word in letters)
    return Extent(rows, columns, filled)


def open_document_extents(content: bytes) -> Iterator[tuple[str, Extent]]:
    """Measure each sheet, in which one tag may stand for many equal rows or cells."""
    title, extent, row, height, column = "", Extent(0, 0, 0), 0, 1, 0
    for match in _OPEN_TAG.finditer(content):
        tag, attributes = match.groups()
        repeated = re.search(rb'-repeated="(\d+)"', attributes)
        times = int(repeated[1]) if repeated else 1
        if tag == b"table":
            yield title, extent
            named = re.search(rb'table:name="([^"]*)"', attributes)
            title = named[1].decode(errors="replace") if named else ""
            extent, row = Extent(0, 0, 0), 0
        elif tag == b"table-row":
            row, height, column = row + times, times, 0
        else:
            column += times
            if b"value-type" in attributes:
                filled = extent.filled + min(times * height, _SPARSE)
                extent = Extent(row, max(extent.columns, column), filled)
    yield title, extent
