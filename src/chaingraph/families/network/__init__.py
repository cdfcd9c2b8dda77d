"""Networks of regressions. These names are all that the rest of the library may use."""

from chaingraph.families.network.family import NETWORK
from chaingraph.families.network.fit import NetworkFit

__all__ = ["NETWORK", "NetworkFit"]
