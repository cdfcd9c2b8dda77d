"""Numbers as people write them, with decimal commas, thousands separators and units."""

import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

import pandas as pd

from chaingraph.data.codes import MARKS
from chaingraph.errors import DataError, listing
from chaingraph.notes import Note, inform

MISSING_NUMBERS = MARKS | {"na", "n/a", "n.a.", "<na>", "nan", "null", "-", "–", "—", "?"}
UNITS = (
    r"%|‰|°[cf]?|percent|[kmμn]?g|kgs|lbs?|oz|cwt|[kcmμn]m|ft|inch(es)?|miles?|[dcm]l|mmhg|bpm|kcal"
    r"|kwh?|mph|km/h|ppm|[km]?hz|[kmgt]b|kg/m2|m2|[mμn]?(g|mol)/[dm]?l|usd|eur|gbp|chf|kr|[$€£¥₹]"
    r"|(year|yr|month|week|wk|day|hour|hr|minute|min|second|sec|dollar|euro|pound|point)s?|ms"
)
_QUANTITY = (
    r"(?P<sign>[-+(]?)(?P<before>(?:[a-z]{0,2}\$|[€£¥₹]|usd|eur|gbp|chf)?) ?"
    r"(?P<number>[-+]?[.,]?\d(?:[\d.,'\u2019 ]*\d)?)"
)
# A lone letter is a unit only after a space, since 1a and 3m are as often labels.
_AMOUNT = re.compile(rf"{_QUANTITY}(?P<after> ?(?:{UNITS})| [mlhs]| in|)\)?")
# The 1920s are a decade.
_IN_ANY_UNIT = re.compile(rf"(?![12]\d\d0s$){_QUANTITY}(?P<after> ?[^\W\d_][\w/. ]{{0,15}})")
_FEW = 12  # distinct values, which may well be categories
_GAPS = {".": "[,'\u2019 ]", ",": "[.'\u2019 ]"}  # what may separate thousands, beside each mark
_PATTERNS = {
    mark: re.compile(
        rf"[-+]?(?=[{mark}]?\d)([1-9]\d{{0,2}}(?P<gap>{gap})\d{{3}}((?P=gap)\d{{3}})*|\d*)"
        rf"([{mark}]\d*)?([eE][-+]?\d+)?",
        re.ASCII,
    )
    for mark, gap in _GAPS.items()
}


def is_number(text: str) -> bool:
    return any(pattern.fullmatch(_normal(text)) for pattern in _PATTERNS.values())


def are_plain_measurements(sample: list[str]) -> bool:
    """Say whether these are many numbers that can be read only with a decimal point."""
    texts = set(sample) - {""}
    if len(texts) <= 50 or not all(
        re.fullmatch(r"-?(0|[1-9]\d*)(\.\d*)?([eE][-+]?\d+)?", t) for t in texts
    ):
        return False
    return _marks(texts) == ["."]


class Respelt(NamedTuple):
    frame: pd.DataFrame
    notes: list[Note]
    faults: dict[str, DataError]  # of the columns that are left as they were


def with_plain_numbers(
    frame: pd.DataFrame,
    codes: Mapping[str, Collection[object]],
    decimal: str | None,
    doubtful_points: bool,
    count: str | None = None,
    has_points: bool = False,
) -> Respelt:
    """Rewrite the numbers of these columns plainly, with a note for each column that changes.

    Each column comes with its `codes` for missing, which are left as they are written.
    A column that could be read in two ways follows the others, if they agree on a decimal mark.
    `has_points` says that others were parsed by their points.
    The `count` has no decimals, so a comma in it separates thousands.
    """
    written_numbers = {
        n: numbers for n in codes if (numbers := _numeric_texts(frame[n], codes[n])).bare
    }
    marks = {name: _marks(numbers.bare.values()) for name, numbers in written_numbers.items()}
    settled = {fitting[0] for fitting in marks.values() if len(fitting) == 1}
    if has_points:
        settled.add(".")
    changed, notes, faults = {}, [], {}
    for name, (bare, units) in written_numbers.items():
        if len(units) > 1:
            faults[name] = DataError(
                f"{name} holds numbers in several units: {listing(units, 4)}.",
                "Convert its numbers to one unit, or declare the column discrete.",
            )
            continue
        # Where dollars and pounds are spent, the decimal mark is a point.
        uses_point = (name == count or units & {"$", "£"}) and not doubtful_points
        usual = settled or ({"."} if uses_point and any("," in text for text in bare) else set())
        try:
            mark = _mark(name, [*bare.values()], marks[name], decimal, usual, doubtful_points)
        except DataError as error:
            faults[name] = error
            continue
        if mark is None:
            continue
        plain = {t: re.sub(_GAPS[mark], "", _normal(n)).replace(mark, ".") for t, n in bare.items()}
        if odd := {text: new for text, new in plain.items() if new != text.strip()}:
            changed[name], written = _replaced(frame[name], odd), min(odd)
            notes.append(
                inform("numbers in a unit", [name], unit=min(units))
                if units
                else inform("numbers respelt", [name], written=written.strip(), plain=odd[written])
            )
    if changed:
        frame = frame.copy(deep=False)
        for name, column in changed.items():
            frame[name] = column
    return Respelt(frame, notes, faults)


