"""Summaries of how far to trust a model: its checks, its stability, and what is missing."""

import pandas as pd

from chaingraph.analysis.missingness import Missingness
from chaingraph.diagnostics.diagnosis import Diagnosis
from chaingraph.errors import counted, listing
from chaingraph.report.document import Block, Caption, Notes, Section, notes_section
from chaingraph.report.numbers import number, p_text, statistic
from chaingraph.report.summary import Summary
from chaingraph.report.words import of_rows
from chaingraph.search.resampling import Stability

_MOST_SHOWN = 8


def diagnosis_blocks(diagnosis: Diagnosis) -> tuple[Block, ...]:
    rows = [
        (c.response, statistic(c.statistic), c.df, p_text(c.p_value), c.about)
        for c in diagnosis.made
        if c.check == "fit"
    ]
    return (
        diagnosis.verdict,
        pd.DataFrame(rows, columns=["step", "deviance", "df", "test of fit", "from"]),
    )


def diagnosis_summary(diagnosis: Diagnosis) -> Summary:
    verdict, fits = diagnosis_blocks(diagnosis)
    nearest = [
        (c.response, c.check, c.about, number(c.p_value, 2), number(p, 2))
        for c, p in diagnosis.adjusted[:10]
    ]
    tables = {
        "The most telling checks": pd.DataFrame(
            nearest, columns=["response", "check", "about", "p", "adjusted"]
        ),
        "The worst cells": diagnosis.cells.drop(columns=["response", "p_value"]),
    }
    sections = [Section("", verdict, Notes(diagnosis.findings), fits)]
    sections += [Section(title, table) for title, table in tables.items() if len(table)]
    return Summary("Checks of the fit", *sections, *notes_section(diagnosis.notes))


def stability_sentence(stability: Stability) -> str:
    lost = f" On {stability.failed:,} more the search could not run." if stability.failed else ""
    return (
        f"In {counted(stability.resamples, 'resample')} (seed {stability.seed}) the "
        f"search found {counted(stability.distinct, 'graph')}, and this one in "
        f"{stability.agreement:.0%}.{lost}"
    )


def stability_summary(stability: Stability) -> Summary:
    shown = stability.edges.assign(share=stability.edges["share"].map("{:.0%}".format))
    return Summary("Stability of the edges", Section("", stability_sentence(stability), shown))


def missing_section(missing: Missingness) -> Section:
    patterns, differences = (
        missing.patterns.head(_MOST_SHOWN),
        missing.differences.head(_MOST_SHOWN),
    )
    tests = differences.assign(test=differences["p_value"].map(p_text)).drop(columns="p_value")
    blocks = (
        missing.steps.rename(
            columns={
                "people": of_rows("people"),
                "left_out": "with no value in it" if missing.em else "left out",
            }
        ),
        _caption("The commonest patterns", missing.patterns),
        patterns.assign(
            missing=patterns["missing"].map(lambda names: listing(names) or "nothing")
        ).rename(columns=of_rows),
        _caption(of_rows("How the people who lack some value differ"), missing.differences),
        tests,
    )
    return Section("Missing values", *blocks)


def missing_summary(missing: Missingness) -> Summary:
    return Summary("What is missing", missing_section(missing))


def _caption(name: str, table: pd.DataFrame) -> Caption:
    """Caption the first rows of a table. An empty table is not shown, so its caption is empty."""
    if len(table) > _MOST_SHOWN:
        return Caption(f"{name} ({_MOST_SHOWN} of {len(table):,})")
    return Caption(name if len(table) else "")
