"""A fit's factors in the codes of a larger fit, which may have levels that its own rows lacked."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd

from chaingraph.data.variable import Variable
from chaingraph.families.gibbs import Gibbs
from chaingraph.numerics.arrays import Ints
from chaingraph.numerics.distributions.amounts import Amount
from chaingraph.numerics.distributions.factors import Recoded
from chaingraph.numerics.distributions.mixture import Normal
from chaingraph.numerics.distributions.propagation import AnyFactor
from chaingraph.numerics.tables.table import Table, is_missing


def recoded(
    factor: AnyFactor, own: Mapping[str, Variable], variables: Mapping[str, Variable]
) -> AnyFactor:
    """Return a factor, fitted with its `own` variables, for parents coded as `variables`."""
    if isinstance(factor, Gibbs):
        return factor.mapped(partial(recoded, own=own, variables=variables))
    codes = {}
    for name in factor.parents:
        if (labels := own[name].labels) != variables[name].labels:
            codes[name] = np.array(
                [labels.index(label) if label in labels else -1 for label in variables[name].labels]
            )
    if isinstance(factor, Normal | Amount):
        return factor.recoded(codes) if codes else factor
    sizes = {name: len(variables[name].labels) for name in factor.responses}
    return Recoded(factor, codes, sizes) if codes else factor


def in_codes(
    rows: Table, theirs: Mapping[str, Variable], ours: Mapping[str, Variable]
) -> tuple[Table, Ints]:
    """Return the rows in a step's codes, and those of them that it can score."""
    columns = {name: rows.columns[name] for name in ours}
    for name, variable in ours.items():
        if variable.labels != theirs[name].labels:
            codes = pd.Index(variable.labels).get_indexer(pd.Index(theirs[name].labels))
            columns[name] = np.append(codes, -1)[columns[name]]
    lacking = np.any([is_missing(column) for column in columns.values()], axis=0)
    return Table(columns, np.ones(len(rows))), np.flatnonzero(~lacking)
