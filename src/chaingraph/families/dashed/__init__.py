"""Joint responses with dashed lines. These names are all that the rest of the library may use."""

from chaingraph.families.dashed.family import COVARIANCE_GRAPH
from chaingraph.families.dashed.fit import CovarianceGraphFit

__all__ = ["COVARIANCE_GRAPH", "CovarianceGraphFit"]
