"""Rows that sum up the others, and so must not be counted as people."""

import math
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from chaingraph.data.dataset import Data
from chaingraph.data.numbers import MISSING_NUMBERS
from chaingraph.errors import DataError
from chaingraph.notes import Note, inform

_TOTAL = r"(?i)\s*(grand |sub-?)?(totals?|sum|gesamt|summe|totale|totaal)\s*(\(.*\))?\s*:?\s*"
_PERHAPS = r"(?i)\s*(all|overall|mean|average)\s*:?\s*"  # which may also be a level


def without_totals(frame: pd.DataFrame, saved: bool) -> tuple[pd.DataFrame, list[Note]]:
    """Drop a first or last row that sums up the others, with a note, and drop any row names.

    Only in a table that was `saved` to a file may such a row lack a label.
    """
    notes = []
    for end, word in ((-1, "last"), (0, "first")):
        if len(frame) > 2 and _sums_up(frame, end, saved and word == "last"):
            frame = frame.iloc[:-1] if end else frame.iloc[1:]
            notes.append(inform("row of totals", end=word))
    return frame.drop(columns="") if "" in frame else frame, notes


def names_a_total(cell: object) -> bool:
    return bool(re.fullmatch(_TOTAL, str(cell)))


def _sums_up(frame: pd.DataFrame, end: int, unlabelled: bool) -> bool:
    row = {
        name: cell
        for name, cell in frame.iloc[end].items()
        if not np.all(pd.isna(cell)) and str(cell).strip().casefold() not in MISSING_NUMBERS
    }
    labels = [
        name
        for name, cell in row.items()
        if isinstance(cell, str)
        and re.fullmatch(f"{_TOTAL}|{_PERHAPS.removeprefix('(?i)')}", cell)
        and (frame[name] == cell).sum() == 1
    ]
    rest = [name for name in row if name not in labels]
    if not labels:
        # Small whole numbers add up by chance.
        telling = len(rest) > 1 or any(
            _numbers(pd.Series([row[n]])).iloc[0] >= 10 for n in rest[:1]
        )
        partial = unlabelled and len(frame) > 3 and len(rest) < frame.shape[1]
        return partial and telling and all(_is_summary(frame[name], end, 3) for name in rest)
    certain = re.fullmatch(_TOTAL, label := row[labels[0]])
    if (rest or (certain and frame.shape[1] > 1)) and all(
        _is_summary(frame[name], end, 2, or_mean=not certain) for name in rest
    ):
        return True
    if (certain and end) or (rest and len(row) < frame.shape[1]):
        raise DataError(
            f"The {'last' if end else 'first'} row has {label!r} in "
            f"{labels[0] or 'its first cell'}, so it looks like a row of totals, but it does not "
            "add up the others. Remove it, or `skip` it: the last is skip=-1 (--skip=-1). If it "
            "is data, move it."
        )
    return False


def _numbers(column: "pd.Series[Any]") -> "pd.Series[float]":
    return pd.to_numeric(column.astype(object), errors="coerce").astype(float)


def _is_summary(column: "pd.Series[Any]", end: int, fewest: int, or_mean: bool = False) -> bool:
    values = _numbers(column)
    rest, candidate = values.iloc[:-1] if end else values.iloc[1:], values.iloc[end]
    return bool((rest.abs() > 0).sum() >= fewest) and (
        math.isclose(rest.sum(), candidate, rel_tol=1e-4)
        or (or_mean and math.isclose(rest.mean(), candidate, rel_tol=1e-3))
    )


def check_no_margins(data: Data, names: Iterable[str]) -> None:
    """Refuse a table of counts in which one level holds as many people as all the others."""
    for name in names:
        people, others = data.table.profile(name).counts, data.sizes.keys() - {name}
        for code, level in enumerate(data.variables[name].labels[: len(people)]):
            if 2 * people[code] != data.n:
                continue
            cells = data.table.select(data.sizes).merged()
            signs = 1 - 2 * (cells.columns[name] == code)
            gaps = (
                cells.select(others)
                .with_frequencies(cells.frequencies * signs)
                .merged()
                .frequencies
            )
            named = re.fullmatch(_PERHAPS, str(level))
            # Small counts add up by chance.
            telling = named or (len(gaps) > 1 and data.n >= 50 and isinstance(level, str))
            in_each_cell = telling and len(people) > 2 and not gaps.any()
            if in_each_cell or re.fullmatch(_TOTAL, str(level)):
                raise DataError(
                    f"The rows with {name} = {level} add up the others, so they would count "
                    "everyone twice. Remove them. If it is a level like the others, list the "
                    "`levels`."
                )
