"""Where each response's chains start, and the range within which a number is drawn."""

import math
from collections.abc import Sequence

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.data.variable import Level
from chaingraph.families.gibbs import Margin
from chaingraph.families.model_matrix import evaluate
from chaingraph.numerics.tables.table import Table, UndefinedError
from chaingraph.structure.expressions import Expression
from chaingraph.structure.network import Network

_MOST_HALVINGS = 60
_COUNTS = ("poisson", "negbin")


def margin_of(model: Network, name: str, data: Data, labels: Sequence[Level]) -> Margin:
    """Return the margin of a response. The ends are round numbers, and so show no one's value."""
    _, counts, low, high = data.table.profile(name)
    if labels:
        counts = counts[list(map(data.variables[name].labels.index, labels))]
        return Margin(counts / counts.sum())
    mean = np.array(data.table.mean_and_spread(name)[:1])
    if family := model.regression_of(name).family:
        # Under a log link each step beyond the data multiplies a mean, so there is little room.
        step = max(_power_of_two(high / 8), 1.0 if family in _COUNTS else 0.0)
        return Margin(mean, (0.0, float((high // step + 1) * step)))
    factors = {factor for r in model.regressions for term in r.terms for factor in term}
    curves = [
        factor.operands[0] if factor.operator in ("spline", "offset") else factor
        for factor in factors | {model.regression_of(name).response}
        if factor.variables == {name}
    ]
    step = _power_of_two((high - low) / 2 or 1.0)
    return Margin(mean, (_beyond(low, -step, name, curves), _beyond(high, step, name, curves)))


def _power_of_two(size: float) -> float:
    return float(2.0 ** math.floor(math.log2(size)))


def _beyond(end: float, step: float, name: str, curves: Sequence[Expression]) -> float:
    """Return a multiple of the step past an end, or of less if a term such as log(x) needs that."""
    for _ in range(_MOST_HALVINGS):
        point = (math.ceil(end / step) + 1) * step
        rows = Table({name: np.array([point])}, np.ones(1))
        try:
            for curve in curves:
                evaluate(curve, rows)
        except UndefinedError:
            step /= 2
        else:
            return float(point)
    return float(end)  # the edge of a term's domain, such as 0 for a root
