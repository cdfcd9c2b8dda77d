"""The people for whom an effect is found, and the two regressions of the outcome that give it."""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce
from itertools import product
from typing import NamedTuple

import numpy as np

from chaingraph.analysis.exposure.question import Question
from chaingraph.data.dataset import Data
from chaingraph.errors import DataError
from chaingraph.families.protocol import FitSettings
from chaingraph.families.regression import REGRESSION, RegressionFit
from chaingraph.families.workspace import Workspace
from chaingraph.fitting.gaps import unseen_ends
from chaingraph.notes import Note, caution
from chaingraph.search.adaptive.adjusted import Adjusted
from chaingraph.search.adaptive.graph import Nodewise
from chaingraph.search.adaptive.regressand import Regressand
from chaingraph.search.adaptive.selection import AdaptiveSelection
from chaingraph.search.adaptive.terms import TermSet

_ROOM_FOR_PRODUCTS = 0.6  # of the columns that a fit can bear
_PEOPLE_PER_SLOPE = 6  # in the smallest group that has slopes of its own


class OutcomeModels(NamedTuple):
    """`total` has the confounders and the exposure. `direct` has the mediators too."""

    population: Data
    total: RegressionFit
    direct: RegressionFit | None
    nodewise: Nodewise  # without the mediators
    left_out: Sequence[Note]  # on those to whom the regressions would have been extrapolated

    @classmethod
    def of(cls, selection: AdaptiveSelection, question: Question) -> "OutcomeModels":
        exposure, outcome, _, mediators, by, _ = question
        population, left_out = _population(selection, question)
        workspace = Workspace(population)
        groups = [by] if by else []
        without = question._replace(mediators=())
        source = _outcome_regressions(selection, without, workspace)
        regressand = source.nodewise.regressand(outcome)
        terms = source.nodewise.for_all(regressand, [exposure])
        terms |= _products([exposure], groups)
        others = [name for name in terms.rungs if name not in (exposure, by)]
        # An effect that varies between people is averaged rightly only if the model lets it vary.
        terms = _with_products(regressand, terms, [([exposure], others), (groups, others)])
        total = _fitted(source, terms)
        if not mediators:
            return cls(population, total, None, source.nodewise, left_out)
        mediated = _outcome_regressions(selection, question, workspace)
        regressand = mediated.nodewise.regressand(outcome)
        terms |= mediated.nodewise.for_all(regressand, [exposure, *mediators])
        terms |= _products([exposure], mediators)
        terms = _with_products(
            regressand, terms, [(groups, mediators), ([*groups, exposure], mediators)]
        )
        return cls(population, total, _fitted(mediated, terms), source.nodewise, left_out)


def _population(selection: AdaptiveSelection, question: Question) -> tuple[Data, list[Note]]:
    """Return everyone who could have the exposure and the outcome, and whose like have both."""
    data, ends = selection.modelled.data, (question.exposure, question.outcome)
    outside = [gap.rows(data.table) for gap in selection.gaps if gap.name in ends]
    data = data.taking(~np.any(outside, axis=0)) if outside else data
    data, left_out = _within_observed_ranges(data, question)
    # A later variable that tells of the outcome also tells of the outcomes that were lost.
    growths, outcome = selection.stages[-1].nodewise.growths, question.outcome
    later = growths.keys() - set(question.variables)
    is_told = any(
        outcome in growths[n].terms.rungs or n in growths[outcome].terms.rungs for n in later
    )
    data = data.trusting([outcome] if is_told else []).complete(question.variables)
    if (observed := data.observed([question.outcome])) is not None:
        columns = (data.table.columns[name] for name in data.sizes)
        has_observed_like = np.ones(len(observed), bool)
        for column in columns:  # a level at which the outcome is never observed tells nothing
            has_observed_like &= np.isin(column, column[observed])
        data = data.taking(has_observed_like).complete(question.variables)
    for name in filter(None, (*ends, question.by)):
        if data.sizes.get(name) == 1:
            raise DataError(
                f"{name} is {data.levels[name][0]} for everyone who has the other variables.",
                "Leave out the variable that the others lack.",
            )
    return data, left_out


def _within_observed_ranges(data: Data, question: Question) -> tuple[Data, list[Note]]:
    """Leave out the ends of numbers at which the exposure or the outcome is never observed.

    Mediators do not decide who stays, since choosing people by them would bias the effect.
    """
    earlier = [n for n in (*question.confounders, question.exposure) if n not in data.sizes]
    notes = []
    for name, number in product((question.outcome, question.exposure), earlier):
        for end in list(unseen_ends(data, name, [number])):
            assert data.imputations
            # A person whose number was imputed stays or goes with all their copies.
            person, lacking = data.imputations.person, data.imputations.filled[name]
            kept = data.taking(~np.isin(person, person[end.rows(data.table) & lacking]))
            lost, where = data.n - kept.n, end.where(data)
            notes.append(caution("outside the range", [name], where=where, lost=lost, n=data.n))
            data = kept
    return data, notes


def _outcome_regressions(
    selection: AdaptiveSelection, question: Question, workspace: Workspace
) -> Adjusted:
    """Choose the curves and products that predict the outcome, the exposure or a mediator."""
    exposure, outcome, confounders, mediators, by, _ = question
    by_level = [name for name in (exposure, by) if name in workspace.data.sizes]
    rules = replace(
        selection.rules,
        given=frozenset(confounders),
        blocks=tuple(filter(None, [(exposure,), mediators, (outcome,)])),
        shapes={**selection.rules.shapes, **dict.fromkeys(by_level, "curve")},
        dashed=False,  # the answer does not depend on how the graph is drawn
    )
    rows, only = workspace.on(question.variables), [exposure, *mediators, outcome]
    barred = [pair for pair in selection.barred if pair[0] != outcome]
    return Adjusted(outcome, TermSet(), Nodewise.of(rows.data, rules, barred, only), rows)


def _products(first: Sequence[str], others: Iterable[str]) -> TermSet:
    products = (TermSet.of(frozenset([*first, other])) for other in others if first)
    return reduce(operator.or_, products, TermSet())


def _with_products(
    regressand: Regressand, terms: TermSet, wanted: Iterable[tuple[Sequence[str], Sequence[str]]]
) -> TermSet:
    """Add each set of products, if the people suffice for all of it."""
    data = regressand.bank.data
    for first, others in wanted:
        slopes = regressand.bank.width(TermSet.lines(others).segments)
        fewest = min(
            (regressand.on_sample.fewest_at([n]) for n in first if n in data.sizes), default=data.n
        )
        allowed = [
            name for name in others if first and regressand.allows(frozenset([*first, name]))
        ]
        wider = terms | _products(first, allowed)
        has_room = (
            regressand.bank.width(wider.segments)
            <= _ROOM_FOR_PRODUCTS * regressand.fitting_capacity
        )
        if has_room and fewest >= _PEOPLE_PER_SLOPE * slopes:
            terms = wider
    return terms


def _fitted(source: Adjusted, terms: TermSet) -> RegressionFit:
    model = source.regression(terms)
    return REGRESSION.fit(model, source.rows(model), FitSettings(with_test_of_fit=False))
