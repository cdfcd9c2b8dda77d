"""The terms that predict one response: its neighbours, with their curves and products.

They are not yet its edges. They make the working fit, and say what other regressions must
adjust for.
"""

import heapq
import math
import operator
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, reduce
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from chaingraph.numerics.arrays import Floats
from chaingraph.search.adaptive.regressand import Regressand, Trial
from chaingraph.search.adaptive.screens import Screened, Screening, Screens
from chaingraph.search.adaptive.terms import Bend, Segment, TermSet, names_in
from chaingraph.search.adaptive.working import as_nominal
from chaingraph.search.rules import Rules

_MOST_ROUNDS, _MOST_ADDED = 6, 8  # refits, and the terms that are added between two
_MATERIAL = 1e-3  # the share of the variance below which a curve or a product changes no answer
# The share of its price that a term must reach in the screen, to be tested. The screen of a product
# is the rougher. On real data, one in 200 lines or curves between these shares passes its test.
_HOPEFUL, _HOPEFUL_PRODUCT = 0.7, 0.5
# Over all the products among the variables in use, and over all the others.
_LEVEL_OF_PRODUCTS, _LEVEL_OF_SURPRISES = 0.03, 0.02
_FORMS_TRIED = 4  # of a curve or a product, which a check must allow for
_MOST_DISORDERED = 3  # lines, by which the order of a rating is tested exactly
_PEOPLE_PER_LINE = 30  # for curves to be among the first terms
_NEAR_BEST = 0.8  # of the screened worth of a curve's best rung, for another to be tested too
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
    regressand: Regressand | None = None  # on the sample, with its fit

    def involves(self, names: Collection[str]) -> bool:
        """Say whether any of these variables is in its terms, or in its checks."""
        return any(
            name in self.terms.rungs or any(name in c.names for c in self.left) for name in names
        )

    def gain_of(self, extra: Segment) -> float:
        """Return what a product gained, or a curve in all the steps by which it came in."""
        if not isinstance(extra, tuple):
            return self.gains.get(extra, 0.0)
        return sum(self.gains.get((extra[0], rung), 0.0) for rung in range(1, extra[1] + 1))

    @cached_property
    def ranked_extras(self) -> list[tuple[float, int, Segment]]:
        """Its curves and products, each after the figures that sort the strongest first."""
        return [(-self.gain_of(each), place, each) for place, each in enumerate(self.terms.extras)]

    @property
    def need_of_products(self) -> float:
        """The sum of the statistics by which its products came in."""
        products = (extra for extra in self.terms.extras if not isinstance(extra, tuple))
        return sum(self.gains.get(product, 0.0) for product in products)


def grown(regressand: Regressand, screens: Screens, alpha: float, rules: Rules) -> Growth:
    """Choose terms by robust score tests at the level `alpha`, and then drop those not needed."""
    if not (regressand.varies and regressand.predictors):
        return Growth(regressand.family)
    grower = _Grower(regressand, screens, alpha, rules.products)
    trial = grower.run()
    if regressand.response.cuts and regressand.name not in rules.families:
        disorder, is_disordered = grower.disorder(trial)
        if is_disordered:
            return grown(replace(regressand, family="nominal"), screens, alpha, rules)
        grower.left.append(disorder)
    if not is_exact(trial):
        return Growth(regressand.family, trial.terms, grower.gains, grower.left, False, regressand)
    # Tests mean nothing without a residual, so a variable stays only if the fit needs it.
    terms, working = trial.terms, regressand.working(trial.terms)
    for name in trial.terms.rungs:
        terms = less if is_exact(regressand.trial(working, less := terms.without(name))) else terms
    return Growth(regressand.family, terms, grower.gains, grower.left, True, regressand)


