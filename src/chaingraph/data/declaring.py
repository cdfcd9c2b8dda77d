"""What the options of `read` say about each column."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import pandas as pd

from chaingraph.data.dataset import Data
from chaingraph.data.files.raw import Raw
from chaingraph.data.values import Declaration
from chaingraph.data.variable import Variable, as_level
from chaingraph.data.zeros import Zeros
from chaingraph.errors import DataError, counted, listing, suggestion
from chaingraph.notes import inform
from chaingraph.numerics.tables.table import Table

Columns = str | Iterable[str]
# `weight` and `wt` alone are usually a body's, and `strata` alone may be those of a table.
_DESIGN_NAMES = {
    "weights": r"(p|sampling|survey|svy|design)[\W_]?(weights?|wgt|wt)|sample[\W_]?weights?"
    r"|wt(mec|int|saf)(\dyr|prp)|wtssall|wtssps|(d|psp|an)w(eight|ght)|_llcpwt|h?v005"
    r"|(fi?na?l|per|pers|samp|hh)[\W_]?(wgt|wt)|final[\W_]?weight",
    "strata": r"sdmvstra|vstrat|_ststr",
    "cluster": r"_?psu|sdmvpsu|vpsu",
}
DesignColumn = str | Literal[False] | None
Levels = Mapping[str, Sequence[Any]]
Ordinal = Mapping[str, Sequence[Any] | None] | Columns  # numbers need no list of levels


def checked_orders(levels: Levels | None, ordinal: Ordinal | None) -> dict[str, dict[str, Any]]:
    if isinstance(ordinal, str):
        ordinal = [name.strip() for name in ordinal.split(",") if name.strip()]
    if isinstance(ordinal, list | tuple | set) and all(isinstance(name, str) for name in ordinal):
        ordinal = dict.fromkeys(ordinal)
    checked = {}
    for option, orders in {"levels": levels, "ordinal": ordinal}.items():
        orders = {} if orders is None else orders
        if not isinstance(orders, Mapping) or any(
            isinstance(o, str | set) or not isinstance(o, Iterable) or not list(o)
            for o in orders.values()
            if o is not None or option == "levels"
        ):
            raise DataError(
                f"`{option}` gives each column its levels in order, as in "
                "{'pain': ['none', 'mild', 'severe']}."
            )
        checked[option] = dict(orders)
    return checked


def named_columns(given: Columns, names: list[str], option: str) -> list[str]:
    """Return the columns that an option names, in a list or a text, or raise if one is unknown."""
    if isinstance(given, str):
        words = [part.strip(" `") for part in given.split(",") if part.strip()]
        words = [w for word in words for w in ([word] if word in names else word.split())]
        if len(words) == 1 and words[0] not in names and set(words[0]) <= set(names):
            words = list(words[0])
        given = [given] if given in names else words
    if not isinstance(given, Iterable):
        raise DataError(f"`{option}` takes names of columns, not {given!r}.")
    columns = list(dict.fromkeys(unicodedata.normalize("NFC", str(name).strip()) for name in given))
    if unknown := set(columns).difference(names):
        name = min(unknown)
        raise DataError(
            f"There is no column {name!r}, named in `{option}`. {suggestion(name, names)}"
        )
    return columns


def design_columns(names: list[str], **asked: DesignColumn) -> dict[str, str]:
    """Return the column that has each role in the design, if any does."""
    columns = {}
    for role, name in asked.items():
        if name is not None and name is not False:
            if not isinstance(name, str):
                raise DataError(f"`{role}` takes the name of one column, or False.")
            [columns[role]] = named_columns([name], names, role)
    return columns


def check_no_design_is_missed(undeclared: Mapping[str, Any], **asked: DesignColumn) -> None:
    """Ask about each column that is plainly named as a survey's weight, stratum or unit."""
    named = {
        role: [
            name
            for name in undeclared
            if re.fullmatch(pattern, name, re.IGNORECASE)
            and _could_be(role, name, undeclared[name])
        ]
        for role, pattern in _DESIGN_NAMES.items()
        if asked[role] is None
    }
    if named.get("strata") == [] and named.get("cluster"):
        named["strata"] = [n for n in undeclared if n.casefold() in ("strata", "stratum")]
    if doubts := {role: names[0] for role, names in named.items() if names}:
        options = ", ".join(f"{role}={name!r}" for role, name in doubts.items())
        flags = " ".join(f"--{role} {name}" for role, name in doubts.items())
        denials = ", ".join(f"{role}=False" for role in doubts)
        raise DataError(
            f"Is {listing(doubts.values(), last='or')} part of a survey design? The name says so.",
            f"If it is, pass {options} ({flags}). If not, pass {denials} "
            f"({' '.join(f'--no-{role}' for role in doubts)}).",
        )


