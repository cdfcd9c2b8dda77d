"""Fits, tests and analyses whose textbook figures are on record, from release 0.1.0.

`recorded/figures.json` was written by that release, which had only model-based errors. It is never
written again: a figure that moves is a fault, or a change that the changelog must explain.
"""

import numpy as np
import pandas as pd
from saved_fits import fits as saved
from saved_fits import people

import chaingraph as cg


def nhefs(rows=400):
    frame = cg.example("nhefs").to_frame().head(rows)
    return cg.read(frame)


def calls(**textbook):
    """Each call by its name. `textbook` holds the options that restore the released defaults."""
    small, frame = nhefs(60), people()
    data, titanic = nhefs(), cg.example("titanic")

    def fit(model, rows, **options):
        return lambda: cg.fit(model, rows, **options, **textbook)

    def compare(smaller, larger, rows, **options):
        return lambda: cg.compare(smaller, larger, rows, **options, **textbook)

    def test(rows, *names, **options):
        return lambda: cg.test(rows, *names, **options, **textbook)

    def analyse(rows, order, **options):
        return lambda: cg.analyse(
            rows, order=order, resamples=3, criterion="bic", **options, **textbook
        )

    ring = "[age weight][weight gain][gain cigarettes][cigarettes age]"
    rated = cg.LatentNormal("exercise, quit, weight, gain")
    return {name: (lambda make=make: make(**textbook)) for name, make in saved().items()} | {
        "linear": fit("gain ~ quit*sex + age + I(age**2)", data),
        "logged": fit("log(weight) ~ sex + age", data),
        "logit": fit("died ~ age + sex*quit", data),
        "few events": fit("quit ~ age + sex + weight", small),
        "probit": fit("quit ~ age + sex", data, link="probit"),
        "risks": fit("quit ~ race + sex", data, link="identity"),
        "risks by least squares": fit("quit ~ age + sex", data, link="identity", method="ls"),
        "ordinal": fit("education ~ age + sex", data),
        "nominal": fit("k ~ x + b", frame),
        "decomposable": fit("[class sex age][class sex survived]", titanic),
        "all pairs": fit(".^2", titanic),
        "conditional": fit("[quit sex][quit race][quit died]", small, given="sex, race"),
        "saturated": fit("[quit sex race]", small, given="sex, race"),
        "gaussian": fit(ring, data),
        "equal variances": fit("[sex weight][weight gain][quit gain]", data),
        "unequal variances": fit("[sex weight gain]", data, variance="heterogeneous"),
        "joint response": fit("[quit gain][quit age][gain age]", data, given="age"),
        "latent by likelihood": fit(rated, data, given="sex"),
        "latent by pairs": fit(rated, data, given="sex", method="pairwise"),
        "regressions by EM": fit(["[x y]", "z ~ y", "a ~ z"], frame, missing="em"),
        "gaussian by EM": fit("[x y][y z]", frame, missing="em"),
        "compare tables": compare(".^2", ".^3", titanic),
        "compare sparse": compare("[a b][k]", "[a b k]", frame.head(25)),
        "compare lines": compare("gain ~ age", "gain ~ age + exercise", data),
        "compare logits": compare("quit ~ age", "quit ~ age + sex", data),
        "compare gaussian": compare("[x y][y z]", "[x y z]", frame.head(25)),
        "compare mixed": compare("[a x][x y][b]", "[a b x y]", frame),
        "compare chains": compare(
            ["[x]", "y ~ x", "z ~ y"], ["[x a]", "y ~ .", "z ~ ."], frame, given="a"
        ),
        "compare by EM": compare("[x y][y z]", "[x y z]", frame, missing="em"),
        "variances of lines": lambda: cg.equal_variances("gain ~ quit + age", data, **textbook),
        "variances of blocks": lambda: cg.equal_variances("[sex weight gain]", data, **textbook),
        "parallel lines": lambda: cg.parallel_lines("gain ~ quit + age", data, **textbook),
        "test means": test(data, "gain", "exercise", "sex, age"),
        "test odds": test(small, "quit", "weight", "age"),
        "test by EM": test(frame, "z", "x", "y", missing="em"),
        "analyse a cohort": analyse(data, "sex, race, age < weight < quit < gain"),
        "analyse a table": analyse(cg.example("admissions"), "gender < department < admission"),
        "analyse a block": analyse(frame, "a, b < x, y"),
        "analyse by EM": analyse(frame, "x < z < a", missing="em"),
    }


def figures(result):
    """The numbers of a result, by name."""
    if isinstance(result, cg.Analysis):
        tables = {
            "edges": result.edges.filter(regex="estimate|lower|upper"),
            "present": result.present[["statistic", "df", "p_value"]],
            "absent": result.absent[["statistic", "df", "p_value"]],
            "checks": result.diagnosis.checks.query("check != 'fit'")[["statistic", "p_value"]],
            "stability": result.stability.edges["share"],
            "strengths": [(edge.strength, edge.sign) for edge in result.diagram().edges],
        }
        return {name: numbers(table) for name, table in tables.items()} | figures(result.fit)
    names = ["n", "loglik", "n_params", "statistic", "p_value", "df", "deviance", "pearson"]
    if isinstance(result, cg.RegressionFit | cg.LatentFit | cg.JointBinaryFit):
        names += ["params", "se", "correlation", "correlation_se"]
    values = {name: getattr(result, name, None) for name in names}
    if isinstance(result, cg.Fit):
        values["effects"] = result.effects()[["estimate", "lower", "upper"]]
        values["strengths"] = [edge.sign for edge in result.diagram().edges]
    if isinstance(result, cg.RegressionFit | cg.LatentFit):
        values["intervals"] = result.conf_int()
    if isinstance(result, cg.InteractionFit):
        values["canonical"] = result.canonical()[["estimate", "se"]]
        if result.model.responses & result.model.continuous:
            values["moments"] = result.moments()[["estimate", "se"]]
    return {name: numbers(value) for name, value in values.items() if value is not None}


def numbers(value):
    flat = pd.DataFrame(np.asarray(value, float).ravel())[0]
    return [float(f"{number:.10g}") for number in flat]
