"""The effects of an analysis in sentences, which claim association and never cause."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pandas as pd

from chaingraph.display.numbers import interval, number
from chaingraph.errors import listing
from chaingraph.families.base import Fit
from chaingraph.families.effects import FIGURES, per_step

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
    """Of one edge. If it has several effects, the least and the greatest."""
    rows = per_step(effects, step.locations)
    known = rows.dropna(subset="estimate").sort_values("estimate", kind="stable").to_dict("records")
    if not known:
        return f"The data do not determine the effect of {rows['variable'].iat[0]}."
    if len(rows) == 1 or len(known) == 1:
        return _clause(known[0]) + "."
    alike = rows["contrast"].nunique() == rows["outcome"].nunique() == 1
    if alike:
        first, last = (
            f"{number(row['estimate'])} (at {row['where']})" for row in (known[0], known[-1])
        )
        return f"{_comparison(known[0])}, the {_measure(known[0])} ranges from {first} to {last}."
    middle = 1 if known[0]["measure"].endswith("ratio") else 0
    low, high = known[0]["estimate"], known[-1]["estimate"]
    furthest = known[0] if (low * high < 1 if middle else low + high < 0) else known[-1]
    return f"{_clause(furthest)}: the largest of {len(rows):,} comparisons."


def _clause(row: dict[Any, Any]) -> str:
    where = f", where {row['where']}" * bool(row["where"])
    value, lower, upper = (row[name] for name in FIGURES)
    if row["measure"] in ("slope", "mean difference"):
        shown = (value, lower, upper) if value >= 0 else (-value, -upper, -lower)
        estimate, limits = interval(*shown)
        change = (
            f"the mean of {row['response']} is {estimate} {'higher' if value >= 0 else 'lower'}"
        )
    elif not 0 < value < math.inf:
        return f"{_comparison(row)}{where}, the {_measure(row)} runs off to {number(value)}"
    else:
        estimate, limits = interval(value, lower, upper)
        change = f"the odds of {_outcome(row)} are {estimate} times as high"
    return f"{_comparison(row)}{where}, {change}" + f" (95% interval {limits})" * math.isfinite(
        upper - lower
    )


def _comparison(row: dict[Any, Any]) -> str:
    name, contrast = row["variable"], row["contrast"]
    if contrast.startswith("per ") and " vs " not in contrast:
        return f"Per {contrast.removeprefix('per ').replace('unit', '1')} more of {name}"
    return f"Where {name} is {contrast.replace(' vs ', ' rather than ', 1)}"


def _outcome(row: dict[Any, Any]) -> str:
    if row["outcome"] == "higher vs lower":
        return f"a higher level of {row['response']}"
    return f"{row['response']} being {row['outcome'].replace(' vs ', ' rather than ', 1)}"


def _measure(row: dict[Any, Any]) -> str:
    return (
        f"odds ratio of {_outcome(row)}"
        if row["outcome"]
        else f"difference in the mean of {row['response']}"
    )
