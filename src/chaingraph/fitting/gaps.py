"""Missing values that are no mere loss: those that cannot exist, and pairs never seen together."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.data.variable import Variable
from chaingraph.fitting.incomplete.data import never_seen
from chaingraph.numerics.arrays import Bools
from chaingraph.numerics.tables.table import Table, is_missing
from chaingraph.structure.names import Variables

_FEWEST_TELLING = 5  # people


class Gap(NamedTuple):
    """`name` is missing for everyone whose `other` has this `value`, so it may not exist there."""

    name: str
    other: str
    value: float  # a level's code, or 0 for a number
    people: int

    def rows(self, table: Table) -> Bools:
        return np.asarray(table.columns[self.other] == self.value)

    def where(self, data: Data) -> str:
        labels = data.variables[self.other].labels
        return f"{self.other} = {labels[int(self.value)] if labels else 0}"


def gaps_of(data: Data) -> list[Gap]:
    """Return each level, or 0 of a number, at which a variable is missing beyond chance."""
    table = data.table
    if not any(map(data.missing, data.variables)):
        return []
    flags = {
        name: np.where(np.isnan(column), -1, column != 0).astype(np.int8)
        for name in data.continuous
        if ((column := table.columns[name]) == 0).sum() >= _FEWEST_TELLING
    }
    flagged = replace(
        data,
        variables={**data.variables, **{name: Variable(name, (0, 1)) for name in flags}},
        table=table.with_columns(flags),
    )
    return [
        Gap(name, other, code, people)
        for name, other, code, people in never_seen(flagged, list(data.variables))
        if people and not (other in flags and code)
    ]


def pairs_apart(data: Data) -> frozenset[Variables]:
    """Return the pairs that under three people have together, which says nothing of an edge."""
    names = [name for name in data.variables if data.missing(name)]
    observed = np.array([~is_missing(data.table.columns[name]) for name in names], np.float64)
    people = (observed * data.table.frequencies) @ observed.T if names else np.empty((0, 0))
    places = zip(*np.nonzero(np.triu(people < 3, 1)), strict=True)
    return frozenset(frozenset([names[i], names[j]]) for i, j in places)
