"""Random tables with the margins of a model that is not decomposable, by a Markov chain.

A move adds a contrast that the model lacks, so it keeps every margin. Such moves alone need not
connect all tables, so the chain may pass through negative or impossible cells at a penalty
(Bunea & Besag 2000). Walking once away from the data and then many times back gives tables that
are exchangeable with the data, so that a test is valid however slowly the chain mixes (Besag &
Clifford 1989).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import gammaln

from chaingraph.numerics.arrays import Bools, Floats, Ints

_POOL = 30_000
_CHAINS_AT_ONCE = 333
_ROUNDS = 20
_LOG_FACTORIALS: Floats = gammaln(np.arange(4096) + 1)  # looking up is far quicker than computing


def tables_like(
    observed: Floats, fitted: Floats, lacking: Sequence[tuple[int, ...]], rng: np.random.Generator
) -> Iterator[Floats]:
    """Yield batches of tables with the model's margins, each table flattened into a row.

    `lacking` holds the axes of the least terms that the model lacks. The chain is tuned from the
    fit alone, which the margins determine.
    """
    walk = _Walk.of(fitted, lacking, rng)
    hub = walk.run(np.append(observed.ravel(), 0)[None, :], rng)
    while True:
        yield walk.run(hub.repeat(_CHAINS_AT_ONCE, axis=0), rng)[:, :-1]


@dataclass(frozen=True)
class _Walk:
    """Tables are flat, with a last, idle cell that pads the shorter moves."""

    cells: Ints  # with a column for each move in the pool
    signs: Floats
    strides: Floats
    log_fitted: Floats
    alive: Bools
    log_penalty: float
    steps: int

    @classmethod
    def of(
        cls, fitted: Floats, lacking: Sequence[tuple[int, ...]], rng: np.random.Generator
    ) -> "_Walk":
        means = np.append(fitted.ravel(), 0)
        cells, signs = _contrasts(fitted, lacking, rng)
        room = 1 / (np.abs(signs) / (means[cells] + 0.005)).sum(axis=1)
        chosen = rng.choice(len(room), _POOL, p=np.minimum(room, 1) / np.minimum(room, 1).sum())
        alive = means > 0
        # At this penalty about half the states that the chain visits are proper tables.
        log_penalty = -float(np.log(2 + 2 * np.exp(-means).sum()))
        steps = int(np.clip(2 * alive.sum(), 20, 600))
        strides = 2 * np.sqrt(room[chosen])
        cells, signs = cells.T.take(chosen, axis=1), signs.T.take(chosen, axis=1)
        return cls(cells, signs, strides, np.log(means + ~alive), alive, log_penalty, steps)

    def run(self, start: Floats, rng: np.random.Generator) -> Floats:
        """Run rounds of Metropolis steps. A round that ends on an improper table is undone."""
        chains, width = start.shape
        offsets = width * np.arange(chains)
        for _ in range(_ROUNDS):
            tables = start.flatten()
            log_masses = self._log_weights(start, np.arange(width)).ravel()
            moves = rng.integers(_POOL, size=(self.steps, chains))
            normal = rng.normal(size=moves.shape)
            sizes = np.sign(normal) * (1 + np.floor(np.abs(normal) * self.strides[moves]))
            for move, size, slack in zip(
                moves, sizes, rng.exponential(size=moves.shape), strict=True
            ):
                cells = self.cells.take(move, axis=1)
                places = cells + offsets
                before, current = tables[places], log_masses[places]
                counts = before + size * self.signs.take(move, axis=1)
                proposed = self._log_weights(counts, cells)
                taken = (current - proposed).sum(axis=0) < slack
                tables[places] = np.where(taken, counts, before)
                log_masses[places] = np.where(taken, proposed, current)
            end = tables.reshape(start.shape)
            proper = ((end == 0) | ((end > 0) & self.alive)).all(axis=1, keepdims=True)
            start = np.where(proper, end, start)
        return start

    def _log_weights(self, counts: Floats, cells: Ints) -> Floats:
        sizes = np.abs(counts)
        poisson = counts * self.log_fitted[cells] - _log_factorials(sizes)
        return np.where((counts >= 0) & self.alive[cells], poisson, sizes * self.log_penalty)


def _log_factorials(counts: Floats) -> Floats:
    if counts.max() < len(_LOG_FACTORIALS):
        return _LOG_FACTORIALS[counts.astype(np.intp)]
    return np.asarray(gammaln(counts + 1))


def _contrasts(
    fitted: Floats, lacking: Sequence[tuple[int, ...]], rng: np.random.Generator
) -> tuple[Ints, Floats]:
    """Random contrasts, each on two levels of every variable of a lacking term."""
    each, widest = _POOL // len(lacking) + 1, 2 ** max(map(len, lacking))
    cells = np.full((len(lacking), each, widest), fitted.size)
    signs = np.zeros(cells.shape)
    chances = np.sqrt(fitted.ravel()) + 0.01
    for index, axes in enumerate(lacking):
        base = np.array(
            np.unravel_index(rng.choice(fitted.size, each, p=chances / chances.sum()), fitted.shape)
        )
        sizes = np.array([[fitted.shape[axis]] for axis in axes])
        shifts = rng.integers(1, sizes, (len(axes), each))
        for corner, moved in enumerate(product((0, 1), repeat=len(axes))):
            point = base.copy()
            point[list(axes)] = (base[list(axes)] + shifts * np.array(moved)[:, None]) % sizes
            cells[index, :, corner] = np.ravel_multi_index(tuple(point), fitted.shape)
            signs[index, :, corner] = (-1) ** sum(moved)
    return cells.reshape(-1, widest), signs.reshape(-1, widest)
