"""A first look at all the terms that a regression lacks, to find the few that deserve a test."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.sparse import csc_array

from chaingraph.numerics.arrays import Bools, Column, Floats, Ints, gram, ratio
from chaingraph.numerics.basis import whitening
from chaingraph.numerics.groups import sums
from chaingraph.numerics.solvers.newton import solve
from chaingraph.search.adaptive.bank import Bank
from chaingraph.search.adaptive.projection import Projection
from chaingraph.search.adaptive.regressand import Regressand, Trial
from chaingraph.search.adaptive.terms import Bend, Segment, names_in

_SHORTLISTED = 5  # curves, and as many products, in a round
_MOST_SCREENED_WHOLE = 64  # columns, past which a product must hold a variable that is in use
_FEWEST_THINNED = 1000  # rows
_RIDGE = 1e-5  # of a column's squared length
_LEAST_LEFT = 1e-4  # the share of a column that other terms leave, below which rounding shows


class Screened(NamedTuple):
    """A term that might be added, with a rough score statistic."""

    move: Segment
    statistic: float
    df: int


@dataclass(frozen=True)
class ByValue:
    """Columns that depend on numbers with few values, held as their heights at those values."""

    heights: Column
    rows_at: csc_array  # a row for each value, which marks the rows that have it

    def __getitem__(self, where: Ints | slice) -> "ByValue":
        return ByValue(self.heights[where], self.rows_at)

    def __matmul__(self, figures: Column) -> Column:
        return np.asarray(self.heights @ (self.rows_at @ figures))


class Columns(NamedTuple):
    """Columns of one kind, variable by variable, in single precision."""

    values: Any  # an array, or `ByValue`
    squares: Any
    thinned: Column  # the values on a few rows, which show how they go with other columns
    thinned_squares: Column
    owners: Ints  # the place of each one's variable
    rungs: Ints

    def of_variables(self, wanted: Bools) -> "Columns":
        """Return those of some variables. A run, which costs no copy, may hold a few others."""
        places = np.flatnonzero(wanted[self.owners])
        is_run = len(places) and 3 * len(places) > 2 * (places[-1] - places[0])
        where = slice(places[0], places[-1] + 1) if is_run else places
        return Columns(*(each[where] for each in self))


class Screens:
    """The columns of all lines and all curves in a bank."""

    def __init__(self, bank: Bank, names: Sequence[str]) -> None:
        self.names, self.places = names, {name: place for place, name in enumerate(names)}
        heights = [len(bank.ladders[name]) for name in names]
        self.widths = np.zeros((len(names), max(heights)), np.intp)
        for widths, name, height in zip(self.widths, names, heights, strict=True):
            widths[:height] = [bank.codings.width((name, rung)) for rung in range(height)]
        self.few = slice(None, None, max(1, len(bank.rows.table) // _FEWEST_THINNED))
        # A count may need a column for each of its values, so its higher rungs are held by value.
        by_value = [bank.codings.teachers[name] is not bank.rows for name in names]
        is_held = np.outer(by_value, np.arange(max(heights)) > 1) & (self.widths > 0)
        by_row = self._by_row(bank, self.widths * ~is_held)
        self.all = [
            by_row,
            *([self._by_value(bank, self.widths * is_held)] if is_held.any() else []),
        ]
        owners, rungs = by_row.owners, by_row.rungs
        self.lines = Columns(*(each[rungs == 0] for each in by_row))
        is_number = np.array([name not in bank.data.sizes for name in names])
        # The first column of a number's second rung stands for any curve in it.
        is_bent = is_number[owners] & (rungs == 1) & (np.roll(rungs, 1) == 0)
        self.bent = Columns(*(each[is_bent] for each in by_row))
        self._counts = bank.data.table.frequencies
        in_double = np.concatenate([self.lines.values, self.bent.values], dtype=np.float64)
        self._scatter, self._totals = gram(in_double.T, self._counts), in_double @ self._counts

    def _by_row(self, bank: Bank, widths: Ints) -> Columns:
        """Return the rungs that have a width here."""
        segments = ((self.names[place], rung) for place, rung in np.argwhere(widths).tolist())
        columns = [bank.codings.columns(segment, bank.rows) for segment in segments]
        values = np.concatenate([bank.rows.ones[:0], *columns], dtype=np.float32)
        thinned = np.ascontiguousarray(values[:, self.few])
        return Columns(values, values**2, thinned, thinned**2, *_owners_and_rungs(widths))

    def _by_value(self, bank: Bank, widths: Ints) -> Columns:
        """Return the rungs that have a width here, which belong to numbers with few values."""
        heights, places, end = [], [], 0
        for place in np.flatnonzero(widths.any(axis=1)).tolist():
            teacher = bank.codings.teachers[name := self.names[place]]
            rungs = [(name, rung) for rung in np.flatnonzero(widths[place]).tolist()]
            heights.append(bank.codings.stacked(rungs, teacher, slice(None), constant=False))
            values = bank.rows.table.columns[name]
            places.append(end + np.searchsorted(teacher.table.columns[name], values))
            end += len(teacher.table)
        at, joined = np.column_stack(places), block_diag(*heights).astype(np.float32)
        starts = np.arange(len(at) + 1) * len(places)
        rows_at = csc_array((np.ones(at.size, np.float32), at.ravel(), starts), (end, len(at)))
        thinned = np.ascontiguousarray((rows_at[:, self.few].T @ joined.T).T)
        both = ByValue(joined, rows_at), ByValue(joined**2, rows_at)
        return Columns(*both, thinned, thinned**2, *_owners_and_rungs(widths))

    def given_the_rest(self, regressand: Regressand, with_curves: bool) -> Iterator[Screened]:
        """Yield each line, and each number's first curve, with its statistic given all the others.

        That is Wald's, from plain least squares.
        """
        kept, wanted, both = (
            regressand.kept,
            self.marking(regressand.predictors),
            (self.lines, self.bent),
        )
        counts, scatter, totals = self._counts, self._scatter, self._totals
        if kept is not None:
            lost = np.concatenate([each.values[:, ~kept] for each in both], dtype=np.float64)
            scatter, totals = scatter - gram(lost.T, counts[~kept]), totals - lost @ counts[~kept]
            counts = counts[kept]
        is_simple = wanted & (self.widths[:, 1:2].sum(axis=1) == 1) & with_curves
        used = np.flatnonzero(np.append(wanted[self.lines.owners], is_simple[self.bent.owners]))
        moves, people = (
            np.append(2 * self.lines.owners, 2 * self.bent.owners + 1)[used],
            counts.sum(),
        )
        scatter = scatter[used][:, used] - np.outer(totals[used], totals[used]) / people
        inverse = np.linalg.inv(scatter + _RIDGE * people * np.eye(len(used)))
        outcomes = _spread(regressand, [_standard_outcomes(regressand, counts / people) * counts]).T
        across = np.concatenate([each.values @ outcomes for each in both])[used]
        coefficients = inverse @ across
        residual = np.maximum(people - (coefficients * across).sum(axis=0), _RIDGE * people)
        own = solve(inverse * (moves[:, None] == moves), coefficients)
        statistics = sums(moves, (own * coefficients) @ (max(people - len(used), 1) / residual), 0)
        df = np.bincount(moves) * outcomes.shape[1]
        for move in np.flatnonzero(statistics > df).tolist():
            yield Screened(
                (self.names[move // 2], move % 2), float(statistics[move]), int(df[move])
            )

    def marking(self, names: Sequence[str]) -> Bools:
        marked = np.zeros(len(self.names), dtype=bool)
        marked[[self.places[name] for name in names]] = True
        return marked


@dataclass(frozen=True, eq=False)
class Screening:
    """The screens, held against the residuals of one regression."""

    screens: Screens
    trial: Trial

    def lines(self) -> Iterator[Screened]:
        """Yield the line of each predictor."""
        screens, outcomes = self.screens, len(self._scores[0])
        statistics, widths = (
            self._by_rung([screens.lines])[:, 0].tolist(),
            screens.widths[:, 0].tolist(),
        )
        for name in self.trial.regressand.predictors:
            place = screens.places[name]
            yield Screened((name, 0), statistics[place], widths[place] * outcomes)

    def lines_and_curves(self) -> Iterator[Screened]:
        """Yield each line that beats its df, and the higher rungs of the likeliest curves."""
        screens, terms = self.screens, self.trial.terms
        present = np.full(len(screens.names), -1)
        present[[screens.places[name] for name in terms.rungs]] = list(terms.rungs.values())
        is_new = (np.arange(screens.widths.shape[1]) > present[:, None]) & self._usable[:, None]
        is_open = is_new & (screens.widths > 0)
        statistics = (self._by_rung(screens.all) * is_new).cumsum(axis=1)
        df = (screens.widths * is_new).cumsum(axis=1) * len(self._scores[0])
        excess = np.where(is_open, statistics - df, -np.inf)
        moves = [(place, 0) for place in np.flatnonzero(excess[:, 0] > 0).tolist()]
        beyond_line = excess[:, 1:] - np.where(is_open[:, 0], excess[:, 0], 0)[:, None]
        promise = beyond_line.max(axis=1, initial=-np.inf)
        promise[[screens.places[bend.name] for bend in terms.bends]] = np.inf
        for place in np.argsort(-promise, kind="stable")[:_SHORTLISTED].tolist():
            if promise[place] > 1:
                moves += ((place, r) for r in np.flatnonzero(is_open[place]).tolist() if r)
        bent = {bend.name for bend in terms.bends}  # whose rungs bring products, unseen here
        for move in moves:
            name = screens.names[move[0]]
            statistic = math.inf if name in bent else float(statistics[move])
            yield Screened((name, move[1]), statistic, int(df[move]))

    def products(self) -> Iterator[Screened]:
        """Yield the products whose scores are largest, before any adjustment."""
        screens, terms, usable = self.screens, self.trial.terms, self._usable
        lines, names = screens.lines.of_variables(usable), screens.names
        is_few = len(screens.lines.owners) <= _MOST_SCREENED_WHOLE
        excess, df = self._crossed(lines if is_few else lines.of_variables(self._in_use), lines)
        excess, df = np.where(df > 0, excess, excess.T), np.maximum(df, df.T)
        z = np.triu(ratio(excess, np.sqrt(df)) * np.outer(usable, usable), 1)
        z[~np.outer(self._in_use, self._in_use)] /= 2  # for their higher price
        pairs = (
            Screened(frozenset([names[i], names[j]]), excess[i, j] + df[i, j], int(df[i, j]))
            for i, j in _largest(z, 2, 6 * _SHORTLISTED)
        )
        allows = self.trial.regressand.allows
        allowed = (p for p in pairs if p.move not in terms.products and allows(names_in(p.move)))
        return islice(allowed, _SHORTLISTED)

    def bends(self) -> Iterator[Screened]:
        """Yield the curves that seem to differ with another variable: among many, one in use."""
        screens, usable = self.screens, self._usable
        is_few = len(screens.lines.owners) <= _MOST_SCREENED_WHOLE / 4
        others, bent = usable if is_few else self._in_use, screens.bent.of_variables(usable)
        excess, df = self._crossed(screens.lines.of_variables(others), bent)
        z = ratio(excess, np.sqrt(df)) * np.outer(others, usable)
        np.fill_diagonal(z, 0)
        for line, curve in _largest(z, 5, _SHORTLISTED):
            bend = Bend(screens.names[curve], screens.names[line])
            if self.trial.regressand.allows(names_in(bend)):
                yield Screened(bend, excess[line, curve] + df[line, curve], int(df[line, curve]))

    def _by_rung(self, kinds: Sequence[Columns]) -> Floats:
        """Return the statistic of each rung, with each column adjusted for the terms by itself."""
        widths, (scores, squares), end = self.screens.widths, self._scores, 0
        kinds = [columns.of_variables(self._usable) for columns in kinds]
        places = np.concatenate([each.owners * widths.shape[1] + each.rungs for each in kinds])
        statistics = np.zeros(len(places))
        for projection in self.trial.projections:
            own = slice(end, end := end + len(projection.fit.coefficients))
            totals = np.concatenate([each.values @ scores[own].T for each in kinds])
            variances = np.concatenate([each.squares @ squares[own].T for each in kinds])
            left = self._left(kinds, projection) if self.trial.terms.rungs else 1.0
            statistics += ratio(totals**2, variances).sum(axis=1) / left
        return sums(places, statistics, widths.size).reshape(widths.shape)

    def _left(self, kinds: Sequence[Columns], projection: Projection) -> Floats:
        """Return the share of each column that the terms of a regression do not explain."""
        by_block = [rows.columns for rows in projection.blocks.kept or ()]
        fitted = _spread(self.trial.regressand, by_block)[:, self.screens.few].astype(np.float64)
        weighted, scatter = (fitted * fitted[0]).astype(np.float32), fitted @ fitted.T
        across = np.concatenate([each.thinned @ weighted.T for each in kinds], dtype=np.float64).T
        lengths = np.concatenate([each.thinned_squares @ weighted[0] for each in kinds])
        scatter.flat[:: len(scatter) + 1] += _RIDGE * scatter[0, 0]
        taken = (solve(scatter, across) * across).sum(axis=0)
        return np.maximum(1 - ratio(taken, lengths), _LEAST_LEFT)

    def _crossed(self, left: Columns, right: Columns) -> tuple[Floats, Floats]:
        """Return, by pair of variables, the statistic of their product less its df, and that df."""
        statistics = np.zeros((len(left.owners), len(right.owners)))
        for score, square in zip(*self._scores, strict=True) if statistics.size else ():
            totals = (left.values * score) @ right.values.T
            statistics += ratio(totals**2, (left.squares * square) @ right.squares.T) - 1
        count = len(self.screens.names)
        pairs = (left.owners[:, None] * count + right.owners).ravel()
        df = np.bincount(pairs, minlength=count**2) * len(self._scores[0])
        excess = sums(pairs, statistics.ravel(), count**2)
        return excess.reshape(count, count), df.reshape(count, count).astype(np.float64)

    @cached_property
    def _scores(self) -> tuple[Column, Column]:
        """A row of scores for each linear predictor, and one of their variances."""
        regressand, scores, squares = self.trial.regressand, [], []
        for projection in self.trial.projections:
            blocks = projection.blocks.kept or ()
            own = [projection.fit.residuals(rows) * rows.channel.root for rows in blocks]
            people = (rows.channel.block.people for rows in blocks)
            scores.append(_spread(regressand, own))
            squares.append(
                _spread(regressand, [s**2 / n for s, n in zip(own, people, strict=True)])
            )
        return np.concatenate(scores), np.concatenate(squares)

    @cached_property
    def _usable(self) -> Bools:
        return self.screens.marking(self.trial.regressand.predictors)

    @cached_property
    def _in_use(self) -> Bools:
        return self.screens.marking(list(self.trial.terms.rungs))


def _owners_and_rungs(widths: Ints) -> Ints:
    """Return the variable and the rung of each column, as two rows."""
    return np.repeat(np.indices(widths.shape).reshape(2, -1), widths.flat, axis=1)


def _standard_outcomes(regressand: Regressand, shares: Floats) -> Floats:
    """Return a response as uncorrelated rows of mean 0 and variance 1."""
    values, name = regressand.data.table.columns[regressand.name], regressand.name
    if regressand.response.link == "log" and not regressand.response.is_normal:
        # On its own scale, a line under that link would look like a curve.
        values = regressand.bank.sample.shape(name, regressand.data).evened(values)
    is_nominal = regressand.family == "nominal"
    raw = values == np.c_[1 : regressand.data.sizes[name]] if is_nominal else values[None]
    centred = raw - (raw @ shares)[:, None]
    scatter = gram(centred.T, shares)
    return np.asarray(whitening(scatter, scatter.diagonal()).T @ centred)


def _spread(regressand: Regressand, by_block: Sequence[Floats]) -> Column:
    """Return values over all the rows of the screens, with 0 where the response is missing."""
    values = np.concatenate(by_block, axis=1, dtype=np.float32)
    if (kept := regressand.kept) is None:
        return values
    spread = np.zeros((len(values), len(kept)), np.float32)
    spread[:, kept] = values
    return spread


def _largest(figures: Floats, least: float, most: int) -> list[tuple[int, int]]:
    """Return the places of the largest figures that pass some least value, in order."""
    rows, columns = np.nonzero(figures > least)
    order = np.argsort(-figures[rows, columns], kind="stable")[:most]
    return list(zip(rows[order].tolist(), columns[order].tolist(), strict=True))
