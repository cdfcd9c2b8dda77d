"""`fit`."""

from typing import Any

from chaingraph.data.dataset import Data
from chaingraph.data.reading import Source, as_data
from chaingraph.families.base import Fit
from chaingraph.families.interaction.fit import fit_interaction
from chaingraph.families.latent.fit import fit_latent
from chaingraph.families.regression.fit import fit_regression
from chaingraph.fitting.chains import chain_fit
from chaingraph.fitting.resolve import AnyModel, ModelLike, Options, resolve, steps_of
from chaingraph.structure.chain import Chain
from chaingraph.structure.model import Model
from chaingraph.structure.names import Names
from chaingraph.structure.regression import Regression


def fit(
    model: ModelLike,
    data: Source,
    *,
    given: Names = (),
    variance: str | None = None,
    link: str | None = None,
    method: str | None = None,
    missing: str = "drop",
) -> Any:
    """Fit a model, or a list of them as a chain.

    Returns an `InteractionFit`, a `RegressionFit`, a `LatentFit` or a `ChainFit`.

    Args:
        model: Model text, a model, or a list of steps.
        data: `Data`, a path or a dataframe.
        given: Variables that are conditioned on, and not modelled.
        variance: "homogeneous" or "heterogeneous", for a model with continuous variables.
        link: "logit", "probit" or "identity", for a regression of a discrete response.
        method: "ml"; "ls" for least squares; "pairwise" for a latent normal model.
        missing: "drop" leaves out the rows that lack a variable in use, and says so.
    """
    data = as_data(data)
    [resolved] = resolve([model], data, Options(given, variance, link, method, missing))
    return fit_resolved(resolved, data, variance)


def fit_resolved(model: AnyModel, data: Data, variance: str | None = None) -> Fit[AnyModel]:
    """Fit a model. Each step is tested against a saturated model with one kind of variance."""
    if any(isinstance(step, Model) and not step.is_homogeneous for step in steps_of(model)):
        variance = "heterogeneous"
    if isinstance(model, Chain):
        return chain_fit(model, [fit_resolved(step, data, variance) for step in model.steps], data)
    rows = data.complete(model.variables)
    if isinstance(model, Model):
        return fit_interaction(model, rows, variance == "heterogeneous")
    return fit_regression(model, rows) if isinstance(model, Regression) else fit_latent(model, rows)
