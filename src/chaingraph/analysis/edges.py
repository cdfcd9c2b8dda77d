"""The test of each edge of a chosen model, and of each that it lacks."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from chaingraph.errors import DataError, TooLargeError
from chaingraph.fitting.scoring import differing_components, effort
from chaingraph.inference.comparison import p_value_of
from chaingraph.inference.simulation import Budget, least_exact
from chaingraph.inference.step_tests import StepTest
from chaingraph.search.blocks import BlockSearch
from chaingraph.search.lattice import variables_of
from chaingraph.search.likelihood import LikelihoodSelection
from chaingraph.structure.names import Variables

ROUGH = "chi-squared, rough"
TEST_COLUMNS = ["response", "variable", "statistic", "df", "p_value", "method"]
_BEYOND_DOUBT = 1e-6  # a simulation would only report its floor


def _pairs(search: BlockSearch, present: bool) -> list[tuple[str, str]]:
    """Pair each response with each variable that it is joined to, or else could have been."""
    block, names = search.block, list(search.candidates.data.variables)
    barred = search.doubts.unsettled
    return [
        (response, other)
        for place, response in enumerate(names)
        if response in block
        for other in [
            *names[:place],
            *(later for later in names[place + 1 :] if later not in block),
        ]
        if (other in search.model.adjacency[response]) == present
        and (present or {response, other} not in barred)
    ]


def edge_tests(
    selection: LikelihoodSelection, present: bool, separated: Variables, seed: int, budget: Budget
) -> pd.DataFrame:
    """The test of dropping each present edge, or of adding each absent one, the most telling first.

    Those that need a simulation have it in that order, as far as its size allows. Draws from a
    fit with `separated` responses would be slow, and no better than chi-squared.
    """
    pending, unfitted = [], list[tuple[object, ...]]()
    for search in selection.searches:
        chosen = search.outcome.terms
        for pair in _pairs(search, present):
            without = frozenset(term for term in chosen if not variables_of(term).issuperset(pair))
            models = without, chosen | {frozenset(pair)}
            if frozenset(pair) in selection.apart:
                unfitted.append((*pair, np.nan, 0, np.nan, "not identified"))
                continue
            try:
                tests = search.candidates.tests(*models, selection.rules.vcov)
            except (DataError, TooLargeError):
                unfitted.append((*pair, np.nan, 0, np.nan, "cannot be fitted"))
            else:
                pending.append((pair, search, models, tests))
    rows = list[tuple[object, ...]]()
    # Of present edges it is the weakest that are in doubt.
    pending.sort(key=lambda entry: _chi_squared(entry[-1])[-1], reverse=present)
    for pair, search, models, tests in pending:
        data, (statistic, df, p_value), method = search.candidates.data, _chi_squared(tests), ROUGH
        if not any(test.simulated for test in tests):
            exact, method, _ = p_value_of(tests, seed)
            p_value = exact or 0.0
        elif (
            pair[0] not in separated
            and not (present and p_value < _BEYOND_DOUBT)
            and all(test.method != "em bootstrap" for test in tests)
        ):
            way = least_exact([test.method for test in tests])
            smaller, larger = map(search.candidates.model, models)
            low, high = differing_components(smaller, larger, data)
            draws = [test.draws for test in tests if test.df]
            with suppress(DataError, TooLargeError):  # it stays marked as rough
                if simulated := budget.simulate(
                    sum(test.referred for test in tests), draws, way, seed, effort(low + high, data)
                ):
                    p_value, method = simulated.p_value, way
        rows.append((*pair, statistic, df, p_value if df else np.nan, method))
    table = pd.DataFrame([*rows, *unfitted], columns=TEST_COLUMNS)
    return table.sort_values("p_value", kind="stable", ignore_index=True)


def _chi_squared(tests: Sequence[StepTest]) -> tuple[float, int, float]:
    statistic, df = sum(test.statistic for test in tests), sum(test.df for test in tests)
    return statistic, df, float(chdtrc(df, sum(test.referred for test in tests))) if df else 1.0
