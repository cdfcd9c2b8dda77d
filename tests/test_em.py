"""EM against the likelihood written out in full, and against the fit of complete data."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from notes import note_of
from scipy import optimize, special, stats
from scipy.special import stdtrit

import chaingraph as cg
from chaingraph.families.interaction import family
from chaingraph.families.interaction.starts import Starts
from chaingraph.numerics.solvers.summed import Summed

FIGURES = ["estimate", "lower", "upper"]


def holed(frame, rng, share, names=None):
    frame = frame.copy()
    for name in names or frame:
        frame[name] = frame[name].mask(rng.random(len(frame)) < share)
    return frame


def mixed(rng, n=120):
    a = rng.integers(0, 2, n)
    b = np.where(rng.random(n) < 0.3, a, rng.integers(0, 3, n))
    c = np.where(rng.random(n) < 0.3, b % 2, rng.integers(0, 2, n))
    x = rng.normal(a + 10, 1 + a / 2)
    y = rng.normal(x / 2 + b)
    return pd.DataFrame({"a": a, "b": b, "c": c, "x": x, "y": y, "z": rng.normal(y - c)})


def maximum(loglik, start):
    """The maximiser, the maximum, and the standard errors from second differences."""
    found = optimize.minimize(lambda t: -loglik(t), start, method="BFGS", jac="3-point")
    steps = 1e-3 * np.eye(len(start))
    signs = list(itertools.product([1, -1], repeat=2))
    hessian = [
        [sum(s * t * loglik(found.x + s * u + t * v) for s, t in signs) / 4e-6 for u in steps]
        for v in steps
    ]
    return found.x, -found.fun, np.sqrt(np.linalg.inv(-np.array(hessian)).diagonal())


def observed_loglik(fit, frame):
    """Cell by cell and row by row, from the fit's own moments."""
    discrete = [name for name, v in fit.variables.items() if v.is_discrete]
    numeric = [name for name in fit.variables if name not in discrete]
    shares = fit.expected(discrete) / fit.n if discrete else pd.Series([1.0])
    total = np.zeros(len(frame))
    for levels, share in shares[shares > 0].items():
        cell = dict(zip(discrete, np.atleast_1d(levels).tolist(), strict=False))
        density = np.full(len(frame), share)
        for name, level in cell.items():
            density *= frame[name].isna() | (frame[name] == level)
        if numeric:
            mean, covariance = fit.mean(**cell), fit.covariance(**cell)
            for _, rows in frame.groupby([frame[name].isna() for name in numeric]):
                if seen := list(rows[numeric].dropna(axis="columns")):
                    law = stats.multivariate_normal(mean[seen], covariance.loc[seen, seen])
                    density[rows.index] *= law.pdf(rows[seen])
        total += density
    return np.log(total).sum()


MODELS = [
    "[a b][b c]",
    "[a b][b c][a c]",
    "[x y][y z]",
    "[x y z]",
    "[a x y][a b]",
    "[a x][b x]",
    "[a b] / [a x][b x][a y] / [a x][x y]",
    "[a b][b c][b y][y z][a x]",
    ["[a][x]", "[a x y]", "z ~ y + a"],
]


@settings(max_examples=10)
@given(st.sampled_from(MODELS), st.integers(0, 1000), st.sampled_from([0.1, 0.3]))
def test_em_never_lowers_the_likelihood_of_what_was_seen(model, seed, share):
    rng = np.random.default_rng(seed)
    frame = holed(mixed(rng), rng, share)
    fit = cg.fit(model, frame, missing="em")
    assert fit.converged
    assert np.diff(fit.em.history).min() > -1e-9
    assert fit.em.history[-1] == pytest.approx(fit.loglik)
    assert fit.loglik == pytest.approx(observed_loglik(fit, frame))
    assert fit.n == frame[list(fit.variables)].notna().any(axis="columns").sum()
    if isinstance(model, str) and share < 0.2:
        assert fit.loglik > observed_loglik(cg.fit(model, frame), frame)


