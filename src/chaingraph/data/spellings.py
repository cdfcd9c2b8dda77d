"""Levels that differ only in case or spacing."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from chaingraph.data.variable import Level, folded


def alike(people: Mapping[Level, float]) -> Iterator[list[Level]]:
    """Yield each group of levels that differ only in case or spacing, the commonest first."""
    groups = defaultdict(list)
    for level in people:
        groups[folded(level)].append(level)
    for group in groups.values():
        if len(group) > 1:
            yield sorted(group, key=lambda level: (-people[level], str(level)))


def are_slips(group: list[Level]) -> bool:
    """Say whether these spellings are plainly of one word.

    In genotypes such as Aa, and in codes of one letter, a difference of case may be meant.
    """
    spellings = {"".join(str(level).split()).rstrip(".") for level in group}
    letters = folded(group[0])
    return len(spellings) == 1 or not (
        len(letters) < 2 or re.fullmatch(r"((\w)\W?\2\W?)+", letters)
    )
