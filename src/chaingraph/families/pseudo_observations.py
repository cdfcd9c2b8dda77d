"""With few people for each coefficient, log odds ratios come out too far from 0.

Wald's intervals are then extended to span those of a refit with some people added whose response
is unrelated to all else (Clogg et al. 1991).
"""

from collections.abc import Mapping

import numpy as np

from chaingraph.numerics.arrays import MOST_ENTRIES
from chaingraph.numerics.tables.table import Table, stacked

PEOPLE_PER_COEFFICIENT = 10  # at the rarest level, below which large-sample results fail
_ADDED = 0.5  # people for each parameter. Clogg's 1 makes the span needlessly wide


def has_few_events(people: float, coefficients: float) -> bool:
    return coefficients >= 3 and people < PEOPLE_PER_COEFFICIENT * coefficients


def with_pseudo_observations(rows: Table, parameters: Mapping[str, int]) -> Table | None:
    """Return the rows with pseudo-observations, or None if memory would not hold the refit."""
    added = {}
    for name, count in parameters.items():
        people = rows.profile(name).counts
        added[name] = Table({name: np.arange(len(people))}, _ADDED * count * people / rows.total**2)
    if len(rows) * sum(map(len, added.values())) * max(parameters.values()) > MOST_ENTRIES // 4:
        return None

    def with_more(block: Table) -> Table:
        more = (
            block.select(block.columns.keys() - {name}).crossed(extra)
            for name, extra in added.items()
        )
        return stacked([block, *more])

    return rows.mapped(with_more, rows.columns)
