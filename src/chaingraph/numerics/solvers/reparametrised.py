"""A likelihood in other coordinates, which spares a product with each row of its model matrix."""

from dataclasses import dataclass, replace

from chaingraph.numerics.arrays import Floats
from chaingraph.numerics.solvers.newton import Expansion
from chaingraph.numerics.solvers.summed import Likelihood


@dataclass(frozen=True)
class Reparametrised(Likelihood):
    """The `inner` likelihood, whose parameters are `change` times these."""

    inner: Likelihood
    change: Floats

    def expand(self, values: Floats) -> Expansion | None:
        return self._carried(self.inner.expand(self.change @ values))

    def closing(self, values: Floats) -> Expansion | None:
        return self._carried(self.inner.closing(self.change @ values))

    def height(self, values: Floats) -> float | None:
        return self.inner.height(self.change @ values)

    def slope(self, values: Floats) -> tuple[float, Floats] | None:
        slope = self.inner.slope(self.change @ values)
        return slope and (slope[0], slope[1] @ self.change)

    def certain(self, values: Floats, least: float) -> tuple[Floats, float]:
        scatter, count = self.inner.certain(self.change @ values, least)
        return self.change.T @ scatter @ self.change, count

    def suspects(self, values: Floats, least: float) -> Floats:
        return self.inner.suspects(self.change @ values, least) @ self.change

    def _carried(self, at: Expansion | None) -> Expansion | None:
        if at is None:
            return None
        information = self.change.T @ at.information @ self.change
        return replace(at, score=at.score @ self.change, information=information, step=None)
