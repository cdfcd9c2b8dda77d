"""The blocks of which every summary is made, whatever it is then written as."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from chaingraph.report.numbers import number

_CONTROLS = r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
REFERENCE = "Reference"  # stands in place of the effect of the level that others are set against
_FIGURES = rf"(< )?[-–∞\d,.e+%]*( \([-–∞\d,.e+ ]+\))?|{REFERENCE}"


@dataclass(frozen=True)
class Facts:
    """A list of values, each with its label. A value that is None is left out."""

    items: Mapping[str, object]

    @property
    def shown(self) -> list[tuple[str, object]]:
        return [(label, value) for label, value in self.items.items() if value is not None]


@dataclass(frozen=True)
class Notes:
    """A list of sentences, each set off from the next."""

    lines: Sequence[str]


@dataclass(frozen=True)
class Caption:
    """The name of the table that follows, under which `Summary.tables` lists it."""

    name: str
    punctuation: str = ""  # shown after the name, but no part of it

    @property
    def text(self) -> str:
        return self.name + self.punctuation


@dataclass(frozen=True)
class Lead:
    """A sentence that is stressed, because it introduces what follows."""

    text: str


@dataclass(frozen=True)
class Aside:
    """A remark that is shown more faintly than the text around it."""

    text: str


@dataclass(frozen=True)
class Code:
    """A command or a program for the reader to copy."""

    text: str


@dataclass(frozen=True)
class Picture:
    """An SVG image, with words for those who cannot see it. Only a web page shows it."""

    svg: bytes
    description: str
    scrolls: bool = False  # on a narrow screen it scrolls sideways, and does not shrink


@dataclass(frozen=True)
class Panel:
    """What the reader is shown on choosing one edge of a `Graph`."""

    ends: tuple[int, int]  # the numbers of the edge's nodes in the drawing
    section: "Section"


@dataclass(frozen=True)
class Graph:
    """A drawing of the graph, with a panel for each edge in order. Only a web page shows it."""

    svg: str  # goes into the page unescaped, so it must come from `Diagram.to_svg`
    panels: Sequence[Panel]


class Section:
    """Blocks under a title, which may be empty. A section may itself be a block of another."""

    def __init__(self, title: str, *blocks: "Block", folded: bool = False) -> None:
        self.title, self.blocks = title, blocks
        self.folded = folded  # a web page shows only its title, until that is clicked


Paragraph = Caption | Lead | Aside | Code  # outside a web page, each is shown as its plain text
Block = str | Paragraph | Facts | Notes | pd.DataFrame | Picture | Graph | Section


def text_of(value: object) -> str:
    """Return a value as people read it, with control characters spelt out."""
    if isinstance(value, bool | np.bool_):
        value = "yes" if value else "no"
    elif isinstance(value, Integral):
        value = f"{value:,}"
    elif isinstance(value, float):
        value = number(value)
    return re.sub(
        _CONTROLS, lambda match: ascii(match[0])[1:-1], "" if value is None else str(value)
    )


def holds_figures(frame: pd.DataFrame) -> list[bool]:
    """Say of each column whether it shows only numbers, and so is aligned on the right."""
    return [
        all(re.fullmatch(_FIGURES, text_of(value)) for value in column)
        for column in frame.astype(object).to_numpy().T
    ]


def reworded(section: Section, change: Callable[[str], str]) -> Section:
    """Return a section with a change made to all its text but that in pictures."""

    def text(value: Any) -> Any:
        return change(value) if isinstance(value, str) else value

    def changed(block: Block) -> Block:
        match block:
            case Section():
                return reworded(block, change)
            case Graph(svg, panels):
                return Graph(svg, [Panel(p.ends, reworded(p.section, change)) for p in panels])
            case Facts(items):
                return Facts({label: text(value) for label, value in items.items()})
            case Notes(lines):
                return Notes(list(map(change, lines)))
            case pd.DataFrame():
                # `map` would turn counts beside a blank into decimals.
                cells = [list(map(text, row)) for row in block.to_numpy(object)]
                table = pd.DataFrame(cells, block.index, block.columns, object)
                table.attrs = block.attrs
                return table
            case Lead() | Aside():
                return replace(block, text=change(block.text))
        return change(block) if isinstance(block, str) else block

    return Section(section.title, *map(changed, section.blocks), folded=section.folded)


def notes_section(lines: Sequence[str], title: str = "Notes") -> tuple[Section, ...]:
    return (Section(title, Notes(lines)),) if lines else ()


class Document:
    def __init__(self, title: str, *sections: Section) -> None:
        self.title, self.sections = title, sections
