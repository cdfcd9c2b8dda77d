"""`select`: a model for each block of an order, given the blocks before it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, Unpack

import pandas as pd

from chaingraph.data.dataset import Data
from chaingraph.data.reading import Source, as_data
from chaingraph.errors import listing
from chaingraph.families.base import Fit
from chaingraph.fitting.fitter import fit_resolved
from chaingraph.fitting.resolve import AnyModel, columns_of
from chaingraph.search.blocks import BlockSearch
from chaingraph.search.collapsible import marginal_tests
from chaingraph.search.lattice import Terms
from chaingraph.search.rules import Options, Rules
from chaingraph.structure.chain import Chain
from chaingraph.structure.model import Model
from chaingraph.structure.names import Variables


@dataclass(frozen=True)
class Selection:
    """The searches of all blocks, and what follows from them."""

    data: Data
    rules: Rules
    searches: Sequence[BlockSearch]

    @classmethod
    def run(cls, data: Data, rules: Rules) -> "Selection":
        reached = _reached(rules)
        if rules.strategy == "collapsible":
            rows, responses = data.complete(rules.variables), rules.variables - rules.given
            search = BlockSearch.run(responses, rules.given, rows, rules, reached[1:-1])
            return cls(data, rules, [search])
        searches = []
        for earlier, upto in pairwise(reached):
            search = BlockSearch.run(upto - earlier, earlier, data.complete(upto), rules)
            searches += search.uncurled() if rules.ordered else [search]
        return cls(data, rules, searches)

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
            tests = marginal_tests(first.model, _reached(self.rules)[1:-1], data)
        fit = fit_resolved(self.model, data, self.rules.variance)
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
        return sum(search.candidates.work for search in self.searches)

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
        return [warning for search in self.searches for warning in search.doubts.warnings()]


def select(data: Source, **options: Unpack[Options]) -> Any:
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
    """
    data = as_data(data)
    return Selection.run(data, Rules.of(data, options)).fit


def _reached(rules: Rules) -> list[Variables]:
    return list(accumulate(rules.blocks, frozenset.union, initial=rules.given))
