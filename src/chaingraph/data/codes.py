"""Values that stand for no answer, though nobody declared them.

A number is judged by its form, such as -99 or 998, and by how far it lies from the other values.
"""

import re
from collections.abc import Iterator
from enum import IntEnum

import numpy as np

from chaingraph.numerics.arrays import Floats

# What statistical packages and spreadsheets write in a cell that has no value.
MARKS = frozenset(
    {".", *(f".{letter}" for letter in "abcdefghijklmnopqrstuvwxyz_")}
    | {"#n/a", "#null!", "#ref!", "#value!", "#div/0!", "#name?", "#num!", "#spill!", "#calc!"}
    | {"#nv", "#wert!", "#bezug!", "#zahl!", "#valeur!", "#n/d", "#¡valor!", "#¡ref!", "#¡div/0!"}
    | {"#valor!", "#valore!", "#rif!", "#n/b", "#waarde!", "#verw!", "#error!"}
)
_NO_ANSWER = (
    r"(no|without) (answer|response|reply|data|information)( given)?|non-? ?response|dk|iap|niu"
    r"|not (answered|asked|stated|ascertained|reported|recorded|available|given|in universe)"
    r"|(item |system |user )?missing (value|data)|sysmis|(seen but )?unanswered"
    r"|n\.?/?a\.?|dk ?[/,] ?\w+"
    r"|(prefer|rather|choose) not to (say|answer|respond|disclose)|(i'?d |would )?rather not say"
    r"|(refus|declin)(ed?|es) to (answer|say|state|respond)|k\.? ?a\.?|keine angabe"
    r"|sans r[ée]ponse|no contesta|ns ?/ ?nc|geen antwoord|n[ãa]o respondeu"
)
# Each of these may also be an answer, as when a loan is refused.
_PERHAPS_NO_ANSWER = (
    r"refus(ed?|al)|declined|missing|unknown|not known|(valid |legitimate )?skip(ped)?"
    r"|(do ?n'?t|do not|does ?n'?t|does not) (know|remember|recall|apply)|(item )?not applicable"
    r"|inapplicable|(can'?t|cannot) (say|choose|remember)|no opinion|not sure|unsure"
    r"|wei(ss|ß) nicht|verweigert|trifft nicht zu|ne sait pas|refus|no sabe|weet niet|n[ãa]o sabe"
)
_NINES = r"9+[6-9]|9{2,}\.9{1,2}"
_ALIKE = r"8{2,}|7{2,}|6{2,}"
_YEARS = r"(?i)year|yr"
# The notes that every result must carry, since they tell of a guess that changes the rows in use.
LEADING = ("codes as missing", "NA may be a level", "unmatched codes")
_MOST_CODES = 12  # at one end


class Verdict(IntEnum):
    VALUE = 0
    ODD = 1  # kept, with a note
    DOUBTFUL = 2  # asked about
    PLAIN = 3  # read as missing


def is_no_answer(text: object, surely: bool = False) -> bool:
    """Say whether each part of a text such as "Don't know/Refused" says that there is no answer."""
    words = re.sub(r"^\W*(-?\d+\W+)?(i )?|[\s)\].]+$", "", str(text).casefold())
    words = words.replace("\u2019", "'").replace("_", " ")
    pattern = _NO_ANSWER if surely else f"{_NO_ANSWER}|{_PERHAPS_NO_ANSWER}"
    return bool(re.fullmatch(rf"({pattern})(( ?[/,;] ?| or )({pattern}))*", words))


def codes_among_words(numbers: list[float]) -> list[float]:
    """Return the codes among the few numbers of a column of words."""
    sure = [n for n in numbers if n in (-9, 99) or (_is_nines(n) and not 0 < n < 100)]
    others = set(numbers).difference(sure)
    if others <= {*range(-8, 0), -88, -77, 97, 98}:  # no real number keeps them company
        return numbers
    return [] if any(abs(number) > 20 for number in others) else sure


