"""Summaries of what a model says before any data."""

from collections.abc import Sequence
from typing import Any

from chaingraph.errors import listing
from chaingraph.report.document import Facts, Notes, Section
from chaingraph.report.summary import Summary
from chaingraph.structure.chain import Chain
from chaingraph.structure.check import StructureCheck
from chaingraph.structure.collapse import Collapsibility
from chaingraph.structure.independence import Independence
from chaingraph.structure.model import Model
from chaingraph.structure.names import Order, order_text, read_order


def collapsibility_section(margin: Collapsibility[Any]) -> Section:
    title = f"The margin of {listing(margin.onto) or 'no variable'}"
    if margin.is_collapsible:
        facts = {"Collapsible": "yes", "Model of the margin": str(margin.restriction) or None}
        lines = [
            "The margin can be analysed alone: it gives the same fitted values, and it holds "
            "all the information on its own distribution (it is S-sufficient)."
        ]
        if rest := margin.model.variables - margin.onto:
            lines.append(f"Leaving {listing(rest)} unobserved would not change this model.")
    else:
        facts = {"Collapsible": "no", "Smallest collapsible margin": listing(margin.hull, 40)}
        lines = [str(obstruction) for obstruction in margin.obstructions]
        lines += [f"In the margin it need not hold that {s}." for s in margin.lost_independences]
    return Section(title, Facts(facts), Notes(lines))


def collapsibility_summary(margin: Collapsibility[Any]) -> Summary:
    return Summary(f"Collapsibility of {margin.model}", collapsibility_section(margin))


def structure_summary(check: StructureCheck) -> Summary:
    model = check.model
    sections = [Section("", Facts(_facts(model)))]
    if isinstance(model, Chain):
        sections.append(joint_form(model))
    sections.append(independence_section(model.independences()))
    if check.onto is not None:
        sections.append(collapsibility_section(check.joint.collapsibility(check.onto)))
    if check.order is not None:
        sections.append(_order_section(check, check.order))
    return Summary(f"{type(model).__name__} {model}", *sections)


def _order_section(check: StructureCheck, order: Order) -> Section:
    title = f"The order {order_text(read_order(order, check.joint.vocabulary))}"
    if chain := check.joint.as_chain(order):
        return Section(title, Facts({"A chain in this order": "yes"} | _steps(chain)))
    reason = [str(check.joint.why_not_chain(order))]
    return Section(title, Facts({"A chain in this order": "no"}), Notes(reason))


def independence_section(statements: Sequence[Independence], caveat: str = "") -> Section:
    lines = [f"{statement}." for statement in statements]
    return Section(
        "Independences",
        *((Notes(lines), caveat) if lines else ("None found." if caveat else "None.",)),
    )


def joint_form(chain: Chain) -> Section:
    """Say whether a chain is the same as one log-linear or mixed interaction model."""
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
