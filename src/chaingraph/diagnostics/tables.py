"""Checks against the saturated model: the test of fit, and the cells of a table."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtr, bdtrc

from chaingraph.data.dataset import Data
from chaingraph.diagnostics.findings import Check, fit_check
from chaingraph.families.base import Fit
from chaingraph.families.effects import cell_names
from chaingraph.families.registry import family_of
from chaingraph.families.workspace import Workspace
from chaingraph.fitting.chains import step_name, step_names
from chaingraph.fitting.scoring import components_of, effort
from chaingraph.inference.comparison import p_value_of
from chaingraph.inference.nulls import likelihood_ratio, null_draws
from chaingraph.inference.simulation import Budget, simulate
from chaingraph.inference.step_tests import step_tests
from chaingraph.notes import caution
from chaingraph.numerics.arrays import ratio
from chaingraph.numerics.distributions.factors import margin
from chaingraph.numerics.distributions.propagation import discrete_only
from chaingraph.structure.model import Model
from chaingraph.structure.regression import Regression
from chaingraph.structure.terms import generated

CELL_COLUMNS = ["response", "cell", "observed", "expected", "residual", "p_value"]
WORST_CELLS = 5
_MOST_DESIGNED = 500  # parameters of a saturated model that is tested under a design


def overall(
    fit: Fit[Any], workspace: Workspace, seed: int, budget: Budget | None
) -> Iterator[Check]:
    """The test of fit, if there is one. It is simulated where chi-squared cannot be trusted."""
    model, data = fit.model, workspace.data
    continuous = frozenset(data.continuous)

    terms = generated([model.variables], continuous, not model.is_homogeneous)
    saturated = Model.from_terms(terms, model.given, continuous)
    if data.design:
        yield from _under_design(fit, saturated, workspace)
    elif fit.p_value is not None:
        yield fit_check(fit)
    elif fit.df and not family_of(model).has_underlying_normals:
        method, draws = null_draws(model, saturated, workspace)
        test = likelihood_ratio(model, saturated, workspace), [draws], method, seed
        work = effort([*components_of(model, data), *components_of(saturated, data)], data)
        yield fit_check(fit, budget.simulate(*test, work) if budget else simulate(*test), method)


def _under_design(fit: Fit[Any], saturated: Model, workspace: Workspace) -> Iterator[Check]:
    """Yield Rao and Scott's test against the saturated model, if the model has its form."""
    data, model = workspace.data, fit.model
    if isinstance(model, Regression):
        model = model.as_interaction(frozenset(data.continuous), frozenset(data.ordinal))
    if not isinstance(model, Model) or saturated.dimension(data.sizes) > _MOST_DESIGNED:
        return
    tests = [test for test in step_tests(model, saturated, workspace, "robust") if test.df]
    p_value, method, _ = p_value_of(tests, seed=0)
    if p_value is not None:
        deviance, df = sum(test.statistic for test in tests), sum(test.df for test in tests)
        finding = caution("fails test of fit", step_names(fit))
        yield Check(step_name(fit), "fit", method, deviance, df, p_value, finding)


def worst_cells(fit: Fit[Any], data: Data) -> tuple[pd.DataFrame, int]:
    """The cells that are furthest from the fit, by binomial tails, and the number looked at."""
    if data.continuous or not fit.df or len(discrete_only(fit.factors)) < len(fit.factors):
        return pd.DataFrame(columns=CELL_COLUMNS), 0
    names, given_cells = list(fit.variables), data.table.margin(fit.model.given)
    cells = margin(given_cells, discrete_only(fit.factors), names)
    observed, people = (
        data.table.margin(names).frequencies_at(cells),
        given_cells.frequencies_at(cells),
    )
    chance, trials = np.clip(cells.frequencies / people, 0, 1), people.astype(np.int64)
    tails = np.minimum(bdtr(observed, trials, chance), bdtrc(observed - 1, trials, chance))
    residuals = ratio(observed - cells.frequencies, np.sqrt(cells.frequencies * (1 - chance)))
    # Of two cells that mirror each other, the one with too many people is shown first.
    worst = np.lexsort((-residuals, np.round(np.log(tails + 1e-300), 6)))[:WORST_CELLS]
    columns = (
        step_name(fit),
        cell_names(cells.take(worst), names, fit.variables),
        observed[worst].astype(np.int64),
        cells.frequencies[worst],
        residuals[worst],
        np.minimum(1, 2 * tails[worst]),
    )
    return pd.DataFrame(dict(zip(CELL_COLUMNS, columns, strict=True))), len(cells)


def cell_check(cells: pd.DataFrame, looked_at: int) -> Iterator[Check]:
    for name, cell, observed, expected, residual, p in cells.head(1).itertuples(index=False):
        finding = caution("odd cell", cell=cell, observed=observed, expected=expected)
        yield Check(name, "worst cell", cell, residual, None, min(1.0, p * looked_at), finding)
