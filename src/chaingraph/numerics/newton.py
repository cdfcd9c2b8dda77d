"""Newton's method for a concave log likelihood."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from chaingraph.numerics.arrays import Floats


@dataclass(frozen=True)
class Expansion:
    """A log likelihood with its first derivative and minus its second."""

    loglik: float
    score: Floats
    information: Floats
    step: Floats | None = None  # Newton's, if it was found more accurately than `solve` would
    noise: float = 0.0  # rounding error in the log likelihood, where large terms cancel


@dataclass(frozen=True)
class Maximum:
    values: Floats
    at: Expansion
    converged: bool


def tolerance(loglik: float) -> float:
    """The gain in log likelihood below which nothing is left to find."""
    return 1e-10 + 1e-14 * abs(loglik)


def maximise(
    expand: Callable[[Floats], Expansion | None], start: Floats, most_steps: int = 300
) -> Maximum:
    """Climb until the Newton decrement vanishes. `expand` gives None outside its domain.

    Where the supremum lies at infinity the log likelihood still converges to it, and the values
    end far out along the way there.
    """
    values, here = start, expand(start)
    assert here is not None, "the start must lie inside the domain"
    for _ in range(most_steps):
        step = solve(here.information, here.score) if here.step is None else here.step
        gain = float(here.score @ step)
        slack = tolerance(here.loglik) + here.noise
        done = gain < slack
        # A long first stride can land where the curvature has underflowed.
        reach = 5 + np.abs(values).max(initial=0)
        length = reach / max(reach, np.abs(step).max(initial=0))
        while True:
            there = expand(values + length * step)
            least = here.loglik + 1e-4 * length * gain - slack
            if there is not None and there.loglik >= least:
                break
            length /= 2
            if done or length < 1e-20:
                return Maximum(values, here, converged=done)
        values, here = values + length * step, there
        if done:
            return Maximum(values, here, converged=True)
    return Maximum(values, here, converged=False)


def solve(information: Floats, score: Floats) -> Floats:
    """The Newton step, damped just enough where the information is singular."""
    if not len(score):
        return score
    ridge = 1e-14 * max(1.0, information.diagonal().max())
    assert np.isfinite(information).all(), "the expansion must be finite inside the domain"
    while True:
        try:
            factor = cho_factor(information + ridge * np.eye(len(score)), check_finite=False)
        except LinAlgError:
            ridge *= 100
        else:
            return np.asarray(cho_solve(factor, score, check_finite=False), dtype=np.float64)
