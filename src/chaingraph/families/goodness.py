"""The test of a model against the saturated one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import NamedTuple

from chaingraph.data.dataset import Data
from chaingraph.errors import DataError, TooLargeError
from chaingraph.numerics.distributions import factors
from chaingraph.numerics.solvers.information import saturated_williams_term
from chaingraph.numerics.solvers.ratios import (
    DesignedPart,
    chi_squared_holds,
    chi_squared_tail,
    rao_scott,
)
from chaingraph.numerics.tables.table import Table

MOST_TESTED_CELLS = 1_000_000
_MOST_DISCOUNTED_CELLS = 10_000  # for which the model's own share of Williams' term is subtracted


class Verdict(NamedTuple):
    """The p-value of a test of fit under a design, or else the reason why there is none."""

    p_value: float | None
    reason: str | None = None


@dataclass(frozen=True)
class DesignedTest:
    """Rao and Scott's test of fit, which is worked out when it is first wanted."""

    sources: Sequence[Callable[[], Sequence[DesignedPart]]] = ()  # of the parts, by step
    saved: Verdict | None = None

    def parts(self) -> list[DesignedPart]:
        return [part for source in self.sources for part in source()]

    @cached_property
    def verdict(self) -> Verdict:
        if self.saved:
            return self.saved
        try:
            if not (parts := self.parts()):
                return Verdict(None, "The terms under test lie in empty cells.")
            return Verdict(rao_scott(parts).p_value)
        except (DataError, TooLargeError) as error:
            return Verdict(None, error.finding)


@dataclass(frozen=True)
class FitTest:
    """The figures of a test against the saturated model, and what its p-value is found from."""

    deviance: float
    df: int
    df_nominal: int
    pearson: float | None
    williams_term: float  # see `chi_squared_holds`
    bias: float = 0.0
    designed: DesignedTest | None = None

    @property
    def p_chi2(self) -> float | None:
        return chi_squared_tail(self.deviance, self.df)

    @property
    def p_value(self) -> float | None:
        if self.designed:
            return self.designed.verdict.p_value if self.df else None
        return self.p_chi2 if chi_squared_holds(self.williams_term, self.df, self.bias) else None


def is_small_table(data: Data) -> bool:
    return not data.continuous and prod(data.sizes.values()) <= MOST_TESTED_CELLS


def possible_cells(data: Data, names: frozenset[str]) -> Table:
    """Return the cells of a margin that are not structural zeros."""
    cells = Table.full(sorted(names), data.sizes)
    return cells.take(~data.zeros.within(names, data.sizes).matches(cells))


def _possible(data: Data, names: frozenset[str]) -> int:
    return len(possible_cells(data, names)) if data.zeros else prod(data.sizes[n] for n in names)


def table_test(
    data: Data,
    given: frozenset[str],
    parts: Sequence[factors.Factor],
    loglik: float,
    dimensions: tuple[int, int],
    model_williams_term: Callable[[Table], float],
) -> FitTest:
    """Test the fit on the facial set. `dimensions` are the model's rank there, and nominal."""
    names = frozenset(data.variables)
    observed = data.table.margin(names)
    given_cells = observed.margin(given)
    fitted = factors.margin(given_cells, parts, names)
    free, williams_term = saturated_williams_term(fitted, given)
    rank, n_params = dimensions
    if not chi_squared_holds(williams_term, free - rank) and len(fitted) <= _MOST_DISCOUNTED_CELLS:
        williams_term -= model_williams_term(fitted)
    saturated = observed.saturated_loglik(names) - observed.saturated_loglik(given)
    return FitTest(
        deviance=max(0.0, 2 * (saturated - loglik)),
        df=free - rank,
        df_nominal=_possible(data, names) - _possible(data, given) - n_params,
        pearson=pearson(observed, fitted),
        williams_term=williams_term,
    )


def pearson(observed: Table, fitted: Table) -> float:
    return float(
        ((observed.frequencies_at(fitted) - fitted.frequencies) ** 2 / fitted.frequencies).sum()
    )
