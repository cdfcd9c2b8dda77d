"""`select`: a model for each block of an order, given the blocks before it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Unpack

import pandas as pd

from chaingraph.data.dataset import Data
from chaingraph.data.reading import Source, as_data
from chaingraph.errors import DataError, listing
from chaingraph.families.base import Fit
from chaingraph.families.protocol import FitSettings
from chaingraph.families.workspace import Workspace
from chaingraph.fitting.complete import fit_resolved
from chaingraph.fitting.incomplete.assembly import fit_incomplete
from chaingraph.fitting.incomplete.data import IncompleteData
from chaingraph.fitting.resolve import columns_of
from chaingraph.notes import Note, caution, inform
from chaingraph.progress import shown
from chaingraph.search.blocks import BlockSearch, block_searches
from chaingraph.search.collapsible import marginal_tests
from chaingraph.search.incomplete import em_searches, never_together
from chaingraph.search.lattice import Terms
from chaingraph.search.rules import Rules, SearchOptions
from chaingraph.structure.chain import AnyModel, Chain
from chaingraph.structure.model import Model


@dataclass(frozen=True)
class Selection:
    """The searches of all blocks, and what follows from them."""

    workspace: Workspace
    rules: Rules
    searches: Sequence[BlockSearch]
    pooled: Data | None = None  # under EM, the data as the chosen model completes them
    apart: Terms = frozenset()  # under EM, the pairs that are never observed together
    em_work: float = 0.0

    @classmethod
    def run(cls, data: Data, rules: Rules) -> "Selection":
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
        return cls(workspace, rules, searches, pooled, apart, work)

    @property
    def data(self) -> Data:
        return self.workspace.data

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
        remarks = [inform("chosen", how=self.description), *self.regrouped]
        if self.left_out:
            remarks.append(inform("not in the order", self.left_out))
        return replace(
            fit,
            path=pd.concat([search.path() for search in self.searches], ignore_index=True),
            rivals=pd.concat([search.rivals() for search in self.searches], ignore_index=True),
            marginal_tests=tests,
            data_remarks=[*self.warnings, *remarks, *fit.data_remarks],
        )

    @cached_property
    def work(self) -> float:
        """What the searches cost. See `effort`."""
        return self.em_work + sum(search.candidates.work for search in self.searches)

    @property
    def description(self) -> Note:
        """Which models were searched, how, and by what criterion."""
        by_space: dict[str, list[BlockSearch]] = {}
        for search in self.searches:
            by_space.setdefault(search.candidates.space, []).append(search)
        spaces = [
            inform(
                "space",
                frozenset[str]().union(*(s.block for s in searches)) if len(by_space) > 1 else (),
                space=space,
                ways=list(dict.fromkeys(search.outcome.how for search in searches)),
            )
            for space, searches in by_space.items()
        ]
        criterion = "test" if self.rules.tests else self.rules.criterion
        return inform("search", criterion=criterion, alpha=self.rules.alpha, spaces=spaces)

    @property
    def regrouped(self) -> list[Note]:
        """Notes on the responses that were taken out of their blocks."""
        block_of = {name: frozenset(block) for block in self.rules.blocks for name in block}
        return [
            inform("regrouped", [name])
            for search in self.searches
            for name in search.block
            if block_of[name] & search.candidates.earlier
        ]

    @property
    def left_out(self) -> list[str]:
        return [name for name in columns_of(self.data).names if name not in self.rules.variables]

    @cached_property
    def warnings(self) -> list[Note]:
        pairs = [" with ".join(pair) for pair in sorted(map(sorted, self.apart))]
        notes = [caution("never together", pairs=pairs)] if pairs else []
        notes += [
            inform("variances freed", search.block)
            for search in self.searches
            if search.candidates.rules.heterogeneous and not self.rules.heterogeneous
        ]
        return notes + [warning for search in self.searches for warning in search.doubts.warnings()]


@shown("Selecting")
def select(data: Source, **options: Unpack[SearchOptions]) -> Fit[AnyModel]:
    """Choose a model for each block of variables, given the blocks before it, and fit it.

    Args:
        data: `Data`, a path or a dataframe.
        order: Blocks of variables, the explanatory first. Without it all form one block.
        given: Variables that are conditioned on, and not modelled.
        criterion: "bic" (the default), "aic", "ebic" for wide data, or "test".
        alpha: The level of the tests, by default 0.05.
        space: "hierarchical", "graphical" or "decomposable". By default it suits the block's size.
        search: "both", "forward", "backward", "exhaustive" or "edwards-havranek". By default both
            ways, and exhaustive where the models are few.
        variance: "heterogeneous" lets variances differ wherever means do.
        strategy: "stepwise" (the default) searches each block given the earlier ones. "collapsible"
            searches among log-linear models that are chains in the order.
        keep: Pairs of variables that must be joined.
        forbid: Pairs of variables that must not be.
        missing: "drop" (the default), or "em" to judge each model on every observed value.
        vcov: "robust" or "model", for the standard errors, as in `fit`. It does not change the
            model that is chosen.

    Returns:
        The fit of the chosen model, with the `path` that the search took and its `rivals`.

    Examples:
        >>> import chaingraph as cg
        >>> data = cg.example("admissions")
        >>> fit = cg.select(data, order="gender < department < admission")
        >>> fit.model.implies("admission", "gender", given="department")
        True
    """
    data = as_data(data, with_design=True)
    return Selection.run(data, Rules.of(data, options)).fit
