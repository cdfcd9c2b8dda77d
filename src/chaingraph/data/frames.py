"""Any dataframe as a pandas frame with one usable name for each column."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

import pandas as pd

from chaingraph.data.dataset import Remark
from chaingraph.errors import DataError, counted, listing


def as_pandas(source: object) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        return source
    if isinstance(source, Mapping):
        try:
            return pd.DataFrame(dict(source))
        except ValueError as error:
            raise DataError(f"The columns do not make a table: {error}.") from error
    import narwhals as nw

    frame = nw.from_native(source, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        raise DataError(f"Data are a path or a dataframe, not a {type(source).__name__}.")
    columns: dict[str, Any] = {}
    for series in frame.iter_columns():
        columns[series.name] = series.to_numpy() if series.dtype.is_numeric() else series.to_list()
        if isinstance(series.dtype, nw.Enum):
            columns[series.name] = pd.Categorical(series.to_list(), series.dtype.categories, True)
        elif series.dtype == nw.Categorical:
            columns[series.name] = pd.Categorical(series.to_list())
    return pd.DataFrame(columns)


def tidied(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[Remark]]:
    """The frame without empty rows and row names, or an error if its layout is unclear."""
    if frame.columns.nlevels > 1:
        raise DataError("The columns have several levels of names. Give each column one name.")
    if (
        frame.columns.name is not None
        and frame.index.name is not None
        and (frame.dtypes == "int64").all()
    ):
        raise DataError(
            f"This looks like a cross table of {frame.index.name} by {frame.columns.name}. Give it "
            'a row for each cell: table.stack().rename("count").reset_index().'
        )
    if len(frame) > 1 and frame.index.equals(frame.columns) and frame.index.dtype.kind != "i":
        raise DataError("This looks like a covariance matrix. Read it with `read_covariance`.")
    remarks = []
    if levels := [n for n in frame.index.names if n is not None and n not in frame.columns]:
        frame = frame.reset_index(levels).set_axis(frame.index)
        remarks.append(Remark(f"The index {listing(levels)} was read like a column."))
    names = [str(name).strip() for name in frame.columns]
    frame = frame.set_axis(names, axis="columns")
    blank = frame.isna().all(axis="columns").to_numpy()
    if blank.any() and len(names) > 1:
        frame = frame[~blank]
        remarks.append(Remark(f"Skipped {counted(blank.sum(), 'empty row')}."))
    if frame.empty:
        raise DataError("The table has no rows of data.")
    for position in (j for j, name in enumerate(names) if not name):
        column = frame.iloc[:, position]
        if position == 0 and column.is_unique and column.notna().all():
            remarks.append(Remark("The first column has no name, and was taken for row names."))
        elif column.notna().any():
            raise DataError(
                f"Column {position + 1} has values but no name. The first line must name every "
                "column: remove any title above it."
            )
    frame = frame.loc[:, [bool(name) for name in names]]
    if repeated := [name for name, uses in Counter(frame.columns).items() if uses > 1]:
        raise DataError(
            f"Several columns are named {listing(map(repr, repeated))}. Give each its own name, "
            "in the first line."
        )
    _check_last_row(frame)
    return frame, remarks


def _check_last_row(frame: pd.DataFrame) -> None:
    for name, value in frame.tail(1).astype(object).to_dict("list").items():
        is_total = re.fullmatch(r"\s*(grand )?(totals?|sum)\s*:?\s*", str(value[0]), re.IGNORECASE)
        if is_total and (frame[name] == value[0]).sum() == 1:
            raise DataError(
                f"The last row has {value[0]!r} in {name}, so it looks like a row of totals. "
                "Remove it: totals are not people."
            )
    if len(frame) > 3 and frame.tail(1).isna().any(axis=None) and _is_sum_of_the_rest(frame):
        raise DataError(
            "The last row has no label and holds the sums of the others, so it looks like a row of "
            "totals. Remove it: totals are not people."
        )


def _is_sum_of_the_rest(frame: pd.DataFrame) -> bool:
    for name in frame.columns[frame.tail(1).notna().to_numpy()[0]]:
        values = pd.to_numeric(frame[name].astype(object), errors="coerce").astype(float)
        rest = values.iloc[:-1]
        if (rest > 0).sum() < 3 or not math.isclose(rest.sum(), values.iloc[-1], rel_tol=1e-6):
            return False
    return True
