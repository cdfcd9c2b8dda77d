"""Simulated studies with weights, strata or clusters."""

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


def correlation_covers(data: cg.Data) -> bool | None:
    truth = 0.8 * 1.25 / np.sqrt(1.25 * (0.64 * 1.25 + 1.25))
    return within(truth, *cg.correlation(data, "x", "y").conf_int())


STUDIES = {
    "informative weights, n = 300": informative(300),
    "12 clusters of 25": clustered(12, 25),
    "15 strata with 2 clusters of 20": clustered(30, 20, 2),
}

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
]
