"""Searches that add and drop one term at a time, and the one that tries every model."""

import heapq
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from chaingraph.errors import DataError, TooLargeError, listing
from chaingraph.search.candidates import Candidates
from chaingraph.search.lattice import Lattice, Terms
from chaingraph.structure.names import Variables

TIE = 1e-7
RIVALS = 3
MOST_SPELT_OUT = 40  # variables, past which paths and rivals do not give each model
_WORTH_FITTING = 1 / 3  # of its price, by the score test
_MOST_LEAPS, _MOST_LEAP_WORK = 500, 4_000_000  # three-way terms, and those times rows
_MOST_PAIRS_AT_ONCE, _MOST_PAIR_WORK = 100, 600_000  # pairs, and their square times rows
_MOST_TERMS_AT_ONCE = 300
_FITTED, _SCREENED, _STALE = range(3)  # how well the gain of a queued move is known
_FEW_MODELS, _MOST_MODELS = 20, 40_000


class Move(NamedTuple):
    action: str  # "start", "add", "drop" or "jump"
    term: Variables
    value: float  # the criterion after the move
    terms: Terms | None  # after the move, unless they are very many
    p_value: float | None = None


class Outcome(NamedTuple):
    terms: Terms
    moves: Sequence[Move]
    rivals: Sequence[tuple[float, Terms]]  # each with its criterion less the chosen model's
    how: str


