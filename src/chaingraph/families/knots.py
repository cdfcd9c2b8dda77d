"""The knots of a regression's splines, which the data fix once, before any fit."""

from dataclasses import replace

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.errors import DataError
from chaingraph.families.model_matrix import evaluate, levels_of, with_scores
from chaingraph.numerics.tables.quartiles import quantiles
from chaingraph.numerics.tables.table import Table
from chaingraph.structure.expressions import Expression
from chaingraph.structure.regression import Regression


def with_knots(model: Regression, data: Data) -> Regression:
    """Return the regression with the knots of each spline at quantiles of its observed values."""
    splines = {f: None for term in model.terms for f in term if f.operator == "spline"}
    if not splines:
        return model
    data.check_has_people(f"The splines in {model} need")
    fixed = {spline: _with_knots(spline, data) for spline in splines}
    fewer = [
        f"{spline} has only {len(spline.values) - 1} df, because tied values make knots coincide."
        for spline in fixed.values()
        if len(spline.values) <= _df(spline)
    ]
    terms = [tuple(fixed.get(factor, factor) for factor in term) for term in model.terms]
    return model.changed(terms=terms, remarks=dict.fromkeys([*model.remarks, *fewer]))


def _df(spline: Expression) -> int:
    return int(spline.operands[1].text)


def _with_knots(spline: Expression, data: Data) -> Expression:
    rows = data.complete(spline.variables)
    levels_of(spline, rows.variables)
    inside, by_row = with_scores(spline.operands[0], rows.variables), rows.design is not None

    def values(block: Table) -> Table:
        # Knots go where the observations are, whatever their weights.
        frequencies = np.ones(len(block)) if by_row else block.frequencies
        return Table({"value": evaluate(inside, block)}, frequencies)

    table = rows.table.mapped(values, spline.variables, ["value"])
    knots = np.unique(quantiles(table, "value", np.linspace(0, 1, _df(spline) + 1)))
    if len(knots) < 2:
        raise DataError(f"{inside} is constant, so it has no spline.", "Leave it out.")
    return replace(spline, values=tuple(knots.tolist()))
