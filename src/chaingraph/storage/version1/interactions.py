"""The estimates of a version 1 interaction model."""

from collections.abc import Mapping, Sequence

from chaingraph.storage.version1.values import (
    New,
    Old,
    array,
    estimate,
    locations,
    number,
    table,
    terms,
)


def interaction_estimates(fit: Old) -> New:
    estimates, whole, pseudo_density = fit["estimates"], fit["whole"], None
    density = estimates["density"]
    if fit["padded"] is not None:
        refit = fit["padded"]["density"]
        pseudo_density = _density(refit, [f for p in refit["parts"] for f in p.get("fits", [p])])
    # Under EM, moments are functions of the density's own parameters.
    places = [place for place, part in enumerate(density["parts"]) if part is whole]
    return {
        "density": _density(density, whole["fits"]),
        "all_pieces": places[0] if places else _block(whole, _numbers(whole["fits"])),
        "pseudo_density": pseudo_density,
        "pseudo_widens_effects": True,
        "locations": locations(estimates["places"]),
        "zeros": _zeros(estimates["zeros"]),
    }


def _numbers(fits: Sequence[Old]) -> dict[int, int]:
    return {id(fit): place for place, fit in enumerate(fits)}


def _density(old: Old, fits: Sequence[Old]) -> New:
    numbers = _numbers(fits)
    return {
        "pieces": list(map(_piece, fits)),
        "parts": [
            _block(part, numbers) if part["class"] == "Cluster" else numbers[id(part)]
            for part in old["parts"]
        ],
        "by_em": old["class"] == "CoupledDensity",
        "shared_margins": list(map(table, old.get("separators", {}).values())),
        "joint_estimate": estimate(old.get("estimate")),
    }


def _block(old: Old, numbers: Mapping[int, int]) -> New:
    return {
        "pieces": [numbers[id(fit)] for fit in old["fits"]],
        "conditional": old["piece"]["conditional"],
        "parent_table": table(old["strata"]),
        "estimate": estimate(old["known"]),
        "variance_cells": None,
    }


def _piece(old: Old) -> New:
    piece = old["tree"]["piece"] if old["class"] == "Scaled" else old["piece"]
    shared = {
        "terms": terms(piece["terms"]),
        "parents": piece["parents"],
        "conditional": piece["conditional"],
        "log_likelihood": number(old.get("loglik")),
        "converged": old["converged"],
    }
    if old["class"] == "Saturated":
        return shared | {"kind": "saturated table", "table": table(old["table"])}
    if old["class"] == "Scaled":
        return shared | _scaled(old)
    first = old["factors"][0]
    shared["fitted"] = table(first["table"]) if first["class"] == "Tabulated" else None
    if old["class"] == "Explicit":
        return shared | _parameters(old) | {"kind": "log-linear", "rank": old["rank"]}
    law = old["factors"][-1]["law"]
    if isinstance(law, dict):
        return shared | _lines(law)
    density, _ = law
    occupied = list(map(table, density["margins"]))
    return shared | _parameters(density) | {"kind": "conditional gaussian", "occupied": occupied}


def _parameters(old: Old) -> New:
    return {
        "coding": _coding(old["coding"]),
        "estimate": estimate(old["estimate"]),
        "zeros": _zeros(old["zeros"]),
    }


def _scaled(old: Old) -> New:
    cliques = [
        {
            "separator": clique["separator"],
            "parent": clique["parent"],
            "fitted": table(old["tables"][tuple(clique["variables"])]),
        }
        for clique in old["tree"]["cliques"]
    ]
    factors = [[list(names), array(logs)] for names, logs in old["log_factors"].items()]
    return {"kind": "junction tree", "cliques": cliques, "log_factors": factors}


def _lines(old: Old) -> New:
    width = len(old["coding"]["columns"])
    classes = zip(old["slopes"], old["aliases"], old["covariances"], strict=True)
    return {
        "kind": "linear",
        "coding": _coding(old["coding"]),
        "cells": table(old["cells"]),
        "origins": array(old["centres"][:, :width]),
        "intercepts": array(old["centres"][:, width:]),
        "class_of_cell": old["class_of_cell"].tolist(),
        "classes": [
            {"slopes": array(slopes), "aliases": array(aliases), "covariance": array(covariance)}
            for slopes, aliases, covariance in classes
        ],
    }


def _coding(old: Old) -> New:
    return {"columns": old["columns"], "standardised": locations(old["places"])}


def _zeros(old: Old) -> list[dict[str, int]]:
    return list(map(dict, old["patterns"]))
