"""Tables of counts that are not laid out with a row for each cell."""

from typing import Any

import numpy as np
import pandas as pd

from chaingraph.data.declaring import Levels
from chaingraph.data.files.raw import Raw
from chaingraph.errors import DataError, listing
from chaingraph.notes import Note, inform

_MOST_CROSSTAB_ROWS, _MOST_SAVED_ROWS = 100, 8


def is_crosstab(frame: pd.DataFrame) -> bool:
    """Say whether both axes are named and all cells are numbers, as from `pandas.crosstab`."""
    named = None not in (*frame.index.names, *frame.columns.names)
    return named and all(kind.kind in "iuf" for kind in frame.dtypes)


def check_no_cross_table(frame: pd.DataFrame) -> None:
    """Refuse what looks like a saved cross table: a few named rows of whole numbers."""
    if len(frame) > _MOST_SAVED_ROWS:
        return
    if "" not in frame and frame.index.names == [None] and frame.shape[1] > 1:
        frame = frame.assign(**{"": frame.index.astype(str)})
    if "" in frame:
        numbers = frame.astype(object).apply(pd.to_numeric, errors="coerce")
        cells = numbers.drop(columns="")
        if numbers[""].isna().all() and ((cells >= 0) & (cells % 1 == 0)).all(axis=None):
            raise DataError(
                "This looks like a cross table of counts. Give it a row for each cell and a column "
                "named count. If each row is a person, pass count=False (--no-count)."
            )


def from_crosstab(frame: pd.DataFrame) -> Raw:
    if len(frame) > _MOST_CROSSTAB_ROWS and frame.index.nlevels == 1:
        raise DataError(
            f"This may be a cross table of {frame.index.name} by {listing(frame.columns.names)}, "
            "or have a row for each person. For the first, pass table.stack(); for the second, "
            "count=False."
        )
    notes = []
    for _ in range(2):  # the margin of the rows and then, once transposed, that of the columns
        if (
            len(frame) > 1
            and str(frame.index.get_level_values(0)[-1]) == "All"
            and np.allclose(frame.iloc[:-1].sum(), frame.iloc[-1])
        ):
            frame, notes = frame.iloc[:-1], [inform("margins skipped")]
        frame = frame.T
    sides = [side.to_frame(index=False) for side in (frame.index, frame.columns)]
    row, column = np.indices(frame.shape).reshape(2, -1)
    cells = pd.concat(
        [
            side.iloc[positions].reset_index(drop=True)
            for side, positions in zip(sides, (row, column), strict=True)
        ],
        axis="columns",
    )
    return _counted(cells, frame.fillna(0).to_numpy().ravel(), notes)


def from_series(series: "pd.Series[Any]") -> Raw:
    """Read a series as counts indexed by their cells, or else as one column."""
    if series.index.nlevels == 1 and (series.index.name is None or series.dtype.kind not in "iu"):
        if series.name is None:
            raise DataError("The series has no name. Name it or, if it holds counts, its index.")
        return Raw(series.to_frame())
    if None in series.index.names:
        raise DataError(
            "Each level of the index needs the name of its variable: use `rename_axis`."
        )
    return _counted(
        pd.DataFrame(index=series.index).reset_index(allow_duplicates=True), series.to_numpy(), []
    )


def from_array(array: Any, nominal: Levels, ordinal: Levels) -> Raw:
    """Read an array of counts, which has an axis for each variable in the order of `levels`."""
    if array.dtype.names:
        return Raw(pd.DataFrame(array.ravel()))
    levels = {**nominal, **{name: labels for name, labels in ordinal.items() if labels is not None}}
    if nominal and ordinal.keys() - nominal.keys() and len(set(array.shape)) < array.ndim:
        raise DataError("Name all the array's axes in `levels`, the ordinal ones too, in order.")
    if (shape := tuple(map(len, levels.values()))) != array.shape or not shape:
        raise DataError(
            f"An array is a table of counts, and this one has the shape {array.shape}. Name its "
            "axes and their levels in order, as in "
            "levels={'sex': ['f', 'm'], 'vote': ['no', 'yes']}. "
            "If its rows are people, make it a dataframe."
        )
    cells = pd.MultiIndex.from_product(
        [list(labels) for labels in levels.values()], names=list(levels)
    )
    return _counted(cells.to_frame(index=False), np.asarray(array).ravel(), [])


def _counted(cells: pd.DataFrame, counts: Any, notes: list[Note]) -> Raw:
    name = "the table"
    cells.insert(cells.shape[1], name, counts, allow_duplicates=True)
    note = inform("table of counts", names=map(str, cells.columns[:-1]))
    return Raw(cells, [note, *notes], count=name)
