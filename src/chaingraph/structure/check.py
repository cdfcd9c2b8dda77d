"""What a model says, before any data: the result of `chaingraph check`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from chaingraph.display.summary import Facts, Notes, Result, Section, Summary, plain
from chaingraph.errors import ModelError, listing
from chaingraph.structure.chain import Chain
from chaingraph.structure.collapse import Collapsibility
from chaingraph.structure.independence import Independence
from chaingraph.structure.model import Model
from chaingraph.structure.names import Names, Order, order_text, read_order


@dataclass(frozen=True, repr=False)
class StructureCheck(Result):
    """A model's structure, with its collapsibility onto a margin and its steps in an order."""

    model: Model | Chain
    onto: Names | None = None
    order: Order | None = None

    def summary(self) -> Summary:
        model = self.model
        sections = [Section("", Facts(_facts(model)))]
        if isinstance(model, Chain):
            sections.append(joint_form(model))
        sections.append(independence_section(model.independences()))
        if self.onto is not None:
            sections.append(self._collapsibility(self.onto).section())
        if self.order is not None:
            sections.append(self._order_section(self.order))
        return Summary(f"{type(model).__name__} {model}", *sections)

    def to_dict(self) -> dict[str, Any]:
        model = self.model
        found = plain(
            model=str(model),
            variables=model.variables,
            continuous=model.continuous,
            given=model.given,
            graph=model.graph,
            independences=model.independences(),
        )
        if isinstance(model, Chain):
            joint = model.as_loglinear()
            found |= plain(
                steps=[str(step) for step in model.steps],
                as_loglinear=joint and str(joint),
                why_not_loglinear=model.why_not_loglinear(),
            )
        else:
            found |= plain(
                generators=model.generators,
                is_graphical=model.is_graphical,
                is_decomposable=model.is_decomposable,
                recursive_order=model.recursive_order(),
            )
        if self.onto is not None:
            found |= self._collapsibility(self.onto).to_dict()
        if self.order is not None:
            chain = self._joint.as_chain(self.order)
            found |= plain(
                as_chain=chain and [str(step) for step in chain.steps],
                why_not_chain=self._joint.why_not_chain(self.order),
            )
        return found

    @property
    def _joint(self) -> Model:
        if isinstance(self.model, Model):
            return self.model
        if joint := self.model.as_loglinear():
            return joint
        raise ModelError(
            "A margin or an order can be checked only for one interaction model, and this chain "
            f"is not one. {self.model.why_not_loglinear()}"
        )

    def _collapsibility(self, onto: Names) -> Collapsibility:
        return self._joint.collapsibility(onto)

    def _order_section(self, order: Order) -> Section:
        title = f"The order {order_text(read_order(order, self._joint.vocabulary))}"
        if chain := self._joint.as_chain(order):
            return Section(title, Facts({"A chain in this order": "yes"} | _steps(chain)))
        reason = [str(self._joint.why_not_chain(order))]
        return Section(title, Facts({"A chain in this order": "no"}), Notes(reason))


def independence_section(statements: Sequence[Independence], caveat: str = "") -> Section:
    lines = [f"{statement}." for statement in statements]
    return Section(
        "Independences",
        *((Notes(lines), caveat) if lines else ("None found." if caveat else "None.",)),
    )


def joint_form(chain: Chain) -> Section:
    """Whether a chain is one log-linear or mixed interaction model."""
    kind = "interaction" if chain.continuous else "log-linear"
    if joint := chain.as_loglinear():
        sentence = f"The chain is the same as the {kind} model {joint}."
    else:
        sentence = f"No single {kind} model is the same as the chain. {chain.why_not_loglinear()}"
    return Section("As one model", sentence)


def _facts(model: Model | Chain) -> dict[str, object]:
    facts: dict[str, object] = {
        "Discrete": listing(model.variables - model.continuous, 40) or None,
        "Continuous": listing(model.continuous, 40) or None,
        "Given": listing(model.given, 40) or None,
    }
    if isinstance(model, Chain):
        return facts | _steps(model)
    order = model.recursive_order()
    edges = [f"{u} — {v}" for u, v in model.graph.edges]
    return facts | {
        "Edges": listing(edges, 40) or "none",
        "Graphical": model.is_graphical,
        "Decomposable": model.is_decomposable,
        "A recursive order": order and order_text([name] for name in order),
    }


def _steps(chain: Chain) -> dict[str, object]:
    return {
        f"Step {number}": f"{step}  given {listing(step.given)}" if step.given else str(step)
        for number, step in enumerate(chain.steps, start=1)
    }
