"""`compare_groups`: whether the dependences are the same in every group."""

import math
import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import combinations
from typing import Any, NamedTuple, Unpack, cast

import numpy as np
import pandas as pd
from scipy.special import chdtrc, chdtri

from chaingraph.analysis.hiding import code_numbers, hidden_in, hiding, with_codes_numbered
from chaingraph.analysis.naming import check_groups, one_name
from chaingraph.data.dataset import Data
from chaingraph.data.reading import Source, as_data
from chaingraph.data.variable import Level, Variable
from chaingraph.errors import DataError, checked_seed
from chaingraph.families.effects import COLUMNS, Effect, EffectKey, effects_of
from chaingraph.notes import Note, Severity, inform
from chaingraph.numerics.arrays import Floats
from chaingraph.numerics.groups import holm, sums
from chaingraph.numerics.tables.streamed import not_in_memory
from chaingraph.numerics.tables.table import Location
from chaingraph.progress import shown, tracked
from chaingraph.results import DrawableByGroup, Noted, Result, worded
from chaingraph.search.adaptive.adjusted import Adjusted
from chaingraph.search.adaptive.graph import Adjusting, Nodewise, PairTest
from chaingraph.search.adaptive.pairs import Pair
from chaingraph.search.adaptive.selection import AdaptiveSelection
from chaingraph.search.adaptive.terms import TermSet, names_in
from chaingraph.search.bootstrap import Resamples
from chaingraph.search.rules import RegressionOptions, Rules
from chaingraph.search.selection import at_hand
from chaingraph.structure.names import Variables

_DRAWS, _MOST_MULTIPLIERS = 1000, 40_000_000
_FEWEST_DRAWS = 200
_LEVEL = 0.05


class PairInGroups(NamedTuple):
    """One pair's effect in each group, and the test that those are the same."""

    response: str
    variable: str
    effects: Mapping[Level, Effect]
    statistic: float
    df: int
    drawn: Floats  # the statistic in draws under the hypothesis

    @property
    def p_value(self) -> float:
        return float(chdtrc(self.df, self.statistic))


@dataclass(frozen=True, repr=False)
class GroupComparison(Result, Noted, DrawableByGroup):
    """This holds the dependences in each group, and tests of their differences.

    Attributes:
        groups: The number of people in each group.
        p_value: For the same dependences in every group.
    """

    by: str
    groups: Mapping[Level, int]
    pairs: Sequence[PairInGroups]  # the clearest difference first
    p_value: float
    places: Mapping[str, Location]
    remarks: Sequence[Note]
    variables: Mapping[str, Variable]
    labels: Mapping[str, str]
    given: Variables
    blocks: Sequence[Sequence[str]]
    joined: frozenset[Variables]  # the edges of the search in all groups together
    row_word: str | None = None

    @property
    def adjusted(self) -> Floats:
        """Return Holm's p-value for each pair."""
        return holm(np.array([pair.p_value for pair in self.pairs]))

    @property
    def edges(self) -> pd.DataFrame:
        """Return a row for each pair, with its `estimate_...` in each group and its test."""
        keys = (next((e.key.texts for e in p.effects.values()), ("",) * 6) for p in self.pairs)
        table = pd.DataFrame(keys, columns=COLUMNS).drop(columns="where")
        table[["response", "variable"]] = [pair[:2] for pair in self.pairs]
        for level in self.groups:
            effects = (pair.effects.get(level) for pair in self.pairs)
            table[f"estimate_{level}"] = [e.figures[0] if e else math.nan for e in effects]
        table["statistic"], table["df"] = zip(*(pair[3:5] for pair in self.pairs), strict=True)
        return table.assign(p_value=[p.p_value for p in self.pairs], p_adjusted=self.adjusted)

    def to_dict(self) -> dict[str, Any]:
        if numbers := code_numbers(self.variables):
            return with_codes_numbered(self, numbers).to_dict()
        whole = self._plain("by", "groups", "p_value", "edges", "notes")
        return cast(dict[str, Any], hidden_in(whole, hiding(self.variables)))


