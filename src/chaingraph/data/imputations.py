"""Several completed copies of the data, held as one table in which complete rows stand once."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from chaingraph.numerics.arrays import Bools, Floats, Ints, ratio


@dataclass(frozen=True, eq=False)
class Imputations:
    """Which copy each row belongs to. The copies of an incomplete person share that person."""

    count: int
    copy: Ints  # in rising order, from -1 for a row that is in them all
    person: Ints  # the row of the data as they were read
    filled: Mapping[str, Bools]  # where each incomplete variable was not observed
    impossible: frozenset[str]  # those that hold a typical value where they cannot exist
    # Responses whose imputed values are analysed, since those draw on what their regressions omit.
    trusted: frozenset[str] = frozenset()

    @property
    def shares(self) -> Floats:
        """The share of a person that each row stands for."""
        return np.where(self.copy < 0, 1.0, 1 / self.count)

    def take(self, rows: Ints | slice) -> "Imputations":
        filled = {name: mask[rows] for name, mask in self.filled.items()}
        return replace(self, copy=self.copy[rows], person=self.person[rows], filled=filled)

    @cached_property
    def members(self) -> Floats:
        """A row for each copy, which marks its own among the rows that are copies."""
        return np.asarray(self.copy[self.copy >= 0] == np.arange(self.count)[:, None], np.float64)

    def deviations(self, totals: Floats, designed: bool) -> Floats:
        """Return a row for each copy, whose cross-products add the variance between them (Rubin).

        Args:
            totals: The influences times the frequencies, added up over each copy's `members`.
            designed: Whether the variance within copies comes from clusters' totals. Those average
                the copies, and so lack noise that must be put back.
        """
        totals = self.count * totals
        inflation = 2.0 if designed else 1 + 1 / self.count
        return np.asarray((totals - totals.mean(axis=0)) * np.sqrt(inflation / (self.count - 1)))

    def df(self, within: Floats, within_df: Floats, between: Floats) -> Floats:
        """Return Satterthwaite's df of the pooled variance."""
        share = ratio(between, within + between)
        with np.errstate(divide="ignore"):
            return np.asarray(1 / ((1 - share) ** 2 / within_df + share**2 / (self.count - 1)))
