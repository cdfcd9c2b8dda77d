"""The options of a search, checked."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import TypedDict, cast

from chaingraph.data.dataset import Data
from chaingraph.errors import ModelError, check_choice, is_among, listing
from chaingraph.families.covariance import settled_vcov
from chaingraph.fitting.resolve import WAYS_WITH_MISSING, columns_of
from chaingraph.search.lattice import Terms
from chaingraph.structure.hierarchy import VARIANCES
from chaingraph.structure.names import Names, Order, Variables, read_names, read_order
from chaingraph.structure.regression import FAMILIES

CRITERIA = ("bic", "aic", "ebic", "test")
SPACES = ("hierarchical", "graphical", "decomposable")
SEARCHES = ("both", "forward", "backward", "exhaustive", "edwards-havranek")
STRATEGIES = ("stepwise", "collapsible")
LINES = ("solid", "dashed")
SHAPES = ("line", "curve")
_FAMILIES = (*FAMILIES, "ordinal", "nominal")
_OF_LIKELIHOOD = ("criterion", "space", "search", "variance", "strategy")
_OF_REGRESSIONS = ("family", "shape", "products")
_MOST_IN_A_BLOCK, _MOST_IN_ALL = 150, 400  # variables, for a regression of each on all the rest
_FEW_MISSING = 0.05  # values for each person
_MOST_NOMINAL, _MOST_NOMINAL_WORK = 50, 3e8  # variables, and rows times columns squared


class RegressionOptions(TypedDict, total=False):
    """The options of the regressions, which `effect` and `compare_groups` take too."""

    order: Order | None
    given: Names
    missing: str | None
    family: Mapping[str, str] | None
    shape: str | Mapping[str, str] | None
    products: bool | None


class SearchOptions(RegressionOptions, total=False):
    """What `select`, `analyse` and `stability` take. See `select`."""

    criterion: str | None
    alpha: float | None
    space: str | None
    search: str | None
    variance: str | None
    strategy: str | None
    keep: Iterable[Names] | None
    forbid: Iterable[Names] | None
    vcov: str | None
    lines: str | None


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
    adaptive: bool = False  # the search is the default one, by a regression for each variable
    obstacle: str | None = None  # why it is not, unless the options asked for another
    families: Mapping[str, str] = field(default_factory=dict)
    shapes: Mapping[str, str] = field(default_factory=dict)
    products: bool = True
    disordered: Variables = frozenset()  # whose levels were found not to respond in their order
    dashed: bool = False  # nothing is adjusted for the other responses of its block
    by: str | None = None  # a variable whose groups are to be compared
    left_out: tuple[str, ...] = ()  # the columns that the order did not name

    @classmethod
    def of(cls, data: Data, options: SearchOptions, regardless: bool = False) -> "Rules":
        """Check the options. `regardless` takes regressions whatever the size, and any zeros."""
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
        asked = {option: value for option, value in options.items() if value is not None}
        check_choice("kind of lines", asked.get("lines", "solid"), LINES)
        is_wide, is_stored = _is_wide(data, blocks, used), not data.table.in_memory
        obstacle = _asked_for_likelihood(asked) or (
            None if regardless else _obstacle(data, used, is_wide)
        )
        if obstacle and (needing := _needing_regressions(asked)):
            raise ModelError(
                f"{needing} belongs to the default search, which does not apply {obstacle}.",
                "Leave it out.",
            )
        extended = is_wide and asked.keys().isdisjoint(_OF_LIKELIHOOD) and data.n < 10 * len(used)
        shape, products = asked.get("shape", {}), asked.get("products", True)
        check_choice("value of `products`", products, (True, False))
        rules = cls(
            blocks=blocks,
            ordered=order is not None,
            given=given,
            criterion=_or(options.get("criterion"), "ebic" if extended else "bic"),
            alpha=0.05 if alpha is None else alpha,
            space=options.get("space"),
            search=options.get("search"),
            variance=options.get("variance"),
            strategy=_or(options.get("strategy"), "stepwise"),
            kept=_pairs(options.get("keep"), "keep", data, used, given),
            forbidden=_pairs(options.get("forbid"), "forbid", data, used, given),
            missing=_or(options.get("missing"), "drop" if obstacle or is_stored else "impute"),
            vcov=settled_vcov(options.get("vcov"), data),
            designed=data.design is not None,
            adaptive=not obstacle,
            obstacle=None if _asked_for_likelihood(asked) else obstacle,
            families=_by_variable("family", asked.get("family", {}), used, _FAMILIES),
            shapes=_by_variable(
                "shape",
                dict.fromkeys(used, shape) if isinstance(shape, str) else shape,
                used,
                SHAPES,
            ),
            products=bool(products),
            dashed=asked.get("lines") == "dashed",
            left_out=tuple(name for name in columns.names if name not in used),
        )
        rules._check(data)
        if alpha is not None and not rules.tests:
            raise ModelError(
                "`alpha` is the level of tests. Add criterion='test', or leave it out."
            )
        return rules

    @classmethod
    def by_regressions(cls, data: Data, options: RegressionOptions, what: str) -> "Rules":
        """Return the rules of a call that needs a regression for each variable."""
        for option in options:
            check_choice("option", option, RegressionOptions.__annotations__)
        check_choice("way with missing values", options.get("missing"), ("impute", "drop", None))
        data.check_has_people(f"{what} needs")
        return cls.of(data, cast(SearchOptions, options), regardless=True)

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
        check_choice("way with missing values", self.missing, ("impute", *WAYS_WITH_MISSING))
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


def _or(value: str | None, default: str) -> str:
    return default if value is None else value


def _asked_for_likelihood(asked: Mapping[str, object]) -> str | None:
    """Return the option that asks for a search by likelihood, if any does."""
    if is_among(asked.get("missing"), ["em"]):
        return "with missing='em'"
    return next((f"with `{option}`" for option in _OF_LIKELIHOOD if option in asked), None)


def _obstacle(data: Data, used: Variables, is_wide: bool) -> str | None:
    """Return why these data do not allow the default search, or None if they do."""
    reasons = {
        "to a covariance matrix": data.summarised,
        "with structural zeros": any(scope <= used for scope in data.zeros.scopes),
        "to so many variables": is_wide,
    }
    return next((reason for reason, holds in reasons.items() if holds), None)


def _needing_regressions(asked: Mapping[str, object]) -> str | None:
    if is_among(asked.get("missing"), ["impute"]):
        return "missing='impute'"
    if asked.get("lines") == "dashed":
        return "lines='dashed'"
    return next((f"`{option}`" for option in _OF_REGRESSIONS if option in asked), None)


def _by_variable(
    option: str, given: object, used: Variables, choices: Sequence[str]
) -> dict[str, str]:
    if not isinstance(given, Mapping):
        raise ModelError(
            f"`{option}` names its variables, as in {{'x': {choices[1]!r}}}, not {given!r}."
        )
    for name, choice in given.items():
        check_choice(f"variable for `{option}`", name, sorted(used))
        check_choice(option, choice, choices)
    return dict(given)


def _is_wide(data: Data, blocks: Sequence[Sequence[str]], used: Variables) -> bool:
    """Say whether the variables are too many for regressions, or a long table needs none."""
    if len(used) > _MOST_IN_ALL:
        return True
    if max(map(len, blocks)) > _MOST_IN_A_BLOCK:
        # Only the regressions impute, and among so many variables few rows may be complete.
        return sum(map(data.missing, used)) < _FEW_MISSING * data.n
    if len(used) <= _MOST_NOMINAL or data.design or not used <= data.sizes.keys():
        return False
    is_plain = not any(
        data.missing(name) or (data.sizes[name] > 2 and data.variables[name].is_ordered)
        for name in used
    )
    return (
        is_plain
        and len(data.table) * sum(data.sizes[n] - 1 for n in used) ** 2 > _MOST_NOMINAL_WORK
    )
