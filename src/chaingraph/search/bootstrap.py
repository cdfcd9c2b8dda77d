"""People, or their clusters, drawn again with replacement."""

import os
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.errors import DataError, TooLargeError
from chaingraph.numerics.arrays import Floats
from chaingraph.progress import tracked
from chaingraph.search.lattice import Terms

_WORTH_PROCESSES = 3000  # units of work; starting a process costs about a second


def streams_of(seed: int, resamples: int) -> list[np.random.SeedSequence]:
    return np.random.SeedSequence(seed).spawn(resamples)


def multipliers_of(data: Data, stream: np.random.SeedSequence) -> Floats:
    """Return what one resample multiplies the frequency of each row by."""
    rng, table = np.random.default_rng(stream), data.table
    if data.design:
        return np.asarray(data.design.clusters.multipliers(rng)[data.design.cluster])
    return np.asarray(rng.multinomial(data.n, table.frequencies / table.total) / table.frequencies)


def moves_of(data: Data, seed: int, resamples: int) -> Floats:
    """Return a row for each resample, with how far it moves each row's multiplier from 1."""
    draws = (multipliers_of(data, stream) - 1 for stream in streams_of(seed, resamples))
    return np.array([draw.astype(np.float32) for draw in draws])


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
