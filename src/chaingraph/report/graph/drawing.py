"""Diagrams on matplotlib axes, whose units are points."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, FancyBboxPatch, Polygon

from chaingraph.report.document import text_of
from chaingraph.report.figures import GREY, INK, axes, finished, shortened
from chaingraph.report.graph.elements import COLOURS, Edge, Elements
from chaingraph.report.graph.forces import Points
from chaingraph.report.graph.grouping import fills
from chaingraph.report.graph.routing import RADIUS, trimmed
from chaingraph.report.graph.scene import FONT, SMALL, Scene, extent

_KEY_ROW, _LIST_ROW, _BETWEEN, _TITLE = 16.0, 13.0, 18.0, 18.0
_PAPER = "#f6f8fa"
_ACROSS_A_NETWORK = 0.6  # the share of its ink that an arrow keeps there
_KINDS = {  # by whether an edge is an arrow, and whether it is dashed
    (True, False): "to a response",
    (False, False): "within a block",
    (False, True): "within a block, given only earlier ones",
}


class Drawing:
    """One diagram, or several on one layout as panels under their titles, with one legend."""

    def __init__(self, panels: Mapping[str, Elements], leftward: bool) -> None:
        self.titles = list(panels)
        self.scenes = [Scene(diagram, leftward) for diagram in panels.values()]
        self.first = self.scenes[0]
        self.fills = fills(self.first.diagram.groups.values())
        self.bottom = min(scene.bottom for scene in self.scenes)
        self.top = max(scene.top for scene in self.scenes)

    def on(self, ax: Axes | None) -> Axes:
        left, right = self.first.placement.bands[0, 0], self.first.placement.bands[-1, 1]
        head = 18 + (_TITLE if any(self.titles) else 0)
        pitch = np.array([right - left + _BETWEEN, self.bottom - self.top - head - 6])
        columns = len(self.scenes) if len(self.scenes) < 4 else math.ceil(len(self.scenes) ** 0.5)
        origins = [pitch * divmod(k, columns)[::-1] for k in range(len(self.scenes))]
        right, bottom = right + (columns - 1) * pitch[0], self.bottom + origins[-1][1]
        listed, right = self._label_columns(right, bottom)
        keys = list(self._keys())
        lengths = [extent(text, SMALL)[0] + 36 for text, _ in keys]
        width = max(right - left, 300 if self.first.diagram.measure else 200, *lengths)
        left -= (width - (right - left)) / 2
        spots, x, row = [], 0.0, 0
        for length in lengths:
            if x + length > width:
                x, row = 0.0, row + 1
            spots.append(np.array([left + x, bottom - 16 - row * _KEY_ROW]))
            x += length
        self._frame(
            ax, np.array([[left - 8, left + width + 8], [spots[-1][1] - 10, self.top + head]])
        )
        for panel, origin in enumerate(origins):
            self._panel(panel, origin)
        for spot, (_, draw) in zip(spots, keys, strict=True):
            draw(spot)
        listed += [(np.add(spot, (24, 0)), key[0]) for spot, key in zip(spots, keys, strict=True)]
        for spot, text in listed:
            self._text(spot, text, SMALL, ha="left", va="center_baseline")
        return finished(self.ax)

    def _frame(self, ax: Axes | None, limits: Points) -> None:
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

    def _label_columns(self, right: float, bottom: float) -> tuple[list[tuple[Points, str]], float]:
        """Place the labels of a network's nodes in columns beside it, and say where those end."""
        scene, labels = self.first, self.first.diagram.labels
        names = [scene.nodes[index].name for index in scene.drawn if scene.networked[index]]
        texts = [
            f"{text_of(name)}: {shortened(labels[name], 58)}" for name in names if name in labels
        ]
        rows, listed = int((self.top - bottom) // _LIST_ROW), []
        for start in range(0, len(texts), rows):
            column = texts[start : start + rows]
            for row, text in enumerate(column):
                listed.append((np.array([right + 12, self.top - (row + 0.5) * _LIST_ROW]), text))
            right += 12 + max(extent(text, SMALL)[0] for text in column)
        return listed, right

    def _panel(self, panel: int, origin: Points) -> None:
        scene, prefix = self.scenes[panel], f"panel-{panel}-" if panel else ""
        self._boxes(origin)
        if title := self.titles[panel]:
            corner = np.add(origin, (scene.placement.bands[0, 0], self.top + _TITLE))
            self._text(corner, shortened(title, 60), FONT + 1, va="bottom", weight="bold")
        for index, (edge, curve) in enumerate(zip(scene.diagram.edges, scene.curves, strict=True)):
            arrow, ink = bool(np.ptp(scene.blocks[scene.ends[index]])), scene.opacity(edge)
            if arrow and scene.networked[scene.ends[index]].any():
                ink *= _ACROSS_A_NETWORK
            self._edge(edge, curve + origin, arrow, f"{prefix}edge-{index}", ink)
        if not scene.crowded:
            self._signs(scene, origin, prefix)
        for number, index in enumerate(scene.drawn):
            self._node(scene, index, origin, f"{prefix}node-{number}")

    def _boxes(self, origin: Points) -> None:
        scene, height = self.first, self.top - self.bottom
        for block, (left, right) in enumerate(scene.placement.bands):
            given = scene.nodes[int(np.argmax(scene.blocks == block))].given
            centre = np.add(origin, ((left + right) / 2, self.bottom + height / 2))
            for inset in (0, 6)[: 1 + given]:
                size = np.array([right - left, height]) - inset
                self._box(centre, size, 4, fc=_PAPER, ec="#8c959f", lw=0.7 * self.scale, zorder=0)
            if given:
                above = np.add(centre, (0, height / 2 + 4))
                self._text(above, "given", SMALL, ha="center", va="bottom", color=GREY)

    def _box(self, centre: Points, size: Points, corner: float, **style: Any) -> None:
        shape = f"round,pad=0,rounding_size={corner}"
        self._add(FancyBboxPatch(tuple(centre - size / 2), size[0], size[1], shape, **style))

    def _add(self, artist: Any) -> None:
        """Add a shape without measuring it for the limits and the layout, which are settled."""
        self.ax.add_artist(artist).set_in_layout(False)

    def _edge(
        self, edge: Edge, curve: Points, arrow: bool, name: str | None = None, ink: float = 1.0
    ) -> None:
        colour, width = COLOURS[edge.sign], edge.width
        style: dict[str, Any] = {"alpha": ink, "zorder": 1 + ink}  # the strong lie on top
        if arrow:
            tip, curve = curve[-1], trimmed(curve, 5.5 + 1.1 * width)
            along = (tip - curve[-1]) / np.hypot(*(tip - curve[-1]))
            across = along[::-1] * (1, -1) * (2.2 + 0.75 * width)
            corners = [tip, curve[-1] + across, curve[-1] - across]
            self._add(Polygon(corners, fc=colour, lw=0, gid=name and f"{name}-head", **style))
        dotted = edge.strength is not None and math.isnan(edge.strength)
        # Dashes scale with the width of the line, so those of a wide one are shortened.
        dashes = (0, (4.5 / width, 3 / width)) if edge.dashed else "-"
        self._line(curve, colour, width, ls=":" if dotted else dashes, gid=name, **style)

    def _line(self, points: Points, colour: str, width: float, **style: Any) -> None:
        x, y = points.T
        self._add(Line2D(x, y, color=colour, lw=width * self.scale, solid_capstyle="butt", **style))

    def _signs(self, scene: Scene, origin: Points, prefix: str) -> None:
        """Mark the sign of each edge at the point that is furthest from everything else."""
        taken, curves = [*scene.placement.positions, *scene.centres], scene.curves
        for index, (edge, curve) in enumerate(zip(scene.diagram.edges, curves, strict=True)):
            if edge.sign:
                spots = curve[len(curve) // 4 : 3 * len(curve) // 4 + 1]
                others = np.vstack([*taken, *curves[:index], *curves[index + 1 :]])
                room = (
                    np.hypot(*(spots[:, None] - others).transpose(2, 0, 1)).min(axis=1).clip(max=14)
                )
                taken.append(spots[(room - np.abs(np.linspace(-1, 1, len(spots)))).argmax()])
                self._sign(taken[-1] + origin, edge.sign, f"{prefix}edge-{index}-sign")

    def _sign(self, spot: Points, sign: int, name: str | None = None) -> None:
        """Draw a plus or a minus on a small square, which cannot be taken for a node."""
        self._box(spot, np.full(2, 7.4), 1.2, fc=COLOURS[sign], lw=0, zorder=3, gid=name)
        minus, upright = [(-2.4, 0), (2.4, 0)], [(np.nan, np.nan), (0, -2.4), (0, 2.4)]
        strokes = spot + np.array([*minus, *upright] if sign > 0 else minus)
        self._line(strokes, "white", 1.1, zorder=3.5, gid=name and f"{name}-mark")

    def _node(self, scene: Scene, index: int, origin: Points, name: str) -> None:
        node, size, centre = scene.nodes[index], scene.sizes[index], scene.centres[index] + origin
        fill = self.fills.get(scene.diagram.groups.get(node.name, ""))
        if scene.networked[index]:
            self._network_node(centre, size, node.continuous, fill, name)
        else:
            self._dot(scene.placement.positions[index] + origin, node.continuous, name)
            self._box(
                centre, np.add(size, (4, 1)), 2, fc=fill or _PAPER, lw=0, alpha=0.85, zorder=3
            )
        text, event = scene.names[index], scene.events[index]
        middle = {"ha": "center", "va": "center_baseline" if "\n" not in text else "center"}
        above = np.add(centre, (0, extent(event, SMALL)[1] / 2))
        self._text(above, text, FONT, gid=f"{name}-name", **middle)
        if event:
            below = np.subtract(centre, (0, extent(text, FONT)[1] / 2 + 0.5))
            style = {"ha": "center", "va": "center", "color": "#424a53", "gid": f"{name}-event"}
            self._text(below, event, SMALL, **style)

    def _network_node(
        self, spot: Points, size: Points, continuous: bool, fill: str | None, name: str | None
    ) -> None:
        """Draw a node of a network, which holds its name: round if continuous, or else square."""
        style = {"fc": fill or "white", "ec": INK, "lw": 0.9 * self.scale, "zorder": 3}
        self._box(spot, size, size.min() / (2 if continuous else 5), gid=name, **style)

    def _dot(self, spot: Points, continuous: bool, name: str | None = None) -> None:
        fill, width = "white" if continuous else INK, 1.2 * self.scale
        self._add(Circle(tuple(spot), RADIUS, fc=fill, ec=INK, lw=width, zorder=5, gid=name))

    def _text(self, spot: Points, text: str, size: float, **style: Any) -> None:
        style = {"color": INK, "linespacing": 1.1, "zorder": 4, "in_layout": False, **style}
        self.ax.text(spot[0], spot[1], text, fontsize=size * self.scale, **style)

    def _keys(self) -> Iterator[tuple[str, Callable[[Points], object]]]:
        """Yield the words and the symbol of each entry of the legend that the drawing needs."""
        scene, diagram = self.first, self.first.diagram
        edges = [edge for each in self.scenes for edge in each.diagram.edges]

        def sample(edge: Edge, arrow: bool, spot: Points) -> None:
            self._edge(edge, spot + np.array([[0, 0], [20.0, 0]]), arrow)
            if edge.sign and not scene.crowded:
                self._sign(spot + np.array([10, 0]), edge.sign)

        def swatch(fill: str, spot: Points) -> None:
            self._box(np.add(spot, (11, 0)), np.array([18.0, 10]), 2, fc=fill, lw=0)

        def node(continuous: bool, shapes: list[bool], spot: Points) -> None:
            for place, square in enumerate(shapes):
                centre = np.add(spot, (14 - 14 * (len(shapes) - 1 - place), 0))
                if square:
                    self._network_node(centre, np.full(2, 11.0), False, None, None)
                else:
                    self._dot(centre, continuous)

        def widths(spot: Points) -> None:
            for edge, start in ((Edge("", "", 0.1), 0), (Edge("", "", 0.5), 11)):
                ends = spot + np.array([[start, 0], [start + 9.0, 0]])
                self._edge(edge, ends, False, None, scene.opacity(edge))

        present = {diagram.groups.get(each.name) for each in diagram.nodes}
        for group in filter(present.__contains__, self.fills):
            yield shortened(group, 40), partial(swatch, self.fills[group])
        marks = {(scene.nodes[k].continuous, bool(scene.networked[k])) for k in scene.drawn}
        for continuous in sorted({continuous for continuous, _ in marks}):
            shapes = sorted({inside and not kind for kind, inside in marks if kind == continuous})
            yield "continuous" if continuous else "discrete", partial(node, continuous, shapes)
        block = {each.name: each.block for each in scene.nodes}
        kinds = {(block[edge.source] != block[edge.target], edge.dashed) for edge in edges}
        for (arrow, dashed), text in _KINDS.items():
            if (arrow, dashed) in kinds:
                yield text, partial(sample, Edge("", "", dashed=dashed), arrow)
        if not (diagram.measure and edges):
            return
        words = {1: "rise together", -1: "one rises as the other falls", 0: "no single sign"}
        for sign in (sign for sign in words if any(edge.sign == sign for edge in edges)):
            yield words[sign], partial(sample, Edge("", "", 0.25, sign), False)
        if any(edge.strength is not None and math.isnan(edge.strength) for edge in edges):
            yield "strength not determined", partial(sample, Edge("", "", math.nan), False)
        yield f"width shows {diagram.measure} (drawn: 0.1 and 0.5)", widths
