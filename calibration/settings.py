"""Simulated studies in which a hypothesis is true, or an effect is known."""

from collections.abc import Callable
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtr, softmax

import chaingraph as cg

Rng = np.random.Generator
Study = Callable[[Rng], Any]  # a frame, or `Data` that were read with their design


class Setting(NamedTuple):
    """`outcome` is a p-value, whether an interval covers the truth, or None if there is neither."""

    name: str
    study: Study
    outcome: Callable[[pd.DataFrame], Any]
    discrete_exact: bool = False  # such a test may reject less often than its level
    shared: str = ""  # settings with the same such name have the same studies


def table(n: int, sizes: list[int], edges: list[str], strength: float = 0.5) -> Study:
    """A log-linear model on a, b, …, with a linear-by-linear term for each edge."""
    names = list("abcdefgh"[: len(sizes)])
    cells = pd.DataFrame(product(*map(range, sizes)), columns=names)
    scores = cells / (np.array(sizes) - 1) * 2 - 1
    energy = 0.25 * scores.sum(axis=1) + sum(strength * scores[u] * scores[v] for u, v in edges)
    return lambda rng: cells.iloc[rng.choice(len(cells), n, p=softmax(energy))]


def normal(n: int, count: int, groups: tuple[float, ...] = (1.0,)) -> Study:
    """A Markov chain x0, x1, …, with correlation 0.6 between neighbours. g shifts x0 by 1."""

    def draw(rng: Rng) -> pd.DataFrame:
        g = np.arange(len(groups)).repeat([round(n * share) for share in groups])
        columns = [rng.normal(g)]
        while len(columns) < count:
            columns.append(rng.normal(0.6 * columns[-1], 0.8))
        return pd.DataFrame(np.transpose(columns)).add_prefix("x").assign(g=g)

    return draw


def regression(n: int, kind: str, intercept: float = 0.0) -> Study:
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


ERRORS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "exponential": lambda rng, n: rng.exponential(size=n) - 1,
    "lognormal": lambda rng, n: (rng.lognormal(0, 0.8, n) - np.exp(0.32)) / 1.304,
    "ratings": lambda rng, n: rng.choice([-3, -2, -1, 0, 1], n, p=[0.04, 0.08, 0.16, 0.28, 0.44]),
}


def unequal(sizes: tuple[int, ...], spreads: tuple[float, ...], errors: str = "normal") -> Study:
    """y depends on x with slope 0.8. Its mean does not depend on the group, but its spread may."""
    g = np.arange(len(sizes)).repeat(sizes)

    def draw(rng: Rng) -> pd.DataFrame:
        x, noise = rng.normal(size=len(g)), np.take(spreads, g) * ERRORS[errors](rng, len(g))
        y = 0.8 * x + noise
        return pd.DataFrame({"g": g, "x": x, "y": y, "z": 0.5 * y + ERRORS[errors](rng, len(g))})

    return draw


def fanned(n: int, errors: str = "normal") -> Study:
    """y depends on x with slope 0.8, and not on z. Its spread grows with both."""

    def draw(rng: Rng) -> pd.DataFrame:
        x, z = rng.exponential(size=n), rng.normal(size=n)
        noise = (0.3 + 0.5 * x + 0.7 * np.abs(z)) * ERRORS[errors](rng, n)
        return pd.DataFrame({"x": x, "z": z, "y": 0.8 * x + noise})

    return draw


def long_tailed(n: int, count: int) -> Study:
    """The chain of `normal`, with each person's values scaled alike, as in a t with 7 df."""
    return lambda rng: (
        normal(n, count)(rng).drop(columns="g").mul(np.sqrt(7 / rng.chisquare(7, n)), axis=0)
    )


def risks(sizes: tuple[int, int], chances: tuple[float, float]) -> Study:
    """Two groups, each with its own risk of y."""
    g = np.repeat([0, 1], sizes)
    return lambda rng: pd.DataFrame({"g": g, "y": rng.random(len(g)) < np.take(chances, g)})


