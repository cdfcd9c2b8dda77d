"""What a check returns."""

from typing import Any, NamedTuple

from chaingraph.errors import TooLargeError
from chaingraph.families.base import Fit
from chaingraph.fitting.chains import step_name
from chaingraph.inference.simulation import Simulated


class Check(NamedTuple):
    response: str
    check: str
    about: str
    statistic: float
    df: int | None
    p_value: float
    finding: str  # what to tell the user if the check fails, without a full stop
    remedy: str = ""
    pair: frozenset[str] = frozenset()  # whose independence it would refute
    subject: frozenset[str] = frozenset()  # shared with its mirror image, for another response


def fit_check(fit: Fit[Any], simulated: Simulated | None = None, method: str = "") -> Check:
    """The test of fit, by chi-squared unless it needed simulating."""
    p_value, about, name = fit.p_value, "chi-squared", step_name(fit)
    if simulated:
        p_value = simulated.p_value
        about = f"{simulated.draws:,} draws ({method}){', none as large' * simulated.is_floor}"
    if p_value is None or fit.deviance is None:
        raise TooLargeError("Its simulation was skipped for size: `diagnose` runs it.")
    finding = f"The model for {name} fails its test of fit"
    return Check(name, "fit", about, fit.deviance, fit.df, p_value, finding)
