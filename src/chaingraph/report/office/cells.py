"""A table as cells, each of which is either words or figures."""

import math
import re
from collections.abc import Sequence
from numbers import Real
from typing import NamedTuple

import pandas as pd

from chaingraph.report.document import REFERENCE, text_of

INDENT = "\xa0\xa0"  # sets a level under its variable, with spaces that no format collapses
FOOTNOTES = "footnotes"  # the key in a frame's `attrs` of what is printed beneath it

# A figure just as a summary writes one. So 007, 1-2, 1e5 and 2024 are not figures.
_FIGURE = re.compile(
    r"-?(?:0|[1-9]\d{0,2}(?:,\d{3})*)(?:\.(?P<decimals>\d+))?(?P<exponent>e[-+]\d\d+)?(?P<percent>%)?",
    re.ASCII,
)
_AMONG_FIGURES = {"to", "<", "–", "∞", "-∞", REFERENCE}
_OF_LEVELS = {"response", "outcome", "variable", "level", "contrast", "where", "group", "value"}
_MOST_DIGITS = 15  # that a spreadsheet keeps


class Cell(NamedTuple):
    """What is shown and, if that is one figure, its value and its format in a spreadsheet."""

    text: str
    is_figures: bool = False
    value: float | None = None
    number_format: str = "General"
    is_indented: bool = False

    @property
    def typeset(self) -> str:
        """The text with true minus signs, which no spreadsheet takes for the start of a formula."""
        return re.sub(r"(?<!e)-", "−", self.text) if self.is_figures else self.text


class Sheet(NamedTuple):
    caption: str
    headings: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    footnotes: str

    @classmethod
    def of(cls, caption: str, frame: pd.DataFrame) -> "Sheet":
        headings, columns = list(map(text_of, frame.columns)), []
        for place, values in enumerate(frame.astype(object).to_numpy().T):
            are_figures = [_is_figures(value) for value in values]
            # In a list of facts each row is of its own kind. Elsewhere, words show that a column
            # holds levels, among which 12 is a name like any other.
            if headings != ["item", "value"] or not place:
                is_named = not place or headings[place].lower() in _OF_LEVELS
                is_figures = all(are_figures) and not is_named
                are_figures = [is_figures or _is_number(value) for value in values]
            columns.append(list(map(_cell, values, are_figures)))
        rows = list(zip(*columns, strict=True))
        return cls(text_of(caption), headings, rows, text_of(frame.attrs.get(FOOTNOTES)))

    @property
    def heading_cells(self) -> list[Cell]:
        """The headings for print, where a line does not break within (95% CI)."""
        return [Cell(re.sub(r"(?<=\(95%) (?=CI\))", "\xa0", heading)) for heading in self.headings]

    @property
    def on_right(self) -> list[bool]:
        """Whether each column holds only figures."""
        return [all(cell.is_figures for cell in column) for column in zip(*self.rows, strict=True)]

    @property
    def widths(self) -> list[int]:
        """The characters that each column needs, if a heading may be broken between its words."""
        return [
            max(
                *(len(cell.text) + 2 * cell.is_indented for cell in column),
                *map(len, heading.split()),
                math.ceil(0.6 * len(heading)) if len(heading) > 12 else len(heading),
            )
            for heading, *column in zip(self.headings, *self.rows, strict=True)
        ]


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _is_figures(value: object) -> bool:
    words = filter(None, re.split(r"[ ()]|, ", text_of(value)))
    return all(word in _AMONG_FIGURES or _FIGURE.fullmatch(word) for word in words)


def _cell(value: object, is_figures: bool) -> Cell:
    text = text_of(value)
    figure = _FIGURE.fullmatch(text) if is_figures else None
    if figure is None or len(re.sub(r"\D", "", text)) > _MOST_DIGITS:
        return Cell(text.removeprefix(INDENT), is_figures, is_indented=text.startswith(INDENT))
    decimals = "." + "0" * len(figure["decimals"]) if figure["decimals"] else ""
    number_format = f"0{decimals}E+00" if figure["exponent"] else f"#,##0{decimals}"
    digits = text.replace(",", "")
    if figure["percent"]:
        return Cell(text, True, float(digits[:-1]) / 100, f"{number_format}%")
    return Cell(text, True, value if isinstance(value, float) else float(digits), number_format)
