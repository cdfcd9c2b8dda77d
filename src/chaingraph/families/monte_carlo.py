"""What some variables are like given others, by simulation, where a network leaves no formula.

Unknown responses are drawn in order, and known ones weigh the draws (likelihood weighting).
"""

import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from chaingraph.errors import ModelError, ModelWarning, listing
from chaingraph.families.gibbs import Gibbs, Held, cut_up
from chaingraph.families.predictions import by_pattern
from chaingraph.numerics.arrays import Column, Floats, Ints
from chaingraph.numerics.distributions.factors import Modelled
from chaingraph.numerics.distributions.mixture import Normal
from chaingraph.numerics.distributions.propagation import AnyFactor, draw, relevant, weighed_draw
from chaingraph.numerics.tables.table import Table

_RUN = 25  # successive sweeps of one chain, which save starting afresh for each draw
_FEWEST_DRAWS, _MOST_DRAWS = 500, 20_000  # for a row
_DRAWS_AT_ONCE = 100_000
_FEWEST_EFFECTIVE = 10


class Draws(NamedTuple):
    """As many draws for each of some rows, one row after another."""

    table: Table
    shares: Floats  # by row and draw; NaN for a row that too few draws agree with

    def mean(self, values: Floats) -> Floats:
        """Return each row's average of some columns, which have an entry for each draw."""
        by_row = values.reshape(*self.shares.shape, -1)
        return np.asarray(np.einsum("rd,rdc->rc", self.shares, by_row))

    def outcomes(self, name: str, levels: int) -> Floats:
        """Return a number as a column, or an indicator for each level."""
        column = self.table.columns[name]
        return np.eye(levels)[column] if levels else column[:, None].astype(np.float64)


def obstacle(factors: Sequence[AnyFactor], known: Collection[str]) -> ModelError | None:
    """Return the refusal, if the answer needs what a network says of the variables before it."""
    for factor in factors:
        if isinstance(factor, Held):
            earlier = listing(factor.parents.difference(known), 6)
            later = listing(factor.responses, 6)
            return ModelError(
                f"A network or a copula has no likelihood, so it cannot tell what {later} would "
                f"say of {earlier}, from an earlier step.",
                f"Leave out {later}, or put {earlier} in the same block, or give values for it.",
            )
    return None


def warn_of_blanks(rows: int, reason: object) -> None:
    blank = "1 row has" if rows == 1 else f"{rows:,} rows have"
    warnings.warn(f"{blank} no answer. {reason}", ModelWarning, stacklevel=2)


