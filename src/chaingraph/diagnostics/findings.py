"""What a check returns."""

from typing import NamedTuple


class Check(NamedTuple):
    response: str
    check: str
    about: str
    statistic: float
    df: int | None
    p_value: float
    finding: str  # what to tell the user if the check fails, without a full stop
    remedy: str = ""
    pair: frozenset[str] = frozenset()  # whose independence it would refute
    subject: frozenset[str] = frozenset()  # shared with its mirror image, for another response
