"""Regression graphs: what they imply, their fits, and the search for one."""

import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import slow
from hypothesis import given, settings
from notes import codes
from scipy import optimize, stats
from scipy.special import expit, ndtr

import chaingraph as cg
from chaingraph.cli import main
from chaingraph.structure.margins import free_margins

UNRELATED = ["y ~ x + g", "u ~ v", "y ~~ u", "u ~~ w"]
MIXED = ["event ~ x", "visits ~ x", "cost ~ v", "rating ~ x", "y ~ x", "kind ~ 1"]
MIXED += ["y ~~ event + cost + kind", "event ~~ visits", "visits ~~ rating"]
FAMILIES = {"visits": "negbin", "cost": "gamma"}


def normals(rng, n=300):
    x, v, first, second, *own = rng.normal(size=(7, n))
    g = rng.choice(["a", "b"], n)
    y, u = 5 + x + (g == "b") + first + own[0], 100 * (v + first + second + own[1])
    return pd.DataFrame({"x": x, "v": v, "g": g, "y": y, "u": u, "w": second + own[2]})


def mixed(rng, n):
    """Each line has correlation 0.4, except that of y and kind."""
    matrix = np.eye(5)
    for i, j in [(0, 1), (0, 2), (1, 3), (3, 4)]:
        matrix[i, j] = matrix[j, i] = 0.4
    scores = rng.multivariate_normal(np.zeros(5), matrix, n).T
    (x, v), chances = rng.normal(size=(2, n)), ndtr(scores)
    columns = {
        "y": x + 2 * scores[0],
        "event": chances[1] > expit(-x),
        "cost": stats.gamma(2).ppf(chances[2]) * np.exp(0.5 * v),
        "visits": stats.nbinom(2, 1 / (1 + np.exp(0.5 + 0.4 * x))).ppf(chances[3]),
        "rating": pd.Categorical(
            np.digitize(x + stats.logistic.ppf(chances[4]), [-1, 0, 1.5]), ordered=True
        ),
        "kind": rng.choice(["p", "q", "r"], n),
    }
    return pd.DataFrame({"x": x, "v": v, **columns})


def lines_of(fit):
    return fit.effects().query("measure == 'residual correlation'")


def random_chain(rng):
    """A chain of solid and dashed blocks, and the covariance matrix of random parameters for it."""
    names, steps, covariance = [], [], np.zeros((0, 0))
    for block in ("ab", "cde", "fg"):
        size, pairs = (
            len(block),
            [p for p in combinations(range(len(block)), 2) if rng.random() < 0.6],
        )
        matrix = np.eye(size)
        for i, j in pairs:
            matrix[i, j] = matrix[j, i] = rng.uniform(0.25, 0.45) * rng.choice([-1, 1])
        slopes = rng.uniform(0.5, 1.5, (size, len(names))) * (rng.random((size, len(names))) < 0.3)
        parents = [[n for n, b in zip(names, row, strict=True) if b] for row in slopes]
        if rng.random() < 0.65:
            texts = [f"{y} ~ {' + '.join(own) or 1}" for y, own in zip(block, parents, strict=True)]
            steps.append(
                cg.CovarianceGraph([*texts, *(f"{block[i]} ~~ {block[j]}" for i, j in pairs)])
            )
        else:
            edges = [(y, x) for y, own in zip(block, parents, strict=True) for x in own]
            edges += [*zip(block), *((block[i], block[j]) for i, j in pairs)]
            steps.append("".join(f"[{' '.join(edge)}]" for edge in edges))
            matrix = np.linalg.inv(matrix)
            slopes = matrix @ slopes
        cross = slopes @ covariance
        covariance = np.block([[covariance, cross.T], [cross, cross @ slopes.T + matrix]])
        names += block
    return cg.Chain(steps, continuous=names), names, covariance


