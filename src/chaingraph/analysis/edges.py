"""Each pair of a chosen model: the crude and the adjusted effect, or the test of its absence."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from chaingraph.data.dataset import Data
from chaingraph.display.numbers import number
from chaingraph.errors import DataError, TooLargeError, listing
from chaingraph.families.base import Fit, if_available
from chaingraph.families.effects import COLUMNS, FIGURES, critical_value, joined
from chaingraph.families.strengths import linear_scale
from chaingraph.fitting.complete import fit_resolved
from chaingraph.fitting.scoring import Scored, differing_parts, effort
from chaingraph.inference.comparison import p_value_of
from chaingraph.inference.simulation import Budget, least_exact
from chaingraph.inference.step_tests import StepTest
from chaingraph.search.blocks import BlockSearch
from chaingraph.search.lattice import variables_of
from chaingraph.search.selection import Selection
from chaingraph.structure.model import Model
from chaingraph.structure.names import Variables
from chaingraph.structure.regression import Regression
from chaingraph.structure.terms import generated

CRUDE = [f"crude_{figure}" for figure in FIGURES]
ROUGH = "chi-squared, rough"
_ABSENT_COLUMNS = ["response", "variable", "statistic", "df", "p_value", "method"]
_BEYOND_DOUBT = 1e-6  # a simulation would only report its floor
_KEYS = ["response", "outcome", "variable", "contrast", "measure"]


def crude_and_adjusted(steps: Sequence[Fit[Any]], data: Data, pooled: Data | None) -> pd.DataFrame:
    """Each effect, beside that of the variable alone on the same rows.

    Under EM that comes from `pooled` draws, counted as only the people who have both variables.
    """
    table = joined([part for step in steps for part in _by_edge(step, data, pooled or data)])
    table = table.reindex(columns=[*COLUMNS, *CRUDE, *FIGURES])
    return table.assign(reversed=_reversed(table))


def _by_edge(step: Fit[Any], data: Data, completed: Data) -> Iterator[pd.DataFrame]:
    everyone = completed.complete(step.variables)
    for pair, own in step.effects().groupby(["response", "variable"], sort=False):
        names, rows = frozenset(map(str, pair)), everyone
        if step.em:
            seen = data.complete(names)
            thinned = rows.table.weighted(rows.table.weights * min(1, seen.n / rows.n))
            # Draws at a level where a variable is never seen would be inventions.
            gaps = any(own.name in names for own in step.em.unseen)
            rows = seen if gaps else replace(rows, table=thinned)
        crude = if_available(partial(_crude, step.model, names, rows))
        if crude is None:
            yield own
            continue
        # A curve has a slope at each quartile, and a straight line has one for all settings.
        places = [
            next((place for place in crude["where"] if place in where.split(", ")), "")
            for where in own["where"]
        ]
        crude = crude.rename(columns={"where": "place", **dict(zip(FIGURES, CRUDE, strict=True))})
        yield own.assign(place=places).merge(crude, how="left", on=[*_KEYS, "place"])


def reversals(edges: pd.DataFrame, steps: list[Fit[Any]]) -> Iterator[str]:
    """A sentence for each edge whose crude effect points the other way."""
    neighbours = {name: s.model.adjacency[name] for s in steps for name in s.model.responses}
    for row in (
        edges[edges["reversed"]].drop_duplicates(["response", "variable"]).to_dict("records")
    ):
        others = listing(neighbours[row["response"]] - {row["variable"]}) or "the rest of the model"
        yield (
            f"The effect of {row['variable']} on {row['response']} reverses on adjusting for "
            f"{others} (Simpson's paradox): the {row['measure']} ({row['contrast']}) goes from "
            f"{number(row['crude_estimate'])} to {number(row['estimate'])}"
            f"{' where ' * bool(row['where'])}{row['where']}."
        )


def _pairs(search: BlockSearch, present: bool) -> list[tuple[str, str]]:
    """Each response with each variable that it is joined to, or else could have been."""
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
    selection: Selection, present: bool, separated: Variables, seed: int, budget: Budget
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
                tests = search.candidates.tests(*models)
            except (DataError, TooLargeError):
                unfitted.append((*pair, np.nan, 0, np.nan, "cannot be fitted"))
            else:
                pending.append((pair, search, models, tests))
    rows = list[tuple[object, ...]]()
    # Of present edges it is the weakest that are in doubt.
    pending.sort(key=lambda own: _chi_squared(own[-1])[-1], reverse=present)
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
            low, high = differing_parts(smaller, larger, data)
            draws = [test.draws for test in tests if test.df]
            with suppress(DataError, TooLargeError):  # it stays marked as rough
                if found := budget.simulate(statistic, draws, way, seed, effort(low + high, data)):
                    p_value, method = found.p_value, way
        rows.append((*pair, statistic, df, p_value if df else np.nan, method))
    table = pd.DataFrame([*rows, *unfitted], columns=_ABSENT_COLUMNS)
    return table.sort_values("p_value", kind="stable", ignore_index=True)


def _chi_squared(tests: Sequence[StepTest]) -> tuple[float, int, float]:
    statistic, df = sum(test.statistic for test in tests), sum(test.df for test in tests)
    return statistic, df, float(chdtrc(df, statistic)) if df else 1.0


def _crude(model: Scored, pair: Variables, rows: Data) -> pd.DataFrame:
    return fit_resolved(_alone(model, pair), rows).effects()


def _alone(model: Scored, pair: Variables) -> Scored:
    if isinstance(model, Regression):
        terms = [term for term in model.terms if all(f.variables <= pair for f in term)]
        return Regression.from_terms(model.response, terms, model.link)
    terms_of_pair = generated([pair], model.continuous, heterogeneous=False)
    return Model.from_terms(terms_of_pair, model.given & pair, model.continuous)


def _reversed(table: pd.DataFrame) -> "pd.Series[bool]":
    """Whether the crude effect is against the adjusted one at every setting.

    Each must lie a standard error from no effect. Among several contrasts some flip by chance,
    so there each must lie two.
    """
    figures = linear_scale(table, [*CRUDE, *FIGURES])
    with np.errstate(all="ignore"):
        crude, adjusted = (
            figures[value] / (figures[upper] - figures[lower]) * 2 * critical_value(0.95)
            for value, lower, upper in (CRUDE, FIGURES)
        )
    edge, contrast = ([table[key] for key in keys] for keys in (_KEYS[::2], _KEYS))
    opposed = crude * adjusted < 0
    single = opposed.groupby(edge).transform("size") == opposed.groupby(contrast).transform("size")
    clear = np.minimum(crude.abs(), adjusted.abs()) > 2 - single
    return (opposed.groupby(contrast).transform("all") & clear).astype(bool)
