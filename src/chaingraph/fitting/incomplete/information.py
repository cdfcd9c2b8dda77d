"""Standard errors from the observed information: the complete less the missing (Louis 1982)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.linalg import block_diag

from chaingraph.data.dataset import Data
from chaingraph.errors import DataError, TooLargeError
from chaingraph.families.parts import Part
from chaingraph.families.protocol import Group
from chaingraph.families.registry import family_of
from chaingraph.fitting.incomplete.data import onward_variables
from chaingraph.fitting.incomplete.maximum import EmMaximum
from chaingraph.numerics.arrays import Bools, Floats, check_size
from chaingraph.numerics.distributions.completion import Vectors
from chaingraph.numerics.distributions.units import Scope
from chaingraph.numerics.solvers.limits import Estimate
from chaingraph.numerics.tables.table import Location, Table
from chaingraph.structure.names import Variables

_MOST_PARAMETERS = 2500
_ALL_MISSING = 1 - 1e-5  # the fraction of information, past which a direction is not identified


@dataclass(frozen=True)
class Block:
    """Parameters as complete data would estimate them, and the score of each complete row."""

    step: int
    names: Variables
    part: Part

    @property
    def estimate(self) -> Estimate:
        return self.part.estimate

    @cached_property
    def root(self) -> Floats:
        if self.estimate.root is not None and self.estimate.root.shape[1] == self.estimate.rank:
            return self.estimate.root
        values, vectors = np.linalg.eigh(self.estimate.covariance)
        kept = slice(len(values) - self.estimate.rank, None)
        return np.asarray(vectors[:, kept] * np.sqrt(values[kept].clip(0)))

    def standard_scores(self, rows: Table) -> Floats:
        return self.part.scores(rows) @ self.root


@dataclass(frozen=True)
class Information:
    """In coordinates where complete data would have unit information, block after block."""

    blocks: Sequence[Block]
    fractions: Floats  # of the information that is missing, along each direction
    directions: Floats

    @classmethod
    def of(
        cls, maximum: EmMaximum, steps: Sequence[int], places: Mapping[str, Location]
    ) -> "Information":
        """Return the information of these steps. The others must have no hidden value."""
        try:
            return cls._of(maximum, steps, places, whole=True)
        except TooLargeError:
            return cls._of(maximum, steps, places, whole=False)

    @classmethod
    def _of(
        cls, maximum: EmMaximum, steps: Sequence[int], places: Mapping[str, Location], whole: bool
    ) -> "Information":
        incomplete, onward = maximum.incomplete, onward_variables(maximum.steps)
        groups = [
            (step, group) for step in steps for group in _groups(maximum, step, places, whole)
        ]
        scopes = [Scope(group.variables, incomplete.active(onward[step])) for step, group in groups]
        completion, first, blocks = maximum.completion(scopes), len(maximum.fits), []

        def completed(index: int) -> Data:
            return incomplete.as_data(completion.table(first + index))

        for index, (step, group) in enumerate(groups):
            blocks.append(Block(step, group.variables, group.part(partial(completed, index))))
            count = sum(block.estimate.rank for block in blocks)
            check_size(
                count**2, "The information matrix", "Use a smaller model.", _MOST_PARAMETERS**2
            )
        missing = completion.scatter(score_functions(blocks, first), count)
        if not np.isfinite(missing).all():
            raise DataError("The estimate lies too far out for its information to be found.")
        return cls(blocks, *np.linalg.eigh(missing))

    @property
    def unidentified(self) -> int:
        return int(self._lost.sum())

    @property
    def doubtful(self) -> list[Block]:
        """The blocks that take part in what is not identified."""
        return [block for block in self.blocks if self._lost_within([block]).size]

    @cached_property
    def root(self) -> Floats:
        """A root of the covariance, along the directions that are identified."""
        return np.asarray(
            self.directions[:, ~self._lost] / np.sqrt(1 - self.fractions[~self._lost])
        )

    def estimate(self, parts: Sequence[Part]) -> Estimate:
        """Return the parameters of these parts, with their covariance from the observed data."""
        blocks = [block for block in self.blocks if any(block.part is part for part in parts)]
        roots = block_diag(*(block.root for block in blocks))
        complete = Estimate.joined([block.estimate for block in blocks])
        return complete.revised(self.root_of(blocks), roots @ self._lost_within(blocks))

    def root_of(self, blocks: Sequence[Block]) -> Floats:
        """Return how the parameters of some blocks move with each uncorrelated unit of error."""
        return np.asarray(block_diag(*(b.root for b in blocks)) @ self.root[self._places(blocks)])

    def spread_of(self, gradients: Floats) -> Floats:
        """The standard errors of functions with these gradients, or NaN if not identified."""
        lost = np.linalg.norm(gradients @ self.directions[:, self._lost], axis=1)
        identified = lost <= 1e-3 * np.linalg.norm(gradients, axis=1)
        return np.where(identified, np.linalg.norm(gradients @ self.root, axis=1), np.nan)

    @property
    def _lost(self) -> Bools:
        return self.fractions > _ALL_MISSING

    def _places(self, blocks: Sequence[Block]) -> Bools:
        chosen = [any(block is other for other in blocks) for block in self.blocks]
        return np.repeat(chosen, [block.estimate.rank for block in self.blocks])

    def _lost_within(self, blocks: Sequence[Block]) -> Floats:
        vectors, lengths, _ = np.linalg.svd(
            self.directions[self._places(blocks)][:, self._lost], full_matrices=False
        )
        return np.asarray(vectors[:, lengths > 1e-3])


def score_functions(blocks: Sequence[Block], first: int) -> dict[int, tuple[slice, Vectors]]:
    """Return the blocks' scores as `scatter` takes them, with scopes numbered from `first`."""
    ends = np.cumsum([0, *(block.estimate.rank for block in blocks)])
    return {
        first + i: (slice(ends[i], ends[i + 1]), block.standard_scores)
        for i, block in enumerate(blocks)
    }


def _groups(
    maximum: EmMaximum, step: int, places: Mapping[str, Location], whole: bool
) -> list[Group]:
    model, fitted = maximum.steps[step], [maximum.fits[task] for task in maximum.by_step[step]]
    return family_of(model).groups(model, fitted, maximum.incomplete.data, places, whole)
