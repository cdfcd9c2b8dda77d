"""Estimates that may lie at infinity: separation in a regression, a facial set in a table.

The likelihood rises without end along any direction d with a·d ≥ 0 for every row a of some
matrix. A row is *separated* if a·d > 0 for such a d (Geyer 2009; Fienberg & Rinaldo 2012).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag, orth

from chaingraph.errors import DataError
from chaingraph.numerics.arrays import Bools, Floats, Ints, ratio
from chaingraph.numerics.basis import clear_root, triangular
from chaingraph.numerics.solvers.newton import Maximum, tolerance

NEGLIGIBLE = 1e-7
_CLEARLY_FINITE = 1e-6  # the least share of its information that others leave to a parameter
_LOST = 1e-4  # the same for a direction that an iteration found


@dataclass(frozen=True)
class Estimate:
    """Parameters, of which the data fix only the part orthogonal to the columns of `null`.

    The rows of `cone` are the functionals on that null space that are known to go to +∞.
    """

    values: Floats
    covariance: Floats
    null: Floats
    cone: Floats
    root: Floats | None = None  # of the covariance, where that itself has too few digits
    negligible: float = NEGLIGIBLE  # the error of `null`

    @classmethod
    def of(
        cls, values: Floats, information: Floats, null: Floats, separated: Floats | None = None
    ) -> "Estimate":
        if not null.size and (root := clear_root(information, _CLEARLY_FINITE)) is not None:
            inverse = np.linalg.inv(root)
            return cls(values, inverse @ inverse.T, null, np.empty((0, 0)))
        basis = complement(null)
        covariance = basis @ np.linalg.pinv(basis.T @ information @ basis, 1e-15, True) @ basis.T
        cone = np.empty((0, null.shape[1])) if separated is None else separated @ null
        return cls(values, covariance, null, _directions(cone)[0])

    @classmethod
    def joined(cls, parts: Sequence["Estimate"]) -> "Estimate":
        """Join independent estimates into one."""
        blocks = (
            [getattr(part, name) for part in parts] for name in ("covariance", "null", "cone")
        )
        covariance, null, cone = (block_diag(*matrices) for matrices in blocks)
        return cls(np.concatenate([part.values for part in parts]), covariance, null, cone)

    def revised(self, root: Floats, lost: Floats) -> "Estimate":
        """Return the estimate with a new root of its covariance, and more open directions."""
        null = np.hstack([self.null, orth(lost - self.null @ (self.null.T @ lost), 1e-9)])
        cone = np.pad(self.cone, ((0, 0), (0, null.shape[1] - self.null.shape[1])))
        root = triangular(root.T, np.ones(root.shape[1])).T
        return Estimate(
            self.values, root @ root.T, null, cone, root, _LOST if lost.size else NEGLIGIBLE
        )

    @property
    def finite(self) -> "Estimate":
        """The last iterate, taken at face value however far out it lies."""
        return Estimate(self.values, self.covariance, self.null[:, :0], self.cone[:0, :0])

    def first(self, count: int, scale: float) -> "Estimate":
        """The first so many parameters, with their covariance times `scale`."""
        covariance, null = self.covariance[:count, :count] * scale, self.null[:count]
        if count < len(self.values):
            vectors, lengths, _ = np.linalg.svd(null, full_matrices=False)
            null = vectors[:, lengths > self.negligible]
        cone = self.cone @ self.null[:count].T @ null
        return Estimate(self.values[:count], covariance, null, cone, None, self.negligible)

    @property
    def rank(self) -> int:
        return len(self.null) - len(self.null.T)

    def at(self, contrasts: Floats) -> Floats:
        """The value of each row's contrast: finite, infinite, or NaN if the data leave it open."""
        values = contrasts @ self.values
        loose = self._loose(contrasts)
        if loose.any():
            directions, which = _directions(contrasts[loose] @ self.null)
            rises = _in_cone(self.cone, directions)
            limits = np.where(rises, np.inf, np.nan)
            limits[~rises] = np.where(_in_cone(self.cone, -directions[~rises]), -np.inf, np.nan)
            values[loose] = limits[which]
        return values

    def variance(self, contrasts: Floats) -> Floats:
        """The variance of each row's contrast, or NaN where it has no finite estimate."""
        if self.root is None:
            # In a large model, a contrast involves few of the parameters.
            involved = np.flatnonzero(contrasts.any(axis=0))
            narrow, covariance = contrasts[:, involved], self.covariance[np.ix_(involved, involved)]
            variances = np.einsum("ij,ij->i", narrow @ covariance, narrow)
        else:
            variances = ((contrasts @ self.root) ** 2).sum(axis=1)
        return np.where(self._loose(contrasts), np.nan, np.maximum(variances, 0))

    def _loose(self, contrasts: Floats) -> Bools:
        return have_null_part(contrasts, self.null, self.negligible)


