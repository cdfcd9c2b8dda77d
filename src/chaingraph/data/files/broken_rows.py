"""Rows of a text file whose cells may not be where they belong."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from chaingraph.data.numbers import MISSING_NUMBERS
from chaingraph.errors import DataError, listing
from chaingraph.notes import Note, inform
from chaingraph.numerics.arrays import Bools, Ints

_FEWEST_FOR_A_HABIT = 3  # short rows, to show that the writer leaves off empty cells at the end


def swallows_rows(cell: str, delimiter: str, width: int, spaced: bool) -> bool:
    """Say whether the lines within a cell are rows of the table, which a stray quote took in.

    The commas of prose have a space after them, so those count only if the file is `spaced` too.
    """
    if "\n" not in cell or width == 1:
        return False
    mark = re.escape(delimiter) + ("" if spaced or delimiter == "\t" else "(?! )")
    first, *inner, last = (len(re.findall(mark, line)) for line in cell.split("\n"))
    counts = [first + last, *inner]
    return 2 * sum(3 * count >= 2 * (width - 1) for count in counts) >= len(counts)


def stray_quote(row: int, cell: str) -> DataError:
    return DataError(
        f"In row {row}, a quote before {cell[:30]!r} runs over whole rows.",
        "Close that quote, or remove it.",
    )


def checked_short_rows(frame: pd.DataFrame, widths: Ints, trims: bool) -> list[Note]:
    """Return a note on rows that lack only their last cells. Raise if any may lack another.

    The index has each row's number in the file, from 0, and `widths` its number of cells. `trims`
    says that no row of the file ends in an empty cell.
    """
    short = (widths < frame.shape[1]) & frame.notna().any(axis=1).to_numpy()
    if not short.any():
        return []
    rows, ends = frame[short], widths[short] - 1
    numbers = (rows.index + 1).tolist()
    # Each column is judged by the rows that are whole.
    columns = [_Column(column) for _, column in frame[~short].items()]
    habit = trims and len(rows) >= _FEWEST_FOR_A_HABIT
    doubtful = np.zeros(len(rows), dtype=bool)
    for j, column in enumerate(columns[:-1]):
        cells = rows.iloc[:, j]
        misfit = ~column.could_hold(cells) & cells.notna().to_numpy()
        doubtful |= misfit & columns[j + 1].could_hold(cells, any_text=False)
        if not habit and (last := ends == j).any():
            # Wherever a cell was lost, the last one has moved.
            elsewhere = [later.could_hold(cells[last]) for later in columns[j + 1 :]]
            doubtful[last] |= misfit[last] | np.any(elsewhere, axis=0)
    if doubtful.any():
        first, wrong = int(doubtful.argmax()), np.array(numbers)[doubtful].tolist()
        others = f" The same goes for {listing(wrong[1:], 8)}." if wrong[1:] else ""
        raise DataError(
            f"Row {wrong[0]} has {ends[first] + 1} of the {frame.shape[1]} cells, so its values "
            f"may be in the wrong columns.{others}",
            "Add a delimiter for each empty cell, or leave the row out with "
            f"skip={wrong[:9]} (--skip {wrong[0]}).",
        )
    return [inform("short rows", rows=len(numbers), first=numbers[0])]


class _Column:
    """The kinds of value that a column has."""

    def __init__(self, cells: "pd.Series[Any]") -> None:
        self.values = pd.Series(np.asarray(cells.dropna().unique(), dtype=object), dtype=object)
        numbers = _numbers(self.values)
        self.numbers = numbers[np.isfinite(numbers)]
        self.is_free_text = 3 * (len(numbers) - len(self.numbers)) > max(3, cells.count())

    def could_hold(self, cells: "pd.Series[Any]", any_text: bool = True) -> Bools:
        place, distinct = pd.factorize(cells.astype(object))
        numbers = _numbers(distinct)
        fits = distinct.isin(self.values) | (np.isnan(numbers) & self.is_free_text & any_text)
        if len(self.numbers):
            low, high, whole = self.numbers.min(), self.numbers.max(), self.numbers % 1 == 0
            near = np.abs(numbers - (low + high) / 2) <= high - low + 1
            fits |= near & ((numbers == numbers.round()) | (not whole.all()))
        blank = [str(cell).strip().casefold() in MISSING_NUMBERS for cell in distinct]
        return np.append(fits | np.array(blank, dtype=bool), False)[place]


def _numbers(cells: Iterable[object]) -> Any:
    texts = pd.Series([str(cell).replace(",", ".") for cell in cells], dtype=object)
    return pd.to_numeric(texts, errors="coerce").to_numpy(np.float64)
