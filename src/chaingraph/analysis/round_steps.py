"""The effect of a number for a round step, such as 10 years, in place of one unit."""

from collections.abc import Mapping
from math import floor, log10

from chaingraph.families.effects import Effect, PerStep
from chaingraph.numerics.tables.table import Location


def per_step(effect: Effect, places: Mapping[str, Location]) -> Effect:
    """Return an effect for a round step, unless it is the slope of a curve at one point.

    A curve leaves its tangent within such a step.
    """
    key = effect.key
    if any(held.name == key.variable for held in key.where):
        return effect
    return scaled_to_step(effect, places)


def scaled_to_step(effect: Effect, places: Mapping[str, Location]) -> Effect:
    """Return an effect per unit as that of a round step near the variable's standard deviation."""
    key, place = effect.key, places.get(effect.key.variable)
    if not (isinstance(key.contrast, PerStep) and place and place.spread):
        return effect
    power = 10.0 ** floor(log10(place.spread))
    step = min((1, 2, 5, 10), key=lambda k: abs(log10(k * power / place.spread))) * power
    value, se, low, high = (step * figure for figure in effect[1:5])
    return Effect(key._replace(contrast=PerStep(step)), value, se, low, high, *effect[5:])