@settings(max_examples=15)
@given(slow.seeds)
def test_a_chain_implies_just_the_zeros_of_its_partial_covariances(rng):
    chain, names, covariance = random_chain(rng)

    def is_zero(a, b, held):
        places = [names.index(name) for name in (a, b, *held)]
        return abs(np.linalg.inv(covariance[np.ix_(places, places)])[0, 1]) < 1e-11

    for a, b in combinations(names, 2):
        for share in (0, 0.3, 0.6, 1):
            held = [name for name in names if name not in (a, b) and rng.random() < share]
            assert chain.implies(a, b, held) == is_zero(a, b, held), (chain, a, b, held)
    for a, b, held in chain.independences():
        assert chain.implies(a, b, held)


def test_lines_gather_their_responses_into_steps():
    chain = cg.Chain(["y ~ x", "z ~ y", "m ~ x", "u ~ x", "a ~ u", "y ~~ u", "a ~~ b"])
    assert list(map(sorted, chain.blocks)) == [["u", "y"], ["z"], ["m"], ["a", "b"]]
    assert cg.Chain(str(chain).split("; ")) == chain
    assert list(map(sorted, cg.Chain(["y ~ x", "m ~ x", "u ~ m", "y ~~ u"]).blocks)) == [
        ["m"],
        ["u", "y"],
    ]
    assert len(cg.Chain(["a ~~ b", "c ~~ d"]).steps) == 1
    graph = cg.Chain(["[a b]", "y ~ a", "u ~ b", "y ~~ u"]).graph
    assert {edge for edge in graph.edges if graph.edges[edge].get("dashed")} == {
        ("y", "u"),
        ("u", "y"),
    }
    assert frozenset("xy") in free_margins(cg.Chain(["y ~ x", "u ~ v", "y ~~ u"]), 5)
    assert cg.Chain(["y ~ x", "u ~ x", "y ~~ u"], continuous="x, y, u").as_loglinear()
    assert not cg.Chain(["a ~~ b", "b ~~ c"], continuous="a, b, c").as_loglinear()


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        (["u ~ y", "y ~~ u"], "none precedes another"),
        (["m ~ y", "u ~ m", "y ~~ u"], "before another"),
        (["y ~~ y"], "to itself"),
        (["y ~ x ~~ u"], "plain names"),
        (["y ~~"], "name of a response"),
        (["y ~ x", "y ~ v", "y ~~ u"], "more than one regression"),
    ],
)
def test_impossible_lines_are_refused(steps, words):
    with pytest.raises(cg.ModelError, match=words):
        cg.Chain(steps)


def test_the_fit_is_the_maximum_that_a_general_optimiser_finds():
    frame = normals(np.random.default_rng(0)).eval("u = u / 100")
    fit, responses = cg.fit(UNRELATED, frame, vcov="model"), frame[["y", "u", "w"]].to_numpy()

    def loss(p):
        means = [p[0] + p[1] * (frame.g == "b") + p[2] * frame.x, p[3] + p[4] * frame.v]
        gaps = responses - np.column_stack([*means, np.full(len(frame), p[5])])
        covariance = np.array([[p[6], p[9], 0], [p[9], p[7], p[10]], [0, p[10], p[8]]])
        if np.linalg.eigvalsh(covariance)[0] <= 0:
            return 1e9
        return -stats.multivariate_normal(cov=covariance).logpdf(gaps).sum()

    best = optimize.minimize(loss, [5, 1, 1, 0, 1, 0, 2, 3, 2, 1, 1])
    assert fit.loglik == pytest.approx(-best.fun, abs=1e-6)
    assert fit.params["y", "x"] == pytest.approx(best.x[2], abs=1e-4)
    assert fit.covariance().loc["u", "w"] == pytest.approx(best.x[10], abs=1e-3)
    assert (fit.covariance().loc["y", "w"], fit.df) == (0, 7)


def test_the_four_cycle_of_ways_to_cope_with_stress():
    """The correlations of Cox and Wermuth (1996, p. 73), for 72 students."""
    rows = [[1, -0.2, 0.46, 0.01], [-0.2, 1, 0, 0.47], [0.46, 0, 1, -0.15], [0.01, 0.47, -0.15, 1]]
    data = cg.read_covariance(pd.DataFrame(rows, list("YXVU"), list("YXVU")), n=72)
    fit = cg.fit(["Y ~~ X + V", "U ~~ X + V"], data)
    assert (round(fit.deviance, 3), fit.df) == (0.008, 2)


