"""A summary as text. Users' words are never read as markup or as terminal codes."""

import io
import sys
from collections.abc import Iterator

import pandas as pd
from rich import box
from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from chaingraph.report.document import (
    Block,
    Document,
    Facts,
    Notes,
    Paragraph,
    Section,
    holds_figures,
    text_of,
)
from chaingraph.report.spelling import printable

WIDTH = 100
MOST_LINES = 60
MOST_CHARACTERS = 2000
_INDENT, _GAP = 2, 2  # before a block, and between the columns of a table


def show(summary: Document) -> None:
    console = Console()
    if console.is_terminal:
        console.width = min(console.width, 120)
        _print(summary, console)
    else:
        print(as_text(summary))


def as_text(summary: Document) -> str:
    page = io.StringIO()
    _print(summary, Console(file=page, width=WIDTH, color_system=None, force_jupyter=False))
    lines = printable(page.getvalue(), sys.stdout).splitlines()
    return "\n".join(line.rstrip() for line in lines)


def _print(summary: Document, console: Console) -> None:
    console.print(_text(summary.title, "bold"))
    for section in summary.sections:
        if section.title:
            console.print()
            console.print(_text(section.title, "bold cyan"))
        shown = (
            part for block in section.blocks for part in _render(block, console.width - _INDENT)
        )
        for index, part in enumerate(shown):
            console.print(Padding(part, (1 if index or not section.title else 0, 0, 0, _INDENT)))


def _render(block: Block, width: int) -> Iterator[RenderableType]:
    """Yield the parts that show a block. A picture has none."""
    if isinstance(block, Section):
        if block.title:
            yield _text(block.title, "bold")
        for inner in block.blocks:
            yield from _render(inner, width)
    elif isinstance(block, Paragraph):
        yield from _render(block.text, width)
    elif isinstance(block, Facts):
        facts = block.shown
        if facts:
            yield _grid([(_text(label, "dim"), _text(value)) for label, value in facts], gap=2)
    elif isinstance(block, Notes):
        lines = list(block.lines)
        if len(lines) > MOST_LINES:
            lines[MOST_LINES:] = [f"… and {len(lines) - MOST_LINES:,} more."]
        if lines:
            yield _grid([(Text("•"), _text(line)) for line in lines], gap=1)
    elif isinstance(block, pd.DataFrame):
        if len(block):
            yield _table(block.head(MOST_LINES), width)
        if len(block) > MOST_LINES:
            yield Text(f"… and {len(block) - MOST_LINES:,} more rows.")
    elif isinstance(block, str) and block:
        yield _text(block)


def _grid(rows: list[tuple[Text, Text]], gap: int) -> Table:
    grid = Table.grid(padding=(0, gap))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for row in rows:
        grid.add_row(*row)
    return grid


def _table(frame: pd.DataFrame, width: int) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for label, figures in zip(frame, holds_figures(frame), strict=True):
        table.add_column(_text(label), justify="right" if figures else "left", overflow="fold")
    for row in frame.astype(object).itertuples(index=False):
        table.add_row(*map(_text, row))
    _keep_words_whole(table, width - _GAP * (len(table.columns) - 1))
    return table


def _keep_words_whole(table: Table, room: int) -> None:
    """Fix the width of each column whose words would be broken if all were narrowed alike."""
    texts = [[str(cell) for cell in (column.header, *column.cells)] for column in table.columns]
    full = [max(map(cell_len, cells)) for cells in texts]
    if sum(full) <= room:
        return
    words = [max(map(cell_len, " ".join(cells).split()), default=0) for cells in texts]
    for limit in range(room, 0, -1):
        widths = [min(most, max(limit, word)) for most, word in zip(full, words, strict=True)]
        if sum(widths) <= room:
            for column, word in zip(table.columns, words, strict=True):
                column.width = word if word >= limit else None
            return


def _text(value: object, style: str = "") -> Text:
    text = printable(text_of(value), sys.stdout)  # before the columns are measured
    if len(text) > MOST_CHARACTERS:
        text = f"{text[:MOST_CHARACTERS]} …"
    return Text(text, style=style)
