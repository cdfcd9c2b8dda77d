"""A diagram on matplotlib axes, whose units are points."""

import math
import unicodedata
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Circle, FancyBboxPatch, Polygon
from matplotlib.textpath import text_to_path

from chaingraph.errors import TooLargeError
from chaingraph.report.figures import GREY, INK, axes, finished, fonts, wrapped
from chaingraph.report.graph.elements import COLOURS, Edge, Elements
from chaingraph.report.graph.placement import Placement, Points
from chaingraph.report.graph.routing import RADIUS, label_boxes, routes, trimmed

MOST_NODES, MOST_EDGES = 1500, 6000
_FONT, _SMALL, _LINE = 10.0, 8.0, 1.25
_MOST_SIGNS = 30  # edges, past which only colour shows the sign
_KEY_ROW = 16.0
_KINDS = {  # by whether an edge is an arrow, and whether it is dashed
    (True, False): "to a response",
    (False, False): "within a block",
    (False, True): "within a block, given only earlier ones",
}


class Drawing:
    def __init__(self, diagram: Elements, leftward: bool) -> None:
        if len(diagram.nodes) > MOST_NODES or len(diagram.edges) > MOST_EDGES:
            raise TooLargeError(
                f"A drawing holds up to {MOST_NODES:,} variables and {MOST_EDGES:,} edges. Draw a "
                "part with `around`, or export the graph as DOT."
            )
        self.diagram, nodes = diagram, diagram.nodes
        place = {node.name: index for index, node in enumerate(nodes)}
        across = [-node.block if leftward else node.block for node in nodes]
        self.blocks = np.unique(across, return_inverse=True)[1]
        ends = [[place[edge.source], place[edge.target]] for edge in diagram.edges]
        self.ends = np.array(ends, np.intp).reshape(-1, 2)
        signed = {name for edge in diagram.edges if edge.sign for name in edge[:2]}
        self.names = [wrapped(node.name, 16) for node in nodes]
        self.events = [
            wrapped(f"({node.event})", 20) if node.event and node.name in signed else ""
            for node in nodes
        ]
        sizes = [
            (_extent(name, _FONT), _extent(event, _SMALL))
            for name, event in zip(self.names, self.events, strict=True)
        ]
        self.labels = np.array(
            [(max(top[0], bottom[0]), top[1] + bottom[1]) for top, bottom in sizes]
        )
        self.placement = Placement.of(self.blocks, self.labels, self.ends)
        self.centres = label_boxes(self.placement, self.blocks, self.labels, self.ends)
        self.curves = routes(self.placement, self.blocks, self.labels, self.centres, self.ends)
        heights = np.concatenate(
            [
                self.placement.positions[:, 1] - 12,
                self.placement.positions[:, 1] + 12,
                *(self.centres[:, 1] + side * self.labels[:, 1] / 2 for side in (-1, 1)),
                *(curve[:, 1] for curve in self.curves),
            ]
        )
        self.bottom, self.top = heights.min() - 10, heights.max() + 10

    def on(self, ax: Axes | None) -> Axes:
        left, right = self.placement.bands[0, 0], self.placement.bands[-1, 1]
        keys = list(self._keys())
        width = max(
            right - left,
            300 if self.diagram.measure else 200,
            *(_extent(text, _SMALL)[0] + 36 for text, _ in keys),
        )
        left -= (width - (right - left)) / 2
        spots, x, row = [], 0.0, 0
        for text, _ in keys:
            if x + (length := _extent(text, _SMALL)[0] + 36) > width:
                x, row = 0.0, row + 1
            spots.append(np.array([left + x, self.bottom - 16 - row * _KEY_ROW]))
            x += length
        limits = np.array([[left - 8, left + width + 8], [spots[-1][1] - 10, self.top + 18]])
        size = np.ptp(limits, axis=1) / 72
        self.ax = ax = axes(ax, (size[0] + 0.1, size[1] + 0.1))
        ax.set(xlim=limits[0], ylim=limits[1], aspect="equal")
        ax.set_axis_off()
        # Text is sized for the room that the axes really have.
        figure = ax.get_figure(root=True)
        assert figure is not None
        if engine := figure.get_layout_engine():
            engine.execute(figure)
        self.scale = float(
            (ax.get_position(original=True).size * figure.get_size_inches() / size).min()
        )
        self._boxes()
        for index, (edge, curve) in enumerate(zip(self.diagram.edges, self.curves, strict=True)):
            first, second = self.blocks[self.ends[index]]
            self._edge(edge, curve, first != second, f"edge-{index}")
        if len(self.curves) <= _MOST_SIGNS:
            self._signs()
        self._nodes()
        for spot, (text, draw) in zip(spots, keys, strict=True):
            draw(spot)
            self._text(
                np.add(spot, (24, 0)), text, _SMALL, ha="left", va="center_baseline", color=INK
            )
        return finished(ax)

    def _boxes(self) -> None:
        for block, (left, right) in enumerate(self.placement.bands):
            given = self.diagram.nodes[int(np.argmax(self.blocks == block))].given
            for inset in (0, 3)[: 1 + given]:
                corner = (left + inset, self.bottom + inset)
                size = (right - left - 2 * inset, self.top - self.bottom - 2 * inset)
                self.ax.add_patch(
                    FancyBboxPatch(
                        corner,
                        *size,
                        "round,pad=0,rounding_size=4",
                        fc="#f6f8fa",
                        ec="#8c959f",
                        lw=0.7 * self.scale,
                        zorder=0,
                    )
                )
            if given:
                self._text(
                    np.array([(left + right) / 2, self.top + 4]),
                    "given",
                    _SMALL,
                    ha="center",
                    va="bottom",
                    color=GREY,
                )

    def _edge(self, edge: Edge, curve: Points, arrow: bool, name: str | None = None) -> None:
        colour, width = COLOURS[edge.sign], edge.width
        if arrow:
            tip, curve = curve[-1], trimmed(curve, 5.5 + 1.1 * width)
            across = (
                (tip - curve[-1])[::-1]
                * (1, -1)
                / np.hypot(*(tip - curve[-1]))
                * (2.2 + 0.75 * width)
            )
            self.ax.add_patch(
                Polygon(
                    [tip, curve[-1] + across, curve[-1] - across],
                    fc=colour,
                    lw=0,
                    zorder=2,
                    gid=name and f"{name}-head",
                )
            )
        dotted = edge.strength is not None and math.isnan(edge.strength)
        # Dashes scale with the width of the line, so those of a wide one are shortened.
        dashes = (0, (4.5 / width, 3 / width)) if edge.dashed else "-"
        self.ax.plot(
            *curve.T,
            color=colour,
            lw=width * self.scale,
            ls=":" if dotted else dashes,
            solid_capstyle="butt",
            zorder=1,
            gid=name,
        )

    def _signs(self) -> None:
        """Mark the sign of each edge at the point that is furthest from everything else."""
        taken = [*self.placement.positions, *self.centres]
        for index, (edge, curve) in enumerate(zip(self.diagram.edges, self.curves, strict=True)):
            if edge.sign:
                spots = curve[len(curve) // 4 : 3 * len(curve) // 4 + 1]
                others = np.vstack([*taken, *self.curves[:index], *self.curves[index + 1 :]])
                room = (
                    np.hypot(*(spots[:, None] - others).transpose(2, 0, 1)).min(axis=1).clip(max=14)
                )
                taken.append(spots[(room - np.abs(np.linspace(-1, 1, len(spots)))).argmax()])
                self._sign(taken[-1], edge.sign, f"edge-{index}-sign")

    def _sign(self, spot: Points, sign: int, name: str | None = None) -> None:
        """Draw a plus or a minus on a small square, which cannot be taken for a node."""
        self.ax.add_patch(
            FancyBboxPatch(
                tuple(spot - 2.5), 5, 5, "round,pad=1.2", fc=COLOURS[sign], lw=0, zorder=3, gid=name
            )
        )
        minus, upright = [(-2.4, 0), (2.4, 0)], [(np.nan, np.nan), (0, -2.4), (0, 2.4)]
        strokes = spot + np.array([*minus, *upright] if sign > 0 else minus)
        self.ax.plot(
            *strokes.T,
            color="white",
            lw=1.1 * self.scale,
            solid_capstyle="butt",
            zorder=3.5,
            gid=name and f"{name}-mark",
        )

    def _nodes(self) -> None:
        for index, node in enumerate(self.diagram.nodes):
            self._dot(self.placement.positions[index], node.continuous, f"node-{index}")
            (width, height), centre = self.labels[index], self.centres[index]
            self.ax.add_patch(
                FancyBboxPatch(
                    tuple(centre - (width / 2, height / 2)),
                    width,
                    height,
                    "round,pad=0.5",
                    fc="#f6f8fa",
                    lw=0,
                    alpha=0.85,
                    zorder=3,
                )
            )
            self._text(
                np.add(centre, (0, height / 2)),
                self.names[index],
                _FONT,
                ha="center",
                va="top",
                color=INK,
                gid=f"node-{index}-name",
            )
            if self.events[index]:
                self._text(
                    centre - (0, height / 2),
                    self.events[index],
                    _SMALL,
                    ha="center",
                    va="bottom",
                    color="#57606a",
                    gid=f"node-{index}-event",
                )

    def _dot(self, spot: Points, continuous: bool, name: str | None = None) -> None:
        self.ax.add_patch(
            Circle(
                tuple(spot),
                RADIUS,
                fc="white" if continuous else INK,
                ec=INK,
                lw=1.2 * self.scale,
                zorder=5,
                gid=name,
            )
        )

    def _text(self, spot: Points, text: str, size: float, **style: Any) -> None:
        self.ax.text(
            spot[0],
            spot[1],
            text,
            fontsize=size * self.scale,
            linespacing=1.1,
            zorder=4,
            in_layout=False,
            **style,
        )

    def _keys(self) -> Iterator[tuple[str, Callable[[Points], object]]]:
        """Yield the words and the symbol of each entry of the legend that the drawing needs."""
        nodes, edges = self.diagram.nodes, self.diagram.edges

        def sample(edge: Edge, arrow: bool, spot: Points) -> None:
            self._edge(edge, spot + np.array([[0, 0], [20.0, 0]]), arrow)
            if edge.sign and len(edges) <= _MOST_SIGNS:
                self._sign(spot + np.array([10, 0]), edge.sign)

        def dot(continuous: bool, spot: Points) -> None:
            self._dot(np.add(spot, (12, 0)), continuous)

        def widths(spot: Points) -> None:
            for strength, start in ((0.1, 0), (0.5, 11)):
                self._edge(
                    Edge("", "", strength), spot + np.array([[start, 0], [start + 9.0, 0]]), False
                )

        for continuous in sorted({node.continuous for node in nodes}):
            yield "continuous" if continuous else "discrete", partial(dot, continuous)
        across = (bool(np.ptp(pair)) for pair in self.blocks[self.ends])
        kinds = set(zip(across, (edge.dashed for edge in edges), strict=True))
        for (arrow, dashed), text in _KINDS.items():
            if (arrow, dashed) in kinds:
                yield text, partial(sample, Edge("", "", dashed=dashed), arrow)
        if not (self.diagram.measure and edges):
            return
        words = {1: "rise together", -1: "one rises as the other falls", 0: "no single sign"}
        for sign in (sign for sign in words if any(edge.sign == sign for edge in edges)):
            yield words[sign], partial(sample, Edge("", "", 0.25, sign), False)
        if any(edge.strength is not None and math.isnan(edge.strength) for edge in edges):
            yield "strength not determined", partial(sample, Edge("", "", math.nan), False)
        yield f"width shows {self.diagram.measure} (drawn: 0.1 and 0.5)", widths


def _extent(text: str, size: float) -> tuple[float, float]:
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
