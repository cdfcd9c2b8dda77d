"""Pieces with continuous responses and no closed form: Newton's method on canonical parameters."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import log

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.data.zeros import Zeros
from chaingraph.errors import DataError, listing
from chaingraph.families.effects import cell_names, locations
from chaingraph.families.interaction.coding import Coding
from chaingraph.families.interaction.loglinear import SPLIT_REMEDY
from chaingraph.families.interaction.normal import LinesLayout, NormalFit, fit_lines
from chaingraph.families.interaction.starts import Starts
from chaingraph.families.workspace import Workspace
from chaingraph.numerics.arrays import Bools, Floats, Ints, check_size
from chaingraph.numerics.distributions.factors import Modelled, Tabulated
from chaingraph.numerics.distributions.mixture import Law, Normal
from chaingraph.numerics.distributions.propagation import AnyFactor
from chaingraph.numerics.groups import sums
from chaingraph.numerics.solvers import gaussian
from chaingraph.numerics.solvers.limits import Estimate, have_null_part
from chaingraph.numerics.solvers.summed import Blockwise
from chaingraph.numerics.tables.condensing import moment_points
from chaingraph.numerics.tables.people import People
from chaingraph.numerics.tables.table import Table
from chaingraph.structure.names import Variables
from chaingraph.structure.pieces import Piece
from chaingraph.structure.terms import Term, variance_groups

_MOST_PARAMETERS = 6000
_MOST_ENTRIES = 40_000_000  # several arrays of this size are held at once


def check_canonical_size(piece: Piece, rows: int, dimension: int, remedy: str) -> None:
    what = f"The piece of {listing(piece.variables)}"
    check_size(dimension**2, what, remedy, _MOST_PARAMETERS**2)
    check_size(rows * dimension, what, remedy, _MOST_ENTRIES)


def fit_mixed(piece: Piece, workspace: Workspace) -> NormalFit:
    data = workspace.data
    names, table, zeros, sizes = piece.normals, data.table, data.zeros, data.sizes
    discrete = sorted(piece.responses.difference(names))
    cells = Table.full(discrete, sizes)
    # Only where discrete responses depend on continuous parents do the moments not suffice.
    by_row = bool(discrete and piece.parents & piece.continuous)
    people = table.select(piece.variables) if by_row else table.condensed(piece.variables)
    dimension = piece.dimension(sizes)
    rows_held = len(people) * len(cells) if by_row and people.in_memory else 0
    check_canonical_size(piece, rows_held, dimension, SPLIT_REMEDY)
    coding = Coding.of(piece.all_terms, sizes, locations(data, piece.variables))
    margins = tuple(table.margin(s) for s in piece.multipliers[()] if s.intersection(discrete))
    split = variance_groups(piece.terms, names)
    pairs = coding.pairs(names)

    def possible_rows(block: Table) -> tuple[Table, Ints]:
        """Cross each cell of the parents with the cells that it can have, with frequencies."""
        if by_row:
            given_cells, given_cell = block.select(piece.parents), np.arange(len(block))
        elif discrete:
            given_cells, given_cell = block.grouped(piece.parents)
        else:
            given_cells = moment_points(block.select(piece.parents))
        check_canonical_size(piece, len(given_cells) * len(cells), dimension, SPLIT_REMEDY)
        rows = given_cells.crossed(cells)
        if discrete:
            place = given_cell * len(cells) + block.position(discrete, sizes)
            rows = rows.with_frequencies(sums(place, block.frequencies, len(rows)))
        live = _possible(rows, margins, zeros)
        return rows.take(live), np.arange(len(given_cells)).repeat(len(cells))[live]

    def likelihood(block: Table) -> gaussian.Canonical:
        rows, given_cell = possible_rows(block)
        chunks = (block.take(slice(start, start + 5000)) for start in range(0, len(block), 5000))
        observed = np.sum([chunk.frequencies @ coding.matrix(chunk, 0) for chunk in chunks], axis=0)
        return gaussian.Canonical(
            coding.matrix(rows, 1),
            pairs,
            given_cell,
            *rows.grouped(split),
            rows.frequencies,
            observed,
        )

    whole = People.of(people) if by_row else Table(people.columns, people.frequencies)
    parts = Blockwise(whole, likelihood)
    starts: Starts = workspace.starts.setdefault(piece.responses, Starts())
    solved = gaussian.solve(parts, *starts.best(coding, parts), workspace.is_rough)
    starts.remember(coding, solved)
    solution, narrowest = solved.solution, solved.narrowest
    density = Density(names, split, coding, solution.estimate, cells, margins, data.zeros)
    factors: list[AnyFactor] = [Normal(piece.parents.union(discrete), names, density)]
    if discrete and piece.parents:
        factors.insert(0, Modelled(cells, piece.parents, density.probabilities))
    elif discrete:
        fitted = parts.fold(solved.counts)
        positive = possible_rows(whole)[0].with_frequencies(fitted).take(fitted > 0)
        factors.insert(0, Tabulated(positive, piece.parents, data.sizes))
    singular = []
    if solution.loglik == np.inf and _has_a_bound(piece, split, data):
        raise DataError(
            f"The spread of {listing(names)} within some cell is under a millionth of the whole, "
            "which is too little to fit this model.",
            "Take logarithms, or use a decomposable model.",
        )
    if solution.loglik == np.inf:
        collapsed = narrowest.take(narrowest.frequencies < 100 * narrowest.frequencies.min())
        singular = cell_names(collapsed.margin(split), sorted(split), data.variables)
    loglik = solution.loglik - data.n * sum(log(coding.spread(name)) for name in names)
    separated = bool(len(solution.estimate.cone) and piece.parents & piece.continuous)
    regressions = list(_as_regressions(piece, coding, table))
    return NormalFit(
        piece, loglik, solution.converged, factors, regressions, False, singular, separated
    )


@dataclass(frozen=True)
class Density:
    """The fitted piece at any values of its parents."""

    names: tuple[str, ...]
    split: Variables  # the discrete variables that the covariance depends on
    coding: Coding
    estimate: Estimate
    cells: Table
    margins: tuple[Table, ...]
    zeros: Zeros

    def __call__(self, rows: Table) -> Law:
        rows = rows.select(rows.columns.keys() - set(self.names))
        model_matrix, pairs, which = self._laid_out(rows)
        _, means, covariances = gaussian.integrate(self.estimate.values, model_matrix, pairs, which)
        for index in range(1, len(self.names) + 1) if self.estimate.null.size else ():
            means[have_null_part(model_matrix * (pairs[1] == index), self.estimate.null)] = np.nan
        centres, spreads = self.coding.scales(self.names)
        return centres + spreads * means, which, covariances * np.outer(spreads, spreads)

    def probabilities(self, given_cells: Table) -> Floats:
        rows, shape = given_cells.crossed(self.cells), (len(given_cells), len(self.cells))
        model_matrix, pairs, which = self._laid_out(rows)
        log_mass = gaussian.integrate(self.estimate.values, model_matrix, pairs, which)[0]
        live = _possible(rows, self.margins, self.zeros)
        log_mass = np.where(live, log_mass, -np.inf).reshape(shape)
        if self.estimate.null.size:
            # The constant part alone decides whether odds are finite, infinite or left open.
            constant = (model_matrix * (pairs[1] == 0)).reshape(*shape, -1)
            best = constant[np.arange(len(given_cells)), log_mass.argmax(axis=1), None]
            behind = self.estimate.at((best - constant).reshape(len(rows), -1)).reshape(shape)
            log_mass[behind == np.inf] = -np.inf
            log_mass[live.reshape(shape) & ~(behind > -np.inf)] = np.nan
        with np.errstate(invalid="ignore"):
            return np.asarray(
                np.exp(log_mass - np.logaddexp.reduce(log_mass, axis=1, keepdims=True))
            )

    def _laid_out(self, rows: Table) -> tuple[Floats, Ints, Ints]:
        """Return the model matrix, each column's pair of responses, and each row's class."""
        coding = self.coding
        return coding.matrix(rows, 1), coding.pairs(self.names), rows.grouped(self.split)[1]


def _has_a_bound(piece: Piece, split: Variables, data: Data) -> bool:
    """Say whether a larger model, in closed form, has a maximum."""
    parents = sorted(piece.continuous & piece.parents)
    cells = piece.variables - piece.continuous
    layout = LinesLayout(split, cells, [Term(frozenset(), (name,)) for name in parents])
    larger = Piece(piece.terms, piece.variables.difference(piece.normals), conditional=True)
    return not fit_lines(larger, layout, data).singular


def _possible(rows: Table, margins: tuple[Table, ...], zeros: Zeros) -> Bools:
    """Return which rows lie in no empty margin and no structural zero."""
    return np.asarray(
        np.all([~zeros.matches(rows), *(margin.find(rows) >= 0 for margin in margins)], axis=0)
    )


def _as_regressions(piece: Piece, coding: Coding, table: Table) -> Iterator[tuple[float, float]]:
    """Yield rough sizes of each response's regression on its earlier neighbours."""
    first, second = coding.pairs(piece.normals)
    for index, name in enumerate(piece.normals, start=1):
        classes = table.margin(frozenset().union(*piece.multipliers[name, name]))
        predictors = ((second == index) & (first < index)).sum() / len(classes)
        yield from ((people, predictors) for people in classes.frequencies)
