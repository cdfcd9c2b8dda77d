"""Simulated studies for the main job: what a default `analyse` says of a → y after its search."""

import zlib
from collections.abc import Callable

import numpy as np
import pandas as pd
from settings import Rng, Setting, within

import chaingraph as cg


def chance(rng: Rng, log_odds: np.ndarray) -> np.ndarray:
    return rng.logistic(log_odds) > 0


def weak_causes(rng: Rng) -> pd.DataFrame:
    """Ten correlated causes of a, each of which does too little to y to get an edge."""
    z = rng.normal(size=(300, 10)) + 0.5 * rng.normal(size=(300, 1))
    a = rng.normal(0.4 * z.sum(axis=1))
    y = 0.2 * a + 0.06 * z.sum(axis=1) + rng.standard_t(5, 300)
    return pd.DataFrame(z).add_prefix("z").assign(a=a, y=y)


def wide(rng: Rng) -> pd.DataFrame:
    """More covariates than one regression can bear. Three of them confound."""
    z = rng.normal(size=(120, 45))
    a = rng.normal(0.8 * z[:, :3].sum(axis=1))
    y = rng.normal(0.2 * z[:, :3].sum(axis=1) + z[:, 3])
    return pd.DataFrame(z).add_prefix("z").assign(a=a, y=y)


def rating_with_a_u_shape(rng: Rng) -> pd.DataFrame:
    """The young and the old are both more exposed, and both give lower ratings."""
    age, region = rng.uniform(20, 80, 700), rng.integers(5, size=700)
    shape = ((age - 50) / 17) ** 2 + 0.6 * (region == 2)
    y = np.digitize(rng.logistic(-0.8 * shape), [-2.5, -1, 0, 1.5]) + 1
    a, region = chance(rng, shape - 1), np.array(list("NESWC"))[region]
    return pd.DataFrame({"age": age, "region": region, "a": a, "y": y})


def costs(rng: Rng) -> pd.DataFrame:
    """Skewed costs rise with a power of skewed income, and a multiplies them by 1.3."""
    income = rng.lognormal(0, 0.7, 600)
    a = chance(rng, np.log(income) - 0.5)
    y = rng.gamma(2, 0.5 * income**0.6 * 1.3**a)
    return pd.DataFrame({"income": income, "a": a, "y": y})


def panel(rng: Rng) -> cg.Data:
    """Sixty people are seen five times. Both a and y persist within a person."""
    person = np.arange(60).repeat(5)
    taste, level, trait = rng.normal(size=(3, 60))[:, person]
    z = rng.normal(trait)
    a, y = chance(rng, 1.5 * taste + 0.5 * z), chance(rng, level + 0.5 * z)
    return cg.read(pd.DataFrame({"z": z, "a": a, "y": y, "person": person}), cluster="person")


def incomplete(rng: Rng) -> pd.DataFrame:
    """The exposure and a confounder are each missing for a fifth, more often where y is high."""
    z, g = rng.normal(size=400), rng.integers(2, size=400)
    a = chance(rng, 0.8 * z + g - 0.5)
    y = rng.normal(0.5 * a + 0.6 * z + 0.4 * g)
    lost = chance(rng, np.tile(0.8 * y - 2, (2, 1)))
    frame = pd.DataFrame({"z": z, "g": g, "a": 1.0 * a, "y": y})
    return frame.assign(z=frame["z"].mask(lost[0]), a=frame["a"].mask(lost[1]))


def incomplete_schools(rng: Rng) -> cg.Data:
    """In 40 schools of 10, the cause of an event and its correlate a are each often missing."""
    school = np.arange(40).repeat(10)
    z, a, level = rng.normal(0.6 * rng.normal(size=(3, 40))[:, school])
    a, y = a + 0.6 * z, chance(rng, z + 0.8 * level)
    lost = chance(rng, np.tile(0.7 * y - 1.7, (2, 1)))
    z, a = np.where(lost, np.nan, [z, a])
    return cg.read(pd.DataFrame({"z": z, "a": a, "y": y, "school": school}), cluster="school")


def joint_ratings(rng: Rng) -> pd.DataFrame:
    """Two skewed ratings each follow a third, and are independent given it."""
    z = rng.choice(5, 400, p=[0.35, 0.3, 0.2, 0.1, 0.05])
    a, y = np.digitize(rng.logistic(0.8 * z, size=(2, 400)), [1, 2, 3, 4.5])
    return pd.DataFrame({"z": z, "a": a, "y": y})


