"""A fitted underlying normal model as a record."""

from dataclasses import replace
from typing import cast

from chaingraph import schema
from chaingraph.families.latent.distribution import Underlying
from chaingraph.families.latent.estimation import LatentEstimate, Parameters
from chaingraph.families.latent.fit import LatentFit
from chaingraph.families.latent.part import LatentPart
from chaingraph.families.records.arrays import (
    record_array,
    record_estimate,
    restore_array,
    restore_estimate,
)
from chaingraph.families.records.fits import level_counts, record_fit, restore_common
from chaingraph.families.records.models import (
    record_latent_model,
    record_regressors,
    restore_regressors,
)
from chaingraph.structure.latent import LatentNormal


def record_latent(fit: LatentFit) -> schema.FitRecord:
    underlying, result, parameters = fit.underlying, fit.result, fit.result.parameters
    estimates: schema.LatentEstimates = {
        "method": fit.method,
        "order": list(underlying.names),
        "regressors": record_regressors(underlying.model_matrix),
        "to_coefficients": record_array(underlying.transform),
        "correlations": record_array(parameters.correlation),
        "thresholds": list(map(record_array, parameters.thresholds)),
        "means": record_array(parameters.means),
        "sds": record_array(parameters.spreads),
        "covariance": None if result.covariance is None else record_array(result.covariance),
        "converged": bool(result.converged),
        "singular": bool(result.singular),
        # These say only which figures have no estimate, so their rays, which are rows, can go.
        "separated": {
            name: record_estimate(replace(probit, cone=probit.cone[:0]))
            for name, probit in result.separated.items()
        },
    }
    return record_fit(fit, record_latent_model(fit.model), estimates)


def restore_latent(model: LatentNormal, record: schema.FitRecord) -> LatentFit:
    common, saved = restore_common(record), cast("schema.LatentEstimates", record["estimates"])
    parameters = Parameters(
        correlation=restore_array(saved["correlations"]),
        thresholds=list(map(restore_array, saved["thresholds"])),
        means=restore_array(saved["means"]),
        spreads=restore_array(saved["sds"]),
    )
    underlying = Underlying(
        names=saved["order"],
        covariates=model.given,
        sizes=level_counts(common.variables),
        model_matrix=restore_regressors(saved["regressors"]),
        transform=restore_array(saved["to_coefficients"]),
        parameters=parameters,
    )
    result = LatentEstimate(
        parameters=parameters,
        covariance=None if saved["covariance"] is None else restore_array(saved["covariance"]),
        loglik=common.loglik,
        converged=saved["converged"],
        separated={name: restore_estimate(probit) for name, probit in saved["separated"].items()},
        singular=saved["singular"],
    )
    return LatentFit(
        **vars(common),
        model=model,
        factors=underlying.factors,
        method=saved["method"],
        part=LatentPart(underlying, result, common.n),
    )