def singular(unit: str) -> str:
    return unit.removesuffix("s") if len(unit) > 2 else unit


def _mark(
    name: str,
    numbers: list[str],
    marks: list[str],
    decimal: str | None,
    settled: set[str],
    doubtful_points: bool,
) -> str | None:
    """Return the column's decimal mark, or None if no one mark suits all its numbers."""
    if not (possible := [mark for mark in marks if decimal in (None, mark)]):
        if decimal and marks:
            raise DataError(
                f"{name} holds {_example(numbers)}, which does not suit decimal={decimal!r}.",
                "Leave out the option `decimal`.",
            )
        return None
    if len(possible) > 1 and any(re.search("[.,]", text) for text in numbers):
        if len(settled) == 1:
            return min(settled)
        if doubtful_points or settled or "," in _example(numbers) or _is_grouped(numbers):
            raise DataError(
                f"In {name}, the mark in {_example(numbers)} could separate decimals or thousands.",
                "Give the decimal mark: decimal='.' or decimal=',' (--decimal).",
            )
    return possible[0]


def _normal(text: str) -> str:
    text = text.strip()
    return text if text.isascii() else unicodedata.normalize("NFKC", text).replace("−", "-")


class _Numbers(NamedTuple):
    bare: dict[str, str]  # each text that is a number, without its unit
    units: set[str]


def _numeric_texts(column: "pd.Series[Any]", codes: Collection[object]) -> _Numbers:
    """Return the distinct texts that are numbers, or none if most are not."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        values = column.dtype.categories.tolist()
    else:
        values = column.tolist() if column.dtype.kind in "OT" else []
    distinct = {value for value in values if isinstance(value, str) and value.strip() not in codes}
    texts = [text for text in distinct if text.strip().casefold() not in MISSING_NUMBERS]
    plain = {text: text for text in texts if is_number(text)}
    amounts, units = _amounts([text for text in texts if text not in plain])
    # A few amounts are categories if they come with words, or in several units.
    is_mixed = len(units) > 1 or len(plain) + len(amounts) < len(texts)
    if amounts and (len(amounts) > _FEW or not is_mixed):
        # Beside 5%, a bare 0.05 may be meant as the same. But 0 and codes need no unit.
        if "%" in units and any(re.fullmatch(r"0?[.,]\d*[1-9]\d*", text) for text in plain):
            units.add("none")
        numbers = _Numbers(plain | amounts, units)
    else:
        numbers = _Numbers(plain, set())
    return numbers if len(numbers.bare) >= math.ceil(len(texts) / 2) else _Numbers({}, set())


def _amounts(texts: list[str]) -> _Numbers:
    """Return the texts that are numbers in a known unit, or in any that nearly all of many have."""
    known = _in_units(texts, _AMOUNT)
    if len(known.bare) < len(texts) / 2:
        other = _in_units(texts, _IN_ANY_UNIT)
        if len(other.units) == 1 and len(other.bare) > max(_FEW, 0.8 * len(texts)):
            return other
    return known


def _in_units(texts: list[str], pattern: re.Pattern[str]) -> _Numbers:
    bare, units = {}, set()
    for text in texts:
        match = pattern.fullmatch(_normal(text).casefold())
        if match and (unit := (match["before"] + match["after"]).strip()):
            # Accounts put a loss in brackets.
            number = match["sign"].replace("(", "-") + match["number"]
            if is_number(number):
                bare[text] = number
                units.add(singular(unit))
    return _Numbers(bare, units)


def _marks(texts: Iterable[str]) -> list[str]:
    """Return the decimal marks under which every text is a number."""
    normal = list(map(_normal, texts))
    return [mark for mark, pattern in _PATTERNS.items() if all(map(pattern.fullmatch, normal))]


def _is_grouped(texts: list[str]) -> bool:
    """Say whether the points seem to separate thousands.

    A program that wrote the decimal 1.200 with its zeros would not write 350 without them.
    """
    padded = any(re.search(r"\.\d\d0\s*$", text) for text in texts)
    return padded and any("." not in text and text.strip() != "0" for text in texts)


def _example(texts: list[str]) -> str:
    return min((text for text in texts if re.search("[.,]", text)), default=min(texts)).strip()


def _replaced(column: "pd.Series[Any]", new: Mapping[str, str]) -> "pd.Series[Any]":
    return column.astype(object).map(lambda value: new.get(value, value))
