from . import plots, theory
from .analysis.missingness import Missingness
from .analysis.overview import Analysis, analyse
from .analysis.side_by_side import FamilyComparison, compare_families
from .binary.efficiency import LinearProbability, linear_probability
from .binary.joint import JointBinaryFit, joint_binary
from .binary.marginal import MarginalRegression, marginalise
from .binary.table import BinaryTable
from .data.dataset import Data
from .data.examples import example
from .data.matrices import read_covariance
from .data.reading import read
from .diagnostics.diagnosis import Diagnosis, diagnose
from .display.graph.diagram import Diagram
from .display.summary import Result, Summary
from .errors import DataError, Error, ModelError, ModelWarning, TooLargeError
from .families.base import Fit
from .families.interaction.fit import InteractionFit
from .families.joint import JointFit
from .families.latent.fit import LatentFit
from .families.latent.zeros import LatentZeros
from .families.regression.fit import RegressionFit
from .fitting.chains import ChainFit
from .fitting.fitter import fit
from .inference.assumptions import equal_variances, parallel_lines
from .inference.comparison import Comparison, compare
from .inference.correlations import Correlation, correlation
from .inference.independence import test
from .inference.independence_result import IndependenceTest
from .loading import load
from .search.resampling import Stability, stability
from .search.selection import select
from .structure.chain import Chain
from .structure.latent import LatentNormal
from .structure.model import Model
from .structure.regression import Regression

__all__ = [
    "Analysis",
    "BinaryTable",
    "Chain",
    "ChainFit",
    "Comparison",
    "Correlation",
    "Data",
    "DataError",
    "Diagnosis",
    "Diagram",
    "Error",
    "FamilyComparison",
    "Fit",
    "IndependenceTest",
    "InteractionFit",
    "JointBinaryFit",
    "JointFit",
    "LatentFit",
    "LatentNormal",
    "LatentZeros",
    "LinearProbability",
    "MarginalRegression",
    "Missingness",
    "Model",
    "ModelError",
    "ModelWarning",
    "Regression",
    "RegressionFit",
    "Result",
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
