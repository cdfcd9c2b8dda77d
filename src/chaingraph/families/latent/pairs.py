"""Estimating an underlying normal model pair by pair."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations

import numpy as np
from scipy.special import ndtri

from chaingraph.families.latent.estimation import (
    LatentEstimate,
    Parameters,
    Setting,
    separated_probits,
)
from chaingraph.numerics.arrays import MOST_ENTRIES, Floats, check_size, gram
from chaingraph.numerics.solvers.cumulative import Ordinal, check_cuts
from chaingraph.numerics.solvers.limits import Estimate
from chaingraph.numerics.solvers.linear import with_covariance
from chaingraph.numerics.solvers.summed import Solution
from chaingraph.numerics.tables.association import pair_products
from chaingraph.numerics.tables.table import Table
from chaingraph.numerics.underlying import pairwise
from chaingraph.numerics.underlying.polychoric import polychorics
from chaingraph.numerics.underlying.rectangles import correlation_matrix, density, interval

_ROWS_AT_ONCE = 500_000


def pair_by_pair(setting: Setting, se: bool) -> LatentEstimate:
    """Estimate each margin alone and then each correlation, with a sandwich for both stages."""
    k, counts, size = setting.discrete, setting.rows.frequencies, len(setting.names)
    coefficients, residuals = setting.regressions
    spreads = np.sqrt(np.average(residuals**2, axis=0, weights=counts))
    probits = setting.probits(residuals[:, :0])
    plain = setting.working.shape[1] == 1
    alone = [
        _thresholds(probit, setting.rows.profile(name).counts) if plain else probit.alone.solve()
        for name, probit in zip(setting.names, probits, strict=False)
    ]
    first_stage = _Margins([s.estimate for s in alone], coefficients, spreads, setting.rows.total)
    margin = first_stage.on(setting)
    places = list(combinations(range(size), 2))
    if se:
        entries_held = len(places) * max(len(places), len(counts))
        check_size(entries_held, "The sandwich covariance", "Pass se=False.", MOST_ENTRIES)
    tabulated = np.full((size, size), np.nan)
    if plain and k > 1:
        tabulated[:k, :k] = _polychorics(setting)
    entries, sensitivities = tabulated[np.triu_indices(size, 1)], {}
    for index, (i, j) in enumerate(places):
        if i >= k:
            entries[index] = np.clip(
                np.average(margin(i).low * margin(j).low, weights=counts), -1, 1
            )
    for serial in (False, True):
        wanted = np.flatnonzero(np.isnan(entries) | se).tolist()
        alike = [at for at in wanted if places[at][0] < k and (places[at][1] >= k) == serial]
        step = max(1, _ROWS_AT_ONCE // len(counts))
        for batch in (alike[start : start + step] for start in range(0, len(alike), step)):
            pairs = {
                at: pairwise.Pair.of(margin(places[at][0]), margin(places[at][1]), counts)
                for at in batch
            }
            if left := [at for at in batch if np.isnan(entries[at])]:
                entries[left] = pairwise.correlations([pairs[at] for at in left])
            for at in batch if se else ():
                if abs(entries[at]) < 1 - 1e-5:
                    sensitivities[at] = pairs[at].sensitivity(entries[at], counts)
    slopes = setting.working.shape[1] - 1
    split = [np.split(s.estimate.values, [len(s.estimate.values) - slopes]) for s in alone]
    parameters = Parameters(
        correlation_matrix(entries, size),
        [cuts for cuts, _ in split],
        np.column_stack([*(np.append(0, rest) for _, rest in split), coefficients]),
        np.append(np.ones(k), spreads),
    )
    converged = all(solution.converged for solution in alone)
    result = LatentEstimate(parameters, None, None, converged, separated_probits(setting, alone))
    if not se:
        return result
    blank = setting.on(setting.rows.take(slice(0)))
    influence = _Influence(blank, first_stage, entries, sensitivities)
    return replace(result, covariance=gram(influence(setting.rows), counts), scores=influence)


@dataclass(frozen=True)
class _Margins:
    """The first stage: a probit for each discrete response, and a regression for each other."""

    probits: Sequence[Estimate]
    coefficients: Floats
    spreads: Floats
    n: float

    def on(self, setting: Setting) -> Callable[[int], pairwise.Margin]:
        """Return a function that gives each response's margin on the setting's rows."""
        k, probits = setting.discrete, setting.probits(setting.working[:, :0])

        @cache
        def margin(index: int) -> pairwise.Margin:
            if index < k:
                return _probit_margin(probits[index], self.probits[index])
            mean = setting.working @ self.coefficients[:, index - k]
            z = (setting.rows.columns[setting.names[index]] - mean) / self.spreads[index - k]
            return _normal_margin(z, setting.working, self.n)

        return margin


@dataclass(frozen=True)
class _Influence:
    """Each row's influence on the parameters, which is NaN for a correlation on its bound."""

    setting: Setting
    margins: _Margins
    correlations: Floats
    sensitivities: Mapping[int, pairwise.Sensitivity]

    def __call__(self, rows: Table) -> Floats:
        k, size = self.setting.discrete, len(self.setting.names)
        margin = self.margins.on(self.setting.on(rows))
        scales = np.append(np.ones(k), self.margins.spreads)
        of_margins = np.hstack([margin(index).influence * scales[index] for index in range(size)])
        count = len(self.correlations)
        influence = np.full((len(rows), count + of_margins.shape[1]), np.nan, order="F")
        influence[:, count:] = of_margins
        for at, (i, j) in enumerate(combinations(range(size), 2)):
            rho = self.correlations[at]
            if i >= k:
                x, y = margin(i).low, margin(j).low
                influence[:, at] = (x * y - rho * (x**2 + y**2) / 2) / self.margins.n
            elif at in self.sensitivities:
                pair = pairwise.Pair.of(margin(i), margin(j), rows.frequencies)
                influence[:, at] = pair.influence(rho, self.sensitivities[at])
        return influence


