"""Simulated studies in which a hypothesis is true, or an effect is known."""

from collections.abc import Callable
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr, softmax

import chaingraph as cg

Rng = np.random.Generator
Design = Callable[[Rng], pd.DataFrame]


class Setting(NamedTuple):
    """`outcome` is a p-value, whether an interval covers the truth, or None if there is neither."""

    name: str
    design: Design
    outcome: Callable[[pd.DataFrame], Any]
    discrete_exact: bool = False  # such a test may reject less often than its level


def table(n: int, sizes: list[int], edges: list[str], strength: float = 0.5) -> Design:
    """A log-linear model on a, b, …, with a linear-by-linear term for each edge."""
    names = list("abcdef"[: len(sizes)])
    cells = pd.DataFrame(product(*map(range, sizes)), columns=names)
    scores = cells / (np.array(sizes) - 1) * 2 - 1
    energy = 0.25 * scores.sum(axis=1) + sum(strength * scores[u] * scores[v] for u, v in edges)
    return lambda rng: cells.iloc[rng.choice(len(cells), n, p=softmax(energy))]


def normal(n: int, count: int, groups: tuple[float, ...] = (1.0,)) -> Design:
    """A Markov chain x0, x1, …, with correlation 0.6 between neighbours. g shifts x0 by 1."""

    def draw(rng: Rng) -> pd.DataFrame:
        g = np.arange(len(groups)).repeat([round(n * share) for share in groups])
        columns = [rng.normal(g)]
        while len(columns) < count:
            columns.append(rng.normal(0.6 * columns[-1], 0.8))
        return pd.DataFrame(np.transpose(columns)).add_prefix("x").assign(g=g)

    return draw


def regression(n: int, kind: str, intercept: float = 0.0) -> Design:
    """y depends on x with slope 0.8 and on g with 0.5, and not on z."""

    def draw(rng: Rng) -> pd.DataFrame:
        x, g = rng.normal(size=n), rng.integers(0, 2, n)
        index, z = intercept + 0.8 * x + 0.5 * g, rng.normal(0.5 * x)
        y = {
            "linear": lambda: rng.normal(index),
            "logit": lambda: rng.random(n) < expit(index),
            "probit": lambda: rng.random(n) < ndtr(index),
            "identity": lambda: rng.random(n) < 0.3 + 0.25 * g,
            "ordinal": lambda: pd.Categorical(
                np.digitize(rng.logistic(index), [-1, 0.2, 1.4]), ordered=True
            ),
            "nominal": lambda: rng.gumbel(np.outer(index, [0, 1, -0.5])).argmax(axis=1),
        }[kind]()
        return pd.DataFrame({"x": x, "g": g, "z": z, "y": y})

    return draw


def items(n: int, count: int, cuts: list[float], seen: int = 0) -> Design:
    """The chain of `normal`, with all but the last `seen` variables cut into levels."""

    def draw(rng: Rng) -> pd.DataFrame:
        frame = normal(n, count)(rng).drop(columns="g")
        return frame.assign(
            **{name: np.digitize(frame[name], cuts) for name in frame.columns[: count - seen]}
        )

    return draw


def with_holes(design: Design, name: str, cause: str) -> Design:
    """About a third lack one variable, more often where another is high."""

    def draw(rng: Rng) -> pd.DataFrame:
        frame = design(rng).reset_index(drop=True)
        z = (frame[cause] - frame[cause].mean()) / frame[cause].std()
        return frame.assign(**{name: frame[name].mask(rng.random(len(frame)) < expit(z - 0.8))})

    return draw


def covers(truth: float, model: Any, variable: str, **options: Any) -> Callable[[Any], bool | None]:
    """Of the first effect of a variable."""

    def outcome(frame: pd.DataFrame) -> bool | None:
        effects = cg.fit(model, frame, **options).effects()
        row = effects[effects["variable"] == variable].iloc[0]
        return None if np.isnan(row["lower"]) else bool(row["lower"] <= truth <= row["upper"])

    return outcome