def groups(sizes: tuple[int, ...], risk: float) -> Study:
    """y depends a little on x, and not on the group."""
    g = np.arange(len(sizes)).repeat(sizes)

    def draw(rng: Rng) -> pd.DataFrame:
        x = rng.normal(size=len(g))
        return pd.DataFrame({"g": g, "x": x, "y": rng.logistic(logit(risk) + 0.4 * x) > 0})

    return draw


def crowded(n: int, predictors: int, cuts: list[float]) -> Study:
    """y is a logistic variable cut into levels. Only x0 bears on it, with slope 1.5."""

    def draw(rng: Rng) -> pd.DataFrame:
        x = pd.DataFrame(rng.normal(size=(n, predictors))).add_prefix("x")
        y = np.digitize(rng.logistic(1.5 * x["x0"]), cuts)
        return x.assign(y=pd.Categorical(y, ordered=True))

    return draw


def classes(n: int) -> Study:
    """Four items, which are independent within each of two hidden classes."""

    def draw(rng: Rng) -> pd.DataFrame:
        chances = np.where(rng.random((n, 1)) < 0.4, 0.8, 0.25)
        return pd.DataFrame(rng.random((n, 4)) < chances, columns=list("abcd"))

    return draw


def items(n: int, count: int, cuts: list[float], seen: int = 0) -> Study:
    """The chain of `normal`, with all but the last `seen` variables cut into levels."""

    def draw(rng: Rng) -> pd.DataFrame:
        frame = normal(n, count)(rng).drop(columns="g")
        return frame.assign(
            **{name: np.digitize(frame[name], cuts) for name in frame.columns[: count - seen]}
        )

    return draw


def with_missing(study: Study, name: str, cause: str) -> Study:
    """About a third lack one variable, more often where another is high."""

    def draw(rng: Rng) -> pd.DataFrame:
        frame = study(rng).reset_index(drop=True)
        z = (frame[cause] - frame[cause].mean()) / frame[cause].std()
        return frame.assign(**{name: frame[name].mask(rng.random(len(frame)) < expit(z - 0.8))})

    return draw


def covers(truth: float, model: Any, variable: str, **options: Any) -> Callable[[Any], bool | None]:
    """Of the first effect of a variable."""

    def outcome(frame: pd.DataFrame) -> bool | None:
        effects = cg.fit(model, frame, **options).effects()
        row = effects[effects["variable"] == variable].iloc[0]
        return within(truth, row["lower"], row["upper"])

    return outcome


def within(truth: float, lower: float, upper: float) -> bool | None:
    return None if np.isnan(lower) else bool(lower <= truth <= upper)


def correlation_covers(frame: pd.DataFrame) -> bool | None:
    return within(0.6, *cg.correlation(frame, "x0", "x1").conf_int())


def common_odds_ratio_covers(frame: pd.DataFrame) -> bool | None:
    odds_ratio = cg.test(frame, "a", "b", "c", method="common").odds_ratio
    return odds_ratio and within(np.exp(1.2), *odds_ratio[1:])


def fitted(model: Any, **options: Any) -> Callable[[Any], float | None]:
    return lambda frame: cg.fit(model, frame, **options).p_value


def diagnosed(model: Any) -> Callable[[Any], float | None]:
    return lambda frame: cg.diagnose(cg.fit(model, frame), frame).p_value


def compared(smaller: Any, larger: Any, **options: Any) -> Callable[[Any], float | None]:
    return lambda frame: cg.compare(smaller, larger, frame, **options).p_value


def independent(x: str, y: str, given: str = "", **options: Any) -> Callable[[Any], float | None]:
    return lambda frame: cg.test(frame, x, y, given, **options).p_value


def latent_zeros(names: str, *pairs: str, **options: Any) -> Callable[[Any], float | None]:
    return lambda frame: cg.fit(cg.LatentNormal(names), frame, **options).test_zeros(pairs).p_value


