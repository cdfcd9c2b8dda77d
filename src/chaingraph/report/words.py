"""The user's own words: the labels of the variables, and what the rows are."""

import re
from collections import Counter
from collections.abc import Callable, Mapping

from chaingraph.results import ROWS

_LONGEST_LABEL = 45  # characters; the wording of a whole question would swamp a sentence
_FOR_THINGS = {", who ": ", which ", " who ": " that ", "everyone": "all", "anyone": "any"}


def unshared(labels: Mapping[str, str]) -> dict[str, str]:
    """Leave out the labels that several variables share, which would not tell them apart."""
    uses = Counter(labels.values())
    return {name: label for name, label in labels.items() if uses[label] == 1}


def called(labels: Mapping[str, str]) -> Callable[[str], str]:
    """Return what gives a variable's label, if it has a short one of its own, or else its name."""
    short = {n: text for n, text in unshared(labels).items() if len(text) <= _LONGEST_LABEL}
    return lambda name: short.get(name, name)


def of_rows(text: str) -> str:
    """Put the word for the rows into text of our own, before any of the user's goes into it."""
    if (word := ROWS.get()) is None:
        return text
    one, _, many = word.rpartition("/")
    one = one or re.sub("s$", "", re.sub("ies$", "y", many))
    words = {"People": many.capitalize(), "people": many, "person": one, **_FOR_THINGS}
    # A name in braces is that of a figure.
    pattern = rf"(?<![{{\w])(?:{'|'.join(w for w in words if w.isalpha())})\b|,? who "
    return re.sub(pattern, lambda match: words[match[0]], text)
