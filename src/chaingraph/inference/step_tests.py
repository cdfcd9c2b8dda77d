"""The one test of nested models, as independent parts that each have their null distribution."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

from scipy.special import chdtri

from chaingraph.data.dataset import Data
from chaingraph.errors import TooLargeError
from chaingraph.families.base import Fit
from chaingraph.families.covariance import is_robust
from chaingraph.families.goodness import MOST_TESTED_CELLS, pearson
from chaingraph.families.parts import Role
from chaingraph.families.protocol import Nested
from chaingraph.families.registry import family_of
from chaingraph.families.workspace import Workspace
from chaingraph.fitting.designed import under_design
from chaingraph.fitting.ratio import Ratio
from chaingraph.fitting.scoring import (
    factors_of,
)
from chaingraph.inference.nesting import independent_tests
from chaingraph.inference.nulls import null_draws, permutation_draws
from chaingraph.inference.robust import correction
from chaingraph.inference.simulation import Draws, Rng
from chaingraph.notes import Note, caution, inform
from chaingraph.numerics.distributions import factors
from chaingraph.numerics.distributions.propagation import discrete_only
from chaingraph.numerics.solvers.ratios import (
    Cumulants,
    DesignedPart,
    RobustF,
    chi_squared_holds,
    f_test,
)
from chaingraph.structure.chain import AnyModel, Step
from chaingraph.structure.names import Variables

# Up to these sizes, a test of variances permutes residuals: the people in its smallest cell, and
# in all. With more in all, it does so only if that cell is tiny.
_PERMUTED_CELL, _PERMUTED_PEOPLE, _TINY_CELL = 500, 20_000, 100


@dataclass(frozen=True)
class StepTest:
    """A likelihood ratio whose null distribution is `simulated`, or a gamma with these moments.

    If it has a `p_value` of its own, that is exact for an F test. A robust one also has the
    `equivalent` chi-squared statistic, which stands for it in a sum of tests.
    """

    statistic: float
    df: int
    margin: Variables
    method: str
    mean: float = 0.0
    variance: float = 0.0
    simulated: Draws | None = None
    p_value: float | None = None
    pearson: float | None = None
    equivalent: float | None = None
    robust_f: RobustF | None = None
    designed: DesignedPart | None = None
    remarks: Sequence[Note] = ()

    @classmethod
    def chi_squared(cls, statistic: float, df: int, margin: Variables) -> "StepTest":
        return cls(statistic, df, margin, "chi-squared", df, 2 * df)

    @property
    def referred(self) -> float:
        """The figure that the null distribution describes."""
        return self.statistic if self.equivalent is None else self.equivalent

    def with_robust(self, p_value: float) -> "StepTest":
        plain = StepTest.chi_squared(self.statistic, self.df, self.margin)
        equivalent = float(chdtri(self.df, max(p_value, 1e-300)))
        return replace(
            plain,
            method="robust F",
            p_value=p_value,
            pearson=self.pearson,
            equivalent=equivalent,
            remarks=self.remarks,
        )

    def draws(self, rng: Rng) -> Iterator[tuple[float, float]]:
        if self.simulated:
            yield from self.simulated(rng)
        while True:
            value = rng.gamma(self.mean**2 / self.variance, self.variance / self.mean)
            yield value, value


def step_tests(
    smaller: Step, larger: Step, workspace: Workspace, vcov: str | None = "model"
) -> list[StepTest]:
    """Test two of `paired_steps` on rows that are complete."""
    return [
        _Test(nested, workspace.on(nested.larger.variables | nested.smaller.variables), vcov).run()
        for nested in independent_tests(smaller, larger, workspace.data)
    ]


def suits_chi_squared(smaller: Step, larger: Step, workspace: Workspace) -> bool:
    """Say whether chi-squared describes the test of two models for discrete responses."""
    df, williams_term = Ratio(Nested(smaller, larger, smaller), workspace).gain
    return not df or chi_squared_holds(williams_term, df)


def robust_test(test: StepTest, fit: Fit[Any], smaller: AnyModel, trusted: bool) -> StepTest | None:
    """Return the test with a p-value from the larger fit's sandwich, if that applies.

    Where only means differ, their Wald statistic is corrected. Otherwise the likelihood ratio is,
    if chi-squared could be `trusted` under the model.
    """
    constraints, observations = fit.constraints(smaller), fit.errors.observations
    if not (observations and any(fit.errors.is_robust(block.role) for block in constraints)):
        return None
    of_means = all(estimands.role is Role.MEAN for estimands in constraints)
    if not (of_means or trusted) or not (corrected := correction(constraints, observations)).df:
        return None
    statistic = corrected.wald if of_means else test.statistic * corrected.df / test.df
    robust_f = corrected.f_test(statistic)
    return replace(test.with_robust(robust_f.p_value), robust_f=robust_f)


def needs_permuting(smallest_cell: float, data: Data) -> bool:
    """Say whether a test of variances needs permutations, since tails are slow to show."""
    return smallest_cell < (_PERMUTED_CELL if data.n <= _PERMUTED_PEOPLE else _TINY_CELL)


@dataclass(frozen=True)
class _Test(Ratio):
    vcov: str | None

    def run(self) -> StepTest:
        smaller, larger, _ = self.models
        if self.data.design:
            return self._by_design()
        if not family_of(larger).has_likelihood(larger, self.data):
            return self._by_wald()
        statistic, df = self.statistic, self.gain[0]
        test = StepTest.chi_squared(statistic, df, larger.variables)
        if not self.numeric:
            test = replace(test, pearson=self._pearson())
        test, trusted = self._under_model(test)
        role = Role.MEAN if self.numeric else Role.ODDS
        if test.df and is_robust(self.vcov, role) and family_of(smaller) is family_of(larger):
            try:
                if robust := self._robust(test, trusted):
                    return robust
            except TooLargeError as error:
                test = replace(test, remarks=[caution("test not robust", reason=error.finding)])
        if trusted or not test.df:
            return test
        method, draws = null_draws(smaller, larger, self.workspace)
        return replace(test, method=method, simulated=draws)

    def _under_model(self, test: StepTest) -> tuple[StepTest, bool]:
        """Return the test with its null distribution under normality, and whether that will do."""
        (df, williams_term), family = self.gain, family_of(self.models.larger)
        alike = family is family_of(self.models.smaller)
        if not (alike and (self.numeric or family.has_underlying_normals)):
            return test, chi_squared_holds(williams_term, df)
        low, high = (
            [size for fit in fits for size in fit.normal_regressions()] for fits in self.fits
        )
        cumulants = Cumulants.between(low, high)
        if not all(fit.has_closed_form() for fits in self.fits for fit in fits):
            return test, chi_squared_holds(
                williams_term, df, abs(cumulants.bias) + self._df_in_empty_cells
            )
        if cumulants.mean < 1e-3:  # the terms that differ lie wholly in empty cells
            return StepTest.chi_squared(0.0, 0, test.margin), True
        scaled = replace(test, mean=cumulants.mean, variance=cumulants.variance)
        if family.has_f_test:
            p_value = f_test(test.statistic, self.data.n, df, self.data.n - round(high[0][1]))[1]
            return replace(scaled, method="F", p_value=p_value), True
        if chi_squared_holds(0, df, abs(cumulants.mean - df)):
            return test, True
        return replace(scaled, method="scaled chi-squared"), True

    def _robust(self, test: StepTest, trusted: bool) -> StepTest | None:
        smaller, larger, _ = self.models
        groups = family_of(larger).freed_variances(smaller, larger)
        if groups and needs_permuting(self.data.table.margin(groups).frequencies.min(), self.data):
            if self.data.table.in_memory:
                draws = permutation_draws(smaller, larger, groups, self.workspace)
                return replace(test, method="permutation", simulated=draws, p_value=None)
            test = replace(test, remarks=[caution("not permuted")])
        return robust_test(test, self.larger_fit(self.vcov), smaller, trusted)

    def _by_design(self) -> StepTest:
        """Return a test to be corrected with the others."""
        if self.vcov == "model":
            self.data.check_has_no_design("A test with vcov='model'")
        statistic, df, part = under_design(self)
        plain = StepTest.chi_squared(statistic, df, self.models.larger.variables)
        return replace(plain, designed=part)

    def _by_wald(self) -> StepTest:
        """Return Wald's test by the larger fit's covariance, for a model with no likelihood."""
        larger, (constraints, observations) = self.models.larger, self.constraints()
        if not (constraints and observations):
            return StepTest.chi_squared(0.0, 0, larger.variables)
        corrected = correction(constraints, observations)
        test = StepTest.chi_squared(corrected.wald, corrected.df, larger.variables)
        # A sandwich is itself imprecise: see `Sampling`.
        df = min(
            corrected.denominator_df,
            self.data.n * (corrected.df + 1) / (corrected.df + 7) - corrected.df + 1,
        )
        p_value = corrected._replace(denominator_df=max(df, 1)).f_test(corrected.wald).p_value
        return replace(test.with_robust(p_value), remarks=[inform("wald statistic")])

    @property
    def _df_in_empty_cells(self) -> int:
        """The degrees of freedom that rest on means in cells where nobody is."""
        if self.numeric != self.models.larger.responses:
            return 0
        return self.gain[0] - self.gain_under(self.data.table.margin)[0]

    def _pearson(self) -> float | None:
        larger, sizes = self.models.larger, self.data.sizes
        if len(self.given) * prod(sizes[name] for name in larger.responses) > MOST_TESTED_CELLS:
            return None
        both = discrete_only(factors_of(larger, self.workspace)), self.discrete_null_fit
        names = larger.variables
        return self.given.fold(
            lambda rows: pearson(*(factors.margin(rows, f, names) for f in both))
        )
