"""Chain graph, log-linear and regression models for discrete and continuous variables."""

from chaingraph import plots, theory
from chaingraph.analysis.overview import Analysis, analyse
from chaingraph.analysis.side_by_side import compare_families
from chaingraph.binary.efficiency import linear_probability
from chaingraph.binary.joint import joint_binary
from chaingraph.binary.marginal import marginalise
from chaingraph.binary.table import BinaryTable
from chaingraph.data.dataset import Data
from chaingraph.data.examples import example
from chaingraph.data.matrices import read_covariance
from chaingraph.data.reading import read
from chaingraph.diagnostics.diagnosis import Diagnosis, diagnose
from chaingraph.display.diagram import Diagram
from chaingraph.display.summary import Summary
from chaingraph.errors import DataError, Error, ModelError, ModelWarning, TooLargeError
from chaingraph.families.base import Fit
from chaingraph.families.interaction.fit import InteractionFit
from chaingraph.families.latent.fit import LatentFit
from chaingraph.families.regression.fit import RegressionFit
from chaingraph.fitting.chains import ChainFit
from chaingraph.fitting.fitter import fit
from chaingraph.inference.assumptions import equal_variances, parallel_lines
from chaingraph.inference.comparison import Comparison, compare
from chaingraph.inference.correlations import correlation
from chaingraph.inference.independence import test
from chaingraph.loading import load
from chaingraph.search.resampling import Stability, stability
from chaingraph.search.selection import select
from chaingraph.structure.chain import Chain
from chaingraph.structure.latent import LatentNormal
from chaingraph.structure.model import Model
from chaingraph.structure.regression import Regression

__all__ = [
    "Analysis",
    "BinaryTable",
    "Chain",
    "ChainFit",
    "Comparison",
    "Data",
    "DataError",
    "Diagnosis",
    "Diagram",
    "Error",
    "Fit",
    "InteractionFit",
    "LatentFit",
    "LatentNormal",
    "Model",
    "ModelError",
    "ModelWarning",
    "Regression",
    "RegressionFit",
    "Stability",
    "Summary",
    "TooLargeError",
    "analyse",
    "compare",
    "compare_families",
    "correlation",
    "diagnose",
    "equal_variances",
    "example",
    "fit",
    "joint_binary",
    "linear_probability",
    "load",
    "marginalise",
    "parallel_lines",
    "plots",
    "read",
    "read_covariance",
    "select",
    "stability",
    "test",
    "theory",
]
