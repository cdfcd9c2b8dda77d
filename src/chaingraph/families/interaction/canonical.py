"""The canonical parameters of a fit, as contrasts of its log density.

The log density is a signed sum over clusters of pieces, and their estimates are asymptotically
independent, so a contrast and its variance add up in the same way.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.errors import DataError
from chaingraph.families.effects import Location
from chaingraph.families.interaction.coding import Coding, Corners
from chaingraph.families.interaction.loglinear import (
    TableFit,
    coded_contrast,
    saturated_contrast,
)
from chaingraph.families.interaction.mixed import check_canonical_size
from chaingraph.families.interaction.normal import NormalFit
from chaingraph.families.interaction.solvers import PieceFit
from chaingraph.numerics.arrays import Floats
from chaingraph.numerics.gaussian import Cells, condensed
from chaingraph.numerics.limits import Estimate
from chaingraph.numerics.mixture import ROW
from chaingraph.numerics.propagation import posterior
from chaingraph.numerics.table import Table
from chaingraph.structure.model import Model
from chaingraph.structure.names import Variables
from chaingraph.structure.pieces import Piece, groups
from chaingraph.structure.terms import Term, maximal


@dataclass(frozen=True)
class Cluster:
    """Fitted pieces taken as one, whose parameters are found only when they are asked for."""

    piece: Piece
    fits: Sequence[PieceFit]
    strata: Table  # the margin of the parents
    sizes: Mapping[str, int]
    places: Mapping[str, Location]

    @classmethod
    def of(
        cls, fits: Sequence[PieceFit], model: Model, data: Data, places: Mapping[str, Location]
    ) -> "Cluster":
        responses = frozenset().union(*(fit.piece.responses for fit in fits))
        parents = frozenset().union(*(fit.piece.parents for fit in fits)) - responses
        conditional = parents <= model.given
        terms = [term for fit in fits for term in fit.piece.terms] + [Term(parents)] * (
            not conditional
        )
        piece = Piece(maximal(terms) if len(fits) > 1 else frozenset(terms), parents, conditional)
        strata = data.table.select(parents)
        strata = (
            condensed(strata, model.continuous)
            if responses <= model.continuous
            else strata.margin(parents)
        )
        return cls(piece, fits, strata, data.sizes, places)

    @cached_property
    def coding(self) -> Coding:
        self._check_size(0)
        return Coding.of(self.piece.all_terms, self.sizes, self.places)

    @cached_property
    def estimate(self) -> Estimate:
        if any(fit.loglik == np.inf for fit in self.fits):
            raise DataError("The likelihood has no maximum, so there are no effects or errors.")
        rows, cells = self.cells(self.strata)
        return cells.estimate(self._odds_against_zeros(rows))

    def cells(self, strata: Table) -> tuple[Table, Cells]:
        """The positive cells in these strata, and the fit in each, with responses standardised."""
        piece, coding = self.piece, self.coding
        factors = [factor for fit in self.fits for factor in fit.factors]
        mixture = posterior(factors, strata, piece.responses, self.sizes)
        mixture = mixture.take(mixture.table.weights > -600)
        stratum, order = mixture.table.columns[ROW], [mixture.names.index(n) for n in piece.normals]
        if not len(stratum):
            raise DataError(
                "The data do not determine the fit at the means of the given variables."
            )
        self._check_size(len(stratum))
        rows = strata.take(stratum).with_columns(
            mixture.table.select(piece.responses - piece.continuous).columns
        )
        centres, spreads = coding.scales(piece.normals)
        return rows, Cells(
            coding.matrix(rows, 1),
            coding.pairs(piece.normals),
            stratum * piece.conditional,
            rows.weights * mixture.shares(),
            (mixture.means[:, order] - centres) / spreads,
            mixture.which,
            mixture.covariances[:, order][:, :, order] / np.outer(spreads, spreads),
        )

    def contrast(self, corners: Corners) -> tuple[Floats, Floats]:
        return coded_contrast(self.estimate, self.coding, corners)

    def _odds_against_zeros(self, live: Table) -> Floats:
        """The log odds that are infinite: of a positive cell against each zero in its stratum."""
        discrete = sorted(self.piece.responses - self.piece.continuous)
        self._check_size(len(self.strata) * prod(self.sizes[name] for name in discrete))
        every = self.strata.crossed(Table.full(discrete, self.sizes))
        dead = every.take(live.find(every) < 0)
        partners = live.take(live.select(self.piece.parents).find(dead))
        return self.coding.contrast([(1, partners), (-1, dead)])

    def _check_size(self, rows: int) -> None:
        remedy = "That is too large for effects and standard errors: fit a margin of it."
        check_canonical_size(self.piece, rows, self.piece.dimension(self.sizes), remedy)


@dataclass(frozen=True)
class LogDensity:
    parts: Sequence[TableFit | Cluster]
    separators: Mapping[Variables, Table]  # the observed margins that joint parts share

    @classmethod
    def of(
        cls, model: Model, fits: Sequence[PieceFit], data: Data, places: Mapping[str, Location]
    ) -> "LogDensity":
        parts = [
            own[0]
            if len(own) == 1 and not isinstance(own[0], NormalFit)
            else Cluster.of(own, model, data, places)
            for own in _clustered(model, fits, data)
        ]
        shared = {part.piece.parents for part in parts if not part.piece.conditional}
        return cls(parts, {names: data.table.margin(names) for names in shared})

    def holders(self, names: Variables) -> list[TableFit | Cluster]:
        return [part for part in self._parts_of[min(names)] if names <= part.piece.variables]

    def contrast(self, corners: Corners, changed: Variables) -> tuple[Floats, Floats]:
        """A difference in each of the changed variables, and its variance."""
        values, variances = np.zeros((2, len(corners[0][1])))
        for part in self.holders(changed):
            value, variance = part.contrast(corners)
            if changed <= part.piece.parents:
                shared, its_variance = saturated_contrast(
                    self.separators[part.piece.parents], corners
                )
                # Where the parents' is not finite, an earlier part has already said so.
                finite = np.isfinite(shared)
                value, variance = (
                    np.where(finite, value - np.where(finite, shared, 0), 0),
                    variance - its_variance,
                )
            with np.errstate(invalid="ignore"):
                values, variances = values + value, variances + variance
        return values, np.maximum(variances, 0)

    @cached_property
    def _parts_of(self) -> Mapping[str, list[TableFit | Cluster]]:
        holders = defaultdict(list)
        for part in self.parts:
            for name in part.piece.variables:
                holders[name].append(part)
        return holders


def _clustered(model: Model, fits: Sequence[PieceFit], data: Data) -> Iterator[list[PieceFit]]:
    """Pieces linked by a continuous response, or a whole group if its parents are not a margin."""
    group_of = {
        n: index for index, (group, _) in enumerate(groups(model, data.zeros.scopes)) for n in group
    }
    by_group: dict[int, list[PieceFit]] = defaultdict(list)
    for fit in fits:
        by_group[group_of[min(fit.piece.responses)]].append(fit)
    for own in by_group.values():
        clusters: list[list[PieceFit]] = []
        cluster_of: dict[str, list[PieceFit]] = {}
        for fit in own:
            cluster = next(
                (cluster_of[name] for name in fit.piece.parents if name in cluster_of), []
            )
            clusters += [] if cluster else [cluster]
            cluster.append(fit)
            cluster_of |= dict.fromkeys(fit.piece.normals, cluster)
        tops = (cluster[0].piece.parents for cluster in clusters)
        yield from clusters if all(model.has_term(Term(parents)) for parents in tops) else [own]
