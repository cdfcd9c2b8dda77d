"""The dashed lines between responses that have no joint likelihood: correlations of scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.data.variable import Variable
from chaingraph.families.dashed.copula import NO_MARGIN, Copula
from chaingraph.families.dashed.scores import Scoring
from chaingraph.families.gibbs import Site
from chaingraph.families.parts import Part
from chaingraph.families.recoding import in_codes
from chaingraph.families.regression import RegressionFit, site_of
from chaingraph.numerics.arrays import Floats
from chaingraph.numerics.distributions.propagation import AnyFactor
from chaingraph.numerics.solvers.limits import Estimate
from chaingraph.numerics.tables.table import Table
from chaingraph.numerics.underlying.copula import Correlation, Spans
from chaingraph.structure.dashed import CovarianceGraph

_LEAST_EIGENVALUE = 1e-4


@dataclass(frozen=True)
class End:
    """A response at one end of a line."""

    scoring: Scoring
    factor: AnyFactor
    own: Mapping[str, Variable]  # its regression's variables, which may lack levels
    variables: Mapping[str, Variable]  # as the rows have them

    @classmethod
    def of(cls, fit: RegressionFit, variables: Mapping[str, Variable]) -> "End":
        [name] = fit.model.responses
        factor = site_of(fit, fit.variables, NO_MARGIN).finite
        return cls(Scoring.of(fit.variables[name]), factor, fit.variables, variables)

    def spans(self, rows: Table) -> list[Spans]:
        coded, usable = in_codes(rows, self.variables, self.own)
        ends = np.full((self.scoring.width, 2, len(rows)), np.nan)
        if len(usable):
            ends[:, :, usable] = self.scoring.spans(self.factor, coded.take(usable))
        return [Spans(*both) for both in ends]


@dataclass(frozen=True, eq=False)
class LinePart(Part):
    """The correlation of each score of one response with each of another."""

    ends: tuple[End, End]
    correlations: Sequence[Correlation]

    @cached_property
    def estimate(self) -> Estimate:
        values, information = np.array([each[:2] for each in self.correlations]).T
        is_known = information > 0
        variances = np.array([each.variance for each in self.correlations])
        null = np.eye(len(values))[:, ~is_known]
        return Estimate(values, np.diag(variances), null, np.empty((0, null.shape[1])))

    def scores(self, rows: Table) -> Floats:
        pairs = product(*(end.spans(rows) for end in self.ends))
        return np.column_stack(
            [c.scores(*p) for c, p in zip(self.correlations, pairs, strict=True)]
        )

    def bread(self, gradients: Floats) -> Floats:
        slopes = [1 / each.information if each.information else 0.0 for each in self.correlations]
        return np.asarray((gradients * slopes).T)


def fitted_lines(
    model: CovarianceGraph, fits: Mapping[str, RegressionFit], data: Data
) -> dict[tuple[str, str], LinePart]:
    ends = {n: End.of(fits[n], data.variables) for n in frozenset[str]().union(*model.lines)}
    spans = {name: end.spans(data.table) for name, end in ends.items()}
    # A value that cannot exist stands in the data as a constant, which says nothing of a line.
    impossible, lines = data.imputations.impossible if data.imputations else (), {}
    for u, v in model.pairs:
        counts = data.table.frequencies
        for observed in (data.observed([name]) for name in (u, v) if name in impossible):
            counts = counts if observed is None else counts * observed
        correlations = [Correlation.of(x, y, counts) for x, y in product(spans[u], spans[v])]
        lines[u, v] = LinePart((ends[u], ends[v]), correlations)
    return lines


def copula_factors(
    model: CovarianceGraph,
    fits: Mapping[str, RegressionFit],
    lines: Mapping[tuple[str, str], LinePart],
    variables: Mapping[str, Variable],
) -> tuple[list[AnyFactor], float]:
    """Return a factor for each set of joined responses, and the least share of its correlations.

    Correlations that were estimated pair by pair may fit no distribution until they are shrunk.
    """
    factors, least = [], 1.0
    for district in model.districts(model.responses):
        scorings = [Scoring.of(variables[name]) for name in model.names if name in district]
        owners = np.array([s.name for s in scorings for _ in range(s.width)], dtype=object)
        matrix = np.zeros((len(owners),) * 2)
        for (u, v), line in lines.items():
            if u in district:
                matrix[np.outer(owners == u, owners == v)] = line.estimate.values
        lowest = -np.linalg.eigvalsh(matrix + matrix.T)[0]
        share = (1 - _LEAST_EIGENVALUE) / max(lowest, 1 - _LEAST_EIGENVALUE)
        sites: dict[str, Site] = {
            scoring.name: site_of(fits[scoring.name], variables, NO_MARGIN) for scoring in scorings
        }
        correlation = np.eye(len(matrix)) + share * (matrix + matrix.T)
        factors.append(Copula(sites, scorings, correlation).onto(district))
        least = min(least, float(share))
    return factors, least
