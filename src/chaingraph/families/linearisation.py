"""The covariance under a survey design, from each cluster's total influence (Binder 1983).

The variance is the usual one, which few clusters bias downwards: the fit has taken up part of each
cluster's total. So an interval is stretched by that bias, and has Satterthwaite's df
for the clusters' shares in the variance (Bell & McCaffrey 2002; Imbens & Kolesár 2016).
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from chaingraph.families.parts import Estimands, Part
from chaingraph.families.sandwich import Observations, Sandwich
from chaingraph.numerics.arrays import (
    MOST_CELLS,
    MOST_ENTRIES,
    Floats,
    Ints,
    check_size,
    gram,
    multiplied,
    ratio,
)
from chaingraph.numerics.basis import whitening
from chaingraph.numerics.tables.clustered import Block, ByRow, Sample
from chaingraph.numerics.tables.table import Table

# The correlation that is assumed between two errors in one cluster, to find the bias and the df.
_WORKING_CORRELATION = 0.25
_MOST_HELD = MOST_CELLS  # clusters times parameters times estimands
_FEW_DF, _MOST_PAIRED_CLUSTERS = 4, 1000
_UNRELATED = 1e-12  # of a variance
_MOST_SCORES = 1000  # parameters whose scores may replace the columns of a regression


class DesignErrors(NamedTuple):
    """A column for each estimand. The cross-products of `deviations` are their covariance.

    They have a row for each cluster, unless the clusters are stored rows. Then there is `by_row`.
    """

    deviations: Floats
    bias: Floats  # the ratio of each true variance to the mean of its estimate
    df: Floats
    by_row: ByRow | None = None

    @property
    def variances(self) -> Floats:
        return np.asarray(np.einsum("ij,ij->j", self.deviations, self.deviations))


def linearised(groups: Sequence[Estimands], observations: Observations) -> DesignErrors:
    """Return the errors of several groups of estimands, of which each has one response or none."""
    sandwich, design = Sandwich(groups, observations), observations.design
    assert design
    sample = _sample_for(count := sum(map(len, groups)), observations)
    spans = _spans(groups, sandwich, sample)

    def weighted_influences(rows: Table) -> Floats:
        return np.asarray(sandwich.influences(rows) * rows.frequencies[:, None])

    def kernel(block: Block) -> tuple[Any, Any, list[Any]]:
        influence, frequencies = sandwich.influences(block.rows), block.rows.frequencies[:, None]
        sums = [span.sums(block, influence) for span in spans]
        return block.totals(influence * frequencies), _shares(block, frequencies), sums

    width = sandwich.width + max((span.width for span in spans), default=0)
    totals, alike, sums = sample.fold(kernel, width)
    # Without a regression, everyone is taken to bear alike on each estimand.
    bias, df = np.ones(count), design.size.satterthwaite(*sample.shares(alike)).repeat(count)
    exact_df, deviations = np.ones(count), sample.deviations(totals)
    for span, of_groups in zip(spans, sums, strict=True):
        for index, (shares, *absorption) in zip(span.groups, of_groups, strict=True):
            columns = sandwich.columns[index]
            bias[columns] = span.bias(sample, *absorption)
            if not span.parts:
                # The regression says nothing of a figure from its other linear predictor.
                total, squares = sample.shares(shares)
                is_own = total > _UNRELATED * (deviations[:, columns] ** 2).sum(axis=0)
                df[columns] = np.where(
                    is_own, design.size.satterthwaite(total, squares), df[columns]
                )
                bias[columns] = np.where(is_own, bias[columns], 1)
                # Where a few clusters dominate, the quick df can be far too low.
                low = np.flatnonzero(is_own & (df[columns] < _FEW_DF * bias[columns]))
                exact_df[columns][low] = span.exact_df(sample, absorption[1], low)
    by_row = sample.by_row(weighted_influences, count)
    return DesignErrors(deviations, bias, np.fmax(df / bias, exact_df.clip(1, _FEW_DF)), by_row)


def plain_variances(estimands: Estimands, observations: Observations) -> Floats:
    """Return the variances alone, without the passes that their bias and df take."""
    sandwich, sample = (
        Sandwich([estimands], observations),
        _sample_for(len(estimands), observations),
    )

    def totals(block: Block) -> Any:
        return block.totals(sandwich.influences(block.rows) * block.rows.frequencies[:, None])

    return np.asarray((sample.deviations(sample.fold(totals, sandwich.width)) ** 2).sum(axis=0))


def _sample_for(count: int, observations: Observations) -> Sample:
    """Return the sample, unless its totals for so many estimands are too many to hold."""
    assert observations.design
    sample = observations.design.sample(observations.rows)
    held = len(sample.clusters) if sample.clusters else max(count, len(sample.strata.sizes))
    check_size(held * count, "The design's covariance", "Fit a margin.", MOST_ENTRIES)
    return sample


@dataclass(frozen=True)
class _Span:
    """The orthonormal columns that a fit has taken out of the errors behind some groups."""

    sandwich: Sandwich
    groups: Sequence[int]
    parts: Sequence[Part]  # whose scores stand in for the columns, if there is no regression
    width: int
    exact: bool  # or else the bias is that of rows which each make a cluster
    # The whitening of the scores, or the scatter of single rows' weighted columns in a regression.
    matrix: Floats = field(default_factory=lambda: np.empty((0, 0)))

    @property
    def correlation(self) -> float:
        return 0.0 if self.parts else _WORKING_CORRELATION

    def scatter(self, block: Block) -> Floats:
        rows = block.rows
        if self.parts:
            return gram(self._scores(rows), rows.frequencies)
        return gram(self._regression(rows)[0], rows.frequencies**2)

    def sums(self, block: Block, influence: Floats) -> list[tuple[Any, ...]]:
        """Return, for each group, what a block adds to the shares and to the terms of `bias`."""
        rows, frequencies = block.rows, block.rows.frequencies[:, None]
        if self.parts:
            columns = multiplied(self._scores(rows), self.matrix)
            sensitivities = [influence[:, self.sandwich.columns[index]] for index in self.groups]
        else:
            columns, *sensitivities = self._regression(rows)
        moved, rho, listed = columns * frequencies, self.correlation, []
        by_row = block.sample.of_single_rows or not self.exact
        if by_row:
            taken = self._taken(columns, moved, self.matrix)
            leverage = np.einsum("ij,ij->i", taken, columns) * (block.factors if self.exact else 1)
        for sensitivity in sensitivities:
            weighted = sensitivity * frequencies
            whole = (1 - rho) * np.einsum("ij,ij->j", weighted, sensitivity)
            terms: list[Any]
            if by_row:
                squares = weighted**2
                whole, terms = whole + rho * squares.sum(axis=0), [leverage @ squares]
                if self.exact:
                    terms += [block.by_stratum.crossed(weighted, c) for c in (columns, taken)]
            else:
                within = block.by_cluster
                sums = map(within.sums, (weighted, moved, weighted * sensitivity))
                terms = [within.crossed(weighted, columns), *sums]
            listed.append((() if self.parts else _shares(block, weighted), whole, terms))
        return listed

    def bias(self, sample: Sample, whole: Floats, terms: Sequence[Any]) -> Floats:
        """Return the bias from the `whole` of each variance, and the part that the fit absorbs."""
        strata = sample.strata
        if not self.exact:
            [absorbed] = terms
        elif sample.of_single_rows:
            own, fitted, taken = terms
            products = np.einsum("hjk,hjk->hj", fitted.dense, taken.dense)
            absorbed = own - (strata.factors * strata.centring) @ products
        else:
            assert sample.clusters
            fitted, together, columns, _ = (term.dense for term in terms)
            whole = whole + self.correlation * (together**2).sum(axis=0)
            moved = together[:, :, None] * columns[:, None]
            taken = self._taken(fitted, moved, columns.T @ columns)
            left, right = (
                sample.clusters.deviations(both.reshape(len(both), -1)).reshape(both.shape)
                for both in (fitted, taken)
            )
            absorbed = np.einsum("cjk,cjk->j", left, right)
        return np.asarray(1 / (1 - ratio(absorbed, whole)).clip(1e-12, 1))

    def exact_df(self, sample: Sample, terms: Sequence[Any], which: Ints) -> Floats:
        """Return Satterthwaite's df from the covariance of the clusters' residual totals."""
        clusters, df = sample.clusters, np.ones(len(which))
        by_cluster = self.exact and not sample.of_single_rows and len(which)
        if not (by_cluster and clusters and len(clusters) <= _MOST_PAIRED_CLUSTERS):
            return df
        fitted, together, columns, apart = (term.dense for term in terms)
        rho = self.correlation
        for place, j in enumerate(which):
            taken = self._taken(fitted[:, j], together[:, j, None] * columns, columns.T @ columns)
            absorbed = fitted[:, j] @ taken.T
            own = np.diag((1 - rho) * apart[:, j] + rho * together[:, j] ** 2)
            covariance = clusters.deviations(
                clusters.deviations(own - (absorbed + absorbed.T) / 2).T
            )
            df[place] = np.trace(covariance) ** 2 / max((covariance**2).sum(), 1e-300)
        return df

    def _taken(self, fitted: Floats, moved: Floats, scatter: Floats) -> Floats:
        """Return the factor that turns `fitted` into the variance that the fit absorbs."""
        if not (rho := self.correlation):
            return fitted
        spread = (fitted.reshape(-1, fitted.shape[-1]) @ scatter).reshape(fitted.shape)
        return np.asarray((1 - rho) * fitted + rho * (2 * moved - spread))

    def _regression(self, rows: Table) -> list[Floats]:
        """Return its orthonormal columns and sensitivities, which are 0 in rows that it lacks."""
        regression, where = self.sandwich.in_regression(rows, self.groups[0])
        both = [regression.orthonormal, regression.sensitivity]
        if isinstance(where, slice):
            return both
        padded = [np.zeros((len(rows), values.shape[1])) for values in both]
        padded[0][where], padded[1][where] = both
        return padded

    def _scores(self, rows: Table) -> Floats:
        return np.hstack([part.scores(rows) for part in self.parts])


def _spans(groups: Sequence[Estimands], sandwich: Sandwich, sample: Sample) -> list[_Span]:
    """Return a span for each regression, and for each set of parts that other groups rest on."""
    spans: dict[int | tuple[int, ...], _Span] = {}
    for index, group in enumerate(groups):
        parts = [g.part for g in sandwich.observations.lifted(group.gradients) if not g.shared]
        if regression := sandwich.regressions.get(index):
            spans[index] = _Span(sandwich, [index], [], regression.rank, True)
        elif 0 < (width := sum(len(part.estimate.values) for part in parts)) <= _MOST_SCORES:
            key = tuple(map(id, parts))
            earlier = spans[key].groups if key in spans else []
            spans[key] = _Span(sandwich, [*earlier, index], parts, width, True)

    def numbers(span: _Span) -> int:
        return span.width * sum(len(groups[index]) for index in span.groups)

    listed = sorted((span for span in spans.values() if span.width), key=numbers)
    units = len(sample.strata.sizes if sample.of_single_rows else sample.clusters or ())
    exact = units * np.cumsum(list(map(numbers, listed))) <= _MOST_HELD
    listed = [replace(span, exact=bool(fits)) for span, fits in zip(listed, exact, strict=True)]
    ready = [span for span in listed if span.exact and not (span.parts or sample.of_single_rows)]
    if not (pending := [span for span in listed if not any(span is other for other in ready)]):
        return ready
    scatters = sample.fold(
        lambda block: [span.scatter(block) for span in pending], max(s.width for s in pending)
    )
    return ready + [
        replace(span, matrix=whitening(scatter, scatter.diagonal()) if span.parts else scatter)
        for span, scatter in zip(pending, scatters, strict=True)
    ]


def _shares(block: Block, weighted: Floats) -> Any:
    """Return the terms of the variance of each cluster's total of errors with these multipliers."""
    rho = _WORKING_CORRELATION
    return block.shares((1 - rho) * weighted**2, np.sqrt(rho) * weighted)
