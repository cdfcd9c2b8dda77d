"""An EM fit under the protocol of parts.

The observed-data score is the expected score of the complete row (Fisher 1925; Louis 1982).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from chaingraph.families.completing import imputed, layout_of
from chaingraph.families.parts import Gradient, Part
from chaingraph.families.sandwich import Observations
from chaingraph.fitting.incomplete.cell_variances import with_cell_variances
from chaingraph.fitting.incomplete.data import Task, active, onward_variables
from chaingraph.fitting.incomplete.information import Information
from chaingraph.fitting.incomplete.maximum import EmMaximum
from chaingraph.numerics.arrays import Bools, Floats
from chaingraph.numerics.distributions.completion import IMPOSSIBLE
from chaingraph.numerics.distributions.mixture import Normal
from chaingraph.numerics.distributions.units import Factors, Scope
from chaingraph.numerics.solvers.limits import Estimate
from chaingraph.numerics.solvers.linear import with_covariance
from chaingraph.numerics.tables.table import Table, is_missing
from chaingraph.structure.names import Variables

_FREEING_STEPS = 3


@dataclass(frozen=True, eq=False)
class ObservedPart(Part):
    """All the parameters that hidden values link, in units that make their errors uncorrelated."""

    information: Information
    sizes: Mapping[str, int]
    tasks: Sequence[Task]
    factors: Factors
    onward_variables: Sequence[Variables]  # of each step
    refinements: int

    @classmethod
    def of(cls, maximum: EmMaximum, information: Information) -> "ObservedPart":
        sizes, tasks = maximum.incomplete.data.sizes, list(maximum.fits)
        onward = onward_variables(maximum.steps)
        return cls(information, sizes, tasks, maximum.factors, onward, maximum.refinements)

    @cached_property
    def estimate(self) -> Estimate:
        count = self.information.root.shape[1]
        return with_covariance(np.zeros(count), np.eye(count), count)

    def scores(self, rows: Table) -> Floats:
        blocks, people = self.information.blocks, rows.with_frequencies(np.ones(len(rows)))
        wanted = [
            Scope(block.names, active(rows, self.onward_variables[block.step])) for block in blocks
        ]
        factors = [*self.factors, *([()] * len(blocks))]
        layout = layout_of(people, self.sizes, [*self._scopes(rows), *wanted], factors)
        completion, expected = layout.expected(factors, self.refinements), []
        for index, block in enumerate(blocks, start=len(self.tasks)):
            table, row = completion.by_row(index)
            possible = np.flatnonzero(table.frequencies > IMPOSSIBLE)
            places = row[possible], np.arange(len(possible))
            shares = sparse.csr_array(
                (table.frequencies[possible], places), (len(rows), len(possible))
            )
            expected.append(np.asarray(shares @ block.standard_scores(table.take(possible))))
        return np.asarray(np.hstack(expected) @ self.information.root)

    def biases(self, rows: Table) -> Floats | None:
        """Return each row's share of the bias, against a variance for each cell, if any differs."""
        observed = frozenset(name for name in self.sizes if (rows.columns[name] >= 0).any())
        normals = (f for listed in self.factors for f in listed if isinstance(f, Normal))
        if all(factor.parents.isdisjoint(observed) for factor in normals):
            return None
        layout, freed = layout_of(rows, self.sizes, self._scopes(rows), self.factors), self.factors
        for _ in range(_FREEING_STEPS):
            completion = layout.expected(freed, self.refinements)
            freed = [
                [
                    with_cell_variances(factor, completion.table(index), observed)
                    for factor in listed
                ]
                for index, listed in enumerate(self.factors)
            ]
        changes = self.scores(rows) - replace(self, factors=freed).scores(rows)
        return changes * rows.frequencies[:, None]

    def likeliest(self, rows: Table) -> Table:
        """Return the rows with what they lack filled in."""
        return imputed(rows, self.sizes, self._scopes(rows), self.factors, None, self.refinements)

    def _scopes(self, rows: Table) -> list[Scope]:
        return [Scope(task.component.variables, active(rows, task.onward)) for task in self.tasks]


@dataclass(frozen=True)
class IncompleteObservations(Observations):
    """Rows with missing values. `steps` has each step's part, and how it moves with `whole`."""

    whole: ObservedPart
    steps: list[tuple[Part, Floats]] = field(default_factory=list)

    def register(self, step: int, part: Part) -> None:
        information = self.whole.information
        blocks = [block for block in information.blocks if block.step == step]
        self.steps.append((part, information.root_of(blocks)))

    def lifted(self, gradients: Sequence[Gradient]) -> Sequence[Gradient]:
        if not gradients:
            return gradients
        roots = (next(root for part, root in self.steps if part is g.part) for g in gradients)
        matrices = [np.nan_to_num(g.dense) @ root for g, root in zip(gradients, roots, strict=True)]
        places = np.concatenate([gradient.places for gradient in gradients])
        return [Gradient(self.whole, places, np.vstack(matrices))]

    def bias(self, gradient: Gradient, response: str | None) -> Floats:
        if (biases := self._biases) is None:
            return super().bias(gradient, response)
        # Filling in a response leaves its own regression as it was.
        used = ~is_missing(self.rows.columns[response]) if response else slice(None)
        return np.asarray(gradient.dense @ biases[used].sum(axis=0))

    @cached_property
    def _biases(self) -> Floats | None:
        return self.whole.biases(self.rows)

    def in_regression(self, rows: Table, response: str) -> tuple[Table, Bools | slice]:
        """Return the rows whose response is observed, at the likeliest values of what they lack."""
        observed = ~is_missing(rows.columns[response])
        return self.whole.likeliest(rows.take(observed)), observed
