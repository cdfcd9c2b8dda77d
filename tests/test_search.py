"""Search spaces, criteria and shortcuts, each against the slow way or a known truth."""

import math
import os
import subprocess
import sys
from itertools import combinations

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import slow
from hypothesis import given, settings
from notes import note_of

import chaingraph as cg
from chaingraph.numerics.tables.association import pair_statistics
from chaingraph.search import blocks, stepwise

ADMISSIONS = cg.example("admissions")
SEARCHES = ["both", "forward", "backward", "exhaustive"]


def edges(fit):
    return {frozenset(edge) for edge in fit.graph.edges}


def spaces(fit):
    search = note_of(fit, "chosen").figures["how"]
    return [note.figures["space"] for note in search.figures["spaces"]]


def pairs(*texts):
    return {frozenset(text) for text in texts}


def mixed(rng, n=600):
    """The graph is A-B, A-x, x-y, y-z and B-C, which is strongly decomposable."""
    a = rng.random(n) < 0.5
    b = rng.random(n) < 0.3 + 0.4 * a
    x = a + rng.normal(size=n)
    y = 0.5 * x + rng.normal(size=n)
    z = 0.5 * y + rng.normal(size=n)
    return pd.DataFrame(
        {"A": a, "B": b, "C": rng.random(n) < 0.3 + 0.4 * b, "x": x, "y": y, "z": z}
    )


def graphical_fits(data):
    names = list(data.variables)
    every = list(combinations(names, 2))
    for size in range(len(every) + 1):
        for chosen in combinations(every, size):
            graph = nx.Graph(chosen)
            graph.add_nodes_from(names)
            yield cg.fit("".join(f"[{' '.join(c)}]" for c in nx.find_cliques(graph)), data)


@given(slow.seeds)
@settings(max_examples=4)
def test_exhaustive_searches_and_their_rivals_match_fitting_every_graph(rng):
    data = slow.as_data(slow.random_table(rng, 4, sparse=False))
    fits = sorted(graphical_fits(data), key=lambda fit: fit.aic)
    for space in "graphical", "decomposable":
        own = [fit.aic for fit in fits if space == "graphical" or fit.model.is_decomposable]
        found = cg.select(data, space=space, search="exhaustive", criterion="aic")
        assert [found.aic, *(found.aic + found.rivals["distance"])] == pytest.approx(own[:4])


@given(slow.seeds)
@settings(max_examples=4)
def test_edwards_havranek_finds_the_simplest_graphs_that_pass_their_tests(rng):
    cells = pd.MultiIndex.from_product([[-1, 1]] * 4, names=list("ABCD")).to_frame(index=False)
    log = sum(rng.normal(0, 0.05) * cells[u] * cells[v] for u, v in combinations("ABCD", 2))
    data = cg.read(cells.assign(count=rng.poisson(150 * np.exp(log))), discrete=list("ABCD"))
    found = cg.select(data, space="graphical", search="edwards-havranek")
    fits = list(graphical_fits(data))
    verdicts = {row.model: row.action for row in found.path.itertuples()}
    for fit in fits:
        if verdicts.get(str(fit.model), "start") != "start":
            assert (verdicts[str(fit.model)] == "accept") == (fit.p_chi2 >= 0.05)
    simplest = [edges(f) for f in fits if str(f.model) in {str(found.model), *found.rivals.model}]
    rejected = [edges(fit) for fit in fits if verdicts.get(str(fit.model)) == "reject"]
    for fit in fits:
        assert any(e <= edges(fit) for e in simplest) != any(edges(fit) <= e for e in rejected)
    assert len(verdicts) < len(fits) / 2


@pytest.mark.parametrize("space", ["hierarchical", "graphical", "decomposable"])
@pytest.mark.parametrize(
    "options",
    [{}, {"search": "forward"}, {"search": "backward"}, {"criterion": "ebic"},
     {"criterion": "test", "alpha": 0.005}],
)  # fmt: skip
def test_every_space_and_way_recovers_a_clear_graph(space, options):
    frame = mixed(np.random.default_rng(1)).drop(columns=["C", "z"])
    fit = cg.select(frame, space=space, **options)
    assert edges(fit) == pairs("AB", "Ax", "xy")
    assert spaces(fit) == [space]


@given(slow.seeds)
@settings(max_examples=6)
def test_local_updates_give_the_criterion_of_the_whole_model_and_end_at_an_optimum(rng):
    frame = mixed(rng, 150)
    variance = rng.choice(["homogeneous", "heterogeneous"])
    options = {"given": "B" * int(rng.integers(2)), "variance": variance}
    fit = cg.select(frame, space="decomposable", criterion="aic", **options)
    assert fit.model.is_decomposable
    for row in fit.path.itertuples():
        assert cg.fit(row.model, frame, given=options["given"]).aic == pytest.approx(row.aic)
    distances = []
    for pair in combinations(frame, 2):
        graph = nx.Graph(map(tuple, edges(fit) ^ {frozenset(pair)}))
        graph.add_nodes_from(frame)
        other = cg.fit(
            "".join(f"[{' '.join(c)}]" for c in nx.find_cliques(graph)), frame, **options
        )
        distances += [other.aic - fit.aic] if other.model.is_decomposable else []
    assert list(fit.rivals["distance"]) == pytest.approx(sorted(distances)[:3])
    assert min(distances) > 0


