"""What makes large data quick gives the answers of the plain methods."""

import io
import sys
import time
from itertools import combinations

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import slow
from hypothesis import given, settings
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import CubicSpline
from scipy.optimize import nnls
from scipy.special import ndtri
from test_stored import FITS, OPTIONS, assert_same_fit, cohort

import chaingraph as cg
from chaingraph import progress
from chaingraph.families.interaction import loglinear, sparse
from chaingraph.families.interaction.solvers import piece_loglik, pieces_for
from chaingraph.families.latent import pairs
from chaingraph.families.model_matrix import ModelMatrix
from chaingraph.families.protocol import FitSettings
from chaingraph.families.regression import ScoreTests, problem
from chaingraph.families.regression.responses import amounts as amount_responses
from chaingraph.families.workspace import Workspace
from chaingraph.fitting import chained, congenial
from chaingraph.fitting.imputed import fit_imputed
from chaingraph.inference import stratified
from chaingraph.numerics.solvers import gaussian, limits, vertexwise
from chaingraph.numerics.splines import natural_splines
from chaingraph.numerics.tables import counting, people
from chaingraph.numerics.tables.table import Table, code_type
from chaingraph.search import candidates
from chaingraph.search.adaptive import bank, screens
from chaingraph.search.adaptive.blocks import Block, Sampling
from chaingraph.search.adaptive.terms import TermSet
from chaingraph.search.selection import selected
from chaingraph.structure import graphs
from chaingraph.structure.terms import Term, generated, maximal, quadratic_terms


@settings(max_examples=25)
@given(rng=slow.seeds)
def test_people_are_counted_as_numpy_counts_them(rng):
    sizes = dict(zip("abcd", rng.integers(1, 12, rng.integers(1, 5)).tolist(), strict=False))
    n = int(rng.choice([5, 1001, 70_001]))
    columns = {name: rng.integers(0, size, n, dtype=np.int8) for name, size in sizes.items()}
    wanted = np.zeros(tuple(sizes.values()))
    np.add.at(wanted, tuple(columns.values()), 1)
    table = people.People.of(Table(columns, np.ones(n)))
    assert_array_equal(table.dense(list(sizes), sizes), wanted)
    assert_array_equal(table.margin(sizes).frequencies, wanted[wanted > 0])


@pytest.mark.parametrize("shape", [(4, 4, 4, 4), (2, 128), (1, 200), (127, 2), (16, 17)])
def test_cells_are_counted_on_both_sides_of_a_byte(shape, monkeypatch):
    monkeypatch.setattr(counting, "_BYTES_AT_ONCE", 700)
    rng = np.random.default_rng(0)
    columns = [rng.integers(0, size, 3001).astype(code_type(size)) for size in shape]
    wanted = np.zeros(shape)
    np.add.at(wanted, tuple(columns), 1)
    assert_array_equal(counting.count_codes(columns, shape), wanted.ravel())


@pytest.mark.parametrize("rows", [7, 9001])
def test_pairs_of_bitsets_share_the_people_that_indicators_do(rows, monkeypatch):
    monkeypatch.setattr(counting, "_BYTES_AT_ONCE", 700)
    columns = np.random.default_rng(0).integers(0, 3, (4, rows))
    indicators = np.vstack([column == np.arange(3)[:, None] for column in columns]).astype(float)
    bits = np.vstack([counting.bitsets(column, 3) for column in columns])
    assert_array_equal(counting.count_pairs(bits), indicators @ indicators.T)


@given(rng=slow.seeds)
def test_a_table_with_every_cell_has_the_margins_of_its_rows(rng):
    names = rng.permutation(list("abcd")).tolist()
    table = Table.of_counts(names, rng.uniform(1, 9, rng.integers(1, 4, 4)))
    kept = rng.permutation(names)[: rng.integers(5)].tolist()
    found, wanted = table.margin(kept), table.grouped(kept)[0]
    assert list(found.columns) == list(wanted.columns)
    assert_array_equal(found.matrix(kept), wanted.matrix(kept))
    assert_allclose(found.frequencies, wanted.frequencies)
    loglik = table.saturated_loglik(names) - table.saturated_loglik(kept)
    assert table.conditional_loglik(kept) == pytest.approx(loglik, abs=1e-9)


