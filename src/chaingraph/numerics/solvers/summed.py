"""Log likelihoods that add up over blocks of rows, wherever those are."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, Generic, TypeVar

import numpy as np

from chaingraph.numerics.arrays import MOST_CELLS, Bools, Floats, check_size
from chaingraph.numerics.solvers.limits import Estimate, null_space, separate, vanishing
from chaingraph.numerics.solvers.newton import MOST_STEPS, Expansion, Maximum, maximise
from chaingraph.numerics.tables.people import People
from chaingraph.numerics.tables.table import Part, Table, added, stacked

Figures = tuple[Any, ...]
Made = TypeVar("Made", covariant=True)
_FAR_OUT = 20  # a sample's estimate beyond this is on its way to infinity, and a poor start
_WITHIN_CHANCE = 1.0  # a decrement that is small beside a sample's own error
# An old information matrix is kept while each step leaves less than this share of the decrement.
# A step towards an infinite estimate leaves more.
_FAST = 0.04
# A rough maximum may leave this decrement, or these shares of the first one if that is less. EM
# extrapolates from successive fits, which magnifies their errors, so a repeated fit leaves less.
_MOST_LEFT, _SHARE_LEFT, _SHARE_LEFT_IF_REPEATED = 0.04, 1.6e-3, 2.56e-6
_SHORT_STEP, _MOST_CHORD_STEPS = 0.1, 25
ROWS_PER_PARAMETER = 50  # in a sample whose estimate is a good start
_AMPLE = 1e-4  # the least information in any direction, as a share of the greatest
_NO_ROWS = Table({}, np.ones(1))


@dataclass(frozen=True)
class Solution:
    estimate: Estimate
    loglik: float
    converged: bool


@dataclass(frozen=True)
class Blockwise(Generic[Made]):
    """Something made from each block of rows: once if they are in memory, or else in each pass."""

    rows: Table
    make: Callable[[Table], Made]
    is_remade: bool = False  # in each pass, even in memory

    def fold(
        self, kernel: Callable[[Made], Part], combine: Callable[[Part, Part], Part] = added
    ) -> Part:
        if self.kept is None:
            make = self.make
            return self.rows.fold(lambda rows: kernel(make(rows)), combine)
        return reduce(combine, map(kernel, self.kept))

    def then(self, further: Callable[[Made], Part]) -> "Blockwise[Part]":
        """Return something made from each of these, which are not made again if they are kept."""
        make = self.make
        following = Blockwise(self.rows, lambda rows: further(make(rows)), self.is_remade)
        if self.kept is not None:
            following.__dict__["kept"] = list(map(further, self.kept))
        return following

    def joined(self: "Blockwise[Table]", new: Sequence[str]) -> Table:
        """Return as one table the blocks that were made, which have some new columns."""
        if self.kept is not None:
            return People.of(stacked(self.kept))
        return self.rows.mapped(self.make, self.rows.columns, [*self.rows.columns, *new])

    @cached_property
    def kept(self) -> Sequence[Made] | None:
        blocks = None if self.is_remade else self.rows.blocks()
        return None if blocks is None else list(map(self.make, blocks))

    @cached_property
    def thinned(self) -> "Blockwise[Made] | None":
        few = self.rows.thinned()
        return None if few is None else Blockwise(few, self.make, self.is_remade)


class Likelihood(ABC):
    """The likelihood of some rows. An outcome is *suspect* if its fitted count is below `least`."""

    @abstractmethod
    def expand(self, values: Floats) -> Expansion | None: ...

    def closing(self, values: Floats) -> Expansion | None:
        """The expansion with the information from which errors come, if that is another."""
        return self.expand(values)

    def height(self, values: Floats) -> float | None:
        """The log likelihood alone."""
        at = self.expand(values)
        return None if at is None else at.loglik

    def slope(self, values: Floats) -> tuple[float, Floats] | None:
        """The log likelihood and its gradient alone."""
        at = self.expand(values)
        return None if at is None else (at.loglik, at.score)

    @abstractmethod
    def certain(self, values: Floats, least: float) -> tuple[Floats, float]:
        """Return the scatter of the model matrix over outcomes not suspect, and their number."""

    @abstractmethod
    def suspects(self, values: Floats, least: float) -> Floats:
        """Return, for each suspect outcome, the gradient of the log odds against it."""


class RowWise(Likelihood):
    """A likelihood whose derivatives are made from some figures for each row of a model matrix."""

    @abstractmethod
    def figures(self, values: Floats) -> Figures | None:
        """Return the log likelihood and then those figures, which add over sets of people."""

    @abstractmethod
    def assembled(self, figures: Figures) -> Expansion: ...

    def expand(self, values: Floats) -> Expansion | None:
        figures = self.figures(values)
        return None if figures is None else self.assembled(figures)

    def height(self, values: Floats) -> float | None:
        figures = self.figures(values)
        return None if figures is None else float(figures[0])


@dataclass(frozen=True)
class Joint(RowWise):
    """The likelihood of several sets of people who share one model matrix."""

    parts: Sequence[RowWise]

    def figures(self, values: Floats) -> Figures | None:
        total: Figures | None = reduce(added, (part.figures(values) for part in self.parts))
        return total

    def assembled(self, figures: Figures) -> Expansion:
        return self.parts[0].assembled(figures)

    def certain(self, values: Floats, least: float) -> tuple[Floats, float]:
        scatter, count = reduce(added, (part.certain(values, least) for part in self.parts))
        return scatter, count

    def suspects(self, values: Floats, least: float) -> Floats:
        return np.vstack([part.suspects(values, least) for part in self.parts])


class Startable(Likelihood):
    """A likelihood that has its own starting values, and so can be maximised as it stands."""

    @property
    @abstractmethod
    def start(self) -> Floats: ...

    @property
    def alone(self) -> "Summed":
        return Summed(Blockwise(_NO_ROWS, lambda _: self), self.start)

    def maximum(self) -> Maximum:
        return self.alone.maximum()


@dataclass(frozen=True)
class Summed:
    parts: Blockwise[Likelihood]
    start: Floats
    only_finite: bool = False  # see `maximise`

    def expand(self, values: Floats) -> Expansion | None:
        return self.parts.fold(lambda part: part.expand(values))

    def height(self, values: Floats) -> float | None:
        return self.parts.fold(lambda part: part.height(values))

    def slope(self, values: Floats) -> tuple[float, Floats] | None:
        return self.parts.fold(lambda part: part.slope(values))

    def near_maximum(self, information: Floats | None, most_steps: int) -> Maximum:
        """Come close to the maximum by the chord method, which reuses an information matrix.

        Args:
            information: That of a fit to nearly the same rows, whose estimate is the start. Without
                one, a sample's estimate replaces the start if its likelihood is higher.
            most_steps: Of Newton's method, which takes over if the chord method does not settle.
        """
        start, last = self.start, None
        if information is not None and (slope := self.slope(start)):
            last = Expansion(*slope, information)
        elif (by_sample := self._by_sample()) and by_sample[1].loglik > self._height_of_start:
            start, last = by_sample
        here = last or self.expand(start)
        assert here is not None, "the start must lie inside the domain"

        def expand(values: Floats) -> Expansion | None:
            nonlocal here
            assert here is not None
            if (slope := self.slope(values)) is None:
                return None
            there = Expansion(*slope, here.information, noise=here.noise)
            if there.loglik < here.loglik - here.noise:
                return there  # the step will be halved
            is_fast = here.step is None and there.decrement < _FAST * here.decrement
            here = there if is_fast else self.expand(values)
            return here

        share = _SHARE_LEFT if information is None else _SHARE_LEFT_IF_REPEATED
        enough = min(_MOST_LEFT, share * here.decrement)
        near = maximise(expand, start, _MOST_CHORD_STEPS, here, confirm=False, enough=enough)
        # A step that is still long may be one of many on the way to infinity.
        if near.converged and np.abs(near.at.newton_step).max(initial=0) < _SHORT_STEP:
            return near
        return replace(self, start=near.values).maximum_from_start(most_steps)

    @property
    def _height_of_start(self) -> float:
        return -np.inf if (height := self.height(self.start)) is None else height

    def maximum(self, most_steps: int = MOST_STEPS) -> Maximum:
        """Maximise, starting from the maximum of a sample if the rows are many."""
        if (by_sample := self._by_sample()) is None:
            return self.maximum_from_start(most_steps)
        values, first = by_sample
        maximum = replace(self, start=values).maximum_from_start(most_steps, first)
        return maximum if maximum.at is not first else maximise(self.expand, maximum.values)

    def _by_sample(self) -> tuple[Floats, Expansion] | None:
        """Return a sample's estimate, with the slope of all the rows and the sample's curvature."""
        few = self.parts.thinned
        if not few or len(few.rows) < ROWS_PER_PARAMETER * len(self.start):
            return None
        sample = replace(self, parts=few)
        start, at = sample._by_sample() or (self.start, None)
        near = maximise(sample.expand, start, 20, at, enough=_WITHIN_CHANCE, height=sample.height)
        values = near.values + near.at.newton_step * near.converged
        is_finite = np.abs(values).max(initial=0) < _FAR_OUT
        slope = self.slope(values) if is_finite else None
        return None if slope is None else (values, Expansion(*slope, near.at.information))

    def maximum_from_start(
        self, most_steps: int = MOST_STEPS, at: Expansion | None = None
    ) -> Maximum:
        """Maximise without the help of a sample, which would spoil a start that is near."""
        return maximise(
            self.expand,
            self.start,
            most_steps,
            at,
            confirm=False,
            only_finite=self.only_finite,
            height=self.height,
            closing=lambda values: self.parts.fold(lambda part: part.closing(values)),
        )

    def solve(self, maximum: Maximum | None = None, information: Floats | None = None) -> Solution:
        """The estimate, by default with covariance from the observed information."""
        maximum = maximum or self.maximum()
        null, rows, _ = self.separation(maximum)
        information = maximum.at.information if information is None else information
        estimate = Estimate.of(maximum.values, information, null, rows)
        return Solution(estimate, maximum.at.loglik, maximum.converged)

    def separation(self, maximum: Maximum) -> tuple[Floats, Floats, Bools | None]:
        """Find which rows are separated at the maximum. The result is that of `separate`."""
        values, least = maximum.values, vanishing(maximum)
        return separate(
            maximum,
            self.null(maximum),
            lambda: self.parts.fold(lambda part: part.suspects(values, least), stack_rows),
        )

    def null(self, maximum: Maximum) -> Floats:
        """Return the directions that only suspect rows bear on, or none do."""
        # Along such a direction, the information has vanished by the time that Newton stops.
        strengths = np.linalg.eigvalsh(maximum.at.information)
        if maximum.converged and (strengths > _AMPLE * strengths.max(initial=100)).all():
            return np.empty((len(strengths), 0))

        def null(parts: Blockwise[Likelihood], least: float) -> Floats:
            # What a sample identifies, all the rows do.
            if parts.thinned and not (in_sample := null(parts.thinned, least * 1e3)).shape[1]:
                return in_sample
            return null_space(*parts.fold(lambda part: part.certain(maximum.values, least)))

        return null(self.parts, vanishing(maximum))


def stack_rows(first: Floats, second: Floats) -> Floats:
    what = "Finding which people are predicted perfectly"
    check_size(first.size + second.size, what, "Merge rare levels.", 5 * MOST_CELLS)
    return np.vstack([first, second])
