"""An interaction model's effects and coefficients, as contrasts of its log density."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.data.variable import Variable
from chaingraph.data.zeros import Zeros
from chaingraph.families.conditionals import conditional_terms
from chaingraph.families.effects import (
    MOST_EFFECTS,
    EffectKey,
    EffectMeasure,
    PerScore,
    PerStep,
    Settings,
)
from chaingraph.families.estimated import Coefficients
from chaingraph.families.interaction.canonical import LogDensity
from chaingraph.families.interaction.coding import Coding, Corners
from chaingraph.families.interaction.coupled import CoupledDensity
from chaingraph.families.interaction.linked import LinkedPieces
from chaingraph.families.interaction.scored import Keys, ScoredColumns, cells_of
from chaingraph.families.interaction.solvers import PieceFit
from chaingraph.families.model_matrix import Key
from chaingraph.families.parts import Estimands, Role
from chaingraph.numerics.arrays import Floats, check_size
from chaingraph.numerics.tables.table import Location, Table
from chaingraph.structure.expressions import Expression
from chaingraph.structure.model import Model
from chaingraph.structure.names import Variables
from chaingraph.structure.pieces import Piece
from chaingraph.structure.terms import Term, variance_groups


@dataclass(frozen=True)
class Estimates:
    """The effects, coefficients and constraints of a fit, each from its log `density`."""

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

    def effects(self, n: int) -> Iterator[tuple[list[EffectKey], Estimands]]:
        """Yield, for each edge, the effect on one end given all other variables.

        That end is a response, continuous if there is a choice, and otherwise the later column.
        """
        model = self.model
        rank = {
            name: (name in model.responses, name in model.continuous, place)
            for place, name in enumerate(self.variables)
        }
        for response in filter(model.responses.__contains__, self.variables):
            for other in sorted(model.adjacency[response], key=lambda name: rank[name][-1]):
                if rank[other] >= rank[response]:
                    continue
                if response in model.continuous:
                    yield self._effect_on_mean(response, other, n)
                else:
                    yield self._odds_ratios(response, other)

    def regression(self, response: str, n: int) -> Coefficients:
        """Return the coefficients of a response on all else, named as a formula would name them."""
        if self.has_scores(response):
            return self.regression_with_scores(response)
        labels, numeric = self.variables[response].labels, response in self.model.continuous
        place = list(self.variables).index
        monomials = [sorted(names, key=place) for names in conditional_terms(self.model, response)]
        terms, listed = list[str](), list[Estimands]()
        levels, columns = list[int](), list[tuple[Key, ...]]()
        for names in sorted(monomials, key=lambda names: (len(names), list(map(place, names)))):
            discrete = [name for name in names if name not in self.model.continuous]
            # As in a formula, the first factor changes fastest.
            compared = [*([] if numeric else [response]), *reversed(discrete)]
            points = Settings.of(compared, (), self.variables, self.places).points
            corners = self._about_origin(
                points, [*compared, *(v for v in names if v not in discrete)], response
            )
            if numeric:
                listed.append(self._on_mean(response, corners, n))
            else:
                square = len(set(names)) < len(names)
                corners = [
                    (multiplier / 2 if square else multiplier, at) for multiplier, at in corners
                ]
                listed.append(self._log_odds(corners, frozenset([response, *names]), response))
                levels += points.columns[response].tolist()
            terms += (self._term_name(names, points, row) for row in range(len(points)))
            columns += (
                tuple(
                    (
                        Expression.of(name),
                        int(points.columns[name][row]) if name in discrete else None,
                    )
                    for name in names
                )
                for row in range(len(points))
                if numeric or points.columns[response][row] == 1
            )
        estimands = Estimands.stacked(listed, ("coefficients", response))
        if len(labels) <= 2:
            return Coefficients(response, terms, estimands, (), columns)
        order = np.argsort(levels, kind="stable")
        by_level = [labels[levels[j]] for j in order]
        return Coefficients(
            response, [terms[j] for j in order], estimands.reordered(order), by_level, columns
        )

    def coefficients(self, term: Term, centred: bool = False) -> tuple[Table, Estimands]:
        """Return what multiplies a term in the log density, at each combination of later levels.

        If `centred`, continuous variables are measured from their means.
        """
        if term.scored:
            basis = self._scored_columns[term.variables]
            own = basis.of_term(term)
            key = "canonical", *sorted(term.discrete), "", "", *sorted(term.scored)
            listed = [self._of_column(basis, keys) for keys in own]
            return cells_of(own, term.discrete), Estimands.stacked(listed, key)
        points = Settings.of(sorted(term.discrete), (), self.variables, self.places).points
        corners = self._about_origin(points, [*term.discrete, *term.continuous], None, centred)
        if len(set(term.continuous)) < len(term.continuous):
            corners = [(multiplier / 2, at) for multiplier, at in corners]
        numeric = not self.model.responses.isdisjoint(term.continuous)
        estimands = self._log_odds(corners, term.variables, None)
        key = "canonical", *sorted(term.discrete), "", *term.continuous
        return points, replace(estimands, key=key, role=Role.SPREAD if numeric else Role.ODDS)

    def constraints(self, smaller: Model) -> list[Estimands]:
        """Return the coefficients of the terms that a smaller model lacks, by response and role."""
        groups: dict[tuple[Role, str | None], list[Estimands]] = defaultdict(list)
        for estimands in self._constraints(smaller):
            groups[estimands.role, estimands.response].append(estimands)
        return [Estimands.stacked(listed) for listed in groups.values()]

    def terms(self) -> list[Term]:
        """Return every term that has coefficients of its own, the simplest first."""
        return [
            term
            for term in self._all_terms
            if not term.scored or self._scored_columns[term.variables].of_term(term)
        ]

    @cached_property
    def _all_terms(self) -> list[Term]:
        whole = Piece(self.model.terms, self.model.given, conditional=True)
        sizes = {name: len(variable.labels) for name, variable in self.variables.items()}
        check_size(whole.dimension(sizes), "Listing the parameters", "Fit a margin.", MOST_EFFECTS)
        return whole.all_terms

    @cached_property
    def _scored_columns(self) -> dict[Variables, ScoredColumns]:
        """The columns of each set of variables that interact only through scores."""
        by_set = defaultdict(list)
        for term in (term for term in self._all_terms if term.scored):
            by_set[term.variables].append(term)
        return {names: ScoredColumns.of(terms, self.variables) for names, terms in by_set.items()}

    def _constraints(self, smaller: Model) -> Iterator[Estimands]:
        in_part: dict[Variables, list[Term]] = defaultdict(list)
        for term in (term for term in self.terms() if not smaller.has_term(term)):
            straight = Term(frozenset(), term.continuous, term.discrete | term.scored)
            if smaller.scored and smaller.has_term(straight):
                in_part[term.variables].append(term)
            else:
                yield self._constraint(term)
        # Where the smaller model has some of an interaction, only departures from that are 0.
        for names, terms in in_part.items():
            kept = [term.within(names) for term in smaller.terms if names <= term.variables]
            basis = ScoredColumns.of([*sorted(kept, key=str), *terms], self.variables)
            for keys in (keys for term in terms for keys in basis.of_term(term)):
                yield replace(self._of_column(basis, keys), response=self._lone_response)

    def _constraint(self, term: Term) -> Estimands:
        model, estimands = self.model, self.coefficients(term, centred=True)[1]
        numeric = [name for name in term.continuous if name in model.responses]
        if not numeric:
            return replace(estimands, response=self._lone_response)
        response = numeric[-1]
        if numeric.count(response) == 2:
            return estimands
        estimands = replace(estimands, role=Role.MEAN, response=response)
        if variance_groups(model.terms, [response]):
            return estimands
        # Divided by the precision, the term is a coefficient of the response's regression.
        square = self.coefficients(Term(frozenset(), (response, response)), centred=True)[1]
        [gradient], [of_square] = estimands.gradients, square.gradients
        shares = gradient.dense @ gradient.part.estimate.values / square.values[0]
        matrix = gradient.dense - np.outer(shares, of_square.dense[0])
        return replace(estimands, gradients=[gradient._replace(matrix=matrix)])

    @property
    def _lone_response(self) -> str | None:
        """The response, if the model is a regression. Only then do leverages correct its odds."""
        return min(self.model.responses) if len(self.model.responses) == 1 else None

    def has_scores(self, response: str) -> bool:
        """Say whether any term of a response holds a score."""
        terms = self.model.terms if self.model.scored else ()
        return any(term.scored and response in term.variables for term in terms)

    def regression_with_scores(self, response: str) -> Coefficients:
        """Return the log odds of each level. As in a formula, scores are measured from 0."""
        basis = ScoredColumns.of_regression(self.model, response, self.variables)
        labels = self.variables[response].labels
        rows = [(code, keys) for code in range(1, len(labels)) for keys in basis.columns]
        listed = [self._of_column(basis, keys, (response, code)) for code, keys in rows]
        return Coefficients(
            response,
            [basis.name(keys) for _, keys in rows],
            Estimands.stacked(listed, ("coefficients", response)),
            [labels[code] for code, _ in rows] if len(labels) > 2 else (),
            list(map(basis.factors, basis.columns)),
        )

    def _of_column(self, basis: ScoredColumns, keys: Keys, *level: tuple[str, int]) -> Estimands:
        """Return a column's coefficient in the log density, or in the log odds of a `level`."""
        response = level[0][0] if level else None
        corners: list[tuple[float, Table]] = []
        for weight, cell in basis.weights(keys):
            points = cells_of([(*cell, *level)], [name for name, _ in (*cell, *level)])
            differences = self._about_origin(points, list(points.columns), response)
            corners += [(weight * multiplier, at) for multiplier, at in differences]
        return self._log_odds(corners, frozenset(name for name, _ in (*keys, *level)), response)

    def _odds_ratios(self, response: str, other: str) -> tuple[list[EffectKey], Estimands]:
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
        # Where the log odds ratio is straight in a score, the first step gives the slope.
        straight = pair.intersection(*(term.scored for term in terms))
        for name in straight:
            first_step = settings.points.take(settings.points.columns[name] == 1)
            settings = replace(settings, points=first_step)
        keys = settings.keys(
            response, other, EffectMeasure.ODDS_RATIO, settings.contrasts(response)
        )
        if response in straight:
            keys = [key._replace(outcome=PerScore()) for key in keys]
        if other in straight:
            keys = [key._replace(contrast=PerStep()) for key in keys]
        steps = (self.variables[name].scores[:2] for name in sorted(straight))
        unit = 1.0 / prod(step[-1] - step[0] or 1 for step in steps)
        corners = self._differenced(self._differenced([(unit, settings.points)], response), other)
        return keys, replace(
            self._log_odds(corners, pair, response), key=("effects", response, other)
        )

    def _effect_on_mean(
        self, response: str, other: str, n: int
    ) -> tuple[list[EffectKey], Estimands]:
        pair = frozenset([response, other])
        terms = self._terms_with(frozenset([response]))
        spread_by = variance_groups(terms, [response])
        # A change of precision rescales every other effect on the mean.
        rescaled = [term.discrete for term in terms] if other in spread_by else []
        modifiers = spread_by.union(
            *rescaled, *(term.variables for term in terms if pair <= term.variables)
        )
        settings = Settings.of([other], modifiers - pair, self.variables, self.places)
        estimands = self._on_mean(response, self._differenced([(1.0, settings.points)], other), n)
        keys = settings.keys(response, other, EffectMeasure.on_mean(other in self.places))
        return keys, replace(estimands, key=("effects", response, other))

    def _on_mean(self, response: str, corners: Corners, n: int) -> Estimands:
        """Return a contrast of a continuous response's means, given all other variables."""
        [linked] = self.density.holders(frozenset([response]))
        assert isinstance(linked, LinkedPieces)
        estimate, place, count = linked.estimate, self.places[response], len(corners[0][1])
        columns = linked.columns_with(response)
        coding = Coding([linked.coding.columns[j] for j in columns], linked.places)
        values, gradients = np.zeros(count), np.zeros((count, len(estimate.values)))
        for multiplier, points in corners:
            at_centre = points.with_columns({response: np.full(count, place.mean)})
            first = self._differenced([(1.0, at_centre)], response, place.spread)
            slope, bend = map(
                coding.contrast, (first, self._differenced(first, response, place.spread))
            )
            precision = -bend @ estimate.values[columns]
            precision[precision == 0] = np.nan  # nobody is in the cell that it belongs to
            shift = slope @ estimate.values[columns] / precision
            values += multiplier * (place.mean + shift) if len(corners) == 1 else multiplier * shift
            gradients[:, columns] += (
                multiplier * (slope + shift[:, None] * bend) / precision[:, None]
            )
        gradients = np.nan_to_num(gradients)
        values[np.isnan(estimate.variance(gradients))] = np.nan
        people, df = self._residual_df(linked, response, corners, n)
        gradient = self.density.gradient(linked, gradients)
        inflation = np.maximum(people, 1) / df
        return Estimands((), values, [gradient], Role.MEAN, response, df=df, inflation=inflation)

    def _residual_df(
        self, linked: LinkedPieces, response: str, corners: Corners, n: int
    ) -> tuple[Floats, Floats]:
        """Return the people and the df behind a variance, as in the regression on all else.

        Where cells have variances of their own, the smallest that is compared gives them.
        """
        classes = linked.variance_classes(response)
        # Under EM, only the people observed count.
        classes = classes.with_frequencies(classes.frequencies * n / classes.total)
        people = np.min([classes.frequencies_at(points) for _, points in corners], axis=0)
        columns = [
            j
            for j in linked.columns_with(response)
            if linked.coding.columns[j].count((response, None)) == 1
        ]
        count = len(columns)
        if self._lone_response and len(classes) == 1 and linked.estimate.null.size:
            count -= int(np.linalg.matrix_rank(linked.estimate.null[columns], 1e-6))
        return people, np.maximum(people - count / len(classes), 1)

    def _log_odds(self, corners: Corners, changed: Variables, response: str | None) -> Estimands:
        values, gradients = self.density.contrast(corners, changed)
        impossible = np.any([self.zeros.matches(points) for _, points in corners], axis=0)
        values[impossible & np.isinf(values)] = np.nan
        return Estimands((), values, gradients, response=response and self._lone_response)

    def _about_origin(
        self, points: Table, changed: Sequence[str], response: str | None, centred: bool = False
    ) -> Corners:
        """Return the differences in some variables, with all others at 0 or their reference."""
        held = frozenset([*changed, *([response] if response else [])])
        if response is None:
            others = frozenset().union(*(p.piece.variables for p in self.density.holders(held)))
        else:
            parts = self.density.holders(frozenset([response]))
            others = held.union(*(p.piece.parents for p in parts), self.model.adjacency[response])
            others = others.union(*(p.piece.variables - p.piece.continuous for p in parts))
        count = len(points)
        origin = {
            name: np.full(count, self.places[name].mean if centred else 0.0)
            if name in self.places
            else np.zeros(count, np.intp)
            for name in others
        }
        corners: Corners = [(1.0, Table(origin, points.frequencies).with_columns(points.columns))]
        for name in changed:
            step = None
            if name in self.places and not centred:
                # The density is quadratic, so any step is exact, and a long one keeps digits.
                step = abs(self.places[name].mean) + self.places[name].spread
            corners = self._differenced(corners, name, step)
        return corners

    def _term_name(self, names: Sequence[str], points: Table, row: int) -> str:
        def factor(name: str) -> str:
            if labels := self.variables[name].labels:
                return f"{name}[T.{labels[points.columns[name][row]]}]"
            return f"I({name} ** 2)" if names.count(name) == 2 else name

        return ":".join(map(factor, dict.fromkeys(names))) or "Intercept"

    def _terms_with(self, names: Variables) -> list[Term]:
        parts = self.density.holders(names)
        return [term for part in parts for term in part.piece.terms if names <= term.variables]

    def _differenced(self, corners: Corners, name: str, step: float | None = None) -> Corners:
        """Return the contrast of a level with the reference, or a central difference per unit."""
        differenced = []
        for multiplier, points in corners:
            column = points.columns[name]
            if name in self.places:
                half = (step or self.places[name].spread or 1) / 2
                ends, multiplier = (column + half, column - half), multiplier / (2 * half)
            else:
                ends = column, column * 0
            differenced += [
                (multiplier, points.with_columns({name: ends[0]})),
                (-multiplier, points.with_columns({name: ends[1]})),
            ]
        return differenced
