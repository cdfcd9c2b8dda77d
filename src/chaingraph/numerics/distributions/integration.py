"""Integrating out the missing continuous values of many rows at once.

The hidden continuous values that a row's factors link are a *unit*. Given the discrete variables,
the factors that are linear in a unit leave it normal, exactly. Any others are weighed at the nodes
of a rule along the few *curved* axes on which they depend.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from chaingraph.errors import DataError
from chaingraph.numerics.arrays import Floats, Ints
from chaingraph.numerics.distributions.elimination import Grid, check_completions, drawn, summed
from chaingraph.numerics.distributions.factors import Modelled
from chaingraph.numerics.distributions.mixture import Normal
from chaingraph.numerics.distributions.propagation import (
    NEGLIGIBLE_MASS,
    AnyFactor,
    log_density,
    whitened,
)
from chaingraph.numerics.distributions.quadrature import economical_rule, polynomial_rule
from chaingraph.numerics.distributions.units import Factors, Units
from chaingraph.numerics.groups import members
from chaingraph.numerics.tables.table import Table, UndefinedError

_LOG_ROOT_TAU = np.log(2 * np.pi) / 2
_FEWEST_CANDIDATES = 200  # from which one value is drawn, along curved axes


@dataclass(frozen=True)
class Nodes:
    """For each entry of a batch, the distribution of its unit given the observed values."""

    factors: Factors
    log_mass: Floats
    points: Floats  # by entry, node and slot
    shares: Floats
    flat_axes: Floats  # along which the unit stays normal about each point


@dataclass(frozen=True)
class Batch:
    """Units of one size, each crossed with the cells of the hidden discrete variables beside it."""

    units: Units
    grid: Grid
    unit: Ints  # of each entry
    size: int
    axes: int

    @cached_property
    def members(self) -> dict[int, Ints]:
        """The entries that bear on each scope."""
        by_scope = (
            np.flatnonzero(unit[self.grid.row] == self.unit) for unit in self.units.of_scope
        )
        return {scope: entries for scope, entries in enumerate(by_scope) if len(entries)}

    def integrated(
        self, factors: Factors, refinements: int, rng: np.random.Generator | None = None
    ) -> Nodes:
        """Integrate out each entry's unit. With `rng`, draw one point from its distribution."""
        log_mass, means, roots = self._normal_part(factors)
        if 0 < self.axes < self.size:
            roots = roots @ self._rotation(factors, means, roots)
        nodes, log_weights = economical_rule(self.axes, refinements)
        if rng and self.axes:
            count = max(_FEWEST_CANDIDATES, 4 * len(nodes))
            check_completions(len(means) * count)
            nodes = rng.normal(size=(len(means), count, self.axes))
            log_weights = np.full(count, -np.log(count))
        check_completions(len(means) * len(log_weights) * (self.size - self.axes + 1))
        points = means[:, None] + nodes @ roots[:, :, : self.axes].transpose(0, 2, 1)
        weighed = log_weights + self._curved_part(factors, points, np.exp(log_weights))
        totals, shares = drawn(rng, weighed) if rng else summed(weighed)
        integral = Nodes(factors, log_mass + totals, points, shares, roots[:, :, self.axes :])
        if not rng:
            return integral
        noise = integral.flat_axes @ rng.normal(size=(len(means), self.size - self.axes, 1))
        chosen = points[shares > 0][:, None] + noise.transpose(0, 2, 1)
        return replace(
            integral, points=chosen, shares=np.ones((len(means), 1)), flat_axes=roots[:, :, :0]
        )

    def shares(self, nodes: Nodes, degree: int) -> Floats:
        """Return, for each entry, its shares among the rows that `completed` gives it."""
        node_weights = polynomial_rule(nodes.flat_axes.shape[2], degree)[1]
        return (nodes.shares[:, :, None] * node_weights).reshape(len(nodes.shares), -1)

    def completed(self, scope: int, nodes: Nodes, degree: int) -> Table:
        """Return rows for each member that average any polynomial of this degree on flat axes."""
        entries = self.members[scope]
        flat = polynomial_rule(nodes.flat_axes.shape[2], degree)[0]
        shifts = flat @ nodes.flat_axes[entries].transpose(0, 2, 1)
        points = (nodes.points[entries, :, None] + shifts[:, None]).reshape(
            len(entries), -1, self.size
        )
        return self._rows(self.units.scopes[scope].names, entries, points, nodes.factors)

    def _normal_part(self, factors: Factors) -> tuple[Floats, Floats, Floats]:
        """The log mass, the means and a root of the covariance, from the linear factors."""
        count, size, units = len(self.grid), self.size, self.units
        precision = np.zeros((count, size, size))
        linear = np.zeros((count, size))
        constant = np.zeros(count)
        for name in units.names:
            holders = np.flatnonzero(self._slots(name) >= 0)
            derived, slots = units.derived[name][self.grid.row[holders]], self._slots(name)[holders]
            precision[holders[derived], slots[derived], slots[derived]] = 1
            constant[holders] += np.where(derived, -_LOG_ROOT_TAU, np.log(units.scales[name][1]))
        probes = np.eye(size + 1)[:, 1:]
        for key, factor, entries in self._each(factors):
            unbent = entries[~units.bent[key][self.grid.row[entries]]]
            if isinstance(factor, Normal) and len(unbent):
                points = np.broadcast_to(probes, (len(unbent), *probes.shape))
                rows = self._rows(factor.parents | factor.responses, unbent, points, factors)
                noise, log_scale = whitened(factor, rows)
                noise = noise.reshape(len(unbent), size + 1, -1)
                origin, slopes = noise[:, 0], noise[:, 1:] - noise[:, :1]
                precision[unbent] += slopes @ slopes.transpose(0, 2, 1)
                linear[unbent] -= (slopes @ origin[:, :, None])[:, :, 0]
                constant[unbent] += log_scale[:: size + 1] - (origin**2).sum(axis=1) / 2
        impossible = np.isnan(constant + precision.sum(axis=(1, 2)))
        precision[impossible], linear[impossible], constant[impossible] = np.eye(size), 0, -np.inf
        try:
            roots = np.linalg.inv(np.linalg.cholesky(precision)).transpose(0, 2, 1)
        except np.linalg.LinAlgError as error:
            raise DataError(
                "The likelihood has no maximum: a fitted covariance becomes singular, for too few "
                "people have its variables together. Use a smaller model."
            ) from error
        standard = (linear[:, None] @ roots)[:, 0]
        volume = np.log(np.einsum("eii->ei", roots)).sum(axis=1) + size * _LOG_ROOT_TAU
        return (
            constant + (standard**2).sum(axis=1) / 2 + volume,
            (roots @ standard[:, :, None])[:, :, 0],
            roots,
        )

    def _rotation(self, factors: Factors, means: Floats, roots: Floats) -> Floats:
        """Return the rotation of the standardised axes that puts the curved ones first."""
        directions = np.zeros((len(means), self.axes, self.size))
        used = np.zeros(len(means), np.intp)

        def add(entries: Ints, direction: Floats) -> None:
            directions[entries, used[entries]] = direction
            used[entries] += 1

        for name in self.units.names:
            curved = np.flatnonzero(
                (self._slots(name) >= 0) & self.units.curved[name][self.grid.row]
            )
            add(curved, roots[curved, self._slots(name)[curved]])
        for key, factor, entries in self._each(factors):
            if isinstance(factor, Modelled) and factor.indices:
                indexed = entries[self.units.indexed[key][self.grid.row[entries]]]
                steps = 1e-4 * np.eye(self.size + 1)[:, 1:] @ roots[indexed].transpose(0, 2, 1)
                rows = self._rows(factor.parents, indexed, means[indexed, None] + steps, factors)
                with np.errstate(divide="ignore", invalid="ignore"):
                    logs = np.log(factor.probabilities(rows)).reshape(
                        len(indexed), self.size + 1, len(factor.cells)
                    )
                    odds = logs[:, :, -factor.indices :] - logs[:, :, :1]
                    slopes = np.nan_to_num(odds[:, 1:] - odds[:, :1], posinf=0, neginf=0)
                for direction in slopes.transpose(2, 0, 1):
                    add(indexed, direction)
        return np.asarray(np.linalg.qr(directions.transpose(0, 2, 1), mode="complete").Q)

    def _curved_part(self, factors: Factors, points: Floats, prior: Floats) -> Floats:
        """Return, at each point, the log of the factors that the normal part left out."""
        total = np.zeros(points.shape[:2])
        for key, factor, entries in self._each(factors):
            if isinstance(factor, Normal):
                entries = entries[self.units.bent[key][self.grid.row[entries]]]
            if not len(entries):
                continue
            names, at = factor.parents | factor.responses, points[entries]
            if isinstance(factor, Normal) and len(factor.names) == 1:
                # A hidden response is all in the normal part, as its residual.
                observed = self._slots(factor.names[0])[entries] < 0
                entries, at = entries[observed], at[observed]
            rows = self._rows(names, entries, at, factors)
            total[entries] += _where_defined(factor, rows, prior).reshape(at.shape[:2])
            if isinstance(factor, Normal) and len(factor.names) > 1:
                total[entries] -= self._residual_priors(factor, rows, entries, at)
        return np.where(np.isnan(total), -np.inf, total)

    def _residual_priors(
        self, factor: Normal, rows: Table, entries: Ints, points: Floats
    ) -> Floats:
        """The log density that the normal part gave to a factor's derived responses."""
        _, which, covariances = factor.law(rows)
        total = np.zeros(points.shape[:2])
        for index, name in enumerate(factor.names):
            in_unit = (slots := self._slots(name)[entries]) >= 0
            log_spreads = np.log(covariances[which, index, index]).reshape(total.shape) / 2
            total[in_unit] -= (
                points[in_unit, :, slots[in_unit]] ** 2 / 2 + log_spreads[in_unit] + _LOG_ROOT_TAU
            )
        return total

    def _each(self, factors: Factors) -> Iterator[tuple[tuple[int, int], AnyFactor, Ints]]:
        for scope, entries in self.members.items():
            yield from (((scope, place), f, entries) for place, f in enumerate(factors[scope]))

    def _slots(self, name: str) -> Ints:
        """For each entry, the variable's place in its unit, or -1."""
        if name not in self._known_slots:
            row, slots = self.grid.row, np.full(len(self.grid), -1)
            if name in self.units.unit:
                slots = np.where(
                    self.units.unit[name][row] == self.unit, self.units.slot[name][row], -1
                )
            self._known_slots[name] = slots
        return self._known_slots[name]

    @cached_property
    def _known_slots(self) -> dict[str, Ints]:
        return {}

    def _rows(
        self, names: Collection[str], entries: Ints, points: Floats, factors: Factors
    ) -> Table:
        """A row for each point of each entry."""
        units, count, columns = self.units, points.shape[1], {}
        for name in sorted(names):
            column = self.grid.column(name, units.rows.columns[name], entries)
            values = column[:, None].repeat(count, axis=1)
            if name in units.unit:
                in_unit = (slots := self._slots(name)[entries]) >= 0
                centre, spread = units.scales[name]
                values[in_unit] = centre + spread * points[in_unit, :, slots[in_unit]]
                if (in_unit := in_unit & units.derived[name][self.grid.row[entries]]).any():
                    values[in_unit] = self._derived(
                        name, entries[in_unit], points[in_unit], factors
                    )
            columns[name] = values.ravel()
        return Table(columns, np.ones(len(entries) * count))

    def _derived(self, name: str, entries: Ints, points: Floats, factors: Factors) -> Floats:
        [factor] = [
            f for in_scope in factors for f in in_scope if isinstance(f, Normal) and name in f.names
        ]
        means, which, covariances = factor.law(self._rows(factor.parents, entries, points, factors))
        index = factor.names.index(name)
        residuals = points[np.arange(len(entries)), :, self._slots(name)[entries]]
        values = means[:, index] + np.sqrt(covariances[which, index, index]) * residuals.ravel()
        return (factor.scale.back(values) if factor.scale else values).reshape(residuals.shape)


