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
from chaingraph.schema import VERSION

FOLDER = Path(__file__).parent / "saved"
KEPT_HARD_FITS = ["additive", "ring by em", "aliased", "one cell", "ring", "pure slope", "zeros"]
KEPT_HARD_FITS += ["few events", "few events by formula", "separated latent", "collapsible"]
KEPT_HARD_FITS += ["association"]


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
    ordered = cg.read(frame, ordinal={"k": [0, 1, 2, 3]})
    ring = pd.DataFrame(rng.integers(0, 2, (200, 12)), columns=list("ABCDEFGHIJKL"))
    cycle = "".join(f"[{u}{v}]" for u, v in zip(ring, "BCDEFGHIJKLA", strict=True))
    curves = ["[x]", "k ~ x", "late ~ x", "log(y) ~ k + I(x**2)", "e ~ x"]
    counted = frame.assign(visits=(frame["y"] ** 2 // 9), spent=frame["y"].abs() * frame["c"])
    counted = counted.assign(tens=(10 * frame["y"]).round())
    amounts = [
        cg.Regression("visits ~ a + score(k) + offset(log(x))", family="negbin"),
        cg.Regression("spent ~ spline(x, 2) + visits", family="two-part"),
        cg.Regression("y ~ x", family="gamma"),
        cg.Regression("tens ~ y", family="poisson"),
    ]
    network = cg.Network(["a ~ y + x", "y ~ a + score(k)", "k ~ y"])
    return {
        "tables": partial(cg.fit, ["[a b][b c][a c]", "[k a][k c]", "[late k]"], frame),
        "scaled": partial(cg.fit, cycle, ring),
        "mixed": partial(cg.fit, ["[a x][b x][x y]", "[c y][c e]"], frame),
        "regressions": partial(cg.fit, curves, ordered),
        "links": partial(cg.fit, ["k ~ x", cg.Regression("a ~ k", link="identity")], frame),
        "amounts": partial(cg.fit, amounts, counted),
        "network": partial(cg.fit, [network, "c ~ y"], ordered),
        "dashed": partial(cg.fit, ["y ~ x + a", "e ~ b", "y ~~ e"], frame),
        "copula": partial(cg.fit, ["y ~ x", "a ~ x", "y ~~ a + k"], frame),
        "latent": partial(cg.fit, cg.LatentNormal(["a", "k", "y"]), frame, given="x"),
        "em": partial(cg.fit, ["[k late][k z]", "a ~ z"], frame, missing="em"),
        "classes": partial(cg.fit, "[U x y][U e]", frame, latent={"U": 2}, starts=2),
        "chosen": partial(cg.select, frame[["a", "b", "x"]], order="a, b < x", criterion="bic"),
        "imputed": partial(
            cg.select, frame[["k", "x", "z", "c"]], order="k, z < x < c", keep=[("x", "c")]
        ),
        "binary": lambda **_: cg.joint_binary("[a b][a x]", frame, given="x"),
    }


def staff(n=300):
    """People of whom few share a cell, and whose numbers each belong to one of them."""
    rng = np.random.default_rng(2)
    names = ["region", "job", "school", "clinic"]
    frame = pd.DataFrame({name: rng.choice(list("abcd"), n) for name in names})
    age, setting = rng.uniform(20, 65, n), (frame < "c").sum(axis="columns")
    ill = rng.random(n) < 1 / (1 + np.exp(-(age - 45) / 8))
    bp = 90 + age + 12 * ill + 5 * setting + rng.normal(0, 8, n)
    frame = frame.assign(age=age, ill=ill, bp=bp, pay=20 * age + 10 * bp + rng.normal(0, 100, n))
    items = {f"q{k}": rng.random(n) < 0.3 + 0.1 * setting for k in range(10)}
    return frame.assign(
        old=age > 50,
        band=np.digitize(age, [35, 50]),
        ward=np.where(np.arange(n) < 3, "rare", np.where(rng.random(n) < 0.5, "east", "west")),
        well=~ill | (np.arange(n) < 3),
        weight=(bp / 2 + rng.normal(0, 5, n)).where(rng.random(n) < 0.8),
        **items,
    )


def hard_fits():
    """Fits whose insides hold people's rows, or that take a rare way through the format."""
    frame, small = staff(), people()
    given = "region, job, school, clinic"
    additive = "[bp pay age][bp region][bp job][pay school][pay clinic]"
    ring = "".join(f"[q{k} q{(k + 1) % 10}]" for k in range(10)) + "[q0 region][q2 job][q5 school]"
    ordered = cg.read(frame, ordinal={"band": [0, 1, 2]})
    no_k = cg.read(small[(small["k"] > 0) | ~small["a"]], structural_zeros=[{"k": 0, "a": True}])
    curved = [
        "[region job]",
        "[school]",
        "age ~ region",
        "ill ~ .",
        "[bp pay age][bp ill][pay job]",
    ]

    def fit(model, rows=frame, **options):
        return partial(cg.fit, model, rows, **options)

    return {
        "additive": fit(additive, given=f"{given}, age"),
        "lines": fit("[bp region job][bp age][bp school]", given="region, job, school, age"),
        "large cells": fit("[bp pay age][bp pay ill]", given="age, ill"),
        "variances": fit(
            "[bp region][bp job][bp school]", given="region, job, school", variance="heterogeneous"
        ),
        "aliased": fit("[bp band][bp old][bp age][bp job]", given="band, old, age, job"),
        "logits": fit("[ill region][ill job][ill school][ill age]", given=f"{given}, age"),
        "both": fit("[ill bp][ill age][bp age][bp job][ill region]", given="age, job, region"),
        "one cell": fit("[ill bp][ill age][bp age]", given="age"),
        "ring": fit(ring, given="region, job, school"),
        "steps": fit(curved),
        "separated": fit("old ~ age + bp"),
        "separated levels": fit("band ~ age + ill"),
        "separated ranks": fit("band ~ age + ill", ordered),
        "separated piece": fit("[old age][old bp]", given="age, bp"),
        "separated mixture": fit("[old age][old bp][bp age]", given="age"),
        "separated latent": fit(cg.LatentNormal("well, ill, bp"), given="ward"),
        "pure level": fit("well ~ ward + age + job"),
        "pure slope": fit("well ~ ward*age"),
        "few events": fit("[a x][a b][a c]", small.head(30), given="x, b, c"),
        "few events by formula": fit("a ~ x + b + c", small.head(30)),
        "association": fit(["[band][job score(band)]", "[ill score(band)][ill job]"], ordered),
        "zeros": fit("[a k][k x][a b][b k]", no_k),
        "pairs": fit(cg.LatentNormal("a, k, x, y", method="pairwise"), small, given="b"),
        "normals": fit(cg.LatentNormal("x, y, z"), small, given="b"),
        "given by em": fit(
            "[weight bp age][weight region][weight job][bp school]",
            missing="em",
            given="age, region, job, school",
        ),
        "steps by em": fit(["[bp weight]", "pay ~ weight + job", "ill ~ weight"], missing="em"),
        "ring by em": fit(ring.split("[q0 region]")[0] + "[q0 weight]", missing="em"),
        "collapsible": partial(
            cg.select,
            frame[["old", "well", "ill"]],
            order="old, well < ill",
            strategy="collapsible",
        ),
    }


def rows_for(fit):
    """Four people with every variable of a kept fit."""
    if "A" in fit.variables:
        return pd.DataFrame({"A": [0, 1]})
    if fit.variables.keys() & set(staff(4)):
        return staff().iloc[3:7]
    return people().head(4).drop(columns="late")


def figures(fit):
    found = {"loglik": fit.loglik, "n": fit.n, "model": str(fit.model)}
    if isinstance(fit, cg.Fit):
        found["effects"] = fit.effects()[["estimate", "lower", "upper"]].to_numpy().ravel()
        for name in sorted(fit.model.responses):
            found[name] = fit.predict(rows_for(fit), name).to_numpy().ravel()
    else:
        found["predictions"] = fit.predict(people().head(4)).to_numpy().ravel()
    return plain(**found)


def questions(fit):
    """All that a fit answers from its estimates, as functions by name."""
    if not isinstance(fit, cg.Fit):
        return {"params": lambda: fit.params, "se": lambda: fit.se}
    names = ["params", "se", "conf_int", "cov_params", "thresholds", "thresholds_se"]
    names += ["signed_params", "canonical", "correlation_se", "partial_correlation_se"]
    asked = {name: partial(_attribute, fit, name) for name in names if hasattr(type(fit), name)}
    asked["effects"] = partial(fit.effects, 0.9)
    if isinstance(fit, cg.InteractionFit):
        for name in sorted(fit.model.responses - fit.model.continuous)[:2]:
            asked[f"logistic {name}"] = partial(fit.logistic, name)
    if isinstance(fit, cg.LatentFit):
        asked["zeros"] = lambda: fit.test_zeros([fit.model.names[:2]]).statistic
        asked["chosen zeros"] = lambda: fit.select_zeros().statistic
    for place, step in enumerate(getattr(fit, "steps", ())):
        asked |= {f"{name} of step {place}": ask for name, ask in questions(step).items()}
    return asked


def _attribute(fit, name):
    value = getattr(fit, name)
    return value() if callable(value) else value


def answer(ask):
    """The numbers of an answer, or the name of its refusal."""
    try:
        value = ask()
    except cg.Error as error:
        return type(error).__name__
    if isinstance(value, dict):
        value = np.concatenate([[], *value.values()])
    if isinstance(value, pd.DataFrame):
        value = value.select_dtypes("number")
    return plain(numbers=np.asarray(value, float).ravel())["numbers"]


def answers(fit):
    """The first few numbers of each answer, which are enough to show a change of meaning."""
    return {name: answer(ask)[:16] for name, ask in questions(fit).items()}


if __name__ == "__main__":
    (folder := FOLDER / f"version-{VERSION}").mkdir(exist_ok=True)
    made = {name: make() for name, make in fits().items()}
    made |= {name: hard_fits()[name]() for name in KEPT_HARD_FITS}
    made |= {vcov: fits()["links"](vcov=vcov) for vcov in ("model", "robust")}
    survey = people().assign(w=lambda rows: 1 + rows.index % 3, town=lambda rows: rows.index % 20)
    made["survey"] = cg.fit(
        ["[a b]", "y ~ a + x"], cg.read(survey, weights="w", cluster="town"), given="x"
    )
    gaps = people()[["a", "b", "x", "y"]].assign(x=lambda rows: rows["x"].where(rows.index % 9 > 0))
    made["adjusted"] = cg.select(gaps, order="a, b < x < y", keep=[("a", "x"), ("x", "y")])
    rated = cg.read(people(), ordinal={"b": ["p", "unused", "q"]})
    made["ranks"] = cg.fit("y ~ score(b)", rated)
    for name, fit in made.items():
        fit.save(folder / f"{name}.json")
    kept = {name: figures(fit) | {"answers": answers(fit)} for name, fit in made.items()}
    (folder / "figures.txt").write_text(json.dumps(kept))
