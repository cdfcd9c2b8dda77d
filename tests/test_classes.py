"""Latent classes and normal mixtures."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from notes import note_of
from scipy import special, stats
from test_em import holed, maximum

import chaingraph as cg
from chaingraph.cli import main

# Stouffer and Toby (1951): 216 people answer four dilemmas of role conflict.
COUNTS = [42, 23, 6, 25, 6, 24, 7, 38, 1, 4, 1, 6, 2, 9, 2, 20]
DILEMMAS = pd.DataFrame(itertools.product([1, 0], repeat=4), columns=list("ABCD")).assign(
    count=COUNTS
)
MODEL = "[U A][U B][U C][U D]"


@pytest.fixture(scope="module")
def two_classes():
    return cg.fit(MODEL, DILEMMAS, latent={"U": 2})


def test_the_published_fit(two_classes):
    """Goodman's analysis, with the figures that poLCA's manual and output give for it."""
    assert two_classes.loglik == pytest.approx(-504.4677, abs=5e-5)
    fit, table = two_classes, two_classes.profiles()
    assert (fit.deviance, fit.pearson, fit.df) == pytest.approx((2.720, 2.720, 6), abs=5e-4)
    assert list(table.query("variable == 'U'")["estimate"].round(3)) == [0.721, 0.279]
    shares = table.query("variable != 'U' and level == 1").pivot(
        index="class", columns="variable", values="estimate"
    )
    published = [[0.714, 0.330, 0.354, 0.132], [0.993, 0.940, 0.927, 0.769]]
    np.testing.assert_allclose(shares, published, atol=5e-4)
    assert note_of(fit, "random starts").figures == {"best": 20, "starts": 20, "failed": 0}
    json.dumps(fit.to_dict(), allow_nan=False)


def test_errors_and_class_probabilities_against_the_likelihood_in_full(two_classes):
    answers = DILEMMAS[list("ABCD")].to_numpy()[:, :, None]

    def joint(t):
        chances = t[1:].reshape(4, 2)
        return np.where(answers, chances, 1 - chances).prod(axis=1) * [t[0], 1 - t[0]]

    table = two_classes.profiles().query("level == 1")
    start = special.logit(table["estimate"].to_numpy())
    values, _, errors = maximum(
        lambda t: COUNTS @ np.log(joint(special.expit(t)).sum(axis=1)), start
    )
    shares = special.expit(values)
    np.testing.assert_allclose(table["se"], errors * shares * (1 - shares), 1e-3)
    expected = joint(shares) / joint(shares).sum(axis=1, keepdims=True)
    np.testing.assert_allclose(two_classes.classes(DILEMMAS), expected, atol=1e-5)
    assert list(two_classes.impute(DILEMMAS)["U"]) == list(expected.argmax(axis=1) + 1)


def test_three_classes_on_four_items_are_not_identified():
    fit = cg.fit(MODEL, DILEMMAS, latent={"U": 3}, starts=2)
    assert (fit.deviance, fit.df, fit.df_nominal) == pytest.approx(
        (0.387, 2, 1), abs=5e-4
    )  # Goodman
    assert fit.em.unidentified == 1
    assert note_of(fit, "not identified").figures["count"] == 1


def test_a_latent_variable_over_which_the_model_collapses_adds_nothing():
    fit = cg.fit("[U A B][B C]", DILEMMAS, latent={"U": 3})
    assert note_of(fit, "idle latent").variables == ("U",)
    assert fit.loglik == pytest.approx(cg.fit("[A B][B C]", DILEMMAS).loglik)


def test_a_normal_mixture_with_missing_values_and_a_covariate():
    rng = np.random.default_rng(0)
    age = rng.normal(size=150)
    kind = rng.random(150) < special.expit(age - 1)
    frame = pd.DataFrame(
        {"age": age, "x": rng.normal(3 * kind), "y": rng.normal(-2 * kind, 1 + kind)}
    )
    frame = holed(frame, rng, 0.15, "xy")

    def loglik(t):
        x = stats.norm.pdf(frame[["x"]], t[2:4], np.exp(t[4:6]))
        y = stats.norm.pdf(frame[["y"]], t[6:8], np.exp(t[8:10]))
        shares = special.expit(np.outer(t[0] + t[1] * age, [-1, 1]))
        return np.log(
            (shares * np.nan_to_num(x, nan=1) * np.nan_to_num(y, nan=1)).sum(axis=1)
        ).sum()

    values, top, errors = maximum(loglik, np.array([-1, 1, 0, 3, 0, 0, 0, -2, 0, 0.7]))
    fit = cg.fit(
        ["U ~ age", "[U x][U y]"],
        frame,
        latent={"U": 2},
        starts=4,
        missing="em",
        variance="heterogeneous",
    )
    assert fit.loglik == pytest.approx(top)
    np.testing.assert_allclose(
        [fit.steps[0].params, fit.steps[0].se], [values[:2], errors[:2]], 1e-4
    )
    means = fit.profiles().query("variable == 'x'")
    np.testing.assert_allclose([means["estimate"], means["se"]], [values[2:4], errors[2:4]], 1e-3)


def test_the_command_line_and_a_seed_give_the_same_fit(two_classes, tmp_path, capsys):
    DILEMMAS.to_csv(tmp_path / "d.csv", index=False)
    main(["fit", str(tmp_path / "d.csv"), MODEL, "--latent", "U=2", "--json"])
    assert json.loads(capsys.readouterr().out)["em"]["starts"] == list(two_classes.em.starts)


def test_the_checks_find_items_that_depend_on_each_other_within_classes():
    rng = np.random.default_rng(1)
    kind = rng.random((1500, 1)) < 0.5
    items = pd.DataFrame(rng.random((1500, 5)) < 0.2 + 0.6 * kind, columns=list("ABCDE"))
    items["E"] = items["E"].where(rng.random(1500) < 0.6, items["D"])
    model = MODEL + "[U E]"
    fit = cg.fit(model, items, latent={"U": 2}, starts=2)
    assert {"D", "E"} in [check.pair for check in cg.diagnose(fit, items).failed]
    test = cg.compare(model, model + "[D E]", items, latent={"U": 2}, starts=2)
    assert (test.df, test.p_value) == (1, pytest.approx(0, abs=1e-6))


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (MODEL, {"latent": {"A": 2}}, "is a column of the data"),
        (MODEL, {"latent": {"U": 0}}, "from 1 to 100 classes"),
        ("[A B]", {"latent": {"U": 2}}, "not a response"),
        ("A ~ U", {"latent": {"U": 2}}, "not a response"),
        ("[A B]", {"starts": 3}, "only with `latent`"),
    ],
)
def test_mistakes_are_named(model, options, message):
    with pytest.raises(cg.ModelError, match=message):
        cg.fit(model, DILEMMAS, **options)
