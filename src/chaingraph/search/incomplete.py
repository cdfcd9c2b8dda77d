"""The search under EM.

Searches of completed data lead the way (Friedman 1998). They overrate the terms that filled those
data in, so each move after them is judged by the likelihood of the observed values.
"""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, pairwise

from chaingraph.data.dataset import Data
from chaingraph.errors import DataError, TooLargeError
from chaingraph.families.workspace import Workspace
from chaingraph.fitting.incomplete.data import IncompleteData, never_seen, onward_variables
from chaingraph.fitting.incomplete.em import ROUGH
from chaingraph.fitting.incomplete.goodness import COPIES
from chaingraph.fitting.incomplete.maximum import EmMaximum
from chaingraph.fitting.incomplete.scoring import EmScorer
from chaingraph.fitting.scoring import Score, components_of, dimension_of
from chaingraph.inference.incomplete import EmTest
from chaingraph.inference.step_tests import StepTest
from chaingraph.search.blocks import BlockSearch, block_searches
from chaingraph.search.candidates import Candidates
from chaingraph.search.chordal import least_decomposable
from chaingraph.search.havranek import simplest_accepted
from chaingraph.search.lattice import Terms, variables_of
from chaingraph.search.rules import Rules
from chaingraph.search.stepwise import TIE, Stepwise
from chaingraph.structure.chain import Step
from chaingraph.structure.model import Model
from chaingraph.structure.names import Variables
from chaingraph.structure.terms import generated

_MOST_ROUNDS, _GUIDING_COPIES = 3, 3
_SURELY_NEEDED = 3  # times its price, by completed data and allowing twice for what is missing


@dataclass(kw_only=True)
class EmCandidates(Candidates):
    """One block's models among the other `steps`. `data` are its rows of the `pooled` draws."""

    em: EmScorer
    steps: Sequence[Step]
    index: int
    pooled: Data

    def tests(self, smaller: Terms, larger: Terms, vcov: str | None = "model") -> list[StepTest]:
        vcov = self.rules.vcov if self.rules.designed else vcov
        return EmTest(self.em, self._among(smaller), self._among(larger), self.pooled).tests(vcov)

    def is_surely_needed(self, terms: Terms, term: Variables) -> bool:
        return self._gain(terms - {term}, terms) * self._share(term) ** 2 > _SURELY_NEEDED

    def screening_score(self, terms: Terms, term: Variables) -> float:
        if (gain := self._guide.screening_score(terms, term)) == math.inf:
            gain = self._gain(terms, self.lattice.moved(terms, term))
        return gain / max(self._share(term), 1e-3)

    @cached_property
    def penalty(self) -> float:
        return self.rules.penalty(self.em.incomplete.people(self.block), len(self.data.variables))

    @cached_property
    def _guide(self) -> Candidates:
        guide = Candidates(self.block, self.earlier, self.workspace, self.rules, self.space)
        guide.penalty = self.penalty
        return guide

    def _gain(self, smaller: Terms, larger: Terms) -> float:
        """Return the gain of the larger model on the completed data, as a multiple of its price."""
        if (change := self._guide.value(larger) - self._guide.value(smaller)) == math.inf:
            return math.inf if self.space != "decomposable" else 0.0
        price = self.penalty * max(
            1, self._dimension(self.model(larger)) - self._dimension(self.model(smaller))
        )
        return max(0.0, 1 - change / price)

    def _share(self, term: Variables) -> float:
        return self.em.incomplete.people_with(variables_of(term)) / self.data.n

    def _among(self, terms: Terms) -> list[Step]:
        return [self.model(terms) if i == self.index else step for i, step in enumerate(self.steps)]

    def _dimension(self, step: Step) -> int:
        data = self.em.incomplete.data
        return dimension_of(components_of(step, data), data)

    def _value(self, terms: Terms) -> float:
        """The criterion of the whole chain."""
        if super()._value(terms) == math.inf:
            return math.inf
        steps = self._among(terms)
        value = self.priced(lambda: Score(self.em(steps), self._dimension(steps[self.index])))
        return value + self._price_of_others

    @cached_property
    def _price_of_others(self) -> float:
        return sum(
            self.rules.penalty(self.em.incomplete.people_in(step, onward), len(step.variables))
            * self._dimension(step)
            for index, (step, onward) in enumerate(
                zip(self.steps, onward_variables(self.steps), strict=True)
            )
            if index != self.index
        )


