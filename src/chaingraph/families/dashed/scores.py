"""Each response as normal scores, and back again.

A number or an ordered response has one score. A nominal one has a score for each level after the
first, which decides between that level and those before it.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from chaingraph.data.variable import Variable
from chaingraph.errors import DataError, listing
from chaingraph.numerics.arrays import Column, Floats, ratio
from chaingraph.numerics.distributions.amounts import Amount
from chaingraph.numerics.distributions.factors import Factor
from chaingraph.numerics.distributions.mixture import Normal
from chaingraph.numerics.distributions.propagation import AnyFactor, whitened
from chaingraph.numerics.tables.table import Table
from chaingraph.numerics.underlying.copula import FURTHEST, Spans


class Scoring(NamedTuple):
    """How one response is scored, given the factor that its regression has."""

    name: str
    levels: int = 0
    nominal: bool = False

    @classmethod
    def of(cls, variable: Variable) -> "Scoring":
        levels = len(variable.labels)
        return cls(variable.name, levels, levels > 2 and not variable.ordinal)

    @property
    def width(self) -> int:
        """The number of its scores."""
        return self.levels - 1 if self.nominal else 1

    def spans(self, factor: AnyFactor, rows: Table) -> list[Spans]:
        """Return where each score lies in each row."""
        values = rows.columns[self.name]
        if isinstance(factor, Normal):
            scores = whitened(factor, rows)[0][:, 0]
            return [Spans(scores, scores)]
        if isinstance(factor, Amount):
            return [Spans.between(*factor.at(rows).span(values))]
        totals = self._totals(factor, rows)
        if not self.nominal:
            places = np.arange(len(rows))
            return [Spans.between(totals[places, values], totals[places, values + 1])]
        listed = []
        for level in range(1, self.levels):
            cut = np.where(values <= level, ratio(totals[:, level], totals[:, level + 1]), np.nan)
            is_it = values == level
            listed.append(Spans.between(cut * is_it, np.where(is_it, 1, cut)))
        return listed

    def values(self, factor: AnyFactor, rows: Table, scores: Floats) -> Column:
        """Return the response that has these scores, a column each."""
        chances = ndtr(scores.clip(-FURTHEST, FURTHEST))
        if isinstance(factor, Normal):
            means, which, variances = factor.law(rows)
            values = self._known(factor, means) + np.sqrt(variances[which, 0]) * scores
            return (factor.scale.back(values) if factor.scale else values)[:, 0]
        if isinstance(factor, Amount):
            self._known(factor, (law := factor.at(rows)).mean)
            return law.quantile(chances[:, 0])
        totals = self._known(factor, self._totals(factor, rows))
        if not self.nominal:
            return np.asarray((totals[:, 1:-1] < chances).sum(axis=1))
        is_above = totals[:, 1:-1] < chances * totals[:, 2:]
        return np.asarray((is_above * np.arange(1, self.levels)).max(axis=1))

    def _totals(self, factor: Factor, rows: Table) -> Floats:
        """Return the probability below each level, and then 1."""
        given_cells, place = rows.grouped(factor.parents)
        given_cell, cells = factor.given(given_cells)
        chances = np.zeros((len(given_cells), self.levels + 1))
        chances[given_cell, cells.columns[self.name] + 1] = cells.frequencies
        return np.asarray(chances.cumsum(axis=1)[place])

    def _known(self, factor: AnyFactor, figures: Floats) -> Floats:
        if np.isnan(figures).any():
            raise DataError(
                f"The fit does not determine {self.name} for some values of "
                f"{listing(factor.parents)} that can arise, so it cannot be simulated.",
                "Use fewer interactions.",
            )
        return figures
