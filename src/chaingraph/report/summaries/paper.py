"""The tables of a paper, set out as journals print them."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import pandas as pd

from chaingraph.analysis.crude import Adjustment
from chaingraph.analysis.paper.description import Described, Description, Shares, Spread
from chaingraph.analysis.paper.edges import EdgeRow, EdgesTable
from chaingraph.analysis.paper.effects import EffectsTable, Panel, Predictor, Row, Tally
from chaingraph.analysis.round_steps import per_step
from chaingraph.data.design import DesignSize
from chaingraph.families.effects import (
    Effect,
    EffectKey,
    EffectMeasure,
    Higher,
    PerStep,
    Portion,
    Versus,
)
from chaingraph.notes import Note, Severity
from chaingraph.report.document import REFERENCE, Aside, Caption, Section, notes_section
from chaingraph.report.numbers import number
from chaingraph.report.office.cells import FOOTNOTES, INDENT
from chaingraph.report.summaries.data import rows_heading
from chaingraph.report.summary import Summary
from chaingraph.report.words import called, unshared
from chaingraph.results import worded

_MOST_DECIMALS, _LARGEST = 6, 1e9  # past which a figure is written with an exponent
_SHORT = 20  # characters of a label that can stand above each group
_OF_THE_TABLE = ("levels withheld", "only overall", "subset")
_EDGE_HEADINGS = ["Response", "Variable", "Strength", "p", "Found in", "Outcome", "Contrast"]
_EDGE_HEADINGS += ["Measure", "Crude", "Adjusted (95% CI)"]
_COMMON_TO_EDGES = {
    "Measure": "The measure of each effect is the {}.",
    "Outcome": "The outcome of each effect is: {}.",
}


def description_summary(description: Description) -> Summary:
    by, groups, labels = description.by, description.groups, unshared(description.labels)
    unit = rows_heading(description.design).lower()
    caption, headings = f"Characteristics of the {unit}", ["Characteristic", "Overall"]
    if by is not None:
        label = labels.get(by, by)
        caption += f", by {label}"
        headings += (
            f"{label}: {level}" if len(label) <= _SHORT else f"{level}" for level in groups
        )
    sizes = [description.n, *groups.values()]
    rows: list[list[object]] = [[f"Number of {unit}", *sizes, ""]]
    for each in description.described:
        rows += _described_rows(each, labels.get(each.name, each.name), sizes)
    table = pd.DataFrame(rows, columns=[*headings, "SMD"], dtype=object)
    footnotes, others = list(_description_footnotes(description)), list[Note]()
    for note in description.remarks:
        if note.code in _OF_THE_TABLE:
            footnotes += _in_labels([note], labels)
        elif note.severity is not Severity.INFORMATION:
            footnotes += worded([note])  # its advice names the column, which a label would not
        else:
            others.append(note)
    shown = table if len(groups) > 1 else table.iloc[:, :-1]
    return Summary(
        "Description", _section(caption, shown, footnotes), *notes_section(worded(others))
    )


def _described_rows(each: Described, label: str, sizes: Sequence[int]) -> Iterator[list[object]]:
    smd = _fixed(each.smd, 2)
    spreads = [column for column in each.columns if isinstance(column, Spread)]
    shares = [column for column in each.columns if isinstance(column, Shares)]
    if shares:
        yield [f"{label}, n (%)", *[""] * len(sizes), smd]
        for code, level in enumerate(each.levels):
            cells = (_count_with_share(s.counts[code], s.shares[code]) for s in shares)
            yield [f"{INDENT}{level}", *cells, ""]
    elif math.isnan(spreads[0].mean):
        yield [f"{label}, n with a value", *(spread.n for spread in spreads), ""]
    else:
        overall = spreads[0]
        scale = (overall.q3 - overall.q1 if each.is_skewed else 0) or overall.sd
        decimals = _decimals_for(scale if scale > 0 else abs(overall.mean))
        kind = "median (Q1, Q3)" if each.is_skewed else "mean (SD)"
        yield [f"{label}, {kind}", *(_spread(s, each.is_skewed, decimals) for s in spreads), smd]
    missing = [size - column.n for size, column in zip(sizes, each.columns, strict=True)]
    if any(missing):
        yield [f"{INDENT}Missing, n", *missing, ""]


def _spread(spread: Spread, is_skewed: bool, decimals: int) -> str:
    if not spread.n:
        return "–"
    if is_skewed:
        return _with_limits(spread.median, spread.q1, spread.q3, decimals)
    return f"{_fixed(spread.mean, decimals)} ({_fixed(spread.sd, decimals)})"


def _description_footnotes(description: Description) -> Iterator[str]:
    described = description.described
    numbers = [
        each
        for each in described
        if isinstance(overall := each.columns[0], Spread) and not math.isnan(overall.mean)
    ]
    if not all(each.is_skewed for each in numbers):
        yield "SD, standard deviation."
    if any(each.is_skewed for each in numbers):
        yield "Q1 and Q3, the quartiles, are given where the skewness exceeds 1 in size."
    if (groups := len(description.groups)) > 1:
        pairs = ", averaged over all pairs of groups" if groups > 2 else ""
        yield f"SMD, absolute standardised mean difference{pairs}."
    if any(each.levels and each.columns[0].n < description.n for each in described):
        yield "Percentages are of those who have a value."
    if _is_weighted(description.design):
        yield "Counts are unweighted, and all other figures are weighted."


def effects_table_summary(table: EffectsTable) -> Summary:
    table = replace(table, labels=unshared(table.labels))
    return Summary("Effects", *(_panel_section(panel, table) for panel in table.panels))


def _panel_section(panel: Panel, table: EffectsTable) -> Section:
    name = panel.response.name
    response = table.labels.get(name, name)
    heading, tally_text = _tally_column(panel, response)
    measure = panel.measure.value.removeprefix("mean ")
    crude, adjusted = (f"{kind} {measure} (95% CI)" for kind in ("Crude", "Adjusted"))
    rows = [
        row
        for predictor in panel.predictors
        for row in _predictor_rows(predictor, table, tally_text)
    ]
    headings = ["Variable", "n", heading, crude, "Crude p", adjusted, "Adjusted p"]
    frame = pd.DataFrame(rows, columns=headings, dtype=object)

    caption = f"Effects on {response if panel.label == name else panel.label}"
    if panel.outcome is not None:
        caption += f" ({panel.outcome})"
    footnotes = ["CI, confidence interval.", *_in_labels(panel.remarks, table.labels)]
    footnotes += _design_footnotes(table.design)
    if any(predictor.averaged for predictor in panel.predictors):
        footnotes.append(
            "† The adjusted effect may follow a curve or differ with other variables. This is its "
            f"{'geometric mean' if panel.measure.is_ratio else 'mean'} over the sample."
        )
    if any("–" in str(cell) for row in rows for cell in row[3:]):
        footnotes.append("A dash is a figure that the data do not determine.")
    return _section(caption, frame, footnotes)


def edges_table_summary(table: EdgesTable) -> Summary:
    """Return a row for each effect. The figures of the whole edge stand on its first row."""
    name = called(table.labels)
    rows = [row for edge in table.rows for row in _edge_rows(edge, table, name)]
    frame = pd.DataFrame(rows, columns=_EDGE_HEADINGS, dtype=object).fillna("")
    footnotes = [
        "CI, confidence interval. Strength is the size of the partial correlation, and p tests "
        "the whole edge."
    ]
    if any(frame["Found in"]):
        footnotes.append("“Found in” is the share of resamples in which the search found the edge.")
    if frame["Adjusted (95% CI)"].str.endswith("†").any():
        footnotes.append(
            "† The mean over the sample (for a ratio, the geometric mean) of an effect that "
            "varies. The rows beneath give it at particular values."
        )
    # What every effect has in common is said once, beneath the table.
    for heading, sentence in _COMMON_TO_EDGES.items():
        if len(texts := set(frame[heading]) - {""}) == 1:
            footnotes.append(sentence.format(texts.pop()))
            frame[heading] = ""
    # The rest joins the contrast, since ten columns would leave no room on a page for any.
    frame["Contrast"] = [
        ", ".join(filter(None, [measure, "" if outcome == "mean" else outcome, contrast]))
        for measure, outcome, contrast in zip(
            frame.pop("Measure"), frame.pop("Outcome"), frame["Contrast"], strict=True
        )
    ]
    footnotes += [*_in_labels(table.remarks, table.labels), *_design_footnotes(table.design)]
    filled = frame.loc[:, (frame != "").any()]
    return Summary("Edges", _section("The edges of the graph", filled, footnotes))


def _edge_rows(
    edge: EdgeRow, table: EdgesTable, name: Callable[[str], str]
) -> Iterator[dict[str, str]]:
    whole = {
        "Response": name(edge.response),
        "Variable": name(edge.variable),
        "Strength": _fixed(edge.strength, 2),
        "p": _p_value(edge.p_value),
        "Found in": "" if math.isnan(edge.share) else f"{edge.share:.0%}",
    }
    if not edge.effects:
        yield whole
    stepped = [row.per_step(table.places) for row in edge.effects]
    decimals = max((_decimals_of(row.adjusted) for row in stepped), default=0)
    contrasts: dict[EffectKey, list[Adjustment]] = defaultdict(list)
    for row in stepped:
        contrasts[row.adjusted.key._replace(where=())].append(row)
    # The slopes of a curve stay per unit, and their mean must match them.
    averaged = {
        each.key: each
        for effect in edge.averaged
        for each in (effect, per_step(effect, table.places))
    }
    for place, (key, rows) in enumerate(contrasts.items()):
        first, *rest = _contrast_rows(rows, decimals, name)
        if rest and key in averaged:
            first |= {"Adjusted (95% CI)": f"{_estimate(averaged[key], decimals)[0]} †"}
        yield first if place else whole | first
        yield from rest


def _contrast_rows(
    rows: Sequence[Adjustment], decimals: int, name: Callable[[str], str]
) -> Iterator[dict[str, str]]:
    """Yield a contrast with its crude figure, and beneath it each setting at which it differs."""

    def crude_cell(crude: Effect | None) -> dict[str, str]:
        return {"Crude": _fixed(crude.figures[0], decimals) if crude else "–"}

    key, crude = rows[0].adjusted.key, rows[0].crude
    is_crude_curved = crude is not None and bool(crude.key.where)
    heading = {
        "Outcome": str(key.outcome or "mean"),
        "Contrast": str(key.contrast or ""),
        "Measure": key.measure.value,
    } | ({} if is_crude_curved else crude_cell(crude))
    if key.where:
        yield heading
    for adjusted, crude, _ in rows:
        where = ", ".join(str(held._replace(name=name(held.name))) for held in adjusted.key.where)
        cells = {"Contrast": f"where {where}"} if where else heading
        cells |= crude_cell(crude) if is_crude_curved else {}
        yield cells | {"Adjusted (95% CI)": _estimate(adjusted, decimals)[0]}


def _tally_column(panel: Panel, response: str) -> tuple[str, Callable[[Tally], str]]:
    """Return the heading of what the response was at each level, and how to write that."""
    if isinstance(panel.outcome, Versus) or panel.outcome is Portion.ANY:
        return "Events (%)", lambda tally: _count_with_share(tally.events, tally.mean)
    means = [row.tally.mean for each in panel.predictors for row in each.rows]
    largest = max((abs(mean) for mean in means if not math.isnan(mean)), default=0)
    decimals = _decimals_for(largest / 10)
    if panel.measure is EffectMeasure.RATE_RATIO:
        return "Total (mean)", lambda t: f"{t.events:,.0f} ({_fixed(t.mean, decimals)})"
    heading = "Mean" if panel.label == panel.response.name else f"Mean of {response}"
    is_score = isinstance(panel.outcome, Higher)
    return "Mean score" if is_score else heading, lambda tally: _fixed(tally.mean, decimals)


def _predictor_rows(
    predictor: Predictor, table: EffectsTable, tally_text: Callable[[Tally], str]
) -> Iterator[list[object]]:
    label = table.labels.get(predictor.name, predictor.name)
    mark = " †" if predictor.averaged else ""

    def stepped(row: Row) -> list[Effect | None]:
        return [effect and per_step(effect, table.places) for effect in (row.crude, row.adjusted)]

    decimals = max(_decimals_of(effect) for row in predictor.rows for effect in stepped(row))

    def cells(row: Row, estimated: bool) -> list[object]:
        counts: list[object] = [row.tally.n, tally_text(row.tally)]
        if row.is_reference or not estimated:
            return counts + [REFERENCE if row.is_reference else "", ""] * 2
        return [*counts, *(text for effect in stepped(row) for text in _estimate(effect, decimals))]

    first, *rest = predictor.rows
    if first.level is not None:
        yield [label + mark, *[""] * 6]
        yield from ([f"{INDENT}{row.level}", *cells(row, True)] for row in predictor.rows)
        return
    known = first.adjusted or first.crude
    step = per_step(known, table.places).key.contrast if known else PerStep()
    yield [f"{label}, {'per unit of score' if rest else step}{mark}", *cells(first, True)]
    yield from ([f"{INDENT}{row.level}", *cells(row, False)] for row in rest)


def _decimals_of(effect: Effect | None) -> int:
    """Return the decimals that tell the ends of an interval apart. A ratio has two or more."""
    if effect is None:
        return 0
    _, lower, upper = effect.figures
    if not 0 < (width := upper - lower) < math.inf:
        return 2
    if effect.key.measure.is_ratio:
        return max(
            2, -math.floor(math.log10(width / 3)), min(4, -math.floor(math.log10(lower or 1)))
        )
    return max(0, 1 - math.floor(math.log10(width / 3)))


def _estimate(effect: Effect | None, decimals: int) -> tuple[str, str]:
    """Return an estimate with its interval, and its p-value."""
    if effect is None or math.isnan(effect.value):
        return "–", "–"
    return _with_limits(*effect.figures, decimals), _p_value(effect.p_value)


def _p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else _fixed(p, 3 if p < 0.1 else 2)


def _design_footnotes(design: DesignSize | None) -> Iterator[str]:
    if _is_weighted(design):
        yield "Counts are unweighted, and all other figures are weighted."
    if design and design.columns.keys() - {"weights"}:
        yield "Intervals and p-values allow for the sampling design."


def _section(caption: str, table: pd.DataFrame, footnotes: Sequence[str]) -> Section:
    table.attrs[FOOTNOTES] = text = " ".join(footnotes)
    return Section("", Caption(caption), table, *([Aside(text)] if text else []))


def _in_labels(notes: Sequence[Note], labels: Mapping[str, str]) -> list[str]:
    return worded(
        replace(note, variables=tuple(labels.get(name, name) for name in note.variables))
        for note in notes
    )


def _is_weighted(design: DesignSize | None) -> bool:
    return design is not None and "weights" in design.columns


def _count_with_share(count: float, share: float) -> str:
    return f"{count:,.0f} ({_fixed(100 * share, 1)})"


def _with_limits(middle: float, lower: float, upper: float, decimals: int) -> str:
    if math.isnan(lower) and math.isnan(upper):
        return f"{_fixed(middle, decimals)} (–)"
    return f"{_fixed(middle, decimals)} ({_fixed(lower, decimals)}, {_fixed(upper, decimals)})"


def _decimals_for(scale: float) -> int:
    """Return the decimals that give a scale two digits, and at least one if it is under 100."""
    return max(int(scale < 100), 1 - math.floor(math.log10(scale))) if scale > 0 else 1


def _fixed(value: float, decimals: int) -> str:
    if decimals > _MOST_DECIMALS or not abs(value) < _LARGEST:
        return number(value)
    return f"{value:z,.{decimals}f}"
