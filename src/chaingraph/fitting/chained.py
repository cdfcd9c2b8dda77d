"""Multiple imputation by chained equations (van Buuren 2018).

Each incomplete variable is regressed in turn on all the others, with coefficients drawn from their
posterior. A number that is roughly normal gets its prediction and someone's residual. Any other
variable gets the value of someone whose prediction is near, so it is always one that can occur.
"""

import itertools
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky
from scipy.linalg.lapack import dtrtrs

from chaingraph.data.dataset import Data
from chaingraph.data.imputations import Imputations
from chaingraph.data.scales import Shape
from chaingraph.fitting.congenial import Curved, Tilt
from chaingraph.fitting.gaps import Gap, gaps_of
from chaingraph.notes import inform
from chaingraph.numerics.arrays import Bools, Column, Floats, Ints, check_size, gram, ratio
from chaingraph.numerics.groups import sums
from chaingraph.numerics.tables.people import People
from chaingraph.numerics.tables.table import Table, is_missing, stacked

_FEWEST_COPIES, _MOST_COPIES = 5, 20
_COPIES_PER_SHARE = 50  # of the people who lack a variable
_COPIED_ROWS = 4  # times the rows of the data, which bounds the copies of the incomplete ones
_DONORS, _FEWEST_CANDIDATES = 5, 2000
_MOST_PEOPLE = 1_000_000  # of a table of counts, who are listed one by one
_CANDIDATES = 10
_PEOPLE_PER_COLUMN = 3
_MOST_MATCHED = 3  # directions in which the predictions of a nominal variable are compared
_FEWEST_IN_A_GROUP = 40  # people who have each variable, for the group to be imputed by itself
_FEW_VALUES = 15


class _Run(NamedTuple):
    """A run of sweeps, which ends once the draws owe little to those before it."""

    memory: float  # the correlation with the earlier draws that may remain
    most_for_values: int  # sweeps that may be spent on the imputed values
    most_for_coefficients: int  # and on the coefficients of their regressions


_BURN_IN, _THINNING = _Run(0.002, 6, 50), _Run(0.15, 2, 8)


def with_imputations(
    data: Data,
    names: Collection[str],
    seed: int,
    curved: Sequence[Curved] = (),
    last: str | None = None,
    gaps: Sequence[Gap] | None = None,
    within: str | None = None,
) -> Data:
    """Return these variables, completed several times, for the people who have any of them.

    Args:
        data: The rows as they were read.
        names: The variables in use.
        seed: Fixes the draws.
        curved: Regressions that the draws must agree with.
        last: A variable that predicts no other, and so needs no draws for its own sake.
        gaps: Where values cannot exist, if that has been worked out.
        within: A complete variable whose groups are imputed apart, if each has people enough.
    """
    if not any(map(data.missing, names)):
        return data.complete(names)
    anyone = ~np.all([is_missing(data.table.columns[name]) for name in names], axis=0)
    data, row = _one_by_one(data.complete((), names))
    origin = np.flatnonzero(anyone)[row]
    if not (lacking := _lacking(data)):
        return data
    gaps = gaps_of(data) if gaps is None else gaps
    groups = _groups(data, within) if within and not gaps else []
    make = partial(_Chain, gaps=gaps, rng=np.random.default_rng(seed), curved=curved)
    chain = _Chains(data, groups, make) if groups else make(data)
    if chain.wanted.keys() == {last}:
        chain.wanted.clear()
    incomplete = np.any(list(lacking.values()), axis=0)
    copied = np.flatnonzero(np.any([np.zeros_like(incomplete), *chain.wanted.values()], axis=0))
    worst = max((wanted.sum() for wanted in chain.wanted.values()), default=0) / data.n
    affordable = _COPIED_ROWS * len(incomplete) / max(len(copied), 1)
    count = int(np.clip(min(_COPIES_PER_SHARE * worst, affordable), _FEWEST_COPIES, _MOST_COPIES))
    copies = [chain.swept(_THINNING if copy else _BURN_IN).take(copied) for copy in range(count)]
    # Someone who was given the same values each time needs only one row.
    people, differs = len(copied), np.zeros(len(copied), dtype=bool)
    for name in chain.wanted:
        differs |= np.ptp([copy.columns[name] for copy in copies], axis=0) > 0
    copied, copies = copied[differs], [copy.take(differs) for copy in copies]
    shared = np.setdiff1d(np.arange(len(incomplete)), copied, assume_unique=True)
    person = np.concatenate([shared, np.tile(copied, count)])
    copy = np.concatenate([np.full(len(shared), -1), np.arange(count).repeat(len(copied))])
    filled = {name: mask[person] for name, mask in lacking.items()}
    imputations = Imputations(
        count, copy, origin[person], filled, frozenset(gap.name for gap in gaps)
    )
    table, shares = stacked([chain.table.take(shared), *copies]), imputations.shares
    design = data.design and replace(data.design.take(person), shares=shares)
    imputed = [name for name in data.variables if name in chain.wanted]
    notes = [gap.note(data) for gap in gaps]
    if imputed:
        notes.insert(
            0, inform("imputed", names=imputed, copies=count, people=people, n=data.n, seed=seed)
        )
    return replace(
        data,
        table=People(table.columns, design.frequencies if design else table.frequencies * shares),
        index=data.index[person],
        design=design,
        imputations=imputations,
        remarks=(*data.remarks, *notes),
    )


