"""The margins that may be analysed alone."""

import networkx as nx

from chaingraph.structure.chain import Chain, Step, joint_model
from chaingraph.structure.names import Variables
from chaingraph.structure.pieces import pieces


def free_margins(model: Step | Chain, most: int) -> list[Variables]:
    """Some sets of two variables or more, short of all, whose own fit is the model's margin.

    They are the smallest such sets about each piece of an interaction model. A chain that is no
    such model has the sets that hold all their own ancestors.
    """
    if joint := joint_model(model):
        found = (joint.collapsible_hull(piece.variables) for piece in pieces(joint))
    elif isinstance(model, Chain):
        graph = model.graph
        found = (frozenset({name, *nx.ancestors(graph, name)}) for name in graph)
    else:
        return []
    margins: list[Variables] = []
    for margin in found:
        if len(margins) == most:
            break
        if len(margin) > 1 and margin < model.variables and margin not in margins:
            margins.append(margin)
    return margins
