"""The sandwich, from each row's influence on some estimands.

Where they belong to a regression, a row's influence is divided by √(1 − h) for its leverage h. That
is HC2 (MacKinnon & White 1985). The degrees of freedom are those of Bell and McCaffrey (2002),
lowered where skewed errors would otherwise put the interval off centre.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np

from chaingraph.families.parts import Estimands, Gradient, Part
from chaingraph.numerics.arrays import Bools, Floats, gram, ratio
from chaingraph.numerics.basis import whitening
from chaingraph.numerics.tables.table import Table, added

_NUMBERS_AT_ONCE = 2_000_000
_ALONE = 1 - 1e-8  # a leverage past this leaves no residual to estimate a variance from
_MOST_EXACT_WORK = 2e8  # people times coefficients cubed; past this a bound gives the df
# The Edgeworth term of a two-sided t statistic in its squared skewness (Hall 1992, section 2.6),
# as the rise in 1/df that would move the 95% point as far.
_SKEWNESS_PRICE = 0.9
_FEWEST_SKEWED_DF = 4.0  # the expansion overshoots beyond this


@dataclass(frozen=True)
class Observations:
    """The rows behind a fit. They are never saved."""

    rows: Table

    def lifted(self, gradients: Sequence[Gradient]) -> Sequence[Gradient]:
        """Return the gradients by parts whose estimates are independent, given the model."""
        return gradients

    def in_regression(self, rows: Table, response: str) -> tuple[Table, Bools | slice]:
        """Return those of the rows that enter the regression of a response, and where they are."""
        return rows, slice(None)


@dataclass(frozen=True)
class Leverages:
    """What one pass over the rows says of a response's regression."""

    part: Part
    response: str
    whitening: Floats  # makes the columns orthonormal
    n: float
    skewness: float  # squared, and less what chance gives under normality

    @property
    def rank(self) -> int:
        return int(self.whitening.shape[1])

    @property
    def residual_df(self) -> float:
        return max(self.n - self.rank, 1)


class Corrected(NamedTuple):
    """A block of rows as they bear on the estimands of one regression."""

    counts: Floats
    sensitivity: Floats  # of each estimand to one standard deviation of each row's error
    leverage: Floats
    orthonormal: Floats
    regression: Leverages

    @property
    def alone(self) -> Bools:
        return self.leverage > _ALONE

    @property
    def borrowed(self) -> Floats:
        """The weights of rows that must borrow the common variance, for lack of a residual."""
        return np.asarray(
            self.counts * self.alone * self.regression.n / self.regression.residual_df
        )

    def df_sums(self, squares: Floats, cubes: Floats) -> tuple[Floats, ...]:
        """Return the sums for `degrees_of_freedom`, with a column of `squares` for each figure."""
        shrunk = np.where(self.alone, np.inf, 1 - self.leverage)
        scaled, regression = squares / shrunk[:, None], self.regression
        if regression.n * regression.rank**3 <= _MOST_EXACT_WORK:
            diagonal = (self.counts * (1 - 2 * self.leverage)) @ scaled**2
            pairs = np.array([gram(self.orthonormal, self.counts * column) for column in scaled.T])
        else:
            diagonal = (self.counts * (1 - self.leverage)) @ scaled**2
            pairs = np.zeros((len(diagonal), 1, 1))
        return self.counts @ squares, diagonal, pairs, (self.counts * self.alone) @ squares, cubes


def degrees_of_freedom(sums: Sequence[Floats], regression: Leverages) -> Floats:
    """Return Satterthwaite's df of each sandwich variance, were the errors normal and alike."""
    total, diagonal, pairs, borrowed, cubes = sums
    spread = diagonal + (pairs**2).sum(axis=(1, 2)) + borrowed**2 / regression.residual_df
    inverse = np.clip(ratio(spread, total**2), 1 / regression.residual_df, 1)
    imbalance = ratio((cubes.reshape(len(total), -1) ** 2).sum(axis=1), total**3)
    skewed = inverse + _SKEWNESS_PRICE * regression.skewness * imbalance
    return np.asarray(1 / np.maximum(inverse, np.minimum(skewed, 1 / _FEWEST_SKEWED_DF)))


Total = TypeVar("Total")


