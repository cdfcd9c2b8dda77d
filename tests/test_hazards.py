"""Inputs that break tools of this kind, each under every family that it applies to."""

import itertools
import os
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from notes import codes, note_of

import chaingraph as cg

# In each, `a` is binary, `k` has three levels, and x and y are continuous.
FAMILIES = {
    "log-linear": ("[a b][b k]", {}),
    "gaussian": ("[x y]", {}),
    "mixed": ("[a k x y]", {}),
    "linear": ("y ~ x + k + a", {}),
    "logit": ("a ~ x + k", {}),
    "probit": ("a ~ x + k", {"link": "probit"}),
    "identity": ("a ~ b + k", {"link": "identity"}),
    "nominal": ("k ~ x + a", {}),
    "ordinal": ("o ~ x + a + k", {}),
    "latent": (cg.LatentNormal(["a", "o", "x"]), {}),
    "chain": (["[k x]", "a ~ k + x", "y ~ a + x"], {}),
    "em": (["[k z]", "a ~ k + z"], {"missing": "em"}),
}
each_family = pytest.mark.parametrize("family", FAMILIES)


def families(*lacking):
    return pytest.mark.parametrize("family", [name for name in FAMILIES if name not in lacking])


def people(n=240):
    rng = np.random.default_rng(0)
    x, k = rng.integers(0, 9, n) - 4.5, rng.integers(0, 3, n)
    a = rng.random(n) < 0.35 + 0.03 * x + 0.1 * k
    columns = {
        "a": np.where(a, "yes", "no"),
        "b": rng.choice(["p", "q"], n),
        "k": np.array(list("uvw"))[k],
    }
    order = np.digitize(x / 3 + a + rng.logistic(size=n), [0, 1.5])
    columns |= {"o": pd.Categorical.from_codes(order, ["low", "mid", "high"], True), "x": x}
    y = (x + a + rng.normal(size=n)).round(0) + 0.5
    return pd.DataFrame(columns).assign(y=y, z=np.where(rng.random(n) < 0.2, np.nan, x))


def fit(family, data):
    model, options = FAMILIES[family]
    return cg.fit(model, data, **options)


def assert_same(first, second):
    for name in ("n", "n_params", "loglik", "bic", "df"):
        assert getattr(first, name) == pytest.approx(getattr(second, name))
    figures = (own.effects()[["estimate", "lower", "upper"]] for own in (first, second))
    np.testing.assert_allclose(*figures, 1e-4, 1e-6)


def said(result):
    return " ".join(result.notes)


@each_family
def test_a_count_column_is_never_modelled_silently(family):
    frame = people().assign(Freq=2)
    with pytest.raises(cg.DataError, match="Is Freq the number of people"):
        fit(family, frame)
    assert fit(family, cg.read(frame, count="Freq")).n == 480


@each_family
def test_cases_counts_and_counts_with_empty_rows_agree(family):
    frame = people()
    counts = frame.groupby(list(frame), dropna=False, observed=True).size().reset_index(name="w")
    padded = pd.concat([counts, counts.head(9).assign(w=0, x=99.5)])
    for table in (counts, padded):
        assert_same(fit(family, cg.read(table, count="w")), fit(family, frame))


@pytest.mark.parametrize("weight", [0.5, -1, None])
def test_weights_that_are_not_counts_are_refused_by_row(weight):
    with pytest.raises(cg.DataError, match=r"Row 3 of w.*Sampling weights"):
        cg.read(people(3).assign(w=[1, 2, weight]), count="w")


@pytest.mark.parametrize("dtype", ["int8", "float64", "Int64", "str", "object"])
def test_integer_codes_follow_one_rule_whatever_their_type(dtype):
    frame = pd.DataFrame({"likert": np.arange(40) % 6 + 1, "age": np.arange(40) + 20}).astype(dtype)
    data = cg.read(frame)
    assert (data.levels, data.continuous) == ({"likert": [1, 2, 3, 4, 5, 6]}, ["age"])
    assert "Continuous  age" in str(cg.fit("[likert age]", data))


def test_the_alphabet_gives_no_order():
    frame = people().astype({"o": str})
    assert cg.fit("o ~ x", frame).kind == "multinomial logistic regression"
    for call in (
        lambda: fit("latent", frame),
        lambda: cg.correlation(frame, "o", "x"),
        lambda: cg.fit("o ~ x", frame, link="probit"),
        lambda: cg.test(frame, "o", "k", method="trend"),
    ):
        with pytest.raises(cg.Error, match="ordinal"):
            call()


