"""Lining up two models step by step, and checking that one lies within the other."""

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.errors import ModelError, listing
from chaingraph.families.design import Design
from chaingraph.fitting.resolve import AnyModel, steps_of
from chaingraph.fitting.scoring import Scored
from chaingraph.numerics.basis import Basis
from chaingraph.structure import collapse
from chaingraph.structure.chain import Chain, conditioned_step
from chaingraph.structure.latent import LatentNormal
from chaingraph.structure.model import Model
from chaingraph.structure.names import Variables
from chaingraph.structure.regression import Regression


def paired_steps(smaller: AnyModel, larger: AnyModel, data: Data) -> list[tuple[Scored, Scored]]:
    """The steps of both models, with the same responses, the same given variables and one form."""
    if unshared := smaller.responses ^ larger.responses:
        raise ModelError(
            f"Only one of the models has {listing(unshared)} as a response, so their likelihoods "
            "are of different data. Put it in both, if only as a term of its own."
        )
    continuous, ordinal = frozenset(data.continuous), frozenset(data.ordinal)
    given = smaller.given | larger.given
    first, second = (
        Chain.from_steps(
            [conditioned_step(s, given, continuous) for s in steps_of(m)], continuous, ordinal
        )
        for m in (smaller, larger)
    )
    if first.blocks != second.blocks:
        first, second = _in_one_order(first, second)
    pairs = []
    for low, high in zip(first.steps, second.steps, strict=True):
        if isinstance(low, LatentNormal) or isinstance(high, LatentNormal):
            if low != high or first == second:
                raise ModelError(
                    "Latent normal models are not compared by likelihood ratio. Fit one, and use "
                    "its `test_zeros`."
                )
            continue
        pair = low, high
        if isinstance(pair[0], Model) != isinstance(pair[1], Model):
            pair = (
                _as_interaction(pair[0], continuous, ordinal),
                _as_interaction(pair[1], continuous, ordinal),
            )
        pairs.append(pair)
    return pairs


def common_margin(smaller: Model, larger: Model, data: Data) -> Variables:
    """The smallest set that holds every term in which they differ and onto which both collapse."""
    if extra := [term for term in smaller.terms if not larger.has_term(term)]:
        raise _not_nested(smaller, larger, str(min(extra, key=lambda term: term.key)))
    margin = frozenset().union(*(t.variables for t in larger.terms if not smaller.has_term(t)))
    while True:
        grown = margin
        for model in (smaller, larger):
            grown = collapse.hull(model, grown, data.zeros.scopes)
        if grown == margin:
            return margin
        margin = grown


def check_nested(smaller: Regression, larger: Regression, data: Data) -> None:
    """Refuse regressions unless the columns of one span those of the other."""
    default = "identity" if smaller.responses & set(data.continuous) else "logit"
    if smaller.response != larger.response or (smaller.link or default) != (larger.link or default):
        raise ModelError(
            f"{smaller!r} and {larger!r} differ in their link or in the scale of the response, so "
            "neither lies within the other. Fit both, and compare their AIC."
        )
    if default == "logit" and "ls" in (smaller.method, larger.method):
        raise ModelError("A likelihood ratio test needs maximum likelihood. Use method='ml'.")
    designs = [Design.of(model, data.variables) for model in (larger, smaller)]
    both = Design([*designs[0].columns, *designs[1].columns], [], [])
    basis = Basis.of_triangle(both.triangle(data.table))
    own = len(designs[0].names)
    if extra := np.flatnonzero(basis.transform[own:, : basis.rank].any(axis=1)).tolist():
        raise _not_nested(smaller, larger, designs[1].terms[extra[0]])


def _in_one_order(first: Chain, second: Chain) -> tuple[Chain, Chain]:
    joints = first.as_loglinear(), second.as_loglinear()
    if joints[0] and joints[1]:
        return Chain.from_steps([joints[0]]), Chain.from_steps([joints[1]])
    if joints[0] and (reordered := joints[0].as_chain(second.blocks)):
        return reordered, second
    if joints[1] and (reordered := joints[1].as_chain(first.blocks)):
        return first, reordered
    raise ModelError(
        f"{first} and {second} cannot be written as chains with the same blocks, so they cannot be "
        "compared step by step. Use one order for both, or fit both and compare their AIC."
    )


def _as_interaction(step: Scored, continuous: Variables, ordinal: Variables) -> Model:
    model = step if isinstance(step, Model) else step.as_interaction(continuous, ordinal)
    if model is None:
        raise ModelError(f"{step} is not an interaction model. Write both models as regressions.")
    return model


def _not_nested(smaller: Scored, larger: Scored, term: str) -> ModelError:
    return ModelError(
        f"The models are not nested: {smaller} has the term {term}, which {larger} lacks. "
        "Give the smaller model first. If neither lies within the other, compare their AIC."
    )
