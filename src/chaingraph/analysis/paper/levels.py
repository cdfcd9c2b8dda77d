"""Which variables have levels that a table may list."""

from chaingraph.data.dataset import Data

_SEVERAL, _MANY = 10, 20  # levels


def is_nearly_all_different(data: Data, name: str) -> bool:
    """Say whether the levels of a variable may be the names of people, or their own words."""
    variable, people = data.variables[name], data.n - data.missing(name)
    levels = len(variable.labels)
    if levels <= 2 or (variable.ordinal and levels <= _SEVERAL):
        return False
    if data.design and "cluster" in data.design.columns:
        clusters = data.design.size.clusters
        if levels >= _SEVERAL and 0.9 * clusters < levels <= clusters:
            return True  # in a panel, a name comes once for each visit
    return people < levels * (5 if levels >= _MANY else 2)