@settings(max_examples=8)
@given(st.sampled_from(MODELS), st.integers(0, 1000))
def test_em_on_complete_data_is_the_ordinary_fit(model, seed):
    frame = mixed(np.random.default_rng(seed))
    plain = cg.fit(model, frame)
    assert cg.fit(model, frame, missing="em").to_dict() == plain.to_dict()
    # A latent variable with one class changes nothing, but takes the fit through EM.
    steps = ["[U]", *([model] if isinstance(model, str) else model)]
    forced = cg.fit(steps, frame, latent={"U": 1})
    assert (forced.loglik, forced.n_params) == pytest.approx((plain.loglik, plain.n_params))
    np.testing.assert_allclose(forced.effects()[FIGURES], plain.effects()[FIGURES], 1e-6, 1e-9)


@pytest.mark.parametrize("kind", ["logit", "probit", "ordinal", "nominal"])
def test_a_discrete_response_to_missing_continuous_parents(kind):
    rng = np.random.default_rng(3)
    u = rng.normal(size=70)
    v = rng.normal(u / 2)
    cuts = [0.0] if kind in ("logit", "probit") else [-0.7, 0.7]
    y = np.digitize(u - v / 2 + rng.logistic(size=70), cuts)
    frame = holed(pd.DataFrame({"u": u, "v": v, "y": y}), rng, 0.25, "uv")
    nodes, weights = np.polynomial.hermite_e.hermegauss(16)
    weights /= weights.sum()

    def response(t, u, v, y):
        if kind == "nominal":
            odds = np.stack([0 * u * v, t[0] + t[1] * u + t[2] * v, t[3] + t[4] * u + t[5] * v])
            return np.exp(np.choose(y, odds) - special.logsumexp(odds, axis=0))
        if kind == "ordinal":
            ends, index = np.array([-np.inf, t[0], t[3], np.inf]), t[1] * u + t[2] * v
            return special.expit(ends[y + 1] - index) - special.expit(ends[y] - index)
        link = special.expit if kind == "logit" else special.ndtr
        return link((2 * y - 1) * (t[0] + t[1] * u + t[2] * v))

    def loglik(t):
        u, v = (frame[name].to_numpy()[:, None, None] for name in "uv")
        grid = np.where(np.isnan(u), t[0] + np.exp(t[1]) * nodes[:, None], u)
        density = np.where(np.isnan(u), 1, stats.norm.pdf(u, t[0], np.exp(t[1])))
        mean, spread = t[2] + t[3] * grid, np.exp(t[4])
        density = density * np.where(np.isnan(v), 1, stats.norm.pdf(v, mean, spread))
        other = np.where(np.isnan(v), mean + spread * nodes, v)
        return np.log(
            density * response(t[5:], grid, other, y[:, None, None]) @ weights @ weights
        ).sum()

    data = cg.read(frame, ordinal={"y": [0, 1, 2]} if kind == "ordinal" else None)
    fit = cg.fit(
        ["[u v]", "y ~ u + v"],
        data,
        missing="em",
        link="probit" if kind == "probit" else None,
        vcov="model",
    )
    own = {"ordinal": [-1, 0, 0, 1], "nominal": [0] * 6}.get(kind, [0] * 3)
    values, top, errors = maximum(loglik, np.array([0.0] * 5 + own))
    shown = slice(6, 8) if kind == "ordinal" else slice(5, None)
    assert fit.loglik == pytest.approx(top, abs=2e-4)
    np.testing.assert_allclose(fit.steps[1].params, values[shown], atol=3e-4)
    np.testing.assert_allclose(fit.steps[1].se, errors[shown], 1e-3)
    [[slope, _, upper]] = fit.steps[0].effects()[FIGURES].to_numpy()
    n = fit.steps[0].n
    reach = stdtrit(n - 2, 0.975) * np.sqrt(n / (n - 2))
    assert (slope, (upper - slope) / reach) == pytest.approx((values[3], errors[3]), abs=2e-4)


def test_a_curve_in_a_missing_variable_that_is_modelled_on_another_scale():
    rng = np.random.default_rng(4)
    x = np.exp(rng.normal(0, 0.4, 80))
    y = rng.normal(x - x**2 / 2, 0.4)
    frame = holed(pd.DataFrame({"x": x, "y": y}), rng, 0.3, "x")
    lacking, grid = frame["x"].isna(), np.linspace(-3, 3, 1501)

    def loglik(t):
        def child(x, y):
            return stats.norm.pdf(y, t[2] + t[3] * x + t[4] * x**2, np.exp(t[5]))

        seen = stats.lognorm.pdf(x, np.exp(t[1]), scale=np.exp(t[0])) * child(x, y)
        prior = stats.norm.pdf(grid, t[0], np.exp(t[1])) * (grid[1] - grid[0])
        return (
            np.log(seen[~lacking]).sum()
            + np.log(child(np.exp(grid), y[lacking, None]) @ prior).sum()
        )

    fit = cg.fit(["log(x) ~ 1", "y ~ x + I(x**2)"], frame, missing="em", vcov="model")
    values, top, errors = maximum(loglik, np.array([0, -0.9, 0, 1, -0.5, -0.9]))
    assert fit.loglik == pytest.approx(top, abs=1e-3)
    np.testing.assert_allclose(fit.steps[1].params, values[2:5], atol=1e-3)
    np.testing.assert_allclose(fit.steps[1].se, errors[2:5] * np.sqrt(80 / 77), 2e-3)


