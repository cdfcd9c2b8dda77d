"""A distribution kept as conditional tables, each given variables of earlier ones.

Margins and samples come from one forward sweep, which holds only the variables still needed.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from chaingraph.numerics.arrays import Floats, Ints, check_size
from chaingraph.numerics.tables.table import Table, stacked

# Sets of continuous parents. A factor is linear in any parents that hold none of these sets.
Curves = tuple[frozenset[str], ...]


class Factor(Protocol):
    """The distribution of some discrete responses given their parents."""

    @property
    def parents(self) -> frozenset[str]: ...

    @property
    def responses(self) -> frozenset[str]: ...

    def given(self, given_cells: Table) -> tuple[Ints, Table]:
        """Return the possible responses in distinct cells of the parents, with their probabilities.

        The first array says, in order, which of those cells each belongs to. Probabilities are NaN
        in a cell about which the data say nothing.
        """


@dataclass(frozen=True)
class Tabulated:
    """Proportions within a table that lists only its positive cells."""

    table: Table
    parents: frozenset[str]
    sizes: Mapping[str, int]

    @property
    def responses(self) -> frozenset[str]:
        return frozenset(self.table.columns) - self.parents

    def given(self, given_cells: Table) -> tuple[Ints, Table]:
        if not self.parents and len(given_cells) == 1:
            return np.zeros(len(self.table), np.intp), self.table.with_frequencies(
                self.table.frequencies / self.table.total
            )
        totals, place = self.table.grouped(self.parents)
        given_cell = given_cells.find(totals)[place]
        shares = self.table.select(self.responses).with_frequencies(
            self.table.frequencies / totals.frequencies[place]
        )
        asked = given_cell >= 0
        return _completed(len(given_cells), given_cell[asked], shares.take(asked), self.sizes)


@dataclass(frozen=True)
class Recoded:
    """A factor whose parents lacked some levels. `codes` maps to its own codes, or to -1."""

    factor: Factor
    codes: Mapping[str, Ints]
    sizes: Mapping[str, int]

    @property
    def parents(self) -> frozenset[str]:
        return self.factor.parents

    @property
    def responses(self) -> frozenset[str]:
        return self.factor.responses

    def given(self, given_cells: Table) -> tuple[Ints, Table]:
        moved = {n: self.codes[n][given_cells.columns[n]] for n in self.parents & self.codes.keys()}
        known = np.ones(len(given_cells), dtype=bool)
        for column in moved.values():
            known &= column >= 0
        recoded = given_cells.with_columns(moved).take(known)
        given_cell, cells = self.factor.given(recoded)
        return _completed(len(given_cells), np.flatnonzero(known)[given_cell], cells, self.sizes)


@dataclass(frozen=True)
class Modelled:
    """Probabilities from a function: a row per cell of the parents, a column per response cell."""

    cells: Table
    parents: frozenset[str]
    probabilities: Callable[[Table], Floats]
    indices: int = 0  # the number of linear predictors that it depends on, if that is all
    curves: Curves = ()

    @property
    def responses(self) -> frozenset[str]:
        return frozenset(self.cells.columns)

    def given(self, given_cells: Table) -> tuple[Ints, Table]:
        _check(len(given_cells) * len(self.cells))
        probabilities = self.probabilities(given_cells)
        given_cell, cell = np.nonzero(probabilities)
        return given_cell, self.cells.take(cell).with_frequencies(probabilities[given_cell, cell])


def margin(start: Table, factors: Sequence[Factor], names: Collection[str]) -> Table:
    """Share out the frequencies of `start` over the cells of these variables."""
    needed = frozenset(names)
    plan = []
    for factor in reversed(factors):
        if factor.responses & needed:
            plan.append((factor, needed))
            needed = (needed - factor.responses) | factor.parents
    table = start.margin(needed)
    if not table.in_memory and plan:
        return table.mapped(lambda rows: margin(rows, factors, names), needed, names).margin(names)
    for factor, kept in reversed(plan):
        row, cells = join(table, factor)
        table = _extended(table, row, cells, table.frequencies[row] * cells.frequencies)
        table = table.select(kept) if len(kept) == len(table.columns) else table.margin(kept)
    return table


def probabilities(factors: Sequence[Factor], rows: Table) -> Floats:
    """The probability of each row's responses, given whatever else the factors depend on."""
    product = np.ones(len(rows))
    for factor in factors:
        if isinstance(factor, Tabulated):
            totals = factor.table.margin(factor.parents).frequencies_at(rows)
            product *= factor.table.frequencies_at(rows) / np.where(totals > 0, totals, np.nan)
        elif isinstance(factor, Modelled):
            chances = factor.probabilities(rows.select(factor.parents))
            product *= chances[np.arange(len(rows)), factor.cells.find(rows)]
        else:
            given_cells = rows.margin(factor.parents)
            given_cell, cells = factor.given(given_cells)
            product *= _extended(given_cells, given_cell, cells, cells.frequencies).frequencies_at(
                rows
            )
    return product


def sample(start: Table, factors: Sequence[Factor], rng: np.random.Generator) -> Table:
    """Draw responses for the people of `start`. People who end up alike share a row."""
    table = start
    for factor in factors:
        given_cells, place = table.grouped(factor.parents)
        given_cell, cells = factor.given(given_cells)
        first = np.searchsorted(given_cell, np.arange(len(given_cells) + 1))
        widths = np.diff(first)
        _check(len(table) * int(widths.max()))
        # Aligned on the right, because the last column takes up any rounding.
        padded = np.zeros((len(given_cells), widths.max()))
        padded[given_cell, np.arange(len(given_cell)) - first[given_cell + 1]] = cells.frequencies
        counts = rng.multinomial(table.frequencies.astype(np.int64), padded[place])
        row, column = np.nonzero(counts)
        chosen = cells.take(first[place[row] + 1] + column - widths.max())
        table = _extended(table, row, chosen, counts[row, column].astype(np.float64))
    return table


def _completed(
    given_count: int, given_cell: Ints, cells: Table, sizes: Mapping[str, int]
) -> tuple[Ints, Table]:
    """Sort the cells by their given cell, and fill each given cell that has none with NaN."""
    unseen = np.setdiff1d(np.arange(given_count), given_cell)
    if len(unseen):
        anything = Table.full(list(cells.columns), sizes)
        _check(len(unseen) * len(anything))
        unknown = anything.take(np.tile(np.arange(len(anything)), len(unseen)))
        cells = stacked([cells, unknown.with_frequencies(unknown.frequencies * np.nan)])
        given_cell = np.concatenate([given_cell, unseen.repeat(len(anything))])
    order = np.argsort(given_cell, kind="stable")
    return given_cell[order], cells.take(order)


def join(table: Table, factor: Factor) -> tuple[Ints, Table]:
    """Pair each row with each response that is possible given its parents."""
    given_cells, place = table.grouped(factor.parents)
    given_cell, cells = factor.given(given_cells)
    first = np.searchsorted(given_cell, np.arange(len(given_cells) + 1))
    widths = np.diff(first)[place]
    _check(int(widths.sum()))
    row = np.arange(len(table)).repeat(widths)
    if len(table) == 1:
        return row, cells
    within = np.arange(len(row)) - (np.cumsum(widths) - widths)[row]
    return row, cells.take(first[place[row]] + within)


def _extended(table: Table, row: Ints, cells: Table, frequencies: Floats) -> Table:
    return Table({**table.take(row).columns, **cells.columns}, frequencies)


def _check(cells: int) -> None:
    check_size(cells, "This margin of the fitted distribution", "Ask for fewer variables.")
