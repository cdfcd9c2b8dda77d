"""The rows that were read, with whatever has been worked out about them."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate
from math import prod
from typing import Any, TypeVar

import numpy as np

from chaingraph.numerics.arrays import Column, Floats
from chaingraph.numerics.tables.condensing import keep_digits, moment_points, most_moment_points
from chaingraph.numerics.tables.counting import MOST_BY_BITS, count_bits, count_codes
from chaingraph.numerics.tables.table import Location, Profile, Table, check_cells, log_shares

Known = TypeVar("Known")
_BLOCK = 8192
_MOST_REMEMBERED_BYTES = 50_000_000
_MOST_BITS_AT_ONCE = 128_000_000
_THINNING, _FEWEST_THINNED, _RUN = 8, 2000, 16
_MOST_LEVELS_AS_BITS = 8  # so that the bits take no more room than the codes


@dataclass(frozen=True)
class ColumnMemory:
    """Derived columns of some rows and of their blocks, up to a limit on them all."""

    columns: dict[Hashable, Column] = field(default_factory=dict)
    place: tuple[Hashable, ...] = ()  # which of the rows these are
    used: list[int] = field(default_factory=lambda: [0])  # bytes, in a list that the parts share

    def of(self, part: Hashable) -> "ColumnMemory":
        return ColumnMemory(self.columns, (*self.place, part), self.used)

    def recall(self, key: Hashable, make: Callable[[], Column]) -> Column:
        column = self.columns.get((self.place, key))
        if column is None:
            column = make()
            if self.used[0] + column.nbytes <= _MOST_REMEMBERED_BYTES:
                self.used[0] += column.nbytes
                self.columns[self.place, key] = column
        return column


@dataclass(frozen=True)
class People(Table):
    """Any selection of its columns shares its memory of profiles, bits and moments."""

    known: dict[Hashable, Any] = field(default_factory=dict, compare=False, repr=False)
    memory: ColumnMemory | None = field(default=None, compare=False, repr=False)

    @classmethod
    def of(cls, table: Table) -> Table:
        return cls(table.columns, table.frequencies) if type(table) is Table else table

    def remembering(self) -> "People":
        return self if self.memory else replace(self, memory=ColumnMemory())

    def forgetting(self) -> "People":
        return replace(self, memory=None)

    def version(self, key: Hashable, rows: Table) -> "People":
        return People(rows.columns, rows.frequencies, self._once(("version", key), dict))

    def derived(self, key: Hashable, make: Callable[[], Column]) -> Column:
        return self.memory.recall(key, make) if self.memory else make()

    def select(self, names: Iterable[str]) -> "People":
        columns = {name: self.columns[name] for name in sorted(names)}
        return People(columns, self.frequencies, self.known, self.memory)

    @property
    def total(self) -> float:
        return self._once("total", lambda: float(self.frequencies.sum()))

    def blocks(self) -> Sequence[Table]:
        size = _BLOCK if len(self) > 4 * _BLOCK else max(1, len(self))
        blocks = [self.take(slice(start, start + size)) for start in range(0, len(self), size)]
        if self.memory is None:
            return blocks
        return [
            People(block.columns, block.frequencies, {}, self.memory.of(i))
            for i, block in enumerate(blocks)
        ]

    def thinned(self) -> Table | None:
        if len(self) < _THINNING * _FEWEST_THINNED:
            return None
        columns = {
            name: self._once(("thinned", name), partial(_thinned, column))
            for name, column in self.columns.items()
        }
        frequencies = self._once("thinned", lambda: _thinned(self.frequencies) * _THINNING)
        memory = self.memory.of("thinned") if self.memory else None
        return People(columns, frequencies, self._once("of the thinned", dict), memory)

    def condensed(self, names: Collection[str]) -> Table:
        def points() -> list[Table]:
            pays = len(self) > 5000 and len(self) > 8 * most_moment_points(self)
            return [moment_points(self)] if pays and keep_digits(self, self.columns) else []

        return next(iter(self._once(frozenset(self.columns), points)), self).select(names)

    def profile(self, name: str) -> Profile:
        key = "profile", name
        return self.known.get(key) or self._once(key, lambda: self._profile(name))

    def location(self, name: str) -> Location:
        return self._once(("location", name), lambda: Table.location(self, name))

    def bits(self, name: str, size: int) -> Column:
        bits: Column | None = self.known.get((name, size))
        if bits is None:
            bits = super().bits(name, size)
            if size <= _MOST_LEVELS_AS_BITS:
                self.known[name, size] = bits
        return bits

    def dense(self, names: Sequence[str], sizes: Mapping[str, int]) -> Floats:
        if not (names and self._are_single):
            return super().dense(names, sizes)
        shape = [sizes[name] for name in names]
        if prod(shape) <= MOST_BY_BITS and max(shape) <= _MOST_LEVELS_AS_BITS:
            return count_bits(list(map(self.bits, names, shape))).reshape(shape)
        check_cells(prod(shape), names)
        return count_codes([self.columns[name] for name in names], shape).reshape(shape)

    def margin(self, names: Collection[str]) -> Table:
        sizes = self._few_cells(names)
        if sizes is None:
            return super().margin(names)
        return Table.of_counts(list(sizes), self.dense(list(sizes), sizes))

    def counts(self, names: Collection[str]) -> Floats:
        sizes = self._few_cells(names)
        return super().counts(names) if sizes is None else self.dense(list(sizes), sizes).ravel()

    def extended_logliks(self, shared: Collection[str], extras: Sequence[str]) -> list[float]:
        sizes = self._few_cells(shared) if self._suit_bits else None
        if sizes is None:
            return super().extended_logliks(shared, extras)
        # The extras' levels are counted as those of one variable, and each first level follows.
        widths = [self._size(name) - 1 for name in extras]
        cells = prod(sizes.values()) * sum(widths)
        if (
            min(widths) < 1
            or max(*sizes.values(), max(widths) + 1) > _MOST_LEVELS_AS_BITS
            or cells > min(2 * MOST_BY_BITS * len(extras), _MOST_BITS_AT_ONCE // len(self))
        ):
            return super().extended_logliks(shared, extras)
        levels = [self.bits(name, 1 + own)[1:] for name, own in zip(extras, widths, strict=True)]
        bits = list(map(self.bits, sizes, sizes.values()))
        later = count_bits([*bits, np.concatenate(levels)]).reshape(-1, sum(widths))
        starts = list(accumulate(widths[:-1], initial=0))
        first = count_bits(bits)[:, None] - np.add.reduceat(later, starts, 1)
        of_later, of_first = [np.add.reduce(c * log_shares(c, self.total)) for c in (later, first)]
        return list((of_first + np.add.reduceat(of_later, starts)).tolist())

    def _size(self, name: str) -> int:
        return len(self.profile(name).counts)

    @property
    def _suit_bits(self) -> bool:
        return len(self.frequencies) >= 1000 and self._are_single

    def _few_cells(self, names: Collection[str]) -> dict[str, int] | None:
        """The numbers of levels, if the rows are many and the full table is not much longer."""
        if len(self.frequencies) < 1000:
            return None
        sizes = {name: len(self.profile(name).counts) for name in sorted(names)}
        return sizes if 0 < len(sizes) < 30 and 0 < prod(sizes.values()) <= 4 * len(self) else None

    def _profile(self, name: str) -> Profile:
        column = self.columns[name]
        if column.dtype.kind == "f" or not self._suit_bits:
            return super().profile(name)
        if not 0 < (size := int(column.max()) + 1) <= _MOST_LEVELS_AS_BITS:
            return super().profile(name)
        counts = count_bits([self.bits(name, size)])
        return Profile(len(column) - float(counts.sum()), counts)

    @property
    def _are_single(self) -> bool:
        if "single" not in self.known:
            self.known["single"] = bool((self.frequencies == 1).all())
        return bool(self.known["single"])

    def _once(self, key: Hashable, work: Callable[[], Known]) -> Known:
        value: Known | None = self.known.get(key)
        if value is None:
            value = self.known[key] = work()
        return value


def _thinned(column: Column) -> Column:
    """Return evenly spaced runs of rows. Single rows would take as long to read as all of them."""
    period = _THINNING * _RUN
    return column[: len(column) // period * period].reshape(-1, period)[:, :_RUN].flatten()
