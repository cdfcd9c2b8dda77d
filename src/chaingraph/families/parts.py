"""The one protocol under all inference: a fitted part gives its estimate and its scores by row.

Whatever is reported is a function of the estimates of some parts. `Estimands` holds such functions
with their gradients, which is all that a covariance, an interval or a test needs.
"""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import sparse

from chaingraph.numerics.arrays import Bools, Floats, Ints
from chaingraph.numerics.solvers.limits import Estimate
from chaingraph.numerics.tables.table import Table

Matrix = Floats | sparse.csr_array
EstimandKey = tuple[str, ...]


class Regressors(NamedTuple):
    """Some rows as they enter the regression of one response, in units of its spread."""

    columns: Floats
    residuals: Floats | None = None  # of a response that is a number
    groups: Floats | None = None  # with those, the unscaled columns that only indicate levels


class Part(ABC):
    """Parameters that are estimated together."""

    if TYPE_CHECKING:  # subclasses give this as a field or as a property

        @property
        def estimate(self) -> Estimate:
            """Every parameter, dispersion too, with its model-based covariance."""

    @abstractmethod
    def scores(self, rows: Table) -> Floats:
        """Return the gradient of each row's log density, or of what stands in for it."""

    @property
    def is_steadied(self) -> bool:
        """Whether pseudo-observations hold the estimate, whose scores then understate its error."""
        return False

    def bread(self, gradients: Floats) -> Floats:
        """Return the matrix that turns scores into influences on these functions, a column each."""
        root = self.estimate.root
        return (
            self.estimate.covariance @ gradients.T if root is None else root @ (gradients @ root).T
        )

    def variances(self, gradients: Matrix) -> Floats:
        """Return the model-based variance of each function."""
        if isinstance(gradients, np.ndarray):
            return self.estimate.variance(gradients)
        return np.asarray(gradients.multiply(gradients @ self.estimate.covariance).sum(axis=1))

    def loadings(self, response: str) -> Floats | None:
        """Return how the estimate moves with a residual, for each column of `regressors`.

        None says that the response has no regression here whose leverages could be used.
        """
        return None

    def regressors(self, rows: Table, response: str) -> Regressors:
        """Return the rows as they enter that regression. It is asked for only with `loadings`."""
        raise AssertionError(f"{type(self).__name__} has no regression of {response}")


class Gradient(NamedTuple):
    """The derivatives of some of the estimands, those at `places`, by one part's parameters."""

    part: Part
    places: Ints
    matrix: Matrix
    shared: bool = False  # a margin that another part holds too, so its variance is subtracted

    @classmethod
    def of(cls, part: Part, matrix: Matrix, shared: bool = False) -> "Gradient":
        return cls(part, np.arange(matrix.shape[0]), matrix, shared)

    @property
    def dense(self) -> Floats:
        return self.matrix if isinstance(self.matrix, np.ndarray) else self.matrix.toarray()


class Role(Enum):
    """What estimands describe, which decides whether and how their errors are robust."""

    ODDS = "odds"  # the distribution of a discrete response
    MEAN = "mean"  # the mean of a response that is a number
    SPREAD = "spread"  # its variance, or its covariance with another


@dataclass(frozen=True)
class Estimands:
    """Functions of the parameters, linearised about the estimate.

    Attributes:
        key: Names them within their fit, and in a saved one.
        values: A value that is not finite has no standard error.
        response: The response by whose leverages a sandwich is corrected.
        undefined: Marks other values that have no standard error.
        df: The degrees of freedom of their intervals, unless the leverages give them.
        inflation: Turns a model-based variance by maximum likelihood into the unbiased one.
        stretch: Lengthens their intervals, and leaves their standard errors alone.
        pseudo: The same after pseudo-observations were added. An interval spans that one too.
        correlations: Whether intervals are found on Fisher's scale.
    """

    key: EstimandKey
    values: Floats
    gradients: Sequence[Gradient]
    role: Role = Role.ODDS
    response: str | None = None
    undefined: Bools | bool = False
    df: Floats | float = math.inf
    inflation: Floats | float = 1.0
    stretch: float = 1.0
    pseudo: "Estimands | None" = None
    correlations: bool = False

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def model_variances(self) -> Floats:
        """The variances by maximum likelihood, which add over parts that are estimated apart."""
        total = np.zeros(len(self))
        for part, places, matrix, shared in self.gradients:
            total[places] += (-1 if shared else 1) * part.variances(matrix)
        return np.where(
            np.isfinite(self.values) & ~np.asarray(self.undefined), total.clip(0), np.nan
        )

    @classmethod
    def stacked(cls, listed: Sequence["Estimands"], key: EstimandKey = ()) -> "Estimands":
        """Join the estimands, with one gradient for each part. They take the role of the first."""
        ends = np.cumsum([0, *map(len, listed)])
        by_part: dict[int, list[Gradient]] = defaultdict(list)
        for start, estimands in zip(ends, listed, strict=False):
            for gradient in estimands.gradients:
                by_part[id(gradient.part)].append(gradient._replace(places=gradient.places + start))

        def each(name: str) -> Any:
            return np.concatenate([np.broadcast_to(getattr(e, name), len(e)) for e in listed])

        pseudos = [estimands.pseudo for estimands in listed if estimands.pseudo]
        return replace(
            listed[0],
            key=key,
            gradients=list(map(_stacked_gradient, by_part.values())),
            pseudo=cls.stacked(pseudos) if len(pseudos) == len(listed) else None,
            **{name: each(name) for name in ("values", "undefined", "df", "inflation")},
        )

    def reordered(self, order: Ints) -> "Estimands":
        """Return stacked estimands in another order."""
        places = np.argsort(order)
        return replace(
            self,
            gradients=[g._replace(places=places[g.places]) for g in self.gradients],
            **{
                name: getattr(self, name)[order]
                for name in ("values", "undefined", "df", "inflation")
            },
        )

    def mapped(self, key: EstimandKey, values: Floats, jacobian: Floats) -> "Estimands":
        """Return functions of these estimands, from their values and a row of derivatives each."""
        gradients = [
            Gradient.of(g.part, jacobian[:, g.places] @ np.nan_to_num(g.dense), g.shared)
            for g in self.gradients
        ]
        return replace(
            self,
            key=key,
            values=values,
            gradients=gradients,
            undefined=bool(np.all(self.undefined)),
            df=float(np.min(self.df)),
            inflation=float(np.max(self.inflation)),
            pseudo=None,
        )


def _stacked_gradient(listed: Sequence[Gradient]) -> Gradient:
    places = np.concatenate([gradient.places for gradient in listed])
    matrices: list[Any] = [gradient.matrix for gradient in listed]
    dense = all(isinstance(matrix, np.ndarray) for matrix in matrices)
    matrix = np.vstack(matrices) if dense else sparse.csr_array(sparse.vstack(matrices))
    return listed[0]._replace(places=places, matrix=matrix)


def model_covariance(gradients: Iterable[Gradient], count: int) -> Floats:
    """Return the covariance by maximum likelihood of so many estimands, from a gradient a part."""
    total = np.zeros((count, count))
    for gradient in gradients:
        estimate, matrix = gradient.part.estimate, np.nan_to_num(gradient.dense)
        if estimate.root is None:
            block = matrix @ estimate.covariance @ matrix.T
        else:
            block = (rooted := matrix @ estimate.root) @ rooted.T
        total[np.ix_(gradient.places, gradient.places)] += -block if gradient.shared else block
    return total
