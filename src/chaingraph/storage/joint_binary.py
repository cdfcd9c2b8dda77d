"""A joint model of binary responses as a record."""

import numpy as np
import pandas as pd

from chaingraph import schema
from chaingraph.cox_wermuth.joint import JointBinaryFit, SignedCoding
from chaingraph.families.records.arrays import record_array, record_number, restore_array
from chaingraph.families.records.fits import level_counts
from chaingraph.families.records.models import (
    record_interaction_model,
    record_terms,
    restore_interaction_model,
    restore_terms,
)
from chaingraph.families.records.values import (
    record_note,
    record_variables,
    restore_note,
    restore_variables,
)
from chaingraph.numerics.tables.table import Table


def record_joint_binary(fit: JointBinaryFit) -> schema.JointBinaryRecord:
    coding = fit.coding
    return {
        "kind": "joint binary",
        "model": record_interaction_model(fit.model),
        "link": fit.link,
        "variables": record_variables(fit.variables),
        "people": int(fit.n),
        "log_likelihood": record_number(fit.loglik),
        "converged": bool(fit.converged),
        "notes": list(map(record_note, fit.remarks)),
        "responses": list(coding.cells.columns),
        "terms": record_terms(coding.terms),
        "standardised": {n: {"mean": mean, "sd": sd} for n, (mean, sd) in coding.scales.items()},
        "parameters": record_array(fit.standardised),
        "names": list(fit.params.index),
        "coefficients": record_array(np.asarray(fit.params, np.float64)),
        "covariance": record_array(fit.covariance),
    }


def restore_joint_binary(record: schema.JointBinaryRecord) -> JointBinaryFit:
    variables = restore_variables(record["variables"])
    coding = SignedCoding(
        restore_terms(record["terms"]),
        Table.full(record["responses"], level_counts(variables)),
        {name: (at["mean"], at["sd"]) for name, at in record["standardised"].items()},
    )
    return JointBinaryFit(
        model=restore_interaction_model(record["model"]),
        link=record["link"],
        variables=variables,
        n=record["people"],
        loglik=float(record["log_likelihood"]),
        converged=record["converged"],
        params=pd.Series(restore_array(record["coefficients"]), record["names"]),
        covariance=restore_array(record["covariance"]),
        remarks=list(map(restore_note, record["notes"])),
        coding=coding,
        standardised=restore_array(record["parameters"]),
    )
