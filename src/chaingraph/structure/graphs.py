"""Undirected graphs as sets of neighbours, which is much faster than networkx in a search."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Set
from typing import NamedTuple

import networkx as nx

from chaingraph.structure.names import Variables

Adjacency = dict[str, set[str]]
# A vertex joined to every discrete variable turns the rules for mixed graphs into those for
# discrete ones (Leimer 1989). No variable has this name.
STAR = ""


def adjacency(complete_sets: Iterable[Variables]) -> Adjacency:
    """The graph that joins the members of each set."""
    graph: Adjacency = {}
    for members in complete_sets:
        for vertex in members:
            graph.setdefault(vertex, set()).update(members)
    for vertex, neighbours in graph.items():
        neighbours.discard(vertex)
    return graph


def starred(discrete: Iterable[str]) -> list[Variables]:
    return [frozenset([STAR, name]) for name in discrete]


def boundary(graph: Adjacency, vertices: Variables) -> Variables:
    return frozenset().union(*(graph[vertex] for vertex in vertices)) - vertices


def components(graph: Adjacency, vertices: Iterable[str]) -> list[Variables]:
    """The connected components of the subgraph on these vertices."""
    unseen = set(vertices)
    parts = []
    for start in sorted(unseen):
        if start in unseen:
            unseen.remove(start)
            reached = [start]
            for vertex in reached:
                fresh = graph[vertex] & unseen
                unseen -= fresh
                reached.extend(fresh)
            parts.append(frozenset(reached))
    return parts


def cliques(graph: Adjacency) -> list[Variables]:
    """The maximal complete sets."""
    joined = nx.from_dict_of_lists({vertex: list(near) for vertex, near in graph.items()})
    return [frozenset(clique) for clique in nx.find_cliques(joined)]


def as_networkx(graph: Adjacency, responses: Variables) -> "nx.Graph[str]":
    """The edges that meet a response. Those among given variables are not modelled."""
    network: nx.Graph[str] = nx.Graph()
    network.add_nodes_from((name, {"given": name not in responses}) for name in sorted(graph))
    network.add_edges_from((u, v) for u in sorted(responses) for v in sorted(graph[u]))
    return network


def separates(graph: Adjacency, a: Variables, b: Variables, given: Variables) -> bool:
    """Whether every path from `a` to `b` passes through `given`."""
    return not any(part & a and part & b for part in components(graph, graph.keys() - given))


def cardinality_search(graph: Adjacency, first: Variables = frozenset()) -> dict[str, Variables]:
    """Each vertex with its earlier neighbours, in maximum cardinality order.

    `first` must be complete. In a chordal graph every set of earlier neighbours is complete
    (Tarjan & Yannakakis 1984).
    """
    # A vertex weighs 2 for each earlier neighbour, and 1 more if it is among the first.
    weights = {vertex: int(vertex in first) for vertex in sorted(graph, reverse=True)}
    waiting: dict[int, dict[str, None]] = defaultdict(dict)
    for vertex, weight in weights.items():
        waiting[weight][vertex] = None
    order, heaviest = dict[str, Variables](), 1
    while weights:
        while not waiting[heaviest]:
            heaviest -= 1
        # Among equals the vertex touched last wins, so that one branch ends before the next begins.
        del weights[vertex := waiting[heaviest].popitem()[0]]
        later = sorted(filter(weights.__contains__, graph[vertex]), reverse=True)
        order[vertex] = frozenset(graph[vertex].difference(later))
        for other in later:
            del waiting[weights[other]][other]
            weights[other] += 2
            waiting[weights[other]][other] = None
        heaviest += 2
    return order


class Clique(NamedTuple):
    """A node of a junction tree. Its separator is what it shares with its parent."""

    variables: Variables
    separator: Variables
    parent: int | None


def junction_tree(sets: Iterable[Variables], root: Variables = frozenset()) -> list[Clique]:
    """The cliques of a minimal triangulation, parents first. The first clique holds `root`."""
    graph = adjacency([*sets, root])
    order = cardinality_search(graph, root)
    if not is_perfect(order):
        order = cardinality_search(_triangulated(graph), root)
    position = {vertex: index for index, vertex in enumerate(order)}
    tree: list[Clique] = []
    home: dict[str, int] = {}
    for vertex, earlier in order.items():
        if tree and earlier == tree[-1].variables:
            tree[-1] = tree[-1]._replace(variables=earlier | {vertex})
        else:
            parent = home[max(earlier, key=position.__getitem__)] if earlier else None
            tree.append(Clique(earlier | {vertex}, earlier, parent))
        home[vertex] = len(tree) - 1
    return tree


def atoms(
    sets: Iterable[Variables],
    can_split: Callable[[Set[str], Variables], bool],
    root: Variables = frozenset(),
) -> list[tuple[Variables, Variables]]:
    """The parts that cannot be split, parents first, each with what it shares with earlier ones.

    `can_split` is asked about a part and its separator, after all that hangs from the part has
    been split off or merged in. A complete minimal separator is a separator in every minimal
    triangulation, so it is enough to merge the cliques of one (Olesen & Madsen 2002).
    """
    tree = junction_tree(sets, root)
    members = [set(clique.variables) for clique in tree]
    parts = []
    for index, clique in reversed(list(enumerate(tree))):
        if clique.parent is None or can_split(members[index], clique.separator):
            parts.append((frozenset(members[index]), clique.separator if index else root))
        else:
            smaller, larger = sorted([members[clique.parent], members[index]], key=len)
            larger |= smaller
            members[clique.parent] = larger
    return parts[::-1]


def is_perfect(order: Mapping[str, Variables]) -> bool:
    """Whether every set of earlier neighbours is complete, so that the graph is chordal."""
    position = {vertex: index for index, vertex in enumerate(order)}
    for earlier in filter(None, order.values()):
        latest = max(earlier, key=position.__getitem__)
        if not earlier - {latest} <= order[latest]:
            return False
    return True


def _triangulated(graph: Adjacency) -> Adjacency:
    """Fill in greedily, then drop fill edges until each is needed (Rose, Tarjan & Lueker 1976)."""
    # Each vertex is its own neighbour here, so a set is complete if each member's set holds it.
    filled = {vertex: neighbours | {vertex} for vertex, neighbours in graph.items()}
    fill = _fill_edges(graph)
    for u, v in fill:
        filled[u].add(v)
        filled[v].add(u)
    pending = fill
    while pending:
        dropped = set[tuple[str, str]]()
        for u, v in reversed(pending):
            common = filled[u] & filled[v]
            if all(map(common.issubset, map(filled.__getitem__, common))):
                filled[u].remove(v)
                filled[v].remove(u)
                dropped.add((u, v))
        # Only an edge that meets a dropped one can have become needless.
        touched, fill = set[str]().union(*dropped), [edge for edge in fill if edge not in dropped]
        pending = [edge for edge in fill if not touched.isdisjoint(edge)]
    return {vertex: neighbours - {vertex} for vertex, neighbours in filled.items()}


def _fill_edges(graph: Adjacency) -> list[tuple[str, str]]:
    """The edges added by always eliminating the vertex that adds fewest."""
    left = {vertex: set(neighbours) for vertex, neighbours in graph.items()}
    cost = {vertex: _gaps(left, neighbours) for vertex, neighbours in left.items()}
    heap = sorted((cost[vertex], vertex) for vertex in left)
    fill = []
    while heap:
        queued_cost, vertex = heapq.heappop(heap)
        if vertex not in left or queued_cost != cost[vertex]:
            continue
        neighbours = left.pop(vertex)
        changed = set(neighbours)
        for other in neighbours:
            left[other].remove(vertex)
            cost[other] -= len(left[other] - neighbours)
        for u in sorted(neighbours) if queued_cost else ():
            near = left[u]
            for v in sorted(neighbours.difference(near, [u])):
                common = near & left[v]
                for other in common:
                    cost[other] -= 1
                cost[u] += len(near) - len(common)
                cost[v] += len(left[v]) - len(common)
                near.add(v)
                left[v].add(u)
                changed |= common
                fill.append((u, v))
        for other in changed:
            heapq.heappush(heap, (cost[other], other))
    return fill


def _gaps(graph: Adjacency, vertices: set[str]) -> int:
    """The number of edges missing among the vertices."""
    return sum(len(vertices - graph[vertex]) - 1 for vertex in vertices) // 2