CYCLE, SQUARE = ["ab", "bc", "cd", "ad"], "[a b][b c][c d][a d]"
TRIANGLE, PATH = ["ab", "ac", "bc"], "[x0 x1][x1 x2][x2 x3]"
UNEQUAL, FIVE = (0.7, 0.2, 0.1), [-1.2, -0.4, 0.4, 1.2]
Y_AND_Z, SLOPES = independent("y", "z", "x, g"), "y ~ x + g"
SIZES = {"logit": (30, 60, 300), "ordinal": (30, 150), "nominal": (45, 300)}
PAIR = cg.LatentNormal("x0, x1")
GROUPS = {
    "groups of 180 and 20, sd 1 and 3": unequal((180, 20), (1, 3)),
    "groups of 180 and 20, sd 3 and 1": unequal((180, 20), (3, 1)),
    "groups of 24 and 8, sd 1 and 3": unequal((24, 8), (1, 3)),
    "two groups of 6, sd 1 and 5": unequal((6, 6), (1, 5)),
    "exponential errors, groups of 180 and 20": unequal((180, 20), (1, 1), "exponential"),
    "exponential errors, groups of 180 and 20, sd 1 and 3": unequal(
        (180, 20), (1, 3), "exponential"
    ),
    "lognormal errors, groups of 160 and 40, sd 1 and 2": unequal((160, 40), (1, 2), "lognormal"),
    "lognormal errors, two groups of 30": unequal((30, 30), (1, 1), "lognormal"),
}

