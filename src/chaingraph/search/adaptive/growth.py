"""The terms that predict one response: its neighbours, with their curves and products.

They are not yet its edges. They make the working fit, and say what other regressions must
adjust for.
"""

import heapq
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import accumulate, compress, islice
from typing import NamedTuple

import numpy as np

from chaingraph.families.regression import RESPONSES
from chaingraph.numerics.arrays import Column, Floats, ratio
from chaingraph.numerics.groups import sums
from chaingraph.search.adaptive.projection import Statistics, price
from chaingraph.search.adaptive.regressand import Regressand, Trial
from chaingraph.search.adaptive.terms import Bank, Bend, Segment, TermSet, names_in
from chaingraph.search.adaptive.working import Working, of_levels
from chaingraph.search.rules import Rules

_MOST_ROUNDS, _MOST_ADDED = 6, 8  # refits, and the terms that are added between two
_SHORTLISTED = 5  # curves, and as many products, that are tested exactly in a round
_MATERIAL = 1e-3  # the share of the variance below which a curve or a product changes no answer
_MOST_SCREENED_WHOLE = 64  # columns, past which a product must hold a variable that is in use
# Over all the products among the variables in use, and over all the others.
_LEVEL_OF_PRODUCTS, _LEVEL_OF_SURPRISES = 0.03, 0.02
_FORMS_TRIED = 4  # of a curve or a product, which a check must allow for
_EXACT = 1e-7  # the share of a variance that rounding may leave
_DISORDER = 0.25  # of what a rating's regression explains, past which its order is given up


class Left(NamedTuple):
    """The test of a curve, a product or an order, of which the regression takes no account."""

    check: str
    names: tuple[str, ...]
    statistic: float  # less what would be immaterial
    df: int
    among: int = 1  # it was the largest of so many


@dataclass(frozen=True)
class Growth:
    family: str
    terms: TermSet = field(default_factory=TermSet)
    gains: Mapping[Segment, float] = field(default_factory=dict)  # of the curves and products
    left: Sequence[Left] = ()
    is_exact: bool = False  # the response is a function of its terms

    @property
    def need_of_products(self) -> float:
        """The sum of the statistics by which its products came in."""
        products = (extra for extra in self.terms.extras if not isinstance(extra, tuple))
        return sum(self.gains.get(product, 0.0) for product in products)


class Screens:
    """The columns of all lines and all curves in a bank, for a first look at many terms at once."""

    def __init__(self, bank: Bank) -> None:
        self.names = list(bank.ladders)
        self.rungs = [(n, r) for n in self.names for r in range(len(bank.ladders[n]))]
        self.columns = bank.stacked(self.rungs).astype(np.float32)
        self.squares = self.columns**2
        self.owner = np.repeat(np.arange(len(self.rungs)), [bank.width([r]) for r in self.rungs])
        self.is_line = np.array([rung == 0 for _, rung in self.rungs], dtype=bool)[self.owner]
        # The column of a number's second rung, which stands for any curve in it.
        self.bent = {
            name: column
            for column, (name, rung) in reversed(
                [(j, self.rungs[k]) for j, k in enumerate(self.owner)]
            )
            if name not in bank.data.sizes and rung == 1
        }
        self.lines = self.columns[self.is_line]
        self.line_owner = np.repeat(
            np.arange(len(self.names)), [bank.width([(n, 0)]) for n in self.names]
        )


def grown(regressand: Regressand, screens: Screens, alpha: float, rules: Rules) -> Growth:
    """Choose terms by robust score tests at the level `alpha`, and then drop those not needed."""
    if not (regressand.varies and regressand.predictors):
        return Growth(regressand.family)
    grower = _Grower(regressand, screens, alpha, rules.products)
    terms = grower.run()
    if regressand.response.cuts and regressand.name not in rules.families:
        disorder, is_disordered = grower.disorder(terms)
        if is_disordered:
            return grown(replace(regressand, family="nominal"), screens, alpha, rules)
        grower.left.append(disorder)
    return Growth(regressand.family, terms, grower.gains, grower.left, _is_exact(regressand, terms))


