"""How the columns of a source, and what is declared of them, become `Data`."""

from collections.abc import Mapping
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
    count_column,
    count_question,
    possible_counts,
    why_not_a_table,
)
from chaingraph.data.dataset import Data
from chaingraph.data.design import Design
from chaingraph.data.files.raw import FileOptions, Raw
from chaingraph.data.numbers import with_plain_numbers
from chaingraph.data.stored.coding import read_stored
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

    def in_memory(self, raw: Raw, whole: bool) -> Data:
        """Type the columns of rows in memory. `whole` says that the user asked for them all."""
        names, suspects = list(self.declarations), [] if raw.count else self._suspects
        count = raw.count or count_column(self.count, suspects, names, self.declarations)
        if count is not None and count in self.design.values():
            raise DataError(f"{count} cannot be both the count and part of the design. Choose one.")
        reserved = {count, *self.design.values()}
        typed_names = [
            name for name in (names if suspects else self.needed) if name not in reserved
        ]
        frame, remarks = self._cleaned(raw, {*typed_names, count, self.design.get("weights")})
        try:
            counts = np.ones(len(frame)) if count is None else checked_counts(frame[count])
        except DataError as error:
            raise (count_question(suspects[0], str(error)) if suspects else error) from None
        columns = {n: typed(n, frame[n], counts, self.declarations[n]) for n in typed_names}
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
            name: _without_codes(frame[name], self.declarations[name])
            for name in self.design.values()
        }
        whole = Design.of(pd.DataFrame(declared), self.design, rows[person])
        design, person = whole.take(whole.weights > 0), person[whole.weights > 0]
        set_aside = {
            name: f"{name} is named in `{role}`, and is not a variable. To model it, copy it."
            for role, name in self.design.items()
        }
        return replace(
            data,
            table=People(data.table.take(person).columns, design.frequencies),
            index=data.index[person],
            remarks=(*data.remarks, *whole.remarks),
            set_aside={**data.set_aside, **set_aside},
            design=design,
        )

    def stored(self, store: Store) -> Data:
        if self.design:
            raise DataError(
                "Weights, strata and clusters need the rows in memory.",
                "Pass lazy=False (--no-lazy).",
            )
        if suspects := self._suspects:
            raise count_question(
                suspects[0], "But the rows are not in memory, where that can be checked."
            )
        count = count_column(self.count, [], list(self.declarations), self.declarations)
        declarations = {name: self.declarations[name] for name in self.needed if name != count}
        columns, table = read_stored(store, declarations, count, self.options.decimal)
        if count is not None:
            check_total(count, table.total)
        return self._assembled(columns, table, pd.RangeIndex(store.rows), [], count)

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


def _without_codes(column: "pd.Series[Any]", declared: Declaration) -> "pd.Series[Any]":
    """Return the column with blanks in place of its codes for missing, as numbers or as text."""
    if not declared.missing_codes:
        return column
    codes, values = pd.Series(list(declared.missing_codes), dtype=object), column.astype(object)
    numbers = pd.to_numeric(values, errors="coerce").isin(
        pd.to_numeric(codes, errors="coerce").dropna()
    )
    return values.mask(numbers | values.isin(codes))
