"""Random tables with fixed margins."""

from collections.abc import Iterator, Sequence

import numpy as np

from chaingraph.numerics.arrays import Floats, Ints
from chaingraph.numerics.tables.table import Table

_PEOPLE_WORTH_A_CALL = 2000


def shuffled(
    start: Table, margins: Sequence[Table], rng: np.random.Generator, copies: int = 1
) -> Table:
    """Match the people of each margin at random to those so far, within the cells they share.

    If the margins are the cliques of a decomposable model, in order, this draws exactly from
    the table's distribution given those margins, which has no unknown parameter (Kreiner 1987).
    To draw several tables, give each argument's `copies` in turn, with a column that numbers them.
    """
    known, groupings = set(start.columns), []
    for margin in margins:
        groupings.append(margin.grouped(known & margin.columns.keys()))
        known |= margin.columns.keys()
    by_person = [start.total <= _PEOPLE_WORTH_A_CALL * len(cells) for cells, _ in groupings]
    table, orders = start, _orders(round(start.total / copies), copies, sum(by_person), rng)
    for margin, (given_cells, right), is_small in zip(margins, groupings, by_person, strict=True):
        sides = given_cells.find(table), table.frequencies, right, margin.frequencies
        rows, cells, counts = (
            _match_people(*sides, next(orders)) if is_small else _match_cells(*sides, rng)
        )
        table = Table({**table.take(rows).columns, **margin.take(cells).columns}, counts)
    return table


def _orders(people: int, copies: int, margins: int, rng: np.random.Generator) -> Iterator[Ints]:
    """Yield, for each margin, a permutation of the people within each copy.

    They are drawn copy by copy, so that a seed gives the same tables however they are batched.
    """
    ordered = np.arange(copies * people).reshape(copies, 1, people).repeat(margins, axis=1)
    yield from rng.permuted(ordered, axis=2).transpose(1, 0, 2).reshape(margins, -1)


def _match_people(
    left: Ints, left_counts: Floats, right: Ints, right_counts: Floats, order: Ints
) -> tuple[Ints, Ints, Floats]:
    rows = np.arange(len(left)).repeat(left_counts.astype(np.intp))
    cells = np.arange(len(right)).repeat(right_counts.astype(np.intp))[order]
    rows = rows[np.argsort(left[rows], kind="stable")]
    cells = cells[np.argsort(right[cells], kind="stable")]
    pairs, counts = np.unique(rows * len(right) + cells, return_counts=True)
    return pairs // len(right), pairs % len(right), counts.astype(np.float64)


def _match_cells(
    left: Ints, left_counts: Floats, right: Ints, right_counts: Floats, rng: np.random.Generator
) -> tuple[Ints, Ints, Floats]:
    matches = []
    for given_cell in range(right.max() + 1):
        rows, cells = np.flatnonzero(left == given_cell), np.flatnonzero(right == given_cell)
        unmatched = left_counts[rows].astype(np.int64)
        for cell in cells:
            drawn = rng.multivariate_hypergeometric(unmatched, int(right_counts[cell]))
            unmatched -= drawn
            matches.append(np.stack([rows, np.full(len(rows), cell), drawn])[:, drawn > 0])
    rows, cells, counts = np.hstack(matches)
    return rows, cells, counts.astype(np.float64)
