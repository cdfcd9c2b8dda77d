"""Log likelihoods, dimensions and distributions of any family's components, without a whole fit."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from chaingraph.data.dataset import Data
from chaingraph.families.protocol import Component, Fitted
from chaingraph.families.registry import family_of
from chaingraph.families.workspace import Workspace
from chaingraph.numerics.distributions.propagation import AnyFactor
from chaingraph.structure.chain import Step


class Score(NamedTuple):
    loglik: float
    dimension: int


def components_of(step: Step, data: Data) -> tuple[Component, ...]:
    """Return the components whose scores add up to the step's."""
    return family_of(step).components(step, data)


def differing_components(smaller: Step, larger: Step, data: Data) -> list[list[Component]]:
    """Return the components of each model that the other lacks. The rest cancel in a ratio."""
    both = [components_of(model, data) for model in (smaller, larger)]
    shared = set(both[0]) & set(both[1])
    return [[component for component in listed if component not in shared] for listed in both]


def dimension_of(components: Iterable[Component], data: Data) -> int:
    return sum(family_of(component).dimension(component, data) for component in components)


def effort(components: Iterable[Component], data: Data) -> float:
    """Guess from sizes alone what fitting costs. One small regression is 1."""
    return sum(family_of(component).effort(component, data) for component in components)


def loglik_of(components: Sequence[Component], workspace: Workspace) -> float:
    """Return the sum of the suprema of some components of one model."""
    if not components:
        return 0.0
    family = family_of(components[0])
    family.prepare(components, workspace.data)
    return sum(family.loglik(component, workspace) for component in components)


def maximised(components: Iterable[Component], workspace: Workspace) -> list[Fitted]:
    return [family_of(component).maximise(component, workspace) for component in components]


def factors_of(step: Step, workspace: Workspace) -> list[AnyFactor]:
    """Return the fitted distribution."""
    fits = maximised(components_of(step, workspace.data), workspace)
    return [factor for fit in fits for factor in fit.factors]


def likelihood_ratio(smaller: Step, larger: Step, workspace: Workspace) -> float:
    """Return the statistic, from the components that the two models do not share."""
    if is_constant(smaller, workspace.data):
        return 0.0
    low, high = differing_components(smaller, larger, workspace.data)
    return max(0.0, 2.0 * (-loglik_of(low, workspace) + loglik_of(high, workspace)))


def is_constant(step: Step, data: Data) -> bool:
    return all(data.sizes.get(name) == 1 for name in step.responses)
