"""Reading delimited text, such as CSV."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from chaingraph.data.files.broken_rows import checked_short_rows, stray_quote, swallows_rows
from chaingraph.data.files.layout import SAMPLE, Head, without_footer
from chaingraph.data.files.raw import FileOptions, Raw
from chaingraph.data.numbers import are_plain_measurements
from chaingraph.data.totals import names_a_total
from chaingraph.data.variable import as_level
from chaingraph.errors import DataError
from chaingraph.notes import Note
from chaingraph.numerics.tables.table import code_type
from chaingraph.progress import tracked

_DELIMITERS = "\t;|,"  # a comma is the likeliest to turn up inside values
_CELLS_AT_ONCE = 8_000_000
_SMALL = 2_000_000  # bytes, up to which whole numbers are read as text
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# What cp1252 makes of the UTF-8 for Latin letters and for typographic punctuation.
_TRAILING = bytes(range(0x80, 0xC0)).decode("cp1252", "ignore")
_GARBLED = f"[ÂÃÄÅ][{_TRAILING}]|â€[{_TRAILING}]"


def read_delimited(content: bytes, name: str, options: FileOptions) -> Raw:
    """Read delimited text. Measurements may come back as numbers, and the rest as categories."""
    try:
        return _parsed(content, options.encoding or _encoding(content), options)
    except (LookupError, UnicodeError) as error:
        raise DataError(f"Cannot decode {name}: {error}. Give its `encoding`.") from error
    except (pd.errors.ParserError, csv.Error) as error:
        cause = str(error).strip().rpartition("C error: ")[2]
        if unclosed := re.fullmatch(r"EOF inside string starting at row (\d+)", cause):
            cause = f"a quote in row {int(unclosed[1]) + 1} is never closed"
        raise DataError(
            f"Cannot split {name} into columns: {cause}. Put quotes round any value that holds the "
            "delimiter, and close each quote. Or give the `delimiter`, or `skip` the row."
        ) from error


def _encoding(content: bytes) -> str:
    from charset_normalizer import from_bytes

    # A table is not prose, so how messy it looks says nothing.
    fitting = from_bytes(content, cp_isolation=_ENCODINGS, threshold=math.inf)
    possible = {encoding for match in fitting for encoding in match.could_be_from_charset}
    # Bytes that suit none are a fault of their own column.
    return min(possible, key=_ENCODINGS.index, default=_ENCODINGS[0])


def _parsed(content: bytes, encoding: str, options: FileOptions) -> Raw:
    def stream() -> io.TextIOWrapper:
        # A byte that cannot be decoded is a fault of its own column, which `_bad_text` finds.
        text = io.TextIOWrapper(io.BytesIO(content), encoding, errors="replace")
        if text.read(1) != "\ufeff":
            text.seek(0)
        return text

    def records() -> Iterator[list[str]]:
        number = 0
        try:
            for row in csv.reader(stream(), delimiter=delimiter, skipinitialspace=True):
                number += 1
                yield row
        except csv.Error as error:
            raise csv.Error(f"{error} in row {number + 1}") from error

    def check_quotes(row: int, cell: str) -> None:
        if swallows_rows(cell, delimiter, width, spaced):
            raise stray_quote(row + 1, cell)

    lines = list(islice(filter(str.strip, stream()), SAMPLE))
    if sum(line.count("\0") for line in lines) > len(lines):
        raise DataError(
            "This is not a text file. If it is a workbook or the like, give its name the right "
            "ending, such as .xlsx. If it is text, give its `encoding`."
        )
    delimiter = options.delimiter or _delimiter(lines)
    sample = "".join(lines)
    spaced = 10 * sample.count(delimiter + " ") > 9 * sample.count(delimiter)
    head = Head.of(records(), options)
    width = len(head.names)
    for number, row in enumerate(islice(records(), head.number + 1)):
        for cell in row if number + 1 not in options.skip else ():
            check_quotes(number, cell)
    skipped = sorted({*range(head.number + 1), *(row - 1 for row in options.skip if row > 0)})
    # Measurements are slow to parse as text, but labels must keep their spelling.
    quick = options.decimal != ","
    labels = [
        j
        for j, name in enumerate(head.names)
        if not (
            quick
            and not options.is_label(name)
            and are_plain_measurements([row[j] for row in head.body])
        )
    ]
    # Small whole numbers are parsed as numbers too, and then spelt again.
    codes = {
        j
        for j in labels
        if quick
        and len(content) > _SMALL
        and not options.is_label(head.names[j])
        and re.fullmatch(r"( [1-9]?\d)+", "".join(f" {row[j]}" for row in head.body if row[j]))
    }
    chunks = _chunks(stream(), delimiter, width, labels, codes, skipped)
    portions = list(tracked(chunks, content.count(b"\n") * width // _CELLS_AT_ONCE + 1, "Rows"))
    cells = pd.DataFrame(
        {j: _joined([chunk[j] for chunk in portions]) for j in range(width + 1)}, copy=False
    )
    numbers = np.setdiff1d(np.arange(len(cells) + len(skipped)), skipped, assume_unique=True)
    cells.index = pd.Index(numbers[: len(cells)])
    for position in cells:
        for number, cell in _matching(cells[position], "\n").items():
            check_quotes(number, cell)
    if len(extra := _matching(cells.iloc[:, width], r"\S")):
        number, cell = next(iter(extra.items()))
        raise pd.errors.ParserError(f"row {number + 1} has a value beyond the last name, {cell!r}")
    frame, notes = _whole_rows(
        cells.iloc[:, :width].set_axis(head.names, axis="columns"), records, options
    )
    guessed = encoding == "cp1252" and not options.encoding
    return Raw(
        frame,
        [*head.notes, *notes],
        typed=False,
        doubtful_points=delimiter == ";",
        has_points=any(frame.dtypes == np.float64),
        variable_labels=head.labels,
        personal=head.personal,
        faults=dict(_bad_text(frame, encoding, guessed)),
    )


def _whole_rows(
    frame: pd.DataFrame, records: Callable[[], Iterator[list[str]]], options: FileOptions
) -> tuple[pd.DataFrame, list[Note]]:
    """Return the rows of the table, without blank lines and footers, and check the short ones."""
    if frame.iloc[:, -1].notna().all():
        return without_footer(frame, options)
    # pandas pads a short row, and does not say so.
    shapes = np.array([(len(row), row[-1:] == [""]) for row in records()])
    widths, ends_empty = shapes[:, 0], shapes[:, 1] > 0
    is_blank = (widths[frame.index] <= 1) & frame.iloc[:, 0].isna().to_numpy()
    frame, notes = without_footer(frame[~is_blank] if is_blank.any() else frame, options)
    body = frame.iloc[:-1] if len(frame) and names_a_total(frame.iloc[-1, 0]) else frame
    trims = not (ends_empty[body.index] & (widths[body.index] > 1)).any()
    return frame, [*notes, *checked_short_rows(body, widths[body.index], trims)]


def _matching(column: "pd.Series[Any]", pattern: str) -> dict[int, str]:
    """Return each distinct text that matches, by the first row that has it."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        texts = column.dtype.categories.tolist()
    else:
        texts = [cell for cell in column if isinstance(cell, str)] if column.dtype == object else []
    if not (matches := list(filter(re.compile(pattern).search, texts))):
        return {}
    firsts = column[column.isin(matches)].drop_duplicates()
    return dict(zip(firsts.index.tolist(), firsts, strict=True))


