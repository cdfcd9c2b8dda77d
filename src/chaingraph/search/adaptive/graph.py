"""The regressions of all the variables, and the test of each pair that they give."""

import math
import operator
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache, partial, reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, chdtri

from chaingraph.data.dataset import Data
from chaingraph.data.scales import skewness
from chaingraph.numerics.arrays import Floats
from chaingraph.progress import tracked
from chaingraph.search.adaptive.bank import Bank
from chaingraph.search.adaptive.growth import Growth, grown, is_exact
from chaingraph.search.adaptive.projection import Statistics
from chaingraph.search.adaptive.regressand import Regressand, Trial
from chaingraph.search.adaptive.roles import MOST_RESPONSE_LEVELS, family_by_values
from chaingraph.search.adaptive.sample import Sample
from chaingraph.search.adaptive.screens import Screens
from chaingraph.search.adaptive.terms import Segment, TermSet, ladder_of, names_in
from chaingraph.search.bootstrap import Resamples
from chaingraph.search.rules import Rules
from chaingraph.structure.names import Variables
from chaingraph.structure.regression import FAMILIES

_STRONG = 0.005  # a statistic for each person
# Chance may be expected to give half a false edge, or this share of the edges if that is more.
_FALSE_EDGES, _FALSE_SHARE = 0.5, 0.05
_MASKED = 0.1  # the share of its information that is left to a variable that others nearly copy


class PairTest(NamedTuple):
    """The test of one predictor in one regression."""

    statistic: float
    df: int
    price: float
    resampled: Floats  # the worth in each resample
    strength: float = 0.0  # the partial correlation, on the scale of the link
    is_masked: bool = False

    @property
    def worth(self) -> float:
        return self.statistic / self.price

    @property
    def p_value(self) -> float:
        return float(chdtrc(self.df, self.statistic)) if self.df else math.nan

    def at(self, alpha: float) -> "PairTest":
        """Return the same test, priced for another level."""
        if not self.df:
            return self
        price = _cost(self.df, alpha)
        return self._replace(price=price, resampled=self.resampled * (self.price / price))


class Adjusting(NamedTuple):
    """The terms of one regression, and the predictors whose tests and effects it gives."""

    terms: TermSet
    targets: Sequence[str]


