"""What an interaction model may save of its parents' values, and what replaces the rest."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from chaingraph.families.interaction.linked import LinkedPieces
from chaingraph.families.interaction.normal import Lines
from chaingraph.families.records.privacy import FEWEST_PEOPLE, hides_people
from chaingraph.numerics.basis import triangular
from chaingraph.numerics.groups import members
from chaingraph.numerics.tables.table import Table, stacked
from chaingraph.structure.model import Model
from chaingraph.structure.names import Variables


def is_in_a_term(names: Variables, model: Model) -> bool:
    """Say whether a term has a parameter for each of their cells, and so shows their table."""
    return any(names <= term.discrete for term in model.terms)


def may_save(table: Table, model: Model) -> bool:
    return table.in_memory and (
        hides_people(table) or is_in_a_term(frozenset(table.columns), model)
    )


def parent_cells(linked: LinkedPieces, model: Model) -> Table | None:
    """Return the table of the discrete parents, if it may be saved."""
    if linked.given_cells is None:
        return None
    cells = linked.given_cells.margin(linked.piece.parents - linked.piece.continuous)
    return cells if may_save(cells, model) else None


def sufficient_points(linked: LinkedPieces, cells: Table) -> Table | None:
    """Return points from which the estimate can be found again, if they would show nobody.

    They have the count, means and covariances of each of the `cells`. The moments of fewer people
    than variables would give away the plane in which those people lie.
    """
    piece, given_cells = linked.piece, linked.given_cells
    names = sorted(piece.parents & piece.continuous)
    if linked.known is not None or given_cells is None:
        return None
    if not names:
        return cells
    fewest = FEWEST_PEOPLE + len(names)
    if piece.responses - piece.continuous or round(cells.frequencies.min(), 6) < fewest:
        return None
    return stacked(list(_matched_points(given_cells, names)))


def _matched_points(given_cells: Table, names: list[str]) -> Iterator[Table]:
    """Yield moment-matched points. Unlike `moment_points`, make new ones even for small cells."""
    count = 2 * len(names)
    for rows in members(given_cells.grouped(given_cells.columns.keys() - names)[1]):
        cell = given_cells.take(rows)
        values, shares = cell.matrix(names), cell.frequencies / cell.total
        mean = shares @ values
        mean += shares @ (values - mean)  # removes the rounding of a large mean
        spokes = np.sqrt(len(names)) * triangular(values - mean, shares)
        points = dict(zip(names, (mean + np.vstack([spokes, -spokes])).T, strict=True))
        repeated = cell.take(np.zeros(count, np.intp)).with_columns(points)
        yield repeated.with_frequencies(np.full(count, cell.total / count))


def recentred(lines: Lines) -> Lines:
    """Return the same regressions, keeping only what aliases need of each cell's mean regressors.

    In a cell of one person, that mean is the person's covariates.
    """
    width = len(lines.coding.columns)
    origins, means = lines.centres[:, :width].copy(), lines.centres[:, width:].copy()
    for cells, slopes, aliases in zip(
        members(lines.class_of_cell), lines.slopes, lines.aliases, strict=True
    ):
        span = np.linalg.qr(aliases).Q
        needed = origins[cells] @ span @ span.T
        means[cells] += (needed - origins[cells]) @ slopes
        origins[cells] = needed
    return replace(lines, centres=np.hstack([origins, means]))
