"""The information of a log-linear design, and how well chi-squared suits it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from chaingraph.numerics.arrays import MOST_ENTRIES, Floats, check_size, gram
from chaingraph.numerics.groups import group_means
from chaingraph.numerics.solvers.limits import complement, null_space
from chaingraph.numerics.tables.table import Table


@dataclass(frozen=True)
class Patch:
    """A clique of a junction tree: its positive cells, and the design columns placed in it."""

    table: Table
    separator: frozenset[str]
    parent: int | None
    model_matrix: Floats


def tree_information(patches: Sequence[Patch], uniform: bool = False) -> Floats:
    """The scatter of the whole design, given the first separator.

    Going down the tree, each clique adds an uncorrelated increment to the expectation of the
    design, so one pass upward suffices. `uniform` weights give the same null space, and keep
    rare cells from being lost in rounding.
    """
    starts = np.cumsum([0, *(patch.model_matrix.shape[1] for patch in patches)])
    check_size(int(starts[-1]) ** 2, "The information matrix", "Use a smaller model.", MOST_ENTRIES)
    total = np.zeros((starts[-1], starts[-1]))
    inherited: list[list[tuple[list[int], Floats]]] = [[] for _ in patches]
    for index in reversed(range(len(patches))):
        patch = patches[index]
        parts = [
            (list(range(starts[index], starts[index + 1])), patch.model_matrix),
            *inherited.pop(),
        ]
        columns = [column for part, _ in parts for column in part]
        model_matrix = np.hstack([values for _, values in parts])
        weights = np.ones(len(patch.table)) if uniform else patch.table.frequencies
        given_cells, place = patch.table.grouped(patch.separator)
        means = group_means(model_matrix, place, weights)
        model_matrix -= means[place]
        total[np.ix_(columns, columns)] += gram(model_matrix, weights)
        if patch.parent is not None:
            inherited[patch.parent].append(
                (columns, means[given_cells.find(patches[patch.parent].table)])
            )
    return total


def unidentified(patches: Sequence[Patch]) -> Floats:
    """The directions in which the parameters can move without changing the positive cells."""
    cells = sum(len(patch.table) for patch in patches)
    return null_space(tree_information(patches, uniform=True), cells)


class Measure(NamedTuple):
    rank: int
    williams_term: float
    iterated_parameters: (
        int  # parameters estimated by iteration, whose number itself inflates a statistic
    )


def sample_first(measure: Callable[[Table], Measure], cells: Table, nominal: int) -> Measure:
    """If a sample of very many rows already has full rank, it shows their roughness well enough."""
    few = cells.thinned()
    return found if few is not None and (found := measure(few)).rank == nominal else measure(cells)


def by_leverages(
    cells: Table, given: frozenset[str], model_matrix: Callable[[Table], Floats], nominal: int
) -> Measure:
    def measure(rows: Table) -> Measure:
        rank, williams_term = rank_and_williams_term(rows, given, model_matrix)
        return Measure(rank, williams_term, rank)

    return sample_first(measure, cells, nominal)


def rank_within(
    cells: Table, given: frozenset[str], model_matrix: Callable[[Table], Floats]
) -> int:
    """The rank of a design, beyond that of all functions of the given variables."""

    def scatter(rows: Table) -> tuple[Floats, int]:
        ones = np.ones(len(rows))
        if given:
            return gram(_centred(rows.with_frequencies(ones), given, model_matrix), ones), len(rows)
        return gram(np.column_stack([ones, model_matrix(rows)]), ones), len(rows)

    null = null_space(*cells.fold(scatter))
    return len(null) - len(null.T) - (not given)


def rank_and_williams_term(
    cells: Table, given: frozenset[str], model_matrix: Callable[[Table], Floats]
) -> tuple[int, float]:
    """The rank of a design within strata, and Σ m q² for q the squared length of a cell's score.

    For a saturated table the second is about Σ 1/m, which is six times the leading bias of the
    likelihood ratio statistic (Williams 1976).
    """

    def scatters(rows: Table) -> tuple[Floats, int, Floats]:
        ones, values = np.ones(len(rows)), model_matrix(rows)
        even, weighted = (
            _centred(own, given, lambda _: values) for own in (rows.with_frequencies(ones), rows)
        )
        return gram(even, ones), len(rows), gram(weighted, rows.frequencies)

    plain, count, information = cells.fold(scatters)
    basis = complement(null_space(plain, count))
    inverse = basis @ np.linalg.pinv(basis.T @ information @ basis, 1e-14, True) @ basis.T

    def williams_term(rows: Table) -> float:
        scores = _centred(rows, given, model_matrix)
        return float(rows.frequencies @ np.einsum("ij,ij->i", scores @ inverse, scores) ** 2)

    return basis.shape[1], cells.fold(williams_term)


def _centred(rows: Table, given: frozenset[str], model_matrix: Callable[[Table], Floats]) -> Floats:
    values, place = model_matrix(rows), rows.grouped(given)[1]
    return values - group_means(values, place, rows.frequencies)[place]


def saturated_williams_term(table: Table, given: frozenset[str]) -> tuple[int, float]:
    """`rank_and_williams_term` for a design with a parameter for every cell."""
    given_cells, place = table.grouped(given)
    with np.errstate(over="ignore"):
        lengths = 1 / table.frequencies - 1 / given_cells.frequencies[place]
        return len(table) - len(given_cells), float((table.frequencies * lengths) @ lengths)
