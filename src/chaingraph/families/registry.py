"""Which family each kind of model belongs to. A new family is added here, and nowhere else."""

from typing import Any

from chaingraph.families.dashed import COVARIANCE_GRAPH
from chaingraph.families.interaction import INTERACTION
from chaingraph.families.latent import LATENT_NORMAL
from chaingraph.families.network import NETWORK
from chaingraph.families.protocol import Component, Family
from chaingraph.families.regression import REGRESSION
from chaingraph.structure.chain import Step
from chaingraph.structure.dashed import CovarianceGraph
from chaingraph.structure.latent import LatentNormal
from chaingraph.structure.model import Model
from chaingraph.structure.network import Network
from chaingraph.structure.pieces import Piece
from chaingraph.structure.regression import Regression

_FAMILIES: dict[type, Family[Any, Any]] = {
    Model: INTERACTION,
    Piece: INTERACTION,
    Regression: REGRESSION,
    LatentNormal: LATENT_NORMAL,
    Network: NETWORK,
    CovarianceGraph: COVARIANCE_GRAPH,
}


def family_of(model: Step | Component) -> Family[Any, Any]:
    """Return the family of a step, or of one of its components."""
    return _FAMILIES[type(model)]