def test_the_highest_of_several_maxima_is_found():
    """Two slopes are few enough to search on a grid, with the covariance profiled out."""
    rng, grid, several = np.random.default_rng(3), np.linspace(-8, 8, 161), 0
    for _ in range(25):
        x, v, first, second = rng.normal(size=(4, 8))
        frame = pd.DataFrame({"x": x, "v": v, "y": 2 * v + first / 2, "u": 2 * x + second / 2})
        fit = cg.fit(["y ~ 0 + x", "u ~ 0 + v", "y ~~ u"], frame)
        a, b = frame.y.to_numpy() - np.outer(grid, x), frame.u.to_numpy() - np.outer(grid, v)
        least = (np.outer((a**2).sum(axis=1), (b**2).sum(axis=1)) - (a @ b.T) ** 2).min() / 64
        assert fit.loglik >= -4 * np.log(least) - 8 * (1 + np.log(2 * np.pi)) - 1e-8
        several += any("several maxima" in note for note in fit.notes)
    assert several > 5


def test_with_shared_predictors_it_is_least_squares_and_the_partial_correlation():
    frame = normals(np.random.default_rng(1))
    for vcov in ("model", "robust"):
        fit = cg.fit(["y ~ x + g", "u ~ x + g", "y ~~ u"], frame, vcov=vcov)
        alone = cg.fit("u ~ x + g", frame, vcov=vcov)
        np.testing.assert_allclose(fit.params["u"], alone.params)
        np.testing.assert_allclose(fit.conf_int().loc["u"], alone.conf_int(), rtol=1e-6)
    residuals = [cg.fit(f"{n} ~ x + g", frame).residuals(frame)["pearson"] for n in "yu"]
    assert lines_of(fit).estimate.item() == pytest.approx(np.corrcoef(residuals)[0, 1])
    assert (fit.deviance, fit.df) == (0, 0)


def test_a_transformed_response_keeps_the_likelihood_on_its_own_scale():
    frame = normals(np.random.default_rng(2)).assign(cost=lambda f: np.exp(f.y))
    plain = cg.fit(["y ~ x", "y ~~ u"], frame)
    logged = cg.fit(["log(cost) ~ x", "cost ~~ u"], frame)
    assert logged.loglik == pytest.approx(plain.loglik - frame.y.sum())
    drawn = logged.simulate(pd.DataFrame({"x": np.zeros(20_000)}), seed=1)
    np.testing.assert_allclose(np.cov(np.log(drawn.cost), drawn.u), plain.covariance(), rtol=0.06)


def test_a_covariance_matrix_gives_the_fit_of_its_rows():
    frame, model = normals(np.random.default_rng(3)).drop(columns="g"), ["y ~ x", *UNRELATED[1:]]
    matrix = cg.read_covariance(frame.cov(), n=len(frame))
    fit, rows = cg.fit(model, matrix), cg.fit(model, frame, vcov="model")
    assert fit.deviance == pytest.approx(rows.deviance)
    figures = ["estimate", "lower", "upper"]
    np.testing.assert_allclose(fit.effects()[figures], rows.effects()[figures], rtol=1e-6)
    assert cg.compare(model, [*model, "y ~~ w"], matrix).df == 1


def test_compare_tests_lines_and_arrows():
    frame = normals(np.random.default_rng(4))
    larger = [*UNRELATED, "y ~~ w"]
    for smaller, df in ((UNRELATED, 1), (["y ~ x + g", "u ~ v", "w ~ 1"], 3), (larger[1:], 2)):
        result = cg.compare(smaller, larger, frame, given="x, g")
        gain = cg.fit(larger, frame).loglik - cg.fit(smaller, frame).loglik
        assert (result.statistic, result.df) == (pytest.approx(2 * gain), df)
        assert (result.p_value < 1e-6) == (df > 1)
    with pytest.raises(cg.ModelError, match="has the term y ~~ w"):
        cg.compare(larger, UNRELATED, frame)


