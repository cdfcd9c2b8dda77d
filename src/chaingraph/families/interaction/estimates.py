"""Tables of an interaction model's estimates: effects, canonical parameters and moments."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations, combinations_with_replacement

import numpy as np
import pandas as pd

from chaingraph.data.variable import Variable
from chaingraph.data.zeros import Zeros
from chaingraph.families.effects import (
    MOST_EFFECTS,
    Settings,
    about,
    cell_names,
    critical_value,
    effect_rows,
)
from chaingraph.families.interaction.canonical import Cluster, LogDensity
from chaingraph.families.interaction.coding import Corners
from chaingraph.families.interaction.coupled import CoupledDensity
from chaingraph.numerics.arrays import Floats, check_size
from chaingraph.numerics.gaussian import Cells
from chaingraph.numerics.table import Location, Table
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
        values, gradients = (
            np.zeros(len(settings.points)),
            np.zeros((len(settings.points), len(estimate.values))),
        )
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


def canonical_table(estimates: Estimates) -> pd.DataFrame:
    frames = []
    for term in estimates.terms():
        points, values, errors = estimates.coefficients(term)
        # The density holds −½ y'Ky.
        factor = 1 if len(term.continuous) < 2 else -2 if len(set(term.continuous)) == 1 else -1
        columns = {
            "parameter": ("discrete", "linear", "precision")[len(term.continuous)],
            "variables": ", ".join(term.continuous),
            "levels": cell_names(points, sorted(term.discrete), estimates.variables),
        }
        frames.append(
            pd.DataFrame({**columns, "estimate": factor * values, "se": abs(factor) * errors})
        )
    return pd.concat(frames, ignore_index=True)


def logistic_table(estimates: Estimates, target: str) -> pd.DataFrame:
    rows, labels = [], {name: variable.labels for name, variable in estimates.variables.items()}
    for term in (term for term in estimates.terms() if target in term.discrete):
        points, values, errors = estimates.coefficients(term)
        numeric = list(term.continuous)
        if len(set(numeric)) < len(numeric):
            numeric = [f"I({numeric[0]} ** 2)"]
        for row, figures in enumerate(zip(values, errors, strict=True)):
            level = {name: labels[name][codes[row]] for name, codes in points.columns.items()}
            factors = [f"{name}[T.{level[name]}]" for name in sorted(term.discrete - {target})]
            rows.append((level[target], ":".join(factors + numeric) or "Intercept", *figures))
    table = pd.DataFrame(rows, columns=["level", "term", "estimate", "se"]).set_index(
        ["level", "term"]
    )
    return table.loc[list(labels[target][1:])] if len(labels[target]) > 2 else table.droplevel(0)


def moment_table(whole: Cluster, variables: Mapping[str, Variable]) -> pd.DataFrame:
    """Each cell's moments with standard errors. Continuous given variables are at their means."""
    names, numeric = whole.piece.normals, whole.piece.parents & whole.piece.continuous
    estimate = whole.estimate
    strata = whole.strata.margin(whole.piece.parents - numeric)
    strata = strata.with_columns({n: np.full(len(strata), whole.places[n].mean) for n in numeric})
    rows, cells = whole.cells(strata)
    check_size(
        len(rows) * (len(names) + 1) ** 2, "Listing the moments", "Fit a margin.", MOST_EFFECTS
    )
    where = cell_names(rows, [name for name in variables if name in rows.columns], variables)
    frames = []
    if whole.piece.responses.difference(names):
        shares = cells.weights / np.bincount(cells.stratum, cells.weights)[cells.stratum]
        frames.append(("probability", "", shares, shares[:, None] * cells.scores))
    frames += _normal_moments(cells, names, *whole.coding.scales(names))
    tables = [
        pd.DataFrame(
            {
                "cell": where,
                "parameter": parameter,
                "variables": label,
                "estimate": values,
                "se": np.sqrt(estimate.variance(gradients)),
            }
        )
        for parameter, label, values, gradients in frames
    ]
    return pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)


def _normal_moments(
    cells: Cells, names: Sequence[str], centres: Floats, spreads: Floats
) -> Iterator[tuple[str, str, Floats, Floats]]:
    """Each moment with its gradient, which is its covariance with each parameter's statistic."""
    (a, b), (means, padded) = cells.pairs, cells.padded
    sigma, precision = padded[cells.which], np.linalg.inv(cells.covariances)[cells.which]
    for i, name in enumerate(names):
        gradient = cells.design * (
            sigma[:, i + 1, a] * means[:, b] + sigma[:, i + 1, b] * means[:, a]
        )
        yield "mean", name, centres[i] + spreads[i] * cells.means[:, i], spreads[i] * gradient
    for i, j in combinations_with_replacement(range(len(names)), 2):
        first, second, scale = sigma[:, i + 1], sigma[:, j + 1], spreads[i] * spreads[j]
        gradient = cells.design * (first[:, a] * second[:, b] + first[:, b] * second[:, a])
        label = ("variance", names[i]) if i == j else ("covariance", f"{names[i]}, {names[j]}")
        yield *label, scale * first[:, j + 1], scale * gradient
    for i, j in combinations(range(len(names)), 2):
        if (own := (a == i + 1) & (b == j + 1)).any():
            root = np.sqrt(precision[:, i, i] * precision[:, j, j])
            partial = -precision[:, i, j] / root
            diagonal = sum(
                np.outer(partial / precision[:, k, k], (a == k + 1) & (b == k + 1)) for k in (i, j)
            )
            gradient = cells.design * (np.outer(1 / root, own) + diagonal)
            yield "partial correlation", f"{names[i]}, {names[j]}", partial, gradient
