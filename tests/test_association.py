"""Scores in generators, held against a Poisson regression on the cells."""

import json
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
import slow
from hypothesis import given, settings
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import softmax, xlogy

import chaingraph as cg
from chaingraph.cli import main
from chaingraph.structure.terms import Term

LEVELS = {"a": ["low", "mid", "high"], "b": [2, 3, 5, 9], "c": [-1.5, 0.0, 4.0], "d": [0, 5]}
SCORES = LEVELS | {"a": [1, 2, 3]}
UNIFORM, ROWS = "[a][b][score(a) score(b)]", "[a][b][a score(b)]"
BOTH = "[a score(b)][score(a) b]"

# Midtown Manhattan: parents' status by mental health.
MIDTOWN = [[64, 94, 58, 46], [57, 94, 54, 40], [57, 105, 65, 60], [72, 141, 77, 94]]
MIDTOWN += [[36, 97, 54, 78], [21, 71, 54, 71]]


def cells_of(names="abc", seed=0, mean=12):
    cells = pd.DataFrame(product(*(LEVELS[name] for name in names)), columns=list(names))
    rng = np.random.default_rng(seed)
    return cells.assign(n=1 + rng.poisson(mean * rng.lognormal(0, 0.4, len(cells))))


def read(cells, **options):
    ordinal = {name: LEVELS[name] for name in cells if name in LEVELS}
    return cg.read(cells, count="n" if "n" in cells else None, ordinal=ordinal, **options)


def score(cells, name):
    return cells[name].map(dict(zip(LEVELS[name], SCORES[name], strict=True))).to_numpy(float)


def columns(cells, terms):
    """Every product that the terms bring, with no care for those that are aliased."""
    found = []
    for term in terms:
        whole = [[1.0 * (cells[n] == k).to_numpy() for k in LEVELS[n]] for n in term.discrete]
        lines = [[np.ones(len(cells)), score(cells, name)] for name in term.scored]
        found += [np.prod([np.ones(len(cells)), *f], axis=0) for f in product(*whole, *lines)]
    return np.column_stack(found)


def poisson(matrix, counts):
    """The means, coefficients and their covariance, by iteratively reweighted least squares."""
    means = counts + 0.5
    for _ in range(30):
        root, working = np.sqrt(means), np.log(means) + counts / means - 1
        inverse = np.linalg.pinv(matrix * root[:, None], 1e-11)
        means = np.exp(matrix @ (values := inverse @ (working * root)))
    return means, values, inverse @ inverse.T


def by_poisson(model, cells):
    """The fitted counts, the deviance and its df."""
    matrix, counts = columns(cells, [*model.terms, Term(model.given)]), cells["n"].to_numpy(float)
    means = poisson(matrix, counts)[0]
    deviance = 2 * xlogy(counts, counts / means).sum()
    return means, deviance, len(cells) - np.linalg.matrix_rank(matrix)


def random_model(rng, names="abcd"):
    chosen = [rng.permutation(list(names))[: rng.integers(2, 4)] for _ in range(rng.integers(1, 4))]
    chosen += [[name] for name in names]
    words = ([f"score({n})" if rng.random() < 0.5 else n for n in each] for each in chosen)
    return cg.Model("".join(f"[{' '.join(generator)}]" for generator in words))


def test_the_midtown_table_has_the_fit_that_glm_gives_in_r():
    cells = pd.DataFrame(product(range(6), range(4)), columns=["ses", "mental"])
    data = cg.read(cells.assign(n=np.ravel(MIDTOWN)), count="n")
    fit = cg.fit("[ses][mental][score(ses) score(mental)]", data)
    assert (round(fit.deviance, 3), fit.df, round(fit.pearson, 3)) == (9.895, 14, 9.732)
    [row] = fit.effects().itertuples()
    assert (row.outcome, row.contrast) == ("per unit of score", "per unit")
    assert_allclose([np.log(row.estimate), row.se], [0.091, 0.015], atol=5e-4)
    assert "per unit of score" in str(fit.summary())
    assert json.loads(json.dumps(fit.to_dict()))["df"] == 14


