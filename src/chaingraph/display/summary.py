"""The one document that every result builds, and the plain values behind its JSON."""

import dataclasses
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Facts:
    """Labelled values. Those that are None are left out."""

    items: Mapping[str, object]


@dataclass(frozen=True)
class Notes:
    """Sentences, each set off from the next."""

    lines: Sequence[str]


Block = str | Facts | Notes | pd.DataFrame


@dataclass(frozen=True)
class Section:
    title: str
    blocks: tuple[Block, ...]


@dataclass(frozen=True, repr=False)
class Summary:
    """A result as people read it. Print it, or leave it as the last line of a notebook cell."""

    title: str
    sections: tuple[Section, ...]

    def show(self) -> None:
        """Print to the terminal, in its width and with emphasis where it can be shown."""
        from chaingraph.display.terminal import show

        show(self)

    def __repr__(self) -> str:
        from chaingraph.display.terminal import as_text

        return as_text(self)


class Result(ABC):
    """Anything that can be read by a person or by a program."""

    @abstractmethod
    def summary(self) -> Summary:
        """The result as people read it."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """The result as plain values that JSON can hold, under the names of its attributes."""

    def __repr__(self) -> str:
        return repr(self.summary())


def notes_section(lines: Sequence[str], title: str = "Notes") -> tuple[Section, ...]:
    return (Section(title, (Notes(lines),)),) if lines else ()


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
