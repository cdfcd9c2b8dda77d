"""The account of missing values."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import chaingraph as cg


def people():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"age": rng.uniform(20, 80, 400), "sex": rng.choice(["f", "m"], 400)})
    return frame.assign(wage=rng.normal(frame.age / 20))


def test_a_selective_loss_comes_first_with_its_figures():
    frame = people()
    old = frame.age > 69
    frame.loc[old, "wage"] = np.nan
    analysis = cg.analyse(frame, order="sex < age < wage", resamples=0, missing="drop")
    missing, text = analysis.missing, str(analysis)
    assert list(missing.steps["left_out"]) == [0, 0, old.sum()]
    assert missing.patterns.to_numpy().tolist() == [[[], (~old).sum()], [["wage"], old.sum()]]
    name, _, kept, out, p_value = missing.differences.iloc[0]
    assert (name, kept, out) == ("age", *map(pytest.approx, frame.age.groupby(old).mean()))
    textbook = cg.analyse(frame, order=analysis.options["order"], resamples=0, vcov="model")
    assert p_value < 1e-20
    p_value = textbook.missing.differences["p_value"].iloc[0]
    expected = stats.ttest_ind(frame.age[old], frame.age[~old]).pvalue
    assert np.log(p_value) == pytest.approx(np.log(expected))
    assert text.index("differ from those kept in age") < text.index("Dependences")
    json.dumps(analysis.to_dict(), allow_nan=False)


def test_a_small_loss_at_random_is_counted_without_alarm():
    frame = people()
    assert cg.analyse(frame, resamples=0).missing is None
    frame.loc[:4, "sex"] = None
    assert list(cg.analyse(frame, resamples=0).missing.steps["left_out"]) == [0]
    analysis = cg.analyse(frame, resamples=0, missing="drop")
    assert not analysis.missing.warnings
    assert list(analysis.missing.steps["left_out"]) == [5]


def test_variables_never_seen_together_are_named():
    frame = people()
    frame.loc[:199, "age"], frame.loc[200:, "wage"] = np.nan, np.nan
    with pytest.raises(cg.DataError, match="age and wage are never seen together"):
        cg.fit("[age wage]", frame)
