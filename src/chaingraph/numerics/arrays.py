"""Array types, and the guard on their size."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache, reduce
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from chaingraph.errors import TooLargeError

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]
Column = NDArray[Any]  # integer codes of levels, or floats
Key = TypeVar("Key", bound=Hashable)

MOST_CELLS = 20_000_000
MOST_ENTRIES = 200_000_000


def check_size(cells: int, what: str, remedy: str, limit: int = MOST_CELLS) -> None:
    """Raise if an array of so many cells would be too large, before it is allocated."""
    if cells > limit:
        size = (
            f"{cells:,}" if cells < 10**15 else f"about 10^{int(cells).bit_length() * 0.30103:.0f}"
        )
        raise TooLargeError(f"{what} needs {size} cells, and the limit is {limit:,}.", remedy)


def products(
    columns: Sequence[Iterable[Key]], factor: Callable[[Key], Column | float], rows: int
) -> Floats:
    """Return a model matrix in which each column is the product of its factors."""
    check_size(rows * len(columns), "The model matrix", "Use fewer terms or levels.", MOST_ENTRIES)
    remembered: Callable[[Key], Column | float] = cache(factor)
    model_matrix = np.empty((rows, len(columns)), order="F")
    for column, keys in zip(model_matrix.T, columns, strict=True):
        factors = map(remembered, keys)
        column[:] = next(factors, 1)
        for values in factors:
            column *= values
    return model_matrix


def gram(model_matrix: Floats, working_weights: Floats) -> Floats:
    """Return X'WX, summed over blocks of rows so that no copy of X is made."""
    (rows, width), step = model_matrix.shape, 8192
    if rows > step:
        blocks = (slice(start, start + step) for start in range(0, rows, step))
        return reduce(np.add, (gram(model_matrix[b], working_weights[b]) for b in blocks))
    if width > 16 and rows and (least := working_weights.min()) >= 0:  # symmetry then saves work
        if least == working_weights.max() and model_matrix.dtype == np.float64:
            return np.asarray(least * (model_matrix.T @ model_matrix))
        scaled = model_matrix.T * np.sqrt(working_weights)
        return np.asarray(scaled @ scaled.T, np.float64)
    return np.asarray((model_matrix.T * working_weights) @ model_matrix, np.float64)


def multiplied(columns: Floats, weights: Floats) -> Floats:
    """Return `columns @ weights` with each column contiguous, which speeds all later work on it."""
    return np.asarray(np.dot(weights.T, columns.T).T)


def ratio(top: Floats, bottom: Floats) -> Floats:
    """Divide, with 0 where the divisor is 0, as it is for an empty cell."""
    if np.count_nonzero(bottom) == np.size(bottom):
        return np.asarray(np.divide(top, bottom, dtype=np.float64))
    shape = np.broadcast_shapes(np.shape(top), np.shape(bottom))
    quotient: Floats = np.divide(top, bottom, out=np.zeros(shape), where=bottom != 0)
    return quotient
