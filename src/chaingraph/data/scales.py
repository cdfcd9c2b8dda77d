"""What the values of a number look like, which decides its family and the scale of its curves."""

import math
from typing import NamedTuple

import numpy as np

from chaingraph.numerics.arrays import Floats

SKEWED = 0.8
_APART = 8  # the ratio between a stray value and the next
_FEWEST_FOR_A_SHAPE = 30  # people


class Shape(NamedTuple):
    """A description of the observed values of one continuous variable."""

    skewness: float  # 0 if the people are too few to tell
    low: float
    high: float
    is_whole: bool
    zeros: float  # people
    people: float
    distinct: int
    typical: float  # the median of the values above 0
    least_usual: float  # the least value above 0, apart from a few stray tiny ones

    @classmethod
    def of(cls, values: Floats, counts: Floats) -> "Shape":
        if (missing := np.isnan(values)).any():
            values, counts = values[~missing], counts[~missing]
        ordered, people = np.sort(values), float(counts.sum())
        positive = ordered[np.searchsorted(ordered, 0, side="right") :]
        middle = positive[(len(positive) - 1) // 2 : len(positive) // 2 + 1]
        return cls(
            skewness(values, counts) if people >= _FEWEST_FOR_A_SHAPE else 0.0,
            float(ordered[0]),
            float(ordered[-1]),
            bool((ordered == ordered.round()).all()),
            float(counts @ (values == 0)),
            people,
            1 + int(np.count_nonzero(ordered[1:] != ordered[:-1])),
            float(middle.mean()) if len(positive) else 0.0,
            _least_usual(positive),
        )

    @property
    def is_skewed(self) -> bool:
        """Whether the values are 0 or more and skewed to the right, so a logarithm evens them."""
        return self.low >= 0 and self.skewness >= SKEWED

    @property
    def unit(self) -> float:
        """The round number that is added before the logarithm is taken, if it needs one.

        Zeros do, and so does a stray tiny value, whose logarithm would outweigh all the other rows.
        """
        if self.low <= 0:
            return 10.0 ** math.floor(math.log10(self.typical))
        return float(f"{self.least_usual:.0e}") if _APART * self.low < self.least_usual else 0.0

    def evened(self, values: Floats) -> Floats:
        """Return the values on a logarithmic scale if they are skewed, and otherwise unchanged."""
        if not self.is_skewed:
            return values
        return np.log1p(values / self.unit) if self.unit else np.log(values)


def _least_usual(positive: Floats) -> float:
    """Return the least of some sorted values, apart from a few that are far smaller still."""
    lowest = positive[: max(4, len(positive) // 50)]
    apart = np.flatnonzero(lowest[1:] > _APART * lowest[:-1])
    return float(lowest[apart[-1] + 1 if len(apart) else 0]) if len(lowest) else 0.0


def skewness(values: Floats, counts: Floats) -> float:
    shares = counts / counts.sum()
    gaps = values - shares @ values
    gaps /= np.abs(gaps).max() or 1.0
    squares = gaps * gaps
    variance = float(shares @ squares)
    return float(shares @ (squares * gaps)) / variance**1.5 if variance else 0.0
