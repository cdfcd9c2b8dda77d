"""What a family of models must say, so that fitting, tests, searches, checks and EM can serve it.

A model splits into *components*, whose log likelihoods and dimensions add up: the pieces of an
interaction model, a regression, a latent normal block, or a block with dashed lines.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, TypeVar

from chaingraph.data.dataset import Data
from chaingraph.data.zeros import Zeros
from chaingraph.errors import ModelError
from chaingraph.families.base import Fit
from chaingraph.families.parts import Part
from chaingraph.families.workspace import Workspace
from chaingraph.numerics.distributions.propagation import AnyFactor
from chaingraph.numerics.solvers.information import Measure
from chaingraph.numerics.solvers.limits import Estimate
from chaingraph.numerics.solvers.ratios import Regressions
from chaingraph.numerics.tables.table import Location, Table
from chaingraph.schema import FitRecord
from chaingraph.structure.chain import Step, conditioned_step
from chaingraph.structure.dashed import CovarianceGraph
from chaingraph.structure.latent import LatentNormal
from chaingraph.structure.model import Model
from chaingraph.structure.names import Variables
from chaingraph.structure.pieces import Piece
from chaingraph.structure.regression import Regression

Component = Piece | Regression | LatentNormal | CovarianceGraph
Margins = Callable[[Variables], Table]  # the positive cells of any margin of one distribution
StepType = TypeVar("StepType", bound=Step)
ComponentType = TypeVar("ComponentType", bound=Component)


class Fitted:
    """A component at the maximum of its likelihood."""

    if TYPE_CHECKING:  # subclasses give these as fields or as properties

        @property
        def loglik(self) -> float: ...

        @property
        def converged(self) -> bool: ...

        @property
        def factors(self) -> Sequence[AnyFactor]:
            """The factors of the fitted distribution. Each has a density and can be sampled."""

    def finite_factors(self) -> Sequence[AnyFactor]:
        """Return the last iterate's factors, which are defined everywhere, unlike its limit's."""
        return self.factors

    def is_step_function(self) -> bool:
        """Say whether separation has made a curve into a step, which no quadrature can follow."""
        return False

    def normal_regressions(self) -> Regressions:
        """Return the size of each continuous response's regression, which biases a test."""
        return ()

    def has_closed_form(self) -> bool:
        """Say whether the fit is only normal regressions, so that a test's moments are exact."""
        return False


@dataclass(frozen=True)
class FitSettings:
    """What a fit depends on, beyond its model and its rows."""

    variance: str | None = None  # of the saturated model that it is tested against
    vcov: str | None = None
    in_chain: bool = False
    with_test_of_fit: bool = True
    for_test: bool = False  # only the estimates are wanted, with no test of fit


class Nested(NamedTuple):
    """Two models whose likelihood ratio is independent of the other parts of a test."""

    smaller: Step
    larger: Step
    null: Step  # the smaller, with the model of any discrete variables that it takes as given


class Conditional(NamedTuple):
    """The regression of one response on all the other variables of its step."""

    regression: Regression
    data: Data  # with the orders of levels that the family uses
    variance_groups: Variables = frozenset()
    in_joint_model: bool = False


class Group(NamedTuple):
    """Fitted components whose parameters EM takes together."""

    variables: Variables
    part: Callable[[Callable[[], Data]], Part]  # from a function that gives their completed rows


@dataclass(frozen=True)
class EmStep:
    """What EM has found for one step, from which its family builds a fit."""

    fitted: Sequence[tuple[Fitted, Data]]  # each component, with its completed rows
    parts: Sequence[Part]
    estimate: Callable[[Sequence[Part]], Estimate] | str  # by Louis' formula, or why there is none
    places: Mapping[str, Location]
    zeros: Zeros
    pooled: Callable[[], Data]  # the data, completed by draws
    shared: Mapping[str, Any]  # the fields that every `Fit` has
    register: Callable[[Part], None]  # is told of the part that holds the step's estimate


