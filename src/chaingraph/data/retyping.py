"""The same rows with a variable of another type, or in another fit's codes."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import partial

import pandas as pd

from chaingraph.data.dataset import Data
from chaingraph.data.variable import Variable
from chaingraph.errors import DataError, ModelError
from chaingraph.notes import inform
from chaingraph.numerics.arrays import Column
from chaingraph.numerics.tables.people import People
from chaingraph.numerics.tables.table import Table


def with_numbers(data: Data, names: Collection[str]) -> Data:
    """Return the data with these variables as numbers, where they were read as levels."""
    discrete = [name for name in data.variables if name in names and name in data.sizes]
    for name in discrete:
        if any(isinstance(level, str | bool) for level in data.levels[name]):
            raise ModelError(
                f"{name} has levels such as {data.levels[name][0]!r}, so it is not a count or an "
                "amount.",
                "Leave out its `family`.",
            )
    notes = [inform("taken as a number", [name]) for name in discrete]
    numbers = in_codes_of(data, [Variable(name) for name in discrete])
    return replace(numbers, remarks=(*data.remarks, *notes)) if discrete else data


def typed_as(data: Data, variables: Collection[Variable]) -> Data:
    """Return the data with the numbers and the orders that a fit gave to these variables."""
    data = in_codes_of(data, (variable for variable in variables if not variable.is_discrete))
    orders = {
        variable.name: replace(data.variables[variable.name], ordinal=variable.ordinal)
        for variable in variables
        if variable.is_discrete and variable.name in data.sizes
    }
    return replace(data, variables={**data.variables, **orders})


def in_codes_of(data: Data, variables: Iterable[Variable]) -> Data:
    """Return the data with some of their variables typed and coded as these are."""
    changed, recodings = {}, {}
    for variable in variables:
        name, as_read = variable.name, data.variables.get(variable.name)
        if as_read is None or (variable.is_discrete and not as_read.is_discrete):
            raise DataError(
                f"The fit needs {name} as a {variable.kind} variable.",
                "Read the data as they were read for the fit.",
            )
        if as_read.levels != variable.levels:
            if not (variable.is_discrete or data.table.in_memory):
                raise DataError(f"{name} was read as discrete.", "Declare it continuous.")
            # A missing value has the code -1, and so takes the last entry.
            recodings[name] = variable.encode(pd.Series([*as_read.labels, None], dtype=object))
        if as_read != variable:
            changed[name] = variable
    if not changed:
        return data
    table = People.of(data.table.mapped(partial(_looked_up, recodings), reads=()))
    return replace(data, variables={**data.variables, **changed}, table=table)


def _looked_up(recodings: Mapping[str, Column], rows: Table) -> Table:
    held = recodings.keys() & rows.columns.keys()
    return rows.with_columns({name: recodings[name][rows.columns[name]] for name in held})
