"""Log-linear, Gaussian and mixed models. These names are all that the rest of the library may use."""

from chaingraph.families.interaction.family import INTERACTION
from chaingraph.families.interaction.fit import InteractionFit

__all__ = ["INTERACTION", "InteractionFit"]
