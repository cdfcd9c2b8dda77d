"""Numbers as people write them, with decimal commas and thousands separators."""

import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import pandas as pd

from chaingraph.errors import DataError
from chaingraph.notes import Note, inform

MISSING_NUMBERS = frozenset(
    {"na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", ".", "-", "–", "—", "?"}
)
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


def with_plain_numbers(
    frame: pd.DataFrame, names: Collection[str], decimal: str | None, doubtful_points: bool
) -> tuple[pd.DataFrame, list[Note]]:
    """Rewrite the numbers of these columns plainly, with a note for each column that changes.

    A column that could be read in two ways follows the others, if they agree on a decimal mark.
    """
    texts = {name: numbers for name in names if (numbers := _numeric_texts(frame[name]))}
    marks = {name: _marks(numbers) for name, numbers in texts.items()}
    settled = {fitting[0] for fitting in marks.values() if len(fitting) == 1}
    if doubtful_points and any(
        kind.kind == "f" and (frame[n] % 1).any() for n, kind in frame.dtypes.items()
    ):
        settled.add(".")
    changed, notes = {}, []
    for name, numbers in texts.items():
        if not (possible := [mark for mark in marks[name] if decimal in (None, mark)]):
            if decimal and marks[name]:
                raise DataError(
                    f"{name} holds {_example(numbers)}, which does not suit decimal={decimal!r}. "
                    "Leave the option out."
                )
            continue
        mark = possible[0]
        if len(possible) > 1 and any(re.search("[.,]", text) for text in numbers):
            if len(settled) == 1:
                [mark] = settled
            elif doubtful_points or settled or "," in _example(numbers) or _is_grouped(numbers):
                raise DataError(
                    f"In {name}, the mark in {_example(numbers)} could separate decimals or "
                    "thousands. Give the decimal mark: decimal='.' or decimal=',' (--decimal)."
                )
        plain = {
            text: re.sub(_GAPS[mark], "", _normal(text)).replace(mark, ".") for text in numbers
        }
        if odd := {text: new for text, new in plain.items() if new != text.strip()}:
            changed[name] = _replaced(frame[name], odd)
            written = min(odd)
            notes.append(
                inform("numbers respelt", [name], written=written.strip(), plain=odd[written])
            )
    if changed:
        frame = frame.copy(deep=False)
        for name, column in changed.items():
            frame[name] = column
    return frame, notes


def _normal(text: str) -> str:
    text = text.strip()
    return text if text.isascii() else unicodedata.normalize("NFKC", text).replace("−", "-")


def _numeric_texts(column: "pd.Series[Any]") -> list[str]:
    """Return the distinct texts that are numbers, or none if most are not."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        values = column.dtype.categories.tolist()
    else:
        values = column.tolist() if column.dtype.kind in "OT" else []
    distinct = {value for value in values if isinstance(value, str)}
    texts = [text for text in distinct if text.strip().casefold() not in MISSING_NUMBERS]
    numbers = list(filter(is_number, texts))
    return numbers if len(numbers) >= math.ceil(len(texts) / 2) else []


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