@shown("Comparing the groups")
def compare_groups(
    data: Source, by: str, *, seed: int | None = None, **options: Unpack[RegressionOptions]
) -> GroupComparison:
    """Test whether the dependences differ between groups, overall and pair by pair.

    Each variable has its regression as in `analyse`, in which every slope may differ by group. A
    difference between the groups in a variable's own level is allowed for, and is not tested.

    Args:
        data: `Data`, a path or a dataframe.
        by: The discrete variable that makes the groups. It comes before all the others.
        seed: Fixes the imputations, and the draws behind the overall test. By default it is 0.
        order: Blocks of variables, the explanatory first. Without it all form one block.
        given: Variables that are conditioned on, and not modelled.
        **options: `missing`, `family`, `shape` and `products`, as in `select`.

    Returns:
        A `GroupComparison`, with the overall `p_value`, and `edges` for each pair.

    Examples:
        >>> import chaingraph as cg
        >>> found = cg.compare_groups(cg.example("nhefs"), "sex", order="age < weight < gain")
        >>> found.edges.loc[0, ["response", "variable"]].tolist()
        ['weight', 'age']
    """
    data, seed = as_data(data, with_design=True), checked_seed(seed)
    check_groups(data, by := one_name(data, by, "by"))

    def rules_of(rows: Data) -> Rules:
        return _with_groups_first(Rules.by_regressions(rows, options, "`compare_groups`"), by)

    data, rules = at_hand(data, rules_of)
    if not data.table.in_memory:
        raise not_in_memory("the people of each group")
    everyone, data = data.n, data.taking(data.table.columns[by] >= 0)
    selection = AdaptiveSelection.run(data, rules, seed)
    if by not in selection.rules.variables:
        raise DataError(" ".join([f"{by} cannot make the groups.", *worded(selection.set_aside)]))
    pairs = sorted(_pairs(selection, by, seed), key=lambda pair: pair.p_value)
    if not pairs:
        raise DataError("No pair of variables varies in two groups.", "Give more variables.")
    people = sums(data.table.columns[by].astype(np.intp), data.unweighted.frequencies, 0).tolist()
    remarks = [note for note in selection.set_aside if note.severity is Severity.CAUTION]
    if data.n < everyone:
        remarks.append(inform("in no group", [by], lost=everyone - data.n))
    return GroupComparison(
        by,
        {level: round(n) for level, n in zip(data.levels[by], people, strict=False) if n},
        pairs,
        _overall(pairs),
        selection.locations,
        [*remarks, *selection.modelled.data.remarks],
        {**data.variables, **selection.data.variables},
        data.labels,
        selection.rules.given,
        selection.rules.blocks,
        frozenset(selection.edges),
        data.row_word,
    )


def _with_groups_first(rules: Rules, by: str) -> Rules:
    blocks = (tuple(name for name in block if name != by) for block in rules.blocks)
    return replace(
        rules,
        blocks=tuple(filter(None, blocks)),
        given=rules.given | {by},
        by=by,
        families={**rules.families, by: "nominal"},
    )


def _pairs(selection: AdaptiveSelection, by: str, seed: int) -> Iterator[PairInGroups]:
    data, sides = selection.data, dict[Variables, dict[str, PairTest]]()
    count = int(np.clip(_MOST_MULTIPLIERS / len(data.table), _FEWEST_DRAWS, _DRAWS))
    draws = Resamples.of(data, seed, count) if data.design else _signs(data, seed, count)
    for names, nodewise, rows in selection.stages:
        moved = replace(draws.on(rows), under_null=True)
        for name in tracked(sorted(names), len(names), "Tests of differences"):
            for other, test in _tests(nodewise, name, by, moved):
                sides.setdefault(frozenset([name, other]), {})[name] = test
    reported = [pair for pair in selection.pairs if pair.names in sides]
    for name, source in selection.adjusted.items():
        others = [pair.variable for pair in reported if pair.response == name]
        effects = _effects(source, others, by) if others else {}
        for other in others:
            tests = list(sides[frozenset([name, other])].values())
            pair, price = Pair(name, other, tests), tests[0].price
            statistic, df, *_ = pair.test
            yield PairInGroups(
                name, other, effects.get(other, {}), statistic, df, pair.resampled * price
            )


