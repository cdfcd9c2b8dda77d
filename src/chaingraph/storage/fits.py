"""A fit of any family, or a chain of them, as a record."""

from typing import Any, cast

from chaingraph import schema
from chaingraph.families.base import Fit
from chaingraph.families.records.fits import record_fit, restore_common
from chaingraph.families.records.models import restore_step
from chaingraph.families.registry import family_of
from chaingraph.fitting.chains import ChainFit, chain_factors
from chaingraph.structure.chain import Chain


def record_any_fit(fit: Fit[Any]) -> schema.FitRecord:
    """Return the record of a fit whose errors have been folded."""
    if not isinstance(fit, ChainFit):
        return family_of(fit.model).record(fit)
    model: schema.ChainModelRecord = {
        "kind": "chain",
        "continuous": sorted(fit.model.continuous),
        "ordinal": sorted(fit.model.ordinal),
    }
    return record_fit(fit, model, {"steps": list(map(record_any_fit, fit.steps))})


def restore_any_fit(record: schema.FitRecord) -> Fit[Any]:
    if record["kind"] != "fit":
        raise KeyError(record["kind"])
    saved = record["model"]
    if saved["kind"] != "chain":
        model = restore_step(saved)
        return family_of(model).restore(model, record)
    steps = list(map(restore_any_fit, cast("schema.ChainEstimates", record["estimates"])["steps"]))
    continuous, ordinal = frozenset(saved["continuous"]), frozenset(saved["ordinal"])
    common = restore_common(record)
    return ChainFit(
        **vars(common),
        model=Chain.from_steps([step.model for step in steps], continuous, ordinal),
        factors=chain_factors(steps, common.variables),
        steps=steps,
    )