def _could_be(role: str, name: str, values: Any) -> bool:
    """Say whether the values of a column, if they are at hand, suit the role that its name has."""
    is_numbered = name.casefold().endswith("v005")  # as in the DHS, or as any fifth variable
    if values is None:
        return not is_numbered
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = values.drop_duplicates()
    numbers = pd.to_numeric(values.astype(object), errors="coerce")
    if role != "weights":
        return not (numbers % 1 > 0).any()
    return bool(numbers.max() > 10_000 if is_numbered else numbers.notna().any())


def declarations_of(
    names: list[str],
    discrete: Columns,
    continuous: Columns,
    all_orders: Mapping[str, Levels],
    na: Any,
    raw: Raw,
) -> dict[str, Declaration]:
    declarations = {
        name: Declaration(
            fault=raw.faults.get(name),
            personal=name in raw.personal,
            categories_are_levels=raw.typed,
            labels=raw.labels.get(name, {}),
            measure=raw.measures.get(name),
        )
        for name in names
    }
    # The empty name stands for every column. Codes for one column answer any question about it.
    codes = dict(na) if isinstance(na, Mapping) else {} if na is None else {"": na}
    shared = as_list(codes[""]) if "" in codes else None
    keys = [key for key in codes if key != ""]
    by_column = dict(zip(named_columns(keys, names, "na"), map(codes.get, keys), strict=True))
    for name in by_column if shared is None else names:
        listed = as_list(by_column.get(name, shared))
        listed += shared if shared and listed and name in by_column else []
        declarations[name] = replace(
            declarations[name],
            missing_codes=listed,
            finds_codes=bool(listed),
            asks_about_codes=bool(listed) and name not in by_column,
        )
    for name in named_columns(discrete, names, "discrete"):
        declarations[name] = replace(declarations[name], discrete=True)
    for option, orders in all_orders.items():
        for name, order in zip(
            named_columns(list(orders), names, option), orders.values(), strict=True
        ):
            listed = declarations[name].levels if order is None else as_list(order)
            if declarations[name].levels not in (None, listed):
                raise DataError(f"`levels` and `ordinal` disagree about {name}. Give only one.")
            declarations[name] = replace(
                declarations[name], discrete=True, levels=listed, ordinal=option == "ordinal"
            )
    for name in named_columns(continuous, names, "continuous"):
        if declarations[name].discrete:
            raise DataError(f"{name} is declared both discrete and continuous. Choose one.")
        declarations[name] = replace(declarations[name], discrete=False)
    return declarations


def checked_row_word(word: str | None) -> str | None:
    if word is not None and not (
        isinstance(word, str) and re.fullmatch(r"[\w -]+(/[\w -]+)?", word)
    ):
        raise DataError(f"`rows` is a plural such as 'schools', not {word!r}.")
    return word


def variable_labels(given: Mapping[str, str] | None, raw: Raw, names: list[str]) -> dict[str, str]:
    """Return the user's labels, and else the source's. An empty label takes the source's away."""
    given = {} if given is None else given
    if not isinstance(given, Mapping) or not all(isinstance(text, str) for text in given.values()):
        raise DataError("`labels` gives each column a text, as in {'bp': 'Blood pressure'}.")
    labels = {str(as_level(name)): text for name, text in raw.variable_labels.items()}
    labels |= {named_columns([name], names, "labels")[0]: text for name, text in given.items()}
    spaced = {name: " ".join(text.split()) for name, text in labels.items()}
    return {name: text for name, text in spaced.items() if text not in ("", name)}


def mentions(declared: Columns, name: str) -> bool:
    return name in (
        [declared, *re.split(r"\s*,\s*", declared)] if isinstance(declared, str) else declared
    )


def as_list(values: Any) -> list[Any]:
    return (
        list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    )


def with_zeros(data: Data, declared: Iterable[Mapping[str, Any]]) -> Data:
    patterns = set()
    for cell in declared:
        if not isinstance(cell, Mapping) or not cell:
            raise DataError(
                "A structural zero gives a level to each of some variables, as in "
                f"{{'Class': 'Crew', 'Age': 'Child'}}, not {cell!r}."
            )
        variables = [
            data.variables[n]
            for n in named_columns(list(cell), list(data.variables), "structural_zeros")
        ]
        pattern = frozenset(map(_coded, variables, cell.values()))
        shown = ", ".join(f"{name} = {level}" for name, level in cell.items())
        if people := data.table.select(dict(pattern)).fold(
            partial(_people_in, Zeros(frozenset([pattern])))
        ):
            raise DataError(
                f"{shown} is declared impossible, but holds {counted(people, 'person', 'people')}. "
                "Correct the declaration, or remove those rows."
            )
        patterns.add(pattern)
    if not patterns:
        return data
    remark = inform("structural zeros", count=len(patterns))
    return replace(data, zeros=Zeros(frozenset(patterns)), remarks=(*data.remarks, remark))


def _people_in(zeros: Zeros, rows: Table) -> float:
    return float(rows.frequencies[zeros.matches(rows)].sum())


def _coded(variable: Variable, level: object) -> tuple[str, int]:
    if not variable.is_discrete:
        raise DataError(f"{variable.name} is continuous, so it cannot be in a structural zero.")
    return variable.name, variable.code(level)
