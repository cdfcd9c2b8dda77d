"""Collapsibility: when a margin can be analysed alone, and the smallest margin that can."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations, combinations_with_replacement
from typing import Any, Generic, TypeVar

from chaingraph.errors import listing
from chaingraph.results import Result, plain
from chaingraph.structure import graphs
from chaingraph.structure.hierarchy import Hierarchy
from chaingraph.structure.independence import Independence
from chaingraph.structure.names import Variables
from chaingraph.structure.terms import Term, variance_groups


@dataclass(frozen=True)
class Obstruction:
    """A connected set of variables that cannot be summed out without changing the model."""

    component: Variables
    boundary: Variables
    fault: str

    def __str__(self) -> str:
        component, boundary = listing(self.component), listing(self.boundary)
        return f"The boundary of {component} is {boundary}, {self.fault}."


def obstructions(model: Hierarchy, onto: Variables) -> Iterator[Obstruction]:
    """The components outside `onto` that keep the model from collapsing onto it."""
    for component in graphs.components(model.adjacency, model.variables - onto):
        boundary = graphs.boundary(model.adjacency, component)
        if reason := fault(model.terms, component, boundary, model):
            yield Obstruction(component, boundary, reason)


def fault(
    terms: Collection[Term], component: Variables, boundary: Variables, rest: Hierarchy
) -> str | None:
    """Say why summing a connected set out of some terms leaves more than `rest` holds, if so."""
    if boundary <= rest.given:
        return None
    touching = [term for term in terms if not component.isdisjoint(term.continuous)]
    if component <= {name for term in touching for name in term.continuous} - rest.given:
        absent = [term for term in _created(touching, component) if not rest.has_term(term)]
        if absent:
            return f"and integrating it out creates the term {min(absent, key=lambda t: t.key)}"
        return None
    if boundary & rest.continuous:
        return "which holds a continuous variable that would no longer be normal"
    if rest.has_term(Term(boundary)):
        return None
    # The sum leaves a curve in the scores, so a generator that is straight in them will not do.
    if rest.has_term(Term(frozenset(), scored=boundary)):
        return "which lies in a generator only by its scores"
    return "which lies in no generator"


def _created(touching: Collection[Term], component: Variables) -> set[Term]:
    """The terms that arise when a connected set of continuous variables is integrated out."""
    precision = variance_groups(touching, component)
    multipliers = {
        Term(term.discrete, tuple(name for name in term.continuous if name not in component))
        for term in touching
    }
    return {
        Term(precision | u.discrete | v.discrete, tuple(sorted(u.continuous + v.continuous)))
        for u, v in combinations_with_replacement(multipliers, 2)
    }


def hull(model: Hierarchy, wanted: Variables, ties: Sequence[Variables] = ()) -> Variables:
    """The smallest superset onto which the model collapses. It is unique.

    `ties` are the variables of structural zeros, which join them without being a term.
    """
    discrete = model.responses - model.continuous
    if model.continuous and (
        ties or not model.is_graphical or (discrete and model.given & model.continuous)
    ):
        return _grown(model, wanted.union(*ties))
    star = frozenset([graphs.STAR] if model.continuous else [])
    return _pruned(*_atoms(model, tuple(ties)), wanted | star) - star


def hull_without(
    model: Hierarchy, dropped: Collection[Variables], ties: Sequence[Variables] = ()
) -> Variables:
    """Return a set onto which the model collapses both with and without some of its terms."""
    margin = frozenset[str]().union(*dropped)
    graph = model.adjacency
    if ties:
        graph = graphs.adjacency([model.given, *ties, *(term.variables for term in model.terms)])
    while True:
        margin = hull(model, margin, ties)
        outside = graphs.components(graph, graph.keys() - margin)
        resting = [
            component
            for component in outside
            if any(term <= graphs.boundary(graph, component) for term in dropped)
        ]
        if not resting:
            return margin
        margin = margin.union(*resting)


_InATerm = Callable[[Variables], bool]


@lru_cache(maxsize=4)  # the tests of a model's edges each ask for its hull
def _atoms(model: Hierarchy, ties: tuple[Variables, ...]) -> tuple[list[Variables], _InATerm]:
    """Return the parts that no term splits, and how to tell whether a set lies in a term."""
    sets = [model.given, *ties, *(term.variables for term in model.terms)]
    if model.continuous:
        sets += graphs.starred(model.responses - model.continuous | model.given)
    graph = graphs.adjacency(sets)

    def in_a_term(variables: Variables) -> bool:
        if model.continuous:
            return all(variables - {name} <= graph[name] for name in variables)
        return model.has_term(Term(variables))

    return [atom for atom, _ in graphs.atoms(sets, lambda _, cut: in_a_term(cut))], in_a_term


def _pruned(whole: Sequence[Variables], in_a_term: _InATerm, wanted: Variables) -> Variables:
    """Strip the model's atoms of all that hangs loose (Tarjan & Yannakakis 1984, section 4)."""
    left = {index: set(atom) for index, atom in enumerate(whole)}
    holders: dict[str, set[int]] = defaultdict(set)
    for index, atom in left.items():
        for name in atom:
            holders[name].add(index)
    pending = list(left)
    while pending:
        index = pending.pop()
        if index not in left:
            continue
        atom = left[index]
        atom -= {name for name in atom - wanted if len(holders[name]) == 1}
        if atom and len(set.intersection(*(holders[name] for name in atom))) > 1:
            for name in left.pop(index):
                holders[name].remove(index)
                pending.extend(holders[name] if len(holders[name]) == 1 else ())
    # An atom collapses only onto subsets that lie in a term.
    return wanted.union(*(a if in_a_term(frozenset(a)) else whole[i] for i, a in left.items()))


def _grown(model: Hierarchy, wanted: Variables) -> Variables:
    """Add minimal obstructions, each of which lies in every collapsible superset."""
    while obstruction := next(obstructions(model, wanted), None):
        needed = obstruction.component
        for name in sorted(needed):
            if any(obstructions(model.within(wanted | (needed - {name})), wanted)):
                needed -= {name}
        wanted |= needed
    return wanted


ModelType = TypeVar("ModelType", bound=Hierarchy, covariant=True)


@dataclass(frozen=True, repr=False)
class Collapsibility(Result, Generic[ModelType]):
    """Whether a model collapses onto a margin, and what follows. True in an `if` when it does."""

    model: ModelType
    onto: Variables

    @cached_property
    def obstructions(self) -> tuple[Obstruction, ...]:
        """Each component at fault, with its boundary."""
        return tuple(obstructions(self.model, self.onto))

    @property
    def is_collapsible(self) -> bool:
        return not self.obstructions

    @property
    def hull(self) -> Variables:
        return hull(self.model, self.onto)

    @property
    def restriction(self) -> ModelType:
        return self.model.within(self.onto)

    @property
    def lost_independences(self) -> list[Independence]:
        """What the restriction claims but the margin need not obey (Corollary 2.5)."""
        pairs = {
            (u, v)
            for obstruction in self.obstructions
            for u, v in combinations(sorted(obstruction.boundary), 2)
            if v not in self.model.adjacency[u]
        }
        return [
            Independence(frozenset([u]), frozenset([v]), self.onto - {u, v})
            for u, v in sorted(pairs)
        ]

    def __bool__(self) -> bool:
        return self.is_collapsible

    def to_dict(self) -> dict[str, Any]:
        return plain(
            onto=self.onto,
            is_collapsible=self.is_collapsible,
            collapsible_hull=self.hull,
            restriction=str(self.restriction),
            obstructions=self.obstructions,
            lost_independences=self.lost_independences,
        )
