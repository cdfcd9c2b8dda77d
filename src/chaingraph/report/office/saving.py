"""Saving tables in the format that a file's name asks for."""

from collections.abc import Mapping

import pandas as pd

from chaingraph.errors import ModelError
from chaingraph.files import Destination, writable, write
from chaingraph.report.office.cells import Sheet
from chaingraph.report.office.spreadsheets import as_csv, as_xlsx
from chaingraph.report.office.word import as_docx

_WRITERS = {".docx": as_docx, ".xlsx": as_xlsx, ".csv": as_csv}
TABLE_ENDINGS = tuple(_WRITERS)


def save_tables(tables: Mapping[str, pd.DataFrame], path: Destination) -> None:
    """Write some tables, each under its caption."""
    writer = _WRITERS[writable(path, TABLE_ENDINGS).suffix.lower()]
    if not tables:
        raise ModelError("This result has no table to save.", "Use `to_markdown` or `to_html`.")
    write(path, writer([Sheet.of(caption, frame) for caption, frame in tables.items()]))