def _one_by_one(data: Data) -> tuple[Data, Ints]:
    """Return the data with a row for each incomplete person, and the row that each came from."""
    table = data.table
    if data.design or (table.frequencies == 1).all():
        return data, np.arange(len(table))
    incomplete = np.any([is_missing(column) for column in table.columns.values()], axis=0)
    times = np.where(incomplete, table.frequencies, 1).astype(np.intp)
    check_size(int(times.sum()), "Imputing each person", "Use missing='em' or 'drop'.")
    rows = np.arange(len(table)).repeat(times)
    people = People(table.take(rows).columns, (table.frequencies / times)[rows])
    return replace(data, table=people, index=data.index[rows]), rows


def _lacking(data: Data) -> dict[str, Bools]:
    return {n: mask for n, c in data.table.columns.items() if (mask := is_missing(c)).any()}


def _groups(data: Data, by: str) -> list[Bools]:
    """Return the rows of each group, or none unless every group shows every variable well."""
    groups = [data.table.columns[by] == code for code in range(data.sizes[by])]
    seen = [data.unweighted.frequencies * ~mask for mask in _lacking(data).values()]
    is_ample = all(people @ rows >= _FEWEST_IN_A_GROUP for rows in groups for people in seen)
    return groups if is_ample else []


class _Chains:
    """A chain for each group, so that the imputations keep the differences between them."""

    def __init__(
        self, data: Data, groups: Sequence[Bools], make: Callable[[Data], "_Chain"]
    ) -> None:
        self._table, self._groups = data.table, groups
        self._chains = [make(data.taking(rows)) for rows in groups]
        self.wanted = _lacking(data)

    def swept(self, run: _Run) -> Table:
        for chain in self._chains:
            chain.swept(run)
        return self.table

    @property
    def table(self) -> Table:
        columns = {name: self._table.columns[name].copy() for name in self._chains_lack}
        for rows, chain in zip(self._groups, self._chains, strict=True):
            own = chain.table.columns
            for name, column in columns.items():
                column[rows] = own[name]
        return self._table.with_columns(columns)

    @cached_property
    def _chains_lack(self) -> set[str]:
        return {name for chain in self._chains for name in chain.wanted}


