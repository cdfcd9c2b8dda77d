"""The test of a regression against the saturated model."""

import numpy as np

from chaingraph.errors import DataError, TooLargeError
from chaingraph.families.conditionals import regression_on
from chaingraph.families.goodness import FitTest, is_small_table, table_test
from chaingraph.families.regression.fit import RegressionFit
from chaingraph.families.regression.fitted import FittedRegression
from chaingraph.families.workspace import Workspace
from chaingraph.numerics.arrays import Floats
from chaingraph.numerics.distributions.propagation import discrete_only
from chaingraph.numerics.solvers.information import Measure, by_leverages
from chaingraph.numerics.solvers.ratios import Cumulants
from chaingraph.numerics.tables.table import Table
from chaingraph.structure.regression import Regression


def test_of_fit(
    fit: RegressionFit, fitted: FittedRegression, workspace: Workspace, in_chain: bool
) -> FitTest | None:
    """Return the test of a table's regression, or of a linear one that is a step of a chain."""
    data = workspace.data
    if fit.variance is not None:
        return _linear_test(fit.model, fitted, workspace) if in_chain else None
    if fit.loglik is None or fit.model.offset or not is_small_table(data):
        return None
    estimate, working = fitted.solution.estimate, fitted.problem.working
    # Some parameters may go to holding probabilities at 0 or 1.
    held = working[fitted.response.on_boundary(estimate, working)]
    rank = estimate.rank - (int(np.linalg.matrix_rank(held, tol=1e-8)) if len(held) else 0)
    return table_test(
        data,
        fit.model.given,
        discrete_only(fit.factors),
        fit.loglik,
        (rank, fit.n_params),
        lambda cells: measure_on(fitted, cells).williams_term,
    )


def measure_on(fitted: FittedRegression, cells: Table) -> Measure:
    """Measure a regression of a discrete response on some fitted cells."""
    model, response = fitted.problem.model, fitted.response
    model_matrix, basis = fitted.problem.model_matrix, fitted.problem.basis

    def statistics(rows: Table) -> Floats:
        working = basis.working(model_matrix.matrix(rows))
        return response.statistics(working, rows.columns[response.variable.name])

    cells = cells.margin(model.responses | model.predictors)
    return by_leverages(cells, model.predictors, statistics, response.dimension(basis.rank))


def _linear_test(
    model: Regression, fitted: FittedRegression, workspace: Workspace
) -> FitTest | None:
    """Test against the regression on every earlier variable, where that is the saturated model.

    With two discrete variables among them it is not, because it lacks their interaction.
    """
    data = workspace.data
    straight = model.as_interaction(frozenset(data.continuous), frozenset())
    if straight is None or len(data.sizes) > 1:
        return None
    terms = [(), *((name,) for name in data.variables if name in model.given)]
    try:
        largest = FittedRegression.of(
            regression_on(min(model.responses), terms, model.given, data), workspace
        )
        deviance = max(0.0, 2 * (largest.loglik - fitted.loglik))
    except (DataError, TooLargeError):  # the earlier variables are too many, or determine it
        return None
    nominal = len(largest.problem.model_matrix.names) - len(fitted.problem.model_matrix.names)
    bias = Cumulants.between(fitted.normal_regressions(), largest.normal_regressions()).bias
    df = largest.rank - fitted.rank
    return FitTest(deviance if df else 0.0, df, nominal, None, 0.0, abs(bias))
