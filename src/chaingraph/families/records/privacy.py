"""The rules that keep people's rows out of a saved fit."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from chaingraph.errors import Error
from chaingraph.families.base import Fit
from chaingraph.families.parts import Estimands, Part
from chaingraph.families.records.arrays import ScreenedEstimate
from chaingraph.numerics.arrays import Floats
from chaingraph.numerics.groups import members
from chaingraph.numerics.solvers.limits import Estimate
from chaingraph.numerics.tables.table import Table

FEWEST_PEOPLE = 5  # in a cell, or behind an average


def hides_people(table: Table) -> bool:
    """Say whether a table of discrete variables is too coarse to show anyone's row."""
    return len(table.columns) <= 1 or bool((table.weights > FEWEST_PEOPLE - 1e-6).all())


def given_table(fit: Fit[Any]) -> Table | None:
    """Return the table of the given variables, or else of those that matter, if it may be saved."""
    if fit.strata is None:
        return None
    parents = frozenset().union(*(factor.parents for factor in fit.factors))
    for names in (fit.strata.columns.keys(), parents & fit.strata.columns.keys()):
        table = fit.strata.margin(names)
        if table.in_memory and hides_people(table):
            return table
    return None


def screened(
    estimate: Estimate, reported: Callable[[], Floats], numeric: Floats, cells_hide_people: bool
) -> Estimate:
    """Return the estimate with rays that are nobody's rows.

    Under separation each ray is a separated person's row of the design, projected on the null
    space. Averages of rays lie within their cone, so nothing becomes infinite that was not, and
    the reported contrasts are added so that those stay as they were.

    Args:
        estimate: Its rays may be rows.
        reported: Gives the contrasts that the fit reports, a row each.
        numeric: The contrasts that are coefficients of continuous predictors.
        cells_hide_people: Whether the table of the discrete predictors may be saved.
    """
    rays, null = estimate.cone, estimate.null
    if isinstance(estimate, ScreenedEstimate) or not len(rays):
        return estimate
    lengths = np.linalg.norm(numeric, axis=1, keepdims=True)
    discrete = bool((np.abs(numeric @ null) <= estimate.negligible * lengths).all())
    # Independent rays each have a parameter to themselves, as the cells of a saturated term do.
    if not (discrete and (cells_hide_people or np.linalg.matrix_rank(rays, 1e-8) == len(rays))):
        contrasts = np.unique(reported(), axis=0)
        limits = estimate.at(contrasts)
        infinite = np.sign(limits[np.isinf(limits), None]) * contrasts[np.isinf(limits)]
        rays = np.vstack([_averages(rays), infinite @ null])
        rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    return ScreenedEstimate(
        estimate.values, estimate.covariance, null, rays, estimate.root, estimate.negligible
    )


def contrasts_of(part: Part, reported: Iterable[Estimands], width: int) -> Floats:
    """Return the gradients by a part's first `width` parameters, as far as they can be found."""
    rows = [np.empty((0, width))]
    try:
        for estimands in reported:
            rows += (g.dense[:, :width] for g in estimands.gradients if g.part is part)
    except Error:
        pass  # what is too large to report here is so in the loaded fit too
    return np.nan_to_num(np.vstack(rows))


def _averages(rays: Floats) -> Floats:
    """Return the means of groups of near rays. Groups that overlapped could be solved for rays."""
    means, pending = [np.empty((0, rays.shape[1]))], [rays] if len(rays) >= FEWEST_PEOPLE else []
    while pending:
        group = pending.pop()
        if len(group) < 2 * FEWEST_PEOPLE:
            means.append(group.mean(axis=0, keepdims=True))
        else:
            pending += [group[half] for half in members(_halves(group))]
    return np.vstack(means)


def _halves(rays: Floats) -> Any:
    """Split rays along their principal axis: at a clear gap if there is one, else in the middle."""
    centred = rays - rays.mean(axis=0)
    heights = centred @ np.linalg.svd(centred, full_matrices=False)[2][0]
    order = np.argsort(heights, kind="stable")
    gaps = np.diff(heights[order])[FEWEST_PEOPLE - 1 : len(rays) - FEWEST_PEOPLE]
    cut = FEWEST_PEOPLE * max(1, len(rays) // (2 * FEWEST_PEOPLE))
    if gaps.max() > np.ptp(heights) / 4:
        cut = FEWEST_PEOPLE + int(gaps.argmax())
    return (np.argsort(order) >= cut).astype(np.intp)
