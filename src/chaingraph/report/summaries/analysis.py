"""An analysis as people read it: what was found, then how far to trust it, then the models."""

import math
from collections.abc import Iterator

from chaingraph.analysis.crude import reversals
from chaingraph.analysis.overview import Analysis
from chaingraph.errors import counted, listing
from chaingraph.fitting.chains import ChainFit, step_name
from chaingraph.report.document import Block, Caption, Facts, Notes, Section, notes_section
from chaingraph.report.effects import adjustment_tables
from chaingraph.report.numbers import statistic
from chaingraph.report.sentences.searches import CRITERION_NAMES
from chaingraph.report.summaries.absence import absence_sections
from chaingraph.report.summaries.data import data_section
from chaingraph.report.summaries.doubts import diagnosis_blocks, missing_section, stability_sentence
from chaingraph.report.summaries.fits import chain_blocks, step_blocks
from chaingraph.report.summaries.questions import answer_section
from chaingraph.report.summaries.structure import joint_form
from chaingraph.report.summary import Summary
from chaingraph.report.wording import sentence
from chaingraph.report.words import called
from chaingraph.results import worded
from chaingraph.structure.chain import Chain
from chaingraph.structure.names import Variables, order_text

_SEARCH_CAVEAT = (
    "Intervals and p-values do not allow for the search, so they overstate the certainty."
)
_FULLY_ADJUSTED = (
    "Each effect and test is adjusted for the other variables of its block and of earlier ones, "
    "whether or not they have an edge. So the intervals and p-values hold after the search."
)
_DASHED = (
    "Each effect and test is adjusted for the variables of earlier blocks, whether or not they "
    "have an edge, and not for the other responses of its block. The intervals and p-values hold "
    "after the search."
)
_SHARES = "A percentage is the share of resamples in which the search found the edge."
_MOST_RIVALS, _MOST_ABSENT, _MOST_REVERSALS = 6, 12, 3


def analysis_summary(analysis: Analysis) -> Summary:
    return Summary("Chain graph analysis", *_sections(analysis))


def plan_of(analysis: Analysis) -> dict[str, object]:
    fit, selection = analysis.fit, analysis.selection
    given, left_out = fit.model.given, analysis.left_out
    return {
        "Order": order_text(selection.rules.blocks) if isinstance(fit, ChainFit) else None,
        "Not modelled": f"{listing(given, 40)} (conditioned on)" if given else None,
        "Left out": f"{listing(left_out, 40)} (not in the order)" if left_out else None,
        "Lines": "dashed, so given earlier blocks alone" if selection.rules.dashed else None,
        "Missing values": _way_with_missing(analysis),
        "Search": sentence(selection.description),
    }


def _sections(analysis: Analysis) -> list[Section]:
    selection, missing = analysis.selection, analysis.missing
    dependences = [*dependence_lines(analysis)] or ["No dependence."]
    key = _SHARES if analysis.stability is not None and selection.edges else ""
    return [
        Section("", Facts(plan_of(analysis))),
        *notes_section(analysis.invalidating, "Read this first"),
        *([answer_section(analysis.effect)] if analysis.effect else []),
        Section(
            "Dependences",
            Notes([*dependences, *reversals_shown(analysis)]),
            key,
        ),
        *notes_section(worded(selection.choices), "What the search chose"),
        *absence_sections(analysis, _MOST_ABSENT),
        *notes_section(analysis.warnings, "Warnings"),
        data_section(analysis.used),
        *([missing_section(missing)] if missing else []),
        *_steps(analysis),
        *_trust(analysis),
        *margin_sections(analysis),
        *notes_section(analysis.skipped, "Not done"),
    ]


def reversal_lines(analysis: Analysis) -> list[str]:
    """Return each instance of Simpson's paradox, with the variables under their labels."""
    paired, name = analysis.adjustments or (), called(analysis.data.labels)
    return worded(reversals(paired, analysis.steps, analysis.fit.locations, name))


def reversals_shown(analysis: Analysis) -> list[str]:
    """Return the first few instances of Simpson's paradox."""
    lines = reversal_lines(analysis)
    if len(lines) <= _MOST_REVERSALS:
        return lines
    more = counted(len(lines) - _MOST_REVERSALS + 1, "other effect")
    return [*lines[: _MOST_REVERSALS - 1], f"{more} reverse too: see the crude figures."]


