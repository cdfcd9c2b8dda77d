"""A piece's model matrix: a column for each term at each combination of non-reference levels."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from chaingraph.data.variable import Variable
from chaingraph.numerics.arrays import Column, Floats, Ints, products
from chaingraph.numerics.tables.table import Location, Table
from chaingraph.structure.terms import Term

Key = tuple[str, int | None]  # a variable at one level or by its `SCORE`, or a continuous one
SCORE = -1
Scores = Mapping[str, Sequence[float]]  # of the levels of each variable
Corners = Sequence[tuple[float, Table]]  # (multiplier, points); others are at reference


@dataclass(frozen=True)
class Coding:
    """The columns. Continuous variables are standardised, which changes no hierarchical model.

    So are scores, which are measured from the reference level in units of their range.
    """

    columns: list[tuple[Key, ...]]
    places: Mapping[str, Location]
    level_scores: Scores = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        terms: Iterable[Term],
        sizes: Mapping[str, int],
        places: Mapping[str, Location],
        level_scores: Scores | None = None,
    ) -> "Coding":
        columns = [keys for term in terms for keys in columns_of(term, sizes)]
        return cls(independent(columns) if level_scores else columns, places, level_scores or {})

    def matrix(self, rows: Table, absent: float) -> Floats:
        """Return the model matrix. A variable that the rows lack gives the factor `absent`."""

        def factor(key: Key) -> Column | float:
            name, code = key
            if name not in rows.columns:
                return absent
            if code is None:
                return (rows.columns[name] - self.places[name].mean) / self.spread(name)
            if code == SCORE:
                scores = np.array(self.level_scores[name])
                return np.asarray(((scores - scores[0]) / np.ptp(scores))[rows.columns[name]])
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


def scores_of(names: Iterable[str], variables: Mapping[str, Variable]) -> Scores:
    return {name: variables[name].scores for name in sorted(names)}


def columns_of(term: Term, sizes: Mapping[str, int]) -> list[tuple[Key, ...]]:
    if any(sizes[name] == 1 for name in term.scored):
        return []
    names = sorted(term.discrete)
    numbers = (
        *((name, SCORE) for name in sorted(term.scored)),
        *((y, None) for y in term.continuous),
    )
    return [
        (*zip(names, codes, strict=True), *numbers)
        for codes in product(*(range(1, sizes[name]) for name in names))
    ]


def first_cell(keys: Iterable[Key]) -> frozenset[Key]:
    """Return the lowest levels at which a column is not 0, less those that are references."""
    return frozenset((name, 1 if code == SCORE else code) for name, code in keys)


def independent(columns: Iterable[tuple[Key, ...]]) -> list[tuple[Key, ...]]:
    """Return a basis of the columns of a hierarchical model, preferring those that come first.

    Terms such as a·score(b) and score(a)·b overlap. One column for each `first_cell` spans them
    all, and those columns are triangular on those cells.
    """
    kept: dict[frozenset[Key], tuple[Key, ...]] = {}
    for keys in columns:
        kept.setdefault(first_cell(keys), keys)
    return list(kept.values())
