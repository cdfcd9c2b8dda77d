"""The sandwich, from each row's influence on some estimands.

Where they belong to a regression, a row's influence is divided by √(1 − h) for its leverage h. That
is HC2 (MacKinnon & White 1985). `leverages.py` has the degrees of freedom.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import pairwise
from typing import TypeVar

import numpy as np

from chaingraph.data.design import Design
from chaingraph.data.imputations import Imputations
from chaingraph.families.leverages import (
    Corrected,
    DfSums,
    FirstSums,
    Leverages,
    degrees_of_freedom,
)
from chaingraph.families.parts import Estimands, Gradient, Part
from chaingraph.numerics.arrays import Bools, Floats, gram, multiplied
from chaingraph.numerics.tables.table import Table, added

_NUMBERS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Observations:
    """The rows behind a fit. They are never saved."""

    rows: Table
    design: Design | None = field(default=None, kw_only=True)
    imputations: Imputations | None = field(default=None, kw_only=True)

    @cached_property
    def leverages(self) -> dict[tuple[Part, str], Leverages]:
        """Those found so far, by part and response. They serve every figure of a regression."""
        return {}

    def lifted(self, gradients: Sequence[Gradient]) -> Sequence[Gradient]:
        """Return the gradients by parts whose estimates are independent, given the model."""
        return gradients

    def bias(self, gradient: Gradient, response: str | None) -> Floats:
        """Return the bias that wrong variances give to the estimands of a `lifted` gradient."""
        return np.zeros(len(gradient.places))

    def in_regression(self, rows: Table, response: str) -> tuple[Table, Bools | slice]:
        """Return those of the rows that enter the regression of a response, and where they are."""
        return rows, slice(None)


Total = TypeVar("Total")


class Sandwich:
    """The influences on several groups of estimands, of which each has one response or none."""

    def __init__(self, groups: Sequence[Estimands], observations: Observations) -> None:
        self.observations = observations
        ends = np.cumsum([0, *map(len, groups)])
        self.columns = [slice(start, end) for start, end in pairwise(ends)]
        self.gradients = observations.lifted(Estimands.stacked(groups).gradients)
        # For each part: the estimands that it bears on, and what turns its scores into influences.
        self._breads = [
            (g.part, g.places, g.part.bread(np.nan_to_num(g.dense))) for g in self.gradients
        ]
        self._count = int(ends[-1])
        self.width = self._count + max((len(bread) for _, _, bread in self._breads), default=0)
        loaded = {
            index: entry
            for index, group in enumerate(groups)
            if (entry := _regression_and_loadings(group))
        }
        self._loadings = {index: loadings for index, (_, _, loadings) in loaded.items()}
        self.regressions = self._regressions({index: entry[:2] for index, entry in loaded.items()})

    def fold(self, kernel: Callable[[Floats, Floats, Mapping[int, Corrected]], Total]) -> Total:
        """Add up a kernel of the counts, the corrected influences, and each group's regression."""
        return self._over_rows(lambda rows: kernel(rows.frequencies, *self._corrected(rows)))

    def covariance(self) -> Floats:
        return self.fold(self.scatter)

    def scatter(self, counts: Floats, influence: Floats, blocks: Mapping[int, Corrected]) -> Floats:
        """Return what some rows add to the covariance."""
        total = gram(influence, counts)
        for index, block in blocks.items():
            if (alone := block.alone).any():
                columns = self.columns[index]
                total[columns, columns] += gram(block.sensitivity[alone], block.borrowed[alone])
        return total

    def variances(self) -> tuple[Floats, Floats]:
        """Return each variance and its degrees of freedom, which are NaN without a regression."""

        def kernel(
            counts: Floats, influence: Floats, blocks: Mapping[int, Corrected]
        ) -> tuple[Floats, list[DfSums]]:
            total, sums = counts @ influence**2, []
            for index, block in blocks.items():
                squares = block.sensitivity**2
                total[self.columns[index]] += block.borrowed @ squares
                cubes = block.counts @ (squares * block.sensitivity)
                sums.append(block.df_sums(squares, cubes[:, None]))
            return total, sums

        variances, sums = self.fold(kernel)
        df = np.full(len(variances), np.nan)
        for (index, regression), df_sums in zip(self.regressions.items(), sums, strict=True):
            df[self.columns[index]] = degrees_of_freedom(DfSums(*df_sums), regression)
        return variances, df

    def influences(self, rows: Table, summing: Floats | None = None) -> Floats:
        """Return how far each row's person moves each estimand, or some sums of those rows."""
        influence = np.zeros((self._count, len(rows if summing is None else summing)))
        for part, places, bread in self._breads:
            scores = part.scores(rows) if summing is None else summing @ part.scores(rows)
            influence[places] += multiplied(scores, bread).T
        return influence.T

    def in_regression(self, rows: Table, index: int) -> tuple[Corrected, Bools | slice]:
        """Return the rows that enter one group's regression, and where they are."""
        regression = self.regressions[index]
        used, where = self.observations.in_regression(rows, regression.response)
        columns, residuals, groups = regression.part.regressors(used, regression.response)
        orthonormal = multiplied(columns, regression.whitening)
        block = Corrected(
            used.frequencies,
            multiplied(columns, self._loadings[index]),
            np.einsum("ij,ij->i", orthonormal, orthonormal),
            orthonormal,
            residuals,
            regression.variances(groups),
            regression,
        )
        return block, where

    def portions(self, rows: int) -> list[slice]:
        """Split so many rows into parts whose influences are small enough to hold at once."""
        step = max(256, _NUMBERS_AT_ONCE // max(self.width, 1))
        return [slice(start, start + step) for start in range(0, rows, step)]

    def _corrected(self, rows: Table) -> tuple[Floats, dict[int, Corrected]]:
        influence, blocks = self.influences(rows), {}
        for index in self.regressions:
            block, where = self.in_regression(rows, index)
            blocks[index], shrunk = block, np.sqrt(np.where(block.alone, 1, 1 - block.leverage))
            influence[where, self.columns[index]] /= shrunk[:, None]
        return influence, blocks

    def _regressions(self, wanted: Mapping[int, tuple[Part, str]]) -> dict[int, Leverages]:
        known = self.observations.leverages
        new = [key for key in wanted.values() if key not in known]

        def sums(rows: Table) -> list[FirstSums]:
            listed = []
            for part, response in new:
                used = self.observations.in_regression(rows, response)[0]
                listed.append(FirstSums.of(part.regressors(used, response), used.frequencies))
            return listed

        for key, total in zip(new, self._over_rows(sums) if new else [], strict=True):
            known[key] = Leverages.of(*key, FirstSums(*total))
        return {index: known[key] for index, key in wanted.items()}

    def _over_rows(self, kernel: Callable[[Table], Total]) -> Total:
        def in_portions(rows: Table) -> Total:
            return reduce(added, map(kernel, map(rows.take, self.portions(len(rows)))))

        return self.observations.rows.fold(in_portions)


def _regression_and_loadings(group: Estimands) -> tuple[Part, str, Floats] | None:
    """Return the regression of the group's response, with the group's loadings on its columns."""
    if not group.response:
        return None
    for gradient in group.gradients:
        if not gradient.shared and (loadings := gradient.part.loadings(group.response)) is not None:
            matrix = np.zeros((loadings.shape[1], len(group)))
            matrix[:, gradient.places] = (np.nan_to_num(gradient.dense) @ loadings).T
            return gradient.part, group.response, matrix
    return None


def bias_of(groups: Sequence[Estimands], observations: Observations) -> Floats:
    """Return the bias of each estimand. Complete rows give none, whatever their variances."""
    totals = [np.zeros(len(group)) for group in groups]
    for group, total in zip(groups, totals, strict=True):
        for gradient in observations.lifted(group.gradients):
            np.add.at(total, gradient.places, observations.bias(gradient, group.response))
    return np.concatenate(totals)


def between_copies(groups: Sequence[Estimands], observations: Observations) -> Floats:
    """Return rows whose cross-products are what imputing adds to the covariance.

    Each copy's estimate is one step from the pooled one, so the model is fitted only once.
    """
    if (imputations := observations.imputations) is None or (imputations.copy < 0).all():
        return np.zeros((0, sum(map(len, groups))))
    rows = observations.rows.take(imputations.copy >= 0)
    sandwich = Sandwich([replace(group, response=None) for group in groups], observations)
    totals = sandwich.influences(rows, imputations.members * rows.frequencies)
    return imputations.deviations(totals, observations.design is not None)
