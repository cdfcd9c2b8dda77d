"""Fitted pieces that continuous responses link, with their canonical parameters."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.errors import DataError, TooLargeError, listing
from chaingraph.families.interaction.coding import Coding, Corners
from chaingraph.families.interaction.loglinear import Explicit
from chaingraph.families.interaction.mixed import check_canonical_size
from chaingraph.families.interaction.solvers import PieceFit
from chaingraph.families.model_matrix import indicators
from chaingraph.families.parts import Part, Regressors
from chaingraph.numerics.arrays import Floats
from chaingraph.numerics.distributions.mixture import ROW
from chaingraph.numerics.distributions.propagation import posterior
from chaingraph.numerics.groups import group_means
from chaingraph.numerics.solvers.gaussian import Cells, Regressed
from chaingraph.numerics.solvers.limits import Estimate
from chaingraph.numerics.tables.condensing import moment_points
from chaingraph.numerics.tables.table import Location, Table
from chaingraph.structure.model import Model
from chaingraph.structure.names import Variables
from chaingraph.structure.pieces import Piece, groups
from chaingraph.structure.terms import Term, maximal, variance_groups

_LEAST_LOG_SHARE = -600  # of a cell, below which its probability is about to underflow


class UndeterminedError(DataError):
    """The fit is not determined in any of the cells of the given variables asked about."""


def merge_pieces(fits: Sequence[PieceFit], given: Variables | None = None) -> Piece:
    """Return the piece with all their terms. It is joint if `given` is named and lacks a parent."""
    responses = frozenset().union(*(fit.piece.responses for fit in fits))
    parents = frozenset().union(*(fit.piece.parents for fit in fits)) - responses
    conditional = given is None or parents <= given
    terms = [term for fit in fits for term in fit.piece.terms]
    if not conditional:
        terms.append(Term(parents))
    return Piece(maximal(terms) if len(fits) > 1 else frozenset(terms), parents, conditional)


@dataclass(frozen=True, eq=False)
class LinkedPieces(Part):
    """Fitted pieces taken as one, whose parameters are found only when they are asked for."""

    piece: Piece
    fits: Sequence[PieceFit]
    # The people's values of the parents, or moment-matched points where those suffice. A loaded fit
    # may have only their discrete cells, or nothing, and then has `known` and `variance_cells`.
    given_cells: Table | None
    sizes: Mapping[str, int]
    places: Mapping[str, Location]
    known: Estimate | str | None = None  # the estimate if it is fixed, or why there is none
    variance_cells: Sequence[Table] | None = None  # the margins that `people` is asked for

    @classmethod
    def of(
        cls, fits: Sequence[PieceFit], piece: Piece, data: Data, places: Mapping[str, Location]
    ) -> "LinkedPieces":
        if piece.responses <= piece.continuous:
            given_cells = moment_points(data.table.condensed(piece.parents))
        elif piece.parents & piece.continuous:
            given_cells = data.table.select(piece.parents).forgetting()
        else:
            given_cells = data.table.margin(piece.parents)
        return cls(piece, fits, given_cells, data.sizes, places)

    @property
    def parent_rows(self) -> Table:
        """The `given_cells`, for whatever cannot do without them."""
        if self.given_cells is None:
            names = listing(self.piece.parents - self.piece.continuous)
            raise DataError(
                f"The saved fit has no table of {names}, because that would show single people.",
                "Name a cell in `mean`, `covariance` or `partial_correlation`.",
            )
        return self.given_cells

    @cached_property
    def coding(self) -> Coding:
        self._check_size(0)
        codings = (fit.coding for fit in self.fits if isinstance(fit, Explicit))
        level_scores = dict(item for coding in codings for item in coding.level_scores.items())
        return Coding.of(self.piece.all_terms, self.sizes, self.places, level_scores)

    @cached_property
    def estimate(self) -> Estimate:
        if isinstance(self.known, str):
            raise TooLargeError(self.known)
        if self.known:
            return self.known
        self.check_has_maximum()
        return self.parent_rows.fold(self._regressed).estimate

    def check_has_maximum(self) -> None:
        if any(fit.loglik == np.inf for fit in self.fits):
            raise DataError("The likelihood has no maximum, so there are no effects or errors.")

    def _regressed(self, given_cells: Table) -> Regressed:
        rows, cells = self.cells(given_cells)
        return cells.regressed(self._odds_against_zeros(given_cells, rows))

    def cells(self, given_cells: Table) -> tuple[Table, Cells]:
        """Return the positive cells at these parent values, and the standardised fit in each."""
        piece, coding = self.piece, self.coding
        factors = [factor for fit in self.fits for factor in fit.factors]
        mixture = posterior(factors, given_cells, piece.responses, self.sizes)
        live = np.flatnonzero(mixture.table.frequencies > _LEAST_LOG_SHARE)
        mixture = mixture.take(live[np.argsort(mixture.table.columns[ROW][live], kind="stable")])
        given_cell, order = (
            mixture.table.columns[ROW],
            [mixture.names.index(n) for n in piece.normals],
        )
        if not len(given_cell):
            raise UndeterminedError(
                "The data do not determine the fit at the means of the given variables."
            )
        self._check_size(len(given_cell))
        rows = given_cells.take(given_cell).with_columns(
            mixture.table.select(piece.responses - piece.continuous).columns
        )
        centres, spreads = coding.scales(piece.normals)
        return rows, Cells(
            coding.matrix(rows, 1),
            coding.pairs(piece.normals),
            given_cell * piece.conditional,
            rows.frequencies * mixture.shares(),
            (mixture.means[:, order] - centres) / spreads,
            mixture.which,
            mixture.covariances[:, order][:, :, order] / np.outer(spreads, spreads),
        )

    def people(self, names: Variables) -> Table:
        """Return the fitted margin of some discrete variables."""
        if self.variance_cells is not None:
            return next(cells for cells in self.variance_cells if cells.columns.keys() == names)
        if names <= self.piece.parents:
            return self.parent_rows.margin(names)
        rows, cells = self._condensed_cells
        return rows.with_frequencies(cells.frequencies).margin(names)

    def variance_classes(self, response: str) -> Table:
        """Return the people in each cell in which a continuous response has its own variance."""
        return self.people(self._variance_groups[response])

    @cached_property
    def _variance_groups(self) -> Mapping[str, Variables]:
        split = [term for term in self.piece.terms if term.discrete]
        return {name: variance_groups(split, [name]) for name in self.piece.normals}

    @cached_property
    def _condensed_cells(self) -> tuple[Table, Cells]:
        return self.cells(moment_points(self.parent_rows))

    def contrast(self, corners: Corners, changed: Variables) -> tuple[Floats, Floats]:
        """Return a difference in each of the changed variables, in which other columns cancel."""
        columns = sorted(set.intersection(*(self._columns_of[name] for name in changed)))
        gradient = np.zeros((len(corners[0][1]), len(self.coding.columns)))
        kept = replace(self.coding, columns=[self.coding.columns[j] for j in columns])
        gradient[:, columns] = kept.contrast(corners)
        return self.estimate.at(gradient), gradient

    @cached_property
    def _columns_of(self) -> Mapping[str, set[int]]:
        columns = defaultdict(set)
        for j, keys in enumerate(self.coding.columns):
            for name, _ in keys:
                columns[name].add(j)
        return columns

    def scores(self, rows: Table) -> Floats:
        statistics = self.coding.matrix(rows, 0)
        if self.piece.conditional and self.piece.parents:
            return statistics - self.expectations(rows)[0]
        return statistics - self._mean_statistics

    def loadings(self, response: str) -> Floats | None:
        if response not in self.piece.normals:
            return None
        return self.estimate.covariance[:, self.columns_with(response)]

    def columns_with(self, response: str) -> list[int]:
        """Return the parameters of a continuous response's distribution given all else."""
        return sorted(self._columns_of[response])

    def regressors(self, rows: Table, response: str) -> Regressors:
        """Return the derivatives of the statistics by the response, at its conditional mean."""
        places, factor = self.columns_with(response), (response, None)
        held = [self.coding.columns[j] for j in places]
        squares = np.array([keys.count(factor) == 2 for keys in held])
        others = Coding([tuple(key for key in keys if key != factor) for keys in held], self.places)
        columns, values = others.matrix(rows, 0), self.estimate.values[places]
        precision = -2 * columns @ (values * squares)
        mean = columns @ (values * ~squares) / precision
        groups = columns[:, indicators(others.columns)]
        columns[:, squares] *= 2 * mean[:, None]
        observed = (rows.columns[response] - self.places[response].mean) / self.coding.spread(
            response
        )
        return Regressors(
            columns / np.sqrt(precision)[:, None], (observed - mean) * np.sqrt(precision), groups
        )

    @cached_property
    def _mean_statistics(self) -> Floats:
        cells = self._condensed_cells[1]
        return np.asarray(cells.frequencies @ cells.statistics / cells.frequencies.sum())

    def expectations(self, rows: Table) -> tuple[Floats, Floats]:
        """Return the expected statistics and log density given each row's parents, or NaN."""
        given_cells, place = rows.with_frequencies(np.ones(len(rows))).grouped(self.piece.parents)
        means = np.full((len(given_cells), len(self.coding.columns) + 1), np.nan)
        with suppress(UndeterminedError):
            cells = self.cells(given_cells.with_frequencies(np.ones(len(given_cells))))[1]
            spreads = np.linalg.slogdet(cells.covariances).logabsdet[cells.which] / 2
            values = np.column_stack([cells.statistics, np.log(cells.frequencies) - spreads])
            live, position = np.unique(cells.given_cell, return_inverse=True)
            means[live] = group_means(values, position, cells.frequencies)
        return means[place, :-1], means[place, -1]

    def _odds_against_zeros(self, given_cells: Table, live: Table) -> Floats:
        """Return the infinite log odds: a positive cell against each zero with the same parents."""
        discrete = sorted(self.piece.responses - self.piece.continuous)
        self._check_size(size := len(given_cells) * prod(self.sizes[name] for name in discrete))
        if len(live) == size:
            return np.empty((0, len(self.coding.columns)))
        every = given_cells.crossed(Table.full(discrete, self.sizes))
        dead = every.take(live.find(every) < 0)
        partners = live.take(live.select(self.piece.parents).find(dead))
        return self.coding.contrast([(1, partners), (-1, dead)])

    def _check_size(self, rows: int) -> None:
        remedy = "That is too large for effects and standard errors: fit a margin of it."
        check_canonical_size(self.piece, rows, self.piece.dimension(self.sizes), remedy)


def link_pieces(model: Model, fits: Sequence[PieceFit], data: Data) -> Iterator[list[PieceFit]]:
    """Yield pieces linked by a continuous response, or a group whose parents are not a margin."""
    group_of = {
        name: index
        for index, (group, _) in enumerate(groups(model, data.zeros.scopes))
        for name in group
    }
    by_group: dict[int, list[PieceFit]] = defaultdict(list)
    for fit in fits:
        by_group[group_of[min(fit.piece.responses)]].append(fit)
    for group_fits in by_group.values():
        linked_sets: list[list[PieceFit]] = []
        linked_to: dict[str, list[PieceFit]] = {}
        for fit in group_fits:
            linked = next((linked_to[name] for name in fit.piece.parents if name in linked_to), [])
            if not linked:
                linked_sets.append(linked)
            linked.append(fit)
            linked_to |= dict.fromkeys(fit.piece.normals, linked)
        tops = (linked[0].piece for linked in linked_sets)
        # The parents of a joint piece are known to lie within a term.
        apart = all(not top.conditional or model.has_term(Term(top.parents)) for top in tops)
        yield from linked_sets if apart else [group_fits]
