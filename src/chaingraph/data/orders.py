"""Words that have an order of their own: bands, the usual rating scales, and case and control."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise

from chaingraph.data.codes import is_no_answer
from chaingraph.data.numbers import UNITS, singular
from chaingraph.data.variable import Level

_MOST_LEVELS = 60
_NUMBER = r"(?:(?<![\w%] )(?<![\w%+])-)?(?:\d{1,3}(?:,\d{3})+|\d*\.?\d+)"
_BELOW = r"<=?|≤|under|below|(less|fewer|younger|lower)( than)?|up ?to|at most|lt"
_ABOVE = r">=?|≥|\+|over|above|plus|(more|greater|older|higher)( than)?|at least|and up|gt"
_JOINTS = r"-|to|or|and|but|from|between|of|per|(?<= )an?(?= )|old|aged?|than|[$€£¥₹/]"
_COUNTED = r"times?|drinks?|children|child|people|persons?|employees?|cigarettes?|visits?"
_NOTHING = r"none|never|zero|(no|do not|did not|does not) [a-z ]+"
_DAYS = {"minute": 1 / 1440, "hour": 1 / 24, "day": 1, "week": 7, "month": 30.4375, "year": 365.25}
_NUMBERED = r"^\(?(\d+) ?[-=:.)(]+ ?(?=[a-z])| ?[(=] ?(\d+)\)?$"

_DEGREES = (
    "not at all|not",
    "not ?very|not too|not so|not really|hardly|very little",
    "slightly|a little|a little bit|a bit|mildly",
    "somewhat|rather|tend to|some|partly",
    "moderately|a moderate amount",
    "fairly|pretty|quite|quite a bit|quite a lot|mostly",
    "",
    "very|very much|strongly|much|a lot|highly",
    "extremely|completely|totally|very strongly|a great deal|definitely|entirely",
)
_MIDDLE = (
    r"neutral|neither.*|undecided|uncertain|unsure|not sure|(about )?the same|no change|medium"
    r"|moderate|average"
)
# The two ends of each scale, and the fewest levels that show it to be one.
_POLES = (
    ("disagree", "agree", 2),
    ("dissatisfied|unsatisfied", "satisfied", 2),
    ("unlikely", "likely", 2),
    ("unimportant", "important", 3),
    ("disapprove", "approve", 3),
    ("opposed?", "support|favou?r", 3),
    ("unhappy", "happy", 3),
    ("uncomfortable", "comfortable", 3),
    ("inaccurate", "accurate", 3),
    ("difficult|hard", "easy", 3),
    ("negative", "positive", 3),
    ("worse", "better", 3),
    ("bad|poor", "good", 4),
    ("low", "high", 4),
)
_LADDERS = (
    (
        "never, almost never|hardly ever|very rarely, rarely|seldom, occasionally, sometimes, "
        "about half the time, often|frequently, very often|very frequently, "
        "usually|most of the time, almost always, always",
        3,
    ),
    (
        "none of the time, a little of the time, some of the time, a good bit of the time, "
        "most of the time, all of the time",
        3,
    ),
    ("not at all, several days, more than half the days, nearly every day", 3),
    ("never, yearly, less than monthly, monthly, weekly, daily|daily or almost daily", 4),
    ("terrible, very poor|very bad, poor|bad, fair, average, good, very good, excellent", 4),
    ("none, very mild|minimal, mild, moderate, severe, very severe|extreme", 4),
    (
        "definitely not?, probably not?, might or might not|maybe, probably( yes)?, "
        "definitely( yes)?",
        4,
    ),
    (
        "(far|much) too (little|few|low), too (little|few|low), "
        "(about|just) right|(about )?the right amount, "
        "too (much|many|high), (far|much) too (much|many|high)",
        3,
    ),
    ("(healthy |matched )?controls?|ctrl|non-?cases?, cases?", 2),
    ("unchecked, checked", 2),  # as REDCap labels a box
)

Span = tuple[float, float]


def own_order(levels: Sequence[Level]) -> list[Level] | None:
    """Return the levels from lowest to highest, if they are all bands or all of one scale."""
    return bands_in_order(levels) or scale_in_order(levels)


def scale_in_order(levels: Sequence[Level]) -> list[Level] | None:
    if len(levels) > _MOST_LEVELS:
        return None
    words = [re.sub(_NUMBERED, "", _plain(level)).strip(" ().") for level in levels]
    if (ranks := _ranks_on_a_scale(tuple(sorted(words)))) is None:
        return None
    return [levels[place] for place in sorted(range(len(words)), key=lambda k: ranks[words[k]])]


@lru_cache(maxsize=256)  # the items of a questionnaire have the same words
def _ranks_on_a_scale(words: tuple[str, ...]) -> Mapping[str, int] | None:
    """Return the place of each word on the first scale that has them all and sets them apart."""
    for ranks in _rankings(words):
        places = {word: rank for word, rank in zip(words, ranks, strict=True) if rank is not None}
        if len(set(places.values())) == len(words):
            return places
    return None


def bands_in_order(levels: Sequence[Level]) -> list[Level] | None:
    if not 1 < len(levels) <= _MOST_LEVELS:
        return None
    texts = {level: _plain(level) for level in levels}
    spans = _with_named_ends(texts) or _spans(texts)
    if spans is None:
        return None
    order = sorted(spans, key=spans.__getitem__)
    for (low, high), (next_low, next_high) in pairwise(map(spans.__getitem__, order)):
        nested = low == next_low == -math.inf or high == next_high == math.inf  # <5, <10
        if (low, high) == (next_low, next_high) or (high > next_low and not nested):
            return None
    return order


def is_band(text: str) -> bool:
    """Say whether a text is a range of numbers, such as <20, 20-50 or 5+."""
    band = _band(_plain(text))
    return band is not None and band[0][0] < band[0][1]


def _plain(level: Level) -> str:
    return " ".join(re.sub("[–—−]", "-", str(level).casefold()).replace("_", " ").split())


def _rankings(words: Sequence[str]) -> Iterator[list[int | None]]:
    """Yield the place of each word on each scale that so many words could show."""
    for ladder, fewest in _LADDERS:
        if len(words) >= fewest:
            yield [_step(ladder.split(", "), word) for word in words]
    for low, high, fewest in _POLES:
        if len(words) >= fewest:
            yield [_side(low, high, word) for word in words]
    if len(words) >= 3:  # degrees of one quality, as in "not at all useful" and "very useful"
        yield [_step(_DEGREES, word) for word in words]
        for quality in dict.fromkeys(word.rpartition(" ")[2] for word in words):
            if _step(_DEGREES, quality) is None:
                yield [_step(_DEGREES, f" {w}".removesuffix(f" {quality}").strip()) for w in words]


def _step(steps: Sequence[str], word: str) -> int | None:
    return next((place for place, step in enumerate(steps) if re.fullmatch(step, word)), None)


def _side(low: str, high: str, word: str) -> int | None:
    for sign, pole in ((-1, low), (1, high)):
        rest, has_pole = re.subn(rf"\b({pole})\b", "", word)
        if has_pole and (degree := _step(_DEGREES[2:], rest.strip())) is not None:
            return sign * (1 + degree)
    return 0 if re.fullmatch(_MIDDLE, word) else None


def _with_named_ends(texts: Mapping[Level, str]) -> dict[Level, Span] | None:
    """Read ratings of which only some have words, as in "1 - Not at all", 2, 3, "4 - Fully"."""
    matches = {level: re.search(rf"^(\d+)$|{_NUMBERED}", text) for level, text in texts.items()}
    points = {
        level: float(match[match.lastindex or 0]) for level, match in matches.items() if match
    }
    if len(points) < len(texts) or not any(text.isdecimal() for text in texts.values()):
        return None
    if max(points.values()) - min(points.values()) > max(len(points), 10):
        return None
    return {level: (point, point) for level, point in points.items()}


def _spans(texts: Mapping[Level, str]) -> dict[Level, Span] | None:
    lowest = [
        level
        for level, text in texts.items()
        if re.fullmatch(_NOTHING, text) and not is_no_answer(text)
    ]
    bands = {level: band for level, text in texts.items() if (band := _band(text))}
    if len(bands) < 2 or len(bands) + len(lowest) < len(texts):
        return None
    units = {unit for _, unit in bands.values() if unit}
    if len(units) > 1 and not all(unit in _DAYS for _, unit in bands.values()):
        return None
    spans: dict[Level, Span] = dict.fromkeys(lowest, (-math.inf, -math.inf))
    for level, ((low, high), unit) in bands.items():
        size = _DAYS[unit] if len(units) > 1 else 1
        spans[level] = low * size, high * size
    return spans


def _band(text: str) -> tuple[Span, str] | None:
    """Return the ends of a band or a number, and its unit."""
    if cut := re.fullmatch(r"[(\[](-?[\d.]+(?:e[-+]?\d+)?|-inf), ?([-+\d.e]+|inf)[)\]]", text):
        try:
            return (float(cut[1]), float(cut[2])), ""
        except ValueError:
            return None
    if re.match(r"[a-z]{1,2}[ -]?\d", text) and not text.startswith(("lt", "gt")):  # g1, a label
        return None
    matches = re.findall(rf"({_NUMBER})(k\b)?", text)
    numbers = [float(digits.replace(",", "")) * (1000 if k else 1) for digits, k in matches]
    rest = re.sub(rf"{_NUMBER}(k\b)?", " ", text)
    rest, below = re.subn(rf"(?<![a-z])({_BELOW})(?![a-z])", " ", rest)
    rest, above = re.subn(rf"(?<![a-z])({_ABOVE})(?![a-z])", " ", rest)
    words = re.sub(rf"(?<![a-z])({_JOINTS})(?![a-z])", " ", rest).split()
    # Any one word may be the unit of a range, but after a single number it is as often a label.
    is_range = len(numbers) == 2 or below or above
    known = r"[^\W\d]{2,}" if is_range and len(words) == 1 else _COUNTED
    if not all(re.fullmatch(f"{UNITS}|{known}", word) for word in words):
        return None
    unit = " ".join(dict.fromkeys(map(singular, words)))
    if len(numbers) == 2 and numbers[0] < numbers[1] and re.search(r"-|to|and|or|<", text):
        return (numbers[0], numbers[1]), unit
    if len(numbers) != 1 or (below and above):
        return None
    return (-math.inf if below else numbers[0], math.inf if above else numbers[0]), unit
