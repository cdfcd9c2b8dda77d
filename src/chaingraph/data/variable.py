"""A typed variable, and how values are matched to its levels."""

import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from chaingraph.errors import DataError, ModelError, suggestion
from chaingraph.numerics.arrays import Column

Level = str | int | float | bool
_STRAIGHT = str.maketrans("\u2018\u2019\u02bc\u00b4`\u201c\u201d\u2013\u2014", "'''''\"\"--")


@dataclass(frozen=True)
class Variable:
    """A discrete variable has levels, the first its reference. A continuous one has none."""

    name: str
    levels: tuple[Level, ...] | None = None
    ordinal: bool = False
    # The codes behind value labels, or the places of the levels once some have been dropped.
    ranks: tuple[float, ...] = field(default=(), compare=False, repr=False)
    # The levels have no order even if they are numbers: the source says so, or they label units.
    nominal: bool = field(default=False, compare=False, repr=False)

    @property
    def is_discrete(self) -> bool:
        return self.levels is not None

    @property
    def labels(self) -> tuple[Level, ...]:
        return self.levels or ()

    @property
    def is_ordered(self) -> bool:
        """Whether the values have an order: declared, of numbers, or of only two levels."""
        numbers = [level for level in self.labels if not isinstance(level, str)]
        return self.ordinal or len(self.labels) <= 2 or sorted(numbers) == list(self.labels)

    @property
    def scores(self) -> tuple[float, ...]:
        """The levels' values or codes if they have any, and otherwise 1, 2, ..."""
        if not self.is_discrete or not self.is_ordered:
            remedy = "Give its order in `ordinal`" if self.is_discrete else "Leave out score()"
            raise ModelError(f"score() is for ordered levels, but {self.name} has none. {remedy}.")
        if any(isinstance(level, str) for level in self.labels):
            return tuple(map(float, self.ranks or range(1, len(self.labels) + 1)))
        return tuple(map(float, self.labels))

    @property
    def kind(self) -> str:
        return "ordinal" if self.ordinal else "discrete" if self.is_discrete else "continuous"

    def keeping(self, kept: Sequence[bool]) -> "Variable":
        """Return the variable with only some levels, whose scores stay as they were."""
        ranks = compress(self.ranks or range(1, len(self.labels) + 1), kept)
        levels = tuple(compress(self.labels, kept))
        return replace(self, levels=levels, ranks=tuple(ranks) if self.ordinal else ())

    def code(self, value: object) -> int:
        """Return the position of a level, however it is spelt: 1, 1.0 and "1" are one level."""
        if isinstance(value, str) and value in self.labels:
            return self.labels.index(value)
        if (key := level_key(value)) not in self._codes:
            near = [k for k, label in enumerate(self.labels) if folded(label) == folded(value)]
            if len(near) == 1:
                return near[0]
            raise DataError(
                f"{self.name} has no level {value!r} in the data. {suggestion(value, self.labels)}"
            )
        return self._codes[key]

    def encode(self, values: "pd.Series[Any]") -> Column:
        """Return new values as this variable holds them: codes with -1 for missing, or floats."""
        if self.is_discrete:
            place, distinct = pd.factorize(values)
            return np.array([*map(self.code, distinct.tolist()), -1])[place]
        values = values.astype(object) if isinstance(values.dtype, pd.CategoricalDtype) else values
        numbers = pd.to_numeric(values, errors="coerce").to_numpy(np.float64, na_value=np.nan)
        if (wrong := ~np.isfinite(numbers) & values.notna().to_numpy()).any():
            raise DataError(
                f"{self.name} is continuous, but holds {values[wrong].tolist()[0]!r}. "
                "Give a finite number, or leave it missing."
            )
        return numbers

    @cached_property
    def _codes(self) -> dict[Level, int]:
        return {level_key(level): code for code, level in enumerate(self.labels)}


def as_level(value: object) -> Level:
    """Return a value as a plain label: whole numbers as integers, text trimmed and in NFC."""
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, int | np.integer):
        return int(value)
    if isinstance(value, Real):
        return int(float(value)) if float(value).is_integer() else float(value)
    return unicodedata.normalize("NFC", str(value).rstrip("\0").strip())


def folded(level: object) -> str:
    """Return a word without its case, its spaces, curly quotes and any full stop after it."""
    straight = str(level).translate(_STRAIGHT)
    text = "".join(unicodedata.normalize("NFKC", straight).casefold().split())
    return text.rstrip(".") or text


def level_key(value: object) -> Level:
    """Return a key that is equal for all spellings of one level, such as 1, 1.0 and "1"."""
    level = as_level(value)
    if isinstance(level, bool):
        return str(level)
    try:
        number = float(level) if isinstance(level, str) and "_" not in level else math.nan
    except ValueError:
        return level
    return as_level(number) if abs(number) < 2**53 else level


def sort_key(level: Level) -> tuple[bool, float, str, str]:
    """Sort numbers by value, then words. Case is ignored, so that "Yes" comes after "no"."""
    key = level_key(level)
    return isinstance(key, str), 0 if isinstance(key, str) else key, str(key).casefold(), str(level)
