"""How the columns of a source, and what is declared of them, become `Data`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from chaingraph.data.columns import Declaration, Typed, typed
from chaingraph.data.counts import (
    COUNT_NAMES,
    check_not_weights,
    check_total,
    checked_counts,
    could_be_counts,
    count_column,
    count_question,
    possible_counts,
    why_not_a_table,
)
from chaingraph.data.dataset import Data
from chaingraph.data.design import Design, without_codes
from chaingraph.data.files.raw import FileOptions, Raw
from chaingraph.data.identifiers import Repeats, among_rows, among_stored
from chaingraph.data.numbers import with_plain_numbers
from chaingraph.data.stored.coding import read_stored
from chaingraph.data.stored.designs import with_design
from chaingraph.data.stored.stores import Store
from chaingraph.data.totals import check_no_margins, without_totals
from chaingraph.errors import DataError, listing
from chaingraph.notes import Note, inform
from chaingraph.numerics.arrays import MOST_ENTRIES, Ints, check_size
from chaingraph.numerics.tables.people import People
from chaingraph.numerics.tables.table import Table
from chaingraph.results import worded


@dataclass(frozen=True)
class Plan:
    declarations: Mapping[str, Declaration]  # of every column
    needed: list[str]
    count: object  # as the user gave it
    options: FileOptions
    design: Mapping[str, str]  # the column that has each role
    identifiers: Sequence[str] = ()  # by their names. One that repeats becomes the cluster.
    found: bool = False  # one has

    def in_memory(self, raw: Raw, whole: bool) -> Data:
        """Type the columns of rows in memory. `whole` says that the user asked for them all."""
        names = list(self.declarations)
        suspects = [] if raw.count else [n for n in self._suspects if could_be_counts(raw.frame[n])]
        count = raw.count or count_column(self.count, suspects, names, self.declarations)
        self._check_apart(count)
        used = {*self._to_type(suspects, count), count, self.design.get("weights")}
        frame, remarks = self._cleaned(raw, used)
        identifiers = {} if raw.count else self._declared_identifiers
        repeats = among_rows(frame, identifiers, self.design.get("strata"), count is not None)
        plan = self._after(repeats)
        return plan._typed(raw, frame, remarks + repeats.remarks, suspects, count, whole)

    def _to_type(self, suspects: list[str], count: str | None) -> list[str]:
        reserved = {count, *self.design.values()}
        return [n for n in (self.declarations if suspects else self.needed) if n not in reserved]

    @property
    def _declared_identifiers(self) -> dict[str, Declaration]:
        return {name: self.declarations[name] for name in self.identifiers}

    def _after(self, repeats: Repeats) -> "Plan":
        """Return the plan with the cluster that was found, if any was."""
        if repeats.cluster is None:
            return self
        needed = [name for name in self.needed if name != repeats.cluster]
        design = {**self.design, "cluster": repeats.cluster}
        return replace(self, needed=needed, design=design, found=True)

    def _typed(
        self,
        raw: Raw,
        frame: pd.DataFrame,
        remarks: list[Note],
        suspects: list[str],
        count: str | None,
        whole: bool,
    ) -> Data:
        try:
            counts = np.ones(len(frame)) if count is None else checked_counts(frame[count])
        except DataError as error:
            raise (count_question(suspects[0], str(error)) if suspects else error) from None
        columns = {
            n: typed(n, frame[n], counts, self.declarations[n])
            for n in self._to_type(suspects, count)
        }
        if suspects:
            units = (pd.factorize(frame[name])[0] for name in self.design.values())
            if doubt := why_not_a_table(columns, len(frame), units):
                raise count_question(suspects[0], doubt)
            remarks.append(inform("column of counts", column=count))
        elif count is not None and whole and not (raw.count or self.design):
            check_not_weights(count, counts, columns)
        elif count is None and self.count is None and whole and not self.design:
            remarks += possible_counts(columns, len(frame))
        columns = {name: columns[name] for name in self.needed if name != count}
        table = Table(
            {name: column.column for name, column in columns.items() if not column.objection},
            counts,
        )
        index = frame.index
        if not counts.all():
            table, index = table.take(counts > 0), index[counts > 0]
        if raw.count and (odd := columns.keys() - table.columns.keys()):
            raise DataError(
                f"This looks like a table of counts, but {listing(odd)} does not look like one of "
                "its variables. If each row is a person, pass count=False. If not, declare it "
                "discrete."
            )
        data = self._assembled(columns, People.of(table), index, remarks, count)
        if self.design:
            data = self._with_design(data, frame, np.flatnonzero(counts))
        for name in data.continuous:  # every use of the data starts from these
            if data.missing(name) < data.n:
                data.table.location(name)
        return data

    def _with_design(self, data: Data, frame: pd.DataFrame, rows: Ints) -> Data:
        """Return the data with a row for each person, whose frequency is their weight."""
        check_size(data.n, "A design, with a row for each person,", "Read a sample.", MOST_ENTRIES)
        person = data.table.person_rows()
        declared = {
            name: without_codes(frame[name], self.declarations[name])
            for name in self.design.values()
        }
        whole = Design.of(pd.DataFrame(declared), self.design, rows[person], self.found)
        design, person = whole.take(whole.weights > 0), person[whole.weights > 0]
        table = People(data.table.take(person).columns, design.frequencies)
        weighted = replace(data, table=table, index=data.index[person])
        return self._designed(weighted, design, int((whole.weights == 0).sum()))

    def _designed(self, data: Data, design: Design, unweighted: int) -> Data:
        set_aside = {
            name: f"{name} is named in `{role}`, and is not a variable. To model it, copy it."
            for role, name in self.design.items()
        }
        if self.found:
            name = self.design["cluster"]
            [set_aside[name]] = worded([inform("identifier as cluster", column=name)])
        return replace(
            data,
            remarks=(*data.remarks, *design.remarks(unweighted)),
            set_aside={**data.set_aside, **set_aside},
            design=design,
        )

    def stored(self, store: Store) -> Data:
        if suspects := self._suspects:
            raise count_question(
                suspects[0], "But the rows are not in memory, where that can be checked."
            )
        count = count_column(self.count, [], list(self.declarations), self.declarations)
        self._check_apart(count)
        strata = self.design.get("strata")
        repeats = among_stored(store, self._declared_identifiers, strata, count is not None)
        plan = self._after(repeats)
        declarations = {name: self.declarations[name] for name in plan.needed if name != count}
        columns, table = read_stored(store, declarations, count, self.options.decimal)
        if count is not None:
            check_total(count, table.total)
        remarks = [*store.remarks, *repeats.remarks]
        data = self._assembled(columns, table, pd.RangeIndex(store.rows), remarks, count)
        if not plan.design:
            return data
        design, people, unweighted = with_design(table, plan.design, self.declarations, plan.found)
        weighted = replace(data, table=people, index=pd.RangeIndex(len(people)))
        return plan._designed(weighted, design, unweighted)

    def _check_apart(self, count: str | None) -> None:
        if count is not None and count in self.design.values():
            raise DataError(f"{count} cannot be both the count and part of the design. Choose one.")

    @property
    def _suspects(self) -> list[str]:
        """The columns whose names say that they are counts."""
        return [
            name
            for name, declared in self.declarations.items()
            if self.count is None
            and name.casefold() in COUNT_NAMES
            and declared.discrete is None
            and name not in self.design.values()
        ]

    def _cleaned(self, raw: Raw, used: set[str | None]) -> tuple[pd.DataFrame, list[Note]]:
        texts = [
            name
            for name, kind in raw.frame.dtypes.items()
            if isinstance(name, str)
            and name in used
            and not self.options.is_label(name)
            and not (raw.typed and kind == "category")
        ]
        frame, spelt = with_plain_numbers(
            raw.frame, texts, self.options.decimal, raw.doubtful_points
        )
        frame, totals = without_totals(frame, saved=not raw.typed)
        remarks = [*raw.notes, *totals, *spelt]
        return frame if raw.typed else frame.reset_index(drop=True), remarks

    def _assembled(
        self,
        columns: Mapping[str, Typed],
        table: Table,
        index: "pd.Index[Any]",
        remarks: list[Note],
        count: str | None,
    ) -> Data:
        if not columns:
            raise DataError("The table has no variable. It needs a column besides the counts.")
        usable = {name: column for name, column in columns.items() if not column.objection}
        objections = {
            name: column.objection for name, column in columns.items() if column.objection
        }
        remarks += [note for column in usable.values() for note in column.notes]
        remarks += objections.values()
        set_aside = dict(zip(objections, worded(objections.values()), strict=True))
        if count is not None:
            set_aside[count] = (
                f"{count} holds the counts, and is not a variable. For a log-linear model write "
                "only the terms, as in '~ a*b + c'."
            )
        variables = {name: column.variable for name, column in usable.items()}
        for name in variables:
            table.profile(name)
        data = Data(variables, table, index, tuple(remarks), set_aside=set_aside)
        if count is not None:
            check_no_margins(
                data, [name for name in data.sizes if not self.declarations[name].levels]
            )
        return data
