"""Fitting each step to the rows that are complete on it."""

from dataclasses import replace
from typing import Any

from chaingraph.families.base import Fit
from chaingraph.families.protocol import FitSettings
from chaingraph.families.registry import family_of
from chaingraph.families.workspace import Workspace
from chaingraph.fitting.chains import chain_fit
from chaingraph.notes import caution
from chaingraph.structure.chain import AnyModel, Chain, steps_of

DEFAULTS = FitSettings()
_FEW_DF = 10


def fit_resolved(
    model: AnyModel, workspace: Workspace, settings: FitSettings = DEFAULTS
) -> Fit[Any]:
    """Fit a model. Each step is tested against a saturated model with one kind of variance."""
    settings = replace(settings, variance=variance_of(model, settings.variance))
    if isinstance(model, Chain):
        settings = replace(settings, in_chain=True)
        steps = [fit_resolved(step, workspace, settings) for step in model.steps]
        return chain_fit(model, steps, workspace.data)
    fit = family_of(model).fit(
        model, workspace.on(model.variables).of_responses(model.responses), settings
    )

    if fit.errors.imputations:  # the deviance of pooled copies is not chi-squared
        fit = replace(fit, test=None)
    if fit.design is None:
        return fit
    few = [caution("few clusters", df=fit.design.df)] if fit.design.df < _FEW_DF else []
    # A weighted or clustered deviance is not chi-squared.
    return replace(fit, test=None, remarks=[*fit.remarks, *few])


def variance_of(model: AnyModel, asked: str | None) -> str | None:
    return asked if all(step.is_homogeneous for step in steps_of(model)) else "heterogeneous"
