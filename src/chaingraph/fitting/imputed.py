"""Fitting a model that has no EM to incomplete rows, by multiple imputation."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from chaingraph.data.dataset import Data
from chaingraph.errors import NoEmError
from chaingraph.families.base import Fit
from chaingraph.families.model_matrix import ModelMatrix
from chaingraph.families.protocol import FitSettings
from chaingraph.families.registry import family_of
from chaingraph.families.workspace import Workspace
from chaingraph.fitting.chained import with_imputations
from chaingraph.fitting.complete import fit_resolved
from chaingraph.fitting.congenial import Curved
from chaingraph.structure.chain import AnyModel, steps_of
from chaingraph.structure.expressions import Expression
from chaingraph.structure.wilkinson import Product

_SEED = 0
_LINES = ("score", "log", "log2", "log10", "log1p")


def fit_imputed(model: AnyModel, data: Data, settings: FitSettings) -> Fit[Any]:
    """Fit a model to several completed copies of the data, and pool them by Rubin's rules."""
    for step in steps_of(model):
        with suppress(NoEmError):  # any other refusal holds for imputation too
            family_of(step).check_incomplete(step, data)
    data = data.in_memory(model.variables).complete((), model.variables)
    final = steps_of(model)[-1].responses
    last = min(final) if len(final) == 1 else None
    curved = list(_curved_regressions(model, data))
    completed = with_imputations(data, model.variables, _SEED, curved, last)
    if completed.imputations:
        # A response may be lost according to a later variable, which its own step omits. So its
        # imputed values are analysed too, as EM would.
        completed = completed.trusting(model.responses - {last} - completed.imputations.impossible)
    return fit_resolved(model, Workspace(completed), settings)


def _curved_regressions(model: AnyModel, data: Data) -> Iterator[Curved]:
    """Yield the regressions whose curves or products the imputations must agree with."""
    for step in steps_of(model):
        # Within a block each response is given only those before it, so that no term counts twice.
        later = set(step.responses)
        for name in sorted(step.responses):
            later.remove(name)
            regression = family_of(step).conditional(step, name, data).regression
            curved = regression.with_terms(
                term
                for term in regression.free_terms
                if all(later.isdisjoint(factor.variables) for factor in term)
            )
            is_straight = all(map(_is_line, curved.terms)) or data.sizes.get(name) == 1
            if not is_straight and any(map(data.missing, curved.variables)):
                lines = [term for term in curved.terms if term and _is_line(term)]
                others = sorted(curved.predictors - curved.with_terms(lines).predictors)
                straight = curved.with_terms([(), *lines, *((Expression.of(n),) for n in others)])
                matrices = (ModelMatrix.of(each, data.variables) for each in (straight, curved))
                yield Curved(name, *matrices)


def _is_line(term: Product) -> bool:
    """Say whether the draws already agree with a term. A skewed number is drawn as its log."""
    return len(term) < 2 and all(f.variable is not None or f.operator in _LINES for f in term)