def never_together(incomplete: IncompleteData, given: Variables) -> Terms:
    """Return the pairs of which one is observed at no level of the other, or at only one."""
    partly_missing = [
        name
        for name, observed in incomplete.is_observed.items()
        if not observed.all() and name not in given
    ]
    pairs = {
        p for p in map(frozenset, combinations(partly_missing, 2)) if not incomplete.people_with(p)
    }
    gaps = Counter(gap[:2] for gap in never_seen(incomplete.data, list(incomplete.data.variables)))
    pairs.update(
        frozenset(p) for p, count in gaps.items() if count == incomplete.data.sizes[p[1]] - 1
    )
    return frozenset(pairs)


def em_searches(incomplete: IncompleteData, rules: Rules) -> tuple[list[BlockSearch], Data, float]:
    """The search of each block, the data as the chosen model completes them, and the work."""
    scorer, data = EmScorer(incomplete), incomplete.data
    steps: list[Step] = [
        Model.from_terms(
            generated([frozenset([n]) for n in upto - earlier], frozenset(data.continuous), False),
            earlier,
            frozenset(data.continuous),
        )
        for earlier, upto in pairwise(rules.reached)
    ]
    if not any(
        incomplete.hidden(s.variables, onward)
        for s, onward in zip(steps, onward_variables(steps), strict=True)
    ):
        return block_searches(Workspace(data), rules), data, 0.0
    guiding, work = replace(rules, search=None, criterion=rules.measure), 0.0
    for _ in range(_MOST_ROUNDS):
        pooled = EmMaximum.of(incomplete, steps, ROUGH).guide(_GUIDING_COPIES)
        searches, before = block_searches(Workspace(pooled), guiding), steps
        steps, work = [s.model for s in searches], work + sum(s.candidates.work for s in searches)
        if steps == before:
            break
    # Unequal variances are by far the dearest to search, so they wait for the best completion.
    searches = [_best_variances(search, incomplete) for search in searches]
    steps = [search.model for search in searches]
    for _ in range(_MOST_ROUNDS):
        pooled, before = EmMaximum.of(incomplete, steps, ROUGH).guide(COPIES), list(steps)
        for index, search in enumerate(searches):
            searches[index] = _judged(search, rules, scorer, list(steps), index, pooled)
            steps[index] = searches[index].model
        if steps == before:
            break
    return searches, pooled, work + scorer.work


def _best_variances(search: BlockSearch, incomplete: IncompleteData) -> BlockSearch:
    """Free the variances if that is better: values filled in with a wrong spread add edges."""
    candidates = search.candidates
    partly_missing = [
        n
        for n in candidates.data.continuous
        if n in candidates.block and not incomplete.is_observed[n].all()
    ]
    if (
        candidates.rules.variance
        or candidates.rules.designed  # its criterion cannot compare two searches
        or not partly_missing
        or not candidates.data.sizes
        or candidates.space != "hierarchical"
    ):
        return search
    with suppress(DataError, TooLargeError):
        unequal = BlockSearch.run(
            candidates.block,
            candidates.earlier,
            candidates.workspace,
            replace(candidates.rules, variance="heterogeneous"),
        )
        if unequal.value < search.value - TIE:
            return unequal
    return search


def _judged(
    search: BlockSearch,
    rules: Rules,
    scorer: EmScorer,
    steps: list[Step],
    index: int,
    pooled: Data,
) -> BlockSearch:
    """Search one block by the likelihood of the observed values, with the others held."""
    guide, incomplete = search.candidates, scorer.incomplete
    names, rules = guide.block | guide.earlier, replace(rules, variance=guide.rules.variance)
    if not incomplete.hidden(names, onward_variables(steps)[index]):
        return BlockSearch.run(
            guide.block, guide.earlier, Workspace(incomplete.data).on(names), rules
        )
    space = rules.space or ("graphical" if rules.search == "edwards-havranek" else guide.space)
    candidates = EmCandidates(
        guide.block,
        guide.earlier,
        Workspace(pooled, is_rough=True).on(names),
        rules,
        space,
        em=scorer,
        steps=steps,
        index=index,
        pooled=pooled,
    )
    candidates.perfect |= guide.perfect
    if rules.search == "edwards-havranek":
        return BlockSearch(candidates, simplest_accepted(candidates))
    start = search.outcome.terms
    if rules.search == "forward":
        start = (
            least_decomposable(candidates) if space == "decomposable" else candidates.lattice.least
        )
    return BlockSearch(
        candidates,
        Stepwise(candidates, candidates.lattice, rules.search, restarts=False).run(start),
    )
