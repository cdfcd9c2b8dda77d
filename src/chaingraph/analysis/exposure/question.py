"""Which variables confound the effect of an exposure and which mediate it, as the order says."""

from typing import NamedTuple

from chaingraph.analysis.naming import check_groups, one_name
from chaingraph.data.dataset import Data
from chaingraph.errors import DataError, ModelError, check_choice, listing
from chaingraph.families.averages import SCALES
from chaingraph.results import worded
from chaingraph.search.adaptive.selection import AdaptiveSelection
from chaingraph.search.rules import Rules
from chaingraph.structure.tokens import quoted


class Question(NamedTuple):
    exposure: str
    outcome: str
    confounders: tuple[str, ...]
    mediators: tuple[str, ...]
    by: str | None
    scale: str

    @classmethod
    def of(
        cls, data: Data, rules: Rules, exposure: object, outcome: object, by: object, scale: str
    ) -> "Question":
        check_choice("scale", scale, SCALES)
        first, last = one_name(data, exposure, "exposure"), one_name(data, outcome, "outcome")
        group = None if by is None else one_name(data, by, "by")
        blocks = enumerate([rules.given, *rules.blocks])
        place = {name: number for number, block in blocks for name in block}
        if absent := [name for name in (first, last, group) if name and name not in place]:
            raise ModelError(f"{listing(absent)} is not in the order.", "Add it in its place.")
        if place[first] >= place[last]:
            raise ModelError(
                f"The exposure {first} must be in an earlier block than the outcome {last}.",
                f"Give an order, such as 'age, sex < {quoted(first)} < {quoted(last)}'.",
            )
        names = [name for name in data.variables if name in place and name != first]
        confounders = tuple(name for name in names if place[name] <= place[first])
        if group and group not in confounders:
            raise ModelError(
                f"{group} does not come before {first}, so its groups may differ because of it.",
                "Give `by` a variable that is settled before the exposure.",
            )
        if group:
            check_groups(data, group)
        mediators = tuple(name for name in names if place[first] < place[name] < place[last])
        return cls(first, last, confounders, mediators, group, scale)

    @property
    def variables(self) -> list[str]:
        return [*self.confounders, self.exposure, *self.mediators, self.outcome]

    def among(self, selection: AdaptiveSelection) -> "Question":
        """Return the question without the variables that the search set aside."""
        used = selection.rules.variables
        if gone := [
            name for name in (self.exposure, self.outcome, self.by) if name and name not in used
        ]:
            reasons = (note for note in selection.set_aside if set(gone) & set(note.variables))
            raise DataError(" ".join([f"{listing(gone)} cannot be used.", *worded(reasons)]))
        return self._replace(
            confounders=tuple(filter(used.__contains__, self.confounders)),
            mediators=tuple(filter(used.__contains__, self.mediators)),
        )
