"""Regressions under the protocol of families. Each is its own one component."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.errors import ModelError, NoEmError
from chaingraph.families.base import given_margin
from chaingraph.families.covariance import Covariance
from chaingraph.families.effects import locations
from chaingraph.families.model_matrix import ModelMatrix
from chaingraph.families.protocol import (
    Conditional,
    EmStep,
    Family,
    FitSettings,
    Group,
    Margins,
    Nested,
    not_nested,
)
from chaingraph.families.records.effects import Recorded
from chaingraph.families.regression.fit import RegressionFit
from chaingraph.families.regression.fitted import FittedRegression
from chaingraph.families.regression.goodness import measure_on, test_of_fit
from chaingraph.families.regression.records import record_regression, restore_regression
from chaingraph.families.regression.remarks import regression_remarks
from chaingraph.families.regression.responses.choice import response_of
from chaingraph.families.workspace import Workspace
from chaingraph.notes import caution, inform
from chaingraph.numerics.basis import Basis
from chaingraph.numerics.solvers.information import Measure
from chaingraph.numerics.tables.table import Location, Table
from chaingraph.schema import FitRecord
from chaingraph.structure.names import Variables
from chaingraph.structure.regression import Regression, is_offset


class RegressionFamily(Family[Regression, Regression]):
    has_f_test = True

    def fit(self, model: Regression, workspace: Workspace, settings: FitSettings) -> RegressionFit:
        data, fitted = workspace.data, FittedRegression.of(model, workspace)
        response, estimate = fitted.response, fitted.solution.estimate
        if model.method == "finite" and not response.steadied:
            model = model.changed(method="ml")
        widened = not (settings.for_test or len(estimate.cone))
        pseudo = response.pseudo_estimate(fitted.restarted) if widened else None
        fit = _assembled(model, fitted, data, Covariance.of(data, settings.vcov))
        tested = settings.with_test_of_fit and not (settings.for_test or response.steadied)
        fit = replace(
            fit,
            test=test_of_fit(fit, fitted, workspace, settings.in_chain) if tested else None,
            remarks=[*fit.remarks, *([] if pseudo is None else response.pseudo_remarks())],
            pseudo=pseudo,
        )
        is_held = fit.is_held_by_boundary and not settings.for_test
        return self._with_free_effects(fit, workspace) if is_held else fit

    def by_least_squares(self, model: Regression, workspace: Workspace) -> RegressionFit:
        """Fit risk differences by a line that no boundary holds in place (Cheung 2007)."""
        settings = FitSettings(vcov="robust", with_test_of_fit=False)
        return self.fit(model.changed(method="ls"), workspace, settings)

    def _with_free_effects(self, fit: RegressionFit, workspace: Workspace) -> RegressionFit:
        free = self.by_least_squares(fit.model, workspace)
        listed = list(free.effect_estimands())
        walds = free.walds([estimands for _, estimands in listed])
        effects = Recorded([(keys, wald) for (keys, _), wald in zip(listed, walds, strict=True)])
        remarks = [*fit.remarks, inform("effects by least squares")]
        return replace(fit, adjusted=effects, remarks=remarks)

    def components(self, model: Regression, data: Data) -> tuple[Regression]:
        """Return the regression, without the earlier variables that it does not use."""
        if model.given == model.predictors:
            return (model,)
        return (model.with_terms(model.terms),)

    def dimension(self, component: Regression, data: Data) -> int:
        columns = len(ModelMatrix.of(component, data.variables).names)
        return response_of(component, data).dimension(columns)

    def maximise(self, component: Regression, workspace: Workspace) -> FittedRegression:
        return FittedRegression.of(component, workspace)

    def effort(self, component: Regression, data: Data) -> float:
        outcomes = max(1, data.sizes.get(min(component.responses), 0) - 1)
        return (1 + len(data.table) / 2000) * (1 + len(component.terms) / 10) * outcomes

    def nested(self, smaller: Regression, larger: Regression, data: Data) -> list[Nested]:
        _check_nested(smaller, larger, data)
        given = smaller.predictors | larger.predictors
        low, high = (m.changed(method="ml", given=given, remarks=()) for m in (smaller, larger))
        # As log-linear models they have an exact test.
        tables = [m.as_interaction(frozenset(), frozenset(data.ordinal)) for m in (low, high)]
        if tables[0] and tables[1] and high.variables <= data.sizes.keys():
            return [Nested(tables[0], tables[1], tables[0])]
        return [Nested(low, high, low)]

    def measure(
        self, component: Regression, workspace: Workspace, margins: Margins, given: Variables
    ) -> Measure:
        fitted = FittedRegression.of(component, workspace)
        if not fitted.response.variable.is_discrete:
            return Measure(fitted.response.dimension(fitted.rank), 0, 0)
        return measure_on(fitted, margins(component.variables))

    def sufficient_margins(self, model: Regression, workspace: Workspace) -> Sequence[Table]:
        fitted, table = FittedRegression.of(model, workspace), workspace.data.table
        free = len(table.margin(model.predictors)) * (len(fitted.response.variable.labels) - 1)
        saturated = fitted.response.dimension(fitted.rank) == free
        return [table.margin(model.responses | model.predictors)] if saturated else []

    def conditional(self, model: Regression, name: str, data: Data) -> Conditional:
        # Least squares may leave the range of a probability, where there is no score.
        return Conditional(model.changed(method="ml", remarks=()), data)

    def alone(self, model: Regression, pair: Variables) -> Regression:
        terms = (t for t in model.terms if is_offset(t) or all(f.variables <= pair for f in t))
        return model.with_terms(terms).changed(method="ml")

    def record(self, fit: RegressionFit) -> FitRecord:
        return record_regression(fit)

    def restore(self, model: Regression, record: FitRecord) -> RegressionFit:
        return restore_regression(model, record)

    def check_incomplete(self, model: Regression, data: Data) -> None:
        if model.family:
            raise NoEmError(
                f"EM does not fit a regression with family={model.family!r}.",
                "Use missing='drop', or a model without one, such as criterion='bic' selects.",
            )
        if model.link == "identity" and model.responses <= data.sizes.keys():
            raise ModelError(
                f"The identity link of {model} has no EM, because a value that is filled in may "
                "give no probability. Use the logit or probit link, or missing='drop'."
            )

    def added_variables(self, smaller: Regression, larger: Regression) -> Variables:
        added = set(map(frozenset, larger.terms)) - set(map(frozenset, smaller.terms))
        return larger.responses.union(*(factor.variables for term in added for factor in term))

    def margin_of_test(self, smaller: Regression, larger: Regression, data: Data) -> Variables:
        return larger.responses | larger.predictors | smaller.predictors

    def groups(
        self,
        model: Regression,
        fitted: Sequence[FittedRegression],
        data: Data,
        places: Mapping[str, Location],
        whole: bool,
    ) -> list[Group]:
        [fit] = fitted
        estimate = fit.response.observed_information(fit.problem, fit.solution.estimate)
        return [Group(fit.problem.model.variables, lambda _: fit.part(estimate))]

    def fit_incomplete(self, model: Regression, step: EmStep) -> RegressionFit:
        [(fitted, completed)], n = step.fitted, step.shared["n"]
        assert isinstance(fitted, FittedRegression)
        fit = _assembled(model, fitted, completed, step.shared["errors"])
        estimate = fit.equation.estimate
        if isinstance(step.estimate, str):
            estimate = replace(estimate, covariance=estimate.covariance * np.nan)
        else:
            # As without EM, a linear regression has the unbiased variance.
            scale = 1 if fit.variance is None else n / max(1, n - fitted.rank)
            estimate = step.estimate(step.parts).first(len(estimate.values), scale)
        step.register(part := replace(fitted.part(estimate), n=n))
        places = {name: step.places[name] for name in fit.places}
        return replace(fit, **step.shared, part=part, places=places)


def _assembled(
    model: Regression, fitted: FittedRegression, data: Data, errors: Covariance
) -> RegressionFit:
    response, problem, solution = fitted.response, fitted.problem, fitted.solution
    warned = [caution("as written", text=text) for text in model.remarks]
    return RegressionFit(
        model=model,
        variables=data.variables,
        n=data.n,
        loglik=None if math.isnan(solution.loglik) else solution.loglik,
        n_params=response.dimension(len(problem.model_matrix.names)),
        converged=solution.converged and not len(solution.estimate.cone),
        test=None,
        given_cells=given_margin(data, model.given & data.variables.keys(), fitted.factors),
        errors=errors,
        factors=fitted.factors,
        data_remarks=data.remarks,
        remarks=[*data.losses, *warned, *regression_remarks(response, problem, solution)],
        part=fitted.part(solution.estimate),
        places=locations(data, model.predictors),
        r_squared=response.r_squared(problem),
        pseudo=None,
    )


def _check_nested(smaller: Regression, larger: Regression, data: Data) -> None:
    """Refuse regressions unless the columns of one span those of the other."""
    default = "identity" if smaller.responses & set(data.continuous) else "logit"
    if smaller.response != larger.response or (smaller.link or default) != (larger.link or default):
        raise ModelError(
            f"{smaller!r} and {larger!r} differ in their link or in the scale of the response, so "
            "neither lies within the other. Fit both, and compare their AIC."
        )
    if smaller.family != larger.family or smaller.offset != larger.offset:
        raise ModelError(
            f"{smaller!r} and {larger!r} differ in their family or their offset, so chi-squared "
            "does not test one against the other. Fit both, and compare their AIC."
        )
    if default == "logit" and "ls" in (smaller.method, larger.method):
        raise ModelError("A likelihood ratio test needs maximum likelihood. Use method='ml'.")
    model_matrices = [ModelMatrix.of(model, data.variables) for model in (larger, smaller)]
    both = ModelMatrix([*model_matrices[0].columns, *model_matrices[1].columns], [], [])
    basis = Basis.of_triangle(both.triangle(data.table))
    width = len(model_matrices[0].names)
    if extra := np.flatnonzero(basis.transform[width:, : basis.rank].any(axis=1)).tolist():
        raise not_nested(smaller, larger, model_matrices[1].terms[extra[0]])


REGRESSION = RegressionFamily()