def verdicts(name: str, values: Floats, people: Floats) -> dict[float, Verdict]:
    """Return what to do about each of these sorted, distinct numbers that may be a code."""
    low = _run(values, negative=True)
    high = len(values) - _run(values[::-1], negative=False)
    if low >= high:
        return {}
    judged: dict[float, Verdict] = {}
    kept = np.zeros(len(values), bool)
    kept[low:high] = True
    for group in [*_groups(values, range(low)[::-1]), *_groups(values, range(high, len(values)))]:
        codes, rest = _Values(values[group], people[group]), _Values(values[kept], people[kept])
        if codes.nearest >= 10 or codes.nearest <= -10:
            verdict = _of_large(codes, rest, bool(re.search(_YEARS, name)))
        elif codes.low > 0:
            verdict = _of_digits(codes, rest, has_nine=9 in values[high:])
        else:
            verdict = _of_negative_digits(codes, rest)
        kept[group] = verdict < Verdict.DOUBTFUL
        judged |= dict.fromkeys(values[group].tolist(), verdict) if verdict else {}
    # A code that is plain makes codes of the doubtful ones of its length, as 99 does of 77.
    lengths = {len(f"{code:.0f}") for code, verdict in judged.items() if verdict is Verdict.PLAIN}
    for code, verdict in judged.items():
        if verdict is Verdict.DOUBTFUL and len(f"{code:.0f}") in lengths:
            judged[code] = Verdict.PLAIN
    values, people = values[kept], people[kept]
    doubtful = [*_spikes(values, people), *_far_below(values, people)]
    return judged | dict.fromkeys(doubtful, Verdict.DOUBTFUL)


class _Values:
    def __init__(self, values: Floats, people: Floats) -> None:
        self.values, self.people = values, people
        self.low, self.high, self.total = values[0], values[-1], people.sum()
        self.nearest = self.low if self.low > 0 else self.high  # to 0
        self.span = self.high - self.low

    @property
    def is_scale(self) -> bool:
        """Whether the values count up from 0 or 1, as ratings and categories do."""
        return self.low in (0, 1) and bool((np.diff(self.values) == 1).all())

    def gap(self, other: "_Values") -> float:
        return float(max(self.low - other.high, other.low - self.high))

    def is_balanced_with(self, other: "_Values") -> bool:
        """Say whether each value is about as common as any other, as in an experiment."""
        people = np.append(self.people, other.people)
        return bool(people.min() > 1 and people.max() <= 1.1 * people.min())


def _is_nines(number: float) -> bool:
    digits = 7 if number % 1 else 12  # 99.9 may have been stored in single precision
    text = f"{abs(number):.{digits}g}"
    return bool(re.fullmatch(_NINES, text)) and ("." in text) == bool(number % 1)


def _run(values: Floats, negative: bool) -> int:
    """Count the values at the start that have the form of a code."""
    for place, number in enumerate(values[:_MOST_CODES].tolist()):
        is_digit = number in (range(-9, 0) if negative else (7, 8, 9))
        is_long = _is_nines(number) or re.fullmatch(_ALIKE, f"{abs(number):.12g}")
        if (number < 0) != negative or not (is_digit or is_long):
            return place
    return min(len(values), _MOST_CODES)


def _groups(values: Floats, places: range) -> Iterator[list[int]]:
    """Yield the neighbours that are judged together, such as 97, 98 and 99, the innermost first."""
    group: list[int] = []
    for place in places:
        last, number = values[group[-1] if group else place], values[place]
        # Negative digits are one family of codes, but 7 may end a scale whose code is 9.
        if not (abs(number - last) <= 1 or -10 < number < last < 0):
            yield sorted(group)
            group = []
        group.append(place)
    if group:
        yield sorted(group)


def _of_large(codes: _Values, rest: _Values, are_years: bool) -> Verdict:
    """Judge codes of two digits or more."""
    gap, size, nines = codes.gap(rest), abs(codes.nearest), any(map(_is_nines, codes.values))
    far = gap / (rest.span or 1)
    repeated, is_minority = codes.total > 1, codes.total < rest.total
    if codes.low < 0:
        # Below a quantity that is never negative, there is no other way to come by such a number.
        alone = rest.low >= 0 and len(rest.values) > 1
        if (alone and (repeated or far > 0.5)) or far > (0.5 if codes.total >= 5 else 2):
            return Verdict.PLAIN if nines or (alone and repeated) else Verdict.DOUBTFUL
        if codes.total >= 3 and far > 0.1 and nines:
            return Verdict.DOUBTFUL
        return Verdict.ODD if nines and (alone or far > 0.5) else Verdict.VALUE
    are_prices = np.mean(rest.values % 10 == 9) > 0.5 or np.mean(rest.values % 1 > 0.94) > 0.5
    if are_prices or (are_years and size < 100 and rest.low > 40):
        return Verdict.VALUE
    if gap >= 0.2 * size and far >= 0.5 and not codes.is_balanced_with(rest):
        enough = (2 if size > 100 else 4) if repeated else 8
        clear = far >= enough and gap >= 0.6 * size and len(rest.values) > 1 and is_minority
        if clear and (nines or codes.total >= 3):
            return Verdict.PLAIN
        if codes.total >= 3 or (far >= 2 and nines):
            return Verdict.DOUBTFUL
    # A heap beyond the place where the values, which lay close together, came to an end.
    is_apart = len(rest.values) >= 10 and gap >= 5 * np.diff(rest.values[-6:]).mean()
    if is_apart and codes.total >= 5 and (nines or codes.total >= rest.people[-6:].max()):
        return Verdict.DOUBTFUL
    return Verdict.ODD if nines and far > 0.5 and gap >= 0.2 * size else Verdict.VALUE


