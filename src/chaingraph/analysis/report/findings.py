"""The effects of an analysis in sentences, which claim association and never cause."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from chaingraph.display.numbers import interval, number
from chaingraph.errors import listing
from chaingraph.families.base import Fit
from chaingraph.families.effects import FIGURES, per_step
from chaingraph.families.strengths import linear_scale, unequal_variances

if TYPE_CHECKING:
    from chaingraph.analysis.overview import Analysis

_MOST_EDGES = 12


def findings(analysis: "Analysis") -> Iterator[tuple[str, list[str]]]:
    """For the last responses first, a lead and a sentence for each of the strongest edges."""
    effects, left = analysis.fit.effects_by_pair(), _MOST_EDGES
    strength = {
        frozenset(e[:2]): e.strength
        for e in analysis.diagram().edges
        if e.strength and not math.isnan(e.strength)
    }
    for step in reversed(analysis.steps):
        own = [
            pair
            for pair in effects
            if pair <= step.variables.keys() and pair & step.model.responses
        ]
        own = sorted(own, key=lambda pair: (-strength.get(pair, 1), sorted(pair)))[:left]
        left -= len(own)
        for name in (
            name for name in reversed(list(step.variables)) if name in step.model.responses
        ):
            if rows := [
                effects[pair][0] for pair in own if effects[pair][0]["response"].iloc[0] == name
            ]:
                neighbours = [
                    other for other in step.variables if other in step.model.adjacency[name]
                ]
                lead = f"{name} is associated with {listing(neighbours, 8)}."
                yield lead, [sentence(step, own) for own in rows]
    if (rest := len(analysis.selection.edges) - _MOST_EDGES + left) > 0:
        yield f"The other {rest:,} associations are in the graph, and under each response.", []


def sentence(step: Fit[Any], effects: pd.DataFrame) -> str:
    """Of one edge. Of several effects it gives the least and the greatest, or else one."""
    rows = per_step(effects, step.locations)
    rows = rows.assign(size=linear_scale(rows)["estimate"]).sort_values("size", kind="stable")
    response, variable = rows["response"].iat[0], rows["variable"].iat[0]
    spread = " Its variance differs too." * ({response, variable} in unequal_variances(step.model))
    finite = [_Effect(step, row) for row in rows[np.isfinite(rows["size"])].to_dict("records")]
    if not finite:
        return f"The association with {variable} has no finite estimate, for some cells are empty."
    unknown = len(rows) - len(finite)
    rest = spread + f" Empty cells leave {unknown:,} more with no finite estimate." * bool(unknown)
    if len(finite) == 1:
        return f"{finite[0].clause}.{rest}"
    low, high = finite[0], finite[-1]
    if rows["contrast"].nunique() == rows["outcome"].nunique() == 1:
        first, last = (
            f"{number(own.row['estimate'])} at {own.row['where']}" for own in (low, high)
        )
        numeric = any(
            part.partition(" = ")[0] in step.locations for part in low.row["where"].split(", ")
        )
        quartiles = " These are quartiles: further out it differs more." * numeric
        return f"{low.comparison}, the {low.measure} goes from {first} to {last}.{quartiles}{rest}"
    if all(
        step.variables[name].is_ordered for name in (response, variable) if name in step.variables
    ):
        # The furthest levels add up every step between them, and so show the direction.
        furthest = _Effect(step, rows[np.isfinite(rows["size"])].sort_index().iloc[-1].to_dict())
        among = f"Of {len(finite):,} comparisons with the first level, that spans the most levels."
        return f"{furthest.clause}. {among}{rest}"
    largest = max(low, high, key=lambda own: abs(own.row["size"]))
    among = f"{len(finite):,} comparisons with the first level"
    return f"{largest.clause}. That is the largest of {among}.{rest}"


@dataclass(frozen=True)
class _Effect:
    step: Fit[Any]
    row: dict[Any, Any]

    @property
    def clause(self) -> str:
        row = self.row
        lead = self.comparison + f", and {row['where']}" * bool(row["where"])
        value, lower, upper = (row[name] for name in FIGURES)
        if row["outcome"]:
            estimate, limits = interval(value, lower, upper)
            change = f"the odds of {self._outcome} are {estimate} times as high"
        else:
            estimate, limits = interval(abs(value), *sorted([abs(lower), abs(upper)]))
            if lower < 0 < upper:
                limits = f"{number(-lower)} lower to {number(upper)} higher"
            change = (
                f"the mean of {row['response']} is {estimate} {'higher' if value >= 0 else 'lower'}"
            )
        return f"{lead}, {change}" + f" (95% interval {limits})" * math.isfinite(upper - lower)

    @property
    def comparison(self) -> str:
        name, contrast = self.row["variable"], self.row["contrast"]
        if self.step.variables[name].is_discrete:
            return f"Where {name} is {self._against(name, contrast)}"
        return f"For each step of {contrast.removeprefix('per ').replace('unit', '1')} in {name}"

    @property
    def measure(self) -> str:
        if self.row["outcome"]:
            return f"odds ratio of {self._outcome}"
        return f"difference in the mean of {self.row['response']}"

    @property
    def _outcome(self) -> str:
        name = self.row["response"]
        if getattr(self.step, "thresholds", None) is not None:
            return f"a higher level of {name}"
        return f"{name} being {self._against(name, self.row['outcome'])}"

    def _against(self, name: str, contrast: str) -> str:
        reference = self.step.variables[name].labels[0]
        return f"{contrast.removesuffix(f' vs {reference}')} rather than {reference}"
