"""Lining up two models step by step, and checking that one lies within the other."""

from collections.abc import Sequence

from chaingraph.data.dataset import Data
from chaingraph.errors import ModelError, listing
from chaingraph.families.protocol import Nested
from chaingraph.families.registry import family_of
from chaingraph.structure.chain import (
    AnyModel,
    Chain,
    Step,
    conditioned_step,
    regressions_of,
    steps_of,
)
from chaingraph.structure.dashed import CovarianceGraph
from chaingraph.structure.regression import Regression


def paired_steps(smaller: AnyModel, larger: AnyModel, data: Data) -> list[tuple[Step, Step]]:
    """Return the steps of both models, with the same responses and, if they can be, one family."""
    if unshared := smaller.responses ^ larger.responses:
        raise ModelError(
            f"Only one of the models has {listing(unshared)} as a response, so their likelihoods "
            "are of different data. Put it in both, if only as a term of its own."
        )
    continuous, ordinal = frozenset(data.continuous), frozenset(data.ordinal)
    given = smaller.given | larger.given
    smaller, larger = _in_blocks_of(smaller, larger), _in_blocks_of(larger, smaller)
    models: Sequence[AnyModel] = smaller, larger
    if [s.responses for s in steps_of(smaller)] != [s.responses for s in steps_of(larger)]:
        for step in (*steps_of(smaller), *steps_of(larger)):
            family_of(step).check_comparable(step)
        first, second = (
            Chain.from_steps(
                [conditioned_step(s, given, continuous) for s in steps_of(m)], continuous, ordinal
            )
            for m in models
        )
        models = _in_one_order(first, second)
    pairs = []
    for both in zip(*map(steps_of, models), strict=True):
        low, high = (family_of(step).given_also(step, given, continuous) for step in both)
        for step in (low, high) if low != high else ():
            family_of(step).check_comparable(step)
        pairs.append(_in_one_family(low, high, data))
    return pairs


def independent_tests(smaller: Step, larger: Step, data: Data) -> list[Nested]:
    """Split the test of two of `paired_steps`. Raise unless the first lies within the second."""
    if family_of(smaller) is family_of(larger):
        return family_of(larger).nested(smaller, larger, data)
    return [Nested(smaller, larger, smaller)]


def _in_blocks_of(model: AnyModel, other: AnyModel) -> AnyModel:
    """Return the model with its regressions as joint responses, where the other has them so."""
    steps = list(steps_of(model))
    for block in (step.responses for step in steps_of(other) if isinstance(step, CovarianceGraph)):
        places = [place for place, step in enumerate(steps) if step.responses <= block]
        run = steps[places[0] : places[-1] + 1] if places else []
        regressions = [regression for step in run for regression in regressions_of(step)]
        if (
            len(run) > 1
            and all(isinstance(step, Regression | CovarianceGraph) for step in run)
            and frozenset[str]().union(*(step.responses for step in run)) == block
            and not any(regression.predictors & block for regression in regressions)
        ):
            lines = [line for s in run if isinstance(s, CovarianceGraph) for line in s.lines]
            joined = CovarianceGraph.from_regressions(regressions, lines, run[0].given)
            steps[places[0] : places[-1] + 1] = [joined]
    if isinstance(model, Chain) and len(steps) < len(model.steps):
        return Chain.from_steps(steps, model.continuous, model.ordinal)
    return model


def _in_one_family(smaller: Step, larger: Step, data: Data) -> tuple[Step, Step]:
    if family_of(smaller) is family_of(larger):
        return smaller, larger
    continuous, ordinal = frozenset(data.continuous), frozenset(data.ordinal)
    low, high = (step.as_interaction(continuous, ordinal) for step in (smaller, larger))
    if low and high:
        given = low.given | high.given
        return conditioned_step(low, given, continuous), conditioned_step(high, given, continuous)
    outer = high or larger
    if family_of(outer).holds(outer, smaller, data) and family_of(smaller).has_likelihood(
        smaller, data
    ):
        return smaller, outer
    raise ModelError(
        f"{smaller} is not known to lie within {larger}, which is of another family. Write both "
        "models as regressions, or fit both and compare their AIC."
    )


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
