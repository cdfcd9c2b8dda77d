"""An analysis on one screen: the answer, the strongest findings, and what casts doubt on them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from chaingraph.analysis.by_regressions import AdaptiveAnalysis
from chaingraph.analysis.overview import Analysis
from chaingraph.errors import counted, listing
from chaingraph.report.document import Facts, Notes, Section, notes_section
from chaingraph.report.summaries.analysis import dependence_lines, plan_of, reversal_lines
from chaingraph.report.summaries.data import design_text, rows_text
from chaingraph.report.summaries.findings import findings_blocks
from chaingraph.report.summaries.leading import with_leading_notes
from chaingraph.report.summaries.questions import answer_section
from chaingraph.report.summary import Summary
from chaingraph.report.words import called
from chaingraph.results import rows_called, worded

_LINES, _USUAL_VARIABLES = 70, 12
_SURE = 0.8  # a share of resamples that needs no mention
_MOST_EDGES_WITH_CRUDE = 20
_MORE = "The models, tests and checks are in --full, or `.summary()`, and in the report."


class Room(NamedTuple):
    """How many of each kind of sentence are shown."""

    findings: int
    warnings: int
    choices: int
    reversals: int


_ROOMS = Room(6, 9, 9, 2), Room(4, 9, 4, 1), Room(3, 4, 2, 0), Room(2, 3, 0, 0), Room(1, 1, 0, 0)


def brief_summary(analysis: Analysis) -> Summary:
    """Return the fullest account that fits. Each variable past a dozen brings two more lines."""
    lines = _LINES + 2 * max(0, len(analysis.fit.variables) - _USUAL_VARIABLES)
    with rows_called(analysis.row_word):
        for room in _ROOMS:
            summary = with_leading_notes(
                Summary("Chain graph analysis", *_sections(analysis, room)), analysis
            )
            if repr(summary).count("\n") < lines:
                break
    return summary


def absence_sentence(analysis: Analysis) -> str:
    """Say how many pairs have no edge, and what that does not mean."""
    tests, undecided = analysis.tests_of_absent, len(analysis.refuted)
    if tests is None:
        return "That a pair has no edge does not show that it has no direct dependence."
    clear = len(tests) - undecided - len(analysis.selection.rules.forbidden - set(analysis.refuted))
    name, parts = called(analysis.data.labels), []
    if clear > 0:
        parts.append(
            f"{counted(clear, 'pair')} with no edge {'shows' if clear == 1 else 'show'} no "
            "evidence of a direct dependence, which is not proof of none."
        )
    if undecided:
        pairs = (" with ".join(map(name, sorted(pair))) for pair in analysis.refuted)
        parts.append(f"Undecided: {listing(pairs, 3)}.")
    return " ".join(parts)


def _sections(analysis: Analysis, room: Room) -> Iterator[Section]:
    data, plan = analysis.used, plan_of(analysis)
    size = rows_text(data.n, analysis.fit.design)
    size += f"; {design_text(data.design.size)}" if data.design else ""
    if isinstance(analysis, AdaptiveAnalysis):
        del plan["Search"]
    yield Section("", Facts({"Data": size, **plan}))
    yield from notes_section(analysis.invalidating, "Read this first")
    if analysis.effect:
        yield answer_section(analysis.effect)
    findings, *rest = findings_blocks(analysis, room.findings)
    is_small = len(analysis.selection.edges) <= _MOST_EDGES_WITH_CRUDE
    if isinstance(findings, Notes) and room.reversals and is_small:
        reversals = reversal_lines(analysis)
        findings = Notes([*findings.lines, *reversals[: room.reversals]])
    yield Section("Findings", findings, *rest)
    lines = list(dependence_lines(analysis, _SURE))
    edges, stability = analysis.selection.edges, analysis.stability
    key = ""
    if stability and any(stability.share(edge) < _SURE for edge in edges):
        key = "A percentage is the share of resamples that found an uncertain edge. "
    yield Section(
        "Dependences", Notes(lines or ["No dependence."]), key + absence_sentence(analysis)
    )
    yield from notes_section(_first(analysis.warnings, room.warnings), "Warnings")
    notes = [*worded(analysis.selection.choices), *worded(data.remarks), *analysis.skipped]
    yield from notes_section(_first(notes, room.choices) if room.choices else [], "What was done")
    yield Section("", _MORE)


def _first(lines: Sequence[str], most: int) -> list[str]:
    return [*lines[:most], *([f"… and {len(lines) - most:,} more."] if len(lines) > most else [])]
