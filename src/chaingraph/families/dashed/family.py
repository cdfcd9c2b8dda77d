"""Joint responses with dashed lines under the protocol of families. A block is one component."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NoReturn

from chaingraph.data.dataset import Data
from chaingraph.errors import ModelError, NoEmError, listing
from chaingraph.families.base import given_margin
from chaingraph.families.covariance import Covariance
from chaingraph.families.dashed.fit import CovarianceGraphFit
from chaingraph.families.dashed.lines import LinePart, copula_factors, fitted_lines
from chaingraph.families.dashed.normal import FittedNormals, test_of_fit
from chaingraph.families.dashed.records import record_dashed, restore_dashed, with_members
from chaingraph.families.protocol import (
    Conditional,
    Family,
    FitSettings,
    Margins,
    Nested,
    not_nested,
)
from chaingraph.families.regression import REGRESSION, fit_each, remarks_of, variables_of
from chaingraph.families.workspace import Workspace
from chaingraph.notes import Note, caution, inform, unsafe
from chaingraph.numerics.solvers.information import Measure
from chaingraph.numerics.tables.streamed import not_in_memory
from chaingraph.schema import FitRecord
from chaingraph.structure.chain import Step
from chaingraph.structure.dashed import CovarianceGraph
from chaingraph.structure.names import Variables


class CovarianceGraphFamily(Family[CovarianceGraph, CovarianceGraph]):
    def fit(
        self, model: CovarianceGraph, workspace: Workspace, settings: FitSettings
    ) -> CovarianceGraphFit:
        if self.has_likelihood(model, workspace.data):
            return _by_likelihood(model, workspace, settings)
        return _by_copula(model, workspace, settings)

    def has_likelihood(self, model: CovarianceGraph, data: Data) -> bool:
        # A value that cannot exist stands in the data as a constant, which no joint fit should see.
        impossible = data.imputations.impossible if data.imputations else frozenset()
        is_normal = model.responses.isdisjoint([*data.sizes, *impossible])
        return is_normal and not any(regression.family for regression in model.regressions)

    def components(self, model: CovarianceGraph, data: Data) -> tuple[CovarianceGraph]:
        return (CovarianceGraph.from_regressions(model.regressions, model.lines),)

    def dimension(self, component: CovarianceGraph, data: Data) -> int:
        own = sum(REGRESSION.dimension(regression, data) for regression in component.regressions)
        return own + len(component.lines)

    def maximise(self, component: CovarianceGraph, workspace: Workspace) -> FittedNormals:
        if not self.has_likelihood(component, workspace.data):
            raise ModelError(
                f"{listing(component.responses, 6)} are not all normal, so with dashed lines they "
                "have no joint likelihood.",
                "Compare two models that both have dashed lines.",
            )
        return FittedNormals.of(component, workspace)

    def effort(self, component: CovarianceGraph, data: Data) -> float:
        own = sum(REGRESSION.effort(regression, data) for regression in component.regressions)
        return own + 10 * len(component.lines)

    def nested(self, smaller: CovarianceGraph, larger: CovarianceGraph, data: Data) -> list[Nested]:
        for name in larger.names:
            REGRESSION.nested(smaller.regression_of(name), larger.regression_of(name), data)
        for pair, text in zip(smaller.pairs, smaller.line_texts, strict=True):
            if frozenset(pair) not in larger.lines:
                raise not_nested(smaller, larger, text)
        return [Nested(smaller, larger, smaller)]

    def measure(
        self, component: CovarianceGraph, workspace: Workspace, margins: Margins, given: Variables
    ) -> Measure:
        return Measure(self.maximise(component, workspace).rank, 0, 0)

    def conditional(self, model: CovarianceGraph, name: str, data: Data) -> Conditional:
        """Return the regression, which claims independence of the responses with no line too."""
        unjoined = model.responses - model.adjacency[name] - {name}
        regression = model.regression_of(name).conditioned(model.given | unjoined)
        return REGRESSION.conditional(regression, name, data)

    def alone(self, model: CovarianceGraph, pair: Variables) -> Step:
        own = [model.regression_of(name) for name in model.names if name in pair]
        if len(own) == 1:
            return REGRESSION.alone(own[0], pair)
        return CovarianceGraph.from_regressions((r.with_terms([()]) for r in own), [pair])

    def record(self, fit: CovarianceGraphFit) -> FitRecord:
        return record_dashed(fit)

    def restore(self, model: CovarianceGraph, record: FitRecord) -> CovarianceGraphFit:
        return restore_dashed(model, record)

    def check_incomplete(self, model: CovarianceGraph, data: Data) -> NoReturn:
        raise NoEmError(
            f"EM does not fit the dashed lines of {listing(model.responses, 6)}.",
            "Use missing='drop', or `select` with lines='dashed', which imputes.",
        )


def _by_likelihood(
    model: CovarianceGraph, workspace: Workspace, settings: FitSettings
) -> CovarianceGraphFit:
    data, fitted = workspace.data, FittedNormals.of(model, workspace)
    alone = replace(settings, with_test_of_fit=False)
    errors = Covariance.of(data, settings.vcov)
    fits = {
        # Each regression's errors need the other responses too.
        name: replace(
            REGRESSION.fit(regression, workspace.on(regression.variables), alone),
            errors=replace(errors, spreads={}, matrices={}),
            loglik=None,
            r_squared=None,
        )
        for name, regression in zip(model.names, model.regressions, strict=True)
    }
    remarks = [*data.losses, *remarks_of(fits, data)]
    if not fitted.converged:
        remarks.append(unsafe("regression not converged"))
    if fitted.lower_maxima:
        remarks.append(caution("several maxima of a block", gap=fitted.lower_maxima[0]))
    is_tested = settings.with_test_of_fit and not settings.for_test
    test = test_of_fit(model, fitted, data) if is_tested else None
    if is_tested and not test:
        remarks.append(inform("no saturated fit", reason=None))
    return CovarianceGraphFit(
        model=model,
        variables=data.variables,
        n=data.n,
        loglik=fitted.loglik,
        n_params=len(fitted.part.joint.values),
        converged=fitted.converged,
        test=test,
        given_cells=given_margin(data, model.given, fitted.factors),
        errors=errors,
        factors=fitted.factors,
        data_remarks=data.remarks,
        remarks=remarks,
        regressions=with_members(fits, fitted.part),
        part=fitted.part,
        lines={},
    )


def _by_copula(
    model: CovarianceGraph, workspace: Workspace, settings: FitSettings
) -> CovarianceGraphFit:
    data = workspace.data
    if not data.table.in_memory:
        raise not_in_memory("the data, for dashed lines between responses that are not all normal,")
    fits = fit_each(model.regressions, workspace, settings)
    variables, lines = variables_of(fits, data), fitted_lines(model, fits, data)
    factors, share = copula_factors(model, fits, lines, variables)
    remarks = [*data.losses, inform("no joint likelihood"), *remarks_of(fits, data)]
    return CovarianceGraphFit(
        model=model,
        variables=variables,
        n=data.n,
        loglik=None,
        n_params=sum(fit.n_params for fit in fits.values())
        + sum(len(line.correlations) for line in lines.values()),
        converged=all(fit.converged for fit in fits.values()),
        test=None,
        given_cells=given_margin(data, model.given, factors),
        errors=Covariance.of(data, settings.vcov),
        factors=factors,
        data_remarks=data.remarks,
        remarks=[*remarks, *_line_remarks(lines, share)],
        regressions=fits,
        part=None,
        lines=lines,
    )


def _line_remarks(lines: Mapping[tuple[str, str], LinePart], share: float) -> Iterator[Note]:
    for pair, line in lines.items():
        if not all(correlation.information for correlation in line.correlations):
            yield caution("line not determined", pair)
    if share < 0.999:
        yield caution("correlations shrunk", share=share)


COVARIANCE_GRAPH = CovarianceGraphFamily()
