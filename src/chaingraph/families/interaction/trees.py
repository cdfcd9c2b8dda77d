"""A piece laid out on a junction tree."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import prod

from chaingraph.families.interaction.coding import Coding, Scores
from chaingraph.families.protocol import Margins
from chaingraph.numerics.solvers.information import Patch
from chaingraph.numerics.tables.table import Location
from chaingraph.structure.graphs import Clique, junction_tree
from chaingraph.structure.names import Variables
from chaingraph.structure.pieces import Piece
from chaingraph.structure.terms import Term


@dataclass(frozen=True)
class Tree:
    """The cliques, parents first. The first holds the piece's parents."""

    piece: Piece
    cliques: Sequence[Clique]

    @classmethod
    def of(cls, piece: Piece, ties: Iterable[Variables] = ()) -> "Tree":
        sets = [*(term.variables for term in piece.terms), *ties]
        return cls(piece, junction_tree(sets, piece.parents))

    @classmethod
    def whole(cls, piece: Piece) -> "Tree":
        return cls(piece, [Clique(piece.variables, frozenset(), None)])

    def cells(self, sizes: Mapping[str, int]) -> int:
        return sum(prod(sizes[name] for name in clique.variables) for clique in self.cliques)

    def placed(self, terms: Iterable[Term]) -> list[list[Term]]:
        """Return, for each clique, the terms that it is the first to hold."""
        first: dict[str, int] = {}
        for index, clique in enumerate(self.cliques):
            first |= dict.fromkeys(clique.variables - clique.separator, index)
        placed: list[list[Term]] = [[] for _ in self.cliques]
        for term in sorted(terms, key=lambda term: term.key):
            placed[max(first[name] for name in term.variables)].append(term)
        return placed

    def codings(
        self,
        sizes: Mapping[str, int],
        places: Mapping[str, Location],
        level_scores: Scores | None = None,
    ) -> list[Coding]:
        placed = self.placed(self.piece.all_terms)
        return [Coding.of(terms, sizes, places, level_scores) for terms in placed]

    def patches(self, codings: Sequence[Coding], margins: Margins, given: Variables) -> list[Patch]:
        patches = []
        for clique, coding in zip(self.cliques, codings, strict=True):
            table = margins(clique.variables)
            separator = given if clique.parent is None else clique.separator
            patches.append(Patch(table, separator, clique.parent, coding.matrix(table, 0)))
        return patches
