"""The groups of variables that colour the nodes."""

import colorsys
from collections.abc import Collection, Iterable, Mapping

from chaingraph.errors import ModelError
from chaingraph.results import Groups
from chaingraph.structure.names import read_names
from chaingraph.structure.tokens import Vocabulary

# Paul Tol's light colours, which stay apart for colour-blind readers and suit black text.
_FILLS = ("#99DDFF", "#EEDD88", "#FFAABB", "#44BB99", "#EE8866", "#77AADD", "#BBCC33", "#DDDDDD")


def group_of_each(groups: Groups, known: Collection[str]) -> dict[str, str]:
    """Return each variable's group, from that mapping or from each group's variables."""
    if not isinstance(groups, Mapping):
        raise ModelError("`groups` gives each group its variables, as in {'A': ['a1', 'a2']}.")
    members: Iterable[tuple[object, Iterable[str]]] = groups.items()
    if _is_by_variable(groups, known):
        members = ((group, [name]) for name, group in groups.items())
    found: dict[str, str] = {}
    for group, names in members:
        for name in read_names(names, Vocabulary(tuple(known), closed=True, noun="variable")):
            if found.setdefault(name, str(group)) != str(group):
                raise ModelError(
                    f"{name} is in the groups {found[name]} and {group}. A node has one colour, "
                    "so keep it in one."
                )
    return found


def _is_by_variable(groups: Groups, known: Collection[str]) -> bool:
    """Say whether the variables are the keys, as in {"a1": "A"} but not in {"A": "a1, a2"}."""
    values = list(groups.values())
    if any(isinstance(value, Iterable) and not isinstance(value, str) for value in values):
        return False
    listed = sum(str(value).partition(",")[0].strip() in known for value in values)
    return sum(key in known for key in groups) >= max(listed, 1)


def fills(groups: Iterable[str]) -> dict[str, str]:
    """Give each group a colour of its own, in the order of their first mention."""
    names = list(dict.fromkeys(groups))
    if len(names) <= len(_FILLS):
        return dict(zip(names, _FILLS, strict=False))
    shades = (
        colorsys.hls_to_rgb(k / len(names), 0.68 + 0.16 * (k % 2), 0.7) for k in range(len(names))
    )
    return {
        name: "#" + bytes(round(255 * part) for part in shade).hex()
        for name, shade in zip(names, shades, strict=True)
    }
