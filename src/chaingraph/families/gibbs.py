"""The factor of joint responses that are known only by each one's distribution given the rest."""

import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple, NoReturn

import numpy as np

from chaingraph.errors import ModelError, ModelWarning, listing
from chaingraph.numerics.arrays import Column, Floats, ratio
from chaingraph.numerics.distributions.amounts import Amount
from chaingraph.numerics.distributions.factors import Modelled
from chaingraph.numerics.distributions.propagation import AnyFactor, draw, relevant
from chaingraph.numerics.tables.table import Table
from chaingraph.structure.graphs import adjacency, components
from chaingraph.structure.names import Variables

_PILOT_PAIRS = 500
_LAGS = (3, 6, 12, 24, 48, 96, 192)
_FORGOTTEN = 0.2  # an autocorrelation, which the noise of so many pairs seldom reaches
_LAGS_TO_SETTLE = 4  # which leave about 0.2⁴ of the start
_REDRAWS = 4
_FAR_BEYOND = 1e6  # times the top of the range: a mean from which no draw falls within it
_MANY_AT_AN_END = 0.01


class Margin(NamedTuple):
    """Where a response's chains start, and the range within which a number is kept."""

    start: Floats  # the share of each level, or else the mean alone
    ends: tuple[float, float] | None = None


class Site(NamedTuple):
    """One response given all the others."""

    exact: AnyFactor
    finite: AnyFactor  # the last iterate, defined even where separation leaves `exact` open
    margin: Margin


@dataclass(frozen=True)
class Gibbs:
    """Responses that are drawn in turn, each given the rest, until the start is forgotten."""

    sites: Mapping[str, Site]

    has_conditionals: ClassVar[bool] = True  # each site is its response given all the others

    @cached_property
    def responses(self) -> Variables:
        return frozenset(self.sites)

    @cached_property
    def parents(self) -> Variables:
        parents = frozenset().union(*(site.exact.parents for site in self.sites.values()))
        return parents - self.responses

    def given(self, given_cells: Table) -> NoReturn:
        raise no_table(self.responses)

    def mapped(self, change: Callable[[AnyFactor], AnyFactor]) -> "Gibbs":
        sites = self.sites.items()
        return Gibbs({name: Site(change(s.exact), change(s.finite), s.margin) for name, s in sites})

    def onto(self, names: Collection[str]) -> AnyFactor:
        """Return the least factor that gives the margin of some responses. Here that is all."""
        return self

    def apart(self, known: Collection[str] = ()) -> Iterator["Gibbs"]:
        """Yield the sets of the other responses that are independent, once some are known."""
        links = (
            frozenset([name, other])
            for name, site in self.sites.items()
            for other in site.exact.parents | {name}
        )
        for names in components(adjacency(links), self.responses.difference(known)):
            yield Gibbs({name: site for name, site in self.sites.items() if name in names})

    def sample(self, people: Table, rng: np.random.Generator, run: int = 1) -> Table:
        """Add the responses. Each `run` of rows has the same parents, and shares one chain."""
        parents = people.select(self.parents).take(slice(None, None, run))
        state = self._swept(self._started(parents, rng), self._sweeps(parents, rng), rng)
        states = [state, *(state := self._swept(state, 1, rng) for _ in range(run - 1))]
        drawn = {n: np.column_stack([s.columns[n] for s in states]).ravel() for n in self.sites}
        self._check_ends(drawn)
        return people.with_columns(drawn)

    def _started(self, parents: Table, rng: np.random.Generator) -> Table:
        count, starts = len(parents), dict[str, Column]()
        for name, (_, _, (start, ends)) in self.sites.items():
            starts[name] = start.repeat(count) if ends else rng.choice(len(start), count, p=start)
        return parents.with_columns(starts)

    def _swept(self, state: Table, sweeps: int, rng: np.random.Generator) -> Table:
        for _ in range(sweeps):
            for name, site in self.sites.items():
                rows = state.select(site.finite.parents)
                state = state.with_columns({name: _redrawn(name, site, rows, rng)})
        return state

    def _sweeps(self, parents: Table, rng: np.random.Generator) -> int:
        """Return enough sweeps, from the lag at which pilot chains have lost their autocorrelation.

        The chains run in pairs with the same parents, so a pair differs by chance alone.
        """
        if len(self.sites) == 1 or not len(parents):
            return 1
        twins = parents.take(np.tile(rng.integers(len(parents), size=_PILOT_PAIRS), 2))
        state = self._swept(self._started(twins, rng), _LAGS[0], rng)
        for lag in _LAGS:
            before, state = self._signs(state), self._swept(state, lag, rng)
            after = self._signs(state)
            sizes = np.sqrt(np.abs(before).sum(axis=0) * np.abs(after).sum(axis=0))
            # A level that few pairs differ in would give a large ratio by chance.
            remembered = ratio((before * after).sum(axis=0) - 2, sizes) > _FORGOTTEN
            if not remembered.any():
                return _LAGS_TO_SETTLE * lag
        slow = [name for name, is_slow in zip(self.sites, remembered, strict=True) if is_slow]
        warnings.warn(
            f"{listing(slow)} so nearly determine one another that Gibbs sampling does not forget "
            "its start, and the draws are only rough. Leave one out, or put it in a later step.",
            ModelWarning,
            stacklevel=2,
        )
        return _LAGS_TO_SETTLE * _LAGS[-1]

    def _signs(self, twins: Table) -> Floats:
        """Return which chain of each pair has the higher value of each response."""
        first, second = np.split(twins.matrix(list(self.sites)), 2)
        return np.asarray(np.sign(first - second))

    def _check_ends(self, drawn: Mapping[str, Column]) -> None:
        for name, (_, _, (_, ends)) in self.sites.items():
            at_an_end = np.isin(drawn[name], [end for end in ends or () if end])
            if ends and at_an_end.sum() > max(1, _MANY_AT_AN_END * len(at_an_end)):
                warnings.warn(
                    f"Over {_MANY_AT_AN_END:.0%} of the draws of {name} are held at an end of its "
                    f"range, {ends[0]:g} to {ends[1]:g}. Either the given values lie far from the "
                    "data, or the regressions drive one another up: then enter counts and amounts "
                    "as log1p(...).",
                    ModelWarning,
                    stacklevel=2,
                )


