"""Whole numbers that label units, such as schools or counties, and do not measure anything."""

import re

import numpy as np

from chaingraph.numerics.arrays import Floats
from chaingraph.numerics.groups import sums

# These words are seldom the name of anything but a unit.
_UNITS = (
    "county|cnty|district|tract|province|prefecture|municipality|commune|region|country"
    "|site|stratum|strata|interviewer"
)
# These are units unless their values thin out at an end, as those of a measurement do.
_LIKELY_UNITS = "cent(er|re)|firm|herd|batch|cluster|village"
# These may also name years of school, visits to a clinic, the size of a family or a score.
_UNITS_OR_QUANTITIES = (
    "school|sch|class|classroom|teacher|clinic|hospital|hosp|ward|doctor|physician|state"
    "|city|town|community|neighbou?rhood|family|household|litter|farm|plot|store|team|judge|rater"
    "|company|industry|institution|occupation|occ|subject|subj|patient|participant|respondent"
    f"|student|{_LIKELY_UNITS}"
)
# Hours of practice from 1 to 20 look just like codes, so that word needs "code" or the like.
_ANY_UNIT = f"{_UNITS}|{_UNITS_OR_QUANTITIES}|practice|dist|prov|vill|inst|ind|hh|fam"
_ROLE = "(study|trial|home|birth|residence)?"
_CODE = (
    rf"{_ROLE}({_UNITS}|({_ANY_UNIT})(id|no|nr|code))"
    r"|[a-z]*fips?(code)?|(zip|naics|sic|isco)(code)?|([a-z]|post|postal|area)code|geoid"
)
_CODE_OR_QUANTITY = rf"{_ROLE}({_UNITS_OR_QUANTITIES}|({_ANY_UNIT})num(ber)?)"
_MOST_YEARS = 30  # of school, or of anything else that is counted in small numbers
_FULL = 0.8  # the share of its steps that a run of numbers fills
_MOST_SKIPPED = 3  # codes that may be absent from the start of a run
_FEWEST_MEMBERS = 3  # of the average unit, for the shape of the distribution to show


def are_unit_codes(name: str, numbers: Floats, people: Floats) -> bool:
    """Say whether the numbers of a column are labels. `people` counts those who have each.

    The name must say so. Where it could also name a quantity, the values must be unlike one.
    """
    letters = re.sub(r"[\W_]|\d+$", "", name.casefold())
    is_code = re.fullmatch(_CODE, letters)
    if not (is_code or re.fullmatch(_CODE_OR_QUANTITY, letters)):
        return False
    if numbers.min() < 0 or (numbers % 1).any():
        return False
    values, place = np.unique(numbers, return_inverse=True)
    if is_code:
        return True
    if not re.fullmatch(rf"{_ROLE}({_LIKELY_UNITS})", letters) and _spans_a_scale(values):
        return False
    return not _thins_out(values, sums(place, people, len(values)))


def _spans_a_scale(values: Floats) -> bool:
    """Say whether these sorted, distinct numbers have the range of a count or a measurement."""
    return bool(values[-1] <= _MOST_YEARS and values[0] != 1) or _is_run_of_a_scale(values)


def _thins_out(values: Floats, people: Floats) -> bool:
    """Say whether these sorted, distinct numbers are spread as a count or a measurement might be.

    A quantity grows rare towards one of its ends, but the size of a unit owes nothing to its code.
    """
    are_large_and_shared = values[0] >= 100 and people.min() > 1
    are_evenly_numbered = people.min() == people.max() and np.median(np.diff(values)) == 1
    if are_large_and_shared or are_evenly_numbered:
        return False
    if people.mean() < _FEWEST_MEMBERS:
        return True
    fifth = max(len(values) // 5, 2)
    return bool(min(people[:fifth].mean(), people[-fifth:].mean()) < people.mean() / 2)


def _is_run_of_a_scale(values: Floats) -> bool:
    """Say whether the numbers run evenly, but not as units are numbered.

    Units are numbered one by one, from 0, 1 or a round hundred.
    """
    if len(values) < 2:
        return False
    steps = np.diff(values)
    is_run = not (steps % steps.min()).any() and len(steps) >= _FULL * steps.sum() / steps.min()
    return bool(is_run and (steps.min() > 1 or values[0] % 100 > _MOST_SKIPPED))
