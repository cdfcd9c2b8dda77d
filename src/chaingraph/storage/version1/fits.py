"""The fits of version 1, with their models."""

from typing import Any

import numpy as np

from chaingraph.storage.version1.interactions import interaction_estimates
from chaingraph.storage.version1.values import (
    New,
    Old,
    array,
    estimate,
    frame,
    locations,
    notes,
    number,
    table,
    terms,
    unpack,
    variables,
)

_RESPONSE_TYPES = {
    "Linear": "continuous",
    "Binary": "binary",
    "Identity": "linear probability",
    "Nominal": "nominal",
    "Ordinal": "ordinal",
}


def migrate(content: dict[str, Any]) -> dict[str, Any]:
    """Return the content of a version 1 file as that of version 2. All that it had is kept."""
    old = unpack(content["values"])
    fit = _joint_binary(old) if old["class"] == "JointBinaryFit" else _fit(old)
    head = {key: entry for key, entry in content.items() if key not in ("values", "sha256")}
    return head | {"version": 2, "fit": fit}


def _fit(old: Old) -> New:
    estimates = {
        "InteractionFit": interaction_estimates,
        "RegressionFit": _regression_estimates,
        "LatentFit": _latent_estimates,
        "ChainFit": _chain_estimates,
    }[old["class"]]
    return {
        "kind": "fit",
        "model": _model(old["model"]),
        "variables": variables(old["variables"]),
        "people": old["n"],
        "log_likelihood": number(old["loglik"]),
        "dimension": old["n_params"],
        "converged": old["converged"],
        "test_of_fit": old["test"] and _test(old["test"]),
        "notes": notes(old["remarks"]),
        "data_notes": notes(old["data_notes"]),
        "given_table": table(old["strata"]),
        "search": {key: frame(old[key]) for key in ("path", "rivals", "marginal_tests")},
        "em": old["em"] and _em(old["em"]),
        "adjusted_effects": None,
        "estimates": estimates(old),
        "errors": {
            "kind": "model",
            "design": None,
            "imputations": 0,
            "variances": [],
            "covariances": [],
        },
    }


def _chain_estimates(old: Old) -> New:
    return {"steps": list(map(_fit, old["steps"]))}


def _model(old: Old) -> New:
    if old["class"] == "Chain":
        return {"kind": "chain", "continuous": old["continuous"], "ordinal": old["ordinal"]}
    if old["class"] == "Model":
        return {
            "kind": "interaction",
            "terms": terms(old["terms"]),
            "given": old["given"],
            "continuous": old["continuous"],
        }
    if old["class"] == "LatentNormal":
        return {
            "kind": "latent normal",
            "responses": old["names"],
            "given": old["given"],
            "method": old["method"],
            "standard_errors": old["se"],
        }
    return {
        "kind": "regression",
        "response": _expression(old["response"]),
        "terms": [list(map(_expression, term)) for term in old["terms"]],
        "given": old["given"],
        "link": old["link"],
        "method": old["method"],
        "family": None,
        "warnings": old["remarks"],
    }


def _expression(old: Old) -> New:
    operands = list(map(_expression, old["operands"]))
    return {"operator": old["operator"], "operands": operands, "text": old["text"]}


def _test(old: Old) -> New:
    return {
        "deviance": number(old["deviance"]),
        "df": old["df"],
        "nominal_df": old["df_nominal"],
        "pearson": number(old["pearson"]),
        "williams_term": number(old["roughness"]),
        "bias": number(old["bias"]),
        "under_design": None,
    }


def _em(old: Old) -> New:
    return {
        "method": old["missing"],
        "latent": old["latent"],
        "incomplete_people": old["incomplete"],
        "log_likelihoods": list(map(number, old["history"])),
        "quadrature_refinements": old["refinements"],
        "unidentified": old["unidentified"],
        "never_seen": [
            {"variable": u["name"], "where": u["other"], "code": u["code"], "adjacent": u["joined"]}
            for u in old["unseen"]
        ],
        "starts": list(map(number, old["starts"])),
        "profiles": frame(old["profiles"]),
    }


def _regressors(old: Old) -> list[New]:
    return [
        {"name": name, "term": term, "factors": [[_expression(f), code] for f, code in keys]}
        for keys, name, term in zip(old["columns"], old["names"], old["terms"], strict=True)
    ]


def _regression_estimates(old: Old) -> New:
    equation = old["equation"]
    return {
        "response_type": _RESPONSE_TYPES[equation["response"]["class"]],
        "link": equation["response"]["link"],
        "regressors": _regressors(equation["design"]),
        "to_coefficients": array(equation["basis"]["transform"]),
        "rank": equation["basis"]["rank"],
        "estimate": estimate(equation["estimate"]),
        "pseudo_estimate": estimate(old["padded"]),
        "dispersion": old["variance"],
        "r_squared": number(old["r_squared"]),
        "locations": locations(old["places"]),
    }


def _latent_estimates(old: Old) -> New:
    underlying, result = old["underlying"], old["result"]
    parameters = result["parameters"]
    return {
        "method": old["method"],
        "order": underlying["names"],
        "regressors": _regressors(underlying["design"]),
        "to_coefficients": array(underlying["transform"]),
        "correlations": array(parameters["correlation"]),
        "thresholds": list(map(array, parameters["thresholds"])),
        "means": array(parameters["means"]),
        "sds": array(parameters["spreads"]),
        "covariance": _latent_covariance(result),
        "converged": result["converged"],
        "singular": result["singular"],
        "separated": {name: estimate(probit) for name, probit in result["separated"].items()},
    }


def _latent_covariance(result: Old) -> New | None:
    """Version 1 had a block for the correlations and one for each response. The rest is unknown."""
    if result["covariance"] is None:
        return None
    discrete = len(result["parameters"]["thresholds"])
    blocks = [result["covariance"], *result["margin_covariances"]]
    # A continuous response's standard deviation follows its coefficients, and had no variance.
    sizes = [len(block) + (place > discrete) for place, block in enumerate(blocks)]
    covariance, start = np.full((sum(sizes), sum(sizes)), np.nan), 0
    for block, size in zip(blocks, sizes, strict=True):
        covariance[start : start + len(block), start : start + len(block)] = block
        start += size
    return array(covariance)


def _joint_binary(old: Old) -> New:
    coding, (coefficients, names, _, _) = old["_design"], old["params"]
    covariance = np.full((len(names), len(names)), np.nan)  # only its diagonal was saved
    np.fill_diagonal(covariance, np.square(old["se"][0]))
    return {
        "kind": "joint binary",
        "model": _model(old["model"]),
        "link": old["link"],
        "variables": variables(old["variables"]),
        "people": old["n"],
        "log_likelihood": number(old["loglik"]),
        "converged": old["converged"],
        "notes": notes(old["notes"]),
        "responses": list(coding["cells"]["columns"]),
        "terms": terms(coding["terms"]),
        "standardised": {n: {"mean": mean, "sd": sd} for n, (mean, sd) in coding["scales"].items()},
        "parameters": array(old["_values"]),
        "names": names,
        "coefficients": array(coefficients),
        "covariance": array(covariance),
    }
