"""Interaction models under the protocol of families. Their components are their pieces."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import cast

from chaingraph.data.dataset import Data
from chaingraph.errors import ModelError
from chaingraph.families.base import given_margin
from chaingraph.families.conditionals import conditional_terms, regression_on, unordered
from chaingraph.families.covariance import Covariance
from chaingraph.families.effects import locations
from chaingraph.families.interaction.coupled import CoupledDensity
from chaingraph.families.interaction.dimension import measure, nominal_dimension
from chaingraph.families.interaction.estimates import Estimates
from chaingraph.families.interaction.fit import InteractionFit
from chaingraph.families.interaction.linked import LinkedPieces, link_pieces, merge_pieces
from chaingraph.families.interaction.loglinear import Explicit, Saturated
from chaingraph.families.interaction.records import record_interaction, restore_interaction
from chaingraph.families.interaction.remarks import has_estimates, piece_remarks
from chaingraph.families.interaction.saturated import against_saturated
from chaingraph.families.interaction.solvers import (
    PieceFit,
    bounded,
    fit_piece,
    piece_loglik,
    pieces_for,
)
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
from chaingraph.families.pseudo_observations import has_few_events, with_pseudo_observations
from chaingraph.families.workspace import Workspace
from chaingraph.notes import inform
from chaingraph.numerics.solvers.information import Measure
from chaingraph.numerics.tables.condensing import moment_points
from chaingraph.numerics.tables.table import Location, Table
from chaingraph.schema import FitRecord
from chaingraph.structure import collapse
from chaingraph.structure.chain import Step
from chaingraph.structure.model import Model
from chaingraph.structure.names import Variables
from chaingraph.structure.pieces import Piece, pieces
from chaingraph.structure.terms import Term, generated, variance_groups

_MOST_WHOLE_CELLS = 256  # of a model whose parameters EM takes all together


class InteractionFamily(Family[Model, Piece]):
    def fit(self, model: Model, workspace: Workspace, settings: FitSettings) -> InteractionFit:
        data, pieces = workspace.data, self.components(model, workspace.data)
        self.prepare(pieces, data)
        fits = [fit_piece(piece, workspace) for piece in pieces]
        factors = [factor for fit in fits for factor in fit.factors]
        places = locations(data, model.variables)
        parents = model.given & frozenset().union(*(piece.parents for piece in pieces))
        whole = Piece(model.terms, parents, conditional=True)
        fit = InteractionFit(
            model=model,
            variables=data.variables,
            n=data.n,
            loglik=sum(fit.loglik for fit in fits),
            n_params=sum(nominal_dimension(piece, data) for piece in pieces),
            converged=all(map(has_estimates, fits)),
            test=None,
            given_cells=given_margin(data, model.given, factors),
            errors=Covariance.of(data, settings.vcov),
            factors=factors,
            data_remarks=data.remarks,
            remarks=(),
            estimates=Estimates.of(model, fits, data, places),
            whole=LinkedPieces.of(fits, whole, data, places),
        )
        if settings.for_test:
            return fit
        test, untested = against_saturated(
            model, fits, workspace, settings.variance == "heterogeneous"
        )
        remarks = [*data.losses, *piece_remarks(model, fits, data), *untested]
        return _with_pseudo_observations(replace(fit, test=test, remarks=remarks), fits, data)

    def components(self, model: Model, data: Data) -> tuple[Piece, ...]:
        return pieces_for(model, data)

    def dimension(self, component: Piece, data: Data) -> int:
        return nominal_dimension(component, data)

    def maximise(self, component: Piece, workspace: Workspace) -> PieceFit:
        return bounded(fit_piece(component, workspace))

    def loglik(self, component: Piece, workspace: Workspace) -> float:
        return piece_loglik(component, workspace)

    def prepare(self, components: Sequence[Piece], data: Data) -> None:
        data.table.prepare(piece.variables - piece.continuous for piece in components)

    def effort(self, component: Piece, data: Data) -> float:
        rows = 1 + len(data.table) / 2000
        if component.is_saturated and not component.continuous:
            return rows / 5
        if not component.continuous:
            return rows + prod(data.sizes[name] for name in component.variables) / 100
        if len(component.responses) == 1:
            return rows
        cells = prod(data.sizes.get(name, 1) for name in component.responses)
        return rows * (3 + len(component.terms) * cells / 30)

    def nested(self, smaller: Model, larger: Model, data: Data) -> list[Nested]:
        margin = _common_margin(smaller, larger, data)
        smaller, larger = smaller.restrict(margin), larger.restrict(margin)
        normals, zeros = larger.responses & larger.continuous, data.zeros.within(margin, data.sizes)
        both = (piece for model in (smaller, larger) for piece in pieces(model, zeros.scopes))
        if not normals or any(piece.normals and piece.responses - normals for piece in both):
            return [Nested(smaller, larger, smaller)]
        # Both models are a discrete one times regressions on it, and the two are tested apart.
        rest = larger.variables - normals
        low, high = (Model.from_terms(m.terms, rest, m.continuous) for m in (smaller, larger))
        tests = [Nested(low, high, smaller)]
        if (below := smaller.restrict(rest)) != (above := larger.restrict(rest)):
            tests.append(Nested(below, above, below))
        return tests

    def holds(self, model: Model, other: Step, data: Data) -> bool:
        """Say whether the model is a saturated table, which holds every other distribution."""
        return not model.continuous and model.has_term(Term(other.variables))

    def freed_variances(self, smaller: Model, larger: Model) -> Variables:
        squares = (
            Term(t.discrete, (y, y))
            for t in larger.terms
            for y in larger.responses.intersection(t.continuous)
            if len(t.continuous) == 2
        )
        return frozenset().union(*(term.discrete for term in squares if not smaller.has_term(term)))

    def measure(
        self, component: Piece, workspace: Workspace, margins: Margins, given: Variables
    ) -> Measure:
        return measure(component, workspace.data, margins, given)

    def sufficient_margins(self, model: Model, workspace: Workspace) -> Sequence[Table]:
        data, listed = workspace.data, pieces_for(model, workspace.data)
        decomposable = all(piece.is_saturated for piece in listed)
        return [data.table.margin(piece.variables) for piece in listed] if decomposable else []

    def fixed_margins(self, model: Model) -> Model | None:
        return None if model.continuous or model.scored else model

    def conditional(self, model: Model, name: str, data: Data) -> Conditional:
        others, terms = model.variables - {name}, conditional_terms(model, name)
        groups = variance_groups(model.terms, [name])
        return Conditional(regression_on(name, terms, others, data), unordered(data), groups, True)

    def alone(self, model: Model, pair: Variables) -> Model:
        terms = generated([pair], model.continuous, heterogeneous=False)
        return Model.from_terms(terms, model.given & pair, model.continuous)

    def record(self, fit: InteractionFit) -> FitRecord:
        return record_interaction(fit)

    def restore(self, model: Model, record: FitRecord) -> InteractionFit:
        return restore_interaction(model, record)

    def check_incomplete(self, model: Model, data: Data) -> None:
        for name in sorted(model.scored):
            if not data.people(name).any():
                raise ModelError(
                    f"{name} is never observed, so its classes have no order. Leave out score()."
                )

    def added_variables(self, smaller: Model, larger: Model) -> Variables:
        return _added_variables(smaller, larger)

    def margin_of_test(self, smaller: Model, larger: Model, data: Data) -> Variables:
        return _common_margin(smaller, larger, data)

    def groups(
        self,
        model: Model,
        fitted: Sequence[PieceFit],
        data: Data,
        places: Mapping[str, Location],
        whole: bool,
    ) -> list[Group]:
        """Group the pieces. A small model is one group, which gives errors for its moments too."""

        def group(fits: Sequence[PieceFit]) -> Group:
            piece = merge_pieces(fits)
            return Group(piece.variables, lambda rows: LinkedPieces.of(fits, piece, rows(), places))

        if whole and prod(data.sizes.get(name, 1) for name in model.responses) <= _MOST_WHOLE_CELLS:
            return [group(fitted)]
        return list(map(group, link_pieces(model, fitted, data)))

    def fit_incomplete(self, model: Model, step: EmStep) -> InteractionFit:
        fitted = cast("Sequence[tuple[PieceFit, Data]]", step.fitted)
        fits, estimate = [fit for fit, _ in fitted], step.estimate
        if isinstance(estimate, str):
            density = CoupledDensity([], estimate)
        else:
            linked_sets = [
                replace(
                    linked, given_cells=moment_points(linked.parent_rows), known=estimate([linked])
                )
                for linked in cast("Sequence[LinkedPieces]", step.parts)
            ]
            step.register(density := CoupledDensity(linked_sets, estimate(step.parts)))
        if len(density.parts) == 1:
            [whole] = density.parts
        else:
            whole = LinkedPieces.of(
                fits, merge_pieces(fits), step.pooled().complete(model.variables), step.places
            )
            known = "Under EM this model is too large to list its moments. See `mean`."
            whole = replace(whole, given_cells=moment_points(whole.parent_rows), known=known)
        remarks = (note for fit, rows in fitted for note in piece_remarks(model, [fit], rows))
        if step.shared["em"].latent:  # a class's empty margins are told as probabilities of 0
            remarks = (note for note in remarks if note.code != "empty margins")
        return InteractionFit(
            **step.shared,
            converged=all(map(has_estimates, fits)),
            factors=[factor for fit in fits for factor in fit.factors],
            remarks=list(dict.fromkeys(remarks)),
            estimates=Estimates(model, step.shared["variables"], density, step.places, step.zeros),
            whole=whole,
        )


def _with_pseudo_observations(
    fit: InteractionFit, fits: Sequence[PieceFit], data: Data
) -> InteractionFit:
    """Refit with a few people added, if some logit has few events for each parameter."""
    few = dict(_with_few_events(fits, data))
    iterated = bool(few)
    if not few and len(fit.model.responses) == 1:
        few = dict(_saturated_with_few_events(fits[0], data))
    if not few or (rows := with_pseudo_observations(data.table, few)) is None:
        return fit
    possible = rows.mapped(lambda block: block.take(~data.zeros.matches(block)), rows.columns)
    more = Workspace(replace(data, table=possible, design=None))
    refits = [fit_piece(piece_fit.piece, more) for piece_fit in fits]
    return replace(
        fit,
        pseudo=Estimates.of(fit.model, refits, more.data, fit.locations),
        pseudo_effects=iterated,
        remarks=[*fit.remarks, inform("few events", few)] if iterated else fit.remarks,
    )


def _with_few_events(fits: Sequence[PieceFit], data: Data) -> Iterator[tuple[str, int]]:
    """Yield each iteratively fitted response that has few events, and its parameter count."""
    for fit in fits:
        if isinstance(fit, Explicit) and not len(fit.estimate.cone):
            uses = Counter(name for column in fit.coding.columns for name, _ in column)
            for name in sorted(fit.piece.responses & uses.keys()):
                if has_few_events(data.people(name).min(), uses[name] / (data.sizes[name] - 1)):
                    yield name, uses[name]


def _saturated_with_few_events(fit: PieceFit, data: Data) -> Iterator[tuple[str, int]]:
    """Yield a saturated logit's response if events are few, so its intervals match a formula's."""
    if isinstance(fit, Saturated):
        [name], cells = fit.piece.responses, len(fit.given_cells)
        complete = len(fit.table) == cells * data.sizes[name] > cells
        if complete and has_few_events(data.people(name).min(), cells):
            yield name, fit.rank


def _added_variables(smaller: Model, larger: Model) -> Variables:
    return frozenset().union(*(t.variables for t in larger.terms if not smaller.has_term(t)))


def _common_margin(smaller: Model, larger: Model, data: Data) -> Variables:
    """Return the smallest set that holds the terms that differ and onto which both collapse."""
    if extra := [term for term in smaller.terms if not larger.has_term(term)]:
        raise not_nested(smaller, larger, str(min(extra, key=lambda term: term.key)))
    margin = _added_variables(smaller, larger)
    while True:
        grown = margin
        for model in (smaller, larger):
            grown = collapse.hull(model, grown, data.zeros.scopes)
        if grown == margin:
            return margin
        margin = grown


INTERACTION = InteractionFamily()