def test_a_joint_response_to_a_missing_variable_on_another_scale():
    rng = np.random.default_rng(5)
    x = np.exp(rng.normal(0, 0.3, 60))
    u = rng.normal(x)
    frame = holed(pd.DataFrame({"x": x, "u": u, "v": rng.normal(u / 2 - x)}), rng, 0.25)
    joint = cg.fit(["log(x) ~ 1", "[x u v]"], frame, missing="em")
    in_turn = cg.fit(["log(x) ~ 1", "u ~ x", "v ~ x + u"], frame, missing="em")
    assert joint.loglik == pytest.approx(in_turn.loglik, abs=1e-3)


def test_standard_errors_of_a_table_come_from_the_observed_information():
    rng = np.random.default_rng(6)
    frame = holed(mixed(rng, 200)[["a", "b", "c"]].clip(upper=1), rng, 0.3)
    cells = np.array(list(itertools.product([0, 1], repeat=3)))
    design = np.column_stack([cells, cells[:, 0] * cells[:, 1], cells[:, 1] * cells[:, 2]])
    rows = frame.to_numpy()[:, None]
    possible = (np.isnan(rows) | (rows == cells)).all(axis=2)
    values, top, errors = maximum(
        lambda t: np.log(possible @ special.softmax(design @ t)).sum(), np.zeros(5)
    )
    fit = cg.fit("[a b][b c]", frame, missing="em")
    table = fit.canonical()
    np.testing.assert_allclose(
        table[["estimate", "se"]], np.column_stack([values, errors]), atol=1e-5
    )
    assert fit.loglik == pytest.approx(top)
    saturated = cg.fit("[a b c]", frame, missing="em")
    assert (fit.deviance, fit.df) == pytest.approx((2 * (saturated.loglik - top), 2))


@pytest.mark.parametrize(
    "model", ["[a b][b c]", "[a b c][b y][c y][y z][a x]", "[a b][a c][b c][c x]"]
)
def test_errors_found_cluster_by_cluster_are_those_of_the_whole(model, monkeypatch):
    rng = np.random.default_rng(7)
    frame = holed(mixed(rng, 300), rng, 0.2)
    whole = cg.fit(model, frame, missing="em")
    monkeypatch.setattr(family, "_MOST_WHOLE_CELLS", 0)
    parts = cg.fit(model, frame, missing="em")
    np.testing.assert_allclose(parts.effects()[FIGURES], whole.effects()[FIGURES], 1e-6)
    figures = [fit.canonical()[["estimate", "se"]] for fit in (parts, whole)]
    np.testing.assert_allclose(*figures, 1e-6)


def test_em_removes_a_bias_that_deletion_leaves():
    slopes, covered = [], []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=300)
        y = rng.normal(x)
        frame = pd.DataFrame(
            {"x": np.where(rng.random(300) < special.expit(2 * y), np.nan, x), "y": y}
        )
        fits = [cg.fit(["[x]", "y ~ x"], frame, missing=way).steps[1] for way in ("drop", "em")]
        slopes.append([fit.params["x"] for fit in fits])
        covered.append([abs(fit.params["x"] - 1) < 1.96 * fit.se["x"] for fit in fits])
    deleted, kept = np.mean(slopes, axis=0)
    assert deleted < 0.8
    assert kept == pytest.approx(1, abs=0.04)
    assert np.mean(covered, axis=0)[0] < 0.3 < 0.85 < np.mean(covered, axis=0)[1]


