"""Random tables with fixed margins."""

from collections.abc import Sequence

import numpy as np

from chaingraph.numerics.arrays import Floats, Ints
from chaingraph.numerics.tables.table import Table

_PEOPLE_WORTH_A_CALL = 2000


def shuffled(start: Table, margins: Sequence[Table], rng: np.random.Generator) -> Table:
    """Match the people of each margin at random to those so far, within the cells they share.

    If the margins are the cliques of a decomposable model, in order, this draws exactly from
    the table's distribution given those margins, which has no unknown parameter (Kreiner 1987).
    """
    table = start
    for margin in margins:
        given_cells, right = margin.grouped(table.columns.keys() & margin.columns.keys())
        left = given_cells.find(table)
        by_person = table.total <= _PEOPLE_WORTH_A_CALL * len(given_cells)
        match = _match_people if by_person else _match_cells
        rows, cells, counts = match(left, table.frequencies, right, margin.frequencies, rng)
        table = Table({**table.take(rows).columns, **margin.take(cells).columns}, counts)
    return table


def _match_people(
    left: Ints, left_counts: Floats, right: Ints, right_counts: Floats, rng: np.random.Generator
) -> tuple[Ints, Ints, Floats]:
    rows = np.arange(len(left)).repeat(left_counts.astype(np.intp))
    cells = rng.permutation(np.arange(len(right)).repeat(right_counts.astype(np.intp)))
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
