"""The fitted pieces of an interaction model as records."""

from collections.abc import Callable, Mapping
from typing import cast

import numpy as np

from chaingraph import schema
from chaingraph.data.zeros import Zeros
from chaingraph.families.interaction.coding import Coding
from chaingraph.families.interaction.loglinear import Explicit, LogOdds, Saturated, Scaled
from chaingraph.families.interaction.mixed import Density
from chaingraph.families.interaction.normal import Lines, NormalFit
from chaingraph.families.interaction.solvers import PieceFit
from chaingraph.families.interaction.tabulated import TabulatedFit
from chaingraph.families.interaction.trees import Tree
from chaingraph.families.interaction.withholding import recentred
from chaingraph.families.records.arrays import (
    record_array,
    record_estimate,
    record_number,
    record_table,
    restore_array,
    restore_estimate,
    restore_locations,
    restore_table,
)
from chaingraph.families.records.models import record_terms, restore_terms
from chaingraph.families.records.privacy import hides_people
from chaingraph.numerics.distributions.factors import Factor, Modelled, Tabulated
from chaingraph.numerics.distributions.mixture import Normal
from chaingraph.numerics.distributions.propagation import AnyFactor
from chaingraph.numerics.solvers.limits import Estimate
from chaingraph.numerics.tables.table import Table
from chaingraph.structure.graphs import Clique
from chaingraph.structure.pieces import Piece
from chaingraph.structure.terms import variance_groups

Screen = Callable[[Estimate, Coding], Estimate]  # gives the estimate with rays that may be saved


def record_piece(fit: PieceFit, zeros: Zeros, screen: Screen) -> schema.AnyPiece:
    piece = fit.piece
    shared: schema.PieceRecord = {
        "terms": record_terms(piece.terms),
        "parents": sorted(piece.parents),
        "conditional": piece.conditional,
        "log_likelihood": None if isinstance(fit, Saturated) else record_number(fit.loglik),
        "converged": bool(fit.converged),
    }
    if isinstance(fit, Saturated):
        return {"kind": "saturated table", **shared, "table": record_table(fit.table)}
    if isinstance(fit, Explicit):
        return {
            "kind": "log-linear",
            **shared,
            "coding": _record_coding(fit.coding),
            "estimate": record_estimate(screen(fit.estimate, fit.coding)),
            "rank": int(fit.rank),
            "zeros": record_zeros(fit.zeros),
            "fitted": _record_fitted(fit),
        }
    if isinstance(fit, Scaled):
        if hides_people(fit.tables[fit.tree.cliques[0].variables].margin(piece.given)):
            return _record_scaled(fit, shared)
        fit = TabulatedFit.of(fit, zeros)
    if isinstance(fit, TabulatedFit):
        return _record_tabulated(fit, shared)
    law = cast("Normal", fit.factors[-1]).law
    if isinstance(law, Lines):
        return _record_lines(recentred(law), shared)
    assert isinstance(law, Density)
    return {
        "kind": "conditional gaussian",
        **shared,
        "coding": _record_coding(law.coding),
        # Errors come from the block that the piece belongs to.
        "estimate": record_estimate(screen(law.estimate, law.coding), covariance=False),
        "zeros": record_zeros(law.zeros),
        "occupied": [record_table(margin, counts=False) for margin in law.margins],
        "fitted": _record_fitted(fit),
    }


def restore_piece(record: schema.AnyPiece, sizes: Mapping[str, int]) -> PieceFit:
    terms, parents = frozenset(restore_terms(record["terms"])), frozenset(record["parents"])
    piece, converged = Piece(terms, parents, record["conditional"]), record["converged"]
    if record["kind"] == "saturated table":
        return Saturated(piece, restore_table(record["table"]), sizes, converged)
    loglik = float(cast("schema.Number", record["log_likelihood"]))
    if record["kind"] == "log-linear":
        return _restore_explicit(record, piece, loglik, sizes)
    if record["kind"] == "junction tree":
        return _restore_scaled(record, piece, loglik, sizes)
    if record["kind"] == "conditional tables":
        tables = [
            Tabulated(restore_table(entry["table"]), frozenset(entry["parents"]), sizes)
            for entry in record["tables"]
        ]
        coding, known = _restore_coding(record["coding"]), restore_known(record["estimate"])
        return TabulatedFit(piece, sizes, loglik, converged, record["rank"], tables, coding, known)
    # The sizes of the regressions matter only to tests, which need the rows.
    if record["kind"] == "linear":
        normal = Normal(parents, piece.normals, _restore_lines(record))
        return NormalFit(piece, loglik, converged, [normal], (), closed_form=True)
    if record["kind"] == "conditional gaussian":
        factors = _restore_density(record, piece, sizes)
        return NormalFit(piece, loglik, converged, factors, (), closed_form=False)
    raise KeyError(record["kind"])


def record_zeros(zeros: Zeros) -> schema.Zeros:
    patterns = sorted(map(sorted, zeros.patterns))
    return [{name: int(code) for name, code in pattern} for pattern in patterns]


def restore_zeros(record: schema.Zeros) -> Zeros:
    return Zeros(frozenset(frozenset(pattern.items()) for pattern in record))


def record_known(known: Estimate | str) -> schema.EstimateRecord | schema.Unavailable:
    return {"unavailable": known} if isinstance(known, str) else record_estimate(known)


def restore_known(record: schema.EstimateRecord | schema.Unavailable) -> Estimate | str:
    if "unavailable" in record:
        return cast("schema.Unavailable", record)["unavailable"]
    return restore_estimate(record)


