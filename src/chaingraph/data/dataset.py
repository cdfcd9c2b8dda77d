"""Typed variables with a count for each row."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain, combinations, filterfalse
from math import prod
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from chaingraph.data.design import Design
from chaingraph.data.imputations import Imputations
from chaingraph.data.variable import Level, Variable
from chaingraph.data.zeros import Zeros
from chaingraph.errors import DataError, listing
from chaingraph.notes import Note, caution, inform
from chaingraph.numerics.arrays import Bools, Column, Ints
from chaingraph.numerics.groups import examples, sampled, sums
from chaingraph.numerics.tables.people import People
from chaingraph.numerics.tables.streamed import Streamed, not_in_memory
from chaingraph.numerics.tables.table import Table, code_type, is_missing
from chaingraph.results import Result, plain, worded

_MOST_TABULATED = 100_000  # cells


class _Levels(dict[str, list[Level]]):
    """Asking for the levels of a faulty column is a use of it, and raises its fault."""

    def __init__(self, levels: Mapping[str, list[Level]], faults: Mapping[str, str]) -> None:
        super().__init__(levels)
        self.faults = faults

    def __missing__(self, name: str) -> list[Level]:
        raise DataError(self.faults[name]) if name in self.faults else KeyError(name)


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
    remarks: tuple[Note, ...] = ()
    zeros: Zeros = field(default_factory=Zeros)
    set_aside: Mapping[str, str] = field(default_factory=dict)  # columns, each with the reason
    losses: tuple[Note, ...] = ()  # what `complete` left out
    summarised: bool = False  # the rows are points that match the moments of a covariance matrix
    origin: Origin = field(default_factory=lambda: Origin(None, {}))
    design: Design | None = None  # with one, a row is a person, and its frequency is its weight
    imputations: Imputations | None = None  # with them, no value is missing
    labels: Mapping[str, str] = field(default_factory=dict)  # of the variables that have one
    faults: Mapping[str, str] = field(default_factory=dict)  # the error of each unusable column

    @cached_property
    def n(self) -> int:
        """The number of people, which exceeds that of rows if the rows have counts."""
        return round(self.table.total)

    @property
    def discrete(self) -> list[str]:
        """The names of the discrete variables, ordinal ones included."""
        return list(self.levels)

    @property
    def continuous(self) -> list[str]:
        """The names of the continuous variables."""
        return [name for name, variable in self.variables.items() if variable.levels is None]

    @property
    def ordinal(self) -> list[str]:
        """The names of the discrete variables whose levels have an order."""
        return [name for name, variable in self.variables.items() if variable.ordinal]

    @property
    def levels(self) -> dict[str, list[Level]]:
        """The levels of each discrete variable, the reference first."""
        levels = {n: list(v.labels) for n, v in self.variables.items() if v.is_discrete}
        return _Levels(levels, self.faults) if self.faults else levels

    @property
    def notes(self) -> list[str]:
        """Sentences on what was inferred, skipped or set aside in reading."""
        return worded(self.all_remarks)

    @property
    def all_remarks(self) -> list[Note]:
        return [*self.remarks, *self.losses]

    def remarks_on(self, names: Collection[str]) -> tuple[Note, ...]:
        """Return the notes on reading that concern these variables, or the data as a whole."""
        return tuple(note for note in self.remarks if all(n in names for n in note.variables))

    @property
    def row_word(self) -> str | None:
        return self.origin.options.get("rows")

    def variables_of(self, names: Iterable[str]) -> dict[str, Variable]:
        """Return some of the variables, in the order of the columns."""
        return {name: self.variables[name] for name in sorted(names, key=self._places.__getitem__)}

    def is_plain_table(self, names: Collection[str]) -> bool:
        """Say whether some variables are discrete, and `complete` would change nothing in them."""
        is_plain = self.table.in_memory and not (self.design or self.zeros or self.losses)
        return is_plain and all(name in self.sizes and self._is_whole(name) for name in names)

    def labels_of(self, names: Collection[str]) -> dict[str, str]:
        """Return the labels of those of these variables that have one."""
        return {name: self.labels[name] for name in names if name in self.labels}

    @cached_property
    def sizes(self) -> dict[str, int]:
        return {n: len(v.levels) for n, v in self.variables.items() if v.levels is not None}

    def complete(self, names: Collection[str], partly: Collection[str] = ()) -> "Data":
        """Return these variables on the rows that have them all, less the levels nobody has.

        Of the variables in `partly`, a row needs only one.
        """
        table, index, losses = self.table.select({*names, *partly}), self.index, list(self.losses)
        design = self.design
        remarks = self.remarks_on(table.columns)
        doubtful = sorted(filterfalse(self._is_whole, table.columns))
        # A row needs one variable of each group. This counts the people who have none.
        lacking: dict[tuple[str, ...], float] = {
            (name,): count for name in doubtful if name in names and (count := self._lacking(name))
        }
        may_lack = partly and set(doubtful).issuperset(partly)
        if may_lack and (count := table.fold(lambda r: float(r.frequencies @ _lacks(r, partly)))):
            lacking[tuple(sorted(set(partly)))] = count
        if lacking:
            causes = [
                inform(
                    "lacking all" if len(group) > 1 else "lacking one", group, people=float(count)
                )
                for group, count in lacking.items()
            ]
            usable = partial(_has_values, table, list(lacking))
            table, index = _with_values(table, index, list(lacking))
            if not len(table):
                raise DataError(
                    f"No row is complete: {self._why_none(causes)}. Use fewer variables."
                )
            if design:
                design, table = design.narrowed(table, usable)
            lost = float(self.n - round(table.total) if design else self.n - table.total)
            losses.append(inform("rows left out", lost=lost, n=self.n, causes=causes))
        variables = self.variables_of(table.columns)
        new_codes = {}
        for name in filter(self.sizes.__contains__, table.columns if lacking else doubtful):
            counts, size = table.profile(name).counts, self.sizes[name]
            if np.count_nonzero(counts) < size:
                seen = np.pad(counts, (0, size - len(counts))) > 0
                new_codes[name] = np.where(seen, np.cumsum(seen) - 1, -1).astype(code_type(size))
                labels = np.array(variables[name].labels, dtype=object)
                variables[name] = variables[name].keeping(seen.tolist())
                if lacking and (gone := labels[~seen & (self.people(name) > 0)].tolist()):
                    losses.append(caution("levels left out", [name], levels=gone))
        zeros = self.zeros
        if new_codes:
            table = table.mapped(partial(_recoded, new_codes), reads=())
        if zeros:
            sizes = self.sizes | {name: len(v.labels) for name, v in variables.items()}
            zeros = zeros.recoded(new_codes).within(frozenset(variables), sizes)
        completed = Data(
            variables,
            People.of(table),
            index,
            remarks,
            zeros,
            {},
            tuple(losses),
            self.summarised,
            design=design,
            imputations=self.imputations,
            labels=self.labels_of(variables),
        )
        return completed.tabulated() if not (table.in_memory or partly) else completed

    def subset(self, mask: Any) -> "Data":
        """Return the rows where a mask is true. A design keeps all its strata and clusters.

        Args:
            mask: True or False for each row of `to_frame()`, such as `frame["age"] >= 40`.

        Returns:
            `Data` with the same variables.

        Examples:
            >>> import chaingraph as cg
            >>> data = cg.example("nhefs")
            >>> data.subset(data.to_frame()["age"] >= 40).n < data.n
            True
        """
        self.check_has_people("A subset needs")
        if not self.table.in_memory:
            raise not_in_memory("the data, to take a subset,")
        kept = self.taking(_checked_mask(mask, self.index))
        return replace(
            kept,
            remarks=(*self.remarks, inform("subset", people=kept.n, n=self.n)),
            origin=self.origin._replace(source=None),  # no command repeats a mask
        )

    def taking(self, rows: Bools | slice) -> "Data":
        """Return some of the rows that are in memory, with their design and imputations."""
        places = rows if isinstance(rows, slice) else np.flatnonzero(rows)  # quicker than a mask
        table, design = self.table.take(places), self.design and self.design.take(places)
        return replace(
            self,
            table=People(table.columns, design.frequencies if design else table.frequencies),
            index=self.index[places],
            design=design,
            imputations=self.imputations and self.imputations.take(places),
        )

    def first_copy(self) -> "Data":
        """Return imputed data as they were first completed, with each person whole."""
        if self.imputations is None:
            return self
        first = self.taking(slice(np.searchsorted(self.imputations.copy, 1)))
        assert first.imputations
        design = first.design and replace(first.design, shares=None)
        counts = (first.table.frequencies / first.imputations.shares).round()
        return replace(
            first,
            table=People.of(self.table).version(
                "first copy", first.table.with_frequencies(design.frequencies if design else counts)
            ),
            design=design,
            imputations=replace(first.imputations, copy=np.full(len(counts), -1)),
        )

    def without_repeats(self, names: Collection[str]) -> Table:
        """Return some columns, in which a person's imputed copies are merged if they agree."""
        table = self.table.select(names)
        if self.imputations is None or self.imputations.copy.max() < 0:
            return table
        person = self.imputations.person
        twin = examples(person, int(person.max()) + 1)[person]
        for name in filter(self.imputations.filled.__contains__, names):
            column = table.columns[name]
            twin = np.where(column == column[twin], twin, np.arange(len(table)))
        counts = sums(twin, table.frequencies, len(table))
        return People.of(table.with_frequencies(counts).take(np.flatnonzero(counts)))

    def observed(self, names: Collection[str]) -> Bools | None:
        """Return which rows have one of these variables as observed, or None if all have."""
        filled = self.imputations.filled if self.imputations else {}
        trusted = self.imputations.trusted if self.imputations else frozenset()
        if not all(name in filled and name not in trusted for name in names):
            return None
        observed = ~np.all([filled[name] for name in names], axis=0)
        return None if observed.all() else np.asarray(observed)

    def trusting(self, names: Collection[str]) -> "Data":
        """Return imputed data in which these responses are analysed where they were imputed too."""
        imputations = self.imputations
        return replace(
            self, imputations=imputations and replace(imputations, trusted=frozenset(names))
        )

    def person_rows(self) -> Ints:
        """Return the row of each person."""
        return np.arange(self.n) if self.design else self.table.person_rows()

    @property
    def unweighted(self) -> Table:
        """The rows with their numbers of people, for the checks that count them."""
        return self.table.mapped(_one_each, reads=()) if self.design else self.table

    def check_has_no_design(self, what: str) -> None:
        if self.design:
            raise DataError(
                f"{what} cannot allow for weights, strata or clusters.",
                self.design.remedy("Use another method, or read the data without them."),
            )

    def tabulated(self) -> "Data":
        """Return complete data with a row for each occupied cell, if their table is small."""
        by_row = self.design or self.imputations or self.continuous
        if by_row or prod(self.sizes.values()) > _MOST_TABULATED:
            return self
        cells = People.of(self.table.margin(self.variables))
        return replace(self, table=cells, index=pd.RangeIndex(len(cells)))

    def _why_none(self, causes: Sequence[Note]) -> str:
        """Say why no row is complete, from a note on each group of variables that rows lack."""
        for pair in combinations((cause.variables for cause in causes), 2):
            rows, _ = _with_values(self.table.select([*chain(*pair)]), self.index, pair)
            if not len(rows):
                first, second = (
                    f"all of {listing(group, 4)}" if len(group) > 1 else group[0] for group in pair
                )
                return f"{first} and {second} are never seen together, so no edge is identified"
        return f"values are missing in {listing(worded(causes))}"

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.variables)}

    def check_has_people(self, what_needs: str) -> None:
        if self.summarised:
            raise DataError(f"{what_needs} the data themselves, not only their covariance matrix.")

    def in_memory(self, names: Collection[str]) -> "Data":
        """Return data whose rows are in memory.

        Stored rows are counted into a table of the variables in `names`, which must be discrete and
        have few cells.
        """
        if self.table.in_memory:
            return self
        if self.design:
            raise not_in_memory("the design", self.design.remedy(""))
        if (
            not set(names) <= self.sizes.keys()
            or prod(self.sizes[n] + 1 for n in names) > _MOST_TABULATED
        ):
            raise not_in_memory(listing(sorted(names)))
        cells = People.of(self.table.select(names).merged())
        return replace(self.keeping(names), table=cells, index=pd.RangeIndex(len(cells)))

    def keeping(self, names: Collection[str]) -> "Data":
        """Return some of the variables, on all the rows."""
        variables = {name: variable for name, variable in self.variables.items() if name in names}
        zeros, labels = self.zeros.within(frozenset(names), self.sizes), self.labels_of(variables)
        table = self.table.select(variables)
        return replace(self, variables=variables, table=table, zeros=zeros, labels=labels)

    def sample(self, rows: float = math.inf) -> "Data":
        """Return about so many rows at random, or else all, in memory.

        The sample is the same whether the rows are stored or were in memory already.
        """
        table, share = self.table, rows / len(self.table)
        if not isinstance(table, Streamed):
            if share >= 1:
                return self
            is_numbered = self.index.dtype.kind == "i" and self.index.is_unique
            labels = self.index.to_numpy() if is_numbered else np.arange(len(table))
            return self.taking(sampled(labels, share))
        coded = self.design.sample(table).coded if self.design else table
        assert isinstance(coded, Streamed)
        loaded, positions = coded.loaded(share)
        design = self.design and self.design.loaded(loaded)
        columns = loaded.select(table.columns).columns
        people = People(columns, design.frequencies if design else loaded.frequencies)
        return replace(self, table=people, index=pd.Index(positions), design=design)

    def with_rows(self, table: Table) -> "Data":
        """Return data with the same variables and other rows, such as simulated ones."""
        table = table if table.frequencies.all() else table.take(table.frequencies > 0)
        index = pd.RangeIndex(len(table))
        other = Data(self.variables, table, index, zeros=self.zeros, labels=self.labels)
        return other.complete(table.columns)

    def to_frame(self) -> pd.DataFrame:
        """Return the data as read, with a column `count` if a row stands for several people.

        Returns:
            A data frame, in which each discrete variable is a categorical column.

        Examples:
            >>> import chaingraph as cg
            >>> list(cg.example("admissions").to_frame())[-1]
            'count'
        """
        self.check_has_people("A frame needs")
        frame = labelled(self.table, self.variables).set_axis(self.index)
        if self.design:
            return pd.concat([frame, self.design.source.set_axis(self.index)], axis="columns")
        if (self.table.frequencies != 1).any():
            frame.insert(
                len(self.variables), "count", self.table.frequencies.astype(np.int64), True
            )
        return frame

    def to_dict(self) -> dict[str, Any]:
        types = self._plain("n", "discrete", "continuous", "ordinal", "levels", "labels")
        types |= plain(design=self.design and self.design.size._asdict())
        return types | plain(missing={n: self.missing(n) for n in self.variables}, notes=self.notes)

    def missing(self, name: str) -> int:
        """Return the number of people who have no value of a variable.

        Args:
            name: The variable.

        Examples:
            >>> import chaingraph as cg
            >>> cg.example("nhefs").missing("age")
            0
        """
        return round(self._lacking(name))

    def _is_whole(self, name: str) -> bool:
        """Whether everybody has a value of a variable, and somebody has each of its levels."""
        if (whole := self._whole.get(name)) is None:
            profile = self.table.profile(name)
            has_levels = np.count_nonzero(profile.counts) >= self.sizes.get(name, 0)
            whole = self._whole[name] = bool(has_levels and not profile.missing)
        return whole

    @cached_property
    def _whole(self) -> dict[str, bool]:
        return {}

    def _lacking(self, name: str) -> float:
        weighted = self.table.profile(name).missing
        return float(self.table.rows_lacking(name)) if weighted and self.design else weighted

    def people(self, name: str) -> Column:
        """Return the number of people at each level of a discrete variable."""
        counts = self.table.profile(name).counts
        return np.pad(counts, (0, self.sizes[name] - len(counts)))


