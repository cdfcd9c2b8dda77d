"""The maximum of the likelihood of what was seen. The M step is the ordinary fit of each part."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.display.progress import tracked
from chaingraph.errors import DataError, TooLargeError
from chaingraph.families.design import Design
from chaingraph.families.interaction.dimension import nominal_dimension
from chaingraph.families.interaction.loglinear import Explicit
from chaingraph.families.interaction.solvers import PieceFit, fit_bounded
from chaingraph.families.regression.equation import Solved
from chaingraph.families.regression.responses import response_of
from chaingraph.fitting.incomplete.sample import Sample, Task
from chaingraph.fitting.scoring import Part
from chaingraph.numerics.arrays import Floats, Ints
from chaingraph.numerics.distributions.acceleration import Ascent, State, Tables, ascend
from chaingraph.numerics.distributions.completion import Layout
from chaingraph.numerics.distributions.elimination import Grid
from chaingraph.numerics.distributions.units import Factors
from chaingraph.numerics.tables.table import Table
from chaingraph.structure.pieces import Piece

PartFit = PieceFit | Solved
EXACT, ROUGH = 1e-9, 1e-4  # precisions: for estimates, and for a log likelihood alone
_QUADRATURE_ERROR = 1e-4  # in the log likelihood
_MOST_REFINEMENTS = 6
_VANISHING = (1e-3, 1e-7)  # expected counts below which a cell is tried at 0


@dataclass(frozen=True)
class Climb:
    """The maximum for some linked tasks."""

    tasks: Sequence[Task]
    ascent: Ascent[list[PartFit]]
    refinements: int = 0
    error: float = 0.0  # of the log likelihood, from quadrature
    starts: Sequence[float] = ()  # where each random start ended, or NaN if it had no maximum

    @property
    def loglik(self) -> float:
        return self.ascent.state.loglik


@dataclass(frozen=True)
class Climber:
    sample: Sample
    tasks: Sequence[Task]
    precision: float = EXACT

    def run(self) -> Climb:
        sample, tasks = self.sample, self.tasks
        if not any(sample.hidden(task.part.variables, task.reach) for task in tasks):
            state = self._step(self._start({}))
            return Climb(tasks, Ascent(state, [state.loglik], True))
        latent = any(not task.part.variables.isdisjoint(sample.classes.sizes) for task in tasks)
        start, ends = self._best_start() if latent else (self._start({}), [])
        climb = self._refined(self._ascend(start, 0, self.precision))
        return replace(self._on_boundary(climb) if self.precision == EXACT else climb, starts=ends)

    def _ascend(self, start: Tables, refinements: int, precision: float) -> Ascent[list[PartFit]]:
        return ascend(lambda tables: self._step(tables, refinements), start, precision)

    def _step(self, tables: Tables, refinements: int = 0) -> State[list[PartFit]]:
        return self.expected(self.fits(tables), refinements)

    def expected(self, fits: list[PartFit], refinements: int = 0) -> State[list[PartFit]]:
        completion = self._layout.expected(factors_of_parts(fits), refinements)
        if not math.isfinite(completion.loglik):
            raise DataError("The likelihood has no maximum that EM can find. Use a smaller model.")
        return State(fits, completion.loglik, [completion.table(i) for i in range(len(fits))])

    def fits(self, tables: Tables) -> list[PartFit]:
        pairs = zip(self.tasks, map(self.sample.as_data, tables), strict=True)
        return [
            fit_bounded(part, data) if isinstance(part, Piece) else Solved.of(part, data)
            for (part, _), data in pairs
        ]

    @cached_property
    def _layout(self) -> Layout:
        return self.sample.layout(self.tasks, [fit.factors for fit in self.fits(self._start({}))])

    def _refined(self, ascent: Ascent[list[PartFit]]) -> Climb:
        """Take finer rules of quadrature until the log likelihood stays put."""
        climb = Climb(self.tasks, ascent)
        while not self._layout.is_exact and climb.refinements < _MOST_REFINEMENTS:
            if any(map(_is_step, climb.ascent.state.fitted)):
                break
            state, finer = climb.ascent.state, climb.refinements + 1
            try:
                loglik = self._layout.expected(factors_of_parts(state.fitted), finer).loglik
                climb = replace(climb, error=abs(loglik - state.loglik))
                if climb.error < _QUADRATURE_ERROR * (1 if self.precision == EXACT else 100):
                    break
                climb = replace(
                    climb,
                    ascent=self._ascend(state.tables, finer, self.precision),
                    refinements=finer,
                )
            except TooLargeError:
                break
        return climb

    def _on_boundary(self, climb: Climb) -> Climb:
        """EM only nears a probability of 0. Put it there, if the likelihood is then no lower.

        A small cell that is at rest lies on a ridge, and stays so that the ridge is seen.
        """
        tables, discrete = climb.ascent.state.tables, self.sample.data.sizes.keys()
        after = self._step(tables, climb.refinements).tables
        falling = [
            (later.weights < table.weights * (1 - 1e-3)) & (table.columns.keys() <= discrete)
            for table, later in zip(tables, after, strict=True)
        ]
        for least in _VANISHING:
            tiny = [own & (t.weights < least) for t, own in zip(tables, falling, strict=True)]
            if not any(own.any() for own in tiny):
                break
            start = [t.weighted(t.weights * ~own) for t, own in zip(tables, tiny, strict=True)]
            try:
                ascent = self._ascend(start, climb.refinements, self.precision)
            except DataError:
                continue
            if ascent.state.loglik > climb.loglik - 1e-8:
                history = [*climb.ascent.history, ascent.state.loglik]
                return replace(climb, ascent=replace(ascent, history=history))
        return climb

    def _best_start(self) -> tuple[Tables, list[float]]:
        """The best end of the random starts, with the largest class first."""
        classes, best, ends = self.sample.classes, None, []
        names = frozenset().union(*(task.part.variables for task in self.tasks))
        for guess in tracked(
            classes.guesses(self.sample.rows.select(names)), classes.starts, "Starts"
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
        tables = []
        for table, row in self._filled:
            for name in guess.keys() & table.columns.keys():
                table = table.weighted(
                    table.weights * guess[name][row, table.columns[name]] * guess[name].shape[1]
                )
            tables.append(table)
        return tables

    @cached_property
    def _filled(self) -> list[tuple[Table, Ints]]:
        """Each task's rows at every possible cell, and with other people's continuous values."""
        sample, sizes, rng = self.sample, self.sample.data.sizes, np.random.default_rng(0)
        names = frozenset().union(*(task.part.variables for task in self.tasks))
        rows = sample.rows.select(names)
        for name in sorted(names - sizes.keys()):
            values, seen = rows.columns[name], sample.seen[name]
            rows = rows.with_columns(
                {name: np.where(seen, values, rng.choice(values[seen], len(values)))}
            )
        found = []
        for part, reach in self.tasks:
            own = np.flatnonzero(sample.active(reach))
            grid = Grid.of(
                own, {n: ~sample.seen[n][own] for n in sorted(part.variables & sizes.keys())}, sizes
            )
            table = grid.filled(rows.select(part.variables))
            possible = ~sample.data.zeros.within(part.variables, sizes).matches(table)
            found.append(
                (table.weighted(table.weights * possible / grid.widths[grid.owner]), grid.row)
            )
        return found


def factors_of_parts(fits: Iterable[PartFit]) -> Factors:
    return [f.finite_factors if isinstance(f, Solved | Explicit) else f.factors for f in fits]


def _is_step(fit: PartFit) -> bool:
    """Whether separation has made a curve into a step, which no rule of quadrature can follow."""
    if not isinstance(fit, Solved | Explicit):
        return False
    estimate = fit.solution.estimate if isinstance(fit, Solved) else fit.estimate
    return len(estimate.cone) > len(estimate.values)


def dimension(part: Part, data: Data) -> int:
    """The nominal number of parameters. It needs no rows."""
    if isinstance(part, Piece):
        return nominal_dimension(part, data)
    return response_of(part, data).dimension(len(Design.of(part, data.variables).names))
