"""How far an effect rests on extrapolation, and how much hidden confounding would undo it."""

from collections.abc import Iterator

import numpy as np

from chaingraph.analysis.exposure.question import Question
from chaingraph.data.dataset import Data
from chaingraph.fitting.gaps import unseen_ends
from chaingraph.notes import Note, caution
from chaingraph.search.adaptive.graph import Nodewise

_RARE, _MANY = 0.025, 0.05  # a chance of some level, and the share of people who have so low a one
_NEARLY_DETERMINED = 0.9  # the share of a number's variance
_RISK_PER_SD = 0.91  # the log risk ratio that a standardised difference of 1 comes to


def overlap_notes(nodewise: Nodewise, exposure: str) -> Iterator[Note]:
    """Yield a note if the confounders nearly decide the exposure."""
    regressand, terms = nodewise.regressand(exposure), nodewise.growths[exposure].terms
    if not terms.rungs:
        return
    working, total = regressand.working(terms), regressand.data.table.total
    if exposure not in regressand.data.sizes:
        [found] = regressand.trial(working, terms).dropped([terms.segments]).explained
        if (share := found / (found + total)) > _NEARLY_DETERMINED:
            yield caution("exposure determined", [exposure], by=list(terms.rungs), share=share)
        return
    # A rare exposure is rare for everyone, which is no lack of overlap.
    [(channels, *_)] = working.parts
    usual = channels.fold(lambda own: own.chances @ own.block.counts) / total
    rare = np.minimum(_RARE, usual / 10)[:, None]
    shares = channels.fold(lambda own: (own.chances < rare) @ own.block.counts) / total
    if shares.max() > _MANY:
        level = regressand.data.levels[exposure][int(shares.argmax())]
        yield caution(
            "poor overlap", [exposure], by=list(terms.rungs), level=level, share=shares.max()
        )


def extrapolation_notes(population: Data, question: Question) -> Iterator[Note]:
    """Yield a note on each end of a number at which some variable of the question is never seen."""
    imputations = population.imputations
    for name in question.variables:
        if imputations and name not in imputations.impossible:  # those have their own note
            for end in unseen_ends(population, name, population.continuous):
                where = end.where(population)
                yield caution("effect extrapolated", [name], where=where, people=end.people)


def e_values(log_ratio: float, low: float, high: float) -> tuple[float, float]:
    """Return the E-values of an estimate and of its interval (VanderWeele & Ding 2017)."""
    nearest = 0.0 if low <= 0 <= high else min(abs(low), abs(high))
    with np.errstate(over="ignore"):
        ratios = np.exp([abs(log_ratio), nearest])
        estimate, limit = (ratios + np.sqrt(ratios * (ratios - 1))).tolist()
    return estimate, limit


def as_log_ratio(outcome_sd: float) -> float:
    """Return the multiplier that turns a difference of means into a rough log risk ratio."""
    return _RISK_PER_SD / outcome_sd
