"""How the columns of a regression change with one predictor, which is what an effect is made of."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from chaingraph.data.variable import Variable
from chaingraph.families.effects import Settings
from chaingraph.families.model_matrix import ModelMatrix
from chaingraph.numerics.arrays import Floats
from chaingraph.numerics.tables.table import Location, Table
from chaingraph.structure.expressions import Expression
from chaingraph.structure.regression import Regression


class Change(NamedTuple):
    """The change in each column, with a row for each contrast at each setting of the modifiers."""

    name: str
    settings: Settings
    columns: Floats
    per_unit: bool

    @classmethod
    def of(
        cls,
        name: str,
        shown: Regression,
        model_matrix: ModelMatrix,
        variables: Mapping[str, Variable],
        places: Mapping[str, Location],
        people: Table,
    ) -> "Change":
        """Take the modifiers from the `shown` model, and average the rest over the `people`."""
        terms = [term for term in shown.free_terms if any(name in f.variables for f in term)]
        own = [[factor for factor in term if name in factor.variables] for term in terms]
        modifiers = frozenset().union(*(factor.variables for term in terms for factor in term))
        is_number, is_scored = name in places, is_only_scored(name, shown, variables)
        if not is_number or all(len(factors) == 1 and factors[0].is_affine for factors in own):
            modifiers -= {name}
        settings = Settings.of([name], modifiers, variables, places)
        if is_scored:
            settings = replace(
                settings, points=settings.points.take(settings.points.columns[name] == 1)
            )
        points, (involved, narrow) = settings.points, model_matrix.involving(name)
        points = points.select(modifiers | (set() if is_number else {name}))
        is_alike = narrow.variables <= points.columns.keys()
        scores = variables[name].scores if is_scored else ()

        def totals(block: Table) -> Floats:
            some = block.take(slice(1)) if is_alike else block
            rows = points.crossed(some.select(some.columns.keys() - points.columns.keys()))

            def at(code: int) -> Floats:
                return narrow.matrix(rows.with_columns({name: np.full(len(rows), code)}))

            if is_number:
                change = narrow.slope(rows, name)
            elif is_scored:  # the slope of the line through all its levels
                centred = np.array(scores) - np.mean(scores)
                change = np.asarray(
                    sum(at(code) * c for code, c in enumerate(centred)) / (centred @ centred)
                )
            else:
                change = narrow.matrix(rows) - at(0)
            by_person = change.reshape(len(points), len(some), -1)
            return np.asarray(block.total * np.average(by_person, axis=1, weights=some.frequencies))

        columns = np.zeros((len(points), len(model_matrix.columns)))
        if len(points):
            columns[:, involved] = people.fold(totals) / people.total
        return cls(name, settings, columns, is_number or is_scored)


def is_only_scored(name: str, model: Regression, variables: Mapping[str, Variable]) -> bool:
    """Say whether a discrete variable enters a regression only as a straight line in its scores."""
    own = ([factor for factor in term if name in factor.variables] for term in model.free_terms)
    is_rating = len(variables[name].labels) > 1
    return is_rating and all(factors in ([], [Expression.score(name)]) for factors in own)
