"""How a fit's variables are listed in a summary."""

from collections.abc import Mapping

from chaingraph.data.variable import Variable
from chaingraph.errors import listing
from chaingraph.report.document import Facts
from chaingraph.structure.names import Variables


def variable_facts(variables: Mapping[str, Variable], given: Variables) -> Facts:
    """List each variable under its type, with the levels of a discrete one."""
    groups: dict[str, list[str]] = {"discrete": [], "ordinal": [], "continuous": []}
    for name, variable in variables.items():
        levels = [str(level) for level in variable.labels]
        levels[7:] = ["…"] if len(levels) > 8 else levels[7:]
        shown = (" < " if variable.ordinal else ", ").join(levels)
        groups[variable.kind].append(f"{name} ({shown})" if levels else name)
    facts = {kind.capitalize(): listing(names, 30) or None for kind, names in groups.items()}
    return Facts(facts | {"Given": listing(given, 30) or None})
