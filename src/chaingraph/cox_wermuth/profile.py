"""A family that spans the conditional Gaussian model and the logistic chain (§2.6).

Its density is proportional to exp(a·η − (y − μ)²/2σ²) / (1 + exp η)^λ, with η = θ₀ + θ₁y. At
λ = 0, y is normal at each level of a. At λ = 1, y is normal and a is a logistic response.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from chaingraph.data.dataset import Data
from chaingraph.errors import DataError
from chaingraph.numerics.arrays import Floats
from chaingraph.numerics.solvers.cumulative import LINKS, Binary
from chaingraph.numerics.tables.table import Location


def profile_likelihood(data: Data, mixings: Iterable[float]) -> "pd.Series[float]":
    from scipy.optimize import minimize

    [binary], [name], table = data.discrete, data.continuous, data.table.margin(data.variables)
    place = Location.of(table.columns[name], table.frequencies)
    shares = table.frequencies / data.n
    events = table.columns[binary]
    y = (table.columns[name] - place.mean) / place.spread
    logistic = (
        Binary(np.column_stack([np.ones_like(y), y]), events, table.frequencies, LINKS["logit"])
        .alone.solve()
        .estimate
    )
    if len(logistic.cone):
        raise DataError(f"{name} separates the levels of {binary}, so there is no profile.")
    grid = np.linspace(y.min() - 8, y.max() + 8, 4001)

    def log_kernel(
        parameters: Floats, mixing: float, a: Floats | float, at: Floats
    ) -> tuple[Floats, Floats]:
        """Return the log kernel and its gradient in θ₀, θ₁ and the canonical parameters of y."""
        eta = parameters[0] + parameters[1] * at
        soft = np.logaddexp(0, eta)
        slope = a - mixing * np.exp(eta - soft)
        values = a * eta - mixing * soft + parameters[2] * at - parameters[3] * at**2 / 2
        return values, np.array([slope, slope * at, at, -(at**2) / 2])

    def loss(parameters: Floats, mixing: float) -> tuple[float, Floats]:
        observed, slopes = log_kernel(parameters, mixing, events, y)
        everywhere, gradients = log_kernel(
            parameters, mixing, np.repeat([0.0, 1], len(grid)), np.tile(grid, 2)
        )
        total = np.logaddexp.reduce(everywhere)
        value = total + np.log(grid[1] - grid[0]) - observed @ shares
        return float(value), gradients @ np.exp(everywhere - total) - slopes @ shares

    start, logliks = np.append(logistic.values, [0.0, 1.0]), {}
    for mixing in sorted(map(float, mixings), key=lambda mixing: abs(mixing - 1)):
        best = minimize(loss, start, (mixing,), "BFGS", jac=True, tol=1e-9)
        start, logliks[mixing] = best.x, -data.n * (best.fun + np.log(place.spread))
    return pd.Series(logliks, name="loglik").sort_index().rename_axis("lambda")
