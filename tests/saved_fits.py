"""One fit of every kind that a file can hold, and what must not change when it is read back.

Run as a script, it writes the files of the current format version. Those of a released version
are never written again.
"""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import chaingraph as cg
from chaingraph.results import plain

VERSION = 2

FOLDER = Path(__file__).parent / "saved"


def people():
    rng = np.random.default_rng(0)
    a, b, c = rng.integers(0, 2, (3, 90))
    x = rng.normal(a + 5)
    frame = pd.DataFrame({"a": a == 1, "b": np.array(["p", "q"])[b], "c": c, "x": x})
    frame = frame.assign(y=rng.normal(x + b + 3), k=np.digitize(rng.normal(x), [5, 6]))
    return frame.assign(
        z=frame["y"].where(rng.random(90) < 0.8) + rng.normal(size=90),
        e=x > 5.5,
        late=frame["b"].where(frame["k"] > 0),
    )


def fits():
    frame, rng = people(), np.random.default_rng(1)
    ordered = cg.read(frame, ordinal={"k": [0, 1, 2]})
    ring = pd.DataFrame(rng.integers(0, 2, (200, 12)), columns=list("ABCDEFGHIJKL"))
    cycle = "".join(f"[{u}{v}]" for u, v in zip(ring, "BCDEFGHIJKLA", strict=True))
    curves = ["[x]", "k ~ x", "late ~ x", "log(y) ~ k + I(x**2)", "e ~ x"]
    return {
        "tables": partial(cg.fit, ["[a b][b c][a c]", "[k a][k c]", "[late k]"], frame),
        "scaled": partial(cg.fit, cycle, ring),
        "mixed": partial(cg.fit, ["[a x][b x][x y]", "[c y][c e]"], frame),
        "regressions": partial(cg.fit, curves, ordered),
        "links": partial(cg.fit, ["k ~ x", cg.Regression("a ~ k", link="identity")], frame),
        "latent": partial(cg.fit, cg.LatentNormal(["a", "k", "y"]), frame, given="x"),
        "em": partial(cg.fit, ["[k late][k z]", "a ~ z"], frame, missing="em"),
        "classes": partial(cg.fit, "[U x y][U e]", frame, latent={"U": 2}, starts=2),
        "chosen": partial(cg.select, frame[["a", "b", "x"]], order="a, b < x"),
        "binary": lambda **_: cg.joint_binary("[a b][a x]", frame, given="x"),
    }


def figures(fit):
    found = {"loglik": fit.loglik, "n": fit.n, "model": str(fit.model)}
    if isinstance(fit, cg.Fit):
        rows = people().head(4) if "A" not in fit.variables else pd.DataFrame({"A": [0, 1]})
        found["effects"] = fit.effects()[["estimate", "lower", "upper"]].to_numpy().ravel()
        for name in sorted(fit.model.responses):
            found[name] = (
                fit.predict(rows.drop(columns="late", errors="ignore"), name).to_numpy().ravel()
            )
    else:
        found["predictions"] = fit.predict(people().head(4)).to_numpy().ravel()
    return plain(**found)


if __name__ == "__main__":
    (folder := FOLDER / f"version-{VERSION}").mkdir(exist_ok=True)
    made = {name: make() for name, make in fits().items()}
    for name, fit in made.items():
        fit.save(folder / f"{name}.json")
    (folder / "figures.txt").write_text(json.dumps({n: figures(f) for n, f in made.items()}))
