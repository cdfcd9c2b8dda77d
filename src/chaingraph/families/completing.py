"""Filling in what rows lack from a fitted distribution, and the record that an EM fit keeps."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from chaingraph.errors import ModelError, TooLargeError
from chaingraph.numerics.arrays import Bools, ratio
from chaingraph.numerics.distributions.amounts import Amount
from chaingraph.numerics.distributions.completion import Layout
from chaingraph.numerics.distributions.propagation import AnyFactor
from chaingraph.numerics.distributions.units import Factors, Scope
from chaingraph.numerics.groups import sums
from chaingraph.numerics.tables.table import Table, is_missing, stacked
from chaingraph.structure.graphs import junction_tree

_ROWS_AT_ONCE = 4000


class Unseen(NamedTuple):
    """`name` is never observed where `other` has the level `code`."""

    name: str
    other: str
    code: int
    joined: bool  # by an edge; if not, the model itself says what `name` is like there


@dataclass(frozen=True)
class EmRecord:
    """How a fit dealt with values that were missing or latent."""

    missing: str
    latent: tuple[str, ...]
    incomplete: int  # the people used who lack a value, latent variables aside
    history: tuple[float, ...]  # the log likelihood, step by step
    refinements: int  # of the rule of quadrature
    unidentified: int | None  # combinations of the parameters; None if too many to check
    unseen: tuple[Unseen, ...] = ()
    starts: tuple[float, ...] = ()  # the log likelihood reached from each
    profiles: pd.DataFrame | None = None

    def blanked(self, rows: Table) -> Table:
        """Return the rows with each variable blanked at the levels where it is never observed."""
        columns = dict(rows.columns)
        for name, other, code, _ in self.unseen:
            blank = np.nan if columns[name].dtype.kind == "f" else -1
            columns[name] = np.where(rows.columns[other] == code, blank, columns[name])
        return Table(columns, rows.frequencies)

    def undetermined(self, rows: Table, targets: Collection[str]) -> Bools:
        """Return which rows' answers would rest on a level where a variable is never observed."""
        undetermined = np.zeros(len(rows), dtype=bool)
        for name, other, code, _ in (unseen for unseen in self.unseen if unseen.joined):
            used = name in targets or (name in rows.columns and ~is_missing(rows.columns[name]))
            levels = rows.columns.get(other, np.full(len(rows), -1))
            undetermined |= used & ((levels < 0) | (levels == code))
        return undetermined


def scopes_of(factors: Sequence[AnyFactor], rows: int) -> list[Scope]:
    """Return the variables of each factor, which applies to all of so many rows."""
    return [
        Scope(factor.parents | factor.responses, np.ones(rows, dtype=bool)) for factor in factors
    ]


def layout_of(
    rows: Table, sizes: Mapping[str, int], scopes: Sequence[Scope], factors: Factors
) -> Layout:
    """Return a layout that eliminates the hidden variables in a good order."""
    for scope, listed in zip(scopes, factors, strict=True):
        for name in (factor.name for factor in listed if isinstance(factor, Amount)):
            if np.isnan(rows.columns[name][scope.active]).any():
                raise ModelError(
                    f"{name} is a count or an amount, which cannot be filled in with the rest.",
                    "Use `predict` for it, or `simulate`.",
                )
    rows = rows.select(frozenset().union(*(scope.names for scope in scopes)))
    hidden = {name for name, column in rows.columns.items() if is_missing(column).any()}
    tree = junction_tree(scope.names & hidden for scope in scopes)
    order = [name for clique in tree for name in sorted(clique.variables - clique.separator)]
    names = [*reversed(order), *(name for name in rows.columns if name not in hidden)]
    ordered = {name: sizes[name] for name in names if rows.columns[name].dtype.kind != "f"}
    return Layout(rows, ordered, scopes, factors)


def imputed(
    rows: Table,
    sizes: Mapping[str, int],
    scopes: Sequence[Scope],
    factors: Factors,
    rng: np.random.Generator | None,
    refinements: int,
    at_once: int = _ROWS_AT_ONCE,
) -> Table:
    """Fill in missing values by a draw or, without `rng`, by the likeliest cell and its means.

    A row stays as it is if the factors make it impossible.
    """
    if len(rows) > at_once:
        portions = np.array_split(np.arange(len(rows)), -(-len(rows) // at_once))
        return stacked(
            [
                imputed(
                    rows.take(portion),
                    sizes,
                    [Scope(names, active[portion]) for names, active in scopes],
                    factors,
                    rng,
                    refinements,
                )
                for portion in portions
            ]
        )
    if not len(rows):
        return rows
    try:
        layout = layout_of(rows.with_frequencies(np.ones(len(rows))), sizes, scopes, factors)
        completion = (
            layout.drawn(factors, rng, refinements)
            if rng
            else layout.likeliest(factors, refinements)
        )
    except TooLargeError:
        if len(rows) == 1:
            raise
        return imputed(rows, sizes, scopes, factors, rng, refinements, len(rows) // 4 + 1)
    columns, possible = dict(rows.columns), completion.posterior.loglik > -np.inf
    for index, (names, active) in enumerate(scopes):
        table, row = completion.by_row(index)
        kept = table.frequencies > 0
        table, row = table.take(kept), row[kept]
        for name in names:
            totals = sums(row, table.frequencies * table.columns[name], len(rows))
            means = ratio(totals, sums(row, table.frequencies, len(rows)))
            known = columns[name]
            means = means if known.dtype.kind == "f" else means.round().astype(known.dtype)
            columns[name] = np.where(is_missing(known) & active & possible, means, known)
    return Table(columns, rows.frequencies)
