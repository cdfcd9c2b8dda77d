"""The terms that a regression may have, and their columns.

Each variable has a ladder of ever more supple forms. A number climbs from a line, through its
logarithm if it is skewed, to splines. A rating climbs from its scores to its levels.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import combinations
from math import prod

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.data.scales import Shape
from chaingraph.families.conditionals import in_product
from chaingraph.families.model_matrix import evaluate, levels_of, with_scores
from chaingraph.numerics.arrays import Floats, gram
from chaingraph.numerics.basis import whitening
from chaingraph.numerics.splines import natural_splines
from chaingraph.numerics.tables.quartiles import quantiles
from chaingraph.numerics.tables.table import Table
from chaingraph.search.rules import Rules
from chaingraph.structure.expressions import Expression
from chaingraph.structure.names import Variables
from chaingraph.structure.regression import FAMILIES
from chaingraph.structure.wilkinson import Product


@dataclass(frozen=True, order=True)
class Bend:
    """A curve in one variable that differs with another."""

    name: str
    by: str
    rung: int = 1


Segment = tuple[str, int] | Variables | Bend  # a rung of a variable's ladder, or a product
_SPLINE_DFS = (2, 4, 8)  # each has the knots of the one before
_PEOPLE_PER_DF = 25
_MOST_FREE_VALUES, _PEOPLE_PER_VALUE = 40, 8  # of a number that may have a mean at each value


@dataclass(frozen=True)
class TermSet:
    """The rung of each variable in a regression, from 0, and the products among them."""

    rungs: Mapping[str, int] = field(default_factory=dict)
    products: frozenset[Variables] = frozenset()
    bends: frozenset[Bend] = frozenset()  # each takes the rung of its variable

    @classmethod
    def lines(cls, names: Iterable[str]) -> "TermSet":
        return cls(dict.fromkeys(names, 0))

    @classmethod
    def of(cls, segment: Segment) -> "TermSet":
        """Return the least terms that hold a segment."""
        if isinstance(segment, tuple):
            return cls(dict([segment]))
        if isinstance(segment, Bend):
            rungs, bend = {segment.name: 1, segment.by: 0}, replace(segment, rung=1)
            return cls(rungs, frozenset([names_in(segment)]), frozenset([bend]))
        lower = (
            frozenset(s) for size in range(2, len(segment) + 1) for s in combinations(segment, size)
        )
        return cls(dict.fromkeys(sorted(segment), 0), frozenset(lower))

    def __or__(self, other: "TermSet") -> "TermSet":
        rungs = dict(self.rungs)
        rungs.update((name, max(rung, rungs.get(name, 0))) for name, rung in other.rungs.items())
        # Two bends of one pair would share their product.
        bends = (b for b in other.bends if Bend(b.by, b.name) not in self.bends)
        return TermSet(rungs, self.products | other.products, self.bends.union(bends))

    def within(self, names: Collection[str]) -> "TermSet":
        rungs = {name: rung for name, rung in self.rungs.items() if name in names}
        products = frozenset(product for product in self.products if product <= rungs.keys())
        return TermSet(rungs, products, frozenset(b for b in self.bends if names_in(b) in products))

    def without(self, name: str) -> "TermSet":
        return self.within(self.rungs.keys() - {name})

    @cached_property
    def segments(self) -> list[Segment]:
        rungs = ((name, rung) for name, top in self.rungs.items() for rung in range(top + 1))
        bends = (
            replace(bend, rung=rung)
            for bend in sorted(self.bends)
            for rung in range(1, self.rungs[bend.name] + 1)
        )
        return [*rungs, *sorted(self.products, key=sorted), *bends]

    @property
    def extras(self) -> list[Segment]:
        """The curves, each by its top rung, and the products."""
        curves = ((name, rung) for name, rung in self.rungs.items() if rung)
        return [*curves, *sorted(self.products, key=sorted), *sorted(self.bends)]

    def involving(self, name: str) -> list[Segment]:
        return [segment for segment in self.segments if name in names_in(segment)]


def names_in(segment: Segment) -> Variables:
    if isinstance(segment, Bend):
        return frozenset([segment.name, segment.by])
    return frozenset(segment[:1]) if isinstance(segment, tuple) else segment


def ladder_of(data: Data, name: str, rules: Rules) -> list[list[Expression]]:
    """Return the terms of each rung."""
    variable, itself = data.variables[name], Expression.of(name)
    if variable.is_discrete:
        scored = variable.ordinal and len(variable.labels) > 2
        rungs = [[Expression.score(name)], [itself]] if scored else [[itself]]
    else:
        rungs = list(_forms_of_number(data, name))
    shape = rules.shapes.get(name)
    if shape == "curve":
        splines = [rung for rung in rungs if any(f.operator == "spline" for f in rung)]
        return [(splines[:2] or rungs)[-1]]
    return rungs[:1] if shape == "line" else rungs


def _forms_of_number(data: Data, name: str) -> Iterator[list[Expression]]:
    itself, values = Expression.of(name), data.table.columns[name]
    counts = np.ones(len(values)) if data.design else data.table.frequencies
    shape, inside, line = Shape.of(values, counts), itself, list[Expression]()
    yield [itself]
    if shape.distinct < 3:
        return
    if shape.is_skewed:
        inside, line = _logarithm(itself, shape.unit), [itself]
        yield [itself, inside]
    shares, count = np.linspace(0, 1, _SPLINE_DFS[-1] + 1), 2
    finest = quantiles(Table({name: shape.evened(values)}, counts), name, shares)
    for df in _SPLINE_DFS:
        knots = np.unique(finest[:: _SPLINE_DFS[-1] // df])
        if df * _PEOPLE_PER_DF <= max(data.n, 2 * _PEOPLE_PER_DF) and (
            count < len(knots) <= shape.distinct - len(line) - 1
        ):
            count = len(knots)
            yield [*line, spline := Expression.spline(inside, df, knots.tolist())]
    has_few_values = shape.distinct <= min(_MOST_FREE_VALUES, data.n / _PEOPLE_PER_VALUE)
    if has_few_values and count + len(line) < shape.distinct:
        # A knot at every value serves doses, and codes that are in no order.
        yield [Expression.spline(itself, shape.distinct - 1, np.unique(values).tolist())]
    elif count > _SPLINE_DFS[-2] + 1 and shape.distinct > 2 * count:
        # Powers free the spline to bend in the tails, where a natural one is nearly straight.
        powers = (Expression("**", (inside, Expression("number", text=k))) for k in "23")
        yield [*line, spline, *(Expression("I", (power,), "I") for power in powers)]


def _logarithm(number: Expression, unit: float) -> Expression:
    if unit not in (0, 1):
        number = Expression("/", (number, Expression("number", text=repr(unit).removesuffix(".0"))))
    function = "log1p" if unit else "log"
    return Expression(function, (number,), function)


def on_log_scale(ladder: Sequence[Sequence[Expression]]) -> Sequence[Sequence[Expression]]:
    """Return the ladder for a log link, where a line in a skewed number would explode."""
    logarithms = [f for rung in ladder[1:2] for f in rung if f.operator in ("log", "log1p")]
    return [logarithms, *ladder[1:]] if logarithms else ladder


class Bank:
    """The columns of each segment on one set of rows, made when first wanted.

    They have mean 0 and variance 1, and each rung is uncorrelated with those below it. They are
    held transposed, so that each is contiguous.
    """

    def __init__(self, data: Data, ladders: Mapping[str, Sequence[Sequence[Expression]]]) -> None:
        self.data, self.ladders = data, ladders
        self._shares = data.table.frequencies / data.table.total
        self._rungs: dict[Segment, Floats] = {}

    def columns(self, segment: Segment) -> Floats:
        if isinstance(segment, frozenset):
            return reduce(_crossed, map(self._line, sorted(segment)))
        if isinstance(segment, Bend):
            return _crossed(self.columns((segment.name, segment.rung)), self._line(segment.by))
        if segment not in self._rungs:
            self._rungs[segment] = self._orthonormal(*segment)
        return self._rungs[segment]

    def width(self, segments: Iterable[Segment]) -> int:
        return sum(map(self._width, segments))

    def _width(self, segment: Segment) -> int:
        if isinstance(segment, tuple):
            return len(self.columns(segment))
        if isinstance(segment, Bend):
            return self._width((segment.name, segment.rung)) * len(self._line(segment.by))
        return prod(len(self._line(name)) for name in segment)

    def _line(self, name: str) -> Floats:
        """Return the columns by which a variable enters a product."""
        columns = self.columns((name, 0))
        return columns if name in self.data.sizes or len(columns) == 1 else self._straight(name)

    def _straight(self, name: str) -> Floats:
        place = self.data.table.location(name)
        return np.asarray((self.data.table.columns[name][None] - place.mean) / place.spread)

    def stacked(self, segments: Iterable[Segment], constant: bool = False) -> Floats:
        return np.vstack(
            [np.ones((int(constant), len(self._shares))), *map(self.columns, segments)]
        )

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

    @cached_property
    def for_log_link(self) -> "Bank":
        ladders = {name: on_log_scale(ladder) for name, ladder in self.ladders.items()}
        return self if ladders == self.ladders else Bank(self.data, ladders)

    def for_family(self, family: str) -> "Bank":
        return self.for_log_link if family in FAMILIES and family != "normal" else self

    def _orthonormal(self, name: str, rung: int) -> Floats:
        columns = np.vstack([self._raw(factor) for factor in self.ladders[name][rung]])
        columns = columns - (columns @ self._shares)[:, None]
        squares = columns**2 @ self._shares
        if rung:
            lower = self.stacked((name, below) for below in range(rung))
            columns = columns - ((columns * self._shares) @ lower.T) @ lower
        return np.asarray(whitening(gram(columns.T, self._shares), squares).T @ columns)

    def _raw(self, factor: Expression) -> Floats:
        table, variables = self.data.table, self.data.variables
        if factor.operator == "spline":
            inside = evaluate(factor.operands[0], table)
            return np.asarray(natural_splines(inside, factor.values).T[1:])
        if levels := len(levels_of(factor, variables)):
            codes = table.columns[min(factor.variables)]
            return np.asarray(codes == np.arange(1, levels)[:, None], np.float64)
        return np.asarray(evaluate(with_scores(factor, variables), table)[None], np.float64)


def _crossed(left: Floats, right: Floats) -> Floats:
    return (left[:, None] * right).reshape(-1, left.shape[1])
