"""Levels that may be people's names, which a report, a table or JSON must not pass on.

There are two rules, because hiding has two prices. A report quotes levels only in passing, so it
loses little by numbering them, and does so for every variable that `has_many_names`. A paper's
table exists to list the levels, fifty states among them, so it withholds only those of a variable
that `is_nearly_all_different`.

Words are replaced in the finished text. A numeric code cannot be told from a figure there, so it is
replaced before any text is made, by `with_codes_numbered`.
"""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from functools import partial
from typing import Any, TypeVar, cast

from chaingraph.data.dataset import Data
from chaingraph.data.variable import Level, Variable
from chaingraph.families.effects import EffectKey, Versus
from chaingraph.notes import Note, inform
from chaingraph.results import Result

_MOST_LEVELS_NAMED = 15
_SEVERAL, _MANY = 10, 20  # levels
_FIGURE = r"[-\d.,%]{0,6}"
# Initials and small words are also words of our own sentences, in which they end no phrase.
_COMMON_WORD = r"\w{1,2}|[a-z]+"
_END_OF_PHRASE = r"(?=$|[^\w\s]| \(| (?:vs|to|and|or|rather|for all)\b)"
Held = TypeVar("Held")
Numbers = Mapping[str, Mapping[Level, str]]  # for each variable, what stands for each code


def has_many_names(variable: Variable) -> bool:
    """Say whether a variable has so many levels that each may stand for someone."""
    return not variable.ordinal and len(variable.labels) > _MOST_LEVELS_NAMED


def _with_many_names(variables: Mapping[str, Variable]) -> list[str]:
    return [name for name, variable in variables.items() if has_many_names(variable)]


def is_nearly_all_different(data: Data, name: str) -> bool:
    """Say whether the levels of a variable may be the names of people, or their own words."""
    variable, people = data.variables[name], data.n - data.missing(name)
    levels = len(variable.labels)
    if levels <= 2 or (variable.ordinal and levels <= _SEVERAL):
        return False
    if data.design and "cluster" in data.design.columns:
        clusters = data.design.size.clusters
        if levels >= _SEVERAL and 0.9 * clusters < levels <= clusters:
            return True  # in a panel, a name comes once for each visit
    return people < levels * (5 if levels >= _MANY else 2)


def withholding(remarks: Iterable[Note], data: Data, names: Sequence[str]) -> list[Note]:
    """Return notes that quote no level of these variables, and one that says why."""
    hide = _numbering(data.variables, names)

    def hidden(value: Any) -> Any:
        if isinstance(value, Note):
            return replace(value, figures={key: hidden(x) for key, x in value.figures.items()})
        if isinstance(value, list):
            return list(map(hidden, value))
        return hide(value) if isinstance(value, str) else value

    remarks = with_codes_numbered(list(remarks), _code_numbers(data.variables, names))
    return [*map(hidden, remarks), *([inform("levels withheld", names)] if names else [])]


def hiding(variables: Mapping[str, Variable]) -> Callable[[str], str]:
    """Return a function that numbers, in any text, the levels of variables that have very many."""
    return _numbering(variables, _with_many_names(variables))


def _numbering(variables: Mapping[str, Variable], private: Collection[str]) -> Callable[[str], str]:
    """Return a function that numbers, in any text, the levels that only these variables have."""
    others = (variable for name, variable in variables.items() if name not in private)
    public = {*variables, *(level for variable in others for level in variable.labels)}
    numbers = {
        level: f"no. {place}"
        for name in private
        for place, level in enumerate(variables[name].labels, start=1)
        if isinstance(level, str) and level not in public and not _is_code(level)
    }
    if not numbers:
        return str
    longest_first = "|".join(
        re.escape(level) + (_END_OF_PHRASE if re.fullmatch(_COMMON_WORD, level) else "")
        for level in sorted(numbers, key=len, reverse=True)
    )
    pattern = re.compile(rf"(?<!\w)(?:{longest_first})(?!\w)")
    return partial(pattern.sub, lambda match: numbers[match[0]])


def hidden_in(value: object, hide: Callable[[str], str]) -> object:
    """Return plain data with the text hidden, in keys too."""
    if isinstance(value, dict):
        return {hide(key): hidden_in(item, hide) for key, item in value.items()}
    if isinstance(value, list):
        return [hidden_in(item, hide) for item in value]
    return hide(value) if isinstance(value, str) else value


def code_numbers(variables: Mapping[str, Variable]) -> Numbers:
    """Return what stands for each numeric code of the variables that have very many levels."""
    return _code_numbers(variables, _with_many_names(variables))


def _code_numbers(variables: Mapping[str, Variable], private: Collection[str]) -> Numbers:
    places = {name: enumerate(variables[name].labels, start=1) for name in private}
    numbers = {
        name: {level: f"no. {place}" for place, level in levels if _is_code(level)}
        for name, levels in places.items()
    }
    return {name: codes for name, codes in numbers.items() if codes}


def _is_code(level: Level) -> bool:
    return not isinstance(level, str) or bool(re.fullmatch(_FIGURE, level))


def with_codes_numbered(value: Held, numbers: Numbers) -> Held:
    """Return a copy in which the variables, effects and notes have numbers in place of codes."""

    def level_of(name: str, level: Level) -> Level:
        return numbers.get(name, {}).get(level, level)

    def figure_of(note: Note, key: str) -> Any:
        figure = note.figures[key]
        if key not in ("level", "levels"):
            return numbered(figure)
        # A code that nobody has is no longer a level, and so has no number.
        owner = note.figures.get("other") or next(iter(note.variables), "")
        if (codes := numbers.get(owner)) is None:
            return figure
        shown = [
            codes.get(level, "a code") if _is_code(level) else level
            for level in (figure if isinstance(figure, list) else [figure])
        ]
        return shown if isinstance(figure, list) else shown[0]

    def numbered(held: Any) -> Any:
        match held:
            case Variable(name=name) if name in numbers:
                return replace(held, levels=tuple(level_of(name, level) for level in held.labels))
            case EffectKey(variable=name, contrast=contrast):
                if isinstance(contrast, Versus):
                    contrast = Versus(*(level_of(name, level) for level in contrast))
                where = (at._replace(value=level_of(at.name, at.value)) for at in held.where)
                return held._replace(contrast=contrast, where=tuple(where))
            case Note():
                return replace(held, figures={key: figure_of(held, key) for key in held.figures})
            case dict():
                return {key: numbered(item) for key, item in held.items()}
            case list() | tuple():
                return getattr(held, "_make", type(held))(map(numbered, held))
            case Result() if is_dataclass(held):
                return replace(
                    held, **{f.name: numbered(getattr(held, f.name)) for f in fields(held)}
                )
        return held

    return cast(Held, numbered(value)) if numbers else value