def test_a_design_weighs_the_rows_and_widens_the_errors():
    frame = normals(np.random.default_rng(5), 150)
    times = np.arange(150) % 3 + 1
    copies = frame.assign(unit=range(150)).loc[frame.index.repeat(times)].reset_index(drop=True)
    weighted, clustered = (
        cg.read(frame.assign(times=times), weights="times"),
        cg.read(copies, cluster="unit"),
    )
    first, second = cg.fit(UNRELATED, weighted), cg.fit(UNRELATED, clustered)
    figures = ["estimate", "se"]
    np.testing.assert_allclose(first.effects()[figures], second.effects()[figures], rtol=1e-5)
    assert first.p_value > 0.01
    assert cg.compare(UNRELATED, [*UNRELATED, "y ~~ w"], clustered).method == "Rao-Scott F"


def test_prediction_uses_the_other_responses_that_are_known():
    frame = normals(np.random.default_rng(6))
    fit, row = cg.fit(UNRELATED, frame), frame.iloc[:3]
    covariance, alone = fit.covariance(), fit.predict(row[["x", "v", "g"]], "y")
    gap = row.u - fit.params["u", "Intercept"] - fit.params["u", "v"] * row.v
    expected = alone + gap * covariance.loc["y", "u"] / covariance.loc["u", "u"]
    np.testing.assert_allclose(fit.predict(row.drop(columns="w"), "y"), expected)
    averages = fit.average_effects(frame).set_index("variable")
    assert averages.estimate["x"] == pytest.approx(fit.params["y", "x"])
    assert averages.se["x"] == pytest.approx(fit.se["y", "x"], rel=1e-3)


def test_the_checks_find_a_missing_line():
    frame = normals(np.random.default_rng(7))
    assert not cg.diagnose(cg.fit(UNRELATED, frame), frame).findings
    checks = cg.diagnose(cg.fit(["y ~ x + g", "u ~ v", "y ~~ u", "y ~~ w"], frame), frame)
    assert checks.p_value < 1e-6
    assert frozenset("uw") in [check.pair for check in checks.failed]
    few = frame.iloc[:14]
    assert 0 < cg.diagnose(cg.fit(["y ~~ u", "u ~~ w"], few), few).p_value <= 1


def test_responses_that_determine_one_another_are_named():
    frame = normals(np.random.default_rng(8)).eval("total = y + w")
    with pytest.raises(cg.DataError, match="determine one another"):
        cg.fit(["total ~~ y + w", "y ~~ w"], frame)


def test_a_copula_recovers_its_correlations_and_simulates_them():
    frame = mixed(np.random.default_rng(0), 3000)
    fit = cg.fit(MIXED, frame, family=FAMILIES)
    assert (fit.loglik, fit.deviance) == (None, None)
    np.testing.assert_allclose(fit.params["event"], cg.fit("event ~ x", frame).params)
    lines = lines_of(fit)
    truth = np.where(lines.variable == "kind", 0, 0.4)
    assert len(lines) == 6
    assert (np.abs(lines.estimate - truth) < 3 * lines.se).all()
    again = cg.fit(MIXED, fit.simulate(frame[["x", "v"]], seed=1), family=FAMILIES)
    assert (
        np.abs(again.effects().estimate - fit.effects().estimate)
        < 3.5 * fit.effects().se * np.maximum(fit.effects().estimate, 1)
    ).all()


def test_amounts_with_zeros_and_nominal_responses_are_simulated_as_they_were_seen():
    frame = mixed(np.random.default_rng(3), 3000)
    frame = frame.assign(spent=frame.cost * (frame.cost > np.exp(frame.v / 2)))
    frame["kind"] = frame.kind.mask(frame.y - frame.x + frame.v > 2, "r")
    model, family = ["spent ~ v", "y ~ x", "y ~~ spent + kind"], {"spent": "two-part"}
    drawn = cg.fit(model, frame, family=family).simulate(frame[["x", "v"]], seed=1)
    for groups in (lambda rows: rows.spent > 0, lambda rows: rows.kind):
        seen, made = ((f.y - f.x).groupby(groups(f).astype(str)).mean() for f in (frame, drawn))
        np.testing.assert_allclose(made, seen, atol=0.25)
        assert np.ptp(seen) > 1


