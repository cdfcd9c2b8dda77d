"""A summary as text. Users' words are never read as markup or as terminal codes."""

import io
import sys
from collections.abc import Iterator

import pandas as pd
from rich import box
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
        shown = (part for block in section.blocks for part in _render(block))
        for index, part in enumerate(shown):
            console.print(Padding(part, (1 if index or not section.title else 0, 0, 0, 2)))


def _render(block: Block) -> Iterator[RenderableType]:
    """Yield the parts that show a block. A picture has none."""
    if isinstance(block, Section):
        if block.title:
            yield _text(block.title, "bold")
        for inner in block.blocks:
            yield from _render(inner)
    elif isinstance(block, Paragraph):
        yield from _render(block.text)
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
            yield _table(block.head(MOST_LINES))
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


def _table(frame: pd.DataFrame) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for label, figures in zip(frame, holds_figures(frame), strict=True):
        table.add_column(_text(label), justify="right" if figures else "left", overflow="fold")
    for row in frame.astype(object).itertuples(index=False):
        table.add_row(*map(_text, row))
    return table


def _text(value: object, style: str = "") -> Text:
    text = printable(text_of(value), sys.stdout)  # before the columns are measured
    if len(text) > MOST_CHARACTERS:
        text = f"{text[:MOST_CHARACTERS]} …"
    return Text(text, style=style)
