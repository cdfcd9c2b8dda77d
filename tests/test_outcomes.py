"""Results do not mislead, reach any stream, and survive the failure of another output."""

import inspect
import io
import os
import subprocess
import sys
import time
from importlib.metadata import version
from types import ModuleType

import numpy as np
import pandas as pd
import pytest

import chaingraph as cg
from chaingraph import progress
from chaingraph.cli import main


def seldom_together(people):
    rng = np.random.default_rng(0)
    a = rng.normal(size=200)
    b, c, d = a + rng.normal(size=200), a + rng.normal(size=200), rng.normal(size=200)
    c[:100], d[100 + people :] = np.nan, np.nan
    return pd.DataFrame({"a": a, "b": b, "c": c, "d": d, "g": rng.choice(["x", "y"], 200)})


@pytest.mark.parametrize(
    ("model", "people"),
    [("[a b c d]", 3), (["[a b]", "c ~ a + b", "d ~ a + b + c"], 3), ("[g a b c d]", 4)],
)
def test_em_does_not_take_a_vanishing_variance_for_a_maximum(model, people):
    with pytest.raises(cg.DataError, match="no maximum"):
        cg.fit(model, seldom_together(people), missing="em")


def test_a_model_is_tested_only_against_a_saturated_one_that_has_a_maximum():
    few, enough = (cg.fit("[a b][a c][d]", seldom_together(k), missing="em") for k in (3, 30))
    assert few.deviance is None
    assert enough.deviance < 11.3  # the model is true, and this is the 1% point on 3 df


def test_a_share_about_zero_is_not_called_variance():
    data = cg.example("nhefs")
    assert "uncentred" in str(cg.fit("gain ~ 0 + age", data))
    assert "of the variance" in str(cg.fit("gain ~ 0 + sex + age", data))


@pytest.mark.parametrize("encoding", ["cp1252", "cp437", "ascii"])
def test_results_print_in_any_encoding(encoding, monkeypatch):
    data = cg.example("admissions")
    results = [data, cg.fit("admission ~ gender", data), cg.test(data, "admission", "gender")]
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(pipe := io.BytesIO(), encoding))
    print(*results, flush=True)
    assert b"gender" in pipe.getvalue()
    assert b"\\" not in pipe.getvalue()


def test_a_failed_output_costs_no_other(tmp_path, monkeypatch, capsys):
    def full_disk(self):
        raise cg.Error("The disk is full.")

    monkeypatch.setattr(cg.Fit, "to_html", full_disk)
    files = {"report": "a.html", "graph": "a.dot", "save": "a.json"}
    outputs = [f"--{option}={tmp_path / name}" for option, name in files.items()]
    with pytest.raises(SystemExit, match="2"):
        main(["fit", "example:admissions", "admission ~ gender", *outputs])
    printed = capsys.readouterr()
    assert "gender" in printed.out
    assert "a.html. The disk is full" in printed.err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.dot", "a.json"]


def public_calls():
    for name in cg.__all__:
        member = getattr(cg, name)
        inner = vars(member) if inspect.ismodule(member) else {name: member}
        for key, value in inner.items():
            home = (member.__name__, "chaingraph.report") if inner is vars(member) else "chaingraph"
            if key.startswith("_") or not getattr(value, "__module__", "").startswith(home):
                continue
            if inspect.isfunction(value):
                yield value
            elif inspect.isclass(value) and not issubclass(value, Exception):
                methods = inspect.getmembers(value, inspect.isfunction)
                yield from (method for called, method in methods if not called.startswith("_"))
                if not issubclass(value, cg.Result):
                    yield value


def test_every_public_call_names_an_unknown_keyword():
    calls = [call for call in set(public_calls()) if "**" not in str(inspect.signature(call))]
    assert len(calls) > 100
    for call in calls:
        with pytest.raises(cg.Error, match="no option 'colour'"):
            call(colour="red")
    data = cg.example("admissions")
    for call, *arguments in [
        (cg.example, "pain"),
        (cg.select, data),
        (cg.analyse, data),
        (cg.stability, data),
        (cg.compare_groups, data, "gender"),
        (cg.effect, data, "gender", "admission"),
    ]:
        with pytest.raises(cg.Error, match="no option 'colour'"):
            call(*arguments, colour="red")
    with pytest.raises(TypeError, match="Did you mean 'weights'"):
        cg.read(data, weight="w")


def test_the_version():
    assert cg.__version__ == version("chaingraph")


def test_a_notebook_shows_a_line_of_progress_and_clears_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "ipykernel", ModuleType("ipykernel"))
    monkeypatch.setattr(sys, "stderr", cell := io.StringIO())
    monkeypatch.setattr(progress, "PATIENCE", 0)
    for _ in progress.tracked(range(400), 400, "Steps"):
        if "Steps" not in cell.getvalue():
            time.sleep(0.05)
    *_, shown, cleared, _ = cell.getvalue().split("\r")
    assert "of 400" in shown
    assert cleared == " " * len(shown)


ENDLESS = """
import os, time
import chaingraph as cg
from chaingraph.search.bootstrap import repeated

def search(data):
    print("started", flush=True)
    time.sleep(100)

list(repeated(search, cg.example("weck"), 2, 0, 2, 0))
"""


@pytest.mark.skipif(os.name != "posix", reason="only there does a worker know of its parent's end")
def test_workers_end_with_a_run_that_is_killed():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", ENDLESS], **pipes) as run:
        assert b"started" in run.stdout.readline()
        run.kill()
        run.communicate(timeout=60)  # the pipe closes only when every worker has ended
