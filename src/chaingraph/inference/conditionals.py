"""The regression of one variable on all others that an interaction model implies."""

from collections.abc import Iterable
from dataclasses import replace

from chaingraph.data.dataset import Data
from chaingraph.structure.expressions import Expression
from chaingraph.structure.model import Model
from chaingraph.structure.names import Variables
from chaingraph.structure.pieces import subsets
from chaingraph.structure.regression import Regression

Monomial = tuple[str, ...]  # names to multiply, and a name twice is its square


def regression_on(name: str, monomials: Iterable[Monomial], given: Variables) -> Regression:
    """The regression with these terms, in the order in which they come."""

    def factor(other: str, power: int) -> Expression:
        plain = Expression.of(other)
        raised = Expression("**", (plain, Expression("number", text=str(power))))
        return plain if power == 1 else Expression("I", (raised,), "I")

    terms = (tuple(factor(n, names.count(n)) for n in dict.fromkeys(names)) for names in monomials)
    return Regression.from_terms(Expression.of(name), terms, given=given)


def full_conditional(model: Model, name: str) -> tuple[Regression, Variables]:
    """The regression, and the variables in whose cells it has a variance of its own."""
    own = [term for term in model.terms if name in term.variables]
    spread = [t.discrete for t in own if len(t.continuous) == 2 and name in t.continuous]
    groups = frozenset[str]().union(*spread)
    monomials = set[Monomial]()
    for term in own:
        for numeric in term.monomials():
            if name in term.discrete or numeric.count(name) == 1:
                others = tuple(other for other in numeric if other != name)
                cells = subsets([term.discrete - {name} | groups])
                monomials.update((*sorted(cell), *others) for cell in cells)
    return regression_on(name, sorted(monomials), model.variables - {name}), groups


def unordered(data: Data, ordinal: str | None = None) -> Data:
    """The data as an interaction model sees them, with no order of levels but for one variable."""
    variables = {name: replace(v, ordinal=name == ordinal) for name, v in data.variables.items()}
    return replace(data, variables=variables)