def _bad_text(frame: pd.DataFrame, encoding: str, guessed: bool) -> Iterator[tuple[str, DataError]]:
    """Yield each column that was not decoded as it was written, with the error that says so."""
    pattern = _GARBLED if guessed else "\ufffd"
    for name, column in frame.items():
        garbled = {f"row {k + 1}": cell for k, cell in _matching(column, pattern).items()}
        if re.search(pattern, str(name)):
            garbled["its name"] = str(name)
        if not garbled:
            continue
        where, cell = next(iter(garbled.items()))
        finding = f"{name} has {cell[:40]!r} in {where}"
        if guessed:
            error = DataError(
                f"{finding}. That is UTF-8, but other bytes of the file are not.",
                "Save the file in one encoding, or pass encoding='utf-8' (--encoding).",
            )
        else:
            error = DataError(
                f"{finding}, some of which is not {encoding.replace('_', '-')}.",
                "Correct its text, or give the file's `encoding`.",
            )
        yield str(name), error


def _delimiter(lines: list[str]) -> str:
    """Return the delimiter that splits the most lines into the same number of cells."""
    if lines and (declared := re.fullmatch(r'"?sep=(.)"?\n', lines[0])):
        return declared[1]

    def regularity(delimiter: str) -> int:
        widths = Counter(
            len(row) for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        )
        width, count = widths.most_common(1)[0] if lines else (0, 0)
        # Rows may stop short of their last empty cells.
        return (
            2 * count + sum(n for w, n in widths.items() if w > 1 and w != width)
            if width > 1
            else 0
        )

    best = max(_DELIMITERS, key=regularity)
    spaced = len(lines) > 2 and regularity(" ") >= 2 * len(lines) - 1
    return " " if spaced and not regularity(best) else best if regularity(best) else ","


def _chunks(
    text: io.TextIOWrapper,
    delimiter: str,
    width: int,
    labels: list[int],
    numeric: set[int],
    skipped: list[int],
) -> "Iterator[dict[Any, Any]]":
    with pd.read_csv(
        text,
        sep=delimiter,
        header=None,
        names=range(width + 1),  # the last must stay empty
        skiprows=skipped,
        skip_blank_lines=False,  # so that each row's number is known
        dtype=dict.fromkeys({*labels, width} - numeric, object),  # "category" would make 01 into 1
        keep_default_na=False,
        na_values=[""],
        skipinitialspace=True,
        low_memory=False,
        chunksize=max(1, _CELLS_AT_ONCE // width),
    ) as reader:
        for chunk in reader:
            if not isinstance(chunk.index, pd.RangeIndex):
                raise pd.errors.ParserError(
                    "the first row of data has more cells than there are names"
                )
            columns: dict[Any, Any] = dict(chunk.items())
            for position in (*labels, width):
                codes, distinct = pd.factorize(columns[position].to_numpy())
                if distinct.dtype != object:
                    distinct = np.array([str(as_level(value)) for value in distinct], dtype=object)
                columns[position] = codes.astype(code_type(len(distinct))), distinct
            yield columns


def _joined(parts: list[Any]) -> Any:
    if not isinstance(parts[0], tuple):
        return np.concatenate([part.to_numpy() for part in parts])
    place, labels = pd.factorize(np.concatenate([distinct for _, distinct in parts]))
    starts, kind = np.cumsum([0, *(len(distinct) for _, distinct in parts)]), code_type(len(labels))
    codes = [
        np.append(place[start:end], -1).astype(kind).take(part_codes)
        for (part_codes, _), start, end in zip(parts, starts, starts[1:], strict=False)
    ]
    return pd.Categorical.from_codes(
        np.concatenate(codes), pd.Index(labels, dtype=object), validate=False
    )
