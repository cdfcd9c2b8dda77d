"""Gathering the regressions and dashed lines of a list into blocks of joint responses."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Generic, NamedTuple, TypeVar

import networkx as nx

from chaingraph.errors import ModelError, listing
from chaingraph.structure.dashed import read_lines
from chaingraph.structure.expressions import read_factor
from chaingraph.structure.graphs import adjacency, components
from chaingraph.structure.names import Variables
from chaingraph.structure.notation import is_regression
from chaingraph.structure.regression import Regression
from chaingraph.structure.tokens import Tokens, Vocabulary

Item = TypeVar("Item")


class Gathered(NamedTuple, Generic[Item]):
    """One step as it was listed or, with `lines`, the regressions of joint responses."""

    items: list[Item]
    lines: list[tuple[str, str]]


def gathered(items: Sequence[Item], vocabulary: Vocabulary) -> list[Gathered[Item]]:
    """Return the steps in order. Responses in `~~` form one, unless one precedes another."""
    read = [read_lines(item, vocabulary) for item in items]
    if not (lines := [pair for pairs in read for pair in pairs]):
        return [Gathered([item], []) for item in items]
    graph = adjacency(map(frozenset, lines))
    district_of = {name: d for d in components(graph, graph) for name in d}
    # A unit is a set of joined responses or another step. It goes by the first place that it has.
    places: dict[Variables | int, list[int]] = {}
    responses, mentions = dict[int, Variables](), dict[int, Variables]()
    for place, (item, pairs) in enumerate(zip(items, read, strict=True)):
        if not pairs:
            responses[place], mentions[place] = _names(item, vocabulary)
            joined = district_of.get(min(responses[place], default=""))
            places.setdefault(joined or place, []).append(place)
    for place, pairs in enumerate(read):
        for name, _ in pairs:
            places.setdefault(district_of[name], [place])

    def used(unit: Variables | int) -> Variables:
        return frozenset[str]().union(*(mentions.get(place, ()) for place in places[unit]))

    order: nx.DiGraph[Variables | int] = nx.DiGraph()
    order.add_nodes_from(places)
    order.add_edges_from(pairwise(unit for unit in places if isinstance(unit, int)))
    for district in (unit for unit in places if isinstance(unit, frozenset)):
        for unit in places:
            if unit != district and district & used(unit):
                order.add_edge(district, unit)
            # The responses of a joint model are not known until its place is.
            if isinstance(unit, int):
                modelled = responses[unit] or (set() if district & used(unit) else mentions[unit])
                if modelled & used(district):
                    order.add_edge(unit, district)
    if not nx.is_directed_acyclic_graph(order):
        circle = (unit for unit, *_ in nx.find_cycle(order) if isinstance(unit, frozenset))
        raise ModelError(
            f"Dashed lines make {listing(next(circle))} joint responses, but the other steps put "
            "one of them before another.",
            "Leave out the dashed line or an arrow, and list the explanatory steps first.",
        )
    steps, block = list[Gathered[Item]](), frozenset[str]()
    for unit in nx.lexicographical_topological_sort(order, lambda unit: places[unit][0]):
        members = [items[place] for place in places[unit] if place in mentions]
        if isinstance(unit, int) or not block or block & used(unit):
            steps.append(Gathered([], []))
            block = frozenset()
        steps[-1].items.extend(members)
        if isinstance(unit, frozenset):
            steps[-1].lines.extend(pair for pair in lines if pair[0] in unit)
            block |= unit
    return steps


def _names(item: object, vocabulary: Vocabulary) -> tuple[Variables, Variables]:
    """Return the response of a regression, and all the names that a step may use."""
    if not isinstance(item, str):
        responses = item.responses if isinstance(item, Regression) else frozenset[str]()
        return responses, getattr(item, "variables", frozenset())
    tokens = Tokens(item, vocabulary)
    words = frozenset(token.text for token in tokens.all if token.kind in ("name", "word"))
    return read_factor(tokens).variables if is_regression(item, vocabulary) else frozenset(), words
