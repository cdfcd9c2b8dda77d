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
_ROW_NAMES = r"(?i)row[\W_]?(names?|labels?|id|no|nr|num|number)|unnamed: \d+|\.\.\.1|level_0"
_SERIAL = (
    r"(?i)(id|no|nr|num|number|nummer|num[eé]ro|code|key|idx|index|obs|observation|case|subject"
    r"|sample|unit|entry|line|row|record|serial|seq|sn|lfdn?|#)\.?$"
)
# What is measured, and may yet rise by 1 in each row.
_STEPS = r"(?i)time|day|week|month|year|quarter|period|trial|wave|round|step|visit|cycle|game"


def names_a_person(name: str) -> bool:
    """Say whether an identifier is named for people, and not only for the rows of any table."""
    return not re.fullmatch(_ROW_NAMES, name) and bool(
        re.search(rf"{ID}|(?i:subj|partic|patient|person|respond|student|seqn)", name)
    )


def numbers_rows(name: str, place: Column, numbers: Floats, has_counts: bool) -> bool:
    """Say whether a column only tells the rows apart. Each row has its `place` among `numbers`."""
    if len(numbers) != len(place) or len(place) < 3 or (place < 0).any():
        return False
    if re.fullmatch(_ROW_NAMES, name):
        return True
    if has_counts and not re.search(ID, name):  # the values of a table's one variable differ too
        return False
    if not has_counts and (
        len(place) < 10 or re.search(_STEPS, name) or not re.search(_SERIAL, name)
    ):
        return False
    return np.array_equal(numbers[place], np.arange(1, len(place) + 1))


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