def test_a_line_that_the_data_do_not_determine_has_no_interval():
    frame = mixed(np.random.default_rng(4), 100).eval("copy = event").eval("sign = x > 0")
    copied, separated = cg.fit("event ~~ copy", frame), cg.fit(["sign ~ x", "sign ~~ y"], frame)
    assert lines_of(copied).estimate.item() == 1
    assert np.isnan([lines_of(copied).lower.item(), lines_of(separated).estimate.item()]).all()
    assert all("line not determined" in codes(fit.steps[-1]) for fit in (copied, separated))


def test_a_line_between_two_ratings_is_their_polychoric_correlation():
    scores = np.random.default_rng(1).multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 500)
    frame = pd.DataFrame(np.digitize(scores, [-0.5, 0.3, 1]), columns=["a", "b"])
    data = cg.read(frame, ordinal=["a", "b"])
    latent = cg.fit(cg.LatentNormal("a, b", method="pairwise"), data)
    line = lines_of(cg.fit(["a ~~ b"], data))
    assert line.estimate.item() == pytest.approx(latent.correlation.loc["a", "b"], abs=1e-6)
    assert line.se.item() == pytest.approx(latent.correlation_se.loc["a", "b"], rel=0.05)


def test_a_copula_predicts_and_compares():
    frame = mixed(np.random.default_rng(2), 600)
    apart = ["event ~ x", "y ~ x"]
    fit, row = cg.fit([*apart, "event ~~ y"], frame), pd.DataFrame({"x": [0.0], "y": [2.5]})
    alone = fit.predict(row[["x"]], "event")
    assert alone.item() == pytest.approx(cg.fit(apart[0], frame).predict(row).item())
    rho, own = lines_of(fit).estimate.item(), cg.fit(apart[1], frame)
    score = (2.5 - own.predict(row).item()) / np.sqrt(own.variance)
    expected = ndtr((stats.norm.ppf(alone.item()) + rho * score) / np.sqrt(1 - rho**2))
    assert fit.predict(row, "event").item() == pytest.approx(expected, abs=0.015)
    assert cg.compare(apart, fit, frame).p_value < 1e-6
    assert fit.impute(row, draws=2, seed=1).event.notna().all()


@pytest.mark.parametrize("is_mixed", [False, True])
def test_a_saved_fit_gives_the_same_figures(is_mixed, tmp_path):
    rng = np.random.default_rng(9)
    frame = mixed(rng, 200) if is_mixed else normals(rng)
    fit = cg.fit(MIXED, frame, family=FAMILIES) if is_mixed else cg.fit(UNRELATED, frame)
    fit.save(tmp_path / "fit.json")
    loaded = cg.load(tmp_path / "fit.json")
    assert (loaded.model, str(loaded.summary())) == (fit.model, str(fit.summary()))
    assert loaded.to_dict() == fit.to_dict()
    pd.testing.assert_frame_equal(loaded.cov_params(), fit.cov_params())
    averages = (each.average_effects(frame)[["estimate", "se"]] for each in (loaded, fit))
    pd.testing.assert_frame_equal(*averages, rtol=1e-3)
    given = frame[sorted(fit.model.given)]
    pd.testing.assert_frame_equal(loaded.simulate(given, seed=1), fit.simulate(given, seed=1))


def test_the_search_does_not_adjust_for_the_other_responses():
    frame, order = normals(np.random.default_rng(10), 800), "x, v, g < y, u, w"
    analysis = cg.analyse(frame, order=order, lines="dashed", resamples=20)
    step = analysis.steps[1]
    assert step.model == cg.CovarianceGraph(UNRELATED)
    assert step.loglik == pytest.approx(cg.fit(UNRELATED, frame).loglik)
    assert cg.select(frame, order=order).graph.has_edge("x", "u")
    effects = step.effects()
    assert len(effects) == 5
    for row in effects.itertuples():
        partner = f" + {row.variable}" if row.variable in step.model.responses else ""
        alone = cg.fit(f"{row.response} ~ x + v + g{partner}", frame).effects()
        alone = alone.set_index("variable").loc[row.variable]
        assert (row.estimate, row.lower) == pytest.approx((alone.estimate, alone.lower))
    assert analysis.stability.share(frozenset("yu")) == 1
    assert len(analysis.average_effects().query("response == 'y'")) == 5
    assert len(analysis.absent.query("response in ['y', 'u', 'w']")) == 7


