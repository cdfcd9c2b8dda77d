"""Where the table lies among the rows of a text file or a sheet."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd

from chaingraph.data.files.raw import FileOptions
from chaingraph.data.numbers import MISSING_NUMBERS, is_number
from chaingraph.errors import DataError, counted, listing

SAMPLE = 300  # rows, from which the layout is judged
Row = list[str]
_FEWEST_TO_JUDGE = 20  # rows, for a label to be odd because it occurs only once
_MOST_PREAMBLE = 30


@dataclass(frozen=True)
class Head:
    number: int  # of the row that names the columns, from 0
    names: Row
    body: list[Row]  # the first rows below it, all as wide as the names
    notes: list[str]

    @classmethod
    def of(cls, rows: Iterable[Row], options: FileOptions) -> "Head":
        """The first row that names every column in use. What stands above it is a title."""
        cleaned = (
            (k, [cell.strip() for cell in row])
            for k, row in enumerate(rows)
            if k + 1 not in options.skip
        )
        filled = list(islice(((k, row) for k, row in cleaned if any(row)), SAMPLE))
        if len(filled) < 2:
            raise DataError(
                "There are no rows of data. A table needs a row of names and one below it."
            )
        lower = [row for _, row in filled[len(filled) // 2 :]]
        width = Counter(map(len, lower)).most_common(1)[0][0]
        uses = Counter(j for row in lower for j, cell in enumerate(row[:width]) if cell)
        needed = {j for j, count in uses.items() if 2 * count > len(lower)}
        needed -= {min(needed)} if len(needed) > 2 else set()  # row names need no name

        def unnamed(row: Row) -> int:
            shift = int(len(row) == width - 1 > 1)  # as R writes a table with row names
            named = {j + shift for j, cell in enumerate(row) if cell}
            return len(needed - named - ({0} if len(row) > 1 and named and not row[0] else set()))

        early = filled[: min(_MOST_PREAMBLE, len(filled) - 1)]
        place = min(range(len(early)), key=lambda index: unnamed(early[index][1]))
        place = _first_with_names(filled, place, width)
        for later in range(place + 1, len(early)):  # a block of details, and then the real names
            if (
                filled[later][0] > filled[later - 1][0] + 1
                and not unnamed(filled[later][1])
                and _stands_apart(filled, later, place, options)
            ):
                place = later
        number, names = filled[place]
        names = [""] * (len(names) == width - 1 > 1) + names
        body = [row + [""] * (len(names) - len(row)) for _, row in filled[place + 1 :]]
        if _stands_apart(filled, place + 1, place, options):
            raise DataError(
                f"Row {filled[place + 1][0] + 1} holds {listing(filter(None, body[0]), 4)}, which "
                "look like "
                "names or units and not like data. Leave out the row that does not name the "
                "columns: "
                f"skip={number + 1} or skip={filled[place + 1][0] + 1} (--skip)."
            )
        above = [
            " ".join(filter(None, row))
            for _, row in filled[:place]
            if not re.fullmatch("sep=.?|```.*", "".join(row))
        ]
        note = (
            f"Skipped {counted(len(above), 'row')} above the names, from {above[0][:60]!r}."
            if above
            else ""
        )
        return cls(number, names, body, [note] * bool(note))


def _first_with_names(filled: Sequence[tuple[int, Row]], place: int, width: int) -> int:
    """A full row that looks like data is not the header: then some column has no name, or all."""
    for index in range(place, -1, -1):
        row = filled[index][1]
        below = [
            {other[j] for _, other in filled[index + 1 :] if j < len(other)}
            for j in range(len(row))
        ]
        cells = [
            (cell, cell in own, is_number(cell))
            for cell, own in zip(row, below, strict=True)
            if cell
        ]
        # Years or item numbers may be names, but whole numbers that recur below are not.
        like_data = all(recurs or number for _, recurs, number in cells) and (
            any(recurs or not cell.isdigit() for cell, recurs, _ in cells) or index > 0
        )
        if not like_data and (index == place or len(cells) * 2 >= width > 2):
            return index
    number, row = filled[place]
    raise DataError(
        f"Row {number + 1} holds {listing(filter(None, row), 4)}, which look like data, and no row "
        "above "
        "it names every column. Add a row of names, or give the `delimiter`."
    )


def _stands_apart(
    filled: Sequence[tuple[int, Row]], index: int, header: int, options: FileOptions
) -> bool:
    """Whether each cell of a row is unlike the rest of its column."""
    row, names, odd = filled[index][1], filled[header][1], []
    for j, cell in (
        (j, cell) for j, cell in enumerate(row) if cell and cell.casefold() not in MISSING_NUMBERS
    ):
        rest = [other[j] for _, other in filled[index + 1 :] if j < len(other) and other[j]]
        distinct = set(rest)
        if cell in distinct or is_number(cell) or (j < len(names) and options.is_label(names[j])):
            return False
        numeric = len(rest) > 2 and sum(map(is_number, distinct)) > 0.7 * len(distinct)
        odd.append(numeric or (len(rest) >= _FEWEST_TO_JUDGE and len(distinct) < len(rest) / 4))
    return sum(odd) > 1 and sum(odd) > len(odd) / 2


def without_footer(frame: pd.DataFrame, options: FileOptions) -> tuple[pd.DataFrame, list[str]]:
    """The rows less those skipped from the end, and less any lines of text below the table."""
    tail = (
        frame.tail(SAMPLE)
        .astype(object)
        .map(lambda cell: None if pd.isna(cell) or not str(cell).strip() else cell)
    )
    filled, notes = tail.notna().to_numpy(), []
    rows = np.flatnonzero(filled.any(axis=1)).tolist()
    dropped = [rows[back] for back in options.skip if -len(rows) <= back < 0]
    rows = [row for row in rows if row not in dropped]
    while len(rows) > 1 and (filled[rows[-1]].sum() == 1 or rows[-1] - rows[-2] > 1):
        text = str((column := tail.iloc[:, int(filled[rows[-1]].argmax())]).iloc[rows[-1]])
        prose = re.match(r"```|(source|note)s?\b|.*: |(\S+\s+){3}", text, re.IGNORECASE)
        alone = filled[rows[-1]].sum() == 1 and (
            filled[rows].sum(axis=1).max() > 1 or text == "```"
        )
        if not (
            prose
            and alone
            and (column == text).sum() == 1
            and not filled[rows[:-1], : filled[rows[-1]].argmax()].any()
        ):
            break
        notes += [f"Skipped a line below the table: {text[:60]!r}."] * (text != "```")
        rows.pop()
    kept = np.arange(len(frame)) < len(frame) - len(tail)
    kept[len(frame) - len(tail) :][: rows[-1] + 1 if rows else 0] = True
    kept[len(frame) - len(tail) :][dropped] = False
    return frame if kept.all() else frame[kept], notes