def test_none_is_a_level_and_plain_codes_are_missing(csv):
    data = cg.read(csv("a,b\nNone,1\nNA,2\n None ,3\nSome,-99\n"))
    assert data.levels["a"] == ["None", "Some"]
    assert all(
        text in said(data) for text in ("'NA' was read as missing", "-99 was read as missing")
    )


@families("gaussian")
@pytest.mark.parametrize("codes", [(0, 1), (False, True)])
def test_every_spelling_of_a_binary_variable_gives_the_same_signs(family, codes):
    frame = people()
    found = fit(
        family, frame.assign(a=frame["a"].map(dict(zip(["no", "yes"], codes, strict=True))))
    )
    assert_same(found, fit(family, frame))
    assert f"a ({codes[0]}, {codes[1]})" in str(found)


@families("gaussian", "latent")
def test_unused_and_lone_levels_are_named(family):
    frame = people()
    unused = fit(family, cg.read(frame, levels={"k": list("tuvw")}))
    assert_same(unused, fit(family, frame))
    assert note_of(unused, "empty levels").figures["levels"] == ["t"]
    frame.loc[0, "k"] = "z"
    lone = note_of(fit(family, frame), "levels seen once")
    assert (lone.variables, lone.figures["levels"]) == (("k",), ["z"])


@each_family
@pytest.mark.parametrize("name", ["a", "k", "x"])
def test_a_constant_column_is_named(family, name):
    frame = people().assign(**{name: 1})
    try:
        found = fit(family, frame)
    except cg.Error as error:
        assert re.search(rf"\b{name}\b", error.finding)  # noqa: PT017, since a fit is right too
        return
    if name in fit(family, people()).variables:
        remarks = [*found.remarks, *found.data_remarks]
        remarks += [note for step in getattr(found, "steps", ()) for note in step.remarks]
        assert (name,) in [tuple(note.variables) for note in remarks]
    else:
        assert_same(found, fit(family, people()))


@pytest.mark.parametrize(
    "model",
    ["[x y t]", "[a x y t]", "t ~ x + y", cg.LatentNormal(["x", "y", "t"]), ["[x y]", "[x y t]"]],
)
def test_a_total_with_its_parts_is_named(model):
    frame = people().eval("t = x + y")
    with pytest.raises(cg.DataError, match=r"(?=.*\bx\b)(?=.*\by\b)(?=.*\bt\b)"):
        cg.fit(model, frame)


def test_a_perfect_fit_is_not_selected():
    frame = people()[["x", "y"]].eval("t = x + y").assign(cut=lambda own: own["y"] > 0)
    chosen = cg.select(frame, order="x, y < t < cut", criterion="bic")
    assert np.isfinite(chosen.loglik)
    assert all(
        text in said(chosen) for text in ("t can be predicted perfectly", "cut can be predicted")
    )


@each_family
def test_any_column_name_is_usable(family):
    names = {
        "a": "C",
        "b": "I",
        "k": "BMI",
        "o": "größe (cm)",
        "x": "age group",
        "y": "B",
        "z": "age",
    }
    model, options = FAMILIES[family]

    def renamed(text):
        return " ".join(
            f"`{names[w]}`" if w in names else w
            for w in text.replace("[", "[ ").replace("]", " ]").split()
        )

    if isinstance(model, cg.LatentNormal):
        model = cg.LatentNormal([names[name] for name in model.names])
    else:
        model = renamed(model) if isinstance(model, str) else list(map(renamed, model))
    frame = people().rename(columns=names)
    assert cg.fit(model, frame, **options).loglik == pytest.approx(fit(family, people()).loglik)


def test_a_name_wins_over_letters_and_a_prefix_is_no_name():
    frame = people().rename(columns={"a": "B", "b": "M", "k": "I", "x": "BMI"})
    assert cg.fit("[BMI]", frame).model.variables == {"BMI"}
    with pytest.raises(cg.ModelError, match="no column 'BM_'"):
        cg.fit("y ~ BM_", frame)
    with pytest.raises(cg.ModelError, match="Did you mean 'BMI'"):
        cg.fit("y ~ BM", frame)


