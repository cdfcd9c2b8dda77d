"""The regression of one variable on all others that an interaction model implies."""

import math
from collections.abc import Iterable
from dataclasses import replace

from chaingraph.data.dataset import Data
from chaingraph.structure.expressions import Expression
from chaingraph.structure.model import Model
from chaingraph.structure.names import Variables
from chaingraph.structure.pieces import subsets
from chaingraph.structure.regression import Regression
from chaingraph.structure.terms import Term, variance_groups

Monomial = tuple[str, ...]  # names to multiply, and a name twice is its square
_FAR_FROM_ZERO = 200  # ranges, beyond which a variable's square is collinear with the variable


def regression_on(
    name: str, monomials: Iterable[Monomial], given: Variables, data: Data, link: str | None = None
) -> Regression:
    """Return the regression with these terms, in the order in which they come."""

    def factor(other: str, names: Monomial) -> Expression:
        if (power := names.count(other)) == 1:
            return in_product(other, data) if len(names) > 1 else Expression.of(other)
        value = Expression("**", (_centred(other, data), Expression("number", text=str(power))))
        return Expression("I", (value,), "I")

    terms = (tuple(factor(other, names) for other in dict.fromkeys(names)) for names in monomials)
    return Regression.from_terms(Expression.of(name), terms, link, given=given)


def in_product(name: str, data: Data) -> Expression:
    """Return a variable as it is written in a product."""
    value = _centred(name, data)
    return value if value.variable else Expression("I", (value,), "I")


def _centred(name: str, data: Data) -> Expression:
    """Return the variable, less a round number if it is so far from 0 that products lose it."""
    if name not in data.sizes:
        _, _, low, high = data.table.profile(name)
        middle, width = float(low + high) / 2, float(high - low)
        if abs(middle) > _FAR_FROM_ZERO * width > 0:
            centre = round(abs(middle), -math.floor(math.log10(width)))
            number = Expression("number", text=repr(centre).removesuffix(".0"))
            return Expression("-" if middle > 0 else "+", (Expression.of(name), number))
    return Expression.of(name)


def conditional_terms(model: Model, name: str) -> list[Monomial]:
    """Return the terms of the regression of one response on all the other variables.

    A score stands for its whole variable, so that the regression holds what the model says.
    """
    held = (term for term in model.terms if name in term.variables)
    terms = [Term(term.discrete | term.scored, term.continuous) for term in held]
    groups = variance_groups(terms, [name])
    monomials = set[Monomial]()
    for term in terms:
        for numeric in term.monomials():
            if name in term.discrete or numeric.count(name) == 1:
                others = tuple(other for other in numeric if other != name)
                cells = subsets([term.discrete - {name} | groups])
                monomials.update((*sorted(cell), *others) for cell in cells)
    return sorted(monomials)


def unordered(data: Data, ordinal: str | None = None) -> Data:
    """Return the data with no order of levels, except for the variable named in `ordinal`."""
    variables = {name: replace(v, ordinal=name == ordinal) for name, v in data.variables.items()}
    return replace(data, variables=variables)
