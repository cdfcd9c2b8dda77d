"""Typing stored columns by their distinct values, and coding each batch as it passes."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from chaingraph.data.columns import Typed, typed
from chaingraph.data.counts import not_counts
from chaingraph.data.numbers import with_plain_numbers
from chaingraph.data.stored.stores import Batch, Store
from chaingraph.data.suspects import MOST_LEVELS
from chaingraph.data.values import Declaration
from chaingraph.data.variable import level_key
from chaingraph.errors import DataError
from chaingraph.numerics.arrays import Column, Floats
from chaingraph.numerics.groups import sums
from chaingraph.numerics.tables.streamed import POSITION, Feed, Streamed
from chaingraph.numerics.tables.table import Part, Table

_KEPT_AT_EACH_END = MOST_LEVELS // 2 + 1
_MOST_SAMPLED_CELLS = 20_000_000
_MOST_THINNED, _WORTH_A_SAMPLE = 1 / 8, 80_000  # a share of the rows, and a number of them
Coder = Callable[[Any], Column]


class Tally(NamedTuple):
    """The distinct values of a column, with the number of people who have each.

    If there are very many, only the lowest, the highest and the missing `codes` are kept.
    """

    values: Column
    people: Floats
    codes: list[float]
    nested: bool = False  # it holds lists or records, which are not tallied

    @classmethod
    def of(cls, array: Any, weights: Floats | None, codes: list[float]) -> "Tally":
        if pa.types.is_nested(array.type):
            return cls(np.empty(0), np.empty(0), codes, nested=True)
        array = plain_array(array)
        seen = ~array.is_null(nan_is_null=True).to_numpy(zero_copy_only=False)
        array = array if seen.all() else array.filter(seen)
        if weights is None and _is_numeric(array):
            values, people = np.unique(array.to_numpy(), return_counts=True)
            return cls(values, people.astype(np.float64), codes).trimmed()
        coded = array.dictionary_encode()
        people = np.bincount(coded.indices.to_numpy(), None if weights is None else weights[seen])
        tally = cls(
            coded.dictionary.to_numpy(zero_copy_only=False), people.astype(np.float64), codes
        )
        return tally.joined(tally._replace(values=tally.values[:0], people=tally.people[:0]))

    def joined(self, other: "Tally") -> "Tally":
        values, place = np.unique(np.concatenate([self.values, other.values]), return_inverse=True)
        people = sums(place, np.concatenate([self.people, other.people]), len(values))
        return self._replace(values=values, people=people).trimmed()

    def trimmed(self) -> "Tally":
        kept = np.isin(self.values, self.codes)
        kept[:_KEPT_AT_EACH_END] = kept[-_KEPT_AT_EACH_END:] = True
        return self._replace(values=self.values[kept], people=self.people[kept])


def tallied(
    store: Store, declarations: Mapping[str, Declaration], count: str | None
) -> list[Tally]:
    codes = {
        name: [
            float(key)
            for code in declared.missing_codes
            if not isinstance(key := level_key(code), str)
        ]
        for name, declared in declarations.items()
    }

    def tallies(batch: Batch, rows: int) -> list[Tally]:
        weights = None if count is None else counts_in(count, batch[count])
        return [Tally.of(batch[name], weights, codes[name]) for name in codes]

    names = [*codes, *([] if count is None else [count])]
    totals = store.fold(names, tallies, lambda a, b: list(map(Tally.joined, a, b)))
    if totals is None:
        raise DataError("The table has no rows of data.")
    return totals


def read_stored(
    store: Store, declarations: Mapping[str, Declaration], count: str | None, decimal: str | None
) -> tuple[dict[str, Typed], Streamed]:
    """Type the columns as they would be in memory, and return a table of the usable ones too."""
    totals = tallied(store, declarations, count)
    columns, coders = {}, {}
    for (name, declared), tally in zip(declarations.items(), totals, strict=True):
        frame = store.typed(name, pd.Series(tally.values)).to_frame(name)
        words = {} if declared.discrete or name in store.kinds else {name: declared.missing_codes}
        frame, spelt, faults = with_plain_numbers(frame, words, decimal, False)
        if tally.nested:
            faults[name] = DataError(f"{name} holds lists or records.", "Give it one value a row.")
        if name in faults:
            columns[name] = Typed.faulty(name, faults[name])
            continue
        columns[name] = column = typed(name, frame[name], tally.people, declared, in_rows=False)
        column.notes[:0] = spelt
        try:
            if not column.objection:
                coders[name] = _coder(name, tally.values, column.column)
        except DataError as error:
            columns[name] = Typed.faulty(name, error)
    sizes = {n: len(columns[n].variable.labels) for n in coders if columns[n].variable.is_discrete}
    return columns, Streamed(
        Feed(Coded(store, coders, count), sizes, frozenset([*coders, POSITION])), coders
    )


class Weigher(Protocol):
    """Gives the rows of a batch their design."""

    @property
    def names(self) -> list[str]:
        """The stored columns that it reads."""

    def giving(self, codes: Collection[str]) -> "Weigher":
        """Return a weigher that need give no other codes than these."""

    def people(self, batch: Batch, rows: Table, scale: float) -> Iterable[Table]:
        """Turn rows with counts into people with weights."""


@dataclass(frozen=True)
class Coded:
    store: Store
    coders: Mapping[str, Coder]
    count: str | None
    scale: float = 1.0  # the people that each of a sample stands for
    weigher: Weigher | None = None
    _samples: dict[int, "Coded"] = field(default_factory=dict)

    @property
    def rows(self) -> int:
        return self.store.rows

    def fold(
        self,
        names: Collection[str],
        kernel: Callable[[Table], Part | None],
        combine: Callable[[Part, Part], Part],
    ) -> Part | None:
        coders = {name: self.coders[name] for name in sorted(names) if name in self.coders}
        coders |= {POSITION: np.asarray} if POSITION in names else {}
        count, scale, weigher = self.count, self.scale, self.weigher and self.weigher.giving(names)

        def on_batch(batch: Batch, length: int) -> Part | None:
            counts = np.ones(length) if count is None else counts_in(count, batch[count])
            rows = Table({name: coder(batch[name]) for name, coder in coders.items()}, counts)
            if weigher:
                blocks = weigher.people(batch, rows, scale)
            else:
                rows = rows.with_frequencies(scale * counts)
                blocks = [rows if counts.all() else rows.take(counts > 0)]
            total = None
            for part in map(kernel, filter(len, blocks)):
                if part is not None:
                    total = part if total is None else combine(total, part)
            return total

        return self.store.fold(self._stored(coders, weigher), on_batch, combine)

    def thinned(self, rows: int) -> "Coded | None":
        share = min(rows, _MOST_SAMPLED_CELLS // len(self.coders)) / self.store.rows
        if share > _MOST_THINNED:
            if self.scale > 1 or self.rows < _WORTH_A_SAMPLE:
                return None
            share = _MOST_THINNED
        if rows not in self._samples:
            few = self.store.sample(self._stored(self.coders, self.weigher), share)
            self._samples[rows] = replace(self, store=few, scale=self.scale / share, _samples={})
        return self._samples[rows]

    def _stored(self, names: Collection[str], weigher: Weigher | None) -> list[str]:
        count = [] if self.count is None else [self.count]
        return list(dict.fromkeys([*names, *count, *(weigher.names if weigher else [])]))


def _coder(name: str, values: Column, coded: Column) -> Coder:
    if coded.dtype.kind == "f" and values.dtype.kind in "iuf":
        return partial(_measurements, values[np.isnan(coded)].astype(np.float64))
    if len(values) > MOST_LEVELS:
        raise DataError(
            f"{name} holds numbers as text.", "Store its values as numbers, or pass lazy=False."
        )
    missing = np.full(1, np.nan if coded.dtype.kind == "f" else -1, coded.dtype)
    return partial(_looked_up, name, pa.array(values), np.concatenate([coded, missing]))


def _measurements(missing_codes: Floats, array: Any) -> Column:
    values = np.asarray(plain_array(array).to_numpy(zero_copy_only=False), np.float64)
    return (
        np.where(np.isin(values, missing_codes), np.nan, values) if len(missing_codes) else values
    )


def _looked_up(name: str, values: Any, coded: Column, array: Any) -> Column:
    array = plain_array(array)
    places = pc.index_in(array, value_set=values.cast(array.type))
    if places.null_count > (places.null_count and array.is_null(nan_is_null=True).true_count):
        raise DataError(
            f"{name} has a value that it lacked when the data were read. Read them again."
        )
    return np.asarray(coded.take(places.fill_null(len(values)).to_numpy()))


def plain_array(array: Any) -> Any:
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if pa.types.is_floating(array.type):
        return pc.add(array.cast(pa.float64()), 0.0)  # which turns -0 into 0
    wanted = pa.types.is_decimal(array.type) or pa.types.is_null(array.type)
    return array.cast(pa.float64()) if wanted else array


def _is_numeric(array: Any) -> bool:
    return bool(pa.types.is_integer(array.type) or pa.types.is_floating(array.type))


def counts_in(name: str, array: Any) -> Floats:
    counts = (
        _measurements(np.empty(0), array)
        if _is_numeric(plain_array(array))
        else np.full(len(array), np.nan)
    )
    if len(wrong := not_counts(counts)):
        row = wrong[0]
        raise DataError(
            f"{name} holds {array[row].as_py()!r}, but counts are whole numbers of people, 0 or "
            "more. Correct it. Sampling weights go in `weights` (--weights)."
        )
    return counts