@settings(max_examples=12)
@given(slow.seeds)
def test_any_model_is_the_poisson_regression(rng):
    model, cells = random_model(rng), cells_of("abcd", rng)
    assert cg.Model(str(model)) == model
    means, _, df = by_poisson(model, cells)
    assert model.dimension({name: len(LEVELS[name]) for name in "abcd"}) == len(cells) - 1 - df
    fit = cg.fit(model, data := read(cells), given=list("abcd"[: rng.integers(3)]))
    means, deviance, df = by_poisson(fit.model, cells)
    assert (fit.deviance, fit.df) == (pytest.approx(deviance), df)
    assert fit.pearson == pytest.approx(((cells["n"] - means) ** 2 / means).sum())
    assert len(fit.canonical()) == fit.n_params
    assert cg.fit(str(fit.model), data, given=fit.model.given).model == fit.model


@settings(max_examples=12)
@given(slow.seeds)
def test_a_model_collapses_exactly_when_the_margin_has_the_same_fit(rng):
    model, cells = random_model(rng, "abc"), cells_of("abc", rng)
    cells["n"] *= 1 + (score(cells, "a") * score(cells, "b") + score(cells, "c") > 8)
    means, free = by_poisson(model, cells)[0], [set("abc")]
    for names in map(list, [*"abc", *combinations("abc", 2)]):
        margin = cells.assign(fitted=means).groupby(names, as_index=False)[["n", "fitted"]].sum()
        alone = by_poisson(model.restrict(names), margin)[0]
        same = np.allclose(alone, margin["fitted"], rtol=1e-10, atol=0)
        assert model.is_collapsible(names) == same
        free += [set(names)] * same
    for names in map(set, [*"abc", *combinations("abc", 2)]):
        assert model.collapsible_hull(names) == min((s for s in free if names <= s), key=len)


def test_a_boundary_that_is_joined_only_by_scores_is_named():
    model = cg.Model("[a c][b c][score(a) score(b)]")
    assert "only by its scores" in str(model.collapsibility("a, b"))
    assert model.as_chain("a, b < c") is None
    assert not model.is_graphical
    path = cg.Model(f"{UNIFORM}[b score(c)][c]")
    assert path.implies("a", "c", "b")
    assert not path.implies("a", "c")
    assert path.independences() == cg.Model("[a b][b c]").independences()
    assert path.as_chain("a < b < c").as_loglinear() == path


def test_effects_and_canonical_parameters_are_the_poisson_coefficients():
    cells = cells_of("ab")
    a, b = (score(cells, name) - SCORES[name][0] for name in "ab")
    main_effects = columns(cells, cg.Model("[a][b]").terms)
    for model, added in {
        UNIFORM: [a * b],
        ROWS: [(a == 1) * b, (a == 2) * b],
        BOTH: [(a == 1) * b, (a == 2) * b, a * (b == 3), a * (b == 7)],
    }.items():
        fit = cg.fit(model, read(cells))
        _, values, covariance = poisson(np.column_stack([*added, main_effects]), cells["n"].values)
        expected = np.column_stack([values, np.sqrt(covariance.diagonal())])[: len(added)]
        found = fit.canonical().tail(len(added))
        assert_allclose(found[["estimate", "se"]], expected, rtol=1e-6)
        effects = fit.effects()
        if model == BOTH:
            assert len(effects) == 6
            assert "per unit of score" not in set(effects["outcome"])
        else:
            assert_allclose(np.c_[np.log(effects["estimate"]), effects["se"]], expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("model", "formula"),
    [
        ("[c score(a) score(b)]", "c ~ x*z"),
        ("[d score(b)][d a]", "d ~ a + z"),
        ("[d a score(b)]", "d ~ a*z"),
    ],
)
def test_a_conditional_model_has_the_coefficients_of_a_regression_on_numbers(model, formula):
    cells = cells_of("ab" + formula[0])
    fit = cg.fit(model, read(cells), given="a, b")
    numbers = cells.assign(x=score(cells, "a"), z=score(cells, "b"))
    data = cg.read(
        numbers, count="n", continuous=["x", "z"], discrete=[formula[0]], levels={"a": LEVELS["a"]}
    )
    plain = cg.fit(formula, data)
    names = [
        name.replace("x", "score(a)").replace("z", "score(b)")
        for name in plain.params.index.get_level_values(-1)
    ]
    assert list(fit.params.index.get_level_values(-1)) == names
    assert_allclose([fit.params, fit.se], [plain.params, plain.se], rtol=1e-6)
    assert_allclose(fit.logistic(formula[0]), np.c_[plain.params, plain.se], rtol=1e-6)
    assert_allclose(fit.predict(cells, formula[0]), plain.predict(numbers, formula[0]), rtol=1e-6)


