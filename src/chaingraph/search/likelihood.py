"""The search by likelihood: a model for each block of an order, given the blocks before it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial

from chaingraph.data.dataset import Data
from chaingraph.errors import DataError, listing
from chaingraph.families.base import Fit
from chaingraph.families.protocol import FitSettings
from chaingraph.families.workspace import Workspace
from chaingraph.fitting.complete import fit_resolved
from chaingraph.fitting.incomplete.assembly import fit_incomplete
from chaingraph.fitting.incomplete.data import IncompleteData
from chaingraph.notes import Note, inform
from chaingraph.search.blocks import BlockSearch, block_searches
from chaingraph.search.bootstrap import repeated
from chaingraph.search.chosen import Selection
from chaingraph.search.collapsible import marginal_tests
from chaingraph.search.incomplete import em_searches, never_together
from chaingraph.search.lattice import Terms
from chaingraph.search.rules import Rules
from chaingraph.structure.chain import AnyModel, Chain
from chaingraph.structure.model import Model


@dataclass(frozen=True)
class LikelihoodSelection(Selection):
    """The searches of all blocks, and what follows from them."""

    pooled: Data | None = None  # under EM, the data as the chosen model completes them
    em_work: float = 0.0

    @classmethod
    def run(cls, data: Data, rules: Rules) -> "LikelihoodSelection":
        responses, workspace = rules.variables - rules.given, Workspace(data)
        if rules.strategy == "collapsible":
            rows = workspace.on(rules.variables)
            search = BlockSearch.run(responses, rules.given, rows, rules, rules.reached[1:-1])
            return cls(workspace, rules, [search])
        if rules.missing == "drop":
            return cls(workspace, rules, block_searches(workspace, rules))
        incomplete = IncompleteData.of(data, responses, rules.given)
        apart = never_together(incomplete, rules.given)
        if impossible := sorted(map(sorted, apart & rules.kept)):
            raise DataError(
                f"{listing(impossible[0])} have no edge that the data identify, so it cannot be "
                "kept."
            )
        rules = replace(rules, forbidden=rules.forbidden | apart)
        searches, pooled, work = em_searches(incomplete, rules)
        return cls(workspace, rules, searches, apart, pooled, work)

    @property
    def _collapsible(self) -> Model | None:
        """The one joint model, if the strategy was to search among those."""
        first = self.searches[0]
        if self.rules.strategy != "collapsible":
            return None
        return first.candidates.interaction(first.outcome.terms)

    @cached_property
    def model(self) -> AnyModel:
        data = self.data
        if joint := self._collapsible:
            return joint.as_chain(self.rules.blocks) or joint
        if not self.rules.ordered:
            return self.searches[0].model
        steps = [search.model for search in self.searches]
        return Chain.from_steps(steps, frozenset(data.continuous), frozenset(data.ordinal))

    @cached_property
    def edges(self) -> Terms:
        return frozenset(map(frozenset, self.model.graph.edges))

    @cached_property
    def fit(self) -> Fit[AnyModel]:
        rules, workspace, tests = self.rules, self.workspace, None
        if joint := self._collapsible:
            workspace = self.searches[0].candidates.workspace
            tests = marginal_tests(joint, rules.reached[1:-1], workspace.data)
        settings = FitSettings(rules.variance, rules.vcov)
        if rules.missing == "em":
            fit = fit_incomplete(self.model, workspace.data, settings)
        else:
            fit = fit_resolved(self.model, workspace, settings)
        return self._annotated(
            replace(fit, marginal_tests=tests),
            [search.path() for search in self.searches],
            [search.rivals() for search in self.searches],
        )

    @cached_property
    def work(self) -> float:
        """What the searches cost. See `effort`."""
        return self.em_work + sum(search.candidates.work for search in self.searches)

    @property
    def description(self) -> Note:
        """Which models were searched, how, and by what criterion."""
        spaces = self._spaces
        criterion = "test" if self.rules.tests else self.rules.criterion
        return inform("search", criterion=criterion, alpha=self.rules.alpha, spaces=spaces)

    @cached_property
    def warnings(self) -> list[Note]:
        notes = [
            inform("variances freed", search.block)
            for search in self.searches
            if search.candidates.rules.heterogeneous and not self.rules.heterogeneous
        ]
        return [*notes, *self._doubts]

    @property
    def choices(self) -> list[Note]:
        """Notes on why the search is this one, and on responses that left their blocks."""
        block_of = {name: frozenset(block) for block in self.rules.blocks for name in block}
        notes = [
            inform("regrouped", [name])
            for search in self.searches
            for name in search.block
            if block_of[name] & search.candidates.earlier
        ]
        if obstacle := self.rules.obstacle:
            notes.insert(0, inform("not by regressions", obstacle=obstacle))
        return notes

    def resampled_graphs(
        self, resamples: int, seed: int, jobs: int | None
    ) -> Iterable[Terms | None]:
        search = partial(_edges, self.rules)
        return repeated(search, self.data, resamples, seed, jobs, self.work)


def _edges(rules: Rules, data: Data) -> Terms:
    return LikelihoodSelection.run(data, rules).edges
