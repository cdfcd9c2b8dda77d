"""The pictures and subsections that several sections of the report are made of."""

from collections.abc import Callable

import pandas as pd

from chaingraph.analysis.overview import Analysis
from chaingraph.errors import Error
from chaingraph.report.document import (
    Block,
    Picture,
    Section,
)
from chaingraph.report.figures import rendered
from chaingraph.results import Axes

MOST_PLOTTED = 12  # responses, counting from the last
MOST_ROWS = 400  # of one table


def picture(plot: Callable[..., Axes], description: str) -> Picture | str:
    """Draw a plot, or return a sentence that says why it cannot be drawn."""
    try:
        return Picture(rendered(lambda ax: plot(ax=ax), "svg"), description, scrolls=True)
    except Error as error:
        return f"{description}: not drawn. {error}"


def subsection(section: Section, folded: bool = False) -> Section:
    """Return the section with its long tables cut short, ready to go inside another."""
    blocks = (part for block in section.blocks for part in _cut(block))
    return Section(section.title, *blocks, folded=folded)


def _cut(block: Block) -> list[Block]:
    if isinstance(block, pd.DataFrame) and len(block) > MOST_ROWS:
        return [
            block.head(MOST_ROWS),
            f"… and {len(block) - MOST_ROWS:,} more rows, which --json gives.",
        ]
    return [block]


def statistic_name(analysis: Analysis) -> str:
    """Return what the tests of edges give."""
    return "robust statistic" if analysis.allows_for_search else "likelihood ratio"
