"""How many parameters a piece has on a set of cells, and how well chi-squared suits them."""

from typing import NamedTuple

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.families.effects import locations
from chaingraph.families.goodness import possible_cells
from chaingraph.families.interaction.loglinear import scaling_tree
from chaingraph.families.interaction.trees import Margins, Tree
from chaingraph.numerics.information import rank_and_roughness, saturated_roughness, unidentified
from chaingraph.numerics.table import Table
from chaingraph.structure.names import Variables
from chaingraph.structure.pieces import Piece


class Measure(NamedTuple):
    rank: int
    roughness: float
    crowding: int  # parameters estimated by iteration, whose number itself inflates a statistic


def measure(piece: Piece, data: Data, margins: Margins) -> Measure:
    """Measure a piece under a distribution that it holds, such as a smaller model's fit."""
    if piece.is_saturated:
        return Measure(*saturated_roughness(margins(piece.variables), piece.parents), 0)
    tree = scaling_tree(piece, data) or Tree.whole(piece)
    codings = tree.codings(data.sizes, locations(data, piece.variables))
    patches = tree.patches(codings, margins, piece.parents)
    if tree == Tree.whole(piece):
        rank, roughness = rank_and_roughness(patches[0])
        return Measure(rank, roughness, rank)
    # Too large for leverages, so judged by the margins that are sufficient for it.
    placed = zip(patches, tree.placed(piece.terms), strict=True)
    tables = [patch.table.margin(term.variables) for patch, terms in placed for term in terms]
    roughness = sum(saturated_roughness(table, frozenset())[1] for table in tables)
    if sum(len(patch.table) for patch in patches) == tree.cells(data.sizes):
        return Measure(piece.dimension(data.sizes), roughness, 0)
    null = unidentified(patches)
    return Measure(null.shape[0] - null.shape[1], roughness, 0)


def nominal_dimension(piece: Piece, data: Data) -> int:
    """The number of parameters of a piece on all cells that are not structural zeros."""
    if not data.zeros.within(piece.variables, data.sizes):
        return piece.dimension(data.sizes)

    def possible(names: Variables) -> Table:
        cells = possible_cells(data, names & data.sizes.keys())
        numeric = locations(data, names)
        # Enough points in general position to tell all quadratics apart.
        points = np.random.default_rng(0).normal(size=(len(numeric), (len(numeric) + 1) ** 2))
        values = {
            n: at.mean + at.spread * z for (n, at), z in zip(numeric.items(), points, strict=True)
        }
        return cells.crossed(Table(values, np.ones(points.shape[1])))

    return measure(piece, data, possible).rank
