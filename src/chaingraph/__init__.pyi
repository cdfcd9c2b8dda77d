from . import plots, theory
from .analysis.analysing import analyse
from .analysis.exposure.answer import ExposureEffect, effect
from .analysis.groups import GroupComparison, compare_groups
from .analysis.missingness import Missingness
from .analysis.overview import Analysis
from .analysis.paper.description import Description, describe
from .analysis.paper.edges import EdgesTable
from .analysis.paper.effects import EffectsTable
from .cox_wermuth.efficiency import LinearProbability, linear_probability
from .cox_wermuth.joint import JointBinaryFit, joint_binary
from .cox_wermuth.marginal import MarginalRegression, marginalise
from .cox_wermuth.side_by_side import FamilyComparison, compare_families
from .cox_wermuth.table import BinaryTable
from .data.dataset import Data
from .data.examples import example
from .data.matrices import read_covariance
from .data.reading import read
from .diagnostics.diagnosis import Diagnosis, diagnose
from .errors import DataError, Error, ModelError, ModelWarning, TooLargeError
from .families.base import Fit
from .families.dashed.fit import CovarianceGraphFit
from .families.interaction import InteractionFit
from .families.joint import JointFit
from .families.latent import LatentFit, LatentZeros
from .families.network.fit import NetworkFit
from .families.regression import RegressionFit
from .fitting.chains import ChainFit
from .fitting.fitter import fit
from .inference.assumptions import equal_variances, parallel_lines
from .inference.comparison import Comparison, compare
from .inference.correlations import Correlation, correlation
from .inference.independence import test
from .inference.independence_result import IndependenceTest
from .report.graph.diagram import Diagram
from .report.summary import Summary
from .results import Result
from .search.resampling import Stability, stability
from .search.selection import select
from .storage.loading import load
from .structure.chain import Chain
from .structure.dashed import CovarianceGraph
from .structure.latent import LatentNormal
from .structure.model import Model
from .structure.network import Network
from .structure.regression import Regression

__version__: str

__all__ = [
    "Analysis",
    "BinaryTable",
    "Chain",
    "ChainFit",
    "Comparison",
    "Correlation",
    "CovarianceGraph",
    "CovarianceGraphFit",
    "Data",
    "DataError",
    "Description",
    "Diagnosis",
    "Diagram",
    "EdgesTable",
    "EffectsTable",
    "Error",
    "ExposureEffect",
    "FamilyComparison",
    "Fit",
    "GroupComparison",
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
    "Network",
    "NetworkFit",
    "Regression",
    "RegressionFit",
    "Result",
    "Stability",
    "Summary",
    "TooLargeError",
    "analyse",
    "compare",
    "compare_families",
    "compare_groups",
    "correlation",
    "describe",
    "diagnose",
    "effect",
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
