"""Which kind of response a variable and a link call for."""

from chaingraph.data.dataset import Data
from chaingraph.errors import DataError, ModelError
from chaingraph.families.model_matrix import levels_of
from chaingraph.families.regression.responses.base import Response
from chaingraph.families.regression.responses.binary import Binary
from chaingraph.families.regression.responses.counts import NegativeBinomial, Poisson
from chaingraph.families.regression.responses.gamma import Gamma
from chaingraph.families.regression.responses.identity import Identity
from chaingraph.families.regression.responses.linear import Linear
from chaingraph.families.regression.responses.nominal import Nominal
from chaingraph.families.regression.responses.ordinal import Ordinal
from chaingraph.families.regression.responses.two_part import TwoPart
from chaingraph.structure.regression import Regression

# Each kind of response under the name that a saved fit gives it. A `family` is one of these names.
RESPONSES: dict[str, type[Response]] = {
    "continuous": Linear,
    "binary": Binary,
    "linear probability": Identity,
    "nominal": Nominal,
    "ordinal": Ordinal,
    "poisson": Poisson,
    "negbin": NegativeBinomial,
    "gamma": Gamma,
    "two-part": TwoPart,
}


def response_of(model: Regression, data: Data) -> Response:
    """Return the kind of regression that the response's type, its family and the link call for."""
    response = _of_family(model, model.family, data) if model.family else _of_type(model, data)
    if model.offset and not response.takes_offset:
        raise ModelError(f"An offset does not apply to a {response.kind}.", "Leave it out.")
    return response


def _of_family(model: Regression, family: str, data: Data) -> Response:
    if model.link or model.method == "ls" or not model.response.variable:
        raise ModelError(
            f"family={family!r} has a log link, and is fitted to the response as it stands by "
            "maximum likelihood.",
            "Leave out any `link`, `method` and transformation of the response.",
        )
    return RESPONSES[family](data.variables[model.response.variable], "log")


def _of_type(model: Regression, data: Data) -> Response:
    [name] = model.responses
    variable, link = data.variables[name], model.link or "logit"
    levels = levels_of(model.response, data.variables)
    if not levels:
        if model.link not in (None, "identity"):
            raise ModelError(
                f"link={model.link!r} is for a discrete response, but {name} is continuous. "
                "Leave the link out, or declare the response discrete."
            )
        return Linear(variable, "identity")
    if len(levels) == 1:
        raise DataError(
            f"{name} is {levels[0]} in every row used, so there is nothing to explain. Leave it "
            "out."
        )
    if any(name in scope for scope in data.zeros.scopes):
        raise ModelError(
            f"A regression cannot obey the structural zeros of {name}. "
            "Use an interaction model with `given` instead."
        )
    if model.method == "finite" and link == "identity":
        raise ModelError("method='finite' does not apply to the identity link.", "Leave it out.")
    if model.method == "ls" and link != "identity":
        raise ModelError(f"method='ls' for the discrete response {name} needs link='identity'.")
    if len(levels) == 2:
        return Identity(variable, link) if link == "identity" else Binary(variable, link)
    if link == "identity" or (link == "probit" and not variable.ordinal):
        remedy = "declare it continuous" if link == "identity" else "give their order in `ordinal`"
        raise ModelError(
            f"link={link!r} does not apply to {name}, which has {len(levels)} levels. "
            f"Use the logit link, or {remedy}."
        )
    if variable.ordinal and () not in model.terms:
        raise ModelError(
            f"The thresholds of the ordinal {name} are its intercept. Do not remove it."
        )
    return Ordinal(variable, link) if variable.ordinal else Nominal(variable, link)
