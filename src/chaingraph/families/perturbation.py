"""Imputations that allow for the uncertainty of the estimates.

Each copy should come from its own draw of the parameters (Rubin 1987). Moving them by δ multiplies
a completed row's density by exp(δ · score). So a row is completed several times at the estimate,
and one of those candidates is taken with that weight. No family needs to be rebuilt for it.
"""

import warnings
from typing import Any

import numpy as np

from chaingraph.errors import Error, listing
from chaingraph.families.base import Fit
from chaingraph.families.estimated import Estimated
from chaingraph.families.parts import Part
from chaingraph.families.recoding import in_codes
from chaingraph.numerics.arrays import Floats, Ints
from chaingraph.numerics.tables.table import Table

CANDIDATES = 8
_NUMBERS_AT_ONCE = 4_000_000


def chosen_candidates(
    fit: Fit[Any], candidates: Table, copy: Ints, rng: np.random.Generator
) -> Table:
    """Return one of each run of `CANDIDATES` rows. `copy` numbers each run's copy, from 0."""
    tilts, copies = np.zeros(len(candidates)), copy.repeat(CANDIDATES)
    for step in fit.own_steps:
        rows, usable = in_codes(candidates, fit.variables, step.variables)
        for part in _parts(step):
            # Choosing among few candidates realises only this share of a small tilt.
            shifts = _shifts(part, int(copy.max(initial=0)) + 1, rng) / (1 - 1 / CANDIDATES)
            size = max(1, _NUMBERS_AT_ONCE // max(shifts.shape[1], 1))
            for start in range(0, len(usable), size):
                which = usable[start : start + size]
                scores = np.nan_to_num(part.scores(rows.take(which)), posinf=0, neginf=0)
                tilts[which] += np.einsum("ij,ij->i", scores, shifts[copies[which]])
    best = rng.gumbel(tilts).reshape(-1, CANDIDATES).argmax(axis=1)
    return candidates.take(CANDIDATES * np.arange(len(best)) + best)


def _parts(step: Estimated) -> list[Part]:
    try:
        gradients = [g for block in step.coefficients for g in block.estimands.gradients]
    except Error as error:
        reason = f"The draws take the estimates for {listing(step.model.responses)} as exact."
        warnings.warn(f"{reason} {error}", stacklevel=6)
        return []
    return list({id(g.part): g.part for g in gradients if not g.shared}.values())


def _shifts(part: Part, count: int, rng: np.random.Generator) -> Floats:
    """Return a draw of the error of the estimate for each copy."""
    if (root := part.estimate.root) is None:
        variances, axes = np.linalg.eigh(np.nan_to_num(part.estimate.covariance))
        root = axes * np.sqrt(variances.clip(0))
    return np.asarray(rng.normal(size=(count, root.shape[1])) @ root.T)
