"""`read_covariance`: data known only by their covariance or correlation matrix."""

from collections.abc import Mapping, Sequence
from numbers import Integral

import numpy as np
import pandas as pd

from chaingraph.data.counts import MOST_PEOPLE
from chaingraph.data.dataset import Data, Origin
from chaingraph.data.files.opening import is_file, read_file
from chaingraph.data.files.raw import FileOptions
from chaingraph.data.numbers import with_plain_numbers
from chaingraph.data.reading import Source
from chaingraph.data.variable import Variable
from chaingraph.errors import DataError, is_among, listing
from chaingraph.keywords import checks_keywords
from chaingraph.notes import inform
from chaingraph.numerics.arrays import Floats
from chaingraph.numerics.tables.table import Table


@checks_keywords
def read_covariance(
    matrix: Source,
    n: int,
    *,
    names: Sequence[str] | None = None,
    means: Mapping[str, float] | None = None,
    ddof: int = 1,
) -> Data:
    """Read a covariance or correlation matrix, for Gaussian models and linear regressions.

    Args:
        matrix: A CSV file, a dataframe or an array. One triangle may be empty.
        n: The number of people.
        names: The variables, if the matrix is an array.
        means: The means, which are otherwise taken as 0.
        ddof: The matrix has divisor n − ddof.

    Returns:
        `Data` that have these moments, and no rows of people.

    Examples:
        >>> import numpy as np
        >>> import chaingraph as cg
        >>> data = cg.read_covariance(np.array([[1, 0.5], [0.5, 1]]), 100, names=["x", "y"])
        >>> cg.fit("y ~ x", data).effects()["estimate"].round(2).tolist()
        [0.5]
    """
    if not isinstance(n, Integral) or not 2 <= n <= MOST_PEOPLE or not is_among(ddof, (0, 1)):
        raise DataError(
            f"Give the number of people, 2 or more, and a ddof of 0 or 1, not {n!r} and {ddof!r}."
        )
    labels, covariance = _square(matrix, names)
    scales = np.sqrt(covariance.diagonal())
    values, vectors = np.linalg.eigh(covariance / np.outer(scales, scales))
    if values[0] < -1e-10:
        worst = np.argsort(-np.abs(vectors[:, 0]))[:3]
        raise DataError(
            "No data have this matrix: it is not positive definite, most of all in "
            f"{listing(labels[index] for index in worst)}. Check it for typing errors, coarse "
            "rounding, or entries computed from different people."
        )
    kept = values > 1e-12
    if kept.sum() >= n:
        raise DataError(f"{n} people cannot give a matrix of rank {kept.sum()}. Check n.")
    if not isinstance(means, Mapping | pd.Series | None):
        raise DataError("`means` gives each variable its mean, as in {'height': 170}.")
    given = pd.Series(dict.fromkeys(labels, 0.0) if means is None else dict(means), dtype=object)
    centre = pd.to_numeric(given.reindex(labels), errors="coerce").to_numpy(np.float64)
    if len(lacking := np.flatnonzero(~np.isfinite(centre))):
        raise DataError(f"`means` needs a number for {labels[lacking[0]]}.")
    root = scales[:, None] * vectors[:, kept] * np.sqrt(values[kept] * (n - ddof) / n)
    counts, standard = _moment_points(int(n), int(kept.sum()))
    columns = dict(zip(labels, (centre + standard @ root.T).T, strict=True))
    kind = "correlation" if np.allclose(scales, 1) else "covariance"
    remark = inform("matrix without means" if means is None else "matrix", kind=kind)
    variables = {name: Variable(name) for name in labels}
    return Data(
        variables,
        Table(columns, counts),
        pd.RangeIndex(len(counts)),
        (remark,),
        summarised=True,
        origin=Origin.of(matrix, n=n, names=names, means=means, ddof=None if ddof == 1 else ddof),
    )


def _moment_points(n: int, dimension: int) -> tuple[Floats, Floats]:
    """Return counts that add up to n, and points that so weighted have mean 0 and covariance I."""
    counts = (n // (dimension + 1) + (np.arange(dimension + 1) < n % (dimension + 1))).astype(
        np.float64
    )
    roots = np.sqrt(counts / n)[:, None]
    return counts, np.linalg.qr(roots, mode="complete").Q[:, 1:] / roots


def _square(matrix: Source, names: Sequence[str] | None) -> tuple[list[str], Floats]:
    if is_file(matrix):
        raw = read_file(matrix, FileOptions())
        matrix = raw.frame
        if matrix.columns.is_unique:
            matrix, _, unreadable = with_plain_numbers(
                matrix, dict.fromkeys(matrix.columns, ()), None, False, has_points=raw.has_points
            )
            if unreadable:
                raise next(iter(unreadable.values()))
    if isinstance(matrix, pd.DataFrame) == (names is not None):
        raise DataError("Name the variables once: in the matrix's columns, or else in `names`.")
    try:
        frame = pd.DataFrame(matrix, columns=None if names is None else list(names))
    except (ValueError, TypeError) as error:
        raise DataError(f"The matrix and its `names` do not agree: {error}.") from error
    if frame.shape[1] == len(frame) + 1:
        frame = frame.iloc[:, 1:].set_axis(frame.iloc[:, 0].astype(str).str.strip())
    labels = [str(name).strip() for name in frame.columns]
    if len(frame) != len(set(labels)) or len(frame) != len(labels):
        raise DataError(
            f"The matrix must be square, with distinct names, but is {len(frame)} by {len(labels)}."
        )
    if set(frame.index) == set(labels):
        frame = frame.loc[labels]
    try:
        values = frame.astype(object).to_numpy(np.float64, na_value=np.nan)
    except ValueError as error:
        raise DataError(f"The matrix must hold plain numbers: {error}.") from error
    values = np.where(np.isnan(values), values.T, values)
    scales = np.sqrt(np.abs(values.diagonal()))
    wrong = ~np.isfinite(values) | (np.abs(values - values.T) > 1e-8 * np.outer(scales, scales))
    if len(faults := np.argwhere(wrong | np.diag(values.diagonal() <= 0))):
        row, column = faults[0]
        raise DataError(
            f"The entry for {labels[row]} and {labels[column]} is {values[row, column]:g}. The "
            "matrix must be complete and symmetric, with positive variances."
        )
    return labels, values
