"""Fitted joint responses with dashed lines as a record, which holds that of each regression."""

from collections.abc import Mapping
from dataclasses import replace
from typing import cast

from chaingraph import schema
from chaingraph.families.dashed.copula import normal_factors
from chaingraph.families.dashed.fit import CovarianceGraphFit
from chaingraph.families.dashed.lines import End, LinePart, copula_factors
from chaingraph.families.dashed.normal import NormalPart
from chaingraph.families.records.arrays import record_estimate, restore_estimate
from chaingraph.families.records.fits import record_fit, restore_common
from chaingraph.families.records.models import record_dashed_model
from chaingraph.families.regression import REGRESSION, RegressionFit, restore_each
from chaingraph.numerics.underlying.copula import Correlation
from chaingraph.structure.dashed import CovarianceGraph


def with_members(fits: Mapping[str, RegressionFit], part: NormalPart) -> dict[str, RegressionFit]:
    """Return the regressions with their shares of the joint estimate."""
    members = {}
    for name, fit in fits.items():
        continuous = frozenset(n for n, v in fit.variables.items() if not v.is_discrete)
        factor = part.regressions[name].equation.factor(fit.model, continuous)
        members[name] = replace(fit, part=part.member(name), factors=[factor])
    return members


def record_dashed(fit: CovarianceGraphFit) -> schema.FitRecord:
    estimates: schema.DashedEstimates = {
        "regressions": list(map(REGRESSION.record, fit.regressions.values())),
        "joint_estimate": record_estimate(fit.part.joint) if fit.part else None,
        "lines": [
            [
                {"correlation": c.value, "information": c.information, "variance": c.variance}
                for c in line.correlations
            ]
            for line in fit.lines.values()
        ],
    }
    return record_fit(fit, record_dashed_model(fit.model), estimates)


def restore_dashed(model: CovarianceGraph, record: schema.FitRecord) -> CovarianceGraphFit:
    common, saved = restore_common(record), cast("schema.DashedEstimates", record["estimates"])
    fits = restore_each(model.regressions, saved["regressions"])
    part, lines = None, dict[tuple[str, str], LinePart]()
    if joint := saved["joint_estimate"]:
        part = NormalPart(model, {n: fit.part for n, fit in fits.items()}, restore_estimate(joint))
        fits = with_members(fits, part)
        factors = normal_factors(model, {n: f.factors[0] for n, f in fits.items()}, part.covariance)
    else:
        for (u, v), own in zip(model.pairs, saved["lines"], strict=True):
            ends = End.of(fits[u], common.variables), End.of(fits[v], common.variables)
            figures = [Correlation(c["correlation"], c["information"], c["variance"]) for c in own]
            lines[u, v] = LinePart(ends, figures)
        factors = copula_factors(model, fits, lines, common.variables)[0]
    return CovarianceGraphFit(
        **vars(common), model=model, factors=factors, regressions=fits, part=part, lines=lines
    )
