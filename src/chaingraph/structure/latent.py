"""Underlying normal models."""

from dataclasses import dataclass, field
from functools import cached_property

import networkx as nx

from chaingraph.errors import ModelError, check_choice, is_among
from chaingraph.keywords import with_checked_keywords
from chaingraph.structure.graphs import Adjacency, adjacency, as_networkx
from chaingraph.structure.independence import Independence
from chaingraph.structure.model import Model
from chaingraph.structure.names import Names, Variables, read_names
from chaingraph.structure.terms import generated
from chaingraph.structure.tokens import Vocabulary, quoted

LATENT_METHODS = ("ml", "pairwise")


@with_checked_keywords
@dataclass(frozen=True, init=False, repr=False)
class LatentNormal:
    """The variables are jointly normal, but the discrete ones are observed only in ordered classes.

    Means are linear in any given variables.

    Args:
        variables: The responses.
        method: "ml" for the full likelihood, or "pairwise". By default it is "ml" for up to four
            discrete variables.
        se: False skips the standard errors.

    Examples:
        >>> import chaingraph as cg
        >>> fit = cg.fit(cg.LatentNormal(["gender", "admission"]), cg.example("admissions"))
        >>> fit.correlation["gender"].round(2).to_dict()
        {'gender': 1.0, 'admission': 0.23}
    """

    responses: Variables
    given: Variables
    method: str | None
    se: bool
    names: tuple[str, ...] = field(compare=False)  # the responses, in the order listed

    def __init__(self, variables: Names, *, method: str | None = None, se: bool = True) -> None:
        names = read_names(variables, Vocabulary())
        if not names or len(set(names)) < len(names):
            raise ModelError("A latent normal model needs one or more variables, each listed once.")
        method = "pairwise" if is_among(method, ["two-step"]) else method  # as for one pair
        if method is not None:
            check_choice("method", method, LATENT_METHODS)
        self.__dict__.update(names=names, responses=frozenset(names), given=frozenset())
        check_choice("value of `se`", se, (True, False))
        self.__dict__.update(method=method, se=bool(se))

    def conditioned(self, given: Variables) -> "LatentNormal":
        """Return the same model with these variables as covariates too."""
        names = [name for name in self.names if name not in given]
        model = LatentNormal(names, method=self.method, se=self.se)
        model.__dict__.update(given=self.given | given)
        return model

    @property
    def variables(self) -> Variables:
        """Return all the variables, given or modelled."""
        return self.responses | self.given

    @cached_property
    def adjacency(self) -> Adjacency:
        """Return the neighbours of each variable, which are all the others."""
        return adjacency([self.variables])

    @property
    def graph(self) -> "nx.Graph[str]":
        """Return the graph in which every response is joined to every other variable."""
        return as_networkx(self.adjacency, self.responses)

    def independences(self) -> list[Independence]:
        """Return an empty list, since the model claims no independence.

        Examples:
            >>> import chaingraph as cg
            >>> cg.LatentNormal("a, b, c").independences()
            []
        """
        return []

    @property
    def is_homogeneous(self) -> bool:
        """Return True, since no covariance depends on a discrete variable."""
        return True

    def as_interaction(self, continuous: Variables, ordinal: Variables) -> Model | None:
        """Return the interaction model that is the same, or None unless all are continuous."""
        if not self.responses <= continuous:
            return None
        generators = [self.responses, *(self.responses | {name} for name in self.given)]
        return Model.from_terms(generated(generators, continuous, False), self.given, continuous)

    def __str__(self) -> str:
        return f"latent normal({', '.join(map(quoted, self.names))})"

    def __repr__(self) -> str:
        method = f", method={self.method!r}" if self.method else ""
        return f"LatentNormal({list(self.names)}{method}{'' if self.se else ', se=False'})"
