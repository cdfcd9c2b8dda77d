"""Log-linear, Gaussian and mixed models. The rest of the library may use only these names."""

from chaingraph.families.interaction.coding import Coding
from chaingraph.families.interaction.family import INTERACTION
from chaingraph.families.interaction.fit import InteractionFit
from chaingraph.families.interaction.normal import LinesLayout

__all__ = ["INTERACTION", "Coding", "InteractionFit", "LinesLayout"]
