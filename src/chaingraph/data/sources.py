"""How anything that `read` takes is opened, to give rows in memory or where they are stored."""

import os
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from chaingraph.data.crosstabs import from_array, from_crosstab, from_series, is_crosstab
from chaingraph.data.declaring import Levels
from chaingraph.data.files.opening import PARQUET, is_file, parquet_values, read_file
from chaingraph.data.files.raw import FileOptions, Raw
from chaingraph.data.frames import as_pandas
from chaingraph.data.stored.stores import ParquetStore, SparkStore, Store
from chaingraph.errors import DataError

MOST_IN_MEMORY = 200_000_000  # values of Parquet data, unless the user says otherwise


def opened(
    source: Any,
    options: FileOptions,
    count: object,
    orders: Mapping[str, Levels],
    lazy: bool | None,
) -> Raw | Store:
    if store := _store(source, lazy):
        options.only("Parquet or Spark data")
        if lazy is None:
            lazy = isinstance(store, SparkStore) or store.rows * len(store.names) > MOST_IN_MEMORY
        return store if lazy else Raw(store.frame(), store.remarks)
    if lazy:
        raise DataError("lazy=True needs a Parquet file or folder, or a Spark frame. Leave it out.")
    if is_file(source):
        return read_file(source, options)
    options.only("data that are not in a file")
    if isinstance(source, np.ndarray):
        return from_array(source, orders["levels"], orders["ordinal"])
    if isinstance(source, pd.Series):
        return from_series(source)
    frame = as_pandas(source)
    return from_crosstab(frame) if count is None and is_crosstab(frame) else Raw(frame)


def _store(source: Any, lazy: bool | None) -> Store | None:
    """Return the engine that passes over a stored source, or None if it needs none.

    A single Parquet file needs none if it is to be held in memory.
    """
    if type(source).__module__.startswith("pyspark.sql"):
        return SparkStore.of(source)
    if isinstance(source, str | PathLike) and str(source):
        path = os.path.abspath(os.path.expanduser(source))
        if os.path.isdir(path):
            return ParquetStore.of(Path(path))
        single = os.path.isfile(path) and path.lower().endswith(PARQUET)
        if single and (parquet_values(path) > MOST_IN_MEMORY if lazy is None else lazy):
            return ParquetStore.of(Path(path))
    return None
