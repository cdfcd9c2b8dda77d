"""Large text files in which every cell is a short label, as in surveys and genotypes.

NumPy splits them into bytes of one width, which spares making a string of each cell.
"""

import warnings
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
import pandas as pd

from chaingraph.data.files.layout import Head
from chaingraph.numerics.tables.table import code_type

_CELLS_AT_ONCE = 1_000_000
_MOST_LABELS = 1000


def read_short_labels(
    lines: Iterable[str], delimiter: str, head: Head
) -> list[pd.Categorical] | None:
    """Return the columns, or None if some row is ragged or some cell is not a short label."""
    longest, count = max(len(cell) for row in head.body for cell in row), len(head.names)
    width = next((width for width in (2, 4, 8) if longest < width), None)
    if width is None or delimiter == " ":
        return None
    known, blocks = {"": 0}, []
    for batch in _batches(iter(lines), 1 + _CELLS_AT_ONCE // count):
        try:
            with warnings.catch_warnings(action="ignore"):  # of empty lines, which are skipped
                cells = np.loadtxt(batch, f"S{width}", None, delimiter, quotechar='"', ndmin=2)
        except ValueError:
            return None
        place, distinct = pd.factorize(cells.view(f"u{width}").ravel())
        labels = [cell.decode("latin-1") for cell in distinct.view(f"S{width}").tolist()]
        codes = [known.setdefault(label.lstrip(" "), len(known)) for label in labels]
        cut = any(len(label) == width or '"' in label or "\n" in label for label in labels)
        if cut or len(known) > _MOST_LABELS or cells.shape != (len(batch), count):
            return None
        blocks.append(
            np.array(codes, code_type(len(known))).take(place).reshape(cells.shape).T.copy()
        )
    names, columns = np.array(list(known), dtype=object), []
    for column in np.hstack(blocks):
        used = np.flatnonzero(np.bincount(column)[1:]) + 1
        renumbered = np.full(len(known), -1, column.dtype)
        renumbered[used] = np.arange(len(used))
        column_codes = (
            column - 1 if np.array_equal(used - 1, renumbered[used]) else renumbered.take(column)
        )
        levels = pd.Index(names[used], dtype=object)
        columns.append(pd.Categorical.from_codes(column_codes, levels, validate=False))
    return columns


def _batches(lines: Iterator[str], size: int) -> Iterator[list[str]]:
    filled = (line for line in lines if line != "\n")
    return iter(lambda: list(islice(filled, size)), [])
