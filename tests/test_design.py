"""Weights, strata and clusters, against R's survey package and the obvious methods."""

import struct

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_allclose

import chaingraph as cg
from chaingraph.cli import main

ROLES = {"weights": "w", "strata": "stratum", "cluster": "psu"}
MODELS = [
    "y ~ x + g",
    "z ~ x + h",
    "g ~ x",
    "[g h][h z]",
    "[g h][h z][g z]",
    "[g y][x y][h z]",
    ["[g h]", "x ~ g", "z ~ x + h"],
    cg.LatentNormal("h, z, y"),
    cg.LatentNormal("h, z, y", method="pairwise"),
]


def sampled(frame):
    row = np.arange(len(frame))
    return frame.assign(stratum=row % 10, psu=row // 10 % 4, w=1 + row % 7)


@pytest.fixture(scope="module")
def smokers():
    frame = sampled(cg.example("nhefs").to_frame())
    return cg.read(frame.assign(w=frame.w + 3 * (frame.age > 50)), **ROLES)


@pytest.fixture
def survey(people):
    return cg.read(sampled(people), **ROLES)


def figures(fit):
    return fit.effects()[["estimate", "se", "lower", "upper", "p_value"]].to_numpy()


def test_a_line_on_incomplete_rows_is_that_of_svyglm(smokers):
    fit = cg.fit("gain ~ quit + age", smokers)
    assert (fit.n, fit.design.df, fit.aic, fit.deviance) == (1566, 30, None, None)
    assert_allclose(
        [*fit.params, *fit.se],
        [9.88331496917, 2.51862086046, -0.18162127742, 0.66445772925, 0.46446675666, 0.01513642543],
        1e-7,
    )


def test_a_logit_in_a_subset_is_that_of_svyglm(smokers):
    fit = cg.fit("died ~ sex + age", smokers.subset(smokers.to_frame()["age"] >= 50))
    assert_allclose(
        [*fit.params, *fit.se],
        [-8.61397901041, 0.71603026081, 0.13721928262, 0.92051167373, 0.15252652807, 0.01650378664],
        1e-6,
    )


def test_tests_are_near_those_of_r(smokers):
    """R's regTermTest and svychisq have other corrections for the number of clusters."""
    comparison = cg.compare("died ~ sex", "died ~ sex + exercise", smokers)
    assert comparison.method == "Rao-Scott F"
    p_values = [comparison.p_value, cg.test(smokers, "died", "exercise").p_value]
    assert_allclose(np.log(p_values), np.log([0.001276721298, 0.003013274168]), 0.3)


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_weights_give_the_estimates_of_repeated_rows(model, people):
    frame = sampled(people).drop(columns=["stratum", "psu"])
    weighted = cg.fit(model, cg.read(frame, weights="w"))
    repeated = cg.fit(model, frame.loc[frame.index.repeat(frame.w)].reset_index(drop=True))
    assert weighted.n == len(frame)
    assert_allclose(figures(weighted)[:, 0], figures(repeated)[:, 0], 1e-4, 1e-6)


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_errors_are_those_of_the_jackknife_over_clusters(model, people):
    frame = people.assign(psu=np.arange(len(people)) // 10)
    fit = cg.fit(model, cg.read(frame, cluster="psu"))
    # Shrinking each cluster's weight a little gives its influence, which linearisation estimates.
    moved = [
        cg.fit(
            model,
            cg.read(frame.assign(v=1 - 0.01 * (frame.psu == psu)), weights="v", cluster="psu"),
        )
        for psu in range(30)
    ]
    values = np.array([[effect.value for effect in other.each_effect()] for other in moved])
    assert_allclose(fit.effects()["se"], np.sqrt(30 * values.var(axis=0, ddof=1)) / 0.01, 0.03)


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_a_saved_fit_keeps_its_design(model, survey, tmp_path):
    fit = cg.fit(model, survey)
    fit.save(tmp_path / "fit.json")
    loaded = cg.load(tmp_path / "fit.json")
    assert str(loaded) == str(fit)
    assert loaded.design == fit.design
    assert_allclose(figures(loaded), figures(fit))
    assert_allclose(loaded.cov_params(), fit.cov_params())


def test_the_scale_of_the_weights_changes_nothing(people, survey):
    frame = sampled(people)
    scaled = cg.read(frame.assign(w=frame.w * 1234.5), **ROLES)
    first, second = (cg.select(data, order="g, h, x < y < z") for data in (survey, scaled))
    assert first.model == second.model
    assert first.model.graph.has_edge("x", "y")
    assert_allclose(figures(first), figures(second), 1e-6)


def test_copies_of_each_person_add_no_evidence(people):
    frame = people.head(100).assign(person=range(100))
    once, often = (cg.read(pd.concat([frame] * k), cluster="person") for k in (1, 8))
    assert_allclose(*(cg.fit("z ~ y + h", data).se for data in (once, often)))
    for call in (
        lambda data: cg.test(data, "z", "g", "h"),
        lambda data: cg.test(data, "y", "h", "x"),
    ):
        assert call(often).p_value == pytest.approx(call(once).p_value, rel=0.05)
    assert cg.correlation(often, "x", "y").se == pytest.approx(cg.correlation(once, "x", "y").se)
    edges = cg.select(often, order="g, h, x, w < y").model.graph.edges
    assert set(edges) == {("g", "y"), ("x", "y")}


def test_the_steps_of_a_chain_are_correlated(people):
    frame = sampled(people).assign(twin=people.y + people.w / 1000)
    fit = cg.fit(["y ~ g", "twin ~ g"], cg.read(frame, **ROLES), given="g")
    covariance = fit.cov_params()
    assert covariance.loc[("y", "g[T.b]"), ("twin", "g[T.b]")] == pytest.approx(
        fit.se["y", "g[T.b]"] ** 2, rel=0.01
    )


def test_balanced_clusters_have_the_interval_of_their_means():
    rng, psu = np.random.default_rng(0), np.arange(12).repeat(5)
    frame = pd.DataFrame({"psu": psu, "g": psu % 2, "y": rng.normal(rng.normal(size=12)[psu])})
    means = cg.fit("y ~ g", frame.groupby("psu").mean().reset_index(drop=True), vcov="model")
    fit = cg.fit("y ~ g", cg.read(frame, cluster="psu"))
    assert_allclose(fit.conf_int().iloc[1], means.conf_int().iloc[1])


def test_the_whole_analysis_runs_from_the_command_line(people, tmp_path, capsys):
    sampled(people).to_csv(path := tmp_path / "survey.csv", index=False)
    flags = [word for role, name in ROLES.items() for word in (f"--{role}", name)]
    options = ["--order", "g, x < y < z", "--resamples", "4", "--report", str(tmp_path / "r.html")]
    main(["analyse", str(path), *flags, *options])
    assert "y depends on g and x" in capsys.readouterr().out
    page = (tmp_path / "r.html").read_text()
    assert "40 clusters (psu), 10 strata (stratum)" in page
    assert "--cluster psu" in page


@pytest.mark.parametrize(
    "call",
    [
        lambda data: cg.test(data, "g", "h", method="exact"),
        lambda data: cg.compare("y ~ 1", "y ~ x", data, vcov="model"),
        lambda data: cg.select(data, search="exhaustive"),
        lambda data: cg.equal_variances("y ~ g", data, vcov="model"),
        lambda data: cg.joint_binary("[h z]", data),
        lambda data: cg.fit(cg.LatentNormal("x, y"), data, vcov="model").select_zeros(),
    ],
)
def test_what_would_ignore_the_design_is_refused(call, survey):
    with pytest.raises(cg.Error, match="cannot allow for weights"):
        call(survey)


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [("w", -1, "Row 3 of w holds -1"), ("w", None, "Row 3 of w is empty"), ("psu", None, "Row 3")],
)
def test_a_bad_value_in_the_design_is_named(column, value, message, people):
    frame = sampled(people).astype({column: float})
    frame.loc[2, column] = value
    with pytest.raises(cg.DataError, match=message):
        cg.read(frame, **ROLES)


def test_a_weight_of_0_is_a_subset_and_a_lonely_cluster_is_noted(people, survey):
    frame = sampled(people)
    zeroed = cg.read(frame.assign(w=frame.w * (frame.h == "p")), **ROLES)
    subset = survey.subset(survey.to_frame()["h"] == "p")
    assert_allclose(*(figures(cg.fit("y ~ x", data)) for data in (zeroed, subset)))
    figures_by_code = {note.code: note.figures for note in zeroed.remarks}
    assert figures_by_code["weights of 0"] == {"column": "w", "rows": (frame.h != "p").sum()}
    lonely = cg.read(frame.assign(psu=frame.psu * (frame.stratum > 0)), **ROLES)
    assert "lonely clusters" in [note.code for note in lonely.remarks]


@pytest.mark.parametrize("rare", ["a", "z"])
def test_an_empty_cell_hides_no_dependence(rare):
    g, y = (
        np.repeat([rare, "b", "b", "c", "c"], n := [3, 180, 20, 60, 140]),
        np.repeat([0, 0, 1, 0, 1], n),
    )
    data = cg.read({"g": g, "y": y, "w": np.ones(len(g))}, weights="w")
    assert cg.select(data).model.graph.has_edge("g", "y")
    assert cg.compare("y ~ 1", "y ~ g", data).p_value < 1e-10


def test_a_code_for_missing_is_no_weight(people):
    with pytest.raises(cg.DataError, match="Row 1 of w is empty"):
        cg.read(people.assign(w=[9999, *people.w[1:]]), weights="w", na=[9999])


def test_a_variable_that_nobody_in_a_subset_has_is_shown_as_such(people):
    data = cg.read(people.assign(x=people.x.where(people.h == "p")))
    assert "none" in str(data.subset(data.to_frame()["h"] == "q"))


def test_rows_of_one_cluster_are_refused(people, survey):
    frame = survey.to_frame()
    with pytest.raises(cg.DataError, match="all in one cluster"):
        survey.subset((frame.psu == 0) & (frame.stratum == 0))
    with pytest.raises(cg.DataError, match="all in one cluster"):
        cg.read(people.assign(site=1), cluster="site")


def test_a_clustered_table_of_counts_is_its_people(people):
    frame = sampled(people)[["psu", "stratum", "h", "z"]]
    table = frame.value_counts().rename("count").reset_index()
    fits = (
        cg.fit("z ~ h", cg.read(rows, cluster="psu", strata="stratum")) for rows in (frame, table)
    )
    assert_allclose(*map(figures, fits))


def test_a_column_that_is_plainly_a_weight_is_asked_about(people):
    frame = people.assign(pweight=people.w, weight=people.x)
    with pytest.raises(cg.DataError, match="weights='pweight'"):
        cg.read(frame, columns="g, y")
    assert "psu" in cg.read(people.assign(psu=people.x)).continuous
    assert "pweight" in cg.read(frame, weights=False).continuous
    with pytest.raises(cg.DataError, match="rounded sampling weights"):
        cg.read(people[["g", "h"]].assign(k=(1000 * people.w).round()), count="k")


@pytest.mark.parametrize(("values", "n"), [([90, 10, 60, 40], 200), ([0.9, 0.1, 0.6, 0.4], 4)])
def test_an_spss_file_is_read_with_its_weight_by(values, n, tmp_path):
    table = pd.DataFrame(
        {"a": ["quite a long label"] * 2 + ["b"] * 2, "b": [0, 1, 0, 1], "k": values}
    )
    pyreadstat.write_sav(table, path := tmp_path / "table.sav")
    content = path.read_bytes()
    path.write_bytes(content[:76] + struct.pack("<i", 5) + content[80:])  # the label takes 3 slots
    data = cg.read(path)
    assert (data.n, list(data.variables)) == (n, ["a", "b"])


def test_a_dominant_cluster_leaves_an_interval_of_sensible_length():
    rng, cluster = np.random.default_rng(0), np.arange(40).repeat(5)
    x = rng.normal(size=40)[cluster] + 4 * (cluster == 0)
    frame = pd.DataFrame({"x": x, "y": rng.normal(x), "c": cluster, "w": 1 + 9 * (cluster == 0)})
    [effect] = cg.fit("y ~ x", cg.read(frame, weights="w", cluster="c")).effects().itertuples()
    assert effect.lower < 1 < effect.upper < effect.estimate + 12 * effect.se


def test_small_rounded_weights_as_counts_and_more_names_of_designs_are_questioned(people):
    with pytest.raises(cg.DataError, match="rounded sampling weights"):
        cg.read(people.assign(k=10 + people.index % 20), count="k")
    with pytest.raises(cg.DataError, match="weights='PERWT', strata='strata', cluster='psu'"):
        cg.read(people.assign(PERWT=people["w"], strata=people.index % 3, psu=people.index % 9))


def test_the_logit_of_a_two_part_regression_has_the_interval_of_the_logit_alone(people):
    frame = people.assign(some=people["z"] == "yes", town=people.index % 40)
    data = cg.read(frame.assign(spent=frame["w"] * frame["some"]), cluster="town")
    both = cg.fit("spent ~ h", data, family="two-part").effects().iloc[-1]
    alone = cg.fit("some ~ h", data).effects().iloc[0]
    assert list(both[["lower", "upper"]]) == pytest.approx(list(alone[["lower", "upper"]]), 0.03)
