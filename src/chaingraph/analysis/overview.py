"""`analyse`: from a table and an order to a chosen, explained model."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from chaingraph.data.dataset import Data
from chaingraph.data.reading import Source, as_data
from chaingraph.display.numbers import p_text
from chaingraph.display.summary import Facts, Notes, Result, Section, Summary, notes_section, plain
from chaingraph.errors import listing
from chaingraph.fitting.chains import ChainFit, step_name
from chaingraph.search.blocks import exact_relation
from chaingraph.search.selection import Pairs, Selection, choose
from chaingraph.structure.check import independence_section, joint_form
from chaingraph.structure.independence import Independence
from chaingraph.structure.names import Names, Order, order_text

_POOR_FIT = 0.01


@dataclass(frozen=True, repr=False)
class Analysis(Result):
    """The data as read, the chosen model and what it says."""

    data: Data
    selection: Selection

    @property
    def fit(self) -> Any:
        """The fit of the chosen model: a `ChainFit` if there was an order."""
        return self.selection.fit

    @property
    def left_out(self) -> list[str]:
        """The columns that the order did not name."""
        return self.selection.left_out

    @property
    def independences(self) -> list[Independence]:
        """What each response was found not to depend on, in its own and earlier blocks."""
        selection, found = self.selection, []
        unsettled = selection.rules.forbidden.union(*(s.unsettled for s in selection.searches))
        for a, b, given in self.selection.fit.model.independences():
            if settled := frozenset(v for v in b if a | {v} not in unsettled):
                found.append(Independence(a, settled, given))
        return found

    @property
    def warnings(self) -> list[str]:
        """What casts doubt on the chosen model."""
        poor = [
            f"The model for {step_name(step)} is the best by "
            f"{self.selection.rules.criterion.upper()}, but fails its test of fit "
            f"({p_text(step.p_value)}). Look at its residuals."
            for step in self._steps
            if step.p_value is not None and step.p_value < _POOR_FIT
            if not any(
                s.exact_relations and s.block & step.model.responses
                for s in self.selection.searches
            )
        ]
        return [*self.selection.warnings, *poor]

    def summary(self) -> Summary:
        fit, selection = self.selection.fit, self.selection
        plan = {
            "Order": order_text(selection.blocks) if isinstance(fit, ChainFit) else None,
            "Not modelled": (fit.model.given and f"{listing(fit.model.given, 40)} (conditioned on)")
            or None,
            "Left out": (self.left_out and f"{listing(self.left_out, 40)} (not in the order)")
            or None,
            "Search": f"term by term, by {selection.rules.criterion.upper()}",
        }
        caveat = (
            "An independence here means that the search did not keep the dependence, not that "
            "there is none. Intervals do not allow for the search."
        )
        sections = [
            Section("", (Facts(plan),)),
            *notes_section(self.warnings, "Warnings"),
            self.data.section([name for name in self.data.variables if name in fit.variables]),
            Section("Dependences", (Notes(list(self._dependences()) or ["None."]),)),
            independence_section(self.independences, caveat),
        ]
        if fit.marginal_tests is not None and len(fit.marginal_tests):
            tests = fit.marginal_tests.assign(given=fit.marginal_tests["given"].map(listing))
            lead = "The search had to keep these edges. Each is tested in its own margin."
            sections.append(Section("Marginal independences", (lead, tests)))
        if isinstance(fit, ChainFit):
            sections += [*fit.step_sections(), Section("All steps", fit.blocks()[:2])]
            if not fit.model.continuous and not selection.warnings:
                sections.append(joint_form(fit.model))
        else:
            sections.append(Section("Model", fit.blocks()))
        return Summary("Chain graph analysis", tuple(sections))

    def to_dict(self) -> dict[str, Any]:
        return plain(
            data=self.data,
            order=self.selection.blocks,
            left_out=self.left_out,
            warnings=self.warnings,
            independences=self.independences,
            fit=self.fit,
        )

    @property
    def _steps(self) -> Any:
        return self.fit.steps if isinstance(self.fit, ChainFit) else [self.fit]

    def _dependences(self) -> Iterator[str]:
        for search in self.selection.searches:
            yield from (exact_relation(names, search.block) for names in search.exact_relations[:3])
            yield from (f"{listing(tie)} are tied by structural zeros." for tie in search.ties)
        for step in self._steps:
            model, named = step.model, set[str]()
            for name in filter(model.responses.__contains__, step.variables):
                neighbours = [other for other in step.variables if other in model.adjacency[name]]
                causes = [other for other in neighbours if other in model.given]
                peers = [
                    other for other in neighbours if other not in model.given and other not in named
                ]
                clauses = [f"depends on {listing(causes, 40)}"] if causes else []
                clauses += [f"is associated with {listing(peers, 40)}"] if peers else []
                named.add(name)
                if clauses:
                    yield f"{name} {', and '.join(clauses)}."


def analyse(
    data: Source,
    *,
    order: Order | None = None,
    given: Names = (),
    criterion: str = "bic",
    space: str | None = None,
    variance: str | None = None,
    strategy: str = "stepwise",
    keep: Pairs = (),
    forbid: Pairs = (),
) -> Analysis:
    """Select a model and explain it. The options are those of `select`."""
    data = as_data(data)
    return Analysis(
        data, choose(data, order, given, criterion, space, variance, strategy, keep, forbid)
    )
