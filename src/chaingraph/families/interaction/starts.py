"""Earlier estimates for the same responses, from which Newton's method has less far to go."""

from collections import deque

import numpy as np

from chaingraph.families.interaction.coding import Coding, Key
from chaingraph.numerics.arrays import Floats
from chaingraph.numerics.solvers.gaussian import Canonical, Solved
from chaingraph.numerics.solvers.summed import Blockwise

_MOST_KEPT = 200
_Coefficients = dict[tuple[Key, ...], float]


class Starts:
    """The coefficients of recent fits, newest first, and the information matrix of the newest."""

    def __init__(self) -> None:
        self._fits = deque[_Coefficients](maxlen=_MOST_KEPT)
        self._information: Floats | None = None

    def remember(self, coding: Coding, solved: Solved) -> None:
        estimate = solved.solution.estimate
        if solved.solution.converged and not len(estimate.cone):
            self._fits.appendleft(dict(zip(coding.columns, estimate.values.tolist(), strict=True)))
            self._information = solved.information

    def best(self, coding: Coding, parts: Blockwise[Canonical]) -> tuple[Floats, Floats | None]:
        """Return starting values, and an information matrix if the newest fit had the same terms.

        If it had others, the start is whichever has the highest likelihood of three: independence,
        the largest earlier model nested in this one, and the smallest in which this one is nested.
        """
        fits, columns = self._fits, set(coding.columns)
        if fits and list(fits[0]) == coding.columns:
            values = np.array(list(fits[0].values()))
            # The earlier rows may have left the variance in one of these cells undetermined.
            if parts.fold(lambda part: part.is_proper(values), min):
                return values, self._information
        below = max((fit for fit in fits if fit.keys() <= columns), key=len, default={})
        above = min((fit for fit in fits if fit.keys() >= columns), key=len, default={})
        starts = [np.array([-0.5 * (keys == (keys[0], keys[0])) for keys in coding.columns])]
        starts += (
            np.array([fit.get(keys, 0.0) for keys in coding.columns])
            for fit in ([below] if below is above else [below, above])
            if fit
        )

        def heights(part: Canonical) -> Floats:
            return np.array([-np.inf if h is None else h for h in map(part.height, starts)])

        return starts[parts.fold(heights).argmax() if len(starts) > 1 else 0], None
