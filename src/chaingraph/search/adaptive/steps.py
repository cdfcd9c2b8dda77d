"""The fit of a block on the graph that its regressions chose."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from chaingraph.data.dataset import Data
from chaingraph.errors import DataError, TooLargeError
from chaingraph.families.base import Fit
from chaingraph.families.protocol import FitSettings
from chaingraph.families.workspace import Workspace
from chaingraph.fitting.complete import fit_resolved
from chaingraph.fitting.scoring import components_of, effort
from chaingraph.structure.dashed import CovarianceGraph
from chaingraph.structure.model import Model
from chaingraph.structure.names import Variables
from chaingraph.structure.network import Network
from chaingraph.structure.regression import Regression
from chaingraph.structure.terms import generated

_MOST_JOINT_EFFORT = 60


def fit_of_block(
    regressions: Sequence[Regression],
    dashed: Sequence[Variables] | None,
    earlier: Variables,
    workspace: Workspace,
    settings: FitSettings,
) -> Fit[Any]:
    """Fit an interaction model where one says the same and is cheap, and else the regressions.

    `dashed` has the lines of a regression graph, and is None if they are solid.
    """
    if len(regressions) == 1:
        return fit_resolved(regressions[0].conditioned(earlier), workspace, settings)
    if dashed is not None:
        block = CovarianceGraph.from_regressions(regressions, dashed, earlier)
        return fit_resolved(block, workspace, settings)
    network = Network.from_regressions(regressions, earlier)
    if joint := _as_interaction(network, workspace.data):
        with suppress(DataError, TooLargeError):
            if (fit := fit_resolved(joint, workspace, settings)).converged:
                return fit
    return fit_resolved(network, workspace, settings)


def _as_interaction(network: Network, data: Data) -> Model | None:
    continuous, ordinal = (
        frozenset(data.continuous),
        frozenset(n for n in data.ordinal if data.sizes[n] > 2),
    )
    imputations = data.imputations
    # A value that cannot exist stands in the data as a constant, which no joint model should see.
    if imputations and not imputations.impossible.isdisjoint(network.responses):
        return None
    if not all(model.as_interaction(continuous, ordinal) for model in network.regressions):
        return None
    sets = (
        model.responses.union(*(factor.variables for factor in term))
        for model in network.regressions
        for term in model.terms
    )
    joint = Model.from_terms(generated(sets, continuous, False), network.given, continuous)
    if any(joint.adjacency[name] != network.adjacency[name] for name in network.responses):
        return None
    rows = data.complete(joint.variables)
    is_cheap = (
        joint.responses <= continuous
        or effort(components_of(joint, rows), rows) <= _MOST_JOINT_EFFORT
    )
    return joint if is_cheap else None
