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
from chaingraph.families.interaction.normal import Layout, NormalFit, fit_lines
from chaingraph.numerics import gaussian
from chaingraph.numerics.arrays import Bools, Floats, check_size
from chaingraph.numerics.factors import Modelled, Tabulated
from chaingraph.numerics.limits import Estimate, matter
from chaingraph.numerics.mixture import Law, Normal
from chaingraph.numerics.propagation import AnyFactor
from chaingraph.numerics.table import Table
from chaingraph.structure.names import Variables
from chaingraph.structure.pieces import Piece
from chaingraph.structure.terms import Term

MOST_PARAMETERS = 6000
_MOST_ENTRIES = 40_000_000  # several arrays of this size are held at once


def check_canonical_size(piece: Piece, rows: int, dimension: int, remedy: str) -> None:
    what = f"The piece of {listing(piece.variables)}"
    check_size(dimension**2, what, remedy, MOST_PARAMETERS**2)
    check_size(rows * dimension, what, remedy, _MOST_ENTRIES)


def fit_mixed(piece: Piece, data: Data) -> NormalFit:
    names, table = piece.normals, data.table
    discrete = sorted(piece.responses.difference(names))
    cells = Table.full(discrete, data.sizes)
    # Without discrete responses the likelihood depends on the parents only through their moments.
    strata = (
        table.margin(piece.parents)
        if discrete
        else gaussian.condensed(table.select(piece.parents), piece.continuous)
    )
    remedy = "Drop some terms, so that the model splits into smaller pieces."
    check_canonical_size(piece, len(strata) * len(cells), piece.dimension(data.sizes), remedy)
    coding = Coding.of(piece.all_terms, data.sizes, locations(data, piece.variables))
    margins = tuple(table.margin(s) for s in piece.multipliers[()] if s.intersection(discrete))
    rows = strata.crossed(cells)
    live = _possible(rows, margins, data.zeros)
    rows, stratum = rows.take(live), np.arange(len(strata)).repeat(len(cells))[live]
    counts = table.margin(rows.columns).weights_at(rows) if discrete else rows.weights
    split = frozenset().union(
        *(
            t.discrete
            for t in piece.terms
            if piece.responses.intersection(t.continuous) and len(t.continuous) == 2
        )
    )
    classes, which = rows.grouped(split)
    chunks = (
        table.take(chunk) for chunk in np.array_split(np.arange(len(table)), len(table) // 5000 + 1)
    )
    observed = np.sum([chunk.weights @ coding.matrix(chunk, 0) for chunk in chunks], axis=0)
    likelihood = gaussian.Likelihood(
        coding.matrix(rows, 1), coding.pairs(names), stratum, which, counts, observed
    )
    solution, fitted = likelihood.solve()

    density = Density(names, split, coding, solution.estimate, cells, margins, data.zeros)
    factors: list[AnyFactor] = [Normal(piece.parents.union(discrete), names, density.law)]
    if discrete and piece.parents:
        factors.insert(0, Modelled(cells, piece.parents, density.probabilities))
    elif discrete:
        positive = rows.weighted(fitted.weights).take(fitted.weights > 0)
        factors.insert(0, Tabulated(positive, piece.parents, data.sizes))
    singular = []
    if solution.loglik == np.inf and _has_a_bound(piece, split, data):
        raise DataError(
            f"The spread of {listing(names)} within some cell is under a millionth of the whole, "
            "which is too little to fit this model. Take logarithms, or use a decomposable model."
        )
    if solution.loglik == np.inf:
        least = np.linalg.eigvalsh(fitted.covariances)[:, 0]
        singular = cell_names(
            classes.take(least < 100 * least.min()), sorted(split), data.variables
        )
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

    def law(self, rows: Table) -> Law:
        rows = rows.select(rows.columns.keys() - set(self.names))
        design, pairs, which = (
            self.coding.matrix(rows, 1),
            self.coding.pairs(self.names),
            rows.grouped(self.split)[1],
        )
        _, means, covariances = gaussian.integrate(self.estimate.values, design, pairs, which)
        for index in range(1, len(self.names) + 1) if self.estimate.null.size else ():
            means[matter(design * (pairs[1] == index), self.estimate.null)] = np.nan
        centres, spreads = self.coding.scales(self.names)
        return centres + spreads * means, which, covariances * np.outer(spreads, spreads)

    def probabilities(self, strata: Table) -> Floats:
        rows, shape = strata.crossed(self.cells), (len(strata), len(self.cells))
        design, pairs, which = (
            self.coding.matrix(rows, 1),
            self.coding.pairs(self.names),
            rows.grouped(self.split)[1],
        )
        log_mass = gaussian.integrate(self.estimate.values, design, pairs, which)[0]
        live = _possible(rows, self.margins, self.zeros)
        log_mass = np.where(live, log_mass, -np.inf).reshape(shape)
        if self.estimate.null.size:
            # The constant part alone decides whether odds are finite, infinite or left open.
            constant = (design * (pairs[1] == 0)).reshape(*shape, -1)
            best = constant[np.arange(len(strata)), log_mass.argmax(axis=1), None]
            behind = self.estimate.at((best - constant).reshape(len(rows), -1)).reshape(shape)
            log_mass[behind == np.inf] = -np.inf
            log_mass[live.reshape(shape) & ~(behind > -np.inf)] = np.nan
        with np.errstate(invalid="ignore"):
            return np.asarray(
                np.exp(log_mass - np.logaddexp.reduce(log_mass, axis=1, keepdims=True))
            )


def _has_a_bound(piece: Piece, split: Variables, data: Data) -> bool:
    """Whether a larger model, in closed form, has a maximum."""
    parents = sorted(piece.continuous & piece.parents)
    cells = piece.variables - piece.continuous
    layout = Layout(split, cells, [Term(frozenset(), (name,)) for name in parents])
    larger = Piece(piece.terms, piece.variables.difference(piece.normals), conditional=True)
    return not fit_lines(larger, layout, data).singular


def _possible(rows: Table, margins: tuple[Table, ...], zeros: Zeros) -> Bools:
    """Which rows lie in no empty margin and no structural zero."""
    return np.asarray(np.all([~zeros.matches(rows), *(m.find(rows) >= 0 for m in margins)], axis=0))


def _as_regressions(piece: Piece, coding: Coding, table: Table) -> Iterator[tuple[float, float]]:
    """Roughly what each response costs, as if it were regressed on its earlier neighbours."""
    first, second = coding.pairs(piece.normals)
    for index, name in enumerate(piece.normals, start=1):
        classes = table.margin(frozenset().union(*piece.multipliers[name, name]))
        predictors = ((second == index) & (first < index)).sum() / len(classes)
        yield from ((people, predictors) for people in classes.weights)
