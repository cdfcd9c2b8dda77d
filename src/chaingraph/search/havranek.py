"""The procedure of Edwards and Havránek (1985): all the simplest models that fit.

If a model is accepted so are those that hold it, and if it is rejected so are those that it holds.
So few need a test.
"""

import math
from collections.abc import Iterable

from chaingraph.errors import DataError, TooLargeError, listing
from chaingraph.search.candidates import Candidates
from chaingraph.search.lattice import Lattice, Terms
from chaingraph.search.stepwise import Move, Outcome

_MOST_TERMS = 130
_MOST_MODELS = 1000  # tested, and waiting


def simplest_accepted(candidates: Candidates) -> Outcome:
    """Find the simplest accepted models. The best by the criterion is chosen over the others."""
    lattice, names = candidates.lattice, listing(candidates.block)
    greatest = lattice.layers(_MOST_TERMS)[-1]
    too_many = TooLargeError(
        f"There are too many models for {names} for the Edwards–Havránek procedure. Use "
        "search='both', space='graphical' or fewer variables."
    )
    if lattice.additions(greatest):
        raise too_many
    if candidates.value(greatest) == math.inf:
        raise DataError(
            f"The largest model for {names} cannot be fitted, so no other can be tested against "
            "it. Use search='both'."
        )
    moves = [Move("start", frozenset(), candidates.value(greatest), greatest)]
    accepted = {greatest}
    lowest, highest = {lattice.least}, _not_above(lattice, {greatest}, greatest)
    while low := lowest - _at_least(lowest, accepted):
        high = {model for model in highest if any(other <= model for other in low)}
        batch = high if len(high) <= len(low) else low
        for model in sorted(batch, key=lambda m: sorted(map(sorted, m))):
            if len(moves) + len(lowest) + len(highest) > _MOST_MODELS:
                raise too_many
            p_value = candidates.p_value(model, greatest)
            fits = p_value >= candidates.rules.alpha
            action = "accept" if fits else "reject"
            moves.append(Move(action, frozenset(), candidates.value(model), model, p_value))
            if fits:
                accepted.add(model)
                highest = _not_above(lattice, highest, model)
            else:
                lowest = _not_below(lattice, lowest, model)
    ranked = sorted(
        _minimal(accepted), key=lambda m: (round(candidates.value(m), 7), sorted(map(sorted, m)))
    )
    rivals = [(candidates.value(m) - candidates.value(ranked[0]), m) for m in ranked[1:]]
    return Outcome(ranked[0], moves, rivals, "edwards-havranek")


def _at_least(models: Iterable[Terms], bounds: set[Terms]) -> set[Terms]:
    return {model for model in models if any(bound <= model for bound in bounds)}


def _minimal(models: set[Terms]) -> set[Terms]:
    return {model for model in models if not any(other < model for other in models)}


def _not_below(lattice: Lattice, lowest: set[Terms], rejected: Terms) -> set[Terms]:
    """The least models that hold one of these and do not lie in the rejected one."""
    exits = [lattice.closure([term]) for term in lattice.additions(rejected)]
    inside = {model for model in lowest if model <= rejected}
    return _minimal(lowest - inside | {model | terms for model in inside for terms in exits})


def _not_above(lattice: Lattice, highest: set[Terms], accepted: Terms) -> set[Terms]:
    """The greatest models that lie in one of these and do not hold the accepted one."""
    holding = _at_least(highest, {accepted})
    remaining = highest - holding | {
        frozenset(term for term in model if dropped not in lattice.closure([term]))
        for model in holding
        for dropped in lattice.removals(accepted)
    }
    return {model for model in remaining if not any(model < other for other in remaining)}
