"""The terms that a regression may have.

Each variable has a ladder of ever more supple forms. A number climbs from a line, through its
logarithm if it is skewed, to splines. A rating climbs from its scores to its levels.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from chaingraph.numerics.tables.quartiles import quantiles
from chaingraph.numerics.tables.table import Table
from chaingraph.search.adaptive.sample import Sample
from chaingraph.search.rules import Rules
from chaingraph.structure.expressions import Expression
from chaingraph.structure.names import Variables


@dataclass(frozen=True, order=True)
class Bend:
    """A curve in one variable that differs with another."""

    name: str
    by: str
    rung: int = 1


Segment = tuple[str, int] | Variables | Bend  # a rung of a variable's ladder, or a product
Ladder = Sequence[Sequence[Expression]]  # the terms of each rung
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
        rungs = {**self.rungs, **other.rungs}
        for name in self.rungs.keys() & other.rungs.keys():
            rungs[name] = max(self.rungs[name], other.rungs[name])
        # Two bends of one pair would share their product.
        bends = [b for b in other.bends if Bend(b.by, b.name) not in self.bends]
        return TermSet(rungs, self.products | other.products, self.bends.union(bends))

    def within(self, names: Collection[str]) -> "TermSet":
        rungs = {name: rung for name, rung in self.rungs.items() if name in names}
        products = frozenset(product for product in self.products if product <= rungs.keys())
        return TermSet(rungs, products, frozenset(b for b in self.bends if names_in(b) in products))

    def without(self, name: str) -> "TermSet":
        return self.within(self.rungs.keys() - {name})

    def less(self, segments: Collection[Segment]) -> "TermSet":
        """Return the terms without some segments, which no others rest on."""
        kept = [segment for segment in self.segments if segment not in segments]
        rungs = dict(segment for segment in kept if isinstance(segment, tuple))
        return TermSet(rungs, self.products.intersection(kept), self.bends.intersection(kept))

    @cached_property
    def segments(self) -> list[Segment]:
        rungs = [(name, rung) for name, top in self.rungs.items() for rung in range(top + 1)]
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
        return self._by_name.get(name, [])

    @cached_property
    def _by_name(self) -> dict[str, list[Segment]]:
        by_name: dict[str, list[Segment]] = {}
        for segment in self.segments:
            for name in segment[:1] if isinstance(segment, tuple) else names_in(segment):
                by_name.setdefault(name, []).append(segment)
        return by_name


def names_in(segment: Segment) -> Variables:
    if isinstance(segment, Bend):
        return frozenset([segment.name, segment.by])
    return frozenset(segment[:1]) if isinstance(segment, tuple) else segment


def ladder_of(sample: Sample, name: str, rules: Rules) -> list[list[Expression]]:
    """Return the terms of each rung."""
    variable, itself = sample.data.variables[name], Expression.of(name)
    if variable.is_discrete:
        scored = variable.ordinal and len(variable.labels) > 2
        rungs = [[Expression.score(name)], [itself]] if scored else [[itself]]
    else:
        rungs = list(_forms_of_number(sample, name))
    shape = rules.shapes.get(name)
    if shape == "curve":
        splines = [rung for rung in rungs if any(f.operator == "spline" for f in rung)]
        return [(splines[:2] or rungs)[-1]]
    return rungs[:1] if shape == "line" else rungs


def _forms_of_number(sample: Sample, name: str) -> Iterator[list[Expression]]:
    data, itself = sample.data, Expression.of(name)
    values, counts = data.table.columns[name], data.unweighted.frequencies
    shape, inside, line = sample.shape(name, data), itself, list[Expression]()
    yield [itself]
    if shape.distinct < 3:
        return
    if shape.is_skewed:
        inside, line = _logarithm(itself, shape.unit), [itself]
        yield [itself, inside]
    shares, count = np.linspace(0, 1, _SPLINE_DFS[-1] + 1), 2
    # Knots among imputed values would move with the seed.
    evened = Table({name: shape.evened(values)}, counts)
    filled = data.imputations.filled.get(name) if data.imputations else None
    seen = evened if filled is None or filled.all() else evened.take(~filled)
    finest = quantiles(seen, name, shares)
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


def on_log_scale(ladder: Ladder) -> Ladder:
    """Return the ladder for a log link, where a line in a skewed number would explode."""
    logarithms = [f for rung in ladder[1:2] for f in rung if f.operator in ("log", "log1p")]
    return [logarithms, *ladder[1:]] if logarithms else ladder
