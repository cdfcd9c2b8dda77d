"""The fit of an interaction model, put together from its pieces."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from chaingraph.data.dataset import Data
from chaingraph.data.variable import Level
from chaingraph.display.summary import Block, plain
from chaingraph.errors import DataError, ModelError, listing
from chaingraph.families.base import given_margin, if_available
from chaingraph.families.effects import locations
from chaingraph.families.interaction.cluster import Cluster, united
from chaingraph.families.interaction.dimension import measure, nominal_dimension
from chaingraph.families.interaction.emptiness import emptiness_notes
from chaingraph.families.interaction.estimates import Estimates
from chaingraph.families.interaction.loglinear import Explicit
from chaingraph.families.interaction.normal import NormalFit
from chaingraph.families.interaction.saturated import against_saturated
from chaingraph.families.interaction.solvers import (
    PieceFit,
    dependent_columns,
    fit_piece,
    no_maximum,
    pieces_for,
    prepared,
)
from chaingraph.families.interaction.tables import canonical_table, logistic_table, moment_table
from chaingraph.families.joint import JointFit
from chaingraph.families.padding import is_crowded, padded_rows, padding_remark
from chaingraph.numerics.arrays import ratio
from chaingraph.numerics.tables.condensing import stand_ins
from chaingraph.numerics.tables.table import Location
from chaingraph.numerics.underlying.partial import partial_correlations
from chaingraph.structure.model import Model
from chaingraph.structure.terms import variance_groups

_MOST_SUMMARISED = 1500  # parameters of a mixed model, past which effects take seconds


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class InteractionFit(JointFit[Model]):
    """A fitted log-linear, Gaussian or conditional Gaussian model."""

    estimates: Estimates
    whole: Cluster
    padded: Estimates | None = None  # what widens the intervals, where people are few

    @property
    def kind(self) -> str:
        model = self.model
        used = frozenset().union(*(term.variables for term in model.terms))
        if not used & model.continuous:
            return "conditional log-linear model" if model.given else "log-linear model"
        if not model.responses & model.continuous:
            return "joint logistic regression"
        if used <= model.continuous:
            return "Gaussian regression model" if model.given else "Gaussian graphical model"
        variances = "equal" if model.is_homogeneous else "unequal"
        return f"conditional Gaussian{' regression' * bool(model.given)}, {variances} variances"

    @property
    def locations(self) -> Mapping[str, Location]:
        return self.estimates.places

    def effects_by_edge(self, level: float) -> Iterator[pd.DataFrame]:
        own = self.estimates.effects(level, self.n)
        if self.padded is None:
            return own
        return map(_spanning, own, self.padded.effects(level, self.n))

    def canonical(self) -> pd.DataFrame:
        """The parameters of log f = g(cell) + h(cell)'y − ½ y'K(cell)y, with standard errors.

        Each of g, h and K is a sum of terms that vanish at the reference levels.
        """
        return canonical_table(self.estimates)

    def moments(self) -> pd.DataFrame:
        """Each cell's probability, moments and partial correlations, with standard errors."""
        return moment_table(self.whole, self.variables)

    def logistic(self, target: str) -> pd.DataFrame:
        """The logistic regression of a discrete response on all else that the model implies.

        It is linear if variances are equal, and quadratic if they depend on the response.
        """
        name = self._response(target)
        if len(self.variables[name].labels) < 2:
            raise ModelError(
                f"{name} has no odds. Choose a discrete response with two levels or more."
            )
        return logistic_table(self.estimates, name)

    def partial_correlation(self, /, **cell: Level) -> pd.DataFrame:
        """Correlations of the continuous responses given all other variables.

        Name the levels of those variables on which the covariances depend.
        """
        model, names = self.model, self._normals()
        split = variance_groups(model.terms, names)
        if absent := split - cell.keys():
            raise ModelError(f"The covariances depend on {listing(absent)}. Give a level of each.")
        if stray := cell.keys() & set(names):
            raise ModelError(f"{listing(stray)} is to be correlated, so give it no value.")
        # The covariances depend on nothing else, so any occupied stratum that agrees will do.
        named, strata = self._evidence(cell, []), stand_ins(self.whole.strata)
        for name in split & model.given:
            strata = strata.take(strata.columns[name] == named.columns[name][0])
        evidence = strata.take(np.arange(len(strata))[:1]).crossed(
            named.select(split - model.given)
        )
        mixture = self._posterior(evidence, names)
        if not len(mixture.table) or np.isnan(mixture.means[0]).any():
            raise DataError("Nobody is in this cell, so it has no partial correlations.")
        order = [mixture.names.index(name) for name in names]
        covariance = mixture.covariances[mixture.which[0]][order][:, order]
        scales = np.sqrt(covariance.diagonal())
        correlation = ratio(covariance, np.outer(scales, scales))
        if np.linalg.eigvalsh(correlation)[0] < 1e-14:
            raise DataError("The covariance is singular, so there are no partial correlations.")
        partial = partial_correlations(correlation)
        joined = [[v in model.adjacency[u] for v in names] for u in names]
        return pd.DataFrame(np.where(joined, partial, np.eye(len(names))), names, names)

    def to_dict(self) -> dict[str, Any]:
        moments = (
            if_available(self.moments) if self.model.responses & self.model.continuous else None
        )
        return super().to_dict() | plain(canonical=if_available(self.canonical), moments=moments)

    def _effect_blocks(self) -> tuple[Block, ...]:
        if self.model.continuous and self.n_params > _MOST_SUMMARISED:
            return ("For the effects see `effects()`, or --json.",)
        return super()._effect_blocks()


