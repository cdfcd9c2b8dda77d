"""A fitted underlying normal model as factors, for prediction and simulation."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from chaingraph.errors import DataError, TooLargeError, listing
from chaingraph.families.latent.estimation import MOST_JOINT, Parameters
from chaingraph.families.model_matrix import ModelMatrix
from chaingraph.numerics.arrays import Floats, Ints
from chaingraph.numerics.distributions.factors import Modelled
from chaingraph.numerics.distributions.mixture import Law, Normal
from chaingraph.numerics.distributions.propagation import AnyFactor
from chaingraph.numerics.tables.table import Table
from chaingraph.numerics.underlying.rectangles import Rectangles


@dataclass(frozen=True)
class Underlying:
    """The factor of the discrete responses, given the continuous ones and the covariates."""

    names: list[str]
    covariates: frozenset[str]
    sizes: Mapping[str, int]
    model_matrix: ModelMatrix
    transform: Floats
    parameters: Parameters

    @property
    def factors(self) -> list[AnyFactor]:
        normal = Normal(self.covariates, tuple(self.names[self._n_discrete :]), self.law)
        return [factor for factor in (normal, self) if factor.responses]

    @property
    def responses(self) -> frozenset[str]:
        return frozenset(self.names[: self._n_discrete])

    @property
    def parents(self) -> frozenset[str]:
        return self.covariates.union(self.names[self._n_discrete :])

    def given(self, given_cells: Table) -> tuple[Ints, Table]:
        if self._n_discrete > MOST_JOINT:
            raise TooLargeError(
                f"Cell probabilities need an integral in {self._n_discrete} dimensions, and the "
                f"limit is {MOST_JOINT}. Use `simulate`, or fit fewer variables."
            )
        cells = Table.full(self.names[: self._n_discrete], self.sizes)
        return Modelled(cells, self.parents, lambda rows: self._probabilities(rows, cells)).given(
            given_cells
        )

    def sample(self, people: Table, rng: np.random.Generator) -> Table:
        noise = (
            rng.normal(size=(len(people), self._n_discrete))
            @ np.linalg.cholesky(self._conditional[1]).T
        )
        latent, cuts = self._centres(people) + noise, self.parameters.thresholds
        codes = {
            name: np.searchsorted(cuts[i], latent[:, i])
            for i, name in enumerate(self.names[: self._n_discrete])
        }
        return people.with_columns(codes)

    @property
    def _n_discrete(self) -> int:
        return len(self.parameters.thresholds)

    @cached_property
    def _covariance(self) -> Floats:
        if np.linalg.eigvalsh(self.parameters.correlation)[0] < 1e-10:
            raise DataError(
                f"The correlations of {listing(self.names)} are not positive definite, so they "
                "describe no distribution to predict from or simulate."
            )
        return self.parameters.correlation * np.outer(
            self.parameters.spreads, self.parameters.spreads
        )

    @cached_property
    def _conditional(self) -> tuple[Floats, Floats]:
        """The regression of the latent variables on the continuous ones, and what it leaves."""
        k, covariance = self._n_discrete, self._covariance
        slopes = np.linalg.solve(covariance[k:, k:], covariance[k:, :k])
        return np.asarray(slopes, np.float64), covariance[:k, :k] - covariance[:k, k:] @ slopes

    def _means(self, rows: Table) -> Floats:
        return self.model_matrix.matrix(rows) @ self.transform @ self.parameters.means

    def law(self, rows: Table) -> Law:
        k = self._n_discrete
        return (
            self._means(rows)[:, k:],
            np.zeros(len(rows), dtype=np.intp),
            self._covariance[None, k:, k:],
        )

    def _centres(self, rows: Table) -> Floats:
        k, means = self._n_discrete, self._means(rows)
        return np.asarray(
            means[:, :k] + (rows.matrix(self.names[k:]) - means[:, k:]) @ self._conditional[0]
        )

    def _probabilities(self, given_cells: Table, cells: Table) -> Floats:
        covariance, centres = self._conditional[1], self._centres(given_cells)
        spreads = np.sqrt(covariance.diagonal())
        cuts = [
            np.concatenate([[-np.inf], inner, [np.inf]]) for inner in self.parameters.thresholds
        ]
        ends = (
            np.column_stack(
                [c[cells.columns[n] + shift] for c, n in zip(cuts, self.names, strict=False)]
            )
            for shift in (0, 1)
        )
        low, high = (
            ((end - centres[:, None]) / spreads).reshape(-1, self._n_discrete) for end in ends
        )
        return (
            Rectangles.sharing(low, high, covariance / np.outer(spreads, spreads))
            .probabilities()
            .reshape(len(given_cells), -1)
        )
