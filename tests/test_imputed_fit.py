"""`missing="em"` for the models that EM does not fit, such as the default search selects."""

import numpy as np
import pandas as pd
import pytest
from notes import codes
from numpy.testing import assert_allclose

import chaingraph as cg

AMOUNTS = {"family": {"cost": "gamma"}}


def people(n=3000, seed=0):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, n))
    cost = rng.gamma(6, np.exp(0.5 * x) / 6)
    y = np.log(cost) + x * z + rng.normal(size=n)
    return pd.DataFrame({"x": x, "z": z, "cost": cost, "u": x + rng.normal(size=n), "y": y})


def losing(frame, name, seed=1):
    """Return the frame with more values of one variable missing where y is high."""
    is_lost = np.random.default_rng(seed).logistic(1.5 * (frame["y"] - 1)) > 0
    return frame.assign(**{name: frame[name].mask(is_lost)})


@pytest.mark.parametrize(
    "block",
    [
        ["cost ~ x", "u ~ x"],
        [cg.Network(["cost ~ x", "u ~ x"])],
        ["cost ~ x", "u ~ x", "cost ~~ u"],
    ],
    ids=["regressions", "network", "dashed"],
)
def test_every_person_is_kept_and_the_errors_allow_for_it(block, tmp_path):
    model, frame = ["[x][z]", *block, "y ~ log(cost) + x * z"], people(800)
    holed, key = losing(frame, "cost"), ("cost", "Intercept")

    fit = cg.fit(model, holed, missing="em", **AMOUNTS)

    assert set(codes(fit)) >= {"imputed", "imputed in place of em"}
    assert {step.n for step in fit.steps} == {800}
    assert fit.se[key] > cg.fit(model, frame, **AMOUNTS).se[key]
    fit.save(tmp_path / "fit.json")
    assert_allclose(cg.load(tmp_path / "fit.json").se, fit.se)
    assert "multiple imputation" in " ".join(str(fit).split())
    assert len(cg.diagnose(fit, holed).checks)


def test_imputation_undoes_most_of_a_loss_that_depends_on_a_later_variable():
    model, errors = ["[x][z]", "cost ~ x", "y ~ log(cost) + x * z"], []
    for seed in range(8):
        frame = people(seed=seed)
        holed = losing(frame, "cost", seed + 1)
        whole, dropped, imputed = (
            cg.fit(model, rows, missing=way, **AMOUNTS).params["cost", "Intercept"]
            for rows, way in [(frame, "drop"), (holed, "drop"), (holed, "em")]
        )
        errors.append((dropped - whole, imputed - whole))
    of_dropping, of_imputing = np.abs(np.mean(errors, axis=0))
    assert of_imputing < of_dropping / 3


def test_the_imputations_agree_with_a_product_in_the_model():
    model, frame = ["[x][z]", "cost ~ x", "y ~ log(cost) + x * z"], people()
    fit = cg.fit(model, losing(frame, "z"), missing="em", **AMOUNTS)
    assert fit.params["y", "x:z"] == pytest.approx(1, abs=0.08)


def test_nothing_is_imputed_where_only_the_last_step_lacks_values():
    model, holed = ["[x]", cg.Network(["cost ~ x", "u ~ x"]), "y ~ u"], losing(people(400), "y")
    fit = cg.fit(model, holed, missing="em", **AMOUNTS)
    assert "imputed in place of em" not in codes(fit)
    assert fit.loglik == pytest.approx(cg.fit(model, holed, **AMOUNTS).loglik)


def test_a_network_has_a_likelihood_only_without_lines(tmp_path):
    frame = people(400)
    fit = cg.fit(cg.Network(["cost ~ x", "u ~ x"]), frame, **AMOUNTS)
    in_turn = cg.fit(["cost ~ x", "u ~ x"], frame, **AMOUNTS)
    assert (fit.loglik, fit.bic) == pytest.approx((in_turn.loglik, in_turn.bic))
    fit.save(tmp_path / "fit.json")
    assert cg.load(tmp_path / "fit.json").loglik == fit.loglik
    assert cg.fit(cg.Network(["cost ~ x", "u ~ x + cost"]), frame, **AMOUNTS).loglik is None


def test_what_needs_the_likelihood_of_the_observed_values_is_still_refused():
    holed = losing(people(200), "cost")
    with pytest.raises(cg.ModelError, match="EM does not fit"):
        cg.fit(["[k x]", "cost ~ k"], holed, missing="em", latent={"k": 2}, **AMOUNTS)
    with pytest.raises(cg.ModelError, match="EM does not fit"):
        cg.compare(
            ["cost ~ 1", "y ~ cost"], ["cost ~ x", "y ~ cost"], holed, missing="em", **AMOUNTS
        )
    with pytest.raises(cg.ModelError, match="has no EM"):
        cg.fit(["cost ~ x", cg.LatentNormal(["u", "y"])], holed, missing="em", **AMOUNTS)
