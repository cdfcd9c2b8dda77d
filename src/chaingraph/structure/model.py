"""Hierarchical interaction models."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import networkx as nx

from chaingraph.errors import ModelError, check_choice, listing
from chaingraph.keywords import with_checked_keywords
from chaingraph.results import Drawable, Summarised
from chaingraph.structure import collapse, graphs, pieces
from chaingraph.structure.hierarchy import VARIANCES, Hierarchy
from chaingraph.structure.independence import Independence, local_independences, read_statement
from chaingraph.structure.names import Names, Order, Variables, read_names, read_order
from chaingraph.structure.notation import brackets, read_terms, three_parts
from chaingraph.structure.terms import Term, maximal
from chaingraph.structure.tokens import Vocabulary

if TYPE_CHECKING:
    from chaingraph.structure.chain import Chain


@with_checked_keywords
@dataclass(frozen=True, init=False, repr=False)
class Model(Hierarchy, Summarised, Drawable):
    """A hierarchical interaction model, joint or conditional on the variables in `given`.

    `Model("[AB][BC]")` is log-linear. Name continuous variables in `continuous`. An ordered
    variable may enter a generator by its scores, as in `[a][b][score(a) score(b)]`. Two models
    are equal if they have the same terms and the same given variables.
    """

    def __init__(
        self, text: str, *, continuous: Names = (), given: Names = (), variance: str = "homogeneous"
    ) -> None:
        if not isinstance(text, str):
            raise ModelError(f'A model is text such as "[AB][BC]", not {text!r}.')
        numeric = frozenset(read_names(continuous, Vocabulary()))
        fixed = frozenset(read_names(given, Vocabulary(tuple(numeric))))
        model = read_model(text, Vocabulary(tuple(numeric | fixed)), numeric, fixed, variance)
        check_declared(numeric, model.variables)
        self.__dict__.update(model.__dict__)

    @cached_property
    def generators(self) -> frozenset[Variables]:
        """The largest sets of variables that interact."""
        if self.continuous and self.is_graphical:
            return self._cliques
        among = graphs.adjacency(frozenset(term.continuous) for term in self.terms)
        sets = [*(term.variables for term in self.terms), *graphs.cliques(among)]
        return frozenset(term.discrete for term in maximal(map(Term, sets)))

    @property
    def graph(self) -> "nx.Graph[str]":
        """The interaction graph. Edges among given variables are not modelled, and left out."""
        graph = graphs.as_networkx(self.adjacency, self.responses)
        for name, about in graph.nodes.items():
            about["continuous"] = name in self.continuous
        return graph

    @property
    def is_homogeneous(self) -> bool:
        """Whether no variance or covariance depends on a discrete variable."""
        return not any(term.discrete and len(term.continuous) == 2 for term in self.terms)

    @property
    def is_decomposable(self) -> bool:
        """Whether the model is graphical and has estimates in closed form."""
        return self.recursive_order() is not None

    def recursive_order(self) -> list[str] | None:
        """An order of the responses in which the model is a chain of single variables.

        One exists exactly for decomposable models (Asmussen & Edwards 1983, Corollary 3.4).
        """
        discrete = self.responses - self.continuous
        if not self.is_graphical or self.boundary(discrete) & self.given & self.continuous:
            return None
        first = self.given | {graphs.STAR}
        starred = graphs.adjacency([first, *graphs.starred(discrete), *self._cliques])
        order = graphs.cardinality_search(starred, first)
        return [name for name in order if name not in first] if graphs.is_perfect(order) else None

    def dimension(self, levels: int | Mapping[str, int] = 2) -> int:
        """The number of free parameters, for these numbers of levels of the discrete variables."""
        sizes = dict.fromkeys(self.variables, levels) if isinstance(levels, int) else levels
        if unsized := self.variables - self.continuous - sizes.keys():
            raise ModelError(f"Give the number of levels of {listing(unsized)} too.")
        return sum(piece.dimension(sizes) for piece in pieces.pieces(self))

    def boundary(self, variables: Names) -> Variables:
        """The variables outside the set that are adjacent to one inside it."""
        return graphs.boundary(self.adjacency, self.named(variables))

    def closure(self, variables: Names) -> Variables:
        """The set together with its boundary."""
        return self.named(variables) | self.boundary(variables)

    def components(self, variables: Names | None = None) -> list[Variables]:
        """The connected components of the graph, or of its part on these variables."""
        inside = self.variables if variables is None else self.named(variables)
        return graphs.components(self.adjacency, inside)

    def implies(self, a: Names, b: Names, given: Names = ()) -> bool:
        """Whether the model makes `a` independent of `b` given `given`."""
        return graphs.separates(self.adjacency, *read_statement(a, b, given, self.vocabulary))

    def independences(self) -> list[Independence]:
        """For each response, what it is independent of given its neighbours."""
        return local_independences(self.adjacency, self.responses, self.variables)

    def restrict(self, variables: Names) -> "Model":
        """The model with only the terms that lie inside the set."""
        return self.within(self.named(variables))

    def is_collapsible(self, onto: Names) -> bool:
        """Whether the margin can be analysed alone (Asmussen & Edwards 1983, Theorem 2.3)."""
        return not any(collapse.obstructions(self, self.named(onto)))

    def collapsible_hull(self, variables: Names) -> Variables:
        """The smallest superset onto which the model collapses."""
        return collapse.hull(self, self.named(variables))

    def collapsibility(self, onto: Names) -> "collapse.Collapsibility[Model]":
        """Whether the margin can be analysed alone, what is at fault if not, and what follows."""
        return collapse.Collapsibility(self, self.named(onto))

    def is_s_sufficient(self, margin: Names) -> bool:
        """Whether the margin holds all the information on its own distribution.

        It does exactly when the model collapses onto it (Asmussen & Edwards 1983, Theorem 4.1).
        """
        return self.is_collapsible(margin)

    def as_chain(self, order: Order) -> "Chain | None":
        """The same model as a chain in this order, or None if it is not one (Theorem 3.3a)."""
        from chaingraph.structure.chain import Chain

        if self.why_not_chain(order):
            return None
        steps, earlier = [], self.given
        for block in self._blocks(order):
            margin = self.restrict(earlier | block)
            steps.append(Model.from_terms(margin.terms, earlier, self.continuous))
            earlier |= block
        return Chain.from_steps(steps)

    def as_interaction(self, continuous: Variables, ordinal: Variables) -> "Model":
        """Return the model itself, as other steps return the interaction model that they equal."""
        return self

    def why_not_chain(self, order: Order) -> str | None:
        """The reason why `as_chain` gives None, or None if it gives a chain."""
        earlier = self.given
        for block in self._blocks(order):
            earlier |= block
            if obstruction := next(collapse.obstructions(self, earlier), None):
                return f"The model does not collapse onto {listing(earlier)}. {obstruction}"
        return None

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(tuple(sorted(self.variables)), closed=True, noun="variable")

    def named(self, variables: Names) -> Variables:
        """The set of this model's variables that the names or the text stand for."""
        if isinstance(variables, frozenset) and variables <= self.variables:
            return variables
        return frozenset(read_names(variables, self.vocabulary))

    def __str__(self) -> str:
        if self.scored:
            whole = (term.discrete for term in self.terms if not term.scored)
            return brackets(whole, (term for term in self.terms if term.scored))
        return brackets(self.generators) if self.is_homogeneous else three_parts(self.terms)

    def __repr__(self) -> str:
        sets = {"continuous": self.continuous, "given": self.given}
        options = [f", {option}={sorted(names)}" for option, names in sets.items() if names]
        return f"Model({str(self)!r}{''.join(options)})"

    def _blocks(self, order: Order) -> list[Variables]:
        blocks = [frozenset(block) for block in read_order(order, self.vocabulary)]
        if omitted := self.responses.difference(*blocks):
            raise ModelError(f"The order leaves out {listing(omitted)}. Put each in a block.")
        blocks = [block - self.given for block in blocks]
        return [block for block in blocks if block]


def read_model(
    text: str, vocabulary: Vocabulary, continuous: Variables, given: Variables, variance: str
) -> Model:
    """The model that the text stands for, among the names of the vocabulary."""
    check_choice("variance", variance, VARIANCES)
    terms = read_terms(text, vocabulary, continuous, variance == "heterogeneous")
    model = Model.from_terms(terms, given, continuous.union(*(term.continuous for term in terms)))
    if not model.responses:
        hint = ", because all that it names are given or in an earlier step" if given else ""
        raise ModelError(f"The model {text!r} has no variable to model{hint}.")
    return model


def check_declared(continuous: Variables, variables: Variables) -> None:
    if stray := continuous - variables:
        raise ModelError(
            f"{listing(stray)} is declared continuous but is not in the model, "
            f"whose variables are {listing(variables)}."
        )
