"""The commands that take a few variables."""

from functools import partial
from typing import Any

import chaingraph as cg
from chaingraph.cli.options import (
    File,
    Graph,
    Json,
    Reading,
    Report,
    variable_names,
)
from chaingraph.cli.outputs import check_outputs, deliver, save_page
from chaingraph.fitting.resolve import columns_of
from chaingraph.report.graph.diagram import FORMATS
from chaingraph.report.page.page import REPORT_ENDINGS
from chaingraph.structure.names import read_names

_READING = Reading()
_FOR_A_PAIR = ("biserial", "median-split")


def test(
    file: File,
    x: str,
    y: str,
    /,
    *,
    given: str = "",
    method: str | None = None,
    link: str | None = None,
    scores: str | None = None,
    by_stratum: bool = False,
    vcov: str | None = None,
    missing: str = "drop",
    seed: int = 0,
    json: Json = False,
    reading: Reading = _READING,
) -> None:
    """Test that two variables are independent, given others.

    Args:
        x: A variable. Unless all are discrete, it is the response.
        y: Another.
        given: The variables to condition on: a,b.
        method: lr, pearson, score, f, exact, common or trend.
        link: logit, probit or identity, for a discrete X among continuous variables.
        scores: rank or normal, to test scores in place of values.
        by_stratum: Also test in each cell of the discrete given variables.
        vcov: robust or model. By default the test is robust if X is a number.
        missing: drop (the default), or em to use every observed value.
        seed: Fixes the draws of a large exact test.
    """
    data = reading.read(file)
    deliver(
        cg.test(
            data,
            x,
            y,
            given,
            method=method,
            link=link,
            scores=scores,
            by_stratum=by_stratum,
            vcov=vcov,
            missing=missing,
            seed=seed,
        ),
        json,
    )


def correlate(
    file: File,
    /,
    *variables: str,
    given: str = "",
    method: str | None = None,
    vcov: str | None = None,
    no_se: bool = False,
    zeros: bool = False,
    report: Report = None,
    graph: Graph = None,
    json: Json = False,
    reading: Reading = _READING,
) -> None:
    """Estimate the underlying normal correlations of binary, ordinal and continuous variables.

    Args:
        variables: The variables. By default, all that are not given.
        given: Covariates: a,b.
        method: ml (the default for up to four discrete variables) or pairwise (two-step).
            For two variables also biserial or median-split.
        vcov: robust or model. By default errors are robust if every variable is a number.
        no_se: Skip the standard errors.
        zeros: Choose the zeros among the partial correlations instead, by BIC.
    """
    check_outputs((report, REPORT_ENDINGS), (graph, FORMATS))
    data = reading.read(file)
    fixed = read_names(given, columns_of(data))
    names = variable_names(variables, data) or [
        name for name in data.variables if name not in fixed
    ]
    pair = len(names) == 2 and not (fixed or zeros or no_se or graph)
    if method in _FOR_A_PAIR and not pair:
        raise cg.ModelError(f"--method {method} is for two variables alone. Use ml or pairwise.")
    if pair and (method in _FOR_A_PAIR or not json):
        result: Any = cg.correlation(data, *names, method=method or "ml", vcov=vcov)
    else:
        result = cg.fit(
            cg.LatentNormal(names, method=method, se=not no_se), data, given=fixed, vcov=vcov
        )
        result = result.select_zeros() if zeros else result
    deliver(
        result,
        json,
        (report, partial(save_page, result)),
        (graph, lambda path: result.diagram().save(path)),
    )


def families(
    file: File,
    /,
    *variables: str,
    fixed: str = "",
    test: str | None = None,
    given: str = "",
    family: str | None = None,
    seed: int = 0,
    json: Json = False,
    reading: Reading = _READING,
) -> None:
    """Set the families of Cox and Wermuth side by side, or test an independence under each.

    Args:
        variables: Two or three variables, binary and continuous together.
        fixed: Explanatory variables that every model is conditional on: a,b.
        test: Two of the variables, whose independence to test: a,b.
        given: The third variable, if the test is conditional on it.
        family: Test only under this family, or be told why it is unsuitable.
        seed: Fixes the simulation that is used where counts are small.
    """
    data = reading.read(file)
    names = variable_names(variables, data)
    study = cg.compare_families(data, names, fixed=fixed, seed=seed)
    pair = read_names(test or "", columns_of(data))
    if len(pair) != 2 and (test or given or family):
        raise cg.ModelError("Name the two variables to test: --test a,b.")
    deliver(study.test(pair[0], pair[1], given, family=family) if pair else study, json)
