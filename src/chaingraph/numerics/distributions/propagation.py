"""Conditioning and sampling in a product of discrete and normal factors, parents first."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Protocol, TypeVar, runtime_checkable

import numpy as np

from chaingraph.errors import DataError, listing
from chaingraph.numerics.arrays import Floats, Ints, ratio
from chaingraph.numerics.distributions.amounts import Amount, with_amount
from chaingraph.numerics.distributions.factors import Factor, probabilities
from chaingraph.numerics.distributions.mixture import ROW, Mixture, Normal, factorised
from chaingraph.numerics.groups import by_class, sums
from chaingraph.numerics.tables.table import Table, UndefinedError

AnyFactor = Factor | Normal | Amount
Kind = TypeVar("Kind", Factor, Normal, Amount)
_MOST_REFINEMENTS = 3
NEGLIGIBLE_MASS = 1e-3


@runtime_checkable
class Sampler(Protocol):
    """A discrete factor that is far easier to draw from than to tabulate."""

    def sample(self, people: Table, rng: np.random.Generator) -> Table: ...


def discrete_only(factors: Sequence[AnyFactor]) -> list[Factor]:
    return [factor for factor in factors if not isinstance(factor, Normal | Amount)]


def relevant(
    factors: Sequence[AnyFactor], known: Collection[str], targets: Collection[str]
) -> list[AnyFactor]:
    """The factors that bear on the targets: ancestral ones, linked to them by unknown variables."""
    ancestral, needed = [], {*known, *targets}
    for factor in reversed(factors):
        if factor.responses & needed:
            ancestral.append((factor, (factor.responses | factor.parents).difference(known)))
            needed |= factor.parents
    linked, size = set(targets), -1
    while len(linked) > size:
        size = len(linked)
        for _, unknown in (*ancestral, *reversed(ancestral)):
            if unknown & linked:
                linked |= unknown
    return [factor for factor, unknown in reversed(ancestral) if unknown & linked]


def lacking(factors: Sequence[AnyFactor], known: Collection[str]) -> frozenset[str]:
    """The parents that are neither known nor modelled."""
    parents = frozenset().union(*(factor.parents for factor in factors))
    return parents.difference(known, *(factor.responses for factor in factors))


def posterior(
    factors: Sequence[AnyFactor],
    evidence: Table,
    targets: Collection[str],
    sizes: Mapping[str, int],
) -> Mixture:
    """The distribution of the targets given each row of the evidence.

    It is exact while all stays conditional Gaussian. A discrete response to an uncertain normal
    variable is weighed last, so that quadrature is over what the normal evidence leaves uncertain
    (Lerner, Segal & Koller 2001).
    """
    factors = relevant(factors, evidence.columns, targets)
    for refinements in range(_MOST_REFINEMENTS + 1):
        mixture = _swept(factors, evidence, targets, sizes, refinements)
        if not mixture.coarse:
            return mixture
    raise DataError(
        f"What is known pins {listing(targets)} down too sharply, through a curve, for quadrature. "
        "Give values for the predictors of the curve, or leave out its response."
    )


def _swept(
    factors: Sequence[AnyFactor],
    evidence: Table,
    targets: Collection[str],
    sizes: Mapping[str, int],
    refinements: int,
) -> Mixture:
    needed, still_needed = frozenset(targets), []
    for factor in reversed(factors):
        still_needed.append(needed)
        needed |= factor.parents | (factor.responses & evidence.columns.keys())
    mixture = Mixture.of(evidence.select(needed & evidence.columns.keys()))
    mixture = replace(mixture, refinements=refinements)
    postponed: list[Factor] = []
    for factor in factors:
        if isinstance(factor, Normal):
            mixture = _with_normal(mixture, factor)
        elif isinstance(factor, Amount):
            is_last = all(factor.name not in other.parents for other in factors)
            extend = partial(with_amount, moments_suffice=is_last)
            mixture = _where_defined(extend, mixture.fixing(factor.parents), factor)
        elif factor.parents.isdisjoint(mixture.names):
            mixture = _where_defined(Mixture.with_discrete, mixture, factor)
        else:
            unknown = sorted(factor.responses.difference(mixture.table.columns))
            mixture = mixture.with_every(Table.full(unknown, sizes))
            postponed.append(factor)
        mixture = mixture.keeping(
            still_needed.pop().union(*(f.parents | f.responses for f in postponed))
        )
    mixture = mixture.fixing(frozenset().union(*(factor.parents for factor in postponed)))
    for late in postponed:
        mixture = _where_defined(Mixture.with_discrete, mixture, late)
    return mixture.keeping(targets)


def whitened(factor: Normal, rows: Table) -> tuple[Floats, Floats]:
    """Each row's responses as independent standard normals, and its log density were they 0."""
    means, which, covariances = factor.law(rows.select(factor.parents))
    _, whiten, log_volume = factorised(covariances)
    values = rows.matrix(factor.names)
    log_scale = -log_volume[which] - len(factor.names) * np.log(2 * np.pi) / 2
    if factor.scale:
        stepped = factor.scale.forward(values + 1e-100j)  # the imaginary part gives the derivative
        values, log_scale = stepped.real, log_scale + np.log(np.abs(stepped.imag[:, 0]) * 1e100)
    return by_class(whiten, which, values - means), log_scale