@dataclass(frozen=True, eq=False)
class Nodewise:
    """A regression for each variable, on the rest of its block and all that comes before.

    The given variables count as a block here, since what predicts them must be adjusted for.
    With dashed lines the rest of a block are not predictors but `partners`, each tested by itself.
    """

    bank: Bank
    rules: Rules
    predictors: Mapping[str, Sequence[str]]
    growths: Mapping[str, Growth]
    partners: Mapping[str, Sequence[str]]

    @classmethod
    def of(
        cls,
        data: Data,
        rules: Rules,
        barred: Collection[tuple[str, str]],
        only: Collection[str] | None = None,
        settled: Mapping[str, Growth] | None = None,
    ) -> "Nodewise":
        """Choose the terms. A response does not use the predictors that are `barred` with it.

        Those that were `settled` in an earlier attempt keep their terms. Unless `only` some are
        wanted, it stops once a rating gives up its order, since all must then be chosen again.
        """
        sample, predictors, partners = Sample.of(data), {}, {}
        bank = Bank.of(sample, {name: ladder_of(sample, name, rules) for name in data.variables})
        for earlier, upto in pairwise([frozenset[str](), *rules.reached]):
            apart = upto - earlier - rules.given if rules.dashed else frozenset()
            for name in filter((upto - earlier).__contains__, data.variables):
                others = (other for other in data.variables if other in upto and other != name)
                allowed = [other for other in others if (name, other) not in barred]
                predictors[name] = [other for other in allowed if other not in apart]
                partners[name] = [other for other in allowed if other in apart]
        growths = {
            name: replace(growth, regressand=None)
            for name, growth in (settled or {}).items()
            if name in predictors and bank.offers(growth.terms, predictors[name])
        }
        responses = [n for n in predictors if n not in growths and (only is None or n in only)]
        ratings = [name for name in responses if only is None and data.variables[name].ordinal]
        nodewise = cls(bank, rules, predictors, growths, partners)
        nodewise = nodewise.regrown(ratings, screens := _screens_of(predictors))
        if any(nodewise.growths[name].family == "nominal" for name in ratings):
            return nodewise
        return nodewise.regrown([name for name in responses if name not in ratings], screens)

    def on(self, data: Data) -> "Nodewise":
        """Return the same regressions on other rows."""
        growths = {name: replace(growth, regressand=None) for name, growth in self.growths.items()}
        return replace(self, bank=Bank.of(Sample.of(data), self.bank.ladders), growths=growths)

    def regrown(
        self, responses: Sequence[str], screens: Callable[[Bank], Screens] | None = None
    ) -> "Nodewise":
        """Return the regressions with the terms of some responses chosen afresh."""
        rules, predictors, growths = self.rules, self.predictors, dict(self.growths)
        few_bank, screens = self.bank.sampled, screens or _screens_of(predictors)
        for name in tracked(responses, len(responses), "Regressions"):
            regressand = Regressand(name, "normal", predictors[name], few_bank)
            family = _family(regressand, self.bank, rules)
            regressand = replace(regressand, family=family, bank=few_bank.for_family(family))
            if _is_too_large(regressand):
                growths[name] = Growth("nominal")
                continue
            alpha = min(
                _tail(math.log(max(regressand.data.n, 20))), 0.5 / max(len(predictors[name]), 1)
            )
            growth = grown(regressand, screens(regressand.bank), alpha, rules)
            growths[name] = growth = self._confirmed(growth)
            # Effects that add look like products under a log link, and would be averaged wrongly.
            is_logged = family in FAMILIES and family != "normal" and name not in rules.families
            needed = 0.0 if growth.is_exact else growth.need_of_products
            if is_logged and needed > _STRONG * regressand.data.n:
                additive = replace(regressand, family="normal", bank=few_bank)
                other = self._confirmed(grown(additive, screens(few_bank), alpha, rules))
                growths[name] = other if other.need_of_products < needed / 2 else growth
        return replace(self, growths={n: growths[n] for n in predictors if n in growths})

    def _confirmed(self, growth: Growth) -> Growth:
        """Return the growth, which is exact only if it is so beyond the sample too."""
        if not (growth.is_exact and growth.regressand and self.bank.sample.is_thinned):
            return growth
        bank = self.bank.for_family(growth.family)
        whole = replace(growth.regressand, bank=bank, start=growth.regressand.latest)
        return replace(
            growth, is_exact=is_exact(whole.trial(whole.working(growth.terms), growth.terms))
        )

    def candidates(self, name: str) -> list[str]:
        """Return the variables that a response may be joined to."""
        return [*self.predictors[name], *self.partners[name]]

    @cached_property
    def alpha(self) -> float:
        """The level at which an edge is clear, however few others there are."""
        return self.level(0)

    def level(self, clear: int) -> float:
        """Return the level of an edge: that of the price log n + log p, or lower among many pairs.

        The `clear` edges ease the second bound, as in one step of Benjamini & Hochberg (1995).
        Otherwise each further variable of a dense graph would cost the others their edges.
        """
        data, given = self.bank.data, len(self.rules.given)
        pairs = math.comb(len(data.variables), 2) - math.comb(given, 2)
        level = _tail(math.log(data.n) + math.log(len(data.variables)))
        return min(level, max(_FALSE_EDGES, _FALSE_SHARE * clear) / max(pairs, 1), 0.05)

    def regressand(self, name: str) -> Regressand:
        """Return a response on all the rows. It remembers its fit, or starts from the sample's."""
        if name not in self._regressands:
            family, grown = self.growths[name].family, self.growths[name].regressand
            bank, start = self.bank.for_family(family), grown.latest if grown else None
            whole = Regressand(name, family, self.predictors[name], bank, start, grown)
            self._regressands[name] = grown if grown and grown.bank.data is bank.data else whole
        return self._regressands[name]

    @cached_property
    def _regressands(self) -> dict[str, Regressand]:
        return {}

    def tests(self, name: str, resamples: Resamples | None = None) -> dict[str, PairTest]:
        """Test each predictor of a response, adjusted as generously as the people allow."""
        regressand, own = self.regressand(name), self.growths[name].terms
        predictors, unmoved = self.candidates(name), np.zeros(resamples.count if resamples else 0)
        if not (regressand.varies and predictors) or _is_too_large(regressand):
            return dict.fromkeys(predictors, PairTest(0.0, 0, math.inf, unmoved))
        working, tested, tests = regressand.working(own), own | TermSet.lines(predictors), {}
        alone = cache(partial(regressand.pooled_trial, working, own, resamples))
        for terms, targets in self.adjustments(regressand, own, regressand.capacity, predictors):
            # A weak curve or product must not hide a clear line.
            shaped = [other for other in targets if len(tested.involving(other)) > 1]
            lines = (TermSet.lines([other]).segments for other in shaped)
            groups = [*map(tested.involving, targets), *lines]
            found = regressand.pooled_trial(working, terms, resamples).dropped(groups)
            for place, other in enumerate(targets):
                ways = [self._test(found, place, regressand)]
                if other in shaped:
                    ways.append(self._test(found, len(targets) + shaped.index(other), regressand))
                if other in own.rungs and max(way.worth for way in ways) <= 1:
                    ways += self._rescued(other, alone(), terms, float(found.information[place]))
                tests[other] = max(ways, key=lambda test: test.worth)
        return tests

    def _rescued(
        self, name: str, own: Trial, adjusted: TermSet, information: float
    ) -> Iterator[PairTest]:
        """Yield other tests of a predictor that mattered until everything was adjusted for."""
        if own.is_far_out(name):
            yield self._test(
                own.regressand.refitted_without(name, own.terms, adjusted, own.resamples),
                0,
                own.regressand,
            )
        # Of several near copies none matters given the rest, but one of them must stand.
        found = own.dropped([own.terms.involving(name)])
        if (
            information < _MASKED * found.information[0]
            and (test := self._test(found, 0, own.regressand)).worth > 2
        ):
            yield test._replace(is_masked=True)

    def _test(self, found: Statistics, place: int, regressand: Regressand) -> PairTest:
        statistic, df = float(found.values[place]), int(found.df[place])
        cost, explained = _cost(df, self.alpha), float(found.explained[place])
        strength = math.sqrt(explained / (explained + regressand.data.table.total))
        return PairTest(statistic, df, cost, found.resampled[:, place] / cost, strength)

    def adjustments(
        self, regressand: Regressand, own: TermSet, capacity: int, wanted: Sequence[str]
    ) -> Iterator[Adjusting]:
        """Yield regressions that between them serve the predictors: one, if the people suffice.

        Otherwise each predictor is adjusted for what predicts either it or the response (Belloni,
        Chernozhukov & Hansen 2014), and as many as fit share a regression. A partner has its own.
        """
        predictors, partners = regressand.predictors, self.partners[regressand.name]
        arrows = [other for other in wanted if other not in partners]
        yield from self._among(predictors, regressand, own, capacity, arrows)
        for other in filter(partners.__contains__, wanted):
            yield from self._among([*predictors, other], regressand, own, capacity, [other])

    def _among(
        self,
        predictors: Sequence[str],
        regressand: Regressand,
        own: TermSet,
        capacity: int,
        wanted: Sequence[str],
    ) -> Iterator[Adjusting]:
        width = self._width
        everything = own | TermSet.lines(predictors)
        if not wanted:
            return
        if width(everything) <= capacity:
            yield Adjusting(
                self._with_extras(regressand, everything, wanted, 1.5 * capacity), wanted
            )
            return
        terms, targets = own, list[str]()
        for other in wanted:
            needed = TermSet.lines([other])
            for neighbour in filter(predictors.__contains__, self._neighbours[other]):
                # The strongest come first, and a regression must keep some people to spare.
                if width(own | (wider := needed | TermSet.lines([neighbour]))) <= 1.5 * capacity:
                    needed = wider
            if targets and width(terms | needed) > max(capacity, width(terms)):
                yield Adjusting(
                    self._with_extras(regressand, terms, targets, 1.5 * capacity), targets
                )
                terms, targets = own, []
            terms, targets = terms | needed, [*targets, other]
        yield Adjusting(self._with_extras(regressand, terms, targets, 1.5 * capacity), targets)

    def for_all(self, regressand: Regressand, targets: Sequence[str]) -> TermSet:
        """Return the terms of one regression that serves all these predictors."""
        own, capacity = self.growths[regressand.name].terms, regressand.fitting_capacity
        batches = self.adjustments(regressand, own, capacity, targets)
        return reduce(operator.or_, (batch.terms for batch in batches))

    def _with_extras(
        self, regressand: Regressand, terms: TermSet, targets: Sequence[str], capacity: float
    ) -> TermSet:
        """Add the curves and products that predict the targets, the strongest first."""
        most, before = min(capacity, self._width(terms) + regressand.most_extra_columns), terms
        for extra, names in self._extras_of(targets):
            if not names <= terms.rungs.keys():
                continue
            wider = terms | TermSet.of(extra)
            if wider != terms and self._width(wider) <= most and regressand.has_room(wider, before):
                is_allowed = isinstance(extra, tuple) or regressand.allows(names)
                terms = wider if is_allowed else terms
        return self.freer(terms, most)

    def _extras_of(self, responses: Iterable[str]) -> list[tuple[Segment, Variables]]:
        """Return the curves and products of some regressions, each once, the strongest first."""
        offers = (offer for name in responses for offer in self.growths[name].ranked_extras)
        ranked = sorted(offers, key=lambda offer: offer[:2])
        return [(extra, names_in(extra)) for extra in dict.fromkeys(offer[2] for offer in ranked)]

    def freer(self, terms: TermSet, most: float = math.inf) -> TermSet:
        """Raise each spline by a rung. That which predicts best leaves some confounding."""
        for name, rung in terms.rungs.items():
            ladder = self.bank.ladders[name]
            if rung + 1 < len(ladder) and any(f.operator == "spline" for f in ladder[rung]):
                wider = terms | TermSet.of((name, rung + 1))
                terms = wider if self._width(wider) <= min(most, self._width(terms) + 4) else terms
        return terms

    def _width(self, terms: TermSet) -> int:
        return self.bank.width(terms.segments)

    @cached_property
    def _neighbours(self) -> dict[str, list[str]]:
        """The variables in each one's regression, and then those in whose regressions it is."""
        neighbours: dict[str, dict[str, None]] = {name: {} for name in self.predictors}
        for name, growth in self.growths.items():
            neighbours[name] |= dict.fromkeys(growth.terms.rungs)
        for name, growth in self.growths.items():
            for other in growth.terms.rungs:
                neighbours[other][name] = None
        return {name: list(others) for name, others in neighbours.items()}


