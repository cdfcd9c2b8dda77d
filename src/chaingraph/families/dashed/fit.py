"""The fit of joint responses with dashed lines."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, product
from typing import Any

import numpy as np
import pandas as pd

from chaingraph.data.variable import Level
from chaingraph.errors import ModelError
from chaingraph.families.dashed.lines import LinePart
from chaingraph.families.dashed.normal import NormalPart
from chaingraph.families.dashed.scores import Scoring
from chaingraph.families.effects import Effect, EffectKey, EffectMeasure, Versus, effects_of
from chaingraph.families.estimated import Estimated
from chaingraph.families.parts import Estimands, Gradient, Role
from chaingraph.families.regression import SeveralRegressions
from chaingraph.numerics.arrays import Floats
from chaingraph.results import plain
from chaingraph.structure.dashed import CovarianceGraph


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CovarianceGraphFit(SeveralRegressions[CovarianceGraph]):
    """This is a fit of joint responses with dashed lines. `effects` has the arrows, then the lines.

    Normal responses are fitted together by maximum likelihood. In any other mix each has its own
    fit, a line is a correlation of normal scores, and `loglik`, `aic` and `deviance` are None.

    Attributes:
        regressions: The fit of each response's regression on the earlier variables.
    """

    part: NormalPart | None  # of normal responses
    lines: Mapping[tuple[str, str], LinePart]  # of any others

    @property
    def kind(self) -> str:
        if self.part is None:
            return "regressions with a Gaussian copula"
        has_arrows = any(regression.predictors for regression in self.model.regressions)
        return "seemingly unrelated regressions" if has_arrows else "covariance graph"

    @property
    def own_steps(self) -> Sequence[Estimated]:
        return [self] if self.part else super().own_steps

    def covariance(self, /, **cell: Level) -> pd.DataFrame:
        """Return the covariance matrix of the residuals of normal responses, with divisor n.

        Args:
            **cell: Values to condition on, to get that of the continuous responses there instead.

        Returns:
            A dataframe with a row and a column for each response.

        Examples:
            >>> import chaingraph as cg
            >>> model = cg.CovarianceGraph(["weight ~ sex", "age ~ sex", "weight ~~ age"])
            >>> cg.fit(model, cg.example("nhefs")).covariance().shape
            (2, 2)
        """
        if self.part and not cell:
            labels = [regression.response.label for regression in self.model.regressions]
            return pd.DataFrame(self.part.covariance, labels, labels, copy=True)
        if self.model.given and not cell:
            raise ModelError(
                "These responses are not all normal, so their residuals have no one covariance.",
                "See the correlations in `effects`, or give a value for each earlier variable.",
            )
        return super().covariance(**cell)

    def coefficient_covariance(self) -> Floats:
        if self.part:
            return Estimated.coefficient_covariance(self)
        return super().coefficient_covariance()

    def each_effect(self, level: float = 0.95) -> Iterator[Effect]:
        if self.adjusted:
            yield from super().each_effect(level)
            return
        for fit in self.regressions.values():
            yield from fit.each_effect(level)
        lines = list(map(self._line, self.model.pairs))
        for (keys, _), wald in zip(lines, self.walds([e for _, e in lines]), strict=True):
            yield from effects_of(keys, wald, level)

    def effect_estimands(self) -> Iterator[tuple[list[EffectKey], Estimands]]:
        arrows = (fit.effect_estimands() for fit in self.regressions.values())
        return chain(*arrows, map(self._line, self.model.pairs))

    def constraints(self, smaller: CovarianceGraph) -> list[Estimands]:
        listed = [
            estimands
            for name, fit in self.regressions.items()
            for estimands in fit.constraints(smaller.regression_of(name))
        ]
        dropped = (pair for pair in self.model.pairs if frozenset(pair) not in smaller.lines)
        listed += (replace(self._line(pair)[1], correlations=False) for pair in dropped)
        return [estimands for estimands in listed if len(estimands)]

    def to_dict(self) -> dict[str, Any]:
        covariance = self.covariance().to_dict() if self.part else None
        return super().to_dict() | plain(covariance=covariance)

    def _line(self, pair: tuple[str, str]) -> tuple[list[EffectKey], Estimands]:
        """Return the correlation of the residuals, which a nominal response has for each level."""
        if self.part:
            value, gradient = self.part.correlation(*pair)
            values = np.array([value])
        else:
            # A correlation that nothing bears on stands as 0 in the copula, but is no estimate.
            correlations = self.lines[pair].correlations
            values = np.array(
                [c.value if c.information or c.value else np.nan for c in correlations]
            )
            gradient = Gradient.of(self.lines[pair], np.eye(len(values)))
        (first, second), fits = pair, [self.regressions[name] for name in pair]
        label, measure = fits[0].model.response.label, EffectMeasure.RESIDUAL_CORRELATION
        keys = [
            EffectKey(first, label, outcome, second, contrast, (), measure)
            for outcome, contrast in product(*map(self._scores, pair))
        ]
        is_discrete = all(self.variables[name].is_discrete for name in pair)
        role = Role.ODDS if is_discrete else Role.SPREAD
        left = max(self.n - max(fit.equation.basis.rank for fit in fits) - 2, 1)
        # A sandwich rests on products of residuals, whose kurtosis of 9 leaves a quarter of the df.
        df = max(left / 4, 1) if self.errors.is_robust(role) else math.inf
        estimands = Estimands(("line", *pair), values, [gradient], role, df=df, correlations=True)
        return keys, replace(estimands, stretch=math.sqrt(self.n / left))

    def _scores(self, name: str) -> Sequence[Versus | None]:
        if not Scoring.of(self.variables[name]).nominal:
            return [None]
        first, second, *rest = self.variables[name].labels
        return [Versus(second, first), *(Versus(level, "earlier levels") for level in rest)]