@dataclass
class _Grower:
    regressand: Regressand
    screens: Screens
    alpha: float
    with_products: bool
    gains: dict[Segment, float] = field(default_factory=dict)
    left: list[Left] = field(default_factory=list)
    _among: dict[bool, int] = field(default_factory=dict)

    def run(self) -> Trial:
        trial = self._fitted(first := self._first_terms())
        for _ in range(_MOST_ROUNDS):
            if (terms := self._extended(trial)) == trial.terms:
                break
            trial = self._fitted(terms)
        # The first lines were chosen given all the others, so only a later term can displace one.
        lines = {name for name in first.rungs if (name, 0) in self.gains}
        return self._pruned(trial, lines if trial.terms == first else set())

    def _first_terms(self) -> TermSet:
        """Return the lines and simple curves that seem to matter given all the others."""
        regressand, terms = self.regressand, TermSet()
        width = regressand.bank.width(TermSet.lines(regressand.predictors).segments)
        if width > regressand.capacity:
            return terms
        # Few people cannot spare the columns, and are quickly served by further rounds.
        screened = self.screens.given_the_rest(
            regressand, _PEOPLE_PER_LINE * width < regressand.data.n
        )
        if not (clear := [test for test in screened if self._worth(terms, *test) > 1]):
            return terms
        if regressand.data.design:
            segments = reduce(operator.or_, (TermSet.of(test.move) for test in clear))
            moves = [test.move for test in clear]
            tests = regressand.trial(regressand.working(terms), segments).dropped(
                [[m] for m in moves]
            )
            clear = list(map(Screened, moves, tests.values.tolist(), tests.df.tolist()))
        for move, statistic, df in sorted(clear, key=lambda test: _is_curve(test.move)):
            if self._worth(terms, move, statistic, df) > 1 and self._fits(terms, move):
                terms, self.gains[move] = terms | TermSet.of(move), statistic
        return terms

    def _fitted(self, terms: TermSet) -> Trial:
        return self.regressand.trial(self.regressand.working(terms), terms)

    @property
    def _floor(self) -> float:
        return _MATERIAL * self.regressand.data.n

    def _extended(self, trial: Trial) -> TermSet:
        """Add the best terms one at a time, all from the same working fit."""
        regressand, before, terms = self.regressand, trial.terms, trial.terms
        working, screened = regressand.working(terms), self._screened(trial)
        moves = self._hopeful(terms, list(screened.values()))
        for count in range(_MOST_ADDED):
            known = set(terms.segments)
            new = {m: [s for s in _with(terms, m).segments if s not in known] for m in moves}
            if not (moves := [move for move in moves if new[move]]):
                break
            trial = regressand.trial(working, terms) if count else trial
            tests = trial.added([new[move] for move in moves])
            tested = list(map(Screened, moves, tests.values.tolist(), tests.df.tolist()))
            worth = np.array([self._worth(terms, *test) for test in tested])
            if not count:
                screened.update(zip(moves, tested, strict=True))
            open_moves = [
                j for j, move in enumerate(moves) if worth[j] > 1 and self._fits(terms, move)
            ]
            if not open_moves:
                break
            best = _best(moves, worth, open_moves)
            self._note_gain(tested[best], tested)
            terms |= TermSet.of(moves[best])
            # Whether a curve needs to be freer still is left for the next round to see.
            curved = names_in(moves[best]) if _is_curve(moves[best]) else None
            moves = [moves[j] for j in open_moves if j != best]
            moves = [move for move in moves if not (_is_curve(move) and names_in(move) == curved)]
        self._note_left(screened.values(), before)
        return terms

    def _hopeful(self, terms: TermSet, screened: Sequence[Screened]) -> list[Segment]:
        """Return the moves that might pass. Of a curve's higher rungs, only the likeliest."""
        worths = ((test.move, self._worth(terms, *test)) for test in screened)
        hopeful = {move: worth for move, worth in worths if self._is_hopeful(move, worth)}

        def is_outdone(move: Segment) -> bool:
            if not (isinstance(move, tuple) and move[1] > 1):
                return False
            rungs = (rung for rung in hopeful if _is_curve(rung) and move[0] in names_in(rung))
            return hopeful[move] < _NEAR_BEST * max(map(hopeful.__getitem__, rungs))

        return [move for move in hopeful if not is_outdone(move)]

    def _screened(self, trial: Trial) -> dict[Segment, Screened]:
        screening, count = Screening(self.screens, trial), len(self.regressand.predictors)
        self._among = {True: math.comb(len(trial.terms.rungs), 2), False: math.comb(count, 2)}
        screened = list(screening.lines_and_curves())
        if self.with_products and count > 1:
            screened += [*screening.products(), *screening.bends()]
        return {each.move: each for each in screened if each.move not in trial.terms.bends}

    def _note_gain(self, best: Screened, tested: Sequence[Screened]) -> None:
        """Keep what a term gained. Of a curve's gain, that of its first step is kept apart."""
        move, gain, _ = best
        if isinstance(move, tuple) and move[1] > 1:
            for first in (each for each in tested if each.move == (move[0], 1)):
                self.gains[first.move] = min(first.statistic, gain)
                gain -= self.gains[first.move]
        self.gains[move] = gain

    def _worth(self, terms: TermSet, move: Segment, statistic: float, df: int) -> float:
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
        is_ample = width <= regressand.fitting_capacity and extra <= regressand.most_extra_columns
        return is_ample and regressand.has_room(larger, TermSet())

    def _note_left(self, tests: Iterable[Screened], terms: TermSet) -> None:
        """Keep the tests of curves and products. Those of the last round are the checks."""
        worst: dict[tuple[str, tuple[str, ...]], Left] = {}
        count = len(self.regressand.predictors)
        for move, statistic, df in tests:
            if df and names_in(move) <= terms.rungs.keys():
                is_curve, names = isinstance(move, tuple), tuple(sorted(names_in(move)))
                check, among = (
                    ("curvature", count) if is_curve else ("interaction", math.comb(count, 2))
                )
                material = max(0.0, statistic - self._floor)
                left = Left(check, names, material, int(df), _FORMS_TRIED * among)
                earlier = worst.get((check, names), left)
                worst[check, names] = max(left, earlier, key=lambda test: test.statistic - test.df)
        self.left = list(worst.values())

    def _pruned(self, trial: Trial, spared: set[str]) -> Trial:
        """Drop, one at a time, what the later terms have made needless."""
        regressand, fitted = self.regressand, trial.terms
        while True:
            if needless := self._weakest(trial, spared):
                trial = regressand.trial(regressand.working(fitted), trial.terms.less(needless))
            elif trial.terms != fitted:
                trial = self._fitted(fitted := trial.terms)
            else:
                return trial

    def _weakest(self, trial: Trial, spared: set[str]) -> Sequence[Segment]:
        """Return the segments of the term that is least needed, or none if all are needed."""
        if not (options := [each for each in _reductions(trial.terms) if each.line not in spared]):
            return ()
        tests = trial.dropped([option.segments for option in options])
        worth = tests.values / [_price(df, max(self.alpha, 0.01)) for df in tests.df.tolist()]
        for place in np.argsort(worth, kind="stable")[: np.count_nonzero(worth <= 1)]:
            line, segments = options[int(place)]
            if not (line and tests.df[place] and trial.is_far_out(line)):
                return segments
            spared.add(line)
        return ()

    def disorder(self, trial: Trial) -> tuple[Left, bool]:
        """Test that a rating's levels respond in order, and say if they are too far from it."""
        regressand, terms = self.regressand, trial.terms
        nominal = as_nominal(regressand.working(terms), regressand.data.table.total)
        nominal_trial, count = regressand.trial(nominal, TermSet()), len(regressand.predictors)
        screened = Screening(self.screens, nominal_trial).lines()
        lines = heapq.nlargest(_MOST_DISORDERED, screened, key=_excess)
        floor = 2 * self._floor
        best = lines[0]
        if self._is_hopeful(best.move, best.statistic / _price(best.df, self.alpha / count)):
            tests = nominal_trial.added([[line.move] for line in lines])
            moves = (line.move for line in lines)
            lines = list(map(Screened, moves, tests.values.tolist(), tests.df.tolist()))
            explained = float(trial.dropped([terms.segments]).values[0]) if terms.rungs else 0.0
            floor = max(floor, _DISORDER * explained)
        move, statistic, df = max(lines, key=_excess)
        left = Left("proportional odds", (*names_in(move),), max(0.0, statistic - floor), df, count)
        return left, statistic > max(_price(df, self.alpha / count), floor + df)

    def _is_hopeful(self, move: Segment, worth: float) -> bool:
        least = _HOPEFUL if isinstance(move, tuple) else _HOPEFUL_PRODUCT
        # Within clusters a test can be up to twice as sharp as the screen, which ignores them.
        return worth > (_HOPEFUL_PRODUCT / 2 if self.regressand.data.design else least)


