"""Mixtures of normal distributions, which a mixed model leaves when some of it is observed."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from chaingraph.numerics.arrays import Bools, Column, Floats, Ints, check_size, ratio
from chaingraph.numerics.distributions.factors import Curves, Factor, join
from chaingraph.numerics.distributions.quadrature import normal_rule
from chaingraph.numerics.groups import by_class, examples, sums
from chaingraph.numerics.tables.table import Table

ROW = ""  # the column that says which row of the evidence a component belongs to
Law = tuple[Floats, Ints, Floats]  # means by row, each row's class, and covariances by class


class Transformation(Protocol):
    def forward(self, values: Column) -> Column: ...

    def back(self, values: Floats) -> Floats: ...


@dataclass(frozen=True)
class Normal:
    """The normal distribution of continuous responses given their parents.

    Means are NaN where the data do not determine them. If there is a `scale`, it is the one
    response on that scale that is normal.
    """

    parents: frozenset[str]
    names: tuple[str, ...]
    law: Callable[[Table], Law]
    curves: Curves = ()
    scale: Transformation | None = None

    @property
    def responses(self) -> frozenset[str]:
        return frozenset(self.names)

    @property
    def linear(self) -> bool:
        return not self.curves

    def recoded(self, codes: Mapping[str, Ints]) -> "Normal":
        """Return this factor for parents in other codes, which `codes` maps to its own or to -1."""
        return replace(self, law=RecodedLaw(self.law, codes))


@dataclass(frozen=True)
class RecodedLaw:
    law: Callable[[Table], Law]
    codes: Mapping[str, Ints]

    def __call__(self, rows: Table) -> Law:
        moved = {name: codes[rows.columns[name]] for name, codes in self.codes.items()}
        means, which, covariances = self.law(
            rows.with_columns({n: np.maximum(c, 0) for n, c in moved.items()})
        )
        means[np.any([column < 0 for column in moved.values()], axis=0)] = np.nan
        return means, which, covariances


@dataclass(frozen=True)
class Mixture:
    """Components with known values in `table`, whose frequencies are logs, and normal `names`."""

    table: Table
    names: tuple[str, ...]
    means: Floats
    which: Ints
    covariances: Floats
    exact: bool = True
    refinements: int = 0  # of the quadrature rule
    coarse: bool = False  # a few nodes came to carry all the weight
    peak: int = 0  # the most numbers held so far

    def __post_init__(self) -> None:
        held = len(self.table) * (len(self.table.columns) + len(self.names))
        object.__setattr__(self, "peak", max(self.peak, held))

    @classmethod
    def of(cls, evidence: Table) -> "Mixture":
        rows = len(evidence)
        table = evidence.with_columns({ROW: np.arange(rows)}).with_frequencies(np.zeros(rows))
        return cls(
            table, (), np.empty((rows, 0)), np.zeros(rows, dtype=np.intp), np.empty((1, 0, 0))
        )

    def take(self, rows: Ints | Bools) -> "Mixture":
        return replace(
            self, table=self.table.take(rows), means=self.means[rows], which=self.which[rows]
        )

    def shares(self) -> Floats:
        """Each component's probability within its row of the evidence."""
        row, log_weights = self.table.columns[ROW], self.table.frequencies
        with np.errstate(invalid="ignore"):
            return np.asarray(np.exp(log_weights - _log_sums(row, log_weights)[row]))

    def with_discrete(self, factor: Factor) -> "Mixture":
        """Bring in a factor whose parents are known. Known responses weigh the components."""
        if not len(self.table):
            return replace(
                self, table=self.table.with_columns(dict.fromkeys(factor.responses, self.which))
            )
        row, cells = join(self.table, factor)
        agree = np.ones(len(row), dtype=bool)
        for name in factor.responses & self.table.columns.keys():
            agree &= self.table.columns[name][row] == cells.columns[name]
        return self.branched(row[agree], cells.take(agree), np.log(cells.frequencies[agree]))

    def with_every(self, cells: Table) -> "Mixture":
        """A copy of each component for each of the cells, to be weighed later."""
        row = self._repeated(len(cells))
        copies = cells.take(np.tile(np.arange(len(cells)), len(self.table)))
        return self.branched(row, copies, copies.frequencies * 0)

    def with_normal(self, factor: Normal) -> "Mixture":
        """Bring in normal responses whose means are linear in whichever parents are uncertain."""
        if not len(self.table):
            names = self.names + factor.names
            return replace(
                self,
                names=names,
                means=np.empty((0, len(names))),
                covariances=np.eye(len(names))[None],
            )
        uncertain = [index for index, name in enumerate(self.names) if name in factor.parents]
        centres = {self.names[index]: self.means[:, index] for index in uncertain}
        rows = self.table.with_columns(centres).select(factor.parents)
        means, factor_class, covariances = factor.law(rows)
        # Slopes depend only on the discrete parents, so components that share those share a class.
        keys = {n: c for n, c in rows.columns.items() if uncertain and c.dtype.kind != "f"}
        keys = {
            str(index): key for index, key in enumerate([self.which, factor_class, *keys.values()])
        }
        classes, which = Table(keys, rows.frequencies * 0).grouped(keys)
        example = examples(which, len(classes))
        before, at = self.covariances[self.which[example]], rows.take(example)
        slopes = np.zeros((len(classes), len(factor.names), len(self.names)))
        for index in uncertain:
            name = self.names[index]
            moved = at.columns[name] + np.sqrt(before[:, index, index])
            change = factor.law(at.with_columns({name: moved}))[0] - means[example]
            slopes[:, :, index] = ratio(change, (moved - at.columns[name])[:, None])
        means[np.isnan(slopes.sum(axis=(1, 2))[which])] = np.nan
        slopes = np.nan_to_num(slopes)
        cross = slopes @ before
        after = covariances[factor_class[example]] + cross @ slopes.transpose(0, 2, 1)
        joint = np.block([[before, cross.transpose(0, 2, 1)], [cross, after]])
        return replace(
            self,
            names=self.names + factor.names,
            means=np.hstack([self.means, means]),
            which=which,
            covariances=joint,
        )

    def observing(self, names: Sequence[str], values: Floats) -> "Mixture":
        """Condition on values of some normal variables, which weigh the components."""
        observed = [self.names.index(name) for name in names]
        _, whiten, log_volume = factorised(self.covariances[:, observed][:, :, observed])
        noise = by_class(whiten, self.which, values - self.means[:, observed])
        log_density = -(noise**2).sum(axis=1) / 2 - log_volume[self.which]
        after = self._conditioned(observed, whiten, noise, log_density)
        return replace(
            after, coarse=self.coarse or bool(not self.exact and (after.shares() > 0.1).any())
        )

    def fixing(self, names: Collection[str]) -> "Mixture":
        """Replace whichever of these variables are uncertain by the nodes of a quadrature rule."""
        fixed = [index for index, name in enumerate(self.names) if name in names]
        if not fixed:
            return self
        nodes, log_weights = normal_rule(len(fixed), self.refinements)
        spread = self.take(self._repeated(len(nodes)))
        noise = np.tile(nodes, (len(self.table), 1))
        roots, whiten, _ = factorised(self.covariances[:, fixed][:, :, fixed])
        values = spread.means[:, fixed] + by_class(roots, spread.which, noise)
        columns = {self.names[index]: column for index, column in zip(fixed, values.T, strict=True)}
        spread = replace(spread, table=spread.table.with_columns(columns), exact=False)
        return spread._conditioned(fixed, whiten, noise, np.tile(log_weights, len(self.table)))

    def keeping(self, names: Collection[str]) -> "Mixture":
        """Sum out all other variables, and merge the components that are then alike."""
        kept = [index for index, name in enumerate(self.names) if name in names]
        table = self.table.select(
            name for name in self.table.columns if name in names or name == ROW
        )
        smaller = self._on(kept, table)
        if len(table.columns) == len(self.table.columns):
            return smaller
        columns = [*table.columns.values(), *smaller.means.T, self.which * bool(kept)]
        keys = {f"{index:09}": column for index, column in enumerate(columns)}
        place = Table(keys, np.ones(len(table))).grouped(keys)[1]
        merged = smaller.take(np.unique(place, return_index=True)[1])
        return replace(
            merged, table=merged.table.with_frequencies(_log_sums(place, table.frequencies))
        )

    def moments(self, names: Sequence[str], rows: int) -> tuple[Floats, Floats]:
        """The means and covariances of continuous variables, for each row of the evidence."""
        row, shares, size = self.table.columns[ROW], self.shares(), len(names)
        normal = [index for index, name in enumerate(names) if name in self.names]
        place = [self.names.index(names[index]) for index in normal]
        values = self.table.with_columns(dict(zip(self.names, self.means.T, strict=True))).matrix(
            names
        )
        means = np.column_stack([sums(row, shares * column, rows) for column in values.T])
        gaps = values - means[row]
        squares = gaps[:, :, None] * gaps[:, None, :]
        within = self.covariances[:, place][:, :, place]
        squares[:, np.array(normal, np.intp)[:, None], normal] += within[self.which]
        covariances = np.zeros((rows, size, size))
        np.add.at(covariances, row, shares[:, None, None] * squares)
        impossible = np.bincount(row, minlength=rows) == 0
        means[impossible] = covariances[impossible] = np.nan
        return means, covariances

    def _repeated(self, times: int) -> Ints:
        remedy = "Give values for more of the variables."
        check_size(len(self.table) * times, "Averaging over the unknown variables", remedy)
        return np.arange(len(self.table)).repeat(times)

    def branched(self, row: Ints, cells: Table, log_weights: Floats) -> "Mixture":
        copies = self.take(row)
        table = copies.table.with_columns(cells.columns)
        return replace(copies, table=table.with_frequencies(table.frequencies + log_weights))

    def _on(self, kept: list[int], table: Table) -> "Mixture":
        names = tuple(self.names[index] for index in kept)
        covariances = self.covariances[:, kept][:, :, kept]
        return replace(
            self, table=table, names=names, means=self.means[:, kept], covariances=covariances
        )

    def _conditioned(
        self, known: list[int], whiten: Floats, noise: Floats, log_weights: Floats
    ) -> "Mixture":
        kept = [index for index in range(len(self.names)) if index not in known]
        rest = self._on(kept, self.table.with_frequencies(self.table.frequencies + log_weights))
        gain = self.covariances[:, kept][:, :, known] @ whiten.transpose(0, 2, 1)
        covariances = rest.covariances - gain @ gain.transpose(0, 2, 1)
        return replace(
            rest, means=rest.means + by_class(gain, self.which, noise), covariances=covariances
        )


def factorised(covariances: Floats) -> tuple[Floats, Floats, Floats]:
    """A root of each matrix, its inverse, and the log determinant of the root: NaN if singular."""
    scales = np.sqrt(np.maximum(np.einsum("gii->gi", covariances), 0))
    inverse_scales = ratio(np.ones(1), scales)
    values, vectors = np.linalg.eigh(
        covariances * inverse_scales[:, :, None] * inverse_scales[:, None, :]
    )
    lengths = np.sqrt(np.where(values > 1e-14, values, 0))
    roots = scales[:, :, None] * vectors * lengths[:, None, :]
    whiten = ratio(vectors * inverse_scales[:, :, None], lengths[:, None, :]).transpose(0, 2, 1)
    sizes = lengths * scales
    return roots, whiten, np.log(np.where(sizes > 0, sizes, np.nan)).sum(axis=1)


def _log_sums(place: Ints, log_weights: Floats) -> Floats:
    totals = np.full(place.max(initial=-1) + 1, -np.inf)
    with np.errstate(invalid="ignore"):
        np.logaddexp.at(totals, place, log_weights)
    return totals
