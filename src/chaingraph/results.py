"""What results can do for people: be summarised, worded, drawn, tabulated and saved.

That work is done in `report/`, `storage/` and `analysis/paper/`, which lie above the results. This
is the only module that reaches up to them, and it does so only when a method is called.
"""

import dataclasses
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypedDict, Unpack, cast

import networkx as nx
import numpy as np
import pandas as pd

from chaingraph.files import Destination
from chaingraph.keywords import with_checked_keywords
from chaingraph.notes import Note
from chaingraph.progress import shown

if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes

    from chaingraph.analysis.paper.effects import EffectsTable
    from chaingraph.report.graph.diagram import Diagram
    from chaingraph.report.summary import Summary
else:
    Axes = Any  # matplotlib loads only when something is drawn

Groups = Mapping[str, Iterable[str]]  # each group's variables, or each variable's group


class Look(TypedDict, total=False):
    """The options of a graph's picture. See `Diagram.styled`."""

    groups: Groups | None
    labels: Mapping[str, str] | None
    layout: "Diagram | None"


ROWS: ContextVar[str | None] = ContextVar("rows", default=None)


@contextmanager
def rows_called(word: str | None) -> Iterator[None]:
    """Have all wording use this word for the rows, in place of "people"."""
    token = ROWS.set(word)
    try:
        yield
    finally:
        ROWS.reset(token)


class Summarised:
    """This gives a result its printed forms."""

    @property
    def row_word(self) -> str | None:
        """Return the word for the rows, if they are not people."""
        return None

    def summary(self) -> "Summary":
        """Return the result as people read it.

        Returns:
            A `Summary`, which can be printed, or turned into Markdown or LaTeX.

        Examples:
            >>> import chaingraph as cg
            >>> fit = cg.fit("success ~ stage", cg.example("pain"))
            >>> list(fit.summary().tables())
            ['Overview', 'Effects on success: yes vs no', 'Variables']
        """
        from chaingraph.report.summaries.dispatch import summarise

        return summarise(self)

    def brief(self) -> "Summary":
        """Return what is printed. Only for an analysis is that less than the `summary`.

        Returns:
            A `Summary`.

        Examples:
            >>> import chaingraph as cg
            >>> fit = cg.fit("success ~ stage", cg.example("pain"))
            >>> str(fit.brief()) == str(fit)
            True
        """
        from chaingraph.report.summaries.dispatch import summarise_briefly

        return summarise_briefly(self)


