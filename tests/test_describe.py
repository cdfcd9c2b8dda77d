"""A paper's first table, against pandas, statsmodels and a published one."""

import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from notes import note_of
from numpy.testing import assert_allclose
from scipy.stats import skew
from statsmodels.stats.weightstats import DescrStatsW

import chaingraph as cg


@pytest.fixture
def gappy(people):
    rng = np.random.default_rng(2)
    frame = people.assign(cost=rng.lognormal(3, 1, 300), weight=rng.uniform(1, 9, 300))
    return frame.assign(**{n: frame[n].mask(rng.random(300) < 0.1) for n in ("g", "h", "x")})


def row_of(table, variable, group, level=None):
    rows = table.to_frame().to_dict("records")
    [row] = (r for r in rows if (r["variable"], r["group"], r["level"]) == (variable, group, level))
    return row


@pytest.mark.parametrize(
    ("variable", "level", "quitters", "others"),
    [
        ("age", None, 46.2, 42.8),
        ("sex", "male", 54.6, 46.6),
        ("race", "white", 91.1, 85.4),
        ("education", "college", 15.4, 9.9),
        ("weight", None, 72.4, 70.3),
        ("cigarettes", None, 18.6, 21.2),
        ("exercise", "little", 40.7, 37.9),
    ],
)
def test_table_12_1_of_hernan_and_robins(nhefs, variable, level, quitters, others):
    table = cg.describe(nhefs.subset(nhefs.to_frame()["gain"].notna()), by="quit")
    assert table.groups == {"no": 1163, "yes": 403}
    found = [
        row_of(table, variable, g, level)["percent" if level else "mean"] for g in ("yes", "no")
    ]
    assert found == pytest.approx([quitters, others], abs=0.05)


def test_figures_agree_with_pandas(gappy):
    table = cg.describe(gappy, by="g")
    for group, rows in [(None, gappy), *gappy.groupby("g")]:
        for name in ("x", "cost"):
            row, values = row_of(table, name, group), rows[name].dropna()
            assert (row["n"], row["missing"]) == (len(values), len(rows) - len(values))
            assert_allclose(
                [row[key] for key in ("mean", "sd", "skewness", "q1", "median", "q3")],
                [values.mean(), values.std(), skew(values), *values.quantile([0.25, 0.5, 0.75])],
            )
        row = row_of(table, "h", group, "q")
        assert row["count"] == (rows["h"] == "q").sum()
        assert row["percent"] == pytest.approx(100 * rows["h"].value_counts(normalize=True)["q"])
    assert note_of(table, "only overall").figures["lost"] == gappy["g"].isna().sum()


def test_standardised_differences_follow_their_definitions(people):
    def distance(first, second, ddof):
        pooled = np.atleast_2d(np.cov(first.T, ddof=ddof) + np.cov(second.T, ddof=ddof)) / 2
        gap = (first.mean() - second.mean()).to_numpy()
        return np.sqrt(gap @ np.linalg.solve(pooled, gap))

    people["band"] = pd.qcut(people["y"] + 4 * people["w"], 4, labels=list("klmn")).astype(str)
    found = cg.describe(people, by="g").smd
    for name, ddof in (("y", 1), ("z", 0), ("band", 0)):
        columns = pd.get_dummies(people[[name]], drop_first=True).astype(float)
        groups = [rows for _, rows in columns.groupby(people["g"])]
        pairs = [distance(*pair, ddof) for pair in combinations(groups, 2)]
        assert found[name] == pytest.approx(np.mean(pairs))


def test_groups_with_nothing_in_common_differ_infinitely(people):
    frame = people.assign(copy=people["h"], same=0.1, step=(people["h"] == "p") * 0.1 + 0.2)
    smd = cg.describe(cg.read(frame, continuous="same, step"), by="h").smd
    assert smd[["copy", "same", "step"]].tolist() == [np.inf, 0, np.inf]


