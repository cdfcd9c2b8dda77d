"""Fitting one piece with discrete responses: in closed form, by Newton's method or by scaling."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse
from scipy.special import xlogy

from chaingraph.data.dataset import Data
from chaingraph.data.zeros import Zeros
from chaingraph.errors import listing
from chaingraph.families.effects import locations
from chaingraph.families.interaction.coding import Coding, Corners, Key, scores_of
from chaingraph.families.interaction.trees import Tree
from chaingraph.families.parts import Matrix, Part, Regressors
from chaingraph.families.protocol import Fitted
from chaingraph.numerics.arrays import MOST_CELLS, MOST_ENTRIES, Bools, Floats, check_size
from chaingraph.numerics.distributions.factors import (
    Factor,
    Modelled,
    Tabulated,
    margin,
    probabilities,
)
from chaingraph.numerics.groups import group_means, sums
from chaingraph.numerics.solvers import multinomial
from chaingraph.numerics.solvers.information import tree_information, unidentified
from chaingraph.numerics.solvers.limits import Estimate
from chaingraph.numerics.solvers.linear import with_covariance
from chaingraph.numerics.solvers.scaling import Node, Scaling
from chaingraph.numerics.solvers.summed import Blockwise, Summed
from chaingraph.numerics.solvers.transform import FullTable
from chaingraph.numerics.tables.table import Table
from chaingraph.structure.names import Variables
from chaingraph.structure.pieces import Piece
from chaingraph.structure.terms import Term

_MOST_TRANSFORMED, _MOST_AXES = 2000, 30  # parameters, and variables
SPLIT_REMEDY = "Drop some terms, so that the model splits into smaller pieces."


class TableFit(Fitted, Part):
    """The fitted distribution of a piece's discrete responses given its parents."""

    if TYPE_CHECKING:  # subclasses give these as fields or as properties

        @property
        def piece(self) -> Piece: ...

        @property
        def sizes(self) -> Mapping[str, int]: ...

        @property
        def factors(self) -> Sequence[Factor]: ...

        @property
        def rank(self) -> int:
            """The number of parameters that the facial set identifies."""

    @abstractmethod
    def contrast(self, corners: Corners) -> tuple[Floats, Matrix]:
        """Return a contrast of the log probabilities as they were fitted, and its gradient."""

    def loadings(self, response: str) -> Floats | None:
        """Return the covariance if the piece is a logistic regression of this binary response."""
        binary = self.piece.responses == {response} and self.sizes[response] == 2
        return self.estimate.covariance if binary else None

    def regressors(self, rows: Table, response: str) -> Regressors:
        without, with_event = (rows.with_columns({response: np.full(len(rows), k)}) for k in (0, 1))
        chances = probabilities(self.factors, with_event)
        change = self.scores(with_event) - self.scores(without)
        return Regressors(change * np.sqrt(chances * (1 - chances))[:, None])


def fit_table(piece: Piece, data: Data) -> TableFit:
    if piece.is_saturated:
        return Saturated(piece, data.table.margin(piece.variables), data.sizes)
    if tree := _tree_to_fit_on(piece, data):
        return Scaled.of(tree, data)
    return Explicit.of(piece, data)


def table_loglik(piece: Piece, data: Data) -> float:
    """Return the supremum of the log likelihood, without the work of finding the facial set."""
    if piece.is_saturated:
        return data.table.saturated_loglik(piece.variables) - data.table.saturated_loglik(
            piece.parents
        )
    if tree := _tree_to_fit_on(piece, data):
        return Scaled.of(tree, data).loglik
    return _Problem.of(piece, data).summed.maximum().at.loglik - _parents_loglik(piece, data.table)


def _tree_to_fit_on(piece: Piece, data: Data) -> Tree | None:
    """Return the tree to scale on, or None for Newton's method.

    Newton's method needs no model matrix for a joint piece, and so can fit larger ones.
    """
    tree = scaling_tree(piece, data)
    if tree is None or piece.conditional or piece.dimension(data.sizes) > _MOST_TRANSFORMED:
        return tree
    cells = prod(data.sizes[name] for name in piece.variables)
    return None if cells <= min(MOST_CELLS, 8 * tree.cells(data.sizes)) else tree


def scaling_tree(piece: Piece, data: Data) -> Tree | None:
    """Return the tree to scale on, unless Newton's method on the piece's cells is better."""
    if piece.scored or not piece.variables <= data.sizes.keys():
        return None
    given_cells = min(len(data.table), prod(data.sizes[name] for name in piece.given))
    cells = given_cells * prod(data.sizes[name] for name in piece.variables - piece.given)
    dimension = piece.dimension(data.sizes)
    manageable = dimension <= 800 and cells * dimension <= 60_000_000
    if manageable and cells <= 2048:
        return None
    tree = Tree.of(piece, data.zeros.within(piece.variables, data.sizes).scopes)
    saving = cells / tree.cells(data.sizes) if cells.bit_length() < 1000 else np.inf
    return None if saving < 1 or (manageable and saving < 8) else tree


