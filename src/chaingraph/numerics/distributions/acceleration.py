"""The EM iteration, accelerated by squared extrapolation (Varadhan & Roland 2008).

What is extrapolated is the completed data, which serves every family alike: any rows with
frequencies give a valid fit, and a leap is kept only if it does not lower the likelihood.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from chaingraph.errors import DataError
from chaingraph.numerics.arrays import Bools, Floats
from chaingraph.numerics.solvers.newton import tolerance
from chaingraph.numerics.tables.table import Table

Fitted = TypeVar("Fitted")
Tables = Sequence[Table]
_LEAST_LOG_WEIGHT = -20.0  # from which a cell can still grow back
_LOG_FREQUENCY = ""  # among the coordinates, under a name that no column can have
_MOST_CYCLES = 400
_MOST_LOG_LEAP = 8.0
_GROWTH = 1e-3  # of a log frequency in one step, above which a tiny cell may yet come to matter


@dataclass(frozen=True)
class State(Generic[Fitted]):
    """A fit, its log likelihood on the observed values, and the data as it completes them."""

    fitted: Fitted
    loglik: float
    tables: Tables


@dataclass(frozen=True)
class Ascent(Generic[Fitted]):
    state: State[Fitted]
    history: Sequence[float]  # the log likelihood after each step that was kept
    converged: bool


def ascend(
    step: Callable[[Tables], State[Fitted]], start: Tables, precision: float
) -> Ascent[Fitted]:
    """Repeat M and E steps until the completed data are within `precision` of their limit.

    The distance is in standard deviations of one person's data.
    """
    here, longest_step, stalls = step(start), 4.0, 0
    history = [here.loglik]
    for _ in range(_MOST_CYCLES):
        first = step(here.tables)
        second = step(first.tables)
        history += [first.loglik, second.loglik]
        paths = [
            _Path.of(*tables)
            for tables in zip(here.tables, first.tables, second.tables, strict=True)
        ]
        people = max(table.total for table in here.tables)
        stride, turn = np.sqrt(np.sum([path.lengths for path in paths], axis=0) / people)
        length = max(1.0, stride / turn) if turn else 1.0
        settled = max(path.growth for path in paths) < _GROWTH
        if settled and stride * length < precision:
            return Ascent(second, history, True)
        before, here, length = here.loglik, second, min(length, longest_step)
        try:
            leap = step([path.at(length) for path in paths])
        except DataError:  # it overshot, to where there is no maximum
            leap = None
        if leap and leap.loglik >= second.loglik - 1e-14 * abs(second.loglik):
            here, longest_step = leap, longest_step * (4 if length == longest_step else 1)
            history.append(leap.loglik)
        else:
            longest_step = max(2.0, length / 4)
        # On the way to a boundary, or along a ridge, only the likelihood comes to rest.
        enough = max(tolerance(before), people * precision**2)
        stalls = stalls + 1 if here.loglik - before < enough else 0
        if stalls >= (_patience(precision) if settled else 5 * _patience(precision)):
            return Ascent(here, history, True)
    return Ascent(here, history, False)


def _patience(precision: float) -> int:
    """Return the number of cycles without gain after which the likelihood is at rest."""
    return max(2, round(-math.log10(precision)) - 2)


@dataclass(frozen=True)
class _Path:
    """Three successive completions of one table, as first and second differences."""

    last: Table
    origins: dict[str, Floats]
    strides: dict[str, Floats]
    turns: dict[str, Floats]
    lengths: tuple[float, float]  # the squared ones of the two differences
    growth: float

    @classmethod
    def of(cls, *tables: Table) -> "_Path":
        last, lengths = tables[-1], np.zeros(2)
        live = np.all([table.frequencies > 0 for table in tables], axis=0)
        origins, strides, turns = {}, {}, {}
        for name, (zero, one, two), spread in _coordinates(tables, live):
            stride, turn = np.where(live, one - zero, 0), np.where(live, two - 2 * one + zero, 0)
            origins[name], strides[name], turns[name] = np.where(live, zero, two), stride, turn
            lengths += last.frequencies @ np.column_stack([stride, turn]) ** 2 / spread**2
        growth = float((strides[_LOG_FREQUENCY] + turns[_LOG_FREQUENCY]).max(initial=0))
        return cls(last, origins, strides, turns, (lengths[0], lengths[1]), growth)

    def at(self, length: float) -> Table:
        moved = {
            name: self.origins[name]
            + 2 * length * self.strides[name]
            + length**2 * self.turns[name]
            for name in self.origins
        }
        frequencies = self.last.frequencies
        logs = np.log(np.where(frequencies > 0, frequencies, 1))
        least = np.maximum(logs - _MOST_LOG_LEAP, np.minimum(logs, _LEAST_LOG_WEIGHT))
        logs = np.clip(moved.pop(_LOG_FREQUENCY), least, logs + _MOST_LOG_LEAP)
        frequencies = np.exp(logs) * (frequencies > 0)
        return self.last.with_columns(moved).with_frequencies(
            frequencies * self.last.total / frequencies.sum()
        )


def _coordinates(tables: Tables, live: Bools) -> Iterator[tuple[str, list[Floats], float]]:
    """Yield the log frequencies and each continuous column that moves, with their spreads."""
    logs = [np.log(np.where(table.frequencies > 0, table.frequencies, 1)) for table in tables]
    yield _LOG_FREQUENCY, logs, 1.0
    for name, column in tables[0].columns.items():
        if column.dtype.kind == "f" and (column != tables[1].columns[name]).any():
            yield name, [table.columns[name] for table in tables], float(column[live].std()) or 1.0