class _Chain:
    """The data as they are now completed, with their columns and the cross-products of those."""

    def __init__(
        self,
        data: Data,
        gaps: Sequence[Gap],
        rng: np.random.Generator,
        curved: Sequence[Curved],
    ) -> None:
        lacking = _lacking(data)
        table, self._data, self._rng, self._lacking = data.table, data, rng, lacking
        self._counts = np.ones(len(table)) if data.design else table.frequencies
        self._shapes = {n: Shape.of(table.columns[n], self._counts) for n in data.continuous}
        self._values = {name: column.copy() for name, column in table.columns.items()}
        self._centres, self._people = {}, dict[str, Ints]()
        for name, shape in self._shapes.items():
            evened = Table({name: shape.evened(self._values[name])}, self._counts)
            centre, spread = evened.mean_and_spread(name)
            self._centres[name] = centre, spread or 1.0
        self.wanted: dict[str, Bools] = {}
        for name in filter(lacking.__contains__, data.variables):
            self._start(name, [gap for gap in gaps if gap.name == name])
        blocks = {name: self._coded(name, self._values[name]) for name in data.variables}
        ends = np.cumsum([1, *(block.shape[1] for block in blocks.values())])
        self._places = dict(
            zip(blocks, itertools.starmap(slice, itertools.pairwise(ends.tolist())), strict=True)
        )
        # Who is sampled may depend on what is missing, and the weights carry that.
        weights = [np.log(data.design.frequencies)[:, None]] if data.design else []
        self._columns = np.hstack([np.ones((len(table), 1)), *blocks.values(), *weights])
        self._scatter = gram(self._columns, self._counts)
        self._is_drawn, self._couplings = np.zeros(len(self._scatter), bool), dict[str, float]()
        for name in self.wanted:
            self._is_drawn[self._places[name]] = True
        self._tilts = [
            Tilt(each, partial(self._outcomes, each.response), data.sizes.get(each.response) == 2)
            for each in curved
        ]

    def swept(self, run: _Run) -> Table:
        """Draw every missing value again, until the autocorrelation of the draws is small.

        For an imputed value, that of one sweep is about the partial R² of its variable on the other
        incomplete ones. Under a curve it is taken as 1, since values are often kept as they are.
        For the coefficients it is about `_inertia`.
        """
        for sweeps in itertools.count(1):
            for tilt in self._tilts:
                tilt.refit(Table(self._values, self._counts), self._rng)
            for name, wanted in self.wanted.items():
                rows = np.flatnonzero(wanted)
                self._set(name, rows, self._chosen(name, rows))
            coupling = 1.0 if self._tilts else max(self._couplings.values(), default=0.0)
            if (coupling**sweeps < run.memory or sweeps >= run.most_for_values) and (
                self._inertia**sweeps < run.memory or sweeps >= run.most_for_coefficients
            ):
                break
        return self.table

    @property
    def table(self) -> Table:
        return Table(self._values, self._data.table.frequencies)

    @cached_property
    def _inertia(self) -> float:
        """The autocorrelation of the coefficients from one sweep to the next, for the worst pair.

        That is the share of those observed on x who lack y, times the same share the other way
        round. Pairs that are never observed together are left out, since no sweep informs them.
        """
        drawn = np.reshape(list(self.wanted.values()), (len(self.wanted), len(self._counts)))
        seen = np.reshape([~self._lacking[name] for name in self.wanted], drawn.shape)
        people = seen * self._counts
        shares = (people @ drawn.T) / people.sum(axis=1, keepdims=True)
        return float((shares * shares.T)[people @ seen.T > 0].max(initial=0))

    def _chosen(self, name: str, rows: Ints) -> Column:
        """Draw new values. Under a curve, take one of several, among them the present one."""
        if not (tilts := [tilt for tilt in self._tilts if name in tilt.variables]):
            return self._drawn(name, rows, ())
        # The weights stand for the curves, which the squares would count again.
        curved = frozenset[str]().union(*(tilt.variables for tilt in tilts))
        drawn = self._drawn(name, rows, curved, _CANDIDATES).reshape(_CANDIDATES, -1)
        candidates = np.vstack([self._values[name][rows], drawn])
        each = [tilt.weighed(self.table, name, candidates, rows) for tilt in tilts]
        chosen = self._rng.gumbel(sum(weighed.log_weights for weighed in each)).argmax(axis=0)
        for tilt, weighed in zip(tilts, each, strict=True):
            tilt.accept(weighed, chosen, rows)
        return np.asarray(candidates[chosen, np.arange(len(rows))])

    def _outcomes(self, name: str, values: Column) -> Floats:
        """Return a variable as it is predicted: a number, a rating's place, or indicators."""
        variable = self._data.variables[name]
        if variable.ordinal:
            return values[:, None].astype(np.float64)
        return self._coded(name, values)[:, : None if variable.is_discrete else 1]

    def _start(self, name: str, gaps: Sequence[Gap]) -> None:
        """Fill in with anyone's values, or with a typical one where there can be none."""
        values, lacking = self._values[name], self._lacking[name]
        observed, counts = values[~lacking], self._counts[~lacking]
        impossible = np.any(
            [lacking & False, *(gap.rows(self._data.table) for gap in gaps)], axis=0
        )
        is_number = name in self._shapes
        typical = (
            np.average(observed, weights=counts)
            if is_number
            else sums(observed, counts, 0).argmax()
        )
        values[lacking] = self._rng.choice(observed, int(lacking.sum()), p=counts / counts.sum())
        values[impossible] = typical
        if (wanted := lacking & ~impossible).any():
            self.wanted[name] = wanted

    def _coded(self, name: str, values: Column) -> Floats:
        """Return indicators of the levels, or a number on an even scale and its square."""
        if name not in self._shapes:
            return np.asarray(values[:, None] == np.arange(1, self._data.sizes[name]), np.float64)
        centre, spread = self._centres[name]
        scores = (self._shapes[name].evened(values) - centre) / spread
        # A square that grew without bound could feed on itself from sweep to sweep.
        return np.column_stack([scores, np.minimum(scores**2, 9) - 1])

    def _set(self, name: str, rows: Ints, values: Column) -> None:
        places, own = self._places[name], self._columns.take(rows, axis=0)
        self._scatter[places] -= own[:, places].T @ own
        own[:, places] = self._columns[rows, places] = new = self._coded(name, values)
        self._scatter[places] += new.T @ own
        self._values[name][rows] = values
        self._scatter[:, places] = self._scatter[places].T

    def _drawn(self, name: str, wanted: Ints, straight: Collection[str], times: int = 1) -> Column:
        rng, variable = self._rng, self._data.variables[name]
        observed, count = self._observed(name), times * len(wanted)
        # Drawing the candidates afresh allows for the chance in who was observed.
        size = min(len(observed), max(_FEWEST_CANDIDATES, 4 * count))
        candidates = observed[rng.integers(len(observed), size=size)]
        if len(variable.labels) == 1:
            return np.asarray(self._values[name][rng.choice(candidates, count)])
        fitted, drawn = self._coefficients(name, straight)
        predicted = np.tile(self._columns.take(wanted, axis=0) @ drawn, (times, 1))
        shape = self._shapes.get(name)
        if shape and not (shape.is_skewed or shape.zeros > 2 or shape.distinct < _FEW_VALUES):
            donors = self._columns[rng.choice(candidates, count)]
            residuals = donors[:, self._places[name].start] - donors @ fitted[:, 0]
            centre, spread = self._centres[name]
            return np.asarray(centre + spread * (predicted[:, 0] + residuals))
        most = _DONORS * (4 if straight else 1)  # candidates need variety
        nearest = _near((self._columns @ drawn)[candidates], predicted, most, rng)
        return np.asarray(self._values[name][candidates[nearest]])

    def _observed(self, name: str) -> Ints:
        """Return the row of each person who has a value, or of a fair sample of very many."""
        if name not in self._people:
            rows = np.flatnonzero(~self._lacking[name])
            ends = self._counts[rows].cumsum()
            places = np.arange(0.5, ends[-1], max(1.0, ends[-1] / max(len(rows), _MOST_PEOPLE)))
            self._people[name] = rows[np.searchsorted(ends, places)]
        return self._people[name]

    def _coefficients(self, name: str, straight: Collection[str]) -> tuple[Floats, Floats]:
        """Return the fitted and the drawn coefficients of the regression where it is observed."""
        own, lacking = self._places[name], np.flatnonzero(self._lacking[name])
        scatter = self._scatter - gram(self._columns.take(lacking, axis=0), self._counts[lacking])
        variable, people = self._data.variables[name], scatter[0, 0]
        width = own.stop - own.start
        readout = np.eye(width, width if variable.is_discrete else 1)
        if variable.is_discrete and variable.ordinal:
            readout = np.arange(1.0, width + 1)[:, None]
        across, own_scatter = (
            scatter[:, own] @ readout,
            readout.T @ scatter[own, own] @ readout,
        )
        centred = scatter.diagonal() - scatter[0] ** 2 / people
        varies = centred > 1e-9 * people
        varies[own] = False
        varies[[self._places[other].start + 1 for other in straight if other in self._shapes]] = (
            False
        )
        covariances = across - np.outer(scatter[0], across[0]) / people
        strength = np.where(varies, ratio((covariances**2).sum(axis=1), centred), -1)
        most = min(int(varies.sum()), int(people / _PEOPLE_PER_COLUMN))
        used = np.append(0, np.argsort(-strength, kind="stable")[:most])
        # The incomplete variables come last, so that the factor shows what they alone explain.
        used = used[np.argsort(self._is_drawn[used], kind="stable")]
        inner = scatter.take(used, 0).take(used, 1)
        inner.flat[:: len(used) + 1] += 1e-5 * centred[used]
        root = cholesky(inner.T, lower=True, overwrite_a=True, check_finite=False)
        projected, df = dtrtrs(root, across[used], lower=True)[0], max(people - len(used), 1)
        residual = own_scatter - projected.T @ projected
        coupled = self._is_drawn[used] @ projected**2
        self._couplings[name] = float(ratio(coupled, coupled + residual.diagonal().clip(0)).max())
        variances, axes = np.linalg.eigh(residual)
        spread = axes * np.sqrt(np.maximum(variances, 0))
        noise = self._rng.normal(size=projected.shape) @ spread.T / np.sqrt(self._rng.chisquare(df))
        fitted, drawn = np.zeros((2, len(scatter), readout.shape[1]))
        fitted[used], drawn[used] = (
            dtrtrs(root, values, lower=True, trans=1)[0]
            for values in (projected, projected + noise)
        )
        return fitted, drawn


def _near(theirs: Floats, ours: Floats, donors: int, rng: np.random.Generator) -> Ints:
    """Return, for each of our predictions, one of the nearest of theirs. Ties fall at random."""
    if theirs.shape[1] > _MOST_MATCHED:
        axes = np.linalg.eigh(np.cov(theirs.T))[1][:, -_MOST_MATCHED:]
        theirs, ours = theirs @ axes, ours @ axes
    theirs, ours = (points + rng.uniform(-1e-7, 1e-7, points.shape) for points in (theirs, ours))
    donors = min(donors, max(_DONORS, len(theirs) // 10), len(theirs))
    chosen = rng.integers(donors, size=len(ours))
    if theirs.shape[1] == 1:
        # On a line the nearest make a run, which moves on as the midpoint of its ends is passed.
        order = np.argsort(theirs[:, 0])
        midpoints = (theirs[order[:-donors], 0] + theirs[order[donors:], 0]) / 2
        return np.asarray(order[np.searchsorted(midpoints, ours[:, 0]) + chosen])
    from scipy.spatial import KDTree

    nearest = np.reshape(KDTree(theirs).query(ours, donors)[1], (len(ours), donors))
    return np.asarray(nearest[np.arange(len(ours)), chosen])
