"""The fit of a regression: its coefficients, effects and predictions."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd

from chaingraph.data.reading import Source, as_frame
from chaingraph.errors import ModelError
from chaingraph.families.base import Fit
from chaingraph.families.effects import EffectKey, EffectMeasure, PerStep
from chaingraph.families.estimated import Coefficients, if_available
from chaingraph.families.mean_model import MeanModel
from chaingraph.families.model_matrix import ModelMatrix
from chaingraph.families.parts import EstimandKey, Estimands
from chaingraph.families.predictions import predicted_rows, prediction_table
from chaingraph.families.regression.changes import Change
from chaingraph.families.regression.equation import Equation
from chaingraph.families.regression.part import RegressionPart
from chaingraph.numerics.arrays import Floats
from chaingraph.numerics.basis import Basis, triangular, triangular_of_both
from chaingraph.numerics.solvers.limits import Estimate, complement
from chaingraph.numerics.tables.table import Location, Table
from chaingraph.structure.names import Names
from chaingraph.structure.regression import Regression


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RegressionFit(Fit[Regression]):
    """A fitted regression. A coefficient with no finite estimate is ±inf, or else NaN."""

    part: RegressionPart
    places: Mapping[str, Location]
    r_squared: float | None
    pseudo: Estimate | None  # from pseudo-observations, which widen intervals if people are few

    @property
    def equation(self) -> Equation:
        return self.part.equation

    @property
    def variance(self) -> float | None:
        """The variance of a normal response about its mean, with divisor n."""
        return self.dispersion if self.equation.response.is_normal else None

    @property
    def dispersion(self) -> float | None:
        """1/θ of a negative binomial, 1/shape of a gamma, or the variance of a normal response."""
        return self.equation.response.dispersion

    @property
    def residual_sd(self) -> float:
        """The root of the unbiased variance, or NaN for a discrete response."""
        residual_df = max(1, self.n - self.equation.basis.rank)
        return math.sqrt((self.variance or math.nan) * self.n / residual_df)

    @property
    def kind(self) -> str:
        by_least_squares = self.model.method == "ls" and self.variance is None
        kind = self.equation.response.kind
        return f"{kind} by least squares" if by_least_squares else kind

    @property
    def locations(self) -> Mapping[str, Location]:
        return self.places

    @property
    def thresholds(self) -> "pd.Series[float] | None":
        """For an ordinal response, θ in P(Y ≤ k) = F(θ_k − xβ)."""
        return self._at_thresholds(lambda estimands: estimands.values, "threshold")

    @property
    def thresholds_se(self) -> "pd.Series[float] | None":
        """The standard errors of `thresholds`."""
        return self._at_thresholds(lambda estimands: self.walds([estimands])[0].se, "se")

    def signed_params(self) -> pd.DataFrame:
        """Return the coefficients and their errors with binary predictors coded −1 and +1.

        Examples:
            >>> import chaingraph as cg
            >>> fit = cg.fit("admission ~ gender", cg.example("admissions"))
            >>> fit.signed_params()["estimate"].abs().round(2).tolist()
            [0.53, 0.31]
        """
        names, estimands = self._signed()
        [wald] = self.walds([estimands])
        return pd.DataFrame({"estimate": wald.values, "se": wald.se}, names)

    def _signed(self) -> tuple[list[str], Estimands]:
        """Return the names and the coefficients that `signed_params` reports."""
        model_matrix, response = self.equation.model_matrix, self.equation.response
        keys = [frozenset(column) for column in model_matrix.columns]
        binary = {
            key
            for column in keys
            for key in column
            if key[1] and len(self.variables[min(key[0].variables)].labels) == 2
        }
        if (
            any(column - {key} not in keys for column in keys for key in column & binary)
            or len(response.variable.labels) > 2
            or len(response.outcomes) > 1
        ):
            raise ModelError(
                "Codes of −1 and +1 need a continuous or binary response, and each term with all "
                "those below it."
            )
        # An indicator is half of one plus the code.
        shares = np.array(
            [
                [0.5 ** len(old & binary) * (new <= old and old - new <= binary) for old in keys]
                for new in keys
            ]
        )
        names = list(model_matrix.names)
        for factor, _ in binary:
            level = self.variables[min(factor.variables)].labels[1]
            names = [name.replace(f"{factor.label}[T.{level}]", factor.label) for name in names]
        return names, self._estimands(("signed",), shares @ self.equation.basis.transform)

    def predict(
        self, frame: Source, target: str | None = None
    ) -> "pd.Series[float] | pd.DataFrame":
        """Predict the response for each row.

        Args:
            frame: The rows to predict for, with a column for each predictor.
            target: The response, which need not be named.

        Returns:
            Means or event probabilities, or a column for each level if there are three or more.
            A row gives NaN if it lacks a predictor, or if the data do not determine its answer.

        Examples:
            >>> import chaingraph as cg
            >>> data = cg.example("nhefs")
            >>> fit = cg.fit("gain ~ age", data)
            >>> len(fit.predict({"age": [30, 60]}))
            2
        """
        if target is not None:
            self._response(target)
        frame = as_frame(frame)
        predictors = [self.variables[name] for name in sorted(self.model.predictors)]
        labels = self.equation.response.variable.labels
        values = predicted_rows(frame, predictors, self.equation.predict, len(labels) or 1)
        return prediction_table(values, frame.index, labels, self.model.response.label)

    def residuals(self, data: Source, variables: Names | None = None) -> pd.DataFrame:
        """Return observed and expected values, and Pearson and deviance residuals, by row.

        With three levels or more, a row is judged as a success in predicting its own level.

        Args:
            data: The rows to compare with the fit, read as they were for it.
            variables: Discrete variables, to get residuals for the cells of their margin instead.

        Returns:
            A data frame with a row for each complete row of the data, or for each cell.

        Examples:
            >>> import chaingraph as cg
            >>> data = cg.example("nhefs")
            >>> fit = cg.fit("gain ~ age", data)
            >>> len(fit.residuals(data)) == fit.n
            True
        """
        if variables is not None:
            return super().residuals(data, variables)
        rows, index = self.rows(data)
        equation = self.equation
        at = equation.working(rows), self.part.observed(rows), equation.model_matrix.offsets(rows)
        return equation.response.residuals(equation.estimate, *at).to_frame(rows.frequencies, index)

    def coefficient_estimands(self) -> Iterator[Coefficients]:
        response, outcomes = self.equation.response, len(self.equation.response.outcomes)
        first = 1 if response.cuts else 0
        names, rows = (
            self.equation.model_matrix.names[first:],
            self.equation.basis.transform[first:],
        )
        contrasts = np.vstack([response.lift(rows, outcome) for outcome in range(outcomes)])
        levels = [label for label in response.outcome_labels for _ in names]
        estimands = self._estimands(("coefficients", response.variable.name), contrasts)
        yield Coefficients(self.model.response.label, names * outcomes, estimands, levels)

    def effect_estimands(self) -> Iterator[tuple[list[EffectKey], Estimands]]:
        typical = {
            n: self.places[n].quartiles[0] if n in self.places else 0 for n in self.model.predictors
        }
        someone = Table({name: np.array([value]) for name, value in typical.items()}, np.ones(1))
        return self.effects_like(self.model, someone, self.equation.model_matrix.variables)

    def effects_like(
        self, shown: Regression, people: Table, names: Collection[str]
    ) -> Iterator[tuple[list[EffectKey], Estimands]]:
        """Yield the effects of some variables, at the settings that a model within this one has.

        Whatever else they vary with here is averaged over the `people`.
        """
        response, label = self.equation.response, self.model.response.label
        changes = [
            Change.of(name, shown, self.equation.model_matrix, self.variables, self.places, people)
            for name in self.variables
            if name in names
        ]
        for index, outcome in enumerate(response.outcomes):
            for name, settings, columns, per_unit in changes:
                measure = response.measure(per_unit, index)
                keys = settings.keys(response.variable.name, name, measure, repeat(outcome), label)
                if per_unit:
                    keys = [key._replace(contrast=PerStep()) for key in keys]
                contrasts = response.lift(columns @ self.equation.basis.transform, index)
                key = "effects", response.variable.name, name, str(index)
                estimands = self._estimands(key, contrasts)
                if self.is_held_by_boundary:
                    keys = [key._replace(measure=EffectMeasure.ON_BOUNDARY) for key in keys]
                    blank = np.full(len(keys), np.nan)
                    estimands = replace(estimands, values=blank, undefined=True, pseudo=None)
                yield keys, estimands

    def mean_models(self) -> Iterator[MeanModel]:
        equation = self.equation
        contrasts = equation.response.linear_predictors(equation.basis.transform)
        coefficients = replace(
            self.part.estimands((), contrasts),
            values=contrasts @ equation.estimate.values,  # the last iterate, which is always finite
            undefined=self.is_held_by_boundary,
        )
        yield MeanModel(
            equation.response.variable,
            self.model.response.label,
            equation.model_matrix,
            coefficients,
            equation.response.inverse_link,
            on_boundary=self.is_held_by_boundary,
        )

    @property
    def has_adjusted_effects(self) -> bool:
        """Say whether a search chose the model. A boundary also sets `adjusted`, without one."""
        return self.adjusted is not None and not self.is_held_by_boundary

    @property
    def is_held_by_boundary(self) -> bool:
        """Say whether fitted risks of 0 or 1 bend the line away from the risk differences."""
        return any(note.code == "held by the boundary" for note in self.remarks)

    def constraints(self, smaller: Regression) -> list[Estimands]:
        """Return the directions of the model matrix that the smaller model's does not span."""
        observations, response, basis = (
            self.errors.observations,
            self.equation.response,
            self.equation.basis,
        )
        assert observations is not None
        name, narrow = response.variable.name, ModelMatrix.of(smaller, self.variables)

        def products(rows: Table) -> Floats:
            used = observations.in_regression(rows, name)[0]
            both = np.hstack([narrow.matrix(used), self.equation.working(used)[:, : basis.rank]])
            return triangular(both, used.frequencies)

        triangle, width = observations.rows.fold(products, triangular_of_both), len(narrow.names)
        within = Basis.of_triangle(triangle[:width, :width])
        columns = within.working(triangle[:, :width])[:, : within.rank]
        spanned = np.linalg.lstsq(triangle[:, width:], columns)[0]
        others = complement(np.linalg.qr(spanned).Q).T
        rows = np.pad(others, ((0, 0), (0, len(basis.transform) - basis.rank)))
        contrasts = np.vstack([response.lift(rows, k) for k in range(len(response.outcomes))])
        return [self.part.estimands(("constraints",), contrasts)]

    def fold_errors(self) -> None:
        if self.errors_need_rows:
            super().fold_errors()
            if_available(self.signed_params)
            _ = self.thresholds_se

    def reported_estimands(self) -> Iterator[Estimands]:
        """Yield all that is reported, with the effects last because they may be too many."""
        yield from (block.estimands for block in self.coefficients)
        if self.equation.response.cuts:
            yield self._threshold_estimands()
        with suppress(ModelError):
            yield self._signed()[1]
        yield from (estimands for _, estimands in self.effect_estimands())

    def _estimands(self, key: EstimandKey, contrasts: Floats) -> Estimands:
        estimands = self.part.estimands(key, contrasts)
        if self.pseudo is None:
            return estimands
        refit = replace(self.part, equation=replace(self.equation, estimate=self.pseudo))
        return replace(estimands, pseudo=refit.estimands(key, contrasts))

    def to_dict(self) -> dict[str, Any]:
        names = (
            "params",
            "se",
            "thresholds",
            "thresholds_se",
            "variance",
            "dispersion",
            "r_squared",
        )
        return super().to_dict() | self._plain(*names)

    def _at_thresholds(
        self, figures: Callable[[Estimands], Floats], name: str
    ) -> "pd.Series[float] | None":
        response = self.equation.response
        if not response.cuts:
            return None
        labels = response.variable.labels
        index = [f"{labels[cut]}|{labels[cut + 1]}" for cut in range(response.cuts)]
        return pd.Series(figures(self._threshold_estimands()), index, name=name)

    def _threshold_estimands(self) -> Estimands:
        response, origin = self.equation.response, self.equation.basis.transform[:1]
        contrasts = np.vstack([response.threshold(origin, cut) for cut in range(response.cuts)])
        return self._estimands(("thresholds",), contrasts)