def fit_interaction(model: Model, data: Data, heterogeneous: bool = False) -> InteractionFit:
    """Fit a model to data that are complete and hold only its variables.

    `heterogeneous` asks for that kind of saturated model even if the model's terms do not.
    """
    fits = [fit_piece(piece, data) for piece in prepared(pieces_for(model, data), data)]
    factors = [factor for fit in fits for factor in fit.factors]
    test, remarks = against_saturated(model, fits, data, heterogeneous)
    places = locations(data, model.variables)
    estimates = Estimates.of(model, fits, data, places)
    crowded, padded = dict(_crowded(fits, data)), None
    if crowded and (rows := padded_rows(data.table, crowded)) is not None:
        possible = rows.mapped(lambda own: own.take(~data.zeros.matches(own)), rows.columns)
        more = replace(data, table=possible)
        padded = Estimates.of(model, [fit_piece(fit.piece, more) for fit in fits], more, places)
        remarks.append(padding_remark(crowded))
    return InteractionFit(
        model=model,
        variables=data.variables,
        n=data.n,
        loglik=sum(fit.loglik for fit in fits),
        n_params=sum(nominal_dimension(fit.piece, data) for fit in fits),
        converged=all(map(has_estimates, fits)),
        test=test,
        strata=given_margin(data, model.given, factors),
        factors=factors,
        data_notes=data.reading_notes,
        remarks=[*data.losses, *piece_remarks(model, fits, data), *remarks],
        estimates=estimates,
        padded=padded,
        whole=Cluster.of(fits, united(fits, model.given), data, places),
    )


def _crowded(fits: Sequence[PieceFit], data: Data) -> Iterator[tuple[str, int]]:
    """The responses of logit pieces that have few people, each with its number of parameters."""
    for fit in fits:
        if isinstance(fit, Explicit) and not len(fit.estimate.cone):
            uses = Counter(name for column in fit.coding.columns for name, _ in column)
            for name in sorted(fit.piece.responses & uses.keys()):
                if is_crowded(data.people(name).min(), uses[name] / (data.sizes[name] - 1)):
                    yield name, uses[name]


def _spanning(effects: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
    """Only intervals of odds ratios are extended, and only those that exist."""
    wanted = (effects["measure"] == "odds ratio") & effects["lower"].notna()
    return effects.assign(
        lower=effects["lower"].mask(wanted & (others["lower"] < effects["lower"]), others["lower"]),
        upper=effects["upper"].mask(wanted & (others["upper"] > effects["upper"]), others["upper"]),
    )


def has_estimates(fit: PieceFit) -> bool:
    return fit.converged and not _is_separated(fit)


def piece_remarks(model: Model, fits: Sequence[PieceFit], data: Data) -> list[str]:
    return [*_failures(fits), *emptiness_notes(fits, data), *_aliased_slopes(model, fits, data)]


def _aliased_slopes(model: Model, fits: Sequence[PieceFit], data: Data) -> Iterator[str]:
    for piece in (fit.piece for fit in fits if isinstance(fit, NormalFit)):
        if names := sorted(piece.continuous & model.given):
            seen, generic = (
                measure(piece, data, data.table.margin, g).rank for g in (model.given, frozenset())
            )
            if seen < generic:
                dependent = next(dependent_columns(names, data), None)
                cause = (
                    f"{listing(dependent)} are linearly dependent"
                    if dependent
                    else f"in some cell {listing(names, last='or')} does not vary freely"
                )
                yield f"Some slopes of {listing(piece.responses)} have no estimate: {cause}."


def _is_separated(fit: PieceFit) -> bool:
    if isinstance(fit, Explicit):
        return bool(len(fit.estimate.cone) and fit.piece.continuous)
    return isinstance(fit, NormalFit) and fit.separated


def _failures(fits: Sequence[PieceFit]) -> Iterator[str]:
    for fit in fits:
        if isinstance(fit, NormalFit) and fit.singular:
            yield no_maximum(fit.piece.normals, fit.singular)
        elif not fit.converged:
            yield (
                f"The fit of {listing(fit.piece.variables)} did not converge, so its figures are "
                "not final. The data are probably too sparse for this model: use a smaller one."
            )
        elif _is_separated(fit):
            piece = fit.piece
            yield (
                f"Separation: {listing(piece.responses - piece.continuous)} is predicted perfectly "
                f"for some people, from {listing(piece.parents)}, so some effects have no finite "
                "estimate. The log likelihood is its upper limit."
            )