def _way_with_missing(analysis: Analysis) -> str | None:
    if analysis.fit.em:
        return "EM, taking them as missing at random"
    copies = analysis.imputations
    return f"imputed {copies} times, taking them as missing at random" if copies else None


def dependence_lines(analysis: Analysis, sure: float = math.inf) -> Iterator[str]:
    """Yield each response's neighbours, with the shares of resamples that are below `sure`."""
    label = called(analysis.data.labels)
    for doubts in (search.doubts for search in analysis.selection.searches):
        yield from worded(doubts.exact_relations)
        yield from (
            f"{listing(map(label, sorted(tie)))} are tied by structural zeros."
            for tie in doubts.ties
        )

    def how_sure(pair: Variables) -> str:
        if pair in analysis.selection.rules.kept:
            return " (kept as asked, whatever the data say)"
        share = math.inf if analysis.stability is None else analysis.stability.share(pair)
        return f" ({share:.0%})" if share < sure else ""

    def with_shares(name: str, others: list[str]) -> str:
        return listing((label(other) + how_sure(frozenset([name, other])) for other in others), 40)

    for step in analysis.steps:
        model, named = step.model, set[str]()
        for name in filter(model.responses.__contains__, step.variables):
            neighbours = [other for other in step.variables if other in model.adjacency[name]]
            earlier = [other for other in neighbours if other in model.given]
            peers = [v for v in neighbours if v not in model.given and v not in named]
            clauses = [f"depends on {with_shares(name, earlier)}"] if earlier else []
            clauses += [f"is associated with {with_shares(name, peers)}"] if peers else []
            named.add(name)
            if clauses:
                yield f"{label(name)} {', and '.join(clauses)}."


def _steps(analysis: Analysis) -> Iterator[Section]:
    fit, edges = analysis.fit, analysis.adjustments
    for count, step in enumerate(analysis.steps, start=1):
        title = f"Step {count}: {step_name(step)}" if isinstance(fit, ChainFit) else "Model"
        if edges is None:
            yield Section(title, *step_blocks(step))
        else:
            adjustments = [
                row.per_step(fit.locations)
                for row in edges
                if row.adjusted.key.response in step.model.responses
            ]
            yield Section(title, *step_blocks(step, tuple(adjustment_tables(adjustments))))
    if isinstance(fit, ChainFit):
        yield Section("All steps", *(chain_blocks(fit) if fit.em else chain_blocks(fit)[:2]))


def after_search(analysis: Analysis) -> str:
    """Say whether the figures hold, though the model was chosen on the same data."""
    if analysis.selection.rules.dashed:
        return _DASHED
    return _FULLY_ADJUSTED if analysis.allows_for_search else _SEARCH_CAVEAT


def _trust(analysis: Analysis) -> Iterator[Section]:
    blocks: list[Block] = [after_search(analysis)]
    if analysis.stability is not None:
        blocks.append(stability_sentence(analysis.stability))
    if analysis.diagnosis is not None:
        blocks += [*diagnosis_blocks(analysis.diagnosis), Notes(analysis.diagnosis.notes)]
    yield Section("How far to trust it", *blocks, *rival_blocks(analysis))


def rival_blocks(analysis: Analysis) -> list[Block]:
    rules, rivals = analysis.selection.rules, analysis.rivals
    if rivals is None or rivals.empty:
        return []
    lead = f"The closest rivals, by their distance in {CRITERION_NAMES[rules.measure]}"
    if analysis.selection.has_regressions:
        lead = "The closest calls, by the distance of their test statistic from its threshold"
    if rules.search == "edwards-havranek":
        lead = "The other simplest models that fit"
    else:
        rivals = rivals.nsmallest(_MOST_RIVALS, "distance")
    shown = rivals.drop(columns=["block", "model"])
    return [Caption(lead, ":"), shown.assign(distance=rivals["distance"].map(statistic))]


def margin_sections(analysis: Analysis) -> Iterator[Section]:
    model = analysis.fit.model
    if (
        isinstance(model, Chain)
        and not model.continuous
        and not analysis.fit.em
        and not analysis.selection.warnings
    ):
        yield joint_form(model)
    lead = "If the model holds, each of these sets may be analysed without the other variables."
    lines = [listing(margin, 20) for margin in analysis.margins]
    if lines:
        yield Section("Margins", lead, Notes(lines))