def test_the_coefficients_of_a_joint_model_give_its_log_odds():
    cells = cells_of()
    fit = cg.fit("[a b][a score(b) score(c)][c][score(a) c]", read(cells))
    factors = {"Intercept": np.ones(len(cells))}
    for name in "abc":
        factors[f"score({name})"] = score(cells, name)
        factors |= {f"{name}[T.{k:{'g' * (name == 'c')}}]": cells[name] == k for k in LEVELS[name]}
    logs = np.log(by_poisson(fit.model, cells)[0]).reshape(3, 4, 3)
    for axis, name in enumerate("abc"):
        for code, level in enumerate(fit.variables[name].labels[1:], start=1):
            odds = sum(
                value * np.prod([factors[factor] for factor in term.split(":")], axis=0)
                for term, value in fit.params[f"{name}[{level}]"].items()
            )
            expected = logs.take(code, axis) - logs.take(0, axis)
            assert_allclose(odds.reshape(logs.shape).take(0, axis), expected, atol=1e-7)


def test_nested_models_are_compared_and_others_are_refused():
    cells = cells_of()
    ladder = [f"{model}[b c]" for model in ("[a][b]", UNIFORM, ROWS, BOTH, "[a b]")]
    figures = {model: by_poisson(cg.Model(model), cells)[1:] for model in ladder}
    for smaller, larger in combinations(ladder, 2):
        test = cg.compare(smaller, larger, read(cells))
        assert_allclose([test.statistic, test.df], np.subtract(figures[smaller], figures[larger]))
    with pytest.raises(cg.ModelError, match=r"not nested.*a:score\(b\)"):
        cg.compare(ROWS, "[a][score(a) b]", read(cells))


@pytest.mark.parametrize(
    ("smaller", "larger"),
    [("[a][b]", UNIFORM), (UNIFORM, ROWS), (UNIFORM, BOTH), (ROWS, "[a b]"), (BOTH, "[a b]")],
)
def test_constraints_are_as_many_as_the_df_and_vanish_under_the_smaller_model(smaller, larger):
    cells = cells_of("ab")
    model, data = cg.Model(smaller), read(cells)
    inside = read(cells.assign(n=np.round(5e6 * by_poisson(model, cells)[0])))
    [constraints] = cg.fit(larger, inside).constraints(model)
    assert len(constraints) == cg.compare(smaller, larger, data).df
    assert_allclose(constraints.values, 0, atol=1e-6)
    assert np.linalg.matrix_rank(constraints.gradients[0].dense) == len(constraints)


def test_a_score_of_two_levels_is_its_variable():
    data = read(cells_of("bd"))
    assert str(cg.fit("[b][d][score(b) score(d)]", data).model) == "[b][d score(b)]"
    assert cg.compare("[b d]", "[b score(d)]", data).df == 0


def test_a_design_gives_the_sandwich_of_the_clusters():
    cells, rng = cells_of("ab", mean=200), np.random.default_rng(3)
    people = cells.loc[cells.index.repeat(cells["n"]), ["a", "b"]]
    people = people.assign(
        w=rng.uniform(1, 3, len(people)), town=rng.integers(300, size=len(people))
    )
    data = read(people.reset_index(drop=True), weights="w", cluster="town")
    matrix = np.c_[score(cells, "a") * score(cells, "b"), columns(cells, cg.Model("[a][b]").terms)]
    totals = people.groupby(level=0)["w"].sum().to_numpy()
    _, values, covariance = poisson(matrix, totals)
    influence = (matrix @ covariance[0])[people.index] * people["w"]
    se = np.sqrt(300 * influence.groupby(people["town"].to_numpy()).sum().var())
    [row] = cg.fit(UNIFORM, data).effects().itertuples()
    assert np.log(row.estimate) == pytest.approx(values[0])
    assert row.se == pytest.approx(se, rel=0.01)  # which allows for the clusters' leverages
    assert 0 <= cg.compare(UNIFORM, "[a b]", data).p_value <= 1
    assert "fit" in set(cg.diagnose(cg.fit(UNIFORM, data), data).checks["check"])


