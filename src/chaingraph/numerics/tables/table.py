"""A table kept as its occupied cells, so that its size never exceeds that of the data."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from math import prod
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from chaingraph.errors import DataError, listing
from chaingraph.numerics.arrays import MOST_CELLS, Bools, Column, Floats, Ints, check_size
from chaingraph.numerics.groups import distinct, examples, sums
from chaingraph.numerics.tables.counting import bitsets, positions

Part = TypeVar("Part")
_MOST_REMEMBERED = 256  # cells of a table whose codes are kept for the next of its shape
QUARTERS = np.array([0.25, 0.5, 0.75])


class Profile(NamedTuple):
    """What one column holds."""

    missing: float  # people
    counts: Floats  # of each code up to the highest that occurs, if the column is discrete
    low: float = np.nan  # its ends, if it is continuous
    high: float = np.nan

    def joined(self, other: "Profile") -> "Profile":
        size = max(len(self.counts), len(other.counts))
        first, second = (
            np.pad(profile.counts, (0, size - len(profile.counts))) for profile in (self, other)
        )
        low, high = min(self.low, other.low), max(self.high, other.high)
        return Profile(self.missing + other.missing, first + second, low, high)


@dataclass(frozen=True)
class Location:
    """Where a continuous variable's values lie."""

    mean: float
    spread: float
    quartiles: tuple[float, ...]

    @classmethod
    def of(cls, values: Floats, counts: Floats) -> "Location":
        values, counts = _observed(values, counts)
        quartiles = first_reaching(values, counts, QUARTERS)
        return cls(*_mean_and_spread(values, counts), tuple(dict.fromkeys(quartiles.tolist())))


def _observed(values: Floats, counts: Floats) -> tuple[Floats, Floats]:
    missing = np.isnan(values)
    return (values[~missing], counts[~missing]) if missing.any() else (values, counts)


def _mean_and_spread(values: Floats, counts: Floats) -> tuple[float, float]:
    mean = float(counts @ values / (people := counts.sum()))
    return mean, float(np.sqrt(counts @ (values - mean) ** 2 / people))


def first_reaching(values: Floats, counts: Floats, shares: Floats) -> Floats:
    """Return the first value, from the least, at which each share of the people is reached."""
    if counts.min() == counts.max():
        return np.sort(values).take(
            np.maximum(np.ceil(shares * len(values)).astype(np.intp) - 1, 0)
        )
    order = np.argsort(values)
    reached = counts[order].cumsum()
    # A share that is reached exactly must not be missed by rounding, nor 0 by a row of no one.
    wanted = np.maximum(shares * reached[-1] * (1 - 1e-12), np.finfo(float).tiny)
    return np.asarray(values[order[np.searchsorted(reached, wanted)]])


def added(first: Any, second: Any) -> Any:
    """The sum of two numbers or arrays, or of two sequences of them. None spoils a sum."""
    if first is None or second is None:
        return None
    return tuple(map(added, first, second)) if isinstance(first, tuple | list) else first + second