@pytest.mark.parametrize("response", ["y", "a", "k", "o"])
def test_a_square_that_is_none_gives_a_warning(response):
    with pytest.warns(cg.ModelWarning, match=r"I\(x\*\*2\)"):
        cg.fit(f"{response} ~ x^2", people())


@pytest.mark.parametrize("model", ["[a k][b k]", ["[k]", "[a k][b k]"]])
def test_empty_margins_lose_their_df_and_add_no_constant(model):
    frame = people().query("not (a == 'no' and k == 'w')")
    found = cg.fit(model, frame)
    assert (found.df, found.df_nominal, found.expected(["a", "k"])["no", "w"]) == (2, 3, 0)
    assert np.isfinite(found.pearson)
    assert cg.fit(model, cg.read(frame, structural_zeros=[{"a": "no", "k": "w"}])).df_nominal == 2


def test_all_two_factor_terms_are_not_a_graphical_model():
    found = cg.fit("[a b][a k][b k]", people())
    assert (found.model.is_graphical, found.n_params, len(found.graph.edges)) == (False, 9, 3)


def test_sparse_tables_turn_exact_and_no_df_is_no_test():
    assert cg.test(people(25), "a", "b", ["k", "o"]).method == "exact"
    frame = people().assign(c=lambda own: own["a"])
    for result in (
        cg.test(frame, "a", "b", ["c"]),
        cg.compare("[a b]", "[a b]", frame),
        cg.fit("[a b]", frame),
    ):
        assert (result.p_value, "nothing can be tested" in str(result)) == (None, True)


def test_a_tiny_cell_of_a_mixed_model_is_named_and_the_search_goes_on():
    frame = people()[["k", "x", "y"]]
    frame.loc[0, "k"] = "z"
    assert cg.fit("[k x y]", frame).converged
    assert "k = z" in said(cg.fit("[k x y]", frame, variance="heterogeneous"))
    assert cg.select(frame, variance="heterogeneous").graph.has_edge("x", "y")


@pytest.mark.parametrize(
    ("response", "options"), [("a", {}), ("a", {"link": "probit"}), ("k", {}), ("o", {})]
)
def test_separation_names_its_terms_and_has_no_interval(response, options):
    frame = people()
    frame["s"] = (frame[response] == frame[response].max()) & (frame["b"] == "p")
    found = cg.fit(f"{response} ~ s + x", frame, **options)
    assert "no finite estimate for" in said(found)
    assert "s[T.True]" in said(found)
    effects = found.effects()
    assert effects.query("variable == 's'")["upper"].isna().any()
    assert effects.query("variable == 'x'")["upper"].notna().all()


def test_the_identity_link_at_its_bounds():
    frame = people().assign(a=lambda own: own["y"] > 1)
    constrained, plain = (cg.fit("a ~ x", frame, link="identity", method=m) for m in ("ml", "ls"))
    assert constrained.predict(frame).between(0, 1).all()
    assert "on the boundary" in said(constrained)
    assert f"for {(~plain.predict(frame).between(0, 1)).sum()} people" in said(plain)


@families("em")
def test_incomplete_rows_go_only_for_variables_in_use(family):
    frame = people()
    assert fit(family, frame).n == 240
    frame.loc[:9, ["a", "x"]] = None
    found = fit(family, frame)
    assert (found.n, "Left out 10 of 240" in said(found)) == (230, True)


def test_a_late_outcome_does_not_thin_an_early_step():
    found = cg.fit(["[k x]", "z ~ k"], people())
    assert [step.n for step in found.steps] == [240, people()["z"].count()]


def test_a_comparison_shares_its_rows_and_its_scale():
    frame = people()
    assert cg.compare("y ~ a", "y ~ a + z", frame).n == frame["z"].count()
    assert cg.fit("I(2 * y) ~ x", frame).loglik == pytest.approx(cg.fit("y ~ x", frame).loglik)
    for smaller, larger in [
        ("y ~ a", "y ~ k"),
        ("[a b][k]", "[a k][b]"),
        ("y ~ a", "exp(y) ~ a + k"),
        ("[a]", "[a b]"),
    ]:
        with pytest.raises(cg.ModelError):
            cg.compare(smaller, larger, frame)


