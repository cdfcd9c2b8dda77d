"""Time the features that have no peer, through the library and through the command line."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"  # before NumPy loads

import numpy as np
from contests import read_anew, timed
from workloads import Workload, cohort, five_scales, hidden_order, mixed_chain

import chaingraph as cg

ORDER = "sex, race, age < cigarettes < weight < quit < gain"


def analysis_of(workload: Workload) -> cg.Analysis:
    return cg.analyse(read_anew(workload), order=workload.about.get("order"))


def fit_and_data(workload: Workload) -> tuple[Any, cg.Data]:
    return cg.select(data := read_anew(workload), order=workload.about["order"]), data


def show(what: str, call: Callable[[Any], Any], prepare: Callable[[], Any]) -> None:
    print(f"{what}: {timed(call, prepare).seconds:.1f} s", flush=True)


def command(*arguments: str) -> float:
    """The least seconds of three runs, from the start of Python to its end."""
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "chaingraph", *arguments], check=True, capture_output=True
        )
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def main(folder: Path) -> None:
    rng, report = np.random.default_rng(1), str(folder / "report.html")
    seconds = command("analyse", "example:nhefs", "--order", ORDER, "--report", report)
    print(f"The README's command: {seconds:.1f} s")
    items, people = five_scales(rng), cohort(rng)
    for name, workload in [
        ("items", items),
        ("cohort", people),
        ("300 discrete variables", hidden_order(rng, 300, 2000)),
        ("300 mixed variables", mixed_chain(rng, 75, 2000)),
    ]:
        analysed = partial(analysis_of, workload)
        show(f"{name}, printed", lambda each: str(analysis_of(each)), lambda own=workload: own)
        show(f"{name}, picture", lambda each: each.diagram().save(folder / "graph.png"), analysed)
        show(f"{name}, report", lambda each: each.save(report), analysed)
    for name, workload in [("items", items), ("cohort", people)]:
        show(f"{name}, diagnose", lambda both: cg.diagnose(*both), partial(fit_and_data, workload))
    latent = cg.LatentNormal(items.about["order"][1][:4])
    show("Four items given age", partial(cg.fit, latent, given="age"), partial(read_anew, items))
    by_em = partial(cg.select, order=people.about["order"][:2], missing="em")
    show("A search by EM", by_em, partial(read_anew, people))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
