from contextlib import nullcontext
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import slow
from hypothesis import given, settings
from notes import codes, note_of
from numpy.testing import assert_allclose
from slow import LETTERS, seeds

import chaingraph as cg
from chaingraph.families.interaction import loglinear
from chaingraph.families.interaction.trees import Tree


def on_trees():
    """Send every piece to the junction tree, as if it were large."""

    def always(piece, data):
        return Tree.of(piece, data.zeros.within(piece.variables, data.sizes).scopes)

    return mock.patch.multiple(loglinear, scaling_tree=always)


def random_case(rng, sparse):
    counts = slow.random_table(rng, rng.integers(3, 6), sparse)
    names = LETTERS[: counts.ndim]
    return slow.random_generators(rng, names), counts, names


@pytest.mark.parametrize("solver", [nullcontext, on_trees])
@pytest.mark.parametrize("sparse", [False, True])
@given(rng=seeds)
def test_the_piecewise_fit_is_the_fit_of_the_full_table(solver, sparse, rng):
    generators, counts, names = random_case(rng, sparse)
    fixed = set(names[: rng.choice([0, 0, 1, 2])])
    with solver():
        fit = cg.fit(slow.text(generators), slow.as_data(counts), given=fixed)
    whole = [*generators, fixed]
    fitted = slow.scale_full_table(whole, counts)
    face, everywhere = fitted > 0, np.ones(counts.shape, bool)
    assert fit.converged
    assert_allclose(fit.expected(names), fitted.ravel(), rtol=1e-6)
    assert_allclose(fit.deviance, slow.deviance(counts, fitted), atol=1e-7)
    assert_allclose(fit.pearson, ((counts - fitted)[face] ** 2 / fitted[face]).sum(), atol=1e-6)
    assert fit.df == face.sum() - slow.rank_on(whole, face)
    assert fit.df_nominal == counts.size - slow.rank_on(whole, everywhere)
    margin = [names[-1], names[0]]
    assert_allclose(
        fit.expected(margin), fitted.sum(slow.outside(margin, counts.ndim)).T.ravel(), rtol=1e-6
    )


@pytest.mark.parametrize("solver", [nullcontext, on_trees])
@given(rng=seeds)
def test_structural_zeros_are_obeyed(solver, rng):
    generators, counts, names = random_case(rng, sparse=False)
    possible, zeros = np.ones(counts.shape, bool), []
    for _ in range(rng.integers(1, 4)):
        cell = {names[a]: int(rng.integers(2)) for a in rng.choice(counts.ndim, 3, replace=False)}
        possible[tuple(cell.get(name, slice(None)) for name in names)] = False
        zeros.append(cell)
    counts *= possible
    with solver():
        fit = cg.fit(slow.text(generators), slow.as_data(counts, structural_zeros=zeros))
    assert_allclose(
        fit.expected(names), slow.scale_full_table(generators, counts, possible).ravel(), rtol=1e-6
    )
    assert fit.n_params == slow.rank_on(generators, possible) - 1
    assert fit.df == fit.df_nominal == possible.sum() - fit.n_params - 1
    assert "empty margins" not in codes(fit)


@pytest.mark.parametrize("solver", [nullcontext, on_trees])
@settings(max_examples=25)
@given(rng=seeds)
def test_odds_ratios_match_a_poisson_regression(solver, rng):
    generators, counts, names = random_case(rng, sparse=False)
    fixed = set(names[: rng.choice([0, 2])])
    with solver():
        effects = cg.fit(slow.text(generators), slow.as_data(counts), given=fixed).effects()
    fitted = slow.scale_full_table([*generators, fixed], counts).ravel()
    x = slow.model_matrix([*generators, fixed], counts.shape)
    covariance = x @ np.linalg.pinv(x.T @ (x * fitted[:, None]), 1e-10) @ x.T
    for row in effects.itertuples():
        cell = {part[0]: int(part[-1]) for part in row.where.split(", ") if part}
        contrast = np.zeros(counts.shape)
        for u, first in [(int(row.outcome[0]), 1), (0, -1)]:
            for v, second in [(int(row.contrast[0]), 1), (0, -1)]:
                corner = cell | {row.response: u, row.variable: v}
                contrast[tuple(corner.get(name, 0) for name in names)] = first * second
        value = contrast.ravel() @ np.log(fitted)
        se = np.sqrt(contrast.ravel() @ covariance @ contrast.ravel())
        assert_allclose(
            np.log([row.estimate, row.upper]), [value, value + 1.959964 * se], atol=1e-5
        )


@given(seeds)
def test_a_collapsible_margin_can_be_fitted_alone(rng):
    generators, counts, names = random_case(rng, sparse=False)
    model, data = cg.Model(slow.text(generators)), slow.as_data(counts)
    margin = sorted(model.collapsible_hull(rng.choice(list(names), 2).tolist()))
    alone = cg.fit(model.restrict(margin), data).expected(margin)
    assert_allclose(
        alone,
        slow.scale_full_table(generators, counts).sum(slow.outside(margin, counts.ndim)).ravel(),
    )


