"""The effects of an analysis in sentences, which claim association and never cause."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from chaingraph.analysis.overview import Analysis
from chaingraph.errors import listing
from chaingraph.families.base import Fit
from chaingraph.families.effects import Effect, EffectKey, EffectMeasure, Outcome, Portion, Versus
from chaingraph.fitting.chains import step_names
from chaingraph.report.document import Aside, Block, Lead, Notes, Section
from chaingraph.report.effects import per_step
from chaingraph.report.graph.diagram import Diagram
from chaingraph.report.graph.strengths import unequal_variances
from chaingraph.report.numbers import interval, number
from chaingraph.report.summaries.analysis import reversals_shown

_MOST_EDGES = 12
_ADJUSTED = "Each figure is adjusted for the other variables in its heading. "
_FULLY_ADJUSTED = "Each figure is adjusted for the other variables of its block and earlier ones. "
_DASHED = "Each figure is adjusted for earlier blocks, and not for the other responses of its own. "
_ASSOCIATION = (
    "These are associations. The order of the variables was given, not found, and an arrow does "
    "not show a cause."
)


def findings_section(analysis: Analysis, diagram: Diagram) -> Section:
    """Return the strongest associations in sentences, with a caveat on what they mean."""
    blocks: list[Block] = []
    for lead, lines in _findings(analysis, diagram):
        blocks += [Lead(lead), Notes(lines)] if lines else [lead]
    others = [*reversals_shown(analysis), *analysis.close_calls, *analysis.unordered]
    if others:
        blocks += ["Also:", Notes(others)]
    if not blocks:
        blocks.append("The search kept no association. That does not show that there is none.")
    caveat = "These are associations, and do not show causes."
    if len(analysis.selection.rules.reached) > 2 or analysis.fit.model.given:
        caveat = _ASSOCIATION
    if analysis.selection.edges:
        adjusted = _FULLY_ADJUSTED if analysis.allows_for_search else _ADJUSTED
        caveat = (_DASHED if analysis.selection.rules.dashed else adjusted) + caveat
    return Section("Findings", *blocks, Aside(caveat))


def _findings(analysis: Analysis, diagram: Diagram) -> Iterator[tuple[str, list[str]]]:
    """Yield a lead for each response, the last first, with sentences on its strongest edges."""
    effects, left = analysis.fit.effects_by_pair(), _MOST_EDGES
    strength = {
        frozenset(edge[:2]): edge.strength
        for edge in diagram.edges
        if edge.strength and not math.isnan(edge.strength)
    }
    for step in reversed(analysis.steps):
        pairs = [pair for pair in effects if effects[pair][0].key.response in step.model.responses]
        pairs = sorted(pairs, key=lambda pair: (-strength.get(pair, 1), sorted(pair)))[:left]
        left -= len(pairs)
        for name in reversed(step_names(step)):
            if edges := [effects[pair] for pair in pairs if effects[pair][0].key.response == name]:
                neighbours = [
                    other for other in step.variables if other in step.model.adjacency[name]
                ]
                lead = f"{name} is associated with {listing(neighbours, 8)}."
                yield lead, [edge_sentence(step, edge) for edge in edges]
    if (rest := len(analysis.selection.edges) - _MOST_EDGES + left) > 0:
        yield f"The other {rest:,} associations are in the graph, and under each response.", []


def edge_sentence(step: Fit[Any], effects: Sequence[Effect]) -> str:
    """Describe one edge. Of several effects it gives the least and the greatest, or else one."""
    key = effects[0].key
    finite = [per_step(effect, step.locations) for effect in effects if math.isfinite(effect.value)]
    if not finite:
        return (
            f"The association with {key.variable} has no finite estimate, for some cells are empty."
        )
    portions = [key.outcome]
    if isinstance(key.outcome, Portion):
        portions = [Portion.ANY, Portion.AMOUNT]
    sentences = [
        _sizes(step, _of_portion(effects, portion), known)
        for portion in portions
        if (known := _of_portion(finite, portion))
    ]
    if key.pair in unequal_variances(step.model):
        sentences.append("Its variance differs too.")
    if unknown := len(effects) - len(finite):
        sentences.append(f"Empty cells leave {unknown:,} more with no finite estimate.")
    return " ".join(sentences)


def _of_portion(effects: Sequence[Effect], outcome: Outcome) -> Sequence[Effect]:
    """Return the effects on one of the two regressions of an amount with zeros, or else all."""
    return [e for e in effects if e.key.outcome is outcome or not isinstance(outcome, Portion)]


def _sizes(step: Fit[Any], effects: Sequence[Effect], finite: Sequence[Effect]) -> str:
    if len(finite) == 1:
        return f"{_clause(finite[0])}."
    low, *_, high = sorted(finite, key=lambda effect: effect.value)
    if len({(effect.key.contrast, effect.key.outcome) for effect in effects}) == 1:
        first, last = (f"{number(end.figures[0])} at {_where(end.key)}" for end in (low, high))
        span = f"{_comparison(low.key)}, the {_measure(low.key)} goes from {first} to {last}."
        if any(setting.name == low.key.variable for setting in low.key.where):
            return f"{span} These are the slopes of a curve at its quartiles: see its plot."
        if any(setting.continuous for setting in low.key.where):
            return f"{span} These are quartiles: further out it differs more."
        return span
    among = f"{len(finite):,} comparisons with the first level"
    if all(step.variables[name].is_ordered for name in low.key.pair):
        # The furthest levels add up every step between them, and so show the direction.
        return f"{_clause(finite[-1])}. Of {among}, that spans the most levels."
    largest = max(low, high, key=lambda effect: abs(effect.value))
    return f"{_clause(largest)}. That is the largest of {among}."


def _clause(effect: Effect) -> str:
    key, (value, lower, upper) = effect.key, effect.figures
    lead = f"{_comparison(key)}, and {_where(key)}" if key.where else _comparison(key)
    if key.measure.is_ratio:
        estimate, limits = interval(value, lower, upper)
        subject = f"odds of {_outcome(key)} are" if _has_odds(key) else f"{_mean(key)} is"
        change = f"the {subject} {estimate} times as high"
    else:
        estimate, limits = interval(abs(value), *sorted([abs(lower), abs(upper)]))
        if lower < 0 < upper:
            limits = f"{number(-lower)} lower to {number(upper)} higher"
        change = f"the {_mean(key)} is {estimate} {'higher' if value >= 0 else 'lower'}"
    if not math.isfinite(upper - lower):
        return f"{lead}, {change}"
    return f"{lead}, {change} (95% interval {limits})"


def _comparison(key: EffectKey) -> str:
    if isinstance(key.contrast, Versus):
        return f"Where {key.variable} is {_against(key.contrast)}"
    step = key.contrast.step if key.contrast else None
    return f"For each step of {step or 1:,g} in {key.variable}"


def _measure(key: EffectKey) -> str:
    if _has_odds(key):
        return f"odds ratio of {_outcome(key)}"
    return f"{'ratio' if key.measure.is_ratio else 'difference'} in the {_mean(key)}"


def _has_odds(key: EffectKey) -> bool:
    return key.measure is EffectMeasure.ODDS_RATIO


def _mean(key: EffectKey) -> str:
    return f"mean of {key.label}{' above 0' if key.outcome is Portion.AMOUNT else ''}"


def _outcome(key: EffectKey) -> str:
    if isinstance(key.outcome, Versus):
        return f"{key.response} being {_against(key.outcome)}"
    if key.outcome is Portion.ANY:
        return f"{key.response} being above 0"
    return f"a higher level of {key.response}"


def _against(contrast: Versus) -> str:
    return f"{contrast.level} rather than {contrast.reference}"


def _where(key: EffectKey) -> str:
    return ", ".join(map(str, key.where))