def curved_and_incomplete(rng: Rng) -> pd.DataFrame:
    """A confounder acts through its square, and is missing for a sixth."""
    z = rng.normal(size=400)
    a, y = rng.normal(0.7 * z**2, size=(2, 400))
    return pd.DataFrame({"z": np.where(rng.random(400) < 1 / 6, np.nan, z), "a": a, "y": y})


def seldom_together(rng: Rng) -> pd.DataFrame:
    """In a split questionnaire, only a fifth are asked about both the exposure and a confounder."""
    z, form = rng.normal(size=500), rng.choice(3, 500, p=[0.2, 0.4, 0.4])
    a = rng.normal(0.6 * z, 0.8)
    frame = pd.DataFrame({"z": z, "a": a, "y": rng.normal(0.3 * a + 0.5 * z)})
    return frame.assign(z=frame["z"].mask(form == 1), a=frame["a"].mask(form == 2))


def dense_network(rng: Rng) -> pd.DataFrame:
    """Each of 20 numbers is joined to the two before it, which makes 37 edges."""
    values = rng.normal(size=(20, 150))
    for k in range(1, 20):
        values[k] += 0.6 * values[k - 1] - (0.45 * values[k - 2] if k > 1 else 0)
    return pd.DataFrame(values.T).add_prefix("x")


def picks_a_true_edge(frame: pd.DataFrame) -> bool:
    """Say whether an edge taken at random is true. It fails at the false discovery rate."""
    edges = sorted(sorted(int(name[1:]) for name in edge) for edge in cg.select(frame).graph.edges)
    rng = np.random.default_rng(zlib.crc32(frame.to_numpy().tobytes()))
    first, second = edges[rng.integers(len(edges))]
    return second - first <= 2


def analysed(study: pd.DataFrame | cg.Data) -> cg.Analysis:
    data = cg.read(study) if isinstance(study, pd.DataFrame) else study
    earlier = [name for name in data.variables if name not in ("a", "y")]
    return cg.analyse(data, given=earlier, order="a < y", resamples=0)


def covers_after_search(truth: float) -> Callable[[pd.DataFrame], bool | None]:
    def outcome(study: pd.DataFrame) -> bool | None:
        effects = analysed(study).average_effects()
        [row] = effects.query("response == 'y' and variable == 'a'").itertuples()
        return within(truth, row.lower, row.upper)

    return outcome


def p_of_edge(analysis: cg.Analysis) -> float:
    tests = pd.concat([analysis.present, analysis.absent])
    pair = tests[["response", "variable"]].isin(["a", "y"]).all(axis="columns")
    return float(tests.loc[pair, "p_value"].item())


ANALYSIS_TESTS = [
    Setting(
        "`analyse`, edge: a rating with a U-shaped confounder, n = 700",
        rating_with_a_u_shape,
        lambda frame: p_of_edge(analysed(frame)),
    ),
    Setting(
        "`analyse`, edge: a joint block of skewed ratings, n = 400",
        joint_ratings,
        lambda frame: p_of_edge(cg.analyse(frame, resamples=0)),
    ),
    Setting(
        "`analyse`, edge: imputed exposure and confounder, 40 clusters of 10",
        incomplete_schools,
        lambda data: p_of_edge(analysed(data)),
    ),
]

ANALYSIS_INTERVALS = [
    Setting(f"`analyse`, average effect: {name}", study, covers_after_search(truth))
    for name, study, truth in (
        ("10 weak confounders, n = 300", weak_causes, 0.2),
        ("45 covariates, n = 120", wide, 0),
        ("skewed costs and income, n = 600", costs, 0.3 * np.exp(0.42**2 / 2)),
        ("a binary panel of 60 people", panel, 0),
        ("imputed exposure and confounder, n = 400", incomplete, 0.5),
        ("an imputed confounder with a U shape, n = 400", curved_and_incomplete, 0),
        ("exposure and confounder seldom seen together, n = 500", seldom_together, 0.3),
    )
]
ANALYSIS_INTERVALS.append(
    Setting(
        "`select`, share of edges that are true: 20 numbers with 37 edges, n = 150",
        dense_network,
        picks_a_true_edge,
    )
)
