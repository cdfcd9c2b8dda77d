"""With model-based errors, every figure is the one that release 0.1.0 gave."""

import json
from pathlib import Path

import numpy as np
import pytest
from recorded_fits import calls, figures

RECORDED = json.loads((Path(__file__).parent / "recorded" / "figures.json").read_text())


@pytest.mark.parametrize("name", RECORDED)
def test_a_recorded_figure_has_not_moved(name):
    found = figures(calls(vcov="model")[name]())
    for figure, expected in RECORDED[name].items():
        np.testing.assert_allclose(found[figure], expected, 1e-6, 1e-8, err_msg=figure)
