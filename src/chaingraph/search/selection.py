"""`select`: a model for each block of an order, given the blocks before it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any

import pandas as pd

from chaingraph.data.dataset import Data
from chaingraph.data.reading import Source, as_data
from chaingraph.errors import ModelError, check_choice, listing
from chaingraph.families.base import Fit
from chaingraph.fitting.fitter import fit_resolved
from chaingraph.fitting.resolve import AnyModel, columns_of
from chaingraph.search.blocks import BlockSearch, Rules
from chaingraph.search.collapsible import marginal_tests
from chaingraph.search.stepwise import Terms
from chaingraph.structure.chain import Chain
from chaingraph.structure.model import VARIANCES, Model
from chaingraph.structure.names import Names, Order, Variables, read_names, read_order

CRITERIA = ("bic", "aic")
Pairs = Iterable[Names] | None


@dataclass(frozen=True)
class Selection:
    """A chosen fit, with the searches behind it and what they did not model."""

    fit: Fit[AnyModel]
    blocks: tuple[tuple[str, ...], ...]
    rules: Rules
    searches: Sequence[BlockSearch]
    left_out: list[str]
    warnings: list[str]


def select(
    data: Source,
    *,
    order: Order | None = None,
    given: Names = (),
    criterion: str = "bic",
    space: str | None = None,
    variance: str | None = None,
    strategy: str = "stepwise",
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
        variance: "heterogeneous" lets variances differ wherever means do.
        strategy: "stepwise" searches each block given the earlier ones. "collapsible" searches
            among log-linear models that are chains in the order, and adds `marginal_tests`.
        keep: Pairs of variables that must be joined.
        forbid: Pairs of variables that must not be.
    """
    return choose(
        as_data(data), order, given, criterion, space, variance, strategy, keep, forbid
    ).fit


def choose(
    data: Data,
    order: Order | None,
    given: Names,
    criterion: str,
    space: str | None,
    variance: str | None,
    strategy: str,
    keep: Pairs,
    forbid: Pairs,
) -> Selection:
    check_choice("criterion", criterion, CRITERIA)
    check_choice("variance", variance or VARIANCES[0], VARIANCES)
    check_choice("strategy", strategy, ["stepwise", "collapsible"])
    if space not in (None, "hierarchical"):
        raise ModelError(f"The search space {space!r} is not available. Use 'hierarchical'.")
    columns = columns_of(data)
    fixed = frozenset(read_names(given, columns))
    blocks = read_order(
        [[n for n in data.variables if n not in fixed]] if order is None else order, columns
    )
    if twice := fixed.intersection(name for block in blocks for name in block):
        raise ModelError(f"{listing(twice)} is both given and in the order. List it once.")
    used = fixed.union(*blocks)
    if variance and used <= data.sizes.keys():
        raise ModelError("`variance` applies only with a continuous variable. Leave it out.")
    kept, forbidden = (
        _pairs(keep, "keep", data, used, fixed),
        _pairs(forbid, "forbid", data, used, fixed),
    )
    if both := kept & forbidden:
        raise ModelError(
            f"The edge of {listing(min(map(sorted, both)))} is both kept and forbidden."
        )
    rules = Rules(criterion, variance == "heterogeneous", kept, forbidden)

    reached = list(accumulate(blocks, frozenset.union, initial=fixed))
    if strategy == "stepwise":
        searches = [
            BlockSearch(upto - earlier, earlier, data.complete(upto), rules)
            for earlier, upto in pairwise(reached)
        ]
    elif len(blocks) < 2 or not used <= data.sizes.keys():
        raise ModelError(
            "strategy='collapsible' needs discrete variables, in two blocks or more. Use "
            "'stepwise'."
        )
    else:
        data = data.complete(used)
        searches = [BlockSearch(used - fixed, fixed, data, rules, reached[1:-1])]
    steps, paths = zip(*(search.run() for search in searches), strict=True)
    model, tests = steps[0], None
    if isinstance(model, Model) and strategy == "collapsible":
        tests = marginal_tests(model, reached[1:-1], data)
        if not rules.forbidden.isdisjoint(map(frozenset, model.graph.edges)):
            raise ModelError(
                "Collapsibility and `keep` force an edge that is forbidden. Use "
                "strategy='stepwise'."
            )
        model = model.as_chain(blocks)
    elif order is not None:
        model = Chain.from_steps(steps, frozenset(data.continuous), frozenset(data.ordinal))
    fit = fit_resolved(model, data, variance)

    warnings = [warning for search in searches for warning in search.warnings()]
    remarks = [f"Chosen term by term among hierarchical models, by {criterion.upper()}."]
    if left_out := [name for name in columns.names if name not in used]:
        remarks.append(f"Left out, because the order does not name them: {listing(left_out, 40)}.")
    path = pd.concat(paths, ignore_index=True)
    fit = replace(
        fit, path=path, marginal_tests=tests, data_notes=[*warnings, *remarks, *fit.data_notes]
    )
    return Selection(fit, blocks, rules, searches, left_out, warnings)


def _pairs(pairs: Pairs, option: str, data: Data, used: Variables, given: Variables) -> Terms:
    listed = [pairs] if isinstance(pairs, str) else list(pairs or ())
    found = frozenset(frozenset(read_names(pair, columns_of(data))) for pair in listed)
    for pair in sorted(found, key=sorted):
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
    return found
