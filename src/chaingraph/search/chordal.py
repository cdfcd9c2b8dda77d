"""A search among decomposable models that suits thousands of variables.

An edge whose change keeps the graph chordal is judged on its ends and their common neighbours
alone (Frydenberg & Lauritzen 1989), so a move alters the worth of only a few others.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cache
from itertools import combinations

import numpy as np

from chaingraph.errors import ModelError, listing
from chaingraph.fitting.scoring import Score
from chaingraph.numerics.tables.association import pair_statistics
from chaingraph.search.candidates import Candidates
from chaingraph.search.lattice import Terms
from chaingraph.search.stepwise import MOST_SPELT_OUT, RIVALS, TIE, Move, Outcome
from chaingraph.structure import graphs
from chaingraph.structure.graphs import STAR
from chaingraph.structure.names import Variables
from chaingraph.structure.pieces import Piece
from chaingraph.structure.terms import generated

Edge = tuple[str, str]  # sorted


def least_decomposable(candidates: Candidates) -> Terms:
    """The kept edges, with those that it takes to make their graph decomposable."""
    least, block = candidates.lattice.least, candidates.block
    continuous = frozenset(candidates.data.continuous)
    if candidates.earlier & continuous and block - continuous:
        raise ModelError(
            f"In a decomposable model the discrete {listing(block - continuous)} cannot depend on "
            f"the continuous {listing(candidates.earlier & continuous)}, which comes earlier. "
            "Use space='graphical'."
        )
    tree = graphs.junction_tree([*least, *_fixed_sets(candidates)])
    pairs = (frozenset(p) for c in tree for p in combinations(c.variables - {STAR}, 2))
    terms = least.union(pair for pair in pairs if pair & block)
    # A star joined to a continuous response stands for edges among the discrete variables by it.
    starred = any(STAR in c.variables and c.variables & block & continuous for c in tree)
    if starred or not terms.isdisjoint(candidates.rules.forbidden):
        names = frozenset[str]().union(*candidates.lattice.kept)
        raise ModelError(
            f"The kept edges among {listing(names)} are not decomposable as they stand. Keep the "
            "edges that make them so, or use space='graphical'."
        )
    return terms


def _fixed_sets(candidates: Candidates) -> list[Variables]:
    discrete = candidates.block & candidates.data.sizes.keys()
    return [candidates.earlier | {STAR}, *graphs.starred(discrete)]


class ChordalSearch:
    def __init__(self, candidates: Candidates, start: Terms) -> None:
        self._candidates, self._data = candidates, candidates.data
        self._continuous = frozenset(self._data.continuous)
        self._terms = set(start)
        self._graph = graphs.adjacency([*start, *_fixed_sets(candidates)])
        self._moves = [Move("start", frozenset(), candidates.value(start), self._recorded())]
        self._logliks: dict[Variables, float] = {}
        self._known_change = cache(self._change_given)
        self._conditional = cache(self._conditional_value)

    def run(self, drops: bool) -> Outcome:
        alone = self._marginal_changes()
        self._grow(alone)
        while drops and self._prune():
            self._grow(alone)
        self._candidates.extra_work += (
            self._conditional.cache_info().misses * (1 + len(self._data.table) / 5000) / 20
        )
        terms = frozenset(self._terms)
        return Outcome(
            terms, self._moves, self._rivals(terms, alone), "both" if drops else "forward"
        )

    def _grow(self, alone: list[tuple[float, Edge]]) -> None:
        graph, parts = self._graph, self._components()
        heap = [e for e in alone if e[0] < 0 and parts[e[1][0]] is not parts[e[1][1]]]
        heap += self._queue_entries(self._two_apart())
        heapq.heapify(heap)
        while heap:
            queued, (u, v) = heapq.heappop(heap)
            # With no common neighbour, an edge within a component closes a cycle with no chord.
            if v in graph[u] or (parts[u] is parts[v] and not self._common(u, v)):
                continue
            change = self._change(u, v)
            if not change < -TIE:
                continue
            if change > queued + TIE:
                heapq.heappush(heap, (change, (u, v)))
            elif self._can_join(u, v):
                opened = [
                    (end, near)
                    for end, other in ((u, v), (v, u))
                    for near in graph[other] - graph[end] - {STAR}
                ]
                self._toggle(u, v, change)
                for entry in self._queue_entries(opened):
                    heapq.heappush(heap, entry)
                if parts[u] is not parts[v]:
                    smaller, larger = sorted([parts[u], parts[v]], key=len)
                    larger |= smaller
                    parts.update(dict.fromkeys(smaller, larger))

    def _queue_entries(self, pairs: Collection[tuple[str, str]]) -> list[tuple[float, Edge]]:
        """Return entries that come first in the queue, having counted the margins that they need.

        Margins that differ only in the second of a pair are counted together.
        """
        table, admits = self._data.table, self._candidates.lattice.admits
        margins = [(self._common(u, v) | {u, v}, u, v) for u, v in pairs]
        table.prepare(margin - self._continuous for margin, _, _ in margins)
        extras = defaultdict(list)
        for margin, u, v in sorted(margins, key=lambda entry: entry[1:]):
            is_new = margin not in self._logliks and margin.isdisjoint(self._continuous)
            if is_new and admits(frozenset([u, v])):
                extras[margin - {v}].append(v)
        for shared, names in extras.items():
            logliks = table.extended_logliks(sorted(shared), names)
            self._logliks.update(zip((shared | {name} for name in names), logliks, strict=True))
        return [(-math.inf, _edge(u, v)) for u, v in pairs]

    def _saturated(self, names: Variables) -> float:
        if (loglik := self._logliks.get(names)) is None:
            loglik = self._logliks[names] = self._data.table.saturated_loglik(names)
        return loglik

    def _prune(self) -> bool:
        """Drop edges while that helps, and say whether any went."""
        before = len(self._moves)
        while True:
            gain, (u, v) = max(self._droppable(), default=(0.0, ("", "")))
            if not gain > TIE:
                return len(self._moves) > before
            self._toggle(u, v, -gain)

    def _rivals(self, terms: Terms, alone: list[tuple[float, Edge]]) -> list[tuple[float, Terms]]:
        parts = self._components()
        apart = heapq.nsmallest(RIVALS, (e for e in alone if parts[e[1][0]] is not parts[e[1][1]]))
        additions = sorted((self._change(*e), e) for e in self._two_apart() | {e for _, e in apart})
        legal = (move for move in additions if move[0] < math.inf and self._can_join(*move[1]))
        moves = [move for _, move in zip(range(RIVALS), legal, strict=False)]
        moves += [(-change, edge) for change, edge in self._droppable()]
        return [(change, terms ^ {frozenset(e)}) for change, e in heapq.nsmallest(RIVALS, moves)]

    def _marginal_changes(self) -> list[tuple[float, Edge]]:
        """For the pairs that could gain, and each variable's best, the change if joined alone."""
        data, names = self._data, sorted(self._data.variables)
        df = np.array([data.sizes.get(name, 2) - 1 for name in names])
        changes = self._candidates.penalty * np.outer(df, df)
        changes -= pair_statistics(data.table, names, data.sizes)
        if self._candidates.rules.heterogeneous:  # variances may differ where means do not
            numeric = np.isin(names, list(self._continuous))
            changes[numeric[:, None] != numeric] = -math.inf
        changes[np.tril_indices(len(names))] = math.inf
        wanted = (changes < 0) | (changes == changes.min(axis=1, keepdims=True))
        places = zip(*np.nonzero(np.triu(wanted, 1)), strict=True)
        return [(float(changes[i, j]), (names[i], names[j])) for i, j in places]

    def _change(self, u: str, v: str) -> float:
        """The criterion with the edge, less that without it."""
        return self._known_change(u, v, self._common(u, v))

    def _change_given(self, u: str, v: str, common: Variables) -> float:
        if not self._candidates.lattice.admits(frozenset([u, v])):
            return math.inf
        block = self._candidates.block
        other, response = sorted([u, v], key=lambda n: (n in block, n in self._continuous))
        with_edge = self._conditional(response, common | {other})
        return with_edge - self._conditional(response, common) if with_edge < math.inf else math.inf

    def _conditional_value(self, name: str, parents: Variables) -> float:
        candidates, sizes = self._candidates, self._data.sizes
        if name in sizes:
            loglik = self._saturated(parents | {name}) - self._saturated(parents)
            cells = math.prod(sizes[parent] for parent in parents)
            return candidates.priced(lambda: Score(loglik, cells * (sizes[name] - 1)))
        terms = generated([parents | {name}], self._continuous, candidates.rules.heterogeneous)
        piece = Piece(frozenset(t for t in terms if name in t.continuous), parents, True)
        return candidates.priced(lambda: candidates.score([piece]))

    def _common(self, u: str, v: str) -> Variables:
        return frozenset(self._graph[u] & self._graph[v] - {STAR})

    def _two_apart(self) -> set[Edge]:
        graph = self._graph
        return {
            _edge(u, v)
            for u in self._candidates.block
            for between in graph[u] - {STAR}
            for v in graph[between] - graph[u] - {u, STAR}
        }

    def _droppable(self) -> Iterator[tuple[float, Edge]]:
        """Yield each edge that lies in only one clique, and so can go, with its change."""
        graph = self._graph
        for u, v in map(sorted, self._terms - self._candidates.lattice.least):
            if all(b in graph[a] for a, b in combinations(graph[u] & graph[v], 2)):
                yield self._change(u, v), (u, v)

    def _can_join(self, u: str, v: str) -> bool:
        """Whether the common neighbours separate the two. The search ends with the smaller side."""
        graph = self._graph
        common = graph[u] & graph[v]
        sides = [({u}, [u]), ({v}, [v])]
        while all(waiting for _, waiting in sides):
            sides.sort(key=lambda side: len(side[0]))
            (reached, waiting), (opposite, _) = sides
            fresh = graph[waiting.pop()] - common - reached
            if not fresh.isdisjoint(opposite):
                return False
            reached |= fresh
            waiting += fresh
        return True

    def _components(self) -> dict[str, set[str]]:
        """For each variable, the one set that stands for its component."""
        components = map(set, graphs.components(self._graph, self._data.variables))
        return {name: component for component in components for name in component}

    def _toggle(self, u: str, v: str, change: float) -> None:
        edge = frozenset([u, v])
        self._terms ^= {edge}
        self._graph[u] ^= {v}
        self._graph[v] ^= {u}
        action = "add" if edge in self._terms else "drop"
        self._moves.append(Move(action, edge, self._moves[-1].value + change, self._recorded()))

    def _recorded(self) -> Terms | None:
        return frozenset(self._terms) if len(self._data.variables) <= MOST_SPELT_OUT else None


def _edge(u: str, v: str) -> Edge:
    return (u, v) if u < v else (v, u)
