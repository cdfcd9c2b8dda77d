"""A fitted regression as a record."""

from dataclasses import replace
from typing import cast

import numpy as np

from chaingraph import schema
from chaingraph.families.model_matrix import with_scores
from chaingraph.families.records.arrays import (
    record_array,
    record_estimate,
    record_locations,
    record_optional,
    restore_array,
    restore_estimate,
    restore_locations,
    restore_optional,
)
from chaingraph.families.records.fits import record_fit, restore_common
from chaingraph.families.records.models import (
    record_regression_model,
    record_regressors,
    restore_regressors,
)
from chaingraph.families.records.privacy import hides_people
from chaingraph.families.records.separation import contrasts_of, screened
from chaingraph.families.regression.equation import Equation
from chaingraph.families.regression.fit import RegressionFit
from chaingraph.families.regression.part import RegressionPart
from chaingraph.families.regression.responses.choice import RESPONSES
from chaingraph.numerics.basis import Basis
from chaingraph.numerics.solvers.limits import Estimate
from chaingraph.structure.regression import Regression


def record_regression(fit: RegressionFit) -> schema.FitRecord:
    equation, pseudo = fit.equation, fit.pseudo
    [response_type] = (name for name, kind in RESPONSES.items() if type(equation.response) is kind)
    estimates: schema.RegressionEstimates = {
        "response_type": response_type,
        "link": equation.response.link,
        "regressors": record_regressors(equation.model_matrix),
        "to_coefficients": record_array(equation.basis.transform),
        "rank": int(equation.basis.rank),
        "estimate": record_estimate(_screened(fit, equation.estimate)),
        "pseudo_estimate": None if pseudo is None else record_estimate(_screened(fit, pseudo)),
        "dispersion": equation.response.dispersion,
        "r_squared": record_optional(fit.r_squared),
        "locations": record_locations(fit.places),
    }
    return record_fit(fit, record_regression_model(fit.model), estimates)


def restore_regression(model: Regression, record: schema.FitRecord) -> RegressionFit:
    common, saved = restore_common(record), cast("schema.RegressionEstimates", record["estimates"])
    [name], pseudo = model.responses, saved["pseudo_estimate"]
    offset = model.offset and with_scores(model.offset, common.variables)
    transform = restore_array(saved["to_coefficients"])
    equation = Equation(
        RESPONSES[saved["response_type"]](
            common.variables[name], saved["link"], saved["dispersion"]
        ),
        replace(restore_regressors(saved["regressors"]), offset=offset),
        # The scales of the columns only name dependencies, which the notes have done.
        Basis(transform, saved["rank"], np.ones(len(transform))),
        restore_estimate(saved["estimate"]),
    )
    continuous = frozenset(n for n, v in common.variables.items() if not v.is_discrete)
    return RegressionFit(
        **vars(common),
        model=model,
        factors=[equation.factor(model, continuous)],
        part=RegressionPart(equation, model.response, common.n),
        places=restore_locations(saved["locations"]),
        r_squared=restore_optional(saved["r_squared"]),
        pseudo=None if pseudo is None else restore_estimate(pseudo),
    )


def _screened(fit: RegressionFit, estimate: Estimate) -> Estimate:
    if not len(estimate.cone):
        return estimate
    response, columns = fit.equation.response, fit.equation.model_matrix.columns
    of_numbers = [any(code is None for _, code in keys) for keys in columns]
    numeric = fit.equation.basis.transform[of_numbers]
    discrete = fit.model.predictors.difference(fit.places)
    return screened(
        estimate,
        lambda: contrasts_of(fit.part, fit.reported_estimands(), len(estimate.values)),
        np.vstack([response.lift(numeric, k) for k in range(len(response.outcomes))]),
        fit.given_cells is not None and hides_people(fit.given_cells.margin(discrete)),
    )
