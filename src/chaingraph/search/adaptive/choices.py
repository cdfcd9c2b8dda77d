"""Notes on the forms that the search gave to the variables."""

from collections.abc import Iterator, Sequence

from chaingraph.data.dataset import Data
from chaingraph.notes import Note, inform
from chaingraph.search.adaptive.adjusted import Adjusted
from chaingraph.search.adaptive.terms import names_in
from chaingraph.search.rules import Rules
from chaingraph.structure.regression import FAMILIES


def choices_of(
    responses: Sequence[Adjusted], read: Data, modelled: Data, rules: Rules
) -> Iterator[Note]:
    """Yield a note on the families, one on the curves, one on the products, and those on orders."""
    by_family: dict[str, list[str]] = {}
    curves, levels, products = list[Note](), list[Note](), list[Note]()
    for response in responses:
        name, family = response.name, response.nodewise.growths[response.name].family
        if family in FAMILIES and family != "normal":
            by_family.setdefault(family, []).append(name)
        for extra in response.shown.extras:
            names = [other for other in modelled.variables if other in names_in(extra)]
            if isinstance(extra, frozenset):
                products.append(inform("product in", names, response=name))
            elif isinstance(extra, tuple):
                (levels if names[0] in modelled.sizes else curves).append(
                    inform("form in", names, response=name)
                )
    families = [inform("family of", names, family=family) for family, names in by_family.items()]
    if families:
        yield inform("families chosen", families=families)
    if curves:
        yield inform("curves chosen", curves=curves)
    if products:
        yield inform("products chosen", products=products)
    rated = [
        name for name, size in modelled.sizes.items() if size > 2 and name not in rules.families
    ]
    if tried := [
        n for n in rated if modelled.variables[n].ordinal and not read.variables[n].ordinal
    ]:
        yield inform("taken as ordered", tried)
    if rules.disordered:
        yield inform("order given up", rules.disordered)
    if levels:
        yield inform("levels chosen", curves=levels)