def correlation_covers(frame: pd.DataFrame) -> bool | None:
    lower, upper = cg.correlation(frame, "x0", "x1").conf_int()
    return None if np.isnan(lower) else lower <= 0.6 <= upper


def fitted(model: Any, **options: Any) -> Callable[[Any], float | None]:
    return lambda frame: cg.fit(model, frame, **options).p_value


def compared(smaller: str, larger: str, **options: Any) -> Callable[[Any], float | None]:
    return lambda frame: cg.compare(smaller, larger, frame, **options).p_value


def independent(x: str, y: str, given: str = "", **options: Any) -> Callable[[Any], float | None]:
    return lambda frame: cg.test(frame, x, y, given, **options).p_value


def latent_zeros(names: str, *pairs: str) -> Callable[[Any], float | None]:
    return lambda frame: cg.fit(cg.LatentNormal(names), frame).test_zeros(pairs).p_value


CYCLE, SQUARE = ["ab", "bc", "cd", "ad"], "[a b][b c][c d][a d]"
UNEQUAL, FIVE = (0.7, 0.2, 0.1), [-1.2, -0.4, 0.4, 1.2]
TESTS = [
    Setting("`fit`: four-cycle, n = 1,000", table(1000, [2] * 4, CYCLE, 0.2), fitted(SQUARE)),
    Setting("`fit`: Gaussian chain of 4, n = 200", normal(200, 4), fitted("[x0 x1][x1 x2][x2 x3]")),
    Setting(
        "`fit`: mixed, unequal groups, n = 300", normal(300, 2, UNEQUAL), fitted("[g x0][x0 x1]")
    ),
    Setting(
        "`fit`: logit on a table, n = 400",
        table(400, [2] * 3, ["ab", "ac", "bc"], 0.3),
        fitted("c ~ a + b"),
    ),
    Setting(
        "`fit`: polychoric, n = 500", items(500, 2, [-0.5, 0.5]), fitted(cg.LatentNormal("x0, x1"))
    ),
    Setting("`test`: 2 × 2, n = 200", table(200, [2, 2], []), independent("a", "b")),
    Setting(
        "`test`: 3 × 3 in 2 strata, n = 40",
        table(40, [3, 3, 2], ["ac", "bc"]),
        independent("a", "b", "c"),
        True,
    ),
    Setting("`test`: continuous, n = 15", regression(15, "linear"), independent("y", "z", "x, g")),
    Setting("`test`: binary, n = 300", regression(300, "logit"), independent("y", "z", "x, g")),
    Setting("`test`: binary, n = 30", regression(30, "logit"), independent("y", "z", "x, g")),
    Setting("`test`: ordinal, n = 150", regression(150, "ordinal"), independent("y", "z", "x, g")),
    Setting("`test`: binary, n = 60", regression(60, "logit"), independent("y", "z", "x, g")),
    Setting("`test`: ordinal, n = 30", regression(30, "ordinal"), independent("y", "z", "x, g")),
    Setting("`test`: nominal, n = 45", regression(45, "nominal"), independent("y", "z", "x, g")),
    Setting("`test`: nominal, n = 300", regression(300, "nominal"), independent("y", "z", "x, g")),
    Setting(
        "`compare`: no three-way term, n = 300",
        table(300, [2] * 3, ["ab", "ac", "bc"], 0.3),
        compared(".^2", ".^."),
    ),
    Setting(
        "`compare`: decomposable, 27 cells, n = 50",
        table(50, [3] * 3, ["ab", "bc"]),
        compared("[a b][b c]", ".^."),
        True,
    ),
    Setting(
        "`compare`: four-cycle, n = 70",
        table(70, [2] * 4, CYCLE, 0.3),
        compared(SQUARE, ".^."),
        True,
    ),
    Setting(
        "`compare`: Gaussian chain of 4, n = 15",
        normal(15, 4),
        compared("[x0 x1][x1 x2][x2 x3]", "[x0 x1 x2 x3]"),
    ),
    Setting(
        "`compare`: probit, n = 300",
        regression(300, "probit"),
        compared("y ~ x + g", "y ~ x + g + z", link="probit"),
    ),
    Setting(
        "`compare`: linear in probability, n = 300",
        regression(300, "identity"),
        compared("y ~ g", "y ~ g + z", link="identity"),
    ),
    Setting(
        "`equal_variances`: groups of 35, 10 and 5",
        normal(50, 2, UNEQUAL),
        lambda frame: cg.equal_variances("[g x0 x1]", frame).p_value,
    ),
    Setting(
        "`parallel_lines`: n = 20",
        regression(20, "linear"),
        lambda frame: cg.parallel_lines("y ~ x + g", frame).p_value,
    ),
    Setting(
        "`test_zeros`: 3 binary items, n = 300",
        items(300, 3, [0.2]),
        latent_zeros("x0, x1, x2", "x0, x2"),
    ),
    Setting(
        "`test_zeros`: 5 items of 5 levels, n = 300",
        items(300, 5, FIVE),
        latent_zeros("x0, x1, x2, x3, x4", "x0, x2", "x0, x4", "x1, x3"),
    ),
    Setting(
        "EM `test`: table, n = 400",
        with_holes(table(400, [2] * 3, ["ac", "bc"], 0.3), "a", "c"),
        independent("a", "b", "c", missing="em"),
    ),
    Setting(
        "EM `compare`: Gaussian, n = 200",
        with_holes(normal(200, 3), "x2", "x0"),
        compared("[x0 x1][x1 x2]", "[x0 x1 x2]", missing="em"),
    ),
]
INTERVALS = [
    Setting(
        "Odds ratio in a table, n = 60",
        table(60, [2] * 3, ["ab", "bc"], 0.3),
        covers(np.exp(1.2), "[a b][b c]", "a"),
    ),
    Setting(
        "Odds ratio in a four-cycle, n = 200",
        table(200, [2] * 4, CYCLE, 0.3),
        covers(np.exp(1.2), SQUARE, "a"),
    ),
    Setting("Slope in a Gaussian model, n = 20", normal(20, 2), covers(0.6, "[x0 x1]", "x0")),
    Setting(
        "Mean difference in a mixed model, groups of 14, 4 and 2",
        normal(20, 1, UNEQUAL),
        covers(1, "[g x0]", "g"),
    ),
    Setting(
        "The same with unequal variances, groups of 35, 10 and 5",
        normal(50, 1, UNEQUAL),
        covers(1, "[g x0]", "g", variance="heterogeneous"),
    ),
    Setting("Linear regression, n = 12", regression(12, "linear"), covers(0.8, "y ~ x + g", "x")),
    Setting("Logit, n = 50", regression(50, "logit"), covers(np.exp(0.8), "y ~ x + g", "x")),
    Setting(
        "Logit of a rare event, n = 300",
        regression(300, "logit", -3),
        covers(np.exp(0.5), "y ~ x + g", "g"),
    ),
    Setting(
        "Probit, n = 80", regression(80, "probit"), covers(0.8, "y ~ x + g", "x", link="probit")
    ),
    Setting(
        "Risk difference, n = 100",
        regression(100, "identity"),
        covers(0.25, "y ~ g", "g", link="identity"),
    ),
    Setting(
        "Ordinal logit, n = 60", regression(60, "ordinal"), covers(np.exp(0.8), "y ~ x + g", "x")
    ),
    Setting(
        "Multinomial logit, n = 100",
        regression(100, "nominal"),
        covers(np.exp(0.8), "y ~ x + g", "x"),
    ),
    Setting("Tetrachoric correlation, n = 100", items(100, 2, [0.3]), correlation_covers),
    Setting("Polychoric correlation, n = 60", items(60, 2, FIVE), correlation_covers),
    Setting("Biserial correlation, n = 60", items(60, 2, [0.5], seen=1), correlation_covers),
    Setting(
        "EM slope, n = 100",
        with_holes(normal(100, 2), "x0", "x1"),
        covers(0.6, "[x0 x1]", "x0", missing="em"),
    ),
]