def test_em_says_what_cannot_be_identified():
    frame = people()
    frame["y"] = frame["y"].where(frame["a"] == "yes")
    assert any(c.startswith("never seen") for c in codes(cg.fit("[a y]", frame, missing="em")))
    with pytest.raises(cg.DataError, match="never seen together"):
        cg.fit("[x y]", frame.assign(x=frame["x"].where(frame["a"] == "no")), missing="em")


@pytest.mark.parametrize(
    ("family", "option"),
    [
        *(
            (name, {"link": "probit"})
            for name in ("log-linear", "gaussian", "mixed", "linear", "nominal", "latent")
        ),
        *(
            (name, {"variance": "heterogeneous"})
            for name in ("log-linear", "linear", "logit", "latent")
        ),
        *((name, {"method": "pairwise"}) for name in ("log-linear", "mixed", "logit", "chain")),
        *((name, {"method": "ls"}) for name in ("gaussian", "logit", "ordinal", "latent")),
    ],
)
def test_an_option_that_does_not_apply_raises(family, option):
    with pytest.raises(cg.ModelError):
        cg.fit(FAMILIES[family][0], people(), **option)


def test_a_latent_model_refuses_to_fill_in_values():
    frame = people()
    frame.loc[:9, min(FAMILIES["latent"][0].variables)] = None
    with pytest.raises(cg.ModelError, match="missing='drop'"):
        cg.fit(FAMILIES["latent"][0], frame, missing="em")


def test_a_continuous_cause_of_a_discrete_response_keeps_its_arrow():
    assert list(cg.select(people()[["o", "x"]], order="x < o").graph.edges) == [("x", "o")]


@pytest.mark.parametrize(
    "options", [{}, {"space": "graphical"}, {"criterion": "test"}, {"missing": "em"}]
)
def test_orders_and_constraints_are_obeyed(options):
    frame = people()
    found = cg.select(frame, order="b, z < y", keep=[("b", "y")], forbid=[("z", "y")], **options)
    assert (found.graph.has_edge("b", "y"), found.graph.has_edge("z", "y")) == (True, False)
    assert sorted(note_of(found, "not in the order").variables) == ["a", "k", "o", "x"]
    for wrong in ({"order": "b < y, b"}, {"keep": ["b, y"], "forbid": ["y, b"]}):
        with pytest.raises(cg.ModelError):
            cg.select(frame, **wrong, **options)


@pytest.mark.parametrize("discrete", [True, False])
def test_independent_causes_are_not_joined_by_their_response(discrete):
    u, v, noise = np.random.default_rng(1).normal(size=(3, 800))
    frame = pd.DataFrame({"u": u, "v": v, "r": u + v + noise})
    assert set(cg.select(frame > 0 if discrete else frame, order="u, v < r").graph.edges) == {
        ("u", "r"),
        ("v", "r"),
    }


def test_an_edge_among_many_levels_does_not_cost_every_interaction():
    rng = np.random.default_rng(2)
    g, h = rng.integers(0, 6, (2, 1500))
    frame = pd.DataFrame({"g": g, "h": h, "r": rng.random(1500) < 0.1 + 0.08 * g + 0.07 * h})
    assert str(cg.select(frame, order="g, h < r").model.steps[1]) == "r ~ score(g) + score(h)"
    assert str(cg.select(frame, order="g, h < r", criterion="bic").model.steps[1]) == "[g r][h r]"


def test_a_best_model_that_fits_badly_is_said_to():
    analysis = cg.analyse(
        cg.example("admissions"), order="gender < department < admission", resamples=0
    )
    assert all(
        text in " ".join(analysis.warnings) for text in ("fails its test of fit", "department = A")
    )


@pytest.mark.parametrize(
    ("model", "check"),
    [
        ("c ~ x", "curvature"),
        ("[c x]", "curvature"),
        ("i ~ x + b", "interaction"),
        ("e ~ x", "skewness"),
        ("[v b]", "unequal variances"),
        ("d ~ x", "curvature"),
    ],
)
def test_departures_are_found(model, check):
    frame, noise = people(), np.random.default_rng(3).normal(size=240)
    x, b = frame["x"], frame["b"] == "p"
    frame = frame.assign(
        c=x**2 + noise,
        i=x * b + noise,
        e=np.exp(noise),
        v=noise * (1 + 3 * b),
        d=x**2 + 4 * noise > 7,
    )
    assert check in [own.check for own in cg.diagnose(cg.fit(model, frame), frame).failed]


