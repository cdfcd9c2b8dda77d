"""Simulated joint responses with dashed lines."""

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr
from settings import Rng, Setting, compared, covers

import chaingraph as cg

PATH = ["y ~ x", "u ~ x", "w ~ 1", "y ~~ u", "u ~~ w"]


def skewed_path(rng: Rng) -> cg.Data:
    """Neighbours share a skewed cause, so y and w are independent until u is held fixed."""
    x, (first, second, *own) = rng.normal(size=200), rng.gamma(4, 0.5, (5, 200))
    columns = {"y": x + first + own[0], "u": first + second + own[1] - x, "w": second + own[2]}
    return cg.read(pd.DataFrame({"x": x, **columns}))


def event_and_number(rng: Rng) -> cg.Data:
    """The normal scores of a logistic and a linear regression have correlation 0.5."""
    x, (first, second) = rng.normal(size=200), rng.normal(size=(2, 200))
    event = ndtr(first) > expit(-0.8 * x)
    return cg.read(pd.DataFrame({"x": x, "y": event, "u": x + first + np.sqrt(3) * second}))


DASHED_TESTS = [
    Setting(
        "`compare`: a dashed line, skewed errors, n = 200",
        skewed_path,
        compared(PATH, [*PATH, "y ~~ w"]),
    ),
]

DASHED_INTERVALS = [
    Setting(
        "Dashed line between an event and a number, n = 200",
        event_and_number,
        covers(0.5, ["y ~ x", "u ~ x", "y ~~ u"], "u"),
    ),
]
