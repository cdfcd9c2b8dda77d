"""What a joint fit says about the values that rows lack."""

from collections.abc import Collection
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from chaingraph.data.counts import COUNT_NAMES
from chaingraph.data.dataset import Data, encoded, labelled
from chaingraph.data.reading import Source, as_frame
from chaingraph.errors import ModelError, checked_seed
from chaingraph.families import monte_carlo
from chaingraph.families.base import Fit
from chaingraph.families.completing import imputed, layout_of, scopes_of
from chaingraph.families.gibbs import has_network
from chaingraph.families.perturbation import CANDIDATES, chosen_candidates
from chaingraph.numerics.arrays import Bools, Ints, check_size
from chaingraph.numerics.distributions.propagation import lacking
from chaingraph.numerics.distributions.units import Scope
from chaingraph.numerics.groups import sums
from chaingraph.numerics.tables.table import Table, is_missing


def copies(fit: Fit[Any], source: Source, draws: int | None, seed: int | None) -> pd.DataFrame:
    """Return the rows to fill in. With `draws`, each person has a row in each copy."""
    if draws is None and seed is not None:
        raise ModelError("`seed` applies only with `draws`. Leave it out, or add draws=1.")
    frame = as_frame(source)
    if draws is None:
        return frame
    if not isinstance(draws, Integral) or draws < 1:
        raise ModelError(f"`draws` is a whole number, 1 or more, not {draws!r}.")
    counts = [n for n in frame if str(n).casefold() in COUNT_NAMES and n not in fit.variables]
    if counts and not isinstance(source, Data):
        raise ModelError(
            f"{counts[0]} may be the number of people in each row, who each need a draw of their "
            "own. Pass the result of `read`, or leave that column out."
        )
    people = source.n if isinstance(source, Data) else len(frame)
    check_size(people * draws, "Drawing for each person", "Take fewer draws.")
    if people != len(frame):
        frame = frame.iloc[source.person_rows(), : len(source.variables)]
    return pd.concat(dict.fromkeys(range(1, draws + 1), frame), names=["draw"])


def filled_in(
    fit: Fit[Any], frame: pd.DataFrame, draws: int | None, seed: int | None
) -> pd.DataFrame:
    """Fill in the likeliest values or else draws, if the frame holds so many copies in turn."""
    rows, responses = _with_blanks(fit, frame), fit.model.responses
    is_incomplete = np.any([is_missing(rows.columns[name]) for name in responses], axis=0)
    to_fill = np.flatnonzero(is_incomplete & _has_given(fit, rows))
    if draws is None:
        filled = _filled(fit, rows.take(to_fill), None)
    else:
        rng = np.random.default_rng(checked_seed(seed))
        candidates = _filled(fit, rows.take(to_fill.repeat(CANDIDATES)), rng)
        filled = chosen_candidates(fit, candidates, to_fill * draws // max(len(rows), 1), rng)
    filled = fit.em.blanked(filled) if fit.em else filled
    columns = {name: rows.columns[name].copy() for name in responses}
    for name, column in columns.items():
        column[to_fill] = np.where(
            is_missing(column[to_fill]), filled.columns[name], column[to_fill]
        )
    completed = frame.copy()
    for name, values in labelled(Table(columns, rows.frequencies), fit.variables).items():
        completed[name] = values.array
    return completed


def _filled(fit: Fit[Any], rows: Table, rng: np.random.Generator | None) -> Table:
    if has_network(fit.factors):
        return monte_carlo.filled(fit.factors, rows, fit.sizes, rng)
    scopes, factors = scopes_of(fit.factors, len(rows)), [[factor] for factor in fit.factors]
    refinements = 1 + (fit.em.refinements if fit.em else 0)
    return imputed(rows, fit.sizes, scopes, factors, rng, refinements)


def class_probabilities(fit: Fit[Any], frame: pd.DataFrame, name: str) -> pd.DataFrame:
    rows, count = _with_blanks(fit, frame), fit.sizes[name]
    usable = np.flatnonzero(_has_given(fit, rows))
    table, row, possible = shared_out(fit, rows.take(usable), [name])
    totals = sums(row * count + table.columns[name], table.frequencies, len(usable) * count)
    shares = np.full((len(rows), count), np.nan)
    shares[usable[possible]] = totals.reshape(-1, count)[possible]
    return pd.DataFrame(shares, frame.index, pd.Index(fit.variables[name].labels, name=name))


def shared_out(fit: Fit[Any], rows: Table, names: Collection[str]) -> tuple[Table, Ints, Bools]:
    """Share missing values out over levels. Return the table, its rows, and the possible ones."""
    factors = [*([factor] for factor in fit.factors), []]
    wanted = Scope(frozenset(names), np.ones(len(rows), dtype=bool))
    layout = layout_of(rows, fit.sizes, [*scopes_of(fit.factors, len(rows)), wanted], factors)
    completion = layout.expected(factors, fit.em.refinements if fit.em else 0)
    return *completion.by_row(len(fit.factors)), completion.posterior.loglik > -np.inf


def _with_blanks(fit: Fit[Any], frame: pd.DataFrame) -> Table:
    """Return the rows in the fit's codes. A response that has no column is missing throughout."""
    absent = sorted(fit.model.responses.difference(frame.columns))
    return encoded(frame.reindex(columns=[*frame.columns, *absent]), list(fit.variables.values()))


def _has_given(fit: Fit[Any], rows: Table) -> Bools:
    present = (~is_missing(rows.columns[name]) for name in lacking(fit.factors, ()))
    return np.asarray(np.all([rows.frequencies > 0, *present], axis=0))
