"""How any dataframe becomes a pandas frame with usable names and a row for each case."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from chaingraph.errors import DataError, listing
from chaingraph.notes import Note, inform


def as_pandas(source: object) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        return source
    records = (
        isinstance(source, list) and source and all(isinstance(row, Mapping) for row in source)
    )
    if isinstance(source, Mapping) or records:
        try:
            return pd.DataFrame(source if isinstance(source, list) else dict(source))  # type: ignore[call-overload]
        except (ValueError, TypeError) as error:
            raise DataError(f"The columns do not make a table: {error}.") from error
    import narwhals as nw

    frame = nw.from_native(source, pass_through=True)
    frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
    if not isinstance(frame, nw.DataFrame):
        raise DataError(f"Data are a path or a dataframe, not a {type(source).__name__}.")
    converted = frame.to_pandas()
    for name, kind in frame.schema.items():
        if kind == nw.Enum:
            converted[name] = converted[name].cat.as_ordered()
        elif kind == nw.Categorical and frame.implementation.is_polars():
            converted[name] = pd.Categorical(
                converted[name].astype(object)
            )  # Polars keeps no order
    return converted


def tidied(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[Note]]:
    """Return the frame without empty rows, and notes on that. Raise if its layout is unclear."""
    if frame.columns.nlevels > 1:
        raise DataError("The columns have several levels of names. Give each column one name.")
    if len(frame) > 1 and frame.index.equals(frame.columns) and frame.index.dtype.kind != "i":
        raise DataError("This looks like a covariance matrix. Read it with `read_covariance`.")
    notes = []
    if levels := [n for n in frame.index.names if n is not None and n not in frame.columns]:
        frame = frame.reset_index(levels).set_axis(frame.index)
        notes.append(inform("index as a column", names=map(str, levels)))
    names = checked_names(frame.columns)
    frame = frame.set_axis(names, axis="columns")
    for position, kind in enumerate(frame.dtypes):
        if isinstance(kind, pd.ArrowDtype) and hasattr(kind.pyarrow_dtype, "ordered"):
            frame.isetitem(
                position, frame.iloc[:, position].array.__arrow_array__().to_pandas().array
            )
    if len(names) > 1 and len(blank := _blank_rows(frame)):
        frame = frame.iloc[np.setdiff1d(np.arange(len(frame)), blank)]
        notes.append(inform("empty rows", rows=len(blank)))
    if frame.empty:
        raise DataError("The table has no rows of data.")
    unnamed = [j for j, name in enumerate(names) if not name and frame.iloc[:, j].notna().any()]
    for position in unnamed:
        column = frame.iloc[:, position].astype(str)
        if (
            any(names[:position])
            or position != unnamed[0]
            or not column.is_unique
            or frame.iloc[:-1, position].isna().any()
        ):
            raise DataError(f"Column {position + 1} has values but no name. Name it, or remove it.")
        notes.append(inform("row names"))
    if "" in names:
        frame = frame.loc[:, [bool(name) or j in unnamed for j, name in enumerate(names)]]
    return frame, notes


def checked_names(columns: Iterable[object]) -> list[str]:
    names = [unicodedata.normalize("NFC", str(name).strip()) for name in columns]
    if repeated := [name for name, uses in Counter(filter(None, names)).items() if uses > 1]:
        raise DataError(
            f"Several columns are named {listing(map(repr, repeated))}. Give each its own name."
        )
    return names


def _blank_rows(frame: pd.DataFrame) -> Any:
    rows = np.arange(len(frame))
    for position in range(frame.shape[1]):
        if not len(rows := rows[pd.isna(frame.iloc[:, position].array[rows])]):
            break
    return rows
