from itertools import product
from unittest import mock

import numpy as np
import pytest
import slow
from hypothesis import given
from scipy import special, stats

import chaingraph as cg
from chaingraph.families.workspace import Workspace
from chaingraph.inference import nulls, simulation
from chaingraph.numerics.exact.shuffling import shuffled
from chaingraph.numerics.tables.table import Table
from chaingraph.structure.pieces import pieces


def briefly():
    """Skip the simulation, for tests that do not look at its result."""
    return mock.patch(
        "chaingraph.inference.comparison.simulate", return_value=simulation.Simulated(1.0, 0, False)
    )


@pytest.mark.parametrize("sparse", [False, True])
@given(rng=slow.seeds)
def test_the_test_in_the_margin_is_the_test_in_the_full_table(sparse, rng):
    counts = slow.random_table(rng, 5, sparse)
    smaller, fixed = slow.random_generators(rng, "ABCDE"), set("AB"[: rng.choice([0, 0, 2])])
    larger = [*smaller, set(rng.choice(list("ABCDE"), rng.integers(2, 4), replace=False).tolist())]
    with briefly():
        test = cg.compare(slow.text(smaller), slow.text(larger), slow.as_data(counts), given=fixed)
    low, high = (slow.scale_full_table([*g, fixed], counts) for g in (smaller, larger))
    face = low > 0
    assert test.statistic == pytest.approx(
        slow.deviance(counts, low) - slow.deviance(counts, high), abs=1e-6
    )
    assert test.df == slow.rank_on([*larger, fixed], face) - slow.rank_on([*smaller, fixed], face)
    assert test.pearson == pytest.approx(((high - low)[face] ** 2 / low[face]).sum(), abs=1e-6)
    models = [cg.Model(slow.text([*g, fixed] if fixed else g)) for g in (smaller, larger)]
    differing = set().union(*(models[1].generators - models[0].generators))
    valid = (set(s) for s in slow.subsets("ABCDE") if all(m.is_collapsible(s) for m in models))
    assert test.margin == min((s for s in valid if s >= differing), key=len)


def test_figure_1b_is_a_test_in_three_variables():
    data = slow.as_data(np.random.default_rng(0).integers(5, 40, (2,) * 6))
    test = cg.compare("[ABC][CD][DEF]", "[ABC][CDF][DEF]", data)
    assert test.margin == set("CDF")
    assert test.statistic == pytest.approx(cg.fit("[CD][DF]", data).deviance)
    assert test.p_value == test.p_chi2


def test_the_summary_names_the_margin_of_the_test():
    test = cg.compare("[AB][C]", "[AB][BC]", slow.as_data(np.full((2, 2, 2), 30)))
    assert "the margin of B and C" in str(test)


def exact_p_value(generators, counts, tables):
    """Weigh every table that has the same margins by its hypergeometric probability."""
    fitted = slow.scale_full_table(generators, counts)
    tables = [table for table in tables if table.min() >= 0]
    weights = np.array([np.exp(-special.gammaln(table + 1).sum()) for table in tables])
    reached = [
        slow.deviance(table, fitted) >= slow.deviance(counts, fitted) - 1e-8 for table in tables
    ]
    return weights @ reached / weights.sum()


CROSS = np.array([[1, -1], [-1, 1]])


def test_a_sparse_independence_is_tested_exactly():
    counts = np.array([[[3, 1], [0, 2]], [[2, 0], [1, 3]], [[1, 2], [1, 1]]])
    moves = product(range(-3, 4), repeat=3)
    exact = exact_p_value(
        ["AB", "AC"], counts, (counts + np.multiply.outer(k, CROSS) for k in moves)
    )
    test = cg.compare("[AB][AC]", "[ABC]", slow.as_data(counts))
    assert test.method == "exact"
    assert test.p_value == pytest.approx(exact, abs=0.02)
    assert exact - test.p_chi2 > 0.05
    as_regressions = cg.compare("B ~ A", "B ~ A*C", slow.as_data(counts))
    assert (as_regressions.method, as_regressions.p_value) == (
        "exact",
        pytest.approx(exact, abs=0.03),
    )


def test_no_three_factor_interaction_is_tested_given_its_margins():
    counts = np.array([[[3, 1], [0, 2]], [[1, 2], [3, 1]], [[1, 2], [1, 1]], [[2, 1], [1, 2]]])
    moves = (k for k in product(range(-3, 4), repeat=4) if not sum(k))
    exact = exact_p_value(
        ["AB", "AC", "BC"], counts, (counts + np.multiply.outer(k, CROSS) for k in moves)
    )
    test = cg.compare(".^2", ".^.", slow.as_data(counts))
    assert test.method == "markov chain"
    assert test.p_value == pytest.approx(exact, abs=0.05)
    assert exact - test.p_chi2 > 0.1