def draws_for(rows: int) -> int:
    """Return the number of draws for each of so many rows. Fewer rows can afford more."""
    return min(max(_DRAWS_AT_ONCE // rows, _FEWEST_DRAWS), _MOST_DRAWS) // _RUN * _RUN


def each_batch(
    factors: Sequence[AnyFactor], evidence: Table, count: int, rng: np.random.Generator
) -> Iterator[tuple[Ints, Draws]]:
    """Yield rows of the evidence, with `count` draws for each."""
    lost = 0
    for start in range(0, len(evidence), size := _DRAWS_AT_ONCE // count):
        batch = np.arange(start, min(start + size, len(evidence)))
        draws = _drawn(factors, evidence.take(batch), count, rng)
        lost += int(np.isnan(draws.shares[:, 0]).sum())
        yield batch, draws
    if lost:
        later = frozenset().union(*(f.responses for f in factors)) & evidence.columns.keys()
        warn_of_blanks(lost, f"Too few draws agree with {listing(later, 6)}. Leave some out.")


def _drawn(
    factors: Sequence[AnyFactor], evidence: Table, count: int, rng: np.random.Generator
) -> Draws:
    table = evidence.take(np.arange(len(evidence)).repeat(count))
    log_weights = np.zeros(len(table))
    for factor in factors:
        if isinstance(factor, Gibbs):
            is_fixed = factor.parents <= evidence.columns.keys() and count % _RUN == 0
            table = factor.sample(table, rng, _RUN if is_fixed else 1)
        elif factor.responses.isdisjoint(evidence.columns):
            table = draw([factor], table, rng)
        else:
            table, log_density = weighed_draw(factor, table, rng)
            log_weights += log_density
    by_row = log_weights.reshape(-1, count)
    with np.errstate(invalid="ignore"):
        shares = np.exp(by_row - by_row.max(axis=1, keepdims=True))
    shares /= shares.sum(axis=1, keepdims=True)
    shares[1 / (shares**2).sum(axis=1) < min(_FEWEST_EFFECTIVE, count)] = np.nan
    return Draws(table, shares)


def averaged(
    factors: Sequence[AnyFactor], evidence: Table, name: str, levels: int, count: int
) -> Floats:
    """Return each row's mean or probabilities. The seed is fixed, so the answer is repeatable."""
    used = frozenset().union(*(factor.parents | factor.responses for factor in factors))
    distinct, place = evidence.grouped(used & evidence.columns.keys())
    values = np.empty((len(distinct), levels or 1))
    for batch, draws in each_batch(factors, distinct, count, np.random.default_rng(0)):
        smooth = _given_the_rest(factors, draws.table, name)
        values[batch] = draws.mean(draws.outcomes(name, levels) if smooth is None else smooth)
    return values[place]


def _given_the_rest(factors: Sequence[AnyFactor], draws: Table, name: str) -> Floats | None:
    """Return the target's expectation in each draw, which has less noise than its drawn value."""
    if any(name in factor.parents for factor in factors):
        return None
    [own] = (factor for factor in factors if name in factor.responses)
    own = own.sites[name].finite if isinstance(own, Gibbs) and own.has_conditionals else own
    if len(own.responses) > 1:
        return None
    if isinstance(own, Modelled):
        return np.asarray(own.probabilities(draws))
    return own.law(draws)[0] if isinstance(own, Normal) and not own.scale else None


def moments(
    factors: Sequence[AnyFactor], evidence: Table, names: Sequence[str]
) -> tuple[Floats, Floats]:
    """Return the means and the covariance matrix of some numbers, given one row."""
    [(_, draws)] = each_batch(factors, evidence, draws_for(1), np.random.default_rng(0))
    values = draws.table.matrix(names)
    gaps = values - (means := draws.mean(values))
    return means, ((gaps.T * draws.shares) @ gaps)[None]


def filled(
    factors: Sequence[AnyFactor],
    rows: Table,
    sizes: Mapping[str, int],
    rng: np.random.Generator | None,
) -> Table:
    """Fill in missing responses by one draw or, without `rng`, by each one's mode or mean."""
    columns = {name: column.copy() for name, column in rows.columns.items()}
    responses = frozenset().union(*(factor.responses for factor in factors))
    source, refused = rng or np.random.default_rng(0), list[ModelError]()
    for alike, evidence in by_pattern(rows):
        known = evidence.columns.keys()
        parts, names = cut_up(factors, known), sorted(responses - known)
        if refusal := obstacle(relevant(parts, known, names), known):
            refused += [refusal] * len(alike)
            names = [name for name in names if not obstacle(relevant(parts, known, [name]), known)]
        parts = relevant(parts, known, names)
        is_weighed = any(part.responses & known for part in parts)
        count = 1 if rng and not is_weighed else draws_for(len(rows))
        for batch, draws in each_batch(parts, evidence, count, source) if names else ():
            answered = ~np.isnan(draws.shares[:, 0])
            for name, values in _summarised(draws, names, sizes, rng).items():
                columns[name][alike[batch[answered]]] = values[answered]
    if refused:
        warn_of_blanks(len(refused), refused[0])
    return Table(columns, rows.frequencies)


def _summarised(
    draws: Draws, names: Sequence[str], sizes: Mapping[str, int], rng: np.random.Generator | None
) -> Mapping[str, Column]:
    rows, count = draws.shares.shape
    if rng:
        chosen = (draws.shares[:, :-1].cumsum(axis=1) < rng.random((rows, 1))).sum(axis=1)
        return draws.table.select(names).take(np.arange(rows) * count + chosen).columns
    means = {name: draws.mean(draws.outcomes(name, sizes[name])) for name in names}
    return {n: mean.argmax(axis=1) if sizes[n] else mean[:, 0] for n, mean in means.items()}
