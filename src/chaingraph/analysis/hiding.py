"""Levels that may be people's names, which a report or JSON must not pass on."""

import re
from collections.abc import Callable, Iterable
from functools import partial

from chaingraph.data.dataset import Data
from chaingraph.data.variable import Variable

_MOST_LEVELS_NAMED = 15
_SHORTEST_NAME = 3


def hiding(data: Data) -> Callable[[str], str]:
    """Return a function that numbers, in any text, the levels of variables that have very many."""
    crowded = (v for v in data.variables.values() if len(v.labels) > _MOST_LEVELS_NAMED)
    return numbering(data, (variable for variable in crowded if not variable.ordinal))


def numbering(data: Data, crowded: Iterable[Variable]) -> Callable[[str], str]:
    """Return a function that numbers, in any text, the levels of these variables."""
    numbers = {
        level: f"no. {place}"
        for variable in crowded
        for place, level in enumerate(variable.labels, start=1)
        if isinstance(level, str) and len(level) >= _SHORTEST_NAME and level not in data.variables
    }
    if not numbers:
        return str
    longest_first = "|".join(map(re.escape, sorted(numbers, key=len, reverse=True)))
    pattern = re.compile(rf"(?<!\w)(?:{longest_first})(?!\w)")
    return partial(pattern.sub, lambda match: numbers[match[0]])


def hidden_in(value: object, hide: Callable[[str], str]) -> object:
    """Return plain data with the text hidden, in keys too."""
    if isinstance(value, dict):
        return {hide(key): hidden_in(item, hide) for key, item in value.items()}
    if isinstance(value, list):
        return [hidden_in(item, hide) for item in value]
    return hide(value) if isinstance(value, str) else value
