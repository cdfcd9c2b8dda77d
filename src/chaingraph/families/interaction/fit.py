"""The fit of an interaction model, put together from its pieces."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from chaingraph.data.dataset import Data
from chaingraph.data.zeros import Zeros
from chaingraph.errors import ModelError, TooLargeError, listing
from chaingraph.families.base import Fit, given_margin
from chaingraph.families.effects import Location, Settings, critical_value, effect_rows, locations
from chaingraph.families.goodness import MOST_TESTED_CELLS, FitTest, is_small_table, table_test
from chaingraph.families.interaction.dimension import measure, nominal_dimension
from chaingraph.families.interaction.emptiness import emptiness_notes
from chaingraph.families.interaction.loglinear import (
    Corners,
    Explicit,
    PieceFit,
    fit_piece,
    saturated_contrast,
)
from chaingraph.numerics.arrays import Floats
from chaingraph.numerics.table import Table
from chaingraph.structure.model import Model
from chaingraph.structure.names import Variables
from chaingraph.structure.pieces import Piece, pieces


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class InteractionFit(Fit[Model]):
    """A fitted interaction model."""

    pieces: Sequence[PieceFit]
    separators: Mapping[Variables, Table]  # the observed margins that joint pieces share
    places: Mapping[str, Location]
    zeros: Zeros

    @property
    def kind(self) -> str:
        kind = "joint logistic regression" if self.model.continuous else "log-linear model"
        return f"conditional {kind}" if self.model.given and not self.model.continuous else kind

    def effects_by_edge(self, level: float) -> Iterator[pd.DataFrame]:
        quantile = critical_value(level)
        position = {name: index for index, name in enumerate(self.variables)}
        for response in filter(self.model.responses.__contains__, self.variables):
            for other in sorted(self.model.adjacency[response], key=position.__getitem__):
                if other in self.model.given or position[other] < position[response]:
                    yield self._odds_ratios(response, other, quantile)

    def _odds_ratios(self, response: str, other: str, quantile: float) -> pd.DataFrame:
        pair = frozenset([response, other])
        holders = [fit for fit in self._pieces_of[response] if other in fit.piece.variables]
        terms = [t.variables for fit in holders for t in fit.piece.terms if pair <= t.variables]
        modifiers = frozenset().union(*terms) - pair
        settings = Settings.of([response, other], modifiers, self.variables, self.places)
        corners: Corners = [(1, settings.points)]
        for name in pair:
            corners = [
                *corners,
                *((-sign, self._lowered(points, name)) for sign, points in corners),
            ]
        values, variances = np.zeros((2, len(settings.points)))
        for fit in holders:
            value, variance = self._own_contrast(fit, corners, pair)
            with np.errstate(invalid="ignore"):
                values, variances = values + value, variances + variance
        impossible = np.any([self.zeros.matches(points) for _, points in corners], axis=0)
        values[impossible & np.isinf(values)] = np.nan
        labels = (
            response,
            settings.contrast(response),
            other,
            settings.contrast(other),
            settings.where,
        )
        return effect_rows([*labels, "odds ratio"], values, quantile * np.sqrt(variances))

    def _own_contrast(
        self, fit: PieceFit, corners: Corners, pair: Variables
    ) -> tuple[Floats, Floats]:
        """A piece's share of a log odds ratio: that of its margin less that of its parents."""
        value, variance = fit.contrast(corners)
        if not pair <= fit.piece.parents:
            return value, variance
        shared, shared_variance = saturated_contrast(self.separators[fit.piece.parents], corners)
        # Where the parents' is not finite, an earlier piece has already said so.
        finite = np.isfinite(shared)
        return np.where(finite, value - np.where(finite, shared, 0), 0), variance - shared_variance

    def _lowered(self, points: Table, name: str) -> Table:
        """The points with a variable at its reference level, or one unit less."""
        column = points.columns[name]
        lower = column * 0 if self.variables[name].is_discrete else column - 1
        return Table({**points.columns, name: lower}, points.weights)

    @cached_property
    def _pieces_of(self) -> Mapping[str, list[PieceFit]]:
        holders = defaultdict(list)
        for fit in self.pieces:
            for name in fit.piece.variables:
                holders[name].append(fit)
        return holders


def pieces_for(model: Model, data: Data) -> tuple[Piece, ...]:
    if numeric := model.responses & model.continuous:
        raise ModelError(
            f"{listing(numeric)} is continuous, and an interaction model can be fitted only to "
            "discrete responses. Model it by a regression, condition on it, or declare it discrete."
        )
    return pieces(model, data.zeros.scopes)


def fit_interaction(model: Model, data: Data) -> InteractionFit:
    """Fit a model to data that are complete and hold only its variables."""
    fits = [fit_piece(piece, data) for piece in pieces_for(model, data)]
    factors = [factor for fit in fits for factor in fit.factors]
    loglik = sum(fit.loglik for fit in fits)
    n_params = sum(nominal_dimension(fit.piece, data) for fit in fits)
    remarks = [*data.losses, *emptiness_notes(fits, data)]
    remarks += [
        f"The fit of {listing(fit.piece.variables)} did not converge, so its figures are not "
        "final. The table is probably too sparse for this model: use a smaller one."
        for fit in fits
        if not fit.converged
    ]
    test: FitTest | None = None
    if is_small_table(data):
        try:
            test = table_test(
                data,
                model.given,
                factors,
                loglik,
                (sum(fit.rank for fit in fits), n_params),
                lambda fitted: sum(measure(f.piece, data, fitted.margin).roughness for f in fits),
            )
        except TooLargeError as error:
            remarks.append(f"There is no test of fit. {error}")
    elif not data.continuous:
        remarks.append(
            f"There is no test of fit, because the table has over {MOST_TESTED_CELLS:,} cells."
        )
    separated = any(
        isinstance(fit, Explicit)
        and len(fit.estimate.cone)
        and fit.piece.variables & model.continuous
        for fit in fits
    )
    joint = [fit.piece.parents for fit in fits if not fit.piece.conditional]
    return InteractionFit(
        model=model,
        variables=data.variables,
        n=data.n,
        loglik=loglik,
        n_params=n_params,
        converged=all(fit.converged for fit in fits) and not separated,
        test=test,
        strata=given_margin(data, model.given, factors),
        factors=factors,
        data_notes=[remark.text for remark in data.remarks],
        remarks=remarks,
        pieces=fits,
        separators={names: data.table.margin(names) for names in joint if len(names) > 1},
        places=locations(data, model.variables),
        zeros=data.zeros,
    )
