"""The findings of an analysis in plain sentences, which claim association and never cause."""

import math
import re
from collections.abc import Callable, Collection
from itertools import islice

import numpy as np
import pandas as pd

from chaingraph.analysis.by_regressions import AdaptiveAnalysis
from chaingraph.analysis.overview import Analysis
from chaingraph.data.dataset import Data
from chaingraph.errors import listing
from chaingraph.families.effects import Effect, EffectKey, Share, Versus
from chaingraph.report.document import Aside, Block, Notes
from chaingraph.report.numbers import interval, number
from chaingraph.report.summaries.edge_sentences import edge_sentence
from chaingraph.report.words import called
from chaingraph.search.adaptive.adjusted import Typical
from chaingraph.structure.names import Variables

_COLUMNS = ("response", "variable: from, to", "average: from, to", "change (95% interval)")
_EVENTS = ("1", "true", "yes")  # levels that say that a variable's own name has happened
_NO_EVENT = r"\b(sex|gender|race|group|arm|type|status)\b"  # though it may be coded 0 and 1


def ranked_edges(analysis: Analysis) -> list[Variables]:
    """Return the edges, the strongest first. Those of the last responses count for more."""
    blocks, strengths = analysis.selection.rules.blocks, analysis.strengths or {}
    place = {name: number for number, block in enumerate(blocks, start=1) for name in block}
    outcome = analysis.question and analysis.question.outcome

    def interest(pair: Variables) -> float:
        lateness = max(place.get(name, 0) for name in pair) / len(blocks)
        strength = np.nan_to_num(strengths.get(pair, 0.0))
        return float(strength * lateness**3 * (3 if outcome in pair else 1))

    return sorted(analysis.selection.edges, key=lambda pair: (-interest(pair), sorted(pair)))


def finding(analysis: Analysis, pair: Variables) -> str:
    """Return a sentence on one edge, with absolute figures if the analysis has them."""
    name = called(analysis.data.labels)
    if isinstance(analysis, AdaptiveAnalysis):
        if typical := analysis.typical(pair):
            return _sentence(typical, analysis.data, name)
    elif effects := analysis.effects_by_pair.get(pair):
        step = next(s for s in analysis.steps if effects[0].key.response in s.model.responses)
        return f"{name(effects[0].key.label)}: {edge_sentence(step, effects)}"
    return f"The data do not determine how {listing(map(name, sorted(pair)))} go together."


def findings_blocks(analysis: Analysis, most: int) -> list[Block]:
    """Return sentences on the edges that matter most, and what they are adjusted for."""
    if not (edges := ranked_edges(analysis)):
        return ["The search kept no association. That does not show that there is none."]
    question, rules = analysis.question, analysis.selection.rules
    answered = frozenset(question[:2] if question else ())
    lines = [finding(analysis, pair) for pair in islice((e for e in edges if e != answered), most)]
    if question and answered not in analysis.selection.edges:
        exposure, outcome = map(called(analysis.data.labels), question[:2])
        lines.append(
            f"The graph has no edge from {exposure} to {outcome}. "
            "The effect above does not rest on the graph."
        )
    held = "the rest of its block and earlier ones" if rules.ordered else "all the other variables"
    if rules.dashed:
        held = "earlier blocks alone"
    elif not analysis.allows_for_search:
        held = "the other variables in its model, but not for the search"
    return [Notes(lines), Aside(f"These are associations, and not causes. Each allows for {held}.")]


def edge_table(analysis: AdaptiveAnalysis, responses: Collection[str]) -> pd.DataFrame:
    """Return a row for each edge of some responses, with its one average effect."""
    name, strengths, rows = called(analysis.data.labels), analysis.strengths, []
    for response in filter(responses.__contains__, analysis.data.variables):
        pairs = {frozenset([response, n]): n for n in analysis.selection.reported(response, True)}
        found = analysis.typical_of(response)
        for pair in sorted(pairs, key=lambda pair: -strengths.get(pair, 0.0)):
            row = {"response": name(response), "variable: from, to": name(pairs[pair])}
            remark = "no average is determined"
            if typical := found[pair]:
                row, remark = _figures(typical, name), _variation(typical, name)
            share = f"{analysis.stability.share(pair):.0%}" if analysis.stability else ""
            rows.append(dict.fromkeys(_COLUMNS, "") | row | {"found in": share, "note": remark})
    table = pd.DataFrame(rows, dtype=object).replace("", None).dropna(axis="columns", how="all")
    table = table.fillna("")
    if len(table):
        table["response"] = table["response"].mask(
            table["response"] == table["response"].shift(), ""
        )
    return table


