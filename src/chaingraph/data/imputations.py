"""Several completed copies of the data, held as one table in which complete rows stand once."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from chaingraph.numerics.arrays import Bools, Floats, Ints, ratio


@dataclass(frozen=True, eq=False)
class Imputations:
    """Which copy each row belongs to. The copies of an incomplete person share that person."""

    count: int
    copy: Ints  # or -1 for a row that is in them all
    person: Ints  # the row of the data as they were read
    filled: Mapping[str, Bools]  # where each incomplete variable was not observed
    impossible: frozenset[str]  # those that hold a typical value where they cannot exist

    @property
    def shares(self) -> Floats:
        """The share of a person that each row stands for."""
        return np.where(self.copy < 0, 1.0, 1 / self.count)

    def take(self, rows: Bools) -> "Imputations":
        filled = {name: mask[rows] for name, mask in self.filled.items()}
        return replace(self, copy=self.copy[rows], person=self.person[rows], filled=filled)

    def deviations(self, weighted: Floats, designed: bool) -> Floats:
        """Return a row for each copy, whose cross-products add the variance between them (Rubin).

        Args:
            weighted: The influences times the frequencies, of the rows that are copies.
            designed: Whether the variance within copies comes from clusters' totals. Those average
                the copies, and so lack noise that must be put back.
        """
        members = self.copy[self.copy >= 0] == np.arange(self.count)[:, None]
        totals = self.count * (members @ weighted)
        inflation = 2.0 if designed else 1 + 1 / self.count
        return np.asarray((totals - totals.mean(axis=0)) * np.sqrt(inflation / (self.count - 1)))

    def df(self, within: Floats, within_df: Floats, between: Floats) -> Floats:
        """Return Satterthwaite's df of the pooled variance."""
        share = ratio(between, within + between)
        with np.errstate(divide="ignore"):
            return np.asarray(1 / ((1 - share) ** 2 / within_df + share**2 / (self.count - 1)))
