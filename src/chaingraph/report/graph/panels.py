"""The graph of each group of people, on one layout."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from chaingraph.analysis.groups import GroupComparison, PairInGroups
from chaingraph.data.variable import Level
from chaingraph.families.effects import Versus
from chaingraph.numerics.groups import holm
from chaingraph.report.graph.diagram import Diagram
from chaingraph.report.graph.drawing import Drawing
from chaingraph.report.graph.elements import Edge, Node
from chaingraph.report.graph.grouping import group_of_each
from chaingraph.results import Axes, Look

_LEVEL = 0.05


def diagrams_of(comparison: Any, look: Look) -> dict[Level, Diagram]:
    """Return each group's diagram. The mean strength of each edge places the nodes."""
    blocks = [comparison.given, *comparison.blocks]
    nodes = [
        Node(
            name,
            block,
            not v.is_discrete,
            not block,
            str(v.labels[1]) if len(v.labels) == 2 else "",
        )
        for block, names in enumerate(blocks)
        for name, v in comparison.variables.items()
        if name in names and name != comparison.by
    ]
    pairs, measure = _drawn(comparison), "the partial correlation in the group"
    edges = {level: list(_edges(comparison, pairs, level)) for level in comparison.groups}
    pooled = []
    for across in zip(*edges.values(), strict=True):
        known = [e.strength for e in across if e.strength and not math.isnan(e.strength)]
        signed = max(abs(edge.sign) for edge in across)  # which keeps room for the higher levels
        pooled.append(
            Edge(across[0].source, across[0].target, float(np.mean(known or math.nan)), signed)
        )
    shared = Diagram(nodes, pooled, measure, labels=comparison.labels)
    if (groups := look.get("groups")) is not None:
        shared = replace(shared, groups=group_of_each(groups, comparison.variables))
        look = {**look, "groups": None}
    shared = shared.styled(**look)
    return {
        level: replace(shared, edges=own, layout=shared.layout or shared)
        for level, own in edges.items()
    }


def plot_panels(comparison: Any, ax: "Axes | None", leftward: bool, look: Look) -> Axes:
    panels = {
        f"{comparison.by} = {level} (n = {comparison.groups[level]:,})": diagram
        for level, diagram in diagrams_of(comparison, look).items()
    }
    return Drawing(panels, leftward).on(ax)


def _drawn(comparison: GroupComparison) -> list[PairInGroups]:
    """Return the pairs with a pooled edge, or a group's effect that is clear by Holm's rule."""
    tests = sorted(
        (effect.p_value, pair[:2])
        for pair in comparison.pairs
        for effect in pair.effects.values()
        if not math.isnan(effect.p_value)
    )
    adjusted = holm(np.array([p_value for p_value, _ in tests]))
    clear = {names for (_, names), p in zip(tests, adjusted, strict=True) if p < _LEVEL}
    kept = (p for p in comparison.pairs if p[:2] in clear or frozenset(p[:2]) in comparison.joined)
    return sorted(kept, key=lambda pair: pair[:2])


def _edges(comparison: GroupComparison, pairs: list[PairInGroups], level: Level) -> Iterator[Edge]:
    """Yield a group's edges, whose strength is z / √(z² + n) as for a fit."""
    for response, variable, effects, *_ in pairs:
        effect = effects.get(level)
        if effect is None or not math.isfinite(
            z := effect.model_z if math.isfinite(effect.model_z) else effect.z
        ):
            yield Edge(variable, response, math.nan)
            continue
        # One contrast among three levels or more does not tell which way the others go.
        partial = any(
            isinstance(comparing, Versus) and len(comparison.variables[name].labels) > 2
            for comparing, name in ((effect.key.outcome, response), (effect.key.contrast, variable))
        )
        strength = abs(z) / math.hypot(z, math.sqrt(comparison.groups[level]))
        yield Edge(variable, response, strength, 0 if partial else int(np.sign(z)))
