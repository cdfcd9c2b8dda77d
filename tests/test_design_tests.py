"""Tests of fit, EM and residuals under a design, against the obvious methods."""

import pickle

import numpy as np
import pandas as pd
import pytest
from notes import codes
from numpy.testing import assert_allclose
from scipy import stats

import chaingraph as cg

ROLES = {"weights": "v", "strata": "stratum", "cluster": "psu"}
TESTED = [
    "[g h][h z]",
    "[g h][h z][g z]",
    "z ~ g + h",
    cg.Regression("z ~ g + h", link="probit"),
    "[g y][x y][h z]",
    ["[g][h]", "z ~ h"],
    ["[g]", "x ~ g", "y ~ x"],
]
INCOMPLETE = ["[g h][h z]", "[x y][g y]", ["[g h]", "z ~ h"], ["[g]", "[x]", "y ~ x + g"]]


def sampled(frame):
    row = np.arange(len(frame))
    return frame.assign(stratum=row % 5, psu=row // 5 % 6, v=1.0 + row % 7)


def copied(frame, copies):
    return cg.read(pd.concat([frame.assign(person=range(len(frame)))] * copies), cluster="person")


def figures(fit):
    return fit.effects()[["estimate", "se", "lower", "upper"]].to_numpy()


@pytest.fixture
def survey(people):
    return cg.read(sampled(people), **ROLES)


@pytest.fixture
def holed(people):
    rng = np.random.default_rng(0)
    return people.assign(**{n: people[n].where(rng.random(len(people)) < 0.8) for n in "hxy"})


@pytest.fixture
def items():
    rng = np.random.default_rng(0)
    chances = np.where(rng.random(30).repeat(12) < rng.random(360), 0.8, 0.2)
    frame = pd.DataFrame(rng.random((360, 4)) < chances[:, None], columns=list("abcd"))
    return frame.assign(psu=np.arange(360) // 12, v=1.0 + np.arange(360) % 3)


CLASSES = {"model": "[U a][U b][U c][U d]", "latent": {"U": 2}, "starts": 2}


def test_a_two_by_two_table_has_the_t_test_of_its_clusters_scores(people):
    frame = people.assign(psu=np.arange(len(people)) // 10)
    h, z = (1.0 * (frame[name] == frame[name][0]) for name in "hz")
    totals = ((h - h.mean()) * (z - z.mean())).groupby(frame.psu).sum()
    fit = cg.fit("[h][z]", cg.read(frame, cluster="psu"))
    assert fit.p_value == pytest.approx(stats.ttest_1samp(totals, 0).pvalue)
    assert (fit.deviance, fit.df) == (pytest.approx(cg.fit("[h][z]", people).deviance), 1)


@pytest.mark.parametrize("model", TESTED, ids=str)
def test_copies_of_each_person_leave_the_test_of_fit_alone(model, people):
    plain, often = cg.fit(model, people), cg.fit(model, copied(people, 3))
    assert (often.deviance, often.df) == (pytest.approx(3 * plain.deviance), plain.df)
    assert often.p_value == pytest.approx(cg.fit(model, copied(people, 1)).p_value, rel=1e-3)
    assert stats.norm.isf(often.p_value) == pytest.approx(stats.norm.isf(plain.p_chi2), 0.3, 0.3)


@pytest.mark.parametrize(
    ("model", "saturated"),
    [
        ("[g h][h z]", "[g h z]"),
        ("[g y][x y]", "[g x y]"),
        (cg.Regression("z ~ g + h", link="probit"), cg.Model("[g h z]", given="g, h")),
    ],
    ids=str,
)
def test_the_test_of_fit_is_the_same_wherever_it_is_asked_for(model, saturated, survey, tmp_path):
    fit = cg.fit(model, survey)
    assert pickle.loads(pickle.dumps(fit)).p_value == pytest.approx(fit.p_value)
    assert cg.compare(model, saturated, survey).p_value == pytest.approx(fit.p_value)
    assert cg.diagnose(fit, survey).p_value == fit.p_value
    fit.save(tmp_path / "fit.json")
    assert cg.load(tmp_path / "fit.json").p_value == fit.p_value
    assert "(Rao-Scott)" in str(fit)


def test_a_table_too_large_to_test_says_so(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).integers(2, size=(50, 12))).add_prefix("q")
    fit = cg.fit("".join(f"[{name}]" for name in frame), copied(frame, 2))
    fit.save(tmp_path / "fit.json")
    for one in (fit, cg.load(tmp_path / "fit.json")):
        assert one.p_value is None
        assert "no test under design" in codes(one)


def test_an_empty_cell_hides_neither_of_two_edges():
    rng = np.random.default_rng(0)
    a, c, d = rng.integers(2, size=(3, 200))
    frame = pd.DataFrame({"a": c * d, "b": a, "c": c, "d": c * d})
    for smaller in ("[a][b][c][d]", "[c][d][a][b]"):
        assert cg.compare(smaller, "[a b][c d]", copied(frame, 2)).p_value < 1e-6


@pytest.mark.parametrize("model", INCOMPLETE, ids=str)
def test_em_has_the_estimates_of_repeated_rows_and_the_errors_of_the_jackknife(model, holed):
    frame = holed.assign(psu=np.arange(len(holed)) // 30, v=1 + np.arange(len(holed)) % 3)

    def fitted(weights):
        data = cg.read(frame.assign(v=weights), weights="v", cluster="psu")
        return cg.fit(model, data, missing="em")

    fit, repeated = fitted(frame.v), frame.loc[frame.index.repeat(frame.v)].reset_index(drop=True)
    plain = cg.fit(model, holed, missing="em")
    assert (fit.n, fit.em.incomplete) == (plain.n, plain.em.incomplete)
    assert_allclose(
        fit.params, cg.fit(model, repeated.drop(columns="psu"), missing="em").params, 1e-4, 1e-6
    )
    moved = np.array([fitted(frame.v * (1 - 0.02 * (frame.psu == k))).params for k in range(10)])
    assert_allclose(fit.se, np.sqrt(10 * moved.var(axis=0, ddof=1)) / 0.02, 0.03)
    jackknife = 10 * np.cov(moved.T) / 0.02**2
    assert_allclose(
        fit.cov_params() / np.outer(fit.se, fit.se), jackknife / np.outer(fit.se, fit.se), atol=0.05
    )


@pytest.mark.parametrize("model", INCOMPLETE, ids=str)
def test_em_with_one_slight_row_incomplete_is_the_ordinary_fit(model, people):
    frame = sampled(people)
    frame.loc[0, ["h", "x", "v"]] = None, np.nan, 1e-6
    by_em, ordinary = (cg.fit(model, cg.read(frame, **ROLES), missing=m) for m in ("em", "drop"))
    assert by_em.em.incomplete == 1
    assert_allclose(figures(by_em)[:, :2], figures(ordinary)[:, :2], 1e-3, 1e-5)


@pytest.mark.parametrize("model", INCOMPLETE, ids=str)
def test_an_em_fit_is_tested_checked_and_saved(model, holed, tmp_path):
    once, fit = (cg.fit(model, copied(holed, k), missing="em") for k in (1, 3))
    assert 0 < fit.p_value == pytest.approx(once.p_value, rel=0.05)
    assert cg.diagnose(fit, copied(holed, 3)).p_value == fit.p_value
    fit.save(tmp_path / "fit.json")
    assert str(cg.load(tmp_path / "fit.json")) == str(fit)


@pytest.mark.parametrize(
    "call",
    [
        lambda data: cg.compare("[g h][h z]", "[g h z]", data, missing="em"),
        lambda data: cg.test(data, "z", "g", "h", missing="em"),
        lambda data: cg.test(data, "y", "h", "x", missing="em"),
        lambda data: cg.equal_variances("y ~ g + x", data),
        lambda data: cg.equal_variances("[g y]", data),
        lambda data: cg.fit(cg.LatentNormal("x, y, z"), data).test_zeros([("x", "z")]),
        lambda data: cg.fit(cg.LatentNormal("h, y, z", method="pairwise"), data).test_zeros(
            [("h", "y")]
        ),
    ],
)
def test_copies_add_no_evidence_and_single_people_give_the_usual_test(call, holed):
    plain, once, often = (
        call(data).p_value for data in (holed, copied(holed, 1), copied(holed, 3))
    )
    assert often == pytest.approx(once, rel=0.05)
    assert stats.norm.isf(once) == pytest.approx(stats.norm.isf(plain), 0.3, 0.3)


def test_latent_classes_have_the_errors_of_the_jackknife(items):
    def fitted(weights):
        return cg.fit(data=cg.read(items.assign(v=weights), weights="v", cluster="psu"), **CLASSES)

    items["psu"] //= 3
    moved = [fitted(items.v * (1 - 0.02 * (items.psu == k))).profiles() for k in range(10)]
    spread = np.std([table["estimate"] for table in moved], axis=0, ddof=1)
    assert_allclose(fitted(items.v).profiles()["se"], np.sqrt(10) * spread / 0.02, 0.03)


def test_latent_classes_have_a_test_of_fit(items):
    items = items[list("abcd")]
    plain, often = (cg.fit(data=data, **CLASSES) for data in (items, copied(items, 3)))
    assert often.df == plain.df
    assert often.p_value == pytest.approx(stats.chi2.sf(plain.pearson, plain.df), abs=0.05)


def test_each_stratum_is_tested_as_a_subset(survey):
    strata = cg.test(survey, "y", "x", "h", by_stratum=True).strata
    alone = cg.test(survey.subset(survey.to_frame()["h"] == "q"), "y", "x")
    assert (strata["n"][1], strata["p_value"][1]) == (alone.n, pytest.approx(alone.p_value))


def test_copies_leave_the_chosen_zeros_and_the_errors_by_pairs_alone(people):
    model = cg.LatentNormal("h, x, y, z", method="pairwise")
    plain, often = (cg.fit(model, data) for data in (people, copied(people, 5)))
    assert_allclose(often.correlation_se, plain.correlation_se, 0.02)
    assert often.select_zeros().zeros == plain.select_zeros().zeros


def test_residuals_are_weighted_and_as_large_as_the_design_warrants(people, survey):
    cells, frame = cg.fit("[g][z]", survey).residuals(survey), sampled(people)
    assert_allclose(cells["observed"], frame.groupby(["g", "z"]).v.sum() / frame.v.mean())
    plain, often = (cg.fit("[g][z]", d).residuals(d) for d in (people, copied(people, 4)))
    assert_allclose(often[["pearson", "deviance"]], plain[["pearson", "deviance"]], 0.01)
    assert cg.plots.mosaic(cg.fit("[g][z]", survey), survey).patches


def test_copies_do_not_shorten_the_intervals_of_the_curves(people):
    def lengths(data):
        [lines] = cg.plots.curves("z ~ y", data, links="logit").collections
        return np.ptp(np.array(lines.get_segments())[:, :, 1], axis=1)

    assert_allclose(lengths(copied(people, 4)), lengths(people), 0.02)


@pytest.mark.parametrize("model", ["[h x y]", "[h x][h y]", "[h x y][g x]"])
def test_a_group_with_slight_weights_has_its_own_variances(model, people):
    def fitted(weight):
        frame = people.assign(v=np.where(people.h == "p", weight, 1))
        return cg.fit(model, cg.read(frame, weights="v"), variance="heterogeneous")

    slight = fitted(1e-3)
    assert slight.converged
    assert np.isfinite(figures(slight)).all()
    assert slight.p_value is not None or not slight.df
    if "g" not in model:  # each group's fit is then its own, whatever the weights
        assert_allclose(slight.covariance(h="p"), fitted(1).covariance(h="p"))


def test_an_analysis_by_em_finds_no_edge_in_copies(holed):
    data = copied(holed[["g", "h", "x", "y"]].head(150), 6)
    analysis = cg.analyse(data, order="g, h, x < y", missing="em", resamples=2)
    fit, edges = analysis.fit, analysis.edges
    assert (fit.n, fit.design.clusters) == (900, 150)
    assert set(fit.graph.predecessors("y")) == {"g", "x"}
    alone = cg.fit("y ~ x", data).effects()
    crude = edges.set_index(["response", "variable"])["crude_lower"]
    assert crude["y", "x"] == pytest.approx(alone["lower"].item())
    assert "Rao-Scott" in analysis.to_html()