@settings(max_examples=25)
@given(rng=slow.seeds)
def test_margins_that_share_variables_are_counted_as_each_is_alone(rng):
    columns = {name: rng.binomial(rng.integers(5), 0.1, 1501).astype(np.int8) for name in "abcde"}
    table, cut = Table(columns, np.ones(1501)), rng.integers(4)
    shared, extras = list(columns)[:cut], list(columns)[cut:]
    wanted = [table.saturated_loglik([*shared, name]) for name in extras]
    assert_allclose(people.People.of(table).extended_logliks(shared, extras), wanted, atol=1e-9)


def test_a_variable_that_is_whole_loses_a_level_with_the_rows_of_another():
    data = cg.read(pd.DataFrame({"a": list("xxyyz"), "b": [*"uvuv", None]}))
    for _ in range(2):  # the second time, the data remember which variables are whole
        assert data.complete(["a"]).levels == {"a": ["x", "y", "z"]}
        assert data.complete(["a", "b"]).levels == {"a": ["x", "y"], "b": ["u", "v"]}


@given(rng=slow.seeds)
def test_a_generator_brings_every_term_of_its_variables(rng):
    names = frozenset(rng.permutation(list("abxyz"))[: rng.integers(1, 6)].tolist())
    continuous, unequal = frozenset("xyz"), bool(rng.integers(2))
    discrete, numeric = names - continuous, sorted(names & continuous)
    every = [Term(discrete), *(Term(discrete, (name,)) for name in numeric)]
    every += quadratic_terms(discrete if unequal else frozenset(), numeric)
    assert set(generated([names], continuous, unequal)) == maximal(every)


@settings(max_examples=15)
@given(rng=slow.seeds)
def test_extrapolated_sweeps_end_where_plain_ones_do(rng):
    graph = nx.gnp_random_graph(14, rng.uniform(0.1, 0.5), seed=int(rng.integers(999)))
    sample = np.corrcoef(rng.normal(size=(14, 30)) + rng.uniform(0, 4) * rng.normal(size=30))
    neighbours, joined = nx.to_dict_of_lists(graph), nx.to_numpy_array(graph) + np.eye(14) > 0
    found = vertexwise.selected_covariance(sample, neighbours)
    assert_allclose(found[joined], sample[joined], atol=1e-12)
    assert_allclose(np.linalg.inv(found)[~joined], 0, atol=1e-6)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(vertexwise, "_MOST_REMEMBERED", 0)
        assert_allclose(found, vertexwise.selected_covariance(sample, neighbours), atol=1e-8)


def test_an_extrapolation_that_is_no_covariance_matrix_is_not_taken():
    matrices = np.array([[[1, rho], [rho, 1]] for rho in (0.1, 0.6)])
    slowing, steady = np.array([[1.0], [0.2]]), np.array([[1.0], [0.9]])
    assert vertexwise._extrapolated(matrices, slowing)[0, 1] == pytest.approx(0.725)
    assert_array_equal(vertexwise._extrapolated(matrices, steady), matrices[-1])


@settings(max_examples=15)
@given(rng=slow.seeds)
def test_sums_along_axes_fit_as_a_design_matrix_does(rng):
    frame = pd.DataFrame(
        rng.integers(0, [2, 3, 4, 2], (int(rng.choice([30, 300])), 4)), columns=list("abcd")
    )
    found = cg.fit(".^2", frame)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(loglinear, "_MOST_AXES", 0)
        assert_same_fit(found, cg.fit(".^2", frame))


