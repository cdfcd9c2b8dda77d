"""The study itself is too slow for the tests, but each of its settings must still run."""

import runpy
from pathlib import Path

import numpy as np
import pytest

STUDY = runpy.run_path(str(Path(__file__).parents[1] / "calibration" / "settings.py"))


@pytest.mark.parametrize("setting", STUDY["TESTS"] + STUDY["INTERVALS"], ids=lambda own: own.name)
def test_each_setting_gives_an_answer(setting):
    assert 0 <= setting.outcome(setting.study(np.random.default_rng(1))) <= 1
