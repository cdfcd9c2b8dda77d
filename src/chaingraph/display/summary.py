"""The one document that every result builds, and the plain values behind its JSON."""

import dataclasses
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from numbers import Integral
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from chaingraph.display.numbers import number
from chaingraph.errors import check_choice

_CONTROLS = r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"


@dataclass(frozen=True)
class Facts:
    """Labelled values. Those that are None are left out."""

    items: Mapping[str, object]

    @property
    def shown(self) -> list[tuple[str, object]]:
        return [(label, value) for label, value in self.items.items() if value is not None]


@dataclass(frozen=True)
class Notes:
    """Sentences, each set off from the next."""

    lines: Sequence[str]


@dataclass(frozen=True)
class Html:
    """Markup of our own, such as a picture. Only a web page shows it."""

    markup: str


Block = str | Facts | Notes | Html | pd.DataFrame


class Section:
    def __init__(self, title: str, *blocks: Block) -> None:
        self.title, self.blocks = title, blocks


class Summary:
    """A result as people read it. Print it, or leave it as the last line of a notebook cell."""

    def __init__(self, title: str, *sections: Section) -> None:
        self.title, self.sections = title, sections

    def show(self) -> None:
        """Print to the terminal, in its width and with emphasis where it can be shown."""
        from chaingraph.display.terminal import show

        show(self)

    def __repr__(self) -> str:
        from chaingraph.display.terminal import as_text

        return as_text(self)

    def tables(self) -> dict[str, pd.DataFrame]:
        """Each table as it is shown, under its caption or the title of its section."""
        found: dict[str, pd.DataFrame] = {}
        for section in self.sections:
            for before, block in pairwise(("", *section.blocks)):
                if isinstance(block, Facts) and block.shown:
                    before = ""
                    block = pd.DataFrame(block.shown, columns=["item", "value"], dtype=object)
                if isinstance(block, pd.DataFrame) and len(block):
                    captioned = isinstance(before, str) and before and not before.endswith(".")
                    name = str(before).rstrip(":") if captioned else section.title or "Overview"
                    names = (name + f" ({k})" * (k > 1) for k in range(1, len(found) + 2))
                    found[next(own for own in names if own not in found)] = block.reset_index(
                        drop=True
                    )
        return found

    def to_markdown(self, table: str | None = None) -> str:
        """All of it, or one of its `tables`."""
        from chaingraph.display.markup import Markdown

        return Markdown().document(self) if table is None else Markdown().block(self._table(table))

    def to_latex(self, table: str | None = None) -> str:
        """All of it, or one of its `tables`. It needs booktabs, and fontenc with T1."""
        from chaingraph.display.markup import Latex

        return Latex().document(self) if table is None else Latex().block(self._table(table))

    def _repr_html_(self) -> str:
        from chaingraph.display.markup import as_html

        return as_html(self)

    def _table(self, name: str) -> pd.DataFrame:
        check_choice("table", name, tables := self.tables())
        return tables[name]


class Result(ABC):
    """What every result has: a form for people, and one for programs."""

    @abstractmethod
    def summary(self) -> Summary:
        """The result as people read it."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """The result as plain values that JSON can hold, under the names of its attributes."""

    def __repr__(self) -> str:
        return repr(self.summary())

    def tables(self) -> dict[str, pd.DataFrame]:
        """Each table of the summary as it is shown, under its caption."""
        return self.summary().tables()

    def to_markdown(self, table: str | None = None) -> str:
        """The summary, or one of its `tables`."""
        return self.summary().to_markdown(table)

    def to_latex(self, table: str | None = None) -> str:
        """The summary, or one of its `tables`. It needs booktabs, and fontenc with T1."""
        return self.summary().to_latex(table)

    def to_html(self) -> str:
        """The summary as a web page that needs nothing else, with its graph if it has one."""
        from chaingraph.display.markup import as_page

        summary = self._illustrated()
        return as_page(summary.title, summary._repr_html_())

    def _repr_html_(self) -> str:
        return self._illustrated()._repr_html_()

    def _illustrated(self) -> Summary:
        summary = self.summary()
        sections = (*summary.sections[:1], Section("", *self._pictures()), *summary.sections[1:])
        return Summary(summary.title, *sections)

    def _plain(self, *attributes: str) -> dict[str, Any]:
        return plain(**{name: getattr(self, name) for name in attributes})

    def _pictures(self) -> tuple[Html, ...]:
        """What a notebook shows beside the summary."""
        return ()


def text_of(value: object) -> str:
    """A value as people read it, with control characters spelt out."""
    if isinstance(value, bool | np.bool_):
        value = "yes" if value else "no"
    elif isinstance(value, Integral):
        value = f"{value:,}"
    elif isinstance(value, float):
        value = number(value)
    return re.sub(
        _CONTROLS, lambda found: ascii(found[0])[1:-1], "" if value is None else str(value)
    )


def holds_figures(frame: pd.DataFrame) -> list[bool]:
    """Which columns are of numbers, and so are aligned on the right."""
    return [
        all(re.fullmatch(r"(< )?[-–∞\d,.e+%]*", text_of(value)) for value in column)
        for column in frame.astype(object).to_numpy().T
    ]


def notes_section(lines: Sequence[str], title: str = "Notes") -> tuple[Section, ...]:
    return (Section(title, Notes(lines)),) if lines else ()


def plain(**values: object) -> dict[str, Any]:
    """Values as strict JSON holds them: NaN is null, and an infinity is text."""
    return {key: _plain(value) for key, value in values.items()}


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Result):
        return value.to_dict()
    if isinstance(value, pd.DataFrame):
        return _plain(value.to_dict("records"))
    if isinstance(value, pd.Series) and value.index.nlevels > 1:
        return {str(key): _plain(value[key]) for key in value.index.unique(0)}
    if isinstance(value, nx.Graph):
        nodes = [{"name": name, **about} for name, about in value.nodes.items()]
        return plain(directed=value.is_directed(), nodes=nodes, edges=list(value.edges))
    if dataclasses.is_dataclass(value):
        return {f.name: _plain(getattr(value, f.name)) for f in dataclasses.fields(value)}
    if hasattr(value, "_asdict"):
        return _plain(value._asdict())
    if isinstance(value, Mapping | pd.Series):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(_plain, value))
    return [_plain(item) for item in value] if isinstance(value, Iterable) else str(value)
