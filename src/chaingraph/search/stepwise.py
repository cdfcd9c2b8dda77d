"""A search by terms for the model of one block."""

import heapq
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

from chaingraph.structure.names import Variables

Terms = frozenset[Variables]  # each holds a response, and brings its subsets that do
_MOST_WIDE_MOVES = 500
_MOST_PAIRS_AT_ONCE = 100
_TIE = 1e-7


class Move(NamedTuple):
    action: str  # "start", "add" or "drop"
    term: Variables
    criterion: float
    terms: Terms  # after the move


@dataclass
class TermSearch:
    """Adds and drops terms while that lowers a criterion, which is infinite for a barred model."""

    responses: Variables
    variables: Variables
    criterion: Callable[[Terms], float]
    admits: Callable[[Variables], bool]
    kept: Terms
    _values: dict[Terms, float] = field(default_factory=dict)

    def best(self) -> tuple[Terms, list[Move]]:
        """The better end of a search up from independence, and one down from all pairs.

        The second finds predictors that matter only together.
        """
        least = self.kept | {frozenset([name]) for name in self.responses}
        pairs = self._terms_of_size(2)
        starts = [least, least | pairs] if 1 < len(pairs) <= _MOST_PAIRS_AT_ONCE else [least]
        ends = [
            self._descend(start)
            for start in starts
            if start == least or self._value(start) < math.inf
        ]
        lowest = min(path[-1].criterion for _, path in ends)
        return next(end for end in ends if end[1][-1].criterion <= lowest + _TIE)

    def _descend(self, terms: Terms) -> tuple[Terms, list[Move]]:
        path = [Move("start", frozenset(), self._value(terms), terms)]
        changes: dict[Variables, float] = {}
        while True:
            # A move's gain alters little from one model to the next, so try the promising first.
            term = self._best_move(terms, self._single_moves(terms), changes)
            term = term or self._best_move(terms, self._single_moves(terms), changes, afresh=True)
            term = term or self._best_move(terms, self._wide_moves(terms), {})
            if not term:
                return terms, path
            action = "drop" if term in terms else "add"
            terms = self._moved(terms, term)
            changes[term] = path[-1].criterion - self._value(terms)
            path.append(Move(action, term, self._value(terms), terms))

    def _best_move(
        self,
        terms: Terms,
        moves: Iterable[Variables],
        changes: dict[Variables, float],
        afresh: bool = False,
    ) -> Variables | None:
        if afresh:
            changes.clear()
        heap = sorted((changes.get(term, -math.inf), True, sorted(term)) for term in moves)
        while heap:
            change, stale, names = heapq.heappop(heap)
            term = frozenset(names)
            if not change < -_TIE:
                return None
            if not stale:
                return term
            changes[term] = round(self._value(self._moved(terms, term)) - self._value(terms), 7)
            heapq.heappush(heap, (changes[term], False, names))
        return None

    def _single_moves(self, terms: Terms) -> set[Variables]:
        covered = {lower for term in terms for lower in self._just_below(term)}
        drops = {term for term in terms - covered - self.kept if len(term) > 1}
        above = {term | {name} for term in terms for name in self.variables - term} - terms
        return drops | {t for t in above if self._just_below(t) <= terms and self.admits(t)}

    def _wide_moves(self, terms: Terms) -> Terms:
        """Interactions whose variables have no effect one at a time."""
        count = math.comb(len(self.variables), 3) - math.comb(
            len(self.variables - self.responses), 3
        )
        return self._terms_of_size(3) - terms if count <= _MOST_WIDE_MOVES else frozenset()

    def _terms_of_size(self, size: int) -> Terms:
        terms = (
            frozenset([response, *others])
            for response in self.responses
            for others in combinations(self.variables - {response}, size - 1)
        )
        return frozenset(filter(self.admits, terms))

    def _moved(self, terms: Terms, term: Variables) -> Terms:
        return terms - {term} if term in terms else terms | {term} | self._just_below(term)

    def _just_below(self, term: Variables) -> Terms:
        return frozenset(lower for name in term if (lower := term - {name}) & self.responses)

    def _value(self, terms: Terms) -> float:
        if terms not in self._values:
            self._values[terms] = self.criterion(terms)
        return self._values[terms]
