"""Fitting each step to the rows that are complete on it."""

from chaingraph.data.dataset import Data
from chaingraph.families.base import Fit
from chaingraph.families.interaction.fit import fit_interaction
from chaingraph.families.latent.fit import fit_latent
from chaingraph.families.regression.fit import fit_regression
from chaingraph.fitting.chains import chain_fit
from chaingraph.fitting.resolve import AnyModel, steps_of
from chaingraph.structure.chain import Chain
from chaingraph.structure.model import Model
from chaingraph.structure.regression import Regression


def fit_resolved(model: AnyModel, data: Data, variance: str | None = None) -> Fit[AnyModel]:
    """Fit a model. Each step is tested against a saturated model with one kind of variance."""
    variance = variance_of(model, variance)
    if isinstance(model, Chain):
        return chain_fit(model, [fit_resolved(step, data, variance) for step in model.steps], data)
    rows = data.complete(model.variables)
    if isinstance(model, Model):
        return fit_interaction(model, rows, variance == "heterogeneous")
    return fit_regression(model, rows) if isinstance(model, Regression) else fit_latent(model, rows)


def variance_of(model: AnyModel, asked: str | None) -> str | None:
    unequal = any(isinstance(step, Model) and not step.is_homogeneous for step in steps_of(model))
    return "heterogeneous" if unequal else asked