def _one_each(rows: Table) -> Table:
    return rows.with_frequencies(np.ones(len(rows)))


def _lacks(table: Table, names: Collection[str]) -> Column:
    return np.asarray(np.all([is_missing(table.columns[name]) for name in names], axis=0))


def _has_values(rows: Table, needs: Sequence[Collection[str]]) -> Bools:
    return np.asarray(~np.any([_lacks(rows, names) for names in needs], axis=0))


def _checked_mask(mask: Any, index: "pd.Index[Any]") -> Bools:
    if isinstance(mask, pd.Series) and len(mask) == len(index) and not mask.index.equals(index):
        raise DataError("The mask has other rows than the data.", "Make it from `to_frame()`.")
    kept = np.asarray(mask)
    if kept.dtype != bool or kept.shape != (len(index),):
        raise DataError(
            f"A mask is True or False for each of the {len(index):,} rows.",
            "Make it from `to_frame()`, and fill in any missing value.",
        )
    if not kept.any():
        raise DataError("The mask is false for every row.", "Check its condition.")
    return kept


def _with_values(
    table: Table, index: "pd.Index[Any]", needs: Sequence[Collection[str]]
) -> "tuple[Table, pd.Index[Any]]":
    """Return the rows that have at least one variable of each group, and their index."""

    if table.in_memory:
        usable = _has_values(table, needs)
        return People.of(table.take(usable)), index[usable]
    filtered = table.mapped(lambda rows: rows.take(_has_values(rows, needs)), set().union(*needs))
    return filtered, pd.RangeIndex(len(filtered))


def _recoded(new_codes: Mapping[str, Column], rows: Table) -> Table:
    # A missing value has the code -1, and so takes the last entry.
    return rows.with_columns(
        {
            name: np.append(codes, codes.dtype.type(-1))[rows.columns[name]]
            for name, codes in new_codes.items()
            if name in rows.columns
        }
    )


def labelled(table: Table, variables: Mapping[str, Variable]) -> pd.DataFrame:
    """Return a table's columns with the user's names of levels, in the order of `variables`."""
    columns: dict[str, Any] = {}
    for name, variable in variables.items():
        if name in table.columns:
            columns[name] = values = table.columns[name]
            if variable.is_discrete:
                levels = pd.Index(variable.labels)
                columns[name] = pd.Categorical.from_codes(values, levels, variable.ordinal)
    return pd.DataFrame(columns, index=range(len(table)))


def encoded(frame: pd.DataFrame, variables: Collection[Variable]) -> Table:
    """Return the rows of a frame as a table, in the codes of these variables."""
    if absent := [variable.name for variable in variables if variable.name not in frame]:
        raise DataError(f"The rows need a column for {listing(absent)} too.")
    return Table({v.name: v.encode(frame[v.name]) for v in variables}, np.ones(len(frame)))
