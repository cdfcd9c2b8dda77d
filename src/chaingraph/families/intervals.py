"""Every interval, and the p-value that goes with it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from chaingraph.errors import ModelError
from chaingraph.families.covariance import Spread
from chaingraph.families.parts import Estimands
from chaingraph.numerics.arrays import Floats

Limits = tuple[Floats, Floats]


@dataclass(frozen=True)
class Wald:
    """Estimates with their standard errors. See `Estimands` for the other fields."""

    values: Floats
    se: Floats
    df: Floats | float = math.inf
    stretch: Floats | float = 1.0
    correlations: bool = False
    pseudo: "Wald | None" = None
    model_se: Floats | float = math.nan

    @classmethod
    def of(cls, estimands: Estimands, spread: Spread) -> "Wald":
        pseudo = estimands.pseudo
        return cls(
            estimands.values,
            np.sqrt(spread.variances),
            spread.df,
            estimands.stretch * spread.stretch,
            estimands.correlations,
            None if pseudo is None else cls(pseudo.values, np.sqrt(pseudo.model_variances)),
            np.sqrt(estimands.model_variances * estimands.inflation),
        )

    def limits(self, level: float) -> Limits:
        """Return the ends of each interval, which spans that of the pseudo-observations too."""
        centres, errors = self._on_scale()
        with np.errstate(invalid="ignore"):
            half_width = critical_value(level, self.df) * errors
            lower, upper = centres - half_width, centres + half_width
        if self.correlations:
            return np.tanh(lower), np.tanh(upper)
        if self.pseudo is None:
            return lower, upper
        low, high = self.pseudo.limits(level)
        return (
            np.where(np.isnan(low), lower, np.fmin.reduce([lower, low, self.values])),
            np.where(np.isnan(high), upper, np.fmax.reduce([upper, high, self.values])),
        )

    @property
    def p_values(self) -> Floats:
        """The p-values for no effect. Each is below 5% just when the 95% interval leaves out 0."""
        centres, errors = self._on_scale()
        with np.errstate(divide="ignore", invalid="ignore"):
            p_values = 2 * stdtr(self.df, -np.abs(centres / errors))
            if self.pseudo is None:
                return np.asarray(p_values)
            agree = np.sign(self.pseudo.values) == np.sign(self.values)
        others = np.where(agree | np.isnan(self.pseudo.se), self.pseudo.p_values, 1)
        return np.asarray(np.fmax(p_values, others))

    @property
    def model_z(self) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(self.values / self.model_se)

    def _on_scale(self) -> tuple[Floats, Floats]:
        with np.errstate(divide="ignore", invalid="ignore"):
            if self.correlations:
                return np.arctanh(self.values), self.stretch * self.se / (1 - self.values**2)
            return self.values, self.stretch * self.se


def critical_value(level: float, df: Floats | float = math.inf) -> Any:
    """Return the standard errors from the middle of an interval to its end."""
    if not isinstance(level, float) or not 0 < level < 1:
        raise ModelError(f"A confidence level lies between 0 and 1, such as 0.95, not {level!r}.")
    tail = (1 + level) / 2
    return np.where(np.isinf(df), ndtri(tail), stdtrit(df, tail))[()]
