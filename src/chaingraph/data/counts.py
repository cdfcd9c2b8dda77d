"""The column that says how many people each row stands for."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from chaingraph.data.columns import Typed
from chaingraph.data.declaring import named_columns
from chaingraph.data.suspects import names_a_person
from chaingraph.data.values import Declaration
from chaingraph.errors import DataError
from chaingraph.notes import Note, caution
from chaingraph.numerics.arrays import Floats, Ints
from chaingraph.numerics.tables.table import Table

COUNT_NAMES = ("count", "freq", "frequency", "n")
MOST_PEOPLE = 10**9 - 1
_TYPICAL_WEIGHT = 8
_MANY = 50
_FEW_ROWS = 20
_TELLING = 6  # pairs of rows that would be alike by chance, where none is
_COUNT_LIKE = r"count|freq|size|total|num|people|persons|cases|weight|^n[_.]"


def count_column(
    count: object, suspects: list[str], names: list[str], declarations: Mapping[str, Declaration]
) -> str | None:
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


def _are_cells(others: Mapping[str, Typed], rows: int) -> bool:
    """Say whether the variables are all discrete, and no row repeats."""
    columns = [column for column in others.values() if not column.objection]
    return (
        all(column.variable.is_discrete for column in columns)
        and not _repeats([column.column.astype(np.int64) for column in columns], rows)[0]
    )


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
        if others and name == list(columns)[-1] and _are_cells(others, rows):
            raise count_question(name, "The other columns list each cell once.")
    return [
        caution("possible counts", column=name)
        for name in columns
        if re.search(_COUNT_LIKE, name, re.IGNORECASE)
        and _are_cells({n: c for n, c in columns.items() if n != name}, rows)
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
    if not texts.str.contains(r"\d").mean() >= 0.5:
        return False
    # Three decimals may be a thousands separator. A few rows may be a table with faults in it.
    fractions = texts.str.fullmatch(r"-?\d*\.(?!\d{3}$)\d*[1-9]\d*")
    negative, blank = texts.str.match("-.").mean(), 1 - len(texts) / len(column)
    return bool((fractions.mean() < 0.5 and negative < 0.1 and blank < 0.25) or len(column) < _MANY)


def is_the_count(
    name: str, frame: pd.DataFrame, others: Mapping[str, Typed], units: Iterable[str]
) -> bool:
    """Say whether a column that is named like a count is one, or ask if it may be either.

    A cell may come once in each of a design's `units`.
    """
    asides = {n: c.objection.code for n, c in others.items() if c.objection and not c.fault}
    measured = [n for n, c in others.items() if not (c.variable.is_discrete or c.objection)]
    factors = [
        pd.factorize(c.column if c.variable.is_discrete else frame[n].astype(str))[0]
        for n, c in others.items()
        if n not in asides
    ] + [pd.factorize(frame[unit])[0] for unit in units]
    repeats, by_chance = _repeats(factors, len(frame))
    values = pd.to_numeric(frame[name].astype(object), errors="coerce")
    # People would not all differ by chance where the cells are few.
    lists_cells = not repeats and (by_chance >= _TELLING or len(frame) < _FEW_ROWS)
    is_series = any(code == "dates" and frame[n].is_unique for n, code in asides.items())
    has_people = any(code == "identifier" and names_a_person(n) for n, code in asides.items())
    if (is_series and measured) or (has_people and (measured or not lists_cells)):
        return False
    if measured and not lists_cells and (values == 0).any():  # only a table lists an empty cell
        return False
    if values.isin([0, 1]).all() and values.min() == 0 and (repeats or measured):
        return False
    if name.casefold() == "n" and any(_are_successes(others[n].column, values) for n in measured):
        return False
    try:
        checked_counts(frame[name])
    except DataError as error:
        # A weighted table may be by age, but not by two numbers or by a fine measurement.
        is_fine = len(measured) > 1 or any((others[n].column % 1 > 0).any() for n in measured)
        if (values % 1 > 0).mean() > 0.5 and is_fine:
            return False
        if len(frame) >= _MANY and len(measured) > 1 and values.isna().mean() > 0.05:
            return False
        if repeats and len(frame) >= _MANY and (measured or (values % 1 > 0).any()):
            return False
        raise count_question(name, str(error)) from None
    if repeats:
        raise count_question(name, "But some rows repeat, which is odd in a table.")
    if measured:
        # A table may be by age or year. But then `count` and `n` are as often what was measured.
        is_grid = by_chance >= _TELLING and (len(factors) > 1 or name.casefold() == "freq")
        is_key = len(factors) > 1 and any(frame[n].is_unique for n in measured)
        if not (is_grid and name.casefold().startswith("freq")) or is_key:
            raise count_question(name, f"But {measured[0]} is continuous, which is odd in a table.")
    elif not lists_cells and values.max() <= 10 and (values == 1).mean() < 0.5:
        raise count_question(name, "But it looks like a rating, and the rows may be people.")
    return True


def _are_successes(column: Floats, trials: "pd.Series[Any]") -> bool:
    """Say whether a column counts some of each row's n, so that n is a number of trials."""
    totals = trials.to_numpy(np.float64, na_value=np.nan)
    if len(totals) < _FEW_ROWS or len(not_counts(column)) or not (column <= totals).all():
        return False
    return bool(np.ptp(totals) > 0 and np.corrcoef(column, totals)[0, 1] > 0.5)


def _repeats(factors: list[Ints], rows: int) -> tuple[int, float]:
    """Count the rows that repeat another, and the pairs that would if they were drawn at random."""
    cells, distinct, pairs = np.zeros(rows, np.int64), 1, rows * (rows - 1) / 2
    for codes in sorted(factors, key=lambda codes: -codes.max()):
        finer, combinations = pd.factorize(cells * (codes.max() + 2) + codes + 1)
        if len(combinations) > distinct:  # a column that follows from the others tells nothing
            cells, distinct = finer, len(combinations)
            pairs *= float(np.sum((np.bincount(codes + 1) / rows) ** 2))
    return rows - distinct, pairs
