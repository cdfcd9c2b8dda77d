"""`select`: a model for each block of an order, given the blocks before it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

import pandas as pd

from chaingraph.data.dataset import Data
from chaingraph.data.reading import Source, as_data
from chaingraph.errors import (
    DataError,
    ModelError,
    PerfectFitError,
    TooLargeError,
    check_choice,
    listing,
)
from chaingraph.families.base import Fit
from chaingraph.fitting.fitter import fit_resolved
from chaingraph.fitting.resolve import AnyModel, columns_of
from chaingraph.fitting.scoring import Scorer, parts_of
from chaingraph.search.stepwise import Terms, TermSearch
from chaingraph.structure.chain import Chain, Step
from chaingraph.structure.expressions import Expression
from chaingraph.structure.model import Model
from chaingraph.structure.names import Names, Order, Variables, read_names, read_order
from chaingraph.structure.regression import Regression
from chaingraph.structure.terms import Term

CRITERIA = ("bic", "aic")
Pairs = Iterable[Names]


@dataclass(frozen=True)
class Selection:
    """A chosen fit, with what the search did not model and what it refused."""

    fit: Fit[AnyModel]
    blocks: tuple[tuple[str, ...], ...]
    criterion: str
    left_out: list[str]
    warnings: list[str]
    unsettled: frozenset[Variables]  # pairs whose edge is absent without the data having said so


def select(
    data: Source,
    *,
    order: Order | None = None,
    given: Names = (),
    criterion: str = "bic",
    space: str | None = None,
    keep: Pairs = (),
    forbid: Pairs = (),
) -> Any:
    """Choose a model for each block, term by term, and return its fit with the `path` taken.

    Args:
        data: `Data`, a path or a dataframe.
        order: Blocks of variables, the explanatory first. Without it all form one block.
        given: Variables that are conditioned on, and not modelled.
        criterion: "bic" or "aic".
        space: "hierarchical": any terms, each with those below it.
        keep: Pairs of variables that must be joined.
        forbid: Pairs of variables that must not be.
    """
    return choose(as_data(data), order, given, criterion, space, keep, forbid).fit


def choose(
    data: Data,
    order: Order | None,
    given: Names,
    criterion: str,
    space: str | None,
    keep: Pairs,
    forbid: Pairs,
) -> Selection:
    check_choice("criterion", criterion, CRITERIA)
    check_choice("search space", space or "hierarchical", ["hierarchical"])
    fixed = frozenset(read_names(given, columns_of(data)))
    listed = read_order(
        [[n for n in data.variables if n not in fixed]] if order is None else order,
        columns_of(data),
    )
    if twice := fixed.intersection(name for block in listed for name in block):
        raise ModelError(f"{listing(twice)} is both given and in the order. List it once.")
    left_out = [name for name in data.variables if name not in fixed.union(*listed)]
    blocks, remarks = [frozenset(block) for block in listed], []
    if len(blocks) > 1 and _is_mixed(blocks[0], data):
        fixed |= blocks.pop(0)
    kept, forbidden = (
        _pairs(pairs, name, data, blocks, fixed)
        for name, pairs in [("keep", keep), ("forbid", forbid)]
    )
    if both := kept & forbidden:
        raise ModelError(
            f"The edge of {listing(min(map(sorted, both)))} is both kept and forbidden."
        )

    searches, earlier = [], fixed
    for block in blocks:
        searches.append(
            _BlockSearch(block, earlier, data.complete(earlier | block), criterion, kept, forbidden)
        )
        earlier |= block
    steps, paths = zip(*(search.run() for search in searches), strict=True)
    model = (
        steps[0]
        if order is None
        else Chain.from_steps(steps, frozenset(data.continuous), frozenset(data.ordinal))
    )
    warnings = [warning for search in searches for warning in search.warnings()]
    if left_out:
        remarks.append(f"Left out, because the order does not name them: {listing(left_out, 40)}.")
    remarks.append(f"Chosen term by term among hierarchical models, by {criterion.upper()}.")
    fit = fit_resolved(model, data)
    fit = replace(
        fit,
        path=pd.concat(paths, ignore_index=True),
        remarks=[*warnings, *fit.remarks],
        data_notes=[*remarks, *fit.data_notes],
    )
    unsettled = forbidden.union(*(search.unsettled for search in searches))
    return Selection(fit, listed, criterion, left_out, warnings, unsettled)


@dataclass
class _BlockSearch:
    block: Variables
    earlier: Variables
    data: Data
    criterion: str
    kept: Terms
    forbidden: Terms
    perfect: set[Variables] = field(default_factory=set)  # sets that predict the block exactly
    too_large: bool = False

    def run(self) -> tuple[Step, pd.DataFrame]:
        if _is_mixed(self.block, self.data):
            raise ModelError(
                f"The block of {listing(self.block)} holds a continuous variable beside others, "
                "and only a first block, which is then conditioned on, may do so. Give an order in "
                "which each later block is one variable or several discrete ones."
            )
        variables, scorer = self.block | self.earlier, Scorer(self.data)
        kept = frozenset(pair for pair in self.kept if pair & self.block and pair <= variables)
        least = self._model(kept | {frozenset([name]) for name in self.block})
        baseline = scorer(parts_of(least, self.data)).loglik
        penalty = math.log(self.data.n) if self.criterion == "bic" else 2.0

        def criterion(terms: Terms) -> float:
            try:
                loglik, dimension = scorer(parts_of(self._model(terms), self.data))
            except TooLargeError:
                self.too_large = True
                return math.inf
            except PerfectFitError:
                loglik, dimension = math.inf, len(terms)
            except DataError:  # more coefficients than people
                return math.inf
            discrete = self.block <= self.data.sizes.keys()
            if loglik == math.inf or (discrete and loglik > -1e-6 > baseline):
                if dimension < self.data.n / 2:
                    self.perfect.add(frozenset().union(*terms) - self.block)
                return math.inf
            return penalty * dimension - 2 * loglik

        terms, moves = TermSearch(self.block, variables, criterion, self._admits, kept).best()
        rows = [
            (listing(self.block), m.action, ":".join(sorted(m.term)), m.criterion) for m in moves
        ]
        return self._model(terms), pd.DataFrame(
            rows, columns=["block", "action", "term", self.criterion]
        )

    @property
    def unsettled(self) -> Terms:
        return frozenset(
            frozenset([u, v]) for found in self._smallest_perfect for u in found for v in self.block
        )

    def warnings(self) -> list[str]:
        found = [
            f"{listing(self.block)} is predicted perfectly by {listing(names)}: perhaps one was "
            "made from the other. A perfect fit is never selected, so the model shown leaves that "
            "dependence out. Remove one of these variables from the order."
            for names in self._smallest_perfect[:3]
        ]
        if self.too_large:
            found.append(
                f"Some models for {listing(self.block)} were too large to fit, and were passed "
                "over."
            )
        return found

    @property
    def _smallest_perfect(self) -> list[Variables]:
        return sorted((a for a in self.perfect if not any(b < a for b in self.perfect)), key=sorted)

    def _admits(self, term: Variables) -> bool:
        if any(
            frozenset(pair) in self.forbidden
            for pair in combinations(term, 2)
            if self.block.intersection(pair)
        ):
            return False
        if any(self.data.sizes.get(name) == 1 for name in term):
            return False
        return self._is_regression or len(term.difference(self.data.sizes)) <= 1

    @property
    def _is_regression(self) -> bool:
        """Whether the block is one variable that a log-linear model does not serve as well."""
        name = min(self.block)
        tied = any(name in scope for scope in self.data.zeros.scopes)
        if len(self.block) > 1 or self.data.sizes.get(name) == 1 or tied:
            return False
        return bool(self.data.continuous) or (
            self.data.variables[name].ordinal and self.data.sizes[name] > 2
        )

    def _model(self, terms: Terms) -> Step:
        continuous = frozenset(self.data.continuous)
        if not self._is_regression:
            own = (Term(term - continuous, tuple(term & continuous)) for term in terms)
            return Model.from_terms(own, self.earlier, continuous)
        position = {name: index for index, name in enumerate(self.data.variables)}
        products = sorted(sorted(position[name] for name in term - self.block) for term in terms)
        factors = [Expression.of(name) for name in self.data.variables]
        written = [tuple(factors[index] for index in product) for product in products]
        return Regression.from_terms(Expression.of(min(self.block)), written, given=self.earlier)


def _is_mixed(block: Variables, data: Data) -> bool:
    return len(block) > 1 and not block <= data.sizes.keys()


def _pairs(
    pairs: Pairs, option: str, data: Data, blocks: list[Variables], given: Variables
) -> Terms:
    listed = [pairs] if isinstance(pairs, str) else list(pairs)
    found = frozenset(frozenset(read_names(pair, columns_of(data))) for pair in listed)
    for pair in sorted(found, key=sorted):
        if len(pair) != 2:
            raise ModelError(
                f"`{option}` holds pairs of names, as in [('a', 'b')], not {sorted(pair)}."
            )
        if outside := pair - given.union(*blocks):
            raise ModelError(
                f"`{option}` names {listing(outside)}, which is not in the order. Add it."
            )
        if pair <= given:
            raise ModelError(
                f"`{option}` joins {listing(pair)}, but both are only conditioned on. Leave the "
                "pair out."
            )
    return found
