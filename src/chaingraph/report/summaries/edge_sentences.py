"""An edge in a sentence on the scale of its link, for an analysis that has no average effects."""

import math
from collections.abc import Sequence
from typing import Any

from chaingraph.analysis.round_steps import per_step
from chaingraph.families.base import Fit
from chaingraph.families.effects import Effect, EffectKey, EffectMeasure, Outcome, Portion, Versus
from chaingraph.report.graph.strengths import unequal_variances
from chaingraph.report.numbers import interval, number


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
