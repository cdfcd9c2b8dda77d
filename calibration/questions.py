"""Simulated studies of one exposure with two mediators, and of groups that are alike."""

from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.special import expit
from settings import Rng, Setting, Study, within

import chaingraph as cg

ORDER = "z, g < a < b, m < y"
# The three paths share their studies, so each process analyses a study once.
_COVERED: dict[tuple[bool, float], dict[str, bool | None]] = {}


def mediators(rng: Rng, a: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    b = rng.logistic(-0.5 + a + 0.4 * z) > 0
    return b, rng.normal(0.6 * a + 0.3 * z + 0.4 * b)


def mean_outcome(is_binary: bool, a, b, m, z, g) -> np.ndarray:
    index = -0.8 + 0.4 * a + 0.6 * b + 0.4 * m + 0.3 * a * m + 0.5 * z + 0.3 * g
    return expit(index) if is_binary else index


def mediated(is_binary: bool, n: int) -> Study:
    def draw(rng: Rng) -> pd.DataFrame:
        z, g = rng.normal(size=n), rng.integers(2, size=n)
        a = 1 * (rng.logistic(0.6 * z + 0.5 * g - 0.5) > 0)
        b, m = mediators(rng, a, z)
        mean = mean_outcome(is_binary, a, b, m, z, g)
        y = rng.random(n) < mean if is_binary else rng.normal(mean)
        return pd.DataFrame({"z": z, "g": g, "a": a, "b": b, "m": m, "y": y})

    return draw


@cache
def true_effects(is_binary: bool) -> dict[str, float]:
    """Follow two million people under each exposure, with the mediators of each."""
    rng = np.random.default_rng(0)
    z, g = rng.normal(size=2_000_000), rng.integers(2, size=2_000_000)
    under = [mediators(np.random.default_rng(1), a, z) for a in (0, 1)]
    none, direct, both = (
        mean_outcome(is_binary, a, *under[as_if], z, g).mean()
        for a, as_if in [(0, 0), (1, 0), (1, 1)]
    )
    return {"total": both - none, "direct": direct - none, "indirect": both - direct}


def path_covers(is_binary: bool, path: str, frame: pd.DataFrame) -> bool | None:
    if (key := (is_binary, frame["z"].iloc[0])) not in _COVERED:
        answer = cg.effect(frame, "a", "y", order=ORDER)
        _COVERED[key] = {
            name: within(truth, getattr(answer, name).lower, getattr(answer, name).upper)
            for name, truth in true_effects(is_binary).items()
        }
    return _COVERED[key][path]


def skewed_ratings(sizes: tuple[int, ...], shift: float = 0.0) -> Study:
    """Five items with most people at the floor. Later groups have their traits shifted."""

    def draw(rng: Rng) -> pd.DataFrame:
        group = np.arange(len(sizes)).repeat(sizes)
        traits = rng.normal(0.6 * rng.normal(size=len(group)), 0.8, (5, len(group))) + shift * group
        frame = pd.DataFrame(np.digitize(traits.T, [0, 0.6, 1.1, 1.6])).add_prefix("q")
        return frame.assign(group=np.array(list("ABC"))[group])

    return draw


QUESTION_TESTS = [
    Setting(
        f"`compare_groups`: five skewed ratings, {name}",
        study,
        lambda frame: cg.compare_groups(frame, "group").p_value,
    )
    for name, study in {
        "groups of 300 and 100": skewed_ratings((300, 100)),
        "three groups of 200 whose means differ": skewed_ratings((200, 200, 200), 0.2),
    }.items()
]

QUESTION_INTERVALS = [
    Setting(
        f"`effect`, {path}: two mediators and a {kind} outcome, n = 500",
        mediated(kind == "binary", 500),
        partial(path_covers, kind == "binary", path),
        shared=f"mediation of a {kind} outcome",
    )
    for kind in ("binary", "continuous")
    for path in ("total", "direct", "indirect")
]
