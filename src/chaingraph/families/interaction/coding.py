"""A piece's model matrix: a column for each term at each combination of non-reference levels."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from chaingraph.numerics.arrays import Column, Floats, Ints, products
from chaingraph.numerics.tables.table import Location, Table
from chaingraph.structure.terms import Term

Key = tuple[str, int | None]  # a variable at one level, or a continuous one
Corners = Sequence[tuple[float, Table]]  # (multiplier, points); others are at reference


@dataclass(frozen=True)
class Coding:
    """The columns. Continuous variables are standardised, which changes no hierarchical model."""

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
        """Return the model matrix. A variable that the rows lack gives the factor `absent`."""

        def factor(key: Key) -> Column | float:
            name, code = key
            if name not in rows.columns:
                return absent
            if code is None:
                return (rows.columns[name] - self.places[name].mean) / self.spread(name)
            return np.asarray(rows.columns[name] == code)

        return products(self.columns, factor, len(rows))

    def contrast(self, corners: Corners) -> Floats:
        return np.asarray(
            sum(multiplier * self.matrix(points, 0) for multiplier, points in corners)
        )

    def spread(self, name: str) -> float:
        return self.places[name].spread or 1.0

    def scales(self, names: Sequence[str]) -> tuple[Floats, Floats]:
        """Return the centres and spreads by which these variables are standardised."""
        return np.array([self.places[n].mean for n in names]), np.array(
            [self.spread(n) for n in names]
        )

    def pairs(self, responses: Sequence[str]) -> Ints:
        """Return which two of 1 and these responses, numbered from 0, each column multiplies."""
        number = {name: index for index, name in enumerate(responses, start=1)}
        held = (
            [0, 0, *(number[name] for name, _ in keys if name in number)] for keys in self.columns
        )
        return np.array([pair[-2:] for pair in held], dtype=np.intp).reshape(-1, 2).T