def test_weights_bear_on_all_but_the_counts(gappy):
    table = cg.describe(cg.read(gappy, weights="weight"), by="z")
    rows = gappy[gappy["z"] == "yes"]
    assert table.groups["yes"] == len(rows)
    seen = rows.dropna(subset="x")
    known = DescrStatsW(seen["x"], seen["weight"] / seen["weight"].mean(), ddof=1)
    row = row_of(table, "x", "yes")
    assert (row["n"], row["missing"]) == (len(seen), len(rows) - len(seen))
    assert_allclose(
        [row[key] for key in ("mean", "sd", "q1", "median", "q3")],
        [known.mean, known.std, *known.quantile([0.25, 0.5, 0.75])],
    )
    row, weights = row_of(table, "h", "yes", "p"), rows.groupby("h")["weight"].sum()
    assert row["count"] == (rows["h"] == "p").sum()
    assert row["percent"] == pytest.approx(100 * weights["p"] / weights.sum())
    assert "Counts are unweighted" in table.to_markdown()


def test_counted_rows_are_described_as_their_people(gappy):
    counts = np.random.default_rng(0).integers(1, 5, len(gappy))
    counted = cg.describe(cg.read(gappy.assign(k=counts), count="k"), by="g")
    expanded = cg.describe(gappy.loc[gappy.index.repeat(counts)].reset_index(drop=True), by="g")
    pd.testing.assert_frame_equal(counted.to_frame(), expanded.to_frame())


@pytest.mark.parametrize("design", [{}, {"weights": "weight"}])
def test_stored_rows_are_described_as_those_in_memory(gappy, tmp_path, design):
    gappy.to_parquet(path := tmp_path / "rows.parquet")
    stored, held = (cg.describe(cg.read(path, lazy=lazy, **design), "g") for lazy in (True, False))
    pd.testing.assert_frame_equal(stored.to_frame(), held.to_frame())


def test_the_summary_suits_each_variable_and_uses_labels(gappy):
    data = cg.read(gappy, labels={"cost": "Cost, euros"})
    [shown] = cg.describe(data, variables="cost, x").tables().values()
    assert shown["Characteristic"].str.strip().tolist() == [
        "Number of people",
        "Cost, euros, median (Q1, Q3)",
        "x, mean (SD)",
        "Missing, n",
    ]
    assert shown["Overall"][2] == f"{gappy['x'].mean():.1f} ({gappy['x'].std():.1f})"


def test_a_group_in_which_nobody_has_a_value(people):
    frame = people.assign(x=people["x"].mask(people["h"] == "p"))
    table = cg.describe(frame.assign(g=frame["g"].mask(frame["h"] == "p")), by="h")
    assert np.isnan(row_of(table, "x", "p")["mean"])
    assert table.smd[["x", "g"]].isna().all()
    assert "nan" not in repr(table)
    json.dumps(table.to_dict(), allow_nan=False)


@pytest.mark.parametrize(
    ("each", "options"),
    [(1, {}), (1, {"discrete": "who"}), (3, {}), (10, {"cluster": "unit"})],
)
def test_names_are_never_listed(people, each, options):
    unit = np.arange(300) // each
    frame = people.assign(who=[f"Smith{k}" for k in unit], unit=unit)
    data = cg.read(frame, **options)
    table = cg.describe(data, by="h")
    assert "Smith" not in repr(table) + json.dumps(table.to_dict())
    assert any("who" in note for note in table.notes)
    with pytest.raises(cg.Error, match="who"):
        cg.describe(data, by="who")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "x"}, "x is continuous"),
        ({"by": "gg"}, "gg"),
        ({"variables": ["nothing"]}, "nothing"),
        ({"by": "g", "variables": "g"}, "no variable to describe"),
    ],
)
def test_bad_options_are_named(people, options, message):
    with pytest.raises(cg.ModelError, match=message):
        cg.describe(people, **options)
