"""Log likelihoods of the observed values, without building a fit, for tests and searches."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from chaingraph.fitting.incomplete.data import IncompleteData, Task
from chaingraph.fitting.incomplete.em import ROUGH, EmRun
from chaingraph.fitting.incomplete.maximum import EmMaximum
from chaingraph.fitting.scoring import effort
from chaingraph.numerics.arrays import check_size
from chaingraph.numerics.distributions.propagation import AnyFactor, draw
from chaingraph.numerics.tables.table import is_missing
from chaingraph.structure.chain import Step
from chaingraph.structure.names import Variables

IN_A_DRAW = 3e-3  # the precision of a statistic that is only set against another
_STARTS_IN_A_DRAW = 3


@dataclass
class EmScorer:
    """A scorer of models by EM, which remembers the maximum of each set of linked tasks."""

    incomplete: IncompleteData
    precision: float = ROUGH
    work: float = 0.0  # see `effort`
    _known: dict[frozenset[Task], float] = field(default_factory=dict)
    _starts: dict[Hashable, Any] = field(default_factory=dict)

    def __call__(self, steps: Sequence[Step]) -> float:
        return sum(map(self._loglik, self.linked(steps)))

    def likelihood_ratio(self, smaller: Sequence[Step], larger: Sequence[Step]) -> float:
        low, high = self.differing(smaller, larger)
        return max(0.0, 2 * (sum(map(self._loglik, high)) - sum(map(self._loglik, low))))

    def maximum(self, steps: Sequence[Step]) -> EmMaximum:
        """Return the whole maximum, after which scoring the same steps runs no EM."""
        maximum = EmMaximum.of(self.incomplete, steps, self.precision)
        for result in maximum.results:
            self._known.setdefault(frozenset(result.tasks), result.loglik)
        return maximum

    def linked(self, steps: Sequence[Step]) -> list[tuple[Task, ...]]:
        self.incomplete.check_pairs(steps)
        return self.incomplete.linked(
            [task for tasks in self.incomplete.tasks(steps) for task in tasks]
        )

    def differing(self, *models: Sequence[Step]) -> list[list[tuple[Task, ...]]]:
        """The linked sets of each model that the other lacks. Only whole sets cancel."""
        low, high = map(self.linked, models)
        shared = set(map(frozenset, low)) & set(map(frozenset, high))
        return [[tasks for tasks in side if frozenset(tasks) not in shared] for side in (low, high)]

    def _loglik(self, tasks: tuple[Task, ...]) -> float:
        if (key := frozenset(tasks)) not in self._known:
            result = EmRun(self.incomplete, tasks, self.precision, self._starts).run()
            self.work += (
                2
                * len(result.ascent.history)
                * (1 + effort((t.component for t in tasks), self.incomplete.data))
            )
            self._known[key] = result.loglik
        return self._known[key]


def resample(
    incomplete: IncompleteData,
    factors: Sequence[AnyFactor],
    given: Variables,
    rng: np.random.Generator,
) -> IncompleteData:
    """Draw people from a fit, each with the given values and the missing values of a real one."""
    data, latent = incomplete.data, incomplete.classes.sizes
    check_size(data.n, "Simulating the test", "Merge the levels that few people have.")
    people = data.table.one_by_one()
    variables = {name: v for name, v in data.variables.items() if name not in latent}
    drawn = draw(factors, people.select(given), rng)
    columns = {
        name: np.where(is_missing(people.columns[name]), people.columns[name], drawn.columns[name])
        for name in variables
    }
    table = replace(people, columns=columns)
    other = replace(data, variables=variables, table=table, index=pd.RangeIndex(len(people)))
    classes = replace(incomplete.classes, starts=_STARTS_IN_A_DRAW)
    return IncompleteData.of(other, frozenset(data.variables) - given, given, "em", classes)
