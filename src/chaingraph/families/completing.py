"""Filling in what rows lack from a fitted distribution, and the record that an EM fit keeps."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from chaingraph.errors import TooLargeError
from chaingraph.numerics.arrays import Bools, ratio
from chaingraph.numerics.distributions.completion import Layout
from chaingraph.numerics.distributions.propagation import AnyFactor
from chaingraph.numerics.distributions.units import Factors, Scope
from chaingraph.numerics.groups import sums
from chaingraph.numerics.tables.table import Table, is_missing, stacked
from chaingraph.structure.graphs import junction_tree

_ROWS_AT_ONCE = 4000


class Unseen(NamedTuple):
    """`name` is never seen where `other` has the level `code`."""

    name: str
    other: str
    code: int
    joined: bool  # by an edge; if not, the model itself says what `name` is like there


@dataclass(frozen=True)
class EmRecord:
    """How a fit dealt with values that were not seen."""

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
        """The rows without any value at a level where its variable is never seen."""
        columns = dict(rows.columns)
        for name, other, code, _ in self.unseen:
            blank = np.nan if columns[name].dtype.kind == "f" else -1
            columns[name] = np.where(rows.columns[other] == code, blank, columns[name])
        return Table(columns, rows.frequencies)

    def undetermined(self, rows: Table, targets: Collection[str]) -> Bools:
        """The rows for which an answer would rest on a level where some variable is never seen."""
        found = np.zeros(len(rows), dtype=bool)
        for name, other, code, _ in (own for own in self.unseen if own.joined):
            used = name in targets or (name in rows.columns and ~is_missing(rows.columns[name]))
            levels = rows.columns.get(other, np.full(len(rows), -1))
            found |= used & ((levels < 0) | (levels == code))
        return found


def scopes_of(factors: Sequence[AnyFactor], rows: int) -> list[Scope]:
    return [Scope(f.parents | f.responses, np.ones(rows, dtype=bool)) for f in factors]


def layout_of(
    rows: Table, sizes: Mapping[str, int], scopes: Sequence[Scope], factors: Factors
) -> Layout:
    """A layout that eliminates the hidden variables in a good order."""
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
    """The rows with a draw for what they lack or, without `rng`, the likeliest cell and its means.

    A row stays as it is if the factors make it impossible.
    """
    if len(rows) > at_once:
        portions = np.array_split(np.arange(len(rows)), -(-len(rows) // at_once))
        return stacked(
            [
                imputed(
                    rows.take(own),
                    sizes,
                    [Scope(n, a[own]) for n, a in scopes],
                    factors,
                    rng,
                    refinements,
                )
                for own in portions
            ]
        )
    if not len(rows):
        return rows
    try:
        layout = layout_of(rows.with_frequencies(np.ones(len(rows))), sizes, scopes, factors)
        found = (
            layout.drawn(factors, rng, refinements)
            if rng
            else layout.likeliest(factors, refinements)
        )
    except TooLargeError:
        if len(rows) == 1:
            raise
        return imputed(rows, sizes, scopes, factors, rng, refinements, len(rows) // 4 + 1)
    columns, possible = dict(rows.columns), found.posterior.loglik > -np.inf
    for index, (names, active) in enumerate(scopes):
        table, row = found.by_row(index)
        kept = table.frequencies > 0
        table, row = table.take(kept), row[kept]
        for name in names:
            totals = sums(row, table.frequencies * table.columns[name], len(rows))
            means = ratio(totals, sums(row, table.frequencies, len(rows)))
            known = columns[name]
            means = means if known.dtype.kind == "f" else means.round().astype(known.dtype)
            columns[name] = np.where(is_missing(known) & active & possible, means, known)
    return Table(columns, rows.frequencies)