def _thresholds(probit: Ordinal, people: Floats) -> Solution:
    """Return a probit without covariates, whose thresholds are normal quantiles of the shares."""
    check_cuts(probit.cuts, len(probit.codes))
    n, below = people.sum(), people.cumsum()[:-1] / people.sum()
    values = ndtri(below)
    covariance = np.minimum.outer(below, below) * (1 - np.maximum.outer(below, below))
    heights = density(values)
    covariance /= n * heights[:, None] * heights
    estimate = with_covariance(values, covariance, len(values))
    return Solution(estimate, float(people @ np.log(people / n)), True)


def _polychorics(setting: Setting) -> Floats:
    """Return the discrete responses' correlations that `polychorics` finds, above the diagonal."""
    names = setting.names[: setting.discrete]
    sizes = np.array([len(setting.rows.profile(name).counts) for name in names])
    products = pair_products(setting.rows, names, dict(zip(names, sizes.tolist(), strict=True)))
    starts, correlations = np.cumsum(sizes) - sizes, np.full((len(names), len(names)), np.nan)
    first, second = np.triu_indices(len(names), 1)
    for rows, columns in set(zip(sizes[first].tolist(), sizes[second].tolist(), strict=True)):
        alike = (sizes[first] == rows) & (sizes[second] == columns)
        i, j = first[alike], second[alike]
        across, down = starts[j, None] + np.arange(columns), starts[i, None] + np.arange(rows)
        correlations[i, j] = polychorics(products[down[:, :, None], across[:, None]])
    return correlations


def _probit_margin(probit: Ordinal, estimate: Estimate) -> pairwise.Margin:
    (low, high), (upper, lower) = probit.bounds(estimate.values), probit.rows
    slopes = upper * density(high)[:, None] - lower * density(low)[:, None]
    scores = slopes / interval(low, high)[:, None]
    codes = None if probit.model_matrix.shape[1] else probit.codes
    return pairwise.Margin(low, high, lower, upper, scores @ estimate.covariance, codes, False)


def _normal_margin(z: Floats, working: Floats, n: float) -> pairwise.Margin:
    """Return a continuous margin. Its parameters are standardised coefficients and log spread."""
    gradient = -np.column_stack([working, z])
    influence = np.column_stack([working * z[:, None], (z**2 - 1) / 2]) / n
    return pairwise.Margin(z, z, gradient, gradient, influence, None, True)
