"""Splitting a model into pieces that are fitted apart (Asmussen & Edwards 1983, Theorem 2.1)."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import prod
from typing import TYPE_CHECKING

from chaingraph.errors import TooLargeError
from chaingraph.structure import graphs
from chaingraph.structure.names import Variables
from chaingraph.structure.terms import Term, maximal

if TYPE_CHECKING:
    from chaingraph.structure.model import Model

MOST_TERMS = 2_000_000


@dataclass(frozen=True)
class Piece:
    """The part of a model that describes some responses given their `parents`.

    If the parents lie within a term, the piece is a joint model on its own margin, and its
    likelihood is that margin's less the parents'. Otherwise it is `conditional`.
    """

    terms: frozenset[Term]
    parents: Variables
    conditional: bool

    @cached_property
    def variables(self) -> Variables:
        return self.parents.union(*(term.variables for term in self.terms))

    @property
    def responses(self) -> Variables:
        return self.variables - self.parents

    @property
    def given(self) -> Variables:
        """The variables that the piece is fitted conditionally on."""
        return self.parents if self.conditional else frozenset()

    @property
    def is_saturated(self) -> bool:
        return self.terms == {Term(self.variables)}

    @cached_property
    def all_terms(self) -> list[Term]:
        """Every term that carries parameters when the piece is fitted, the simplest first."""
        if sum(2 ** len(term.discrete) for term in self.terms) > MOST_TERMS:
            raise TooLargeError(
                f"A part of the model that does not split has more than {MOST_TERMS:,} terms. "
                "Use smaller generators."
            )
        below = {lower for term in self.terms for lower in term.below()}
        return sorted((t for t in below if not t.variables <= self.given), key=lambda t: t.key)

    def dimension(self, sizes: Mapping[str, int]) -> int:
        """The number of parameters of the responses given the parents."""
        if self.is_saturated:
            return prod(sizes[v] for v in self.variables) - prod(sizes[v] for v in self.parents)
        own = (term for term in self.all_terms if not term.variables <= self.parents)
        return sum(prod(sizes[v] - 1 for v in term.discrete) for term in own)


@lru_cache(maxsize=16)
def pieces(model: "Model", ties: tuple[Variables, ...] = ()) -> tuple[Piece, ...]:
    """The pieces of a model, parents first. Each set in `ties` stays within one piece."""
    sets = [term.variables for term in model.terms] + list(ties)
    groups = graphs.components(graphs.adjacency(s - model.given for s in sets), model.responses)
    group_of = {name: index for index, group in enumerate(groups) for name in group}
    sets_of: dict[int, list[Variables]] = defaultdict(list)
    for members in sets:
        if inside := members - model.given:
            sets_of[group_of[min(inside)]].append(members)
    terms_of: dict[str, list[Term]] = defaultdict(list)
    for term in model.terms:
        for name in term.variables:
            terms_of[name].append(term)

    def in_a_term(variables: Variables) -> bool:
        return not variables or any(variables <= t.discrete for t in terms_of[min(variables)])

    found = []
    for index in range(len(groups)):
        border = model.given & frozenset().union(*sets_of[index])
        for atom, parents in atoms(sets_of[index], in_a_term, border):
            own = [term.within(atom) for name in atom - parents for term in terms_of[name]]
            joint = in_a_term(parents)
            terms = maximal([*own, Term(parents)] if joint else own)
            found.append(Piece(terms, parents, conditional=not joint))
    return tuple(found)


def atoms(
    sets: Iterable[Variables],
    can_split: Callable[[Variables], bool],
    root: Variables = frozenset(),
) -> list[tuple[Variables, Variables]]:
    """The parts that no allowed separator splits, each with what it shares with earlier ones.

    A complete minimal separator is a separator in every minimal triangulation, so it is enough
    to merge the cliques of one (Olesen & Madsen 2002).
    """
    members: list[set[str]] = []
    shared: list[Variables] = []
    part_of: list[int] = []
    for clique in graphs.junction_tree(sets, root):
        if clique.parent is None or can_split(clique.separator):
            part_of.append(len(members))
            members.append(set(clique.variables))
            shared.append(clique.separator if shared else root)
        else:
            part_of.append(part_of[clique.parent])
            members[part_of[-1]] |= clique.variables
    return [(frozenset(part), parents) for part, parents in zip(members, shared, strict=True)]
