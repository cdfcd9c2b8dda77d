"""How the columns of a source, and what is declared of them, become `Data`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from chaingraph.data.columns import Typed, typed
from chaingraph.data.counts import (
    COUNT_NAMES,
    check_not_weights,
    check_total,
    checked_counts,
    could_be_counts,
    count_column,
    count_question,
    is_the_count,
    possible_counts,
)
from chaingraph.data.dataset import Data
from chaingraph.data.design import Design, without_codes
from chaingraph.data.files.raw import FileOptions, Raw
from chaingraph.data.identifiers import Repeats, among_rows, among_stored
from chaingraph.data.numbers import Respelt, with_plain_numbers
from chaingraph.data.stored.coding import read_stored
from chaingraph.data.stored.designs import with_design
from chaingraph.data.stored.stores import Store
from chaingraph.data.totals import check_no_margins, without_totals
from chaingraph.data.values import Declaration
from chaingraph.data.variable import level_key
from chaingraph.errors import DataError, listing
from chaingraph.notes import Note, caution, inform
from chaingraph.numerics.arrays import MOST_ENTRIES, Floats, Ints, check_size
from chaingraph.numerics.tables.people import People
from chaingraph.numerics.tables.table import Table
from chaingraph.results import worded

Faults = Mapping[str, DataError]


@dataclass(frozen=True)
class Plan:
    """What `read` was asked for, which it applies to rows in memory or to stored rows."""

    declarations: Mapping[str, Declaration]  # of every column
    needed: list[str]
    count: object  # as the user gave it
    options: FileOptions
    design: Mapping[str, str]  # the column that has each role
    identifiers: Sequence[str] = ()  # by their names. One that repeats becomes the cluster.
    found: bool = False  # the cluster in `design` is such an identifier, and nobody named it
    asked: Collection[str] = ()  # the columns that the user named, whose faults stop the reading

    def in_memory(self, raw: Raw, whole: bool) -> Data:
        """Type the columns of rows in memory. `whole` says that the user asked for them all."""
        names = list(self.declarations)
        suspects = (
            []
            if raw.count
            else [n for n in self._named_like_counts if could_be_counts(raw.frame[n])]
        )
        count = raw.count or count_column(self.count, suspects[:1], names, self.declarations)
        self._check_count_is_not_design(count)
        weights = self.design.get("weights")
        others = [n for n in (names if suspects else self.needed) if n not in self.design.values()]
        frame, remarks, faults = self._cleaned(raw, {*others, count, weights}, count)
        if faulty := faults.keys() & {count, weights}:
            raise faults[min(faulty)]
        if suspects:
            count = self._count_among(suspects, frame, others, faults)
            remarks += [
                inform("column of counts", column=name)
                if name == count
                else caution("possible counts", column=name)
                for name in suspects
            ]
        identifiers = {} if raw.count else self._declared_identifiers
        repeats = among_rows(frame, identifiers, self.design.get("strata"), count is not None)
        plan, remarks = self._with_cluster(repeats), remarks + repeats.remarks
        return plan._typed(raw, frame, remarks, faults, count, whole and not suspects)

    def _count_among(
        self, suspects: list[str], frame: pd.DataFrame, names: list[str], faults: Faults
    ) -> str | None:
        """Return the column of counts among those that are named like one, or ask if in doubt."""
        others = self._columns(frame, [n for n in names if n not in suspects], None, faults)
        if len(suspects) > 1:
            raise count_question(suspects[0], f"So might {listing(suspects[1:])}.")
        [name] = suspects
        return name if is_the_count(name, frame, others, self.design.values()) else None

    def _columns(
        self, frame: pd.DataFrame, names: list[str], counts: Floats | None, faults: Faults
    ) -> dict[str, Typed]:
        counts = np.ones(len(frame)) if counts is None else counts
        return {
            name: Typed.faulty(name, faults[name])
            if name in faults
            else typed(name, frame[name], counts, self.declarations[name])
            for name in names
        }

    @property
    def _declared_identifiers(self) -> dict[str, Declaration]:
        return {name: self.declarations[name] for name in self.identifiers}

    def _with_cluster(self, repeats: Repeats) -> "Plan":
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
        faults: Faults,
        count: str | None,
        whole: bool,
    ) -> Data:
        counts = np.ones(len(frame)) if count is None else checked_counts(frame[count])
        columns = self._columns(frame, [n for n in self.needed if n != count], counts, faults)
        if count is not None and whole and not (raw.count or self.design):
            check_not_weights(count, counts, columns)
        elif count is None and self.count is None and whole and not self.design:
            remarks += possible_counts(columns, len(frame))
        table = Table(
            {name: column.column for name, column in columns.items() if not column.objection},
            counts,
        )
        index = frame.index
        if not counts.all():
            table, index = table.take(counts > 0), index[counts > 0]
        if raw.count and (odd := columns.keys() - table.columns.keys()):
            _check_usable(columns, odd)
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
        if suspects := self._named_like_counts:
            raise count_question(
                suspects[0], "But the rows are not in memory, where that can be checked."
            )
        count = count_column(self.count, [], list(self.declarations), self.declarations)
        self._check_count_is_not_design(count)
        strata = self.design.get("strata")
        repeats = among_stored(store, self._declared_identifiers, strata, count is not None)
        plan = self._with_cluster(repeats)
        declarations = {name: self.declarations[name] for name in plan.needed if name != count}
        columns, table = read_stored(store, declarations, count, self.options.decimal)
        if count is not None:
            check_total(count, table.total)
        remarks = [*store.remarks, *repeats.remarks]
        data = self._assembled(columns, table, pd.RangeIndex(store.rows), remarks, count)
        if not plan.design:
            return data
        design, people, unweighted = with_design(table, plan.design, self.declarations, plan.found)
        people.profile(min(people.columns))  # one pass gives every profile, and the length too
        weighted = replace(data, table=people, index=pd.RangeIndex(len(people)))
        return plan._designed(weighted, design, unweighted)

    def _check_count_is_not_design(self, count: str | None) -> None:
        if count is not None and count in self.design.values():
            raise DataError(f"{count} cannot be both the count and part of the design. Choose one.")

    @property
    def _named_like_counts(self) -> list[str]:
        """The columns whose names say that they are counts."""
        return [
            name
            for name, declared in self.declarations.items()
            if self.count is None
            and name.casefold() in COUNT_NAMES
            and declared.discrete is None
            and name not in self.design.values()
        ]

    def _cleaned(self, raw: Raw, used: set[str | None], count: str | None) -> Respelt:
        """Return the rows with their numbers written plainly, and without any row of totals."""
        texts = {
            name: self.declarations[name].missing_codes
            for name, kind in raw.frame.dtypes.items()
            if isinstance(name, str)
            and name in used
            and not self.options.is_label(name)
            and not (raw.typed and kind == "category")
        }
        frame, spelt, faults = with_plain_numbers(
            raw.frame, texts, self.options.decimal, raw.doubtful_points, count, raw.has_points
        )
        frame, totals = without_totals(frame, saved=not raw.typed)
        remarks = [*raw.notes, *totals, *spelt]
        return Respelt(frame if raw.typed else frame.reset_index(drop=True), remarks, faults)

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
        _check_usable(columns, self.asked if usable else columns)
        objections = {
            name: column.objection for name, column in columns.items() if column.objection
        }
        remarks += [note for column in usable.values() for note in column.notes]
        remarks += [*objections.values(), *self._unmatched(columns)]
        set_aside = dict(zip(objections, worded(objections.values()), strict=True))
        if count is not None:
            set_aside[count] = (
                f"{count} holds the counts, and is not a variable. For a log-linear model write "
                "only the terms, as in '~ a*b + c'. If it is a variable, pass count=False."
            )
        variables = {name: column.variable for name, column in usable.items()}
        for name in variables:
            table.profile(name)
        faults = {name: str(column.fault) for name, column in columns.items() if column.fault}
        data = Data(variables, table, index, tuple(remarks), set_aside=set_aside, faults=faults)
        if count is not None:
            check_no_margins(
                data, [name for name in data.sizes if not self.declarations[name].levels]
            )
        return data

    def _unmatched(self, columns: Mapping[str, Typed]) -> list[Note]:
        """Return a note on the codes in `na` that no variable holds, which may be misspelt."""
        listed = (code for name in columns for code in self.declarations[name].missing_codes)
        matched = {"", "NA"}.union(*(column.matched for column in columns.values()))
        codes = [key for key in dict.fromkeys(map(level_key, listed)) if key not in matched]
        return [caution("unmatched codes", codes=codes)] if codes else []


def _check_usable(columns: Mapping[str, Typed], names: Collection[str]) -> None:
    for name, column in columns.items():
        if column.fault and name in names:
            raise column.fault
