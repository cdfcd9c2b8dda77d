"""What was decided about missing codes, which every summary says before any figure."""

from collections.abc import Collection, Sequence

from chaingraph.analysis.overview import Analysis
from chaingraph.cox_wermuth.efficiency import LinearProbability
from chaingraph.cox_wermuth.side_by_side import FamilyComparison
from chaingraph.data.codes import LEADING
from chaingraph.data.dataset import Data
from chaingraph.families.base import Fit
from chaingraph.notes import Note, caution
from chaingraph.report.document import Block, Notes, Section
from chaingraph.report.summary import Summary
from chaingraph.results import worded
from chaingraph.structure.chain import Chain

_MOST_APART = 3  # variables whose codes get a sentence each


def leading(result: object) -> list[str]:
    """Return the sentences that come first. A result that takes every column names any it lacks."""
    remarks = _remarks(result)
    notes = [note for note in remarks if note.code in LEADING]
    if len(coded := [note for note in notes if note.code == "codes as missing"]) > _MOST_APART:
        together = caution(
            "codes as missing",
            (note.variables[0] for note in coded),
            codes=dict.fromkeys(tuple(code) for note in coded for code in note.figures["codes"]),
            people=sum(note.figures["people"] for note in coded),
        )
        notes = [together, *(note for note in notes if note not in coded)]
    if _takes_all(result):
        notes += [note for note in remarks if note.code == "unusable"]
    return list(dict.fromkeys(worded(notes)))


def with_leading_notes(summary: Summary, result: object) -> Summary:
    """Return the summary with its leading sentences at the top, and nowhere else."""
    if not (lines := leading(result)):
        return summary
    first, *rest = (_without(section, lines) for section in summary.sections)
    opening = [Section("", Notes(lines)), first]
    if not first.title:
        opening = [Section("", Notes(lines), *first.blocks)]
    return Summary(summary.title, *opening, *(section for section in rest if section.blocks))


def _takes_all(result: object) -> bool:
    """Say whether the result is of every column, as that of a search with no order is."""
    match result:
        case Analysis():
            return result.options.get("order") is None
        case Fit():
            is_chosen = any(note.code == "chosen" for note in result.data_remarks)
            return is_chosen and not isinstance(result.model, Chain)
    return isinstance(result, Data)


def _remarks(result: object) -> Sequence[Note]:
    match result:
        case Analysis():
            return result.data.remarks_on(result.fit.variables)
        case Fit():
            return result.data_remarks
        case LinearProbability():
            return result.least_squares.data_remarks
        case FamilyComparison():
            return result.catalogue.data.remarks
    fit = getattr(result, "fit", None)
    return [*getattr(result, "remarks", ()), *(fit.data_remarks if isinstance(fit, Fit) else ())]


def _without(section: Section, lines: Collection[str]) -> Section:
    blocks: list[Block] = []
    for block in section.blocks:
        if not isinstance(block, Notes):
            blocks.append(block)
        elif kept := [line for line in block.lines if line not in lines]:
            blocks.append(Notes(kept))
    return Section(section.title, *blocks, folded=section.folded)
