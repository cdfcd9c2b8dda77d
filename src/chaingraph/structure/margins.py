"""The margins that may be analysed alone."""

import networkx as nx

from chaingraph.structure.chain import Chain, Step, joint_model
from chaingraph.structure.names import Variables
from chaingraph.structure.pieces import pieces


def free_margins(model: Step | Chain, most: int) -> list[Variables]:
    """Return some sets of two variables or more, short of all, that can be fitted alone.

    They are the smallest such sets about each piece of an interaction model. A chain that is no
    such model has the sets that hold all their own ancestors. A dashed line makes no ancestor.
    """
    if joint := joint_model(model):
        candidates = (joint.collapsible_hull(piece.variables) for piece in pieces(joint))
    elif isinstance(model, Chain):
        graph = model.graph
        graph.remove_edges_from([edge for edge in graph.edges if graph.edges[edge].get("dashed")])
        candidates = (frozenset({name, *nx.ancestors(graph, name)}) for name in graph)
    else:
        return []
    margins: list[Variables] = []
    for margin in candidates:
        if len(margins) == most:
            break
        if len(margin) > 1 and margin < model.variables and margin not in margins:
            margins.append(margin)
    return margins
