"""All that a diagram's picture holds, measured and placed in points."""

import math
import unicodedata
import warnings
from collections.abc import Sequence

import numpy as np
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from chaingraph.errors import TooLargeError
from chaingraph.report.figures import captions, fonts, wrapped
from chaingraph.report.graph.elements import Edge, Elements
from chaingraph.report.graph.forces import Indices, Points
from chaingraph.report.graph.placement import Placement, in_networks
from chaingraph.report.graph.routing import label_boxes, routes

MOST_NODES, MOST_EDGES = 1500, 6000
FONT, SMALL, _LINE = 10.0, 8.0, 1.25
_MOST_AT_FULL_INK = 30  # edges, past which weak ones fade and only colour shows the sign
_STRONG = 0.25  # an edge that does not fade
_BRIEF = 30  # characters
_LEAST_NODE = 25.0


class Scene:
    """The nodes are those of the diagram's `layout`, among which `drawn` finds its own."""

    def __init__(self, diagram: Elements, leftward: bool) -> None:
        self.diagram, plan = diagram, diagram.layout or diagram
        if len(plan.nodes) > MOST_NODES or max(len(plan.edges), len(diagram.edges)) > MOST_EDGES:
            raise TooLargeError(
                f"A drawing holds up to {MOST_NODES:,} variables and {MOST_EDGES:,} edges. Draw a "
                "part with `around`, or export the graph as DOT."
            )
        own = {node.name: node for node in diagram.nodes}
        self.nodes = [own.get(node.name, node) for node in plan.nodes]
        place = {node.name: index for index, node in enumerate(self.nodes)}
        self.drawn = [place[name] for name in own]
        across = [-node.block if leftward else node.block for node in plan.nodes]
        self.blocks = np.unique(across, return_inverse=True)[1]

        def ends(edges: Sequence[Edge]) -> Indices:
            pairs = [[place[edge.source], place[edge.target]] for edge in edges]
            return np.array(pairs, np.intp).reshape(-1, 2)

        self.ends, planned = ends(diagram.edges), ends(plan.edges)
        self.networked = in_networks(self.blocks, planned)
        self.crowded = bool(self.networked.any()) or len(plan.edges) > _MOST_AT_FULL_INK
        strengths = np.array([edge.strength or math.nan for edge in plan.edges])
        self._strong = min(_STRONG, np.fmax.reduce(strengths, initial=1e-9))
        self._measure_labels(
            {name for edge in (*plan.edges, *diagram.edges) if edge.sign for name in edge[:2]}
        )
        self.placement = Placement.of(
            self.blocks, self.sizes, planned, np.nan_to_num(strengths, nan=self._strong / 2)
        )
        self.centres = label_boxes(self.placement, self.blocks, self.sizes, planned)
        self.curves = routes(self.placement, self.blocks, self.sizes, self.centres, self.ends)
        heights = np.concatenate(
            [
                *(self.placement.positions[:, 1] + side * 12 for side in (-1, 1)),
                *(self.centres[:, 1] + side * self.sizes[:, 1] / 2 for side in (-1, 1)),
                *(curve[:, 1] for curve in self.curves),
            ]
        )
        self.bottom, self.top = heights.min() - 10, heights.max() + 10

    def _measure_labels(self, signed: set[str]) -> None:
        """Word and measure each node. One in a network holds its name, and not its label."""
        labels = self.diagram.labels
        if self.crowded:  # so little of a long label would fit that the name says more
            labels = {name: text for name, text in labels.items() if len(text) <= _BRIEF}
        labels = captions(labels, 44)
        self.names: list[str] = []
        self.events: list[str] = []
        for node, inside in zip(self.nodes, self.networked, strict=True):
            text = node.name if inside else labels.get(node.name, node.name)
            # Width is what a crowded picture lacks, so its lines are short but for a long word.
            longest = max(map(len, text.split()), default=0)
            width = min(max(14, longest), 16) if self.crowded else 16
            self.names.append(wrapped(text, width))
            has_event = node.event and node.name in signed
            self.events.append(wrapped(f"({node.event})", 20) if has_event else "")
        self.sizes = np.array([self._size(index) for index in range(len(self.nodes))])

    def _size(self, index: int) -> Points:
        name, event = extent(self.names[index], FONT), extent(self.events[index], SMALL)
        size = np.array([max(name[0], event[0]), name[1] + event[1]])
        if self.networked[index]:
            size = np.maximum(np.add(size, (2 + size[1] / 2, 8)), _LEAST_NODE)
        return size

    def opacity(self, edge: Edge) -> float:
        """Return how much ink an edge gets. In a crowded picture the weak ones fade."""
        if not self.crowded or edge.strength is None or math.isnan(edge.strength):
            return 1.0
        least, power = (0.08, 2.2) if self.networked.any() else (0.25, 1.5)
        return float(least + (1 - least) * min(1, edge.strength / self._strong) ** power)


def extent(text: str, size: float) -> tuple[float, float]:
    """Return the width and the height of a text, in points.

    The viewer may draw wide scripts in a font that is not installed here, so each of their
    characters is allowed a full square.
    """
    font, lines = FontProperties(family=fonts(), size=size), text.splitlines()
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        widths = [
            text_to_path.get_text_width_height_descent(line, font, False)[0] for line in lines
        ]
    squares = [
        size * sum(unicodedata.east_asian_width(sign) in "WF" for sign in line) for line in lines
    ]
    return max([0.0, *widths, *squares]), len(lines) * size * _LINE