@dataclass
class _Grower:
    regressand: Regressand
    screens: Screens
    alpha: float
    with_products: bool
    gains: dict[Segment, float] = field(default_factory=dict)
    left: list[Left] = field(default_factory=list)
    _among: dict[bool, int] = field(default_factory=dict)

    def run(self) -> TermSet:
        regressand, terms = self.regressand, TermSet()
        lines = TermSet.lines(regressand.predictors)
        if regressand.bank.width(lines.segments) <= regressand.capacity:
            tests = regressand.trial(regressand.working(terms), lines).dropped(
                [[s] for s in lines.segments]
            )
            terms = TermSet.lines(compress(lines.rungs, tests.over_price(self.alpha) > 1))
        for _ in range(_MOST_ROUNDS):
            before, terms = terms, self._extended(terms)
            if terms == before:
                break
        return self._pruned(terms)

    @property
    def _floor(self) -> float:
        return _MATERIAL * self.regressand.data.n

    def _extended(self, terms: TermSet) -> TermSet:
        """Add the best terms one at a time, all from the same working fit."""
        regressand = self.regressand
        working = regressand.working(terms)
        trial = regressand.trial(working, terms)
        moves: list[Segment] = [
            (name, 0) for name in regressand.predictors if name not in terms.rungs
        ]
        moves += self._shortlist(trial, working)
        self.left = []
        for count in range(_MOST_ADDED):
            known = set(terms.segments)
            new = {m: [s for s in _with(terms, m).segments if s not in known] for m in moves}
            if not (moves := [move for move in moves if new[move]]):
                break
            tests = trial.added([new[move] for move in moves])
            worth = np.array(
                [self._worth(m, terms, v, df) for m, v, df in zip(moves, *tests[:2], strict=True)]
            )
            if not count:
                self._note_left(moves, tests, terms)
            open_moves = [
                j for j, move in enumerate(moves) if worth[j] > 1 and self._fits(terms, move)
            ]
            if not open_moves:
                break
            best = _best(moves, worth, open_moves)
            self.gains[moves[best]] = float(tests.values[best])
            terms, moves = (
                terms | TermSet.of(moves[best]),
                [moves[j] for j in open_moves if j != best],
            )
            if moves:
                trial = regressand.trial(working, terms)
        return terms

    def _worth(self, move: Segment, terms: TermSet, statistic: float, df: int) -> float:
        """Return a move's statistic as a multiple of its price."""
        alpha, floor = self.alpha, 0.0 if isinstance(move, tuple) and not move[1] else self._floor
        if not isinstance(move, tuple):
            in_use = names_in(move) <= terms.rungs.keys()
            among = max(self._among.get(in_use, 1), 1)
            if isinstance(move, Bend):
                alpha = min(alpha, _LEVEL_OF_SURPRISES / (2 * among))
            else:
                alpha = (
                    _LEVEL_OF_PRODUCTS / among
                    if in_use
                    else min(alpha, _LEVEL_OF_SURPRISES / among)
                )
        elif move[1] and terms.rungs.get(move[0]):
            alpha = max(alpha, 0.1)  # once there is a curve, too stiff a one does the more harm
        elif move[1]:
            alpha /= 2 if move[0] in terms.rungs else 10  # for the choice among forms
        return statistic / max(_price(df, alpha), floor) if df else 0.0

    def _fits(self, terms: TermSet, move: Segment) -> bool:
        """Say whether there are people enough for one more term. Curves and products need more."""
        regressand, larger = self.regressand, terms | TermSet.of(move)
        width = regressand.bank.width(larger.segments)
        if isinstance(move, tuple) and not move[1]:
            return width <= max(regressand.capacity, 1)
        extra = width - regressand.bank.width(TermSet.lines(larger.rungs).segments)
        return width <= regressand.fitting_capacity and extra <= regressand.most_extra_columns

    def _shortlist(self, trial: Trial, working: Working) -> Iterator[Segment]:
        """Yield the curves and the products whose scores are largest, before any adjustment."""
        regressand, screens, terms = self.regressand, self.screens, trial.terms
        scores = np.vstack(
            [p.residuals * c.root for p, c in zip(trial.projections, working.channels, strict=True)]
        )
        padded = np.zeros((2, len(scores), screens.columns.shape[1]), np.float32)
        padded[:, :, slice(None) if regressand.kept is None else regressand.kept] = (
            scores,
            scores**2 / regressand.rows.people,
        )
        excess = (
            ratio((screens.columns @ padded[0].T) ** 2, screens.squares @ padded[1].T) - 1
        ).sum(axis=1)
        by_rung = dict(
            zip(screens.rungs, sums(screens.owner, excess, len(screens.rungs)), strict=True)
        )
        promise = {
            name: max(accumulate(by_rung[name, r] for r in higher))
            for name in regressand.predictors
            if (higher := range(terms.rungs.get(name, 0) + 1, len(regressand.bank.ladders[name])))
        }
        promise.update((bend.name, math.inf) for bend in terms.bends if bend.name in promise)
        for name in heapq.nlargest(_SHORTLISTED, promise, key=promise.__getitem__):
            if promise[name] > 1:
                higher = range(terms.rungs.get(name, 0) + 1, len(regressand.bank.ladders[name]))
                yield from ((name, rung) for rung in higher)
        if self.with_products and len(regressand.predictors) > 1:
            yield from self._products(terms, *padded)
            yield from self._bends(terms, *padded)

    def _bends(self, terms: TermSet, scores: Floats, squares: Floats) -> Iterator[Segment]:
        """Yield the curves that seem to differ with another variable: among many, one in use."""
        screens, regressand = self.screens, self.regressand
        names = [name for name in regressand.predictors if name in screens.bent]
        is_few = len(screens.lines) <= _MOST_SCREENED_WHOLE / 4
        others = regressand.predictors if is_few else list(terms.rungs)
        in_use = np.isin(screens.names, others)[screens.line_owner]
        columns, owners = [screens.bent[name] for name in names], screens.line_owner[in_use]
        excess = _excess(screens.lines[in_use], screens.columns[columns], scores, squares)
        for place in np.argsort(-excess, axis=None, kind="stable")[:_SHORTLISTED]:
            line, curve = np.unravel_index(place, excess.shape)
            bend = Bend(names[curve], screens.names[owners[line]])
            if (
                excess[line, curve] > 5
                and bend.name != bend.by
                and regressand.allows(names_in(bend))
            ):
                yield bend

    def _products(self, terms: TermSet, scores: Floats, squares: Floats) -> Iterator[Segment]:
        screens, names = self.screens, self.screens.names
        usable = np.isin(names, self.regressand.predictors)
        in_use = np.isin(names, list(terms.rungs))
        first = (usable if len(screens.lines) <= _MOST_SCREENED_WHOLE else in_use)[
            screens.line_owner
        ]
        excess = _excess(screens.lines[first], screens.lines, scores, squares)
        members = np.asarray(screens.line_owner == np.arange(len(names))[:, None], float)
        df = np.outer(members[:, first].sum(axis=1), members.sum(axis=1))
        z = ratio(members[:, first] @ excess @ members.T, np.sqrt(df))
        z = np.triu(np.maximum(z, z.T) * np.outer(usable, usable), 1)
        used = int(in_use.sum())
        self._among = {True: math.comb(used, 2), False: math.comb(int(usable.sum()), 2)}
        z[~np.outer(in_use, in_use)] /= 2  # for their higher price
        best = (
            np.unravel_index(j, z.shape)
            for j in np.argsort(-z, axis=None, kind="stable")[: 6 * _SHORTLISTED]
        )
        pairs = (frozenset([names[i], names[j]]) for i, j in best if z[i, j] > 2)
        allowed = (
            pair for pair in pairs if pair not in terms.products and self.regressand.allows(pair)
        )
        return islice(allowed, _SHORTLISTED)

    def _note_left(self, moves: Sequence[Segment], tests: Statistics, terms: TermSet) -> None:
        """Keep the tests of curves and products. Those of the last round are the checks."""
        worst: dict[tuple[str, tuple[str, ...]], Left] = {}
        count = len(self.regressand.predictors)
        for move, statistic, df in zip(moves, tests.values, tests.df, strict=True):
            is_curve, names = isinstance(move, tuple), tuple(sorted(names_in(move)))
            if df and names_in(move) <= terms.rungs.keys():
                check, among = (
                    ("curvature", count) if is_curve else ("interaction", math.comb(count, 2))
                )
                material = max(0.0, statistic - self._floor)
                left = Left(check, names, material, int(df), _FORMS_TRIED * among)
                earlier = worst.get((check, names), left)
                worst[check, names] = max(left, earlier, key=lambda test: test.statistic - test.df)
        self.left = list(worst.values())

    def _pruned(self, terms: TermSet) -> TermSet:
        """Drop, one at a time, what the later terms have made needless."""
        regressand = self.regressand
        working, spared = regressand.working(terms), set[str]()
        while options := [option for option in _reductions(terms) if option[0] not in spared]:
            trial = regressand.trial(working, terms)
            tests = trial.dropped(
                [[s for s in terms.segments if s not in set(less.segments)] for _, less in options]
            )
            worth = tests.over_price(max(self.alpha, 0.01))
            name, less = options[int(worth.argmin())]
            if worth.min() > 1:
                break
            if name and tests.df[worth.argmin()] and trial.is_far_out(name):
                spared.add(name)
            else:
                working, terms = regressand.working(less), less
        return terms

    def disorder(self, terms: TermSet) -> tuple[Left, bool]:
        """Test that a rating's levels respond in order, and say if they are too far from it."""
        regressand = self.regressand
        working, table = regressand.working(terms), regressand.data.table
        assert working.chances is not None
        nominal = RESPONSES["nominal"](regressand.response.variable, "logit")
        blank = np.zeros((regressand.response.cuts, len(table)))
        channel = of_levels(
            nominal, working.chances, table.columns[regressand.name], table.frequencies, blank
        )
        lines = [(name, 0) for name in regressand.predictors]
        tests = regressand.trial(Working([channel]), TermSet()).added([[line] for line in lines])
        worth = tests.over_price(self.alpha / len(lines))
        worst = int((tests.values - tests.df).argmax())
        excess, df = float(tests.values[worst] - tests.df[worst]), int(tests.df[worst])
        explained = (
            regressand.trial(working, terms).dropped([terms.segments]).values[0]
            if terms.rungs
            else 0.0
        )
        floor = max(2 * self._floor, _DISORDER * float(explained))
        left = Left(
            "proportional odds", (lines[worst][0],), max(0.0, excess + df - floor), df, len(lines)
        )
        return left, bool(worth[worst] > 1 and excess > floor)


