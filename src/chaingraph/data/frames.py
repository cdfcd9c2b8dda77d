"""How any dataframe becomes a pandas frame with usable names and a row for each case."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from chaingraph.errors import DataError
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
    if isinstance(source, pa.Table):
        return from_arrow(source)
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


def has_levels(field: Any, schema: Any) -> bool:
    """Say whether someone chose the order of an Arrow dictionary: in pandas, in R, or by a flag.

    Any other is only a way to store text, and follows the order of the rows.
    """
    if not pa.types.is_dictionary(field.type):
        return False
    saved = (schema.pandas_metadata or {}).get("columns", ())
    categorical = any(c["name"] == field.name and c["pandas_type"] == "categorical" for c in saved)
    return bool(field.type.ordered or categorical or b"r" in (schema.metadata or {}))


def from_arrow(table: Any) -> pd.DataFrame:
    for j, field in enumerate(table.schema):
        if pa.types.is_dictionary(field.type) and not has_levels(field, table.schema):
            table = table.set_column(j, field.name, table.column(j).cast(field.type.value_type))
    frame: pd.DataFrame = table.to_pandas()
    return frame


def tidied(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[Note], dict[str, DataError]]:
    """Return the frame without empty rows, notes on that, and the faults of badly named columns."""
    if frame.columns.nlevels > 1:
        raise DataError("The columns have several levels of names. Give each column one name.")
    if len(frame) > 1 and frame.index.equals(frame.columns) and frame.index.dtype.kind != "i":
        raise DataError("This looks like a covariance matrix. Read it with `read_covariance`.")
    notes = []
    if levels := [n for n in frame.index.names if n is not None and n not in frame.columns]:
        frame = frame.reset_index(levels).set_axis(frame.index)
        notes.append(inform("index as a column", names=map(str, levels)))
    names = plain_names(frame.columns)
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
    faults = repeated_names(names)
    kept = {name: j for j, name in enumerate(names) if name}
    for position in unnamed:
        if (
            any(names[:position])
            or position != unnamed[0]
            or not frame.iloc[:, position].astype(str).is_unique
            or frame.iloc[:-1, position].isna().any()
        ):
            kept[name := f"(column {position + 1})"] = position
            faults[name] = DataError(
                f"Column {position + 1} has values but no name.", "Name it, or leave it out."
            )
        else:
            kept[""] = position
            notes.append(inform("row names"))
    if list(kept) != names:
        names = sorted(kept, key=kept.__getitem__)
        frame = frame.iloc[:, sorted(kept.values())].set_axis(names, axis="columns")
    return frame, notes, faults


def plain_names(columns: Iterable[object]) -> list[str]:
    return [unicodedata.normalize("NFC", str(name).strip()) for name in columns]


def repeated_names(names: Iterable[str]) -> dict[str, DataError]:
    """Return the error for using each name that several columns have."""
    return {
        name: DataError(f"Several columns are named {name!r}.", "Give each column its own name.")
        for name, uses in Counter(filter(None, names)).items()
        if uses > 1
    }


def _blank_rows(frame: pd.DataFrame) -> Any:
    rows = np.arange(len(frame))
    for position in range(frame.shape[1]):
        if not len(rows := rows[pd.isna(frame.iloc[:, position].array[rows])]):
            break
    return rows
