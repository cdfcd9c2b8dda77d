"""The maximum that EM finds for all the steps of a model, and the data as it completes them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.families.completing import imputed
from chaingraph.families.protocol import Fitted
from chaingraph.fitting.incomplete.em import EXACT, Climb, Climber, factors_of_parts
from chaingraph.fitting.incomplete.sample import Sample, Task, reaches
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

    sample: Sample
    steps: Sequence[Step]
    climbs: Sequence[Climb]

    @classmethod
    def of(cls, sample: Sample, steps: Sequence[Step], precision: float = EXACT) -> "EmMaximum":
        sample.check_pairs(steps)
        linked = sample.linked([task for own in sample.tasks(steps) for task in own])
        return cls(sample, steps, [Climber(sample, tasks, precision).run() for tasks in linked])

    @property
    def loglik(self) -> float:
        return sum(climb.loglik for climb in self.climbs)

    @property
    def refinements(self) -> int:
        return max(climb.refinements for climb in self.climbs)

    @cached_property
    def by_step(self) -> list[list[Task]]:
        return self.sample.tasks(self.steps)

    @cached_property
    def fits(self) -> dict[Task, Fitted]:
        """Parents first."""
        found = {
            t: f for c in self.climbs for t, f in zip(c.tasks, c.ascent.state.fitted, strict=True)
        }
        return {task: found[task] for own in self.by_step for task in own}

    @cached_property
    def tables(self) -> dict[Task, Data]:
        """The completed data of each task."""
        pairs = (zip(c.tasks, c.ascent.state.tables, strict=True) for c in self.climbs)
        return {task: self.sample.as_data(table) for own in pairs for task, table in own}

    @property
    def factors(self) -> Factors:
        return factors_of_parts(self.fits.values())

    def completion(self, wanted: Sequence[Scope]) -> Completion:
        """The scopes that are wanted follow those of the tasks."""
        layout = self.sample.layout(list(self.fits), self.factors, wanted)
        return layout.expected([*self.factors, *([()] * len(wanted))], self.refinements)

    def generic(self, cells: Variables) -> "EmMaximum":
        """A fit off every boundary, with a table of these variables of which it is the maximum."""
        sample, rng, tasks = self.sample, np.random.default_rng(0), list(self.fits)
        tables = {
            t: own
            for c in self.climbs
            for t, own in zip(c.tasks, c.ascent.state.tables, strict=True)
        }
        blurred = []
        for task in tasks:
            table = tables[task]
            zeros = sample.data.zeros.within(task.component.variables, sample.data.sizes)
            noise = rng.uniform(0.1, 0.5, len(table)) * table.weights.mean() * ~zeros.matches(table)
            blurred.append(table.weighted(table.weights + noise))
        fits = Climber(sample, tasks).fits(blurred)
        factors = discrete_only([factor for fit in fits for factor in fit.factors])
        table = margin(sample.rows.margin(self.steps[0].given), factors, cells)
        other = Sample(sample.classes.added_to(sample.as_data(table)), sample.classes)
        state = Climber(other, tasks).expected(fits)
        return EmMaximum(other, self.steps, [Climb(tasks, Ascent(state, [], True))])

    def pooled(self, copies: int, seed: int = 0) -> Data:
        """The data with each incomplete person drawn this often, each draw a share of a person.

        A step that a row does not reach stays empty.
        """
        sample, rows = self.sample, self.sample.rows
        reached = {
            name: sample.active(reach)
            for step, reach in zip(self.steps, reaches(self.steps), strict=True)
            for name in step.responses
        }
        lacking = np.any([active & ~sample.seen[name] for name, active in reached.items()], axis=0)
        wanted = rows.weights * lacking * copies
        share = min(1, _MOST_COPIES / max(wanted.sum(), 1)) if copies > 1 else 1
        times = np.ceil(wanted * share).astype(np.intp)
        own = np.arange(len(rows)).repeat(times)
        scopes = [
            Scope(task.component.variables, sample.active(task.reach)[own]) for task in self.fits
        ]
        drawn = imputed(
            rows.take(own),
            sample.data.sizes,
            scopes,
            self.factors,
            np.random.default_rng(seed),
            self.refinements,
        )
        table = stacked([rows.take(~lacking), drawn.weighted(drawn.weights / times[own])])
        return sample.as_data(table.merged())
