"""The design of a piece: a column for each term at each combination of non-reference levels."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import product

from chaingraph.families.effects import Location
from chaingraph.numerics.arrays import Column, Floats, products
from chaingraph.numerics.table import Table
from chaingraph.structure.terms import Term

Key = tuple[str, int | None]  # a variable at one level, or a continuous one


@dataclass(frozen=True)
class Coding:
    """Continuous variables are standardised, which changes no hierarchical model."""

    columns: list[tuple[Key, ...]]
    places: Mapping[str, Location]

    @classmethod
    def of(
        cls, terms: Iterable[Term], sizes: Mapping[str, int], places: Mapping[str, Location]
    ) -> "Coding":
        columns: list[tuple[Key, ...]] = []
        for term in terms:
            names = sorted(term.discrete)
            for codes in product(*(range(1, sizes[name]) for name in names)):
                columns.append(
                    (*zip(names, codes, strict=True), *((y, None) for y in term.continuous))
                )
        return cls(columns, places)

    def matrix(self, rows: Table, absent: float) -> Floats:
        """The design. A variable that the rows lack contributes the factor `absent`."""

        def factor(key: Key) -> Column | float:
            name, code = key
            if name not in rows.columns:
                return absent
            if code is None:
                return (rows.columns[name] - self.places[name].mean) / (
                    self.places[name].spread or 1
                )
            return rows.columns[name] == code  # type: ignore[no-any-return]

        return products(self.columns, factor, len(rows))
