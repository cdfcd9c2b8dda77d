"""The test of each pair of variables, from the one or two regressions that hold it."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.families.effects import locations
from chaingraph.numerics.arrays import Floats
from chaingraph.progress import tracked
from chaingraph.search.adaptive.graph import Nodewise, PairTest
from chaingraph.search.adaptive.stages import Stage
from chaingraph.search.adaptive.terms import names_in
from chaingraph.search.bootstrap import Resamples
from chaingraph.structure.names import Variables


class Pair(NamedTuple):
    """Two variables that may be joined, with the test in each regression that has the other."""

    response: str  # the side from which the pair is reported, whose test is the first
    variable: str
    tests: Sequence[PairTest]
    is_clear: bool = False  # it would be an edge even in a graph with no other

    @property
    def names(self) -> Variables:
        return frozenset(self[:2])

    @property
    def worth(self) -> float:
        return sum(test.worth for test in self.tests) / len(self.tests)

    @property
    def test(self) -> PairTest:
        """The test that decides the edge: the mean of both sides, on the scale of the first."""
        first = self.tests[0]
        return first._replace(statistic=self.worth * first.price) if first.df else first

    @property
    def strength(self) -> float:
        return fmean(test.strength for test in self.tests)

    @property
    def resampled(self) -> Floats:
        return np.asarray(np.mean([test.resampled for test in self.tests], axis=0))


class _Side(NamedTuple):
    preference: tuple[bool, int, int]  # the least is the side to report from
    response: str
    variable: str
    test: PairTest


def tested_pairs(
    stages: Sequence[Stage], data: Data, kept: Collection[Variables], resamples: Resamples | None
) -> list[Pair]:
    """Return every pair that some regression can test, and those that must be `kept`."""
    listed = [
        (place, name, nodewise, resamples and resamples.on(rows))
        for names, nodewise, rows in stages
        for place, name in enumerate(data.variables)
        if name in names
    ]
    tasks: list[Callable[[], Any]] = [partial(n.tests, name, moved) for _, name, n, moved in listed]
    if not data.table.in_memory:  # quartiles take four passes, and every fit will need them
        tasks.append(partial(locations, data, data.variables))
    found = data.table.together(tracked(tasks, len(tasks), "Tests of edges"))
    sides: dict[Variables, list[_Side]] = {}
    for (place, name, nodewise, _), tests in zip(listed, found, strict=False):
        curved = set[str]().union(*map(names_in, nodewise.growths[name].terms.extras))
        outcomes = 1 if data.variables[name].ordinal else max(data.sizes.get(name, 2) - 1, 1)
        for other, test in tests.items():
            # A pair is best seen from the side that has its curve, or else the simpler one.
            side = _Side((other not in curved, outcomes, -place), name, other, test)
            if (pair := frozenset([name, other])) in kept or test.df:
                sides.setdefault(pair, []).append(side)
    ordered = [sorted(both, key=lambda side: side.preference) for both in sides.values()]
    return _priced(ordered, {name: nodewise for _, name, nodewise, _ in listed})


def _priced(ordered: Sequence[Sequence[_Side]], nodewise: Mapping[str, Nodewise]) -> list[Pair]:
    """Return the pairs, with their tests at the level that the number of clear edges allows."""
    are_clear = [sum(side.test.worth for side in both) > len(both) for both in ordered]
    clear = sum(are_clear)
    levels = {name: each.level(clear) for name, each in nodewise.items()}

    def test_of(side: _Side) -> PairTest:
        level = levels[side.response]
        return side.test if level == nodewise[side.response].alpha else side.test.at(level)

    return [
        Pair(both[0].response, both[0].variable, [*map(test_of, both)], is_clear)
        for both, is_clear in zip(ordered, are_clear, strict=True)
    ]
