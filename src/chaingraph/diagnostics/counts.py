"""Checks of the distribution of a count: its variance, and its number of zeros."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import ndtr

from chaingraph.diagnostics.findings import Check
from chaingraph.families.regression import FittedRegression, ScoreTests
from chaingraph.notes import caution, inform
from chaingraph.numerics.arrays import Floats, ratio
from chaingraph.numerics.distributions.amounts import Amount


def count_checks(tests: ScoreTests) -> Iterator[Check]:
    """Yield the checks, each a mean that is 0 under the model, against its own standard error."""
    [name], rows = tests.model.responses, tests.data.table
    [factor] = FittedRegression.of(tests.model, tests.workspace).finite_factors()
    assert isinstance(factor, Amount)
    law, observed, counts = factor.at(rows), rows.columns[name], rows.frequencies
    if tests.model.family == "poisson" and rows.total > 1:
        # Cameron and Trivedi (1990). Too little variance does no harm to robust errors.
        z = _z(ratio((observed - law.mean) ** 2 - observed, law.mean), counts)
        times = float(np.average(ratio((observed - law.mean) ** 2, law.mean), weights=counts))
        finding = caution("overdispersed", [name], times=times)
        remedy = inform("use a family", family="negbin")
        yield Check(name, "overdispersion", "", z, None, float(ndtr(-z)), finding, remedy)
    chances = np.exp(law.log_density(np.zeros(len(rows))))
    # Leaving out what the fit has taken up makes this variance a little too large.
    if (variance := float(counts @ (chances * (1 - chances)))) > 5:
        zeros, expected = float(counts @ (observed == 0)), float(counts @ chances)
        z = (zeros - expected) / math.sqrt(variance)
        finding = caution("odd zeros", [name], observed=round(zeros), expected=expected)
        remedy = inform("use a family", family="two-part")
        yield Check(name, "zeros", "", z, None, float(2 * ndtr(-abs(z))), finding, remedy)


def _z(values: Floats, counts: Floats) -> float:
    """Return the mean of the values in its own standard errors."""
    mean = np.average(values, weights=counts)
    spread = np.sqrt(counts @ (values - mean) ** 2)
    return float(counts @ values / spread) if spread else 0.0
