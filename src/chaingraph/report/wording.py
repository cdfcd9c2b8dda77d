"""Turning a note into its sentence.

A sentence is a format string over the note's figures and its `variables`, or a function of them.
Beside Python's own, these formats are known:

    list, list 4    a, b and c, cut short after so many. Also `or` and `quoted`.
    count person/people    1 person, 2,000 people
    number, p       a figure or a p-value as it is shown everywhere
    then            a note or a text after a space, or nothing if it is None
"""

from collections.abc import Iterable
from dataclasses import replace
from string import Formatter
from typing import Any

from chaingraph.errors import counted, listing
from chaingraph.notes import Note
from chaingraph.report.numbers import number, p_text
from chaingraph.report.sentences import SENTENCES
from chaingraph.report.words import of_rows

# Notes on reading that every item of a questionnaire would repeat.
_SAID_ONCE = ("order of words", "event by its word", "numbers in a unit")


class _Wording(Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        kind, _, argument = format_spec.partition(" ")
        if kind in ("list", "or", "quoted"):
            items = map(repr if kind == "quoted" else self._text, value)
            return listing(items, int(argument or 12), "or" if kind == "or" else "and")
        if kind == "count":
            return counted(value, *argument.split("/"))
        if kind == "then":
            return "" if value is None else f" {self._text(value)}"
        if kind in ("number", "p"):
            return number(value, int(argument or 3)) if kind == "number" else p_text(value)
        return format(value, format_spec) if format_spec else self._text(value)

    def _text(self, value: object) -> str:
        return sentence(value) if isinstance(value, Note) else str(value)


def merged(notes: Iterable[Note]) -> list[Note]:
    """Join the notes on reading that differ only in their variable, where the first one stood."""
    joined: dict[object, Note] = {}
    for place, note in enumerate(notes):
        key = (note.code, repr(note.figures)) if note.code in _SAID_ONCE else place
        if earlier := joined.get(key):
            note = replace(note, variables=tuple(dict.fromkeys(earlier.variables + note.variables)))
        joined[key] = note
    return list(joined.values())


def sentence(note: Note) -> str:
    """Return what a note says."""
    template, figures = SENTENCES[note.code], {"variables": note.variables, **note.figures}
    if not isinstance(template, str):
        template, more = template(figures)
        figures |= more
    return _Wording().vformat(of_rows(template), (), figures)