def _in_cone(rays: Floats, directions: Floats) -> Bools:
    """Return which directions are sums of positive multiples of the rays.

    Solving for one gives a few rays that span it or a plane that cuts it off, and so settles many.
    """
    from scipy.optimize import nnls

    inside, pending = np.zeros(len(directions), dtype=bool), np.arange(len(directions))
    while len(pending) and len(rays):
        unsettled = directions[pending]
        multiples, distance = nnls(rays.T, unsettled[0], maxiter=100 + 30 * len(rays))
        if distance < 1e-6:
            used = rays[multiples > 0]
            nearest = np.maximum(unsettled @ np.linalg.pinv(used), 0) @ used
            settled = np.linalg.norm(unsettled - nearest, axis=1) < 1e-6
            settled[0] = True
            inside[pending[settled]] = True
        else:
            settled = unsettled @ (unsettled[0] - multiples @ rays) > 2e-6 * distance
            settled[0] = True
        pending = pending[~settled]
    return inside


def vanishing(maximum: Maximum) -> float:
    """A fitted count below which a cell may be on its way to zero."""
    return max(1e-4, 1e3 * tolerance(maximum.at.loglik))


def separate(
    maximum: Maximum, null: Floats, suspects: Callable[[], Floats]
) -> tuple[Floats, Floats, Bools | None]:
    """Find which suspect rows are separated, given the null space of all the other rows.

    Returns the null space of the rows that are not, the rows that are, and their mask.
    """
    if not null.shape[1]:
        return null, np.empty((0, len(null))), None
    rows = suspects()
    separated = have_null_part(rows, null)
    reduced = rows[separated] @ null
    # Newton's method has usually run off in a direction that settles the matter.
    heights = reduced @ (null.T @ maximum.values)
    if not (heights > 1e-3 * np.linalg.norm(reduced, axis=1)).all():
        directions, which = _directions(reduced)
        strict = _separable(directions)
        separated[separated] = strict[which]
        null = null @ null_space(directions[~strict].T @ directions[~strict], len(directions))
    return null, rows[separated], separated


def null_space(gram: Floats, scale: float) -> Floats:
    """An orthonormal basis of the null space of X'X, where X has about `scale` rows of size 1."""
    values, vectors = np.linalg.eigh(gram)
    return vectors[:, values <= 1e-12 * max(scale, values.max(initial=1))]


def complement(basis: Floats) -> Floats:
    """An orthonormal basis of what is orthogonal to these orthonormal columns."""
    if not basis.shape[1]:
        return np.eye(len(basis))
    return np.linalg.qr(basis, mode="complete").Q[:, basis.shape[1] :]


def can_be_positive(equations: sparse.csc_array, signed: Bools) -> Bools:
    """Which signed entries can be positive in a solution of Ax = 0 where none is negative."""
    from scipy.optimize import linprog

    # Each signed entry gains a twin between 0 and 1. Solutions scale, so all that can reach 1 do.
    count, twins = len(signed), int(signed.sum())
    lower = np.concatenate([np.where(signed, 0, -np.inf), np.zeros(twins)])
    upper = np.concatenate([np.full(count, np.inf), np.ones(twins)])
    matrix: Any = sparse.hstack([equations, equations[:, np.flatnonzero(signed)]])
    programme = linprog(
        np.concatenate([np.zeros(count), -np.ones(twins)]),
        A_eq=matrix,
        b_eq=np.zeros(equations.shape[0]),
        bounds=list(zip(lower.tolist(), upper.tolist(), strict=True)),
        # Presolving a dense matrix removes nothing, and takes many times as long as solving it.
        options={"presolve": equations.nnz < count * equations.shape[0] / 10},
    )
    if programme.x is None:
        raise DataError(
            "The data are too near to having no finite estimate to tell whether they have one. "
            "Use a smaller model."
        )
    return np.asarray(programme.x[count:] > 0.5)


def _separable(rows: Floats) -> Bools:
    """Return which rows are separated: those in no positive combination that vanishes."""
    equations = sparse.csc_array(np.where(np.abs(rows) < NEGLIGIBLE, 0, rows).T)
    return ~can_be_positive(equations, np.ones(len(rows), dtype=bool))


def have_null_part(rows: Floats, null: Floats, negligible: float = NEGLIGIBLE) -> Bools:
    """Which rows have a part in the null space that is more than rounding."""
    if not null.size:
        return np.zeros(len(rows), dtype=bool)
    part, whole = np.linalg.norm(rows @ null, axis=1), np.linalg.norm(rows, axis=1)
    return np.asarray(part > negligible * whole)


def _directions(rows: Floats) -> tuple[Floats, Ints]:
    """The distinct directions of the rows, and the one that each row has."""
    units = ratio(rows, np.linalg.norm(rows, axis=1, keepdims=True)).round(11) + 0.0
    directions, which = np.unique(units, axis=0, return_inverse=True)
    return directions, which.ravel()
