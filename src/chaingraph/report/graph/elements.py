"""The nodes and edges of a graph that is to be drawn."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from chaingraph.report.figures import BLUE, GREY, VERMILION

COLOURS = {1: BLUE, -1: VERMILION, 0: GREY}


class Node(NamedTuple):
    name: str
    block: int
    continuous: bool
    given: bool
    event: str = ""  # of two levels, the one that counts as higher


class Edge(NamedTuple):
    """An edge is drawn as an arrow if its ends are in different blocks, and otherwise as a line."""

    source: str
    target: str
    strength: float | None = None  # from 0 to 1; NaN if the data do not determine it
    sign: int = 0
    dashed: bool = False

    @property
    def width(self) -> float:
        return (
            1.3 if self.strength is None or math.isnan(self.strength) else 0.6 + 6 * self.strength
        )


@dataclass(frozen=True, repr=False)
class Elements:
    nodes: Sequence[Node]
    edges: Sequence[Edge]
    measure: str = ""  # what an edge's width shows
    groups: Mapping[str, str] = field(default_factory=dict)  # of the variables that have one
    labels: Mapping[str, str] = field(default_factory=dict)
    layout: "Elements | None" = None  # whose edges place the nodes, if not its own
