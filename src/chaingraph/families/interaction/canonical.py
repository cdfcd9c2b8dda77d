"""The canonical parameters of a fit, as contrasts of its log density.

The log density is a signed sum over sets of linked pieces, whose estimates are asymptotically
independent, so a contrast and its variance add up in the same way.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.families.interaction.coding import Corners
from chaingraph.families.interaction.linked import LinkedPieces, link_pieces, merge_pieces
from chaingraph.families.interaction.loglinear import Saturated, TableFit
from chaingraph.families.interaction.normal import NormalFit
from chaingraph.families.interaction.solvers import PieceFit
from chaingraph.families.parts import Gradient
from chaingraph.numerics.arrays import Floats
from chaingraph.numerics.tables.table import Location, Table
from chaingraph.structure.model import Model
from chaingraph.structure.names import Variables
from chaingraph.structure.pieces import Piece
from chaingraph.structure.terms import Term


@dataclass(frozen=True)
class LogDensity:
    """The log density of a fit to complete rows, as its parts less the margins they share."""

    parts: Sequence[TableFit | LinkedPieces]
    # The observed margins that joint parts share. A saturated part holds its own.
    separators: Mapping[Variables, Table]

    @classmethod
    def of(
        cls, model: Model, fits: Sequence[PieceFit], data: Data, places: Mapping[str, Location]
    ) -> "LogDensity":
        parts = [
            linked_fits[0]
            if len(linked_fits) == 1 and not isinstance(linked_fits[0], NormalFit)
            else LinkedPieces.of(linked_fits, merge_pieces(linked_fits, model.given), data, places)
            for linked_fits in link_pieces(model, fits, data)
        ]
        shared = {
            part.piece.parents: data.table.margin(part.piece.parents)
            for part in parts
            if not (part.piece.conditional or isinstance(part, Saturated))
        }
        return cls(parts, shared)

    def holders(self, names: Variables) -> list[TableFit | LinkedPieces]:
        return [part for part in self._parts_of[min(names)] if names <= part.piece.variables]

    def contrast(self, corners: Corners, changed: Variables) -> tuple[Floats, list[Gradient]]:
        """Return a difference in each of the changed variables, and its gradients."""
        values, gradients = np.zeros(len(corners[0][1])), []
        for part in self.holders(changed):
            value, gradient = (
                part.contrast(corners, changed)
                if isinstance(part, LinkedPieces)
                else part.contrast(corners)
            )
            gradients.append(Gradient.of(part, gradient))
            if changed <= part.piece.parents:
                separator = self._separator_of[part]
                shared, gradient = separator.contrast(corners)
                gradients.append(Gradient.of(separator, -gradient, shared=True))
                # Where the parents' is not finite, an earlier part has already said so.
                finite = np.isfinite(shared)
                value = np.where(finite, value - np.where(finite, shared, 0), 0)
            with np.errstate(invalid="ignore"):
                values = values + value
        return values, gradients

    def gradient(self, linked: LinkedPieces, matrix: Floats) -> Gradient:
        """Turn derivatives by the parameters of linked pieces into derivatives by the density's."""
        return Gradient.of(linked, matrix)

    @cached_property
    def _separator_of(self) -> Mapping[TableFit | LinkedPieces, Saturated]:
        """The separator of each joint part. Each has its own, though two may be the same table."""
        saturated = (part for part in self.parts if isinstance(part, Saturated))
        margins = {
            **{part.piece.parents: part.given_cells for part in saturated},
            **self.separators,
        }
        return {
            part: Saturated(
                Piece(frozenset([Term(part.piece.parents)]), frozenset(), conditional=False),
                margins[part.piece.parents],
                part.sizes,
            )
            for part in self.parts
            if not part.piece.conditional
        }

    @cached_property
    def _parts_of(self) -> Mapping[str, list[TableFit | LinkedPieces]]:
        holders = defaultdict(list)
        for part in self.parts:
            for name in part.piece.variables:
                holders[name].append(part)
        return holders
