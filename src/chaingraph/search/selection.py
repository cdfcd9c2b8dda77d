"""`select`: a model for each block of an order, given the blocks before it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Unpack

from chaingraph.data.dataset import Data
from chaingraph.data.reading import Source, as_data
from chaingraph.errors import DataError, checked_seed, listing
from chaingraph.families.base import Fit
from chaingraph.numerics.tables.streamed import not_in_memory
from chaingraph.progress import shown
from chaingraph.search.adaptive.selection import AdaptiveSelection
from chaingraph.search.chosen import Selection
from chaingraph.search.likelihood import LikelihoodSelection
from chaingraph.search.rules import Rules, SearchOptions
from chaingraph.structure.chain import AnyModel

MOST_LOADED = 2_000_000  # stored values, which are fewer than a sample of many would hold
_TIMES_TO_IMPUTE = 5  # as many are loaded if some are missing, and their copies stay within 2 GB


@shown("Selecting")
def select(
    data: Source, *, seed: int | None = None, **options: Unpack[SearchOptions]
) -> Fit[AnyModel]:
    """Choose a model for each block of variables, given the blocks before it, and fit it.

    By default each variable has a robust regression, with the family, curves and products that
    suit it, and small tables are searched as log-linear models. Any of `criterion`, `space`,
    `search`, `variance` and `strategy` asks instead for a search by likelihood alone.

    Args:
        data: `Data`, a path or a dataframe.
        order: Blocks of variables, the explanatory first. Without it all form one block.
        given: Variables that are conditioned on, and not modelled.
        keep: Pairs of variables that must be joined.
        forbid: Pairs of variables that must not be.
        missing: "impute", "drop", or "em" to judge each model on every observed value. The
            default is "impute", and "drop" in a search by likelihood.
        seed: Fixes the imputations. By default it is 0.
        family: For some responses, "normal", "poisson", "negbin", "gamma", "two-part", "ordinal"
            or "nominal", in place of the one that their values call for.
        shape: "line" or "curve", for all predictors or by name. A rating's curve is its levels.
        products: False allows no product of predictors.
        lines: "dashed" chooses a regression graph, in which arrows and lines are adjusted for
            earlier blocks alone. With "solid", the default, they are for their own block too.
        vcov: "robust" or "model", for the standard errors, as in `fit`. It does not change the
            model that is chosen.
        criterion: "bic", "aic", "ebic" for wide data, or "test".
        alpha: The level of the tests, by default 0.05.
        space: "hierarchical", "graphical" or "decomposable". By default it suits the block's size.
        search: "both", "forward", "backward", "exhaustive" or "edwards-havranek". By default both
            ways, and exhaustive where the models are few.
        variance: "heterogeneous" lets variances differ wherever means do.
        strategy: "stepwise" searches each block given the earlier ones. "collapsible" searches
            among log-linear models that are chains in the order.

    Returns:
        The fit of the chosen model, with the `path` that the search took and its `rivals`.

    Examples:
        >>> import chaingraph as cg
        >>> data = cg.example("admissions")
        >>> fit = cg.select(data, order="gender < department < admission")
        >>> fit.model.implies("admission", "gender", given="department")
        True
    """
    return selected(as_data(data, with_design=True), options, checked_seed(seed)).fit


def selected(data: Data, options: SearchOptions, seed: int, in_memory: bool = False) -> Selection:
    """Run the search that the options call for.

    Stored rows must come `in_memory` if a search by likelihood is to be checked or repeated.
    """
    data, rules = at_hand(data, partial(Rules.of, options=options), in_memory)
    return (
        AdaptiveSelection.run(data, rules, seed)
        if rules.adaptive
        else LikelihoodSelection.run(data, rules)
    )


def at_hand(
    data: Data, rules_of: Callable[[Data], Rules], in_memory: bool = False
) -> tuple[Data, Rules]:
    """Return the rows to search and the rules for them. Stored rows come into memory if few."""
    rules = rules_of(data)
    if data.table.in_memory:
        return data, rules
    names, is_needed = rules.variables, in_memory and not rules.adaptive
    with suppress(DataError):
        data = data.in_memory(names)
    if not data.table.in_memory:
        lacking = sorted(filter(data.missing, names)) if rules.adaptive else []
        most = MOST_LOADED * (_TIMES_TO_IMPUTE if lacking else 1)
        if (rules.adaptive or is_needed) and len(data.table) * len(names) <= most:
            data = data.keeping(names).sample()
        elif is_needed:
            raise not_in_memory(listing(names))
        elif rules.dashed and any(len(b) > 1 and data.sizes.keys() & b for b in rules.blocks):
            raise not_in_memory("the data, for dashed lines that join a discrete variable,")
        elif rules.missing == "impute" and lacking:
            raise not_in_memory(f"{listing(lacking)}, to impute it,", "Or use missing='drop'.")
    return data, replace(rules_of(data), left_out=rules.left_out)