@pytest.mark.parametrize("more", ["", "[g x0][g x4][z x0][z x7][g z x2]"])
def test_a_regression_for_each_vertex_reaches_newtons_maximum(more, monkeypatch):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(200, 10)).cumsum(axis=1)).add_prefix("x")
    frame = frame.assign(g=rng.integers(0, 3, 200), z=rng.normal(5, 3, 200))
    model = "".join(f"[x{j} x{(j + step) % 10}]" for j in range(10) for step in (1, 3)) + more
    options = {"given": "g, z"} if more else {}
    used, select = [], sparse.selected_covariance
    monkeypatch.setattr(sparse, "selected_covariance", lambda *own: used.append(1) or select(*own))
    found = cg.fit(model, frame, **options)
    monkeypatch.setattr(sparse, "_FEWEST", 99)
    assert_same_fit(found, cg.fit(model, frame, **options))
    assert used == [1]


@settings(max_examples=15)
@given(rng=slow.seeds)
def test_polychorics_from_tables_are_those_of_each_pair(rng):
    latent = rng.normal(size=(300, 1)) * rng.uniform(-4, 4, 6) + rng.normal(size=(300, 6))
    frame = pd.DataFrame(
        {
            f"q{j}": np.digitize(own / own.std(), np.sort(rng.normal(size=1 + j % 4)))
            for j, own in enumerate(latent.T)
        }
    )
    frame = frame.loc[:, frame.nunique() > 1]
    model = cg.LatentNormal(list(frame), method="pairwise", se=False)
    found = cg.fit(model, frame).correlation
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pairs, "polychorics", lambda tables: np.full(len(tables), np.nan))
        assert_allclose(found, cg.fit(model, frame).correlation, atol=1e-8)


@pytest.mark.parametrize(("model", "options"), FITS)
def test_blocks_samples_and_moments_change_no_fit(model, options, monkeypatch):
    frame = cohort(6000)
    monkeypatch.setattr(people, "_BLOCK", 1000)
    monkeypatch.setattr(people, "_FEWEST_THINNED", 200)
    found = cg.fit(model, cg.read(frame, **OPTIONS), **options)
    monkeypatch.setattr(people.People, "of", lambda table: table)
    assert_same_fit(found, cg.fit(model, cg.read(frame, **OPTIONS), **options))


@given(rng=slow.seeds)
def test_the_vertex_that_fills_least_goes_first(rng):
    graph = nx.relabel_nodes(nx.gnp_random_graph(12, 0.3, seed=int(rng.integers(999))), str)
    found = graphs._fill_edges({vertex: set(graph[vertex]) for vertex in graph})

    def gaps(vertex):
        return [
            pair for pair in combinations(sorted(graph[vertex]), 2) if not graph.has_edge(*pair)
        ]

    wanted = []
    while graph:
        vertex = min(graph, key=lambda vertex: (len(gaps(vertex)), vertex))
        wanted += gaps(vertex)
        graph.add_edges_from(gaps(vertex))
        graph.remove_node(vertex)
    assert found == wanted


@pytest.mark.parametrize("terminal", [True, False])
def test_long_work_is_shown_only_in_a_terminal(terminal, monkeypatch):
    screen = io.StringIO()
    screen.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(progress, "PATIENCE", 0)
    monkeypatch.setenv("TERM", "xterm")

    @progress.shown("[bold]Waiting")
    def wait():
        for _ in progress.tracked(range(400 if terminal else 10), 400, "Steps"):
            if "Steps" not in screen.getvalue():
                time.sleep(0.05)

    wait()
    assert ("[bold]Waiting" in screen.getvalue()) == terminal


@given(rng=slow.seeds)
def test_directions_are_placed_in_a_cone_as_one_at_a_time(rng):
    rays, directions = rng.normal(0.5, 1, (int(rng.integers(1, 8)), 3)), rng.normal(size=(60, 3))
    directions = np.vstack([directions, rays, rng.random((9, len(rays))) @ rays])
    wanted = [nnls(rays.T, direction)[1] < 1e-6 for direction in directions]
    assert limits._in_cone(rays, directions).tolist() == wanted