def _redrawn(name: str, site: Site, rows: Table, rng: np.random.Generator) -> Column:
    """Draw one response. A number that falls out of its range is drawn again, and at last held."""
    factor, ends = site.finite, site.margin.ends
    if ends is None:
        if isinstance(factor, Modelled) and not np.isnan(each := factor.probabilities(rows)).any():
            below = each[:, :-1].cumsum(axis=1)
            return np.asarray((below < rng.random((len(rows), 1))).sum(axis=1))
        return draw([factor], rows, rng).columns[name]
    low, high = ends
    values, pending = np.full(len(rows), high), np.arange(len(rows))
    with np.errstate(over="ignore", invalid="ignore"):
        if isinstance(factor, Amount):
            pending = pending[~(factor.at(rows).mean > _FAR_BEYOND * high)]
        for _ in range(1 + _REDRAWS):
            if len(pending):
                values[pending] = drawn = draw([factor], rows.take(pending), rng).columns[name]
                pending = pending[~((low <= drawn) & (drawn <= high))]
    return np.asarray(np.fmin(np.fmax(values, low), high))


@dataclass(frozen=True)
class Held:
    """The known responses of a network. With no likelihood, they cannot weigh its parents."""

    parents: Variables
    responses: Variables

    def given(self, given_cells: Table) -> NoReturn:
        raise no_table(self.responses)


def no_table(names: Variables) -> ModelError:
    return ModelError(
        f"{listing(names, 6)} have a regression each, which gives no exact table of them.",
        "Count the rows of `simulate`, or use `predict`.",
    )


def has_network(factors: Sequence[AnyFactor]) -> bool:
    return any(isinstance(factor, Gibbs) for factor in factors)


def cut_up(factors: Sequence[AnyFactor], known: Collection[str]) -> list[AnyFactor]:
    """Return the factors, with each network as its known responses and the rest given those."""
    parts: list[AnyFactor] = []
    for factor in factors:
        if isinstance(factor, Gibbs):
            parts += [Held(factor.parents, factor.responses & set(known)), *factor.apart(known)]
        else:
            parts.append(factor)
    return parts


def bearing_on(
    factors: Sequence[AnyFactor], known: Collection[str], targets: Collection[str]
) -> list[AnyFactor]:
    """Return the factors that bear on the targets, with each network cut up by what is known.

    If that leaves only lone responses, each is its own regression and nothing need be simulated.
    """
    needed, margins = {*known, *targets}, list[AnyFactor]()
    for factor in reversed(factors):
        if factor.responses & needed:
            margins.append(factor.onto(needed) if isinstance(factor, Gibbs) else factor)
            needed |= margins[-1].parents
    parts = relevant(cut_up(margins[::-1], known), known, targets)
    if any(isinstance(part, Gibbs) and len(part.sites) > 1 for part in parts):
        return parts
    return [p.sites[min(p.sites)].exact if isinstance(p, Gibbs) else p for p in parts]
