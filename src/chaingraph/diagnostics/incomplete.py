"""What the checks of an EM fit need: its own test of fit, and one completion of the data."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

from chaingraph.data.dataset import Data
from chaingraph.diagnostics.findings import Check, fit_check
from chaingraph.errors import DataError
from chaingraph.families.base import Fit
from chaingraph.families.completing import layout_of, scopes_of
from chaingraph.fitting.complete import variance_of
from chaingraph.fitting.incomplete.classes import Classes
from chaingraph.fitting.incomplete.data import IncompleteData
from chaingraph.fitting.incomplete.goodness import saturated_steps
from chaingraph.fitting.incomplete.scoring import IN_A_DRAW, EmScorer
from chaingraph.inference.incomplete import em_draws
from chaingraph.inference.simulation import simulate
from chaingraph.structure.chain import steps_of


def sample_of(fit: Fit[Any], data: Data) -> IncompleteData:
    """Return the rows that the fit used, or raise if these are other data."""
    assert fit.em
    fit.rows(data, partly=True)
    classes = Classes({name: len(fit.variables[name].labels) for name in fit.em.latent})
    incomplete = IncompleteData.of(
        data, fit.model.responses, fit.model.given, fit.em.missing, classes
    )
    if fit.loglik is None:
        raise DataError("Under EM a step cannot be checked alone. Pass the fit of the whole chain.")
    if incomplete.data.variables == dict(fit.variables):
        factors, scopes = [[f] for f in fit.factors], scopes_of(fit.factors, len(incomplete.rows))
        completion = layout_of(incomplete.rows, incomplete.data.sizes, scopes, factors).expected(
            factors, fit.em.refinements
        )
        if math.isclose(completion.loglik, fit.loglik, rel_tol=1e-6, abs_tol=0.1):
            return incomplete
    raise DataError("These are not the data of the fit. Pass the same, read in the same way.")


def completed_once(fit: Fit[Any], incomplete: IncompleteData, seed: int) -> Data:
    """Return each person with a draw for what they lack, in the steps that they reach."""
    assert fit.em
    return incomplete.completed(steps_of(fit.model), fit.factors, fit.em.refinements, seed)


def em_overall(
    fit: Fit[Any], incomplete: IncompleteData, seed: int, simulated: bool
) -> Iterator[Check]:
    """Yield the test of fit, by a bootstrap if chi-squared fails and it may be `simulated`."""
    if not fit.df or fit.deviance is None:
        return
    if fit.p_value is None and simulated and not fit.design:
        draws = partial(em_draws, incomplete, fit.factors, fit.model.given, partial(_deviance, fit))
        yield fit_check(fit, simulate(fit.deviance, [draws], "em bootstrap", seed), "bootstrap")
    else:
        yield fit_check(fit)


def _deviance(fit: Fit[Any], incomplete: IncompleteData) -> float:
    steps = steps_of(fit.model)
    without_latent, largest = saturated_steps(incomplete, steps, variance_of(fit.model, None))
    return max(
        0.0,
        2 * (EmScorer(without_latent, IN_A_DRAW)(largest) - EmScorer(incomplete, IN_A_DRAW)(steps)),
    )
