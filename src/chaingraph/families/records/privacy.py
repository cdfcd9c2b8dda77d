"""Which tables are too fine to be saved, because their cells would be people's rows."""

from typing import Any

from chaingraph.families.base import Fit
from chaingraph.numerics.tables.table import Table

FEWEST_PEOPLE = 5  # in a cell


def hides_people(table: Table) -> bool:
    """Say whether a table of discrete variables is too coarse to show anyone's row."""
    return len(table.columns) <= 1 or bool((table.frequencies > FEWEST_PEOPLE - 1e-6).all())


def given_table(fit: Fit[Any]) -> Table | None:
    """Return the table of the given variables, or else of those that matter, if it may be saved."""
    if fit.given_cells is None:
        return None
    parents = frozenset().union(*(factor.parents for factor in fit.factors))
    for names in (fit.given_cells.columns.keys(), parents & fit.given_cells.columns.keys()):
        table = fit.given_cells.margin(names)
        if table.in_memory and hides_people(table):
            return table
    return None
