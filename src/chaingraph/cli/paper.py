"""The command `describe`, and the tables that `analyse` and `effect` write for a paper."""

import math
from dataclasses import replace

import chaingraph as cg
from chaingraph.analysis.hiding import is_nearly_all_different
from chaingraph.cli.options import File, Json, Reading, Tables, variable_names
from chaingraph.cli.outputs import check_outputs, deliver
from chaingraph.report.office.saving import TABLE_ENDINGS, save_tables
from chaingraph.report.summaries.questions import answer_table

_READING = Reading()
_MOST_COLUMNS = 6  # levels of an exposure, for each of which the first table has a column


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
    names = variable_names(variables, data)
    found = cg.describe(data, by, variables=names or None)
    deliver(found, json, (tables, found.save_tables))


def save_answer(answer: cg.ExposureEffect, path: str) -> None:
    save_tables(answer_table(answer), path)


def save_paper_tables(analysis: cg.Analysis, path: str) -> None:
    """Write the tables of a paper: who was studied, the answer, the effects and the edges."""
    question, data = analysis.question, analysis.data
    by = None
    if question and data.sizes.get(question.exposure, math.inf) <= _MOST_COLUMNS:
        by = None if is_nearly_all_different(data, question.exposure) else question.exposure
    tables = cg.describe(data, by, variables=list(analysis.used.variables)).tables()
    if analysis.effect:
        tables |= answer_table(analysis.effect)
    blocks, has_edges = analysis.selection.rules.blocks, bool(analysis.selection.edges)
    # In a network, a table for each response would show every pair twice.
    if not (has_edges and len(blocks) == 1 and len(blocks[0]) > 2):
        effects, outcome = analysis.effects_table(), question and question.outcome
        panels = sorted(effects.panels, key=lambda panel: panel.response.name != outcome)
        tables |= replace(effects, panels=panels).tables()
    if has_edges:
        tables |= analysis.edges_table().tables()
    save_tables(tables, path)
