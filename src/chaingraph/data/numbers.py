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
    """Whether these are many numbers that can be read in only one way, with a point."""
    texts = set(sample) - {""}
    if len(texts) <= 50 or not all(
        re.fullmatch(r"-?(0|[1-9]\d*)(\.\d*)?([eE][-+]?\d+)?", t) for t in texts
    ):
        return False
    return _marks(texts) == ["."]


def with_plain_numbers(
    frame: pd.DataFrame, names: Collection[str], decimal: str | None, doubtful_points: bool
) -> tuple[pd.DataFrame, list[Note]]:
    """The frame with the numbers of these columns written plainly, and a note for each changed.

    A column that could be read in two ways follows the others, if they agree on a decimal mark.
    """
    texts = {name: own for name in names if (own := _numeric_texts(frame[name]))}
    marks = {name: _marks(own) for name, own in texts.items()}
    settled = {own[0] for own in marks.values() if len(own) == 1}
    if doubtful_points and any(
        kind.kind == "f" and (frame[n] % 1).any() for n, kind in frame.dtypes.items()
    ):
        settled.add(".")
    changed, notes = {}, []
    for name, own in texts.items():
        if not (possible := [mark for mark in marks[name] if decimal in (None, mark)]):
            if decimal and marks[name]:
                raise DataError(
                    f"{name} holds {_example(own)}, which does not suit decimal={decimal!r}. Leave "
                    "the option out."
                )
            continue
        mark = possible[0]
        if len(possible) > 1 and any(re.search("[.,]", text) for text in own):
            if len(settled) == 1:
                [mark] = settled
            elif doubtful_points or settled or "," in _example(own) or _is_grouped(own):
                raise DataError(
                    f"In {name}, the mark in {_example(own)} could separate decimals or "
                    "thousands. Give the decimal mark: decimal='.' or decimal=',' (--decimal)."
                )
        plain = {text: re.sub(_GAPS[mark], "", _normal(text)).replace(mark, ".") for text in own}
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
    """The distinct texts that are numbers, if they are most of the column's."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        values = column.dtype.categories.tolist()
    else:
        values = column.tolist() if column.dtype.kind in "OT" else []
    distinct = {value for value in values if isinstance(value, str)}
    texts = [text for text in distinct if text.strip().casefold() not in MISSING_NUMBERS]
    numbers = list(filter(is_number, texts))
    return numbers if len(numbers) >= math.ceil(len(texts) / 2) else []


def _marks(texts: Iterable[str]) -> list[str]:
    """The decimal marks under which all of them are numbers."""
    normal = list(map(_normal, texts))
    return [mark for mark, pattern in _PATTERNS.items() if all(map(pattern.fullmatch, normal))]


def _is_grouped(texts: list[str]) -> bool:
    """A program that writes 1.200 with its zeros would not write 350 without them."""
    padded = any(re.search(r"\.\d\d0\s*$", text) for text in texts)
    return padded and any("." not in text and text.strip() != "0" for text in texts)


def _example(texts: list[str]) -> str:
    return min((text for text in texts if re.search("[.,]", text)), default=min(texts)).strip()


def _replaced(column: "pd.Series[Any]", new: Mapping[str, str]) -> "pd.Series[Any]":
    return column.astype(object).map(lambda value: new.get(value, value))
