"""The report's graph, and the panel that each of its edges opens."""

import math
from collections.abc import Iterator
from typing import Any

from chaingraph.analysis.by_regressions import AdaptiveAnalysis
from chaingraph.analysis.overview import Analysis
from chaingraph.errors import Error
from chaingraph.report.document import (
    Graph,
    Panel,
    Section,
)
from chaingraph.report.graph.diagram import Diagram
from chaingraph.report.numbers import p_text, statistic
from chaingraph.report.page.parts import statistic_name
from chaingraph.report.summaries.findings import finding
from chaingraph.report.words import called

_KEY = (
    "Each box is a block, modelled given those before it. Where two variables have no edge, the "
    "search kept no direct dependence, given the rest of the same and earlier boxes. A level in "
    "brackets is the one that counts as higher."
)
_DASHED_KEY = (
    "Each box is a block, modelled given those before it. An arrow is not adjusted for the other "
    "responses of its box, and a dashed line is the association that the earlier boxes leave. "
    "Where two variables have no edge, the search kept no dependence, given the rest of the "
    "earlier boxes alone. A level in brackets is the one that counts as higher."
)


def graph_section(analysis: Analysis, diagram: Diagram) -> Section:
    """Return the graph with its key, or the reason why it cannot be drawn."""
    try:
        svg = diagram.to_svg()
    except Error as error:
        return Section("The graph", str(error))
    key = _DASHED_KEY if analysis.selection.rules.dashed else _KEY
    return Section(
        "The graph",
        Graph(svg, list(_edge_panels(analysis, diagram))),
        Section("How to read it", key, folded=True),
    )


def _edge_panels(analysis: Analysis, diagram: Diagram) -> Iterator[Panel]:
    """Yield the finding, the test and the stability of each edge, in the order of the drawing."""
    block = {node.name: node.block for node in diagram.nodes}
    number = {node.name: index for index, node in enumerate(diagram.nodes)}
    name = called(analysis.data.labels)
    tests = {
        frozenset([row["response"], row["variable"]]): row
        for row in ([] if analysis.present is None else analysis.present.to_dict("records"))
    }
    if isinstance(analysis, AdaptiveAnalysis):
        analysis.find_typicals()
    for edge in diagram.edges:
        pair = frozenset(edge[:2])
        blocks = [finding(analysis, pair)]
        blocks.append(_test_text(tests.get(pair), statistic_name(analysis)))
        if analysis.stability:
            blocks.append(
                f"The search found it in {analysis.stability.share(pair):.0%} of resamples."
            )
        link = "→" if block[edge.source] != block[edge.target] else "╌" if edge.dashed else "–"
        section = Section(f"{name(edge.source)} {link} {name(edge.target)}", *blocks)
        yield Panel((number[edge.source], number[edge.target]), section)


def _test_text(test: dict[Any, Any] | None, name: str) -> str:
    if test is None:
        return "Its test was skipped for size: `compare` gives it."
    if math.isnan(test["p_value"]):
        return "This edge cannot be tested alone."
    return (
        f"Test of leaving this edge out: {name} {statistic(test['statistic'])} on "
        f"{test['df']:,} df, {p_text(test['p_value'])} ({test['method']})."
    )
