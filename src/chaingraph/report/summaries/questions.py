"""Summaries of the effect of one exposure, and of the differences between groups."""

import math
from collections.abc import Callable, Iterator, Sequence

import pandas as pd

from chaingraph.analysis.exposure.answer import ExposureContrast, ExposureEffect
from chaingraph.analysis.groups import GroupComparison, PairInGroups
from chaingraph.analysis.hiding import code_numbers, hiding, with_codes_numbered
from chaingraph.analysis.round_steps import per_step
from chaingraph.errors import listing
from chaingraph.families.effects import EffectMeasure, Portion, Versus
from chaingraph.notes import Note, Severity
from chaingraph.report.document import Block, Caption, Facts, Lead, Notes, Section, notes_section
from chaingraph.report.numbers import interval, number, p_figure, p_text
from chaingraph.report.office.cells import FOOTNOTES
from chaingraph.report.summaries.data import design_text, rows_heading, rows_text
from chaingraph.report.summaries.findings import absolute, difference, is_chance, subject
from chaingraph.report.summary import Summary
from chaingraph.report.words import called, of_rows
from chaingraph.results import rows_called, worded

_MOST_PAIRS = 15
_METHOD = (
    "The exposure was set to each value for all, and the predictions of a regression were "
    "averaged. The intervals are robust, and allow for the sampling of the people."
)


def exposure_summary(answer: ExposureEffect) -> Summary:
    models = Facts(
        {"Regression": answer.models[0], "With mediators": next(iter(answer.models[1:]), None)}
    )
    return Summary(
        _title(answer),
        Section("", *answer_blocks(answer, always_tabled=True)),
        Section("Method", of_rows(_METHOD), models),
        *notes_section(worded(note for note in answer.remarks if note not in _doubts(answer))),
    )


def answer_section(answer: ExposureEffect) -> Section:
    return Section(_title(answer), *answer_blocks(answer))


def answer_blocks(answer: ExposureEffect, always_tabled: bool = False) -> list[Block]:
    """Return the effect in a sentence and a table, and what it would take to read it as a cause."""
    question, name = answer.question, called(answer.labels)
    found = _per_step(answer)
    facts = {
        "Adjusted for": listing(map(name, question.confounders), 30) or "nothing",
        "Mediators": listing(map(name, question.mediators), 30) or None,
        rows_heading(answer.design): answer.n,
        "Design": answer.design and design_text(answer.design),
    }
    doubts = worded(_doubts(answer))
    blocks: list[Block] = [Lead(_headline(_leading(answer), name)), Notes(doubts)]
    if always_tabled or len(found) > 1:
        caption = "Each path and contrast" if len(found) > 1 else "The effect"
        blocks += [Caption(caption), _table(found, question.by and name(question.by))]
    if interaction := _interaction(answer):
        blocks.append(interaction)
    return [*blocks, Facts(facts), " ".join(_assumptions(answer))]


def answer_table(answer: ExposureEffect) -> dict[str, pd.DataFrame]:
    """Return the effect as one table for a paper, under its caption."""
    answer = with_codes_numbered(answer, code_numbers(answer.variables))
    question, name = answer.question, called(answer.labels)
    with rows_called(answer.row_word):
        footnotes = [
            f"Among {rows_text(answer.n, answer.design)}, adjusted for "
            f"{listing(map(name, question.confounders), 30) or 'nothing'}.",
            of_rows(_METHOD),
        ]
        if question.mediators:
            footnotes.append(f"The mediators are {listing(map(name, question.mediators), 30)}.")
        if answer.design:
            footnotes.append(f"The design has {design_text(answer.design)}.")
        footnotes += worded(note for note in answer.remarks if note.code == "imputed")
        footnotes += [_interaction(answer), *worded(_doubts(answer)), *_assumptions(answer)]
    hide = hiding(answer.variables)
    table = _table(_per_step(answer), question.by and name(question.by)).map(hide)
    table = table.rename(
        columns=lambda heading: heading if heading == "p" else heading.capitalize()
    )
    table.attrs[FOOTNOTES] = hide(" ".join(filter(None, footnotes)))
    return {_title(answer): table}


def _title(answer: ExposureEffect) -> str:
    exposure, outcome = map(called(answer.labels), answer.question[:2])
    return f"The effect of {exposure} on {outcome}"


def _per_step(answer: ExposureEffect) -> list[ExposureContrast]:
    spread = answer.exposure_spread
    places = {answer.question.exposure: spread} if spread else {}
    return [each._replace(effect=per_step(each.effect, places)) for each in answer.found]


def _totals(answer: ExposureEffect) -> list[ExposureContrast]:
    """Return the total effect of each contrast, for everyone and on the first outcome."""
    found = _per_step(answer)
    outcome = found[0].effect.key.outcome
    return [
        each
        for each in found
        if each.path == "total" and each.group is None and each.effect.key.outcome == outcome
    ]


def _leading(answer: ExposureEffect) -> ExposureContrast:
    """Return the effect for the headline. Of an ordered exposure it spans all the levels."""
    return _totals(answer)[-1 if answer.variables[answer.question.exposure].ordinal else 0]


def _interaction(answer: ExposureEffect) -> str:
    by, p_value = answer.question.by, answer.p_interaction
    if by is None or p_value is None or math.isnan(p_value):
        return ""
    measure = answer.found[0].effect.key.measure.value
    return (
        f"Test of the same total {measure} in each group of {called(answer.labels)(by)}: "
        f"{p_text(p_value)}."
    )


def _doubts(answer: ExposureEffect) -> list[Note]:
    """Return the notes that bear on the answer. Those on reading are passed on beneath it."""
    own = (note for note in answer.remarks if note not in answer.reading_remarks)
    return [note for note in own if note.severity is not Severity.INFORMATION]


