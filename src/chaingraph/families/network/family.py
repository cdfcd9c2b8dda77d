"""Networks under the protocol of families. Their components are their regressions."""

from collections.abc import Mapping
from typing import NoReturn

from chaingraph.data.dataset import Data
from chaingraph.errors import NoEmError, listing
from chaingraph.families.base import given_margin
from chaingraph.families.covariance import Covariance, settled_vcov
from chaingraph.families.network.fit import NetworkFit, network_factors, no_likelihood
from chaingraph.families.network.margins import margin_of
from chaingraph.families.network.records import record_network, restore_network
from chaingraph.families.protocol import Conditional, Family, FitSettings, Fitted, Margins
from chaingraph.families.regression import (
    REGRESSION,
    RegressionFit,
    fit_each,
    remarks_of,
    share_a_sandwich,
    variables_of,
)
from chaingraph.families.workspace import Workspace
from chaingraph.notes import inform
from chaingraph.numerics.solvers.information import Measure
from chaingraph.schema import FitRecord
from chaingraph.structure.chain import Step
from chaingraph.structure.names import Variables
from chaingraph.structure.network import Network
from chaingraph.structure.regression import Regression


class NetworkFamily(Family[Network, Regression]):
    def fit(self, model: Network, workspace: Workspace, settings: FitSettings) -> NetworkFit:
        data = workspace.data
        fits = fit_each(model.regressions, workspace, settings)
        variables = variables_of(fits, data)
        margins = {name: margin_of(model, name, data, variables[name].labels) for name in fits}
        factors = network_factors(fits, margins, variables)
        loglik = _loglik(model, fits)
        notes = [inform("no joint likelihood")] if loglik is None else []
        return NetworkFit(
            model=model,
            variables=variables,
            n=data.n,
            loglik=loglik,
            n_params=sum(fit.n_params for fit in fits.values()),
            converged=all(fit.converged for fit in fits.values()),
            test=None,
            given_cells=given_margin(data, model.given, factors),
            errors=_errors(fits, data, settings.vcov),
            factors=factors,
            data_remarks=data.remarks,
            remarks=[*data.losses, *notes, *remarks_of(fits, data)],
            regressions=fits,
            margins=margins,
        )

    def components(self, model: Network, data: Data) -> tuple[Regression, ...]:
        return model.regressions

    def dimension(self, component: Regression, data: Data) -> int:
        return REGRESSION.dimension(component, data)

    def maximise(self, component: Regression, workspace: Workspace) -> Fitted:
        return REGRESSION.maximise(component, workspace)

    def effort(self, component: Regression, data: Data) -> float:
        return REGRESSION.effort(component, data)

    def measure(
        self, component: Regression, workspace: Workspace, margins: Margins, given: Variables
    ) -> Measure:
        return REGRESSION.measure(component, workspace, margins, given)

    def check_comparable(self, model: Network) -> NoReturn:
        raise no_likelihood(model)

    def nested(self, smaller: Network, larger: Network, data: Data) -> NoReturn:
        raise no_likelihood(larger)

    def has_likelihood(self, model: Network, data: Data) -> bool:
        return False

    def conditional(self, model: Network, name: str, data: Data) -> Conditional:
        regression = model.regression_of(name).conditioned(model.variables - {name})
        return REGRESSION.conditional(regression, name, data)

    def alone(self, model: Network, pair: Variables) -> Step:
        reporter = next(r for r in model.regressions if r.responses < pair <= r.variables)
        return REGRESSION.alone(reporter, pair)

    def record(self, fit: NetworkFit) -> FitRecord:
        return record_network(fit)

    def restore(self, model: Network, record: FitRecord) -> NetworkFit:
        return restore_network(model, record)

    def check_incomplete(self, model: Network, data: Data) -> NoReturn:
        raise NoEmError(
            f"EM does not fit the network of {listing(model.responses, 6)}.",
            "Use missing='drop', or an interaction model, such as criterion='bic' selects.",
        )


def _loglik(model: Network, fits: Mapping[str, RegressionFit]) -> float | None:
    """Return the sum of the log likelihoods if no line joins the responses, and otherwise None."""
    has_lines = any(regression.predictors & model.responses for regression in model.regressions)
    logliks = [fit.loglik for fit in fits.values() if fit.loglik is not None]
    return None if has_lines or len(logliks) < len(fits) else sum(logliks)


def _errors(fits: Mapping[str, RegressionFit], data: Data, vcov: str | None) -> Covariance:
    """Return errors that keep the rows only if one sandwich can span all the regressions."""
    if share_a_sandwich(fits, data.n):
        return Covariance.of(data, vcov)
    return Covariance(
        settled_vcov(vcov, data),
        design=data.design.size if data.design else None,
        imputations=data.imputations.count if data.imputations else 0,
    )


NETWORK = NetworkFamily()
