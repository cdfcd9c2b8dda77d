"""Reading delimited text, such as CSV."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from chaingraph.data.files.layout import SAMPLE, Head, without_footer
from chaingraph.data.files.raw import FileOptions, Raw
from chaingraph.data.files.short_labels import read_short_labels
from chaingraph.data.numbers import are_plain_measurements
from chaingraph.errors import DataError
from chaingraph.numerics.tables.table import code_type
from chaingraph.progress import tracked

_DELIMITERS = "\t;|,"  # a comma is the likeliest to turn up inside values
_CELLS_AT_ONCE = 4_000_000
_SMALL = 2_000_000  # bytes, up to which every column is read as text


def read_delimited(content: bytes, name: str, options: FileOptions) -> Raw:
    """Read delimited text. Measurements may come back as numbers, and the rest as categories."""
    try:
        return _parsed(content, options.encoding or _encoding(content, name), options)
    except (LookupError, UnicodeError) as error:
        raise DataError(f"Cannot decode {name}: {error}. Give its `encoding`.") from error
    except (pd.errors.ParserError, csv.Error) as error:
        cause = str(error).strip().rpartition("C error: ")[2]
        raise DataError(
            f"Cannot split {name} into columns: {cause}. Put quotes round any value that holds the "
            "delimiter, and close each quote. Or give the `delimiter`, or `skip` the row."
        ) from error


def _encoding(content: bytes, name: str) -> str:
    from charset_normalizer import from_bytes

    fitting = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0)
    # Bytes are seldom valid UTF-8 by chance.
    best = next(
        (match for match in fitting if "utf_8" in match.could_be_from_charset), fitting.best()
    )
    if best is None:
        raise DataError(
            f"{name} is not text in UTF-8, UTF-16 or cp1252. Give its `encoding`. If it is a "
            "workbook or the like, give a path that ends in .xlsx or the like."
        )
    return best.encoding


def _parsed(content: bytes, encoding: str, options: FileOptions) -> Raw:
    def stream() -> io.TextIOWrapper:
        text = io.TextIOWrapper(io.BytesIO(content), encoding)
        if text.read(1) != "\ufeff":
            text.seek(0)
        return text

    lines = list(islice(filter(str.strip, stream()), SAMPLE))
    if sum(line.count("\0") for line in lines) > len(lines):
        raise DataError(
            "This is not a text file. If it is a workbook or the like, give its name the right "
            "ending, such as .xlsx. If it is text, give its `encoding`."
        )
    delimiter = options.delimiter or _delimiter(lines)
    head = Head.of(csv.reader(stream(), delimiter=delimiter, skipinitialspace=True), options)
    # Measurements are slow to parse as text, but labels must keep their spelling.
    quick = len(content) > _SMALL and options.decimal != ","
    labels = [
        j
        for j, name in enumerate(head.names)
        if not (
            quick
            and not options.is_label(name)
            and are_plain_measurements([row[j] for row in head.body])
        )
    ]
    skipped = {*range(head.number + 1), *(row - 1 for row in options.skip if row > 0)}
    columns: list[Any] | None = None
    if len(content) > _SMALL and len(labels) == len(head.names) and _has_plain_head(stream(), head):
        columns = read_short_labels(
            (line for k, line in enumerate(stream()) if k not in skipped), delimiter, head
        )
    if columns is None:
        rows_at_once = max(1, _CELLS_AT_ONCE // len(head.names))
        chunks = _chunks(stream(), delimiter, len(head.names), labels, skipped, rows_at_once)
        portions = list(tracked(chunks, content.count(b"\n") // rows_at_once + 1, "Rows"))
        columns = [_joined([chunk[j] for chunk in portions]) for j in range(len(head.names))]
    frame, notes = without_footer(
        pd.DataFrame(dict(enumerate(columns)), copy=False).set_axis(head.names, axis="columns"),
        options,
    )
    return Raw(frame, [*head.notes, *notes], typed=False, doubtful_points=delimiter == ";")


def _has_plain_head(text: io.TextIOWrapper, head: Head) -> bool:
    """Say whether each row down to the names takes only one line."""
    return not any(line.count('"') % 2 for line in islice(text, head.number + 1))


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
    skipped: set[int],
    rows: int,
) -> "Iterator[dict[Any, Any]]":
    with pd.read_csv(
        text,
        sep=delimiter,
        header=None,
        names=range(width + 1),  # the last must stay empty
        skiprows=sorted(skipped),
        dtype=dict.fromkeys([*labels, width], object),  # with "category", 01 would be read as 1
        keep_default_na=False,
        na_values=[""],
        skipinitialspace=True,
        low_memory=False,
        chunksize=rows,
    ) as reader:
        for chunk in reader:
            if not isinstance(chunk.index, pd.RangeIndex):
                raise pd.errors.ParserError(
                    "the first row of data has more cells than there are names"
                )
            if len(extra := chunk[width].dropna()):
                raise pd.errors.ParserError(
                    f"row {extra.index[0] + 1} of the data has a value beyond the last name, "
                    f"{extra.iloc[0]!r}"
                )
            columns: dict[Any, Any] = dict(chunk.items())
            for position in labels:
                codes, distinct = pd.factorize(columns[position].to_numpy())
                for text in (text for text in distinct if "\n" in text):
                    if text.count(delimiter) == text.count("\n") * (width - 1) > 1:
                        raise pd.errors.ParserError(
                            f"a quote before {text[:30]!r} runs over whole rows"
                        )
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
