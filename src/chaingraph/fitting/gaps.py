"""Missing values that are no mere loss: those that cannot exist, and pairs never seen together."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.data.variable import Variable
from chaingraph.fitting.incomplete.data import never_seen
from chaingraph.notes import Note, inform
from chaingraph.numerics.arrays import Bools
from chaingraph.numerics.tables.table import Table, is_missing
from chaingraph.structure.names import Variables

_FEWEST_TELLING = 5  # people
_BY_CHANCE = -20.0  # the log probability of a run of missing values
_SELDOM = -12.0  # the same, for a run that also reaches well outside the range of the others
_WELL_OUTSIDE = 0.1  # of the width of a range


class Gap(NamedTuple):
    """`name` is missing for everyone whose `other` lies in a range, so it may not exist there."""

    name: str
    other: str
    low: float  # a level's code, or a number
    high: float
    people: int

    def rows(self, table: Table) -> Bools:
        values = table.columns[self.other]
        return np.asarray((self.low <= values) & (values <= self.high))

    def where(self, data: Data) -> str:
        """Return the range in words, such as "age of 70 or more"."""
        _, other, low, high, _ = self
        labels = data.variables[other].labels
        where = f"= {labels[int(low)] if labels else 0}"
        if low < high:
            where = f"of {high:g} or less" if math.isinf(low) else f"of {low:g} or more"
        return f"{other} {where}"

    def note(self, data: Data) -> Note:
        name, other, low, high, people = self
        # A saved note can hold no infinity, and a fit's `simulate` reads the range from it.
        ends = [None if math.isinf(end) else float(end) for end in (low, high)]
        return inform(
            "cannot exist",
            name=name,
            other=other,
            ends=ends,
            where=self.where(data),
            people=people,
        )


def gaps_of(data: Data) -> list[Gap]:
    """Return each level, or 0 of a number, at which a variable is missing beyond chance."""
    table = data.table
    if not any(map(data.missing, data.variables)):
        return []
    flags = {
        name: np.where(np.isnan(column), -1, column != 0).astype(np.int8)
        for name in data.continuous
        if ((column := table.columns[name]) == 0).sum() >= _FEWEST_TELLING
    }
    flagged = replace(
        data,
        variables={**data.variables, **{name: Variable(name, (0, 1)) for name in flags}},
        table=table.with_columns(flags),
    )
    gaps = [
        Gap(name, other, code, code, people)
        for name, other, code, people in never_seen(flagged, list(data.variables))
        if people and not (other in flags and code)
    ]
    unexplained = data.variables.keys() - {gap.name for gap in gaps}
    names = [name for name in data.variables if name in unexplained and data.missing(name)]
    return [*gaps, *_beyond_thresholds(data, names)]


def _beyond_thresholds(data: Data, names: Sequence[str]) -> Iterator[Gap]:
    """Yield each end of a number past which a variable stops abruptly, as drinking does at an age.

    A loss that only grows towards that end is no such gap, and is imputed.
    """
    lacking = {name: is_missing(data.table.columns[name]) for name in names}
    for other in data.continuous if names else ():
        values = data.table.columns[other]
        ascending = np.argsort(values)[: int((~np.isnan(values)).sum())]
        for name, order in product(names, (ascending, ascending[::-1])):
            first_seen = int(lacking[name][order].argmin())
            if name == other or first_seen < _FEWEST_TELLING:
                continue
            count = int((values[order[:first_seen]] != values[order[first_seen]]).sum())
            within = lacking[name][order[count : 2 * count]]
            share = (within.sum() + 1) / (len(within) + 2)
            if share < 0.5 and count * math.log(share) < _BY_CHANCE:
                end = float(values[order[count - 1]])
                low, high = (-math.inf, end) if order is ascending else (end, math.inf)
                people = round(data.unweighted.frequencies[order[:count]].sum())
                yield Gap(name, other, low, high, people)


def unseen_ends(data: Data, name: str, numbers: Sequence[str]) -> Iterator[Gap]:
    """Yield each end of some numbers at which an imputed variable is known only by extrapolation.

    The loss may set in gradually. A few extreme people who lack the variable by chance, or who lie
    just outside the range of those who have it, make no such end.
    """
    if not (data.imputations and name in data.imputations.filled):
        return
    first = data.first_copy()
    assert first.imputations
    filled, counts = first.imputations.filled, first.unweighted.frequencies
    lacking = filled[name]
    for other, sign in product(numbers, (1, -1)):
        values = sign * first.table.columns[other]
        is_known = ~filled.get(other, np.zeros_like(lacking))
        if not len(seen := values[is_known & ~lacking]):
            continue
        beyond = is_known & (values > seen.max())
        far = is_known & (values > seen.max() + _WELL_OUTSIDE * np.ptp(seen))
        if counts @ far < _FEWEST_TELLING:
            continue
        people, share = round(counts @ beyond), np.average(lacking, weights=counts)
        if people * math.log(share) < _SELDOM:
            low, high = sorted([sign * float(values[beyond].min()), sign * math.inf])
            yield Gap(name, other, low, high, people)


def pairs_apart(data: Data) -> frozenset[Variables]:
    """Return the pairs that under three people have together, which says nothing of an edge."""
    names = [name for name in data.variables if data.missing(name)]
    if not names:
        return frozenset()
    observed = np.array([~is_missing(data.table.columns[name]) for name in names], np.float64)
    people = (observed * data.table.frequencies) @ observed.T
    places = zip(*np.nonzero(np.triu(people < 3, 1)), strict=True)
    return frozenset(frozenset([names[i], names[j]]) for i, j in places)