@dataclass(frozen=True)
class Table:
    """Rows with frequencies. A row is a person, or a cell with its count or its probability.

    Code that reaches the rows only through margins, profiles, `condensed`, `mapped` and `fold`
    also works where they are not in memory.
    """

    columns: Mapping[str, Column]
    frequencies: Floats

    in_memory: ClassVar[bool] = True

    def blocks(self) -> "Sequence[Table] | None":
        """The rows in parts that suit the processor's cache, or None if they are not in memory."""
        return [self]

    def fold(
        self, kernel: Callable[["Table"], Part], combine: Callable[[Part, Part], Part] = added
    ) -> Part:
        """The kernel's results on all blocks of rows, combined."""
        return reduce(combine, map(kernel, self.blocks() or ()))

    def together(self, tasks: Iterable[Callable[[], Part]]) -> list[Part]:
        """Return the result of each task. Over stored rows, they share their passes."""
        return [task() for task in tasks]

    def mapped(
        self, change: "Change", reads: Collection[str], gives: Collection[str] | None = None
    ) -> "Table":
        """The table after a change that treats each row alone, and `reads` only some columns.

        Unless it `gives` other columns, it passes on whichever it gets.
        """
        return change(self)

    def thinned(self) -> "Table | None":
        """Return a sample with about the same total frequency, or None unless the rows are many."""
        return None

    def condensed(self, names: Collection[str]) -> "Table":
        """Rows, fewer if that pays, with the same counts, means and covariances in each cell."""
        return self.select(names)

    def prepare(self, margins: Iterable[Collection[str]]) -> None:
        """Take notice of the discrete margins to come, in case it pays to count them together."""

    def remembering(self) -> "Table":
        """Return the same rows with a memory for `derived` columns, if they can have one."""
        return self

    def forgetting(self) -> "Table":
        """Return the same rows without that memory, to be kept after the work is done."""
        return self

    def version(self, key: Hashable, rows: "Table") -> "Table":
        """Return rows made from these. All that have one key share what is known of them."""
        return rows

    def derived(self, key: Hashable, make: Callable[[], Column]) -> Column:
        """Return a column that is worked out from the others. The caller must not change it."""
        return make()

    def bits(self, name: str, size: int) -> Column:
        """Return, for each level, the set of rows that have it. The caller must not change it."""
        return bitsets(self.columns[name], size)

    def profile(self, name: str) -> Profile:
        column, missing = self.columns[name], is_missing(self.columns[name])
        values, frequencies = (
            (column[~missing], self.frequencies[~missing])
            if missing.any()
            else (column, self.frequencies)
        )
        people_missing = float(self.frequencies[missing].sum())
        if column.dtype.kind != "f":
            return Profile(people_missing, sums(values, frequencies, 0))
        return Profile(
            people_missing, np.empty(0), values.min(initial=np.inf), values.max(initial=-np.inf)
        )

    def rows_lacking(self, name: str) -> int:
        """The number of rows that have no value of a variable, whatever their frequencies."""
        return int(is_missing(self.columns[name]).sum())

    def is_whole(self, name: str) -> bool:
        """Say whether all the values of a number are whole."""
        values = self.columns[name]
        return not (np.floor(values) < values).any()

    def location(self, name: str) -> Location:
        return Location.of(self.columns[name], self.frequencies)

    def mean_and_spread(self, name: str) -> tuple[float, float]:
        """Return a number's mean and standard deviation, without sorting it for its quartiles."""
        if self.in_memory:
            return _mean_and_spread(*_observed(self.columns[name], self.frequencies))
        return (place := self.location(name)).mean, place.spread

    @classmethod
    def full(cls, names: Sequence[str], sizes: Mapping[str, int]) -> "Table":
        """Every cell once, with the last variable changing fastest."""
        shape = tuple(sizes[name] for name in names)
        check_cells(prod(shape), names)
        return Table(dict(zip(names, _codes.__wrapped__(shape), strict=True)), np.ones(prod(shape)))

    @classmethod
    def of_counts(cls, names: Sequence[str], counts: Floats) -> "Table":
        """The cells of an array that are not empty."""
        if np.count_nonzero(counts) == counts.size <= _MOST_REMEMBERED:
            columns = dict(zip(names, _codes(counts.shape), strict=True))
            return _Filled(columns, counts.ravel(), counts.shape)
        cells = np.flatnonzero(counts)
        codes = (axis[cells] for axis in _codes.__wrapped__(counts.shape))
        return Table(dict(zip(names, codes, strict=True)), counts.ravel()[cells])

    @property
    def continuous(self) -> frozenset[str]:
        return frozenset(name for name, column in self.columns.items() if column.dtype.kind == "f")

    def __len__(self) -> int:
        return len(self.frequencies)

    @property
    def total(self) -> float:
        return float(self.frequencies.sum())

    def take(self, rows: Ints | Bools | slice) -> "Table":
        return Table(
            {name: self.columns[name][rows] for name in self.columns}, self.frequencies[rows]
        )

    def person_rows(self) -> Ints:
        """The row of each person, where the frequencies are counts."""
        return np.arange(len(self)).repeat(self.frequencies.astype(np.intp))

    def one_by_one(self) -> "Table":
        rows = self.person_rows()
        return self.take(rows).with_frequencies(np.ones(len(rows)))

    def select(self, names: Iterable[str]) -> "Table":
        return Table({name: self.columns[name] for name in sorted(names)}, self.frequencies)

    def matrix(self, names: Sequence[str]) -> Floats:
        return (
            np.array([self.columns[name] for name in names], np.float64)
            .reshape(len(names), len(self))
            .T
        )

    def with_columns(self, columns: Mapping[str, Column]) -> "Table":
        return Table({**self.columns, **columns}, self.frequencies)

    def with_frequencies(self, frequencies: Floats) -> "Table":
        return Table(self.columns, frequencies)

    def crossed(self, other: "Table") -> "Table":
        """Every row of this table with every row of the other, which changes fastest."""
        check_size(len(self) * len(other), "A table", "Use fewer variables or levels.")
        left = self.take(np.arange(len(self)).repeat(len(other)))
        right = other.take(np.tile(np.arange(len(other)), len(self)))
        return Table({**left.columns, **right.columns}, left.frequencies * right.frequencies)

    def grouped(self, names: Collection[str]) -> tuple["Table", Ints]:
        """The margin on these variables, in a fixed order, and each row's place in it."""
        if not names:
            return Table({}, np.full(min(1, len(self)), self.total)), np.zeros(len(self), np.intp)
        chosen = self.select(names)
        place, count = _ranks(chosen.columns.values(), len(self))
        return chosen.take(examples(place, count)).with_frequencies(
            sums(place, self.frequencies, count)
        ), place

    def margin(self, names: Collection[str]) -> "Table":
        return self.grouped(names)[0]

    def merged(self) -> "Table":
        """The margin on all columns, in which missing values may occur."""
        keys = {n: c if c.dtype.kind == "f" else c + np.intp(1) for n, c in self.columns.items()}
        cells, place = Table(keys, self.frequencies).grouped(keys)
        return self.take(examples(place, len(cells))).with_frequencies(cells.frequencies)

    def find(self, wanted: "Table") -> Ints:
        """For each wanted row, the row here that agrees with it on these columns, or -1."""
        stacked = (np.concatenate([self.columns[n], wanted.columns[n]]) for n in self.columns)
        place, count = _keys(stacked, len(self) + len(wanted))
        row = np.full(count, -1)
        row[place[: len(self)]] = np.arange(len(self))
        return row[place[len(self) :]]

    def frequencies_at(self, wanted: "Table") -> Floats:
        """The frequency of each wanted cell, which is 0 if it is not here."""
        return np.append(self.frequencies, 0.0)[self.find(wanted)]

    def position(self, names: Sequence[str], sizes: Mapping[str, int]) -> Ints:
        """Each row's place in the full table of these variables."""
        shape = [sizes[name] for name in names]
        return positions([self.columns[n] for n in names], shape, len(self)).astype(np.intp)

    def dense(self, names: Sequence[str], sizes: Mapping[str, int]) -> Floats:
        """The margin as an array with an axis for each name."""
        shape = [sizes[name] for name in names]
        check_cells(prod(shape), names)
        return sums(self.position(names, sizes), self.frequencies, prod(shape)).reshape(shape)

    def counts(self, names: Collection[str]) -> Floats:
        """The frequencies of a margin's cells, in no order and with any number of zeros."""
        key, bound = _keys((self.columns[name] for name in sorted(names)), len(self))
        return sums(key, self.frequencies, bound)

    def saturated_loglik(self, names: Collection[str]) -> float:
        """The log likelihood of the margin's own proportions."""
        if not names:
            return 0.0
        return own_loglik(self.counts(names), self.total)

    def conditional_loglik(self, given: Collection[str]) -> float:
        """The log likelihood of a table of cells under its own proportions within a margin."""
        n = self.total
        return own_loglik(self.frequencies, n) - own_loglik(self.margin(given).frequencies, n)

    def extended_logliks(self, shared: Collection[str], extras: Sequence[str]) -> list[float]:
        """That log likelihood for the shared variables with each of the extras in turn."""
        return [self.saturated_loglik([*shared, name]) for name in extras]


