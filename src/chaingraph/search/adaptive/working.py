"""A regression of any family as weighted least squares about its fit.

The fit has only the terms that matter. Whatever else is tried or adjusted for is one Newton step
from it, which is efficient because those other coefficients are small, and can never separate.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from chaingraph.families.regression import Amounts, Iterated, Response
from chaingraph.numerics.arrays import Column, Floats, gram
from chaingraph.numerics.solvers.linear import with_covariance
from chaingraph.numerics.solvers.newton import Expansion, maximise
from chaingraph.numerics.solvers.summed import Startable

_NEAR_ENOUGH = 1e-2  # in the log likelihood
_MOST_STEPS = 25
_TINY = 1e-12


class Channel(NamedTuple):
    """One least squares problem, scaled by the roots of its weights and frequencies.

    It has a row for each linear predictor, and a column for each row of the data. A two-part
    regression has two channels, whose statistics add.
    """

    root: Floats
    residuals: Floats
    predictors: Floats
    is_discrete: bool  # so that its dispersion is known to be 1

    @classmethod
    def of(
        cls, counts: Floats, scores: Floats, weights: Floats, predictors: Floats, is_discrete: bool
    ) -> "Channel":
        root = np.sqrt(counts * weights)
        return cls(
            root,
            scores * np.sqrt(counts / np.maximum(weights, _TINY)),
            predictors * root,
            is_discrete,
        )


class Working(NamedTuple):
    channels: Sequence[Channel]
    chances: Floats | None = None  # of each level of a discrete response
    values: Floats | None = None  # of the parameters, if they were found by iteration


def linearised_fit(
    response: Response, columns: Floats, observed: Column, counts: Floats, near: Floats | None
) -> Working:
    """Fit the response to these columns, of which the first is 1, and return its channels."""
    if response.is_normal:
        gaps = observed - np.average(observed, weights=counts)
        gaps = gaps[None] / (np.sqrt(np.average(gaps**2, weights=counts)) or 1.0)
        return Working([Channel.of(counts, gaps, np.ones(len(counts)), 0 * gaps, False)])
    assert isinstance(response, Iterated)
    working, zeros = columns.T, np.zeros(len(counts))
    likelihood = response.likelihood(working, observed, counts, zeros)
    if isinstance(likelihood, Startable):
        start = likelihood.start
    else:
        start = np.zeros(len(columns) * len(response.outcomes))
        start[0] = np.log(np.average(observed, weights=counts))

    def expand(values: Floats) -> Expansion | None:
        at = likelihood.expand(values)
        return at and replace(at, noise=_NEAR_ENOUGH)

    at = None if near is None else expand(near)
    values = maximise(expand, near if at and near is not None else start, _MOST_STEPS, at).values
    estimate = with_covariance(values, np.empty(0), len(values))
    predictors = response.indices(estimate, working, zeros).T
    if isinstance(response, Amounts):
        scores, _, weights = response.derivatives(observed, predictors.T)
        return Working(
            [
                Channel.of(counts, scores.T[[k]], weights[:, k], predictors[[k]], k > 0)
                for k in range(len(predictors))
            ],
            values=values,
        )
    chances = response.predict(estimate, working, zeros)
    return Working([of_levels(response, chances, observed, counts, predictors)], chances, values)


def of_levels(
    response: Response, chances: Floats, observed: Column, counts: Floats, predictors: Floats
) -> Channel:
    """Return the channel of a discrete response.

    With several linear predictors, each row's information is taken as a multiple of the mean one.
    That only makes the tests a little cautious, and saves the square of their number in work.
    """
    chances = np.maximum(chances, _TINY)
    if len(predictors) == 1:
        slopes = -response.level_derivatives(chances)[0][:, :, 0]  # which are by the thresholds
        scores = (slopes / chances)[np.arange(len(counts)), observed]
        return Channel.of(counts, scores[None], (slopes**2 / chances).sum(axis=1), predictors, True)
    shares = chances[:, 1:]
    mean = (np.diag(counts @ shares) - gram(shares, counts)) / counts.sum()
    values, vectors = np.linalg.eigh(mean)
    roots = np.sqrt(np.maximum(values, _TINY))
    whiten = vectors / roots
    weights = shares @ (whiten**2).sum(axis=1) - ((shares @ whiten) ** 2).sum(axis=1)
    scores = ((observed[:, None] == np.arange(1, chances.shape[1])) - shares) @ whiten
    rotated = (vectors * roots).T @ predictors
    return Channel.of(counts, scores.T, weights.clip(0) / len(roots), rotated, True)
