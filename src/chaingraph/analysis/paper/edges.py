"""The table of a network: each edge with its strength, its test and its effects."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from chaingraph.analysis.crude import Adjustment
from chaingraph.analysis.hiding import is_nearly_all_different, withholding
from chaingraph.analysis.paper.contrasts import contrasts_of
from chaingraph.data.design import DesignSize
from chaingraph.errors import DataError
from chaingraph.families.effects import Effect
from chaingraph.fitting.chains import step_fits
from chaingraph.notes import Note, inform
from chaingraph.numerics.tables.table import Location
from chaingraph.results import Noted, Result, plain
from chaingraph.search.adaptive.selection import AdaptiveSelection
from chaingraph.search.chosen import Selection
from chaingraph.search.resampling import Stability
from chaingraph.structure.names import Variables

_FIGURES = ["strength", "p_value", "share"]


class EdgeRow(NamedTuple):
    """One edge. `share` is that of the resamples that found it, or NaN if there were none."""

    response: str
    variable: str
    strength: float
    p_value: float
    share: float
    effects: Sequence[Adjustment]
    averaged: Sequence[Effect]  # over the people, if the effects differ between settings


@dataclass(frozen=True, repr=False)
class EdgesTable(Result, Noted):
    """This holds the edges of an analysis, the strongest first. `save_tables` writes them out."""

    rows: Sequence[EdgeRow]
    places: Mapping[str, Location]
    labels: Mapping[str, str]
    design: DesignSize | None
    remarks: Sequence[Note]
    row_word: str | None = None

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each edge. Its effects are in the `edges` of the analysis.

        Returns:
            A dataframe with each edge's `strength`, its `p_value`, and the `share` of resamples
            that found it.

        Examples:
            >>> import chaingraph as cg
            >>> analysis = cg.analyse(cg.example("nhefs"), order="quit < gain", resamples=0)
            >>> analysis.edges_table().to_frame()["variable"].tolist()
            ['quit']
        """
        columns = ["response", "variable", *_FIGURES]
        return pd.DataFrame([row[: len(columns)] for row in self.rows], columns=columns)

    def to_dict(self) -> dict[str, Any]:
        design = self.design and self.design._asdict()
        return plain(table=self.to_frame(), design=design) | self._plain("labels", "notes")


def table_of_edges(
    selection: Selection,
    adjustments: Sequence[Adjustment],
    strengths: Mapping[Variables, float],
    tests: pd.DataFrame | None,
    stability: Stability | None,
) -> EdgesTable:
    """Return the table of an analysis. A figure that it skipped for size is NaN."""
    if not selection.edges:
        raise DataError(
            "The search kept no edge, so there is no table of edges.",
            "`effects_table` has every pair, with or without an edge.",
        )
    data, fit = selection.data, selection.fit
    withheld = [name for name in fit.variables if is_nearly_all_different(data, name)]
    effects: dict[Variables, list[Adjustment]] = defaultdict(list)
    for row in adjustments:
        key = row.adjusted.key
        if key.pair.union(held.name for held in key.where).isdisjoint(withheld):
            effects[key.pair].append(row)
    tested = [] if tests is None else tests.to_dict("records")
    p_values = {frozenset([test["response"], test["variable"]]): test["p_value"] for test in tested}
    blocks = enumerate(selection.rules.blocks, start=1)
    block_of = {name: number for number, block in blocks for name in block}

    def row_of(pair: Variables) -> EdgeRow:
        variable, response = sorted(pair, key=lambda name: (block_of.get(name, 0), name))
        if effects[pair]:
            key = effects[pair][0].adjusted.key
            variable, response = key.variable, key.response
        share = stability.share(pair) if stability else math.nan
        strength, p_value = strengths.get(pair, math.nan), p_values.get(pair, math.nan)
        varies = any(row.adjusted.key.where for row in effects[pair])
        averaged = _averaged(selection, response, variable) if varies else []
        return EdgeRow(response, variable, strength, p_value, share, effects[pair], averaged)

    rows = sorted(
        map(row_of, selection.edges),
        key=lambda row: (-np.nan_to_num(row.strength), row.response, row.variable),
    )
    remarks = [*_adjustment_notes(selection), inform("edges of", n=selection.n)]
    if lost := data.n - selection.n:
        remarks.append(inform("not in edges", lost=lost))
    return EdgesTable(
        rows,
        fit.locations,
        data.labels_of(fit.variables),
        fit.design,
        withholding(remarks, data, withheld),
        data.row_word,
    )


def _averaged(selection: Selection, response: str, variable: str) -> list[Effect]:
    """Return the mean of an edge's adjusted effect, which its crude figure can be compared with."""
    if not isinstance(selection, AdaptiveSelection):
        return []
    source = selection.adjusted[response]
    return [
        effect
        for fit, _ in source.serving([variable])
        if fit
        for model in fit.mean_models()
        for effect in contrasts_of(fit, model, variable, source.rows(fit.model).data).effects
    ]


def _adjustment_notes(selection: Selection) -> list[Note]:
    """Return the notes on what the figures are adjusted for, and on whom they rest."""
    if not selection.rules.adaptive:
        return [inform("edges by likelihood")]
    notes = [inform("edges given earlier" if selection.rules.dashed else "edges given all")]
    if copies := max(step.errors.imputations for step in step_fits(selection.fit)):
        notes.append(inform("edges imputed", copies=copies))
    elif any(map(selection.data.missing, selection.fit.variables)):
        notes.append(inform("edges on complete rows"))
    return notes
