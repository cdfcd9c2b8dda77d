"""What a model says, before any data: the result of `chaingraph check`."""

from dataclasses import dataclass
from typing import Any

from chaingraph.errors import ModelError
from chaingraph.results import Result, plain
from chaingraph.structure.chain import Chain
from chaingraph.structure.model import Model
from chaingraph.structure.names import Names, Order


@dataclass(frozen=True, repr=False)
class StructureCheck(Result):
    """A model's structure, with its collapsibility onto a margin and its steps in an order."""

    model: Model | Chain
    onto: Names | None = None
    order: Order | None = None

    def to_dict(self) -> dict[str, Any]:
        model = self.model
        fields = plain(
            model=str(model),
            variables=model.variables,
            continuous=model.continuous,
            given=model.given,
            graph=model.graph,
            independences=model.independences(),
        )
        if isinstance(model, Chain):
            joint = model.as_loglinear()
            fields |= plain(
                steps=[str(step) for step in model.steps],
                as_loglinear=joint and str(joint),
                why_not_loglinear=model.why_not_loglinear(),
            )
        else:
            fields |= plain(
                generators=model.generators,
                is_graphical=model.is_graphical,
                is_decomposable=model.is_decomposable,
                recursive_order=model.recursive_order(),
            )
        if self.onto is not None:
            fields |= self.joint.collapsibility(self.onto).to_dict()
        if self.order is not None:
            chain = self.joint.as_chain(self.order)
            fields |= plain(
                as_chain=chain and [str(step) for step in chain.steps],
                why_not_chain=self.joint.why_not_chain(self.order),
            )
        return fields

    @property
    def joint(self) -> Model:
        if isinstance(self.model, Model):
            return self.model
        if joint := self.model.as_loglinear():
            return joint
        raise ModelError(
            "A margin or an order can be checked only for one interaction model, and this chain "
            f"is not one. {self.model.why_not_loglinear()}"
        )
