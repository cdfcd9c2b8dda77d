"""What the values of a number look like, which decides its family and the scale of its curves."""

import math
from typing import NamedTuple

import numpy as np

from chaingraph.numerics.arrays import Floats

SKEWED = 0.8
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

    @classmethod
    def of(cls, values: Floats, counts: Floats) -> "Shape":
        observed = ~np.isnan(values)
        values, counts = values[observed], counts[observed]
        distinct, positive = np.unique(values), values[values > 0]
        return cls(
            skewness(values, counts) if counts.sum() >= _FEWEST_FOR_A_SHAPE else 0.0,
            float(distinct[0]),
            float(distinct[-1]),
            bool((distinct == distinct.round()).all()),
            float(counts[values == 0].sum()),
            float(counts.sum()),
            len(distinct),
            float(np.median(positive)) if len(positive) else 0.0,
        )

    @property
    def is_skewed(self) -> bool:
        """Whether the values are 0 or more and skewed to the right, so a logarithm evens them."""
        return self.low >= 0 and self.skewness >= SKEWED

    @property
    def unit(self) -> float:
        """The round number that is added before the logarithm is taken, if there are zeros."""
        return 0.0 if self.low > 0 else 10.0 ** math.floor(math.log10(self.typical))

    def evened(self, values: Floats) -> Floats:
        if not self.is_skewed:
            return values
        return np.log1p(values / self.unit) if self.unit else np.log(values)


def skewness(values: Floats, counts: Floats) -> float:
    gaps = values - np.average(values, weights=counts)
    gaps = gaps / (np.abs(gaps).max() or 1.0)
    squares = gaps * gaps
    variance = float(np.average(squares, weights=counts))
    return float(np.average(squares * gaps, weights=counts)) / variance**1.5 if variance else 0.0