@dataclass(frozen=True)
class _Filled(Table):
    """A table that has every cell, in order, so that a margin is a sum along axes."""

    shape: tuple[int, ...]

    def margin(self, names: Collection[str]) -> Table:
        kept = [name for name in self.columns if name in names]
        counts = np.add.reduce(self.frequencies.reshape(self.shape), self._axes_outside(names))
        return Table.of_counts(
            sorted(names), counts.transpose(list(map(kept.index, sorted(names))))
        )

    def conditional_loglik(self, given: Collection[str]) -> float:
        counts = self.frequencies.reshape(self.shape)
        totals = np.add.reduce(counts, self._axes_outside(given), keepdims=True)
        return float(np.vdot(counts, np.log(counts / totals)))

    def _axes_outside(self, names: Collection[str]) -> tuple[int, ...]:
        return tuple([axis for axis, name in enumerate(self.columns) if name not in names])


Change = Callable[[Table], Table]


def own_loglik(counts: Floats, total: float) -> float:
    """The log likelihood of counts under their own shares of the total."""
    return float(counts.dot(log_shares(counts, total)))


def log_shares(counts: Floats, total: float) -> Floats:
    """The logarithms, kept finite so that an empty cell adds nothing to a log likelihood."""
    return np.log(np.maximum(counts / total, 1e-300))


