"""What a check returns."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from chaingraph.errors import NoDesignTestError, TooLargeError
from chaingraph.families.base import Fit
from chaingraph.fitting.chains import step_name, step_names
from chaingraph.inference.simulation import Simulated
from chaingraph.notes import Note, caution, inform

_MOST_FINDINGS = 3  # of one kind for one response


class Check(NamedTuple):
    """One check of a fit. Its first six fields are a row of `Diagnosis.checks`."""

    response: str
    check: str
    about: str
    statistic: float
    df: int | None
    p_value: float
    finding: Note  # what to tell the user if the check fails
    remedy: Note | None = None
    pair: frozenset[str] = frozenset()  # whose independence it would refute
    subject: frozenset[str] = frozenset()  # shared with its mirror image, for another response


def fit_check(fit: Fit[Any], simulated: Simulated | None = None, method: str = "") -> Check:
    """Return the test of fit, by chi-squared unless it needed simulating."""
    p_value, about, name = fit.p_value, "chi-squared", step_name(fit)
    if fit.test and (designed := fit.test.designed):
        about = "Rao-Scott F"
        if p_value is None:
            raise NoDesignTestError(str(designed.verdict.reason))
    if simulated:
        p_value = simulated.p_value
        about = f"{simulated.draws:,} draws ({method})"
        if simulated.is_floor:
            about += ", none as large"
    if p_value is None or fit.deviance is None:
        raise TooLargeError("Its simulation was skipped for size: `diagnose` runs it.")
    finding = caution("fails test of fit", step_names(fit))
    return Check(name, "fit", about, fit.deviance, fit.df, p_value, finding)


def worst_findings(failed: Iterable[Check]) -> list[Note]:
    """Return a note on each failed check, but for mirror images and the weaker ones of a kind."""
    kinds: dict[tuple[str, str], list[Check]] = {}
    told = set[frozenset[str]]()
    for check in failed:
        if not check.subject or check.subject not in told:
            kinds.setdefault((check.response, check.check), []).append(check)
        told.add(check.subject)
    return [
        caution("failed check", finding=check.finding, p=check.p_value, remedy=check.remedy)
        for kind in kinds.values()
        for check in kind[:_MOST_FINDINGS]
    ]


def one_of_each_kind(failed: Iterable[Check]) -> list[Note]:
    """Return a note on the worst failure of each kind, which names the other responses too."""
    kinds: dict[str, list[Check]] = {}
    for check in failed:
        kinds.setdefault(check.check, []).append(check)
    notes = []
    for worst, *rest in kinds.values():
        others = dict.fromkeys(check.response for check in rest if check.response != worst.response)
        remedy = inform("alike for", others) if others else worst.remedy
        notes.append(caution("failed check", finding=worst.finding, p=worst.p_value, remedy=remedy))
    return notes
