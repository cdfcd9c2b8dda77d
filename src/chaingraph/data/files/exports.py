"""The headers that Qualtrics, SurveyMonkey and REDCap write."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import count, zip_longest
from typing import NamedTuple

Row = list[str]
_QUALTRICS_FIELDS = {"startdate", "enddate", "recordeddate", "responseid", "ipaddress"}
_MONKEY_FIELDS = {"respondentid", "collectorid"}
_PERSONAL = (
    r"ipaddress|(recipient)?(first|last)name|recipientemail|emailaddress|external(data)?reference"
    r"|location(latitude|longitude)"
)
_PLAIN_ANSWERS = {"Response", "Open-Ended Response"}  # under a question that has no parts


class Export(NamedTuple):
    tool: str
    rows: int  # that its header takes
    names: Row
    labels: dict[str, str]

    @property
    def personal(self) -> frozenset[str]:
        """The columns in which the tool records who answered, and from where."""
        return frozenset(
            name
            for name in self.names
            for text in (name, self.labels.get(name, ""))
            if re.fullmatch(_PERSONAL, _key(text))
        )


def export_at(rows: Sequence[Row]) -> Export | None:
    """Return the header that these rows start with, if a survey tool wrote it."""
    return _qualtrics(rows) or _survey_monkey(rows) or _redcap(rows) if len(rows) > 1 else None


def _qualtrics(rows: Sequence[Row]) -> Export | None:
    """Its rows hold names, wording and import codes. Either of the last two may be absent."""
    first, second = rows[:2]
    coded = [k for k, row in enumerate(rows[1:3], 1) if _holds_import_codes(row)]
    respelt = any(
        _key(text) in _QUALTRICS_FIELDS and (_key(name) == _key(text) or name == "V1")
        for name, text in zip(first, second, strict=False)
    )
    if not (coded or respelt):
        return None
    names = _distinct(first)
    labels = {} if coded == [1] else dict(zip(names, second, strict=False))
    return Export("Qualtrics", 1 + max(coded, default=1), names, labels)


def _holds_import_codes(row: Row) -> bool:
    return any(re.match(r"""\{\s*["']ImportId["']""", cell) for cell in row)


def _survey_monkey(rows: Sequence[Row]) -> Export | None:
    """Its first row has each question over the first of its parts, and its second the parts."""
    first, second, *body = rows
    fields = [j for j, name in enumerate(first[: len(second)]) if _key(name) in _MONKEY_FIELDS]
    plain = [j for j, part in enumerate(second) if part in _PLAIN_ANSWERS]

    def below(j: int) -> set[str]:
        return {row[j] if j < len(row) else "" for row in body}

    def is_answer(j: int) -> bool:  # as in a trial, where it may be a rare outcome
        return second[j] in below(j) or any("respon" in cell.casefold() for cell in below(j))

    if fields:
        headed = not any(second[j] or "" in below(j) for j in fields) and not all(
            cell in below(j) or re.fullmatch(r"[-\d.,]*", cell) for j, cell in enumerate(second)
        )
    else:
        headed = len(plain) > 1 and not any(map(is_answer, plain))
    if not (headed and body):
        return None
    cells = list(zip_longest(first, second, fillvalue=""))
    questions: Row = []
    for name, _ in cells:
        questions.append(name or "".join(questions[-1:]))
    names = [
        " - ".join(filter(None, [question, "" if part in _PLAIN_ANSWERS else part]))
        if name or part
        else ""
        for question, (name, part) in zip(questions, cells, strict=True)
    ]
    return Export("SurveyMonkey", 2, _distinct(names), {})


def _redcap(rows: Sequence[Row]) -> Export | None:
    """Its export with labels has the wording for names, and ends each form with one question."""
    names = rows[0]
    if "Complete?" not in names or (distinct := _distinct(names)) == names:
        return None
    return Export("REDCap", 1, distinct, {})


def _key(text: str) -> str:
    return re.sub(r"[\W_]", "", text).casefold()


def _distinct(names: Row) -> Row:
    """Number all the uses of a name that repeats, so that none is taken for another."""
    uses, taken, distinct = Counter(names), set(names), []
    for name in names:
        if name and uses[name] > 1:
            name = next(new for k in count(1) if (new := f"{name} ({k})") not in taken)
            taken.add(name)
        distinct.append(name)
    return distinct
