"""The search for one block's model, given the blocks before it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
import pandas as pd

from chaingraph.data.dataset import Data
from chaingraph.errors import DataError, PerfectFitError, TooLargeError, listing
from chaingraph.fitting.scoring import Scored, Scorer, parts_of
from chaingraph.search.collapsible import made_collapsible
from chaingraph.search.stepwise import Terms, TermSearch
from chaingraph.structure.expressions import Expression
from chaingraph.structure.model import Model
from chaingraph.structure.names import Variables
from chaingraph.structure.regression import Regression
from chaingraph.structure.terms import generated

_ENOUGH_TO_SUSPECT = 30  # rows; with fewer, groups may fail to overlap by chance


@dataclass(frozen=True)
class Rules:
    criterion: str
    heterogeneous: bool
    kept: Terms
    forbidden: Terms


@dataclass
class BlockSearch:
    block: Variables
    earlier: Variables
    data: Data  # complete on both
    rules: Rules
    margins: Sequence[Variables] = ()  # onto which every model must collapse
    _perfect: set[Variables] = field(default_factory=set)
    _passed_over: set[str] = field(default_factory=set)

    def run(self) -> tuple[Scored, pd.DataFrame]:
        """The chosen model, and the moves that led to it."""
        variables, scorer = self.block | self.earlier, Scorer(self.data)
        kept = frozenset(p for p in self.rules.kept if p & self.block and p <= variables)
        least = self._model(kept | {frozenset([name]) for name in self.block})
        baseline = scorer(parts_of(least, self.data)).loglik
        penalty = math.log(self.data.n) if self.rules.criterion == "bic" else 2.0

        def criterion(terms: Terms) -> float:
            model = self._model(terms)
            if self.margins and any(
                max(pair) in model.adjacency[min(pair)] for pair in self.rules.forbidden
            ):
                return math.inf
            try:
                loglik, dimension = scorer(parts_of(model, self.data))
            except PerfectFitError as error:
                self._perfect.add(error.variables)
            except TooLargeError:
                self._passed_over.add("were too large to fit")
            except DataError:
                self._passed_over.add("have no maximum with so few people")
            else:
                if not (self.block <= self.data.sizes.keys() and loglik > -1e-6 > baseline):
                    return penalty * dimension - 2 * loglik
                # With a parameter for every second person, a perfect fit says nothing.
                if dimension < self.data.n / 2:
                    self._perfect.add(frozenset().union(*terms))
            return math.inf

        terms, moves = TermSearch(self.block, variables, criterion, self._admits, kept).best()
        rows = [
            (
                listing(self.block),
                m.action,
                ":".join(sorted(m.term)),
                m.criterion,
                str(self._model(m.terms)),
            )
            for m in moves
        ]
        columns = ["block", "action", "term", self.rules.criterion, "model"]
        return self._model(terms), pd.DataFrame(rows, columns=columns)

    @property
    def exact_relations(self) -> list[Variables]:
        """The smallest sets of variables among which a model would have fitted perfectly."""
        smallest = (a for a in self._perfect if not any(b < a for b in self._perfect))
        return sorted(smallest, key=lambda names: (len(names), sorted(names)))

    @property
    def ties(self) -> list[Variables]:
        return [scope for scope in self.data.zeros.scopes if scope & self.block and len(scope) > 1]

    @property
    def constants(self) -> list[str]:
        return [name for name, size in self.data.sizes.items() if size == 1]

    @property
    def unsettled(self) -> Terms:
        """Pairs that may lack an edge without the data having said that they are independent."""
        doubtful = set(self.constants).union(*self.exact_relations)
        pairs = {frozenset([u, v]) for u in self.block for v in self.data.variables if u != v}
        return frozenset(p for p in pairs if p & doubtful or any(p <= tie for tie in self.ties))

    def warnings(self) -> list[str]:
        found = [
            f"{exact_relation(names, self.block)} Either one was made from the others, and should "
            "be left out, or the dependence is too strong for these data to measure. A perfect fit "
            "is never selected, so the model shown omits it and may credit other variables instead."
            for names in self.exact_relations[:3]
        ]
        found += [
            f"{name} is {self.data.variables[name].labels[0]} in all the rows used for "
            f"{listing(self.block)}, so they say nothing about it."
            for name in self.constants
            if self.data.losses
        ]
        found += [
            f"The levels of {discrete} are intervals of {numeric}, so it may have been cut from "
            "it. If so, leave one of them out."
            for discrete, numeric in self._cuts()
            if frozenset([discrete, numeric]) not in self._perfect
        ]
        return found + [
            f"Some models for {listing(self.block)} {reason}, and were passed over."
            for reason in sorted(self._passed_over)
        ]

    def _cuts(self) -> Iterator[tuple[str, str]]:
        table = self.data.table
        for numeric in self.data.continuous if len(table) >= _ENOUGH_TO_SUSPECT else ():
            rows = np.argsort(table.columns[numeric], kind="stable")
            for discrete, size in self.data.sizes.items():
                if size > 1 and self.block & {discrete, numeric}:
                    changes = np.count_nonzero(np.diff(table.columns[discrete][rows]))
                    if changes < size and len(table.margin([discrete, numeric])) == len(
                        table.margin([numeric])
                    ):
                        yield discrete, numeric

    def _admits(self, term: Variables) -> bool:
        pairs = (frozenset(pair) for pair in combinations(term, 2) if self.block.intersection(pair))
        if not self.rules.forbidden.isdisjoint(pairs) or term.intersection(self.constants):
            return False
        if self._is_regression:
            return len(term) <= 2 or not self.data.summarised
        numeric = len(term.difference(self.data.sizes))
        return numeric < 2 or (numeric == 2 and (len(term) == 2 or self.rules.heterogeneous))

    @property
    def _is_regression(self) -> bool:
        """Whether the block is one variable that an interaction model does not serve as well."""
        name = min(self.block)
        if (
            len(self.block) > 1
            or name in self.constants
            or any(name in s for s in self.data.zeros.scopes)
        ):
            return False
        if self.data.variables[name].ordinal and self.data.sizes[name] > 2:
            return True
        return bool(self.data.continuous) and not self.rules.heterogeneous

    def _model(self, terms: Terms) -> Scored:
        if not self._is_regression:
            continuous = frozenset(self.data.continuous)
            own = generated(terms, continuous, self.rules.heterogeneous)
            return made_collapsible(Model.from_terms(own, self.earlier, continuous), self.margins)
        position = {name: index for index, name in enumerate(self.data.variables)}
        products = sorted(sorted(position[name] for name in term - self.block) for term in terms)
        factors = [Expression.of(name) for name in self.data.variables]
        written = [tuple(factors[index] for index in product) for product in products]
        return Regression.from_terms(Expression.of(min(self.block)), written, given=self.earlier)


def exact_relation(names: Variables, block: Variables) -> str:
    if names <= block:
        return f"{listing(names)} are exact functions of one another."
    return f"{listing(names & block)} can be predicted perfectly from {listing(names - block)}."
