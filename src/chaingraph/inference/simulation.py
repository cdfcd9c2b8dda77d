"""P-values from simulated statistics."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from chaingraph.errors import DataError
from chaingraph.notes import Note, caution

Rng = np.random.Generator
# Statistics under the hypothesis. A bootstrap pairs each with one drawn from its own fit.
Draws = Callable[[Rng], Iterator[tuple[float, float]]]

# The most draws, and the number as large as the observed statistic at which to stop early.
EFFORT = {
    "exact": (9999, 250),
    "score": (9999, 100),
    "markov chain": (999, 100),
    "permutation": (999, 50),
    "bootstrap": (999, 50),
    "em bootstrap": (199, 20),
}
# The same for one test among many. Fewer draws than the least could not reach 5%.
QUICK_DRAWS, _QUICK_ENOUGH, _FEWEST_DRAWS = 199, 10, 39
_MOST_FAILURES = 100  # in a row


class Simulated(NamedTuple):
    p_value: float
    draws: int
    is_floor: bool  # no draw reached the statistic, so the true p-value may be much smaller

    @property
    def cautions(self) -> list[Note]:
        return [caution("floor of the draws")] if self.is_floor else []


def redrawn(draw: Callable[[Rng], tuple[float, float]], rng: Rng) -> Iterator[tuple[float, float]]:
    """Yield endless draws. One with no maximum could not be tested, and so is made again."""
    failures = 0
    while True:
        try:
            statistics = draw(rng)
        except DataError:
            if (failures := failures + 1) > _MOST_FAILURES:
                raise
        else:
            failures = 0
            yield statistics


def least_exact(methods: Collection[str]) -> str:
    """The method that names a sum of simulations: the last in `EFFORT` that any of them uses."""
    return next(method for method in reversed(EFFORT) if method in methods)


@dataclass
class Budget:
    """The work left for the simulations of one analysis, in the units of `effort`."""

    remaining: float = 1500

    def simulate(
        self, statistic: float, draws: Sequence[Draws], method: str, seed: int, effort: float
    ) -> Simulated | None:
        """Run a quick simulation of models that take this effort, or return None if over budget."""
        cost = (1 + effort) * (3 if method == "bootstrap" else 1)
        if (most := min(QUICK_DRAWS, int(self.remaining / cost))) < _FEWEST_DRAWS:
            return None
        simulated = simulate(statistic, draws, method, seed, most)
        self.remaining -= cost * simulated.draws
        return simulated


def simulate(
    statistic: float, draws: Sequence[Draws], method: str, seed: int, most: int | None = None
) -> Simulated:
    """The chance of so large a sum of the steps' statistics.

    Drawing stops once the answer is plainly not small (Besag & Clifford 1991). A bootstrap from
    a fit is biased, and one more draw from each draw's own fit measures by how much: the fast
    double bootstrap of Davidson & MacKinnon (2007).
    """
    rng = np.random.default_rng(seed)
    most, enough = EFFORT[method] if most is None else (most, _QUICK_ENOUGH)
    threshold = statistic - 1e-7 * (1 + statistic)  # ties count, whatever the rounding
    streams = [step(rng) for step in draws]
    pairs, reached = list[tuple[float, float]](), 0
    while len(pairs) < most and reached < enough:
        firsts, seconds = zip(*map(next, streams), strict=True)
        pairs.append((sum(firsts), sum(seconds)))
        reached += int(pairs[-1][0] >= threshold)
    first, second = np.sort(np.transpose(pairs))
    if reached and method == "bootstrap":
        corrected = second[-reached]
        reached = int((first >= corrected - 1e-7 * (1 + corrected)).sum())
    return Simulated((reached + 1) / (len(pairs) + 1), len(pairs), not reached)
