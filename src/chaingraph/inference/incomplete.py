"""Likelihood ratio tests on the observed data, where the likelihood does not split."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from chaingraph.data.dataset import Data
from chaingraph.errors import DataError, TooLargeError
from chaingraph.families.covariance import is_robust
from chaingraph.families.effects import locations
from chaingraph.families.parts import Role
from chaingraph.families.registry import family_of
from chaingraph.families.workspace import Workspace
from chaingraph.fitting.incomplete.assembly import em_part, tested_fit
from chaingraph.fitting.incomplete.data import IncompleteData, onward_variables
from chaingraph.fitting.incomplete.em import ROUGH
from chaingraph.fitting.incomplete.goodness import COPIES
from chaingraph.fitting.incomplete.information import Information
from chaingraph.fitting.incomplete.maximum import EmMaximum
from chaingraph.fitting.incomplete.scoring import IN_A_DRAW, EmScorer, resample
from chaingraph.inference.simulation import Draws, Rng, redrawn
from chaingraph.inference.step_tests import StepTest, robust_test, step_tests
from chaingraph.notes import caution
from chaingraph.numerics.distributions.propagation import AnyFactor
from chaingraph.structure.chain import Step
from chaingraph.structure.names import Variables

_MOST_INFLATION = 1.5  # of the statistic's mean, that scaling can be trusted to undo
_NEGLIGIBLE_INFLATION = 1.01


@dataclass(frozen=True)
class EmTest:
    """Two nested lists of steps. `pooled` may give data as the smaller completes them."""

    scorer: EmScorer
    smaller: Sequence[Step]
    larger: Sequence[Step]
    pooled: Data | None = None

    def tests(self, vcov: str | None = "model") -> list[StepTest]:
        """Return the tests. A step keeps its ordinary one if its margin has no missing value."""
        incomplete, tests, larger = self.scorer.incomplete, [], list(self.larger)
        for index, onward in enumerate(onward_variables(self.smaller)):
            low, high = self.smaller[index], larger[index]
            if low == high:
                continue
            margin = family_of(high).margin_of_test(low, high, incomplete.data)
            if not incomplete.hidden(margin, onward):
                tests += step_tests(low, high, Workspace(incomplete.data).on(margin), vcov)
                larger[index] = low
        if larger == list(self.smaller):
            return tests
        rest = replace(self, larger=larger)
        corrected = rest._by_design if incomplete.data.design else rest._robust
        return [*tests, corrected(rest._joint(), vcov)]

    def _by_design(self, test: StepTest, vcov: str | None) -> StepTest:
        if vcov == "model":
            self.scorer.incomplete.data.check_has_no_design("A test with vcov='model'")
        plain = StepTest.chi_squared(test.statistic, test.df, test.margin)
        if not test.df:
            return plain
        part = em_part(self._larger_fit, self.smaller, test.statistic, test.df)
        return replace(plain, designed=part)

    def _robust(self, test: StepTest, vcov: str | None) -> StepTest:
        incomplete = self.scorer.incomplete
        changed = (high for low, high in zip(self.smaller, self.larger, strict=True) if low != high)
        numeric = any(step.responses - incomplete.data.sizes.keys() for step in changed)
        if not (test.df and is_robust(vcov, Role.MEAN if numeric else Role.ODDS)):
            return test
        try:
            fit, low = tested_fit(self._larger_fit, self.smaller, vcov)
            return robust_test(test, fit, low, trusted=not test.simulated) or test
        except TooLargeError as error:
            return replace(test, remarks=[caution("test not robust", reason=error.finding)])

    @cached_property
    def _larger_fit(self) -> EmMaximum:
        return self.scorer.maximum(self.larger)

    def _joint(self) -> StepTest:
        """Test the steps together. Completed data, thinned to those observed, judge chi-squared."""
        pairs = [pair for pair in zip(self.smaller, self.larger, strict=True) if pair[0] != pair[1]]
        guides, trusted = [], True
        for low, high in pairs:
            rows = self._completed.complete(high.variables)
            share = (
                self.scorer.incomplete.people_with(family_of(high).added_variables(low, high))
                / rows.n
            )
            try:
                thinned = rows.table.with_frequencies(
                    rows.table.frequencies * max(share, 1 / rows.n)
                )
                guides += step_tests(low, high, Workspace(replace(rows, table=thinned)))
            except DataError:  # too few for the larger model
                guides, trusted = [*guides, *step_tests(low, high, Workspace(rows))], False
        unidentified = self._unidentified  # first, so that the ratio can use its two maxima
        statistic = self.scorer.likelihood_ratio(self.smaller, self.larger)
        linked = (
            tasks for side in self.scorer.differing(self.smaller, self.larger) for tasks in side
        )
        margin = frozenset[str]().union(
            *(task.component.variables for tasks in linked for task in tasks)
        )
        nominal = sum(test.df for test in guides)
        test = StepTest.chi_squared(statistic, max(0, nominal - unidentified), margin)
        inflation = sum(test.mean for test in guides) / max(nominal, 1)
        if not trusted or inflation > _MOST_INFLATION or any(test.simulated for test in guides):
            return replace(test, method="em bootstrap", simulated=self._draws())
        if inflation < _NEGLIGIBLE_INFLATION:
            return test
        mean = inflation * test.df
        return replace(test, method="scaled chi-squared", mean=mean, variance=2 * inflation * mean)

    @cached_property
    def _null_fit(self) -> EmMaximum:
        return self.scorer.maximum(self.smaller)

    @cached_property
    def _completed(self) -> Data:
        return replace(self.pooled, design=None) if self.pooled else self._null_fit.pooled(COPIES)

    @property
    def _unidentified(self) -> int:
        """How many more parameters the larger model leaves open. A quick test does not ask."""
        incomplete = self.scorer.incomplete
        if self.scorer.precision == ROUGH:
            return 0
        with suppress(TooLargeError):
            places, steps = (
                locations(incomplete.data, incomplete.data.variables),
                range(len(self.smaller)),
            )
            fits = self._null_fit, self._larger_fit
            low, high = (Information.of(fit, steps, places).unidentified for fit in fits)
            if low and incomplete.classes.sizes:
                raise DataError(
                    "The smaller model is not identified, so the likelihood ratio has no "
                    "chi-squared distribution. Fit both, and compare their BIC."
                )
            return high - low
        return 0

    def _draws(self) -> Draws:
        def statistic(incomplete: IncompleteData) -> float:
            return EmScorer(incomplete, IN_A_DRAW).likelihood_ratio(self.smaller, self.larger)

        def draws(rng: Rng) -> Iterator[tuple[float, float]]:
            factors = [factor for part in self._null_fit.factors for factor in part]
            return em_draws(self.scorer.incomplete, factors, self.smaller[0].given, statistic, rng)

        return draws


def em_draws(
    incomplete: IncompleteData,
    factors: Sequence[AnyFactor],
    given: Variables,
    statistic: Callable[[IncompleteData], float],
    rng: Rng,
) -> Iterator[tuple[float, float]]:
    """A statistic on people drawn from a fit."""

    def pair(rng: Rng) -> tuple[float, float]:
        value = statistic(resample(incomplete, factors, given, rng))
        return value, value

    return redrawn(pair, rng)
