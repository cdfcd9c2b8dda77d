"""Each pair of a chosen model: the crude and the adjusted effect, or the test of its absence."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from chaingraph.data.dataset import Data
from chaingraph.display.numbers import number
from chaingraph.errors import DataError, TooLargeError, listing
from chaingraph.families.base import Fit, if_available
from chaingraph.families.effects import COLUMNS, FIGURES
from chaingraph.fitting.fitter import fit_resolved
from chaingraph.fitting.scoring import Scored, effort, parts_of
from chaingraph.inference.comparison import concluded
from chaingraph.inference.simulation import EFFORT, Budget
from chaingraph.inference.step_tests import StepTest, step_tests
from chaingraph.search.blocks import BlockSearch
from chaingraph.structure.model import Model
from chaingraph.structure.names import Variables
from chaingraph.structure.regression import Regression
from chaingraph.structure.terms import generated

CRUDE = [f"crude_{figure}" for figure in FIGURES]
ROUGH = "chi-squared, rough"
_ABSENT_COLUMNS = ["response", "variable", "statistic", "df", "p_value", "method"]
_KEYS = ["response", "outcome", "variable", "contrast", "measure"]


def crude_and_adjusted(step: Fit[Any], data: Data) -> pd.DataFrame:
    """The step's effects, each beside that of the variable alone on the same rows."""
    adjusted, rows = step.effects(), data.complete(step.variables)
    parts = []
    for (response, other), own in adjusted.groupby(["response", "variable"], sort=False):
        pair = frozenset([str(response), str(other)])
        crude = if_available(partial(_crude, step.model, pair, rows))
        if crude is not None:
            # A curve has a slope at each quartile, and a straight line has one for all settings.
            by_place = crude["where"].any()
            settings = own["where"].str.split(", ")
            places = [next((w for w in crude["where"] if w in s), "") for s in settings]
            own = own.assign(place=places if by_place else "")
            crude = crude.rename(
                columns={"where": "place", **dict(zip(FIGURES, CRUDE, strict=True))}
            )
            own = own.merge(crude, how="left", on=[*_KEYS, "place"])
        parts.append(own)
    table = pd.concat(parts, ignore_index=True) if parts else adjusted
    table = table.reindex(columns=[*COLUMNS, *CRUDE, *FIGURES])
    return table.assign(reversed=_reversed(table))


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


def absent_pairs(search: BlockSearch) -> list[tuple[str, str]]:
    """Each response with each variable that it could have been joined to, and was not."""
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
        if other not in search.model.adjacency[response] and {response, other} not in barred
    ]


def absent_tests(
    searches: Sequence[BlockSearch], separated: Variables, seed: int, budget: Budget
) -> pd.DataFrame:
    """The test of the chosen model against the one with each absent edge, the most telling first.

    Those that need a simulation have it in that order, as far as its size allows. Draws from a
    fit with `separated` responses would be slow, and no better than chi-squared.
    """
    pending, unfitted = [], list[tuple[object, ...]]()
    for search in searches:
        for pair in absent_pairs(search):
            larger = search.candidates.model(search.outcome.terms | {frozenset(pair)})
            try:
                tests = step_tests(search.model, larger, search.candidates.data)
            except (DataError, TooLargeError):
                unfitted.append((*pair, np.nan, 0, np.nan, "cannot be fitted"))
            else:
                pending.append((pair, search, larger, tests))
    rows = list[tuple[object, ...]]()
    for pair, search, larger, tests in sorted(pending, key=lambda p: _chi_squared(p[-1])[-1]):
        data, (statistic, df, p_value), method = search.candidates.data, _chi_squared(tests), ROUGH
        if not any(test.simulated for test in tests):
            exact = concluded(search.model, larger, tests, [data], data, seed)
            p_value, method = exact.p_value or 0.0, exact.method
        elif pair[0] not in separated:
            way = max((t.method for t in tests if t.simulated), key=list(EFFORT).index)
            parts = set(parts_of(search.model, data)) ^ set(parts_of(larger, data))
            draws = [test.draws for test in tests if test.df]
            with suppress(DataError, TooLargeError):  # it stays marked as rough
                if found := budget.simulate(statistic, draws, way, seed, effort(parts, data)):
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

    Among several contrasts some flip by chance, so there both intervals must exclude no effect.
    """
    none = 1.0 * table["measure"].astype(str).str.endswith("ratio")
    sides = table[[*CRUDE, *FIGURES]].astype(float).sub(none, axis="index").apply(np.sign)
    opposed = sides["estimate"] * sides["crude_estimate"] < 0
    clear = (sides["lower"] == sides["upper"]) & (sides["crude_lower"] == sides["crude_upper"])
    edge, contrast = ([table[key] for key in keys] for keys in (_KEYS[::2], _KEYS))
    single = opposed.groupby(edge).transform("size") == opposed.groupby(contrast).transform("size")
    everywhere = opposed.groupby(contrast).transform("all")
    return (everywhere & (single | clear)).astype(bool)
