"""Log-linear, Gaussian and mixed models. The rest of the library may use only these names."""

from chaingraph.families.interaction.family import INTERACTION
from chaingraph.families.interaction.fit import InteractionFit

__all__ = ["INTERACTION", "InteractionFit"]
