"""Summaries of tests and of correlations."""

from collections.abc import Iterable

import numpy as np

from chaingraph.errors import listing
from chaingraph.families.latent import LatentZeros
from chaingraph.inference.comparison import Comparison
from chaingraph.inference.correlations import Correlation
from chaingraph.inference.independence_result import IndependenceTest
from chaingraph.inference.simulation import EFFORT
from chaingraph.report.document import Block, Caption, Facts, Notes, Section, notes_section
from chaingraph.report.numbers import interval, number, p_text, statistic
from chaingraph.report.summaries.variables import variable_facts
from chaingraph.report.summary import Summary
from chaingraph.structure.independence import Independence

_TESTS = {
    "lr": "likelihood ratio",
    "pearson": "Pearson's chi-squared",
    "score": "score",
    "f": "F",
    "robust f": "F, with robust variances",
    "rao-scott f": "F, with Rao and Scott's correction for the design",
    "exact": "exact, given the margins",
    "common": "common effect (Cochran–Mantel–Haenszel)",
    "trend": "trend",
}


_ESTIMATORS = {
    "ml": "maximum likelihood",
    "two-step": "two steps, with the margins fixed first",
    "biserial": "Pearson's formula (2.14)",
    "median-split": "the shortcut (2.15) for groups of similar size",
}


def zeros_summary(zeros: LatentZeros) -> Summary:
    test = None
    if zeros.p_value is not None:
        test = f"{statistic(zeros.statistic)} on {zeros.df:,} df, {p_text(zeros.p_value)}"
    facts = {
        "Given": listing(zeros.given) or None,
        "Edges": _listed(zeros, zeros.graph.edges),
        "Zeros": _listed(zeros, zeros.zeros),
        "Wald test": test,
    }
    meaning = (
        "A zero is an independence of the underlying variables, not of their observed classes."
    )
    return Summary(
        "Latent partial correlations", Section("", Facts(facts), Notes([*zeros.notes, meaning]))
    )


def _listed(zeros: LatentZeros, pairs: Iterable[tuple[str, str]]) -> str:
    def size(u: str, v: str) -> str:
        return "" if zeros.estimates is None else f" ({zeros.estimates[u][v]:.2f})"

    return listing((f"{u} — {v}{size(u, v)}" for u, v in pairs), 60) or "none"


def comparison_summary(test: Comparison) -> Summary:
    result = "0 df, so nothing can be tested"
    if test.p_value is not None:
        how = "by simulation" if test.method in EFFORT else f"from the {test.method} distribution"
        result = f"{p_text(test.p_value)}, {how}"
    whole = test.margin == test.variables.keys()
    facts = {
        "Smaller": str(test.smaller),
        "Larger": test.larger_text,
        "People": test.n,
        "Tested in": "all the variables"
        if whole
        else (test.margin and f"the margin of {listing(test.margin, 40)}") or None,
        "Likelihood ratio": f"{statistic(test.statistic)} on {test.df:,} df",
        "Pearson": statistic(test.pearson),
        "Result": result,
    }
    sections = (
        Section("", Facts(facts)),
        Section(
            "Variables", variable_facts(test.variables, test.smaller.given | test.larger.given)
        ),
        *notes_section(test.notes),
    )
    return Summary("Comparison of nested models", *sections)


def independence_summary(test: IndependenceTest) -> Summary:
    both = (test.df_numerator or test.df, *filter(None, [test.df_residual]))
    df = " and ".join(f"{round(value, 1):,}".removesuffix(".0") for value in both)
    facts = {
        "Test": _TESTS[test.method],
        "Model": test.regression,
        "People": test.n,
        "Statistic": f"{number(test.statistic)}, the difference of the means"
        if test.is_difference
        else f"{statistic(test.statistic)} on {df} df",
        "Result": "0 df, so nothing can be tested"
        if test.p_value is None
        else p_text(test.p_value),
        "Odds ratio": _odds_ratio_text(test),
    }
    blocks: list[Block] = [Facts(facts)]
    if (strata := test.strata) is not None:
        results = ["" if np.isnan(p) else p_text(p) for p in strata["p_value"]]
        shown = strata.assign(statistic=strata["statistic"].map(statistic), result=results)
        blocks += [
            Caption("The same test in each stratum"),
            shown.drop(columns="p_value").fillna(""),
        ]
    given = frozenset(test.given)
    sections = (
        Section("", *blocks),
        Section("Variables", variable_facts(test.variables, given)),
        *notes_section(test.notes),
    )
    return Summary(
        f"Test that {Independence(frozenset([test.x]), frozenset([test.y]), given)}", *sections
    )


def _odds_ratio_text(test: IndependenceTest) -> str | None:
    if test.odds_ratio is None:
        return None
    estimate, limits = interval(*test.odds_ratio)
    x, y = ("{0} {2} vs {1}".format(n, *test.variables[n].labels) for n in (test.x, test.y))
    return f"{estimate} (95% interval {limits}), of {x} for {y}"


def correlation_summary(pair: Correlation) -> Summary:
    estimate, limits = interval(pair.estimate, *pair.conf_int())
    facts = {
        "Estimate": estimate,
        "Standard error": pair.se and number(pair.se),
        "95% interval": limits if pair.se else None,
        "People": pair.n,
        "Method": _ESTIMATORS[pair.method],
    }
    blocks: list[Block] = [Facts(facts)]
    if pair.groups is not None:
        blocks += [
            Caption("Each group as seen, beside what the underlying normal implies"),
            pair.groups.reset_index(),
        ]
    title = f"{pair.kind.capitalize()} correlation of {pair.names[0]} and {pair.names[1]}"
    return Summary(title, Section("", *blocks, Notes(pair.notes)))