def _record_coding(coding: Coding) -> schema.CodingRecord:
    numeric = sorted({name for keys in coding.columns for name, code in keys if code is None})
    places = {name: coding.places[name] for name in numeric}
    record: schema.CodingRecord = {
        "columns": list(map(list, coding.columns)),
        "standardised": {name: {"mean": at.mean, "sd": at.spread} for name, at in places.items()},
    }
    if coding.level_scores:
        record["scores"] = {name: list(scores) for name, scores in coding.level_scores.items()}
    return record


def _restore_coding(record: schema.CodingRecord) -> Coding:
    columns = [tuple((name, code) for name, code in keys) for keys in record["columns"]]
    return Coding(columns, restore_locations(record["standardised"]), record.get("scores", {}))


def _record_fitted(fit: PieceFit) -> schema.TableRecord | None:
    """Return the fitted table of the discrete variables, unless a formula gives it."""
    first = fit.factors[0]
    return record_table(first.table) if isinstance(first, Tabulated) else None


def _restore_explicit(
    record: schema.LogLinearPiece, piece: Piece, loglik: float, sizes: Mapping[str, int]
) -> Explicit:
    coding, estimate = _restore_coding(record["coding"]), restore_estimate(record["estimate"])
    zeros = restore_zeros(record["zeros"])
    factor: Factor
    if record["fitted"] is None:
        cells = Table.full(sorted(piece.responses), sizes)
        factor = LogOdds(estimate, coding, cells, zeros).factor(piece)
    else:
        factor = Tabulated(restore_table(record["fitted"]), piece.parents, sizes)
    converged, rank = record["converged"], record["rank"]
    return Explicit(piece, loglik, converged, rank, [factor], coding, estimate, zeros, sizes)


def _record_scaled(fit: Scaled, shared: schema.PieceRecord) -> schema.ScaledPiece:
    return {
        "kind": "junction tree",
        **shared,
        "cliques": [
            {
                "separator": sorted(clique.separator),
                "parent": clique.parent,
                "fitted": record_table(fit.tables[clique.variables]),
            }
            for clique in fit.tree.cliques
        ],
        "log_factors": [
            (sorted(names), record_array(logs)) for names, logs in fit.log_factors.items()
        ],
    }


def _restore_scaled(
    record: schema.ScaledPiece, piece: Piece, loglik: float, sizes: Mapping[str, int]
) -> Scaled:
    cliques, tables = [], {}
    for clique in record["cliques"]:
        table = restore_table(clique["fitted"])
        tables[names := frozenset(table.columns)] = table
        cliques.append(Clique(names, frozenset(clique["separator"]), clique["parent"]))
    logs = {frozenset(names): restore_array(array) for names, array in record["log_factors"]}
    return Scaled(Tree(piece, cliques), sizes, loglik, record["converged"], tables, logs)


def _record_tabulated(fit: TabulatedFit, shared: schema.PieceRecord) -> schema.TabulatedPiece:
    return {
        "kind": "conditional tables",
        **shared,
        "tables": [
            {"table": record_table(factor.table), "parents": sorted(factor.parents)}
            for factor in fit.factors
        ],
        "coding": _record_coding(fit.coding),
        "estimate": record_known(fit.known),
        "rank": int(fit.rank),
    }


def _record_lines(lines: Lines, shared: schema.PieceRecord) -> schema.LinearPiece:
    origins, intercepts = np.hsplit(lines.centres, [len(lines.coding.columns)])
    return {
        "kind": "linear",
        **shared,
        "coding": _record_coding(lines.coding),
        "cells": record_table(lines.cells, counts=False),
        "origins": record_array(origins) if origins.any() else None,
        "intercepts": record_array(intercepts),
        "class_of_cell": lines.class_of_cell.tolist(),
        "classes": [
            {
                "slopes": record_array(slopes),
                "aliases": record_array(aliases),
                "covariance": record_array(covariance),
            }
            for slopes, aliases, covariance in zip(
                lines.slopes, lines.aliases, lines.covariances, strict=True
            )
        ],
    }


def _restore_lines(record: schema.LinearPiece) -> Lines:
    coding, intercepts = _restore_coding(record["coding"]), restore_array(record["intercepts"])
    origins = np.zeros((len(intercepts), len(coding.columns)))
    if record["origins"] is not None:
        origins = restore_array(record["origins"])
    return Lines(
        coding=coding,
        cells=restore_table(record["cells"]),
        centres=np.hstack([origins, intercepts]),
        class_of_cell=np.array(record["class_of_cell"], np.intp),
        slopes=[restore_array(entry["slopes"]) for entry in record["classes"]],
        aliases=[restore_array(entry["aliases"]) for entry in record["classes"]],
        covariances=np.array([restore_array(entry["covariance"]) for entry in record["classes"]]),
    )


def _restore_density(
    record: schema.CanonicalPiece, piece: Piece, sizes: Mapping[str, int]
) -> list[AnyFactor]:
    density = Density(
        names=piece.normals,
        split=variance_groups(piece.terms, piece.normals),
        coding=_restore_coding(record["coding"]),
        estimate=restore_estimate(record["estimate"]),
        cells=Table.full(sorted(piece.responses - piece.continuous), sizes),
        margins=tuple(map(restore_table, record["occupied"])),
        zeros=restore_zeros(record["zeros"]),
    )
    normal = Normal(piece.parents.union(density.cells.columns), piece.normals, density)
    if record["fitted"] is not None:
        return [Tabulated(restore_table(record["fitted"]), piece.parents, sizes), normal]
    if density.cells.columns:
        return [Modelled(density.cells, piece.parents, density.probabilities), normal]
    return [normal]
