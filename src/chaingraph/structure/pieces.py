"""Splitting a model into pieces that are fitted apart (Asmussen & Edwards 1983, Theorem 2.1)."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, combinations
from math import prod

from chaingraph.errors import TooLargeError
from chaingraph.structure import collapse, graphs
from chaingraph.structure.hierarchy import Hierarchy
from chaingraph.structure.names import Variables
from chaingraph.structure.terms import Cover, Term, maximal

MOST_TERMS = 2_000_000


@dataclass(frozen=True)
class Piece:
    """The part of a model that describes some responses given their `parents`.

    If all is discrete and the parents lie within a term, the piece is a joint model on its own
    margin, and its likelihood is that margin's less the parents'. Otherwise it is `conditional`.
    """

    terms: frozenset[Term]
    parents: Variables
    conditional: bool

    @cached_property
    def variables(self) -> Variables:
        return self.parents.union(*[term.variables for term in self.terms])

    @cached_property
    def responses(self) -> Variables:
        return self.variables - self.parents

    @cached_property
    def continuous(self) -> Variables:
        return frozenset(name for term in self.terms for name in term.continuous)

    @cached_property
    def scored(self) -> Variables:
        return frozenset().union(*(term.scored for term in self.terms))

    @cached_property
    def normals(self) -> tuple[str, ...]:
        """The continuous responses."""
        return tuple(sorted({n for term in self.terms for n in term.continuous} - self.parents))

    @property
    def given(self) -> Variables:
        """The variables that the piece is fitted conditionally on."""
        return self.parents if self.conditional else frozenset()

    @property
    def is_saturated(self) -> bool:
        if len(self.terms) != 1:
            return False
        [term] = self.terms
        return term.discrete == self.variables

    @cached_property
    def multipliers(self) -> dict[tuple[str, ...], list[Variables]]:
        """For 1 and each y, y² and yz, the largest sets of discrete variables that multiply it."""
        by_monomial: dict[tuple[str, ...], set[Variables]] = defaultdict(set)
        for term in self.terms:
            for monomial in term.monomials():
                by_monomial[monomial].add(term.discrete)
        return {monomial: _largest(sets) for monomial, sets in sorted(by_monomial.items())}

    @cached_property
    def all_terms(self) -> list[Term]:
        """Every term that carries parameters when the piece is fitted, the simplest first."""
        terms = (Term(s, m) for m, sets in self.multipliers.items() for s in subsets(sets))
        free = [term for term in terms if not term.variables <= self.given]
        free += chain(*self._scored_interactions.values())
        return sorted(free, key=lambda term: term.key)

    @cached_property
    def _scored_interactions(self) -> dict[Variables, frozenset[Term]]:
        """For each set that interacts only through scores, the largest terms on just that set."""
        if not self.scored:
            return {}
        whole, below = Cover(Term(term.discrete) for term in self.terms), defaultdict(list)
        for term in (term for term in self.terms if term.scored):
            for names in subsets([term.variables]):
                if not names <= self.parents and Term(names) not in whole:
                    below[names].append(term.within(names))
        return {names: maximal(terms) for names, terms in below.items()}

    @cached_property
    def _kinds_of_multipliers(self) -> Counter[tuple[tuple[Variables, ...], bool]]:
        """How many monomials have the same multipliers, and alike do or do not hold a response."""
        return Counter((tuple(s), self.parents.issuperset(m)) for m, s in self.multipliers.items())

    def dimension(self, sizes: Mapping[str, int]) -> int:
        """The number of parameters of the responses given the parents."""
        if self.is_saturated:
            return _span([self.variables], sizes) - _span([self.parents], sizes)
        total = 0
        for (sets, is_of_parents), monomials in self._kinds_of_multipliers.items():
            total += monomials * _span(list(sets), sizes)
            if is_of_parents:
                total -= monomials * _span(_largest({s & self.parents for s in sets}), sizes)
        for names, terms in self._scored_interactions.items():
            # A variable's contrasts are its score and the departures from that line.
            if all(sizes[name] > 1 for name in names):
                departing = subsets(term.discrete for term in terms)
                total += sum(prod(sizes[name] - 2 for name in some) for some in departing)
        return total


def subsets(sets: Iterable[Variables]) -> set[Variables]:
    """Every subset of any of the sets."""
    sets = list(sets)
    if sum(2 ** len(members) for members in sets) > MOST_TERMS:
        raise TooLargeError(
            f"A part of the model that does not split has more than {MOST_TERMS:,} terms.",
            "Use smaller generators.",
        )
    return {frozenset(c) for s in sets for size in range(len(s) + 1) for c in combinations(s, size)}


def _largest(sets: set[Variables]) -> list[Variables]:
    if len(sets) == 1:
        return list(sets)
    return sorted((term.discrete for term in maximal(map(Term, sets))), key=sorted)


def _span(sets: list[Variables], sizes: Mapping[str, int]) -> int:
    """The dimension of the sums of functions of these sets, the constant included."""
    if len(sets) == 1:
        return prod(map(sizes.__getitem__, sets[0]))
    return sum(prod(sizes[name] - 1 for name in subset) for subset in subsets(sets))


@lru_cache(maxsize=16)
def pieces(model: Hierarchy, ties: tuple[Variables, ...] = ()) -> tuple[Piece, ...]:
    """The pieces of a model, parents first. Each set in `ties` stays within one piece.

    A part splits off exactly when the model collapses onto the rest.
    """
    terms_of: dict[str, list[Term]] = defaultdict(list)
    for term in model.terms:
        for name in term.variables:
            terms_of[name].append(term)

    def own_terms(atom: Variables, parents: Variables) -> set[Term]:
        meeting = {term for name in atom - parents for term in terms_of[name]}
        return {term.within(atom) for term in meeting}

    def can_split(members: Set[str], separator: Variables) -> bool:
        parents = separator - {graphs.STAR}
        if not model.continuous:
            return Term(frozenset(members)) in model.terms or model.has_term(Term(parents))
        if any(len(parents - model.adjacency[name]) > 1 for name in parents):
            return False  # which is quick to see, however large the part
        atom = frozenset(members)
        return not collapse.fault(own_terms(atom, separator), atom - separator, parents, model)

    parts = []
    for group, sets in groups(model, ties):
        root = model.given & frozenset().union(*sets)
        if group & model.continuous and (discrete := group - model.continuous):
            sets, root = [*sets, *graphs.starred(discrete)], root | {graphs.STAR}
        for atom, separator in graphs.atoms(sets, can_split, root):
            parents = separator - {graphs.STAR}
            if Term(atom) in model.terms:  # which leaves no other term to look for
                parts.append(Piece(frozenset([Term(atom)]), parents, False))
                continue
            terms = own_terms(atom, separator)
            joint = not atom & model.continuous and (
                not parents or any(parents <= term.discrete for term in terms_of[min(parents)])
            )
            if joint:
                terms.add(Term(parents))
            largest = frozenset(terms) if terms <= model.terms else maximal(terms)
            parts.append(Piece(largest, parents, not joint))
    return tuple(parts)


@lru_cache(maxsize=16)
def groups(
    model: Hierarchy, ties: tuple[Variables, ...]
) -> Sequence[tuple[Variables, Sequence[Variables]]]:
    """The connected sets of responses, each with the terms' and ties' sets that meet it."""
    sets = [*(term.variables for term in model.terms), *ties]
    connected = graphs.components(graphs.adjacency(s - model.given for s in sets), model.responses)
    sets_of: dict[str, list[Variables]] = defaultdict(list)
    for members in sets:
        if inside := members - model.given:
            sets_of[min(inside)].append(members)
    return [
        (group, [members for name in group for members in sets_of[name]]) for group in connected
    ]