def test_rows_that_lack_many_linked_values_are_not_enumerated():
    rng = np.random.default_rng(8)
    items = (rng.integers(0, 4, (150, 1)) + (rng.random((150, 24)) < 0.3).cumsum(axis=1)) % 4
    frame = pd.DataFrame(items, columns=[f"q{j}" for j in range(24)]).astype(float)
    frame.iloc[:10, 1:-1] = np.nan  # 4²² ways to fill in each
    fit = cg.fit("".join(f"[q{j} q{j + 1}]" for j in range(23)), frame, missing="em")
    moves = [fit.expected([f"q{j}", f"q{j + 1}"]).unstack().to_numpy() for j in range(23)]
    moves = [table / table.sum(axis=1, keepdims=True) for table in moves]
    whole = sum(
        np.log(move[items[10:, j], items[10:, j + 1]]).sum() for j, move in enumerate(moves)
    )
    ends = np.log(np.linalg.multi_dot(moves)[items[:10, 0], items[:10, -1]]).sum()
    first = np.log(fit.expected("q0").to_numpy()[items[:, 0]] / 150).sum()
    assert fit.loglik == pytest.approx(first + whole + ends)


def test_counts_shifts_and_scales_change_nothing():
    rng = np.random.default_rng(9)
    frame = holed(mixed(rng), rng, 0.2)
    counts = frame[["a", "b", "c"]].value_counts(dropna=False).reset_index()
    fits = [cg.fit("[a b][b c]", own, missing="em") for own in (frame, counts)]
    np.testing.assert_allclose(*(fit.effects()[FIGURES] for fit in fits), 1e-7)
    moved = frame.assign(x=frame["x"] + 1e8, y=frame["y"] * 1e-6)
    fits = [cg.fit(["[x y]", "a ~ x + y"], own, missing="em").steps[1] for own in (frame, moved)]
    assert fits[1].se["x"] == pytest.approx(fits[0].se["x"], 1e-4)
    assert fits[1].params["y"] == pytest.approx(fits[0].params["y"] * 1e6, 1e-4)


def test_rows_without_a_given_variable_are_dropped_and_counted():
    rng = np.random.default_rng(10)
    frame = holed(mixed(rng), rng, 0.2)
    fit = cg.fit("[a x y]", frame, given="a", missing="em")
    assert fit.n == (frame["a"].notna() & frame[["x", "y"]].notna().any(axis="columns")).sum()
    assert f"a ({frame['a'].isna().sum()})" in " ".join(fit.notes)
    json.dumps(fit.to_dict(), allow_nan=False)


def test_structural_zeros_get_no_share_of_an_incomplete_person():
    rng = np.random.default_rng(11)
    frame = holed(mixed(rng).query("not (a == 1 and b == 2)"), rng, 0.3)
    data = cg.read(frame, structural_zeros=[{"a": 1, "b": 2}])
    fit = cg.fit("[a][b c]", data, missing="em")
    assert fit.expected(["a", "b"])[1, 2] == 0
    assert fit.impute(frame, draws=5).query("a == 1 and b == 2").empty


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (cg.LatentNormal(["a", "x"]), {}, "has no EM"),
        (["[x]", "a ~ x"], {"link": "identity"}, "has no EM"),
        (["[x]", "y ~ log(x - 8.2)"], {}, "no finite value"),
    ],
)
def test_what_has_no_em_raises(model, options, message):
    rng = np.random.default_rng(12)
    with pytest.raises(cg.Error, match=message):
        cg.fit(model, holed(mixed(rng).query("x > 8.2"), rng, 0.2), missing="em", **options)


def test_what_the_data_cannot_identify_is_named_and_not_invented():
    frame = mixed(np.random.default_rng(13))
    apart = frame.assign(
        x=frame["x"].where(frame.index < 60), y=frame["y"].where(frame.index >= 60)
    )
    with pytest.raises(cg.DataError, match="x and y are never seen together"):
        cg.fit("[x y z]", apart, missing="em")
    chosen = cg.select(apart[["x", "y", "z"]], missing="em")
    assert not chosen.graph.has_edge("x", "y")
    assert note_of(chosen, "never together").figures["pairs"] == ["x with y"]
    idle = frame.assign(y=frame["y"].where(frame["b"] != 2))
    fit = cg.fit("[b y]", idle, missing="em")
    unseen = note_of(fit, "never seen")
    assert (unseen.variables, unseen.figures) == (("y",), {"other": "b", "levels": [2]})
    assert list(fit.effects()["estimate"].isna()) == [False, True]
    assert fit.mean(b=1)["y"] == pytest.approx(frame.query("b == 1")["y"].mean())
    assert np.isnan([fit.mean(b=2)["y"], fit.mean()["y"]]).all()
    assert fit.impute(idle)["y"].isna().equals(idle["y"].isna())
    missing = cg.analyse(idle[["b", "y"]], resamples=0, missing="drop").missing
    assert note_of(missing, "missing at a level").variables == ("y",)


