"""What a separated fit saves in place of its rays, which are the separated people's rows.

A contrast is infinite if it rises along every *direction of recession*, in which the likelihood
never falls (Geyer 2009). The extreme directions pass through people, so a few inner ones are saved
instead. All that was infinite stays so, and what was undetermined stays so if it is reported. But a
prediction that was undetermined, in the gap between the groups, may take the value of one.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from chaingraph.errors import Error
from chaingraph.families.parts import Estimands, Part
from chaingraph.numerics.arrays import Floats, ratio
from chaingraph.numerics.solvers.limits import Estimate, complement, have_null_part

_LEVEL = 1e-9  # a slope below this is rounding


@dataclass(frozen=True)
class ScreenedEstimate(Estimate):
    """An estimate that shows nobody's row. It has harmless rays, or `recession` in their place."""

    recession: Floats | None = None  # directions within the null space, a row each

    def at(self, contrasts: Floats) -> Floats:
        if self.recession is None:
            return super().at(contrasts)
        values, loose = (
            contrasts @ self.values,
            have_null_part(contrasts, self.null, self.negligible),
        )
        slopes = _units(contrasts[loose] @ self.null) @ self.recession.T
        rises, falls = (slopes > _LEVEL).any(axis=1), (slopes < -_LEVEL).any(axis=1)
        aliased = have_null_part(contrasts[loose] @ self.null, _outside(self.recession), 1e-6)
        limits = np.where(rises, np.inf, -np.inf)
        values[loose] = np.where((rises == falls) | aliased, np.nan, limits)
        return values


def screened(
    estimate: Estimate, reported: Callable[[], Floats], numeric: Floats, cells_hide_people: bool
) -> Estimate:
    """Return the estimate in a form that may be saved.

    Args:
        estimate: Its rays may be people's rows of the model matrix, projected on the null space.
        reported: Gives the contrasts that the fit reports, a row each.
        numeric: The contrasts that are coefficients of continuous predictors.
        cells_hide_people: Whether the table of the discrete predictors may be saved.
    """
    rays, null, recession = estimate.cone, estimate.null, None
    if isinstance(estimate, ScreenedEstimate) or not len(rays):
        return estimate
    discrete = not have_null_part(numeric, null, estimate.negligible).any()
    # Independent rays each have a parameter to themselves, as the cells of a saturated term do.
    if not (discrete and (cells_hide_people or np.linalg.matrix_rank(rays, 1e-8) == len(rays))):
        contrasts = np.unique(reported(), axis=0)
        undetermined = contrasts[np.isnan(estimate.at(contrasts))] @ null
        rays, recession = rays[:0], _recession(rays, _units(undetermined))
    values, covariance, root = estimate.values, estimate.covariance, estimate.root
    return ScreenedEstimate(values, covariance, null, rays, root, estimate.negligible, recession)


def contrasts_of(part: Part, reported: Iterable[Estimands], width: int) -> Floats:
    """Return the gradients by a part's first `width` parameters, as far as they can be found."""
    rows = [np.empty((0, width))]
    with suppress(Error):  # what is too large to report here is so in the loaded fit too
        for estimands in reported:
            rows += (g.dense[:, :width] for g in estimands.gradients if g.part is part)
    return np.nan_to_num(np.vstack(rows))


def _recession(rays: Floats, undetermined: Floats) -> Floats:
    """Return directions that span the rays, and along which each open contrast rises and falls."""
    from scipy.optimize import nnls

    aliases = _outside(rays)
    span = complement(aliases)
    rays, undetermined = (
        rays @ span,
        undetermined[~have_null_part(undetermined, aliases, 1e-6)] @ span,
    )
    rays = rays[np.linalg.norm(rays, axis=1) > _LEVEL]
    centre = _rounded(_centre(rays), rays)
    directions = _units(np.array([centre, *_steps(centre, rays)]))
    for contrast in (*undetermined, *-undetermined):
        if not (directions @ contrast < -_LEVEL).any():
            # From a contrast to its nearest point in the cone is a direction in which it falls.
            edge = nnls(rays.T, contrast, maxiter=100 + 30 * len(rays))[0] @ rays - contrast
            inner = edge + centre * min(1, (edge @ edge) / max(2 * contrast @ centre, _LEVEL))
            inner = _rounded(inner, np.vstack([rays, -contrast]))
            directions = np.vstack([directions, _units(inner)])
    return directions @ span.T


def _centre(rays: Floats) -> Floats:
    """Return the direction of widest margin, which is the point of their hull nearest to 0."""
    from scipy.optimize import nnls

    target = np.append(np.zeros(rays.shape[1]), 1)
    shares = nnls(np.vstack([rays.T, np.ones(len(rays))]), target, maxiter=100 + 30 * len(rays))[0]
    return _units(shares @ rays)


def _steps(centre: Floats, rays: Floats) -> Iterator[Floats]:
    """Yield a step each way along each axis. Its length is a power of 2, so it meets no ray."""
    heights = rays @ centre
    for axis in (*np.eye(len(centre)), *-np.eye(len(centre))):
        falling = (slopes := rays @ axis) < -_LEVEL
        if (room := (heights[falling] / -slopes[falling]).min(initial=4)) > 0:
            yield centre + axis * 2 ** np.ceil(np.log2(room) - 1 - 1e-6)


def _rounded(direction: Floats, rising: Floats) -> Floats:
    """Round a direction to as few binary digits as leave it half of its least slope."""
    direction = _units(direction)
    least = (rising @ direction).min()
    for digits in range(1, 50):
        coarse = np.round(direction * 2.0**digits) / 2.0**digits
        if (rising @ coarse).min() >= least / 2 > 0:
            return np.asarray(coarse)
    return direction


def _outside(rows: Floats) -> Floats:
    """Return an orthonormal basis of what is orthogonal to all the rows."""
    _, lengths, vectors = np.linalg.svd(rows, full_matrices=False)
    return complement(vectors[lengths > _LEVEL].T)


def _units(rows: Floats) -> Floats:
    return ratio(rows, np.linalg.norm(rows, axis=-1, keepdims=True))