@given(rng=slow.seeds)
def test_a_table_is_tested_alike_on_all_its_cells_and_on_the_occupied(rng):
    n, sizes = int(rng.choice([15, 80, 900])), {"a": 2, "b": 3, "c": 4}
    table = Table({name: rng.integers(0, size, n) for name, size in sizes.items()}, np.ones(n))
    wanted = stratified.StratifiedTable.of(table, "a", "b", ["c"])
    for is_pearson, statistic in (False, wanted.likelihood_ratio), (True, wanted.pearson):
        found = stratified.figures_of(table, ["a", "b", "c"], sizes, is_pearson)
        assert list(found) == pytest.approx(
            [wanted.df, statistic, wanted.suits_chi_squared], abs=1e-9
        )


@pytest.mark.parametrize("knots", [(0.0, 1.0), (0.0, 1.0, 3.0), tuple(np.linspace(-2, 2, 9) ** 3)])
def test_natural_splines_are_scipys_with_straight_ends(knots):
    values = np.random.default_rng(0).normal(0, 4, 200)
    curves, inside = (
        CubicSpline(knots, np.eye(len(knots)), bc_type="natural"),
        values.clip(knots[0], knots[-1]),
    )
    slopes = curves(inside, 1)
    assert_allclose(
        natural_splines(values, knots),
        curves(inside) + (values - inside)[:, None] * slopes,
        atol=1e-12,
    )
    assert_allclose(natural_splines(values + 1e-100j, knots).imag * 1e100, slopes, atol=1e-12)


def test_donors_on_a_line_are_among_the_nearest_and_all_get_a_turn():
    rng = np.random.default_rng(0)
    theirs, ours = rng.normal(size=(50, 1)), np.linspace(-4, 4, 9).repeat(200)[:, None]
    chosen = chained._near(theirs, ours, 5, rng).reshape(9, -1)
    nearest = np.abs(theirs.T - ours[::200]).argsort(axis=1)[:, :5]
    assert list(map(set, chosen)) == list(map(set, nearest))


def test_merging_the_copies_that_agree_changes_no_margin():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"a": rng.integers(2, size=300), "x": rng.normal(size=300), "z": rng.normal(size=300)}
    )
    frame = frame.mask(rng.random((300, 3)) < [0.2, 0, 0.3])
    data = chained.with_imputations(cg.read(frame), list(frame), 0)
    merged, whole = data.without_repeats(["a", "x"]), data.table.margin(["a", "x"])
    assert len(merged) < len(data.table) / 1.5
    assert_allclose(merged.margin(["a", "x"]).frequencies, whole.frequencies)


