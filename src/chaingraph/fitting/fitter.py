"""`fit`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypedDict, Unpack, overload

from chaingraph.data.reading import Source, as_data
from chaingraph.errors import ModelError, NoEmError
from chaingraph.families.base import Fit
from chaingraph.families.covariance import settled_vcov
from chaingraph.families.dashed import CovarianceGraphFit
from chaingraph.families.interaction import InteractionFit
from chaingraph.families.latent import LatentFit
from chaingraph.families.network import NetworkFit
from chaingraph.families.protocol import FitSettings
from chaingraph.families.regression import RegressionFit
from chaingraph.families.workspace import Workspace
from chaingraph.fitting.chains import ChainFit
from chaingraph.fitting.complete import fit_resolved
from chaingraph.fitting.imputed import fit_imputed
from chaingraph.fitting.incomplete.assembly import fit_incomplete
from chaingraph.fitting.incomplete.classes import Classes
from chaingraph.fitting.resolve import Families, FitOptions, ModelLike, resolve_with_data
from chaingraph.keywords import checks_keywords
from chaingraph.notes import caution
from chaingraph.progress import shown
from chaingraph.structure.chain import AnyModel, Chain
from chaingraph.structure.dashed import CovarianceGraph
from chaingraph.structure.latent import LatentNormal
from chaingraph.structure.model import Model
from chaingraph.structure.names import Names
from chaingraph.structure.network import Network
from chaingraph.structure.regression import Regression


class _Options(TypedDict, total=False):
    given: Names
    variance: str | None
    link: str | None
    family: Families
    method: str | None
    vcov: str | None
    missing: str
    latent: Mapping[str, int] | None
    starts: int | None
    seed: int | None


@overload
def fit(model: Model, data: Source, **options: Unpack[_Options]) -> InteractionFit: ...
@overload
def fit(model: Regression, data: Source, **options: Unpack[_Options]) -> RegressionFit: ...
@overload
def fit(model: LatentNormal, data: Source, **options: Unpack[_Options]) -> LatentFit: ...
@overload
def fit(model: Network, data: Source, **options: Unpack[_Options]) -> NetworkFit: ...
@overload
def fit(
    model: CovarianceGraph, data: Source, **options: Unpack[_Options]
) -> CovarianceGraphFit: ...
@overload
def fit(model: Chain | list[Any], data: Source, **options: Unpack[_Options]) -> ChainFit: ...
@overload
def fit(model: ModelLike, data: Source, **options: Unpack[_Options]) -> Fit[AnyModel]: ...
@checks_keywords
@shown("Fitting")
def fit(
    model: ModelLike,
    data: Source,
    *,
    given: Names = (),
    variance: str | None = None,
    link: str | None = None,
    family: Families = None,
    method: str | None = None,
    vcov: str | None = None,
    missing: str = "drop",
    latent: Mapping[str, int] | None = None,
    starts: int | None = None,
    seed: int | None = None,
) -> Fit[Any]:
    """Fit a model, or a list of them as a chain.

    Args:
        model: Model text, a model, or a list of steps. In a list, "y ~~ u" is a dashed line.
        data: `Data`, a path or a dataframe.
        given: Variables that are conditioned on, and not modelled.
        variance: "homogeneous" or "heterogeneous", for a model with continuous variables.
        link: "logit", "probit" or "identity", for a regression of a discrete response.
        family: "poisson", "negbin", "gamma" or "two-part", for a regression of a count or an
            amount. In a chain, give it by response: `{"visits": "negbin"}`.
        method: "ml"; "ls" for least squares; "finite" for a regression that must have a finite
            estimate even under separation; "pairwise" for a latent normal model.
        vcov: "robust" for sandwich standard errors, or "model" for the textbook ones. By default
            they are robust for a response that is a number, and model-based for a discrete one.
        missing: "drop" leaves out the rows that lack a variable in use, and says so. "em" uses
            every observed value, and takes the others to be missing at random. If EM cannot fit
            the model, they are filled in by multiple imputation, and a note says so.
        latent: Discrete variables of the model that are never observed, each with its number of
            classes: `{"type": 3}`.
        starts: The number of random starts for latent classes, by default 20.
        seed: Fixes those starts. By default it is 0.

    Returns:
        An `InteractionFit`, a `RegressionFit`, a `LatentFit`, a `NetworkFit`, a
        `CovarianceGraphFit` or a `ChainFit`, as suits the model.

    Examples:
        >>> import chaingraph as cg
        >>> data = cg.example("admissions")
        >>> fit = cg.fit("[gender department][department admission]", data)
        >>> round(fit.deviance, 1), fit.df
        (21.7, 6)
    """
    if latent is None and (starts is not None or seed is not None):
        raise ModelError("`starts` and `seed` apply only with `latent`. Leave them out.")
    classes = Classes.of(latent, starts, seed)
    data = classes.added_to(as_data(data, with_design=True))
    options = FitOptions(given, variance, link, method, missing, family)
    [resolved], data = resolve_with_data([model], data, options)
    settings = FitSettings(variance, settled_vcov(vcov, data))
    if missing == "drop" and not classes.sizes:
        return fit_resolved(resolved, Workspace(data), settings)
    try:
        return fit_incomplete(resolved, data, settings, missing, classes)
    except NoEmError as error:
        if classes.sizes:
            raise
        note = caution("imputed in place of em", reason=error.finding)
    pooled = fit_imputed(resolved, data, settings)
    return replace(pooled, remarks=[note, *pooled.remarks])