def test_names_order_and_hash_seed_do_not_change_the_graph(tmp_path):
    frame = people().drop(columns=["z", "o"])
    frame.to_csv(tmp_path / "a.csv", index=False)
    graph = cg.select(frame).graph
    names = dict(zip(frame, "edcba", strict=True))
    other = cg.select(frame.rename(columns=names).iloc[::-1, ::-1]).graph
    assert set(map(frozenset, other.edges)) == {frozenset(map(names.get, e)) for e in graph.edges}
    assert graph.degree["b"] == 0
    code = "import chaingraph as cg; print(cg.select('a.csv').model)"
    for seed in "12":
        environment = os.environ | {"PYTHONHASHSEED": seed}
        done = subprocess.run(
            [sys.executable, "-c", code],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
        )
        assert done.stdout.strip() == str(cg.select(frame).model)


@pytest.mark.parametrize("discrete", [True, False])
def test_crude_and_adjusted_effects_are_both_shown(discrete):
    u, noise, more = np.random.default_rng(4).normal(size=(3, 1500))
    frame = pd.DataFrame({"u": u, "v": u + noise / 2})
    frame["r"] = (3 * u - frame["v"] + more > 0) if discrete else 3 * u - frame["v"] + more
    [row] = (
        cg.analyse(frame, order="u < v < r", resamples=0)
        .edges.query("response == 'r' and variable == 'v'")
        .itertuples()
    )
    assert row.estimate < discrete < row.crude_estimate
    assert row.reversed


def test_an_empty_cell_puts_a_tetrachoric_correlation_on_the_boundary():
    frame = people().query("not (a == 'no' and b == 'q')")
    for method in ("ml", "two-step"):
        found = cg.correlation(frame, "a", "b", method=method)
        assert (found.estimate, "boundary" in said(found)) == (1, True)
    assert 0.5 < cg.correlation(frame, "a", "b", correction=0.5).estimate < 1


def test_a_matrix_that_is_not_positive_definite_is_repaired_only_on_request():
    cells = pd.DataFrame(itertools.product([0, 1], repeat=3), columns=list("abc"))
    found = cg.fit(
        cg.LatentNormal("a b c", method="pairwise"), cells.assign(count=[1, 50, 50, 1, 50, 1, 1, 1])
    )
    assert ("not positive definite" in said(found), found.partial_correlation) == (True, None)
    assert found.repaired().attrs["largest change"] > 0.1


def test_latent_correlations_have_their_own_errors_and_labels():
    frame = people()
    full, pairwise = (cg.fit(cg.LatentNormal("a b o", method=m), frame) for m in ("ml", "pairwise"))
    assert full.correlation_se.loc["a", "b"] > 1.4 / np.sqrt(240)
    assert (pairwise.loglik, "no likelihood" in said(pairwise)) == (None, True)
    assert "latent" in str(full.test_zeros([("a", "b")])).lower()


@families("gaussian", "latent")
def test_an_edge_with_a_nominal_variable_has_no_sign(family):
    diagram = fit(family, people()).diagram()
    assert {edge.sign for edge in diagram.edges if "k" in edge[:2]} == {0}
    assert "partial correlation" in diagram.measure


def test_resamples_that_lose_a_level_or_fail_are_counted():
    frame = pd.DataFrame({"g": ["a"] * 5 + ["b"], "x": [0.5, 0.5, 0.5, 0.5, 1.5, 2.5]})
    found = cg.stability(frame, resamples=40, criterion="bic")
    assert found.failed > 0
    assert found.resamples + found.failed == 40


def test_an_absent_edge_is_not_said_to_be_an_absent_effect():
    frame = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (80, 2)), columns=["a", "b"])
    analysis = cg.analyse(frame, resamples=0)
    for text in (str(analysis), str(analysis.summary())):
        assert "no evidence of a direct dependence" in " ".join(text.split())
        assert "independent" not in text


def test_chinese_text_in_utf8_is_not_taken_for_a_windows_encoding(tmp_path):
    (path := tmp_path / "t.csv").write_text("名,b\n" + "男,é\n女,ü\n" * 9, encoding="utf-8")
    assert cg.read(path).levels["名"] == ["女", "男"]
