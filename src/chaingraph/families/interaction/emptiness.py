"""Notes on the empty margins and cells that leave a model without a finite estimate."""

from collections.abc import Iterator, Sequence
from itertools import combinations, islice, product
from math import prod

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.families.effects import cell_names
from chaingraph.families.interaction.loglinear import Explicit, Saturated, Scaled
from chaingraph.families.interaction.solvers import PieceFit
from chaingraph.families.records.privacy import FEWEST_PEOPLE
from chaingraph.notes import Note, caution
from chaingraph.numerics.distributions.factors import Tabulated, margin
from chaingraph.numerics.tables.table import Table

_MOST_NAMED = 8


def emptiness_notes(fits: Sequence[PieceFit], data: Data) -> list[Note]:
    notes = []
    terms = [term.variables for fit in fits for term in fit.piece.terms] if data.zeros else []
    responses = frozenset().union(*(fit.piece.responses for fit in fits))
    for scope in data.zeros.scopes:
        if scope & responses and not any(scope <= variables for variables in terms):
            notes.append(caution("tied by zeros", scope))
    empty = dict.fromkeys(cell for fit in fits for cell in _empty_margins(fit, data))
    if empty:
        named = list(islice(empty, _MOST_NAMED))
        notes.append(caution("empty margins", cells=named, more=len(empty) > _MOST_NAMED))
    for fit in fits:
        if hidden := _hidden_zeros(fit, data):
            notes.append(hidden)
    return notes


def _empty_margins(fit: PieceFit, data: Data) -> Iterator[str]:
    """Yield the first few empty cells in the margins of the generators, smallest margins first."""
    if isinstance(fit, Saturated):
        margins = [fit.table]
    else:
        generators = sorted({term.discrete for term in fit.piece.terms}, key=sorted)
        margins = list(map(data.table.margin, generators))
    for occupied in margins:
        if len(occupied) == prod(map(data.sizes.__getitem__, generator := occupied.columns)):
            continue
        empty_cells: list[dict[str, int]] = []
        small = (c for size in (2, 3) for c in combinations(sorted(generator), size))
        for names in [*islice(small, 200), tuple(sorted(generator))]:
            new = (
                c
                for c in _absent(occupied, names, data)
                if not any(earlier.items() <= c.items() for earlier in empty_cells)
            )
            empty_cells += islice(new, _MOST_NAMED + 1 - len(empty_cells))
        for cell in empty_cells:
            point = Table({name: np.array([code]) for name, code in cell.items()}, np.ones(1))
            yield cell_names(point, list(cell), data.variables)[0]


def _absent(table: Table, names: tuple[str, ...], data: Data) -> Iterator[dict[str, int]]:
    occupied = set(zip(*(table.columns[name].tolist() for name in names), strict=True))
    impossible = data.zeros.within(frozenset(names), data.sizes).patterns
    cells = product(*(range(data.sizes[name]) for name in names))
    for codes in islice(cells, len(occupied) + 10_000):
        cell = dict(zip(names, codes, strict=True))
        if codes not in occupied and not any(pattern <= cell.items() for pattern in impossible):
            yield cell


def _hidden_zeros(fit: PieceFit, data: Data) -> Note | None:
    """Return a note on any cells fitted as 0 although every margin they lie in is occupied."""
    if not isinstance(fit, Explicit | Scaled):
        return None
    piece = fit.piece
    if isinstance(fit, Explicit) and (piece.continuous or not len(fit.estimate.cone)):
        return None
    if isinstance(fit, Scaled) and fit.is_positive:
        return None
    for factor in fit.factors:
        names = factor.parents | factor.responses
        given_cells = data.table.margin(factor.parents & piece.given)
        cells = given_cells.crossed(
            Table.full(sorted(names.difference(given_cells.columns)), data.sizes)
        )
        fitted = (
            factor.table if isinstance(factor, Tabulated) else margin(given_cells, [factor], names)
        )
        lost = cells.take(
            (fitted.find(cells) < 0) & ~data.zeros.within(names, data.sizes).matches(cells)
        )
        for term in (term for term in piece.terms if term.discrete & names):
            if not len(lost):
                break
            lost = lost.take(data.table.margin(term.discrete & names).find(lost) >= 0)
        if len(lost):
            # Notes are saved, and a cell of the given variables that has few people is their row.
            people = given_cells.frequencies_at(lost)
            nameable = np.flatnonzero((people >= FEWEST_PEOPLE) | (len(given_cells.columns) <= 1))
            if not len(nameable):
                return caution("hidden zeros of few people", cells=len(lost))
            [first] = cell_names(lost.take(nameable[:1]), sorted(names), data.variables)
            return caution("hidden zeros", cells=len(lost), example=first)
    return None