def test_structural_zeros_are_left_out():
    cells = cells_of("ab")
    zeros = [{"a": a, "b": b} for a, b in zip(LEVELS["a"], LEVELS["b"], strict=False)]
    cells = cells[[row not in zeros for row in cells[["a", "b"]].to_dict("records")]]
    fit = cg.fit(UNIFORM, read(cells, structural_zeros=zeros))
    assert_allclose([fit.deviance, fit.df], by_poisson(fit.model, cells)[1:])
    assert np.isfinite(fit.effects()[["estimate", "se"]].to_numpy()).all()


def test_an_empty_cell_leaves_a_finite_estimate_and_a_perfect_order_does_not(tmp_path):
    cells = cells_of("ab")
    cells.loc[[0, 5], "n"] = 0
    fit = cg.fit(UNIFORM, read(cells))
    assert_allclose([fit.deviance, fit.df], by_poisson(fit.model, cells)[1:])
    assert np.isfinite(fit.se).all()
    fit = cg.fit(UNIFORM, read(cells.assign(n=[9, 4, 0, 0, 0, 6, 5, 0, 0, 0, 3, 8])))
    assert (fit.deviance, fit.df) == (pytest.approx(0, abs=1e-8), 0)
    assert any("fitted as 0" in note for note in fit.notes)
    fit.save(tmp_path / "fit.json")
    for each in (fit, cg.load(tmp_path / "fit.json")):
        assert each.effects()["estimate"].tolist() == [np.inf]


def test_a_sparse_test_is_not_conditioned_on_margins_that_are_not_sufficient():
    cells = cells_of("ab").assign(n=[3, 1, 0, 1, 1, 2, 2, 0, 0, 1, 1, 3])
    assert "bootstrap" in cg.compare(UNIFORM, "[a b]", read(cells)).method


def test_a_chain_predicts_simulates_and_is_saved(tmp_path):
    cells = cells_of()
    data, steps = read(cells), [UNIFORM, "[c score(a)][score(b) score(c)]"]
    fit = cg.fit(steps, data)
    first = by_poisson(cg.Model(steps[0]), cells.groupby(["a", "b"], as_index=False)["n"].sum())
    means, deviance, _ = by_poisson(cg.Model(steps[1], given="a, b"), cells)
    assert fit.deviance == pytest.approx(first[1] + deviance)
    chances = means.reshape(-1, 3) / means.reshape(-1, 3).sum(axis=1, keepdims=True)
    fit.save(tmp_path / "fit.json")
    loaded = cg.load(tmp_path / "fit.json")
    assert loaded.model == fit.model == cg.fit(str(fit.model).split("; "), data).model
    assert_allclose(loaded.predict(cells[::3], "c"), chances, rtol=1e-6)
    pd.testing.assert_frame_equal(loaded.effects(), fit.effects())
    again = cg.fit(steps, read(loaded.simulate(50_000, seed=1)))
    for old, new in zip(fit.steps, again.steps, strict=True):
        assert (abs(new.params - old.params) < 4.5 * new.se).all()


def test_a_continuous_variable_may_be_in_another_step():
    cells, rng = cells_of("ab"), np.random.default_rng(0)
    people = cells.loc[cells.index.repeat(cells["n"]), ["a", "b"]].reset_index(drop=True)
    data = read(people.assign(x=rng.normal(size=len(people))))
    apart = cg.fit(UNIFORM, data).loglik + cg.fit("[x]", data).loglik
    for steps in (["[x]", UNIFORM], [UNIFORM, "[x]"]):
        fit = cg.fit(steps, data)
        assert fit.loglik == pytest.approx(apart)
        assert "both scores and continuous" in fit.model.why_not_loglinear()
    assert cg.compare(UNIFORM, "[a b][a x]", data, given="x", vcov="robust").df == 7
    with pytest.raises(cg.ModelError, match=r"x is continuous\. Give it a step"):
        cg.fit(f"{UNIFORM}[a x]", data)
    with pytest.raises(cg.ModelError, match=r"x is continuous\. Leave out score"):
        cg.fit("[a score(x)]", data)