def _figures(typical: Typical, name: Callable[[str], str]) -> dict[str, str]:
    key, (estimate, limits) = typical.effect.key, difference(typical.effect)
    cells = (
        subject(key, name).removeprefix("mean "),
        f"{name(key.variable)}: {' to '.join(_ends(key))}",
        " to ".join(absolute(side, key) for side in typical.sides),
        f"{estimate} ({limits})",
    )
    return dict(zip(_COLUMNS, cells, strict=True))


def is_chance(key: EffectKey) -> bool:
    return isinstance(key.outcome, Versus | Share)


def subject(key: EffectKey, name: Callable[[str], str]) -> str:
    """Say what is averaged: "chance of death", "mean weight"."""
    response = name(key.response)
    is_event = isinstance(key.outcome, Versus) and str(key.outcome.level).casefold() in _EVENTS
    if is_event and not re.search(_NO_EVENT, response, re.IGNORECASE):
        return f"chance of {response}"
    if isinstance(key.outcome, Versus | Share):
        return f"chance that {response} is {key.outcome.level}"
    return f"mean {response}{' score' if key.outcome else ''}"


def absolute(value: float, key: EffectKey) -> str:
    return f"{value:.1%}" if is_chance(key) and math.isfinite(value) else number(value)


def _sentence(typical: Typical, data: Data, name: Callable[[str], str]) -> str:
    key = typical.effect.key
    before, after = (absolute(side, key) for side in typical.sides)
    (first, second), variable = _ends(key), name(key.variable)
    levels = data.sizes.get(key.variable)
    if not levels or (
        levels > 2 and data.variables[key.variable].is_ordered and typical.among == 1
    ):
        verb = "rises" if typical.effect.value > 0 else "falls"
        change = f"{verb} from {before} to {after} as {variable} goes from {first} to {second}"
    else:
        change = f"is {after} where {variable} is {second}, and {before} where it is {first}"
    estimate, limits = difference(typical.effect)
    unit = " point" if estimate in ("1", "-1") else " points"
    size = f"a difference of {estimate}" + (unit if is_chance(key) else "")
    asides = filter(None, [size, f"95% interval {limits}", _variation(typical, name)])
    return f"The {subject(key, name)} {change} ({'; '.join(asides)})."


def difference(effect: Effect) -> tuple[str, str]:
    """Write a change, in points if it is of a chance, to the decimals that its error warrants."""
    figures = [(100 if is_chance(effect.key) else 1) * figure for figure in effect.figures]
    half_width = (figures[2] - figures[1]) / 2
    if not 1e-4 < half_width < 1e7:
        return interval(*figures)
    decimals = max(0, 1 - math.floor(math.log10(half_width)))
    estimate, lower, upper = (f"{figure:z,.{decimals}f}" for figure in figures)
    return estimate, f"{lower} to {upper}"


def _ends(key: EffectKey) -> list[str]:
    assert isinstance(key.contrast, Versus)
    ends = key.contrast.reference, key.contrast.level
    return [f"{end:,.10g}" if isinstance(end, float) else str(end) for end in ends]


def _variation(typical: Typical, name: Callable[[str], str]) -> str:
    """Say how the effect differs from the one average that is shown."""
    remarks = ["curved"] if typical.is_curved else []
    if typical.modifiers:
        remarks.append(f"varies with {listing(map(name, typical.modifiers), 2)}")
    if typical.among > 1:
        remarks.append(f"clearest of {typical.among:,} comparisons")
    return "; ".join(remarks)