def test_the_statistics_of_all_pairs_are_those_of_each_pair():
    frame = mixed(np.random.default_rng(0), 200)
    frame["C"] = frame.A * 1 + frame.C
    for data in cg.read(frame, discrete="C"), cg.read(frame[["A", "B", "C"]], discrete="C"):
        names = list(data.variables)
        found = pair_statistics(data.table, names, data.sizes)
        for (i, u), (j, v) in combinations(enumerate(names), 2):
            expected = cg.fit(f"[{u}][{v}]", data).deviance
            assert [found[i, j], found[j, i]] == pytest.approx([expected] * 2)


def test_many_discrete_variables_are_searched_among_decomposable_models():
    rng = np.random.default_rng(0)
    columns, truth = [rng.random(3000) < 0.5], set()
    for index in range(1, 60):
        parent = rng.integers(index)
        columns.append(columns[parent] ^ (rng.random(3000) < 0.3))
        truth.add(frozenset([f"v{parent}", f"v{index}"]))
    fit = cg.select(pd.DataFrame(columns).T.add_prefix("v"), criterion="ebic")
    assert edges(fit) == truth
    assert spaces(fit) == ["decomposable"]


@given(slow.seeds)
@settings(max_examples=5)
def test_screening_by_score_tests_changes_no_choice(rng):
    frame, order = mixed(rng, 250), "A, x < B < y < C"
    screened = cg.select(frame, order=order)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stepwise, "_WORTH_FITTING", -math.inf)
        assert cg.select(frame, order=order).model == screened.model


def test_a_regression_for_each_variable_finds_what_the_joint_search_finds(monkeypatch):
    frame = mixed(np.random.default_rng(2))
    joint = cg.select(frame, search="both", keep=[("C", "z")])
    monkeypatch.setattr(blocks, "_MOST_MIXED_PAIRS", 1)
    apart = cg.select(frame, keep=[("C", "z")], criterion="bic")
    assert apart.model == joint.model
    assert list(apart.path["action"]) == ["start", "jump"]
    assert apart.rivals["distance"][0] == pytest.approx(joint.rivals["distance"][0], abs=0.5)


@pytest.mark.parametrize("space", ["hierarchical", "graphical", "decomposable"])
@pytest.mark.parametrize("search", SEARCHES)
def test_keep_and_forbid_are_always_obeyed(space, search):
    kept, barred = ("gender", "admission"), ("gender", "department")
    fit = cg.select(ADMISSIONS, space=space, search=search, keep=[kept], forbid=[barred])
    assert edges(fit) == pairs(kept, ("department", "admission"))


def test_a_kept_cycle_is_given_a_chord_among_decomposable_models():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 4)), columns=list("abcd"))
    cycle = ["a,b", "b,c", "c,d", "d,a"]
    fit = cg.select(frame, space="decomposable", keep=cycle)
    assert fit.model.is_decomposable
    assert pairs("ab", "bc", "cd", "da") < edges(fit)
    with pytest.raises(cg.ModelError, match="space='graphical'"):
        cg.select(frame, space="decomposable", keep=cycle, forbid=["a,c", "b,d"])


@pytest.mark.parametrize("order", ["x, w < y", "x, w < y, z", "x, w, y"])
@pytest.mark.parametrize("binary", [False, True])
def test_a_u_shape_is_an_edge_and_independent_causes_stay_apart(order, binary):
    x, w, z, noise = np.random.default_rng(3).normal(size=(4, 800))
    y = x**2 + w + noise
    frame = pd.DataFrame({"x": x, "w": w, "z": z, "y": y > 1 if binary else y})
    assert edges(cg.select(frame, order=order, criterion="bic")) == pairs("xy", "wy")
    # In one block, x and w are dependent given y.
    assert edges(cg.select(frame, order=order)) - pairs("xw" * ("<" not in order)) == pairs(
        "xy", "wy"
    )


def test_a_product_with_no_main_effect_is_found():
    x, w, noise = np.random.default_rng(0).normal(size=(3, 500))
    fit = cg.select(pd.DataFrame({"x": x, "w": w, "y": x * w + noise}), order="x, w < y")
    assert str(fit.model.steps[-1]) == "y ~ x + w + x:w"


