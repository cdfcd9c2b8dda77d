"""`select`: a model for each block of an order, given the blocks before it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Unpack

import pandas as pd

from chaingraph.data.dataset import Data
from chaingraph.data.reading import Source, as_data
from chaingraph.display.progress import shown
from chaingraph.errors import DataError, listing
from chaingraph.families.base import Fit
from chaingraph.fitting.complete import fit_resolved
from chaingraph.fitting.incomplete.assembly import fit_incomplete
from chaingraph.fitting.incomplete.sample import Sample
from chaingraph.fitting.resolve import AnyModel, columns_of
from chaingraph.search.blocks import BlockSearch, block_searches
from chaingraph.search.collapsible import marginal_tests
from chaingraph.search.incomplete import em_searches, never_together
from chaingraph.search.lattice import Terms
from chaingraph.search.rules import Rules, SearchOptions
from chaingraph.structure.chain import Chain
from chaingraph.structure.model import Model


@dataclass(frozen=True)
class Selection:
    """The searches of all blocks, and what follows from them."""

    data: Data
    rules: Rules
    searches: Sequence[BlockSearch]
    pooled: Data | None = None  # under EM, the data as the chosen model completes them
    apart: Terms = frozenset()  # under EM, the pairs that are never seen together
    em_work: float = 0.0

    @classmethod
    def run(cls, data: Data, rules: Rules) -> "Selection":
        responses = rules.variables - rules.given
        if rules.strategy == "collapsible":
            rows = data.complete(rules.variables)
            search = BlockSearch.run(responses, rules.given, rows, rules, rules.reached[1:-1])
            return cls(data, rules, [search])
        if rules.missing == "drop":
            return cls(data, rules, block_searches(data, rules))
        sample = Sample.of(data, responses, rules.given)
        apart = never_together(sample, rules.given)
        for pair in sorted(apart & rules.kept, key=sorted):
            raise DataError(
                f"{listing(pair)} have no edge that the data identify, so it cannot be kept."
            )
        rules = replace(rules, forbidden=rules.forbidden | apart)
        searches, pooled, work = em_searches(sample, rules)
        return cls(data, rules, searches, pooled, apart, work)

    @cached_property
    def model(self) -> AnyModel:
        first, data = self.searches[0].model, self.data
        if isinstance(first, Model) and self.rules.strategy == "collapsible":
            return first.as_chain(self.rules.blocks) or first
        if not self.rules.ordered:
            return first
        steps = [search.model for search in self.searches]
        return Chain.from_steps(steps, frozenset(data.continuous), frozenset(data.ordinal))

    @cached_property
    def edges(self) -> Terms:
        return frozenset(map(frozenset, self.model.graph.edges))

    @cached_property
    def fit(self) -> Fit[AnyModel]:
        data, first, tests = self.data, self.searches[0], None
        if isinstance(first.model, Model) and self.rules.strategy == "collapsible":
            data = first.candidates.data
            tests = marginal_tests(first.model, self.rules.reached[1:-1], data)
        fitter = fit_incomplete if self.rules.missing == "em" else fit_resolved
        fit = fitter(self.model, data, self.rules.variance)
        remarks = [f"Chosen by {self.rules.words}, among {self.description}.", *self.regrouped]
        if self.left_out:
            remarks.append(
                f"Left out, because the order does not name them: {listing(self.left_out, 40)}."
            )
        return replace(
            fit,
            path=pd.concat([search.path() for search in self.searches], ignore_index=True),
            rivals=pd.concat([search.rivals() for search in self.searches], ignore_index=True),
            marginal_tests=tests,
            data_notes=[*self.warnings, *remarks, *fit.data_notes],
        )

    @cached_property
    def work(self) -> float:
        """What the searches cost. See `effort`."""
        return self.em_work + sum(search.candidates.work for search in self.searches)

    @property
    def description(self) -> str:
        """Which models were searched, and how."""
        spaces: dict[str, list[BlockSearch]] = {}
        for search in self.searches:
            spaces.setdefault(search.candidates.space, []).append(search)
        words = []
        for space, searches in spaces.items():
            ways = list(dict.fromkeys(search.way for search in searches))
            names = frozenset[str]().union(*(search.block for search in searches))
            whose = f" for {listing(names, 4)}" * (len(spaces) > 1)
            words.append(f"{space} models{whose}, by {listing(ways, last='or')}")
        return "; ".join(words)

    @property
    def regrouped(self) -> list[str]:
        """Sentences on the responses that were taken out of their blocks."""
        block_of = {name: frozenset(block) for block in self.rules.blocks for name in block}
        return [
            f"{name} depends on others through a curve or a product, so it has a regression of its "
            "own after the rest of its block. Arrows to it from that block do not show a direction."
            for search in self.searches
            for name in search.block
            if block_of[name] & search.candidates.earlier
        ]

    @property
    def left_out(self) -> list[str]:
        return [name for name in columns_of(self.data).names if name not in self.rules.variables]

    @cached_property
    def warnings(self) -> list[str]:
        pairs = listing((" with ".join(pair) for pair in sorted(map(sorted, self.apart))), 6)
        apart = (
            f"Never seen together, or at only one level: {pairs}. No edge is identified, so none "
            "was tried, and the other figures assume that there is none."
        )
        found = [warning for search in self.searches for warning in search.doubts.warnings()]
        unequal = [
            f"Values are missing, so for {listing(search.block)} variances that differ between "
            "cells were tried too, and fit better. variance='homogeneous' keeps them equal."
            for search in self.searches
            if search.candidates.rules.heterogeneous and not self.rules.heterogeneous
        ]
        return [apart] * bool(pairs) + unequal + found


@shown("Selecting")
def select(data: Source, **options: Unpack[SearchOptions]) -> Any:
    """Choose a model for each block, and return its fit with the `path` taken and its `rivals`.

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
        missing: "drop" (the default), or "em" to judge each model on every value that was seen.
    """
    data = as_data(data)
    return Selection.run(data, Rules.of(data, options)).fit
