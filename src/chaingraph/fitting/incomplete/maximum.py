"""The maximum that EM finds for all the steps of a model, and the data as it completes them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.families.completing import imputed
from chaingraph.families.protocol import Fitted
from chaingraph.fitting.incomplete.data import IncompleteData, Task, onward_variables
from chaingraph.fitting.incomplete.em import EXACT, EmResult, EmRun, factors_of_parts
from chaingraph.numerics.distributions.acceleration import Ascent
from chaingraph.numerics.distributions.completion import Completion
from chaingraph.numerics.distributions.factors import margin
from chaingraph.numerics.distributions.propagation import discrete_only
from chaingraph.numerics.distributions.units import Factors, Scope
from chaingraph.numerics.tables.table import stacked
from chaingraph.structure.chain import Step
from chaingraph.structure.names import Variables

_MOST_COPIES = 200_000


@dataclass(frozen=True)
class EmMaximum:
    """The maximum for all the steps of a model."""

    incomplete: IncompleteData
    steps: Sequence[Step]
    results: Sequence[EmResult]

    @classmethod
    def of(
        cls, incomplete: IncompleteData, steps: Sequence[Step], precision: float = EXACT
    ) -> "EmMaximum":
        incomplete.check_pairs(steps)
        linked = incomplete.linked(
            [task for of_step in incomplete.tasks(steps) for task in of_step]
        )
        return cls(
            incomplete, steps, [EmRun(incomplete, tasks, precision).run() for tasks in linked]
        )

    @property
    def loglik(self) -> float:
        return sum(result.loglik for result in self.results)

    @property
    def refinements(self) -> int:
        return max(result.refinements for result in self.results)

    @cached_property
    def by_step(self) -> list[list[Task]]:
        return self.incomplete.tasks(self.steps)

    @cached_property
    def fits(self) -> dict[Task, Fitted]:
        """The fit of each task, parents first."""
        by_task = {
            task: fit
            for result in self.results
            for task, fit in zip(result.tasks, result.ascent.state.fitted, strict=True)
        }
        return {task: by_task[task] for tasks in self.by_step for task in tasks}

    @cached_property
    def tables(self) -> dict[Task, Data]:
        """The completed data of each task."""
        pairs = (
            zip(result.tasks, result.ascent.state.tables, strict=True) for result in self.results
        )
        return {
            task: self.incomplete.as_data(table) for of_result in pairs for task, table in of_result
        }

    @property
    def factors(self) -> Factors:
        return factors_of_parts(self.fits.values())

    def completion(self, wanted: Sequence[Scope]) -> Completion:
        """Return the E step, with the `wanted` scopes after those of the tasks."""
        layout = self.incomplete.layout(list(self.fits), self.factors, wanted)
        return layout.expected([*self.factors, *([()] * len(wanted))], self.refinements)

    def generic(self, cells: Variables) -> "EmMaximum":
        """A fit off every boundary, with a table of these variables of which it is the maximum."""
        incomplete, rng, tasks = self.incomplete, np.random.default_rng(0), list(self.fits)
        tables = {
            task: table
            for result in self.results
            for task, table in zip(result.tasks, result.ascent.state.tables, strict=True)
        }
        blurred = []
        for task in tasks:
            table = tables[task]
            zeros = incomplete.data.zeros.within(task.component.variables, incomplete.data.sizes)
            noise = (
                rng.uniform(0.1, 0.5, len(table)) * table.frequencies.mean() * ~zeros.matches(table)
            )
            blurred.append(table.with_frequencies(table.frequencies + noise))
        fits = EmRun(incomplete, tasks).fits(blurred)
        factors = discrete_only([factor for fit in fits for factor in fit.factors])
        table = margin(incomplete.rows.margin(self.steps[0].given), factors, cells)
        other = IncompleteData(
            incomplete.classes.added_to(incomplete.as_data(table)), incomplete.classes
        )
        state = EmRun(other, tasks).expected(fits)
        return EmMaximum(other, self.steps, [EmResult(tasks, Ascent(state, [], True))])

    def guide(self, copies: int) -> Data:
        """Return completed data to steer a search. A design has a row, so a draw, for a person."""
        if not self.incomplete.data.design:
            return self.pooled(copies)
        factors = [factor for listed in self.factors for factor in listed]
        return self.incomplete.completed(self.steps, factors, self.refinements, seed=0)

    def pooled(self, copies: int, seed: int = 0) -> Data:
        """The data with each incomplete person drawn this often, each draw a share of a person.

        A step that a row does not reach stays empty.
        """
        incomplete, rows = self.incomplete, self.incomplete.rows
        reached = {
            name: incomplete.active(onward)
            for step, onward in zip(self.steps, onward_variables(self.steps), strict=True)
            for name in step.responses
        }
        lacking = np.any(
            [active & ~incomplete.is_observed[name] for name, active in reached.items()], axis=0
        )
        wanted = rows.frequencies * lacking * copies
        share = min(1, _MOST_COPIES / max(wanted.sum(), 1)) if copies > 1 else 1
        times = np.ceil(wanted * share).astype(np.intp)
        copied = np.arange(len(rows)).repeat(times)
        scopes = [
            Scope(task.component.variables, incomplete.active(task.onward)[copied])
            for task in self.fits
        ]
        drawn = imputed(
            rows.take(copied),
            incomplete.data.sizes,
            scopes,
            self.factors,
            np.random.default_rng(seed),
            self.refinements,
        )
        table = stacked(
            [rows.take(~lacking), drawn.with_frequencies(drawn.frequencies / times[copied])]
        )
        return incomplete.as_data(table.merged())
