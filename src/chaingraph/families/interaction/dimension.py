"""How many parameters a piece has on a set of cells, and how well chi-squared suits them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from math import prod

from chaingraph.data.dataset import Data
from chaingraph.families.effects import locations
from chaingraph.families.goodness import possible_cells
from chaingraph.families.interaction.coding import Coding, scores_of
from chaingraph.families.interaction.loglinear import scaling_tree
from chaingraph.families.interaction.trees import Tree
from chaingraph.families.protocol import Margins
from chaingraph.numerics.solvers.information import (
    Measure,
    by_leverages,
    rank_within,
    sample_first,
    saturated_williams_term,
    unidentified,
)
from chaingraph.numerics.tables.table import Table
from chaingraph.structure.names import Variables
from chaingraph.structure.pieces import Piece, subsets
from chaingraph.structure.terms import Term


def measure(piece: Piece, data: Data, margins: Margins, given: Variables = frozenset()) -> Measure:
    """Measure a piece under a distribution that it holds, such as a smaller model's fit.

    The model's continuous `given` variables count only with the values that they took.
    """
    if piece.is_saturated:
        return Measure(*saturated_williams_term(margins(piece.variables), piece.parents), 0)
    if piece.normals:
        cells = margins(piece.variables - (piece.continuous - given))
        return sample_first(
            partial(_measure_mixed, piece, data), cells, piece.dimension(data.sizes)
        )
    tree = scaling_tree(piece, data) or Tree.whole(piece)
    level_scores = scores_of(piece.scored, data.variables)
    codings = tree.codings(data.sizes, locations(data, piece.variables), level_scores)
    if tree == Tree.whole(piece):
        model_matrix = partial(codings[0].matrix, absent=0)
        return by_leverages(
            margins(piece.variables), piece.parents, model_matrix, piece.dimension(data.sizes)
        )
    patches = tree.patches(codings, margins, piece.parents)
    # Too large for leverages, so judged by the margins that are sufficient for it.
    placed = zip(patches, tree.placed(piece.terms), strict=True)
    tables = [patch.table.margin(term.variables) for patch, terms in placed for term in terms]
    williams_term = sum(saturated_williams_term(table, frozenset())[1] for table in tables)
    if sum(len(patch.table) for patch in patches) == tree.cells(data.sizes):
        return Measure(piece.dimension(data.sizes), williams_term, 0)
    null = unidentified(patches)
    return Measure(null.shape[0] - null.shape[1], williams_term, 0)


def nominal_dimension(piece: Piece, data: Data) -> int:
    """Return the number of parameters of a piece on all cells that are not structural zeros."""
    if not data.zeros.within(piece.variables, data.sizes):
        return piece.dimension(data.sizes)
    cells = possible_cells(data, piece.variables - piece.continuous)
    return (
        _measure_mixed(piece, data, cells).rank
        if piece.continuous
        else measure(piece, data, cells.margin).rank
    )


def _measure_mixed(piece: Piece, data: Data, cells: Table) -> Measure:
    """Measure a piece that has continuous variables, on these cells.

    Monomials in variables outside the cells are independent: each adds its multipliers' rank.
    """
    rank, in_cells = piece.dimension(data.sizes), piece.continuous.intersection(cells.columns)
    if in_cells or len(cells) < prod(data.sizes[name] for name in cells.columns):
        multipliers: dict[tuple[str, ...], list[Term]] = defaultdict(list)
        for monomial, sets in piece.multipliers.items():
            inside = tuple(name for name in monomial if name in in_cells)
            multipliers[tuple(n for n in monomial if n not in in_cells)] += [
                Term(discrete, inside) for discrete in sets
            ]
        kinds = Counter(
            (piece.parents.issuperset(m), tuple(terms)) for m, terms in multipliers.items()
        )
        rank = 0
        for (among_parents, terms), count in kinds.items():
            given = piece.parents.intersection(cells.columns) if among_parents else frozenset()
            rank += count * (_span(terms, cells, given, data) + (not among_parents))
    margins = [discrete for discrete in piece.multipliers[()] if not discrete <= piece.parents]
    williams_term = sum(
        saturated_williams_term(cells.margin(discrete), discrete & piece.parents)[1]
        for discrete in margins
    )
    return Measure(rank, williams_term, rank if margins else 0)


def _span(terms: Sequence[Term], cells: Table, given: Variables, data: Data) -> int:
    """Return the dimension on these cells of the terms, beyond that of all functions of `given`."""
    if all(term.variables <= given for term in terms):
        return 0
    if len(terms) == 1 and not terms[0].continuous:
        return len(cells.margin(terms[0].discrete)) - len(cells.margin(terms[0].discrete & given))
    below = {Term(subset, term.continuous) for term in terms for subset in subsets([term.discrete])}
    free_terms = sorted(
        (term for term in below if not term.variables <= given), key=lambda term: term.key
    )
    coding = Coding.of(free_terms, data.sizes, locations(data, cells.columns))
    return rank_within(cells, given, partial(coding.matrix, absent=0))
