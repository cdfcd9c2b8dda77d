"""Regressions of one response. These names are all that the rest of the library may use."""

from chaingraph.families.regression.changes import is_only_scored
from chaingraph.families.regression.family import REGRESSION
from chaingraph.families.regression.fit import RegressionFit
from chaingraph.families.regression.fitted import FittedRegression
from chaingraph.families.regression.responses.amounts import Amounts
from chaingraph.families.regression.responses.base import Iterated, Response
from chaingraph.families.regression.responses.choice import RESPONSES
from chaingraph.families.regression.score_simulation import score_draws
from chaingraph.families.regression.score_tests import Columns, ScoreTests

__all__ = [
    "REGRESSION",
    "RESPONSES",
    "Amounts",
    "Columns",
    "FittedRegression",
    "Iterated",
    "RegressionFit",
    "Response",
    "ScoreTests",
    "is_only_scored",
    "score_draws",
]
