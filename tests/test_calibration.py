"""The study itself is too slow for the tests, but each of its settings must still run."""

import runpy
from itertools import chain
from pathlib import Path

import numpy as np
import pytest

FOLDER = Path(__file__).parents[1] / "calibration"
with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(FOLDER)
    SETTINGS = runpy.run_path(str(FOLDER / "run.py"))["SETTINGS"]


@pytest.mark.parametrize("setting", [*chain(*SETTINGS.values())], ids=lambda setting: setting.name)
def test_each_setting_gives_an_answer(setting):
    assert 0 <= setting.outcome(setting.study(np.random.default_rng(1))) <= 1