def test_a_comparison_takes_no_margin_that_a_missing_value_reaches_beyond():
    rng = np.random.default_rng(14)
    frame = mixed(rng, 400)
    models = "[a][b c][c z]", "[a b][b c][c z]"
    for names, margin in (("b", {"a", "b", "c"}), ("cz", {"a", "b"})):
        rows = holed(frame, rng, 0.3, names)
        low, high = (cg.fit(model, rows, missing="em").loglik for model in models)
        found = cg.compare(*models, rows, missing="em")
        assert (found.statistic, found.df) == pytest.approx((2 * (high - low), 2))
        assert found.margin == margin


def test_a_test_under_em_is_the_comparison_of_its_two_models():
    rng = np.random.default_rng(15)
    frame = holed(mixed(rng, 300), rng, 0.2)
    for x, y, rest, models in [
        ("a", "c", "b", ("[a b][b c]", "[a b c]")),
        ("z", "x", "y", ("[x y][y z]", "[x y z]")),
        ("c", "x", "y", (["[x y]", "c ~ y"], ["[x y]", "c ~ x + y"])),
    ]:
        low, high = (cg.fit(model, frame, missing="em") for model in models)
        found = cg.test(frame, x, y, [rest], missing="em", method="lr")
        assert found.statistic == pytest.approx(2 * (high.loglik - low.loglik), abs=1e-5)
        assert found.df == high.n_params - low.n_params
    with pytest.raises(cg.ModelError, match="only the likelihood ratio"):
        cg.test(frame, "a", "c", missing="em", method="exact")


def test_sparse_incomplete_tables_are_tested_by_simulation():
    rng = np.random.default_rng(16)
    frame = holed(pd.DataFrame(rng.integers(0, 3, (25, 2)), columns=["a", "b"]), rng, 0.2)
    found = cg.compare("[a][b]", "[a b]", frame, missing="em")
    assert found.method == "em bootstrap"
    assert found.p_value > found.p_chi2


def test_the_search_finds_the_best_model_of_what_was_seen():
    rng = np.random.default_rng(17)
    frame = holed(mixed(rng, 150)[["a", "b", "c"]], rng, 0.35)
    pairs = ["[a b]", "[b c]", "[a c]"]
    texts = [
        "[a][b][c]" + "".join(own) for k in range(4) for own in itertools.combinations(pairs, k)
    ]
    best = min(cg.fit(text, frame, missing="em").bic for text in [*texts, "[a b c]"])
    chosen = cg.select(frame, missing="em")
    assert chosen.bic == pytest.approx(best)
    assert chosen.path["bic"].iloc[-1] == pytest.approx(best, abs=1e-3)


def test_an_analysis_under_em_does_not_see_the_edge_that_deletion_makes():
    rng = np.random.default_rng(18)
    u, v = rng.normal(size=(2, 500))
    y = rng.normal(u + v, 0.7)
    frame = pd.DataFrame({"u": np.where(y > 0, np.nan, u), "v": v, "y": y})
    assert cg.select(frame, order="u, v < y").graph.has_edge("u", "v")
    analysis = cg.analyse(frame, order="u, v < y", missing="em", resamples=0)
    assert set(analysis.fit.graph.edges) == {("u", "y"), ("v", "y")}
    assert analysis.edges["crude_estimate"].to_numpy() == pytest.approx(1, abs=0.2)
    assert not analysis.skipped
    assert str(analysis).index("lack some value") < str(analysis).index("Dependences")
    json.dumps(analysis.to_dict(), allow_nan=False)
    with pytest.raises(cg.DataError, match="not the data of the fit"):
        cg.diagnose(analysis.fit, frame.assign(v=-v))


