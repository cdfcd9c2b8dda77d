"""What the reader of a latent normal fit must be told."""

from dataclasses import replace

import numpy as np

from chaingraph.errors import listing
from chaingraph.families.latent.estimation import LatentEstimate


def explained(
    result: LatentEstimate, names: list[str], method: str
) -> tuple[LatentEstimate, list[str]]:
    """The result, with a lone correlation that runs to its bound put on it, and remarks."""
    matrix, remarks = result.parameters.correlation, []
    if len(names) == 2 and (
        result.singular or (method == "ml" and result.separated and abs(matrix[0, 1]) > 0.999)
    ):
        matrix = np.sign(matrix)
        result = replace(
            result,
            parameters=replace(result.parameters, correlation=matrix),
            covariance=None,
            singular=True,
        )
    if pairs := [
        f"{names[i]} with {names[j]}"
        for i, j in np.argwhere(np.abs(np.triu(matrix, 1)) > 1 - 1e-12)
    ]:
        remarks.append(
            f"The correlation of {listing(pairs)} lies on the boundary, at ±1, and has no standard "
            "error: nobody is out of step, as with an empty cell or a copied column. Merge rare "
            "levels, leave one out, or treat it as unknown."
        )
    elif result.singular:
        vector = np.abs(np.linalg.eigh(matrix)[1][:, 0])
        remarks.append(
            f"The likelihood rises all the way to a singular correlation matrix, in which "
            f"{listing(names[i] for i in np.flatnonzero(vector > 0.2 * vector.max()))} determine "
            "one another. Empty cells are the usual cause. The estimates shown are near that "
            "boundary, and have no standard errors."
        )
    elif not result.converged:
        remarks.append(
            "The fit did not converge, so its figures are not final. Use fewer variables."
        )
    if method == "pairwise":
        remarks.append(
            "Each correlation was estimated from its own pair, so there is no likelihood."
        )
        if (least := np.linalg.eigvalsh(matrix)[0]) < -1e-10:
            remarks.append(
                f"The matrix is not positive definite (least eigenvalue {least:.3g}), so it has no "
                "partial correlations. It is shown as estimated; `repaired()` gives a mended one."
            )
    if result.separated:
        remarks.append(
            f"Separation: {listing(result.separated)} can be predicted perfectly for some people, "
            "so some thresholds or coefficients have no finite estimate."
        )
    return result, remarks
