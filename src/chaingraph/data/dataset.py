"""Typed variables with a count for each row."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from chaingraph.data.variable import Level, Variable
from chaingraph.data.zeros import Zeros
from chaingraph.display.numbers import number
from chaingraph.display.summary import Notes, Result, Section, Summary, plain
from chaingraph.errors import DataError, counted, listing
from chaingraph.numerics.arrays import Column
from chaingraph.numerics.table import Table, is_missing


class Remark(NamedTuple):
    """A note on how the data were read, about one column or about them all."""

    text: str
    column: str | None = None


class Origin(NamedTuple):
    """The file or example that data came from, if any, and the options that they were read with."""

    source: str | None
    options: Mapping[str, Any]

    @classmethod
    def of(cls, source: object, **options: object) -> "Origin":
        given = {n: v for n, v in options.items() if v is not None}
        return cls(str(source) if isinstance(source, str | PathLike) else None, plain(**given))


@dataclass(frozen=True, eq=False, repr=False)
class Data(Result):
    """A table as `read` understood it."""

    variables: Mapping[str, Variable]
    table: Table
    index: "pd.Index[Any]"  # the source's label of each row
    remarks: tuple[Remark, ...] = ()
    zeros: Zeros = field(default_factory=Zeros)
    set_aside: Mapping[str, str] = field(default_factory=dict)  # columns, each with the reason
    losses: tuple[str, ...] = ()  # what `complete` left out
    summarised: bool = False  # the rows are stand-ins with the moments of a covariance matrix
    origin: Origin = field(default_factory=lambda: Origin(None, {}))

    @cached_property
    def n(self) -> int:
        """The number of people, not of rows."""
        return round(self.table.total)

    @property
    def discrete(self) -> list[str]:
        return list(self.levels)

    @property
    def continuous(self) -> list[str]:
        return [name for name, variable in self.variables.items() if not variable.is_discrete]

    @property
    def ordinal(self) -> list[str]:
        return [name for name, variable in self.variables.items() if variable.ordinal]

    @property
    def levels(self) -> dict[str, list[Level]]:
        """The levels of each discrete variable, the reference first."""
        return {n: list(v.labels) for n, v in self.variables.items() if v.is_discrete}

    @property
    def notes(self) -> list[str]:
        return [*(remark.text for remark in self.remarks), *self.losses]

    @cached_property
    def sizes(self) -> dict[str, int]:
        return {n: len(v.labels) for n, v in self.variables.items() if v.is_discrete}

    def complete(self, names: Collection[str], partly: Collection[str] = ()) -> "Data":
        """These variables on the rows that have them all, without the levels that nobody has.

        Of the variables in `partly`, a row needs only one.
        """
        table, index, losses = self.table.select({*names, *partly}), self.index, list(self.losses)
        remarks = [r for r in self.remarks if r.column is None or r.column in table.columns]
        holes = {name: is_missing(table.columns[name]) for name in sorted(names)}
        if partly:
            everything = "all of " * (len(partly) > 1) + listing(frozenset(partly), 4)
            holes[everything] = np.all([is_missing(table.columns[name]) for name in partly], axis=0)
        if lacking := {
            name: table.weights[hole].sum() for name, hole in holes.items() if hole.any()
        }:
            kept = ~np.any([holes[name] for name in lacking], axis=0)
            table, index = table.take(kept), index[kept]
            causes = listing(f"{name} ({count:,.0f})" for name, count in lacking.items())
            if not len(table):
                apart = (p for p in combinations(lacking, 2) if (holes[p[0]] | holes[p[1]]).all())
                cause = f"values are missing in {causes}"
                if pair := next(apart, None):
                    cause = f"{listing(pair)} are never seen together, so no edge is identified"
                raise DataError(f"No row is complete: {cause}. Use fewer variables.")
            lost = f"{self.n - table.total:,.0f} of {counted(self.n, 'person', 'people')}"
            losses.append(f"Left out {lost}, for missing values in {causes}.")
        variables = {name: v for name, v in self.variables.items() if name in table.columns}
        columns, new_codes = dict(table.columns), {}
        for name in filter(self.sizes.__contains__, table.columns):
            present = columns[name][columns[name] >= 0] if name in partly else columns[name]
            seen = np.bincount(present, minlength=self.sizes[name]) > 0
            if not seen.all():
                new_codes[name] = np.where(seen, np.cumsum(seen) - 1, -1).astype(
                    columns[name].dtype
                )
                columns[name] = np.where(columns[name] < 0, -1, new_codes[name][columns[name]])
                labels = np.array(variables[name].labels, dtype=object)
                variables[name] = replace(variables[name], levels=tuple(labels[seen]))
                if lacking and (gone := labels[~seen & self._occupied(name)].tolist()):
                    losses.append(f"No complete row has {name} = {listing(gone, last='or')}.")
        sizes = self.sizes | {name: len(v.labels) for name, v in variables.items()}
        zeros = self.zeros.recoded(new_codes).within(frozenset(variables), sizes)
        table = Table(columns, table.weights)
        return Data(
            variables, table, index, tuple(remarks), zeros, {}, tuple(losses), self.summarised
        )

    def check_has_people(self, what_needs: str) -> None:
        if self.summarised:
            raise DataError(f"{what_needs} the data themselves, not only their covariance matrix.")

    def with_rows(self, table: Table) -> "Data":
        """Other rows of the same variables, such as simulated ones."""
        other = Data(self.variables, table, pd.RangeIndex(len(table)), zeros=self.zeros)
        return other.complete(table.columns)

    def to_frame(self) -> pd.DataFrame:
        """The data as read, with a column `count` if some row stands for several people."""
        self.check_has_people("A frame needs")
        frame = labelled(self.table, self.variables).set_axis(self.index)
        if (self.table.weights != 1).any():
            frame.insert(len(self.variables), "count", self.table.weights.astype(np.int64), True)
        return frame

    def section(self, names: Collection[str] | None = None) -> Section:
        """The data as read, for these variables."""
        shown = list(self.variables if names is None else names)
        rows = [
            [n, self.variables[n].kind, self._values(n), self.missing(n) or None] for n in shown
        ]
        frame = pd.DataFrame(rows, columns=["variable", "type", "values", "missing"], dtype=object)
        size = counted(self.n, "person", "people")
        size += (
            "."
            if self.n == len(self.table) or self.summarised
            else f" in {counted(len(self.table), 'row')}."
        )
        notes = [r.text for r in self.remarks if r.column is None or r.column in shown]
        return Section("Data", (size, frame.dropna(axis="columns", how="all"), Notes(notes)))

    def summary(self) -> Summary:
        return Summary("Data as read", (replace(self.section(), title=""),))

    def to_dict(self) -> dict[str, Any]:
        return plain(
            n=self.n,
            discrete=self.discrete,
            continuous=self.continuous,
            ordinal=self.ordinal,
            levels=self.levels,
            missing={name: self.missing(name) for name in self.variables},
            notes=self.notes,
        )

    def _present(self, name: str) -> Table:
        return self.table.select([name]).take(~is_missing(self.table.columns[name]))

    def missing(self, name: str) -> int:
        """The people who lack a variable."""
        return self.n - int(self._present(name).total)

    def _occupied(self, name: str) -> Column:
        return self._present(name).dense([name], self.sizes) > 0

    def _values(self, name: str) -> str:
        variable, present = self.variables[name], self._present(name)
        if variable.is_discrete:
            counts = zip(variable.labels, present.dense([name], self.sizes), strict=True)
            words = [f"{level} ({count:,.0f})" for level, count in counts]
            words[9:] = [f"… {len(words) - 9:,} more"] if len(words) > 10 else words[9:]
            return (" < " if variable.ordinal else ", ").join(words)
        values = present.columns[name]
        mean = float(np.average(values, weights=present.weights))
        squares = present.weights @ (values - mean) ** 2
        spread = number(float(np.sqrt(squares / max(present.total - 1, 1))))
        if self.summarised:
            return f"mean {number(round(mean, 12))}, sd {spread}"
        return f"mean {number(mean)}, sd {spread}, from {values.min():,g} to {values.max():,g}"


def labelled(table: Table, variables: Mapping[str, Variable]) -> pd.DataFrame:
    """A table's columns in the user's level names, in the order of `variables`."""
    columns: dict[str, Any] = {}
    for name, variable in variables.items():
        if name in table.columns:
            columns[name] = values = table.columns[name]
            if variable.is_discrete:
                levels = pd.Index(variable.labels)
                columns[name] = pd.Categorical.from_codes(values, levels, variable.ordinal)
    return pd.DataFrame(columns, index=range(len(table)))


def encoded(frame: pd.DataFrame, variables: Collection[Variable]) -> Table:
    """The rows of a frame in the codes of these variables."""
    if absent := [variable.name for variable in variables if variable.name not in frame]:
        raise DataError(f"The rows need a column for {listing(absent)} too.")
    return Table({v.name: v.encode(frame[v.name]) for v in variables}, np.ones(len(frame)))