def check_cells(cells: int, names: Iterable[str]) -> None:
    if cells > MOST_CELLS:
        check_size(cells, f"The table of {listing(names)}", "Use fewer variables or levels.")


@lru_cache(maxsize=1024)
def _codes(shape: tuple[int, ...]) -> list[Column]:
    """The code of each cell on each axis."""
    columns, run = [], (cells := prod(shape))
    for size in shape:
        run //= size or 1
        codes = np.arange(size, dtype=code_type(size))
        columns.append(codes.repeat(run)[None].repeat(cells // (run * size or 1), 0).ravel())
    return columns


class UndefinedError(DataError):
    """A function has no value on some rows. `defined` finds, in any table, those where it has."""

    def __init__(self, message: str, defined: Callable[[Table], Bools]) -> None:
        super().__init__(message)
        self.defined = defined


def code_type(levels: int) -> np.dtype[np.signedinteger]:
    """The smallest type that holds the codes of these levels, and -1 for a missing one."""
    return np.min_scalar_type(-max(levels, 1))


def is_missing(column: Column) -> Column:
    return np.isnan(column) if column.dtype.kind == "f" else column < 0


def stacked(tables: Sequence[Table]) -> Table:
    columns = {n: np.concatenate([t.columns[n] for t in tables]) for n in tables[0].columns}
    return Table(columns, np.concatenate([table.frequencies for table in tables]))


def _keys(columns: Iterable[Column], rows: int) -> tuple[Ints, int]:
    """Keys that order the rows and tell them apart, below a bound not far above their number."""
    codes: list[Column] = []
    sizes: list[int] = []
    for column in columns:
        column_codes = distinct(column)[1] if column.dtype.kind == "f" else column
        if prod(sizes) * (size := int(column_codes.max(initial=0)) + 1) >= 2**62:
            codes = [np.unique(positions(codes, sizes, rows), return_inverse=True)[1]]
            sizes = [rows]
        codes.append(column_codes)
        sizes.append(size)
    key, bound = positions(codes, sizes, rows).astype(np.intp, copy=False), prod(sizes)
    if bound > 4 * rows + 1024:
        key, bound = np.unique(key, return_inverse=True)[1], rows
    return key, bound


def _ranks(columns: Iterable[Column], rows: int) -> tuple[Ints, int]:
    key, bound = _keys(columns, rows)
    used = np.zeros(bound, dtype=bool)
    used[key] = True
    count = np.count_nonzero(used)
    return key if count == bound else (used.cumsum() - 1)[key], int(count)
