"""Tests of independence within the strata of discrete variables, given each stratum's margins."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from math import prod
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, xlogy

from chaingraph.notes import Note, inform
from chaingraph.numerics.arrays import Column, Floats, Ints
from chaingraph.numerics.exact.enumeration import DRAWS, Stratum, null_distribution
from chaingraph.numerics.groups import examples, members, sums
from chaingraph.numerics.solvers.ratios import chi_squared_holds
from chaingraph.numerics.tables.table import Table

Scoring = Callable[[Column], Floats]  # a row of scores for each value
_MOST_DENSE, _MOST_IN_A_STRATUM = 20_000, 400  # cells
_TINY = 1e-300  # stands for 0 where the result is then multiplied by 0


class Exact(NamedTuple):
    p_value: float
    note: Note


class Figures(NamedTuple):
    df: int
    statistic: float
    suits_chi_squared: bool


def figures_of(
    table: Table, names: Sequence[str], sizes: Mapping[str, int], is_pearson: bool
) -> Figures:
    """Return the figures of the first two variables given the rest, as `StratifiedTable` does.

    If the table is small they come from all its cells, which takes far fewer steps.
    """
    (x, y, *given), shape = names, [sizes[name] for name in names]
    if prod(shape) > _MOST_DENSE or shape[0] * shape[1] > _MOST_IN_A_STRATUM:
        strata = StratifiedTable.of(table, x, y, given)
        statistic = strata.pearson if is_pearson else strata.likelihood_ratio
        return Figures(strata.df, statistic, strata.suits_chi_squared)
    margins_of, log_expected_of, side_sums_of = _matrices(shape[0], shape[1])
    counts = table.dense(names, sizes).reshape(len(log_expected_of), -1)
    margins = margins_of.dot(counts)
    occupied, positive = np.sign(margins), np.maximum(margins, _TINY)
    logs = np.log(np.maximum(counts, _TINY)) - log_expected_of.dot(np.log(positive))
    statistic = (
        np.vdot(counts, np.expm1(logs * np.sign(counts)))
        if is_pearson
        else 2 * np.vdot(counts, logs)
    )
    # For x and for y in each stratum: the occupied levels less 1, and Σ 1/count less 1/total.
    free, reciprocals = side_sums_of.dot(occupied), side_sums_of.dot(occupied / positive)
    df = int(free[0].dot(free[1]))
    holds = chi_squared_holds(float(margins[-1].dot(reciprocals[0] * reciprocals[1])), df)
    return Figures(df, max(0.0, float(statistic)) if df else 0.0, holds)


@lru_cache(maxsize=64)
def _matrices(rows: int, columns: int) -> tuple[Floats, Floats, Floats]:
    """Return three maps for a stratum, whose margins are its rows, its columns and its total.

    They give those margins from the cells, each cell's log expectation from their logarithms, and
    their sums over the rows and over the columns, each less the total's entry.
    """
    margins = np.vstack(
        [np.eye(rows).repeat(columns, 1), np.tile(np.eye(columns), rows), np.ones(rows * columns)]
    )
    side_sums_of = np.repeat([[1.0, 0, -1], [0, 1, -1]], [rows, columns, 1], axis=1)
    return (
        margins,
        np.ascontiguousarray(margins.T * np.r_[np.ones(rows + columns), -1]),
        side_sums_of,
    )


@dataclass(frozen=True)
class StratifiedTable:
    """The occupied cells of x by y by stratum, with the margins that each lies in."""

    cells: Table
    stratum: Ints
    sizes: Floats
    # For x and for y: its values, their counts, and each cell's place among them.
    margins: Sequence[tuple[Column, Floats, Ints]]

    @classmethod
    def of(cls, table: Table, x: str, y: str, given: Sequence[str]) -> "StratifiedTable":
        cells = table.margin([x, y, *given])
        strata, stratum = cells.grouped(given)
        margins = []
        for name in (x, y):
            keyed = Table({"1": stratum, "2": cells.columns[name]}, cells.frequencies)
            margin, place = keyed.grouped("12")
            margins.append((margin.columns["2"], margin.frequencies, place))
        return cls(cells, stratum, strata.frequencies, margins)

    @property
    def df(self) -> int:
        """Σ (r − 1)(c − 1) over the rows and columns that are not empty."""
        rows, columns = (np.bincount(strata) for strata in self._strata_of_levels)
        return int((rows - 1) @ (columns - 1))

    @property
    def likelihood_ratio(self) -> float:
        counts = self.cells.frequencies
        return max(0.0, 2 * float(counts @ np.log(counts / self._expected)))

    @property
    def pearson(self) -> float:
        counts = self.cells.frequencies
        return max(0.0, float(counts @ (counts / self._expected - 1)))

    @property
    def suits_chi_squared(self) -> bool:
        """Whether chi-squared holds, by Williams' (1976) estimate of the bias."""
        rows, columns = (
            self.sizes * sums(strata, 1 / counts, 0) - 1
            for strata, (_, counts, _) in zip(self._strata_of_levels, self.margins, strict=True)
        )
        return chi_squared_holds(float((rows * columns / self.sizes).sum()), self.df)

    def exact_likelihood_ratio(self, rng: np.random.Generator) -> Exact:
        def contribution(i: Ints, j: Ints, counts: Ints) -> Floats:
            return np.asarray(2 * xlogy(counts, counts)[..., None])

        strata = [
            Stratum(self._counts(0, a), self._counts(1, b), contribution)
            for _, a, b in self._informative
        ]
        counts = [self.cells.frequencies[cells] for cells, _, _ in self._informative]
        observed = sum(
            2 * float(observed_counts @ np.log(observed_counts)) for observed_counts in counts
        )
        values, probabilities = null_distribution(strata, rng)
        return _tail(values[:, 0] >= observed - 1e-7 - 1e-13 * observed, probabilities)

    def association(
        self, scorings: Sequence[Scoring], rng: np.random.Generator | None
    ) -> tuple[float, int, Exact | None]:
        """The Cochran–Mantel–Haenszel statistic and its df, and with `rng` its exact tail.

        It is the sum of products of scores, standardised by its covariance under permutation.
        """
        scores = [
            scoring(values) for scoring, (values, _, _) in zip(scorings, self.margins, strict=True)
        ]
        size = scores[0].shape[1] * scores[1].shape[1]
        total, covariance, strata = np.zeros(size), np.zeros((size, size)), []
        for cells, *places in self._informative:
            counts = [self._counts(side, place) for side, place in enumerate(places)]
            centred = [
                score[place] - np.average(score[place], 0, count)
                for score, place, count in zip(scores, places, counts, strict=True)
            ]
            scatters = [
                (score.T * count) @ score for score, count in zip(centred, counts, strict=True)
            ]
            covariance += np.kron(*scatters) / (counts[0].sum() - 1)
            strata.append(Stratum(counts[0], counts[1], partial(_products, centred)))
            i, j = (self.margins[side][2][cells] - place[0] for side, place in enumerate(places))
            total += _products(centred, i, j, self.cells.frequencies[cells]).sum(axis=0)
        roots, vectors = np.linalg.eigh(covariance)
        kept = roots > 1e-10 * roots.max(initial=0)
        whiten = vectors[:, kept] / np.sqrt(roots[kept])
        statistic = float(((total @ whiten) ** 2).sum())
        if rng is None or not kept.any():
            return statistic, int(kept.sum()), None
        values, probabilities = null_distribution(strata, rng)
        reached = ((values @ whiten) ** 2).sum(axis=1) >= statistic * (1 - 1e-6) - 1e-12
        return statistic, int(kept.sum()), _tail(reached, probabilities)

    def common_odds_ratio(self) -> tuple[float, float, float]:
        """Mantel and Haenszel's estimate, with 95% limits after Robins et al. (1986)."""
        x, y = (values[place] for values, _, place in self.margins)
        table = sums(4 * self.stratum + 2 * x + y, self.cells.frequencies, 4 * len(self.sizes))
        a, b, c, d = table.reshape(-1, 4).T
        r, s, p = a * d / self.sizes, b * c / self.sizes, (a + d) / self.sizes
        with np.errstate(divide="ignore", invalid="ignore"):
            variance = (p / r.sum() + (1 - p) / s.sum()) @ (r / r.sum() + s / s.sum()) / 2
            estimate, factor = r.sum() / s.sum(), np.exp(ndtri(0.975) * np.sqrt(variance))
            return float(estimate), float(estimate / factor), float(estimate * factor)

    @cached_property
    def _expected(self) -> Floats:
        rows, columns = (counts[place] for _, counts, place in self.margins)
        return np.asarray(rows * columns / self.sizes[self.stratum])

    @cached_property
    def _strata_of_levels(self) -> list[Ints]:
        """The stratum of each row, and of each column."""
        return [self.stratum[examples(place, len(counts))] for _, counts, place in self.margins]

    @cached_property
    def _informative(self) -> list[tuple[Ints, Ints, Ints]]:
        """The cells, rows and columns of each stratum that has two or more of both."""
        by_stratum = zip(members(self.stratum), *map(members, self._strata_of_levels), strict=True)
        return [(cells, a, b) for cells, a, b in by_stratum if len(a) > 1 and len(b) > 1]

    def _counts(self, side: int, places: Ints) -> Ints:
        return self.margins[side][1][places].astype(np.intp)


def _products(scores: Sequence[Floats], i: Ints, j: Ints, counts: Column) -> Floats:
    outer = scores[0][i][..., :, None] * scores[1][j][..., None, :]
    return np.asarray(counts[..., None] * outer.reshape(*np.shape(i), -1))


def _tail(reached: Column, probabilities: Floats | None) -> Exact:
    if probabilities is not None:
        return Exact(
            min(1.0, float(probabilities @ reached)),
            inform("all tables counted", tables=len(reached)),
        )
    return Exact(
        float(reached.sum() + 1) / (DRAWS + 1),
        inform("tables drawn", draws=DRAWS),
    )
