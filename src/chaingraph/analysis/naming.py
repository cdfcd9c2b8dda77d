"""Options that name one variable."""

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.errors import ModelError
from chaingraph.fitting.resolve import columns_of
from chaingraph.structure.names import read_names

_MOST_GROUPS = 15


def one_name(data: Data, text: object, option: str) -> str:
    if text is None:
        raise ModelError(f"`{option}` is needed too.", "Name a variable.")
    if not isinstance(text, str) or len(names := read_names([text], columns_of(data))) != 1:
        raise ModelError(f"`{option}` is the name of one variable, not {text!r}.")
    return names[0]


def check_groups(data: Data, name: str) -> None:
    """Refuse a variable unless it divides the people into a few groups."""
    if not 2 <= np.count_nonzero(data.people(name) if name in data.sizes else ()) <= _MOST_GROUPS:
        raise ModelError(
            f"`by` needs a discrete variable of 2 to {_MOST_GROUPS} groups, which {name} is not.",
            "Declare it discrete if it has few values, or else cut it into classes.",
        )
