"""What every fit has, as a record."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from chaingraph import schema
from chaingraph.data.design import DesignSize
from chaingraph.data.variable import Variable
from chaingraph.families.base import Fit
from chaingraph.families.completing import EmRecord, Unseen
from chaingraph.families.covariance import Covariance, Spread
from chaingraph.families.goodness import DesignedTest, FitTest, Verdict
from chaingraph.families.records.arrays import (
    record_array,
    record_number,
    record_optional,
    record_table,
    restore_array,
    restore_optional,
    restore_table,
)
from chaingraph.families.records.effects import Recorded, record_effects, restore_effects
from chaingraph.families.records.privacy import given_table
from chaingraph.families.records.values import (
    record_frame,
    record_note,
    record_variables,
    restore_frame,
    restore_note,
    restore_variables,
)
from chaingraph.notes import Note
from chaingraph.numerics.tables.table import Table

_ERROR_KINDS: dict[str | None, Literal["model", "robust", "robust for numbers"]] = {
    "model": "model",
    "robust": "robust",
    None: "robust for numbers",
}


@dataclass(frozen=True, kw_only=True)
class CommonFields:
    """The fields of a loaded `Fit` that do not depend on its family."""

    variables: Mapping[str, Variable]
    n: int
    loglik: float | None
    n_params: int
    converged: bool
    test: FitTest | None
    given_cells: Table | None
    errors: Covariance
    data_remarks: Sequence[Note]
    remarks: Sequence[Note]
    path: pd.DataFrame | None
    rivals: pd.DataFrame | None
    marginal_tests: pd.DataFrame | None
    em: EmRecord | None
    adjusted: Recorded | None


def record_fit(
    fit: Fit[Any],
    model: schema.StepModelRecord | schema.ChainModelRecord,
    estimates: schema.Estimates,
    withheld: Collection[str] = (),
) -> schema.FitRecord:
    """Return the record of a fit, without the robust errors of the tables that are `withheld`."""
    table = given_table(fit)
    return {
        "kind": "fit",
        "model": model,
        "variables": record_variables(fit.variables),
        "people": int(fit.n),
        "log_likelihood": record_optional(fit.loglik),
        "dimension": int(fit.n_params),
        "converged": bool(fit.converged),
        "test_of_fit": None if fit.test is None else _record_test(fit.test),
        "notes": list(map(record_note, fit.remarks)),
        "data_notes": list(map(record_note, fit.data_remarks)),
        "given_table": None if table is None else record_table(table),
        "search": {
            "path": record_frame(fit.path),
            "rivals": record_frame(fit.rivals),
            "marginal_tests": record_frame(fit.marginal_tests),
        },
        "em": None if fit.em is None else _record_em(fit.em),
        "adjusted_effects": record_effects(fit.adjusted()) if fit.adjusted else None,
        "estimates": estimates,
        "errors": _record_errors(fit, withheld),
    }


def restore_common(record: schema.FitRecord) -> CommonFields:
    test, table, em = record["test_of_fit"], record["given_table"], record["em"]
    effects = record["adjusted_effects"]
    return CommonFields(
        variables=restore_variables(record["variables"]),
        n=record["people"],
        loglik=restore_optional(record["log_likelihood"]),
        n_params=record["dimension"],
        converged=record["converged"],
        test=None if test is None else _restore_test(test),
        given_cells=None if table is None else restore_table(table),
        errors=_restore_errors(record["errors"]),
        data_remarks=list(map(restore_note, record["data_notes"])),
        remarks=list(map(restore_note, record["notes"])),
        path=restore_frame(record["search"]["path"]),
        rivals=restore_frame(record["search"]["rivals"]),
        marginal_tests=restore_frame(record["search"]["marginal_tests"]),
        em=None if em is None else _restore_em(em),
        adjusted=None if effects is None else restore_effects(effects),
    )


def level_counts(variables: Mapping[str, Variable]) -> dict[str, int]:
    """Return the number of levels of each discrete variable."""
    return {name: len(v.labels) for name, v in variables.items() if v.is_discrete}


def _record_test(test: FitTest) -> schema.GoodnessRecord:
    verdict = None
    if test.designed:
        verdict = test.designed.verdict if test.df else Verdict(None)
    return {
        "deviance": record_number(test.deviance),
        "df": int(test.df),
        "nominal_df": int(test.df_nominal),
        "pearson": record_optional(test.pearson),
        "williams_term": record_number(test.williams_term),
        "bias": record_number(test.bias),
        "under_design": None
        if verdict is None
        else {"p_value": record_optional(verdict.p_value), "reason": verdict.reason},
    }


def _restore_test(record: schema.GoodnessRecord) -> FitTest:
    kept = record["under_design"]
    verdict = Verdict(restore_optional(kept["p_value"]), kept["reason"]) if kept else None
    return FitTest(
        deviance=float(record["deviance"]),
        df=record["df"],
        df_nominal=record["nominal_df"],
        pearson=restore_optional(record["pearson"]),
        williams_term=float(record["williams_term"]),
        bias=float(record["bias"]),
        designed=DesignedTest(saved=verdict) if verdict else None,
    )


def _record_errors(fit: Fit[Any], withheld: Collection[str]) -> schema.ErrorsRecord:
    """Record the errors, with keys sorted so that the order of asking does not change the file."""
    errors = fit.errors
    matrices = errors.matrices if fit.errors_need_rows else {}
    return {
        "kind": _ERROR_KINDS[errors.vcov],
        "design": errors.design
        and {
            "columns": dict(errors.design.columns),
            "clusters": errors.design.clusters,
            "strata": errors.design.strata,
            "weighting_effect": errors.design.weighting_effect,
        },
        "imputations": errors.imputations,
        "variances": [
            {
                "of": list(key),
                "variances": record_array(errors.spreads[key].variances),
                "df": record_array(errors.spreads[key].df),
                "stretch": record_array(np.asarray(errors.spreads[key].stretch))
                if np.any(errors.spreads[key].stretch != 1)
                else None,
            }
            for key in sorted(errors.spreads)
            if key and key[0] not in withheld
        ],
        "covariances": [
            {"of": list(key), "covariance": record_array(matrices[key])} for key in sorted(matrices)
        ],
    }


def _restore_errors(record: schema.ErrorsRecord) -> Covariance:
    spreads = {
        tuple(entry["of"]): Spread(
            restore_array(entry["variances"]),
            restore_array(entry["df"]),
            restore_array(entry["stretch"]) if entry["stretch"] else 1.0,
        )
        for entry in record["variances"]
    }
    matrices = {tuple(e["of"]): restore_array(e["covariance"]) for e in record["covariances"]}
    vcov = {kind: option for option, kind in _ERROR_KINDS.items()}[record["kind"]]
    design = record["design"] and DesignSize(
        record["design"]["columns"],
        record["design"]["clusters"],
        record["design"]["strata"],
        record["design"]["weighting_effect"],
    )
    return Covariance(
        vcov, spreads=spreads, matrices=matrices, design=design, imputations=record["imputations"]
    )


def _record_em(em: EmRecord) -> schema.MissingRecord:
    return {
        "method": em.missing,
        "latent": list(em.latent),
        "incomplete_people": int(em.incomplete),
        "log_likelihoods": list(map(record_number, em.history)),
        "quadrature_refinements": int(em.refinements),
        "unidentified": None if em.unidentified is None else int(em.unidentified),
        "never_seen": [
            {"variable": name, "where": other, "code": int(code), "adjacent": bool(joined)}
            for name, other, code, joined in em.unseen
        ],
        "starts": list(map(record_number, em.starts)),
        "profiles": record_frame(em.profiles),
    }


def _restore_em(record: schema.MissingRecord) -> EmRecord:
    return EmRecord(
        missing=record["method"],
        latent=tuple(record["latent"]),
        incomplete=record["incomplete_people"],
        history=tuple(map(float, record["log_likelihoods"])),
        refinements=record["quadrature_refinements"],
        unidentified=record["unidentified"],
        unseen=tuple(
            Unseen(entry["variable"], entry["where"], entry["code"], entry["adjacent"])
            for entry in record["never_seen"]
        ),
        starts=tuple(map(float, record["starts"])),
        profiles=restore_frame(record["profiles"]),
    )