def test_imputation_gives_the_conditional_distribution():
    rng = np.random.default_rng(19)
    frame = mixed(rng, 300)
    fit = cg.fit(["[b x y]", "a ~ x + y"], frame)
    rows = pd.DataFrame(
        {
            "a": [1, 0, None],
            "b": [2, None, 0],
            "y": [None, 9.0, 4.0],
            "x": [None, 10.0, None],
            "id": [7, 8, 9],
        }
    )
    likeliest = fit.impute(rows)
    assert likeliest["x"][0] == pytest.approx(fit.predict(rows, "x")[0])
    assert likeliest["b"][1] == fit.predict(rows, "b").loc[1].idxmax()
    assert list(likeliest["id"]) == [7, 8, 9]
    drawn = fit.impute(rows, draws=3000, seed=1)
    assert drawn.equals(fit.impute(rows, draws=3000, seed=1))
    first, second, third = (drawn.xs(row, level=1) for row in range(3))
    np.testing.assert_allclose(first[["x", "y"]].mean(), fit.mean(a=1, b=2), atol=0.08)
    np.testing.assert_allclose(first[["x", "y"]].cov(), fit.covariance(a=1, b=2), atol=0.12)
    np.testing.assert_allclose(
        second["b"].value_counts(True, False), fit.predict(rows, "b").loc[1], atol=0.03
    )
    assert (third["a"] == 1).mean() == pytest.approx(fit.predict(rows, "a")[2], abs=0.03)
    assert (second["y"] == 9).all()


def test_unequal_variances_of_an_incomplete_variable_make_no_false_edge():
    rng = np.random.default_rng(0)
    g = rng.integers(0, 2, 700)
    z = rng.normal(size=700) * (1 + 2 * g)
    y = rng.random(700) < special.expit(z)
    frame = pd.DataFrame({"g": g, "z": np.where(rng.random(700) < 0.25 + y / 2, np.nan, z), "y": y})
    assert cg.test(frame, "y", "g", ["z"], missing="em").p_value > 0.05
    assert set(cg.select(frame, order="g < z < y", missing="em").graph.edges) == {
        ("g", "z"),
        ("z", "y"),
    }


def test_earlier_starts_and_rough_steps_change_no_maximum(monkeypatch):
    rng = np.random.default_rng(1)
    a, b = rng.integers(0, 2, (2, 200))
    x = rng.normal(size=200) * (1 + a) + b
    y = x + rng.normal(size=200) * (1 + b)
    frame = pd.DataFrame({"a": a, "b": b, "x": x, "y": y}).mask(rng.random((200, 4)) < 0.1)

    def results():
        fit = cg.fit("[a b][a x y][b x y]", frame, missing="em", variance="heterogeneous")
        chosen = cg.select(frame, missing="em", variance="heterogeneous")
        return str(chosen.model), [fit.loglik, chosen.loglik, *fit.mean(a=1, b=0)]

    best, warmed = Starts.best, []

    def start(starts, coding, parts):
        values, information = best(starts, coding, parts)
        warmed.append(information is not None)
        return values, information

    monkeypatch.setattr(Starts, "best", start)
    model, figures = results()
    assert np.mean(warmed) > 0.5
    monkeypatch.setattr(Starts, "best", lambda _, coding, parts: best(Starts(), coding, parts))
    monkeypatch.setattr(Summed, "near_maximum", lambda summed, _, steps: summed.maximum(steps))
    assert results() == (model, pytest.approx(figures, abs=1e-6))


def test_a_later_step_does_not_make_an_earlier_one_look_larger():
    frame = mixed(np.random.default_rng(20))
    frame["x"] = frame["x"].where(frame.index < 8)
    step = cg.fit(["[y]", "x ~ y", "z ~ y"], frame, missing="em").steps[1]
    alone = cg.fit("x ~ y", frame)
    assert step.n == 8
    np.testing.assert_allclose(step.conf_int(), alone.conf_int(), 1e-5)


def test_a_value_that_cannot_exist_gives_no_independence_and_no_crude_effect():
    frame = mixed(np.random.default_rng(21), 200)[["c", "x", "y", "z"]]
    frame["y"] = frame["y"].where(frame["c"] == 1)
    analysis = cg.analyse(frame, order="x < c < y < z", missing="em", resamples=0)
    assert not any(claim.a == {"y"} and "c" in claim.b for claim in analysis.independences)
    assert analysis.absent.query("response == 'y'")["method"].tolist() == ["not identified"]
    [crude] = analysis.edges.query("response == 'y'")["crude_estimate"]
    assert crude == pytest.approx(cg.fit("y ~ x", frame).params["x"])
    assert analysis.fit.simulate(50).query("c == 0")["y"].isna().all()