@pytest.mark.parametrize("family", ["negbin", "gamma"])
def test_a_dispersion_from_few_passes_is_that_of_a_full_search(family, monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.normal(size=17_000)
    amounts = rng.gamma(2, np.exp(0.4 * x))
    frame = pd.DataFrame({"x": x, "y": rng.poisson(amounts) if family == "negbin" else amounts})
    quick = cg.fit("y ~ x", frame, family=family)
    monkeypatch.setattr(amount_responses, "_LEAST_GUESSED", np.inf)
    slow = cg.fit("y ~ x", frame, family=family)
    assert quick.dispersion == pytest.approx(slow.dispersion, rel=1e-8)
    assert_allclose(quick.params, slow.params, atol=1e-8)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("event ~ x * g + z", {"link": "probit"}),
        ("separated ~ x + g", {}),
        ("rating ~ x + g + score(grade)", {}),
        ("g ~ x + z", {}),
        ("visits ~ x + g + offset(z)", {"family": "negbin"}),
        ("cost ~ x + g", {"family": "two-part"}),
    ],
)
def test_columns_that_are_read_in_each_pass_give_the_fit_of_kept_ones(model, options, monkeypatch):
    rng = np.random.default_rng(2)
    x, z, g = rng.normal(3, 1, 600), rng.normal(size=600), rng.choice(list("abc"), 600)
    frame = pd.DataFrame({"x": x, "z": z, "g": g}).assign(
        event=rng.logistic(x - 3) > 0,
        separated=(rng.logistic(x - 3) > 0) & (g != "c"),
        rating=pd.Categorical(np.digitize(rng.logistic(x), [2, 3, 4]), ordered=True),
        grade=pd.Categorical(rng.integers(3, size=600), ordered=True),
        visits=rng.poisson(rng.gamma(2, np.exp(z + 0.3 * x))),
        cost=rng.gamma(2, np.exp(0.3 * x)) * (rng.logistic(x - 2) > 0),
    )
    kept = cg.fit(model, frame, **options)
    monkeypatch.setattr(problem, "_MOST_KEPT", 0)
    calls = []
    plain = ModelMatrix.plain_matrix
    monkeypatch.setattr(ModelMatrix, "plain_matrix", lambda *both: calls.append(1) or plain(*both))

    read = cg.fit(model, frame, **options)

    assert calls
    assert_allclose([read.params, read.se], [kept.params, kept.se], rtol=1e-6)
    assert read.loglik == pytest.approx(kept.loglik, abs=1e-7)


def test_a_count_is_screened_by_value_as_it_is_by_row(monkeypatch):
    rng = np.random.default_rng(3)
    dose, visits = rng.integers(20, size=3000) * 2.5, rng.poisson(rng.gamma(2, 2, 3000))
    y = rng.gamma(4, np.exp(0.3 * np.log1p(visits) + 0.2 * np.sin(dose)))
    frame = pd.DataFrame({"dose": dose, "visits": visits, "y": y})
    by_rung = screens.Screening._by_rung

    def statistics():
        seen = []
        with monkeypatch.context() as patch:
            patch.setattr(
                screens.Screening, "_by_rung", lambda *a: seen.append(by_rung(*a)) or seen[-1]
            )
            fit = cg.select(frame, order="dose, visits < y")
        return str(fit.model), np.array(seen)

    model, by_value = statistics()
    monkeypatch.setattr(bank, "_FEW_VALUES", 0)
    plain_model, by_row = statistics()

    assert model == plain_model
    assert "spline(dose, 19)" in model
    assert_allclose(by_value, by_row, rtol=0.01, atol=0.01)


@pytest.mark.parametrize("response", ["number", "event", "rating", "kind", "cost", "x"])
def test_pooling_by_the_changes_between_copies_agrees_with_stacking_them(response):
    rng = np.random.default_rng(5)
    z, x, w = rng.normal(size=(3, 400))
    frame = pd.DataFrame(
        {
            "z": z,
            "x": np.where(rng.random(400) < 0.3, np.nan, x),
            "w": np.where(rng.random(400) < 0.2, np.nan, w),
            "number": rng.normal(x + z),
            "event": np.where(rng.logistic(x) > 0, "yes", "no"),
            "rating": np.digitize(rng.logistic(z), [-1, 0, 1]),
            "kind": np.array(["a", "b", "c"])[np.digitize(rng.logistic(x), [-1, 1])],
            "cost": rng.gamma(2, np.exp(x / 2)) * (rng.logistic(x) > -1),
        }
    )
    data = cg.read(frame, ordinal={"rating": [0, 1, 2, 3]})
    order = "z, x, w < number, event, rating, kind, cost"
    [stage] = cg.analyse(data, order=order, lines="dashed", resamples=0).selection.stages
    regressand, whole = stage.nodewise.regressand(response), stage.nodewise.bank.sample.whole
    own = stage.nodewise.growths[response].terms
    terms = own | TermSet.lines(regressand.predictors) | TermSet.of(frozenset("zw"))
    terms |= TermSet.of(("w", 2))
    working, kept = regressand.working(own), whole.observed([response])
    rows = (whole if kept is None else whole.taking(kept)).table
    stack = Block(response, regressand.bank.codings, Sampling(0, False), None, rows)

    pooled = regressand.pooled_trial(working, terms)

    for part, projection in zip(working.parts, pooled.projections, strict=True):
        channel = part.channel_of(stack)
        columns = stack.matrix(terms.segments) * channel.root
        coefficients, squares, *_ = np.linalg.lstsq(columns.T, channel.target.T)
        assert_allclose(projection.fit.coefficients, coefficients.T, atol=1e-9)
        assert projection.residual_squares == pytest.approx(squares.sum())


