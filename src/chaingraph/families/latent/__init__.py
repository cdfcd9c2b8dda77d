"""Underlying normal models. These names are all that the rest of the library may use."""

from chaingraph.families.latent.family import LATENT_NORMAL
from chaingraph.families.latent.fit import LatentFit
from chaingraph.families.latent.sampling import Sampling
from chaingraph.families.latent.zeros import LatentZeros

__all__ = ["LATENT_NORMAL", "LatentFit", "LatentZeros", "Sampling"]
