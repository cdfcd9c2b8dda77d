"""The columns of the terms that the regressions may have.

They have mean 0 and variance 1, and each rung is uncorrelated with those below it. That is settled
on the sample, so that coefficients mean the same on any rows. Columns are held transposed, which
makes each contiguous.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from math import prod
from typing import NamedTuple

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.data.variable import Variable
from chaingraph.families.conditionals import in_product
from chaingraph.families.model_matrix import evaluate, levels_of, with_scores
from chaingraph.numerics.arrays import Floats, Ints
from chaingraph.numerics.basis import whitening
from chaingraph.numerics.splines import natural_splines
from chaingraph.numerics.tables.table import Table
from chaingraph.search.adaptive.sample import Sample
from chaingraph.search.adaptive.terms import Bend, Ladder, Segment, TermSet, names_in, on_log_scale
from chaingraph.structure.expressions import Expression
from chaingraph.structure.regression import FAMILIES
from chaingraph.structure.wilkinson import Product

_STRAIGHT = -1  # in place of a rung: the line in a number whose ladder starts with a curve
_FEW_VALUES = 100  # distinct values, up to which a number is coded once for each
RungKey = tuple[str, int, bool]  # the last says that it is a rung of its own under a log link


@dataclass(frozen=True, eq=False)
class Rows:
    """Some rows, with the columns that have been made on them."""

    table: Table
    made: dict[RungKey, Floats]

    @cached_property
    def ones(self) -> Floats:
        return np.ones((1, len(self.table)))


class _Coding(NamedTuple):
    """What turns the raw columns of a rung into its own."""

    centre: Floats
    on_lower: Floats
    whitening: Floats


@dataclass(frozen=True, eq=False)
class Codings:
    """Makes the columns of any segment on any rows."""

    variables: Mapping[str, Variable]
    ladders: Mapping[str, Ladder]
    teachers: Mapping[str, Rows]  # on which each variable's columns are orthonormal
    logged: frozenset[str] = frozenset()  # whose ladders start with a logarithm
    plain: "Codings | None" = None  # the same without those logarithms, if there are any
    _known: dict[RungKey, _Coding] = field(default_factory=dict)

    def stacked(
        self, segments: Iterable[Segment], rows: Rows, where: Ints | slice, constant: bool
    ) -> Floats:
        """Return a new array with the columns of some segments, on some of the rows."""
        columns = [rows.ones[: int(constant)], *[self.columns(each, rows) for each in segments]]
        if isinstance(where, slice):
            return np.concatenate([each[:, where] for each in columns])
        return np.concatenate([each.take(where, axis=1) for each in columns])

    def width(self, segment: Segment) -> int:
        if (width := self._widths.get(segment)) is None:
            codings = (self._coding(*rung) for rung in self._factors(segment))
            width = self._widths[segment] = prod(each.whitening.shape[1] for each in codings)
        return width

    @cached_property
    def _widths(self) -> dict[Segment, int]:
        return {}

    def columns(self, segment: Segment, rows: Rows) -> Floats:
        """Return the columns of one segment, which the caller must not change."""
        if isinstance(segment, tuple):
            return self._rung(*segment, rows)
        return reduce(_crossed, (self._rung(*rung, rows) for rung in self._factors(segment)))

    def _factors(self, segment: Segment) -> list[tuple[str, int]]:
        """Return the rungs of which a segment is the product."""
        if isinstance(segment, tuple):
            return [segment]
        if isinstance(segment, Bend):
            return [(segment.name, segment.rung), self._line(segment.by)]
        return list(map(self._line, sorted(segment)))

    def _line(self, name: str) -> tuple[str, int]:
        is_line = self.variables[name].is_discrete or self.width((name, 0)) == 1
        return name, 0 if is_line else _STRAIGHT

    def _key(self, name: str, rung: int) -> RungKey:
        # The line and the logarithm only change places, which leaves the rungs above them alone.
        return name, rung, rung < 2 and name in self.logged

    def _rung(self, name: str, rung: int, rows: Rows) -> Floats:
        if (columns := rows.made.get(key := self._key(name, rung))) is not None:
            return columns
        coding, teacher = self._coding(name, rung), self.teachers[name]
        if self.variables[name].is_discrete:
            rows.made[key] = teacher.made[key].take(rows.table.columns[name], axis=1)
        elif key not in rows.made:
            raw = self._raw(name, rung, rows.table) - coding.centre
            if rung > 0:
                raw -= coding.on_lower.dot(self._lower(name, rung, rows))
            rows.made[key] = coding.whitening.T.dot(raw)
        return rows.made[key]

    def _coding(self, name: str, rung: int) -> _Coding:
        if (key := self._key(name, rung)) in self._known:
            return self._known[key]
        rows = self.teachers[name]
        raw, shares = self._raw(name, rung, rows.table), rows.table.frequencies / rows.table.total
        centre, on_lower = (raw @ shares)[:, None], np.empty((len(raw), 0))
        raw -= centre
        weighted = raw * shares
        squares = np.vecdot(weighted, raw)
        # `dot` is several times as fast as `@` where a matrix has a single column.
        if rung > 0:
            lower = self._lower(name, rung, rows)
            on_lower = weighted.dot(lower.T)
            raw -= on_lower.dot(lower)
        coding = _Coding(centre, on_lower, whitening((raw * shares).dot(raw.T), squares))
        rows.made[key], self._known[key] = coding.whitening.T.dot(raw), coding
        return coding

    def _lower(self, name: str, rung: int, rows: Rows) -> Floats:
        """Return the columns of the rungs below one, to which it is made orthogonal.

        The higher rungs serve every link, so they always use the ladder that starts with a line.
        """
        codings = self.plain if self.plain and not self._key(name, rung)[2] else self
        return np.concatenate([codings._rung(name, below, rows) for below in range(rung)])

    def _raw(self, name: str, rung: int, table: Table) -> Floats:
        """Return columns that span a rung, given the rungs below it."""
        ladder = self.ladders[name]
        below = {factor for factors in ladder[: max(rung, 0)] for factor in factors}
        factors = [Expression.of(name)] if rung == _STRAIGHT else ladder[rung]

        def columns(factor: Expression) -> Floats:
            if factor.operator == "spline":
                inside = evaluate(factor.operands[0], table)
                return natural_splines(inside, factor.values, _new_knots(factor, below)).T
            if levels := len(levels_of(factor, self.variables)):
                return np.asarray(table.columns[min(factor.variables)] == np.c_[1:levels])
            return evaluate(with_scores(factor, self.variables), table)[None]

        return np.concatenate([columns(f) for f in factors if f not in below], dtype=np.float64)


@dataclass(frozen=True, eq=False)
class Bank:
    """The terms that are open to the regressions on one set of rows."""

    data: Data  # the first copy, if they are imputed
    sample: Sample
    codings: Codings
    rows: Rows
    copied: Rows | None  # the people who were imputed, copy by copy
    _sampled_rows: Rows

    @classmethod
    def of(cls, sample: Sample, ladders: Mapping[str, Ladder]) -> "Bank":
        data, whole, sampled = sample.first, sample.whole, Rows(sample.data.table, {})

        def teacher(name: str) -> Rows:
            """Return rows that show that a variable varies: one for each value, if they are few."""
            if name in data.sizes:
                return Rows(Table({name: np.arange(data.sizes[name])}, data.people(name)), {})
            if (distinct := sample.shape(name, sample.data).distinct) > 1:
                return (
                    Rows(sampled.table.margin([name]), {}) if distinct <= _FEW_VALUES else sampled
                )
            return Rows(Table({name: np.array(whole.table.profile(name)[2:])}, np.ones(2)), {})

        codings = Codings(data.variables, ladders, {name: teacher(name) for name in ladders})
        rows = sampled if sample.data is data else Rows(data.table, {})
        copied = None
        if whole.imputations and len(whole.table) > len(data.table):
            start = np.searchsorted(whole.imputations.copy, 0)
            copied = Rows(whole.table.take(slice(start, None)), {})
        return cls(data, sample, codings, rows, copied, sampled)

    @property
    def ladders(self) -> Mapping[str, Ladder]:
        return self.codings.ladders

    @cached_property
    def sampled(self) -> "Bank":
        """The same terms on the rows of the sample."""
        if self.data is self.sample.data:
            return self
        return replace(self, data=self.sample.data, rows=self._sampled_rows, copied=None)

    @cached_property
    def for_log_link(self) -> "Bank":
        ladders = {name: on_log_scale(ladder) for name, ladder in self.ladders.items()}
        if not (logged := frozenset(n for n in ladders if ladders[n] != self.ladders[n])):
            return self
        return replace(
            self, codings=replace(self.codings, ladders=ladders, logged=logged, plain=self.codings)
        )

    def for_family(self, family: str) -> "Bank":
        return self.for_log_link if family in FAMILIES and family != "normal" else self

    def width(self, segments: Iterable[Segment]) -> int:
        return sum(map(self.codings.width, segments))

    def offers(self, terms: TermSet, names: Collection[str]) -> bool:
        """Say whether some terms can be made of these variables."""
        return all(n in names and rung < len(self.ladders[n]) for n, rung in terms.rungs.items())

    def formula(self, terms: TermSet) -> list[Product]:
        """Return the terms as those of a regression, in the order of the columns of the data."""
        names = [name for name in self.data.variables if name in terms.rungs]
        mains = ((factor,) for name in names for factor in self.ladders[name][terms.rungs[name]])
        straight = terms.products - set(map(names_in, terms.bends))
        products = sorted(sorted(map(names.index, product)) for product in straight)
        crossed = (tuple(self._in_product(names[place]) for place in places) for places in products)
        bent = (
            (factor, self._in_product(bend.by))
            for bend in sorted(terms.bends)
            for factor in self.ladders[bend.name][terms.rungs[bend.name]]
        )
        return [(), *mains, *crossed, *bent]

    def _in_product(self, name: str) -> Expression:
        lowest = self.ladders[name][0][0]
        is_plain = name not in self.data.sizes and lowest.operator in ("name", "spline")
        return in_product(name, self.data) if is_plain else lowest


def _new_knots(spline: Expression, below: Collection[Expression]) -> Ints:
    """Return the places of the knots that a spline adds to the stiffer ones which it holds."""
    knots, known = spline.values, {spline.values[0]}
    for other in below:
        is_alike = other.operator == "spline" and other.operands[0] == spline.operands[0]
        if is_alike and {knots[0], knots[-1]} <= set(other.values) <= set(knots):
            known = set(other.values) if len(other.values) > len(known) else known
    return np.flatnonzero([knot not in known for knot in knots])


def _crossed(left: Floats, right: Floats) -> Floats:
    return (left[:, None] * right).reshape(-1, left.shape[1])
