"""The column that says how many people each row stands for."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from chaingraph.data.columns import Declaration, Typed
from chaingraph.data.declaring import named_columns
from chaingraph.errors import DataError, listing
from chaingraph.notes import Note, caution
from chaingraph.numerics.arrays import Column, Floats, Ints
from chaingraph.numerics.tables.table import Table

COUNT_NAMES = ("count", "freq", "frequency", "n")
MOST_PEOPLE = 10**9 - 1
_TYPICAL_WEIGHT = 8
_MANY = 50
_COUNT_LIKE = r"count|freq|size|total|num|people|persons|cases|weight|^n[_.]"


def count_column(
    count: object, suspects: list[str], names: list[str], declarations: Mapping[str, Declaration]
) -> str | None:
    if len(suspects) > 1:
        raise count_question(suspects[0], f"So might {listing(suspects[1:])}.")
    if count is None or count is False:
        return suspects[0] if suspects else None
    [name] = named_columns([str(count)], names, "count")
    if declarations[name].discrete is not None:
        raise DataError(f"{name} is the count, so it is not a variable. Do not declare its type.")
    return name


def not_counts(values: Floats) -> Ints:
    """Return the positions of the values that are not whole numbers, 0 or more."""
    return np.flatnonzero(~(np.isfinite(values) & (values >= 0) & (values == np.floor(values))))


def checked_counts(column: "pd.Series[Any]") -> Floats:
    values = column.astype(object)
    counts = pd.to_numeric(values, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    if len(wrong := not_counts(counts)):
        row = wrong[0]
        fault = "is empty" if pd.isna(values.iloc[row]) else f"holds {values.iloc[row]}"
        raise DataError(
            f"Row {row + 1} of {column.name} {fault}, but counts are whole numbers of people, "
            "0 or more. Correct it. Sampling weights go in `weights` (--weights)."
        )
    check_total(str(column.name), counts.sum())
    return counts


def check_total(name: str, total: float) -> None:
    if not 0 < total <= MOST_PEOPLE:
        raise DataError(
            f"The counts in {name} add up to {total:,.0f}, but must come to between 1 and "
            f"{MOST_PEOPLE:,}. Check that this is the column of counts."
        )


def why_not_a_table(
    others: Mapping[str, Typed], rows: int, units: Iterable[Column] = ()
) -> str | None:
    """Return the doubt, if any. A cell may come once in each of a design's `units`."""
    if numeric := [n for n, c in others.items() if not c.variable.is_discrete and not c.objection]:
        return f"But {numeric[0]} is continuous, which is odd in a table."
    codes = {n: c.column.astype(np.intp) + 1 for n, c in others.items() if c.variable.is_discrete}
    codes |= {f"\0{place}": column + 1 for place, column in enumerate(units)}
    if len(Table(codes, np.ones(rows)).margin(codes)) < rows:
        return "But some rows repeat, which is odd in a table."
    return None


def check_not_weights(name: str, counts: Floats, others: Mapping[str, Typed]) -> None:
    """Question many rows that each claim many people, and that are not the cells of a table."""
    if len(counts) < _MANY or np.median(counts) < _TYPICAL_WEIGHT:
        return
    columns = {n: c.column for n, c in others.items() if not c.objection}
    measured = sum(
        len(np.unique(column)) > min(0.9 * len(counts), _MANY)
        for column in columns.values()
        if column.dtype.kind == "f"
    )
    repeated = len(Table(columns, counts).merged()) < len(counts)
    # Grouped data have one measurement that sets the rows apart, and seldom a second.
    if (measured > 1 and counts.min() > 1) or ((measured or repeated) and counts.min() >= _MANY):
        raise DataError(
            f"Does {name} hold rounded sampling weights? The typical row has "
            f"{np.median(counts):,.0f}, and the rows are not the cells of a table.",
            f"If it does, pass weights={name!r} (--weights {name}). If they are counts, list each "
            "cell once, or name the `columns` to read.",
        )


def possible_counts(columns: Mapping[str, Typed], rows: int) -> list[Note]:
    for name in columns.keys() & {"0", "len"}:  # as pandas and Polars name the size of a group
        others = {n: c for n, c in columns.items() if n != name}
        if others and name == list(columns)[-1] and not why_not_a_table(others, rows):
            raise count_question(name, "The other columns list each cell once.")
    return [
        caution("possible counts", column=name)
        for name in columns
        if re.search(_COUNT_LIKE, name, re.IGNORECASE)
        and not why_not_a_table({n: c for n, c in columns.items() if n != name}, rows)
    ]


def count_question(name: str, doubt: str) -> DataError:
    return DataError(
        f"Is {name} the number of people in each row? Its name says so. {doubt} "
        f"If it is, pass count={name!r} (--count {name}). If it is a variable, pass count=False "
        "(--no-count) or declare its type."
    )


def could_be_counts(column: "pd.Series[Any]") -> bool:
    """Say whether a column may hold counts, which one of words or of measurements does not."""
    texts = column.dropna().astype(str)
    if texts.str.contains(r"\d").mean() < 0.5:
        return False
    # Three decimals may be a thousands separator. A few rows of fractions may be a weighted table.
    fractions = texts.str.fullmatch(r"-?\d*\.(?!\d{3}$)\d*[1-9]\d*")
    return bool(fractions.mean() < 0.5 or len(texts) < _MANY)
