"""A fitted underlying normal model under the protocol of parts."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np
from scipy import sparse

from chaingraph.families.latent.distribution import Underlying
from chaingraph.families.latent.estimation import LatentEstimate
from chaingraph.families.model_matrix import indicators
from chaingraph.families.parts import (
    EstimandKey,
    Estimands,
    Gradient,
    Matrix,
    Part,
    Regressors,
    Role,
)
from chaingraph.numerics.arrays import Floats
from chaingraph.numerics.solvers.limits import Estimate
from chaingraph.numerics.solvers.linear import with_covariance
from chaingraph.numerics.tables.table import Table


@dataclass(frozen=True, eq=False)
class LatentPart(Part):
    """The part with parameters `Parameters.vector`. Pair by pair, its scores are influences."""

    underlying: Underlying
    result: LatentEstimate
    n: float

    @cached_property
    def estimate(self) -> Estimate:
        values, covariance = self.result.parameters.vector, self.result.covariance
        assert covariance is not None
        return with_covariance(values, np.nan_to_num(covariance), len(values))

    def scores(self, rows: Table) -> Floats:
        assert self.result.scores is not None
        return np.nan_to_num(self.result.scores(rows))

    def bread(self, gradients: Floats) -> Floats:
        return gradients.T if self.result.loglik is None else super().bread(gradients)

    def loadings(self, response: str) -> Floats | None:
        index, parameters = self.underlying.names.index(response), self.result.parameters
        if index < len(parameters.thresholds):
            return None
        start, width = self.starts[1 + index], len(parameters.means)
        return np.asarray(
            np.eye(self.starts[-1], width, -start) * parameters.spreads[index] / self.n
        )

    def regressors(self, rows: Table, response: str) -> Regressors:
        index, parameters = self.underlying.names.index(response), self.result.parameters
        columns = self.underlying.model_matrix.matrix(rows)
        working = columns @ self.underlying.transform
        residuals = rows.columns[response] - working @ parameters.means[:, index]
        groups = columns[:, indicators(self.underlying.model_matrix.columns)]
        return Regressors(working, residuals / parameters.spreads[index], groups)

    @cached_property
    def starts(self) -> list[int]:
        """Where each of `Parameters.blocks` begins, and where the last ends."""
        return list(accumulate(map(len, self.result.parameters.blocks), initial=0))

    def estimands(self, key: EstimandKey, block: int, contrasts: Matrix, role: Role) -> Estimands:
        """Return contrasts within one of `Parameters.blocks`."""
        start, end = self.starts[block : block + 2]
        values = contrasts @ self.result.parameters.vector[start:end]
        if (covariance := self.result.covariance) is None:
            return Estimands(key, values, [], role, undefined=True)
        placed = sparse.csr_array(contrasts) @ sparse.eye_array(
            end - start, self.starts[-1], k=start
        )
        undefined = abs(placed) @ np.isnan(covariance.diagonal()) > 0
        return Estimands(
            key, values, [Gradient.of(self, sparse.csr_array(placed))], role, undefined=undefined
        )