@given(slow.seeds)
@settings(max_examples=4)
def test_names_and_places_of_columns_change_no_graph(rng):
    frame = mixed(rng, 120)
    new = dict(zip(frame, rng.permutation(list("pqrstu")).tolist(), strict=True))
    other = frame.rename(columns=new).iloc[:, rng.permutation(6)]
    for space, order in [(None, ["ABx", "C", "yz"]), ("decomposable", ["ABCxyz"])]:
        first = cg.select(frame, space=space, order=[list(block) for block in order])
        second = cg.select(other, space=space, order=[[new[v] for v in block] for block in order])
        assert {frozenset(map(new.get, edge)) for edge in edges(first)} == edges(second)


def test_the_hash_seed_changes_nothing():
    command = [sys.executable, "-m", "chaingraph", "analyse", "example:titanic", "--resamples", "3"]
    first, second = (
        subprocess.run(command, env=os.environ | {"PYTHONHASHSEED": s}, capture_output=True).stdout
        for s in "12"
    )
    assert b"Dependences" in first
    assert first == second


def test_stability_is_seeded_and_does_not_depend_on_the_cores():
    frame = mixed(np.random.default_rng(0), 200)[["A", "B", "C"]]
    one, two = (cg.stability(frame, resamples=30, seed=4, jobs=jobs) for jobs in (1, 2))
    assert one.graphs == two.graphs != cg.stability(frame, resamples=30, seed=5).graphs
    assert one.share(frozenset("AB")) > 0.9 > 0.4 > one.share(frozenset("AC"))


def test_resampling_draws_people_and_not_rows():
    found = cg.stability(ADMISSIONS, resamples=20).edges
    assert list(found[found["chosen"]]["share"]) == [1, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"space": "chordal"}, "no space 'chordal'"),
        ({"critrion": "aic"}, "Did you mean 'criterion'"),
        ({"alpha": 0.01}, "criterion='test'"),
        ({"criterion": "test", "alpha": 5}, "between 0 and 1"),
        ({"criterion": "test", "search": "exhaustive"}, "do not rank"),
        ({"resamples": -1}, "whole number"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(cg.ModelError, match=message):
        cg.analyse(ADMISSIONS, **options)


@pytest.mark.parametrize("shift", [1e6, -1e9])
def test_a_curve_is_found_far_from_the_origin(shift):
    x, noise = np.random.default_rng(0).normal(size=(2, 400))
    near, far = (
        cg.select(pd.DataFrame({"x": x + by, "y": x**2 + noise}), order="x < y")
        for by in (0, shift)
    )
    assert far.loglik == pytest.approx(near.loglik)
    again = cg.fit(str(far.model.steps[1]), pd.DataFrame({"x": x + shift, "y": x**2 + noise}))
    assert again.loglik == pytest.approx(far.steps[1].loglik, abs=0.05)


def test_a_level_of_one_person_does_not_hide_a_difference_of_means():
    groups = np.array(["u"] + ["v"] * 50 + ["w"] * 50)
    frame = pd.DataFrame({"g": groups, "y": np.random.default_rng(0).normal(5 * (groups == "w"))})
    fit = cg.select(frame, order="g < y", variance="heterogeneous")
    assert edges(fit) == pairs("gy")
    first = note_of(fit, "passed over").figures["first"]
    assert first.code == "so variances are equal"
    assert "g = u" in first.figures["reason"].figures["text"]


def test_many_clear_edges_ease_the_level_of_the_others():
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(200, 30))).add_prefix("v")
    path = noise + 0.0
    for before, name in zip(path.columns, path.columns[1:], strict=False):
        path[name] += 0.6 * path[before]

    def level(frame):
        analysis = cg.analyse(frame, resamples=0)
        alpha = analysis.selection.description.figures["alpha"]
        assert (analysis.present.p_value < alpha).all()
        assert (analysis.absent.p_value > alpha).all()
        return alpha

    assert level(noise) == pytest.approx(0.5 / 435)
    assert 2 * level(noise) < level(path) <= 0.05 * 30 / 435


def test_wide_noise_gives_few_edges_and_a_warning():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 20))).add_prefix("v")
    assert len(edges(cg.select(frame))) <= 1
    fit = cg.select(frame, criterion="bic")
    assert len(edges(fit)) < 25  # of 190, and BIC lets a false one through 7% of the time
    assert note_of(fit, "edges by chance").figures["kept"] == len(edges(fit))


def test_screening_under_unequal_variances_finds_what_fitting_every_move_does(monkeypatch):
    rng = np.random.default_rng(0)
    g = rng.integers(2, size=400)
    # x tells of g only by its spread, and z only by its mean.
    columns = {"x": rng.normal(0, 1 + g), "z": rng.normal(g), "w": rng.normal(size=400), "g": g}
    options = {"order": "g", "given": "x, z, w", "variance": "heterogeneous"}
    screened = cg.select(pd.DataFrame(columns), **options)
    monkeypatch.setattr("chaingraph.search.candidates.Candidates._screened", False)
    assert screened.model == cg.select(pd.DataFrame(columns), **options).model
    assert pairs("gx", "gz") == {edge for edge in edges(screened) if "g" in edge}
