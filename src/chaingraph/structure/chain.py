"""Chains: each step models its new variables given those of all earlier steps."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import networkx as nx

from chaingraph.errors import ModelError, listing
from chaingraph.keywords import with_checked_keywords
from chaingraph.results import Drawable, Summarised
from chaingraph.structure import collapse, graphs
from chaingraph.structure.dashed import CovarianceGraph
from chaingraph.structure.gathering import gathered
from chaingraph.structure.independence import Independence, read_statement
from chaingraph.structure.latent import LatentNormal
from chaingraph.structure.model import Model, check_declared, read_model
from chaingraph.structure.names import Names, Variables, read_names
from chaingraph.structure.network import Network
from chaingraph.structure.notation import is_regression
from chaingraph.structure.regression import Regression, as_argument, read_regression
from chaingraph.structure.terms import Term, generated
from chaingraph.structure.tokens import Vocabulary

Step = Model | Regression | LatentNormal | Network | CovarianceGraph


@with_checked_keywords
@dataclass(frozen=True, init=False, repr=False)
class Chain(Summarised, Drawable):
    """A chain is a sequence of models, each conditional on the variables of those before it.

    A missing edge means independence given all other variables of the same and earlier blocks.
    In a block with dashed lines, `"y ~~ u"`, it means independence given the earlier blocks alone.
    Variables in `given`, and predictors that no step models, are only conditioned on.

    Args:
        steps: The models or their text, the explanatory ones first.
        continuous: The variables that are continuous.
        given: Variables that are conditioned on, and not modelled.
        variance: "homogeneous", or "heterogeneous" to let covariances differ between cells.

    Examples:
        >>> import chaingraph as cg
        >>> chain = cg.Chain(["[A][B]", "[ABC]"])
        >>> chain.implies("A", "B")
        True
    """

    steps: tuple[Step, ...]
    continuous: Variables
    ordinal: Variables

    def __init__(
        self,
        steps: Iterable[str | Step],
        *,
        continuous: Names = (),
        given: Names = (),
        variance: str = "homogeneous",
    ) -> None:
        numeric = frozenset(read_names(continuous, Vocabulary()))
        fixed = frozenset(read_names(given, Vocabulary(tuple(numeric))))

        def read(step: str | Step, earlier: Variables) -> Step:
            if not isinstance(step, str):
                return step
            vocabulary = Vocabulary(tuple(numeric | earlier))
            if is_regression(step, vocabulary):
                return read_regression(step, vocabulary, sorted(earlier) or None, None, "ml")
            return read_model(step, vocabulary, numeric, earlier, variance)

        chain = read_chain(steps, read, Vocabulary(tuple(numeric | fixed)), fixed, numeric)
        check_declared(numeric, chain.variables)
        self.__dict__.update(chain.__dict__)

    @classmethod
    def from_steps(
        cls,
        steps: Sequence[Step],
        continuous: Variables = frozenset(),
        ordinal: Variables = frozenset(),
    ) -> "Chain":
        """Return the chain of these steps, each conditioned on all that comes before it."""
        modelled = frozenset().union(*(step.responses for step in steps))
        earlier = frozenset().union(*(step.given for step in steps)) - modelled
        continuous = continuous.union(*(s.continuous for s in steps if isinstance(s, Model)))
        conditioned: list[Step] = []
        for step in steps:
            conditioned.append(conditioned_step(step, earlier, continuous))
            earlier |= step.responses
        ordered = frozenset().union(*(s.responses for s in steps if isinstance(s, Regression)))
        chain = object.__new__(cls)
        chain.__dict__.update(steps=tuple(conditioned), continuous=continuous & earlier)
        chain.__dict__.update(ordinal=ordinal & ordered)
        return chain

    @property
    def given(self) -> Variables:
        """Return the variables that are only conditioned on."""
        return self.steps[0].given

    @property
    def variables(self) -> Variables:
        """Return all the variables, given or modelled."""
        return self.steps[-1].variables

    @property
    def responses(self) -> Variables:
        """Return the variables that some step models."""
        return self.variables - self.given

    @property
    def blocks(self) -> tuple[Variables, ...]:
        """Return the variables that each step models."""
        return tuple(step.responses for step in self.steps)

    @property
    def graph(self) -> "nx.DiGraph[str]":
        """Return the chain graph: arrows between blocks, and both directions for a line within one.

        Each node has its `block`. Given variables, if there are any, are block 0. A dashed line
        has the attribute `dashed`.
        """
        graph: nx.DiGraph[str] = nx.DiGraph()
        for number, block in enumerate(filter(None, [self.given, *self.blocks])):
            for name in sorted(block):
                graph.add_node(
                    name, block=number, continuous=name in self.continuous, given=name in self.given
                )
        for name, neighbours in self._neighbours.items():
            graph.add_edges_from((other, name) for other in sorted(neighbours))
        for step in (step for step in self.steps if isinstance(step, CovarianceGraph)):
            graph.add_edges_from([*step.pairs, *(pair[::-1] for pair in step.pairs)], dashed=True)
        return graph

    def implies(self, a: Names, b: Names, given: Names = ()) -> bool:
        """Say whether the chain makes `a` independent of `b` given `given`.

        This is separation in the moral graph of the smallest ancestral set (Frydenberg 1990).
        With dashed lines it is m-separation (Richardson 2003; Wermuth & Sadeghi 2012).

        Args:
            a: One or more variables.
            b: One or more others.
            given: The variables to condition on.

        Returns:
            True if the independence holds in every distribution of the chain.

        Examples:
            >>> import chaingraph as cg
            >>> chain = cg.Chain(["[A][B]", "[ABC]"])
            >>> chain.implies("A", "B"), chain.implies("A", "B", given="C")
            (True, False)
        """
        vocabulary = Vocabulary(tuple(sorted(self.variables)), closed=True, noun="variable")
        statement = read_statement(a, b, given, vocabulary)
        ancestors = frozenset().union(*statement)
        complete = [self.given]
        for step in reversed(self.steps):
            if isinstance(step, CovarianceGraph):
                # A dashed line makes no ancestor, and is a collider at both ends.
                for district in step.districts(ancestors):
                    parents = graphs.boundary(step.adjacency, district) & step.given
                    complete.append(district | parents)
                    ancestors |= parents
                continue
            for component in graphs.components(step.adjacency, step.responses):
                if component & ancestors:
                    parents = graphs.boundary(step.adjacency, component)
                    edges = [frozenset([u, v]) for u in component for v in {u} | step.adjacency[u]]
                    complete += [parents, *edges]
                    ancestors |= component | parents
        return graphs.separates(graphs.adjacency(complete), *statement)

    def independences(self) -> list[Independence]:
        """List what each response is independent of in its own and earlier blocks.

        Returns:
            The statements of independence.

        Examples:
            >>> import chaingraph as cg
            >>> [str(each) for each in cg.Chain(["[A][B]", "[ABC]"]).independences()]
            ['A is independent of B']
        """
        return [statement for step in self.steps for statement in step.independences()]

    def as_loglinear(self) -> Model | None:
        """Write the chain as one interaction model.

        Returns:
            The `Model` that is the same as the chain, or None if there is none.

        Examples:
            >>> import chaingraph as cg
            >>> print(cg.Chain(["[AB]", "[BC]"]).as_loglinear())
            [A B][B C]
        """
        return self._joined if isinstance(self._joined, Model) else None

    def why_not_loglinear(self) -> str | None:
        """Explain why `as_loglinear` gives None.

        Returns:
            The reason, or None if the chain is an interaction model.

        Examples:
            >>> import chaingraph as cg
            >>> cg.Chain(["[A][B]", "[ABC]"]).why_not_loglinear().startswith("Step 2")
            True
        """
        return self._joined if isinstance(self._joined, str) else None

    def __str__(self) -> str:
        return "; ".join(map(str, self.steps))

    def __repr__(self) -> str:
        steps = [str(step) if isinstance(step, Model) else step for step in self.steps]
        listed = [as_argument(step) if isinstance(step, Regression) else step for step in steps]
        sets = {"continuous": self.continuous, "given": self.given}
        options = [f", {option}={sorted(names)}" for option, names in sets.items() if names]
        return f"Chain({listed!r}{''.join(options)})"

    @cached_property
    def _neighbours(self) -> dict[str, set[str]]:
        return {name: s.adjacency[name] for s in self.steps for name in sorted(s.responses)}

    @cached_property
    def _joined(self) -> Model | str:
        """The joint model, or why there is none: Theorem 3.3(b) of Asmussen and Edwards, corrected.

        Each boundary must lie in a generator of the joint model so far. The printed test looks
        only at the step before, which holds all still earlier variables as one generator.
        """
        terms: list[Term] = []
        for number, step in enumerate(self.steps, start=1):
            model = step
            if isinstance(model, LatentNormal):
                return f"Step {number} is a latent normal model."
            if isinstance(model, Network):
                return f"Step {number} is a network of regressions, which need not agree."
            if isinstance(model, CovarianceGraph):
                if not (solid := model.as_interaction(self.continuous, self.ordinal)):
                    return f"Step {number} has dashed lines that solid ones cannot replace."
                model = solid
            if isinstance(model, Regression):
                converted = model.as_interaction(self.continuous, self.ordinal)
                if converted is None:
                    return (
                        f"Step {number}, {step}, is a regression that no interaction model gives."
                    )
                model = converted
            so_far = Model.from_terms(terms, self.given, self.continuous)
            terms += model.terms
            for component in graphs.components(model.adjacency, model.responses):
                parents = graphs.boundary(model.adjacency, component)
                if fault := collapse.fault(model.terms, component, parents, so_far):
                    obstruction = collapse.Obstruction(component, parents, fault)
                    return f"Step {number} needs more than the steps before it hold. {obstruction}"
        joint = Model.from_terms(terms, self.given, self.continuous)
        if joint.scored and any(term.continuous for term in terms):
            return "One model cannot have both scores and continuous variables."
        return joint


def read_chain(
    steps: Iterable[str | Step],
    read: Callable[[str | Step, Variables], Step],
    vocabulary: Vocabulary,
    given: Variables,
    continuous: Variables,
    ordinal: Variables = frozenset(),
) -> Chain:
    """Read each step, knowing the variables that come before it."""
    if isinstance(steps, str) or not isinstance(steps, Iterable):
        raise ModelError(f'A chain is a list of models, such as ["[A]", "[AB]"], not {steps!r}.')
    models: list[Step] = []
    earlier = given
    for step in (listed := list(steps)):
        if not isinstance(step, str | Step):
            raise ModelError(f"A step is model text or a model, not {step!r}.")
    for items, lines in gathered(listed, vocabulary):
        parts = [read(item, earlier) for item in items]
        if lines:
            regressions = (regression for each in parts for regression in regressions_of(each))
            parts = [read(CovarianceGraph.from_regressions(regressions, lines), earlier)]
        models.append(conditioned_step(parts[0], earlier, continuous))
        earlier = models[-1].variables
    if not models:
        raise ModelError("A chain needs at least one step.")
    return Chain.from_steps(models, continuous, ordinal)


def conditioned_step(step: Step, earlier: Variables, continuous: Variables) -> Step:
    """The step, given the earlier variables too."""
    if step.responses <= earlier:
        raise ModelError(
            f"{step} models no new variable: {listing(step.responses)} is given or comes in an "
            "earlier step. List the explanatory steps first, and model each variable once."
        )
    if not isinstance(step, Model):
        return step.conditioned(earlier)
    if wrong := continuous & frozenset().union(
        *(term.discrete for term in step.terms), step.scored
    ):
        raise ModelError(
            f"{listing(wrong)} is continuous, but the model {step} was made with it as discrete. "
            f"Make it with continuous={sorted(wrong | step.continuous)}, or pass it as text."
        )
    if earlier <= step.given and step.given & continuous <= step.continuous:
        return step
    return Model.from_terms(step.terms, step.given | earlier, continuous | step.continuous)


AnyModel = Step | Chain


def steps_of(model: AnyModel) -> tuple[Step, ...]:
    return model.steps if isinstance(model, Chain) else (model,)


def regressions_of(step: object) -> tuple[Regression, ...]:
    """Return the regressions in which a step is written, if it is."""
    if isinstance(step, Network | CovarianceGraph):
        return step.regressions
    return (step,) if isinstance(step, Regression) else ()


def saturated_for(step: Step, continuous: Variables, unequal: bool) -> Model | CovarianceGraph:
    """Return the model that a step's fit is tested against, which may have `unequal` variances."""
    if isinstance(step, CovarianceGraph):
        return step.saturated()
    terms = generated([step.variables], continuous, unequal)
    return Model.from_terms(terms, step.given, continuous)


def joint_model(model: AnyModel) -> Model | None:
    """Return the model if it is written as an interaction model, or is a chain that equals one."""
    joint = model.as_loglinear() if isinstance(model, Chain) else model
    return joint if isinstance(joint, Model) else None
