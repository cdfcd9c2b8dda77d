"""Networks of regressions, against the exact models that they can equal."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from notes import codes
from scipy.special import expit

import chaingraph as cg

GAUSSIAN = cg.Network(["a ~ b + c + x", "b ~ a + c + x", "c ~ a + b + x"])
ISING = cg.Network(["p ~ q + s", "q ~ p + r", "r ~ q + s", "s ~ r + p"])
MIXED = cg.Network(["a ~ b + t + x", "b ~ a + t + x", "t ~ a + b + x"])


@pytest.fixture(scope="module")
def normals():
    rng, n = np.random.default_rng(0), 3000
    x, t = rng.normal(size=n), rng.random(n) < 0.4
    a = rng.normal(x + t)
    b = rng.normal(1.5 * a - x)
    c = rng.normal(0.5 * b)
    ill = rng.random(n) < expit(a - 0.5 * c)
    return pd.DataFrame(
        {"x": x, "t": t, "a": a, "b": b, "c": c, "ill": ill, "y": rng.normal(a + c)}
    )


@pytest.fixture(scope="module")
def items():
    cells = np.indices((2,) * 4).reshape(4, -1).T
    odds = np.exp((cells * np.roll(cells, 1, axis=1)) @ [1.5, 1, -1, 2] - cells.sum(axis=1))
    chosen = np.random.default_rng(1).choice(16, 5000, p=odds / odds.sum())
    return pd.DataFrame(cells[chosen] == 1, columns=list("pqrs"))


@pytest.fixture(scope="module")
def clinic():
    rng, n = np.random.default_rng(2), 600
    age, frailty = rng.uniform(20, 80, n), rng.normal(size=n)
    frame = pd.DataFrame(
        {
            "age": age,
            "visits": rng.poisson(np.exp(0.6 * frailty + age / 80)),
            "cost": rng.gamma(2, np.exp(0.5 * frailty)) * (rng.random(n) < 0.8),
            "mood": np.digitize(rng.normal(-frailty), [-1, 0, 1]),
            "ward": rng.choice(["east", "north", "west"], n),
            "sleep": rng.lognormal(2 - frailty / 5, 0.2),
        }
    )
    network = cg.Network(
        [
            cg.Regression(
                "visits ~ log1p(cost) + score(mood) + log(sleep) + spline(age, 3)", family="negbin"
            ),
            cg.Regression("cost ~ log1p(visits) + score(mood) + log(sleep)", family="two-part"),
            "mood ~ log1p(visits) + log1p(cost) + log(sleep)",
            "ward ~ score(mood)",
            "log(sleep) ~ score(mood) + log1p(visits) + log1p(cost)",
        ]
    )
    data = cg.read(frame, ordinal={"mood": [0, 1, 2, 3]})
    return frame, data, cg.fit(["[age]", network], data)


def test_the_graph_joins_a_pair_if_either_regression_has_the_other():
    network = cg.Network(["a ~ b + x", "b ~ 1", cg.Regression("c ~ b", family="poisson")])
    assert {frozenset(edge) for edge in network.graph.edges} == set(
        map(frozenset, ["ab", "ax", "bc"])
    )
    assert (network.responses, network.given) == (set("abc"), {"x"})
    assert network == cg.Network(network.regressions[::-1])
    assert eval(repr(network), vars(cg)) == network
    chain = cg.Chain(["[x w]", network, "y ~ c"])
    assert chain.implies("a", "c", "b, x")
    assert not chain.implies("a", "c", "x")
    assert chain.implies("w", "a", "x")
    assert chain.implies("y", "a", "c")
    assert "Step 2 is a network" in chain.why_not_loglinear()
    assert "network(a ~ b + x" in str(chain.summary())


@pytest.mark.parametrize(
    ("regressions", "message"),
    [
        ("a ~ b", "list of"),
        ([], "at least one"),
        (["a ~ b", "a ~ c"], "more than one"),
        ([3], "text"),
    ],
)
def test_bad_networks_are_refused(regressions, message):
    with pytest.raises(cg.ModelError, match=message):
        cg.Network(regressions)


def test_each_regression_is_the_one_that_is_fitted_alone(clinic):
    _, data, chain = clinic
    fit = chain.steps[1]
    assert (fit.loglik, fit.aic, fit.bic, fit.deviance, chain.loglik) == (None,) * 5
    for name in ("visits", "mood"):
        alone = cg.fit(fit.model.regression_of(name), data)
        np.testing.assert_allclose(fit.params[name], alone.params, rtol=1e-6)
        np.testing.assert_allclose(fit.se[name], alone.se, rtol=1e-6)
    averages = chain.average_effects(data).query("response == 'visits'")
    alone = cg.fit(fit.model.regression_of("visits"), data).average_effects(data)
    np.testing.assert_allclose(averages[["estimate", "se"]], alone[["estimate", "se"]], rtol=1e-5)
    assert set(fit.residuals(data).index.get_level_values(0)) == fit.model.responses


def test_options_complete_the_regressions(clinic):
    frame = clinic[0].assign(few=clinic[0]["visits"].clip(0, 3), old=clinic[0]["age"] > 50)
    network = cg.Network(["few ~ old + sleep", "old ~ few", "sleep ~ few"])
    fit = cg.fit(network, frame, family={"few": "poisson"}, link="probit", given="sleep")
    assert [(r.family, r.link) for r in fit.model.regressions] == [
        ("poisson", None),
        (None, "probit"),
    ]
    assert not fit.variables["few"].is_discrete
    assert fit.model.given == {"sleep"}


def test_each_edge_has_one_effect_and_its_sign(items):
    fit = cg.fit(ISING, items)
    effects = fit.effects()
    assert list(effects["response"] + effects["variable"]) == ["pq", "ps", "qr", "rs"]
    exact = cg.fit("[p q][q r][r s][s p]", items)
    np.testing.assert_allclose(fit.params.sort_index(), exact.params.sort_index(), atol=0.02)
    signs = {frozenset(edge[:2]): edge.sign for edge in fit.diagram().edges}
    assert signs == {
        frozenset(pair): -1 if pair == "qr" else 1 for pair in ["pq", "qr", "rs", "sp"]
    }


def test_covariance_between_responses_is_the_sandwich(normals, items):
    # Under clusters of one the design's covariance is the plain sandwich, with n / (n − 1).
    rows = normals.head(400).assign(person=range(400))
    fit = cg.fit(cg.Network(["a ~ b", "b ~ a"]), cg.read(rows, cluster="person"))
    influences = []
    for response, other in ("ab", "ba"):
        columns = np.column_stack([np.ones(400), rows[other]])
        residuals = rows[response].to_numpy() - columns @ fit.params[response].to_numpy()
        influences.append(columns * residuals[:, None] @ np.linalg.inv(columns.T @ columns))
    slow = np.hstack(influences).T @ np.hstack(influences) * 400 / 399
    np.testing.assert_allclose(fit.cov_params(), slow, rtol=1e-6)
    np.testing.assert_allclose(cg.fit(fit.model, rows).cov_params(), slow, atol=0.03 * slow.max())
    chain = cg.fit([fit.model, "c ~ b"], cg.read(rows, cluster="person"))
    np.testing.assert_allclose(chain.cov_params().iloc[:4, :4], slow, rtol=1e-6)
    model_based = cg.fit(ISING, items).cov_params()
    assert model_based.loc["p", "q"].isna().all(axis=None)
    assert model_based.loc["p", "p"].notna().all(axis=None)


def test_draws_have_the_moments_of_the_gaussian_model(normals):
    # Saturated normal regressions are exactly the conditionals of the sample's moments.
    fit, names = cg.fit(["[x]", GAUSSIAN], normals), ["x", "a", "b", "c"]
    drawn = fit.simulate(40_000, seed=1)[names]
    scale = normals[names].std()
    np.testing.assert_allclose(drawn.mean() / scale, normals[names].mean() / scale, atol=0.02)
    np.testing.assert_allclose(drawn.std(), scale, rtol=0.015)
    np.testing.assert_allclose(drawn.corr(), normals[names].corr(), atol=0.015)
    pd.testing.assert_frame_equal(fit.simulate(50, seed=2), fit.simulate(50, seed=2))


def test_draws_fill_the_table_of_the_ising_model(items):
    drawn = cg.fit(ISING, items).simulate(40_000, seed=1)
    exact = cg.fit("[p q][q r][r s][s p]", items).expected("p, q, r, s") / len(items)
    np.testing.assert_allclose(drawn.value_counts(normalize=True).sort_index(), exact, atol=0.007)


def test_slow_mixing_gets_more_sweeps_and_none_gets_a_warning():
    rng = np.random.default_rng(3)
    a, network = rng.normal(size=1000), cg.Network(["a ~ b", "b ~ a"])
    close = pd.DataFrame({"a": a, "b": rng.normal(a, 0.2)})
    drawn = cg.fit(network, close).simulate(5000, seed=1)
    np.testing.assert_allclose(drawn.std(), close.std(), rtol=0.04)
    with pytest.warns(cg.ModelWarning, match="nearly determine"):
        cg.fit(network, close.assign(b=rng.normal(a, 0.002))).simulate(10, seed=1)


@pytest.mark.parametrize(
    ("known", "target", "method"),
    [
        (["x", "b", "t"], "a", "exact"),
        (["x", "b", "t", "y"], "a", "exact"),
        (["x", "a", "b"], "t", "exact"),
        (["a", "t"], "y", "exact"),
        (["x", "b"], "t", "Monte Carlo"),
        (["x"], "a", "Monte Carlo"),
        (["x"], "y", "Monte Carlo"),
        (["x", "y"], "b", "Monte Carlo"),
        (["x", "c"], "y", "Monte Carlo"),
        (["x", "ill"], "late", "Monte Carlo"),
        (["y"], "x", "Monte Carlo"),
    ],
)
def test_predictions_agree_with_the_interaction_model(normals, known, target, method):
    rows = normals.assign(late=normals["ill"] ^ (np.arange(len(normals)) % 5 == 0))
    later = ["[y c a][y t]", "[ill late t]"]
    network = cg.fit(["[x]", MIXED, *later], rows)
    exact = cg.fit(["[x]", "[t a b x]", *later], rows)
    predicted = network.predict(rows[known].head(4), target)
    assert predicted.attrs["method"] == method
    np.testing.assert_allclose(
        predicted, exact.predict(rows[known].head(4), target), atol=0.04 * rows[target].std()
    )
    pd.testing.assert_series_equal(predicted, network.predict(rows[known].head(4), target))


def test_with_all_else_known_a_prediction_is_the_regression(clinic):
    frame, _, chain = clinic
    for name, own in chain.steps[1].regressions.items():
        if name != "sleep":  # whose regression predicts its logarithm
            np.testing.assert_allclose(chain.predict(frame, name), own.predict(frame), atol=1e-10)


def test_moments_and_imputations_agree_with_the_gaussian_model(normals):
    fit, exact = cg.fit(GAUSSIAN, normals), cg.fit("[a b c x]", normals, given="x")
    np.testing.assert_allclose(fit.mean(x=1, c=2), exact.mean(x=1, c=2), atol=0.05)
    np.testing.assert_allclose(fit.covariance(x=1), exact.covariance(x=1), rtol=0.08)
    rows = pd.DataFrame({"x": [1, 0, None], "a": [None, 1, 1], "b": [None, None, 0], "c": 2.0})
    np.testing.assert_allclose(fit.impute(rows), exact.impute(rows), atol=0.2)
    drawn = fit.impute(rows.head(1), draws=4000, seed=1)
    np.testing.assert_allclose(drawn[["a", "b"]].cov(), exact.covariance(x=1, c=2), rtol=0.1)


def test_what_needs_a_likelihood_is_refused_by_name(normals, items):
    chain = cg.fit(["[x]", GAUSSIAN, "y ~ a + x"], normals)
    with pytest.raises(cg.ModelError, match="what a would say of x"):
        chain.predict({"a": [1]}, "x")
    with pytest.warns(cg.ModelWarning, match="1 row has no answer"):
        assert list(chain.predict({"a": [1, 1], "x": [0, None]}, "y").isna()) == [False, True]
    with pytest.warns(cg.ModelWarning, match="Too few draws agree with y"):
        assert chain.predict({"x": [0], "y": [500]}, "b").isna().all()
    with pytest.raises(cg.ModelError, match="no exact table"):
        cg.fit(ISING, items).expected("p, q")
    for other in (cg.Network(["p ~ 1", "q ~ 1", "r ~ 1", "s ~ 1"]), "[p][q][r][s]"):
        with pytest.raises(cg.ModelError, match="no joint likelihood"):
            cg.compare(other, ISING, items)
    shared = cg.compare([GAUSSIAN, "y ~ a"], [GAUSSIAN, "y ~ a + b"], normals)
    assert shared.statistic == pytest.approx(cg.compare("y ~ a", "y ~ a + b", normals).statistic)


def test_counts_amounts_and_ratings_are_drawn_like_the_data(clinic):
    frame, _, chain = clinic
    drawn, names = chain.simulate(5000, seed=1), ["visits", "cost", "mood", "sleep"]
    drawn, frame = drawn[names].astype(float), frame[names]
    np.testing.assert_allclose(drawn.mean(), frame.mean(), rtol=0.08)
    np.testing.assert_allclose(drawn.corr("spearman"), frame.corr("spearman"), atol=0.08)
    assert (drawn["visits"] % 1 == 0).all()
    for name, (low, high) in chain.steps[1].ranges.items():
        assert low <= min(drawn[name].min(), frame[name].min())
        assert max(drawn[name].max(), frame[name].max()) <= high
        assert high not in set(frame[name])


def test_counts_that_drive_each_other_up_stay_within_their_range():
    rng = np.random.default_rng(4)
    frame = pd.DataFrame(rng.poisson(rng.lognormal(2, 1, 500), (2, 500)).T, columns=["u", "v"])
    fit = cg.fit(cg.Network(["u ~ v", "v ~ u"]), frame, family={"u": "negbin", "v": "negbin"})
    with pytest.warns(cg.ModelWarning) as caught:
        drawn = fit.simulate(300, seed=1)
    assert any("held at an end" in str(warning.message) for warning in caught)
    assert drawn["u"].between(*fit.ranges["u"]).all()


@pytest.mark.parametrize("term", ["log(u)", "spline(log(u), 3)", "sqrt(u)", "offset(log(u))"])
def test_a_normal_response_is_drawn_only_where_its_terms_have_values(term):
    rng = np.random.default_rng(5)
    u = rng.gamma(3, size=300)
    fit = cg.fit(
        cg.Network(["u ~ v", f"v ~ {term}"]), pd.DataFrame({"u": u, "v": rng.normal(u**0.5)})
    )
    assert 0 <= fit.ranges["u"][0] < u.min()
    assert fit.simulate(2000, seed=1)["u"].between(*fit.ranges["u"]).all()


def test_a_separated_regression_can_be_sampled(normals):
    frame = normals.head(300).assign(high=lambda rows: rows["x"] > 0, both=lambda r: r.t & r.ill)
    network = cg.Network(["high ~ x", "both ~ t + a", "t ~ both + a", "a ~ t"])
    fit = cg.fit(["[x]", network], frame)
    drawn = fit.simulate(4000, seed=1).astype(float)
    assert not fit.converged
    assert any("separation" in codes(each) for each in fit.own_steps)
    assert (drawn["high"] == (drawn["x"] > 0)).mean() > 0.99
    assert not (drawn["both"] > drawn["t"]).any()
    assert drawn["both"].mean() == pytest.approx(frame["both"].mean(), abs=0.04)


def test_a_level_that_the_network_never_saw_keeps_the_codes_of_the_rest(normals):
    frame = normals.head(900).assign(g=np.tile(["e", "f", "h"], 300))
    frame = frame.assign(a=(frame["a"] + 5 * (frame["g"] == "h")).where(frame["g"] != "e"))
    chain = cg.fit(["[g]", cg.Network(["a ~ b + g", "b ~ a + g"])], frame)
    means = frame.groupby("g")["a"].mean()[1:]
    np.testing.assert_allclose(chain.predict({"g": ["f", "h"]}, "a"), means, atol=0.1)


def test_the_checks_find_a_missing_edge(normals):
    fit = cg.fit(cg.Network(["a ~ x", "b ~ c + x", "c ~ b"]), normals)
    worst = cg.diagnose(fit, normals).checks.iloc[0]
    assert {worst["response"], worst["about"]} == {"a", "b"}
    assert worst["p_adjusted"] < 1e-6


def test_a_loaded_fit_draws_and_reports_the_same(clinic, tmp_path):
    frame, data, chain = clinic
    chain.save(tmp_path / "fit.json")
    for loaded in (cg.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(chain))):
        assert loaded.model == chain.model
        assert str(loaded.summary()) == str(chain.summary())
        pd.testing.assert_frame_equal(loaded.simulate(30, seed=1), chain.simulate(30, seed=1))
        pd.testing.assert_frame_equal(loaded.cov_params(), chain.cov_params())
    assert repr(float(frame["cost"].max())) not in (tmp_path / "fit.json").read_text()
    assert len(json.loads(json.dumps(chain.steps[1].to_dict()))["regressions"]) == 5
    assert "no joint likelihood" in chain.steps[1].to_html()
    assert cg.plots.effects(chain).lines
    for name in ("visits", "mood", "ward", "sleep"):
        assert cg.plots.residuals(chain, data, name).lines
