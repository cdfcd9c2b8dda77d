"""The options of a search, checked."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate
from typing import TypedDict

from chaingraph.data.dataset import Data
from chaingraph.errors import ModelError, check_choice, is_among, listing
from chaingraph.families.covariance import settled_vcov
from chaingraph.fitting.resolve import WAYS_WITH_MISSING, columns_of
from chaingraph.search.lattice import Terms
from chaingraph.structure.hierarchy import VARIANCES
from chaingraph.structure.names import Names, Order, Variables, read_names, read_order

CRITERIA = ("bic", "aic", "ebic", "test")
SPACES = ("hierarchical", "graphical", "decomposable")
SEARCHES = ("both", "forward", "backward", "exhaustive", "edwards-havranek")
STRATEGIES = ("stepwise", "collapsible")


class SearchOptions(TypedDict, total=False):
    """What `select`, `analyse` and `stability` take. See `select`."""

    order: Order | None
    given: Names
    criterion: str
    alpha: float | None
    space: str | None
    search: str | None
    variance: str | None
    strategy: str
    keep: Iterable[Names] | None
    forbid: Iterable[Names] | None
    missing: str
    vcov: str | None


@dataclass(frozen=True)
class Rules:
    blocks: tuple[tuple[str, ...], ...]
    ordered: bool
    given: Variables
    criterion: str
    alpha: float
    space: str | None
    search: str | None
    variance: str | None
    strategy: str
    kept: Terms
    forbidden: Terms
    missing: str
    vcov: str | None
    designed: bool = False  # the criterion then judges each move by its test under the design

    @classmethod
    def of(cls, data: Data, options: SearchOptions) -> "Rules":
        for option in options:
            check_choice("option", option, SearchOptions.__annotations__)
        columns, order = columns_of(data), options.get("order")
        given = frozenset(read_names(options.get("given", ()), columns))
        whole = [[name for name in data.variables if name not in given]]
        if order is None and not whole[0]:
            raise ModelError("Every variable is given, so none is left to model. Give fewer.")
        blocks = read_order(whole if order is None else order, columns)
        if twice := given.intersection(name for block in blocks for name in block):
            raise ModelError(f"{listing(twice)} is both given and in the order. List it once.")
        used, alpha = given.union(*blocks), options.get("alpha")
        rules = cls(
            blocks=blocks,
            ordered=order is not None,
            given=given,
            criterion=options.get("criterion", "bic"),
            alpha=0.05 if alpha is None else alpha,
            space=options.get("space"),
            search=options.get("search"),
            variance=options.get("variance"),
            strategy=options.get("strategy", "stepwise"),
            kept=_pairs(options.get("keep"), "keep", data, used, given),
            forbidden=_pairs(options.get("forbid"), "forbid", data, used, given),
            missing=options.get("missing", "drop"),
            vcov=settled_vcov(options.get("vcov"), data),
            designed=data.design is not None,
        )
        rules._check(data)
        if alpha is not None and not rules.tests:
            raise ModelError(
                "`alpha` is the level of tests. Add criterion='test', or leave it out."
            )
        return rules

    @property
    def variables(self) -> Variables:
        return self.given.union(*self.blocks)

    @property
    def reached(self) -> list[Variables]:
        """The given variables, and then with each block in turn."""
        return list(accumulate(self.blocks, frozenset.union, initial=self.given))

    @property
    def heterogeneous(self) -> bool:
        return self.variance == "heterogeneous"

    @property
    def tests(self) -> bool:
        return self.criterion == "test" or self.search == "edwards-havranek"

    @property
    def by_moves(self) -> bool:
        """Whether only a model and its neighbour can be compared, and not any two models."""
        return self.tests or self.designed

    @property
    def measure(self) -> str:
        """The criterion by which whole models are ranked. Tests rank none."""
        return "bic" if self.criterion == "test" else self.criterion

    def penalty(self, n: int, variables: int) -> float:
        """The price of a parameter. Extended BIC has γ = ½ (Foygel & Drton 2010)."""
        if self.measure == "aic":
            return 2.0
        return math.log(n) + 2 * math.log(variables) * (self.measure == "ebic")

    def _check(self, data: Data) -> None:
        check_choice("criterion", self.criterion, CRITERIA)
        check_choice("strategy", self.strategy, STRATEGIES)
        check_choice("way with missing values", self.missing, WAYS_WITH_MISSING)
        if (self.strategy, self.missing) == ("collapsible", "em"):
            raise ModelError(
                "strategy='collapsible' tests in margins, which does not hold with missing='em'. "
                "Use 'stepwise'."
            )
        undesigned = {
            "strategy": "collapsible",
            "search": "exhaustive",
            "vcov": "model",
        }
        for option, value in undesigned.items():
            if is_among(getattr(self, option), [value]):
                data.check_has_no_design(f"A search with {option}={value!r}")
        named = {"variance": VARIANCES, "space": SPACES, "search": SEARCHES}
        for option, choices in named.items():
            if getattr(self, option) is not None:
                check_choice(option, getattr(self, option), choices)
        discrete = self.variables <= data.sizes.keys()
        if not isinstance(self.alpha, float) or not 0 < self.alpha < 1:
            raise ModelError(f"`alpha` lies between 0 and 1, such as 0.05, not {self.alpha!r}.")
        if self.variance and discrete:
            raise ModelError("`variance` applies only with a continuous variable. Leave it out.")
        if both := self.kept & self.forbidden:
            raise ModelError(
                f"The edge of {listing(min(map(sorted, both)))} is both kept and forbidden."
            )
        if self.strategy == "collapsible" and (len(self.blocks) < 2 or not discrete):
            raise ModelError(
                "strategy='collapsible' needs discrete variables, in two blocks or more. Use "
                "'stepwise'."
            )
        if (self.search, self.criterion) == ("exhaustive", "test"):
            raise ModelError(
                "Tests do not rank all models. Use search='edwards-havranek', or another criterion."
            )
        if self.search == "edwards-havranek" and self.space == "decomposable":
            raise ModelError(
                "The Edwards–Havránek procedure needs space='graphical' or 'hierarchical'."
            )


def _pairs(
    pairs: Iterable[Names] | None, option: str, data: Data, used: Variables, given: Variables
) -> Terms:
    pairs = () if pairs is None else pairs
    listed = [pairs] if isinstance(pairs, str) or not isinstance(pairs, Iterable) else pairs
    columns = columns_of(data)
    edges = frozenset(frozenset(read_names(pair, columns)) for pair in listed)
    for pair in sorted(edges, key=sorted):
        if len(pair) != 2:
            raise ModelError(
                f"`{option}` holds pairs of names, as in [('a', 'b')], not {sorted(pair)}."
            )
        if outside := pair - used:
            raise ModelError(
                f"`{option}` names {listing(outside)}, which is not in the order. Add it."
            )
        if pair <= given:
            raise ModelError(
                f"`{option}` joins {listing(pair)}, but both are only conditioned on. Leave the "
                "pair out."
            )
    return edges
