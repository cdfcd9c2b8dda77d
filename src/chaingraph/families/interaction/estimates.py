"""An interaction model's effects and coefficients, as contrasts of its log density."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from chaingraph.data.dataset import Data
from chaingraph.data.variable import Variable
from chaingraph.data.zeros import Zeros
from chaingraph.families.effects import MOST_EFFECTS, Settings, about, critical_value, effect_rows
from chaingraph.families.interaction.canonical import LogDensity
from chaingraph.families.interaction.cluster import Cluster
from chaingraph.families.interaction.coding import Corners
from chaingraph.families.interaction.coupled import CoupledDensity
from chaingraph.families.interaction.solvers import PieceFit
from chaingraph.numerics.arrays import Floats, check_size
from chaingraph.numerics.tables.table import Location, Table
from chaingraph.structure.model import Model
from chaingraph.structure.names import Variables
from chaingraph.structure.pieces import Piece
from chaingraph.structure.terms import Term, variance_groups


@dataclass(frozen=True)
class Estimates:
    model: Model
    variables: Mapping[str, Variable]
    density: LogDensity | CoupledDensity
    places: Mapping[str, Location]
    zeros: Zeros

    @classmethod
    def of(
        cls, model: Model, fits: Sequence[PieceFit], data: Data, places: Mapping[str, Location]
    ) -> "Estimates":
        density = LogDensity.of(model, fits, data, places)
        return cls(model, data.variables, density, places, data.zeros)

    def effects(self, level: float, n: int) -> Iterator[pd.DataFrame]:
        """For each edge, the effect on one end given all other variables.

        That end is a response, continuous if there is a choice, and otherwise the later column.
        """
        model = self.model
        rank = {
            n: (n in model.responses, n in model.continuous, i)
            for i, n in enumerate(self.variables)
        }
        for response in filter(model.responses.__contains__, self.variables):
            for other in sorted(model.adjacency[response], key=lambda name: rank[name][-1]):
                if rank[other] < rank[response]:
                    effect = (
                        partial(self._on_mean, n)
                        if response in model.continuous
                        else self._odds_ratios
                    )
                    yield effect(response, other, level)

    def coefficients(self, term: Term) -> tuple[Table, Floats, Floats]:
        """What multiplies a term in the log density, at each combination of its later levels."""
        points = Settings.of(sorted(term.discrete), (), self.variables, self.places).points
        others = frozenset().union(
            *(p.piece.variables for p in self.density.holders(term.variables))
        )
        origin = {n: np.zeros(len(points), float if n in self.places else np.intp) for n in others}
        corners: Corners = [(1.0, Table(origin, points.weights).with_columns(points.columns))]
        for name in [*term.discrete, *term.continuous]:
            # The density is quadratic, so any step is exact, and a long one keeps digits.
            step = (
                abs(self.places[name].mean) + self.places[name].spread if name in self.places else 1
            )
            corners = self._differenced(corners, name, step or 1)
        values, variances = self._contrast(corners, term.variables)
        square = len(set(term.continuous)) < len(term.continuous)
        return points, values / (1 + square), np.sqrt(variances) / (1 + square)

    def terms(self) -> list[Term]:
        whole = Piece(self.model.terms, self.model.given, conditional=True)
        sizes = {name: len(variable.labels) for name, variable in self.variables.items()}
        check_size(whole.dimension(sizes), "Listing the parameters", "Fit a margin.", MOST_EFFECTS)
        return whole.all_terms

    def _odds_ratios(self, response: str, other: str, level: float) -> pd.DataFrame:
        pair = frozenset([response, other])
        terms = self._terms_with(pair)
        curved = any(term.continuous == (other, other) for term in terms)
        modifiers = frozenset().union(*(term.variables for term in terms)) - pair
        settings = Settings.of(
            [response, other],
            modifiers | {other} if curved else modifiers,
            self.variables,
            self.places,
        )
        corners = self._differenced(self._differenced([(1.0, settings.points)], response), other)
        values, variances = self._contrast(corners, pair)
        labels = (
            response,
            settings.contrast(response),
            other,
            settings.contrast(other),
            settings.where,
        )
        limits = about(values, critical_value(level) * np.sqrt(variances))
        return effect_rows([*labels, "odds ratio"], values, limits)

    def _on_mean(self, n: int, response: str, other: str, level: float) -> pd.DataFrame:
        pair = frozenset([response, other])
        own = self._terms_with(frozenset([response]))
        spread_by = variance_groups(own, [response])
        # A change of precision rescales every other effect on the mean.
        rescaled = [t.discrete for t in own] if other in spread_by else []
        modifiers = (
            spread_by.union(*rescaled, *(t.variables for t in own if pair <= t.variables)) - pair
        )
        settings = Settings.of([other], modifiers, self.variables, self.places)
        [cluster] = self.density.holders(pair)
        assert isinstance(cluster, Cluster)
        estimate, place = cluster.estimate, self.places[response]
        values = np.zeros(len(settings.points))
        gradients = np.zeros((len(settings.points), len(estimate.values)))
        for sign, points in self._differenced([(1.0, settings.points)], other):
            at_centre = points.with_columns({response: np.full(len(points), place.mean)})
            first = self._differenced([(1.0, at_centre)], response, place.spread)
            slope, bend = (
                cluster.coding.contrast(c)
                for c in (first, self._differenced(first, response, place.spread))
            )
            precision = -bend @ estimate.values
            shift = slope @ estimate.values / precision
            values += sign * shift
            gradients += sign * (slope + shift[:, None] * bend) / precision[:, None]
        variances = estimate.variance(gradients)
        values[np.isnan(variances)] = np.nan
        measure = "slope" if other in self.places else "mean difference"
        labels = response, "", other, settings.contrast(other), settings.where, measure
        classes = cluster.people(spread_by)
        classes = classes.weighted(classes.weights * n / classes.total)  # under EM, those seen
        ends = [points for _, points in self._differenced([(1.0, settings.points)], other)]
        reach = _reach(cluster, response, classes, ends, level)
        return effect_rows(labels, values, about(values, reach * np.sqrt(variances)))

    def _terms_with(self, names: Variables) -> list[Term]:
        parts = self.density.holders(names)
        return [term for part in parts for term in part.piece.terms if names <= term.variables]

    def _contrast(self, corners: Corners, changed: Variables) -> tuple[Floats, Floats]:
        values, variances = self.density.contrast(corners, changed)
        impossible = np.any([self.zeros.matches(points) for _, points in corners], axis=0)
        values[impossible & np.isinf(values)] = np.nan
        return values, variances

    def _differenced(self, corners: Corners, name: str, step: float | None = None) -> Corners:
        """The contrast of a level with the reference, or a central difference per unit."""
        found = []
        for weight, points in corners:
            column = points.columns[name]
            if name in self.places:
                half = (step or self.places[name].spread or 1) / 2
                ends, weight = (column + half, column - half), weight / (2 * half)
            else:
                ends = column, column * 0
            found += [
                (weight, points.with_columns({name: ends[0]})),
                (-weight, points.with_columns({name: ends[1]})),
            ]
        return found


def _reach(
    cluster: Cluster, response: str, classes: Table, ends: Sequence[Table], level: float
) -> Floats:
    """Standard errors to the end of a t interval, as in the response's regression on all else.

    Where two cells have variances of their own, the smaller gives the degrees of freedom.
    """
    people = np.min([classes.weights_at(points) for points in ends], axis=0)
    coefficients = sum(keys.count((response, None)) == 1 for keys in cluster.coding.columns)
    spare = np.maximum(people - coefficients / len(classes), 1)
    return np.asarray(
        [critical_value(level, own) for own in spare] * np.sqrt(np.maximum(people, 1) / spare)
    )
