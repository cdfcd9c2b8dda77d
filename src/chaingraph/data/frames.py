"""Any dataframe as a pandas frame with one usable name for each column, and a row for each case."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from chaingraph.errors import DataError, counted, listing

TOTAL = r"\s*(grand )?(totals?|sum|all|overall|gesamt|summe|totale|totaal)\s*:?\s*"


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
    found = frame.to_pandas()
    for name, kind in frame.schema.items():
        if kind == nw.Enum:
            found[name] = found[name].cat.as_ordered()
        elif kind == nw.Categorical and frame.implementation.is_polars():
            found[name] = pd.Categorical(found[name].astype(object))  # Polars keeps no order
    return found


def tidied(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The frame without empty rows and row names, or an error if its layout is unclear."""
    if frame.columns.nlevels > 1:
        raise DataError("The columns have several levels of names. Give each column one name.")
    if len(frame) > 1 and frame.index.equals(frame.columns) and frame.index.dtype.kind != "i":
        raise DataError("This looks like a covariance matrix. Read it with `read_covariance`.")
    notes = []
    if levels := [n for n in frame.index.names if n is not None and n not in frame.columns]:
        frame = frame.reset_index(levels).set_axis(frame.index)
        notes.append(f"The index {listing(levels)} was read like a column.")
    names = [unicodedata.normalize("NFC", str(name).strip()) for name in frame.columns]
    frame = frame.set_axis(names, axis="columns")
    if len(names) > 1 and len(blank := _blank_rows(frame)):
        frame = frame.iloc[np.setdiff1d(np.arange(len(frame)), blank)]
        notes.append(f"Skipped {counted(len(blank), 'empty row')}.")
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
        notes.append("The first column has no name, and was taken for row names.")
    if repeated := [name for name, uses in Counter(filter(None, names)).items() if uses > 1]:
        raise DataError(
            f"Several columns are named {listing(map(repr, repeated))}. Give each its own name."
        )
    return frame.loc[
        :, [bool(name) or j in unnamed for j, name in enumerate(names)]
    ] if "" in names else frame, notes


def without_totals(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The frame less a last row that adds up the others, and less its row names."""
    last = dict(zip(frame.columns, frame.tail(1).astype(object).to_numpy()[0], strict=True))
    labels = [
        name
        for name, cell in last.items()
        if isinstance(cell, str)
        and re.fullmatch(TOTAL, cell, re.IGNORECASE)
        and (frame[name] == cell).sum() == 1
    ]
    rest = [name for name, cell in last.items() if name not in labels and not pd.isna(cell)]
    notes = []
    if len(frame) > 2 and (labels or (len(frame) > 3 and len(rest) < len(last))):
        if (rest or len(last) > 1) and all(
            _ends_in_its_sum(frame[name], 2 if labels else 3) for name in rest
        ):
            frame, notes = frame.iloc[:-1], ["Skipped the last row, which holds totals."]
        elif labels and (
            len(rest) + 1 < len(last)
            or last[labels[0]].strip().casefold() not in ("all", "overall")
        ):
            raise DataError(
                f"The last row has {last[labels[0]]!r} in {labels[0] or 'its first cell'}, so it "
                "looks like a row of totals, but "
                "it does not add up the others. Remove it, or pass skip=-1 (--skip=-1). If it is "
                "data, move it up."
            )
    return frame.drop(columns="", errors="ignore"), notes


def _blank_rows(frame: pd.DataFrame) -> Any:
    rows = np.arange(len(frame))
    for position in range(frame.shape[1]):
        if not len(rows := rows[pd.isna(frame.iloc[:, position].array[rows])]):
            break
    return rows


def _ends_in_its_sum(column: "pd.Series[Any]", fewest: int) -> bool:
    values = pd.to_numeric(column.astype(object), errors="coerce").astype(float)
    rest = values.iloc[:-1]
    return bool((rest.abs() > 0).sum() >= fewest) and math.isclose(
        rest.sum(), values.iloc[-1], rel_tol=1e-4
    )
