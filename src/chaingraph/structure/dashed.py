"""Joint responses with dashed lines, as in a regression graph (Cox & Wermuth 1993)."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations

import networkx as nx

from chaingraph.errors import ModelError, listing
from chaingraph.keywords import with_checked_keywords
from chaingraph.structure.expressions import Expression
from chaingraph.structure.graphs import Adjacency, adjacency, as_networkx, components
from chaingraph.structure.independence import Independence
from chaingraph.structure.model import Model
from chaingraph.structure.names import Variables
from chaingraph.structure.regression import Regression, as_argument, is_offset
from chaingraph.structure.terms import Term
from chaingraph.structure.tokens import Tokens, Vocabulary, quoted


@with_checked_keywords
@dataclass(frozen=True, init=False, repr=False)
class CovarianceGraph:
    """A covariance graph is a block of joint responses that dashed lines join.

    Each response has a regression on earlier variables alone. Two responses with no dashed line
    are independent given the earlier variables, and not given the rest of the block. A variable
    that is only in `~~` has a free mean.

    Args:
        statements: The regressions, and the dashed lines, which are written as "y ~~ u".

    Examples:
        >>> import chaingraph as cg
        >>> cg.CovarianceGraph(["y ~ x", "u ~ v", "y ~~ u"]).pairs
        [('y', 'u')]
    """

    regressions: tuple[Regression, ...] = field(compare=False)
    lines: frozenset[Variables]
    given: Variables
    _unordered: frozenset[Regression]

    def __init__(self, statements: Iterable[str | Regression]) -> None:
        if isinstance(statements, str) or not isinstance(statements, Iterable):
            raise ModelError(
                'A covariance graph is a list, such as ["y ~ x", "u ~ v", "y ~~ u"], not '
                f"{statements!r}."
            )
        regressions, lines = list[Regression](), list[tuple[str, str]]()
        for each in statements:
            if pairs := read_lines(each, Vocabulary()):
                lines += pairs
            else:
                regressions.append(each if isinstance(each, Regression) else Regression(each))
        self.__dict__.update(CovarianceGraph.from_regressions(regressions, lines).__dict__)

    @classmethod
    def from_regressions(
        cls,
        regressions: Iterable[Regression],
        lines: Iterable[Iterable[str]],
        given: Variables = frozenset(),
    ) -> "CovarianceGraph":
        """Return the block of these regressions and lines, which is conditional on `given` too."""
        listed, pairs = list(regressions), [tuple(line) for line in lines]
        counts = Counter(name for regression in listed for name in regression.responses)
        if repeated := [name for name, count in counts.items() if count > 1]:
            raise ModelError(
                f"There is more than one regression of {listing(repeated)}.", "Keep one."
            )
        free = dict.fromkeys(name for pair in pairs for name in pair if name not in counts)
        listed += (Regression.from_terms(Expression.of(name), [()]) for name in free)
        if not listed:
            raise ModelError("A covariance graph needs a regression or a dashed line.")
        responses = frozenset([*counts, *free])
        for regression in listed:
            if peers := regression.predictors & responses:
                raise ModelError(
                    f"{regression} has {listing(peers)} as a predictor, but dashed lines make them "
                    "joint responses, of which none precedes another.",
                    "Leave out the predictor, or the dashed lines that link them.",
                )
        if early := given & responses:
            raise ModelError(
                f"{listing(early)} has a dashed line, but is given or comes in an earlier step.",
                "Join only responses of one block, and list the explanatory steps first.",
            )
        alone = tuple(regression.changed(given=frozenset()) for regression in listed)
        given = given.union(*(regression.given for regression in listed)) - responses
        model = object.__new__(cls)
        model.__dict__.update(regressions=alone, given=given, _unordered=frozenset(alone))
        model.__dict__.update(lines=frozenset(map(frozenset, pairs)))
        return model

    def conditioned(self, given: Variables) -> "CovarianceGraph":
        """Return the same block, which now also claims independence of the rest of `given`."""
        if given <= self.given:
            return self
        return CovarianceGraph.from_regressions(self.regressions, self.lines, self.given | given)

    def saturated(self) -> "CovarianceGraph":
        """Return the block with every line, and every earlier variable and term for everyone."""
        terms = [(), *((Expression.of(name),) for name in sorted(self.given))]
        terms += (term for regression in self.regressions for term in regression.free_terms)
        shared = {frozenset(term): term for term in terms}.values()
        widest = (r.with_terms([*shared, *filter(is_offset, r.terms)]) for r in self.regressions)
        return CovarianceGraph.from_regressions(widest, combinations(self.names, 2), self.given)

    def regression_of(self, name: str) -> Regression:
        """Return the regression of the response that has this name."""
        return self.regressions[self.names.index(name)]

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Return the responses, in the order of their regressions."""
        return tuple(min(regression.responses) for regression in self.regressions)

    @cached_property
    def pairs(self) -> list[tuple[str, str]]:
        """Return the dashed lines, in the order of the responses."""
        return [pair for pair in combinations(self.names, 2) if frozenset(pair) in self.lines]

    @cached_property
    def responses(self) -> Variables:
        """Return the variables that are modelled."""
        return frozenset(self.names)

    @property
    def variables(self) -> Variables:
        """Return all the variables, given or modelled."""
        return self.responses | self.given

    @cached_property
    def adjacency(self) -> Adjacency:
        """Return the neighbours of each variable, with the given ones all joined."""
        arrows = (r.responses | {name} for r in self.regressions for name in r.variables)
        return adjacency([self.given, *arrows, *self.lines])

    def districts(self, among: Variables) -> list[Variables]:
        """Return the sets of these responses that dashed lines among them connect."""
        return components(self.adjacency, self.responses & among)

    @property
    def graph(self) -> "nx.Graph[str]":
        """Return the graph of each response and its predictors.

        Lines between responses are `dashed`.
        """
        graph = as_networkx(self.adjacency, self.responses)
        graph.add_edges_from(self.pairs, dashed=True)
        return graph

    def independences(self) -> list[Independence]:
        """List what each response is independent of, given its own predictors alone.

        Returns:
            The statements of independence.

        Examples:
            >>> import chaingraph as cg
            >>> [str(each) for each in cg.CovarianceGraph(["y ~ x", "u ~ x"]).independences()]
            ['u is independent of y, given x']
        """
        statements, stated = [], set[str]()
        for name in sorted(self.names, key=lambda name: (len(self.adjacency[name]), name)):
            others = self.variables - self.adjacency[name] - {name}
            if others - stated:
                predictors = self.regression_of(name).predictors
                statements.append(Independence(frozenset([name]), others, predictors))
                stated.add(name)
        return statements

    @property
    def is_homogeneous(self) -> bool:
        """Return True, since no covariance depends on a discrete variable."""
        return True

    def as_interaction(self, continuous: Variables, ordinal: Variables) -> Model | None:
        """Return the interaction model that is the same, if dashed lines say what solid ones do.

        They do if joined responses are normal, are all joined, and share their terms.
        """
        terms: list[Term] = []
        for district in self.districts(self.responses):
            regressions = [self.regression_of(name) for name in district]
            pairs = list(combinations(sorted(district), 2))
            models = [m for r in regressions if (m := r.as_interaction(continuous, ordinal))]
            if (
                len(models) < len(regressions)
                or (pairs and not district <= continuous)
                or not self.lines.issuperset(map(frozenset, pairs))
                or len({frozenset(map(frozenset, r.terms)) for r in regressions}) > 1
            ):
                return None
            terms += (term for model in models for term in model.terms)
            terms += (Term(frozenset(), pair) for pair in pairs)
        return Model.from_terms(terms, self.given, continuous)

    @property
    def line_texts(self) -> list[str]:
        """Return each dashed line as model text."""
        return [f"{quoted(first)} ~~ {quoted(second)}" for first, second in self.pairs]

    def __str__(self) -> str:
        joined = frozenset[str]().union(*self.lines)
        needed = (
            regression
            for name, regression in zip(self.names, self.regressions, strict=True)
            if name not in joined or regression.terms != ((),) or not regression.response.variable
        )
        return "; ".join([*map(str, needed), *self.line_texts])

    def __repr__(self) -> str:
        listed = map(as_argument, self.regressions)
        return f"CovarianceGraph({[*listed, *self.line_texts]!r})"


def read_lines(text: object, vocabulary: Vocabulary) -> list[tuple[str, str]]:
    """Return the dashed lines of text such as "a ~~ b + c", or none if it has no `~~`."""
    if not isinstance(text, str) or "~~" not in text:
        return []
    tokens = Tokens(text, vocabulary)
    if sum(token[:2] == ("symbol", "~") for token in tokens.all) < 2:
        return []

    def names() -> list[str]:
        listed: list[str] = []
        while not listed or tokens.take("+"):
            if not tokens.at_name:
                raise tokens.unexpected("the name of a response")
            listed.append(tokens.name(tokens.advance()))
        return listed

    left = names()
    if not (tokens.take("~") and tokens.take("~")):
        raise tokens.unexpected("'~~' between plain names, with each regression as its own item")
    right = names()
    tokens.finish("'+' or the end of the dashed line")
    if not (pairs := [(u, v) for u in left for v in right if u != v]):
        raise ModelError(
            f"{text!r} joins a variable to itself.", "Leave it out: every variance is free."
        )
    return pairs
