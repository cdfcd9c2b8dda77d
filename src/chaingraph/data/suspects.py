"""Columns that must not be modelled as they stand: dates, identifiers and free text."""

import datetime
import re

import numpy as np

from chaingraph.notes import Note, inform
from chaingraph.numerics.arrays import Column, Floats

MOST_LEVELS = 10_000
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\\.?"
DATE = (
    rf"(?i)(\d{{4}}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3(\d{{4}}|\d\d)"
    rf"|\d\d?[- ]?{_MONTH}[- ,]*\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})"
    r"([ T]\d\d?:.*)?|\d\d?:\d\d:\d\d.*"
    rf"|(19|20)\d\d-(0[1-9]|1[0-2])|\d\d?-{_MONTH}"
)
ID = r"(^|[\W_])(?i:id|uuid)($|[\W_])|[a-z]I[dD]$"
_NUMBERING = (
    r"(?i:(sub(j|ject)?|participant|patient|person|respondent|resp|case|record|row|obs|serial|student|p)?"
    r"[\W_]?(id|no|nr|num|number|names?)?\.?|index|seqn|unnamed: 0|\.\.\.1|#)|X|V1"
)


def objection(name: str, values: Column, numbers: Floats | None, people: float) -> Note | None:
    """Return a note on why a column must be set aside, or None if it can be modelled.

    `values` are its distinct values, and `numbers` are the same as numbers, or None for words.
    """
    if _are_dates(values, numbers):
        return inform("dates", column=name)
    whole = numbers is not None and not (numbers % 1).any()
    unique = len(values) >= 10 and len(values) > 0.9 * people
    numbering = re.fullmatch(_NUMBERING, name) and (
        len(name) > 2 or (whole and numbers is not None and np.ptp(numbers) + 1 == people)
    )
    if unique and (numbers is None or re.search(ID, name) or (whole and numbering)):
        return inform("identifier", column=name)
    if len(values) >= 10 and re.search(ID, name) and (whole or numbers is None):
        return inform("named like an identifier", column=name)
    if numbers is None and len(values) > MOST_LEVELS:
        return inform("too many levels", column=name, most=MOST_LEVELS)
    return None


def _are_dates(values: Column, numbers: Floats | None) -> bool:
    if numbers is None:
        others = sum(not re.fullmatch(DATE, str(value)) for value in values[:1000])
        return others <= len(values[:1000]) // 5  # such as the word unknown
    if numbers.min() < 19000101 or numbers.max() > 21001231 or (numbers % 1).any():
        return False
    try:
        return len([datetime.date.fromisoformat(str(int(number))) for number in numbers]) > 2
    except ValueError:
        return False
