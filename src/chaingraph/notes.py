"""What the reader of a result must be told, as values. `report/` turns them into sentences."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any


class Severity(StrEnum):
    INFORMATION = "information"  # says what was done
    CAUTION = "caution"  # casts doubt on some figures
    UNSAFE = "unsafe"  # the figures themselves cannot be relied on


@dataclass(frozen=True)
class Note:
    """One thing to tell the reader.

    Attributes:
        code: The kind of note, which names its sentence in `report/sentences/`.
        severity: How much it matters.
        variables: The variables that it is about.
        figures: Numbers, names, other notes and lists of those, which the sentence quotes.
    """

    code: str
    severity: Severity = Severity.INFORMATION
    variables: tuple[str, ...] = ()
    figures: Mapping[str, Any] = field(default_factory=dict, hash=False)


def inform(code: str, variables: Iterable[str] = (), /, **figures: object) -> Note:
    """Make a note that says what was done."""
    return _note(code, Severity.INFORMATION, variables, figures)


def caution(code: str, variables: Iterable[str] = (), /, **figures: object) -> Note:
    """Make a note that casts doubt on some figures."""
    return _note(code, Severity.CAUTION, variables, figures)


def unsafe(code: str, variables: Iterable[str] = (), /, **figures: object) -> Note:
    """Make a note that says that the figures cannot be relied on."""
    return _note(code, Severity.UNSAFE, variables, figures)


def _note(
    code: str, severity: Severity, variables: Iterable[str], figures: Mapping[str, object]
) -> Note:
    settled = {name: _settled(value) for name, value in figures.items()}
    return Note(code, severity, tuple(_settled(variables)), settled)


def _settled(value: Any) -> Any:
    """Turn collections into lists, with sets sorted, so that equal notes compare as equal."""
    if isinstance(value, set | frozenset):
        value = sorted(value)
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [_settled(item) for item in value]
    return value
