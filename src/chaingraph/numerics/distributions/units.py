"""Which missing continuous values of a row go together, as a *unit*, and how factors see them."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from chaingraph.numerics.arrays import Bools
from chaingraph.numerics.distributions.factors import Modelled
from chaingraph.numerics.distributions.mixture import Normal
from chaingraph.numerics.distributions.propagation import AnyFactor
from chaingraph.numerics.tables.table import Table, UndefinedError, is_missing

Factors = Sequence[Sequence[AnyFactor]]  # the factors of each scope
_ENOUGH_FOR_A_SCALE = 5


class Scope(NamedTuple):
    """Variables that are wanted together, on the rows that are `active`."""

    names: frozenset[str]
    active: Bools


class Units:
    """Which missing continuous values go together, and how each factor depends on them.

    A factor is *bent* on a row if it is linear neither in the hidden values nor in a few sums of
    them. The hidden response of a bent normal factor is *derived*, from its standardised residual.
    """

    def __init__(self, rows: Table, scopes: Sequence[Scope], factors: Factors) -> None:
        self.rows, self.scopes = rows, scopes
        missing = {n: np.isnan(c) for n, c in rows.columns.items() if c.dtype.kind == "f"}
        self._hidden = [
            {
                name: lacking
                for name in sorted(scope.names & missing.keys())
                if (lacking := missing[name] & scope.active).any()
            }
            for scope in scopes
        ]
        self._none = np.zeros(len(rows), dtype=bool)
        self.names = sorted(set().union(*self._hidden))
        self.scales = _scales(rows, self.names, factors)
        self._link()
        self.of_scope = [
            np.max([np.where(lacking, self.unit[n], -1) for n, lacking in hidden.items()], axis=0)
            if hidden
            else np.full(len(rows), -1)
            for hidden in self._hidden
        ]
        self.curved = dict.fromkeys(self.names, self._none)
        self.derived = dict(self.curved)
        self.bent: dict[tuple[int, int], Bools] = {}
        self.indexed: dict[tuple[int, int], Bools] = {}
        self.axes = np.zeros(len(self.row), dtype=np.intp)
        for scope, scope_factors in enumerate(factors):
            for place, factor in enumerate(scope_factors if self._hidden[scope] else ()):
                self._classify(scope, place, factor)
        for name, curved in self.curved.items():
            self.axes[self.unit[name][curved]] += 1

    def _link(self) -> None:
        """Number the units, and the slots of each."""
        cells = np.full((len(self.rows), len(self.names)), -1)
        column = {name: index for index, name in enumerate(self.names)}
        for hidden in self._hidden:
            for name, lacking in hidden.items():
                cells[lacking, column[name]] = 0
        row, _ = places = np.nonzero(cells == 0)
        cells[places] = np.arange(len(row))
        ends = [np.empty((2, 0), dtype=np.intp)]
        for hidden in filter(None, self._hidden):
            inside = np.where(
                np.column_stack(list(hidden.values())), cells[:, [column[n] for n in hidden]], -1
            )
            ends.append(
                np.array([inside[inside >= 0], inside.max(axis=1)[np.nonzero(inside >= 0)[0]]])
            )
        first, second = np.hstack(ends)
        links = sparse.csr_array((np.ones(len(first)), (first, second)), (len(row), len(row)))
        unit = connected_components(links, directed=False)[1].astype(np.intp)
        self.size = np.bincount(unit)
        self.row = np.zeros(len(self.size), dtype=np.intp)
        self.row[unit] = row
        slot = np.empty_like(unit)
        starts = np.cumsum(self.size) - self.size
        slot[np.argsort(unit, kind="stable")] = np.arange(len(unit)) - starts.repeat(self.size)
        self.unit, self.slot = (
            {name: np.append(values, -1)[cells[:, column[name]]] for name in self.names}
            for values in (unit, slot)
        )

    def _classify(self, scope: int, place: int, factor: AnyFactor) -> None:
        hidden, none = self._hidden[scope], self._none
        parents = [name for name in factor.parents if name in hidden]
        uncertain = np.any([none, *(hidden[name] for name in parents)], axis=0)
        bent = np.any([none, *(hidden[name] & self.derived[name] for name in parents)], axis=0)
        for curve in factor.curves if isinstance(factor, Normal | Modelled) else ():
            bent |= np.all([hidden.get(name, none) for name in curve], axis=0)
        if isinstance(factor, Normal):
            bent |= hidden.get(factor.names[0], none) & bool(factor.scale)
            self.derived |= {n: bent & hidden[n] for n in factor.names if n in hidden}
        elif isinstance(factor, Modelled) and factor.indices:
            self.indexed[scope, place] = uncertain & ~bent
            self.axes[self.of_scope[scope][uncertain & ~bent]] += factor.indices
        else:
            bent |= uncertain
        self.bent[scope, place] = bent
        for name in (factor.parents | factor.responses) & hidden.keys():
            self.curved[name] = self.curved[name] | (bent & hidden[name])


def _scales(rows: Table, names: Sequence[str], factors: Factors) -> dict[str, tuple[float, float]]:
    """A centre and a spread for each variable, from its values or else from its own factor.

    They only keep rounding small.
    """
    scales = {}
    for name in names:
        observed = rows.columns[name][~np.isnan(rows.columns[name])]
        if len(observed) > _ENOUGH_FOR_A_SCALE and observed.std():
            scales[name] = float(observed.mean()), float(observed.std())
    some = rows.take(np.arange(min(len(rows), 20)))
    for factor in (f for in_scope in factors for f in in_scope if isinstance(f, Normal)):
        if unknown := factor.responses.intersection(names) - scales.keys():
            typical = {
                n: np.where(is_missing(some.columns[n]), scales.get(n, [0])[0], some.columns[n])
                for n in factor.parents
            }
            with suppress(UndefinedError):
                means, which, covariances = factor.law(Table(typical, some.frequencies))
                for row in np.flatnonzero(~np.isnan(means).any(axis=1))[:1]:
                    centres = factor.scale.back(means[row]) if factor.scale else means[row]
                    moments = zip(
                        factor.names,
                        centres,
                        covariances[which[row]].diagonal() ** 0.5,
                        strict=True,
                    )
                    scales |= {
                        name: (centre, spread or 1.0)
                        for name, centre, spread in moments
                        if name in unknown
                    }
    return dict.fromkeys(names, (0.0, 1.0)) | scales
