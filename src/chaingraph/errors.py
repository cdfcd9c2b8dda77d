"""The errors that users see, and the wording that they share."""

import difflib
from collections.abc import Collection, Hashable, Iterable
from numbers import Integral

_HASHABLE = (str, bool, Hashable)  # `isinstance` is quicker for a plain type, so those come first


class Error(Exception):
    """The input has a mistake. The message says what was found and what to do.

    Where the `remedy` is given apart, a note can quote the `finding` without it.
    """

    def __init__(self, finding: str = "", remedy: str = "") -> None:
        super().__init__(f"{finding} {remedy}" if remedy else finding)
        self.finding = finding


class DataError(Error):
    """The data cannot be read, or cannot support the model."""


class PerfectFitError(DataError):
    """Some continuous `variables` are an exact function of others."""

    def __init__(
        self, finding: str, remedy: str = "", variables: frozenset[str] = frozenset()
    ) -> None:
        super().__init__(finding, remedy)
        self.variables = variables


class NoDesignTestError(DataError):
    """The clusters of a design do not show how the effects under test vary."""


class SourceError(DataError):
    """Rows that were left where they are can no longer be read as they were."""


class ModelError(Error):
    """The model, the order or an option is wrong."""


class NoEmError(ModelError):
    """EM cannot fit the model, although multiple imputation can."""


class TooLargeError(Error):
    """The work would need a table too large to hold."""


class ModelWarning(UserWarning):
    """The model text is valid but probably does not say what was meant."""


def listing(items: Iterable[object], most: int = 12, last: str = "and") -> str:
    """Join items as prose does: "a, b and c". Sets are sorted, and long lists cut short."""
    words = [str(item) for item in items]
    if isinstance(items, set | frozenset):
        words.sort()
    if len(words) > most:
        words[most:] = [f"{len(words) - most:,} more"]
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def counted(number: float, singular: str, plural: str = "") -> str:
    """A number with its noun: "1 row", "2,000 rows"."""
    return f"{number:,.0f} {singular if number == 1 else plural or singular + 's'}"


def suggestion(name: object, known: Collection[object]) -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    by_spelling = {str(other).casefold(): other for other in sorted(known, key=str)}
    spelling = str(name).casefold()
    near = difflib.get_close_matches(spelling, by_spelling, n=1)
    near = near or [other for other in by_spelling if other.startswith(spelling)]
    if near:
        return f"Did you mean {by_spelling[near[0]]!r}?"
    return f"Choose from {listing(known, last='or')}."


def is_among(value: object, choices: Collection[object]) -> bool:
    return isinstance(value, _HASHABLE) and value in tuple(choices)


def check_choice(option: str, value: object, choices: Collection[object]) -> None:
    """Refuse an option's value unless it is one of its choices."""
    if not is_among(value, choices):
        raise ModelError(f"There is no {option} {value!r}. {suggestion(value, choices)}")


def checked_seed(seed: int | None) -> int:
    """The seed, which is 0 by default so that results repeat."""
    if seed is not None and (not isinstance(seed, Integral) or seed < 0):
        raise ModelError(f"A seed is a whole number, 0 or more, not {seed!r}.")
    return int(seed or 0)