class Family(ABC, Generic[StepType, ComponentType]):
    """One kind of model. `family_of` finds the one that a model or a component belongs to."""

    has_f_test: ClassVar[bool] = False  # whether normal regressions are compared by F
    # Whether even discrete responses are normal underneath. Refitting is then too slow to simulate.
    has_underlying_normals: ClassVar[bool] = False

    # Fitting

    @abstractmethod
    def fit(self, model: StepType, workspace: Workspace, settings: FitSettings) -> Fit[StepType]:
        """Fit a model to rows that are complete and hold only its variables."""

    @abstractmethod
    def components(self, model: StepType, data: Data) -> tuple[ComponentType, ...]:
        """Return the components, parents first."""

    @abstractmethod
    def dimension(self, component: ComponentType, data: Data) -> int:
        """Return the nominal number of parameters. It needs no rows."""

    @abstractmethod
    def maximise(self, component: ComponentType, workspace: Workspace) -> Fitted:
        """Return the fit, which the workspace remembers. Raise if the likelihood has no bound."""

    def loglik(self, component: ComponentType, workspace: Workspace) -> float:
        """Return the supremum of the log likelihood, with as little other work as may be."""
        return self.maximise(component, workspace).loglik

    def prepare(self, components: Sequence[ComponentType], data: Data) -> None:
        """Count the margins of the components that will be fitted together, where that pays."""
        return

    @abstractmethod
    def effort(self, component: ComponentType, data: Data) -> float:
        """Guess from sizes alone what a fit costs for each row. A small regression costs 1."""

    # Tests

    def check_comparable(self, model: StepType) -> None:
        """Raise if the model can be tested against no other."""
        return

    @abstractmethod
    def nested(self, smaller: StepType, larger: StepType, data: Data) -> list[Nested]:
        """Split the test of two models into independent ones, each on as few variables as may be.

        Raise unless the first lies within the second.
        """

    def holds(self, model: StepType, other: Step, data: Data) -> bool:
        """Say whether a model of another family lies within this one."""
        return False

    def freed_variances(self, smaller: StepType, larger: StepType) -> Variables:
        """Return the discrete variables by which only the larger model lets variances differ."""
        return frozenset()

    def given_also(self, model: StepType, given: Variables, continuous: Variables) -> Step:
        """Return the same distribution, now also claiming independence of the rest of `given`."""
        return conditioned_step(model, given, continuous)

    def has_likelihood(self, model: StepType, data: Data) -> bool:
        """Say whether the model can be tested by a likelihood ratio."""
        return True

    @abstractmethod
    def measure(
        self, component: ComponentType, workspace: Workspace, margins: Margins, given: Variables
    ) -> Measure:
        """Return the component's rank, and how well chi-squared suits it, under a smaller fit."""

    def sufficient_margins(self, model: StepType, workspace: Workspace) -> Sequence[Table]:
        """Return the margins to shuffle, if the model is a product of saturated tables."""
        return ()

    def fixed_margins(self, model: StepType) -> Model | None:
        """Return the log-linear model whose margins a Markov chain may hold fixed, if any."""
        return None

    # Checks and analyses

    @abstractmethod
    def conditional(self, model: StepType, name: str, data: Data) -> Conditional:
        """Return the regression on which the checks of one response are run."""

    @abstractmethod
    def alone(self, model: StepType, pair: Variables) -> Step:
        """Return the model of two variables by themselves, which gives their crude effect."""

    # Saving

    @abstractmethod
    def record(self, fit: Any) -> FitRecord:
        """Return a fit of this family as plain data that hold no one's row."""

    @abstractmethod
    def restore(self, model: StepType, record: FitRecord) -> Fit[StepType]:
        """Return the fit of this model that a record describes."""

    # EM

    @abstractmethod
    def check_incomplete(self, model: StepType, data: Data) -> None:
        """Raise if EM cannot fit the model. The methods below are asked only if it can.

        The error is a `NoEmError` if multiple imputation can fit it instead.
        """

    def added_variables(self, smaller: StepType, larger: StepType) -> Variables:
        """Return the variables of the terms in which two nested models differ."""
        return larger.variables

    def margin_of_test(self, smaller: StepType, larger: StepType, data: Data) -> Variables:
        """Return the variables that their test needs."""
        return larger.variables

    def groups(
        self,
        model: StepType,
        fitted: Sequence[Any],
        data: Data,
        places: Mapping[str, Location],
        whole: bool,
    ) -> list[Group]:
        """Group the fitted components. A small model is one group, unless not `whole`."""
        raise AssertionError(f"{model} has no EM")

    def fit_incomplete(self, model: StepType, step: EmStep) -> Fit[StepType]:
        raise AssertionError(f"{model} has no EM")


def not_nested(smaller: Step, larger: Step, term: str) -> ModelError:
    return ModelError(
        f"The models are not nested: {smaller} has the term {term}, which {larger} lacks. "
        "Give the smaller model first. If neither lies within the other, compare their AIC."
    )
