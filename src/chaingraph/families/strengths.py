"""The sign and the strength of each edge, from its effects."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from chaingraph.data.variable import Variable
from chaingraph.display.diagram import Diagram
from chaingraph.families.effects import FIGURES, critical_value
from chaingraph.numerics.arrays import Floats
from chaingraph.structure.names import Variables

_BY_EFFECTS = "partial correlation, by the clearest effect"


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
            sign = _sign(rows, values, [variables[name] for name in pair])
        edges.append(edge._replace(strength=strength, sign=sign))
    latent = any(rows["measure"].iloc[0] == "correlation" for rows, _ in effects.values())
    return replace(
        diagram,
        edges=edges,
        measure="latent correlation, or a covariate's partial one" if latent else _BY_EFFECTS,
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