def _signs(data: Data, seed: int, count: int) -> Resamples:
    """Give each person a random sign, which keeps the skewness of the ratings out of the draws."""
    rng, people = np.random.default_rng(seed), data.table.frequencies.astype(np.intp)
    # The mean sign of a row is binomial, but for one person a bit is twenty times as quick to draw.
    signs = (2 * rng.integers(2, size=(count, len(people)), dtype=np.int8) - 1).astype(np.float32)
    several = np.flatnonzero(people > 1)
    heads = rng.binomial(people[several], 0.5, (count, len(several)))
    signs[:, several] = 2 * heads / people[several] - 1
    return Resamples(signs, np.arange(len(people)))


def _by_group(
    nodewise: Nodewise, name: str, by: str, capacity: int, wanted: Sequence[str]
) -> Iterator[Adjusting]:
    """Yield regressions in which each predictor has a slope for each group."""
    groups = nodewise.bank.data.sizes[by]
    own = nodewise.growths[name].terms | TermSet.lines([by])
    for terms, targets in nodewise.adjustments(
        nodewise.regressand(name), own, capacity // groups, wanted
    ):
        products = (TermSet.of(frozenset([by, other])) for other in terms.rungs if other != by)
        yield Adjusting(reduce(operator.or_, products, terms), targets)


def _tests(
    nodewise: Nodewise, name: str, by: str, draws: Resamples
) -> Iterator[tuple[str, PairTest]]:
    """Yield the test of each predictor's products with the groups, one step from common slopes."""
    regressand = nodewise.regressand(name)
    wanted = [other for other in regressand.predictors if other != by]
    if not (wanted and regressand.varies and by in regressand.predictors):
        return
    own = nodewise.growths[name].terms
    working = regressand.working(own | TermSet.lines([by]))
    for terms, targets in _by_group(nodewise, name, by, regressand.capacity, wanted):
        groups = [[s for s in terms.involving(t) if names_in(s) == {by, t}] for t in targets]
        found = regressand.pooled_trial(working, terms, draws).dropped(groups)
        for place, other in enumerate(targets):
            if df := int(found.df[place]):
                price = float(chdtri(df, _LEVEL))
                drawn = found.resampled[:, place] / price
                yield other, PairTest(float(found.values[place]), df, price, drawn)


def _effects(source: Adjusted, wanted: Sequence[str], by: str) -> dict[str, dict[Level, Effect]]:
    """Return each predictor's effect by group. Of several contrasts, that which differs most."""
    name, nodewise = source.name, source.nodewise
    contrasts: dict[EffectKey, dict[Level, Effect]] = {}
    capacity = nodewise.regressand(name).fitting_capacity
    for terms, targets in _by_group(nodewise, name, by, capacity, wanted):
        layout = TermSet({by: 0}, frozenset(frozenset([by, t]) for t in targets))
        for keys, wald in source.effects_in(source.fitted(terms), layout, targets):
            for effect in effects_of(keys, wald, 0.95):
                group = next(held.value for held in effect.key.where if held.name == by)
                contrasts.setdefault(effect.key._replace(where=()), {})[group] = effect

    def spread(key: EffectKey) -> float:
        gaps = (
            abs(first.value - second.value) / math.hypot(first.se, second.se)
            for first, second in combinations(contrasts[key].values(), 2)
            if first.se + second.se > 0
        )
        return max(gaps, default=0.0)

    return {key.variable: contrasts[key] for key in sorted(contrasts, key=spread)}


def _overall(pairs: Sequence[PairInGroups]) -> float:
    """Combine the sum of the statistics, which sees many small differences, and the largest.

    The draws say how the statistics go together, and so how to adjust the lesser p-value.
    """
    df = np.array([pair.df for pair in pairs])
    statistics = np.array([[pair.statistic, *pair.drawn] for pair in pairs]).T
    totals = statistics.sum(axis=1)
    mean, variance = totals[1:].mean(), totals[1:].var()
    by_sum = chdtrc(2 * mean**2 / variance, totals * 2 * mean / variance)
    by_largest = -np.expm1(
        len(pairs) * np.log1p(-chdtrc(df, statistics).min(axis=1).clip(0, 0.999))
    )
    least = np.minimum(by_sum, by_largest)
    factor = np.clip(_LEVEL / np.quantile(least[1:], _LEVEL), 0.5, 2)
    return float(-np.expm1(factor * np.log1p(-min(least[0], 0.999))))
