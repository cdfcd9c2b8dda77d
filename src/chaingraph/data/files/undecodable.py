"""The columns of an SPSS, Stata or SAS file, less any that its library cannot convert."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from chaingraph.errors import DataError


def _cause(error: Exception) -> tuple[str, str] | None:
    """Say what is wrong with a value and what to do, or return None for any other error."""
    if isinstance(error, UnicodeError) or "Unable to convert string" in str(error):
        return "has text that is not in the file's encoding.", "Give the right `encoding`."
    if isinstance(error, OverflowError) or re.match(r"year .*(out of range|must be)", str(error)):
        return "has a date that no calendar reaches.", "Correct that date."
    return None


def readable_columns(read: Callable[..., Any]) -> tuple[pd.DataFrame, Any, dict[str, DataError]]:
    """Return the rows, the metadata, and what is wrong with each column that is left empty.

    The library gives up at the first bad value, and does not say where that is.
    """
    try:
        frame, about = read()
    except Exception as error:
        if not _cause(error):
            raise
        whole = read(metadataonly=True)[1]
        faults = dict(_faulty(read, whole.column_names))
        sound = [name for name in whole.column_names if name not in faults]
        if not (faults and sound):
            raise
        frame, about = read(usecols=sound)
        about.variable_storage_width = whole.variable_storage_width
        return frame.reindex(columns=whole.column_names, fill_value=np.nan), about, faults
    return frame, about, {}


def _faulty(read: Callable[..., Any], names: list[str]) -> Iterator[tuple[str, DataError]]:
    try:
        read(usecols=names)
    except Exception as error:
        if not (cause := _cause(error)):
            raise
        if len(names) > 1:
            yield from _faulty(read, names[: len(names) // 2])
            yield from _faulty(read, names[len(names) // 2 :])
        else:
            yield names[0], DataError(f"{names[0]} {cause[0]}", cause[1])
