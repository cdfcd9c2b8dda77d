"""Analyse Parquet rows that do not fit in memory, and print the passes, time and peak memory."""

import argparse
import re
import resource
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from scipy.special import expit

import chaingraph as cg
from chaingraph.data.stored.stores import Store

ORDER = "sex, region, age < smokes < pressure, weight < stroke"
EDGES = (
    "sex age, sex smokes, age smokes, region smokes, age pressure, smokes pressure, sex weight, "
    "sex pressure, pressure weight, pressure stroke, smokes stroke"
)
ROWS_IN_A_FILE, CLUSTERS = 2_000_000, 2000
DESIGN = {"weights": "sampling_weight", "strata": "stratum", "cluster": "psu"}
WITHOUT_DESIGN = {"columns": re.findall(r"\w+", ORDER), "strata": False, "cluster": False}


def write(folder: Path, rows: int) -> None:
    folder.mkdir(parents=True)
    for number, start in enumerate(range(0, rows, ROWS_IN_A_FILE)):
        rng, n = np.random.default_rng(number), min(ROWS_IN_A_FILE, rows - start)
        sex, region = rng.integers(0, 2, n), rng.integers(0, 4, n)
        age = rng.normal(50 + 2 * sex, 10)
        smokes = rng.random(n) < expit(0.4 * sex + 0.2 * region - age / 40)
        pressure = rng.normal(100 + age / 2 + 6 * smokes, 12)
        weight = rng.normal(70 + 10 * sex + pressure / 10, 10)
        stroke = rng.random(n) < expit(pressure / 30 + 0.7 * smokes - 7)
        columns = {
            "sex": pa.array(["female", "male"]).take(sex),
            "region": pa.array(["east", "north", "south", "west"]).take(region),
            "age": age,
            "smokes": smokes,
            "pressure": pressure,
            "weight": weight,
            "stroke": stroke,
            "sampling_weight": rng.uniform(0.5, 1.5, n),
            "psu": (psu := rng.integers(0, CLUSTERS, n)),
            "stratum": psu // 20,
        }
        pyarrow.parquet.write_table(pa.table(columns), folder / f"part-{number:03}.parquet")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the rows are, or will be written (3.5 GB)")
    parser.add_argument("--rows", type=int, default=100_000_000)
    parser.add_argument("--no-design", action="store_true", help="ignore weights and clusters")
    parser.add_argument("--write-only", action="store_true")
    options = parser.parse_args()
    if options.write_only:
        write(options.folder, options.rows)
        return
    if not options.folder.exists():  # in a process of its own, so that its memory is not counted
        subprocess.run([sys.executable, *sys.argv, "--write-only"], check=True)
    start, passes, fold = time.perf_counter(), Counter[int](), Store.fold

    def counted(store: Store, *arguments: Any) -> Any:
        passes[store.rows] += 1
        return fold(store, *arguments)

    Store.fold = counted
    asked = WITHOUT_DESIGN if options.no_design else DESIGN
    data = cg.read(options.folder, lazy=True, **asked)
    print(
        f"Read {data.n:,} rows in {passes.pop(data.n)} passes, {time.perf_counter() - start:.0f} s"
    )
    print(analysis := cg.analyse(data, order=ORDER))
    print(f"Analysed in {passes[data.n]} passes", flush=True)
    true = {frozenset(edge.split()) for edge in EDGES.split(",")}
    print(
        "Edges that differ from the truth:",
        sorted(map(sorted, true ^ set(map(frozenset, analysis.fit.graph.edges)))),
    )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        2**30 if sys.platform == "darwin" else 2**20
    )
    print(f"In all {time.perf_counter() - start:.0f} s, with a peak of {peak:.2f} GB")


if __name__ == "__main__":
    main()