def _screens_of(names: Iterable[str]) -> Callable[[Bank], Screens]:
    """Return what makes the screens of a bank once. They are large, and so not kept for long."""
    return cache(partial(Screens, names=list(names)))


@lru_cache(maxsize=4096)
def _cost(df: int, alpha: float) -> float:
    # The far tail of chi-squared is less to be trusted as the parameters grow many.
    return float(chdtri(df, alpha)) + 1.5 * math.log(max(df / 3, 1)) if df else math.inf


def _tail(statistic: float) -> float:
    return float(chdtrc(1, statistic))


def _family(regressand: Regressand, whole: Bank, rules: Rules) -> str:
    name = regressand.name
    variable = regressand.bank.data.variables[name]
    if variable.is_discrete:
        return (
            "binary" if len(variable.labels) == 2 else "ordinal" if variable.ordinal else "nominal"
        )
    if name in rules.families or not regressand.varies:
        asked = replace(regressand, family=rules.families.get(name, "normal"), bank=whole)
        asked.response.check_values(asked.data.table)
        return asked.family

    def residual_skewness() -> float:
        lines = TermSet.lines(regressand.predictors)
        lines = lines if regressand.bank.width(lines.segments) <= regressand.capacity else TermSet()
        [projection] = regressand.trial(regressand.working(lines), lines).projections
        blocks = projection.blocks.kept or ()
        residuals = [projection.fit.residuals(rows)[0] / rows.channel.root for rows in blocks]
        return skewness(np.concatenate(residuals), regressand.data.unweighted.frequencies)

    return family_by_values(regressand.bank.sample.shape(name, regressand.data), residual_skewness)


def _is_too_large(regressand: Regressand) -> bool:
    levels = regressand.bank.data.sizes.get(regressand.name, 0)
    return regressand.family == "nominal" and levels > MOST_RESPONSE_LEVELS
