"""The factor of a number that is not normal, such as a count or an amount."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from chaingraph.errors import DataError, listing
from chaingraph.numerics.arrays import Floats, Ints, check_size
from chaingraph.numerics.distributions.mixture import Mixture
from chaingraph.numerics.tables.table import Table

_MOST_WHOLE_NODES = 400
_TAIL = 25  # standard deviations, which leave nothing even of a geometric tail


class Distribution(Protocol):
    """The distribution of one response, for each of some rows."""

    @property
    def mean(self) -> Floats: ...

    @property
    def variance(self) -> Floats: ...

    def log_density(self, values: Floats) -> Floats:
        """Return the log density of a value for each row, or of several such sets of values."""

    def sample(self, rng: np.random.Generator) -> Floats: ...

    def span(self, values: Floats) -> tuple[Floats, Floats]:
        """Return the probability below each row's value, and that up to and including it."""

    def quantile(self, chances: Floats) -> Floats: ...

    def nodes(self) -> tuple[Floats, Floats]:
        """Return values and their probabilities for averaging over, with a column for each row."""


@dataclass(frozen=True)
class Amount:
    """The distribution of a number given its parents. It is NaN where the data leave it open."""

    parents: frozenset[str]
    name: str
    law: Callable[[Table], Distribution]
    codes: Mapping[str, Ints] = field(default_factory=dict)  # see `Recoded`

    @property
    def responses(self) -> frozenset[str]:
        return frozenset([self.name])

    def at(self, rows: Table) -> Distribution:
        moved = {name: codes[rows.columns[name]] for name, codes in self.codes.items()}
        if unknown := [name for name, column in moved.items() if (column < 0).any()]:
            raise DataError(
                f"{self.name} is never observed at some level of {listing(unknown)}, so the fit "
                "says nothing of it there.",
                "Give only levels at which it was observed.",
            )
        return self.law(rows.with_columns(moved))

    def recoded(self, codes: Mapping[str, Ints]) -> "Amount":
        onward = {n: np.append(self.codes[n], -1)[codes[n]] for n in codes if n in self.codes}
        return replace(self, codes={**self.codes, **codes, **onward})


def with_amount(mixture: Mixture, factor: Amount, moments_suffice: bool) -> Mixture:
    """Bring in a response whose parents are known. If it is known too, it weighs the components."""
    table, name = mixture.table, factor.name
    law = factor.at(table)
    with np.errstate(divide="ignore", invalid="ignore"):
        if name in table.columns:
            weighed = table.frequencies + law.log_density(table.columns[name])
            return replace(mixture, table=table.with_frequencies(weighed))
        if moments_suffice:
            values = law.mean + np.sqrt(law.variance) * np.array([[-1], [1]])
            chances = np.full_like(values, 0.5)
        else:
            check_size(len(table) * _MOST_WHOLE_NODES, f"Averaging over {name}", "Give its value.")
            values, chances = law.nodes()
        row, node = np.nonzero(~(chances.T < 1e-12))
        cells = Table({name: values[node, row]}, chances[node, row])
        branched = mixture.branched(row, cells, np.log(cells.frequencies))
    return replace(branched, exact=mixture.exact and moments_suffice)


def whole_nodes(law: Distribution) -> tuple[Floats, Floats]:
    """Return nodes for a count: every value if they are few, and else ever wider steps."""
    half_width = _TAIL * np.sqrt(
        np.maximum(law.variance, law.variance**2 / (law.mean + 1) ** 2) + 1
    )
    low = np.maximum(law.mean - half_width, 0)
    values = np.round(
        low + (law.mean + half_width - low) * np.linspace(0, 1, _MOST_WHOLE_NODES)[:, None] ** 2
    )
    padded = np.vstack([values[0] - 1, values, values[-1] + 1])
    chances = np.exp(law.log_density(values)) * (padded[2:] - padded[:-2])
    return values, chances / chances.sum(axis=0)
