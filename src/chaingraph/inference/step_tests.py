"""The one test of nested models, as independent parts that each have their null distribution."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Any

from scipy.special import chdtri

from chaingraph.data.dataset import Data
from chaingraph.errors import ModelError, NoDesignTestError, TooLargeError
from chaingraph.families.base import Fit
from chaingraph.families.covariance import is_robust
from chaingraph.families.goodness import MOST_TESTED_CELLS, pearson
from chaingraph.families.parts import Estimands, Role
from chaingraph.families.protocol import Component, FitSettings, Fitted, Margins, Nested
from chaingraph.families.registry import family_of
from chaingraph.families.sandwich import Observations
from chaingraph.families.workspace import Workspace
from chaingraph.fitting.scoring import components_of, differing_components, factors_of, maximised
from chaingraph.inference.designed import by_contrasts, by_scores
from chaingraph.inference.nesting import independent_tests
from chaingraph.inference.nulls import likelihood_ratio, null_draws, permutation_draws
from chaingraph.inference.robust import correction
from chaingraph.inference.simulation import Draws, Rng
from chaingraph.notes import Note, caution, inform
from chaingraph.numerics.distributions import factors
from chaingraph.numerics.distributions.factors import Factor
from chaingraph.numerics.distributions.propagation import discrete_only
from chaingraph.numerics.solvers.ratios import (
    Cumulants,
    DesignedPart,
    RobustF,
    chi_squared_holds,
    f_test,
    gain,
)
from chaingraph.numerics.tables.table import Table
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
    df, williams_term = _Test(Nested(smaller, larger, smaller), workspace, "model").gain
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
class _Test:
    models: Nested
    workspace: Workspace
    vcov: str | None

    def run(self) -> StepTest:
        smaller, larger, _ = self.models
        if self._data.design:
            return self._by_design()
        if not family_of(larger).has_likelihood(larger, self._data):
            return self._by_wald()
        statistic, df = self._statistic, self.gain[0]
        test = StepTest.chi_squared(statistic, df, larger.variables)
        if not self._numeric:
            test = replace(test, pearson=self._pearson())
        test, trusted = self._under_model(test)
        role = Role.MEAN if self._numeric else Role.ODDS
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

    @cached_property
    def gain(self) -> tuple[int, float]:
        """The degrees of freedom, and how far the statistic is from its large-sample form."""
        return self._gain_under(self._null_margins)

    @property
    def _data(self) -> Data:
        return self.workspace.data

    @property
    def _numeric(self) -> Variables:
        return self.models.larger.responses - self._data.sizes.keys()

    @cached_property
    def _differing(self) -> list[list[Component]]:
        return differing_components(self.models.smaller, self.models.larger, self._data)

    @cached_property
    def _fits(self) -> list[list[Fitted]]:
        return [maximised(components, self.workspace) for components in self._differing]

    @property
    def _statistic(self) -> float:
        if not self._numeric:
            return likelihood_ratio(self.models.smaller, self.models.larger, self.workspace)
        low, high = (sum(fit.loglik for fit in fits) for fits in self._fits)
        return max(0.0, 2.0 * (high - low))

    def _under_model(self, test: StepTest) -> tuple[StepTest, bool]:
        """Return the test with its null distribution under normality, and whether that will do."""
        (df, williams_term), family = self.gain, family_of(self.models.larger)
        alike = family is family_of(self.models.smaller)
        if not (alike and (self._numeric or family.has_underlying_normals)):
            return test, chi_squared_holds(williams_term, df)
        low, high = (
            [size for fit in fits for size in fit.normal_regressions()] for fits in self._fits
        )
        cumulants = Cumulants.between(low, high)
        if not all(fit.has_closed_form() for fits in self._fits for fit in fits):
            return test, chi_squared_holds(williams_term, df, abs(cumulants.bias) + self._unseen_df)
        if cumulants.mean < 1e-3:  # the terms that differ lie wholly in empty cells
            return StepTest.chi_squared(0.0, 0, test.margin), True
        scaled = replace(test, mean=cumulants.mean, variance=cumulants.variance)
        if family.has_f_test:
            p_value = f_test(test.statistic, self._data.n, df, self._data.n - round(high[0][1]))[1]
            return replace(scaled, method="F", p_value=p_value), True
        if chi_squared_holds(0, df, abs(cumulants.mean - df)):
            return test, True
        return replace(scaled, method="scaled chi-squared"), True

    def _robust(self, test: StepTest, trusted: bool) -> StepTest | None:
        smaller, larger, _ = self.models
        groups = family_of(larger).freed_variances(smaller, larger)
        if groups and needs_permuting(
            self._data.table.margin(groups).frequencies.min(), self._data
        ):
            if self._data.table.in_memory:
                draws = permutation_draws(smaller, larger, groups, self.workspace)
                return replace(test, method="permutation", simulated=draws, p_value=None)
            test = replace(test, remarks=[caution("not permuted")])
        return robust_test(test, self._larger_fit(self.vcov), smaller, trusted)

    def _by_design(self) -> StepTest:
        """Return a test to be corrected with the others, of Wald's statistic or the ratio's."""
        smaller, larger, _ = self.models
        if self.vcov == "model":
            self._data.check_has_no_design("A test with vcov='model'")
        if family_of(smaller) is not family_of(larger):
            self._data.check_has_no_design("A test of models from different families")
        constraints, observations = self._constraints()
        if not (constraints and observations):
            return StepTest.chi_squared(0.0, 0, larger.variables)
        part = by_contrasts(constraints, observations)
        test = StepTest.chi_squared(part.statistic, part.df, larger.variables)
        if family_of(larger).has_likelihood(larger, self._data) and (df := self.gain[0]):
            test = StepTest.chi_squared(self._statistic, df, larger.variables)
            if any(estimands.role is not Role.MEAN for estimands in constraints):
                part = part._replace(statistic=test.statistic * part.df / df)
            for name in sorted(larger.responses - self._numeric):
                if part.df < df and self._data.sizes[name] > 1:  # some effects are infinite
                    scores = by_scores(smaller, larger, name, self.workspace)
                    part = scores if scores and scores.df > part.df else part
            if not part.df:
                raise NoDesignTestError(
                    "The effects under test have no finite estimate, so the design gives no test.",
                    "Merge the levels that few people have.",
                )
        return replace(test, designed=part)

    def _by_wald(self) -> StepTest:
        """Return Wald's test by the larger fit's covariance, for a model with no likelihood."""
        larger, (constraints, observations) = self.models.larger, self._constraints()
        if not (constraints and observations):
            return StepTest.chi_squared(0.0, 0, larger.variables)
        corrected = correction(constraints, observations)
        test = StepTest.chi_squared(corrected.wald, corrected.df, larger.variables)
        # A sandwich is itself imprecise: see `Sampling`.
        df = min(
            corrected.denominator_df,
            self._data.n * (corrected.df + 1) / (corrected.df + 7) - corrected.df + 1,
        )
        p_value = corrected._replace(denominator_df=max(df, 1)).f_test(corrected.wald).p_value
        return replace(test.with_robust(p_value), remarks=[inform("wald statistic")])

    def _constraints(self) -> tuple[list[Estimands], Observations | None]:
        """Return what the smaller model sets to 0, and the rows that its errors come from."""
        fit = self._larger_fit("robust")
        constraints = fit.constraints(self.models.smaller)
        if not all(estimands.gradients for estimands in constraints):
            raise ModelError("Tests need standard errors. Leave out se=False (--no-se).")
        return constraints, fit.errors.observations

    def _larger_fit(self, vcov: str | None) -> Fit[Any]:
        larger = self.models.larger
        return family_of(larger).fit(larger, self.workspace, FitSettings(vcov=vcov, for_test=True))

    @property
    def _unseen_df(self) -> int:
        """The degrees of freedom that rest on means in cells where nobody is."""
        if self._numeric != self.models.larger.responses:
            return 0
        return self.gain[0] - self._gain_under(self._data.table.margin)[0]

    def _null_margins(self, names: Variables) -> Table:
        return factors.margin(self._given, self._discrete_null_fit, names)

    @cached_property
    def _given(self) -> Table:
        smaller, larger, null = self.models
        return self._data.table.margin(
            null.given | (larger.given - smaller.variables - null.responses)
        )

    @cached_property
    def _discrete_null_fit(self) -> list[Factor]:
        components = components_of(self.models.null, self._data)
        discrete = (c for c in components if not c.responses.isdisjoint(self._data.sizes))
        return discrete_only(
            [f for fit in maximised(discrete, self.workspace) for f in fit.factors]
        )

    def _gain_under(self, margins: Margins) -> tuple[int, float]:
        given = self.models.larger.given
        low, high = (
            [family_of(c).measure(c, self.workspace, margins, given) for c in components]
            for components in self._differing
        )
        return gain(low, high, self._data.n)

    def _pearson(self) -> float | None:
        larger, sizes = self.models.larger, self._data.sizes
        if len(self._given) * prod(sizes[name] for name in larger.responses) > MOST_TESTED_CELLS:
            return None
        both = discrete_only(factors_of(larger, self.workspace)), self._discrete_null_fit
        names = larger.variables
        return self._given.fold(
            lambda rows: pearson(*(factors.margin(rows, f, names) for f in both))
        )