def _is_curve(move: Segment) -> bool:
    return isinstance(move, tuple) and move[1] > 0


def _excess(test: Screened) -> float:
    return test.statistic - test.df


def _with(terms: TermSet, move: Segment) -> TermSet:
    """Return the terms that a move bears on, as they would be after it."""
    names = names_in(move)
    bent = (bend.by for bend in terms.bends if bend.name in names)
    return terms.within(names.union(bent)) | TermSet.of(move)


class _Reduction(NamedTuple):
    line: str | None  # the variable, if it would go altogether
    segments: Sequence[Segment]


def _reductions(terms: TermSet) -> Iterator[_Reduction]:
    """Yield each product, curve or line that can go alone."""
    for bend in sorted(terms.bends):
        rungs = range(1, terms.rungs[bend.name] + 1)
        yield _Reduction(None, [replace(bend, rung=rung) for rung in rungs])
    for product in sorted(terms.products - set(map(names_in, terms.bends)), key=sorted):
        yield _Reduction(None, [product])
    for name, top in terms.rungs.items():
        if top and not any(bend.name == name for bend in terms.bends):
            yield _Reduction(None, [(name, rung) for rung in range(1, top + 1)])
        elif len(terms.involving(name)) == 1:
            yield _Reduction(name, [(name, 0)])


@lru_cache(maxsize=4096)
def _price(df: int, alpha: float) -> float:
    """Return the statistic that a term must pass. Each further parameter costs a little more."""
    return float(chdtri(df, alpha)) + df - 1 if df else math.inf


def _best(moves: Sequence[Segment], worth: Floats, open_moves: Sequence[int]) -> int:
    """Return the worthiest move. A line worth adding comes before its curves and products."""
    best = max(open_moves, key=worth.__getitem__)
    lines = {(name, 0) for name in names_in(moves[best])}
    return next((j for j in open_moves if moves[j] in lines), best)


def is_exact(trial: Trial) -> bool:
    """Say whether a regression leaves its response no residual."""
    regressand, people = trial.regressand, trial.regressand.data.n
    is_ample = people >= 2 * regressand.bank.width(trial.terms.segments) + 5
    is_number = not regressand.response.variable.is_discrete
    return is_ample and is_number and trial.projections[0].residual_squares < _EXACT * people
