"""The maximum of the observed-data likelihood. The M step is the ordinary fit of each part."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from chaingraph.errors import DataError, TooLargeError, listing
from chaingraph.families.protocol import Fitted
from chaingraph.families.registry import family_of
from chaingraph.families.workspace import Workspace
from chaingraph.fitting.incomplete.data import IncompleteData, Task
from chaingraph.numerics.arrays import Floats, Ints
from chaingraph.numerics.distributions.acceleration import Ascent, State, Tables, ascend
from chaingraph.numerics.distributions.completion import Layout
from chaingraph.numerics.distributions.elimination import Grid
from chaingraph.numerics.distributions.units import Factors
from chaingraph.numerics.tables.table import Table
from chaingraph.progress import tracked

EXACT, ROUGH = 1e-9, 1e-4  # precisions: for estimates, and for a log likelihood alone
_QUADRATURE_ERROR = 1e-4  # in the log likelihood
_MOST_REFINEMENTS = 6
_STILL_RISING = 1e-3  # a change of the log likelihood in one step, which no maximum shows
_VANISHING = (1e-3, 1e-7)  # expected counts below which a cell is tried at 0


@dataclass(frozen=True)
class EmResult:
    """The maximum for some linked tasks."""

    tasks: Sequence[Task]
    ascent: Ascent[list[Fitted]]
    refinements: int = 0
    error: float = 0.0  # of the log likelihood, from quadrature
    starts: Sequence[float] = ()  # where each random start ended, or NaN if it had no maximum

    @property
    def loglik(self) -> float:
        return self.ascent.state.loglik


@dataclass(frozen=True)
class EmRun:
    incomplete: IncompleteData
    tasks: Sequence[Task]
    precision: float = EXACT
    starts: dict[Hashable, Any] = field(default_factory=dict)  # see `Workspace`

    def run(self) -> EmResult:
        incomplete, tasks = self.incomplete, self.tasks
        if not any(incomplete.hidden(task.component.variables, task.onward) for task in tasks):
            state = self.expected(self._first_fits)
            return EmResult(tasks, Ascent(state, [state.loglik], True))
        latent = any(
            not task.component.variables.isdisjoint(incomplete.classes.sizes) for task in tasks
        )
        start, ends = self._best_start() if latent else (self._plain_start, [])
        result = self._refined(self._ascend(start, 0, self.precision))
        return replace(
            self._on_boundary(result) if self.precision == EXACT else result, starts=ends
        )

    def _ascend(self, start: Tables, refinements: int, precision: float) -> Ascent[list[Fitted]]:
        ascent = ascend(lambda tables: self._step(tables, refinements), start, precision)
        self._check_bounded(ascent, precision)
        return ascent

    def _check_bounded(self, ascent: Ascent[list[Fitted]], precision: float) -> None:
        """Raise if the completed data have come to rest, but the log likelihood has not.

        A variance is then shrinking to 0, so that the model fits a few people exactly.
        """
        data = self.incomplete.data
        names = frozenset(data.continuous) & frozenset().union(
            *(task.component.variables for task in self.tasks)
        )
        allowed = max(_STILL_RISING if self._layout.is_exact else 1, 100 * data.n * precision**2)
        if names and ascent.converged and np.abs(np.diff(ascent.history[-3:])).max() > allowed:
            raise DataError(
                f"The likelihood has no maximum: too few people have {listing(names, 6)} together, "
                "and the model can fit those exactly.",
                "Use a smaller model, or leave out a variable that is often missing.",
            )

    def _step(self, tables: Tables, refinements: int = 0) -> State[list[Fitted]]:
        is_rough = self.precision > EXACT
        fits = self._first_fits if tables is self._plain_start else self.fits(tables, is_rough)
        return self.expected(fits, refinements)

    def expected(self, fits: list[Fitted], refinements: int = 0) -> State[list[Fitted]]:
        completion = self._layout.expected(factors_of_parts(fits), refinements)
        if not math.isfinite(completion.loglik):
            raise DataError("The likelihood has no maximum that EM can find. Use a smaller model.")
        return State(fits, completion.loglik, [completion.table(i) for i in range(len(fits))])

    def fits(self, tables: Tables, is_rough: bool = False) -> list[Fitted]:
        """Return the fits of the M step.

        A rough step may stop short of its maximum. It starts from the previous step's estimate, so
        this is a generalised EM algorithm with the same fixed point.
        """
        pairs = zip(self.tasks, map(self.incomplete.as_data, tables), strict=True)
        return [
            family_of(component).maximise(
                component, Workspace(data, starts=self.starts, is_rough=is_rough)
            )
            for (component, _), data in pairs
        ]

    @cached_property
    def _layout(self) -> Layout:
        return self.incomplete.layout(self.tasks, [fit.factors for fit in self._first_fits])

    @cached_property
    def _plain_start(self) -> Tables:
        return self._start({})

    @cached_property
    def _first_fits(self) -> list[Fitted]:
        """The first M step, which also gives the layout the form of the factors."""
        return self.fits(self._plain_start)

    def _refined(self, ascent: Ascent[list[Fitted]]) -> EmResult:
        """Take finer rules of quadrature until the log likelihood stays put."""
        result = EmResult(self.tasks, ascent)
        while not self._layout.is_exact and result.refinements < _MOST_REFINEMENTS:
            if any(fit.is_step_function() for fit in result.ascent.state.fitted):
                break
            state, finer = result.ascent.state, result.refinements + 1
            try:
                loglik = self._layout.expected(factors_of_parts(state.fitted), finer).loglik
                result = replace(result, error=abs(loglik - state.loglik))
                if result.error < _QUADRATURE_ERROR * (1 if self.precision == EXACT else 100):
                    break
                result = replace(
                    result,
                    ascent=self._ascend(state.tables, finer, self.precision),
                    refinements=finer,
                )
            except TooLargeError:
                break
        return result

    def _on_boundary(self, result: EmResult) -> EmResult:
        """Put at 0 the probabilities that EM only brings near it, if the likelihood is no lower.

        A small cell that is at rest lies on a ridge, and stays so that the ridge shows.
        """
        tables, discrete = result.ascent.state.tables, self.incomplete.data.sizes.keys()
        after = self._step(tables, result.refinements).tables
        falling = [
            (later.frequencies < table.frequencies * (1 - 1e-3))
            & (table.columns.keys() <= discrete)
            for table, later in zip(tables, after, strict=True)
        ]
        for least in _VANISHING:
            tiny = [
                mask & (table.frequencies < least)
                for table, mask in zip(tables, falling, strict=True)
            ]
            if not any(mask.any() for mask in tiny):
                break
            start = [
                table.with_frequencies(table.frequencies * ~mask)
                for table, mask in zip(tables, tiny, strict=True)
            ]
            try:
                ascent = self._ascend(start, result.refinements, self.precision)
            except DataError:
                continue
            if ascent.state.loglik > result.loglik - 1e-8:
                history = [*result.ascent.history, ascent.state.loglik]
                return replace(result, ascent=replace(ascent, history=history))
        return result

    def _best_start(self) -> tuple[Tables, list[float]]:
        """The best end of the random starts, with the largest class first."""
        classes, best, ends = self.incomplete.classes, None, []
        names = frozenset().union(*(task.component.variables for task in self.tasks))
        for guess in tracked(
            classes.guesses(self.incomplete.rows.select(names)), classes.starts, "Starts"
        ):
            try:
                state = self._ascend(self._start(guess), 0, ROUGH).state
            except DataError as error:
                failure = error
                ends.append(math.nan)
            else:
                ends.append(state.loglik)
                best = state if best is None or state.loglik > best.loglik else best
        if best is None:
            raise DataError(f"No start found a maximum. Use fewer classes. {failure}")
        tables = list(best.tables)
        for name in names & classes.sizes.keys():
            shares = next(t for t in tables if name in t.columns).dense([name], classes.sizes)
            rank = np.argsort(np.argsort(-shares, kind="stable"))
            tables = [
                t.with_columns({name: rank[t.columns[name]]}) if name in t.columns else t
                for t in tables
            ]
        return tables, ends

    def _start(self, guess: Mapping[str, Floats]) -> Tables:
        """Return the filled rows, shared out over the classes as each latent's guess says."""
        tables = []
        for table, row in self._filled:
            for name in guess.keys() & table.columns.keys():
                table = table.with_frequencies(
                    table.frequencies * guess[name][row, table.columns[name]] * guess[name].shape[1]
                )
            tables.append(table)
        return tables

    @cached_property
    def _filled(self) -> list[tuple[Table, Ints]]:
        """Each task's rows at every possible cell, and with other people's continuous values."""
        incomplete, rng = self.incomplete, np.random.default_rng(0)
        sizes = incomplete.data.sizes
        names = frozenset().union(*(task.component.variables for task in self.tasks))
        rows = incomplete.rows.select(names)
        for name in sorted(names - sizes.keys()):
            values, observed = rows.columns[name], incomplete.is_observed[name]
            rows = rows.with_columns(
                {name: np.where(observed, values, rng.choice(values[observed], len(values)))}
            )
        filled = []
        for part, onward in self.tasks:
            active = np.flatnonzero(incomplete.active(onward))
            discrete = sorted(part.variables & sizes.keys())
            grid = Grid.of(active, {n: ~incomplete.is_observed[n][active] for n in discrete}, sizes)
            table = grid.filled(rows.select(part.variables))
            possible = ~incomplete.data.zeros.within(part.variables, sizes).matches(table)
            frequencies = table.frequencies * possible / grid.widths[grid.owner]
            filled.append((table.with_frequencies(frequencies), grid.row))
        return filled


def factors_of_parts(fits: Iterable[Fitted]) -> Factors:
    return [fit.finite_factors() for fit in fits]
