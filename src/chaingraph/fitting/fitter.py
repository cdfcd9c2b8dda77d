"""`fit`."""

from collections.abc import Mapping
from typing import Any

from chaingraph.data.reading import Source, as_data
from chaingraph.display.progress import shown
from chaingraph.errors import ModelError
from chaingraph.fitting.complete import fit_resolved
from chaingraph.fitting.incomplete.assembly import fit_incomplete
from chaingraph.fitting.incomplete.classes import Classes
from chaingraph.fitting.resolve import FitOptions, ModelLike, resolve
from chaingraph.structure.names import Names


@shown("Fitting")
def fit(
    model: ModelLike,
    data: Source,
    *,
    given: Names = (),
    variance: str | None = None,
    link: str | None = None,
    method: str | None = None,
    missing: str = "drop",
    latent: Mapping[str, int] | None = None,
    starts: int | None = None,
    seed: int | None = None,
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
        missing: "drop" leaves out the rows that lack a variable in use, and says so. "em" uses
            every value that was seen, and takes the others to be missing at random.
        latent: Discrete variables of the model that nobody has seen, each with its number of
            classes: `{"type": 3}`.
        starts: The number of random starts for latent classes, by default 20.
        seed: Fixes those starts. By default it is 0.
    """
    if latent is None and (starts is not None or seed is not None):
        raise ModelError("`starts` and `seed` apply only with `latent`. Leave them out.")
    classes = Classes.of(latent, starts, seed)
    data = classes.added_to(as_data(data))
    [resolved] = resolve([model], data, FitOptions(given, variance, link, method, missing))
    if missing == "drop" and not classes.sizes:
        return fit_resolved(resolved, data, variance)
    return fit_incomplete(resolved, data, variance, missing, classes)
