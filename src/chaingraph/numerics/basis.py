"""A well-conditioned basis for the columns of a model matrix."""

from dataclasses import dataclass

import numpy as np

from chaingraph.numerics.arrays import Floats, gram, multiplied, ratio

# Far above rounding, yet small enough to keep a column with mean 1e9 and unit spread.
_DEPENDENT = 1e-11
_ALIASED = 1e-10  # the share of a column's squared length that rounding may leave


@dataclass(frozen=True)
class Basis:
    """Coordinates that make a model matrix orthonormal, with a zero column for each dependency.

    A coefficient vector in the user's terms is `transform @ working`.
    """

    transform: Floats
    rank: int
    scales: Floats

    @classmethod
    def of(cls, model_matrix: Floats, frequencies: Floats) -> "Basis":
        return cls.of_triangle(triangular(model_matrix, frequencies / frequencies.sum()))

    @classmethod
    def of_triangle(cls, triangle: Floats) -> "Basis":
        """Return the basis from `triangular` of the model matrix, with frequencies summing to 1."""
        scales = np.linalg.norm(triangle, axis=0)
        scales[scales == 0] = 1
        triangle = triangle / scales
        if np.abs(diagonal := triangle.diagonal()).min(initial=1) > 1e-3:
            return cls(
                np.triu(np.linalg.inv(triangle)) * np.sign(diagonal) / scales[:, None],
                len(scales),
                scales,
            )
        kept = _independent(triangle)
        dropped = [column for column in range(len(scales)) if column not in kept]
        rank = len(kept)
        reduced = _upper(triangle[:, kept + dropped])[:rank]
        # The diagonal is made positive so that an intercept stays a column of ones.
        reduced *= np.sign(reduced.diagonal())[:, None]
        inverse = np.triu(np.linalg.inv(reduced[:, :rank]))
        transform = np.zeros((len(scales), len(scales)))
        transform[kept, :rank] = inverse
        transform[kept, rank:] = -inverse @ reduced[:, rank:]
        transform[dropped, rank:] = np.eye(len(dropped))
        return cls(transform / scales[:, None], rank, scales)

    def working(self, model_matrix: Floats) -> Floats:
        """Return the model matrix that the basis was made from, in working coordinates."""
        columns = multiplied(model_matrix, self.transform)
        columns[:, self.rank :] = 0
        return columns

    @property
    def dependencies(self) -> list[list[int]]:
        """Sets of columns of which one is a linear combination of the others."""
        shares = np.abs(self.transform[:, self.rank :].T * self.scales)
        return [np.flatnonzero(share > 1e-7 * share.max()).tolist() for share in shares]


def triangular(model_matrix: Floats, frequencies: Floats) -> Floats:
    """Return R with R'R = X'WX. X'WX is formed only if the columns are far from dependent."""
    if (
        len(model_matrix) > 500
        and (root := clear_root(gram(model_matrix, frequencies), 1e-3)) is not None
    ):
        return root
    triangle: Floats = np.zeros((model_matrix.shape[1], model_matrix.shape[1]))
    for start in range(0, len(model_matrix), 8192):
        block = model_matrix[start : start + 8192] * np.sqrt(
            frequencies[start : start + 8192, None]
        )
        triangle = _upper(np.vstack([triangle, block]))
    return triangle


def triangular_of_both(first: Floats, second: Floats) -> Floats:
    """Return `triangular` of two sets of rows together, from that of each."""
    return _upper(np.vstack([first, second]))


def clear_root(scatter: Floats, least: float) -> Floats | None:
    """Return Cholesky's factor, or None if the others leave under `least` of some column."""
    from scipy.linalg.lapack import dpotrf, dtrtri

    if not (scatter.size and np.isfinite(scatter).all() and scatter.diagonal().min() > 1e-200):
        return None
    root, failed = dpotrf(scatter)
    if failed or ((dtrtri(root)[0] ** 2).sum(axis=1) * scatter.diagonal()).max() > 1 / least:
        return None
    return np.asarray(root, np.float64)


def _upper(matrix: Floats) -> Floats:
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def _independent(columns: Floats) -> list[int]:
    """The columns, each of length 1 or 0, that do not depend on earlier ones."""
    kept: list[int] = []
    span = np.zeros_like(columns)
    for index, column in enumerate(columns.T):
        known = span[:, : len(kept)]
        for _ in range(2):  # once is not enough where the column is nearly dependent
            column = column - known @ (known.T @ column)
        if (length := np.linalg.norm(column)) > _DEPENDENT:
            span[:, len(kept)] = column / length
            kept.append(index)
    return kept


def whitening(gram: Floats, squares: Floats) -> Floats:
    """The map to orthonormal columns, without those that are aliased."""
    if len(squares) == 1:
        return gram**-0.5 if gram[0, 0] > _ALIASED * squares[0] else gram[:, :0]
    scales = ratio(np.ones(len(squares)), np.sqrt(squares))
    values, vectors = np.linalg.eigh(gram * np.outer(scales, scales))
    kept = values > _ALIASED
    return np.asarray(scales[:, None] * vectors[:, kept] / np.sqrt(values[kept]))
