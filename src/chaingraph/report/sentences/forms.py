"""The forms that a sentence may take. `wording.py` explains the formats within one."""

from collections.abc import Callable, Mapping
from typing import Any

Figures = Mapping[str, Any]


# Where the wording depends on the figures, a function picks the template and adds to them.
Chosen = tuple[str, dict[str, object]]


Sentence = str | Callable[[Figures], Chosen]


def looked_up(template: str, name: str, words: Mapping[str, object]) -> Sentence:
    """Make a sentence in which one figure is replaced by its words."""
    return lambda figures: (template, {name: words[figures[name]]})
