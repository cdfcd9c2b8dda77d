"""The sign and the strength of each edge, from its effects."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from chaingraph.data.variable import Variable
from chaingraph.display.graph.diagram import Diagram
from chaingraph.families.effects import FIGURES, critical_value
from chaingraph.numerics.arrays import Floats
from chaingraph.structure.chain import Chain, Step
from chaingraph.structure.expressions import FUNCTIONS, Expression
from chaingraph.structure.model import Model
from chaingraph.structure.names import Variables
from chaingraph.structure.regression import Regression

_BY_EFFECTS = "the partial correlation of its clearest effect"


def linear_scale(effects: pd.DataFrame, columns: list[str] = FIGURES) -> pd.DataFrame:
    """The figures with ratios as logarithms, so that 0 is no effect."""
    figures = effects[columns].astype(float)
    ratios = effects["measure"].astype(str).str.endswith("ratio")
    with np.errstate(all="ignore"):
        figures.loc[ratios] = np.log(figures.loc[ratios])
    return figures


def weighted(
    diagram: Diagram,
    effects: Mapping[Variables, tuple[pd.DataFrame, int]],
    variables: Mapping[str, Variable],
    unsigned: Collection[Variables],
) -> Diagram:
    """`effects` has those of each pair, with the people behind them.

    For a slope, z / √(z² + n) is the partial correlation.
    """
    edges = []
    for edge in diagram.edges:
        strength, sign = math.nan, 0
        if (pair := frozenset(edge[:2])) in effects:
            rows, n = effects[pair]
            values, lower, upper = linear_scale(rows).to_numpy().T
            with np.errstate(all="ignore"):
                z = np.abs(values) / (upper - lower) * 2 * critical_value(0.95)
            if np.isfinite(z).any():
                strength = float((top := z[np.isfinite(z)].max()) / math.hypot(top, math.sqrt(n)))
            if rows["measure"].iloc[0] == "correlation":
                strength = abs(values[0])
            sign = 0 if pair in unsigned else _sign(rows, values, [variables[n] for n in pair])
        edges.append(edge._replace(strength=strength, sign=sign))
    latent = any(rows["measure"].iloc[0] == "correlation" for rows, _ in effects.values())
    return replace(
        diagram, edges=edges, measure="the marginal latent correlation" if latent else _BY_EFFECTS
    )


def _sign(rows: pd.DataFrame, values: Floats, pair: list[Variable]) -> int:
    """There is one if both ends have an order, and each step up either goes the same way."""
    if any(len(variable.labels) > 2 and not variable.ordinal for variable in pair):
        return 0
    steps = pd.Series(values, rows.index)
    for held in (["outcome", "where"], ["contrast", "where"]):
        with np.errstate(invalid="ignore"):
            steps -= steps.groupby([rows[name] for name in held]).shift(fill_value=0)
    signs = set(np.sign(steps.dropna()))
    return int(signs.pop()) if len(signs) == 1 else 0


def unequal_variances(model: Step) -> set[Variables]:
    """The pairs of which one changes the variance of the other."""
    terms = model.terms if isinstance(model, Model) else ()
    return {
        frozenset([d, y])
        for t in terms
        if len(t.continuous) == 2
        for d in t.discrete
        for y in t.continuous
    }


def never_signed(model: Step | Chain, continuous: Variables) -> set[Variables]:
    """The pairs whose effects may change sign beyond the settings at which they are shown."""
    if isinstance(model, Chain):
        return set().union(*(never_signed(step, continuous) for step in model.steps))
    found = unequal_variances(model)
    if isinstance(model, Model):
        for term in (term for term in model.terms if len(term.continuous) == 2 and term.discrete):
            found.update(frozenset([d, e]) for d, e in combinations(term.discrete, 2))
        for term in (term for term in model.terms if len(term.continuous) == 1):
            found.update(frozenset(pair) for pair in combinations(term.discrete, 2))
    elif isinstance(model, Regression):
        for factors in model.terms:
            for factor in factors:
                modified = any(other.variables & continuous for other in factors if other != factor)
                bent = not _rises(factor) and not factor.is_affine
                if modified or bent or not _rises(model.response):
                    found.update(model.responses | {name} for name in factor.variables)
    return found


def _rises(expression: Expression) -> bool:
    rising = ("name", "I", "C", *FUNCTIONS)
    return expression.operator in rising and all(map(_rises, expression.operands))