def _headline(found: ExposureContrast, name: Callable[[str], str]) -> str:
    key, (before, after) = found.effect.key, found.means
    estimate, limits = interval(*found.effect.figures)
    if key.measure is EffectMeasure.RISK_DIFFERENCE:
        estimate, limits = difference(found.effect)
        estimate += " percentage point" if estimate in ("1", "-1") else " percentage points"
    measure = "mean difference" if key.measure is EffectMeasure.SLOPE else key.measure.value
    what, exposure = subject(key, name), name(key.variable)
    if math.isnan(found.effect.value):
        return f"The data do not determine the effect of {exposure} for everyone."
    figures = f"{measure} of {estimate} (95% interval {limits}, {p_text(found.effect.p_value)})"
    if isinstance(key.contrast, Versus):
        return (
            f"The {what} would be {absolute(after, key)} if {exposure} were "
            f"{key.contrast.level} for all, and {absolute(before, key)} if it were "
            f"{key.contrast.reference}. That is {'an' if measure[0] == 'o' else 'a'} {figures}."
        )
    step = key.contrast.step if key.contrast else None
    return (
        f"The average slope of the {what}, for each {step or 1:,g} of {exposure}, is "
        f"{'an' if measure[0] == 'o' else 'a'} {figures}."
    )


def _table(found: Sequence[ExposureContrast], by: str | None) -> pd.DataFrame:
    average = "risk" if is_chance(found[0].effect.key) else "mean"
    sides = [f"{average} at reference", f"{average} if exposed"]
    if any(each.path != "total" for each in found):  # a path starts or ends between those two
        sides = ["from", "to"]

    def row(each: ExposureContrast) -> dict[str, str]:
        key, effect = each.effect.key, each.effect
        means = [absolute(mean, key) for mean in each.means]
        in_points = key.measure is EffectMeasure.RISK_DIFFERENCE
        estimate, limits = difference(effect) if in_points else interval(*effect.figures)
        return {
            "group": "everyone" if each.group is None else f"{by} = {each.group}",
            "outcome": key.texts[1],
            "contrast": str(key.contrast),
            "effect": each.path,
            **(dict(zip(sides, means, strict=True)) if isinstance(key.contrast, Versus) else {}),
            key.measure.value + (", in points" if in_points else ""): estimate,
            "95% interval": limits,
            "p": p_figure(effect.p_value),
        }

    table = pd.DataFrame(map(row, found))
    alike = [name for name in ("group", "outcome", "effect") if table[name].nunique() == 1]
    return table.drop(columns=alike)


def _assumptions(answer: ExposureEffect) -> Iterator[str]:
    exposure, outcome = map(called(answer.labels), answer.question[:2])
    confounders, mediators = answer.question[2:4]
    nothing = "nothing else" if confounders else "nothing"
    yield (
        f"This is the causal effect only if the order is right, and {nothing} affects both "
        f"{exposure} and {outcome}."
    )
    if mediators:
        yield (
            f"The split into direct and indirect also needs that nothing else affects both a "
            f"mediator and {exposure} or {outcome}."
        )
    leading = _leading(answer)
    of_estimate, of_interval = leading.e_values
    if not math.isfinite(of_estimate):
        return
    effect, limit = "the total effect", ""
    if answer.exposure_spread:
        effect += f" for a rise of one standard deviation in {exposure}"
    elif len(_totals(answer)) > 1:
        effect += f" of {leading.effect.key.contrast}"
    if of_interval > 1:
        limit = f", and {number(of_interval, 2)} to bring its interval to no effect"
    yield (
        f"A hidden confounder would need risk ratios of {number(of_estimate, 2)} with both to "
        f"explain away {effect} (the E-value){limit}."
    )


def groups_summary(comparison: GroupComparison) -> Summary:
    adjusted, pairs = comparison.adjusted.tolist(), comparison.pairs
    name = called(comparison.labels)
    differing = [
        f"{name(pair.response)} with {name(pair.variable)}"
        for pair, p_value in zip(pairs, adjusted, strict=True)
        if p_value < 0.05
    ]
    verdict = "differ" if comparison.p_value < 0.05 else "show no evidence of differing"
    lead = f"The dependences {verdict} by {name(comparison.by)} ({p_text(comparison.p_value)})."
    which = f"Allowing for the number of pairs, these differ: {listing(differing)}."
    groups = listing(f"{level} ({n:,})" for level, n in comparison.groups.items())

    def row(pair: PairInGroups, p_adjusted: float) -> list[str]:
        effects = {k: per_step(effect, comparison.places) for k, effect in pair.effects.items()}
        key = next((effect.key for effect in effects.values()), None)
        outcome = f" of {key.outcome}" if key and isinstance(key.outcome, Versus | Portion) else ""
        figures = (effects[k].figures[0] if k in effects else math.nan for k in comparison.groups)
        measure = f"{key.measure.value}{outcome}, {key.contrast}" if key else ""
        return [
            *map(name, pair[:2]),
            measure,
            *map(number, figures),
            *map(p_figure, (pair.p_value, p_adjusted)),
        ]

    groups_columns = [f"{comparison.by} = {level}" for level in comparison.groups]
    table = pd.DataFrame(
        map(row, pairs[:_MOST_PAIRS], adjusted),
        columns=["response", "variable", "measure", *groups_columns, "p", "adjusted p"],
    )
    more = len(pairs) - _MOST_PAIRS
    rest = f"… and {more:,} more, which `.edges` and --json give." if more > 0 else ""
    table.attrs[FOOTNOTES] = rest
    return Summary(
        f"Dependences by {comparison.by}",
        Section("", Lead(lead), which if differing else "", Facts({"Groups": groups})),
        Section("Each pair", table, rest),
        *notes_section(comparison.notes),
    )
