"""A regression's rows and model matrix, ready for any kind of response."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from math import prod
from typing import Any

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.errors import ModelError
from chaingraph.families.model_matrix import ModelMatrix, check_coefficients, levels_of
from chaingraph.numerics.arrays import MOST_ENTRIES, Floats, check_size
from chaingraph.numerics.basis import Basis
from chaingraph.numerics.solvers.summed import ROWS_PER_PARAMETER, Blockwise
from chaingraph.numerics.tables.condensing import keep_digits
from chaingraph.numerics.tables.table import Table
from chaingraph.structure.expressions import Expression
from chaingraph.structure.names import Variables
from chaingraph.structure.regression import Regression

_MOST_KEPT = 4_000_000  # entries of a model matrix
_WORTH_MERGING = 1000  # rows
_MOST_MAGNIFIED = 30  # the factor by which the change of basis may enlarge rounding errors


def is_straight(term: Sequence[Expression], data: Data) -> bool:
    """Say whether a term is a straight line within each cell, so that moments suffice for it."""
    numeric = [factor for factor in term if not factor.variables <= data.sizes.keys()]
    return len(numeric) < 2 and all(factor.is_affine for factor in numeric)


@dataclass(frozen=True)
class Problem:
    """A regression's rows, and the basis in which its model matrix is orthonormal, or nearly so."""

    model: Regression
    model_matrix: ModelMatrix
    basis: Basis
    triangle: Floats  # of the model matrix, and then of a normal response
    rows: Table
    near: Floats | None = None  # a start so near the maximum that no sample need be fitted first

    @classmethod
    def of(cls, model: Regression, data: Data) -> "Problem":
        names, table, [name] = model.responses | model.predictors, data.table, model.responses
        discrete = name in data.sizes
        straight = (
            not model.family
            and model.response.is_affine
            and all(is_straight(term, data) for term in model.terms)
        )
        if not straight:
            data.check_has_people(f"The transformations and products in {model} need")
        if straight and not discrete and keep_digits(table, names):
            rows = table.condensed(names)
        else:
            rows = (
                table.margin(names) if _has_few_cells(data, names) else data.without_repeats(names)
            )
        model_matrix = ModelMatrix.of(model, data.variables)
        if not model_matrix.names:
            raise ModelError(f"{model} has no coefficient to estimate. Add the intercept.")
        if not data.variables[name].ordinal:
            check_coefficients(model, len(model_matrix.names) * (data.sizes.get(name, 0) - 1))
        normal = not (model.family or levels_of(model.response, data.variables))
        return cls.on(model, model_matrix, rows, normal)

    @classmethod
    def on(
        cls, model: Regression, model_matrix: ModelMatrix, rows: Table, normal: bool
    ) -> "Problem":
        width = len(model_matrix.names)
        if rows.in_memory:
            check_size(
                len(rows) * width, "The model matrix", "Use fewer terms or levels.", MOST_ENTRIES
            )
        both = model_matrix.beside(_net(model, model_matrix)) if normal else model_matrix
        # Only least squares needs a basis that is orthonormal on all the rows.
        sample, few = None, None if normal or model.link == "identity" else rows.thinned()
        while few and len(few) >= ROWS_PER_PARAMETER * width:
            sample, few = few, few.thinned()
        for table in filter(None, [sample, rows]):
            triangle = both.triangle(table)
            basis = Basis.of_triangle(triangle[:width, :width])
            if basis.rank == width:
                break
        return cls(model, model_matrix, basis, triangle, rows)

    @cached_property
    def working(self) -> Floats:
        """The model matrix in the coordinates of the basis."""
        return self.basis.working(self.model_matrix.matrix(self.rows))

    @cached_property
    def offsets(self) -> Floats:
        return self.model_matrix.offsets(self.rows)

    @property
    def net_response(self) -> Expression:
        """A normal response less any offset."""
        return _net(self.model, self.model_matrix)

    @cached_property
    def likelihoods(self) -> list[Blockwise[Any]]:
        """Where a response keeps its likelihood between passes, until its dispersion changes."""
        return []

    @cached_property
    def blocks(self) -> Blockwise["Problem"]:
        """The problem on each block of rows. Their model matrices are kept until `release`."""
        of_rows = partial(Problem, self.model, self.model_matrix, self.basis, self.triangle)
        return Blockwise(self.rows, of_rows)

    @property
    def is_cheap_as_read(self) -> bool:
        """Whether its columns are better read from the rows in each pass than kept in the basis.

        Fresh memory for a large matrix costs more than several passes that copy its columns. They
        must need no working out, and be so far from dependent that they lose few digits.
        """
        basis, columns = self.basis, self.model_matrix.columns
        return (
            len(self.rows) * len(columns) > _MOST_KEPT
            and self.model_matrix.is_plain
            and basis.rank == len(columns)
            and np.abs(basis.transform * basis.scales[:, None]).max() < _MOST_MAGNIFIED
        )

    def release(self) -> None:
        """Free the memory that the blocks take."""
        self.likelihoods.clear()
        self.__dict__.pop("blocks", None)


def _has_few_cells(data: Data, names: Variables) -> bool:
    """Say whether some levels and whole numbers, such as counts, take few values together."""
    table, numbers = data.table, names - data.sizes.keys()
    if not (numbers and table.in_memory and len(table) >= _WORTH_MERGING):
        return not numbers
    spans = (table.profile(name).high - table.profile(name).low + 1 for name in numbers)
    cells = prod(spans) * prod(data.sizes[name] for name in names - numbers)
    return cells < len(table) and all(map(table.is_whole, numbers))


def _net(model: Regression, model_matrix: ModelMatrix) -> Expression:
    offset = model_matrix.offset
    return Expression("-", (model.response, offset)) if offset else model.response