def test_the_chain_gets_round_structural_zeros():
    """Off the diagonal of a 3 × 3 table, no move on four cells is possible."""
    counts = np.array([[0, 4, 1], [1, 0, 3], [3, 2, 0]])
    data = slow.as_data(counts, structural_zeros=[{"A": i, "B": i} for i in range(3)])
    turn = np.array([[0, 1, -1], [-1, 0, 1], [1, -1, 0]])
    tables = [counts + k * turn for k in range(-3, 2)]
    weights = np.array([np.exp(-special.gammaln(table + 1).sum()) for table in tables])
    fitted = slow.scale_full_table(["A", "B"], counts, counts > 0)
    reached = [
        slow.deviance(table, fitted) >= slow.deviance(counts, fitted) - 1e-8 for table in tables
    ]
    test = cg.compare("[A][B]", "[AB]", data)
    assert test.df == 1
    assert test.p_value == pytest.approx(weights @ reached / weights.sum(), abs=0.05)


@pytest.mark.parametrize("scale", [1, 10_000])
def test_shuffled_tables_are_hypergeometric(scale):
    margins = [
        Table({name: np.arange(2)}, scale * np.array(counts))
        for name, counts in [("A", [6.0, 4.0]), ("B", [3.0, 7.0])]
    ]
    rng, start = np.random.default_rng(0), Table({}, np.array([10.0 * scale]))
    corners = [
        shuffled(start, margins, rng).dense("AB", {"A": 2, "B": 2})[0, 0] for _ in range(1000)
    ]
    law = stats.hypergeom(10 * scale, 6 * scale, 3 * scale)
    assert np.mean(corners) == pytest.approx(law.mean(), abs=0.1 * law.std())
    assert np.std(corners) == pytest.approx(law.std(), rel=0.1)


def test_linear_regressions_get_the_f_test(people):
    test = cg.compare("w ~ 1", "w ~ g", people, vcov="model")
    assert test.p_value == pytest.approx(
        stats.f_oneway(*(w for _, w in people.groupby("g")["w"])).pvalue
    )


def test_the_pain_likelihood_ratio_is_bootstrapped_reproducibly():
    with mock.patch.dict(simulation.EFFORT, bootstrap=(60, 10)):
        tests = [
            cg.compare("success ~ stage", "success ~ stage + I(stage**2)", cg.example("pain"))
            for _ in range(2)
        ]
    assert tests[0].method == "bootstrap"
    assert tests[0].p_value == tests[1].p_value == pytest.approx(tests[0].p_chi2, abs=0.25)
    with briefly():
        assert cg.compare(
            "success ~ 1", "success ~ stage", cg.example("pain")
        ).statistic == pytest.approx(7.5426, abs=1e-4)


def test_rivals_share_their_rows(nhefs):
    test = cg.compare("died ~ age", "died ~ age + gain", nhefs)
    rows = nhefs.to_frame().dropna()
    assert test.n == 1566
    assert test.statistic == pytest.approx(
        2 * (cg.fit("died ~ age + gain", rows).loglik - cg.fit("died ~ age", rows).loglik)
    )


def test_chains_are_compared_step_by_step():
    data, causes = cg.example("weck"), "poorly_integrated + changed_school"
    for larger in (["poorly_integrated*changed_school", ".^."], ".^."):
        test = cg.compare([causes, f"changed_field ~ {causes}"], larger, data)
        assert (test.statistic, test.df) == (pytest.approx(1.922349, abs=1e-6), 2)


def test_equal_models_have_nothing_to_test(people):
    test = cg.compare("[g h]", "g*h", people)
    assert (test.statistic, test.df, test.p_value, test.p_chi2) == (0, 0, None, None)


@pytest.mark.parametrize(
    ("smaller", "larger", "message"),
    [
        ("[g h][z]", "[g][h z]", "not nested"),
        ("y ~ x + g", "y ~ x", "has the term g"),
        ("[g h]", "[g h][h z]", "Only one of the models has z"),
        ("y ~ x", "log(y) ~ x + g", "scale of the response"),
        (["[g][h]", "[g h z]"], ["[g][z]", "[g h z]"], "same blocks"),
    ],
)
def test_models_that_cannot_be_compared(people, smaller, larger, message):
    with pytest.raises(cg.ModelError, match=message):
        cg.compare(smaller, larger, people)


def test_draws_with_fixed_margins_have_the_statistics_of_full_refits():
    data = cg.example("weck")
    names = " ".join(data.variables)
    smaller, larger = (cg.fit(text, data).model for text in (".^1", f"[{names}]"))
    method, draws = nulls.null_draws(smaller, larger, Workspace(data))
    margins = [data.table.margin(piece.variables) for piece in pieces(smaller)]
    stream, rng = draws(np.random.default_rng(3)), np.random.default_rng(3)
    assert method == "exact"
    batch = next(nulls._shuffled(data.table.margin([]), margins, rng))
    for index in range(min(5, batch.count)):
        refitted = cg.fit(smaller, data.with_rows(batch.table(index))).deviance
        assert next(stream)[0] == pytest.approx(refitted)