def test_weck_margin_of_a_fit_that_does_not_collapse():
    data, margin = cg.example("weck"), ["poorly_integrated", "changed_school"]
    fit = cg.fit("changed_field * (poorly_integrated + changed_school)", data)
    assert fit.expected(margin)["yes", "yes"] == pytest.approx(41.8126, abs=1e-4)
    assert cg.fit(fit.model.restrict(margin), data).expected(margin)["yes", "yes"] == pytest.approx(
        40.6762, abs=1e-4
    )


def test_admissions_match_the_published_fit():
    fit = cg.fit("[admission department][gender department]", cg.example("admissions"))
    assert (round(fit.deviance, 2), round(fit.pearson, 2), fit.df) == (21.74, 19.94, 6)
    assert fit.p_value == fit.p_chi2
    residuals = fit.residuals(cg.example("admissions"))
    assert (residuals["deviance"] ** 2).sum() == pytest.approx(fit.deviance)
    assert (residuals["pearson"] ** 2).sum() == pytest.approx(fit.pearson)
    assert residuals["pearson"].abs().idxmax() == ("female", "A", "rejected")


def test_an_empty_margin_is_named_and_costs_degrees_of_freedom():
    fit = cg.fit(".^2", cg.example("titanic", structural_zeros=()))
    assert (fit.df, fit.df_nominal, fit.p_value) == (10, 13, None)
    assert note_of(fit, "empty margins").figures["cells"] == ["age = child, class = crew"]
    row = fit.effects().query("response == 'age' and contrast == 'crew vs 1st'").iloc[0]
    assert row.estimate == 0
    assert np.isnan(row.upper)


@pytest.mark.parametrize("solver", [nullcontext, on_trees])
def test_habermans_zeros_are_found_though_no_margin_is_empty(solver):
    with solver():
        fit = cg.fit(".^2", slow.as_data(np.array([0, 4, 7, 9, 5, 6, 11, 0]).reshape(2, 2, 2)))
    assert (fit.df, fit.df_nominal, fit.p_chi2) == (0, 1, None)
    assert note_of(fit, "hidden zeros").figures["cells"] == 2


def test_cases_and_counts_give_the_same_fit():
    frame = cg.example("titanic").to_frame()
    cases = frame.loc[frame.index.repeat(frame.pop("count"))]
    fits = [cg.fit(".^2", data) for data in (cases, cg.example("titanic", structural_zeros=()))]
    assert fits[0].bic == pytest.approx(fits[1].bic)
    assert fits[0].df == fits[1].df


def test_a_ring_too_large_for_its_table():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(np.cumsum(rng.random((500, 60)) < 0.3, axis=1) % 2).add_prefix("v")
    fit = cg.fit("".join(f"[v{i} v{(i + 1) % 60}]" for i in range(60)), frame)
    assert (fit.n_params, fit.deviance, fit.converged) == (120, None, True)
    for pair in (["v0", "v59"], ["v30", "v31"]):
        assert_allclose(fit.expected(pair), frame.groupby(pair).size())
    assert fit.expected("v0 v30").sum() == pytest.approx(500)
    assert len(fit.effects().dropna()) == 60


def test_a_saturated_model_needs_only_the_occupied_cells():
    frame = pd.DataFrame(np.random.default_rng(0).integers(2, size=(50, 70))).add_prefix("v")
    fit = cg.fit(".^.", frame)
    assert (fit.loglik, fit.n_params) == (pytest.approx(-50 * np.log(50)), 2**70 - 1)
    assert "Empty margins" in str(fit.summary())


def test_many_given_variables_need_only_the_occupied_strata():
    frame = pd.DataFrame(np.random.default_rng(0).integers(2, size=(400, 41))).add_prefix("v")
    others = list(frame.columns[1:])
    fit = cg.fit("".join(f"[v0 {name}]" for name in others), frame, given=others)
    logistic = cg.fit("v0 ~ .", frame)
    assert fit.loglik == pytest.approx(logistic.loglik)
    assert_allclose(fit.effects()["upper"], logistic.effects()["upper"])


def test_a_piece_too_large_is_refused():
    frame = pd.DataFrame(np.random.default_rng(0).integers(2, size=(50, 40))).add_prefix("v")
    with pytest.raises(cg.TooLargeError, match="smaller pieces"):
        cg.fit(".^2", frame)


def test_discrete_responses_to_a_continuous_variable(people):
    """Cox and Wermuth (3.10): without the edge between them it is two logistic regressions."""
    fit = cg.fit("[z y][h y]", people, given="y")
    apart = [cg.fit(f"{name} ~ y", people) for name in "hz"]
    assert fit.loglik == pytest.approx(sum(one.loglik for one in apart))
    assert_allclose(fit.effects()["lower"], [one.effects()["lower"][0] for one in apart])
    people["hz"] = people["h"] + people["z"]
    assert cg.fit("[z h y]", people, given="y").loglik == pytest.approx(
        cg.fit("hz ~ y", people).loglik
    )
