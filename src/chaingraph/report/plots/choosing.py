"""Which fit, response and data a plot is of, and what it calls the variables."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from chaingraph.data.dataset import Data
from chaingraph.data.reading import Source, as_data
from chaingraph.errors import ModelError, check_choice
from chaingraph.families.base import Fit
from chaingraph.fitting.chains import step_fits
from chaingraph.numerics.arrays import Floats
from chaingraph.report.figures import captions, checked_labels

Naming = Callable[[str], str]


def fit_of(result: object) -> Fit[Any]:
    """Return the result if it is a fit, or its fit if it is an analysis."""
    if not isinstance(fit := getattr(result, "fit", result), Fit):
        raise ModelError(f"This plot takes a fit or an analysis, not a {type(result).__name__}.")
    return fit


def step_of(result: object, response: str | None) -> tuple[Fit[Any], str]:
    """Return the step that models a response, by default the last, and the response's name."""
    steps = {n: s for s in step_fits(fit_of(result)) for n in s.variables if n in s.model.responses}
    check_choice("response", name := list(steps)[-1] if response is None else response, steps)
    return steps[name], name


def data_for(fit: Any, data: Source | None) -> Data:
    if data is None and not hasattr(fit, "data"):
        raise ModelError("A fit holds no rows. Pass the data too.")
    return as_data(fit.data if data is None else data, with_design=True)


def naming(labels: Mapping[str, str] | None, source: object, length: int = 60) -> Naming:
    """Return what gives each variable's label, or its name. By default they are the data's."""
    if labels is None:
        data = source if isinstance(source, Data) else getattr(source, "data", None)
        labels = data.labels if isinstance(data, Data) else {}
    short = captions(checked_labels(labels), length)
    return lambda name: short.get(name, name)


def people_in_cells(cells: pd.DataFrame, data: Data) -> Floats:
    """Return the people in each cell of a table of residuals, without a design's weights."""
    if not data.design:
        return cells["observed"].to_numpy(float)
    names = [str(name) for name in cells.index.names if name in data.variables]
    counted = data.complete(names).to_frame().groupby(names, observed=True).size()
    keys = cells.index.to_frame(index=False)[names]
    people = keys.join(counted.rename(0), on=names)[0]
    # Latent classes share the people of their observed cell.
    return np.asarray(people.fillna(0).to_numpy(float) * len(keys.drop_duplicates()) / len(keys))
