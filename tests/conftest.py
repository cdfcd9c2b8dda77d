import os

# Each core already runs its own tests, so threads of linear algebra would only compete with them.
os.environ.setdefault("OMP_NUM_THREADS", "1")

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings

import chaingraph as cg

matplotlib.use("agg")
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=30,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def nhefs():
    return cg.example("nhefs")


@pytest.fixture
def people():
    """A small mixed table, in which y depends on g and x, and z on y."""
    rng = np.random.default_rng(1)
    g, h = rng.choice(["a", "b", "c"], 300), rng.choice(["p", "q"], 300)
    x, w = rng.normal(10, 2, 300), rng.uniform(1, 5, 300)
    y = x + 2 * (g == "b") + rng.normal(size=300)
    z = np.where(y - 10.5 + rng.logistic(size=300) > 0, "yes", "no")
    return pd.DataFrame({"g": g, "h": h, "x": x, "w": w, "y": y, "z": z})


@pytest.fixture
def csv(tmp_path):
    def write(content, encoding="utf-8"):
        path = tmp_path / "data.csv"
        path.write_bytes(content.encode(encoding))
        return path

    return write
