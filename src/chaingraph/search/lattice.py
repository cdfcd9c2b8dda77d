"""The models of a search, as sets of terms that are ordered by inclusion."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

from chaingraph.families.conditionals import Monomial
from chaingraph.structure.names import Variables

Terms = frozenset[Variables]  # each holds a response, and brings those below it
_SQUARE = "\0"  # ends the name that stands for a variable's square


def variables_of(term: Variables) -> Variables:
    return frozenset(name.removesuffix(_SQUARE) for name in term)


def monomial(term: Variables) -> Monomial:
    plain = variables_of(term)
    return tuple(sorted([*plain, *(plain - term)]))


def term_text(term: Variables) -> str:
    return ":".join(name.replace(_SQUARE, "²") for name in sorted(term))


@dataclass(frozen=True)
class Lattice:
    responses: Variables
    variables: Variables
    admits: Callable[[Variables], bool]
    kept: Terms
    curved: Variables = frozenset()  # the variables that may enter squared

    @cached_property
    def least(self) -> Terms:
        return self.closure(self.kept | {frozenset([name]) for name in self.responses})

    @cached_property
    def squares(self) -> Terms:
        terms = (frozenset([r, name + _SQUARE]) for r in self.responses for name in self.curved)
        return frozenset(term for term in terms if self.admits(variables_of(term)))

    def count(self, size: int) -> int:
        """How many terms have this many variables, whether or not they are admitted."""
        others = len(self.variables - self.responses)
        return math.comb(len(self.variables), size) - math.comb(others, size)

    def of_size(self, size: int) -> Terms:
        terms = (
            frozenset([response, *others])
            for response in self.responses
            for others in combinations(self.variables - {response}, size - 1)
        )
        return frozenset(filter(self.admits, terms))

    def below(self, term: Variables) -> Terms:
        """Return the terms just below one."""
        if term not in self._known_below:
            self._known_below[term] = self._below(term)
        return self._known_below[term]

    @cached_property
    def _known_below(self) -> dict[Variables, Terms]:
        return {}

    def _below(self, term: Variables) -> Terms:
        if term in self.squares:
            return frozenset([variables_of(term)])
        return frozenset(lower for name in term if (lower := term - {name}) & self.responses)

    def closure(self, terms: Iterable[Variables]) -> Terms:
        closed, fresh = set[Variables](), set(terms)
        while fresh:
            closed |= fresh
            fresh = {lower for term in fresh for lower in self.below(term)} - closed
        return frozenset(closed)

    def additions(self, terms: Terms) -> Terms:
        """The terms that can be added alone."""
        plain = terms - self.squares
        above = {term | {name} for term in plain for name in self.variables - term} | self.squares
        return frozenset(
            t for t in above - terms if self.below(t) <= terms and self.admits(variables_of(t))
        )

    def removals(self, terms: Terms) -> Terms:
        """The terms that can be dropped alone."""
        return terms - self.least - {lower for term in terms for lower in self.below(term)}

    def moved(self, terms: Terms, term: Variables) -> Terms:
        return terms - {term} if term in terms else terms | self.closure([term])

    def layers(self, most: int) -> list[Terms]:
        """Ever larger models, each with all that the one before can add, up to so many terms."""
        layers = [self.least]
        while (more := self.additions(layers[-1])) and len(layers[-1] | more) <= most:
            layers.append(layers[-1] | more)
        return layers

    def models(self, most: int) -> list[Terms] | None:
        """Every model, or None if there are more than this."""
        if 2 ** len(self.additions(self.least)) > most:  # any of them can be added together
            return None
        models, fresh = [self.least], {self.least}
        while fresh:
            larger = set[Terms]()
            for terms in fresh:
                larger.update(terms | {term} for term in self.additions(terms))
                if len(models) + len(larger) > most:
                    return None
            models += (fresh := larger)
        return models
