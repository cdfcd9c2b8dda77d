"""Which fit and which response a plot is of."""

from typing import Any

from chaingraph.errors import ModelError, check_choice
from chaingraph.families.base import Fit
from chaingraph.fitting.chains import step_fits


def fit_of(result: object) -> Fit[Any]:
    """Return the result if it is a fit, or its fit if it is an analysis."""
    if not isinstance(fit := getattr(result, "fit", result), Fit):
        raise ModelError(f"This plot takes a fit or an analysis, not a {type(result).__name__}.")
    return fit


def step_of(result: object, response: str | None) -> tuple[Fit[Any], str]:
    """Return the step that models a response, by default the last, and the response's name."""
    steps = {n: s for s in step_fits(fit_of(result)) for n in s.variables if n in s.model.responses}
    check_choice("response", name := list(steps)[-1] if response is None else response, steps)
    return steps[name], name