def batches(units: Units, sizes: Mapping[str, int]) -> Iterator[Batch]:
    """The units of each size and number of curved axes."""
    varied = {name: np.zeros(len(units.row), dtype=bool) for name in sorted(sizes)}
    for scope, unit in zip(units.scopes, units.of_scope, strict=True):
        for name in scope.names & sizes.keys():
            varied[name][unit[(unit >= 0) & (units.rows.columns[name] < 0)]] = True
    axes = np.minimum(units.axes, units.size)
    kinds = Table({"size": units.size, "axes": axes}, np.ones(len(axes)))
    for alike in filter(len, members(kinds.grouped(kinds.columns)[1])):
        grid = Grid.of(
            units.row[alike], {name: mask[alike] for name, mask in varied.items()}, sizes
        )
        yield Batch(units, grid, alike[grid.owner], int(units.size[alike[0]]), int(axes[alike[0]]))


def _where_defined(factor: AnyFactor, rows: Table, prior: Floats) -> Floats:
    """The log density, which is −∞ at the few far nodes where a term such as log(x) has none."""
    values, defined = np.full(len(rows), -np.inf), np.ones(len(rows), dtype=bool)
    while defined.any():
        try:
            values[defined] = log_density([factor], rows.take(defined))
            break
        except UndefinedError as error:
            defined &= error.defined(rows)
            if (lost := (~defined.reshape(-1, len(prior)) @ prior).max()) > max(
                NEGLIGIBLE_MASS, 2 * prior.min()
            ):
                raise DataError(
                    f"{error} Under the fit a missing value is like that with probability "
                    f"{lost:.2g}, too much to average over. Model the variable on that scale in "
                    "its own step."
                ) from error
    return values
