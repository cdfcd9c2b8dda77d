"""The coefficients, effects and errors of every fit, which come from its estimands."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress, islice
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from chaingraph.data.design import DesignSize
from chaingraph.data.reading import Source, as_data
from chaingraph.data.variable import Level, Variable
from chaingraph.errors import Error, ModelError, SourceError, TooLargeError, check_choice
from chaingraph.families.averages import SCALES, Averages
from chaingraph.families.covariance import Covariance, Spread
from chaingraph.families.effects import (
    Effect,
    EffectKey,
    EffectWalds,
    average_table,
    effect_table,
    effects_of,
)
from chaingraph.families.intervals import Wald, critical_value
from chaingraph.families.mean_model import MeanModel
from chaingraph.families.model_matrix import Key, ModelMatrix
from chaingraph.families.parts import Estimands, Role
from chaingraph.families.standardising import average_effects_of, average_predictions_of
from chaingraph.numerics.arrays import MOST_ENTRIES, Floats, check_size
from chaingraph.numerics.solvers.links import identity, logits
from chaingraph.progress import shown
from chaingraph.structure.chain import Chain, Step
from chaingraph.structure.names import Variables

_FIRST_BATCH = 64  # edges, which is enough for a summary
_MOST_SAVED_COEFFICIENTS = 500  # past which their robust covariance is not saved whole


class Coefficients(NamedTuple):
    """The coefficients of one response. A nominal one has a level beside each term."""

    response: str
    terms: Sequence[str]
    estimands: Estimands
    levels: Sequence[Level] = ()
    columns: Sequence[tuple[Key, ...]] = ()  # of its model matrix, if the link is the canonical one

    @property
    def labels(self) -> list[str]:
        """What stands beside each term where there are several responses."""
        if self.levels:
            return [f"{self.response}[{level}]" for level in self.levels]
        return [self.response] * len(self.terms)


class Estimated(ABC):
    """A subclass gives its coefficients, effects and constraints, and inherits their inference."""

    if TYPE_CHECKING:  # `Fit` gives these as fields

        @property
        def model(self) -> Step | Chain: ...

        @property
        def variables(self) -> Mapping[str, Variable]: ...

        @property
        def errors(self) -> Covariance: ...

        @property
        def adjusted(self) -> "Callable[[], EffectWalds] | None": ...

    @property
    def robust_responses(self) -> Variables:
        """Return the responses whose standard errors are robust."""
        roles = {n: Role.ODDS if v.is_discrete else Role.MEAN for n, v in self.variables.items()}
        return frozenset(n for n in self.model.responses if self.errors.is_robust(roles[n]))

    @property
    def design(self) -> DesignSize | None:
        """Return the columns, clusters, strata and df of a survey design, if there is one."""
        return self.errors.design

    @property
    def vcov(self) -> str:
        """Return "robust" if the errors of any response are robust, and otherwise "model"."""
        return "robust" if self.robust_responses else "model"

    @property
    def params(self) -> "pd.Series[float]":
        """Return the coefficients of each response's regression on the other variables of its step.

        They are indexed by term, and also by level for a nominal response. With several responses
        they are indexed by response and term. One with no finite estimate is ±inf, or else NaN.
        """
        values = np.concatenate([block.estimands.values for block in self.coefficients])
        return pd.Series(values, self._coefficient_index, name="estimate")

    @property
    def se(self) -> "pd.Series[float]":
        """Return the standard errors of `params`. They do not allow for a search."""
        errors = np.concatenate([wald.se for wald in self.coefficient_walds()])
        return pd.Series(errors, self._coefficient_index, name="se")

    def conf_int(self, level: float = 0.95) -> pd.DataFrame:
        """Return confidence intervals for `params`, found as those of `effects` are.

        They take the model as given. After a search, report `effects` instead.

        Args:
            level: The confidence level.

        Returns:
            A dataframe with `lower` and `upper` for each coefficient.

        Examples:
            >>> import chaingraph as cg
            >>> fit = cg.fit("success ~ stage", cg.example("pain"))
            >>> fit.conf_int().loc["stage"].round(2).to_dict()
            {'lower': -1.0, 'upper': -0.13}
        """
        lower, upper = np.hstack([wald.limits(level) for wald in self.coefficient_walds()])
        return pd.DataFrame({"lower": lower, "upper": upper}, self._coefficient_index)

    def cov_params(self) -> pd.DataFrame:
        """Return the covariance matrix of `params`.

        Returns:
            A dataframe whose rows and columns are indexed as `params` are.

        Examples:
            >>> import chaingraph as cg
            >>> fit = cg.fit("success ~ stage", cg.example("pain"))
            >>> fit.cov_params().loc["stage"].round(3).to_dict()
            {'Intercept': -0.403, 'stage': 0.049}
        """
        index = self._coefficient_index
        check_size(len(index) ** 2, "The covariance of the coefficients", "Use `se`.", MOST_ENTRIES)
        return pd.DataFrame(self.coefficient_covariance(), index, index, copy=True)

    @shown("Finding effects")
    def effects(self, level: float = 0.95) -> pd.DataFrame:
        """Return odds ratios, risk differences or slopes, with confidence intervals.

        Each is adjusted for the other variables of its step. An effect that the model lets
        differ has a row for each setting, named in `where`. The `se` of a ratio is that of its log.

        Args:
            level: The confidence level.

        Returns:
            A dataframe with a row for each effect: its `measure`, `estimate`, `lower` and `upper`.

        Examples:
            >>> import chaingraph as cg
            >>> fit = cg.fit("success ~ stage", cg.example("pain"))
            >>> fit.effects()[["variable", "measure", "estimate"]].round(2).to_numpy().tolist()
            [['stage', 'odds ratio', 0.57]]
        """
        return effect_table(self.each_effect(level))

    @shown("Averaging")
    def average_effects(
        self,
        data: Source,
        scale: str = "difference",
        *,
        by_level: bool = False,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Return standardised effects: each variable is set for everyone, and predictions averaged.

        A discrete variable is set to each level, and a continuous one has its average derivative.
        The intervals take the model as given. After a search, use `Analysis.average_effects`.

        Args:
            data: The people to average over, with any weights: usually those of the fit.
            scale: "difference", "ratio" or "odds ratio", of the averages. A response that lacks the
                scale has the nearest one, which `measure` names.
            by_level: Give the probability of each level of an ordinal response, not its mean score.
            level: The confidence level of the intervals.

        Returns:
            A row for each response, variable and contrast. The `se` of a ratio is that of its log.

        Examples:
            >>> import chaingraph as cg
            >>> data = cg.example("nhefs")
            >>> effects = cg.fit("died ~ sex + age", data).average_effects(data)
            >>> effects["measure"].tolist()
            ['risk difference', 'risk difference']
        """
        check_choice("scale", scale, SCALES)
        check_choice("value of `by_level`", by_level, (True, False))
        critical_value(level)
        data = as_data(data, with_design=True)
        effects = [
            effect
            for step in self.own_steps
            for model in step.mean_models()
            for effect in average_effects_of(step, model, data, scale, by_level, level)
        ]
        return average_table(effects, scale)

    @shown("Averaging")
    def average_predictions(
        self,
        data: Source,
        variable: str,
        response: str | None = None,
        *,
        at: Iterable[Level] | None = None,
        by_level: bool = False,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Return the average of a response when one variable is set to each value for everyone.

        Args:
            data: The people to average over, with any weights.
            variable: The predictor to set.
            response: By default the last that depends on it.
            at: Its values. By default its levels, or steps from its 1st to its 99th percentile.
            by_level: Give the probability of each level of an ordinal response, not its mean score.
            level: The confidence level of the intervals.

        Returns:
            A dataframe with the average and its interval at each value.

        Examples:
            >>> import chaingraph as cg
            >>> data = cg.example("pain")
            >>> fit = cg.fit("success ~ stage", data)
            >>> fit.average_predictions(data, "stage", at=[6, 9])["estimate"].round(2).tolist()
            [0.75, 0.36]
        """
        check_choice("variable", variable, self.variables)
        check_choice("value of `by_level`", by_level, (True, False))
        models = {
            model.variable.name: (step, model)
            for step in self.own_steps
            for model in step.mean_models()
            if variable in model.predictors
        }
        if not models:
            raise ModelError(f"No response of the fit depends on {variable}.", "Choose another.")
        response = list(models)[-1] if response is None else response
        check_choice(f"response that depends on {variable}", response, models)
        data = as_data(data, with_design=True)
        return average_predictions_of(*models[response], data, variable, at, by_level, level)

    @property
    def own_steps(self) -> "Sequence[Estimated]":
        """Return the fits that hold the estimates: the steps of a chain, or else this one."""
        return [self]

    def mean_models(self) -> Iterator[MeanModel]:
        """Yield each response's mean, by default from `coefficients` with the canonical link."""
        for block in self.coefficients:
            variable, model_matrix = (
                self.variables[block.response],
                ModelMatrix([*block.columns], [], []),
            )
            link = logits if variable.is_discrete else identity
            yield MeanModel(variable, block.response, model_matrix, block.estimands, link)

    def averaged_wald(self, averages: Averages) -> Wald:
        """Return averages with their errors. The fit remembers none: they depend on other rows."""
        estimands, errors = averages.estimands, self.errors
        if errors.observations or not errors.needs_rows(estimands):
            [spread] = replace(errors, spreads={}).spread_of([estimands])
        else:
            spread = self._spread_by_coefficients(estimands)
        total = spread.variances + averages.sampling
        return Wald.of(estimands, spread._replace(variances=total))

    def _spread_by_coefficients(self, estimands: Estimands) -> Spread:
        """Return robust errors from those of the coefficients, which a loaded fit has on record."""
        blocks = [block.estimands for block in self.coefficients]
        is_own = [block.response == estimands.response for block in blocks]
        listed, own = list(compress(blocks, is_own)), np.repeat(is_own, list(map(len, blocks)))
        both = Estimands.stacked([*listed, estimands])
        gradients = np.zeros((len(both), 0))
        for gradient in both.gradients:
            block = np.zeros((len(both), gradient.matrix.shape[1]))
            block[gradient.places] = np.nan_to_num(gradient.dense)
            gradients = np.hstack([gradients, block])
        known, wanted = np.split(gradients, [len(both) - len(estimands)])
        shares = np.linalg.lstsq(known.T, wanted.T)[0].T
        if not np.allclose(shares @ known, wanted, 0, 1e-7 * np.abs(wanted).max(initial=0)):
            raise TooLargeError(
                "These robust errors need the rows of the fit.", "Fit the model again to get them."
            )
        spreads = self.errors.spread_of(listed)
        covariance = self.coefficient_covariance()[np.ix_(own, own)]
        variances = np.einsum("ij,ij->i", shares @ np.nan_to_num(covariance), shares)
        # Each figure takes the df and stretch of the coefficients, by how far they bear on it.
        bearing = np.nan_to_num(shares**2 * covariance.diagonal()) + 1e-300
        bearing /= bearing.sum(axis=1, keepdims=True)
        df = np.concatenate([np.broadcast_to(s.df, len(s.variances)) for s in spreads])
        stretch = np.concatenate([np.broadcast_to(s.stretch, len(s.variances)) for s in spreads])
        with np.errstate(divide="ignore"):
            df = 1 / (bearing @ np.nan_to_num(1 / df))
        stretch = bearing @ np.nan_to_num(stretch, nan=1)
        return Spread(np.where(np.isnan(estimands.model_variances), np.nan, variances), df, stretch)

    def each_effect(self, level: float = 0.95) -> Iterator[Effect]:
        """Yield the effects as values, computed in ever larger batches as they are asked for."""
        critical_value(level)
        if self.adjusted:
            for keys, wald in self.adjusted():
                yield from effects_of(keys, wald, level)
            return
        pending, size = self.effect_estimands(), _FIRST_BATCH
        while batch := list(islice(pending, size)):
            walds = self.walds([estimands for _, estimands in batch])
            for (keys, _), wald in zip(batch, walds, strict=True):
                yield from effects_of(keys, wald, level)
            size *= 8

    def effects_by_pair(self) -> dict[Variables, list[Effect]]:
        """Return the effects of each edge, or none if they are too many to find."""
        by_pair: dict[Variables, list[Effect]] = defaultdict(list)
        try:
            for effect in self.each_effect():
                by_pair[effect.key.pair].append(effect)
        except Error:
            return {}
        return dict(by_pair)

    def walds(self, listed: Sequence[Estimands]) -> list[Wald]:
        """Return the estimate and standard error of each of these functions of the parameters."""
        return list(map(Wald.of, listed, self.errors.spread_of(listed)))

    def coefficient_walds(self) -> list[Wald]:
        """Return the coefficients of each response, with their standard errors."""
        return self.walds([block.estimands for block in self.coefficients])

    def coefficient_covariance(self) -> Floats:
        """Return the covariance of the coefficients as an array."""
        listed = [block.estimands for block in self.coefficients]
        return self.errors.matrix(("coefficients",), listed)

    @cached_property
    def coefficients(self) -> list[Coefficients]:
        """Return the coefficients of each response, as functions of the parameters."""
        return list(self.coefficient_estimands())

    @abstractmethod
    def coefficient_estimands(self) -> Iterator[Coefficients]:
        """Yield the coefficients of each response."""

    @abstractmethod
    def effect_estimands(self) -> Iterator[tuple[list[EffectKey], Estimands]]:
        """Yield the effects of each edge, with the key of each."""

    @abstractmethod
    def constraints(self, smaller: Any) -> list[Estimands]:
        """Return functions of the parameters that are all 0 exactly under a smaller model."""

    @property
    def errors_need_rows(self) -> bool:
        """Say whether some errors cannot be found from the estimates alone."""
        return bool(self.robust_responses or self.errors.imputations)

    def fold_errors(self) -> None:
        """Find every error that needs the rows, so that the fit can be saved without them."""
        if not self.errors_need_rows:
            return
        if_available(self.effects)
        if_available(
            lambda: self.cov_params() if len(self.se) <= _MOST_SAVED_COEFFICIENTS else None
        )

    @property
    def _indexed_by_response(self) -> bool:
        return len(self.model.responses) > 1

    @cached_property
    def _coefficient_index(self) -> "pd.Index[Any]":
        blocks = self.coefficients
        terms = [term for block in blocks for term in block.terms]
        if self._indexed_by_response:
            responses = [label for block in blocks for label in block.labels]
            return pd.MultiIndex.from_arrays([responses, terms])
        [block] = blocks
        if block.levels:
            return pd.MultiIndex.from_arrays([list(block.levels), terms])
        return pd.Index(terms)


def if_available(table: Callable[[], pd.DataFrame | None]) -> pd.DataFrame | None:
    """Return the table, or None where it is too large or has no meaning."""
    try:
        return table()
    except SourceError:
        raise
    except Error:
        return None