@dataclass(frozen=True, eq=False)
class Saturated(TableFit):
    """A saturated table, whose parameters are the log counts of the occupied cells."""

    piece: Piece
    table: Table
    sizes: Mapping[str, int]
    converged: bool = True

    @cached_property
    def given_cells(self) -> Table:
        return self.table.margin(self.piece.parents)

    @cached_property
    def loglik(self) -> float:
        return self.table.conditional_loglik(self.piece.parents)

    @cached_property
    def rank(self) -> int:
        return len(self.table) - len(self.given_cells)

    @cached_property
    def factors(self) -> Sequence[Factor]:
        return [Tabulated(self.table, self.piece.parents, self.sizes)]

    @cached_property
    def estimate(self) -> Estimate:
        counts, what = (
            self.table.frequencies,
            f"The covariance of the table of {listing(self.piece.variables)}",
        )
        check_size(len(counts) ** 2, what, "Use fewer variables or levels.", MOST_ENTRIES // 4)
        return with_covariance(np.log(counts), np.diag(1 / counts), len(counts))

    def contrast(self, corners: Corners) -> tuple[Floats, Matrix]:
        signs = np.array([sign for sign, _ in corners])
        cells = np.array([self.table.find(points) for _, points in corners])
        with np.errstate(divide="ignore", invalid="ignore"):
            values = (signs[:, None] * np.log(np.append(self.table.frequencies, 0.0)[cells])).sum(
                axis=0
            )
        corner, row = np.nonzero(cells >= 0)
        shape = len(values), len(self.table)
        return values, sparse.csr_array((signs[corner], (row, cells[corner, row])), shape)

    def variances(self, gradients: Matrix) -> Floats:
        return np.asarray(gradients**2 @ (1 / self.table.frequencies))

    def scores(self, rows: Table) -> Floats:
        indicators = self.table.find(rows)[:, None] == np.arange(len(self.table))
        return np.asarray(indicators - self.table.frequencies / self.table.total)


@dataclass(frozen=True)
class _Problem:
    """The occupied cells of a piece's given variables, crossed with all cells of the others."""

    coding: Coding
    cells: Table
    parts: Blockwise[multinomial.Logits]

    @classmethod
    def of(cls, piece: Piece, data: Data) -> "_Problem":
        names, sizes, zeros = sorted(piece.variables - piece.given), data.sizes, data.zeros
        width = prod(sizes[name] for name in names)
        what = f"The piece of {listing(piece.variables)}"
        people = (data.table.select if piece.continuous else data.table.margin)(piece.variables)
        check_size(
            width * (len(people) if piece.continuous and people.in_memory else 1),
            what,
            SPLIT_REMEDY,
        )
        check_size(piece.dimension(sizes) ** 2, what, SPLIT_REMEDY, MOST_ENTRIES // 8)
        level_scores = scores_of(piece.scored, data.variables)
        coding = Coding.of(piece.all_terms, sizes, locations(data, piece.variables), level_scores)
        cells = Table.full(names, sizes)

        def likelihood(rows: Table) -> multinomial.Logits:
            if piece.continuous:
                given_cells, place = rows.select(piece.given), np.arange(len(rows))
            else:
                given_cells, place = rows.grouped(piece.given)
            check_size(len(given_cells) * width, what, SPLIT_REMEDY)
            position = place * width + rows.position(names, sizes)
            counts = sums(position, rows.frequencies, len(given_cells) * width).reshape(-1, width)
            allowed = _allowed(zeros, given_cells, cells)
            if piece.conditional or piece.scored or len(names) > _MOST_AXES:
                model_matrix = coding.matrix(given_cells, 1), coding.matrix(cells, 1)
                return multinomial.Multinomial(*model_matrix, counts, allowed)
            levels = [
                [codes.get(name) or 0 for name in names] for codes in map(dict, coding.columns)
            ]
            shape = tuple(sizes[name] for name in names)
            return FullTable(
                shape, np.array(levels, np.intp).reshape(-1, len(names)), counts, allowed
            )

        return cls(coding, cells, Blockwise(people, likelihood))

    @property
    def summed(self) -> Summed:
        return Summed(self.parts, np.zeros(len(self.coding.columns)))


@dataclass(frozen=True, eq=False)
class Explicit(TableFit):
    """A piece that Newton's method fitted on all the cells of its responses."""

    piece: Piece
    loglik: float
    converged: bool
    rank: int
    factors: Sequence[Factor]
    coding: Coding
    estimate: Estimate
    zeros: Zeros
    sizes: Mapping[str, int]

    @classmethod
    def of(cls, piece: Piece, data: Data) -> "Explicit":
        problem = _Problem.of(piece, data)
        if piece.conditional and piece.continuous:
            solution = problem.summed.solve()
        else:
            [likelihood] = problem.parts.kept or ()
            solution, fitted = likelihood.solve()
        estimate, cells = solution.estimate, problem.cells
        factor: Factor
        if piece.conditional:
            factor = LogOdds(estimate, problem.coding, cells, data.zeros).factor(piece)
            rank = estimate.rank
        else:
            table = cells.with_frequencies(fitted[0])
            factor = Tabulated(
                table if fitted.all() else table.take(fitted[0] > 0), piece.parents, data.sizes
            )
            rank = estimate.rank + 1 - len(data.table.margin(piece.parents))
        loglik = solution.loglik - _parents_loglik(piece, data.table)
        return cls(
            piece,
            loglik,
            solution.converged,
            rank,
            [factor],
            problem.coding,
            estimate,
            data.zeros,
            data.sizes,
        )

    def contrast(self, corners: Corners) -> tuple[Floats, Floats]:
        gradient = self.coding.contrast(corners)
        return self.estimate.at(gradient), gradient

    def scores(self, rows: Table) -> Floats:
        statistics, [factor] = self.coding.matrix(rows, 0), self.factors
        if not isinstance(factor, Modelled):
            return statistics - self._mean_statistics
        given = rows.select(self.piece.given)
        by_cell = factor.probabilities(given) @ self.coding.matrix(factor.cells, 1)
        return np.asarray(statistics - by_cell * self.coding.matrix(given, 1))

    @cached_property
    def _mean_statistics(self) -> Floats:
        [factor] = self.factors
        assert isinstance(factor, Tabulated)
        return _mean_of(self.coding, factor.table)

    def is_step_function(self) -> bool:
        return len(self.estimate.cone) > len(self.estimate.values)

    def finite_factors(self) -> Sequence[Factor]:
        [factor] = self.factors
        if not (isinstance(factor, Modelled) and self.piece.continuous):
            return self.factors
        rule = LogOdds(self.estimate.finite, self.coding, factor.cells, self.zeros)
        return [replace(factor, probabilities=rule)]


@dataclass(frozen=True, eq=False)
class Scaled(TableFit):
    """A piece that was fitted by scaling on a junction tree."""

    tree: Tree
    sizes: Mapping[str, int]
    loglik: float
    converged: bool
    tables: Mapping[Variables, Table]  # the positive fitted cells of each clique
    log_factors: Mapping[Variables, Floats]

    @classmethod
    def of(cls, tree: Tree, data: Data) -> "Scaled":
        piece, sizes = tree.piece, data.sizes
        check_size(tree.cells(sizes), f"The piece of {listing(piece.variables)}", SPLIT_REMEDY)
        zeros = data.zeros.within(piece.variables, sizes)
        placed = tree.placed(piece.terms | ({Term(piece.given)} if piece.given else set()))
        data.table.prepare(clique.variables for clique in tree.cliques)
        nodes = []
        for clique, terms in zip(tree.cliques, placed, strict=True):
            names = sorted(clique.variables)
            observed = data.table.dense(names, sizes)
            allowed = np.ones(observed.shape, dtype=bool)
            if zeros:
                allowed = ~zeros.matches(Table.full(names, sizes)).reshape(observed.shape)
            margins = [_axes_outside(clique.variables, term.discrete) for term in terms]
            above = tree.cliques[clique.parent or 0].variables
            axes = (_axes_outside(inside, clique.separator) for inside in (clique.variables, above))
            nodes.append(Node(observed, allowed, margins, clique.parent, *axes))
        scaling = Scaling(nodes)
        loglik = -data.table.saturated_loglik(piece.parents)
        tables, log_factors = {}, {}
        for clique, terms, node, fitted, logs in zip(
            tree.cliques, placed, nodes, scaling.tables, scaling.log_factors, strict=True
        ):
            shared = node.observed.sum(node.own_axes), fitted.sum(node.own_axes)
            loglik += float(xlogy(node.observed, fitted).sum() - xlogy(*shared).sum())
            tables[clique.variables] = Table.of_counts(sorted(clique.variables), fitted)
            for term, log in zip(terms, logs, strict=True):
                log_factors[term.discrete] = log.reshape([sizes[n] for n in sorted(term.discrete)])
        return cls(tree, sizes, loglik, scaling.converged, tables, log_factors)

    @cached_property
    def piece(self) -> Piece:
        return self.tree.piece

    @cached_property
    def factors(self) -> Sequence[Factor]:
        return [
            Tabulated(self.tables[c.variables], c.separator or self.piece.parents, self.sizes)
            for c in self.tree.cliques
        ]

    @property
    def is_positive(self) -> bool:
        return sum(map(len, self.tables.values())) == self.tree.cells(self.sizes)

    @cached_property
    def rank(self) -> int:
        if self.is_positive:
            return self.piece.dimension(self.sizes)
        codings = self.tree.codings(self.sizes, {})
        null = unidentified(self.tree.patches(codings, self.tables.__getitem__, self.piece.parents))
        return len(null) - len(null.T)

    @cached_property
    def estimate(self) -> Estimate:
        return self._parameters[0]

    def contrast(self, corners: Corners) -> tuple[Floats, Floats]:
        gradient = self._parameters[1].contrast(corners)
        return self.estimate.at(gradient), gradient

    def scores(self, rows: Table) -> Floats:
        given, expected = self.piece.given, []
        given_cells, place = rows.with_frequencies(np.ones(len(rows))).grouped(given)
        for clique, coding in zip(
            self.tree.cliques, self.tree.codings(self.sizes, {}), strict=True
        ):
            if given:
                cells = margin(given_cells, self.factors, given | clique.variables)
                means = group_means(
                    coding.matrix(cells, 0), given_cells.find(cells), cells.frequencies
                )
            else:
                means = _mean_of(coding, self.tables[clique.variables])[None]
            expected.append(means)
        return np.asarray(self._parameters[1].matrix(rows, 0) - np.hstack(expected)[place])

    @cached_property
    def _parameters(self) -> tuple[Estimate, Coding]:
        """The scaling factors as parameters. They are found only if effects are asked for."""
        codings = self.tree.codings(self.sizes, {})
        coding = Coding([column for part in codings for column in part.columns], {})
        totals: dict[tuple[Key, ...], float] = defaultdict(float)
        for names, log_factor in self.log_factors.items():
            contrasts = log_factor.copy()
            for axis in range(contrasts.ndim):
                along = np.moveaxis(contrasts, axis, 0)
                along[1:] -= along[0]
            for codes, value in np.ndenumerate(contrasts):
                totals[tuple(key for key in zip(sorted(names), codes, strict=True) if key[1])] += (
                    value
                )
        patches = self.tree.patches(codings, self.tables.__getitem__, self.piece.given)
        values = np.array([totals[column] for column in coding.columns])
        return Estimate.of(values, tree_information(patches), unidentified(patches)), coding


def _parents_loglik(piece: Piece, table: Table) -> float:
    """Return the part of a joint fit's log likelihood that belongs to the piece's parents."""
    return 0.0 if piece.conditional else table.saturated_loglik(piece.parents)


def _mean_of(coding: Coding, cells: Table) -> Floats:
    """Return the mean of each statistic over a table, making the model matrix in blocks."""
    blocks = (cells.take(slice(start, start + 8192)) for start in range(0, len(cells), 8192))
    totals = np.sum([block.frequencies @ coding.matrix(block, 0) for block in blocks], axis=0)
    return np.asarray(totals / cells.total)


def _axes_outside(variables: Variables, kept: Variables) -> tuple[int, ...]:
    return tuple(axis for axis, name in enumerate(sorted(variables)) if name not in kept)


def _allowed(zeros: Zeros, given_cells: Table, cells: Table) -> Bools:
    if not zeros:
        return np.ones((len(given_cells), len(cells)), dtype=bool)
    return ~zeros.matches(given_cells.crossed(cells)).reshape(len(given_cells), len(cells))


@dataclass(frozen=True)
class LogOdds:
    """The probabilities of a piece's cells, at any values of its given variables."""

    estimate: Estimate
    coding: Coding
    cells: Table
    zeros: Zeros

    def __call__(self, given_cells: Table) -> Floats:
        model_matrix = self.coding.matrix(given_cells, 1), self.coding.matrix(self.cells, 1)
        allowed = _allowed(self.zeros, given_cells, self.cells)
        return multinomial.probabilities(self.estimate, *model_matrix, allowed)

    def factor(self, piece: Piece) -> Modelled:
        """Return the distribution of the responses of a conditional piece."""
        squares = tuple(frozenset(m) for m in piece.multipliers if len(m) == 2)
        return Modelled(self.cells, piece.parents, self, len(self.cells) - 1, squares)
