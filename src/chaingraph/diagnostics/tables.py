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
from chaingraph.fitting.chains import step_name
from chaingraph.fitting.scoring import components_of, effort, likelihood_ratio
from chaingraph.inference.nulls import null_draws
from chaingraph.inference.simulation import Budget, simulate
from chaingraph.notes import caution
from chaingraph.numerics.arrays import ratio
from chaingraph.numerics.distributions.factors import margin
from chaingraph.numerics.distributions.propagation import discrete_only
from chaingraph.structure.chain import saturated_for

CELL_COLUMNS = ["response", "cell", "observed", "expected", "residual", "p_value"]
WORST_CELLS = 5


def overall(
    fit: Fit[Any], workspace: Workspace, seed: int, budget: Budget | None
) -> Iterator[Check]:
    """Yield the test of fit, if there is one, simulated where chi-squared cannot be trusted."""
    model, data = fit.model, workspace.data
    if fit.p_value is not None or (fit.design and fit.df):
        yield fit_check(fit)
    elif fit.df and not family_of(model).has_underlying_normals:
        saturated = saturated_for(model, frozenset(data.continuous), not model.is_homogeneous)
        method, draws = null_draws(model, saturated, workspace)
        test = likelihood_ratio(model, saturated, workspace), [draws], method, seed
        work = effort([*components_of(model, data), *components_of(saturated, data)], data)
        yield fit_check(fit, budget.simulate(*test, work) if budget else simulate(*test), method)


def worst_cells(fit: Fit[Any], data: Data) -> tuple[pd.DataFrame, int]:
    """Return the cells furthest from the fit by their binomial tails, and the number looked at."""
    is_table = not data.continuous and len(discrete_only(fit.factors)) == len(fit.factors)
    if data.design or not (is_table and fit.df):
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
