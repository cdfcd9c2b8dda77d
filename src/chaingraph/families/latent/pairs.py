"""Estimating an underlying normal model pair by pair."""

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
from chaingraph.numerics.groups import sums
from chaingraph.numerics.solvers.cumulative import Ordinal, check_cuts
from chaingraph.numerics.solvers.limits import Estimate
from chaingraph.numerics.solvers.linear import with_covariance
from chaingraph.numerics.solvers.summed import Solution
from chaingraph.numerics.tables.association import pair_products
from chaingraph.numerics.underlying import pairwise
from chaingraph.numerics.underlying.polychoric import polychorics
from chaingraph.numerics.underlying.probits import correlation_matrix
from chaingraph.numerics.underlying.rectangles import density, interval

_ROWS_AT_ONCE = 500_000


def pair_by_pair(setting: Setting, se: bool) -> LatentEstimate:
    """Each margin alone, and then each correlation, with sandwich errors for both stages."""
    k, counts, size = setting.discrete, setting.rows.weights, len(setting.names)
    coefficients, residuals = setting.regressions
    spreads = np.sqrt(np.average(residuals**2, axis=0, weights=counts))
    probits = setting.probits(residuals[:, :0])
    plain = setting.working.shape[1] == 1
    alone = [_thresholds(probit) if plain else probit.alone.solve() for probit in probits]

    @cache
    def margin(index: int) -> pairwise.Margin:
        if index >= k:
            return _normal_margin(residuals[:, index - k] / spreads[index - k], setting)
        return _probit_margin(probits[index], alone[index].estimate)

    places = list(combinations(range(size), 2))
    if se:
        remedy = "Pass se=False."
        check_size(
            len(places) * max(len(places), len(counts)),
            "The sandwich covariance",
            remedy,
            MOST_ENTRIES,
        )
    quick = np.full((size, size), np.nan)
    if plain and k > 1:
        quick[:k, :k] = _polychorics(setting)
    entries = quick[np.triu_indices(size, 1)]
    influence = np.zeros((len(counts), len(places) * se), order="F")
    for index, (i, j) in enumerate(places):
        if i >= k:
            x, y = margin(i).low, margin(j).low
            entries[index] = rho = np.clip(np.average(x * y, weights=counts), -1, 1)
            if se:
                influence[:, index] = (x * y - rho * (x**2 + y**2) / 2) / counts.sum()
    for serial in (False, True):
        wanted = np.flatnonzero(np.isnan(entries) | se).tolist()
        own = [at for at in wanted if places[at][0] < k and (places[at][1] >= k) == serial]
        step = max(1, _ROWS_AT_ONCE // len(counts))
        for batch in (own[start : start + step] for start in range(0, len(own), step)):
            pairs = [
                pairwise.Pair.of(margin(places[b][0]), margin(places[b][1]), counts) for b in batch
            ]
            if left := {
                b: pair for b, pair in zip(batch, pairs, strict=True) if np.isnan(entries[b])
            }:
                entries[list(left)] = pairwise.correlations(list(left.values()))
            for index, pair in zip(batch, pairs, strict=True) if se else ():
                inside = abs(entries[index]) < 1 - 1e-5
                influence[:, index] = pair.influence(entries[index], counts) if inside else np.nan

    slopes = setting.working.shape[1] - 1
    split = [np.split(s.estimate.values, [len(s.estimate.values) - slopes]) for s in alone]
    means = np.column_stack([*(np.append(0, own) for _, own in split), coefficients])
    found = Parameters(
        correlation_matrix(entries, size),
        [cuts for cuts, _ in split],
        means,
        np.append(np.ones(k), spreads),
    )
    separated = separated_probits(setting, alone)
    converged = all(solution.converged for solution in alone)
    if not se:
        return LatentEstimate(found, None, None, None, converged, separated)
    by_margin = [
        m.influence[:, :-1] * s if m.continuous else m.influence
        for m, s in zip(map(margin, range(size)), found.spreads, strict=True)
    ]
    return LatentEstimate(
        found,
        gram(influence, counts),
        [gram(part, counts) for part in by_margin],
        None,
        converged,
        separated,
    )


def _thresholds(probit: Ordinal) -> Solution:
    """Without covariates the thresholds are quantiles, and their covariance is that of shares."""
    check_cuts(probit.cuts, len(probit.codes))
    people = sums(probit.codes, probit.counts, 0)
    n, below = people.sum(), people.cumsum()[:-1] / people.sum()
    values = ndtri(below)
    covariance = np.minimum.outer(below, below) * (1 - np.maximum.outer(below, below))
    covariance /= n * np.outer(density(values), density(values))
    estimate = with_covariance(values, covariance, len(values))
    return Solution(estimate, float(people @ np.log(people / n)), True)


def _polychorics(setting: Setting) -> Floats:
    """Those of the discrete responses that `polychorics` finds, above the diagonal."""
    names = setting.names[: setting.discrete]
    sizes = np.array([len(setting.rows.profile(name).counts) for name in names])
    products = pair_products(setting.rows, names, dict(zip(names, sizes.tolist(), strict=True)))
    starts, found = np.cumsum(sizes) - sizes, np.full((len(names), len(names)), np.nan)
    first, second = np.triu_indices(len(names), 1)
    for rows, columns in set(zip(sizes[first].tolist(), sizes[second].tolist(), strict=True)):
        alike = (sizes[first] == rows) & (sizes[second] == columns)
        i, j = first[alike], second[alike]
        across, down = starts[j, None] + np.arange(columns), starts[i, None] + np.arange(rows)
        found[i, j] = polychorics(products[down[:, :, None], across[:, None]])
    return found


def _probit_margin(probit: Ordinal, estimate: Estimate) -> pairwise.Margin:
    (low, high), (upper, lower) = probit.bounds(estimate.values), probit.rows
    slopes = upper * density(high)[:, None] - lower * density(low)[:, None]
    scores = slopes / interval(low, high)[:, None]
    codes = None if probit.design.shape[1] else probit.codes
    return pairwise.Margin(low, high, lower, upper, scores @ estimate.covariance, codes, False)


def _normal_margin(z: Floats, setting: Setting) -> pairwise.Margin:
    """The parameters are the standardised coefficients and the log of the spread."""
    gradient = -np.column_stack([setting.working, z])
    influence = np.column_stack([setting.working * z[:, None], (z**2 - 1) / 2]) / setting.rows.total
    return pairwise.Margin(z, z, gradient, gradient, influence, None, True)
