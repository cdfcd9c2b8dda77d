"""`load`: a fit from the file that its `save` wrote."""

from os import PathLike
from typing import Any

from chaingraph.binary import joint
from chaingraph.data.variable import Variable
from chaingraph.data.zeros import Zeros
from chaingraph.display import archive
from chaingraph.display.progress import shown
from chaingraph.errors import DataError
from chaingraph.families.base import Fit
from chaingraph.families.completing import EmRecord, Unseen
from chaingraph.families.design import Design
from chaingraph.families.goodness import FitTest
from chaingraph.families.interaction import canonical, cluster, coupled, loglinear, mixed, normal
from chaingraph.families.interaction.coding import Coding
from chaingraph.families.interaction.estimates import Estimates
from chaingraph.families.interaction.fit import InteractionFit
from chaingraph.families.interaction.trees import Tree
from chaingraph.families.latent import distribution, estimation
from chaingraph.families.latent.fit import LatentFit
from chaingraph.families.regression import equation, fit, responses
from chaingraph.fitting.chains import ChainFit
from chaingraph.numerics.basis import Basis
from chaingraph.numerics.distributions import factors, mixture
from chaingraph.numerics.solvers.limits import Estimate
from chaingraph.numerics.tables.table import Location, Table
from chaingraph.structure.chain import Chain
from chaingraph.structure.expressions import Expression
from chaingraph.structure.graphs import Clique
from chaingraph.structure.latent import LatentNormal
from chaingraph.structure.model import Model
from chaingraph.structure.pieces import Piece
from chaingraph.structure.regression import Regression
from chaingraph.structure.terms import Term

# Their names and fields are the file format: to change one, raise its version and migrate.
RECORDS: tuple[type, ...] = (
    *(InteractionFit, fit.RegressionFit, LatentFit, ChainFit, joint.JointBinaryFit),
    *(Model, Regression, LatentNormal, Chain, Term, Piece, Clique, Tree, Expression),
    *(Variable, Zeros, Table, Location, Basis, Estimate, FitTest, EmRecord, Unseen),
    *(factors.Tabulated, factors.Modelled, factors.Recoded, mixture.Normal, mixture.RecodedLaw),
    *(loglinear.Saturated, loglinear.Explicit, loglinear.Scaled, loglinear.LogOdds),
    *(normal.NormalFit, normal.Lines, mixed.Density, Coding, Estimates),
    *(cluster.Cluster, canonical.LogDensity, coupled.CoupledDensity),
    *(equation.Equation, equation.Line, equation.Scale, Design, joint.SignedDesign),
    *(responses.Linear, responses.Binary, responses.Identity, responses.Nominal, responses.Ordinal),
    *(distribution.Underlying, estimation.Parameters, estimation.LatentEstimate),
)


@shown("Loading")
def load(path: str | PathLike[str]) -> Any:
    """Read a fit that `save` wrote. It predicts, simulates and summarises as the original did."""
    if not isinstance(path, str | PathLike):
        raise DataError(f"`load` takes the path of a saved fit, not a {type(path).__name__}.")
    found = archive.load(path, RECORDS)
    if not isinstance(found, Fit | joint.JointBinaryFit):
        raise DataError(f"{path} is not a saved fit. `load` reads what `fit.save` wrote.")
    return found
