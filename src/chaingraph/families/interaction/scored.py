"""The coefficients of terms with scores, as weighted sums of ordinary contrasts of levels."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np
from scipy.linalg import solve_triangular

from chaingraph.data.variable import Variable
from chaingraph.families.interaction.coding import SCORE, Key, columns_of, first_cell, independent
from chaingraph.families.model_matrix import with_scores
from chaingraph.numerics.arrays import MOST_ENTRIES, Floats, check_size
from chaingraph.numerics.tables.table import Table
from chaingraph.structure.expressions import Expression
from chaingraph.structure.model import Model
from chaingraph.structure.pieces import subsets
from chaingraph.structure.terms import Term, score_of

Keys = tuple[Key, ...]


@dataclass(frozen=True)
class ScoredColumns:
    """Independent products of levels and of scores, in the scores' own units."""

    columns: Sequence[Keys]
    variables: Mapping[str, Variable]

    @classmethod
    def of(cls, terms: Iterable[Term], variables: Mapping[str, Variable]) -> "ScoredColumns":
        """Return the columns of some terms. Where two overlap, the earlier keeps its columns."""
        sizes = {name: len(variable.labels) for name, variable in variables.items()}
        columns = independent(keys for term in terms for keys in columns_of(term, sizes))
        what = "Finding the coefficients of scores"
        check_size(len(columns) ** 2, what, "Use smaller generators.", MOST_ENTRIES // 8)
        return cls(columns, variables)

    @classmethod
    def of_regression(
        cls, model: Model, response: str, variables: Mapping[str, Variable]
    ) -> "ScoredColumns":
        """Return the columns of a response's log odds, with the simplest first."""
        place = list(variables).index
        below = {
            term.within(names)
            for term in model.terms
            if response in term.variables
            for names in subsets([term.variables - {response}])
        }

        def order(term: Term) -> tuple[int, list[int], int, list[str]]:
            places = sorted(map(place, term.variables))
            return len(places), places, len(term.scored), sorted(term.scored)

        return cls.of(sorted(below, key=order), variables)

    def of_term(self, term: Term) -> list[Keys]:
        def term_of(keys: Keys) -> Term:
            scored = frozenset(name for name, code in keys if code == SCORE)
            return Term(frozenset(dict(keys)) - scored, scored=scored)

        return [keys for keys in self.columns if term_of(keys) == term]

    def name(self, keys: Keys) -> str:
        """Return the name that a formula gives a column."""
        codes = dict(keys)
        factors = (
            score_of(name) if code == SCORE else f"{name}[T.{variable.labels[code]}]"
            for name, variable in self.variables.items()
            if (code := codes.get(name))
        )
        return ":".join(factors) or "Intercept"

    def factors(self, keys: Keys) -> tuple[tuple[Expression, int | None], ...]:
        """Return a column as the model matrix of a formula holds it."""
        return tuple(
            (with_scores(Expression.score(name), self.variables), None)
            if code == SCORE
            else (Expression.of(name), code)
            for name, code in keys
        )

    def weights(self, keys: Keys) -> list[tuple[float, Keys]]:
        """Return the cells whose contrasts with the reference levels add up to a coefficient."""
        row = self._inverse[self._cells.index(tuple(sorted(first_cell(keys))))]
        return [(float(row[j]), self._cells[j]) for j in np.flatnonzero(row)]

    @cached_property
    def _triangular(self) -> list[Keys]:
        """The columns, so ordered that none enters the contrast at an earlier one's first cell."""
        return sorted(self.columns, key=lambda keys: (-len(keys), sorted(first_cell(keys))))

    @cached_property
    def _cells(self) -> list[Keys]:
        return [tuple(sorted(first_cell(keys))) for keys in self._triangular]

    @cached_property
    def _inverse(self) -> Floats:
        """Substitution keeps the zeros exact, so an empty cell spoils only what rests on it."""
        cells = cells_of(self._cells, {name for keys in self.columns for name, _ in keys})

        def contrast(name: str, code: int | None) -> Floats:
            """Return a factor at each cell's level less that at the reference, or else there."""
            variable, codes = self.variables[name], cells.columns[name]
            if code == SCORE:
                values = np.array(variable.scores)
            else:  # an indicator, or the constant for a variable that the column lacks
                values = np.array([code in (k, None) for k in range(len(variable.labels))], float)
            return np.asarray(values[codes] - values[0] * (codes > 0))

        ones = np.ones(len(cells))
        columns = [
            prod((contrast(name, codes.get(name)) for name in cells.columns), start=ones)
            for codes in map(dict, self._triangular)
        ]
        return np.asarray(solve_triangular(np.column_stack(columns), np.diag(ones), lower=True))


def cells_of(columns: Sequence[Keys], names: Iterable[str]) -> Table:
    """Return the level of each of these variables in each column, or else its reference."""
    levels = list(map(dict, columns))
    codes = {name: np.array([at.get(name, 0) for at in levels], np.intp) for name in sorted(names)}
    return Table(codes, np.ones(len(columns)))
