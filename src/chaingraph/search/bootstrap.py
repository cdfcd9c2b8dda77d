"""People, or their clusters, drawn again with replacement."""

import os
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.errors import DataError, TooLargeError
from chaingraph.numerics.arrays import Column, Floats, Ints
from chaingraph.numerics.sampling import Grouping
from chaingraph.progress import tracked
from chaingraph.search.lattice import Terms

_MOST_UNITS, _POOLS = 20_000, 4096
_WORTH_PROCESSES = 3000  # units of work; starting a process costs about a second


def streams_of(seed: int, resamples: int) -> list[np.random.SeedSequence]:
    return np.random.SeedSequence(seed).spawn(resamples)


def multipliers_of(data: Data, stream: np.random.SeedSequence) -> Floats:
    """Return what one resample multiplies the frequency of each row by."""
    rng, table = np.random.default_rng(stream), data.table
    return np.asarray(rng.multinomial(data.n, table.frequencies / table.total) / table.frequencies)


@dataclass(frozen=True, eq=False)
class Resamples:
    """How far each resample moves the multiplier of each unit from 1. A unit is a row or cluster.

    Attributes:
        is_pooled: Very many units move in pools, each by a normal multiplier.
        under_null: Statistics are then drawn about 0, and not about their own values.
    """

    moves: Column  # a row for each resample
    unit: Ints | None  # of each row, if the rows are in memory
    is_pooled: bool = False
    under_null: bool = False

    @classmethod
    def of(cls, data: Data, seed: int, count: int) -> "Resamples":
        streams, design, table = streams_of(seed, count), data.design, data.table
        unit = (design.cluster if design else np.arange(len(table))) if table.in_memory else None
        clusters = design and design.listed
        units = len(clusters) if clusters else len(table)
        if units > _MOST_UNITS or not (clusters or table.in_memory):
            return cls(
                np.random.default_rng(seed).standard_normal((count, _POOLS), np.float32), unit, True
            )
        if clusters:
            draws = (clusters.multipliers(np.random.default_rng(s)) for s in streams)
        else:
            draws = (multipliers_of(data, stream) for stream in streams)
        return cls(np.array([(draw - 1).astype(np.float32) for draw in draws]), unit)

    @property
    def count(self) -> int:
        return len(self.moves)

    def on(self, rows: Ints | None) -> "Resamples":
        """Return the resamples of other rows, each of which comes from one of these."""
        return replace(self, unit=None if self.unit is None or rows is None else self.unit[rows])

    def moved(self, totals: Floats, by_unit: Floats) -> Floats:
        """Return some totals in each resample, from each unit's influence on them."""
        if len(by_unit) > (pools := self.moves.shape[1]):
            by_unit = Grouping(np.arange(len(by_unit)) % pools, None, pools).sums(by_unit).dense
        return np.asarray((not self.under_null) * totals + self.moves @ by_unit.astype(np.float32))


def repeated(
    search: Callable[[Data], Terms],
    data: Data,
    resamples: int,
    seed: int,
    jobs: int | None,
    work: float,
) -> Iterable[Terms | None]:
    """Return the edges that a search finds in each resample, or None where it cannot run."""
    from joblib import Parallel, delayed

    jobs = jobs or (-1 if work * resamples > _WORTH_PROCESSES else 1)
    calls = (delayed(_graph)(search, data, stream) for stream in streams_of(seed, resamples))
    workers = Parallel(jobs, return_as="generator", initializer=_end_with, initargs=(os.getpid(),))
    return tracked(workers(calls), resamples, "Resampling")


def _end_with(parent: int) -> None:
    """Make a worker end when its parent does, which cannot see to that if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    if os.name == "posix":  # where an orphan gets a new parent
        threading.Thread(target=watch, daemon=True).start()


def _graph(
    search: Callable[[Data], Terms], data: Data, stream: np.random.SeedSequence
) -> Terms | None:
    try:
        if data.design:
            design = data.design.resampled(np.random.default_rng(stream))
            return search(replace(data, design=design).subset(design.weights > 0))
        counts = (multipliers_of(data, stream) * data.table.frequencies).round()
        return search(replace(data, table=data.table.with_frequencies(counts)).taking(counts > 0))
    except (DataError, TooLargeError):
        return None
