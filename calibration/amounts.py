"""Simulated studies of counts and amounts, and of average effects."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import expit
from settings import Rng, Setting, Study, compared, covers, regression, within

import chaingraph as cg

# Each draws a response with this mean. None has quite the distribution that is fitted to it.
DRAWS = {
    "poisson": lambda rng, mean: rng.poisson(mean * rng.gamma(2, 0.5, len(mean))),
    "negbin": lambda rng, mean: rng.poisson(mean * rng.lognormal(-0.18, 0.6, len(mean))),
    "gamma": lambda rng, mean: mean * rng.lognormal(-0.18, 0.6, len(mean)),
    "two-part": lambda rng, mean: (
        mean * rng.lognormal(-0.18, 0.6, len(mean)) * (rng.random(len(mean)) < 0.6) / 0.6
    ),
}
_NODES, _SHARES = np.polynomial.hermite_e.hermegauss(40)


def amounts(n: int, family: str) -> Study:
    """The log of y's mean depends on x with slope 0.4 and on g with 0.5, and not on z."""

    def draw(rng: Rng) -> cg.Data:
        x = rng.normal(size=n)
        g = 1 * (rng.logistic(0.5 * x - 0.5) > 0)
        y = DRAWS[family](rng, np.exp(0.7 + 0.4 * x + 0.5 * g))
        return cg.read(pd.DataFrame({"x": x, "g": g, "z": rng.normal(0.5 * x), "y": y}))

    return draw


def over_x(function: Callable[[np.ndarray], np.ndarray]) -> float:
    return float(np.average(function(_NODES), weights=_SHARES))


def average_covers(
    truth: float, variable: str, scale: str = "difference", model: str = "y ~ x + g", **options: str
) -> Callable[[cg.Data], bool | None]:
    def outcome(data: cg.Data) -> bool | None:
        effects = cg.fit(model, data, **options).average_effects(data, scale)
        row = effects[effects["variable"] == variable].iloc[0]
        return within(truth, row["lower"], row["upper"])

    return outcome


def modified(rng: Rng) -> pd.DataFrame:
    """The effect of g is 1 + 2x, so the people who are averaged over matter as much as the fit."""
    x, g = rng.normal(size=150), rng.integers(0, 2, 150)
    return pd.DataFrame({"x": x, "g": g, "y": rng.normal(g * (1 + 2 * x))})


def band_covers(frame: pd.DataFrame) -> bool | None:
    row = cg.fit("y ~ spline(x, 3) + g", frame).average_predictions(frame, "x", at=[1]).iloc[0]
    return within((expit(0.8) + expit(1.3)) / 2, row["lower"], row["upper"])


RISKS = [over_x(lambda x, g=g: expit(0.8 * x + 0.5 * g)) for g in (0, 1)]
SCORES = [
    over_x(lambda x, g=g: sum(expit(0.8 * x + 0.5 * g - cut) for cut in (-1, 0.2, 1.4)))
    for g in (0, 1)
]
AMOUNT_TESTS = [
    Setting(
        f"`compare`: {family}, n = 200",
        amounts(200, family),
        compared("y ~ x + g", "y ~ x + g + z", family=family),
    )
    for family in DRAWS
]
AMOUNT_INTERVALS = [
    *(
        Setting(
            f"Ratio of means, {family}, n = 200",
            amounts(200, family),
            covers(np.exp(0.5), "y ~ x + g", "g", family=family),
        )
        for family in DRAWS
    ),
    *(
        Setting(
            f"Average difference, {family}, n = 200",
            amounts(200, family),
            average_covers(np.exp(0.78) * np.expm1(0.5), "g", family=family),
        )
        for family in DRAWS
    ),
    *(
        Setting(f"Average {name}, n = 200", regression(200, "logit"), average_covers(*figures))
        for name, figures in {
            "risk difference": (RISKS[1] - RISKS[0], "g"),
            "risk ratio": (RISKS[1] / RISKS[0], "g", "ratio"),
            "odds ratio": (
                RISKS[1] / RISKS[0] * (1 - RISKS[0]) / (1 - RISKS[1]),
                "g",
                "odds ratio",
            ),
            "derivative of a risk": (
                sum(
                    over_x(lambda x, g=g: 0.4 * expit(0.8 * x + g) * expit(-0.8 * x - g))
                    for g in (0, 0.5)
                ),
                "x",
            ),
        }.items()
    ),
    Setting(
        "Average difference of a mean score, n = 200",
        regression(200, "ordinal"),
        average_covers(SCORES[1] - SCORES[0], "g"),
    ),
    Setting(
        "Average of an effect that varies, n = 150",
        modified,
        average_covers(1, "g", model="y ~ x*g"),
    ),
    Setting("Average prediction from a spline, n = 200", regression(200, "logit"), band_covers),
]
