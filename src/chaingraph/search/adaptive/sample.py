"""The rows on which families, curves and products are chosen."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from chaingraph.data.dataset import Data
from chaingraph.data.scales import Shape

MOST_SAMPLED = 20_000  # rows, which are enough to show any curve or product that matters


def surveyed(data: Data) -> Data:
    """Return rows in memory as they are, or else a sample.

    The same pass finds out all else that the choice of terms will ask of the stored rows.
    """
    if (table := data.table).in_memory:
        return data
    complete = table.select(name for name in data.sizes if not data.missing(name))
    margins = partial(complete.prepare, [[name] for name in complete.columns])
    wholes = (partial(table.is_whole, name) for name in data.continuous[:1])  # one does them all
    tasks: list[Callable[[], object]] = [partial(data.sample, MOST_SAMPLED), margins, *wholes]
    table.together(tasks)
    return data.sample(MOST_SAMPLED)


@dataclass(frozen=True, eq=False)
class Sample:
    """One completed copy of the data, or a sample of it if the rows are very many."""

    whole: Data  # with every imputed copy
    first: Data  # all the rows of the first
    data: Data
    is_thinned: bool
    _shapes: dict[tuple[str, int], Shape] = field(default_factory=dict)

    @classmethod
    def of(cls, whole: Data) -> "Sample":
        first = whole.first_copy()
        return cls(whole, first, first.sample(MOST_SAMPLED), len(first.table) > MOST_SAMPLED)

    def shape(self, name: str, rows: Data) -> Shape:
        """Describe a number in some of these rows, with the values that a form must allow for."""
        if (key := (name, len(rows.table))) not in self._shapes:
            self._shapes[key] = self._shape(name, rows)
        return self._shapes[key]

    def _shape(self, name: str, rows: Data) -> Shape:
        shape = Shape.of(rows.table.columns[name], rows.unweighted.frequencies)
        if not self.is_thinned:
            return shape
        _, _, low, high = self.whole.table.profile(name)
        is_whole = shape.is_whole and self.whole.table.is_whole(name)
        return shape._replace(low=float(low), high=float(high), is_whole=is_whole)
