"""From linear predictors to means, with the derivatives that the delta method needs.

Each function takes a column for each linear predictor, and a `readout` whose columns weigh the
levels of a discrete response into outcomes. It returns the mean of each outcome in each row, and
its derivatives by row, outcome and linear predictor.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import expit, ndtr, softmax

from chaingraph.numerics.arrays import Floats, multiplied
from chaingraph.numerics.solvers.cumulative import LINKS

InverseLink = Callable[[Floats, Floats], tuple[Floats, Floats]]


def identity(predictors: Floats, readout: Floats) -> tuple[Floats, Floats]:
    return predictors, np.ones((len(predictors), 1, 1))


def logits(predictors: Floats, readout: Floats) -> tuple[Floats, Floats]:
    """Return the means, from the log odds of each level against the first."""
    chances = softmax(np.pad(predictors, ((0, 0), (1, 0))), axis=1)
    means = chances @ readout
    return means, chances[:, None, 1:] * (readout[1:].T - means[:, :, None])


def cumulative_link(link: str, predictors: Floats, readout: Floats) -> tuple[Floats, Floats]:
    """Return the means, where each predictor gives the chance of lying above one threshold."""
    if link == "logit":
        above = expit(predictors)
        densities = above * (1 - above)
    else:
        above, densities = ndtr(predictors), np.exp(LINKS[link].log_density(predictors))
    rises = np.diff(readout, axis=0)
    return readout[0] + multiplied(above, rises), densities[:, None] * rises.T
