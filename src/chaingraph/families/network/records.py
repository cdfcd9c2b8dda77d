"""A fitted network as a record, which holds the record of each regression."""

from typing import cast

import numpy as np

from chaingraph import schema
from chaingraph.families.gibbs import Margin
from chaingraph.families.network.fit import NetworkFit, network_factors
from chaingraph.families.records.fits import record_fit, restore_common
from chaingraph.families.records.models import record_network_model
from chaingraph.families.regression import REGRESSION, restore_each
from chaingraph.structure.network import Network


def record_network(fit: NetworkFit) -> schema.FitRecord:
    estimates: schema.NetworkEstimates = {
        "regressions": list(map(REGRESSION.record, fit.regressions.values())),
        "sampling": {
            name: {"start": start.tolist(), "range": list(ends) if ends else None}
            for name, (start, ends) in fit.margins.items()
        },
    }
    return record_fit(fit, record_network_model(fit.model), estimates)


def restore_network(model: Network, record: schema.FitRecord) -> NetworkFit:
    common, saved = restore_common(record), cast("schema.NetworkEstimates", record["estimates"])
    fits = restore_each(model.regressions, saved["regressions"])
    margins = {name: _restore_margin(saved["sampling"][name]) for name in fits}
    return NetworkFit(
        **vars(common),
        model=model,
        factors=network_factors(fits, margins, common.variables),
        regressions=fits,
        margins=margins,
    )


def _restore_margin(record: schema.SamplingRecord) -> Margin:
    ends = record["range"]
    return Margin(np.array(record["start"], np.float64), (ends[0], ends[1]) if ends else None)