@dataclass
class Stepwise:
    candidates: Candidates
    lattice: Lattice
    search: str | None
    restarts: bool = True

    def run(self, start: Terms) -> Outcome:
        value, exhaustive = self.candidates.value, self.search == "exhaustive"
        everything = None
        if exhaustive or (self.search is None and not self.candidates.rules.by_moves):
            everything = self.lattice.models(_MOST_MODELS if exhaustive else _FEW_MODELS)
        if exhaustive and everything is None:
            raise TooLargeError(
                f"There are over {_MOST_MODELS:,} models for {listing(self.lattice.responses)}. "
                "Use search='both', a smaller space or fewer variables."
            )
        ends = [self._descend(terms) for terms in self._starts(start)]
        lowest = min(value(terms) for terms, _ in ends)
        terms, moves = next(end for end in ends if value(end[0]) <= lowest + TIE)
        if everything:
            best = min(everything, key=self._rank)
            if value(best) < value(terms) - TIE:
                terms = best
                moves.append(Move("jump", frozenset(), value(terms), terms))
        how = "exhaustive" if everything else self.search or "both"
        return Outcome(terms, moves, self._rivals(terms), how)

    def _starts(self, least: Terms) -> list[Terms]:
        value, rows = self.candidates.value, len(self.candidates.data.table)
        if self.search == "backward":
            for terms in reversed(self.lattice.layers(_MOST_TERMS_AT_ONCE)[1:]):
                if value(terms) < math.inf:
                    return [terms]
            if self.lattice.additions(least):
                raise DataError(
                    f"No model with every edge of {listing(self.lattice.responses)} can be fitted, "
                    "so a backward search has no start. Use search='both'."
                )
        count = self.lattice.count(2)
        # A second search, down from all pairs, finds predictors that matter only together.
        if self.restarts and self.search != "forward" and not self.candidates.rules.by_moves:
            small = 1 < count <= _MOST_PAIRS_AT_ONCE and rows * count**2 <= _MOST_PAIR_WORK
            if small and value(pairs := least | self.lattice.of_size(2)) < math.inf:
                return [least, pairs]
        return [least]

    def _descend(self, terms: Terms) -> tuple[Terms, list[Move]]:
        candidates = self.candidates
        path = [Move("start", frozenset(), candidates.value(terms), terms)]
        changes: dict[Variables, float] = {}
        visited = {terms}  # tests, unlike a criterion, can go round in a circle
        while True:
            moves = [
                move
                for move in self._single_moves(terms)
                if self._after(terms, move) not in visited
            ]
            # A move's gain alters little from one model to the next, so try the best so far first.
            term = self._best_move(terms, moves, changes)
            if not term:
                changes.clear()
                leaps = (
                    move for move in self._leaps(terms) if self._after(terms, move) not in visited
                )
                term = self._best_move(terms, moves, changes) or self._best_move(terms, leaps, {})
            if not term:
                return terms, path
            before, terms = terms, self._after(terms, term)
            visited.add(terms)
            changes[term] = -changes.get(term, 0.0)
            tested = candidates.rules.criterion == "test"
            p_value = candidates.p_value(*sorted([before, terms], key=len)) if tested else None
            action = "add" if term in terms else "drop"
            value = candidates.value(terms)
            if candidates.rules.designed:
                value = path[-1].value + candidates.change_under_design(before, terms)
            path.append(Move(action, term, value, terms, p_value))

    def _best_move(
        self, terms: Terms, moves: Iterable[Variables], changes: dict[Variables, float]
    ) -> Variables | None:
        """Return the best move, judged by its last gain, then a score test, and only then a fit."""
        candidates = self.candidates
        heap = sorted((changes.get(term, -math.inf), _STALE, sorted(term)) for term in moves)
        while heap:
            change, state, names = heapq.heappop(heap)
            term = frozenset(names)
            if not change < -TIE:
                return None
            if state == _FITTED:
                return term
            after = self._after(terms, term)
            if state == _STALE and after not in candidates.values:
                if term in terms:
                    screening_score = 0 if candidates.is_surely_needed(terms, term) else math.inf
                else:
                    screening_score = candidates.screening_score(terms, term)
                if screening_score < _WORTH_FITTING:
                    changes[term] = math.inf
                    continue
                # The screening score is per parameter, so it is no guide to a move with several.
                if screening_score < math.inf and candidates.adds_one_parameter(terms, term):
                    changes[term] = min(candidates.penalty * (1 - screening_score), -2 * TIE)
                    heapq.heappush(heap, (changes[term], _SCREENED, names))
                    continue
            changes[term] = round(candidates.change(terms, after), 7)
            heapq.heappush(heap, (changes[term], _FITTED, names))
        return None

    def _after(self, terms: Terms, term: Variables) -> Terms:
        return self.lattice.moved(terms, term)

    def _single_moves(self, terms: Terms) -> Terms:
        none = frozenset[Variables]()
        return (none if self.search == "forward" else self.lattice.removals(terms)) | (
            none if self.search == "backward" else self.lattice.additions(terms)
        )

    def _leaps(self, terms: Terms) -> Terms:
        """Squares and interactions whose variables have no effect one at a time."""
        if self.search == "backward":
            return frozenset()
        count, rows = self.lattice.count(3), len(self.candidates.data.table)
        few = count <= _MOST_LEAPS and count * rows <= _MOST_LEAP_WORK
        wide = self.lattice.of_size(3) if few and not self.candidates.rules.by_moves else ()
        return self.lattice.squares.union(wide) - terms

    def _rivals(self, terms: Terms) -> list[tuple[float, Terms]]:
        value = self.candidates.value
        if self.candidates.rules.designed:
            near = [
                self._after(terms, move) for move in sorted(self._single_moves(terms), key=sorted)
            ]
            changes = [
                (self.candidates.change_under_design(terms, t), t)
                for t in near
                if value(t) < math.inf
            ]
            return heapq.nsmallest(RIVALS, changes, key=lambda rival: rival[0])
        unfitted = [
            t for t in self.lattice.additions(terms) if terms | {t} not in self.candidates.values
        ]
        unfitted.sort(
            key=lambda term: (-self.candidates.screening_score(terms, term), sorted(term))
        )
        for term in self.lattice.removals(terms):
            if not self.candidates.is_surely_needed(terms, term):
                value(terms - {term})
        for term in unfitted[:RIVALS]:
            value(self._after(terms, term))
        others = [t for t in self.candidates.values if t != terms and value(t) < math.inf]
        nearest = heapq.nsmallest(RIVALS, others, key=self._rank)
        return [(value(other) - value(terms), other) for other in nearest]

    def _rank(self, terms: Terms) -> tuple[float, int, list[list[str]]]:
        return round(self.candidates.value(terms), 7), len(terms), sorted(map(sorted, terms))
