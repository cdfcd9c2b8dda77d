"""Delimited text files as frames of untyped columns."""

import csv
import io
import re
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from chaingraph.errors import DataError

_DELIMITERS = ",;\t|"
_CELLS_AT_ONCE = 10_000_000
_OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".parquet", ".sav", ".dta", ".sas7bdat", ".gz", ".zip")
_LAYOUT = (
    "The first line must name the columns: remove any title above it, and quote values that hold "
    "the delimiter."
)


def read_delimited(path: Path, encoding: str | None = None) -> pd.DataFrame:
    """Columns of measurements come back as numbers, and all others as categories of text."""
    if path.suffix.lower() in _OTHER_FORMATS:
        raise DataError(f"{path.name} is not a text file. Save it as CSV, or pass a dataframe.")
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise DataError(f"Cannot open {path}: {error.strerror}. Check the path.") from error
    try:
        return _parse(raw, encoding or _encoding(raw, path))
    except (LookupError, UnicodeError) as error:
        raise DataError(f"Cannot decode {path.name}: {error}. Give its `encoding`.") from error
    except (pd.errors.ParserError, csv.Error) as error:
        cause = str(error).strip().rpartition("C error: ")[2]
        raise DataError(f"Cannot split {path.name} into columns: {cause}. {_LAYOUT}") from error


def _encoding(raw: bytes, path: Path) -> str:
    from charset_normalizer import from_bytes

    best = from_bytes(raw, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
    if best is None:
        raise DataError(f"{path.name} is not text in UTF-8, UTF-16 or cp1252. Give its `encoding`.")
    return best.encoding


def _parse(raw: bytes, encoding: str) -> pd.DataFrame:
    def stream() -> io.TextIOWrapper:
        text = io.TextIOWrapper(io.BytesIO(raw), encoding)
        if text.read(1) != "\ufeff":
            text.seek(0)
        return text

    lines = list(islice(filter(str.strip, stream()), 200))
    if len(lines) < 2:
        raise DataError("The file has no rows of data. It needs a header line and a row or more.")
    delimiter = max(_DELIMITERS, key=lambda d: len(next(csv.reader(lines, delimiter=d))))
    header, *rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    if len(header) == 1 and any(re.search("[;\t]", line) for line in lines):
        raise DataError(
            f"The first line, {header[0]!r}, is one name for several columns. {_LAYOUT}"
        )
    if rows and len(rows[0]) > len(header):
        raise DataError(
            f"The first line has {len(header)} fields and the next has {len(rows[0])}. {_LAYOUT}"
        )
    # Measurements are slow to parse as text, but labels must keep their spelling.
    labels = [j for j in range(len(header)) if not _are_measurements([r[j : j + 1] for r in rows])]
    with pd.read_csv(
        stream(),
        sep=delimiter,
        header=0,
        names=range(len(header)),
        dtype=dict.fromkeys(labels, "category"),
        keep_default_na=False,
        na_values=[""],
        skipinitialspace=True,
        low_memory=False,
        chunksize=max(1, _CELLS_AT_ONCE // len(header)),
    ) as reader:
        chunks = list(reader)
    columns = {j: _joined([chunk[j] for chunk in chunks]) for j in range(len(header))}
    return pd.DataFrame(columns).set_axis(header, axis="columns")


def _are_measurements(fields: list[list[str]]) -> bool:
    distinct = {text for field in fields for text in field}
    return len(distinct) > 50 and sum("." in text or text.isdigit() for text in distinct) > 50


def _joined(parts: "list[pd.Series[Any]]") -> "pd.Series[Any]":
    if len(parts) > 1 and isinstance(parts[0].dtype, pd.CategoricalDtype):
        # A chunk that is all missing has categories of another type.
        alike = [part.cat.set_categories(part.cat.categories.astype(object)) for part in parts]
        return pd.Series(pd.api.types.union_categoricals(alike))
    return pd.concat(parts, ignore_index=True)
