"""A result as people read it, and the forms in which it can be written."""

from collections.abc import Container
from itertools import pairwise

import pandas as pd

from chaingraph.errors import check_choice
from chaingraph.files import Destination
from chaingraph.keywords import with_checked_keywords
from chaingraph.report.document import Caption, Document, Facts
from chaingraph.report.markup import Latex, Markdown
from chaingraph.report.office.saving import save_tables
from chaingraph.report.terminal import as_text, show
from chaingraph.report.web import as_fragment


@with_checked_keywords
class Summary(Document):
    """This is a result as people read it.

    Print it, or leave it as the last line of a notebook cell.
    """

    def show(self) -> None:
        """Print to the terminal, in its width and with emphasis where it can be shown.

        Examples:
            >>> import chaingraph as cg
            >>> cg.example("admissions").summary().show()  # doctest: +ELLIPSIS
            Data as read
            ...
        """
        show(self)

    def __repr__(self) -> str:
        return as_text(self)

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return each table as it is shown, under its caption or the title of its section.

        Returns:
            Dataframes of text, with the figures rounded as they are printed.

        Examples:
            >>> import chaingraph as cg
            >>> summary = cg.fit("success ~ stage", cg.example("pain")).summary()
            >>> list(summary.tables())
            ['Overview', 'Effects on success: yes vs no', 'Variables']
        """
        tables: dict[str, pd.DataFrame] = {}
        for section in self.sections:
            title = section.title or "Overview"
            for before, block in pairwise(("", *section.blocks)):
                if isinstance(block, Facts) and block.shown:
                    facts = pd.DataFrame(block.shown, columns=["item", "value"], dtype=object)
                    tables[_unused(title, tables)] = facts
                elif isinstance(block, pd.DataFrame) and len(block):
                    name = before.name if isinstance(before, Caption) else title
                    tables[_unused(name, tables)] = block.reset_index(drop=True)
        return tables

    def to_markdown(self, table: str | None = None) -> str:
        """Return the summary, or one of its `tables`, as Markdown.

        Args:
            table: The caption of one table. By default the whole summary is given.

        Returns:
            The Markdown text.

        Examples:
            >>> import chaingraph as cg
            >>> summary = cg.fit("success ~ stage", cg.example("pain")).summary()
            >>> summary.to_markdown().startswith("# Fit of success")
            True
        """
        return Markdown().document(self) if table is None else Markdown().block(self._table(table))

    def to_latex(self, table: str | None = None) -> str:
        """Return the summary, or one of its `tables`, as LaTeX.

        Args:
            table: The caption of one table. By default the whole summary is given.

        Returns:
            Text for a document that loads booktabs, and fontenc with T1.

        Examples:
            >>> import chaingraph as cg
            >>> summary = cg.fit("success ~ stage", cg.example("pain")).summary()
            >>> "toprule" in summary.to_latex()
            True
        """
        return Latex().document(self) if table is None else Latex().block(self._table(table))

    def save_tables(self, path: Destination, table: str | None = None) -> None:
        """Write the `tables` to a file.

        Args:
            path: A name that ends in .docx, .xlsx or .csv, which sets the format.
            table: The caption of one table. By default all are written.

        Examples:
            >>> import chaingraph as cg
            >>> summary = cg.fit("success ~ stage", cg.example("pain")).summary()
            >>> summary.save_tables("tables.xlsx")
        """
        save_tables(self.tables() if table is None else {table: self._table(table)}, path)

    def _repr_html_(self) -> str:
        return as_fragment(self)

    def _table(self, name: str) -> pd.DataFrame:
        check_choice("table", name, tables := self.tables())
        return tables[name]


def _unused(name: str, taken: Container[str]) -> str:
    """Return the name, with a number after it if it is taken."""
    candidate, number = name, 1
    while candidate in taken:
        number += 1
        candidate = f"{name} ({number})"
    return candidate