class Result(Summarised, ABC):
    """Every result has a form for people, and one for programs."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        with_checked_keywords(cls)

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Return plain values that JSON can hold, under the names of the result's attributes.

        Returns:
            A dictionary of numbers, text, lists and other dictionaries.

        Examples:
            >>> import chaingraph as cg
            >>> fit = cg.fit("success ~ stage", cg.example("pain"))
            >>> fit.to_dict()["n"]
            58
        """

    def __repr__(self) -> str:
        return repr(self.brief())

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return each table of the summary as it is shown, under its caption.

        Returns:
            Dataframes of text, with the figures rounded as they are printed.

        Examples:
            >>> import chaingraph as cg
            >>> fit = cg.fit("success ~ stage", cg.example("pain"))
            >>> list(fit.tables())
            ['Overview', 'Effects on success: yes vs no', 'Variables']
        """
        return self.summary().tables()

    def to_markdown(self, table: str | None = None) -> str:
        """Return the summary, or one of its `tables`, as Markdown.

        Args:
            table: The caption of one table. By default the whole summary is given.

        Returns:
            The Markdown text.

        Examples:
            >>> import chaingraph as cg
            >>> fit = cg.fit("success ~ stage", cg.example("pain"))
            >>> fit.to_markdown().startswith("# Fit of success")
            True
        """
        return self.summary().to_markdown(table)

    def to_latex(self, table: str | None = None) -> str:
        """Return the summary, or one of its `tables`, as LaTeX.

        Args:
            table: The caption of one table. By default the whole summary is given.

        Returns:
            Text for a document that loads booktabs, and fontenc with T1.

        Examples:
            >>> import chaingraph as cg
            >>> fit = cg.fit("success ~ stage", cg.example("pain"))
            >>> "toprule" in fit.to_latex()
            True
        """
        return self.summary().to_latex(table)

    def save_tables(self, path: Destination, table: str | None = None) -> None:
        """Write the `tables` to a file.

        Args:
            path: A name that ends in .docx, .xlsx or .csv, which sets the format.
            table: The caption of one table. By default all are written.

        Examples:
            >>> import chaingraph as cg
            >>> cg.describe(cg.example("admissions"), by="gender").save_tables("table1.docx")
        """
        from chaingraph.report.summaries.dispatch import to_send

        to_send(self).save_tables(path, table)

    def to_html(self) -> str:
        """Return the summary as a web page that needs nothing else, with its graph if any.

        Returns:
            The HTML text.

        Examples:
            >>> import chaingraph as cg
            >>> "<table" in cg.describe(cg.example("admissions")).to_html()
            True
        """
        from chaingraph.report.summaries.dispatch import web_page

        return web_page(self)

    def _repr_html_(self) -> str:
        from chaingraph.report.summaries.dispatch import illustrated

        return illustrated(self, self.brief())._repr_html_()

    def _plain(self, *attributes: str) -> dict[str, Any]:
        return plain(**{name: getattr(self, name) for name in attributes})


class Noted:
    """This is a result that keeps its notes as values, in `remarks`."""

    remarks: Sequence[Note]

    @property
    def notes(self) -> list[str]:
        """Return everything that the reader should know, in sentences."""
        return worded(self.remarks)


class Drawable:
    """This is a result that has a graph to draw."""

    def diagram(self, **look: Unpack[Look]) -> "Diagram":
        """Return the graph, with the sign and strength of each edge if those are estimated.

        Args:
            **look: `groups`, `labels` and `layout`, as in `Diagram.styled`.

        Returns:
            A `Diagram`, which can be plotted, saved or exported.

        Examples:
            >>> import chaingraph as cg
            >>> [node.name for node in cg.Model("[AB][BC]").diagram().nodes]
            ['A', 'B', 'C']
        """
        from chaingraph.report.graph.strengths import styled_diagram

        return styled_diagram(self, look)

    @shown("Drawing")
    def plot(
        self, ax: "Axes | None" = None, *, leftward: bool = False, **look: Unpack[Look]
    ) -> "Axes":
        """Draw the graph. See `diagram`, and `cg.plots` for other pictures.

        Args:
            ax: The axes to draw on. By default a new figure is made.
            leftward: Put the responses on the left, as Cox and Wermuth do.
            **look: `groups`, `labels` and `layout`, as in `Diagram.styled`.

        Returns:
            The matplotlib axes.

        Examples:
            >>> import chaingraph as cg
            >>> ax = cg.Chain(["[A][B]", "[ABC]"]).plot(leftward=True)
        """
        return self.diagram(**look).plot(ax, leftward=leftward)


class DrawableByGroup:
    """This is a result that has a graph for each group of people."""

    def diagrams(self, **look: Unpack[Look]) -> "dict[Any, Diagram]":
        """Return the graph of each group of people, all on one layout.

        They have the pairs that the pooled search joins, or whose effect is clear in some group.

        Args:
            **look: `groups`, `labels` and `layout`, as in `Diagram.styled`.

        Returns:
            A `Diagram` for each level of the grouping variable.

        Examples:
            >>> import chaingraph as cg
            >>> data = cg.example("admissions")
            >>> groups = cg.compare_groups(data, "gender", order="department < admission")
            >>> list(groups.diagrams())
            ['female', 'male']
        """
        from chaingraph.report.graph.panels import diagrams_of

        return diagrams_of(self, look)

    @shown("Drawing")
    def plot(
        self, ax: "Axes | None" = None, *, leftward: bool = False, **look: Unpack[Look]
    ) -> "Axes":
        """Draw the `diagrams` side by side, with a panel for each group.

        Args:
            ax: The axes to draw on. By default a new figure is made.
            leftward: Put the responses on the left, as Cox and Wermuth do.
            **look: `groups`, `labels` and `layout`, as in `Diagram.styled`.

        Returns:
            The matplotlib axes.

        Examples:
            >>> import chaingraph as cg
            >>> data = cg.example("admissions")
            >>> groups = cg.compare_groups(data, "gender", order="department < admission")
            >>> ax = groups.plot()
        """
        from chaingraph.report.graph.panels import plot_panels

        return plot_panels(self, ax, leftward, look)


class Savable:
    """This is a fit that can be saved and loaded again."""

    def save(self, path: Destination) -> None:
        """Write the fit as JSON, for `cg.load`. The file holds no one's row.

        Args:
            path: The file to write.

        Examples:
            >>> import chaingraph as cg
            >>> cg.fit("success ~ stage", cg.example("pain")).save("fit.json")
        """
        from chaingraph.storage.saving import save

        save(self, path)


class Tabulated:
    """This is a fit whose effects can be set out for a paper."""

    @shown("Finding effects")
    def effects_table(self, data: Any, response: str | None = None) -> "EffectsTable":
        """Return crude and adjusted effects as a journal sets them, with numbers and events.

        Args:
            data: The data of the fit.
            response: By default, each one that has a predictor.

        Returns:
            An `EffectsTable`, which `save_tables` writes out.

        Examples:
            >>> import chaingraph as cg
            >>> data = cg.example("pain")
            >>> fit = cg.fit("success ~ stage", data)
            >>> fit.effects_table(data).to_frame()["estimate"].round(2).tolist()
            [0.57]
        """
        from chaingraph.analysis.paper.effects import table_of_fit

        return table_of_fit(cast(Any, self), data, response)


class Reported:
    """This is a result that has a full report."""

    @shown("Writing the report")
    def save(self, path: Destination, *, groups: Groups | None = None) -> None:
        """Write the report, as one HTML file.

        Args:
            path: The file to write.
            groups: Colours the nodes of its graph, as in `Diagram.styled`.

        Examples:
            >>> import chaingraph as cg
            >>> analysis = cg.analyse(cg.example("pain"), order="stage < success", resamples=0)
            >>> analysis.save("report.html")
        """
        from chaingraph.report.page.page import save_report

        save_report(self, path, groups)


def worded(notes: Iterable[Note]) -> list[str]:
    """Return the sentences of some notes. What holds alike for many columns is said once."""
    from chaingraph.report.wording import merged, sentence

    return list(map(sentence, merged(notes)))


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
    if isinstance(value, Note):
        return worded([value])[0]
    if isinstance(value, Result):
        return value.to_dict()
    if isinstance(value, pd.DataFrame):
        return _plain(value.to_dict("records"))
    if isinstance(value, pd.Series) and value.index.nlevels > 1:
        return {str(key): _plain(value[key]) for key in value.index.unique(0)}
    if isinstance(value, nx.Graph):
        nodes = [{"name": name, **about} for name, about in value.nodes.items()]
        fields = plain(directed=value.is_directed(), nodes=nodes, edges=list(value.edges))
        dashed = [edge for edge in value.edges if value.edges[edge].get("dashed")]
        return fields | plain(dashed=dashed) if dashed else fields
    if dataclasses.is_dataclass(value):
        return {f.name: _plain(getattr(value, f.name)) for f in dataclasses.fields(value) if f.repr}
    if hasattr(value, "_asdict"):
        return _plain(value._asdict())
    if isinstance(value, Mapping | pd.Series):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(_plain, value))
    return [_plain(item) for item in value] if isinstance(value, Iterable) else str(value)
