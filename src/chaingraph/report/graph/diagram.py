"""A chain graph to look at or to export."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Unpack

import networkx as nx

from chaingraph.errors import ModelError, suggestion
from chaingraph.files import Destination, writable, write
from chaingraph.keywords import with_checked_keywords
from chaingraph.progress import shown
from chaingraph.report.document import text_of
from chaingraph.report.figures import checked_labels, rendered
from chaingraph.report.graph.elements import COLOURS, Edge, Elements, Node
from chaingraph.report.graph.grouping import fills, group_of_each
from chaingraph.results import Axes, Groups, Look

FORMATS = (".svg", ".png", ".pdf", ".dot")
_DOT = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;", "\n": "\\n"})


@with_checked_keywords
@dataclass(frozen=True, repr=False)
class Diagram(Elements):
    """This is a chain graph to draw, with a box for each block and the explanatory ones first.

    `measure` says what the width of an edge shows.
    """

    @classmethod
    def of(cls, graph: "nx.Graph[str]", events: Mapping[str, str] | None = None) -> "Diagram":
        """Make the diagram of the graph of a model or a fit.

        Args:
            graph: The `graph` of a model or a fit.
            events: The level of each binary variable that the signs refer to.

        Returns:
            The diagram, without strengths or signs.

        Examples:
            >>> import chaingraph as cg
            >>> len(cg.Diagram.of(cg.Model("[AB][BC]").graph).edges)
            2
        """
        conditional = any(about["given"] for about in graph.nodes.values())
        nodes = [
            Node(
                name,
                about.get("block", int(conditional and not about["given"])),
                about.get("continuous", False),
                about["given"],
                (events or {}).get(name, ""),
            )
            for name, about in graph.nodes.items()
        ]
        rank = {node.name: (node.block, node.name) for node in nodes}
        pairs = {tuple(sorted(pair, key=rank.__getitem__)) for pair in graph.edges}
        edges = (
            Edge(u, v, dashed=graph.edges[u, v].get("dashed", False)) for u, v in sorted(pairs)
        )
        return cls(nodes, list(edges))

    def around(self, *names: str) -> "Diagram":
        """Keep only these variables and their neighbours, which helps in a large graph.

        Args:
            *names: The variables to look at.

        Returns:
            The diagram of that part of the graph.

        Examples:
            >>> import chaingraph as cg
            >>> diagram = cg.Model("[AB][BC]").diagram()
            >>> [node.name for node in diagram.around("A").nodes]
            ['A', 'B']
        """
        known = [node.name for node in self.nodes]
        if unknown := [name for name in names if name not in known]:
            name = unknown[0]
            raise ModelError(
                f"There is no variable {name!r} in the graph. {suggestion(name, known)}"
            )
        if not names:
            raise ModelError("Name one or more variables.")
        kept = set(names).union(*(edge[:2] for edge in self.edges if set(edge[:2]) & set(names)))
        edges = [edge for edge in self.edges if kept.issuperset(edge[:2])]
        nodes = [node for node in self.nodes if node.name in kept]
        return replace(self, nodes=nodes, edges=edges, layout=None)

    def styled(
        self,
        *,
        groups: Groups | None = None,
        labels: Mapping[str, str] | None = None,
        layout: "Diagram | None" = None,
    ) -> "Diagram":
        """Return the same graph with another look. `plot` and `save` take these options too.

        Args:
            groups: Colours the nodes. It gives each group its variables, as in
                `{"A": ["a1", "a2"]}`, or each variable its group.
            labels: What to call the variables. `{}` shows their names.
            layout: A diagram with all these variables, whose places the nodes then take.

        Returns:
            A new diagram.

        Examples:
            >>> import chaingraph as cg
            >>> diagram = cg.Model("[AB][BC]").diagram()
            >>> "Age" in diagram.styled(labels={"A": "Age"}).to_dot()
            True
        """
        names = [node.name for node in self.nodes]
        return replace(
            self,
            groups=self.groups if groups is None else group_of_each(groups, names),
            labels=self.labels if labels is None else checked_labels(labels),
            layout=self.layout if layout is None else self._checked_layout(layout),
        )

    def _checked_layout(self, layout: "Diagram") -> Elements:
        if not isinstance(layout, Diagram):
            raise ModelError(
                f"`layout` takes the `.diagram()` of a result, not a {type(layout).__name__}."
            )
        plan = layout.layout or layout
        blocks = {node.name: node.block for node in plan.nodes}
        for node in self.nodes:
            if blocks.get(node.name) != node.block:
                fault = "has it in another block" if node.name in blocks else "lacks it"
                raise ModelError(
                    f"There is no place for {node.name}, since the `layout` {fault}. Give a "
                    "diagram with the same variables and order."
                )
        return plan

    def plot(
        self, ax: "Axes | None" = None, *, leftward: bool = False, **look: Unpack[Look]
    ) -> "Axes":
        """Draw the graph with matplotlib.

        Args:
            ax: The axes to draw on. By default a new figure is made.
            leftward: Put the responses on the left, as Cox and Wermuth do.
            **look: `groups`, `labels` and `layout`, as in `styled`.

        Returns:
            The axes.

        Examples:
            >>> import chaingraph as cg
            >>> diagram = cg.Model("[AB][BC]").diagram()
            >>> ax = diagram.plot(labels={"A": "Age"})
        """
        from chaingraph.report.graph.drawing import Drawing  # most commands need no Matplotlib

        return Drawing({"": self.styled(**look)}, leftward).on(ax)

    @shown("Drawing")
    def save(self, path: Destination, *, leftward: bool = False, **look: Unpack[Look]) -> None:
        """Write the picture to a file.

        Args:
            path: A name that ends in .svg, .png, .pdf or .dot, which sets the format.
            leftward: Put the responses on the left, as Cox and Wermuth do.
            **look: `groups`, `labels` and `layout`, as in `styled`.

        Examples:
            >>> import chaingraph as cg
            >>> cg.Model("[AB][BC]").diagram().save("graph.svg")
        """
        diagram = self.styled(**look)
        kind = writable(path, FORMATS).suffix.lower()[1:]
        write(
            path,
            diagram.to_dot(leftward=leftward)
            if kind == "dot"
            else rendered(lambda ax: diagram.plot(ax, leftward=leftward), kind),
        )

    def to_networkx(self) -> "nx.DiGraph[str]":
        """Return a directed graph, in which a line is a pair of opposite arrows.

        Edges have the attributes `strength` and `sign`, if those are known, and may be `dashed`.

        Returns:
            A `networkx.DiGraph`.

        Examples:
            >>> import chaingraph as cg
            >>> diagram = cg.Model("[AB][BC]").diagram()
            >>> sorted(diagram.to_networkx().edges)
            [('A', 'B'), ('B', 'A'), ('B', 'C'), ('C', 'B')]
        """
        graph: nx.DiGraph[str] = nx.DiGraph()
        graph.add_nodes_from(
            (n.name, {"block": n.block, "continuous": n.continuous, "given": n.given})
            for n in self.nodes
        )
        for source, target, strength, sign, dashed in self.edges:
            about = {} if strength is None else {"strength": strength, "sign": sign}
            about |= {"dashed": True} if dashed else {}
            graph.add_edge(source, target, **about)
            if graph.nodes[source]["block"] == graph.nodes[target]["block"]:
                graph.add_edge(target, source, **about)
        return graph

    def to_dot(self, *, leftward: bool = False) -> str:
        """Return the graph for Graphviz. Nodes are numbered, and their names are only labels.

        Args:
            leftward: Put the responses on the left, as Cox and Wermuth do.

        Returns:
            Text in the DOT language.

        Examples:
            >>> import chaingraph as cg
            >>> diagram = cg.Model("[AB][BC]").diagram()
            >>> "rankdir=RL" in diagram.to_dot(leftward=True)
            True
        """
        number = {node.name: index for index, node in enumerate(self.nodes)}
        block_of = {node.name: node.block for node in self.nodes}
        blocks, colours = sorted(set(block_of.values())), fills(self.groups.values())
        lines = [
            f"rankdir={'RL' if leftward else 'LR'}; forcelabels=true; nodesep=0.5; ranksep=1;",
            'node [shape=circle, width=0.14, label="", style=filled];',
        ]
        for block in blocks:
            lines.append(f"subgraph cluster_{block} {{ margin=30;")
            for node in (node for node in self.nodes if node.block == block):
                text = self.labels.get(node.name, node.name)
                text += f"\n({node.event})" if node.event else ""
                label = text_of(text).translate(_DOT)
                fill = "white" if node.continuous else "black"
                if node.name in self.groups:  # the rim then tells the kind of variable
                    rim = 1 if node.continuous else 3
                    fill = f'"{colours[self.groups[node.name]]}", penwidth={rim}'
                lines.append(f'  n{number[node.name]} [xlabel="{label}", fillcolor={fill}];')
            lines.append("}")
        for edge in self.edges:
            style = f'penwidth={edge.width:.2f}, color="{COLOURS[edge.sign]}"'
            style += ", style=dashed" if edge.dashed else ""
            if block_of[edge.source] == block_of[edge.target]:
                style += ", dir=none, constraint=false" if len(blocks) > 1 else ", dir=none"
            lines.append(f"n{number[edge.source]} -> n{number[edge.target]} [{style}];")
        return "digraph chain {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"

    def to_svg(self) -> str:
        """Draw the graph as SVG.

        Returns:
            The text of one `<svg>` element, which can go into a web page.

        Examples:
            >>> import chaingraph as cg
            >>> cg.Model("[AB][BC]").diagram().to_svg()[:4]
            '<svg'
        """
        text = rendered(self.plot, "svg").decode()
        return text[text.index("<svg") :]

    def _repr_svg_(self) -> str:
        return self.to_svg()

    def __repr__(self) -> str:
        return f"<Diagram of {len(self.nodes):,} variables: see `plot` and `save`>"