def _of_digits(codes: _Values, rest: _Values, has_nine: bool) -> Verdict:
    """Judge 7, 8 and 9, which end many a count but are codes above a short scale."""
    gap = codes.gap(rest)
    if codes.is_balanced_with(rest) or len(rest.values) < 2:
        return Verdict.VALUE
    is_tail = rest.people[-1] < 0.05 * rest.total
    if not has_nine and (gap < 3 or is_tail or codes.total > 0.15 * rest.total):
        return Verdict.VALUE
    # The tail of a count thins out before its last value, and a scale stops short.
    stops = rest.is_scale and rest.people[-1] >= 5 and gap >= (2 if rest.low == 1 else 3)
    if codes.total >= 3 and (stops or (len(rest.values) >= 10 and gap >= rest.span)):
        return Verdict.DOUBTFUL
    return Verdict.ODD if codes.high == 9 and gap > max(1, rest.span / 2) else Verdict.VALUE


def _of_negative_digits(codes: _Values, rest: _Values) -> Verdict:
    """Judge -1 to -9, which are values wherever they carry on from the others."""
    gap = codes.gap(rest)
    if codes.is_balanced_with(rest) or len(rest.values) < 2:
        return Verdict.VALUE
    is_far = codes.low == -9 and gap > max(1, rest.span / 2)
    if codes.total < 3:
        return Verdict.ODD if is_far else Verdict.VALUE
    if rest.low < 0:
        return Verdict.DOUBTFUL if is_far else Verdict.VALUE
    if codes.high <= -6 and (rest.is_scale or len(rest.values) >= 5):
        return Verdict.PLAIN if codes.low == -9 and codes.total < rest.total else Verdict.DOUBTFUL
    positive = rest.values[rest.values > 0]
    is_mirrored = np.array_equal(-codes.values[::-1], positive)
    signs = (
        codes.low <= -7 and codes.people[0] >= 3 and not np.isin([-5, -4], codes.values).any(),
        rest.is_scale and rest.low == 1 and not is_mirrored,  # 0 is passed over
        _is_below_a_floor(codes, rest),
        len(positive) >= 5 and positive[0] >= 10,
        len(positive) >= 20 and np.mean(positive % 1 > 0) > 0.8,
    )
    return Verdict.DOUBTFUL if any(signs) else Verdict.VALUE


def _is_below_a_floor(codes: _Values, rest: _Values) -> bool:
    """Say whether values that start at 0 have a few negative ones, which are no tail of theirs."""
    if rest.low != 0 or (rest.values % 1).any() or rest.high < 3 or codes.total > rest.total:
        return False
    has_holes = codes.high == -1 and len(codes.values) < -codes.low and codes.people.min() >= 3
    is_heap = codes.people[0] >= max(5, 2 * rest.people[0])
    is_floor = rest.people[0] >= max(10, 0.04 * rest.total)
    is_lopsided = codes.low >= -3 and rest.high >= -3 * codes.low
    return bool((has_holes and is_floor) or (is_lopsided and (is_heap or is_floor)))


def _far_below(values: Floats, people: Floats) -> list[float]:
    """Return the likes of 99 and 999 that lie far below all the values, as among years."""
    first = next((k for k, n in enumerate(values[:_MOST_CODES]) if n < 96 or not _is_nines(n)), 0)
    if not first or len(values) - first < 10:
        return []
    codes, rest = _Values(values[:first], people[:first]), _Values(values[first:], people[first:])
    return values[:first].tolist() if codes.gap(rest) > max(2 * rest.span, codes.high / 2) else []


def _spikes(values: Floats, people: Floats) -> list[float]:
    """Return the likes of -99 and 9999 that lie among the values, but are far commoner than any."""
    if len(values) < 20:
        return []
    top = np.argmax(np.where(values != 0, people, -1))
    value = float(values[top])
    is_nines = (value <= -99 or value >= 999) and set(f"{abs(value):.12g}") == {"9"}
    stands_out = is_nines and people[top] >= 5 * people[(values != 0) & (values != value)].max()
    return [value] if stands_out else []


def may_name_a_place(name: str, levels: list[str]) -> bool:
    """Say whether NA could be a level like these, as North America and Namibia are."""
    is_place = re.search(r"(?i)region|countr|continent|market|territor|iso", name)
    return bool(is_place) or all(re.fullmatch(r"[A-Z]{2,5}", level) for level in levels)
