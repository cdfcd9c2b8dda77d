"""What the reader of a latent normal fit must be told."""

from dataclasses import replace

import numpy as np

from chaingraph.families.latent.estimation import LatentEstimate
from chaingraph.notes import Note, caution, inform, unsafe


def with_remarks(
    result: LatentEstimate, names: list[str], method: str
) -> tuple[LatentEstimate, list[Note]]:
    """Return the result and its notes. A lone correlation that runs to its bound is put on it."""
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
        remarks.append(unsafe("correlation on the boundary", pairs=pairs))
    elif result.singular:
        vector = np.abs(np.linalg.eigh(matrix)[1][:, 0])
        remarks.append(
            unsafe(
                "singular correlations",
                (names[i] for i in np.flatnonzero(vector > 0.2 * vector.max())),
            )
        )
    elif not result.converged:
        remarks.append(unsafe("latent not converged"))
    if method == "pairwise":
        remarks.append(inform("estimated by pairs"))
        if (least := np.linalg.eigvalsh(matrix)[0]) < -1e-10:
            remarks.append(caution("not positive definite", least=least))
    if result.separated:
        remarks.append(unsafe("latent separated", result.separated))
    return result, remarks
