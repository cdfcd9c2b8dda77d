"""Newton's method for a concave log likelihood."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from chaingraph.numerics.arrays import Floats

MOST_STEPS = 300
_LIKELY_LAST = 3e-4  # a step whose square, about the size of the next, can be taken on trust
_TAIL = 0.01


@dataclass(frozen=True)
class Expansion:
    """A log likelihood with its first derivative and minus its second."""

    loglik: float
    score: Floats
    information: Floats
    step: Floats | None = None  # Newton's, if it was found more accurately than `solve` would
    noise: float = 0.0  # rounding error in the log likelihood, where large terms cancel
    is_expected: bool = False  # the information is its mean under the model

    @cached_property
    def newton_step(self) -> Floats:
        return solve(self.information, self.score) if self.step is None else self.step

    @property
    def decrement(self) -> float:
        """Twice the gain in log likelihood that Newton's step promises."""
        return float(self.score @ self.newton_step)

    def __add__(self, other: "Expansion") -> "Expansion":
        return Expansion(
            self.loglik + other.loglik,
            self.score + other.score,
            self.information + other.information,
            noise=self.noise + other.noise,
            is_expected=self.is_expected,
        )


@dataclass(frozen=True)
class Maximum:
    values: Floats
    at: Expansion
    converged: bool


def tolerance(loglik: float) -> float:
    """The gain in log likelihood below which nothing is left to find."""
    return 1e-10 + 1e-14 * abs(loglik)


def maximise(
    expand: Callable[[Floats], Expansion | None],
    start: Floats,
    most_steps: int = MOST_STEPS,
    at: Expansion | None = None,
    *,
    confirm: bool = True,
    enough: float = 0.0,
    only_finite: bool = False,
    height: Callable[[Floats], float | None] | None = None,
    closing: Callable[[Floats], Expansion | None] | None = None,
) -> Maximum:
    """Maximise until the Newton decrement vanishes. `expand` gives None outside its domain.

    Where the supremum lies at infinity the log likelihood still converges to it, and the values
    end far out along the way there.

    Args:
        expand: Gives the expansion at some values.
        start: Values inside the domain.
        most_steps: After which it has not converged.
        at: The expansion at the start, if that is known.
        confirm: False takes a tiny last step on trust.
        enough: A decrement below which no further step is taken.
        only_finite: Gives up as soon as the supremum seems to lie at infinity.
        height: Gives the log likelihood alone, which judges steps cheaply once one has failed.
        closing: Takes the place of `expand` after the first step that is likely to be the last.
    """
    values, here, is_wary = start, at or expand(start), False
    assert here is not None, "the start must lie inside the domain"
    gains: list[float] = []
    for _ in range(most_steps):
        step, gain = here.newton_step, here.decrement
        if gain < enough:
            return Maximum(values, here, converged=True)
        gains.append(gain)
        if only_finite and _is_running_off(gains):
            break
        slack = tolerance(here.loglik) + here.noise
        done = gain < slack
        if done and not confirm and np.abs(step).max(initial=0) < 1e-7:
            return Maximum(values + step, here, converged=True)
        # A long first stride can land where the curvature has underflowed.
        longest_step = 5 + np.abs(values).max(initial=0)
        length = longest_step / max(longest_step, np.abs(step).max(initial=0))
        evaluate = expand
        if closing and np.abs(step).max(initial=0) < _LIKELY_LAST:
            evaluate, closing = closing, None
        while True:
            tried, least = values + length * step, here.loglik + 1e-4 * length * gain - slack
            reached = height(tried) if height and is_wary else least
            there = None if reached is None or reached < least else evaluate(tried)
            if there is not None and there.loglik >= least:
                break
            length, is_wary = length / 2, True
            if done or length < 1e-20:
                return Maximum(values, here, converged=done)
        values, here, is_wary = tried, there, is_wary and length < 1
        if done:
            return Maximum(values, here, converged=True)
    return Maximum(values, here, converged=False)


def _is_running_off(gains: Sequence[float]) -> bool:
    """Say whether decrements that are already tiny fall by e a step, as on an exponential tail."""
    steady = (0.3 * before < after < 0.45 * before for before, after in pairwise(gains[-3:]))
    return len(gains) > 2 and gains[-1] < _TAIL and all(steady)


def solve(information: Floats, score: Floats) -> Floats:
    """The Newton step, damped just enough where the information is singular."""
    from scipy.linalg.lapack import dposv

    if not len(score):
        return score
    ridge = 1e-14 * max(1.0, information.diagonal().max())
    assert np.isfinite(information).all(), "the expansion must be finite inside the domain"
    while True:
        damped = information.copy(order="F")
        damped.flat[:: len(score) + 1] += ridge
        _, step, failed = dposv(damped, score, overwrite_a=True)
        if not failed:
            return np.asarray(step, dtype=np.float64)
        ridge *= 100
