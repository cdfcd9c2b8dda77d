"""A regression of any family as weighted least squares about its fit.

The fit has only the terms that matter. Whatever else is tried or adjusted for is one Newton step
from it, which is efficient because those other coefficients are small, and can never separate.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from chaingraph.families.regression import Amounts, Iterated, Response
from chaingraph.numerics.arrays import Floats, gram
from chaingraph.numerics.solvers.cumulative import LINKS, ordinal_start
from chaingraph.numerics.solvers.indexed import indices_at
from chaingraph.numerics.solvers.newton import Expansion, maximise
from chaingraph.numerics.solvers.summed import Blockwise, Summed
from chaingraph.numerics.tables.table import Table
from chaingraph.search.adaptive.blocks import Block
from chaingraph.search.adaptive.terms import Segment, names_in
from chaingraph.structure.names import Variables

# The projection takes the last step, and so errs by about its decrement over √n standard errors.
_NEAR_ENOUGH = 0.005
_MOST_STEPS = 25
_DAMPING = 0.02
_NO_LEVELS = np.empty((0, 0))
_TINY = 1e-12
_FAR = 300.0  # log odds, two of which add up to odds that are still a number


class Channel(NamedTuple):
    """One least squares problem on a block, scaled by the roots of its weights and frequencies.

    It has a row for each linear predictor, and a column for each row of the data. A two-part
    regression has two channels, whose statistics add.
    """

    block: Block
    root: Floats
    residuals: Floats
    target: Floats  # those residuals plus the linear predictors
    chances: Floats = _NO_LEVELS  # a row for each level, if the response is discrete

    @classmethod
    def of(
        cls,
        block: Block,
        scores: Floats,
        weights: Floats,
        predictors: Floats | None,
        chances: Floats = _NO_LEVELS,
    ) -> "Channel":
        root = np.sqrt(block.counts * weights)
        residuals = scores * np.sqrt(block.counts / np.maximum(weights, _TINY))
        target = residuals if predictors is None else residuals + predictors * root
        return cls(block, root, residuals, target, chances)


class Linearised(NamedTuple):
    channels: Blockwise[Channel]
    is_discrete: bool  # so that its dispersion is known to be 1
    channel_of: Callable[[Block], Channel]  # on other rows
    variables: Variables  # on which that depends


class Working(NamedTuple):
    parts: Sequence[Linearised]
    values: Floats | None = None  # of the parameters after that step, if they needed iteration


def linearised_fit(
    response: Response,
    margin: Table,
    people: int,
    blocks: Blockwise[Block],
    segments: Sequence[Segment],
    width: int,
    near: Floats | None,
) -> Working:
    """Fit a response to a constant and some segments, which have so many columns in all.

    Args:
        response: Its distribution.
        margin: Rows that give its own levels or its mean.
        people: Their number in all the blocks.
        blocks: The rows to fit.
        segments: The terms.
        width: The number of their columns, with the constant.
        near: Values of the parameters to start from, if any are known.
    """
    variables = frozenset([response.variable.name]).union(*map(names_in, segments))
    if response.is_normal:
        centred = partial(_centred, *margin.mean_and_spread(response.variable.name))
        return Working([Linearised(blocks.then(centred), False, centred, variables)])
    assert isinstance(response, Iterated)
    best = values = _without_predictors(response, margin, width)
    with_likelihood = partial(_with_likelihood, response, segments)
    fitted = blocks.then(with_likelihood)

    def linearised(
        channel: Callable[[tuple[Block, Any]], Channel], is_discrete: bool
    ) -> Linearised:
        return Linearised(
            fitted.then(channel), is_discrete, lambda b: channel(with_likelihood(b)), variables
        )

    if width > 1 or round(margin.total) != people:
        summed = Summed(fitted.then(_second), values)
        expand = partial(_damped, summed)
        at = None if near is None else expand(near)
        start = near if at and near is not None else values
        enough = _NEAR_ENOUGH * math.sqrt(people)
        maximum = maximise(expand, start, _MOST_STEPS, at, enough=enough, height=summed.height)
        values, step = maximum.values, maximum.at.newton_step
        best = values + step if np.abs(step).max() < 1 else values
    if isinstance(response, Amounts):
        parts = range(len(response.outcomes))
        channels = (partial(_of_amount, response, values, part) for part in parts)
        return Working([linearised(each, k > 0) for k, each in enumerate(channels)], best)
    if len(response.outcomes) > 1:
        moments = fitted.fold(lambda both: _moments(both[1].chances(values), both[0].counts))
        channel = partial(_of_logits, values, moments / people)
    else:
        channel = partial(
            _of_scale, values, values[: response.cuts] if response.cuts else np.zeros(1)
        )
    return Working([linearised(channel, True)], best)


def _damped(summed: Summed, values: Floats) -> Expansion | None:
    """Expand with a little more curvature, or separated rows would invite steps without end."""
    if at := summed.expand(values):
        at.information.flat[:: len(values) + 1] += _DAMPING
    return at


def as_nominal(working: Working, total: float) -> Working:
    """Return the fit of a rating as that of its levels, with no linear predictor of their own."""
    [(channels, _, channel_of, variables)] = working.parts
    moments = channels.fold(lambda channel: _moments(channel.chances, channel.block.counts))

    def of_levels(own: Channel) -> Channel:
        return _of_levels(own.block, own.chances, moments / total, None)

    levels = channels.then(of_levels)
    return Working([Linearised(levels, True, lambda b: of_levels(channel_of(b)), variables)])


def _without_predictors(response: Iterated, margin: Table, width: int) -> Floats:
    """Return the estimate in which the constant alone matters."""
    name = response.variable.name
    if isinstance(response, Amounts):
        constants = response.constants(margin)
    elif response.cuts:
        return ordinal_start(margin.profile(name).counts, width - 1, LINKS[response.link])
    else:
        people = margin.profile(name).counts
        constants = np.log(people[1:] / people[0])
    return np.outer(constants, np.arange(width) == 0).ravel()


def _centred(mean: float, spread: float, block: Block) -> Channel:
    root = np.sqrt(block.counts)
    residuals = (block.observed[None] - mean) * (root / (spread or 1.0))
    return Channel(block, root, residuals, residuals)


def _with_likelihood(
    response: Iterated, segments: Sequence[Segment], block: Block
) -> tuple[Block, Any]:
    columns, offsets = block.matrix(segments).T, np.zeros(len(block.counts))
    return block, response.likelihood(columns, block.observed, block.counts, offsets)


def _second(both: tuple[Block, Any]) -> Any:
    return both[1]


def _of_amount(response: Amounts, values: Floats, part: int, both: tuple[Block, Any]) -> Channel:
    block, likelihood = both
    indices = indices_at(values, likelihood.model_matrix, likelihood.offset)
    scores, _, weights = response.derivatives(block.observed, indices)
    return Channel.of(block, scores.T[part, None], weights[:, part], indices.T[part, None])


def _of_scale(values: Floats, cuts: Floats, both: tuple[Block, Any]) -> Channel:
    """Return the channel of a logit, binary or ordinal.

    The score of a level is the chance of lying below it, less that of lying above. Its variance is
    (1 − Σp³) / 3, like that of a rank with ties.
    """
    block, likelihood = both
    indices, count = likelihood.indices(values), len(block.counts)
    below = np.zeros((len(cuts) + 2, count))
    odds = np.exp(-cuts.clip(-_FAR, _FAR))[:, None] * np.exp(indices.clip(-_FAR, _FAR))
    below[1:-1], below[-1] = 1 / (1 + odds), 1
    chances = np.maximum(below[1:] - below[:-1], _TINY)
    places = block.observed * np.intp(count) + np.arange(count)
    scores = below.take(places) + below[1:].take(places) - 1
    weights = np.maximum((1 - np.einsum("ij,ij,ij->j", chances, chances, chances)) / 3, _TINY)
    return Channel.of(block, scores[None], weights, indices, chances)


def _of_logits(values: Floats, moments: Floats, both: tuple[Block, Any]) -> Channel:
    block, likelihood = both
    return _of_levels(block, likelihood.chances(values), moments, likelihood.indices(values))


def _moments(chances: Floats, counts: Floats) -> Floats:
    """Return the total covariance of the indicators of all levels but the first."""
    return np.asarray(np.diag(chances[1:] @ counts) - gram(chances[1:].T, counts))


def _of_levels(block: Block, chances: Floats, mean: Floats, predictors: Floats | None) -> Channel:
    """Return the channel of a response with a linear predictor for each level.

    Each row's information is taken as a multiple of the `mean` one. That only makes the tests a
    little cautious, and saves the square of the number of levels in work.
    """
    shares, (values, vectors) = chances[1:], np.linalg.eigh(mean)
    roots = np.sqrt(np.maximum(values, _TINY))
    whiten = (vectors / roots).T
    expected = whiten @ shares
    weights = (whiten**2).sum(axis=0) @ shares - np.einsum("ij,ij->j", expected, expected)
    scores = np.hstack([0 * whiten[:, :1], whiten]).take(block.observed, axis=1) - expected
    rotated = None if predictors is None else (vectors * roots).T @ predictors
    return Channel.of(block, scores, np.maximum(weights, 0) / len(roots), rotated, chances)
