"""Regressions of one response."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property, reduce
from typing import Any

import networkx as nx

from chaingraph.errors import ModelError, ModelWarning, check_choice
from chaingraph.keywords import with_checked_keywords
from chaingraph.structure.expressions import Expression, read_factor
from chaingraph.structure.graphs import Adjacency, adjacency, as_networkx
from chaingraph.structure.independence import Independence, local_independences
from chaingraph.structure.model import Model
from chaingraph.structure.names import Variables
from chaingraph.structure.terms import Term
from chaingraph.structure.tokens import Tokens, Vocabulary
from chaingraph.structure.wilkinson import Product, Wilkinson

LINKS = ("logit", "probit", "identity")
METHODS = ("ml", "ls", "finite")
FAMILIES = ("normal", "poisson", "negbin", "gamma", "two-part")


@with_checked_keywords
@dataclass(frozen=True, init=False, repr=False, eq=False)
class Regression:
    """This is a regression of one response.

    Args:
        text: The formula in Wilkinson notation, as in "low ~ age + smoke".
        link: For a discrete response, "logit" (the default), "probit" or "identity".
        method: "ml", "ls" for least squares, or "finite" to add pseudo-observations if the maximum
            lies at infinity.
        family: For a number, "poisson", "negbin", "gamma" or "two-part". By default it is linear.

    Examples:
        >>> import chaingraph as cg
        >>> model = cg.Regression("success ~ stage", link="probit")
        >>> cg.fit(model, cg.example("pain")).params.round(2).to_dict()
        {'Intercept': 2.82, 'stage': -0.35}
    """

    response: Expression
    terms: tuple[Product, ...]  # lowest degree first; the empty product is the intercept
    link: str | None
    method: str
    given: Variables  # the predictors, and whatever else the response is independent of
    remarks: tuple[str, ...] = field(default=())
    family: str | None = None  # of a number that is not normal

    def __init__(
        self, text: str, *, link: str | None = None, method: str = "ml", family: str | None = None
    ) -> None:
        if not isinstance(text, str):
            raise ModelError(f'A regression is text such as "y ~ a + b", not {text!r}.')
        if family is not None:
            check_choice("family", family, FAMILIES)
        model = read_regression(text, Vocabulary(), None, link, method)
        self.__dict__.update(model.changed(family=family).__dict__)

    @classmethod
    def from_terms(
        cls,
        response: Expression,
        terms: Iterable[Product],
        link: str | None = None,
        method: str = "ml",
        given: Variables = frozenset(),
        remarks: Iterable[str] = (),
        family: str | None = None,
    ) -> "Regression":
        """Return the regression of a response on terms that have already been parsed."""
        model = object.__new__(cls)
        model.__dict__.update(response=response, terms=tuple(sorted(terms, key=len)))
        model.__dict__.update(link=link, method=method, remarks=tuple(remarks))
        model.__dict__.update(family=None if family == "normal" else family)
        model.__dict__.update(given=given | model.predictors)
        return model

    def changed(self, **changes: Any) -> "Regression":
        """Return the regression with some arguments of `from_terms` changed."""
        return Regression.from_terms(
            **{f.name: getattr(self, f.name) for f in fields(self)} | changes
        )

    def with_terms(self, terms: Iterable[Product], given: Variables = frozenset()) -> "Regression":
        """Return the regression of the same kind of response on other terms."""
        return self.changed(terms=terms, given=given, remarks=())

    def conditioned(self, given: Variables) -> "Regression":
        """Return the same regression, which now also claims independence of the rest of `given`."""
        return self.changed(given=self.given | given)

    @cached_property
    def offset(self) -> Expression | None:
        """Return the sum of the terms whose coefficient is 1."""
        offsets = [term[0].operands[0] for term in self.terms if is_offset(term)]
        return reduce(lambda *both: Expression("+", both), offsets) if offsets else None

    @cached_property
    def free_terms(self) -> tuple[Product, ...]:
        """Return the terms that have coefficients to estimate."""
        return tuple(term for term in self.terms if not is_offset(term))

    @property
    def responses(self) -> Variables:
        """Return the set that holds the variable of the response."""
        return self.response.variables

    @cached_property
    def predictors(self) -> Variables:
        """Return the variables that enter some term."""
        return frozenset().union(*(factor.variables for term in self.terms for factor in term))

    @property
    def variables(self) -> Variables:
        """Return all the variables, given or modelled."""
        return self.responses | self.given

    @cached_property
    def adjacency(self) -> Adjacency:
        """Return the neighbours of each variable, with the given ones all joined."""
        return adjacency([self.given, self.responses | self.predictors])

    @property
    def graph(self) -> "nx.Graph[str]":
        """Return the graph that joins the response to each predictor."""
        return as_networkx(self.adjacency, self.responses)

    def independences(self) -> list[Independence]:
        """List what the response is independent of, given its predictors.

        Returns:
            The statements of independence, which concern given variables that are in no term.

        Examples:
            >>> import chaingraph as cg
            >>> cg.Regression("y ~ x").independences()
            []
        """
        return local_independences(self.adjacency, self.responses, self.variables)

    @property
    def is_homogeneous(self) -> bool:
        """Return True, since no variance depends on a discrete variable."""
        return True

    def as_interaction(self, continuous: Variables, ordinal: Variables) -> Model | None:
        """Return the conditional interaction model that is the same, if there is one."""
        written = {frozenset(factor.variable for factor in term) for term in self.terms}
        hierarchical = written and all(t - {v} in written for t in written for v in t)
        linear = bool(self.responses & continuous)
        if (
            not hierarchical
            or self.family
            or self.response.variable is None
            or self.responses & ordinal
            or not (linear or self.link in (None, "logit"))
            or any(None in term or len(term & continuous) > 1 for term in written)
        ):
            return None
        terms = [Term(frozenset(), 2 * tuple(self.responses))] if linear else []
        for product in self.terms:
            names = self.responses.union(*(factor.variables for factor in product))
            term = Term(names - continuous, tuple(sorted(names & continuous)))
            if len(term.continuous) == 2 and term.discrete:
                return None  # slopes that differ would bring variances that differ
            terms.append(term)
        return Model.from_terms(terms, self.given, continuous)

    @property
    def _identity(self) -> tuple[object, ...]:
        terms = frozenset(map(frozenset, self.terms))
        return self.response, terms, self.link, self.method, self.family, self.given

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Regression) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    def __str__(self) -> str:
        terms = [":".join(map(str, term)) for term in self.terms if term]
        return (
            f"{self.response} ~ {' + '.join(terms or ['1'] if () in self.terms else ['0', *terms])}"
        )

    def __repr__(self) -> str:
        link = f", link={self.link!r}" if self.link else ""
        method = f", method={self.method!r}" if self.method != "ml" else ""
        family = f", family={self.family!r}" if self.family else ""
        return f"Regression({str(self)!r}{link}{method}{family})"


def read_regression(
    text: str, vocabulary: Vocabulary, dot: Sequence[str] | None, link: str | None, method: str
) -> Regression:
    """The regression that the text stands for. A '.' in it means the names in `dot`."""
    if link is not None:
        check_choice("link", link, LINKS)
    check_choice("method", method, METHODS)
    tokens = Tokens(text, vocabulary)
    first = tokens.current
    response = read_factor(tokens)
    if not tokens.take("~"):
        raise tokens.unexpected("'~' after the one response of a regression")
    if len(response.variables) != 1:
        raise tokens.error(first, "The response must be made from exactly one variable.")
    others = None if dot is None else [name for name in dot if name not in response.variables]
    reader = Wilkinson(tokens, others, hierarchical=False)
    model = Regression.from_terms(response, reader.read(), link, method, remarks=reader.remarks)
    if model.responses & model.predictors:
        raise tokens.error(
            first, f"{min(model.responses)} is on both sides. Leave it off the right."
        )
    if response.holds("spline", "score", "offset"):
        raise tokens.error(first, "spline(), score() and offset() belong on the right of '~'.")
    if any(factor.holds("offset") for term in model.free_terms for factor in term):
        raise tokens.error(first, "An offset is a term by itself. Take it out of the product.")
    if not model.free_terms:
        raise tokens.error(first, "This regression has no term. For a constant alone write '~ 1'.")
    for remark in model.remarks:
        warnings.warn(remark, ModelWarning, stacklevel=3)
    return model


def as_argument(regression: Regression) -> str | Regression:
    """Return what a repr lists for a regression: its text, unless it has options too."""
    has_options = regression.link or regression.method != "ml" or regression.family
    return regression if has_options else str(regression)


def is_offset(term: Product) -> bool:
    return len(term) == 1 and term[0].operator == "offset"