def _excess(left: Column, right: Column, scores: Floats, squares: Floats) -> Floats:
    """Return the score statistic of each product of a column from each side, less its mean."""
    left_squares, right_squares = left**2, right**2
    statistics = (
        ratio(((left * score) @ right.T) ** 2, (left_squares * square) @ right_squares.T) - 1
        for score, square in zip(scores, squares, strict=True)
    )
    return np.asarray(sum(statistics))


def _with(terms: TermSet, move: Segment) -> TermSet:
    """Return the terms that a move bears on, as they would be after it."""
    names = names_in(move)
    bent = (bend.by for bend in terms.bends if bend.name in names)
    return terms.within(names.union(bent)) | TermSet.of(move)


def _reductions(terms: TermSet) -> Iterator[tuple[str | None, TermSet]]:
    """Yield the terms less each product, curve or line that can go alone, with any line's name."""
    for bend in sorted(terms.bends):
        yield None, replace(terms, bends=terms.bends - {bend})
    for product in sorted(terms.products - set(map(names_in, terms.bends)), key=sorted):
        yield None, replace(terms, products=terms.products - {product})
    for name, rung in terms.rungs.items():
        if rung and not any(bend.name == name for bend in terms.bends):
            yield None, replace(terms, rungs={**terms.rungs, name: 0})
        elif not (rung or any(name in product for product in terms.products)):
            yield name, terms.without(name)


@lru_cache(maxsize=4096)
def _price(df: int, alpha: float) -> float:
    return float(price(np.array(df), alpha))


def _best(moves: Sequence[Segment], worth: Floats, open_moves: Sequence[int]) -> int:
    """Return the worthiest move. A line worth adding comes before its curves and products."""
    best = max(open_moves, key=worth.__getitem__)
    lines = {(name, 0) for name in names_in(moves[best])}
    return next((j for j in open_moves if moves[j] in lines), best)


def _is_exact(regressand: Regressand, terms: TermSet) -> bool:
    people = regressand.data.n
    if (
        regressand.response.variable.is_discrete
        or people < 2 * regressand.bank.width(terms.segments) + 5
    ):
        return False
    residuals = regressand.trial(regressand.working(terms), terms).projections[0].residuals
    return bool((residuals**2).sum() < _EXACT * people)
