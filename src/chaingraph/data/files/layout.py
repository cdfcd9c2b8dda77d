"""Where the table lies among the rows of a text file or a sheet."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
import pandas as pd

from chaingraph.data.files.exports import Export, export_at
from chaingraph.data.files.raw import FileOptions
from chaingraph.data.numbers import MISSING_NUMBERS, is_number
from chaingraph.errors import DataError, listing
from chaingraph.notes import Note, inform

SAMPLE = 300  # rows, from which the layout is judged
Row = list[str]
_FEWEST_TO_JUDGE = 10  # rows, for a label to be odd because it occurs only once
_MOST_PREAMBLE = 30


@dataclass(frozen=True)
class Head:
    number: int  # of the last row of the header, from 0
    names: Row
    body: list[Row]  # the first rows below it, all as wide as the names
    notes: list[Note]
    labels: dict[str, str] = field(default_factory=dict)
    personal: frozenset[str] = frozenset()

    @classmethod
    def of(cls, rows: Iterable[Row], options: FileOptions) -> "Head":
        """Find the first row that names every column in use. What stands above it is a title."""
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
            shift = int(len(row) == width - 1 > 1 and width - 1 in uses)  # R's row names
            named = {j + shift for j, cell in enumerate(row) if cell}
            return len(needed - named - ({0} if len(row) > 1 and named and not row[0] else set()))

        early = filled[: min(_MOST_PREAMBLE, len(filled) - 1)]
        place = min(range(len(early)), key=lambda index: unnamed(early[index][1]))
        given = None if options.header is None else _place_of(options.header, filled)
        for start in range(place + 1) if given is None else [given]:
            if export := export_at([row for _, row in filled[start:]]):
                return cls._of_export(filled, start, export)
        if given is not None:
            return cls._at(filled, given, width - 1 in uses, width)
        place = _first_with_names(filled, place, width)
        for later in range(place + 1, len(early)):  # a block of details, and then the real names
            if (
                filled[later][0] > filled[later - 1][0] + 1
                and not unnamed(filled[later][1])
                and _stands_apart(filled, later, place, options)
            ):
                place = later
        if _stands_apart(filled, place + 1, place, options):
            first, (second, cells) = filled[place][0] + 1, filled[place + 1]
            raise DataError(
                f"Row {second + 1} holds {listing(filter(None, cells), 4)}, which look like names "
                "or units and not like data. Leave out the row that does not name the columns: "
                f"skip={first} or skip={second + 1} (--skip). If it is data, pass header={first}."
            )
        return cls._at(filled, place, width - 1 in uses, width)

    @classmethod
    def _of_export(cls, filled: Sequence[tuple[int, Row]], place: int, export: Export) -> "Head":
        if not (below := filled[place + export.rows :]):
            raise DataError(f"There are no rows of data below the header of {export.tool}.")
        last = filled[place + export.rows - 1][0]
        head = cls._at([*filled[:place], (last, export.names), *below], place, False, 0)
        note = inform("survey export", tool=export.tool, rows=export.rows)
        return cls(
            head.number, head.names, head.body, [*head.notes, note], export.labels, export.personal
        )

    @classmethod
    def _at(cls, filled: Sequence[tuple[int, Row]], place: int, full: bool, width: int) -> "Head":
        """Make the head whose names are at this place.

        Most rows have `width` cells, and `full` says that the last of those is in use.
        """
        (number, names), body = filled[place], [row for _, row in filled[place + 1 :]]
        if len(names) == width - 1 > 1 and full:
            firsts = [row[0] for row in body]
            if all(map(is_number, firsts)) and firsts[0] not in ("0", "1"):
                raise DataError(
                    f"The rows have {width} cells, but there are {len(names)} names. If the first "
                    "cell names the row, give it a name too. If a number has a decimal comma, put "
                    "it in quotes."
                )
            names = ["", *names]
        above = [
            " ".join(filter(None, row))
            for _, row in filled[:place]
            if not re.fullmatch("sep=.?|```.*", "".join(row))
        ]
        notes = (
            [inform("rows above the names", rows=len(above), first=above[0][:60])] if above else []
        )
        if body[1:] and re.fullmatch(r"[-–—=:]+", "".join(body[0])):  # a rule, or a lack of units
            number, body = filled[place + 1][0], body[1:]
            notes.append(inform("dashes below the names", row=number + 1))
        return cls(number, names, [row + [""] * (len(names) - len(row)) for row in body], notes)


def _place_of(header: int, filled: Sequence[tuple[int, Row]]) -> int:
    for place, (number, _) in enumerate(filled[:-1]):
        if number + 1 == header:
            return place
    raise DataError(f"Row {header} holds no names with data below them. Check `header`.")


def _first_with_names(filled: Sequence[tuple[int, Row]], place: int, width: int) -> int:
    """Return the nearest row at or above `place` that holds names, or raise if there is none.

    A full row that looks like data is not the header. It was picked only because the true header
    leaves some column unnamed, or because there is no header.
    """
    for index in range(place, -1, -1):
        row = filled[index][1]
        below = [
            {other[j] for _, other in filled[index + 1 :] if j < len(other)}
            for j in range(len(row))
        ]
        cells = [
            (cell, cell in column, is_number(cell))
            for cell, column in zip(row, below, strict=True)
            if cell
        ]
        # Years or item numbers may be names, if they rise and do not recur below.
        whole = [int(cell) for cell, recurs, _ in cells if cell.isdecimal() and not recurs]
        numbering = index == 0 and len(whole) == len(cells) and whole == sorted(set(whole))
        like_data = all(recurs or number for _, recurs, number in cells) and not numbering
        # A person may have a value of their own, such as a name, but none that is out of place.
        usual = sum(recurs or number for _, recurs, number in cells)
        if usual and not numbering:
            like_data |= not any(_is_out_of_place(filled, index, j) for j in range(len(row)))
        if index and 2 * sum(map(bool, filled[index - 1][1])) > width:
            like_data |= 2 * usual > len(cells)
        if not like_data and (index == place or len(cells) * 2 >= width > 2):
            return index
    number, row = filled[place]
    raise DataError(
        f"Row {number + 1} holds {listing(filter(None, row), 4)}, which look like data, and no "
        "row above it names every column. Add a row of names, or give the `delimiter`. If these "
        f"are the names, pass header={number + 1} (--header)."
    )


def _is_out_of_place(filled: Sequence[tuple[int, Row]], index: int, j: int) -> bool:
    """Say whether a cell is more like the name of its column than like one of its values."""
    row = filled[index][1]
    cell, rest = row[j], [other[j] for _, other in filled[index + 1 :] if other[j:] and other[j]]
    distinct = set(rest)
    if not cell or not rest or cell in distinct or cell.casefold() in MISSING_NUMBERS:
        return False
    if cell.isdecimal():  # a year, the number of an item, or a time above its measurements
        neighbours = {str(int(cell) - 1), str(int(cell) + 1)}.intersection(
            row[max(j - 1, 0) : j + 2]
        )
        return bool(neighbours or re.fullmatch(r"(19|20)\d\d", cell)) or not any(
            value.lstrip("-").isdecimal() for value in distinct
        )
    if is_number(cell):
        return False
    values = {value for value in distinct if value.casefold() not in MISSING_NUMBERS}
    has_digits = re.compile(r"\d").search
    numbered = all(map(has_digits, values)) and not has_digits(cell)
    return numbered or 2 * sum(map(is_number, values)) > len(values) or 2 * len(values) < len(rest)


def _stands_apart(
    filled: Sequence[tuple[int, Row]], index: int, header: int, options: FileOptions
) -> bool:
    """Say whether most cells of a row are unlike the rest of their columns."""
    row, names, odd = filled[index][1], filled[header][1], []
    for j, cell in (
        (j, cell) for j, cell in enumerate(row) if cell and cell.casefold() not in MISSING_NUMBERS
    ):
        rest = [other[j] for _, other in filled[index + 1 :] if j < len(other) and other[j]]
        distinct = set(rest)
        if cell in distinct or is_number(cell) or (j < len(names) and options.is_label(names[j])):
            return False
        numeric = len(rest) > 2 and sum(map(is_number, distinct)) > 0.7 * len(distinct)
        odd.append(numeric or (len(rest) >= _FEWEST_TO_JUDGE and len(distinct) < len(rest) / 3))
    return sum(odd) > 1 and sum(odd) > len(odd) / 2


def without_footer(frame: pd.DataFrame, options: FileOptions) -> tuple[pd.DataFrame, list[Note]]:
    """Drop the rows skipped from the end, and with a note any lines of text below the table."""
    tail = frame.tail(SAMPLE).to_numpy(object)
    filled = ~pd.isna(tail)
    filled[filled] = [not (isinstance(cell, str) and not cell.strip()) for cell in tail[filled]]
    notes = []
    rows = np.flatnonzero(filled.any(axis=1)).tolist()
    dropped = [rows[back] for back in options.skip if -len(rows) <= back < 0]
    rows = [row for row in rows if row not in dropped]
    while len(rows) > 1:
        text = str((column := tail[:, filled[rows[-1]].argmax()])[rows[-1]])
        prose = re.match(r"```|(source|note)s?\b|.*: |(\S+\s+){3}", text, re.IGNORECASE)
        alone = filled[rows[-1]].sum() == 1 and (
            filled[rows].sum(axis=1).max() > 1 or text == "```"
        )
        announced = re.match(r"(source|note)s?\s*:|\(\d+ rows?\b", text, re.IGNORECASE)
        if not (
            (announced or (prose and alone))
            and (column == text).sum() == 1
            and not filled[rows[:-1], : filled[rows[-1]].argmax()].any()
        ):
            break
        if text != "```":
            notes.append(inform("line below the table", text=text[:60]))
        rows.pop()
    kept = np.arange(len(frame)) < len(frame) - len(tail)
    kept[len(frame) - len(tail) :][: rows[-1] + 1 if rows else 0] = True
    kept[len(frame) - len(tail) :][dropped] = False
    return frame if kept.all() else frame[kept], notes
