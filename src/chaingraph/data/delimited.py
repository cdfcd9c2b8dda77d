"""Delimited text files as frames of untyped columns."""

import csv
import io
import re
from collections.abc import Callable
from functools import partial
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


def read_delimited(
    path: Path,
    encoding: str | None = None,
    decimal: str | None = None,
    is_label: Callable[[str], bool] = lambda _: False,
) -> pd.DataFrame:
    """Columns of measurements come back as numbers, and all others as categories of text."""
    if path.suffix.lower() in _OTHER_FORMATS:
        raise DataError(f"{path.name} is not a text file. Save it as CSV, or pass a dataframe.")
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise DataError(f"Cannot open {path}: {error.strerror}. Check the path.") from error
    try:
        return _parse(raw, encoding or _encoding(raw, path), decimal, is_label)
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


def _parse(
    raw: bytes, encoding: str, decimal: str | None, is_label: Callable[[str], bool]
) -> pd.DataFrame:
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
    samples = [{row[j].strip() for row in rows if j < len(row)} - {""} for j in range(len(header))]
    coded = [is_label(name.strip()) for name in header]
    if delimiter == ";" and decimal is None:
        for name, sample, is_coded in zip(header, samples, coded, strict=True):
            _check_points(name, set() if is_coded else sample)
    # Measurements are slow to parse as text, but labels must keep their spelling.
    labels = [
        j
        for j, sample in enumerate(samples)
        if decimal or coded[j] or not _are_measurements(sample)
    ]
    with pd.read_csv(
        stream(),
        sep=delimiter,
        header=0,
        names=range(len(header)),
        dtype=dict.fromkeys(labels, object),  # with "category", pandas 3.1 would read 01 as 1
        keep_default_na=False,
        na_values=[""],
        skipinitialspace=True,
        low_memory=False,
        chunksize=max(1, _CELLS_AT_ONCE // len(header)),
    ) as reader:
        chunks = [_compacted(chunk, labels) for chunk in reader]
    columns = {j: _joined([chunk[j] for chunk in chunks]) for j in range(len(header))}
    for j in (j for j in columns if decimal and not coded[j]):
        columns[j] = columns[j].map(
            partial(_plain_number, decimal=str(decimal)), na_action="ignore"
        )
    return pd.DataFrame(columns).set_axis(header, axis="columns")


def _are_measurements(sample: set[str]) -> bool:
    return sum("." in text or text.isdigit() for text in sample) > 50


def _check_points(name: str, sample: set[str]) -> None:
    """Files with semicolons often come from places that write a thousand as 1.000."""
    grouped = all(re.fullmatch(r"0|-?[1-9]\d{0,2}(\.\d{3})*|[^\d]*", text) for text in sample)
    if grouped and (pointed := sorted(text for text in sample if re.search(r"\d\.", text))):
        raise DataError(
            f"In {name}, the point in {pointed[0]} could mark decimals or thousands. "
            "Give the decimal mark: decimal='.' or decimal=',' (--decimal)."
        )


def _plain_number(text: str, decimal: str) -> str:
    thousands = "[,' \xa0\u202f]" if decimal == "." else "[.' \xa0\u202f]"
    number = rf"[-+]?(\d{{1,3}}({thousands}\d{{3}})+|\d*)([{decimal}]\d+)?([eE][-+]?\d+)?"
    if re.fullmatch(number, text.strip()):
        return re.sub(thousands, "", text).replace(decimal, ".")
    return text


def _compacted(chunk: pd.DataFrame, labels: list[int]) -> "dict[Any, pd.Series[Any]]":
    columns = dict(chunk.items())
    for position in labels:
        codes, distinct = pd.factorize(columns[position].to_numpy())
        columns[position] = pd.Series(
            pd.Categorical.from_codes(codes, pd.Index(distinct, dtype=object))
        )
    return columns


def _joined(parts: "list[pd.Series[Any]]") -> "pd.Series[Any]":
    if isinstance(parts[0].dtype, pd.CategoricalDtype):
        return pd.Series(pd.api.types.union_categoricals(parts))
    return pd.concat(parts, ignore_index=True)
