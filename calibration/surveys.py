"""Simulated studies with weights, strata or clusters."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from settings import Rng, Setting, Study, compared, covers, independent, within

import chaingraph as cg


def informative(n: int) -> Study:
    """y depends on x with slope 0.8, and not on g. High y is oversampled where g is 1."""

    def draw(rng: Rng) -> cg.Data:
        x, g, noise = rng.normal(size=3 * n), rng.integers(0, 2, 3 * n), rng.normal(size=3 * n)
        chance = 0.1 + 0.5 * expit(2 * g * noise - 0.3)
        frame = pd.DataFrame({"x": x, "g": g, "y": 0.8 * x + noise, "w": 1 / chance})
        frame = frame.assign(event=frame["y"] > 0.5)
        return cg.read(frame[rng.random(3 * n) < chance], weights="w")

    return draw


def clustered(clusters: int, size: int, per_stratum: int | None = None) -> Study:
    """The same slope, in clusters of uneven size. g and z describe the cluster, and do nothing."""

    def draw(rng: Rng) -> cg.Data:
        cluster = np.arange(clusters).repeat(rng.integers(size // 2, 3 * size // 2, clusters))
        level, z, shift = rng.normal(size=(3, clusters))[:, cluster]
        x = rng.normal(0.5 * shift)
        y = rng.normal(0.8 * x + 0.5 * level)
        frame = pd.DataFrame({"x": x, "g": cluster % 2, "z": z, "y": y, "event": y > 0.5})
        frame = frame.assign(cluster=cluster, stratum=cluster // (per_stratum or clusters))
        return cg.read(frame, cluster="cluster", strata="stratum")

    return draw


def clustered_table(clusters: int, size: int, levels: int) -> Study:
    """a, b and c are independent, but people in a cluster tend to share their levels."""

    def draw(rng: Rng) -> cg.Data:
        cluster = np.arange(clusters).repeat(size)
        typical = rng.integers(levels, size=(3, clusters))[:, cluster]
        own = rng.integers(levels, size=typical.shape)
        values = np.where(rng.random(typical.shape) < 0.5, typical, own)
        frame = pd.DataFrame(dict(zip("abc", values, strict=True))).assign(cluster=cluster)
        return cg.read(frame, cluster="cluster", discrete="a, b, c")

    return draw


def with_gaps(study: Study, name: str, cause: str) -> Study:
    """The same study, in which one variable is more often missing where another is high."""

    def draw(rng: Rng) -> cg.Data:
        data = study(rng)
        frame, roles = data.to_frame(), data.design.columns
        high = frame[cause].astype(float).pipe(lambda values: values > values.mean())
        frame[name] = frame[name].where(rng.random(len(frame)) > 0.1 + 0.3 * high)
        return cg.read(frame, discrete=data.discrete, **roles)

    return draw


def clustered_classes(clusters: int, size: int) -> Study:
    """Two latent classes of equal size, in which a to d have chances of 0.2 and 0.8."""

    def draw(rng: Rng) -> cg.Data:
        cluster = np.arange(clusters).repeat(size)
        chances = np.where(rng.random(len(cluster)) < rng.random(clusters)[cluster], 0.8, 0.2)
        # People in a cluster tend to share their luck.
        luck = rng.random((len(cluster), 4))
        luck = np.where(rng.random(luck.shape) < 0.3, rng.random((clusters, 4))[cluster], luck)
        frame = pd.DataFrame(luck < chances[:, None], columns=list("abcd"))
        return cg.read(frame.assign(cluster=cluster), cluster="cluster")

    return draw


def fits(model: Any, **options: Any) -> Callable[[cg.Data], float | None]:
    return lambda data: cg.fit(model, data, **options).p_value


def correlation_covers(data: cg.Data) -> bool | None:
    truth = 0.8 * 1.25 / np.sqrt(1.25 * (0.64 * 1.25 + 1.25))
    return within(truth, *cg.correlation(data, "x", "y").conf_int())


def zero_of_x_and_z(data: cg.Data) -> float | None:
    return cg.fit(cg.LatentNormal("x, event, z"), data).test_zeros([("x", "z")]).p_value


STUDIES = {
    "informative weights, n = 300": informative(300),
    "12 clusters of 25": clustered(12, 25),
    "15 strata with 2 clusters of 20": clustered(30, 20, 2),
}

INCOMPLETE = with_gaps(clustered(30, 20), "y", "x")
INCOMPLETE_TABLE = with_gaps(clustered_table(30, 20, 2), "a", "c")

SURVEY_TESTS = [
    *(
        Setting(f"Design, `test` of {what}: {name}", study, independent(response, "g", "x"))
        for what, response in (("a mean", "y"), ("a logit", "event"))
        for name, study in STUDIES.items()
    ),
    Setting(
        "Design, `compare` of two slopes: 12 clusters of 25",
        clustered(12, 25),
        compared("y ~ x", "y ~ x + g + z"),
    ),
    Setting(
        "Design, `test`: 3 × 3 table, 12 clusters of 25",
        clustered_table(12, 25, 3),
        independent("a", "b"),
    ),
    Setting(
        "Design, `test`: sparse 3 × 3 × 3 table, 20 clusters of 4",
        clustered_table(20, 4, 3),
        independent("a", "b", "c"),
    ),
    Setting(
        "Design, `compare`: 3 × 3 × 3 table, 40 clusters of 20",
        clustered_table(40, 20, 3),
        compared("[a][b][c]", "[a b][b c]"),
    ),
    Setting(
        "Design, `compare`: sparse 3 × 3 × 3 table, 20 clusters of 4",
        clustered_table(20, 4, 3),
        compared("[a c][b c]", "[a b c]"),
    ),
    Setting(
        "Design, `compare` of two edges: sparse 3 × 3 × 3 table, 20 clusters of 4",
        clustered_table(20, 4, 3),
        compared("[a][b][c]", "[a b][b c]"),
    ),
    *(
        Setting(f"Design, test of fit of {model}: {name}", study, fits(model))
        for model, name, study in (
            ("[a][b][c]", "sparse table, 20 clusters of 4", clustered_table(20, 4, 3)),
            ("[a b][b c][a c]", "40 clusters of 20", clustered_table(40, 20, 3)),
            ("[a b][c]", "12 clusters of 25", clustered_table(12, 25, 2)),
            ("[x y][g]", "informative weights, n = 300", informative(300)),
            ("[x y][z]", "30 clusters of 20", clustered(30, 20)),
        )
    ),
    Setting(
        "Design, `equal_variances` of a regression: 30 clusters of 20",
        clustered(30, 20),
        lambda data: cg.equal_variances("y ~ x + g", data).p_value,
    ),
    Setting(
        "Design, `equal_variances` of brackets: 30 clusters of 20",
        clustered(30, 20),
        lambda data: cg.equal_variances("[g y]", data).p_value,
    ),
    Setting("Design, `test_zeros`: 30 clusters of 20", clustered(30, 20), zero_of_x_and_z),
    Setting(
        "Design and EM, `test` of a mean: 30 clusters of 20",
        INCOMPLETE,
        independent("x", "g", "y", missing="em"),
    ),
    Setting(
        "Design and EM, `compare`: 2 × 2 × 2 table, 30 clusters of 20",
        INCOMPLETE_TABLE,
        compared("[a c][b c]", "[a b c]", missing="em"),
    ),
    Setting(
        "Design and EM, test of fit: 2 × 2 × 2 table, 30 clusters of 20",
        INCOMPLETE_TABLE,
        fits("[a c][b]", missing="em"),
    ),
    Setting(
        "Design and EM, test of fit of latent classes: 40 clusters of 15",
        clustered_classes(40, 15),
        fits("[U a][U b][U c][U d]", latent={"U": 2}, starts=1),
    ),
]

SURVEY_INTERVALS = [
    *(
        Setting(f"Design, {what}: {name}", study, covers(truth, "y ~ x + g", variable))
        for what, variable, truth in (("slope", "x", 0.8), ("mean difference", "g", 0))
        for name, study in STUDIES.items()
    ),
    Setting("Design, logit: 12 clusters of 25", clustered(12, 25), covers(1, "event ~ g", "g")),
    Setting(
        "Design, odds ratio in a table: 12 clusters of 25",
        clustered(12, 25),
        covers(1, "[g event]", "g"),
    ),
    Setting("Design, correlation: 12 clusters of 25", clustered(12, 25), correlation_covers),
    *(
        Setting(
            f"Design and EM, slope: {name}",
            with_gaps(STUDIES[name], "x", "y"),
            covers(0.8, ["[x]", "y ~ x"], "x", missing="em"),
        )
        for name in ("12 clusters of 25", "informative weights, n = 300")
    ),
    Setting(
        "Design and EM, odds ratio: 2 × 2 × 2 table, 30 clusters of 20",
        INCOMPLETE_TABLE,
        covers(1, "[a b][a c]", "a", missing="em"),
    ),
]
