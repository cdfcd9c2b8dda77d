"""Fitting each step to the rows that are complete on it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from chaingraph.families.base import Fit
from chaingraph.families.goodness import DesignedTest
from chaingraph.families.protocol import FitSettings
from chaingraph.families.registry import family_of
from chaingraph.families.workspace import Workspace
from chaingraph.fitting.chains import chain_fit
from chaingraph.fitting.designed import against_saturated
from chaingraph.notes import caution
from chaingraph.numerics.solvers.ratios import DesignedPart
from chaingraph.structure.chain import AnyModel, Chain, steps_of
from chaingraph.structure.model import Model

DEFAULTS = FitSettings()
_FEW_DF = 10  # of a design, below which a note warns of few clusters


def fit_resolved(
    model: AnyModel, workspace: Workspace, settings: FitSettings = DEFAULTS
) -> Fit[Any]:
    """Fit a model. Each step is tested against a saturated model with one kind of variance."""
    settings = replace(settings, variance=variance_of(model, settings.variance))
    if isinstance(model, Chain):
        settings = replace(settings, in_chain=True)
        steps = [fit_resolved(step, workspace, settings) for step in model.steps]
        return chain_fit(model, steps, workspace.data)
    rows = workspace.on(model.variables).of_responses(model.responses)
    fit = family_of(model).fit(model, rows, settings)
    if fit.errors.imputations:  # the deviance of pooled copies is not chi-squared
        fit = replace(fit, test=None)
    if fit.design is None:
        return fit
    # The fit keeps the rows for its test, but not all that has been worked out from them.
    data = replace(rows.data, table=rows.data.table.forgetting())
    unequal = isinstance(model, Model) and settings.variance == "heterogeneous"
    return with_design(fit, partial(against_saturated, model, data, unequal))


def with_design(fit: Fit[Any], parts: Callable[[], Sequence[DesignedPart]]) -> Fit[Any]:
    """Return a fit under a design, with the test of fit that comes from these parts."""
    assert fit.design
    few = [caution("few clusters", df=fit.design.df)] if fit.design.df < _FEW_DF else []
    test = fit.test and replace(fit.test, designed=DesignedTest([parts]))
    return replace(fit, test=test, remarks=[*fit.remarks, *few])


def variance_of(model: AnyModel, asked: str | None) -> str | None:
    """Return the kind of variance of the saturated model, which must hold the model itself."""
    return asked if all(step.is_homogeneous for step in steps_of(model)) else "heterogeneous"
