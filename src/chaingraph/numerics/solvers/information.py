"""The information of a log-linear model matrix, and how well chi-squared suits it."""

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
    """A clique of a junction tree: its positive cells, and its columns of the model matrix."""

    table: Table
    separator: frozenset[str]
    parent: int | None
    model_matrix: Floats


def tree_information(patches: Sequence[Patch], uniform: bool = False) -> Floats:
    """Return the scatter of the whole model matrix, given the first separator.

    Going down the tree, each clique adds an uncorrelated increment to the expectation of the
    model matrix, so one pass upward suffices. `uniform` frequencies give the same null space, and
    keep rare cells from being lost in rounding.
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
        frequencies = np.ones(len(patch.table)) if uniform else patch.table.frequencies
        given_cells, place = patch.table.grouped(patch.separator)
        means = group_means(model_matrix, place, frequencies)
        model_matrix -= means[place]
        total[np.ix_(columns, columns)] += gram(model_matrix, frequencies)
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
    # Parameters estimated by iteration, whose number itself inflates a statistic.
    iterated_parameters: int


def sample_first(measure: Callable[[Table], Measure], cells: Table, nominal: int) -> Measure:
    """Measure a sample of very many rows: at full rank, it shows Williams' term well enough."""
    few = cells.thinned()
    return (
        sampled if few is not None and (sampled := measure(few)).rank == nominal else measure(cells)
    )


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
    """Return the rank of a model matrix, beyond that of all functions of the given variables."""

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
    """Return the rank within cells of the given variables, and Williams' term.

    The term is Σ m q², for q the squared length of a cell's score. For a saturated table it is
    about Σ 1/m, which is six times the leading bias of the likelihood ratio (Williams 1976).
    """

    def scatters(rows: Table) -> tuple[Floats, int, Floats]:
        ones, values = np.ones(len(rows)), model_matrix(rows)
        even, weighted = (
            _centred(table, given, lambda _: values)
            for table in (rows.with_frequencies(ones), rows)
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
    """Return `rank_and_williams_term` for a model with a parameter for every cell."""
    given_cells, place = table.grouped(given)
    with np.errstate(over="ignore"):
        lengths = 1 / table.frequencies - 1 / given_cells.frequencies[place]
        return len(table) - len(given_cells), float((table.frequencies * lengths) @ lengths)