TESTS = [
    Setting("`fit`: four-cycle, n = 1,000", table(1000, [2] * 4, CYCLE, 0.2), fitted(SQUARE)),
    Setting("`fit`: 2 × 3 table, n = 120", table(120, [2, 3], []), fitted("[a][b]")),
    Setting("`fit`: Gaussian path of 4, n = 200", normal(200, 4), fitted(PATH)),
    Setting(
        "`fit`: mixed, unequal groups, n = 300", normal(300, 2, UNEQUAL), fitted("[g x0][x0 x1]")
    ),
    Setting(
        "`fit`: unequal variances, two groups of 150",
        normal(300, 2, (0.5, 0.5)),
        fitted("[g x0][x0 x1]", variance="heterogeneous"),
    ),
    Setting(
        "`fit`: logit on a table, n = 400", table(400, [2] * 3, TRIANGLE, 0.3), fitted("c ~ a + b")
    ),
    Setting(
        "`fit`: chain of three steps, n = 400",
        table(400, [2] * 3, ["bc"], 0.3),
        fitted(["[a]", "[b]", "c ~ b"]),
    ),
    Setting(
        "`fit`: polychoric, n = 500", items(500, 2, [-0.5, 0.5]), fitted(cg.LatentNormal("x0, x1"))
    ),
    Setting(
        "`fit`: two latent classes, n = 1,000",
        classes(1000),
        fitted("[u a][u b][u c][u d]", latent={"u": 2}, starts=1),
    ),
    Setting(
        "`fit` by EM: table, n = 600",
        with_missing(table(600, [2] * 3, ["ac", "bc"], 0.3), "a", "c"),
        fitted("[a c][b c]", missing="em"),
    ),
    Setting("`diagnose`: 3 × 4 table, n = 30", table(30, [3, 4], []), diagnosed("[a][b]"), True),
    Setting("`test`: 2 × 2, n = 200", table(200, [2, 2], []), independent("a", "b")),
    Setting(
        "`test`: groups of 90 and 10", risks((90, 10), (0.2, 0.2)), independent("y", "g"), True
    ),
    Setting(
        "`test`: 3 × 3 in 2 strata, n = 40",
        table(40, [3, 3, 2], ["ac", "bc"]),
        independent("a", "b", "c"),
        True,
    ),
    Setting("`test`: continuous, n = 15", regression(15, "linear"), Y_AND_Z),
    Setting(
        "`test`: continuous, groups of 14, 4 and 2",
        normal(20, 2, UNEQUAL),
        independent("x1", "g", "x0"),
    ),
    *(
        Setting(f"`test`: {kind} response, n = {n}", regression(n, kind), Y_AND_Z)
        for kind, sizes in SIZES.items()
        for n in sizes
    ),
    *(
        Setting(
            f"`test`: risk {risk} with a covariate, groups of {', '.join(map(str, sizes))}",
            groups(sizes, risk),
            independent("y", "g", "x"),
        )
        for sizes, risk in [((290, 10), 0.2), ((285, 5, 5, 5), 0.5), ((130, 5, 5, 5, 5), 0.08)]
    ),
    Setting("`test`: rare event, n = 200", regression(200, "logit", -3), Y_AND_Z),
    Setting(
        "`test`: probit, n = 50",
        regression(50, "probit"),
        independent("y", "z", "x, g", link="probit"),
    ),
    Setting(
        "`test`: linear in probability, n = 50",
        regression(50, "identity"),
        independent("y", "z", "g", link="identity"),
    ),
    Setting(
        "`test` by EM: table, n = 400",
        with_missing(table(400, [2] * 3, ["ac", "bc"], 0.3), "a", "c"),
        independent("a", "b", "c", missing="em"),
    ),
    Setting(
        "`compare`: no three-way term, n = 300",
        table(300, [2] * 3, TRIANGLE, 0.3),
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
        "`compare`: Gaussian path of 4, n = 15", normal(15, 4), compared(PATH, "[x0 x1 x2 x3]")
    ),
    Setting(
        "`compare`: mixed, groups of 21, 6 and 3",
        normal(30, 2, UNEQUAL),
        compared("[g x0][x0 x1]", "[g x0 x1]"),
    ),
    Setting("`compare`: logit, n = 40", regression(40, "logit"), compared("y ~ x", "y ~ x + z")),
    Setting(
        "`compare`: probit, n = 300",
        regression(300, "probit"),
        compared(SLOPES, f"{SLOPES} + z", link="probit"),
    ),
    Setting(
        "`compare`: linear in probability, n = 300",
        regression(300, "identity"),
        compared("y ~ g", "y ~ g + z", link="identity"),
    ),
    Setting(
        "`compare` by EM: Gaussian, n = 200",
        with_missing(normal(200, 3), "x2", "x0"),
        compared("[x0 x1][x1 x2]", "[x0 x1 x2]", missing="em"),
    ),
    Setting(
        "`equal_variances`: groups of 35, 10 and 5",
        normal(50, 2, UNEQUAL),
        lambda frame: cg.equal_variances("[g x0 x1]", frame).p_value,
    ),
    Setting(
        "`parallel_lines`: n = 20",
        regression(20, "linear"),
        lambda frame: cg.parallel_lines(SLOPES, frame).p_value,
    ),
    Setting(
        "`compare`: ordinal, n = 400", regression(400, "ordinal"), compared(SLOPES, f"{SLOPES} + z")
    ),
    Setting(
        "`compare`: nominal, n = 600", regression(600, "nominal"), compared(SLOPES, f"{SLOPES} + z")
    ),
    Setting(
        "`compare`: chains of regressions, n = 20",
        normal(20, 4),
        compared(["[x0 x1]", "x2 ~ x1", "x3 ~ x2"], ["[x0 x1]", "x2 ~ .", "x3 ~ ."]),
    ),
    Setting(
        "`test_zeros`: 6 measurements, n = 20",
        normal(20, 6),
        latent_zeros("x0, x1, x2, x3, x4, x5", "x0, x2"),
    ),
    Setting(
        "`test_zeros`: 3 binary items, n = 300",
        items(300, 3, [0.2]),
        latent_zeros("x0, x1, x2", "x0, x2"),
    ),
    Setting(
        "`test_zeros`: an item and 2 measurements, n = 40",
        items(40, 3, [-0.5, 0.5], seen=2),
        latent_zeros("x0, x1, x2", "x0, x2"),
    ),
    *(
        Setting(
            f"`test_zeros`: 5 items of 5 levels, n = {n}",
            items(n, 5, FIVE),
            latent_zeros("x0, x1, x2, x3, x4", "x0, x2", "x0, x4", "x1, x3"),
        )
        for n in (80, 300)
    ),
    *(
        Setting(f"`test`: {name}", study, independent("y", "g", "x"))
        for name, study in GROUPS.items()
    ),
    Setting(
        "`test`: spread that grows with the predictors, n = 100",
        fanned(100),
        independent("y", "z", "x"),
    ),
    Setting(
        "`compare`: 4 groups of 80, 60, 30 and 15, sd 1, 1, 2 and 3",
        unequal((80, 60, 30, 15), (1, 1, 2, 3)),
        compared("y ~ x", "y ~ x + g"),
    ),
    Setting(
        "`compare`: 6 groups of 10, of which one has sd 5",
        unequal((10,) * 6, (1, 1, 1, 1, 1, 5)),
        compared("y ~ 1", "y ~ g"),
    ),
    Setting(
        "`compare`: joint responses, groups of 180 and 20, sd 1 and 3",
        unequal((180, 20), (1, 3)),
        compared("[g][x y][y z]", "[g y z][x y]"),
    ),
    Setting(
        "`compare`: long-tailed path of 4, n = 200",
        long_tailed(200, 4),
        compared(PATH, "[x0 x1 x2 x3]"),
    ),
    Setting(
        "`compare` by EM: groups of 240 and 40, sd 1 and 3",
        with_missing(unequal((240, 40), (1, 3)), "x", "z"),
        compared(["[g][x]", "y ~ x", "z ~ y"], ["[g][x]", "y ~ x + g", "z ~ y"], missing="em"),
    ),
    Setting(
        "`compare`: latent covariate, n = 100",
        lambda rng: items(100, 2, [-0.5, 0.5])(rng).assign(z=rng.integers(0, 2, 100)),
        lambda frame: cg.compare(PAIR, cg.fit(PAIR, frame, given="z"), frame).p_value,
    ),
    Setting(
        "`fit`: Gaussian chain of formulas, n = 200",
        normal(200, 3),
        fitted(["x0 ~ 1", "x1 ~ x0", "x2 ~ x1"]),
    ),
    Setting(
        "`parallel_lines`: groups of 150 and 50, sd 1 and 3",
        unequal((150, 50), (1, 3)),
        lambda frame: cg.parallel_lines(SLOPES, frame).p_value,
    ),
    *(
        Setting(
            f"`equal_variances` of {model}: {errors} errors, groups of {sizes[0]} and {sizes[1]}",
            unequal(sizes, (1, 1), errors),
            lambda frame, model=model: cg.equal_variances(model, frame).p_value,
        )
        for model, errors, sizes in [
            (SLOPES, "exponential", (80, 20)),
            (SLOPES, "lognormal", (1500, 600)),
            ("[g y z]", "ratings", (100, 50)),
            ("[g y z]", "exponential", (1000, 600)),
        ]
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
    Setting(
        "Odds ratio among all pairs of 8 variables, n = 100",
        table(100, [2] * 8, ["ab"], 0.45),
        covers(np.exp(1.8), ".^2", "a"),
    ),
    Setting(
        "Common odds ratio in 4 strata, n = 60",
        table(60, [2, 2, 4], TRIANGLE, 0.3),
        common_odds_ratio_covers,
    ),
    Setting("Slope in a Gaussian model, n = 20", normal(20, 2), covers(0.6, "[x0 x1]", "x0")),
    Setting(
        "Mean difference in a mixed model, groups of 14, 4 and 2",
        normal(20, 1, UNEQUAL),
        covers(1, "[g x0]", "g"),
    ),
    Setting(
        "Mean difference with unequal variances, groups of 35, 10 and 5",
        normal(50, 1, UNEQUAL),
        covers(1, "[g x0]", "g", variance="heterogeneous"),
    ),
    Setting("Linear regression, n = 12", regression(12, "linear"), covers(0.8, SLOPES, "x")),
    Setting("Logit, n = 50", regression(50, "logit"), covers(np.exp(0.8), SLOPES, "x")),
    Setting(
        "Logit of a rare event, n = 300",
        regression(300, "logit", -3),
        covers(np.exp(0.5), SLOPES, "g"),
    ),
    Setting(
        "Logit, 15 predictors, n = 200", crowded(200, 15, [0]), covers(np.exp(1.5), "y ~ .", "x0")
    ),
    Setting(
        "Ordinal logit, 7 predictors, n = 60",
        crowded(60, 7, [-1, 0, 1]),
        covers(np.exp(1.5), "y ~ .", "x0"),
    ),
    Setting("Probit, n = 80", regression(80, "probit"), covers(0.8, SLOPES, "x", link="probit")),
    Setting(
        "Risk difference by least squares, with 2 covariates, n = 40",
        regression(40, "identity"),
        covers(0.25, "y ~ g + x + z", "g", link="identity", method="ls"),
    ),
    Setting(
        "Risk difference with 2 covariates, n = 40",
        regression(40, "identity"),
        covers(0.25, "y ~ g + x + z", "g", link="identity"),
    ),
    *(
        Setting(
            f"Risk difference, groups of {sizes[0]} and {sizes[1]}",
            risks(sizes, (0.3, 0.55)),
            covers(0.25, "y ~ g", "g", link="identity"),
        )
        for sizes in ((50, 50), (15, 15), (10, 90))
    ),
    *(
        Setting(
            f"Ordinal logit, n = {n}", regression(n, "ordinal"), covers(np.exp(0.8), SLOPES, "x")
        )
        for n in (25, 60)
    ),
    Setting(
        "Multinomial logit, n = 100", regression(100, "nominal"), covers(np.exp(0.8), SLOPES, "x")
    ),
    Setting("Pearson correlation, n = 15", normal(15, 2), correlation_covers),
    Setting(
        "Pearson correlation pair by pair, n = 30",
        normal(30, 2),
        covers(0.6, cg.LatentNormal("x0, x1", method="pairwise"), "x0"),
    ),
    Setting("Tetrachoric correlation, n = 100", items(100, 2, [0.3]), correlation_covers),
    Setting("Polychoric correlation, n = 60", items(60, 2, FIVE), correlation_covers),
    Setting("Biserial correlation, n = 60", items(60, 2, [0.5], seen=1), correlation_covers),
    Setting("Polyserial correlation, n = 25", items(25, 2, FIVE, seen=1), correlation_covers),
    Setting(
        "Latent correlation pair by pair, n = 60",
        items(60, 2, FIVE),
        covers(0.6, cg.LatentNormal("x0, x1", method="pairwise"), "x0"),
    ),
    Setting(
        "Slope in a latent normal model, n = 20",
        normal(20, 3),
        covers(0.6, cg.LatentNormal("x1, x2"), "x0", given="x0"),
    ),
    Setting(
        "Latent slope of an item, n = 60",
        lambda rng: normal(60, 2)(rng).assign(x1=lambda own: np.digitize(own["x1"], FIVE)),
        covers(0.75, cg.LatentNormal("x1"), "x0", given="x0"),
    ),
    Setting(
        "Slope by EM, n = 100",
        with_missing(normal(100, 2), "x0", "x1"),
        covers(0.6, "[x0 x1]", "x0", missing="em"),
    ),
    Setting(
        "Odds ratio by EM, n = 150",
        with_missing(table(150, [2, 2], ["ab"], 0.3), "a", "b"),
        covers(np.exp(1.2), "[a b]", "a", missing="em"),
    ),
    *(
        Setting(f"Mean difference, {name}", study, covers(0, SLOPES, "g"))
        for name, study in GROUPS.items()
    ),
    Setting(
        "Mean difference in a mixed model, groups of 180 and 20, sd 1 and 3",
        unequal((180, 20), (1, 3)),
        covers(0, "[g y][x y]", "g"),
    ),
    Setting(
        "Mean difference by EM, groups of 240 and 40, sd 1 and 3",
        with_missing(unequal((240, 40), (1, 3)), "x", "y"),
        covers(0, ["[g][x]", SLOPES], "g", missing="em"),
    ),
    *(
        Setting(
            f"Slope, {errors} errors whose spread grows, n = {n}",
            fanned(n, errors),
            covers(0.8, "y ~ x + z", "x"),
        )
        for errors, n in (("normal", 60), ("exponential", 300))
    ),
    Setting(
        "Slope in a long-tailed Gaussian model, n = 100",
        long_tailed(100, 2),
        covers(0.6, "[x0 x1]", "x0"),
    ),
    Setting(
        "Pearson correlation with long tails, n = 200", long_tailed(200, 2), correlation_covers
    ),
    Setting(
        "Logit with robust errors, n = 100",
        regression(100, "logit"),
        covers(np.exp(0.8), SLOPES, "x", vcov="robust"),
    ),
]