class Sandwich:
    """The influences on several groups of estimands, of which each has one response or none."""

    def __init__(self, groups: Sequence[Estimands], observations: Observations) -> None:
        self.observations = observations
        ends = np.cumsum([0, *map(len, groups)])
        self.columns = [slice(start, end) for start, end in pairwise(ends)]
        self.gradients = observations.lifted(Estimands.stacked(groups).gradients)
        self._breads = [
            (g.part, g.places, g.part.bread(np.nan_to_num(g.dense))) for g in self.gradients
        ]
        self._count = int(ends[-1])
        self._width = self._count + max((len(bread) for _, _, bread in self._breads), default=0)
        loaded = {index: own for index, group in enumerate(groups) if (own := _loaded(group))}
        self._loadings = {index: loadings for index, (_, _, loadings) in loaded.items()}
        self.regressions = self._regressions({i: own[:2] for i, own in loaded.items()})

    def fold(self, kernel: Callable[[Floats, Floats, Mapping[int, Corrected]], Total]) -> Total:
        """Add up a kernel of the counts, the corrected influences, and each group's regression."""
        return self._over_rows(lambda rows: kernel(rows.weights, *self._influences(rows)))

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
        ) -> tuple[Floats, list[tuple[Floats, ...]]]:
            total, sums = counts @ influence**2, []
            for index, block in blocks.items():
                squares = block.sensitivity**2
                total[self.columns[index]] += block.borrowed @ squares
                sums.append(block.df_sums(squares, block.counts @ (squares * block.sensitivity)))
            return total, sums

        variances, sums = self.fold(kernel)
        df = np.full(len(variances), np.nan)
        for (index, regression), own in zip(self.regressions.items(), sums, strict=True):
            df[self.columns[index]] = degrees_of_freedom(own, regression)
        return variances, df

    def _influences(self, rows: Table) -> tuple[Floats, dict[int, Corrected]]:
        influence, blocks = np.zeros((len(rows), self._count)), {}
        for part, places, bread in self._breads:
            influence[:, places] += part.scores(rows) @ bread
        for index, regression in self.regressions.items():
            used, where = self.observations.in_regression(rows, regression.response)
            columns = regression.part.regressors(used, regression.response).columns
            orthonormal = columns @ regression.whitening
            leverage = np.einsum("ij,ij->i", orthonormal, orthonormal)
            sensitivity = columns @ self._loadings[index]
            blocks[index] = block = Corrected(
                used.weights, sensitivity, leverage, orthonormal, regression
            )
            shrunk = np.sqrt(np.where(block.alone, 1, 1 - leverage))
            influence[where, self.columns[index]] /= shrunk[:, None]
        return influence, blocks

    def _regressions(self, wanted: Mapping[int, tuple[Part, str]]) -> dict[int, Leverages]:
        def sums(rows: Table) -> list[tuple[Floats, Floats]]:
            listed = []
            for part, response in wanted.values():
                used = self.observations.in_regression(rows, response)[0]
                columns, residuals = part.regressors(used, response)
                errors = np.zeros(len(used)) if residuals is None else residuals
                powers = [used.total, used.weights @ errors**2, used.weights @ (errors**2 * errors)]
                listed.append((gram(columns, used.weights), np.array(powers)))
            return listed

        regressions = {}
        totals = self._over_rows(sums) if wanted else []
        for (index, (part, response)), (scatter, powers) in zip(
            wanted.items(), totals, strict=True
        ):
            n, second, third = powers
            skewness = max(0.0, n * third**2 / second**3 - 6 / n) if second else 0.0
            rotation = whitening(scatter, scatter.diagonal())
            regressions[index] = Leverages(part, response, rotation, n, skewness)
        return regressions

    def _over_rows(self, kernel: Callable[[Table], Total]) -> Total:
        step = max(256, _NUMBERS_AT_ONCE // max(self._width, 1))

        def in_portions(rows: Table) -> Total:
            starts = range(0, len(rows), step)
            return reduce(added, (kernel(rows.take(slice(at, at + step))) for at in starts))

        return self.observations.rows.fold(in_portions)


def _loaded(group: Estimands) -> tuple[Part, str, Floats] | None:
    """Return the regression of the group's response, with the group's loadings on its columns."""
    for gradient in group.gradients if group.response else ():
        assert group.response
        if not gradient.shared and (loadings := gradient.part.loadings(group.response)) is not None:
            matrix = np.zeros((loadings.shape[1], len(group)))
            matrix[:, gradient.places] = (np.nan_to_num(gradient.dense) @ loadings).T
            return gradient.part, group.response, matrix
    return None