def test_merging_the_rows_of_counts_changes_no_figure(monkeypatch):
    rng = np.random.default_rng(6)
    group, earlier = rng.integers(2, size=1500), rng.poisson(2, 1500)
    visits = rng.negative_binomial(2, 2 / (2 + np.exp(0.4 * group + 0.1 * earlier)))
    frame = pd.DataFrame({"group": group, "earlier": earlier, "visits": visits})

    def fitted():
        data = cg.read(frame, continuous="earlier, visits")
        return cg.fit("visits ~ group + log1p(earlier)", data, family="negbin")

    merged = fitted()
    monkeypatch.setattr(problem, "_WORTH_MERGING", np.inf)
    by_row = fitted()

    assert_allclose([merged.loglik, *merged.params], [by_row.loglik, *by_row.params], rtol=1e-7)
    assert_allclose(merged.conf_int(), by_row.conf_int(), rtol=1e-6)


def test_the_variance_of_an_edge_from_the_first_copy_is_near_that_from_all():
    rng = np.random.default_rng(4)
    z, x = rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], 2000).T
    frame = pd.DataFrame({"z": z, "x": x, "y": rng.normal(0.08 * x + z)})
    frame["x"] = frame["x"].mask(rng.random(2000) < 0.3)

    analysis = cg.analyse(frame, order="z, x < y", resamples=0)

    tests = pd.concat([analysis.present, analysis.absent])
    pair = "response == 'y' and variable == 'x'"
    of_all = analysis.average_effects().query(pair)["p_value"].item()
    assert ndtri(tests.query(pair)["p_value"].item() / 2) == pytest.approx(
        ndtri(of_all / 2), rel=0.05
    )


@pytest.mark.parametrize("space", ["hierarchical", "graphical", "decomposable"])
@pytest.mark.parametrize("numbers", [0, 3, 7])
def test_an_edge_is_tested_in_its_margin_as_in_the_whole_model(space, numbers, monkeypatch):
    rng = np.random.default_rng(numbers)
    values = rng.normal(size=(8, 500))
    for later, earlier in [(1, 0), (2, 1), (3, 1), (4, 2), (4, 3), (5, 4), (6, 4), (6, 5), (7, 6)]:
        values[later] += 0.7 * values[earlier]
    data = cg.read(
        {
            name: own if 7 - k < numbers else own > 0
            for k, (name, own) in enumerate(zip("abcdefgh", values, strict=True))
        }
    )
    [search] = selected(data, {"given": "a", "space": space, "criterion": "bic"}, 0).searches
    chosen = search.outcome.terms

    def figures():
        for pair in (term for term in chosen if len(term) == 2):
            tests = search.candidates.tests(frozenset(t for t in chosen if not pair <= t), chosen)
            yield [(round(test.statistic, 5), test.df, test.margin) for test in tests]

    whole = list(figures())
    monkeypatch.setattr(candidates, "_FEW_RESPONSES", 0)
    assert len(whole) > 6
    assert list(figures()) == whole


