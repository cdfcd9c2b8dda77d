"""Predictions and residuals, row by row."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from chaingraph.data.dataset import encoded
from chaingraph.data.variable import Variable
from chaingraph.numerics.arrays import Column, Floats
from chaingraph.numerics.tables.table import Table, is_missing


def prediction_table(
    values: Floats, index: "pd.Index[Any]", levels: Sequence[object], name: str
) -> "pd.Series[float] | pd.DataFrame":
    """Return means or event probabilities, or a column for each level if there are over two."""
    if len(levels) > 2:
        return pd.DataFrame(values, index, pd.Index(list(levels)))
    return pd.Series(values[:, -1], index, name=name)


def predicted_rows(
    frame: pd.DataFrame,
    predictors: Sequence[Variable],
    predict: Callable[[Table], Floats],
    width: int,
) -> Floats:
    """Return a prediction for each row that has all the predictors, and NaN for the others."""
    rows, values = encoded(frame, predictors), np.full((len(frame), width), np.nan)
    complete = np.ones(len(rows), dtype=bool)
    for column in rows.columns.values():
        complete &= ~is_missing(column)
    values[complete] = predict(rows.take(complete))
    return values


def row_residuals(
    observed: Column,
    predicted: Floats,
    variance: Floats | float | None,
    counts: Floats,
    index: "pd.Index[Any]",
) -> pd.DataFrame:
    """Return each row's observed and expected values, and Pearson and deviance residuals.

    A discrete response has no `variance`. With three levels or more, a row is judged as a success
    in predicting its own level.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        if variance is not None:
            expected = predicted[:, 0]
            pearson = deviance = (observed - expected) / np.sqrt(variance)
        else:
            chance = predicted[np.arange(len(observed)), observed]
            binary = predicted.shape[1] == 2
            observed, expected = (
                (observed, predicted[:, 1]) if binary else (np.ones(len(chance)), chance)
            )
            pearson = (2 * observed - 1) * np.sqrt((1 - chance) / chance)
            deviance = (2 * observed - 1) * np.sqrt(-2 * np.log(chance))
    columns = {"observed": observed, "expected": expected, "pearson": pearson, "deviance": deviance}
    return pd.DataFrame({"count": counts.astype(np.int64), **columns}, index)
