"""Dependency networks: joint responses that are described only by their regressions."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import networkx as nx

from chaingraph.errors import ModelError, listing
from chaingraph.keywords import with_checked_keywords
from chaingraph.structure.graphs import Adjacency, adjacency, as_networkx
from chaingraph.structure.independence import Independence, local_independences
from chaingraph.structure.names import Variables
from chaingraph.structure.regression import Regression, as_argument


@with_checked_keywords
@dataclass(frozen=True, init=False, repr=False)
class Network:
    """A network is a block of joint responses, each with a regression on the others.

    This is a dependency network (Heckerman et al. 2000). It has no joint likelihood, and its
    distribution is the one that Gibbs sampling from the regressions reaches. Two responses are
    joined if either regression has the other. A predictor with no regression is given.

    Args:
        regressions: One regression for each response, or its text.

    Examples:
        >>> import chaingraph as cg
        >>> sorted(cg.Network(["a ~ b + x", "b ~ a"]).given)
        ['x']
    """

    regressions: tuple[Regression, ...] = field(compare=False)
    given: Variables
    _unordered: frozenset[Regression]

    def __init__(self, regressions: Iterable[str | Regression]) -> None:
        if isinstance(regressions, str) or not isinstance(regressions, Iterable):
            raise ModelError(
                'A network is a list of regressions, such as ["a ~ b", "b ~ a"], not '
                f"{regressions!r}."
            )
        listed = [
            each if isinstance(each, Regression) else Regression(each) for each in regressions
        ]
        self.__dict__.update(Network.from_regressions(listed).__dict__)

    @classmethod
    def from_regressions(
        cls, regressions: Iterable[Regression], given: Variables = frozenset()
    ) -> "Network":
        """Return the network of these regressions, which is conditional on `given` too."""
        listed = list(regressions)
        counts = Counter(name for regression in listed for name in regression.responses)
        if not counts:
            raise ModelError("A network needs at least one regression.")
        if repeated := [name for name, count in counts.items() if count > 1]:
            raise ModelError(
                f"The network has more than one regression of {listing(repeated)}.", "Keep one."
            )
        # What a response is independent of is for the network to say, so each keeps its predictors.
        alone = tuple(regression.changed(given=frozenset()) for regression in listed)
        given = given.union(*(regression.given for regression in listed)).difference(counts)
        model = object.__new__(cls)
        model.__dict__.update(regressions=alone, given=given, _unordered=frozenset(alone))
        return model

    def conditioned(self, given: Variables) -> "Network":
        """Return the network given these variables too, without the regression of any of them."""
        if given <= self.given:
            return self
        kept = [regression for regression in self.regressions if not regression.responses <= given]
        return Network.from_regressions(kept, self.variables - self.responses | given)

    def regression_of(self, name: str) -> Regression:
        """Return the regression of the response that has this name."""
        [regression] = (each for each in self.regressions if name in each.responses)
        return regression

    @cached_property
    def responses(self) -> Variables:
        """Return the variables that have a regression."""
        return frozenset().union(*(regression.responses for regression in self.regressions))

    @property
    def variables(self) -> Variables:
        """Return all the variables, given or modelled."""
        return self.responses | self.given

    @cached_property
    def adjacency(self) -> Adjacency:
        """Return the neighbours of each variable, with the given ones all joined."""
        edges = (r.responses | {name} for r in self.regressions for name in r.variables)
        return adjacency([self.given, *edges])

    @property
    def graph(self) -> "nx.Graph[str]":
        """Return the graph that joins each response to its predictors and those it predicts."""
        return as_networkx(self.adjacency, self.responses)

    def independences(self) -> list[Independence]:
        """List what each response is independent of, given its neighbours.

        Returns:
            The statements of independence.

        Examples:
            >>> import chaingraph as cg
            >>> [str(each) for each in cg.Network(["a ~ b + x", "b ~ a"]).independences()]
            ['b is independent of x, given a']
        """
        return local_independences(self.adjacency, self.responses, self.variables)

    @property
    def is_homogeneous(self) -> bool:
        """Return True, since no variance depends on a discrete variable."""
        return True

    def as_interaction(self, continuous: Variables, ordinal: Variables) -> None:
        """Return None: nothing ties the regressions together, as an interaction model would."""
        return

    def __str__(self) -> str:
        return f"network({', '.join(map(str, self.regressions))})"

    def __repr__(self) -> str:
        return f"Network({list(map(as_argument, self.regressions))!r})"
