"""Estimating an underlying normal model by its full likelihood."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from chaingraph.errors import ModelError, PerfectFitError, listing
from chaingraph.families.latent.estimation import (
    MOST_JOINT,
    LatentEstimate,
    Parameters,
    Setting,
    separated_probits,
)
from chaingraph.numerics.arrays import MOST_ENTRIES, Floats, check_size
from chaingraph.numerics.basis import Basis, triangular
from chaingraph.numerics.tables.table import Table
from chaingraph.numerics.underlying.probits import JointProbits
from chaingraph.numerics.underlying.rectangles import correlation_matrix


def full_likelihood(setting: Setting, se: bool) -> LatentEstimate:
    """Fit the continuous responses by least squares, and the discrete by probits given them."""
    from scipy.linalg import block_diag

    k, n, width = setting.discrete, setting.rows.total, setting.working.shape[1]
    if k > MOST_JOINT:
        raise ModelError(
            f"The full likelihood takes at most {MOST_JOINT} discrete variables, not {k}. Use "
            "method='pairwise'."
        )
    coefficients, residuals = setting.regressions
    q = residuals.shape[1]
    root = _residual_root(setting, residuals)
    margins = setting.probits(np.asarray(np.linalg.solve(root.T, residuals.T).T, np.float64))
    alone = [margin.alone.solve() for margin in margins]
    values = np.empty(0)
    loglik = -n * float(np.log(np.sqrt(2 * np.pi * np.e) * np.abs(root.diagonal())).sum())
    joint, information, converged = JointProbits(margins), np.empty((0, 0)), True
    if k:
        maximum = joint.maximum([solution.estimate.values for solution in alone])
        values, information, converged = maximum.values, maximum.at.information, maximum.converged
        loglik += maximum.at.loglik
    upper = np.triu_indices(q)

    def parameters(point: Floats) -> Parameters:
        """Unpack `point`, which ends with the whitened residuals' coefficients and covariance."""
        *probit_values, entries, shifts, scatter = np.split(
            point, [*joint.starts[1:], len(values), len(values) + width * q]
        )
        shifts, inner = shifts.reshape(width, q), np.zeros((q, q))
        inner[upper] = inner.T[upper] = scatter
        loadings = np.vstack(
            [*(probit[len(probit) - q :] for probit in probit_values), root.T]
        ).reshape(k + q, q)
        covariance = loadings @ inner @ loadings.T
        covariance[:k, :k] += correlation_matrix(entries, k)
        spreads = np.sqrt(covariance.diagonal())
        means, cuts = shifts @ loadings.T, []
        means[:, k:] += coefficients
        for index, probit in enumerate(probit_values):
            cut, slopes = np.split(probit[: len(probit) - q], [len(probit) - q - width + 1])
            cuts.append((cut - means[0, index]) / spreads[index])
            means[:, index] = np.append(0, means[1:, index] + slopes) / spreads[index]
        scales = np.append(np.ones(k), spreads[k:])
        return Parameters(covariance / np.outer(spreads, spreads), cuts, means, scales)

    point = np.concatenate([values, np.zeros(width * q), np.eye(q)[upper]])
    separated = separated_probits(setting, alone)
    roots, vectors = np.linalg.eigh(information)
    inverse = (vectors / np.maximum(roots, 1e-12)) @ vectors.T
    entries = slice(joint.starts[-1], None)
    # On the way to a boundary the likelihood goes flat, or the matrix goes singular first.
    singular = joint.is_singular(values) or bool((inverse.diagonal()[entries] > 25).any())
    result = LatentEstimate(parameters(point), None, loglik, converged, separated, singular)
    if not se or singular:
        return result
    variances = np.concatenate([np.ones(width * q), 1 + np.eye(q)[upper]]) / n
    check_size(
        len(point) ** 2, "The covariance of the estimates", "Pass se=False.", MOST_ENTRIES // 8
    )
    slopes = _jacobian(lambda at: parameters(at).vector, point)
    covariance = slopes @ block_diag(inverse, np.diag(variances)) @ slopes.T
    scores = _Scores(setting.on(setting.rows.take(slice(0))), coefficients, root, values, slopes)
    return replace(result, covariance=covariance, scores=scores)


@dataclass(frozen=True)
class _Scores:
    """The scores of any rows. They are found for the probits and the whitened residuals first."""

    setting: Setting
    coefficients: Floats
    root: Floats
    values: Floats
    jacobian: Floats  # of the parameters that are reported, by those

    def __call__(self, rows: Table) -> Floats:
        setting = self.setting.on(rows)
        residuals = (
            rows.matrix(setting.names[setting.discrete :]) - setting.working @ self.coefficients
        )
        white = np.asarray(np.linalg.solve(self.root.T, residuals.T).T, np.float64)
        first, second = np.triu_indices(len(self.root))
        products = white[:, first] * white[:, second]
        parts = [
            (setting.working[:, :, None] * white[:, None]).reshape(len(rows), -1),
            np.where(first == second, (products - 1) / 2, products),
        ]
        if setting.discrete:
            parts.insert(0, JointProbits(setting.probits(white)).scores(self.values))
        return np.asarray(np.linalg.solve(self.jacobian.T, np.hstack(parts).T).T, np.float64)


def _jacobian(function: Callable[[Floats], Floats], point: Floats) -> Floats:
    shifts = (1e-6 * (np.arange(len(point)) == index) for index in range(len(point)))
    return np.column_stack([(function(point + s) - function(point - s)) / 2e-6 for s in shifts])


def _residual_root(setting: Setting, residuals: Floats) -> Floats:
    counts, names = setting.rows.frequencies, setting.names[setting.discrete :]
    if dependencies := Basis.of(residuals, counts).dependencies:
        columns = dependencies[0]
        raise PerfectFitError(
            f"{listing(names[column] for column in columns)} are exact functions of one another, "
            "or too many for so few people.",
            "Leave one of them out.",
        )
    return triangular(residuals, counts / counts.sum())
