"""Underlying normal models under the protocol of families. Each is its own one component."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.errors import ModelError
from chaingraph.families.base import given_margin
from chaingraph.families.conditionals import regression_on, unordered
from chaingraph.families.covariance import Covariance
from chaingraph.families.goodness import is_small_table, table_test
from chaingraph.families.latent.distribution import Underlying
from chaingraph.families.latent.estimation import Setting, covariate_matrix
from chaingraph.families.latent.fit import LatentFit
from chaingraph.families.latent.joint_likelihood import full_likelihood
from chaingraph.families.latent.pairs import pair_by_pair
from chaingraph.families.latent.part import LatentPart
from chaingraph.families.latent.records import record_latent, restore_latent
from chaingraph.families.latent.remarks import with_remarks
from chaingraph.families.protocol import (
    Conditional,
    Family,
    FitSettings,
    Fitted,
    Margins,
    Nested,
    not_nested,
)
from chaingraph.families.workspace import Workspace
from chaingraph.notes import Note
from chaingraph.numerics.distributions.propagation import AnyFactor, discrete_only
from chaingraph.numerics.solvers.information import Measure, saturated_williams_term
from chaingraph.numerics.solvers.ratios import Regressions
from chaingraph.schema import FitRecord
from chaingraph.structure.chain import Step
from chaingraph.structure.latent import LatentNormal
from chaingraph.structure.names import Variables

_MOST_JOINT_BY_DEFAULT = 4
_MOST_TESTED_CELLS = 5000


@dataclass(frozen=True, eq=False)
class FittedLatent(Fitted):
    method: str
    part: LatentPart
    remarks: Sequence[Note]

    @classmethod
    def of(cls, model: LatentNormal, data: Data) -> "FittedLatent":
        setting, method = Setting.of(model, data), _method(model, data)
        if method == "pairwise":
            data.check_has_people("Pairwise estimation needs")
        result = (full_likelihood if method == "ml" else pair_by_pair)(setting, model.se)
        if result.separated and model.given:
            setting.check_not_determined()
        result, remarks = with_remarks(result, setting.names, method)
        transform = setting.basis.transform
        underlying = Underlying(
            setting.names,
            model.given,
            data.sizes,
            setting.model_matrix,
            transform,
            result.parameters,
        )
        return cls(method, LatentPart(underlying, result, setting.rows.total), remarks)

    @cached_property
    def loglik(self) -> float:
        loglik = self.part.result.loglik
        return math.nan if loglik is None else loglik

    @cached_property
    def converged(self) -> bool:
        result = self.part.result
        inside = np.abs(np.triu(result.parameters.correlation, 1)).max() < 1
        return bool(result.converged and inside and not (result.separated or result.singular))

    @cached_property
    def factors(self) -> Sequence[AnyFactor]:
        return self.part.underlying.factors

    def normal_regressions(self) -> Regressions:
        """Size the regressions as if the latent variables were observed (Bartlett's correction)."""
        columns, responses = self.part.result.parameters.means.shape
        return [(self.part.n, columns + earlier) for earlier in range(responses)]

    def has_closed_form(self) -> bool:
        return True


class LatentFamily(Family[LatentNormal, LatentNormal]):
    has_underlying_normals = True

    def fit(self, model: LatentNormal, workspace: Workspace, settings: FitSettings) -> LatentFit:
        data, fitted = workspace.data, self.maximise(model, workspace)
        loglik, n_params, test = fitted.part.result.loglik, self.dimension(model, data), None
        small = is_small_table(data) and math.prod(data.sizes.values()) <= _MOST_TESTED_CELLS
        if loglik is not None and fitted.converged and small and not settings.for_test:
            factors = discrete_only(fitted.factors)
            test = table_test(
                data, model.given, factors, loglik, (n_params, n_params), lambda _: 0.0
            )
        return LatentFit(
            model=model,
            variables=data.variables,
            n=data.n,
            loglik=loglik,
            n_params=n_params,
            converged=fitted.converged,
            test=test,
            given_cells=given_margin(data, model.given, fitted.factors),
            errors=Covariance.of(data, settings.vcov),
            factors=fitted.factors,
            data_remarks=data.remarks,
            remarks=[*data.losses, *fitted.remarks],
            method=fitted.method,
            part=fitted.part,
        )

    def components(self, model: LatentNormal, data: Data) -> tuple[LatentNormal]:
        return (model,)

    def dimension(self, component: LatentNormal, data: Data) -> int:
        size, columns = len(component.names), len(covariate_matrix(component, data).names)
        # A discrete response has thresholds for its intercept, and a continuous one a variance.
        more = sum(data.sizes.get(name, 3) - 2 for name in component.names)
        return size * (size - 1) // 2 + size * columns + more

    def maximise(self, component: LatentNormal, workspace: Workspace) -> FittedLatent:
        key = component, component.names
        return workspace.once(key, lambda: FittedLatent.of(component, workspace.data))

    def effort(self, component: LatentNormal, data: Data) -> float:
        return (1 + len(data.table) / 2000) * 10.0 ** len(component.responses & data.sizes.keys())

    def nested(self, smaller: LatentNormal, larger: LatentNormal, data: Data) -> list[Nested]:
        if extra := smaller.given - larger.given:
            raise not_nested(smaller, larger, min(extra))
        if _method(smaller, data) != _method(larger, data):
            raise ModelError(
                f"{smaller!r} and {larger!r} are estimated in different ways. Use one `method`."
            )
        return [Nested(smaller, larger, smaller)]

    def holds(self, model: LatentNormal, other: Step, data: Data) -> bool:
        """Say whether a model of another family lies within this one.

        It holds independent discrete responses beside a Gaussian regression with parallel lines.
        """
        continuous = frozenset(data.continuous)
        interaction = other.as_interaction(continuous, frozenset())
        if interaction is None or not self.has_likelihood(model, data):
            return False
        discrete = model.responses - continuous
        return all(
            len(term.variables) == 1
            or (
                term.variables.isdisjoint(discrete)
                and len(term.discrete) + len(term.continuous) == 2
            )
            for term in interaction.terms
        ) and model.variables >= frozenset().union(*(t.variables for t in interaction.terms))

    def given_also(self, model: LatentNormal, given: Variables, continuous: Variables) -> Step:
        """Return the model unchanged, because whatever it is given would become a covariate."""
        return model

    def has_likelihood(self, model: LatentNormal, data: Data) -> bool:
        return _method(model, data) == "ml"

    def measure(
        self, component: LatentNormal, workspace: Workspace, margins: Margins, given: Variables
    ) -> Measure:
        data, dimension = workspace.data, self.dimension(component, workspace.data)
        tables = (data.table.margin([name]) for name in component.responses & data.sizes.keys())
        williams_term = sum(saturated_williams_term(table, frozenset())[1] for table in tables)
        return Measure(dimension, williams_term * len(component.names), 0)

    def conditional(self, model: LatentNormal, name: str, data: Data) -> Conditional:
        link = "probit" if name in data.sizes else None
        data = unordered(data, ordinal=link and name)
        terms = [(), *((other,) for other in sorted(model.given))]
        return Conditional(regression_on(name, terms, model.given, data, link), data)

    def alone(self, model: LatentNormal, pair: Variables) -> LatentNormal:
        names = [name for name in model.names if name in pair]
        return LatentNormal(names, method=model.method).conditioned(model.given & pair)

    def record(self, fit: LatentFit) -> FitRecord:
        return record_latent(fit)

    def restore(self, model: LatentNormal, record: FitRecord) -> LatentFit:
        return restore_latent(model, record)

    def check_incomplete(self, model: LatentNormal, data: Data) -> None:
        raise ModelError(
            "A latent normal model has no EM and no latent classes. Use missing='drop'."
        )


def _method(model: LatentNormal, data: Data) -> str:
    few = len(model.responses & data.sizes.keys()) <= _MOST_JOINT_BY_DEFAULT
    return model.method or ("ml" if few else "pairwise")


LATENT_NORMAL = LatentFamily()
