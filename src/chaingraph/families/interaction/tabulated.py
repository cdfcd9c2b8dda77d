"""A piece that was fitted by scaling, without the table of the variables that it is given.

Its fitted cliques have the observed margin of those variables, which may have a cell a person. So
the conditional distribution is worked out for every one of their cells, occupied or not.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from chaingraph.data.zeros import Zeros
from chaingraph.errors import DataError, TooLargeError, listing
from chaingraph.families.interaction.coding import Coding, Corners
from chaingraph.families.interaction.loglinear import Scaled, TableFit
from chaingraph.numerics.arrays import Bools, Floats, gram
from chaingraph.numerics.distributions.factors import Tabulated
from chaingraph.numerics.solvers.limits import Estimate, have_null_part, null_space
from chaingraph.numerics.tables.table import Table
from chaingraph.structure.names import Variables
from chaingraph.structure.pieces import Piece
from chaingraph.structure.terms import Term


@dataclass(frozen=True, eq=False)
class TabulatedFit(TableFit):
    """Conditional tables, with the estimate or the reason why there is none."""

    piece: Piece
    sizes: Mapping[str, int]
    loglik: float
    converged: bool
    rank: int
    factors: Sequence[Tabulated]
    coding: Coding
    known: Estimate | str

    @classmethod
    def of(cls, fit: Scaled, zeros: Zeros) -> "TabulatedFit":
        factors = _conditional_tables(fit, zeros)
        _check_same(fit, factors)
        known: Estimate | str
        try:
            known = fit.estimate
        except TooLargeError as error:
            known = str(error)
        coding = Coding([c for part in fit.tree.codings(fit.sizes, {}) for c in part.columns], {})
        rank = fit.piece.dimension(fit.sizes) if isinstance(known, str) else known.rank
        return cls(fit.piece, fit.sizes, fit.loglik, fit.converged, rank, factors, coding, known)

    @cached_property
    def estimate(self) -> Estimate:
        if isinstance(self.known, str):
            raise TooLargeError(self.known)
        return self.known

    def contrast(self, corners: Corners) -> tuple[Floats, Floats]:
        gradient = self.coding.contrast(corners)
        return self.estimate.at(gradient), gradient

    def scores(self, rows: Table) -> Floats:
        raise AssertionError("a loaded fit has no rows to score")


def _conditional_tables(fit: Scaled, zeros: Zeros) -> list[Tabulated]:
    """Collect the scaling factors towards the root, which leaves each clique's conditional."""
    piece, sizes, cliques = fit.piece, fit.sizes, fit.tree.cliques
    messages: dict[int, list[tuple[Variables, Floats]]] = defaultdict(list)
    placed, factors = fit.tree.placed(piece.terms), list[Tabulated]()
    for index, clique in reversed(list(enumerate(cliques))):
        names, parents = sorted(clique.variables), clique.separator or piece.parents
        cells = Table.full(names, sizes)
        possible = ~zeros.within(piece.variables, sizes).matches(cells)
        if clique.parent is None:
            possible &= _determined(fit, cells)
        logs = np.where(possible, 0, -np.inf).reshape([sizes[name] for name in names])
        for term in placed[index]:
            occupied = fit.tables[clique.variables].dense(sorted(term.discrete), sizes) > 0
            factor = np.where(occupied, fit.log_factors[term.discrete], -np.inf)
            messages[index].append((term.discrete, factor))
        for held, factor in messages[index]:
            logs = logs + factor.reshape([sizes[n] if n in held else 1 for n in names])
        axes = tuple(axis for axis, name in enumerate(names) if name not in parents)
        totals = np.asarray(logsumexp(logs, axes, keepdims=True))
        if clique.parent is not None:
            messages[clique.parent].append((parents, totals))
        shares = np.exp(logs - np.where(np.isfinite(totals), totals, 0))
        factors.append(Tabulated(Table.of_counts(names, shares), parents, sizes))
    return factors[::-1]


def _determined(fit: Scaled, cells: Table) -> Bools:
    """Return which cells have given values at which the data fix the odds of the responses."""
    piece, multipliers = fit.piece, defaultdict(list)
    for term in piece.all_terms:
        multipliers[term.discrete - piece.parents].append(Term(term.discrete & piece.parents))
    occupied = fit.tables[fit.tree.cliques[0].variables].margin(piece.parents)
    given_cells, place = cells.grouped(piece.parents)
    determined = np.ones(len(given_cells), dtype=bool)
    for terms in set(map(frozenset, multipliers.values())):
        coding = Coding.of(sorted(terms, key=lambda term: term.key), fit.sizes, {})
        null = null_space(gram(coding.matrix(occupied, 0), np.ones(len(occupied))), len(occupied))
        if null.size:
            determined &= ~have_null_part(coding.matrix(given_cells, 0), null)
    return determined[place]


def _check_same(fit: Scaled, factors: Sequence[Tabulated]) -> None:
    """Raise unless the conditional tables reproduce the fit.

    Zeros that no empty margin explains belong to occupied cells, and the factors miss them.
    """
    for clique, factor in zip(fit.tree.cliques, factors, strict=True):
        fitted = fit.tables[clique.variables]
        shares = fitted.frequencies / fitted.margin(factor.parents).frequencies_at(fitted)
        if np.abs(factor.table.frequencies_at(fitted) - shares).max() > 1e-7:
            raise DataError(
                f"The fit of {listing(fit.piece.responses)} cannot be saved without showing single "
                f"people's {listing(fit.piece.parents)}, because it has no finite estimate.",
                "Merge rare levels, or use a smaller model.",
            )