def test_summing_over_levels_first_changes_no_score_test():
    data = cg.example("nhefs").complete(["exercise", "age", "sex", "education"])
    model = cg.fit("education ~ age + sex", data).model
    tests = ScoreTests(model, Workspace(data))
    columns = tests.columns([("exercise",), ("age", "age")])(data.table)
    new = tests.whole.expanded(columns)
    assert new.shape[1] > len(columns)
    across, scatter = tests.whole.products(columns)
    assert_allclose(across, new @ tests.whole.known.T, atol=1e-8)
    assert_allclose(scatter, new @ new.T, atol=1e-8)
    ratio = cg.compare(model, "education ~ age + sex + C(exercise)", data).statistic
    assert tests.likelihood_ratio(tests.columns([("exercise",)])) == pytest.approx(ratio)


def test_a_curved_regression_keeps_its_predictions_as_values_are_imputed(monkeypatch):
    rng = np.random.default_rng(0)
    x, z, noise = rng.normal(size=(3, 300))
    frame = pd.DataFrame({"x": x, "z": z + x, "y": x * x + z + noise, "event": x * z > noise})
    gaps, refit = [], congenial.Tilt.refit

    def checked(tilt, rows, rng):
        gaps.extend(
            fit.matrix.matrix(rows) @ fit.coefficients - fit.predicted for fit in tilt._fits
        )
        refit(tilt, rows, rng)

    monkeypatch.setattr(congenial.Tilt, "refit", checked)
    incomplete = frame.astype(float).mask(rng.random(frame.shape) < 0.15)
    data = cg.read(incomplete)
    fit_imputed(cg.fit(["y ~ I(x**2) + z", "event ~ x * z + y"], data).model, data, FitSettings())
    assert len(gaps) > 20
    assert_allclose(gaps, 0, atol=1e-9)


def test_an_edge_on_a_cycle_that_a_structural_zero_closes_is_tested_with_the_whole_cycle():
    rng = np.random.default_rng(0)
    flips = rng.random((21, 1500)) < np.c_[[0.5, 0.1, 0.35, 0.1, *[0.5] * 17]]
    flips[:4] = flips[:4].cumsum(axis=0) % 2
    frame = pd.DataFrame(flips.T.astype(int), columns=[*"abcd", *(f"z{k}" for k in range(17))])
    data = cg.read(frame.query("a + d < 2"), structural_zeros=[{"a": 1, "d": 1}])
    tests = cg.analyse(data, criterion="bic", resamples=0).present
    [statistic] = tests.query("response == 'c' and variable == 'b'")["statistic"]
    assert statistic == pytest.approx(cg.compare("[a b][c d]", "[a b][b c][c d]", data).statistic)


def _mixed_responses(rows):
    rng = np.random.default_rng(0)
    x, a = rng.normal(size=rows), rng.integers(0, 3, rows)
    b = rng.random(rows) < 1 / (1 + np.exp(-x))
    y = x + b + rng.normal(size=rows) * (1 + a / 2)
    frame = pd.DataFrame({"x": x, "a": a, "b": b, "y": y, "z": y + rng.normal(size=rows)})
    return cg.read(frame, discrete=["a", "b"])


def test_a_mixed_information_summed_in_portions_is_that_of_all_the_rows(monkeypatch):
    def figures():
        model, data = "[x b][a y][b y][x y][y z][b z]", _mixed_responses(200)
        fit = cg.fit(model, data, given="x", variance="heterogeneous", vcov="model")
        return [fit.loglik, *fit.params, *fit.se]

    whole = figures()
    monkeypatch.setattr(gaussian, "_ROWS_AT_ONCE", 50)  # which six cells do not divide
    assert_allclose(figures(), whole, rtol=1e-7)


@pytest.mark.parametrize("rows", [200, 20_000])  # the larger is started from a sample
def test_a_rough_mixed_fit_comes_near_the_maximum(rows):
    data = _mixed_responses(rows)
    exact = cg.fit("[x b][a y][b y][x y]", data, given="x", variance="heterogeneous")
    rough = Workspace(data, is_rough=True)
    loglik = sum(piece_loglik(piece, rough) for piece in pieces_for(exact.model, data))
    assert 0 < exact.loglik - loglik < 0.05