def test_em_reaches_the_maximum_of_the_observed_likelihood():
    cells, lone = cells_of("ab"), np.array([30, 5, 12])
    frame = pd.concat([cells, pd.DataFrame({"a": LEVELS["a"], "n": lone})], ignore_index=True)
    fit = cg.fit(UNIFORM, read(frame), missing="em")
    indicators = [cells[name] == level for name in "ab" for level in LEVELS[name][1:]]
    matrix = np.column_stack([score(cells, "a") * score(cells, "b"), *indicators])

    def loss(values):
        chances = softmax(matrix @ values)
        return -cells["n"] @ np.log(chances) - lone @ np.log(chances.reshape(3, 4).sum(axis=1))

    best = minimize(loss, np.zeros(6))
    steps = 1e-4 * np.eye(6)
    corners = [
        [
            [loss(best.x + u * s + v * t) * u * v for u, v in product([1, -1], repeat=2)]
            for s in steps
        ]
        for t in steps
    ]
    se = np.sqrt(np.linalg.inv(np.sum(corners, axis=2) / 4e-8)[0, 0])
    [row] = fit.effects().itertuples()
    assert fit.loglik == pytest.approx(-best.fun)
    assert_allclose([np.log(row.estimate), row.se], [best.x[0], se], rtol=1e-3)


def test_latent_classes_may_shift_scores_but_have_none():
    rng = np.random.default_rng(0)
    kind = rng.random((600, 1)) < 0.4
    items = pd.DataFrame(rng.binomial(2, np.where(kind, 0.8, 0.3), (600, 3)), columns=list("pqr"))
    model = "[p][q][r][U score(p)][U score(q)][U score(r)]"
    fit = cg.fit(model, items, latent={"U": 2}, starts=2)
    effects = fit.effects()
    assert (fit.n_params, len(effects)) == (10, 3)
    assert (abs(np.log(effects["estimate"] / (4 / (3 / 7)))) < 3 * effects["se"]).all()
    with pytest.raises(cg.ModelError, match="U is never observed"):
        cg.fit("[U][p score(U)][q score(U)][r score(U)]", items, latent={"U": 3})


def test_diagnose_finds_an_association_that_is_not_straight():
    cells = cells_of("ab").assign(n=[60, 10, 10, 60, 10, 60, 60, 10, 60, 10, 10, 60])
    checks = cg.diagnose(cg.fit(UNIFORM, data := read(cells)), data).checks.set_index("check")
    assert checks.loc["fit", "p_value"] < 1e-6


def test_the_text_of_scores():
    assert cg.Model("a + b + score(a):score(b)") == cg.Model(UNIFORM)
    assert cg.Model("[a b][a score(b)][a score(a)]") == cg.Model("[a b]")
    for text in [
        "[score][score(score) b]",
        "[BMI][score(BMI)][score(`a b`) `score(c)`]",
        "[score(AB)]",
    ]:
        assert cg.Model(str(model := cg.Model(text))) == model
    assert cg.Model("[score b]").variables == {"score", "b"}
    assert cg.Model("[score(AB)]").variables == {"AB"}
    for text, message in {
        "[a score()]": "name of an ordered variable",
        "[a score(b c)]": r"Expected '\)'",
        "[a score(b)] / [x] / [x]": "three parts has no scores",
        "a*b - a:score(b)": "cannot be taken out",
    }.items():
        with pytest.raises(cg.ModelError, match=message):
            cg.Model(text)
    with pytest.raises(cg.ModelError, match=r"a has none\. Give its order"):
        cg.fit(UNIFORM, cg.read(cells_of("ab"), count="n"))


def test_stored_rows_and_the_command_line(tmp_path, capsys):
    cells = cells_of("bc").rename(columns={"c": "score"})
    cells.to_parquet(path := tmp_path / "cells.parquet")
    model = "[b][score][score(b) score(score)]"
    fit = cg.fit(model, cg.read(path, count="n", discrete=["b", "score"]))
    main(["fit", str(path), model, "--count", "n", "--discrete", "b,score", "--json"])
    assert json.loads(capsys.readouterr().out)["deviance"] == pytest.approx(fit.deviance)
    main(["check", model])
    assert "score(b)" in capsys.readouterr().out
    stored = cg.read(path, count="n", discrete=["b", "score"], lazy=True)
    assert not stored.table.in_memory
    pd.testing.assert_frame_equal(cg.fit(model, stored).effects(), fit.effects())


def test_average_effects_are_those_of_the_same_regression():
    data = read(cells_of("abd"))
    table = cg.fit("[d a][d score(b)]", data, given="a, b").average_effects(data)
    regression = cg.fit("d ~ a + score(b)", data).average_effects(data)
    assert_allclose(table[["estimate", "se"]], regression[["estimate", "se"]], rtol=1e-4)
