"""The command `describe`, and the tables that `analyse` writes for a paper."""

import chaingraph as cg
from chaingraph.cli.options import File, Json, Reading, Tables
from chaingraph.cli.outputs import check_outputs, deliver
from chaingraph.fitting.resolve import columns_of
from chaingraph.report.office.saving import TABLE_ENDINGS, save_tables
from chaingraph.structure.names import read_names

_READING = Reading()


def describe(
    file: File,
    /,
    *variables: str,
    by: str | None = None,
    tables: Tables = None,
    json: Json = False,
    reading: Reading = _READING,
) -> None:
    """Describe the people, overall and by group, as the first table of a paper does.

    Args:
        variables: The variables to describe, in order. By default all.
        by: A discrete variable that makes the groups.
    """
    check_outputs((tables, TABLE_ENDINGS))
    data = reading.read(file)
    names = [name for text in variables for name in read_names(text, columns_of(data))]
    found = cg.describe(data, by, variables=names or None)
    deliver(found, json, (tables, found.save_tables))


def save_effects(analysis: cg.Analysis, path: str) -> None:
    """Write the answer to the study's question, if one was asked, and the tables of effects."""
    answer = analysis.effect.tables() if analysis.effect else {}
    save_tables(answer | analysis.effects_table().tables(), path)
