"""A search for large blocks, in which each response chooses its terms in its own regression.

A term on which they disagree is judged by the mean of what it gains in each.
"""

import heapq
import math
from dataclasses import replace
from statistics import fmean

from chaingraph.families.conditionals import unordered
from chaingraph.progress import tracked
from chaingraph.search.candidates import Candidates
from chaingraph.search.lattice import Lattice, Terms
from chaingraph.search.stepwise import RIVALS, Move, Outcome, Stepwise
from chaingraph.structure.names import Variables


def by_neighbourhoods(candidates: Candidates) -> Outcome:
    lattice = candidates.lattice
    workspace = candidates.workspace.seeing(unordered(candidates.data))
    searches: dict[str, tuple[Candidates, Lattice, Terms]] = {}
    rivals: list[tuple[float, list[str]]] = []
    for name in tracked(sorted(candidates.block), len(candidates.block), "Responses"):
        one = frozenset([name])
        # Without caution, each false term among few people makes the next look better.
        regression = Candidates(
            one,
            lattice.variables - one,
            workspace,
            candidates.rules,
            candidates.space,
            cautious=True,
        )
        within = replace(regression.lattice, admits=lattice.admits, curved=frozenset())
        outcome = Stepwise(regression, within, "both").run(within.least)
        regression.forget_screens()
        searches[name] = regression, within, outcome.terms
        rivals += [(gap, sorted(t)) for gap, other in outcome.rivals for t in other ^ outcome.terms]

    def change(term: Variables) -> float:
        """The criterion with the term, less that without it."""
        return fmean(
            regression.value(chosen | within.closure([term]))
            - regression.value(frozenset(t for t in chosen if not term <= t))
            for regression, within, chosen in (searches[name] for name in term & candidates.block)
        )

    proposed = frozenset[Variables]().union(*(chosen for _, _, chosen in searches.values()))
    disputed = {t for t in proposed if any(t not in searches[n][2] for n in t & candidates.block)}
    terms = lattice.closure(proposed - {term for term in disputed if not change(term) < 0})
    legal = lattice.additions(terms) | lattice.removals(terms)
    near = heapq.nsmallest(5 * RIVALS, (rival for rival in rivals if frozenset(rival[1]) in legal))
    closest = heapq.nsmallest(
        RIVALS,
        (
            (-change(term) if term in terms else change(term), sorted(term))
            for term in (disputed & legal).union(frozenset(names) for _, names in near)
        ),
    )
    for regression, _, _ in searches.values():
        candidates.perfect |= regression.perfect
        candidates.passed_over |= regression.passed_over
        candidates.first_failure = candidates.first_failure or regression.first_failure
        candidates.extra_work += regression.work
    if candidates.value(terms) == math.inf:  # each regression has a fit, but the joint model none
        narrow = replace(lattice, admits=terms.__contains__)
        return Stepwise(candidates, narrow, "forward").run(lattice.least)
    least = lattice.least
    moves = [
        Move(action, frozenset(), candidates.value(model), model)
        for action, model in (("start", least), ("jump", terms))
    ]
    alternatives = [(gap, terms ^ {frozenset(names)}) for gap, names in closest if gap < math.inf]
    return Outcome(terms, moves, alternatives, "neighbourhoods")
