import numpy as np
import pytest
import slow
from hypothesis import given
from notes import note_of
from numpy.testing import assert_allclose

import chaingraph as cg

CAUSES = "poorly_integrated + changed_school"


def test_birchs_models_and_the_additivity_of_deviances():
    data = cg.example("weck")
    assert cg.fit([CAUSES, ".^."], data).deviance == pytest.approx(1.768713, abs=1e-6)
    fit = cg.fit([CAUSES, ".^2"], data)
    assert_allclose(
        [fit.deviance, *(step.deviance for step in fit.steps)],
        [1.922349, 1.768713, 0.153636],
        atol=1e-6,
    )
    assert [fit.df, *(step.df for step in fit.steps)] == [2, 1, 1]


def test_the_reduced_weck_model():
    fit = cg.fit(
        [CAUSES, f"changed_field ~ {CAUSES}"], cg.example("weck"), link="identity", method="ls"
    )
    assert (fit.deviance, fit.df) == (pytest.approx(1.7948, abs=1e-4), 2)
    assert_allclose(fit.effects()["estimate"], [2 * 0.045142, 2 * 0.031231], atol=2e-6)
    assert set(fit.effects()["measure"]) == {"risk difference"}


@given(slow.seeds)
def test_a_chain_that_is_log_linear_has_that_models_fit(rng):
    counts = slow.random_table(rng, 5, sparse=rng.random() < 0.5)
    model, data = cg.Model(slow.text(slow.random_generators(rng, "ABCDE"))), slow.as_data(counts)
    first = model.collapsible_hull("A")
    second = model.collapsible_hull("AB")
    blocks = [block for block in (first, second - first, model.variables - second) if block]
    chain, joint = cg.fit(model.as_chain(blocks), data), cg.fit(model, data)
    assert_allclose(
        [chain.loglik, chain.bic, chain.pearson],
        [joint.loglik, joint.bic, joint.pearson],
        atol=1e-7,
    )
    assert_allclose(chain.expected("ABCDE"), joint.expected("ABCDE"), rtol=1e-6)


def test_an_empty_stratum_is_filled_only_where_the_model_can():
    counts = np.array([5, 7, 3, 9, 8, 2, 0, 0]).reshape(2, 2, 2)
    data = slow.as_data(counts)
    assert (
        list(cg.fit(["[A][B]", "[ABC]"], data).expected("ABC").isna()) == [False] * 6 + [True] * 2
    )
    for step in ("[AC][BC]", "C ~ A + B"):
        filled = cg.fit(["[A][B]", step], data).expected("ABC")[1, 1]
        assert filled[1] / filled[0] == pytest.approx((9 / 3) * (2 / 8) / (7 / 5))


def test_a_late_outcome_does_not_thin_an_early_step(nhefs):
    fit = cg.fit(["[sex]", "quit ~ sex", "gain ~ quit"], nhefs)
    assert [fit.n, *(step.n for step in fit.steps)] == [1629, 1629, 1629, 1566]
    assert fit.bic == pytest.approx(sum(step.bic for step in fit.steps))
    assert (fit.deviance, fit.pearson) == (None, None)
    assert fit.expected("sex quit").sum() == pytest.approx(1629)
    assert note_of(fit.steps[-1], "rows left out").figures["lost"] == 63
    assert len(fit.residuals(nhefs).loc["gain"]) == 1566


def test_a_level_lost_with_its_rows(people):
    people.loc[people["g"] == "a", "z"] = None
    fit = cg.fit(["[g]", "[g z]"], people)
    expected = fit.expected("g z")
    assert expected["a"].isna().all()
    assert_allclose(expected[["b", "c"]], people.groupby(["g", "z"]).size())
    assert note_of(fit.steps[-1], "levels left out").figures["levels"] == ["a"]


def test_an_unmodelled_predictor_is_conditioned_on_and_named(people):
    fit = cg.fit(["y ~ x", "z ~ y + g"], people)
    assert fit.model.given == {"x", "g"}
    assert note_of(fit, "conditional chain").variables == ("g", "x")
    with pytest.raises(cg.Error, match="conditional on x"):
        fit.expected("z")
