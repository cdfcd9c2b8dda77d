"""The search for one block's model, given the blocks before it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations, pairwise

import pandas as pd

from chaingraph.data.dataset import Data
from chaingraph.errors import DataError, TooLargeError, listing
from chaingraph.families.conditionals import Monomial
from chaingraph.families.workspace import Workspace
from chaingraph.fitting.scoring import components_of
from chaingraph.notes import inform
from chaingraph.progress import tracked
from chaingraph.search.candidates import Candidates
from chaingraph.search.chordal import ChordalSearch, least_decomposable
from chaingraph.search.doubts import Doubts
from chaingraph.search.havranek import simplest_accepted
from chaingraph.search.lattice import Terms, term_text
from chaingraph.search.neighbourhoods import by_neighbourhoods
from chaingraph.search.rules import Rules
from chaingraph.search.stepwise import MOST_SPELT_OUT, TIE, Outcome, Stepwise
from chaingraph.structure.chain import Step
from chaingraph.structure.names import Variables

_MOST_DISCRETE, _MOST_RESPONSES = 20, 150  # in a block, past which the default is decomposable
_MOST_JOINT_PAIRS, _MOST_MIXED_PAIRS = 66, 21  # past which each response has its regression
_MOST_JOINT_WORK = 100_000  # pairs times rows
_MOST_PRODUCT_WORK = 4_000_000  # products times rows


@dataclass(frozen=True)
class BlockSearch:
    """A finished search."""

    candidates: Candidates
    outcome: Outcome

    @classmethod
    def run(
        cls,
        block: Variables,
        earlier: Variables,
        workspace: Workspace,
        rules: Rules,
        margins: Sequence[Variables] = (),
    ) -> "BlockSearch":
        """Search on data that are complete, and hold only these variables."""
        workspace = workspace.seeing(workspace.data.tabulated())
        space = rules.space or _default_space(block, earlier, workspace.data, rules)
        candidates = Candidates(block, earlier, workspace, rules, space, margins)
        outcome = _searched(candidates)
        candidates.forget_screens()
        search = cls(candidates, outcome)
        if rules.heterogeneous and candidates.first_failure:
            # One tiny cell bars every term that lets its variance differ, and the means with it.
            equal = cls.run(block, earlier, workspace, replace(rules, variance="homogeneous"))
            if equal.value < search.value - TIE:
                equal.candidates.passed_over |= candidates.passed_over
                equal.candidates.first_failure = inform(
                    "so variances are equal", reason=candidates.first_failure
                )
                return equal
        return search

    @property
    def block(self) -> Variables:
        return self.candidates.block

    @cached_property
    def model(self) -> Step:
        return self.candidates.model(self.outcome.terms)

    @property
    def value(self) -> float:
        return self.candidates.value(self.outcome.terms)

    @property
    def doubts(self) -> Doubts:
        return Doubts(self.candidates, self.outcome.terms)

    def path(self) -> pd.DataFrame:
        rules, name = self.candidates.rules, listing(self.block)
        rows = [
            (name, m.action, term_text(m.term), m.value, m.p_value, self._text(m.terms))
            for m in self.outcome.moves
        ]
        columns = ["block", "action", "term", rules.measure, "p_value", "model"]
        path = pd.DataFrame(rows, columns=columns)
        return path.astype({"p_value": float}) if rules.tests else path.drop(columns="p_value")

    def rivals(self) -> pd.DataFrame:
        def listed(terms: Terms) -> str:
            return ", ".join(sorted(map(term_text, terms), key=lambda text: (len(text), text)))

        name, chosen = listing(self.block), self.outcome.terms
        rows = [
            (name, listed(other - chosen), listed(chosen - other), distance, self._text(other))
            for distance, other in self.outcome.rivals
        ]
        rivals = pd.DataFrame(rows, columns=["block", "adds", "drops", "distance", "model"])
        return rivals.astype({"distance": float})

    def split_off_non_linear_responses(self) -> list["BlockSearch"]:
        """The block, less any responses that do better in regressions of their own after it.

        An interaction model has no curves, so it would miss a U-shaped dependence altogether.
        """
        candidates = self.candidates
        if (
            len(candidates.block) < 2
            or candidates.rules.heterogeneous
            or candidates.space != "hierarchical"
        ):
            return [self]
        gain, name = max(self._hidden_gains(), default=(0.0, ""))
        candidates.forget_screens()
        if gain <= 0:
            return [self]
        rest, before = candidates.block - {name}, (candidates.block | candidates.earlier) - {name}
        parts = BlockSearch.run(
            rest, candidates.earlier, candidates.workspace.on(before), candidates.rules
        ).split_off_non_linear_responses()
        parts.append(
            BlockSearch.run(frozenset([name]), before, candidates.workspace, candidates.rules)
        )
        return parts if sum(part.value for part in parts) < self.value else [self]

    def _hidden_gains(self) -> Iterator[tuple[float, str]]:
        """Yield what squares and products across absent edges gain, less the price of looking."""
        candidates, data = self.candidates, self.candidates.data
        numeric = frozenset(() if data.summarised else data.continuous)
        variables = candidates.lattice.variables
        work = len(candidates.block) * math.comb(len(variables), 2) * len(data.table)
        for name in candidates.block if numeric else ():
            others = [
                v for v in variables - {name} if candidates.lattice.admits(frozenset([name, v]))
            ]
            absent = set(others) - self.model.adjacency[name]
            trials: list[list[Monomial]] = [[(v,), (v, v)] for v in absent & numeric]
            trials += [
                [(u,), (v,), (u, v)]
                for u, v in combinations(others if work <= _MOST_PRODUCT_WORK else (), 2)
                if absent & {u, v} and numeric & {u, v}
            ]
            if trials and (tests := candidates.screen(name, self.outcome.terms)):
                looking = 2 * math.log(len(trials) * len(candidates.block))
                for trial in trials:
                    tests.prepare(
                        columns := tests.columns(trial), partial(map, tests.columns, trials)
                    )
                    try:
                        test = tests.added(columns)
                    except TooLargeError:
                        candidates.passed_over.add("too large")
                    else:
                        yield tests.as_ratio(test) - candidates.penalty * test.df - looking, name

    def _text(self, terms: Terms | None) -> str | None:
        if terms is None or len(self.candidates.data.variables) > MOST_SPELT_OUT:
            return None
        return str(self.candidates.model(terms))


def block_searches(workspace: Workspace, rules: Rules) -> list[BlockSearch]:
    """Search each block on the rows that are complete on it and on those before it."""
    searches = []
    for earlier, upto in tracked(pairwise(rules.reached), len(rules.blocks), "Blocks"):
        search = BlockSearch.run(upto - earlier, earlier, workspace.on(upto), rules)
        searches += search.split_off_non_linear_responses() if rules.ordered else [search]
    return searches


def _default_space(block: Variables, earlier: Variables, data: Data, rules: Rules) -> str:
    if rules.search == "edwards-havranek":
        return "graphical"
    discrete = block & data.sizes.keys()
    possible = not (discrete and earlier - data.sizes.keys()) and not rules.kept
    large = len(discrete) > _MOST_DISCRETE or len(block) > _MOST_RESPONSES
    return "decomposable" if large and possible and not rules.by_moves else "hierarchical"


def _searched(candidates: Candidates) -> Outcome:
    rules, lattice, data = candidates.rules, candidates.lattice, candidates.data
    start = least_decomposable(candidates) if candidates.space == "decomposable" else lattice.least
    # If even the least model has no fit, its own error says why.
    candidates.score(components_of(candidates.model(start), data))
    if candidates.value(start) == math.inf:
        raise DataError(
            f"The kept edges of {listing(candidates.block)} force a model that is forbidden or not "
            "decomposable. Keep fewer, or use another space or strategy."
        )
    if rules.search == "edwards-havranek":
        return simplest_accepted(candidates)
    plain = not (rules.by_moves or candidates.margins or data.zeros.scopes)
    pairs = lattice.count(2)
    if candidates.space == "decomposable" and plain:
        if rules.search in ("forward", "both") or (rules.search is None and pairs > 3):
            return ChordalSearch(candidates, start).run(drops=rules.search != "forward")
    elif candidates.space == "hierarchical" and plain and rules.search is None:
        mixed = data.continuous and candidates.block & data.sizes.keys()
        long = data.continuous and pairs > 10 and pairs * len(data.table) > _MOST_JOINT_WORK
        most = _MOST_MIXED_PAIRS if mixed else _MOST_JOINT_PAIRS
        if len(candidates.block) > 1 and (pairs > most or long):
            return by_neighbourhoods(candidates)
    return Stepwise(candidates, lattice, rules.search).run(start)
