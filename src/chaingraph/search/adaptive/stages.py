"""The rows that each block's regressions use: imputed ones, or those that are complete so far."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.families.model_matrix import ModelMatrix
from chaingraph.fitting.chained import with_imputations
from chaingraph.fitting.congenial import Curved
from chaingraph.fitting.gaps import Gap
from chaingraph.numerics.arrays import Ints
from chaingraph.numerics.tables.table import is_missing
from chaingraph.search.adaptive.graph import Nodewise
from chaingraph.search.adaptive.growth import Growth
from chaingraph.search.adaptive.terms import Segment, TermSet, names_in
from chaingraph.search.rules import Rules
from chaingraph.structure.expressions import Expression
from chaingraph.structure.names import Variables
from chaingraph.structure.regression import Regression

_HARMFUL = 0.08  # the bias that straight imputations may give, in standard errors
_PEOPLE_PER_COLUMN = 6


class Stage(NamedTuple):
    """The regressions of some blocks that use the same rows."""

    names: Variables
    nodewise: Nodewise
    rows: Ints | None  # the row of the data as read that each of its own comes from, if in memory


class Setting(NamedTuple):
    """What is known before the terms are chosen."""

    gaps: Sequence[Gap]  # where values cannot exist
    barred: Collection[tuple[str, str]]  # responses, each with a predictor that it cannot use
    settled: Mapping[str, Growth]  # by an earlier attempt, which had to be given up for others
    seed: int


def stages_of(data: Data, rules: Rules, setting: Setting) -> tuple[Data, list[Stage]]:
    """Return the data as they are modelled, and the regressions on each set of rows."""
    if rules.missing == "impute":
        completed, nodewise = _imputed(data, rules, setting)
        imputations = completed.imputations
        rows = imputations.person if imputations else _complete_rows(data, rules.variables)
        return completed, [Stage(rules.variables - rules.given, nodewise, rows)]
    stages, done = [], rules.given
    kept = data.table.together(partial(data.complete, upto) for upto in rules.reached[1:])
    for count, (upto, own) in enumerate(zip(rules.reached[1:], kept, strict=True), start=1):
        if count == len(kept) or kept[count].n < own.n:
            so_far = replace(rules, blocks=rules.blocks[:count])
            nodewise = Nodewise.of(own, so_far, setting.barred)
            stages.append(Stage(upto - done, nodewise, _complete_rows(data, upto)))
            done = upto
    return data, stages


def _complete_rows(data: Data, names: Variables) -> Ints | None:
    if not data.table.in_memory:
        return None
    return np.flatnonzero(~np.any([is_missing(data.table.columns[n]) for n in names], axis=0))


def given_up(data: Data, growths: Mapping[str, Growth]) -> set[str]:
    """Return the ordinal variables whose levels do not respond in their order."""
    return {name for name in data.ordinal if name in growths and growths[name].family == "nominal"}


def _imputed(data: Data, rules: Rules, setting: Setting) -> tuple[Data, Nodewise]:
    """Impute, and choose the terms. If their curves bear on missing values, impute again."""
    last = rules.blocks[-1][0] if len(rules.blocks[-1]) == 1 else None
    by = rules.by if rules.by in rules.variables else None

    def imputed(curved: Sequence[Curved]) -> Data:
        completed = with_imputations(
            data, rules.variables, setting.seed, curved, last, setting.gaps, by
        )
        if not (rules.dashed and completed.imputations):
            return completed
        # A response may be lost according to another of its block, which its regression omits.
        joint = {name for block in rules.blocks if len(block) > 1 for name in block}
        return completed.trusting(joint - completed.imputations.impossible)

    completed = imputed(())
    nodewise = Nodewise.of(completed, rules, setting.barred, settled=setting.settled)
    growths = nodewise.growths
    if any(growth.is_exact for growth in growths.values()) or given_up(completed, growths):
        return completed, nodewise  # the search will start again, with other variables
    if curved := _curved(nodewise, last):
        completed = imputed(curved)
        nodewise = nodewise.on(completed).regrown([each.response for each in curved])
    return completed, nodewise


def _curved(nodewise: Nodewise, last: str | None) -> list[Curved]:
    """Return the regressions whose curves or products straight imputations would blunt."""
    data, growths = nodewise.bank.sample.whole, nodewise.growths
    if not data.imputations or (data.imputations.copy < 0).all():
        return []
    copied = data.imputations.shares * (data.imputations.copy >= 0) / data.n
    shares = {name: copied @ filled for name, filled in data.imputations.filled.items()}

    def harm(name: str, extra: Segment) -> float:
        # A predictor that shares the curve would be imputed as if it acted on the response.
        names = names_in(extra)
        alike = (
            v for v in nodewise.predictors[name] if names in map(names_in, growths[v].terms.extras)
        )
        share = sum(shares.get(other, 0.0) for other in names.union([name], alike) - {last})
        gains = growths[name].gains
        gain = sum(
            gains[m] for m in gains if names_in(m) == names and _is_unlike_draws(nodewise, m)
        )
        return float(share * gain / math.sqrt(data.n))

    harms = {
        name: sum(harm(name, extra) for extra in growth.terms.extras)
        for name, growth in growths.items()
    }
    # Within a block, each regression is given only those before it, so that none counts twice.
    names, curved = sorted((n for n in harms if harms[n] > _HARMFUL), key=harms.__getitem__), []
    for place, name in enumerate(names):
        later = {other for other in names[place + 1 :] if name in nodewise.predictors[other]}
        usable = [other for other in nodewise.predictors[name] if other not in later]
        terms = growths[name].terms.within(usable)
        wider = terms | TermSet.lines(usable)
        terms = (
            wider if _PEOPLE_PER_COLUMN * nodewise.bank.width(wider.segments) < data.n else terms
        )
        if terms.extras and data.sizes.get(name, 2) > 1:
            bank = nodewise.bank.for_log_link
            straight, bent = (
                ModelMatrix.of(
                    Regression.from_terms(Expression.of(name), bank.formula(each)), data.variables
                )
                for each in (TermSet.lines(terms.rungs), nodewise.freer(terms))
            )
            curved.append(Curved(name, straight, bent))
    return curved


def _is_unlike_draws(nodewise: Nodewise, move: Segment) -> bool:
    """Say whether a term is neither a line nor the logarithm on which a skewed number is drawn."""
    if not isinstance(move, tuple):
        return True
    last = nodewise.bank.ladders[move[0]][move[1]][-1]
    return move[1] > 0 and last.operator not in ("log", "log1p")