def log_density(factors: Sequence[AnyFactor], rows: Table) -> Floats:
    """Return the log density of each complete row's responses, or −∞ where it is undetermined."""
    total = np.zeros(len(rows))
    for factor in factors if len(rows) else ():
        if isinstance(factor, Normal):
            noise, log_scale = whitened(factor, rows)
            total += log_scale - (noise**2).sum(axis=1) / 2
        elif isinstance(factor, Amount):
            total += factor.at(rows).log_density(rows.columns[factor.name])
        else:
            with np.errstate(divide="ignore"):
                total += np.log(probabilities([factor], rows))
    return np.where(np.isnan(total), -np.inf, total)


def draw(
    factors: Sequence[AnyFactor],
    people: Table,
    rng: np.random.Generator,
    errors: Mapping[tuple[str, ...], Floats] | None = None,
) -> Table:
    """Add responses to each row. Standardised `errors`, by their names, replace normal ones."""
    for factor in factors:
        if isinstance(factor, Normal):
            means, which, covariances = factor.law(people)
            noise = errors[factor.names] if errors else rng.normal(size=means.shape)
            values = means + by_class(factorised(covariances)[0], which, noise)
            _check_known(factor, values)
            values = factor.scale.back(values) if factor.scale else values
            people = people.with_columns(dict(zip(factor.names, values.T, strict=True)))
        elif isinstance(factor, Amount):
            _check_known(factor, (law := factor.at(people)).mean)
            people = people.with_columns({factor.name: law.sample(rng)})
        elif isinstance(factor, Sampler):
            people = factor.sample(people, rng)
        else:
            given_cells, place = people.grouped(factor.parents)
            given_cell, cells = factor.given(given_cells)
            _check_known(factor, cells.frequencies)
            people = people.with_columns(cells.take(_chosen(given_cell, cells, place, rng)).columns)
    return people


def weighed_draw(
    factor: AnyFactor, people: Table, rng: np.random.Generator
) -> tuple[Table, Floats]:
    """Draw the responses that the rows lack, and return the log density of those they have."""
    unknown = sorted(factor.responses.difference(people.columns))
    if not unknown:
        return people, log_density([factor], people)
    assert not isinstance(factor, Amount), "an amount has one response"
    mixture = Mixture.of(people.select(factor.parents | factor.responses.difference(unknown)))
    if isinstance(factor, Normal):
        mixture = _with_normal(mixture, factor)
        noise = rng.normal(size=mixture.means.shape)
        values = mixture.means + by_class(factorised(mixture.covariances)[0], mixture.which, noise)
        drawn = dict(zip(mixture.names, values.T, strict=True))
        return people.with_columns(drawn), mixture.table.frequencies
    cells = mixture.with_discrete(factor).table
    row, chances = cells.columns[ROW], np.nan_to_num(np.exp(cells.frequencies))
    totals = sums(row, chances, len(people))
    cells = cells.with_frequencies(ratio(chances, totals[row]))
    possible, codes = np.flatnonzero(totals), np.zeros((len(unknown), len(people)), np.intp)
    chosen = _chosen((totals > 0).cumsum()[row] - 1, cells, np.arange(len(possible)), rng)
    codes[:, possible] = [cells.columns[name][chosen] for name in unknown]
    with np.errstate(divide="ignore"):
        return people.with_columns(dict(zip(unknown, codes, strict=True))), np.log(totals)


def _with_normal(mixture: Mixture, factor: Normal) -> Mixture:
    if not factor.linear:
        mixture = mixture.fixing(factor.parents)
    observed = [name for name in factor.names if name in mixture.table.columns]
    mixture = _where_defined(Mixture.with_normal, mixture, factor)
    if observed:
        values = mixture.table.matrix(observed)
        return mixture.observing(observed, factor.scale.forward(values) if factor.scale else values)
    if factor.scale:
        mixture, [name] = mixture.fixing(factor.names), factor.names
        column = factor.scale.back(mixture.table.columns[name])
        return replace(mixture, table=mixture.table.with_columns({name: column}))
    return mixture


def _where_defined(
    extend: Callable[[Mixture, Kind], Mixture], mixture: Mixture, factor: Kind
) -> Mixture:
    """Extend the mixture, less any far nodes at which a term such as log(x) has no value."""
    while True:
        try:
            return extend(mixture, factor)
        except UndefinedError as error:
            if mixture.exact:
                raise
            defined = error.defined(mixture.table)
            lost = sums(mixture.table.columns[ROW], mixture.shares() * ~defined, 0)
            if lost.max() > NEGLIGIBLE_MASS:
                raise DataError(
                    f"{error} Under the fit such values have probability {lost.max():.2g}, too "
                    "much to average over. Give the value, or model the variable on that scale."
                ) from error
            mixture = mixture.take(defined)


def _chosen(given_cell: Ints, cells: Table, place: Ints, rng: np.random.Generator) -> Ints:
    """Draw a cell for each person. The probabilities of given cell k accumulate from k to k + 1."""
    chosen = np.searchsorted(np.cumsum(cells.frequencies), place + rng.random(len(place)))
    first, end = (np.searchsorted(given_cell, place, side) for side in ("left", "right"))
    return np.asarray(np.clip(chosen, first, end - 1))


def _check_known(factor: AnyFactor, values: Floats) -> None:
    if np.isnan(values).any():
        raise DataError(
            f"The fit does not determine {listing(factor.responses)} for some values of "
            f"{listing(factor.parents)} that can arise, so it cannot be simulated. Use a step with "
            "fewer interactions."
        )