def test_the_search_takes_any_responses_with_missing_values_and_a_design():
    rng = np.random.default_rng(12)
    frame = mixed(rng, 700).assign(weight=rng.uniform(1, 2, 700))
    frame.loc[rng.random(700) < 0.1, ["y", "v"]] = np.nan
    order = "x, v < y, event, cost, visits, rating, kind"
    analysis = cg.analyse(cg.read(frame, weights="weight"), order=order, lines="dashed")
    truth = cg.Chain(MIXED).steps[0].lines - {frozenset(["y", "kind"])}
    assert analysis.steps[1].model.lines == truth
    assert analysis.imputations
    assert not analysis.skipped
    assert "dashed" in str(analysis.summary())
    assert len(analysis.fit.simulate(50, seed=1)) == 50


def test_a_response_that_cannot_exist_at_one_level_keeps_its_line():
    rng = np.random.default_rng(14)
    job, shared = rng.choice(["none", "part", "full"], 900), rng.normal(size=900)
    pay = np.where(job == "none", np.nan, rng.gamma(4, np.exp((job == "full") + shared / 2)))
    frame = pd.DataFrame({"job": job, "pay": pay, "mood": rng.normal(shared)})
    fit = cg.select(frame, order="job < pay, mood", lines="dashed")
    assert str(fit.steps[1].model) == "pay ~ job; pay ~~ mood"
    drawn = fit.steps[1].simulate(pd.DataFrame({"job": ["full"] * 2000}), seed=1)
    observed = frame[frame.job == "full"]
    expected = observed.pay.corr(observed.mood, "spearman")
    assert drawn.pay.corr(drawn.mood, "spearman") == pytest.approx(expected, abs=0.1)


def test_the_effect_of_an_exposure_does_not_depend_on_the_kind_of_line():
    frame = normals(np.random.default_rng(15))
    options = {"order": "v < x < y, u < w", "exposure": "x", "outcome": "w", "resamples": 0}
    solid, dashed = (cg.analyse(frame, lines=lines, **options) for lines in ("solid", "dashed"))
    pd.testing.assert_frame_equal(dashed.effect.to_frame(), solid.effect.to_frame())
    explained = dashed.nodes.set_index("variable").explained
    assert explained["y"] == pytest.approx(cg.fit("y ~ x", frame).r_squared)


def test_a_search_by_likelihood_refuses_dashed_lines():
    frame = normals(np.random.default_rng(12), 50)
    with pytest.raises(cg.ModelError, match="lines='dashed' belongs to the default search"):
        cg.select(frame, lines="dashed", criterion="bic")
    with pytest.raises(cg.ModelError, match="kind of lines"):
        cg.select(frame, lines="dotted")


def test_the_command_line_draws_and_words_dashed_lines(tmp_path, capsys):
    path, report, graph = (
        str(tmp_path / name) for name in ("rows.csv", "report.html", "graph.dot")
    )
    normals(np.random.default_rng(13)).to_csv(path, index=False)
    options = ["--order", "x, v, g < y, u, w", "--lines", "dashed"]
    main(["analyse", path, *options, "--report", report, "--graph", graph])
    assert "given earlier blocks alone" in " ".join(capsys.readouterr().out.split())
    page = (tmp_path / "report.html").read_text()
    assert all(
        words in page for words in ("--lines dashed", "regression graph", "stroke-dasharray")
    )
    assert "same and earlier" not in page
    assert (tmp_path / "graph.dot").read_text().count("style=dashed") == 2
    main(["fit", path, "y ~ x + g; u ~ v", "y ~~ u", "--json"])
    assert ["y", "u"] in json.loads(capsys.readouterr().out)["graph"]["dashed"]
    main(["check", "a ~~ b", "b ~~ c"])
    assert "a is independent of c." in capsys.readouterr().out
